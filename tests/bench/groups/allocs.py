"""Recording allocations beside heaptrack, and the size and speed of a replay"""

import statistics

from bench import Bench
from footprints import churn, print_replay, record, run


def measure_recording(bench: Bench, threads: int) -> None:
    events = bench.scaled(4000000)
    assert record(bench, churn(), events, threads, 10000) >= events
    ours = bench.ltrace.path, "--allocs=out"
    wrappers = {
        "untraced": (),
        "heaptrack": ("heaptrack", "-o", "heaptrack"),
        "--allocs": ours,
        "--allocs -w 16": (*ours, "-w", 16),
    }
    costs: dict[str, list[float]] = {name: [] for name in wrappers}
    for _ in range(bench.rounds):
        for name, wrapper in wrappers.items():
            idle, busy = (
                run(bench, *wrapper, churn(), n, threads, 10000) for n in (2 * threads, events)
            )
            costs[name].append((busy.seconds - idle.seconds) / events * 1e9)
    untraced = statistics.median(costs.pop("untraced"))
    added = {name: statistics.median(each) - untraced for name, each in costs.items()}
    print(f"Time added to an event of {untraced:.1f} ns, {threads} thread(s), without start-up")
    for name, ns in added.items():
        print(f"  {name:28}{ns:8.1f} ns   this/heaptrack {ns / added['heaptrack']:.3f}", flush=True)


def measure(bench: Bench) -> None:
    for threads in 1, 4:
        measure_recording(bench, threads)
    print("10 million events")
    for threads, blocks in (1, 10000), (1, 1000000), (4, 10000):
        title = f"{threads} thread(s) with {blocks} live blocks each"
        print_replay(bench, title, bench.scaled(10000000), threads, blocks)
