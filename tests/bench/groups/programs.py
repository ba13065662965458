"""Real programs with all their library calls counted by the fast engine, beside untraced"""

import random
import re
import statistics
import subprocess
import time
from pathlib import Path

from bench import Bench, Entrant
from support import redis


def total_calls(table: Path) -> int:
    total = re.search(r"(\d+) total$", table.read_text(), re.MULTILINE)
    assert total, table.read_text()
    return int(total[1])


def measure_sort(bench: Bench) -> None:
    numbers = random.Random(1)
    lines = bench.scaled(1000000)
    bench.ltrace.write("lines", "".join(f"{numbers.getrandbits(64):x}\n" for _ in range(lines)))
    sort = "sort", "-o", "sorted", "lines"
    traced = Entrant((bench.ltrace.path, "--fast", "-c", "-o", "table", *sort))
    bench.race(f"sort on {lines:,} lines", {"--fast -c": traced, "untraced": Entrant(sort)})
    print(f"  {total_calls(bench.ltrace.folder / 'table'):,} calls")


def requests_per_second(server: redis.Redis, requests: int) -> float:
    command = ["redis-benchmark", "-s", server.socket, "-n", requests, "-t", "set,get", "--csv"]
    run = subprocess.run(list(map(str, command)), capture_output=True, timeout=300, check=True)
    rates = re.findall(rb'^"[SG]ET","([\d.]+)"', run.stdout, re.MULTILINE)
    return statistics.harmonic_mean(list(map(float, rates)))


def measure_redis(bench: Bench) -> None:
    requests = bench.scaled(100000)
    table = bench.ltrace.folder / "table"
    pairs = []
    with redis.serve() as server:
        for _ in range(bench.rounds):
            untraced = requests_per_second(server, requests)
            options = "--fast", "-c", "-o", table
            tracer = bench.ltrace.attach(server.process.pid, *options, log=False)
            time.sleep(0.2)
            pairs.append((requests_per_second(server, requests), untraced))
            tracer.detach()
    ratios = [traced / untraced for traced, untraced in pairs]
    print("redis-server under redis-benchmark, SET and GET on a unix socket")
    for name, rates in zip(("--fast -c -p", "untraced"), zip(*pairs, strict=True), strict=True):
        print(f"  {name:28}{statistics.median(rates):>11,.0f} requests a second")
    print(f"  ratio {statistics.median(ratios):.3f} ({min(ratios):.3f} to {max(ratios):.3f})")
    print(f"  {total_calls(table) / (2 * requests):.1f} calls a request")


def measure(bench: Bench) -> None:
    measure_sort(bench)
    measure_redis(bench)
