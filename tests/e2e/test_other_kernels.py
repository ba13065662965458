"""Kernels that lack something. A seccomp filter on the tracer takes it away."""

import pytest

from support import build, ledger, steady
from support.process import code_of
from support.steady import Steady

pytestmark = pytest.mark.sanitized


def lesser(flaw):
    return build.program("lesser_kernel.c"), flaw


@pytest.mark.parametrize("flaw", ["old", "strict"])
@pytest.mark.parametrize("features", ["busy", "busy churn", "busy leaderless"])
def test_attach_and_detach(ltrace, flaw, features):
    tracee = Steady.start(ltrace, *features.split())
    code = None if "leaderless" in features or "churn" in features else code_of(tracee.pid)
    run = ltrace.start("-e", "mark", "-p", tracee.pid, log=True, wrapper=lesser(flaw))
    run.wait_for_trace("mark(")
    tracee.request()
    assert run.detach().named("mark") and "may die" not in run.stderr
    tracee.check_released(code)
    tracee.finish()


@pytest.mark.parametrize("flaw", ["old", "strict"])
def test_every_call_is_shown(ltrace, flaw):
    tracee = Steady.start(ltrace)
    run = ltrace.attach(tracee.pid, *ledger.ENTRIES, wrapper=lesser(flaw))
    for _ in range(3):
        tracee.request()
    trace = run.detach()
    steady.check_trace(trace)
    assert len(trace.named("mark")) >= 3
    tracee.finish()


@pytest.mark.parametrize("options", [("-S",), ("-f", "--syscalls=umask")], ids=["all", "filter"])
def test_system_calls_without_syscall_info(ltrace, options):
    script = "umask 27; (umask 77); umask 22"
    run = ltrace.run("-L", *options, "sh", "-c", script, log=True, wrapper=lesser("old"))
    expected = ltrace.run("-L", *options, "sh", "-c", script, log=True)
    seen, wanted = (
        [(call.arguments, call.result) for call in each.trace.calls if "umask" in call.name]
        for each in (run, expected)
    )
    assert seen == wanted and len(seen) >= 2


def test_child_that_is_not_followed_is_cleaned_through_ptrace(ltrace):
    script = "(echo child); echo parent"
    run = ltrace.run("sh", "-c", script, log=True, wrapper=lesser("strict"))
    assert run.stdout == "child\nparent\n" and run.trace.named("fork")


def test_older_kernel_is_refused_before_anything_runs(ltrace):
    said = ltrace.refusal("touch", "ran", wrapper=("setarch", "--uname-2.6"))
    assert "needs 4.18 or later" in said and not (ltrace.folder / "ran").exists()
