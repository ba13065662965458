"""The built-in functions against the system's headers and debug information."""

import functools
import re
from pathlib import Path

import builtin
import compare
import coverage
import pytest
import reference

LIBRARY_FILES = {"curl", "cxx", "mysql", "openssl", "postgresql", "sqlite", "zlib"}

# Functions that nothing on the system describes, with the reason.
UNDESCRIBED = {
    "capget": "a stub in assembly that no header declares",
    "capset": "a stub in assembly that no header declares",
    "__tls_get_addr": "written in assembly, and declared only in the psABI",
    "__cxa_get_globals_fast": "shares its code with __cxa_get_globals, and has no entry of its own",
    "strlcat": "new in glibc 2.38",
    "strlcpy": "new in glibc 2.38",
}

# Functions whose string parameter is not const, but holds a string on entry.
READS_WRITABLE_STRING = {
    *("strcat", "strncat", "strlcat", "wcscat", "wcsncat"),
    *("__strcat_chk", "__strncat_chk", "__wcscat_chk", "__wcsncat_chk"),
    *("strtok", "strtok_r", "__strtok_r", "wcstok", "strfry", "memfrob"),
    *("dirname", "__xpg_basename", "mkdtemp", "mktemp", "putenv"),
    *("mkstemp", "mkostemp", "mkstemps", "mkostemps"),
    *("mkstemp64", "mkostemp64", "mkstemps64", "mkostemps64"),
    *("argp_help", "argz_delete", "argz_stringify"),
}


def header_name(name):
    """The name under which the headers declare a function that they redirect to `name`."""
    return re.sub(r"^__isoc(99|23)_", "", name)


def checked(abi):
    """The other libraries are installed for x86-64 only."""
    stems = builtin.names(abi)
    return [n for n in builtin.functions(abi) if abi == "x86_64" or stems[n] not in LIBRARY_FILES]


@functools.cache
def real_types(abi):
    names = checked(abi)
    declared = reference.declared(abi, "glibc.h", sorted(set(map(header_name, names))))
    found = {name: declared[header_name(name)] for name in names if header_name(name) in declared}
    if abi == "x86_64":
        found |= reference.declared(abi, "libraries.h", [n for n in names if n not in found])
        for library in ("libc.so.6", "debug/libstdc++.so.6"):
            rest = [name for name in names if name not in found and name not in UNDESCRIBED]
            found |= reference.defined(library, rest)
    return found


def test_count():
    assert len(builtin.functions("x86_64")) >= 2400


def test_coverage():
    total, missed = coverage.measure(Path("/usr/bin"))
    assert total > 1000
    assert missed.total() / total <= 0.02, missed.most_common(20)


@pytest.mark.parametrize("abi", builtin.ABIS)
def test_every_item_parses(abi):
    parsed = builtin.parsed(abi)
    assert [name for name in builtin.names(abi) if not parsed[name]["built_in"]] == []


def test_every_function_is_described():
    assert sorted(set(checked("x86_64")) - set(real_types("x86_64")) - set(UNDESCRIBED)) == []


@pytest.mark.parametrize("abi", builtin.ABIS)
def test_arity_size_and_class(abi):
    parsed, real = builtin.parsed(abi), real_types(abi)
    assert len(real) > 1500
    wrong = [f"{n}: {line}" for n in real for line in compare.differences(parsed[n], real[n])]
    assert not wrong, "\n".join(wrong)


def test_comparison_tells_similar_functions_apart():
    parsed, real = builtin.parsed("i386"), real_types("i386")
    for ours, other in [
        ("dup", "dup2"),
        ("lseek", "lseek64"),
        ("sinf", "abs"),
        ("stat", "stat64"),
        ("strlen", "wcslen"),
        ("readdir", "readdir64"),
    ]:
        assert list(compare.differences(parsed[ours], real[other])), (ours, other)


def test_no_output_buffer_is_shown_on_entry():
    parsed = builtin.parsed("x86_64")
    shown = {
        name
        for name, real in real_types("x86_64").items()
        for ours, other in zip(parsed[name]["parameters"], real["parameters"], strict=False)
        if not ours["at_return"]
        and ours["type"].get("target", {}).get("lens") == "string"
        and not other["target"]["const"]
    }
    assert sorted(shown - READS_WRITABLE_STRING) == []


def constants_in(described):
    for name, value in described["constants"]:
        yield name, value, described["size"]
    for _, field in described["fields"]:
        yield from constants_in(field)
    if "target" in described:
        yield from constants_in(described["target"])


@pytest.mark.parametrize("abi", builtin.ABIS)
def test_constants(abi):
    stems = builtin.names(abi)
    ours = {
        constant
        for name, entry in builtin.parsed(abi).items()
        if abi == "x86_64" or stems[name] not in LIBRARY_FILES
        for described in [entry["result"], *(p["type"] for p in entry["parameters"])]
        for constant in constants_in(described)
    }
    real = {}
    for header in ["glibc.h", "kernel.h"] + ["libraries.h"] * (abi == "x86_64"):
        real |= reference.constants(abi, header, {name for name, _, _ in ours} - set(real))
    assert len(ours) > 800
    wrong = [
        (name, value, real.get(name))
        for name, value, size in sorted(ours)
        if name not in real or (value - real[name]) % 256**size
    ]
    assert wrong == []
