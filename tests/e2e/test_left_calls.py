"""The times of calls that an exception or longjmp leaves, and of recursive calls.

The program sleeps inside and after each call, so only the order of times is asserted."""

import json
import re

import pytest

from support import build

SELECTION = "-g", "-x", "throws+jumps+passes+catches"
MS = 1_000_000


def rows(ltrace, *options):
    run = ltrace.run("--format=json", *options, build.program("left.cc", flags="-g"), log=True)
    return [json.loads(line) for line in run.lines]


def calls(ltrace, *options):
    found = [row for row in rows(ltrace, *SELECTION, *options) if row["type"] == "call"]
    return {(row["name"], row["args"][-1]): row for row in found}


def end(row):
    return row["time_ns"] + row["duration_ns"]


def test_a_call_lasts_until_it_is_left(ltrace):
    found = calls(ltrace)
    for (name, ms), row in found.items():
        assert row["duration_ns"] >= ms * MS and row.get("unfinished", False) == (name != "catches")
    assert (
        end(found["throws", 200]) == end(found["passes", 200]) <= found["catches", 201]["time_ns"]
    )
    assert end(found["throws", 201]) + 200 * MS <= end(found["catches", 201])
    assert end(found["jumps", 202]) == end(found["passes", 202]) <= found["jumps", 0]["time_ns"]


def test_only_the_slow_ones_are_slow(ltrace):
    assert sorted(calls(ltrace, "--slower-than=190ms")) == [
        ("catches", 201),
        ("jumps", 202),
        ("passes", 200),
        ("passes", 202),
        ("throws", 200),
        ("throws", 201),
    ]


def test_a_saved_trace_keeps_the_times(ltrace):
    ltrace.run("--save=saved", *SELECTION, build.program("left.cc", flags="-g"))
    text = ltrace.run("--load=saved", "--slower-than=190ms", "-x", "jumps").stdout
    assert re.match(r"jumps\(202 <unfinished \.\.\.> <\d+\.\d{6}>\n\+\+\+ ", text)


def test_frequent_exceptions_do_not_keep_stopping_a_patched_program(fast_ltrace):
    program = build.program("left.cc", flags="-g")
    run = fast_ltrace.run("--slower-than=190ms", *SELECTION, program, 50_000)
    assert run.stderr.count("too frequent to watch") == 1


@pytest.mark.parametrize("options", [["-c"], ["--stats"], ["--by=thread"]], ids=" ".join)
def test_recursion_is_charged_once(ltrace, options):
    row = rows(ltrace, *options, "-g", "-x", "recurses")[0]
    assert row["calls"] == 31 and 100 * MS <= row["total_ns"] < 31 * 100 * MS / 2
