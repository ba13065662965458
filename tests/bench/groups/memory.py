"""The tracer's peak resident memory, as calls go by; a tenth of them never return"""

from bench import Bench
from support import ledger
from support.process import status_field, tracer_of


def measure(bench: Bench) -> None:
    process = bench.ltrace.spawn(ledger.marked("stacks.c"), "on-request")
    process.send("1\n")
    process.wait_for_output("made 1$")
    options = "--engine=breakpoints", *ledger.IMPORTS, "-o", "/dev/null"
    bench.ltrace.attach(process.pid, *options, log=False)
    made, peaks = 0, []
    for total in bench.scaled(100000), bench.scaled(1000000):
        process.send(f"{total - made}\n")
        process.wait_for(lambda: process.stdout.count("made") > len(peaks) + 1, "the calls", 600)
        made = total
        peaks.append(int(status_field(tracer_of(process.pid), "VmHWM")))
        print(f"  after {total:>9,} calls {peaks[-1]:>8} kB   ratio {peaks[-1] / peaks[0]:.3f}")
