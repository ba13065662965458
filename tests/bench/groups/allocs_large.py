"""The memory of ltrace-allocs at 10 and 100 million events"""

from bench import Bench
from footprints import print_replay


def measure(bench: Bench) -> None:
    for events in map(bench.scaled, (10000000, 100000000)):
        print_replay(bench, f"{events:,} events, 10000 live blocks", events, 1, 10000)
