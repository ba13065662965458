"""--max-overhead: what gives way, what stays, and what comes back."""

import json
import re

import pytest

from support import build

BUDGET = "--max-overhead=1%"
LEFT_OUT = "ltrace: --max-overhead: getenv, called from hot, is left out while it is hot\n"


def start(ltrace, *options, mode="cools", log=True):
    """Returns once something has given way."""
    conf = ltrace.write("umask.conf", "void umask(int);")
    run = ltrace.start(BUDGET, "-F", conf, *options, build.program("hot.c"), mode, log=log)
    run.wait_for(lambda: "--max-overhead:" in run.stderr, "a function to give way")
    return run


def stop(ltrace, run) -> tuple[int, int]:
    """Returns how many hot and rare calls the program has made."""
    ltrace.write("stop", "")
    assert run.finish() == 0
    calls, rare = re.match(r"(\d+) calls, (\d+) rare", run.stdout).groups()
    return int(calls), int(rare)


def let_it_cool(ltrace, run, call: str) -> None:
    """Three rare calls take longer than the lines need to come out."""
    run.wait_for_trace("umask(", run.text.count("umask(") + 3)
    ltrace.write("cool", "")
    run.wait_for_trace(call, run.text.count(call) + 3)


def test_hot_function_gives_way_and_comes_back(ltrace):
    run = start(ltrace, "-e", "getenv+umask")
    let_it_cool(ltrace, run, "getenv(")
    calls, rare = stop(ltrace, run)
    assert run.stderr == LEFT_OUT and run.text.count("getenv(") < calls / 2
    assert re.findall(r"umask\((\d+)", run.text) == [str(n + 1) for n in range(rare)]


def test_table_marks_estimates(plain_ltrace):
    run = start(plain_ltrace, "-c", "-e", "getenv+umask")
    calls, rare = stop(plain_ltrace, run)
    assert re.search(rf"(?m) ~\d+\.\d{{6}} +\d+ +{calls} getenv$", run.text)
    assert re.search(rf"(?m) \d+\.\d{{6}} +\d+ +{rare} umask$", run.text)
    assert run.lines[-1] == "~ marks times that are estimated from a sample"


@pytest.mark.parametrize("engine", ["auto", "fast"])
def test_summary_keeps_exact_counts_and_marks_estimates(ltrace):
    run = start(ltrace, "-c", "--format=json", "-e", "getenv+umask")
    calls, rare = stop(ltrace, run)
    rows = {row.get("name"): row for row in map(json.loads, run.lines)}
    assert (rows["getenv"]["calls"], rows["getenv"].get("estimated")) == (calls, True)
    assert (rows["umask"]["calls"], rows["umask"].get("estimated")) == (rare, None)
    assert run.stderr == (
        "ltrace: --max-overhead: getenv, called from hot, is counted exactly, but timed from a "
        "sample\n"
    )


@pytest.mark.parametrize("engine", ["trap"])
def test_short_lived_threads_share_a_budget(ltrace):
    run = start(ltrace, "-e", "getenv", mode="brief")
    stop(ltrace, run)
    assert run.stderr == LEFT_OUT


def test_system_calls_give_way_and_come_back(plain_ltrace):
    run = start(plain_ltrace, "-S", "-e", "umask", mode="syscalls")
    let_it_cool(plain_ltrace, run, "getppid")
    calls, _ = stop(plain_ltrace, run)
    said = "ltrace: --max-overhead: system calls are left out while they are so many\n"
    assert run.stderr == said
    assert run.text.count("getppid") < calls / 2


def test_saved_trace_says_what_it_lacks(plain_ltrace):
    run = start(plain_ltrace, "-e", "getenv", "--save=saved", log=False)
    stop(plain_ltrace, run)
    assert plain_ltrace.run("--load=saved", "-c").stderr == LEFT_OUT


def test_calm_program_loses_nothing(ltrace):
    run = ltrace.run(BUDGET, "-e", "getenv", build.program("hot.c"), "loop", 3, log=True)
    assert (run.stderr, run.text.count("getenv(")) == ("", 3)
