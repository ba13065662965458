"""--sql -c --by=line on a client that makes 5,000 queries a second, beside the same untraced"""

import re
import statistics

from bench import PROGRAMS, Bench, duration
from support import mariadb, postgresql
from support.process import Process

# Long enough for the engine to have moved to patches.
WARM_UP = 5000


def serve(client: Process, count: int) -> list[float]:
    lines = client.stdout.count("\n")
    client.send(f"{count}\n")
    client.wait_for(lambda: client.stdout.count("\n") > lines, "the queries")
    return [float(word) for word in client.stdout.splitlines()[-1].split()]


def one_round(bench: Bench, client: Process, count: int) -> tuple[float, float, float, float]:
    """The untraced time; the ratios of the first second and of the rest; the added CPU time."""
    before = serve(client, count)
    run = bench.ltrace.attach(client.pid, "--sql", "-c", "--by=line")
    first, traced = serve(client, WARM_UP), serve(client, count)
    run.detach()
    assert re.search(rf" {WARM_UP + count} sql SELECT \? \+ \? .*queries.py:\d+\n", run.text), run
    elapsed, own = map(statistics.mean, zip(before, serve(client, count), strict=True))
    return elapsed, first[0] / elapsed, traced[0] / elapsed, traced[1] - own


def measure_driver(bench: Bench, driver: str, address: object) -> None:
    with bench.ltrace.spawn("/usr/bin/python3", PROGRAMS / "queries.py", driver, address) as client:
        client.wait_for_output("ready")
        rounds = [one_round(bench, client, bench.scaled(10000)) for _ in range(bench.rounds)]
    elapsed, first, ratios, added = zip(*rounds, strict=True)
    extra = statistics.median(added)
    print(
        f"  {driver:10}{1 / statistics.median(elapsed):>8,.0f}/s{statistics.median(first):>8.3f}"
        f"{statistics.median(ratios):>8.3f} ({min(ratios):.3f} to {max(ratios):.3f})"
        f"  {'-' if extra < 0 else ''}{duration(abs(extra))}",
        flush=True,
    )


def measure(bench: Bench) -> None:
    print("Untraced; traced/untraced in the first second, and after it; CPU time added to a query")
    measure_driver(bench, "sqlite3", "")
    with mariadb.serve() as server:
        measure_driver(bench, "MySQLdb", server.socket)
        measure_driver(bench, "pymysql", server.socket)
    with postgresql.serve() as folder:
        measure_driver(bench, "psycopg2", folder)
