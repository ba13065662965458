"""What goes wrong is said in a message that names the cause."""

import os
import re

import pytest

from support.process import is_traced
from support.steady import Steady


@pytest.mark.sanitized
@pytest.mark.parametrize(
    "arguments, cause",
    [
        ("", "command"),
        ("no-such-command", "no-such-command"),
        ("--sql 4194303", "write -p 4194303"),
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
    assert cause in ltrace.refusal(*arguments.split())


def test_script_with_a_missing_interpreter(ltrace):
    ltrace.write("script", "#!/no/such/shell\n").chmod(0o755)
    assert "script" in ltrace.refusal("./script")


def test_help_and_version(plain_ltrace):
    for option in "-h", "--help":
        lines = plain_ltrace.run(option).stdout.splitlines()
        assert len(lines) <= 48 and max(map(len, lines)) <= 80
        assert "ltrace --sql" in "".join(lines[:6]) and "--help=all" in lines[-1]
    assert max(map(len, plain_ltrace.run("--help=all").stdout.splitlines())) <= 80
    assert "use all" in plain_ltrace.refusal("--help=some")
    for option in "-V", "--version":
        assert re.match(r"ltrace.* \d+\.\d+\.\d+", plain_ltrace.run(option).stdout)


def test_another_tracer_is_named(ltrace):
    tracee = Steady.start(ltrace)
    other = ltrace.spawn("strace", "-o/dev/null", "-p", tracee.pid)
    other.wait_for(lambda: is_traced(tracee.pid), "strace")
    message = ltrace.refusal("-p", tracee.pid)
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
    assert re.search("exited|ended|zombie", ltrace.refusal("-p", zombie.pid))


@pytest.mark.parametrize("question", ["--sql", "--waits"])
def test_a_question_about_a_master_names_its_workers(plain_ltrace, question):
    master = plain_ltrace.spawn("sh", "-c", "cat <&0 | { echo ready; cat; }")
    master.wait_for(lambda: "ready" in master.stdout, "the workers")
    run = plain_ltrace.run(question, "--duration=50ms", "-p", master.pid)
    assert "2 child processes are left out; --tree takes those too" in run.stderr
