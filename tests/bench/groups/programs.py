"""Real programs with all their library calls traced, with and without a budget, beside untraced"""

import random
import re
import socket
import statistics
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from bench import PROGRAMS, Bench, Entrant, duration
from support import redis
from support.process import PATIENCE, children

SLOW_CALLS = "-e", "*", "--slower-than=100ms", "-w", 5


def total_calls(table: Path) -> int:
    total = re.search(r"(\d+) total$", table.read_text(), re.MULTILINE)
    assert total, table.read_text()
    return int(total[1])


def measure_sort(bench: Bench) -> None:
    numbers = random.Random(1)
    lines = bench.scaled(1000000)
    bench.ltrace.write("lines", "".join(f"{numbers.getrandbits(64):x}\n" for _ in range(lines)))
    sort = "sort", "-o", "sorted", "lines"
    for options in ("-c",), ("-c", "--max-overhead=20%"):
        traced = Entrant((bench.ltrace.path, *options, "-o", "table", *sort))
        entrants = {" ".join(options): traced, "untraced": Entrant(sort)}
        bench.race(f"sort on {lines:,} lines", entrants)
        print(f"  {total_calls(bench.ltrace.folder / 'table'):,} calls")


def attach_in_turn(
    bench: Bench,
    pid: int,
    settings: Mapping[str, Sequence[object]],
    load: Callable[[], float],
    show: Callable[[float], str],
) -> None:
    """Prints what `load` gives for a running server under each setting, and over the untraced one.

    The load is there from the attach on, so the figure includes the move from breakpoints.
    """
    figures: dict[str, list[float]] = {name: [] for name in ("untraced", *settings)}
    for _ in range(bench.rounds):
        figures["untraced"].append(load())
        for name, options in settings.items():
            tracer = bench.ltrace.attach(pid, *options, "-o", "out", log=False)
            figures[name].append(load())
            tracer.detach()
    for name, own in figures.items():
        line = f"  {name:28}{show(statistics.median(own)):>11}"
        if name in settings:
            ratios = [one / other for one, other in zip(own, figures["untraced"], strict=True)]
            line += f"   this/untraced {statistics.median(ratios):.3f}"
            line += f" ({min(ratios):.3f} to {max(ratios):.3f})"
        print(line, flush=True)


def requests_per_second(server: redis.Redis, requests: int) -> float:
    command = ["redis-benchmark", "-s", server.socket, "-n", requests, "-t", "set,get", "--csv"]
    run = subprocess.run(list(map(str, command)), capture_output=True, timeout=300, check=True)
    rates = re.findall(rb'^"[SG]ET","([\d.]+)"', run.stdout, re.MULTILINE)
    return statistics.harmonic_mean(list(map(float, rates)))


def measure_redis(bench: Bench) -> None:
    requests = bench.scaled(300000)
    settings = {"-c": ["-c"], "-c --max-overhead=5%": ["-c", "--max-overhead=5%"]}
    print("redis-server under redis-benchmark, SET and GET on a unix socket: requests a second")
    with redis.serve() as server:
        attach_in_turn(
            bench,
            server.process.pid,
            settings,
            lambda: requests_per_second(server, requests),
            "{:,.0f}".format,
        )
    print(f"  {total_calls(bench.ltrace.folder / 'out') / (2 * requests):.1f} calls a request")


def request_seconds(address: Path) -> float:
    start = time.perf_counter()
    with socket.socket(socket.AF_UNIX) as client:
        client.settimeout(PATIENCE)
        client.connect(str(address))
        client.sendall(b"GET / HTTP/1.0\r\n\r\n")
        with client.makefile("rb") as answer:
            assert b" 200 OK" in answer.read()
    return time.perf_counter() - start


def measure_gunicorn(bench: Bench) -> None:
    address = bench.ltrace.folder / "socket"
    requests = bench.scaled(1000)
    command = "gunicorn", f"--bind=unix:{address}", f"--chdir={PROGRAMS}", "service"
    settings = {"no budget": SLOW_CALLS, "--max-overhead=5%": (*SLOW_CALLS, "--max-overhead=5%")}
    print("gunicorn's worker under -e '*' --slower-than=100ms -w 5: the median request")
    with bench.ltrace.spawn(*command, env={"PYTHONDONTWRITEBYTECODE": "1"}) as server:
        server.wait_for(lambda: "Booting worker" in server.stderr, "its worker")
        request_seconds(address)
        attach_in_turn(
            bench,
            children(server.pid)[0],
            settings,
            lambda: statistics.median(request_seconds(address) for _ in range(requests)),
            duration,
        )


def measure(bench: Bench) -> None:
    measure_sort(bench)
    measure_redis(bench)
    measure_gunicorn(bench)
