"""Summing up and printing a saved trace, beside uftrace"""

import shutil

from bench import QUERY_LINE, QUERY_OPTIONS, Bench, Entrant, caller

FILE_HEADER, END_BLOCK = 12, 56  # bytes
RUN = 20000  # calls


def save(bench: Bench, calls: int) -> None:
    """Blocks stand alone, so a long trace is a short run many times over."""
    bench.ltrace.run(*QUERY_OPTIONS, "--save", "saved", caller(), RUN, 1, timeout=300)
    run = (bench.ltrace.folder / "saved").read_bytes()
    blocks = run[FILE_HEADER:-END_BLOCK] * (calls // RUN)
    bench.ltrace.write("saved", run[:FILE_HEADER] + blocks + run[-END_BLOCK:])
    shutil.rmtree(bench.ltrace.folder / "uftrace.data", ignore_errors=True)
    bench.seconds(Entrant(["uftrace", "record", "--force", caller(), calls, 1]))


def measure(bench: Bench) -> None:
    load = [bench.ltrace.path, "--load", "saved", "-o", "out"]
    calls = bench.scaled(10000000)
    save(bench, calls)
    summaries = {
        "--load -c": Entrant([*load, "-c"], f" {calls} query$", 1),
        "--load --stats": Entrant([*load, "--stats"], f" {calls} .* query$", 1),
        "uftrace report": Entrant(["uftrace", "report"]),
    }
    bench.race(f"Summing up {calls:,} calls, per call", summaries, per=calls)

    calls = bench.scaled(1000000)
    save(bench, calls)
    lines = {
        "--load -T": Entrant([*load, "-T"], QUERY_LINE, calls),
        "uftrace replay": Entrant(["sh", "-c", "uftrace replay >out"], r"query\(", calls),
    }
    bench.race(f"Printing {calls:,} calls, per call", lines, per=calls)
