"""Tracing without privilege, attaching across users, and -u."""

import os
import pwd
import re
import shutil

import pytest

from support import boat, ledger, steady
from support.process import code_of
from support.steady import Steady

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to become another user")
NOBODY = pwd.getpwnam("nobody")
AS_NOBODY = ("setpriv", f"--reuid={NOBODY.pw_uid}", f"--regid={NOBODY.pw_gid}", "--clear-groups")
CONTAINER = "setpriv", "--bounding-set=-sys_ptrace", "--inh-caps=-sys_ptrace"


@pytest.fixture
def public_ltrace(ltrace, public_folder):
    ltrace.path = shutil.copy(ltrace.path, public_folder)
    return ltrace


@as_root
def test_process_of_another_user(public_ltrace):
    tracee = Steady.start(public_ltrace)
    message = public_ltrace.refusal("-p", tracee.pid, wrapper=AS_NOBODY, cwd="/")
    assert "user" in message and re.search("root|sudo", message)


@as_root
def test_root_without_the_capability(ltrace):
    other = ltrace.spawn(*AS_NOBODY, "sh", "-c", "echo ok; read line", cwd="/")
    other.wait_for_output("ok")
    assert "SYS_PTRACE" in ltrace.refusal("-p", other.pid, wrapper=CONTAINER)


def test_tracing_needs_no_privilege(public_ltrace, public_folder):
    options = unprivileged(public_folder, boat.program())
    trace = public_ltrace.run("-x", "reef", "-w", 1, "./boat", **options).trace
    assert trace.names() >= {"hoist", "reef"} and not trace.messages
    assert "(hoist+" in trace.one("reef").frames[0]


@as_root
@pytest.mark.sanitized
def test_user_is_set_for_good(ltrace):
    run = ltrace.run("-u", "nobody", "cat", "/proc/self/status", cwd="/")
    fields = dict(re.findall(r"^(\w+):\s*(.*?)\s*$", run.stdout, re.MULTILINE))
    assert fields["Uid"].split() == [str(NOBODY.pw_uid)] * 4
    assert fields["Gid"].split() == [str(NOBODY.pw_gid)] * 4
    assert set(map(int, fields["Groups"].split())) == set(os.getgrouplist("nobody", NOBODY.pw_gid))
    assert int(fields["CapPrm"], 16) == 0
    assert run.trace.named("read")


def test_user_that_cannot_be_set(public_ltrace):
    wrapper = AS_NOBODY if os.geteuid() == 0 else ()
    assert "root" in public_ltrace.refusal("-u", "root", "id", wrapper=wrapper, cwd="/")


def unprivileged(folder, program):
    """Copies the program, and returns the options that run a command in its folder."""
    shutil.copytree(program.parent, folder, dirs_exist_ok=True)
    shutil.copy(ledger.PROTOTYPES[1], folder / ".ltrace.conf")
    folder.chmod(0o777)
    wrapper = AS_NOBODY if os.geteuid() == 0 else ()
    return {"wrapper": wrapper, "cwd": folder, "env": {"HOME": str(folder)}}


@pytest.mark.parametrize("follow", [(), ("-f",)], ids=["alone", "follow"])
@pytest.mark.parametrize("way", ["fork", "vfork", "syscall"])
def test_program_that_is_not_dumpable(public_ltrace, public_folder, way, follow):
    options = unprivileged(public_folder, ledger.marked("processes.c"))
    run = public_ltrace.run(*follow, "-e", "mark", "./processes", "secretive", way, **options)
    # A forked child's memory is closed to the tracer until it executes a program.
    is_closed = range(1000, 1005) if way != "vfork" else ()
    trace = ledger.check(run, visible=lambda x: x not in is_closed if follow else x < 1000)
    assert ["not shown" in text for text in trace.messages] == [True] * bool(follow and is_closed)


@as_root
def test_daemon_that_changes_its_user_in_a_container(ltrace):
    script = "use POSIX; setuid 65534; fork or exit !defined umask; wait; print $?"
    assert ltrace.run("-e", "umask+fork", "perl", "-e", script, wrapper=CONTAINER).stdout == "0"


def test_program_that_cannot_be_read(public_ltrace, public_folder):
    options = unprivileged(public_folder, ledger.marked("calls.c"))
    (public_folder / "calls").chmod(0o111)
    run = public_ltrace.run("./calls", **options)
    assert run.stdout.endswith("done\n") and run.trace.messages


@pytest.mark.parametrize("selection", ["-emark*", "-Lxmark*"])
def test_confined_process_without_privilege(public_ltrace, public_folder, selection):
    """Its filter cannot be suspended, so it must not be made to map memory."""
    options = unprivileged(public_folder, steady.program())
    command = *options["wrapper"], public_folder / "steady"
    tracee = Steady.start(public_ltrace, "confined", command=command)
    code = code_of(tracee.pid)
    run = public_ltrace.attach(tracee.pid, selection, log=False, **options)
    tracee.request()
    assert [call.result for call in run.detach().named("mark")] == ["2", "7", "12", "17", "22"]
    tracee.check_released(code)
