"""What only arm64 has, or has differently."""

import os
import signal
from pathlib import Path

import pytest

from conftest import engine, ltrace  # noqa: F401
from support import build, ledger
from support.fast import DEBUG, on_trampolines
from support.ledger import ENTRIES, IMPORTS, SELECTIONS
from support.process import read_text, status_field
from test_hooks import hook

# ruff: noqa: F811
SOURCE = Path(__file__).with_name("programs") / "particulars.c"


def guarded(source):
    """Debian's start-up files have no landing pads, so only a library without them is guarded."""
    flags = "-fexceptions -mbranch-protection=standard -nostartfiles -Wl,-z,force-bti"
    return build.program(source, libraries=[build.library("marks.c", flags=flags)])


def test_constants_and_layouts(ltrace):
    trace = ltrace.run(guarded(SOURCE), "constants").trace
    assert [call.arguments for call in trace.named("open")] == [
        '"/no/a", O_RDONLY|O_DIRECTORY|O_NOFOLLOW',
        '"/no/b", O_WRONLY|O_DIRECT',
    ]
    assert trace.one("fstat").arguments.endswith("640, 1234 }")
    assert trace.one("epoll_ctl").arguments.endswith("{ EPOLLOUT, [ 0x1, 0x2 ] }")
    assert trace.one("syscall").arguments.startswith("SYS_getppid")
    assert trace.named("dprintf")[0].arguments.endswith("1.500000, 2.500000")


def test_usdt_operands(ltrace):
    run = ltrace.run("-L", "--probe", "arm:probe", guarded(SOURCE), "probes", "abc")
    assert "(3, 0x10000000000, -3, -7)" in run.text


def test_exclusive_sequences(ltrace):
    options = "-F", ltrace.write("own.conf", "long add_one(addr);"), "-Lf", "-x", "add_one+inside"
    run = ltrace.run(*options, guarded(SOURCE), "exclusives", log=True)
    results = [call.result for call in run.trace.named("add_one")]
    assert sorted(map(int, results)) == list(range(1, 201))
    assert "calls of inside" in run.stderr and run.stdout == "done\n"


@pytest.mark.parametrize("option", ["-T", "-c", "-w2", "-Fleaf.conf", "--hook"])
def test_every_register_is_kept(ltrace, option):
    ltrace.write("leaf.conf", "long double odd_leaf(double, string, double);")
    if option == "--hook":
        body = """__asm__ volatile("movi v3.16b, 0; movi v29.16b, 0; mov x12, 0; mov x18, 0"
                                   ::: "v3", "v29", "x12", "x18");"""
        option = hook(body, body)
    run = ltrace.run(DEBUG, option, "-Lx", "odd_leaf", guarded(SOURCE), "registers", log=True)
    assert "odd_leaf" in run.text and run.stdout == "done\n"
    assert not ltrace.is_fast or on_trampolines(run)


def test_no_free_memory_within_the_reach_of_a_branch(ltrace):
    ledger.check(ltrace.run(*IMPORTS, guarded(SOURCE), "crowded", log=True))


@pytest.mark.parametrize("selection", SELECTIONS.values(), ids=SELECTIONS)
def test_landing_pads(ltrace, selection):
    ledger.check(ltrace.run(*selection, guarded("stacks.c"), "tail-calls"))


def test_landing_pads_are_still_enforced(ltrace):
    status = -signal.SIGILL if " bti" in read_text("/proc/cpuinfo") else 0
    run = ltrace.run(*ENTRIES, guarded(SOURCE), "stray", status=status)
    assert run.trace.named("mark")[0].result == "2"


def test_a_handler_interrupts_a_call_that_was_restarted(ltrace):
    run = ltrace.start("-L", guarded(SOURCE), "interrupted")
    pid = int(run.wait_for_output(r"(\d+) waits")[1])
    for number in signal.SIGWINCH, signal.SIGUSR1:
        run.wait_for(lambda: status_field(pid, "State") == "S", "the wait")
        assert run.stdout.endswith("waits\n")
        os.kill(pid, number)
        run.wait_for_trace(number.name)
    assert run.finish() == 0 and run.stdout.endswith("handled\ndone\n")


def test_the_vdso_is_not_taken_for_the_loader_around_it(ltrace):
    run = ltrace.run("-Lx", "count_and_mark", "-w1", guarded("signals.c"), "sigaltstack")
    calls = run.trace.named("count_and_mark")
    assert calls and all(call.result is not None for call in calls)
    assert "vdso" in "".join(calls[0].frames)


def test_the_machine_never_runs_overwritten_code(ltrace):
    """Without a tracer. Where this fails, so do breakpoints and patches in a busy program."""
    process = ltrace.spawn(build.program(SOURCE.with_name("changed_code.c")), "4000")
    assert process.finish() == 0 and process.stdout == "0 stale\n", process
