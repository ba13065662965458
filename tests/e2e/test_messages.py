"""What goes wrong is said in a message that names the cause; and -u."""

import os
import pwd
import re
import shutil

import pytest

from support import boat
from support.process import is_traced, read_text
from support.steady import Steady

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to become another user")
NOBODY = pwd.getpwnam("nobody")
AS_NOBODY = ("setpriv", f"--reuid={NOBODY.pw_uid}", f"--regid={NOBODY.pw_gid}", "--clear-groups")


def refusal(ltrace, *arguments, **options):
    run = ltrace.run(*arguments, status=1, **options)
    assert run.stderr.startswith("ltrace: ") and not run.stdout, run
    return run.stderr


@pytest.mark.sanitized
@pytest.mark.parametrize(
    "arguments, cause",
    [
        ("", "command"),
        ("no-such-command", "no-such-command"),
        ("/etc/passwd", "Permission denied"),
        ("/tmp", "/tmp"),
        ("-p 4194303", "4194303"),
        ("-p word", "word"),
        ("-p 0", "0"),
        ("-o /no/such/file echo", "/no/such/file"),
        ("--no-such-option echo", "no-such-option"),
        ("-e", "e"),
        ("-L -e puts echo", "-L"),
        ("-r -t echo", "-r"),
        ("-n 21 echo", "20"),
        ("-w 0 echo", "0"),
        ("-s many echo", "many"),
        ("-A -1 echo", "-1"),
        ("-D 9 echo", "9"),
        ("-e /a\\(/ echo", "a\\("),
        ("-u no-such-user echo", "no-such-user"),
        ("--syscalls=no_such_call echo", "no_such_call"),
        ("--color=plaid echo", "plaid"),
    ],
)
def test_refusal(ltrace, arguments, cause):
    assert cause in refusal(ltrace, *arguments.split())


def test_script_with_a_missing_interpreter(ltrace):
    ltrace.write("script", "#!/no/such/shell\n").chmod(0o755)
    assert "script" in refusal(ltrace, "./script")


def test_help_and_version(plain_ltrace):
    for option in "-h", "--help":
        text = plain_ltrace.run(option).stdout
        assert len(text.splitlines()) <= 100 and max(map(len, text.splitlines())) <= 80
        assert "ltrace -" in "".join(text.splitlines()[-4:])
    for option in "-V", "--version":
        assert re.match(r"ltrace.* \d+\.\d+\.\d+", plain_ltrace.run(option).stdout)


def test_another_tracer_is_named(ltrace):
    tracee = Steady.start(ltrace)
    other = ltrace.spawn("strace", "-o/dev/null", "-p", tracee.pid)
    other.wait_for(lambda: is_traced(tracee.pid), "strace")
    message = refusal(ltrace, "-p", tracee.pid)
    assert "already" in message and str(other.pid) in message


def test_one_refusal_leaves_the_other_process_free(ltrace):
    tracee = Steady.start(ltrace, "busy")
    run = ltrace.start("-p", tracee.pid, "-p", 4194303, log=True)
    run.wait_for(lambda: "4194303" in run.stderr, "the message")
    run.detach()
    tracee.check_released()


def test_process_that_has_ended(ltrace):
    zombie = ltrace.spawn("true")
    os.waitid(os.P_PID, zombie.pid, os.WEXITED | os.WNOWAIT)
    assert re.search("exited|ended|zombie", refusal(ltrace, "-p", zombie.pid))


@pytest.fixture
def public_ltrace(ltrace, public_folder):
    ltrace.path = shutil.copy(ltrace.path, public_folder)
    return ltrace


@as_root
def test_process_of_another_user(public_ltrace):
    tracee = Steady.start(public_ltrace)
    message = refusal(public_ltrace, "-p", tracee.pid, wrapper=AS_NOBODY, cwd="/")
    assert "user" in message and re.search("root|sudo", message)


@as_root
def test_root_without_the_capability(ltrace):
    other = ltrace.spawn(*AS_NOBODY, "sh", "-c", "echo ok; read line", cwd="/")
    other.wait_for_output("ok")
    container = "setpriv", "--bounding-set=-sys_ptrace", "--inh-caps=-sys_ptrace"
    assert "SYS_PTRACE" in refusal(ltrace, "-p", other.pid, wrapper=container)


@pytest.mark.skipif(
    read_text("/proc/sys/kernel/yama/ptrace_scope") != "1\n", reason="needs Yama's scope 1"
)
def test_yama(public_ltrace):
    wrapper = AS_NOBODY if os.geteuid() == 0 else ()
    command = *wrapper, "sh", "-c", "echo ok; read line"
    other = public_ltrace.spawn(*command, cwd="/", preexec_fn=None)
    other.wait_for_output("ok")
    assert "ptrace_scope" in refusal(public_ltrace, "-p", other.pid, wrapper=wrapper, cwd="/")
    assert public_ltrace.run("echo", wrapper=wrapper, cwd="/").trace.calls


@as_root
def test_tracing_needs_no_privilege(public_ltrace, public_folder):
    shutil.copytree(boat.program().parent, public_folder, dirs_exist_ok=True)
    options = {"wrapper": AS_NOBODY, "cwd": public_folder, "env": {"HOME": "/nonexistent"}}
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
    assert "root" in refusal(public_ltrace, "-u", "root", "id", wrapper=wrapper, cwd="/")
