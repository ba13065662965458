"""The line format, its prefixes, backtraces, and when lines appear."""

import re
import signal
import subprocess
import time

import pytest

from support import PROGRAMS, boat, build
from support.boat import EXITED, SAIL
from support.ledger import IMPORTS, PROTOTYPES, marked
from support.steady import Steady

pytestmark = pytest.mark.sanitized
HOIST = "boat->hoist(2) = 6"


@pytest.mark.parametrize(
    "options, env, column",
    [((), {}, 50), ((), {"COLUMNS": "120"}, 75), (("-a", 30), {}, 30), (("--align=3",), {}, 16)],
)
def test_alignment(ltrace, options, env, column):
    run = ltrace.run(*boat.PROTOTYPES, *options, "-e", "hoist", boat.program(), env=env)
    assert run.lines == ["boat->hoist(2)".ljust(column - 1) + "= 6", EXITED]


def test_alignment_counts_prefixes(ltrace):
    assert boat.lines(ltrace, "-a60", "-f", "-tt", "-e", "hoist")[0].index("=") == 59


def test_nesting_indentation_and_postponed_arguments(ltrace):
    assert boat.lines(ltrace, "--indent", 3, "-e", "sound+depth") == [
        "boat->sound(4 <unfinished ...>",
        f"   {SAIL}->depth(4) = 12",
        "<... sound resumed> , 12) = 1",
        "boat->depth(1) = 3",
    ]


def test_indentation_recovers_after_longjmp(ltrace):
    trace = ltrace.run(*IMPORTS, "-n2", marked("stacks.c"), "longjmp").trace
    assert {call.indent for call in trace.calls} == {0}


@pytest.mark.parametrize(
    "options, prefix",
    [
        ("-t", r"\d\d:\d\d:\d\d"),
        ("-tt", r"\d\d:\d\d:\d\d\.\d{6}"),
        ("-ttt", r"\d{10}\.\d{6}"),
        ("-r", r"  0\.000000"),
        ("-fti", r"\[pid \d+\] \d\d:\d\d:\d\d \[0x[0-9a-f]+\]"),
    ],
)
def test_prefixes(ltrace, options, prefix):
    (line,) = boat.lines(ltrace, options, "-e", "hoist")
    assert re.fullmatch(f"{prefix} {re.escape(HOIST)}", line)


def test_times_are_true(ltrace):
    start = time.time()
    trace = ltrace.run("-tttT", boat.program(), "drift").trace
    drift = trace.one("drift")
    assert start <= float(drift.time) <= float(drift.time) + drift.duration <= time.time()
    assert drift.duration >= 0.1
    last = ltrace.run("-r", "-e", "drift", boat.program(), "drift").lines[-1]
    assert float(last.split()[0]) >= 0.1


def test_time_of_day_is_local(ltrace):
    hours = {(time.gmtime(time.time() + shift).tm_hour + 9) % 24 for shift in (0, 60)}
    assert int(boat.lines(ltrace, "-t", env={"TZ": "JST-9"})[0][:2]) in hours


def test_addresses(ltrace):
    program = build.program("boat.c", "sail.c", flags="-O0 -g -no-pie")
    run = ltrace.run("-i", "-Lx", "hoist", program)
    lookup = ["addr2line", "-fe", program, hex(run.trace.one("hoist").address)]
    assert subprocess.check_output(lookup, text=True).startswith("main\n")
    assert run.lines[-1] == f"[0xffffffffffffffff] {EXITED}"


def test_signal_lines(ltrace):
    command = "-a0", *IMPORTS, marked("signals.c"), "interrupted"
    assert ltrace.run(*command).lines == [
        "signals->mark_around(1 <no return ...>",
        "--- SIGUSR1 (User defined signal 1) ---",
        "<... mark_around resumed> , 1) = 7",
        EXITED,
    ]
    assert ltrace.run("-b", *command).lines == ["signals->mark_around(1, 1) = 7", EXITED]


def test_real_time_signals_have_names(ltrace):
    number = signal.SIGRTMIN + 2
    run = ltrace.run("--no-signals", "-L", marked("signals.c"), "die", number, status=-number)
    assert re.fullmatch(r"\+\+\+ killed by SIGRT\S+ \+\+\+\n", run.text)


def test_exec_inside_a_call(ltrace):
    assert ltrace.run("-a0", *IMPORTS, marked("processes.c"), "exec").lines[:3] == [
        "processes->mark_around(0, 0 <no return ...>",
        "--- Called exec() ---",
        "processes->mark(100) = 502",
    ]


def test_forked_child_resumes_the_fork(ltrace):
    run = ltrace.run("-f", "-a0", "-e", "fork", marked("processes.c"), "make", "fork", log=True)
    parent, child = run.trace.one("fork").tid, run.trace.one("fork").result
    assert f"{child} <... fork resumed> ) = 0" in run.lines
    assert [line for line in run.lines if "+++" in line] == [
        f"{child} {EXITED}",
        f"{parent} {EXITED}",
    ]


def test_thread_ids_start_with_the_second_thread(ltrace):
    command = *IMPORTS, marked("processes.c"), "threads"
    first, *others = ltrace.run(*command).trace.calls
    assert first.tid is None and len({call.tid for call in others} - {None}) == 32
    assert ltrace.run("-f", *command).text.count(EXITED) == 33


def test_output_file_is_replaced_and_not_inherited(ltrace):
    file = ltrace.write("trace", "stale\n" * 1000)
    untraced = ltrace.spawn("ls", "/proc/self/fd")
    run = ltrace.run("-L", "--output", file, "ls", "/proc/self/fd")
    assert (run.stderr, file.read_text()) == ("", f"{EXITED}\n")
    assert untraced.finish() == 0 and run.stdout == untraced.stdout


def test_command_gets_the_environment_and_signal_state_as_they_were(ltrace):
    command = "sh", "-c", "env; grep -E '^(Sig(Blk|Ign)|NoNewPrivs|Cpus_allowed)' /proc/self/status"
    wrapper = "env", "--ignore-signal=HUP,CHLD,PIPE", "--block-signal=USR1,TERM"
    untraced = ltrace.spawn(*wrapper, *command)
    assert untraced.finish() == 0
    assert ltrace.run("-L", *command, wrapper=wrapper).stdout == untraced.stdout


@pytest.mark.parametrize("closing", ["<&-", ">&-", "2>&-", "<&- >&- 2>&-"])
def test_closed_standard_descriptors_stay_closed(ltrace, closing):
    wrapper = "sh", "-c", f'exec "$@" {closing}', "sh"
    command = "perl", "-e", "exit grep { readlink(qq(/proc/self/fd/$_)) =~ /null|pipe|trace/ } 0..2"
    untraced = ltrace.spawn(*wrapper, *command).finish()
    run = ltrace.run("-L", *command, wrapper=wrapper, log=True, status=untraced)
    assert run.lines == [f"+++ exited (status {untraced}) +++"]


def test_options_end_at_the_command(ltrace):
    assert ltrace.run("-L", "echo", "-c", "-x").stdout == "-c -x\n"
    assert ltrace.run("-L", "--", "echo", "--help", "x").stdout == "--help x\n"


@pytest.mark.parametrize("log", [False, True], ids=["stderr", "file"])
def test_lines_appear_while_the_program_waits(ltrace, log):
    tracee = Steady.start(ltrace)
    run = ltrace.attach(tracee.pid, "-a0", *IMPORTS, log=log)
    tracee.request()
    run.wait_for_trace("mark(4) = 22\n")
    tracee.request("b")
    run.wait_for(lambda: run.text.endswith("steady->mark_around(0"), "the call's left half")
    tracee.request("x")
    run.wait_for_trace("steady->mark_around(0, 0) = 2\n")


def test_backtrace(ltrace):
    run = ltrace.run(*boat.PROTOTYPES, "-w", 2, "-e", "depth@libsail*", boat.program("-g"))
    frames = [
        rf" > {SAIL}\(sound\+0x[0-9a-f]+\) \[[0-9a-f]+\]",
        rf"\t{PROGRAMS}/sail\.c:{line_of('sail.c', '= depth(x)')}:\d+",
        r" > boat\(main\+0x[0-9a-f]+\) \[[0-9a-f]+\]",
        rf"\t{PROGRAMS}/boat\.c:{line_of('boat.c', '+= sound(')}:\d+",
        "",
        re.escape(EXITED),
    ]
    assert re.fullmatch("\n".join(frames), "\n".join(run.lines[1:])), run.text


def line_of(source, text):
    return (PROGRAMS / source).read_text().partition(text)[0].count("\n") + 1


def test_backtrace_shows_inlined_frames(ltrace):
    trace = ltrace.run("--where=3", "-e", "depth@MAIN", boat.program("-g")).trace
    functions = re.findall(r"\((\w+)", "".join(trace.one("depth").frames))
    assert functions[:2] == ["survey", "main"]


@pytest.mark.parametrize("compiler", ["gcc", "gcc32"])
def test_backtrace_through_a_signal_handler_and_open_calls(ltrace, compiler):
    program = marked("signals.c", compiler)
    run = ltrace.run("-w", 20, *PROTOTYPES, "-L", "-x", "mark*", program, "sigaltstack")
    frames = "\n".join(run.trace.named("mark")[0].frames)
    assert re.search(r"count_and_mark\+.*libmarks\.so\(mark_around\+.*\(main\+", frames, re.DOTALL)


def test_summary_table(ltrace):
    run = ltrace.run("-c", "-f", "-e", "depth+drift", boat.program(), "drift")
    rule = "------ ----------- ----------- --------- --------------------"
    header, top, *rows, bottom, total = run.lines
    assert header == "% time     seconds  usecs/call     calls      function"
    assert top == bottom == rule
    assert [row.split()[3:] for row in rows] == [["1", "drift"], ["2", "depth"]]
    assert re.fullmatch(r"100\.00 +\d\.\d{6} {21}3 total", total)


def test_debug_mask(ltrace):
    assert "octal" in ltrace.run("-Dh").stdout.lower()
    quiet, chatty = (ltrace.run(*mask, boat.program(), log=True) for mask in ((), ("-D", "77")))
    assert chatty.stderr and not quiet.stderr
    assert chatty.trace.names() == quiet.trace.names()
