"""Corners of ptrace, signals, /proc and the loader, with and without privilege."""

import os
import re
import shutil
import signal
import subprocess

import pytest

from support import boat, build, ledger, usdt
from support.process import children, is_traced, read_text, unshare, wait_until

IS_ROOT = os.geteuid() == 0
CYCLES = int(os.environ.get("LTRACE_CYCLES", 15))
NOBODY, DAEMON = 65534, 1
AS_USER = ("setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups") * IS_ROOT
as_root = pytest.mark.skipif(not IS_ROOT, reason="needs root, to make files of another user")
TELL_IDS = """
#include <stdio.h>
#include <unistd.h>
int main(void) { return printf("ids %d %d\\n", geteuid(), getegid()) < 0; }
"""


def edges():
    return ledger.marked("edges.c")


@pytest.fixture
def user(ltrace, public_folder):
    """The options that run a command without privilege, in a folder with edges and libsail."""
    ltrace.path = shutil.copy(ltrace.path, public_folder)
    shutil.copytree(edges().parent, public_folder, dirs_exist_ok=True)
    shutil.copy(boat.program().parent / boat.SAIL, public_folder)
    prototypes = read_text(ledger.PROTOTYPES[1]) + read_text(boat.PROTOTYPES[1])
    (public_folder / ".ltrace.conf").write_text(prototypes)
    public_folder.chmod(0o777)
    env = {"HOME": str(public_folder), "PATH": f"/nowhere:/usr/bin:{public_folder}"}
    return {"wrapper": AS_USER, "cwd": public_folder, "env": env}


def start_as(ltrace, user, *command):
    process = ltrace.spawn(*user["wrapper"], *command, cwd=user["cwd"], env=user["env"])
    process.wait_for_output("ready")
    return process


def play_on(process):
    process.send("\n")
    assert process.wait() == 0 and process.stdout.endswith("done\n"), process


def make_privileged(folder, mode):
    path = shutil.copy(build.program(build.source("ids.c", TELL_IDS)), folder)
    os.chown(path, DAEMON, DAEMON)
    os.chmod(path, mode)
    if subprocess.check_output([*AS_USER, path], text=True) == f"ids {NOBODY} {NOBODY}\n":
        pytest.skip("set-id bits have no effect here")
    return path


@as_root
@pytest.mark.parametrize("way, name", [("spawn", "ids"), ("vfork", "./ids"), ("fexecve", "ids")])
@pytest.mark.parametrize("mode, ids", [(0o4755, (DAEMON, NOBODY)), (0o2755, (NOBODY, DAEMON))])
def test_unfollowed_child_gets_its_rights(ltrace, user, way, name, mode, ids):
    make_privileged(user["cwd"], mode)
    run = ltrace.run("-emark", "./edges", "start", way, name, **user)
    assert f"ids {ids[0]} {ids[1]}\n" in run.stdout
    assert not ledger.check(run).messages


@as_root
@pytest.mark.parametrize("way", ["spawn", "fexecve"])
def test_unfollowed_child_survives_a_privileged_exec_that_fails(ltrace, user, way):
    path = make_privileged(user["cwd"], 0o4755)
    with open(path, "r+b") as file:
        file.write(b"junk")
    run = ltrace.run("-emark", "-x*exec*+_exit", "./edges", "start", way, "./ids", **user)
    ledger.check(run)


@as_root
def test_traced_program_that_loses_its_rights_is_named(ltrace, user):
    make_privileged(user["cwd"], 0o4755)
    (message,) = ltrace.run("-L", "./ids", **user).trace.messages
    assert "ids" in message and "rights" in message
    assert not ltrace.run("-L", "-u", "nobody", "./ids", cwd=user["cwd"]).trace.messages


def test_library_loaded_by_a_program_that_is_not_dumpable(ltrace, user):
    command = "./edges", "secretive", f"./{boat.SAIL}", "hoist"
    trace = ltrace.run("-Lx", "hoist+reef+@libc.so*", *command, **user).trace
    assert trace.one("reef").result == "6"
    assert all("called functions used breakpoints" in text for text in trace.messages)


@pytest.mark.parametrize("way", ["deleted", "replaced", "memfd"])
def test_library_is_read_from_memory(ltrace, user, way):
    path = user["cwd"] / boat.SAIL
    process = start_as(ltrace, user, "./edges", "load", way, path, "hoist")
    path.unlink()
    if way == "replaced":
        shutil.copy(build.library("sail.c", name=boat.SAIL), path)
    run = ltrace.attach(process.pid, "-Lx", "hoist", log=False, **user)
    play_on(process)
    assert run.wait() == 0 and not run.trace.messages
    assert (run.trace.one("hoist").module, run.trace.one("hoist").result) == (boat.SAIL, "12")


def test_library_in_the_place_of_an_unreadable_one(ltrace, user):
    shutil.copy(user["cwd"] / boat.SAIL, user["cwd"] / "first.so")
    command = "./edges", "deface", "./first.so", f"./{boat.SAIL}", "hoist"
    process = start_as(ltrace, user, *command)
    run = ltrace.attach(process.pid, "-Lx", "hoist", log=False, **user)
    play_on(process)
    run.wait()
    (message,) = run.trace.messages
    assert "first.so" in message and run.trace.one("hoist").result == "12"


@pytest.mark.parametrize("start", ["launch", "attach"])
def test_unreadable_program_gets_one_message(ltrace, user, start):
    command = "./edges", "load", "file", f"./{boat.SAIL}", "hoist"
    if start == "attach":
        process = start_as(ltrace, user, *command)
    (user["cwd"] / "edges").chmod(0o111)
    if start == "attach":
        run = ltrace.attach(process.pid, "-Sx", "hoist", log=False, **user)
    else:
        process = run = ltrace.start("-Sx", "hoist", *command, **user)
    play_on(process)
    run.wait()
    (message,) = run.trace.messages
    assert "root" in message and run.trace.named("exit_group")


@pytest.mark.parametrize("arguments", [("true",), ("-p", 1), ("--list", "-p", 1)])
def test_proc_of_another_pid_namespace_is_refused(ltrace, arguments):
    """Its numbers are those of other processes. Both namespaces are the test's own."""
    outer = *unshare("--pid", "--fork", "--mount-proc"), "sh", "-c", '"$@"', "sh"
    message = ltrace.refusal(*arguments, wrapper=(*outer, "unshare", "--pid", "--fork"))
    assert "/proc" in message and "namespace" in message


def test_handler_of_sigtrap_may_make_traced_calls(ltrace):
    ledger.check(ltrace.run(*ledger.IMPORTS, edges(), "trap"))


def test_timeout_is_not_cut_short_by_an_earlier_interruption(ltrace):
    assert ltrace.run("-L", edges(), "wait").stdout == "done\n"


@pytest.mark.parametrize("leave", [False, True], ids=["stay", "detach"])
def test_program_that_copies_its_code(ltrace, leave):
    run = ltrace.start("-Lx", "portable_*", edges(), "copy", log=True)
    run.wait_for_output("ready")
    if leave:
        run.detach(signal.SIGTERM)
    run.send("\n")
    wait_until(lambda: not run.session(), "the end")
    assert run.stdout.endswith("done\n") and "runs a copy" in run.stderr


@pytest.mark.parametrize("named, shown", [("0", ["2"]), ("1", ["1"]), ("01", ["1", "2"])])
def test_attach_to_processes_that_share_memory(ltrace, named, shown):
    process = ltrace.spawn(edges(), "share")
    process.wait_for_output("ready")
    pids = [process.pid, *children(process.pid)]
    first, *others = (pids[int(index)] for index in named)
    run = ltrace.attach(first, *ledger.IMPORTS, *(f"-p{pid}" for pid in others))
    play_on(process)
    assert run.wait() == 0 and [call.arguments for call in run.trace.calls] == shown


@pytest.mark.parametrize("function", ["mark", "_dl_debug_state"])
def test_code_that_cannot_be_written_gets_one_message(ltrace, function):
    process = ltrace.spawn(edges(), "seal", function)
    process.wait_for_output("ready")
    run = ltrace.attach(process.pid, "-Lx", "mark", log=False)
    play_on(process)
    run.wait()
    message, *others = run.trace.messages
    assert "cannot be written" in message
    needs_the_loader = ltrace.is_fast and function != "mark"
    assert ["--fast: all functions" in text for text in others] == [True] * needs_the_loader


@pytest.mark.parametrize("options", [("-S",), ()], ids=["syscalls", "calls"])
def test_no_signal_is_lost_in_a_detach(ltrace, options):
    process = ltrace.spawn(edges(), "signal")
    process.wait_for_output("ready")
    for _ in range(CYCLES):
        ltrace.run(*options, "-emark", "--max-calls=20", "-p", process.pid)
    play_on(process)


def test_no_thread_is_left_stopped_for_the_keeper(ltrace):
    for _ in range(CYCLES // 3):
        options = "-f", "--syscalls=clock_nanosleep", "-emark", "--max-calls=100"
        run = ltrace.start(*options, edges(), "signal", log=True)
        assert run.wait() == 0
        run.send("\n")
        wait_until(lambda run=run: not run.session(), "the program and its keeper to end")
        assert run.stdout == "ready\ndone\n"


@pytest.mark.parametrize("start", ["launch", "attach"])
@pytest.mark.parametrize("binding", ["lazy", "now"])
def test_ifuncs_of_the_c_library(ltrace, start, binding):
    text = """
        #include <stdio.h>
        #include <string.h>
        int main(void) {
            char to[8];
            for (int c = 0; c != EOF; c = getchar(), fflush(stdout))
                printf("ready %zu\\n", strlen(memcpy(to, "needle", 7))), fflush(stdout);
        }"""
    program = build.program(build.source("ifuncs.c", text), flags=f"-fno-builtin -Wl,-z,{binding}")
    options = "-gx", "strlen@libc.so*+memcpy@libc.so*"
    if start == "attach":
        process = ltrace.spawn(program)
        process.wait_for_output("ready")
        run = ltrace.attach(process.pid, *options)
    else:
        process = run = ltrace.start(*options, program, log=True)
    process.send("x")
    assert process.finish() == 0 and run.wait() == 0
    for name in "strlen", "memcpy":
        calls = [call for call in run.trace.named(name) if '"needle' in call.arguments]
        assert len(calls) == (2 if start == "launch" else 1) and all(c.result for c in calls)


def test_rust_calls_through_a_register(ltrace):
    text = """
        extern "C" { fn mark(x: i64) -> i64; }
        fn main() {
            let count = std::env::args().count() as i64 * 50;
            println!("{}", (0..count).map(|x| unsafe { mark(x) }).sum::<i64>());
        }"""
    program = build.program(build.source("looping.rs", text), libraries=[ledger.marks_library()])
    trace = ltrace.run(*ledger.PROTOTYPES, program).trace
    assert [call.result for call in trace.named("mark")] == [str(5 * x + 2) for x in range(50)]


# Each forks at its first line of input, and both halves then wait for the end of it.
INTERPRETERS = {
    "python:gc__start": (
        "/usr/bin/python3",
        "-Suc",
        "import gc, os; print('ready'); input(); gc.collect(); os.fork(); os.write(1, b'forked');"
        "os.read(0, 1)",
    ),
    "ruby:object__create": (
        "/usr/bin/ruby",
        "--disable-gems",
        "-e",
        "$stdout.sync = true; puts 'ready'; $stdin.gets; Object.new; fork; print 'forked';"
        "$stdin.read",
    ),
    "php:function__entry": (
        "/usr/bin/php",
        "-nr",
        "function f() {} echo 'ready'; fgets(STDIN); f(); pcntl_fork(); echo 'forked';"
        "fgets(STDIN);",
    ),
}


def semaphore(pid, probe):
    """Of the first file of the process that has the probe."""
    starts = re.findall(
        r"^(\w+)-\S+ r\S+ 0+ \S+ \d+ +(/\S*)$", read_text(f"/proc/{pid}/maps"), re.M
    )
    provider, name = probe.split(":")
    for start, path in (each for each in starts if provider in each[1]):
        notes = subprocess.run(["readelf", "-nlW", path], capture_output=True, text=True).stdout
        if found := re.search(rf"Name: {name}\n.*Semaphore: (\w+)", notes):
            bias = int(start, 16) - int(re.search(r"LOAD +\w+ (\w+)", notes)[1], 16)
            with open(f"/proc/{pid}/mem", "rb") as memory:
                return int.from_bytes(
                    os.pread(memory.fileno(), 2, bias + int(found[1], 16)), "little"
                )
    raise AssertionError(f"no {probe} in process {pid}")


@pytest.mark.parametrize("follow", [(), ("-f",)], ids=["alone", "follow"])
@pytest.mark.parametrize("probe", INTERPRETERS)
def test_semaphores_are_restored(ltrace, probe, follow):
    if not usdt.probes(probe.split(":")[0]):
        pytest.skip("built without probes")
    process = ltrace.spawn(*INTERPRETERS[probe], env={"USE_ZEND_DTRACE": "1"})
    process.wait_for_output("ready")
    run = ltrace.attach(process.pid, *follow, "-L", "--probe", probe)
    wait_until(lambda: semaphore(process.pid, probe) == 1, "the semaphore")
    process.send("\n")
    process.wait_for_output("forkedforked")
    (child,) = children(process.pid)
    assert semaphore(child, probe) == is_traced(child) == bool(follow)
    assert run.detach().named(probe)
    assert semaphore(process.pid, probe) == semaphore(child, probe) == 0
    assert process.finish() == 0
