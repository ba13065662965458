"""Every way to load a library, and every place that a process may see its files in."""

import shutil
from pathlib import Path

import pytest

from support import build, ledger, steady
from support.ledger import ENTRIES, PROTOTYPES
from support.process import children, code_of, unshare
from support.steady import Steady

pytestmark = pytest.mark.sanitized
SCENES = ["once", "reuse", "dlmopen", "memfd", "same-path", "failing", "threads", "in-child"]


def loading(scene, compiler="gcc"):
    libraries = ledger.marks_library(compiler), build.library("plugin.c", compiler=compiler)
    return build.program("loading.c", compiler=compiler), scene, *libraries


@pytest.mark.parametrize("scene", SCENES)
def test_loading(ltrace, scene):
    ledger.check(ltrace.run("-f", *ENTRIES, *loading(scene)))


@pytest.mark.parametrize("compiler", ["gcc32", "musl"])
def test_other_loaders(ltrace, compiler):
    ledger.check(ltrace.run(*ENTRIES, *loading("reuse", compiler)))


def test_constructors_and_destructors_are_seen(ltrace):
    greeting = {"PLUGIN_GREETS": "1"}
    trace = ledger.check(ltrace.run(*ENTRIES, *loading("once"), env=greeting))
    assert (trace.calls[0].arguments, trace.calls[-1].arguments) == ("-1", "-2")
    trace = ltrace.run(*PROTOTYPES, "-e", "mark*", *loading("once"), env=greeting).trace
    assert [(call.caller, call.arguments) for call in trace.calls] == [
        ("libplugin.so", "-1"),
        ("libplugin.so", "-2"),
    ]


def test_constructor_of_a_library_loaded_at_the_start(ltrace):
    preload = f"LD_PRELOAD={build.library('plugin.c')}"
    run = ltrace.run(*ENTRIES, "env", "PLUGIN_GREETS=1", preload, "true")
    assert [call.arguments for call in run.trace.calls] == ["-1", "-2"]


def trace_a_request(ltrace, tracee):
    code = code_of(tracee.pid)
    run = ltrace.attach(tracee.pid, *ENTRIES, "-w", 3)
    tracee.request()
    trace = run.detach()
    steady.check_trace(trace)
    assert [call.module for call in trace.calls] == ["libmarks.so"] * 5
    assert any(frame.startswith(" > steady(") for frame in trace.calls[0].frames)
    tracee.check_released(code)
    tracee.finish()


@pytest.mark.parametrize("change", ["deleted", "upgraded", "all-deleted"])
def test_files_changed_on_disk(ltrace, change):
    program = steady.private_copy(ltrace.folder / "copy")
    tracee = Steady.start(ltrace, command=[program])
    program.with_name("libmarks.so").unlink()
    if change == "upgraded":
        shutil.copy(build.library("marks.c", flags="-O0"), program.parent)
    if change == "all-deleted":
        shutil.rmtree(program.parent)
    trace_a_request(ltrace, tracee)


def test_mount_namespace(ltrace):
    """Outside, the same path holds another build of the library."""
    decoy = steady.private_copy(ltrace.folder / "mounted")
    shutil.copy(build.library("marks.c", flags="-O0"), decoy.parent)
    script = 'mount -t tmpfs none mounted; cp "$0"/* mounted; exec mounted/steady'
    command = [*unshare("--mount"), "sh", "-ec", script, steady.program().parent]
    trace_a_request(ltrace, Steady.start(ltrace, command=command))


def test_pid_namespace(ltrace):
    container = unshare("--pid", "--fork", "--mount-proc")
    tracee = Steady.start(ltrace, command=[*container, steady.program()])
    (tracee.pid,) = children(tracee.pid)
    trace_a_request(ltrace, tracee)


def test_following_into_a_pid_namespace(ltrace):
    command = *unshare("--pid", "--fork", "--mount-proc"), ledger.marked("processes.c")
    ledger.check(ltrace.run("-f", *ENTRIES, *command, "make", "fork"))


def test_chroot_after_loading(ltrace):
    trace_a_request(ltrace, Steady.start(ltrace, "chroot", command=[*unshare(), steady.program()]))


def test_start_in_a_chroot(ltrace):
    jail = ltrace.folder / "jail"
    steady.private_copy(jail)
    libraries = ltrace.spawn("ldd", "/bin/true")
    libraries.finish()
    for path in (word for word in libraries.stdout.split() if word.startswith("/")):
        ltrace.write(f"jail{path}", Path(path).read_bytes()).chmod(0o755)
    command = [*unshare(f"--root={jail}"), "/steady"]
    trace_a_request(ltrace, Steady.start(ltrace, command=command, env={"LD_LIBRARY_PATH": "/"}))
