"""What the agent decides and adds up by itself, against breakpoints, which record every call."""

import json
import os
import re
import signal

import pytest

from support import build
from support.process import read_text, status_field, tracer_of, unshare, wait_until
from support.tracer import Tracer

PROTOTYPES = """
fails[-1](int) work_on(string, long);
int work_around(hide(addr), long);
int work_thunk(hide(addr), long);
int work_deep(long, long);
int work_fork(long);
"""
SLOW_NS = 60_000_000
SLOW = "--slower-than=55ms"
MANY = 3000


@pytest.fixture
def ltrace(fast_ltrace):
    return fast_ltrace


@pytest.fixture
def reference(tmp_path):
    (tmp_path / "reference").mkdir()
    with Tracer(tmp_path / "reference", ("--engine=breakpoints",)) as tracer:
        yield tracer


def selection(tracer):
    return "-F", tracer.write("work.conf", PROTOTYPES), "-L", "-x", "work_*"


def scene(name):
    return build.program("digests.c", compiler="gcc"), name


def shown(tracer, name, *options):
    """The lines, without what differs from run to run."""
    run = tracer.run(*selection(tracer), "-a0", "-n2", *options, *scene(name), log=True)
    lines = [re.sub(r"^\d+ +| <[\d.]+>| \[[0-9a-f]+\]", "", line) for line in run.lines]
    return [line for line in lines if "quick" not in line or "--failed" in options]


def rows(tracer, name, *options):
    run = tracer.run(*selection(tracer), "--format=json", *options, *scene(name), log=True)
    return {row["name"]: row for row in map(json.loads, run.lines)}


@pytest.mark.parametrize(
    "options",
    [(SLOW, "-w3"), ("--failed", "-w3"), (SLOW, "--failed", "-s1000")],
    ids=["slow", "failed", "both"],
)
@pytest.mark.parametrize("name", ["nested", "mixed", "jumps", "forks"])
def test_the_same_calls_are_kept(ltrace, reference, name, options):
    ours, theirs = (shown(tracer, name, "-f", *options) for tracer in (ltrace, reference))
    order = sorted if name == "forks" else list
    assert order(ours) == order(theirs)
    if "--failed" not in options:
        assert any("work_on(" in line for line in ours)


def test_arguments_are_those_of_the_entry(ltrace):
    assert '  work_on("slow", 60) = 0' in shown(ltrace, "nested", SLOW)


def test_every_level_of_a_deep_slow_call_is_kept(ltrace):
    text = "\n".join(shown(ltrace, "deep", SLOW))
    assert re.findall(r"work_deep\((\d+)", text) == [str(depth) for depth in range(MANY + 1)]


def test_open_calls_are_shown_at_a_detach(ltrace):
    run = ltrace.start(*selection(ltrace), SLOW, "-w2", "--duration=0.4", *scene("hangs"), log=True)
    run.wait_for_output("hanging")
    wait_until(lambda: "work_around" in run.text, "the end of the trace")
    inner, outer = run.trace.calls
    assert (inner.name, inner.arguments, inner.result) == ("work_on", '"hung", 1000000', None)
    assert "do_work" in inner.frames[0] or "hang" in inner.frames[0]
    assert outer.name == "work_around" and "main" in "".join(outer.frames)


@pytest.mark.parametrize("options", [(SLOW, "-w5"), ("--failed",), ("--stats",), ("--histogram",)])
def test_dropped_and_summed_calls_need_no_tracer(ltrace, options):
    """Their records would fill the ring, and the program would wait."""
    run = ltrace.start(*selection(ltrace), *options, *scene("on-request"), log=True)
    run.send("1\n")
    run.wait_for_output("made 1$")
    (program,) = (pid for pid in run.session() if tracer_of(pid))
    tracer = tracer_of(program)
    os.kill(tracer, signal.SIGSTOP)
    try:
        run.send("100\n")
        run.wait_for_output("made 100$")
    finally:
        os.kill(tracer, signal.SIGCONT)
    assert run.finish() == 0
    assert (f" {101 * MANY} " in run.text) == (options[0] in ("--stats", "--histogram"))


@pytest.mark.parametrize("name", ["nested", "mixed", "deep", "jumps", "forks"])
def test_statistics_count_the_same(ltrace, reference, name):
    def counts(tracer):
        found = rows(tracer, name, "-f", "--stats", "--histogram")
        for row in found.values():
            if row["histogram"]:
                assert row["min_ns"] <= row["p50_ns"] <= row["p99_ns"] <= row["max_ns"]
                assert row["histogram"][0]["calls"] and row["histogram"][-1]["calls"]
        return {
            function: (row["calls"], row["failures"], sum(bar["calls"] for bar in row["histogram"]))
            for function, row in found.items()
        }

    assert counts(ltrace) == counts(reference)


@pytest.mark.parametrize("name", ["deep"])
def test_own_times_add_up_to_the_outermost_call(ltrace, name):
    """In "mixed", a function on a breakpoint is between two that the agent adds up."""
    found = rows(ltrace, name, "--stats")
    outermost = max(row["max_ns"] for row in found.values())
    assert sum(row["self_ns"] for row in found.values()) == pytest.approx(outermost, rel=0.01)
    naps = {"mixed": {"work_around": 2, "work_thunk": 1, "work_on": 1}, "deep": {"work_on": 1}}
    for function, count in naps[name].items():
        assert found[function]["self_ns"] >= 0.99 * count * SLOW_NS


def test_a_remembered_stack_is_checked(ltrace):
    trace = ltrace.run(*selection(ltrace), "-w4", *scene("two-ways"), log=True).trace
    assert len(trace.calls) == 30
    for call in trace.calls:
        assert "by_" + call.arguments.split('"')[1] in "".join(call.frames)


# The agent's memory.


@pytest.mark.parametrize("options", [("-c",), (SLOW, "-w5"), ()], ids=["sums", "slow", "lines"])
def test_agent_starts_under_2_mib(ltrace, options):
    def address_space_kb(process):
        process.send("0\n")
        process.wait_for_output("made 0$")
        (program,) = (
            pid for pid in process.session() if "digests" in read_text(f"/proc/{pid}/comm")
        )
        return int(status_field(program, "VmSize"))

    options = *selection(ltrace), *options
    traced = address_space_kb(ltrace.start(*options, *scene("on-request"), log=True))
    assert 1024 < traced - address_space_kb(ltrace.spawn(*scene("on-request"))) < 2048


def test_tables_grow_for_many_functions(ltrace):
    count = 2500
    body = ".text; .type f{0}, %function; f{0}: .rept 5; nop; .endr; ret; .size f{0}, . - f{0}"
    lines = [f'void f{i}(void); __asm__("{body.format(i)}");' for i in range(count)]
    calls = "".join(f"f{i}();" for i in range(count))
    text = "\n".join([*lines, f"int main(void) {{ for (int i = 0; i < 3; i++) {{ {calls} }} }}\n"])
    program = build.program(build.source("many_calls.c", text), compiler="gcc", flags="-O0")
    run = ltrace.run("-c", "--format=json", "-L", "-x", "f*@MAIN", program, log=True)
    counts = {row["name"]: row["calls"] for row in map(json.loads, run.lines)}
    assert [counts[f"f{i}"] for i in range(count)] == [3] * count
    assert "past the room" not in run.stderr


@pytest.mark.skipif(
    os.geteuid() or not os.path.exists("/proc/sys/vm/memfd_noexec"),
    reason="needs root, and Linux 6.3",
)
def test_agent_loads_where_no_memfd_is_executable(ltrace):
    """The setting belongs to the PID namespace."""
    forbid = 'echo 2 >/proc/sys/vm/memfd_noexec && exec "$@"'
    wrapper = *unshare("--pid", "--fork", "--mount-proc"), "sh", "-c", forbid, "sh"
    run = ltrace.run("-D20", *selection(ltrace), "-c", *scene("two-ways"), wrapper=wrapper)
    assert "1 called functions ran on trampolines" in run.stderr
