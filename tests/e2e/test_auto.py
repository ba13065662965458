"""The default engine: breakpoints first, and patches for what is hot."""

import json
import os
import re

import pytest

from support import build
from support.process import status_field
from support.terminal import Terminal

COUNT = "-c", "--format=json", "-e", "getenv"


def hot(**options):
    return build.program("hot.c", **options)


def counted(run) -> int:
    rows = [json.loads(line) for line in run.lines]
    return sum(row["calls"] for row in rows if row.get("name") == "getenv")


def test_quiet_program_gets_no_agent(plain_ltrace):
    run = plain_ltrace.run(*COUNT, hot(), "loop", 10, log=True)
    assert (run.stdout, run.stderr, counted(run)) == ("no agent\n", "", 10)


def test_breakpoints_stay_if_asked_for(plain_ltrace):
    run = plain_ltrace.run("--engine=breakpoints", *COUNT, hot(), "loop", 5000, log=True)
    assert (run.stdout, run.stderr, counted(run)) == ("no agent\n", "", 5000)


@pytest.mark.parametrize(
    "mode, times", [("loop", 1), ("threads", 4), ("forks", 16), ("signals", 4)]
)
def test_no_call_is_lost_or_doubled_at_the_change(plain_ltrace, mode, times):
    run = plain_ltrace.run("-f", *COUNT, hot(), mode, 500_000, log=True)
    assert (run.stdout, run.stderr, counted(run)) == ("agent\n", "", times * 500_000)


@pytest.mark.parametrize("selection", [("-e", "getenv"), ("-L", "-x", "getenv")], ids=" ".join)
def test_every_line_is_there_across_the_change(plain_ltrace, selection):
    run = plain_ltrace.run("-f", *selection, hot(), "threads", 10_000, log=True)
    calls = [call for call in run.trace.calls if "HOT" in call.arguments]
    assert run.stdout == "agent\n" and len(calls) == 40_000
    assert {call.result for call in calls} == {"nil"}


def test_lines_keep_their_order_on_a_terminal(plain_ltrace):
    conf = plain_ltrace.write("umask.conf", "void umask(int);")
    text = Terminal(plain_ltrace.start, "-F", conf, "-e", "umask", hot(), "writes", 4000).finish()
    expected = [form.format(n) for n in range(1, 4001) for form in ("umask({})", "<{}>")]
    assert re.findall(r"umask\(\d+\)|<\d+>", text) == expected
    assert "no agent" not in text and "agent" in text


def test_loading_leaves_the_message_of_dlerror(plain_ltrace):
    run = plain_ltrace.run(*COUNT, hot(), "dlerror", 100_000, log=True)
    assert run.stdout.startswith("/no/such/library: ") and run.stdout.endswith("\nagent\n")


def test_hot_function_that_must_stay_is_named_at_once(plain_ltrace):
    run = plain_ltrace.start("-c", "-L", "-x", "getenv", hot(flags="-static"), "cools", log=True)
    run.wait_for(lambda: run.stderr, "the warning")
    plain_ltrace.write("stop", "")
    assert run.finish() == 0
    assert run.stderr == (
        "ltrace: getenv is hot, and slows hot, but stays on breakpoints (it is statically linked); "
        "--max-overhead bounds the cost\n"
    )


def may_read_filters() -> bool:
    sys_admin = int(status_field(os.getpid(), "CapEff"), 16) >> 21 & 1
    return bool(sys_admin) and status_field(os.getpid(), "Seccomp") == "0"


@pytest.mark.skipif(not may_read_filters(), reason="needs CAP_SYS_ADMIN, and no filter of its own")
@pytest.mark.parametrize("forbidden", ["reboot", "futex"])
def test_filter_that_allows_the_agent(plain_ltrace, forbidden):
    run = plain_ltrace.run("-e", "getenv", hot(), "loop", 100_000, forbidden, log=True)
    assert run.stdout == "agent\n" and run.text.count('getenv("HOT")') == 100_000


def test_filter_that_forbids_the_agent(plain_ltrace):
    run = plain_ltrace.run(*COUNT, hot(), "loop", 20_000, "memfd_create", log=True)
    assert (run.stdout, counted(run)) == ("no agent\n", 20_000)
    assert "getenv is hot" in run.stderr and "it is confined by seccomp" in run.stderr


@pytest.mark.parametrize(
    "options, said",
    [
        (["--engine=quick"], "use auto, breakpoints or fast"),
        (["--engine=breakpoints", "--hook=a.so"], "leave out --engine=breakpoints"),
        (["--max-overhead=0"], "not a percentage"),
        (["--max-overhead=5 %"], "not a percentage"),
        (["--max-overhead=nan"], "not a percentage"),
        (["--max-overhead=5%", "--allocs=a"], "needs every call"),
    ],
)
def test_refusals(plain_ltrace, options, said):
    assert said in plain_ltrace.refusal(*options, "true")
