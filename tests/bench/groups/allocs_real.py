"""Replays of Ruby and SQLite, beside really running them under each allocator"""

import json
from statistics import median

from bench import Bench
from footprints import ALLOCATORS, TOOL, bytes_per_event, real_programs, record, run


def measure_program(bench: Bench, title: str, command: tuple) -> None:
    events = record(bench, *command)
    options = "--json", f"--repeats={bench.rounds}"
    race = json.loads(run(bench, TOOL, "compare", *options, "out", *ALLOCATORS).output)
    real = {name: [] for name in ALLOCATORS}
    for _ in range(bench.rounds):
        for name, runs in real.items():
            runs.append(run(bench, *command, env={} if name == "glibc" else {"LD_PRELOAD": name}))

    print(
        f"{title}: {events} events, {bytes_per_event(bench, events):.2f} B/event,"
        f" {race['peak_live_bytes'] / 2**20:.1f} MiB live; {race['verdict']}"
    )
    print(f"  {'':26}{'real CPU ms':>20}{'replay CPU ms':>20}{'real MiB':>10}{'replay MiB':>12}")
    for replayed in race["allocators"]:
        runs = real[replayed["name"]]
        times = (
            [usage.cpu_seconds * 1e3 for usage in runs],
            [ns / 1e6 for ns in replayed["times_ns"]],
        )
        cells = (f"{median(each):.0f} ({min(each):.0f}-{max(each):.0f})" for each in times)
        print(
            f"  {replayed['name']:26}{''.join(cell.rjust(20) for cell in cells)}"
            f"{median(usage.peak_mib for usage in runs):10.1f}"
            f"{replayed['peak_rss_bytes'] / 2**20:12.1f}",
            flush=True,
        )


def measure(bench: Bench) -> None:
    for title, command in real_programs(bench).items():
        measure_program(bench, title, command)
