"""What the groups share: timing commands in turn, and printing ratios."""

import re
import statistics
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from support import BUILD, build
from support.tracer import Tracer

PROGRAMS = Path(__file__).resolve().with_name("programs")
DEBIAN_LTRACE = "/usr/bin/ltrace"
FRIDA_VERSION = "17.26.2"
QUERY_OPTIONS = ("-F", PROGRAMS / "query.conf", "-e", "query")
QUERY_LINE = r'query\(.*"SELECT 1", 8'


class Entrant(NamedTuple):
    """A run counts only if `lines` lines of the file "out" match `evidence`.

    With `times_itself`, that file ends with "N seconds", which stands for the command's time.
    """

    command: Sequence[object]
    evidence: str = ""
    lines: int = 0
    times_itself: bool = False


def caller() -> Path:
    return build.program(PROGRAMS / "caller.c", libraries=[build.library(PROGRAMS / "query.c")])


def from_pypi(name: str, version: str) -> Path:
    """Installs a package in the build folder at its first use. Gives the folder of its programs."""
    folder = BUILD / f"{name}-{version}"
    if not list(folder.glob(f"lib/*/site-packages/{name.replace('-', '_')}-{version}.dist-info")):
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "-q", f"{name}=={version}"], check=True)
    return folder / "bin"


def python_with_frida() -> Path:
    return from_pypi("frida", FRIDA_VERSION) / "python"


def duration(seconds: float) -> str:
    for unit, size in ("s", 1), ("ms", 1e-3), ("µs", 1e-6):
        if seconds >= size:
            return f"{seconds / size:.2f} {unit}"
    return f"{seconds * 1e9:.1f} ns"


@dataclass
class Bench:
    ltrace: Tracer
    rounds: int
    quick: bool

    def scaled(self, count: int) -> int:
        return max(count // 50, 1) if self.quick else count

    def race(self, title: str, entrants: Mapping[str, Entrant], per: int = 1, repeat: int = 1):
        """Prints each entrant's time divided by `per`, and the first one's time over it."""
        times: dict[str, list[float]] = {name: [] for name in entrants}
        for _ in range(self.rounds * repeat):
            for name, entrant in entrants.items():
                times[name].append(self.seconds(entrant))
        ours = next(iter(times.values()))
        print(title)
        for name, theirs in times.items():
            line = f"  {name:28}{duration(statistics.median(theirs) / per):>11}"
            if theirs is not ours:
                ratios = [one / other for one, other in zip(ours, theirs, strict=True)]
                line += f"   ours/this {statistics.median(ratios):.3f}"
                line += f" ({min(ratios):.3f} to {max(ratios):.3f})"
            print(line, flush=True)

    def seconds(self, entrant: Entrant) -> float:
        out = self.ltrace.folder / "out"
        out.unlink(missing_ok=True)
        command = ["timeout", "-k2", "300", *map(str, entrant.command)]
        options = {"cwd": self.ltrace.folder, "env": self.ltrace.environment}
        start = time.perf_counter()
        run = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, **options)
        seconds = time.perf_counter() - start
        assert run.returncode == 0, run
        if entrant.evidence:
            pattern = re.compile(entrant.evidence)
            with out.open(errors="replace") as lines:
                found = sum(1 for line in lines if pattern.search(line))
            assert found == entrant.lines, f"{found} lines, not {entrant.lines}, from {command}"
        return float(out.read_text().split()[-2]) if entrant.times_itself else seconds

    def peak_memory(self, command: Sequence[object]) -> int:
        """In kB, of the largest process that the command waits for."""
        self.seconds(Entrant(("/usr/bin/time", "-f", "%M", "-o", "peak", *command)))
        return int((self.ltrace.folder / "peak").read_text())
