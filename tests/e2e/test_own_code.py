"""Programs that check or change their code, have their own malloc, or lose their tracer."""

import os
import signal

from support import build
from support.ledger import IMPORTS
from support.process import code_of, is_traced, status_field, tracer_of, wait_until
from support.steady import Steady


def own_code():
    return build.program("own_code.c", flags="-fno-toplevel-reorder -fno-ipa-cp -fno-ipa-sra")


def test_no_return_breakpoint_outlasts_its_call(ltrace):
    run = ltrace.run("-e", "getenv+qsort", own_code(), "check")
    assert (len(run.trace.named("getenv")), len(run.trace.named("qsort"))) == (201, 1)


def test_dropped_page_is_traced_again(ltrace):
    run = ltrace.start("-L", "-x", "alone", own_code(), "drop", log=True)
    run.wait_for_trace("alone(3", 2)
    ltrace.write("stop", "")
    assert run.finish() == 0 and "has restored its code at own_code+0x" in run.stderr


def test_page_that_is_dropped_just_before_the_end_is_named(ltrace):
    ltrace.write("stop", "")
    run = ltrace.run("-L", "-x", "alone", own_code(), "drop", log=True)
    assert "calls may have been missed" in run.stderr


def test_rewritten_code_is_named(ltrace):
    run = ltrace.run("-L", "-x", "alone", own_code(), "rewrite", log=True)
    assert "has rewritten its code at own_code+0x" in run.stderr


def test_agent_waits_for_the_programs_own_malloc(fast_ltrace):
    run = fast_ltrace.run("-e", "usleep+puts", build.program("own_malloc.c"), log=True)
    assert (run.stdout, run.stderr) == ("loaded\n", "")
    assert run.trace.names() == {"usleep", "puts"}


def test_crash_in_dlopen_leaves_no_lock_held(plain_ltrace):
    """A hook is loaded at the entry point, whatever the malloc."""
    hook = build.library(build.source("idle.c", "const long ltrace_hook[3] = {1};"))
    run = plain_ltrace.run(f"--hook={hook}", "-L", "-x", "none", build.program("own_malloc.c"))
    assert run.stdout == "loaded\n" and "it has crashed" in run.stderr


def test_supervisor_repairs_the_code_of_a_killed_tracer(ltrace):
    tracee = Steady.start(ltrace)
    code = code_of(tracee.pid)
    run = ltrace.attach(tracee.pid, *IMPORTS)
    tracee.request()
    wait_until(lambda: status_field(tracee.pid, "State") == "S", "the program to rest")
    os.kill(tracer_of(tracee.pid), signal.SIGKILL)
    assert run.wait() == -signal.SIGKILL and not is_traced(tracee.pid)
    assert "the tracer was killed; its breakpoints have been taken out" in run.stderr
    if not ltrace.is_fast:  # whose patches stay, and lead through an idle agent
        after = code_of(tracee.pid)
        assert {start: after[start] for start in code} == code
    tracee.request()
    tracee.finish()
