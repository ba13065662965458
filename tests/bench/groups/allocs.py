"""Recording allocations beside heaptrack, and the size and speed of a replay"""

from statistics import median

from bench import Bench
from footprints import churn, print_replay, record, run


def measure_recording(bench: Bench, threads: int) -> None:
    events = bench.scaled(3000000)
    assert record(bench, churn(), events, threads, 10000) >= events
    ours = bench.ltrace.path, "--allocs=out"
    wrappers = {
        "untraced": (),
        "heaptrack": ("heaptrack", "-o", "heaptrack"),
        "--allocs": ours,
        "--allocs -w 16": (*ours, "-w", 16),
    }
    costs: dict[str, list[tuple[float, float]]] = {name: [] for name in wrappers}
    for _ in range(bench.rounds):
        for name, wrapper in wrappers.items():
            idle, busy = (
                run(bench, *wrapper, churn(), n, threads, 10000) for n in (2 * threads, events)
            )
            costs[name].append((busy.seconds - idle.seconds, busy.cpu_seconds - idle.cpu_seconds))

    def added(name: str, kind: int) -> float:
        own, plain = (median(cost[kind] for cost in costs[each]) for each in (name, "untraced"))
        return max((own - plain) / events * 1e9, 0.1)

    print(f"Added to an event, {threads} thread(s), without start-up; and over heaptrack's")
    for name in list(wrappers)[1:]:
        cells = (
            f"{title} {added(name, kind):7.1f} ns"
            f" {added(name, kind) / added('heaptrack', kind):5.2f}"
            for kind, title in enumerate(("elapsed", "CPU"))
        )
        print(f"  {name:18}{'     '.join(cells)}", flush=True)


def measure(bench: Bench) -> None:
    for threads in 1, 4:
        measure_recording(bench, threads)
    print("10 million events")
    for threads, blocks in (1, 10000), (1, 1000000), (4, 10000):
        title = f"{threads} thread(s) with {blocks} live blocks each"
        print_replay(bench, title, bench.scaled(10000000), threads, blocks)
