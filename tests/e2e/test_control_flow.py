"""Whatever the program's control flow, it is unharmed and no return meets the wrong call."""

import signal

import pytest

from support import ledger
from support.ledger import ENTRIES, IMPORTS, PROTOTYPES, SELECTIONS, marked
from support.process import children, status_field

each_selection = pytest.mark.parametrize("selection", SELECTIONS.values(), ids=SELECTIONS)
sanitized = pytest.mark.sanitized

SCENES = [
    "stacks.c longjmp",
    "stacks.c longjmp-over-many",
    "stacks.c fibers",
    "stacks.c fibers-change-thread",
    "stacks.c recursion",
    "stacks.c tail-calls",
    "stacks.c backtrace",
    "signals.c timer",
    "signals.c sigaltstack",
    "signals.c own-trap",
    "signals.c all-blocked",
    "signals.c queued",
    "signals.c caught-fault",
    "processes.c threads",
    "processes.c thread-execs",
    "processes.c exec-fails",
    "processes.c no-address-space",
]
CHILDREN = [
    "make fork",
    "make vfork",
    "make posix_spawn",
    "make syscall",
    "clone plain",
    "clone sigchld",
    "clone vm",
    "clone vm,sigchld",
    "clone vm,vfork",
    "system",
    "many-children",
    "leader-leaves",
]


def command(scene, compiler=None):
    source, *arguments = scene.split()
    return marked(source, compiler), *arguments


@sanitized
@each_selection
@pytest.mark.parametrize("scene", SCENES)
def test_scene(ltrace, scene, selection):
    ledger.check(ltrace.run(*selection, *command(scene)))


@pytest.mark.parametrize("scene", [*SCENES, "processes.c make vfork", "processes.c clone vm"])
def test_scene_in_32_bits(ltrace, scene):
    ledger.check(ltrace.run("-f", *IMPORTS, *command(scene, "gcc32")))


@pytest.mark.parametrize("scene", [*SCENES[:4], "signals.c sigaltstack", "processes.c make vfork"])
def test_scene_with_every_import_and_system_call(ltrace, scene):
    """setjmp, swapcontext and vfork are then traced themselves."""
    ledger.check(ltrace.run("-f", "-S", *PROTOTYPES, *command(scene)))


@sanitized
@each_selection
@pytest.mark.parametrize(
    "options",
    [{}, {"flags": "-static-libgcc -static-libstdc++"}, {"compiler": "g++32"}],
    ids=["shared", "static-runtime", "32-bit"],
)
def test_exceptions_and_cancellation(ltrace, options, selection):
    ledger.check(ltrace.run(*selection, marked("exceptions.cc", **options)))


@pytest.mark.parametrize("compiler", ["gcc", "gcc32"])
@pytest.mark.parametrize(
    "scene", ["stacks.c fibers-change-thread", "signals.c caught-fault", "processes.c make vfork"]
)
def test_scene_with_every_function(ltrace, scene, compiler):
    ledger.check(ltrace.run("-f", *PROTOTYPES, "-L", "-x", "*", *command(scene, compiler)))


@each_selection
def test_a_return_is_not_given_to_a_later_call_on_a_copied_stack(plain_ltrace, selection):
    """Only the breakpoint engine can tell the two apart."""
    ledger.check(plain_ltrace.run(*selection, *command("stacks.c fibers-share-stack")))


def test_the_unwinder_itself_can_be_traced(ltrace):
    run = ltrace.run(*IMPORTS, "-x", "@libgcc_s.so.1+__cxa_*", marked("exceptions.cc"))
    assert len(ledger.check(run).named("__cxa_throw")) == 5


@sanitized
@pytest.mark.parametrize("scene", ["generated", "generated shared", "generated-moves"])
def test_calls_from_generated_code(ltrace, scene):
    ledger.check(ltrace.run(*ENTRIES, *command(f"stacks.c {scene}")))


def test_nested_calls_from_one_place_in_generated_code(ltrace):
    conf = ltrace.write("nested.conf", "long nested(long);")
    trace = ltrace.run("-F", conf, "-Lx", "nested", *command("stacks.c generated-nests")).trace
    assert [call.result for call in trace.calls] == ["22", "17", "12", "7", "2"]


@sanitized
@each_selection
@pytest.mark.parametrize("scene", CHILDREN)
def test_followed_child(ltrace, scene, selection):
    ledger.check(ltrace.run("-f", *selection, *command(f"processes.c {scene}")))


@sanitized
@pytest.mark.parametrize("scene", CHILDREN)
def test_child_that_is_not_followed(ltrace, scene):
    run = ltrace.run(*IMPORTS, *command(f"processes.c {scene}"))
    ledger.check(run, visible=lambda x: x < 1000)


def test_child_that_is_not_followed_is_not_traced(ltrace):
    run = ltrace.run("sh", "-c", "grep TracerPid /proc/self/status; true")
    assert run.stdout.split() == ["TracerPid:", "0"]


def test_followed_child_outlives_its_parent(ltrace):
    ledger.check(ltrace.run("-f", *IMPORTS, *command("processes.c orphan")))


def test_child_stops_and_continues(ltrace):
    ledger.check(ltrace.run("-f", *IMPORTS, *command("signals.c job-control")))


def test_stopped_command_stays_stopped(ltrace):
    run = ltrace.start("sh", "-c", "echo $$; kill -STOP $$; echo continued")
    pid = int(run.wait_for_output(r"^\d+$")[0])
    run.wait_for_trace("--- SIGSTOP")
    run.wait_for(lambda: status_field(pid, "State") in "tT", "the stop")
    assert "continued" not in run.stdout and not children(pid)
    ltrace.spawn("sh", "-c", f"sleep 0.1; kill -CONT {pid}; kill -CONT {run.pid}").finish()
    assert run.finish() == 0 and "continued" in run.stdout


@pytest.mark.parametrize("status", [0, 1, 42, 255])
def test_exit_status_is_the_commands(ltrace, status):
    run = ltrace.run(*IMPORTS, *command(f"processes.c exit {status}"), status=status)
    assert run.lines[-1] == f"+++ exited (status {status}) +++"


@pytest.mark.parametrize("name", ["SIGSEGV", "SIGTERM", "SIGINT", "SIGKILL", "SIGTRAP", "SIGPIPE"])
def test_fatal_signal_is_raised_again(ltrace, name):
    number = signal.Signals[name].value
    run = ltrace.run(*IMPORTS, *command(f"signals.c die {number}"), status=-number)
    assert run.lines[-1] == f"+++ killed by {name} +++"
    assert run.trace.one("mark_around").result is None


def test_a_thousand_busy_threads_progress_and_exit(ltrace):
    run = ltrace.run(*IMPORTS, "-c", *command("processes.c crowd 1000"), timeout=60)
    assert run.stdout == "done\n"
    assert int(run.lines[-1].split()[-2]) >= 6000
