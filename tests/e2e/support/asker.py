"""programs/asker.c and its library, for tests of what is made of a trace."""

import json
import re
from pathlib import Path

from . import PROGRAMS, build
from .process import Process, is_traced, wait_until
from .tracer import Tracer

PROTOTYPES = ("-F", PROGRAMS / "oracle.conf")
CALLS = (*PROTOTYPES, "-l", "liboracle.so")
ROW = re.compile(r" *([\d.]+) +([\d.]+) +(\d+) +(\d+) (.*)")


def program() -> Path:
    library = build.library("oracle.c", flags="-O0 -g")
    return build.program("asker.c", libraries=[library], flags="-O0 -g")


def rows(text: str) -> dict[str, tuple[float, int]]:
    """Seconds and calls, by what follows them, in the order of the table."""
    found = (ROW.fullmatch(line) for line in text.splitlines())
    return {row[5]: (float(row[2]), int(row[4])) for row in found if row}


def counts(text: str) -> dict[str, int]:
    return {name: calls for name, (_, calls) in rows(text).items()}


def objects(text: str) -> list[dict]:
    return [json.loads(line) for line in text.split("\n")[:-1]]


def start_endless(ltrace: Tracer) -> Process:
    process = ltrace.spawn(program(), "endless")
    process.wait_for_output("round")
    return process


def await_rounds(process: Process, count: int = 3) -> None:
    goal = process.stdout.count("\n") + count
    process.wait_for(lambda: process.stdout.count("\n") >= goal, "more rounds")


def check_released(process: Process) -> None:
    wait_until(lambda: not is_traced(process.pid), "the tracer to let go")
    await_rounds(process)
