"""Where prototypes come from, and files as people save them."""

import re

import pytest

from support import PROGRAMS, boat, build
from support.boat import SAIL

pytestmark = pytest.mark.sanitized


def labelled(label, function="hoist"):
    """A prototype that shows which file it came from."""
    return f"long {function}(enum({label}=2));\n"


def source(ltrace, *options, selection=("-e", "hoist"), **keywords):
    return ltrace.run(*options, *selection, boat.program(), **keywords).trace.one("hoist").arguments


def test_order_of_all_places(ltrace):
    places = [
        "first.conf",
        "second.conf",
        "given/libsail.so.1.4.conf",
        "given/libsail.so.1.conf",
        "given/libsail.so.conf",
        "config/ltrace/libsail.so.conf",
        ".ltrace/libsail.so.conf",
        "one/ltrace/libsail.so.conf",
        "two/ltrace/libsail.so.conf",
        ".ltrace.conf",
        "given/libsail.conf",
    ]
    files = [ltrace.write(place, labelled(f"P{number}")) for number, place in enumerate(places)]
    home = ltrace.folder
    env = {"XDG_CONFIG_HOME": f"{home}/config", "XDG_CONFIG_DIRS": f"{home}/one:{home}/two"}
    for number, file in enumerate(files[:-1]):
        assert source(ltrace, "-F", "given:first.conf", "-Fsecond.conf", env=env) == f"P{number}"
        file.unlink()
    assert source(ltrace, "-F", "given", env=env).startswith("2, ")


def test_each_name_is_tried_everywhere_before_the_next(ltrace):
    ltrace.write("given/libsail.so.conf", labelled("SHORT"))
    ltrace.write(f".config/ltrace/{SAIL}.conf", labelled("FULL"))
    assert source(ltrace, "--config", "given") == "FULL"


def test_executables_file_serves_its_imports_and_the_librarys_its_entries(ltrace):
    ltrace.write(".ltrace/boat.conf", labelled("BOAT"))
    ltrace.write(".ltrace/libsail.so.conf", labelled("SAIL"))
    assert source(ltrace) == "BOAT"
    assert source(ltrace, selection=("-L", "-x", "hoist")) == "SAIL"


def test_first_definition_wins_and_typedefs_reach_later_files(ltrace):
    ltrace.write("a.conf", "typedef two = enum(TWO=2);\n")
    ltrace.write("b.conf", "long hoist(two);\n" + labelled("REPEAT"))
    assert source(ltrace, "-F", "a.conf:b.conf") == "TWO"


def test_missing_file_warns_and_tracing_goes_on(ltrace):
    run = ltrace.run("-F", "absent.conf", *boat.PROTOTYPES, boat.program())
    assert "absent.conf" in run.stderr and run.trace.one("hoist").arguments == "2"


def test_users_file_beats_the_built_in_set(ltrace):
    ltrace.write(".ltrace.conf", "typedef mode_t = enum(MINE=18);\nvoid umask(mode_t);")
    trace = ltrace.run("-e", "umask", build.program("kernel.c"), "system-calls").trace
    assert not trace.messages and trace.calls[0].arguments == "MINE"


def test_imports(ltrace):
    ltrace.write(".ltrace/rig.conf", "typedef two = enum(RIG=2);\n" + labelled("IMPORTED"))
    ltrace.write("own.conf", 'import "rig";\nlong hoist(two);\n')
    ltrace.write("bare.conf", 'import "rig";\n')
    assert source(ltrace, "-F", "own.conf") == "RIG"
    assert source(ltrace, "-F", "bare.conf") == "IMPORTED"


def test_missing_import_and_cycle_are_reported(ltrace):
    ltrace.write(".ltrace/hen.conf", 'import "egg";\n')
    ltrace.write(".ltrace/egg.conf", 'import "hen";\n')
    ltrace.write("own.conf", 'import "hen";\nimport "absent";\n' + labelled("OWN"))
    run = ltrace.run("-F", "own.conf", "-e", "hoist", boat.program(), log=True)
    assert "absent" in run.stderr and "egg.conf:1:" in run.stderr
    assert run.trace.one("hoist").arguments == "OWN"


CLEAN = labelled("CLEAN")
SAVED_AS = {
    "bom": b"\xef\xbb\xbf" + CLEAN.encode(),
    "crlf": f"\r\n; note\r\n{CLEAN.strip()}\r\n\r\n",
    "utf-16": f"; æ\r\n{CLEAN}".encode("utf-16"),
    "utf-16-big-endian": f"\ufeff{CLEAN}".encode("utf-16-be"),
    "tabs": "\tlong\thoist\t(\tenum\t(\tCLEAN\t=\t2\t)\t,\t)\t;",
    "long-line": f"; {'x' * 200000}\n{' ' * 200000}{CLEAN}",
    "comments": f"  ; one\n  # two\n  // three\n/* four\n */\n{CLEAN.strip()} ; five",
    "no-semicolon": CLEAN.strip(";\n"),
    "keyword": f"function {CLEAN}",
    "typedef-like-string": "typedef stringy = enum(CLEAN=2)\nlong hoist(stringy)",
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_file_as_people_save_it(ltrace, way):
    ltrace.write("saved.conf", SAVED_AS[way])
    run = ltrace.run("-F", "saved.conf", "-e", "hoist", boat.program(), log=True)
    assert (run.stderr, run.trace.one("hoist").arguments) == ("", "CLEAN")


BAD_LINES = {
    "unknown-type": "long depth(lnog);",
    "unclosed": "long depth(long;",
    "argument-out-of-range": "long depth(string[arg9]);",
    "void-field": "long depth(struct(void));",
    "redefinition": "typedef fine = long;",
    "deep-nesting": f"long depth({'hex(' * 100000}int{')' * 100000});",
    "binary": "\x01\x02\x1b[31m",
}


@pytest.mark.parametrize("fault", BAD_LINES)
def test_bad_line_is_named_and_the_rest_loads(ltrace, fault):
    ltrace.write("bad.conf", f"typedef fine = int;\n{BAD_LINES[fault]}\n{CLEAN}")
    run = ltrace.run("-F", "bad.conf", boat.program(), log=True)
    assert re.search(r"bad\.conf:2:\d+: error: \S", run.stderr) and "\x1b" not in run.stderr
    assert run.trace.one("hoist").arguments == "CLEAN"


def test_void_hides_a_parameter_with_a_warning(ltrace):
    ltrace.write("old.conf", "int sound(void, +long*);")
    run = ltrace.run("-F", "old.conf", boat.program(), log=True)
    assert "old.conf:1:" in run.stderr and run.trace.one("sound").arguments == "12"


DESCRIBED = 'describe(FLOOD, "A", { 3, 0.500000 }, '


@pytest.mark.parametrize(
    "options",
    [
        {"flags": "-O0 -g"},
        {"flags": "-O0 -gdwarf-4 -gz -fdebug-types-section"},
        {"flags": "-O0 -g", "compiler": "clang"},
        {"flags": "-O0 -g", "compiler": "gcc32"},
    ],
    ids=["dwarf-5", "dwarf-4", "clang", "32-bit"],
)
def test_debug_information(ltrace, options):
    run = ltrace.run("-a0", "-Lx", "describe", build.program("described.c", **options))
    line = run.lines_after_fallback(ltrace.is_fast and "gcc32" in options.values())[0]
    assert line.startswith(DESCRIBED) and line.endswith(") = 66.500000")


def test_debug_information_serves_imports_and_yields_to_a_file(ltrace):
    ltrace.write("own.conf", labelled("OWN"))
    trace = ltrace.run("-F", "own.conf", boat.program("-g")).trace
    assert (trace.one("depth").arguments, trace.one("hoist").arguments) == ("1", "OWN")


def test_debug_information_of_cxx(ltrace):
    run = ltrace.run("-a0", "-CLx", "@MAIN", build.program("names.cc", flags="-O0 -g"))
    assert 'app::render(char const*, bool)("A", true) = 66' in run.lines


@pytest.mark.parametrize("section", [".debug_info", ".debug_abbrev", ".debug_str"])
def test_broken_debug_information_does_not_end_the_trace(ltrace, section):
    spoil = f"""objcopy --dump-section {section}=whole "$OUT"
        (head -c 30 whole; cat {PROGRAMS}/described.c) >spoilt
        objcopy --update-section {section}=spoilt "$OUT" """
    program = build.program("described.c", flags="-O0 -g", then=spoil)
    assert ltrace.run("-Lx", "describe", program).trace.one("describe").result
