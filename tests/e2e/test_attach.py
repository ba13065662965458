"""Attaching, and every way to leave: the program runs on, with its code as it was."""

import os
import re
import signal
import subprocess
import time

import pytest

from support import build, ledger, steady
from support.ledger import ENTRIES, IMPORTS, PROTOTYPES, SELECTIONS
from support.process import LIBC, code_of, is_traced, status_field, threads, tracer_of, wait_until
from support.steady import Steady

each_selection = pytest.mark.parametrize("selection", SELECTIONS.values(), ids=SELECTIONS)
sanitized = pytest.mark.sanitized


def attach_to_busy(ltrace, *options):
    tracee = Steady.start(ltrace, "busy")
    code = code_of(tracee.pid)
    run = ltrace.attach(tracee.pid, *IMPORTS, "-x", "mark_around", *options)
    run.wait_for_trace("mark(", 20)
    return tracee, code, run


@sanitized
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGKILL"])
def test_signal_to_ltrace(ltrace, name):
    tracee, code, run = attach_to_busy(ltrace)
    run.detach(signal.Signals[name])
    assert run.status == -signal.Signals[name]
    tracee.check_released(code)
    wait_until(lambda: not run.session(), "the tracer to end")
    steady.check_trace(run.trace)
    tracee.finish()


def test_sigkill_to_the_group(ltrace):
    tracee, code, run = attach_to_busy(ltrace)
    os.killpg(run.pid, signal.SIGKILL)
    tracee.check_released(code)
    tracee.finish()


def crash(tracee, thread, number):
    """A signal to one thread of the tracer looks like a fault of that thread."""
    tracer, engines = tracer_of(tracee), int(status_field(tracee, "TracerPid"))
    (output,) = set(threads(tracer)) - {tracer, engines}
    assert LIBC.tgkill(tracer, {"engines": engines, "output": output}[thread], number) == 0


@pytest.mark.parametrize("thread", ["engines", "output"])
@pytest.mark.parametrize("name", ["SIGSEGV", "SIGABRT", "SIGBUS"])
def test_crash_of_the_tracer_proper(ltrace, name, thread):
    tracee, code, run = attach_to_busy(ltrace)
    crash(tracee.pid, thread, signal.Signals[name])
    assert run.wait() != 0 and "has crashed and detached" in run.stderr
    tracee.check_released(code)
    tracee.finish()


@pytest.mark.parametrize("thread", ["engines", "output"])
def test_crash_with_the_lock_of_malloc(ltrace, thread):
    tracee = Steady.start(ltrace, "busy", "churn")
    preload = {"LD_PRELOAD": str(build.library("jammed.c"))}
    run = ltrace.start(*IMPORTS, "-p", tracee.pid, log=True, env=preload)
    run.wait_for_trace("mark(", 20)
    crash(tracee.pid, "engines", signal.SIGPWR)
    time.sleep(0.05)  # for the engines to come to it
    crash(tracee.pid, thread, signal.SIGABRT)
    assert run.wait() != 0 and "has crashed and detached" in run.stderr
    tracee.check_released(None)
    tracee.finish()


@pytest.mark.parametrize("engine", ["trap"])
def test_crash_at_the_first_hits(ltrace):
    """A thread is then borrowed at its trap, to map scratch memory."""
    tracee = Steady.start(ltrace, "busy")
    code = code_of(tracee.pid)
    for delay_ms in range(40):
        run = ltrace.start(*IMPORTS, "-x", "mark_around", "-p", tracee.pid, log=True)
        while not is_traced(tracee.pid):
            assert run.status is None, run
        time.sleep(delay_ms / 4000)
        crash(tracee.pid, "engines", signal.SIGABRT)
        run.wait()
        tracee.check_released(code)
    tracee.finish()


@pytest.mark.parametrize("name", ["SIGABRT", "SIGTERM"])
def test_signal_to_the_tracer_proper_at_any_moment(ltrace, name):
    tracee = Steady.start(ltrace, "busy", "frantic")
    code = code_of(tracee.pid)
    for delay_ms in range(0, 20, 2):
        run = ltrace.start(*IMPORTS, "-x", "mark_around", "-p", tracee.pid, log=True)
        while not (tracer := tracer_of(tracee.pid)):
            assert run.status is None, run
        assert int(status_field(tracer, "PPid")) == run.pid
        time.sleep(delay_ms / 1000)
        os.kill(tracer, signal.Signals[name])
        assert run.wait() != 0 or name == "SIGTERM"
        tracee.check_released(code)
    tracee.finish()


@pytest.mark.parametrize("engine", ["trap"])
def test_crashes_while_threads_are_being_resumed(ltrace):
    process = ltrace.spawn(build.program("hopping.c"))
    process.wait_for(lambda: process.stdout, "its threads")
    for _ in range(25):
        run = ltrace.start("-L", "-x", "hop", "-p", process.pid, log=True)
        run.wait_for_trace("hop", 50)
        crash(process.pid, "engines", signal.SIGABRT)
        run.wait()
        wait_until(lambda: not is_traced(process.pid), "the tracer to let go")
        assert process.status is None, process
    assert process.finish() == 0


@sanitized
def test_closed_pipe(ltrace):
    tracee = Steady.start(ltrace, "busy")
    code = code_of(tracee.pid)
    run = ltrace.start(*IMPORTS, "-p", tracee.pid, stderr=subprocess.PIPE)
    ltrace.spawn("head", "-n", 20, stdin=run.popen.stderr).wait()
    run.popen.stderr.close()
    run.wait()
    tracee.check_released(code)


def test_reader_that_has_stalled(ltrace):
    tracee = Steady.start(ltrace, "busy")
    code = code_of(tracee.pid)
    run = ltrace.start(*IMPORTS, "-p", tracee.pid, stderr=subprocess.PIPE)
    run.wait_for(lambda: is_traced(tracee.pid), "the attach")
    time.sleep(0.3)
    run.signal(signal.SIGINT)
    tracee.check_released(code)


@sanitized
@pytest.mark.parametrize(
    "output, wrapper, cause",
    [("/dev/full", [], "No space left"), ("trace", ["prlimit", "--fsize=4096"], "too large")],
    ids=["full-disk", "size-limit"],
)
def test_output_that_cannot_be_written(ltrace, output, wrapper, cause):
    tracee = Steady.start(ltrace, "busy")
    code = code_of(tracee.pid)
    run = ltrace.run(*IMPORTS, "-o", output, "-p", tracee.pid, wrapper=wrapper, status=1)
    assert cause in run.stderr
    tracee.check_released(code)


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_launched_command_runs_on(ltrace, name):
    run = ltrace.start(*IMPORTS, "sh", "-c", f"echo $$; exec {steady.program()} busy", log=True)
    tracee = Steady(run, int(run.wait_for_output(r"^\d+$")[0]))
    run.wait_for_trace("mark(", 20)
    run.detach(signal.Signals[name])
    tracee.check_released()
    run.finish()
    wait_until(lambda: run.stdout.endswith("done\n"), "the program's end")


@sanitized
@each_selection
def test_detach_inside_a_call(ltrace, selection):
    tracee = Steady.start(ltrace)
    code = code_of(tracee.pid)
    run = ltrace.attach(tracee.pid, *selection)
    tracee.request("b")
    assert run.detach().one("mark_around").result is None
    tracee.request("x")
    tracee.check_released(code)


def test_attach_inside_a_call(ltrace):
    tracee = Steady.start(ltrace)
    tracee.request("b")
    run = ltrace.attach(tracee.pid, *IMPORTS)
    tracee.request("x")
    tracee.request()
    trace = run.detach()
    assert trace.names() == {"mark"} and not trace.orphans


@sanitized
@each_selection
@pytest.mark.parametrize("follow", [(), ("-f",)], ids=["alone", "follow"])
def test_cycles_on_a_program_that_churns(ltrace, selection, follow):
    tracee = Steady.start(ltrace, "churn")
    for _ in range(4):
        run = ltrace.attach(tracee.pid, *follow, *selection)
        run.wait_for_trace("mark", 5)
        ledger.check_results(run.detach())
        tracee.check_released()
    tracee.finish()


def test_interrupt_while_attaching(ltrace):
    tracee = Steady.start(ltrace, "busy")
    code = code_of(tracee.pid)
    for milliseconds in 0, 1, 2, 4, 8, 16, 32:
        run = ltrace.start("-x", "*", "-p", tracee.pid, log=True)
        time.sleep(milliseconds / 1000)
        run.detach()
        tracee.check_released(code)


def test_attaching_again_leaves_no_more_mappings(ltrace):
    tracee = Steady.start(ltrace)
    sizes = []
    for _ in range(4):
        run = ltrace.attach(tracee.pid, *ENTRIES)
        tracee.request()
        run.detach()
        sizes.append(status_field(tracee.pid, "VmSize"))
    assert len(set(sizes)) == 1


@each_selection
def test_attach_to_32_bits(ltrace, selection):
    tracee = Steady.start(ltrace, "busy", command=[steady.program("gcc32")])
    code = code_of(tracee.pid)
    run = ltrace.attach(tracee.pid, *selection)
    tracee.request()
    steady.check_trace(run.detach())
    tracee.check_released(code)


@sanitized
@each_selection
def test_process_confined_by_seccomp(ltrace, selection):
    tracee = Steady.start(ltrace, "confined")
    code = code_of(tracee.pid)
    run = ltrace.attach(tracee.pid, *selection)
    tracee.request()
    assert len(run.detach().named("mark")) == 5
    tracee.check_released(code)
    tracee.finish()


def test_launched_process_confines_itself(ltrace):
    tracee = Steady(ltrace.start(*ENTRIES, steady.program(), "confined"))
    tracee.request()
    tracee.finish()
    assert len(tracee.process.trace.named("mark")) == 5


def test_main_thread_has_exited(ltrace):
    tracee = Steady.start(ltrace, "leaderless")
    wait_until(lambda: status_field(tracee.pid, "State") == "Z", "the main thread's exit")
    run = ltrace.start(*IMPORTS, "-p", tracee.pid, log=True)
    run.wait_for(lambda: tracee.request() or "mark(" in run.text, "calls")
    steady.check_trace(run.detach())
    tracee.check_released()
    tracee.finish()


def test_stopped_process_stays_stopped(ltrace):
    def all_in(state):
        return {status_field(tid, "State") for tid in threads(tracee.pid)} == {state}

    tracee = Steady.start(ltrace, "busy")
    code = code_of(tracee.pid)
    tracee.process.signal(signal.SIGSTOP)
    wait_until(lambda: all_in("T"), "the stop")
    run = ltrace.start(*ENTRIES, "-p", tracee.pid, log=True)
    run.wait_for(lambda: code_of(tracee.pid) != code, "the attach")
    time.sleep(0.1)
    assert not run.detach().calls
    wait_until(lambda: all_in("T"), "the stop to hold")
    tracee.process.signal(signal.SIGCONT)
    tracee.check_released(code)


@sanitized
def test_attached_process_execs_and_exits(ltrace):
    tracee = Steady.start(ltrace, "busy")
    run = ltrace.attach(tracee.pid, *IMPORTS)
    tracee.request("e")
    tracee.request()
    tracee.finish()
    assert run.wait() == 0
    assert "mark(" in run.text.split("--- Called exec() ---")[1]
    assert run.lines[-1] == f"{tracee.pid} +++ exited (status 0) +++"


@sanitized
def test_attached_process_is_killed(ltrace):
    tracee, _, run = attach_to_busy(ltrace)
    tracee.process.signal(signal.SIGKILL)
    run.wait()
    assert run.lines[-1] == f"{tracee.pid} +++ killed by SIGKILL +++"


@sanitized
def test_several_processes_and_a_command(ltrace):
    first, second = Steady.start(ltrace), Steady.start(ltrace)
    run = ltrace.attach(second.pid, *IMPORTS, "-p", first.pid, "-p", first.pid)
    first.request()
    second.request()
    assert [call.tid for call in run.detach().calls] == [first.pid] * 5 + [second.pid] * 5

    run = ltrace.start(*IMPORTS, "-p", first.pid, steady.program(), log=True)
    launched = Steady(run)
    launched.request()
    run.wait_for(lambda: first.request() or f"{first.pid} " in run.text, "the attach")
    first.finish()
    launched.finish()
    assert len({call.tid for call in run.trace.calls}) == 2


def test_attached_executable_has_its_own_name(ltrace):
    tracee = Steady.start(ltrace)
    run = ltrace.attach(tracee.pid, *IMPORTS, "-a0", log=False)
    tracee.request()
    assert run.detach().lines[0] == "steady->mark(0) = 2"


def test_summary_is_printed_on_interrupt(ltrace):
    tracee = Steady.start(ltrace)
    run = ltrace.attach(tracee.pid, *IMPORTS, "-c")
    tracee.request()
    assert re.search(r" 5 mark$", run.detach().text, re.MULTILINE)


def blocked_threads(process):
    """Returns the id of a programs/blocked.c once all its threads wait."""
    pid = int(process.wait_for_output(r"^(\d+) waits")[1])
    wait_until(lambda: {status_field(tid, "State") for tid in threads(pid)} == {"S"}, "the waits")
    return pid


def check_waits(process):
    count = int(process.wait_for_output(r"in (\d+) calls")[1])
    seen = len(process.stdout)

    def all_timed_out():
        return len(set(re.findall("timed out: .*", process.stdout[seen:]))) == count

    process.wait_for(all_timed_out, "every call to time out")
    assert process.finish() == 0
    assert not re.findall("FAILED.*", process.stdout)


@pytest.mark.parametrize("compiler", ["gcc", "gcc32"])
@pytest.mark.parametrize("options", [PROTOTYPES, ("-S", "-x", "*wait*")], ids=["calls", "kernel"])
def test_system_calls_are_not_interrupted(ltrace, options, compiler):
    process = ltrace.spawn(build.program("blocked.c", compiler=compiler), 400)
    for _ in range(3):
        ltrace.attach(blocked_threads(process), *options).detach()
    check_waits(process)


def test_detach_at_the_entry_of_a_system_call(ltrace):
    """With waits this short, some thread is always there."""
    process = ltrace.spawn("nice", "-n19", build.program("blocked.c"), 1, 4)
    process.wait_for_output("waits")
    for _ in range(3):
        ltrace.run("-LS", "--max-calls=300", "-p", process.pid, log=True)
    check_waits(process)


def test_ignored_signals_do_not_interrupt_system_calls(ltrace):
    """The kernel drops them for a program that is not traced, but wakes one that is."""
    run = ltrace.start("-L", build.program("blocked.c"), 400)
    pid = blocked_threads(run)
    for tid in threads(pid):
        assert LIBC.tgkill(pid, tid, signal.SIGWINCH) == 0
        time.sleep(0.005)
    check_waits(run)
