"""USDT probes on patches."""

import json
import os

import pytest

from support import build
from support.fast import DEBUG, check_no_fallback, fallbacks

PROBES = "-L", "--probe=app:*"
x86_only = pytest.mark.skipif(os.uname().machine != "x86_64", reason="only for x86-64")


def scene(name):
    return build.program("probes.c", compiler="gcc", flags="-O2 -g -fcf-protection=none"), name


def test_operands(ltrace):
    prototype = "void app:operands(string, long, short, short, int, int);"
    conf = ltrace.write("app.conf", prototype)
    run = ltrace.run(DEBUG, "-F", conf, *PROBES, *scene("values"), log=True)
    assert [call.arguments for call in run.trace.named("app:operands")] == [
        f'"text", {i}, {-1 - i}, -3, {small}, -7)'
        for i, small in enumerate([126, 127, -128, -127, -126])
    ]
    if ltrace.is_fast:
        check_no_fallback(run)


def test_stack_of_a_probe_at_the_start_of_a_function(ltrace):
    calls = ltrace.run("-w3", *PROBES, *scene("values"), log=True).trace.named("app:leaf")
    assert len(calls) == 5
    for call in calls:
        assert "leaf" in call.frames[0] and "main" in "".join(call.frames[1:])


def test_unreadable_operand_is_named_and_the_probe_still_shown(ltrace):
    run = ltrace.run(*PROBES, *scene("unreadable"), log=True)
    assert run.lines[:-1] == [f"app:unreadable({i}, {value})" for i, value in enumerate("0?2?4")]
    assert "the arguments of app:unreadable cannot be read" in run.stderr


@pytest.mark.parametrize("option", ["-c", "--stats"])
def test_probes_are_counted(ltrace, option):
    run = ltrace.run(option, "--format=json", *PROBES, *scene("values"), log=True)
    counts = {row["name"]: row["calls"] for row in map(json.loads, run.lines)}
    assert counts["app:operands"] == counts["app:leaf"] == 5


@pytest.mark.parametrize("option", ["--slower-than=1ms", "--failed"])
def test_probe_is_neither_slow_nor_failed(ltrace, option):
    assert not ltrace.run(option, *PROBES, *scene("values"), log=True).trace.calls


def test_flags_registers_and_red_zone_are_kept_under_signals(fast_ltrace):
    run = fast_ltrace.run(DEBUG, "-f", *PROBES, *scene("threads"), log=True)
    assert run.text.count("app:busy(") == 80000 and run.text.count("app:busy(0x4e1f)") == 4
    check_no_fallback(run)


@x86_only
def test_probe_before_a_jump_target_keeps_its_breakpoint(fast_ltrace):
    run = fast_ltrace.run(*PROBES, *scene("loop"), log=True)
    assert len(run.trace.named("app:loop")) == 1
    assert "1 with a jump into the first bytes" in fallbacks(run)[0]
