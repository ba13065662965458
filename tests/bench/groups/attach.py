"""Attaching with -x '*': the time to the first call, and the pauses that the program sees"""

import statistics
import time

from bench import Bench, duration
from support.symbols import many_symbols


def longest_pause(process) -> float:
    answers = process.stdout.count("pause")
    process.send("?")
    process.wait_for(lambda: process.stdout.count("pause") > answers, "its answer")
    return float(process.stdout.split()[-1])


def cycle(bench: Bench, process) -> tuple[float, float, float]:
    longest_pause(process)
    start = time.time()
    run = bench.ltrace.start("-ttt", "-L", "-x", "*", "-p", process.pid, log=True)
    run.wait_for_trace("f0@libmany.so(")
    attaching = longest_pause(process)
    first = float(run.detach().calls[0].time)
    return first - start, attaching, longest_pause(process)


def measure(bench: Bench) -> None:
    print(f"  {'symbols':>8}{'first call':>14}{'attach pause':>14}{'detach pause':>14}")
    rows = []
    for count in bench.scaled(5000), bench.scaled(50000):
        with bench.ltrace.spawn(*many_symbols(count)) as process:
            process.wait_for_output("ready")
            cycles = [cycle(bench, process) for _ in range(bench.rounds)]
        rows.append([statistics.median(column) for column in zip(*cycles, strict=True)])
        print(f"  {count:>8}" + "".join(f"{duration(value):>14}" for value in rows[-1]))
    ratios = (large / small for small, large in zip(*rows, strict=True))
    print(f"  {'ratio':>8}" + "".join(f"{ratio:>14.2f}" for ratio in ratios))
    print("  The C library's symbols come on top. A program that is not paused shows 1 ms.")
