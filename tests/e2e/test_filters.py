"""Which calls -e, -l, -x, -L and -g select, and how they are named."""

import shlex

import pytest

from support import boat, build
from support.boat import SAIL

pytestmark = pytest.mark.sanitized

HOIST, SOUND, DEPTH = "boat->hoist", "boat->sound", "boat->depth"
INNER = f"{SAIL}->depth"
SELECTED = {
    "": ["hoist", "sound", "depth"],
    "-e hoist": [HOIST],
    "-e depth": [INNER, DEPTH],
    "-e depth@MAIN": [DEPTH],
    "-e depth@boat": [DEPTH],
    "-e depth@libsail*": [INNER],
    "-e @libsail.so.1.4-__cxa*": [INNER],
    "-e hoist+sound": [HOIST, SOUND],
    "-e +hoist": [HOIST],
    "-e hoist+depth@libsail*": [HOIST, INNER],
    "-e [hs]o*@MAIN-sound": [HOIST],
    "-e hoist-hoist+hoist": [HOIST],
    "-e hoist -e sound-hoist": [HOIST, SOUND],
    "-e -@libc.*-@ld?linux*-_*-depth": [HOIST, SOUND],
    "-e !@libc.*-@ld?linux*-_*-depth": [HOIST, SOUND],
    "-e hoist,sound": [HOIST, SOUND],
    "-e h?i[r-t]t": [HOIST],
    "-e [!a-g]o[^u][[:alpha:]]t": [HOIST],
    "-e hois+oist+hoist": [HOIST],
    r"-e '/\(hoist\|sound\)/'": [HOIST, SOUND],
    "-e /^ho[a-z]*$/+/oun/": [HOIST],
    "-e /dep.*@libsail.*/": [INNER],
    "-e depth@/libs.*/": [INNER],
    "-e depth@/*/libsail.so.1.4": [INNER],
    "-l libsail.so.1.4": [HOIST, SOUND, INNER, DEPTH],
    "--library libsail*": [HOIST, SOUND, INNER, DEPTH],
    "-x reef": ["hoist", f"reef@{SAIL}", "sound", "depth"],
    "-L -x reef+steer": [f"reef@{SAIL}", "steer"],
    "-L -x reef+steer@libsail*": [f"reef@{SAIL}"],
    "-L -x [rs][et]e*@MAIN": ["steer"],
    "-e hoist -x hoist": [HOIST, f"hoist@{SAIL}"],
    "-g -x hoist": ["hoist"],
    "--no-plt -x reef": ["reef"],
    "-L -X reef": [f"reef@{SAIL}"],
    "-L": [],
}


def labels(trace):
    return [
        f"{call.caller + '->' if call.caller else ''}{call.name}"
        + (f"@{call.module}" if call.module else "")
        for call in trace.calls
        if not call.name.startswith("__")  # the C runtime's own
    ]


@pytest.mark.parametrize("options", SELECTED)
def test_selection(ltrace, options):
    assert labels(ltrace.run(*shlex.split(options), boat.program()).trace) == SELECTED[options]


def test_library_by_path(ltrace):
    program = boat.program()
    trace = ltrace.run("-l", program.with_name(SAIL), program).trace
    assert labels(trace) == [HOIST, SOUND, INNER, DEPTH]


def test_old_list_of_exceptions(ltrace):
    shown = labels(ltrace.run("-e", "!hoist,sound", boat.program()).trace)
    assert DEPTH in shown and HOIST not in shown and SOUND not in shown


def test_call_selected_twice_is_nested(ltrace):
    assert boat.lines(ltrace, "-e", "hoist", "-x", "hoist") == [
        "boat->hoist(2 <unfinished ...>",
        f"hoist@{SAIL}(2) = 6",
        "<... hoist resumed> ) = 6",
    ]


@pytest.mark.parametrize("option", ["-e", "-x", "-l"])
def test_filter_that_matches_nothing_is_named(ltrace, option):
    run = ltrace.run(option, "no_such_thing", "-x", "hoist", boat.program(), log=True)
    assert "no_such_thing" in run.stderr and "hoist" not in run.stderr
    assert "no_such_thing" not in run.text


def names():
    return build.program("names.cc", flags="-O0")


def test_demangled_names(ltrace):
    conf = ltrace.write("names.conf", "int _ZN3app12parse_numberEi(int);")
    run = ltrace.run("-F", conf, "-a0", "-C", "-L", "-x", "_ZN3app12parse*", names())
    assert run.lines[0] == "app::parse_number(int)(4) = 16"


def test_filters_match_demangled_names(ltrace):
    run = ltrace.run("--demangle", "-L", "-x", "app::parse*", names())
    assert [call.name for call in run.trace.calls] == ["app::parse_number", "app::parse_text"]
    assert not ltrace.run("-L", "-x", "app::parse*", names()).trace.calls


def test_summary_is_demangled(ltrace):
    assert " 1 app::parse_number(int)\n" in ltrace.run("-cCLx", "app::*", names()).text


def test_rust_names(ltrace):
    text = "#[inline(never)] fn area(x: usize) -> usize { x * x }\n"
    text += "fn main() { assert_eq!(area(std::env::args().count()), 1); }\n"
    program = build.program(build.source("shapes.rs", text))
    assert "shapes::area" in ltrace.run("-C", "-L", "-x", "shapes::area*", program).lines[0]
