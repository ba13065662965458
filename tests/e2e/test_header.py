"""--header: prototypes from C headers."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from support import PROGRAMS, build

HEADER = PROGRAMS / "declared.h"
EXPECTED = [
    'boat_open("Swallow", "red") = ADDRESS',
    'boat_name(ADDRESS) = "Swallow"',
    "boat_move(ADDRESS, { 3, 0.500000 }, STORM, MAIN|JIB, 4) = { 3, 0.500000 }",
    r'boat_load("a\0b", 3) = 1',
    'boat_hold("cargo", 2) = 1',
    "boat_digest(ADDRESS, ADDRESS) = ADDRESS",
    'boat_log("%s %d", "leak", 2) = 1',
    'boat_list("100%d") = 1',
    "boat_new(5) = 1",
]


def program(compiler="gcc"):
    library = build.library("declared.c", flags="-DLIBRARY", compiler=compiler)
    return build.program("declared.c", libraries=[library], compiler=compiler)


def calls(run):
    return [re.sub(r"0x[0-9a-f]+", "ADDRESS", line) for line in run.lines]


def sources(ltrace, file, *headers, **options):
    """Maps each function that a file exports or imports to where its prototype is from."""
    arguments = [f"--header={header}" for header in headers]
    run = ltrace.run("--list", "--format=json", *arguments, file, **options)
    assert not run.stderr
    return {row["name"]: row["source"] for row in map(json.loads, run.stdout.splitlines())}


@pytest.mark.sanitized
@pytest.mark.parametrize("compiler, cc", [("gcc", ""), ("gcc", "clang"), ("gcc32", "cc -m32")])
def test_values_follow_the_declarations(plain_ltrace, compiler, cc):
    run = plain_ltrace.run("-a0", f"--header={HEADER}", program(compiler), env={"CC": cc})
    assert [line for line in calls(run) if line.startswith("boat_")][:-1] == EXPECTED


def test_a_type_of_unknown_layout_is_not_guessed(plain_ltrace):
    found = sources(plain_ltrace, program(), HEADER)
    line = 1 + HEADER.read_text().splitlines().index("int boat_list(const char *attribute, ...);")
    assert (found["boat_pack"], found["boat_list"]) == ("unknown", f"{HEADER}:{line}")


def test_parameters_have_their_names(plain_ltrace):
    run = plain_ltrace.run("-v", f"--header={HEADER}", program())
    assert run.trace.one("boat_open").arguments == 'name="Swallow", flag="red"'


def test_another_word_size_is_named_and_not_guessed(plain_ltrace):
    trace = plain_ltrace.run(f"--header={HEADER}", program("gcc32")).trace
    assert len(trace.messages) == 1 and "CC='cc -m32'" in trace.messages[0]
    assert '"Swallow"' not in trace.text


def test_files_and_the_built_in_set_come_first(plain_ltrace):
    own = plain_ltrace.write("own.conf", "int boat_new(hex(int));\n")
    run = plain_ltrace.run("-F", own, f"--header={HEADER}", program())
    assert run.trace.one("boat_new").arguments == "0x5"
    assert sources(plain_ltrace, "/bin/cat", "unistd.h")["close"] == "built-in"


def test_the_cache_serves_until_a_file_changes(plain_ltrace):
    plain_ltrace.write("outer.h", '#include "inner.h"\n')
    plain_ltrace.write("inner.h", "int boat_new(int);\n")
    no_compiler = {"PATH": "/nonexistent"}
    assert sources(plain_ltrace, program(), "outer.h")["boat_new"].endswith("inner.h:1")
    assert sources(plain_ltrace, program(), "outer.h", env=no_compiler)["boat_new"] != "unknown"
    (cached,) = (plain_ltrace.folder / ".cache/ltrace").iterdir()
    cached.write_bytes(cached.read_bytes()[:-9])
    assert "install gcc" in plain_ltrace.refusal("--header=outer.h", program(), env=no_compiler)
    assert sources(plain_ltrace, program(), "outer.h")["boat_new"].endswith("inner.h:1")
    plain_ltrace.write("inner.h", "\nint boat_new(int);\n")
    assert sources(plain_ltrace, program(), "outer.h")["boat_new"].endswith("inner.h:2")


@pytest.mark.parametrize("text", ["\ufeffint boat_new(int);\r\n", "/* é */ int\rboat_new(int);"])
def test_a_header_as_other_systems_save_it(plain_ltrace, text):
    header = plain_ltrace.write("a name.h", text)
    assert sources(plain_ltrace, program(), header)["boat_new"] != "unknown"


@pytest.mark.sanitized
@pytest.mark.parametrize(
    "name, text, message",
    [
        ("no/such.h", None, "no/such.h: No such file"),
        ("<stdio.h>", None, "without brackets"),
        ("/dev/null", None, "not an ordinary file"),
        ("empty.h", "", "declares no C function"),
        ("wide.h", "int f(int);".encode("utf-16"), "wide.h"),
        ("private.h", '#error "include boat.h"\n', "include boat.h"),
        ("open.h", "int f(" + "(" * 100_000 + "'", "declares no C function"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_what_is_no_header_is_refused(plain_ltrace, name, text, message):
    if text is not None:
        plain_ltrace.write(name, text)
    assert message in plain_ltrace.refusal(f"--header={name}", "/bin/true")


def public_headers(folder, pattern, left_out=()):
    paths = sorted(Path(folder).glob(pattern))
    return [str(path.relative_to(folder)) for path in paths if path.name not in left_out]


LIBRARIES = {
    "libxml2": ("libxml-2.0", ["libxml2.so"], public_headers("/usr/include/libxml2", "libxml/*.h")),
    "GLib": (
        "gio-2.0",
        ["libglib-2.0.so", "libgobject-2.0.so", "libgio-2.0.so"],
        ["glib.h", "glib/gstdio.h", "glib-unix.h", "glib-object.h", "gio/gio.h"],
    ),
    "OpenSSL": (
        "openssl",
        ["libcrypto.so", "libssl.so"],
        public_headers("/usr/include", "openssl/*.h", ["asn1_mac.h"]),  # which is an #error
    ),
}


def output_of(*command, **options):
    return subprocess.check_output(command, text=True, timeout=120, **options)


@pytest.mark.parametrize("name", LIBRARIES)
def test_coverage_of_installed_headers(plain_ltrace, name):
    """gcc itself lists what the headers declare."""
    package, files, headers = LIBRARIES[name]
    listing = plain_ltrace.folder / "declared"
    flags = output_of("pkg-config", "--cflags", package).split()
    source = "".join(f"#include <{header}>\n" for header in headers)
    output_of("gcc", "-w", "-xc", "-fsyntax-only", "-aux-info", listing, *flags, "-", input=source)
    declared = set(re.findall(r"(\w+) \((?!\*)", listing.read_text()))
    found = {}
    for file in files:
        path = output_of("gcc", f"-print-file-name={file}").strip()
        found |= sources(plain_ltrace, path, *headers)
    wanted = declared & set(found)
    missed = sorted(function for function in wanted if found[function] == "unknown")
    print(f"{name}: {len(wanted) - len(missed)} of {len(wanted)}")
    assert len(wanted) > 1000 and len(missed) <= len(wanted) / 100, missed
