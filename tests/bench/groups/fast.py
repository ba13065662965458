"""The fast engine, beside uftrace, frida and two bare clock reads"""

import shutil

from bench import PROGRAMS, QUERY_LINE, QUERY_OPTIONS, Bench, Entrant, caller, python_with_frida
from support import build

UFTRACE = "uftrace record --force"
UFTRACE_ARGUMENTS = f"{UFTRACE} -A query@arg1,arg2/s,arg3 -R query@retval"


def measure(bench: Bench) -> None:
    ours = bench.ltrace.path, "--fast", *QUERY_OPTIONS

    def peer(command: str) -> Entrant:
        return Entrant(("sh", "-c", command))

    for threads, each in (1, 10000000), (8, 1000000):
        each = bench.scaled(each)
        calls = each * threads
        program = caller(), each, threads
        entrants = {
            "--fast -c": Entrant((*ours, "-c", "-o", "out", *program), f" {calls} query$", 1),
            "uftrace record": peer(f"{UFTRACE} {caller()} {each} {threads}"),
        }
        if threads == 1:
            entrants["two clock reads"] = Entrant((build.program(PROGRAMS / "clocks.c"), calls))
            frida = python_with_frida(), PROGRAMS / "intercept.py", *program
            entrants["frida, less its start-up"] = Entrant(frida, f"^{calls} query$", 1, True)
        bench.race(f"Counting a call, {threads} thread(s)", entrants, per=calls)

    calls = bench.scaled(10000000)
    program = "-o", "out", caller(), calls, 1
    unchosen = bench.ltrace.path, *QUERY_OPTIONS
    for title, entrant in {
        "-c, from breakpoints on": Entrant((*unchosen, "-c", *program), f" {calls} query$", 1),
        "--fast --stats": Entrant((*ours, "--stats", *program), f" {calls} .* query$", 1),
        "--fast --slower-than -w 5": Entrant((*ours, "--slower-than=1s", "-w5", *program), ".", 1),
    }.items():
        entrants = {title: entrant, "uftrace record": peer(f"{UFTRACE} {caller()} {calls} 1")}
        bench.race("A call that makes no record", entrants, per=calls)

    calls = bench.scaled(4000000)
    entrants = {
        "--fast --save": Entrant((*ours, "--save", "saved", caller(), calls, 1)),
        "uftrace record": peer(f"{UFTRACE_ARGUMENTS} {caller()} {calls} 1"),
    }
    bench.race("Saving a call with its arguments", entrants, per=calls)

    calls = bench.scaled(1500000)
    replay = f"{UFTRACE_ARGUMENTS} {caller()} {calls} 1 && uftrace replay --no-pager >out"
    entrants = {
        "--fast -T": Entrant((*ours, "-T", "-o", "out", caller(), calls, 1), QUERY_LINE, calls),
        "uftrace record, replay": peer(replay),
    }
    bench.race("Printing a call with its arguments", entrants, per=calls)
    for name in "uftrace.data", "uftrace.data.old":
        shutil.rmtree(bench.ltrace.folder / name, ignore_errors=True)

    print("The tracer's peak resident memory, printing every call")
    peaks = []
    for calls in bench.scaled(10000000), bench.scaled(100000000):
        peaks.append(bench.peak_memory((*ours, "-T", "-o", "/dev/null", caller(), calls, 1)))
        print(f"  after {calls:>11,} calls {peaks[-1]:>8} kB   ratio {peaks[-1] / peaks[0]:.3f}")
