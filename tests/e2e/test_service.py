"""Attaching to all the processes of a service, and telling them apart."""

import json
import re

import pytest

from support import build
from support.process import is_traced

FIRST = ("first", "second", "helper")
NOBODY = 2**31 - 1


def start_family(ltrace):
    master = ltrace.spawn(build.program("family.c"))
    return master, {name: pid_of(master, name) for name in FIRST}


def pid_of(master, name: str) -> int:
    return int(master.wait_for_output(rf"^{name} (\d+)$")[1])


def await_calls(run, *names: str) -> None:
    for name in names:
        run.wait_for_trace(f'getenv("{name}")')


def callers(run) -> dict[str, int]:
    return {name: int(pid) for pid, name in re.findall(r'(?m)^(\d+) .*getenv\("(\w+)"', run.text)}


@pytest.mark.sanitized
def test_a_tree_has_present_and_later_descendants(ltrace):
    master, pids = start_family(ltrace)
    run = ltrace.start("--tree", "-e", "getenv", "-p", master.pid, log=True)
    await_calls(run, *FIRST)
    master.send("\n")
    await_calls(run, "late")
    run.detach()
    assert callers(run).items() >= {**pids, "late": pid_of(master, "late")}.items()
    assert len(master.session()) == 5 and not any(map(is_traced, master.session()))


def test_a_group_has_its_subgroups_and_those_that_join(ltrace):
    """The folder has the files of a control group, which a test has no right to make."""
    _, pids = start_family(ltrace)
    members = ltrace.write("unit/cgroup.procs", f"{pids['first']}\n0\n{NOBODY}\n")
    ltrace.write("unit/part/cgroup.procs", f"{pids['helper']}\n")
    run = ltrace.start("--cgroup=unit", "-e", "getenv", log=True)
    await_calls(run, "first", "helper")
    assert not is_traced(pids["second"])
    members.write_text(f"{pids['first']}\n{pids['second']}\n")
    await_calls(run, "second")
    run.detach()
    assert (callers(run), run.stderr) == (pids, "")


def test_one_that_has_ended_or_refuses_does_not_stop_the_rest(plain_ltrace):
    master, pids = start_family(plain_ltrace)
    rival = plain_ltrace.attach(pids["second"], "-e", "getenv")
    run = plain_ltrace.start("--tree", "-e", "getenv", "-p", NOBODY, master.pid, log=True)
    await_calls(run, "first", "helper")
    run.detach()
    assert set(callers(run)) == {"first", "helper"}
    assert str(NOBODY) in run.stderr and str(pids["second"]) in run.stderr
    assert rival.status is None


@pytest.mark.parametrize("separator", [",", " ", "\n", None])
def test_lists_of_processes(plain_ltrace, separator):
    _, pids = start_family(plain_ltrace)
    words = [str(pid) for pid in pids.values()]
    words = [separator.join(words)] if separator else words
    run = plain_ltrace.start("-p", *words, "-e", "getenv", log=True)
    await_calls(run, *FIRST)
    assert callers(run) == pids


@pytest.mark.parametrize("options", [("-f", "--duration=1ms"), ("--now",)])
def test_children_that_are_left_out_are_mentioned(plain_ltrace, options):
    master, _ = start_family(plain_ltrace)
    run = plain_ltrace.run(*options, "-p", master.pid, log=True)
    assert re.fullmatch(r"ltrace: 3 child processes .*--tree.*\n", run.stderr)
    assert plain_ltrace.run(*options, "--tree", "-p", master.pid, log=True).stderr == ""


def test_tables_and_the_timeline_have_names(ltrace):
    master, pids = start_family(ltrace)
    run = ltrace.start("--tree", "-e", "getenv", "--save=saved", "-p", master.pid)

    def shown(*options) -> str:
        return ltrace.run("--load=saved", *options, status=None).stdout

    run.wait_for(lambda: all(name in shown() for name in FIRST), "calls")
    master.send("\n")
    run.wait_for(lambda: "late" in shown(), "the new worker")
    run.detach()
    pids["late"] = pid_of(master, "late")

    table = shown("--by=process")
    assert all(f"getenv {pid} ({name})\n" in table for name, pid in pids.items()), table
    rows = [json.loads(line) for line in shown("--by=thread", "--format=json").splitlines()]
    assert sorted(row["thread_name"] for row in rows) == sorted([*pids, "brief"])
    events = json.loads(shown("--format=chrome"))["traceEvents"]
    names = {(each["name"], each["args"]["name"]) for each in events if each["ph"] == "M"}
    assert names >= {("thread_name", "brief"), *(("process_name", name) for name in pids)}


@pytest.mark.parametrize(
    "arguments, message",
    [
        (("--tree", "true"), "--tree needs -p PID"),
        (("--cgroup=/no/such/ltrace-test.service",), "there is no control group"),
        (("--cgroup=",), "there is no control group"),
        (("--cgroup=empty",), "empty has no process to trace"),
        (("--cgroup=empty", "--cgroup=empty"), "there can be only one"),
        (("--tree", "-p", NOBODY), str(NOBODY)),
    ],
)
def test_refusals(plain_ltrace, arguments, message):
    plain_ltrace.write("empty/cgroup.procs", "")
    assert message in plain_ltrace.refusal(*arguments)
