"""What the groups on allocations share."""

import json
import os
import subprocess
import time
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from bench import PROGRAMS, Bench
from support import BUILD, build

TOOL = BUILD / "ltrace-allocs"
ALLOCATORS = "glibc", "libjemalloc.so.2", "libtcmalloc_minimal.so.4", "libmimalloc.so.2"


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mib: float  # of the largest process
    output: str


def churn() -> Path:
    return build.program(PROGRAMS / "churn.c", flags="-fno-builtin")


def real_programs(bench: Bench) -> dict[str, tuple]:
    rows = f".parameter set @rows {bench.scaled(150000)}"
    return {
        "Ruby": ("ruby", PROGRAMS / "documents.rb", bench.scaled(10000)),
        "SQLite": ("sqlite3", ":memory:", rows, f".read '{PROGRAMS / 'orders.sql'}'"),
    }


def run(bench: Bench, *command, env: Mapping[str, str] | None = None) -> Usage:
    """Through time(1), because a peak RSS would else start at that of Python."""
    folder = bench.ltrace.folder
    settings = [f"{name}={value}" for name, value in (env or {}).items()]
    words = [
        "timeout",
        "-k2",
        "300",
        "time",
        "-f%M",
        "-opeak",
        "env",
        *settings,
        *map(str, command),
    ]
    start, before = time.perf_counter(), os.times()
    done = subprocess.run(
        words, cwd=folder, env=bench.ltrace.environment, capture_output=True, text=True
    )
    seconds, after = time.perf_counter() - start, os.times()
    assert done.returncode == 0, f"{command}: {done.stderr}"
    cpu_seconds = sum(after[2:4]) - sum(before[2:4])
    return Usage(seconds, cpu_seconds, int((folder / "peak").read_text()) / 1024, done.stdout)


def record(bench: Bench, *command) -> int:
    """Makes the file "out", and returns the number of its events."""
    run(bench, bench.ltrace.path, "--allocs=out", *command)
    found = json.loads(run(bench, TOOL, "stats", "--json", "out").output)
    assert found["whole"] and not found["lost_calls"]
    return found["events"]


def bytes_per_event(bench: Bench, events: int) -> float:
    return (bench.ltrace.folder / "out").stat().st_size / events


def print_replay(bench: Bench, title: str, events: int, threads: int, blocks: int) -> None:
    size = bytes_per_event(bench, record(bench, churn(), events, threads, blocks))
    runs = [run(bench, TOOL, "replay", "--json", "out") for _ in range(min(bench.rounds, 3))]
    results = [json.loads(usage.output) for usage in runs]
    rates = sorted(result["events"] / result["dry_run_ns"] * 1e3 for result in results)
    cpu_rates = sorted(  # a replay makes two passes
        2 * result["events"] / (usage.cpu_seconds * 1e9 - result["allocators"][0]["time_ns"]) * 1e3
        for usage, result in zip(runs, results, strict=True)
    )
    summing = run(bench, TOOL, "stats", "out")
    print(
        f"  {title:44}{size:5.2f} B/event, feeds {rates[len(rates) // 2]:5.1f} M/s"
        f" ({cpu_rates[len(cpu_rates) // 2]:.1f} by CPU time);"
        f" replay {runs[0].peak_mib:.1f} MiB, stats {summing.peak_mib:.1f} MiB",
        flush=True,
    )
