"""Measures ltrace beside its peers. Each file in groups/ has a docstring and measure(bench)."""

import argparse
import importlib
import os
import platform
import re
import sys
import tempfile
from pathlib import Path

from bench import Bench
from support.tracer import Tracer

GROUPS = sorted(path.stem for path in Path(__file__).with_name("groups").glob("*.py"))


def main() -> int:
    parser = argparse.ArgumentParser(prog="tests/bench/run", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="small counts, to see that it works")
    parser.add_argument("--rounds", type=int, help="runs to take the median of (5)")
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=", ".join(GROUPS))
    arguments = parser.parse_args()
    if set(arguments.groups) - set(GROUPS):
        parser.error(f"the groups are {', '.join(GROUPS)}")
    rounds = arguments.rounds or (1 if arguments.quick else 5)

    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores,")
    print(f"Linux {platform.release()}, load {os.getloadavg()[0]:.2f}; medians of {rounds}")
    for name in arguments.groups or GROUPS:
        group = importlib.import_module(f"groups.{name}")
        print(f"\n== {name}: {group.__doc__.splitlines()[0]}", flush=True)
        with (
            tempfile.TemporaryDirectory(prefix="ltrace-bench-") as folder,
            Tracer(Path(folder)) as ltrace,
        ):
            group.measure(Bench(ltrace, rounds, arguments.quick))
    return 0


if __name__ == "__main__":
    sys.exit(main())
