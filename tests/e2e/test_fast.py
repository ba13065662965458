"""The fast engine. The other files run under it too, but would pass if it fell back."""

import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support import boat, build, ledger, steady
from support.fast import DEBUG, check_no_fallback, fallbacks, on_trampolines
from support.ledger import ENTRIES, IMPORTS, SELECTIONS, marked
from support.process import (
    PATIENCE,
    children,
    code_of,
    read_text,
    status_field,
    tracer_of,
    unshare,
    wait_until,
)
from support.steady import Steady

each_selection = pytest.mark.parametrize("selection", SELECTIONS.values(), ids=SELECTIONS)
sanitized = pytest.mark.sanitized
x86_only = pytest.mark.skipif(os.uname().machine != "x86_64", reason="only for x86-64")


@pytest.fixture
def ltrace(fast_ltrace):
    return fast_ltrace


def scene(*arguments):
    return marked("agent.c"), *arguments


def awkward(letter):
    return build.program("awkward_x86_64.S", compiler="gcc"), letter


def marks(text):
    """The argument of each call of mark, sooner than a Trace would find them."""
    return [int(x) for x in re.findall(r"\bmark(?:@[\w.]+)?\((\d+)", text)]


def total(run):
    return int(run.lines[-1].split()[-2])


def as_strings(ltrace):
    return "-F", ltrace.write("strings.conf", "long mark(string);"), "-e", "mark"


# The same records.


def saved_and_loaded(tracer, options, command):
    """Addresses are the same in each run, and thread ids are left out."""
    tracer.run("--save=saved", *options, *command, wrapper=("setarch", "-R"))
    shown = [word for word in options if word in ("-i", "-w4")]
    text = tracer.run("--load=saved", *shown).stdout
    assert "mark" in text
    return re.sub(r"(?m)^(\[pid +\d+\]|\d+) +", "", text).splitlines()


@sanitized
@pytest.mark.parametrize(
    "options",
    [IMPORTS, (*ENTRIES, "-i"), (*IMPORTS, "-x", "mark*", "-w4")],
    ids=["imports", "entries-i", "both-w"],
)
@pytest.mark.parametrize(
    "program", ["calls.c", "stacks.c longjmp", "stacks.c fibers", "stacks.c tail-calls"]
)
def test_both_engines_save_the_same(ltrace, plain_ltrace, program, options):
    source, *arguments = program.split()
    command = marked(source), *arguments
    assert saved_and_loaded(ltrace, options, command) == saved_and_loaded(
        plain_ltrace, options, command
    )


@pytest.mark.parametrize("options", [(), ("-c", "--sort=name")], ids=["lines", "counts"])
def test_both_engines_agree_on_a_real_program(ltrace, plain_ltrace, options):
    words = ltrace.write("words", "pear\nfig\nquince\n")

    def seen(tracer):
        run = tracer.run(*options, "-a0", "sort", "--parallel=1", "-S1M", words, log=True)
        if options:
            return [line.split()[-2:] for line in run.lines]
        return [re.sub(r"0x[0-9a-f]+|\d{6,}", "N", line) for line in run.lines]

    assert seen(ltrace) == seen(plain_ltrace)


# What runs on trampolines, and what does not.

ORDINARY = {
    "gcc": ("calls.c", {}),
    "clang": ("calls.c", {"compiler": "clang"}),
    "no-plt": ("calls.c", {"flags": "-fno-plt"}),
    "fixed": ("calls.c", {"flags": "-fno-pie -no-pie"}),
    "ibt": ("calls.c", {"flags": "-fcf-protection=full -Wl,-z,ibtplt"}),
    "musl": ("calls.c", {"compiler": "musl"}),
    "rust": ("calls.rs", {}),
    "cgo": ("calls.go", {}),
    "exceptions": ("exceptions.cc", {}),
    "static-libgcc": ("exceptions.cc", {"flags": "-static-libgcc -static-libstdc++"}),
}


@each_selection
@pytest.mark.parametrize("kind", ORDINARY)
def test_ordinary_program_runs_on_trampolines(ltrace, kind, selection):
    source, options = ORDINARY[kind]
    run = ltrace.run(DEBUG, *selection, marked(source, **options), log=True)
    ledger.check(run)
    check_no_fallback(run)


@each_selection
def test_exceptions_by_libunwind(ltrace, selection):
    """It takes the place of libgcc's unwinder, except for cancellation."""
    program = marked("exceptions.cc", flags="-Wl,--no-as-needed -lunwind")
    run = ltrace.run(DEBUG, *selection, program, "throw", log=True)
    ledger.check(run)
    check_no_fallback(run)


@pytest.mark.parametrize("name", ["longjmp", "fibers", "fibers-change-thread", "backtrace"])
def test_stacks_on_trampolines(ltrace, name):
    run = ltrace.run(DEBUG, *IMPORTS, marked("stacks.c"), name, log=True)
    ledger.check(run)
    check_no_fallback(run)


@x86_only
@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("short", "too short to patch"),
        ("loop", "with a jump into the first bytes"),
        ("intruded", "with a jump into the first bytes"),
        ("unmovable", "with first instructions that cannot be moved"),
        ("thunk", "looking at the caller or returning twice"),
    ],
)
def test_function_that_cannot_be_patched(ltrace, name, reason):
    run = ltrace.run("-L", "-x", "odd_*+intruder", *awkward(name), log=True)
    assert [call.name for call in run.trace.calls if call.result] == [f"odd_{name}", "intruder"]
    assert fallbacks(run) == [f"1 of 2 called functions used breakpoints: 1 {reason}"]


@pytest.mark.parametrize(
    ("selection", "program", "reason"),
    [
        ("*.cold", "exceptions.cc", "entered without a call"),
        ("_dl_*", "calls.c", "inside the loader"),
        ("main.main", "calls.go", "in Go code"),
        ("mark", "stacks.c generated", "called from generated code"),
        ("dlsym", "agent.c tail-dlsym", "looking at the caller or returning twice"),
    ],
)
def test_fallback_says_why(ltrace, selection, program, reason):
    source, *arguments = program.split()
    flags = "-freorder-blocks-and-partition" * ("cold" in selection)
    run = ltrace.run("-L", "-x", selection, marked(source, flags=flags), *arguments, log=True)
    assert run.trace.calls and run.stdout.endswith("done\n")
    (said,) = fallbacks(run)
    assert reason in said


def test_threads_that_share_a_thread_pointer_fall_back(ltrace):
    run = ltrace.run("-f", *IMPORTS, marked("processes.c"), "clone", "vm", log=True)
    ledger.check(run)
    assert "on a thread that could not be given a ring" in fallbacks(run)[0]


def test_long_chain_of_tail_calls_falls_back(ltrace):
    links = [
        f"__attribute__((noipa)) long link{i}(long x) {{ return link{i - 1}(x + 1000); }}"
        for i in range(1, 10)
    ]
    text = "\n".join(
        [
            "long link0(long x) { return x; }",
            *links,
            "int main(void) { return link9(0) != 9000; }\n",
        ]
    )
    run = ltrace.run(
        "-L",
        "-x",
        "link[1-9]",
        build.program(build.source("chain.c", "__attribute__((noipa)) " + text)),
        log=True,
    )
    assert [call.result for call in run.trace.calls] == ["9000"] * 9
    assert "1 past the room for thunks or stubs" in fallbacks(run)[0]


def test_backtrace_through_a_signal_falls_back(ltrace):
    run = ltrace.run(*IMPORTS, "-w8", marked("signals.c"), "sigaltstack", log=True)
    ledger.check(run)
    assert "with a stack that only libunwind can walk" in fallbacks(run)[0]


def test_static_program_falls_back_whole(ltrace):
    run = ltrace.run(*ENTRIES, build.program("calls.c", "marks.c", flags="-static"))
    ledger.check(run)
    assert fallbacks(run) == ["all functions of calls stay on breakpoints: it is statically linked"]


def test_confined_process_falls_back_whole(ltrace):
    tracee = Steady.start(ltrace, "confined")
    run = ltrace.attach(tracee.pid, *IMPORTS)
    tracee.request()
    steady.check_trace(run.detach())
    assert fallbacks(run) == [
        "all functions of steady stay on breakpoints: it is confined by seccomp"
    ]
    tracee.finish()


@pytest.mark.parametrize("mode", ["filter", "strict"])
def test_process_that_confines_itself_later(ltrace, mode):
    if mode == "strict" and status_field(os.getpid(), "Seccomp") != "0":
        pytest.skip("a process under a filter cannot enter strict mode")
    run = ltrace.run(DEBUG, *as_strings(ltrace), *scene("confine", mode), log=True)
    assert run.stdout == "done\n" and run.text.count('mark("inside")') == 49999
    check_no_fallback(run)


# The program is unharmed.


def test_environment_descriptors_and_mask_are_unchanged(ltrace):
    untraced = ltrace.spawn(*scene("belongings"))
    untraced.finish()
    run = ltrace.run(DEBUG, "-e", "dprintf", *scene("belongings"), log=True)
    assert run.stdout == untraced.stdout
    check_no_fallback(run)


@x86_only
@pytest.mark.parametrize(
    "options", [(), ("-c",), ("-w2",), ("-Fleaf.conf",)], ids=["plain", "count", "stack", "reals"]
)
def test_every_register_is_kept(ltrace, options):
    ltrace.write("leaf.conf", "long double odd_leaf(double, string, double);")
    run = ltrace.run(DEBUG, *options, "-L", "-x", "odd_leaf", *awkward("r"), log=True)
    assert "odd_leaf" in run.text
    assert on_trampolines(run) or options == ("-w2",)


@x86_only
def test_every_register_is_kept_by_a_call_that_is_only_counted(ltrace):
    run = ltrace.run("-c", "--max-overhead=1%", "-L", "-x", "odd_leaf", *awkward("R"), log=True)
    assert " 2000000 odd_leaf" in run.text and "timed from a sample" in run.stderr


@sanitized
def test_bad_pointers_with_faults_blocked(ltrace):
    run = ltrace.run(DEBUG, *as_strings(ltrace), *scene("bad-pointers"), log=True)
    readable, gone, cut, *bad = (call.arguments for call in run.trace.calls)
    assert readable == '"gone"' and cut.startswith('"xxx"') and len(bad) == 5
    assert all(argument.startswith("0x") for argument in [gone, *bad])
    assert "SIG" not in run.text
    check_no_fallback(run)


@sanitized
def test_tail_call_into_dlsym(ltrace):
    run = ltrace.run(DEBUG, "-L", "-x", "find_next*", *scene("tail-dlsym"), log=True)
    assert [bool(call.result) for call in run.trace.calls] == [True] * 3
    check_no_fallback(run)


@sanitized
@pytest.mark.parametrize("options", [("-c",), ("--save=saved",)], ids=["counts", "records"])
@pytest.mark.parametrize("flags", ["", "-fno-plt"], ids=["plt", "got"])
def test_signals_in_the_agent_are_all_delivered_intact(ltrace, options, flags):
    program = marked("agent.c", flags=flags)
    run = ltrace.run(DEBUG, *IMPORTS, *options, program, "signals", log="-c" in options)
    check_no_fallback(run)
    table = run.text if run.log else ltrace.run("--load=saved", "-c").stdout
    assert table.split()[-2] == run.stdout.split()[0]


@sanitized
def test_fault_in_a_moved_instruction_is_seen_where_it_belongs(ltrace):
    run = ltrace.run("-L", "-x", "load_first*", *scene("fault"), log=True)
    assert [call.result for call in run.trace.calls] == ["1000"] * 6
    assert "after a fault in the first bytes" in fallbacks(run)[0]


def test_stack_overflow_in_the_agent(ltrace):
    run = ltrace.run(*IMPORTS, *scene("overflow"), log=True)
    assert run.stdout.endswith("done\n") and marks(run.text)[-10:] == list(range(10))


@sanitized
@pytest.mark.parametrize("options", [(), ("-c",)], ids=["records", "counts"])
@pytest.mark.parametrize("seed", [1, 2])
def test_scribbling_on_the_ring_harms_only_the_trace(ltrace, options, seed):
    run = ltrace.run(*IMPORTS, *options, *scene("scribble", seed), log=True)
    assert run.stdout.endswith("done\n") and "has written over its own trace" in run.stderr


REAL_PROGRAMS = {
    "ls": ("ls", "-lR", "/usr/share/doc/libc6"),
    "python": ("/usr/bin/python3", "-Sc", "print(sorted(str(i * i) for i in range(50)))"),
    "ruby": ("ruby", "--disable-gems", "-e", "p Fiber.new { (1 / 0 rescue 7) }.resume; GC.start"),
    "perl": ("perl", "-e", 'eval { die "x\n" }; print $@, sort map { $_ * $_ } 1..50'),
    "php": ("php", "-n", "-r", 'try { intdiv(1, 0); } catch (Error $e) { echo md5("x"); }'),
}


@pytest.mark.parametrize("name", REAL_PROGRAMS)
def test_every_function_of_a_real_program(ltrace, name):
    untraced = ltrace.spawn(*REAL_PROGRAMS[name])
    assert untraced.finish() == 0 and untraced.stdout
    run = ltrace.run(DEBUG, "-c", "-x", "*", *REAL_PROGRAMS[name], log=True, timeout=120)
    assert run.stdout == untraced.stdout
    fallen = sum(int(said.split()[0]) for said in fallbacks(run))
    assert on_trampolines(run) > 3 * fallen


# No call is lost.


@sanitized
@pytest.mark.parametrize("options", [(), ("-c",)], ids=["records", "counts"])
@pytest.mark.parametrize(
    ("ending", "status"),
    [("exit", 0), ("exec", 0), ("crash", -signal.SIGSEGV), ("kill", -signal.SIGKILL)],
)
def test_calls_just_before_the_end(ltrace, ending, status, options):
    run = ltrace.run(*IMPORTS, *options, *scene("end", ending), status=status, log=True)
    assert total(run) == 5000 if options else marks(run.text) == list(range(5000))


def test_return_of_a_call_that_uses_vfork(ltrace):
    run = ltrace.run(DEBUG, "-S", "-e", "system", marked("processes.c"), "system", log=True)
    assert run.trace.named("system") and all(call.result for call in run.trace.named("system"))
    check_no_fallback(run)


@sanitized
def test_threads_are_merged_in_time_order(ltrace):
    run = ltrace.run(*IMPORTS, "-ttt", *scene("turns"), log=True)
    assert marks(run.text) == list(range(20000))
    times = re.findall(r"\d+\.\d{6}", run.text)
    assert times == sorted(times)


@pytest.mark.parametrize("options", [("-T",), ("-c",)], ids=["records", "counts"])
def test_time_from_the_vdso(ltrace, options):
    """The kernel's choice of clock is hidden, and the vDSO's functions are traced themselves."""
    hide = 'mount -t tmpfs none /sys/devices/system/clocksource && exec "$@"'
    wrapper = *unshare("--mount"), "sh", "-c", hide, "sh"
    selection = "-L", "-x", "drift+@linux-vdso*"
    command = boat.program(), "drift"
    run = ltrace.run(DEBUG, *options, *selection, *command, wrapper=wrapper, log=True)
    check_no_fallback(run)
    seconds = run.trace.one("drift").duration if "-T" in options else float(run.lines[2].split()[1])
    assert 0.1 <= seconds < PATIENCE and "clock_gettime" not in run.text


def stall(ltrace, *arguments):
    """Returns the run, with its trace in a pipe that nobody reads, and the program's id."""
    run = ltrace.start(*IMPORTS, *arguments, stderr=subprocess.PIPE)
    return run, int(run.wait_for_output(r"process (\d+)")[1])


def waits_for_room(pid):
    waits = (read_text(path) for path in Path(f"/proc/{pid}/task").glob("*/wchan"))
    return "pipe_write" in "".join(
        read_text(path) for path in Path(f"/proc/{tracer_of(pid)}/task").glob("*/wchan")
    ) and all("futex" in wait or "ptrace" in wait for wait in waits)


def test_stalled_reader_loses_nothing(ltrace):
    run, pid = stall(ltrace, *scene("flood", 2, 100000))
    run.send("x")
    run.wait_for(lambda: waits_for_room(pid), "the rings to fill")
    assert "done" not in run.stdout
    text = run.popen.communicate(timeout=60)[1].decode()
    assert sorted(marks(text)) == [*range(100000), *range(10**8, 10**8 + 100000)]
    assert run.status == 0 and "Lost" not in text


def test_drop_does_not_wait_and_reports_what_it_lost(ltrace):
    run, _ = stall(ltrace, "--drop", *scene("flood", 1, 500000))
    run.send("x")
    run.wait_for_output("done")
    text = run.popen.communicate(timeout=60)[1].decode()
    lost = sum(map(int, re.findall(r"--- Lost (\d+) call", text)))
    assert lost and len(re.findall(r"\) += \d", text)) + lost == 500000


def test_sigkill_of_the_tracer_proper_leaves_no_thread_waiting(ltrace):
    run = ltrace.start(*IMPORTS, *scene("flood-and-fork"), log=True)
    pid = int(run.wait_for_output(r"process (\d+)")[1])
    run.wait_for_trace("mark(10)")
    os.kill(tracer_of(pid), signal.SIGKILL)
    run.send("x")
    wait_until(lambda: not run.session(), "the program to end")
    assert run.stdout.endswith("done\n")


# Attaching.


def attach_on_trampolines(ltrace, tracee, *options):
    """Returns the run once the agent is in."""
    run = ltrace.attach(tracee.pid, DEBUG, *options)
    run.wait_for(lambda: "ltrace-rings" in read_text(f"/proc/{tracee.pid}/maps"), "the agent")
    tracee.request()
    return run


@pytest.mark.parametrize(
    "container",
    [("--mount",), ("--pid", "--fork", "--mount-proc"), ("--user", "--net")],
    ids=" ".join,
)
def test_container(ltrace, container):
    tracee = Steady.start(ltrace, command=[*unshare(*container), steady.program()])
    (tracee.pid,) = children(tracee.pid) or [tracee.pid]
    run = attach_on_trampolines(ltrace, tracee, *ENTRIES)
    steady.check_trace(run.detach())
    check_no_fallback(run)
    tracee.finish()


def test_borrowed_thread_keeps_its_timeout(ltrace):
    process = ltrace.spawn(build.program("nap.c"))
    process.wait_for_output("ready")
    process.wait_for(lambda: status_field(process.pid, "State") == "S", "the nap")
    start = time.monotonic()
    time.sleep(0.5)
    run = ltrace.attach(process.pid, "-e", "dprintf")
    run.wait_for(lambda: "ltrace-rings" in read_text(f"/proc/{process.pid}/maps"), "the agent")
    run.detach()
    slept = time.monotonic() - start
    process.signal(signal.SIGUSR1)
    assert float(process.wait_for_output("(.*) left")[1]) < 1000 - slept + 0.01


def test_root_without_proc_says_why(ltrace):
    tracee = Steady.start(ltrace, "chroot", command=[*unshare(), steady.program()])
    run = ltrace.attach(tracee.pid, *ENTRIES)
    tracee.request()
    steady.check_trace(run.detach())
    assert "/proc" in fallbacks(run)[0]
    tracee.finish()


@sanitized
@each_selection
def test_cycles_inside_calls_leave_memory_flat(ltrace, selection):
    tracee = Steady.start(ltrace, "busy", "frantic")
    code, sizes = code_of(tracee.pid), []
    descriptors = os.listdir(f"/proc/{tracee.pid}/fd")

    # Scratch memory near the program comes with the first breakpoint that is passed there, which
    # would be in whichever cycle a busy thread is quicker than the agent.
    run = ltrace.attach(tracee.pid, "--engine=breakpoints", *IMPORTS)
    run.wait_for_trace("mark(")
    run.detach()
    for _ in range(8):
        run = attach_on_trampolines(ltrace, tracee, *selection, "-c")
        tracee.request("b")
        run.detach()
        check_no_fallback(run)
        tracee.request("x")
        tracee.check_released(code)
        sizes.append(int(status_field(tracee.pid, "VmSize")))
    assert sizes[2] == sizes[-1] and os.listdir(f"/proc/{tracee.pid}/fd") == descriptors
    tracee.finish()


def test_call_of_an_earlier_attachment_returns_unseen(ltrace):
    tracee = Steady.start(ltrace)
    run = attach_on_trampolines(ltrace, tracee, *ENTRIES)
    tracee.request("b")
    assert run.detach().one("mark_around").result is None
    run = ltrace.attach(tracee.pid, *IMPORTS)
    tracee.request("x")
    tracee.request()
    trace = run.detach()
    assert trace.names() == {"mark"} and not trace.orphans
    tracee.finish()


def test_patches_of_a_killed_tracer_are_not_adopted(ltrace):
    tracee = Steady.start(ltrace)
    run = attach_on_trampolines(ltrace, tracee, *IMPORTS)
    os.kill(tracer_of(tracee.pid), signal.SIGKILL)
    run.wait()
    run = ltrace.attach(tracee.pid, *ENTRIES)
    tracee.request()
    tracee.request("b")
    tracee.request("x")
    steady.check_trace(run.detach())
    assert "a tracer that was killed" in fallbacks(run)[0]
    tracee.finish()


def test_threads_run_while_the_loader_is_in_use(ltrace):
    os.mkfifo(ltrace.folder / "pipe")
    process = ltrace.spawn(*scene("stuck-loader", "./pipe"))
    with open(ltrace.folder / "pipe", "w"):
        run = ltrace.start(*IMPORTS, "-p", process.pid, log=True)
        run.wait_for_trace("mark(", 1000)
        run.detach()
        assert "where the agent could be loaded safely" in fallbacks(run)[0]
        assert process.finish() == 0
