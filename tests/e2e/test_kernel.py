"""Built-in prototypes, errno, system calls and seccomp."""

import os
import re
import signal

import pytest

from support import build
from support.process import status_field, wait_until
from support.steady import Steady

pytestmark = pytest.mark.sanitized
each_word_size = pytest.mark.parametrize("compiler", ["gcc", "gcc32"])
ENOENT = "ENOENT (No such file or directory)"


def trace(ltrace, scene, *options, compiler="gcc"):
    return ltrace.run("-a0", *options, build.program("kernel.c", compiler=compiler), scene)


@pytest.mark.parametrize("compiler", ["gcc", "gcc32", "musl"])
def test_errno_flags_and_output_buffers(ltrace, compiler):
    run = trace(ltrace, "files", compiler=compiler)
    assert f'fopen("/no/a", "r") = nil {ENOENT}' in run.lines
    assert f'open("/no/b", O_WRONLY|O_CREAT|O_CLOEXEC, 0640) = -1 {ENOENT}' in run.lines
    assert f'open("/no/c", O_RDONLY) = -1 {ENOENT}' in run.lines
    failed, worked = run.trace.named("read")
    assert re.fullmatch(r"999, 0x[0-9a-f]+, 5", failed.arguments)
    assert failed.result == "-1 EBADF (Bad file descriptor)"
    assert worked.arguments.endswith(', "fresh", 32') and worked.result == "5"
    assert run.trace.one("close").result == "0"


@each_word_size
def test_errno_is_that_of_the_thread(ltrace, compiler):
    calls = trace(ltrace, "thread-errno", compiler=compiler).trace
    assert calls.one("rmdir").result == f"-1 {ENOENT}"
    assert calls.one("mkdir").result == "-1 EEXIST (File exists)"


def test_errno_in_a_static_executable(ltrace):
    program = build.program("kernel.c", flags="-static")
    calls = ltrace.run("-x", "rmdir", program, "thread-errno").trace
    assert calls.one("rmdir").result == f"-1 {ENOENT}"


@pytest.mark.parametrize("options", [(), ("-L", "-S")], ids=["library", "kernel"])
def test_signals_addresses_and_times_are_readable(ltrace, options):
    calls = trace(ltrace, "structures", *options).trace
    assert "no-such-socket" in calls.one("connect").arguments
    assert re.search(r"127\.0\.0\.1.*8080|8080.*127\.0\.0\.1", calls.one("bind").arguments)
    assert calls.one("kill").arguments.endswith(", SIGWINCH")
    (sleep,) = (call for call in calls.calls if call.name.endswith("nanosleep"))
    assert re.search(r"1500|0\.0000015|1\.5 ?[uµ]s", sleep.arguments)


@each_word_size
def test_system_calls(ltrace, compiler):
    run = trace(ltrace, "system-calls", "-L", "-S", compiler=compiler)
    assert "umask@SYS(027) = 022" in run.lines
    assert f'chdir@SYS("/no/e") = -2 {ENOENT}' in run.lines
    assert [call.name for call in run.trace.calls if call.name.startswith("SYS_")] == ["SYS_999"]
    assert run.trace.one("SYS_999").result.startswith("-38")
    assert run.lines[-2:] == ["exit_group@SYS(0 <no return ...>", "+++ exited (status 0) +++"]


def test_system_calls_nest_in_library_calls(ltrace):
    lines = trace(ltrace, "system-calls", "-S").lines
    at = lines.index("umask(027 <unfinished ...>")
    assert lines[at + 1 : at + 3] == ["umask@SYS(027) = 022", "<... umask resumed> ) = 022"]


def test_same_system_calls_as_strace_sees(ltrace):
    command = "ls", "-l", "/usr/share/doc/bash"
    ltrace.spawn("strace", "-o", "peer", *command).finish()
    expected = re.findall(r"^(\w+)\(", (ltrace.folder / "peer").read_text(), re.MULTILINE)
    shown = [call.name for call in ltrace.run("-L", "-S", *command).trace.calls]
    assert [name for name in shown if name != "execve"] == expected[1:]


def test_prototype_of_a_system_call_from_a_file(ltrace):
    conf = ltrace.write("own.conf", "void SYS_umask(enum(STRICT=027));")
    assert "umask@SYS(STRICT) = <void>" in trace(ltrace, "system-calls", "-LS", "-F", conf).lines


def test_summary_counts_system_calls_only_when_asked(ltrace):
    assert re.search(r" 1 chdir$", trace(ltrace, "system-calls", "-c", "-S").text, re.MULTILINE)
    assert "exit_group" not in trace(ltrace, "system-calls", "-c").text


@each_word_size
@pytest.mark.parametrize("options", [(), ("-f",), ("-f", "--no-seccomp")], ids=" ".join)
def test_chosen_system_calls(ltrace, options, compiler):
    run = trace(ltrace, "system-calls", "-L", "--syscalls=umask,chdir", *options, compiler=compiler)
    assert [call.name for call in run.trace.calls] == ["umask", "umask", "chdir"]
    assert run.trace.one("chdir").result == f"-2 {ENOENT}"


def test_who_makes_a_system_call(ltrace):
    run = trace(ltrace, "getcontext", "-L", "--syscalls=rt_sigprocmask", "-w", 4)
    frames = "".join(run.trace.one("rt_sigprocmask").frames)
    assert re.search(r"libc\.so\.6\(\w*getcontext\+.*kernel\(save_context\+", frames)


def serve(ltrace, *options):
    run = ltrace.start("-L", "--syscalls=umask", *options, build.program("kernel.c"), "on-request")
    return run, int(run.wait_for_output(r"pid (\d+)")[1])


@pytest.mark.parametrize(
    "options, added", [(("-f",), 1), (("-f", "--no-seccomp"), 0), ((), 0)], ids=str
)
def test_when_a_filter_is_used(ltrace, options, added):
    _, pid = serve(ltrace, *options)
    inherited = int(status_field(os.getpid(), "Seccomp_filters"))
    assert int(status_field(pid, "Seccomp_filters")) == inherited + added


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_no_enosys_after_we_leave(ltrace, name):
    run, _ = serve(ltrace, "-f")
    run.send("a")
    run.wait_for_output("served a")
    run.wait_for_trace("umask@SYS", 4)
    run.detach(signal.Signals[name])
    run.send("b")
    run.finish()
    wait_until(lambda: not run.session(), "the program and its tracer to end")
    assert run.stdout.endswith("served b\ndone\n")


def test_system_calls_of_an_attached_process(ltrace):
    tracee = Steady.start(ltrace)
    run = ltrace.attach(tracee.pid, "-L", "-f", "--syscalls=write")
    tracee.request()
    run.wait_for_trace("= 3")
    assert [call.arguments for call in run.detach().calls] == [r'1, "ok\n", 3']
    tracee.check_released()
