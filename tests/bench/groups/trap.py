"""The breakpoint engine, beside Debian's ltrace and two bare ptrace stops"""

from bench import DEBIAN_LTRACE, PROGRAMS, QUERY_LINE, QUERY_OPTIONS, Bench, Entrant, caller
from support import build


def measure(bench: Bench) -> None:
    def both(*arguments, evidence=r"exited \(status 0\)", lines=1, engine="auto"):
        tracers = {
            "ltrace-ng": (bench.ltrace.path, f"--engine={engine}"),
            "Debian's ltrace": (DEBIAN_LTRACE,),
        }
        return {
            name: Entrant((*tracer, "-o", "out", *arguments), evidence, lines)
            for name, tracer in tracers.items()
        }

    for threads, each in (1, 20000), (8, 1000), (64, 50):
        each = bench.scaled(each)
        calls = each * threads
        command = "-f", *QUERY_OPTIONS, caller(), each, threads
        entrants = both(*command, evidence=QUERY_LINE, lines=calls, engine="breakpoints")
        if threads == 1:
            stops = build.program(PROGRAMS / "stops.c")
            entrants["two bare ptrace stops"] = Entrant((stops, 2 * calls))
        bench.race(f"A call with its arguments, {threads} thread(s)", entrants, per=calls)

    copy = "dd", "if=/dev/zero", "of=/dev/null", "bs=1", "status=none"
    copy += (f"count={bench.scaled(2000000)}",)
    ours = both("-e", "accept", *copy)["ltrace-ng"]
    bench.race("No selected call (dd)", {"ltrace-ng": ours, "untraced": Entrant(copy)})

    entrants = {**both("/bin/true"), "untraced": Entrant(["/bin/true"])}
    bench.race("Start-up (/bin/true, under timeout)", entrants, repeat=10)
