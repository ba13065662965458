"""Judges a trace of a program that uses programs/marks.h."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path

from . import PROGRAMS, build
from .trace import Trace
from .tracer import Run

PROTOTYPES = ("-F", PROGRAMS / "marks.conf")
IMPORTS = (*PROTOTYPES, "-e", "mark*")
ENTRIES = (*PROTOTYPES, "-L", "-x", "mark*")
SELECTIONS = {"imports": IMPORTS, "entries": ENTRIES}


def marks_library(compiler: str = "gcc") -> Path:
    return build.library("marks.c", compiler=compiler, flags="-fexceptions")


def marked(source: str, compiler: str | None = None, **options) -> Path:
    """Builds a program that is linked with libmarks.so."""
    kind = {"musl": "musl", "gcc32": "gcc32", "g++32": "gcc32"}.get(compiler, "gcc")
    return build.program(source, compiler=compiler, libraries=[marks_library(kind)], **options)


def check_results(trace: Trace) -> None:
    """Every line is well formed, and every return carries the result of its own call."""
    assert not trace.unparsed
    for call in trace.calls + trace.orphans:
        if call.name.startswith("mark") and call.result is not None:
            assert int(call.result) == 5 * _numbers(call.arguments)[-1] + 2, call


def check(run: Run, visible: Callable[[int], bool] = lambda x: True) -> Trace:
    """The program ended well, and the trace shows each call of its ledger once, and no other."""
    assert run.stdout.endswith("done\n") and "FAILED" not in run.stdout, run
    trace = run.trace
    check_results(trace)
    ledger = defaultdict(lambda: defaultdict(set))
    for fate, name, first, end in re.findall(r"^ledger (\w+) (\w+) (\S+) (\S+)$", run.stdout, re.M):
        ledger[name][fate].update(filter(visible, range(int(first), int(end))))
    assert ledger, run
    for name, fates in ledger.items():
        ends = [call for call in trace.calls + trace.orphans if call.result and call.name == name]
        entered = Counter(_numbers(call.arguments)[0] for call in trace.named(name))
        returned = Counter(_numbers(call.arguments)[-1] for call in ends)
        certain = fates["returned"] | fates["abandoned"] | fates["entered"]
        assert set(entered) - fates["either"] == certain, f"calls of {name}: {run}"
        assert set(returned) - fates["either"] - fates["entered"] == fates["returned"], name
        assert max([*entered.values(), *returned.values(), 1]) == 1, f"{name} is shown twice"
    return trace


def _numbers(arguments: str) -> list[int]:
    return [int(number) for number in re.findall(r"-?\d+", arguments)]
