"""The options that keep only some calls."""

import re

import pytest

from support import asker

pytestmark = pytest.mark.sanitized


def calls(ltrace, *options):
    *lines, last = ltrace.run("-a0", *options, asker.program()).lines
    assert last == "+++ exited (status 0) +++"
    return [line.removeprefix("asker->") for line in lines]


def test_slower_than(ltrace):
    trace = ltrace.run(*asker.CALLS, "--slower-than=190ms", asker.program()).trace
    assert ('"slow", 200', "200") in [(call.arguments, call.result) for call in trace.calls]
    assert all(call.duration >= 0.19 for call in trace.calls)
    assert len(trace.calls) < 4


def test_failed(ltrace):
    expected = 'look_up("!missing") = -1 ENOENT (No such file or directory)'
    assert calls(ltrace, *asker.CALLS, "--failed") == [expected]


def test_match_sees_name_arguments_and_result(ltrace):
    patterns = ("--match", r'^ask_.*"medium"', "--match", r"\) = (200|7)$")
    expected = ['ask("slow", 200) = 200', 'ask_twice("medium", 10) = 20']
    assert calls(ltrace, *asker.CALLS, *patterns) == expected


def test_a_summary_counts_only_what_is_kept(ltrace):
    text = ltrace.run(*asker.CALLS, "-c", "--match=quick", asker.program()).text
    assert asker.counts(text) == {"ask": 5}


@pytest.mark.parametrize("filters", [(), ("-e", "send_query+read_answer")])
def test_a_span_is_one_call(ltrace, filters):
    (line,) = calls(ltrace, *asker.PROTOTYPES, *filters, "--span=send_query..read_answer")
    found = re.fullmatch(r'send_query\.\.read_answer\("SELECT 1"\) = 20 <([\d.]+)>', line)
    assert found, line
    assert float(found[1]) >= 0.02


def test_max_calls_detaches(ltrace):
    process = asker.start_endless(ltrace)
    trace = ltrace.run(*asker.CALLS, "--max-calls=7", "-p", process.pid).trace
    assert [call.result is not None for call in trace.calls] == [True] * 7
    asker.check_released(process)


def test_max_calls_counts_what_is_kept(ltrace):
    process = asker.start_endless(ltrace)
    trace = ltrace.run(*asker.CALLS, "--max-calls=3", '--match="b"', "-p", process.pid).trace
    assert [call.arguments for call in trace.calls] == ['"b"'] * 3


def test_duration_detaches(ltrace):
    process = asker.start_endless(ltrace)
    text = ltrace.run(*asker.CALLS, "-c", "--duration=0.5s", "-p", process.pid).text
    assert asker.counts(text)["ask"] > 0
    asker.check_released(process)
