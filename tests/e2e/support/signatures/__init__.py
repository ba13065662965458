"""Programs with random signatures, and the comparison of their traces with what they passed."""

import json
import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from support import build

VOID = "<void>"
ADDRESS = object()  # any that is not null


class Value(NamedTuple):
    code: str
    shown: Any  # in JSON


class Call(NamedTuple):
    function: str  # f and a number
    arguments: list
    result: Any


class Program(NamedTuple):
    file: str
    text: str
    calls: list[Call]
    selection: str  # for -x


@dataclass
class Score:
    """Counts scalars: each field and element is one."""

    counts: Counter = field(default_factory=Counter)
    wrong: list[str] = field(default_factory=list)

    def unknown_share(self, *places: str) -> float:
        unknown = sum(self.counts[place, "unknown"] for place in places)
        return unknown / max(unknown + sum(self.counts[place, "right"] for place in places), 1)

    def compare(self, place: str, passed, shown) -> bool:
        if isinstance(shown, dict) and shown.get("unknown"):
            self.counts[place, "unknown"] += scalars(passed)
            return True
        if isinstance(passed, dict):
            return (
                isinstance(shown, dict)
                and shown.get("variant") == passed["variant"]
                and self.compare(place, passed["fields"], shown["fields"])
            )
        if isinstance(passed, list):
            return (
                isinstance(shown, list)
                and len(shown) == len(passed)
                and all(self.compare(place, *pair) for pair in zip(passed, shown, strict=True))
            )
        self.counts[place, "right"] += 1
        if passed is ADDRESS:
            return isinstance(shown, str) and shown.startswith("0x")
        return passed == shown and isinstance(passed, bool) == isinstance(shown, bool)

    def add(self, call: Call, row: dict) -> None:
        missing = [{"unknown": True}] * (len(call.arguments) - len(row["args"]))
        pairs = zip(call.arguments, row["args"] + missing, strict=True)
        faults = [
            f"p{index} is {passed}, not {shown}"
            for index, (passed, shown) in enumerate(pairs)
            if not self.compare("arguments", passed, shown)
        ]
        result = row.get("result", VOID)
        if (call.result, result) != (VOID, VOID) and not self.compare(
            "results", call.result, result
        ):
            faults.append(f"the result is {call.result}, not {result}")
        if faults:
            self.wrong.append(f"{call.function}: {'; '.join(faults)}")


def scalars(value) -> int:
    if isinstance(value, dict):
        return max(scalars(value["fields"]), 1)
    return sum(map(scalars, value)) if isinstance(value, list) else 1


def integer(random, bits: int, is_signed: bool) -> int:
    lowest = -(1 << bits - 1) + 1 if is_signed else 0
    highest = (1 << bits - is_signed) - 1
    if random.random() < 0.3:
        return random.randint(max(lowest, -99), min(highest, 99))
    return random.randint(lowest, highest)


def real(random) -> float:
    """Exact in every format, and short in decimal."""
    return random.randint(-9999, 9999) / 4


def word(random) -> str:
    return "".join(random.choices("abcdefghijklmnopqrstuvwxyz", k=random.choice([0, 3, 9, 25])))


def judge(ltrace, program: Program, compiler: str, flags: str) -> Score:
    path = build.program(build.source(program.file, program.text), compiler=compiler, flags=flags)
    options = ("-gbC", "-A99", "--format=json", "-x", program.selection)
    rows = [json.loads(line) for line in ltrace.run(*options, path, log=True).lines]
    rows = [row for row in rows if row["type"] == "call"]
    rows.sort(key=lambda row: row["time_ns"])
    names = [re.search(r"\bf\d+", row["name"])[0] for row in rows]
    assert names == [call.function for call in program.calls], path
    score = Score()
    for call, row in zip(program.calls, rows, strict=True):
        score.add(call, row)
    score.wrong = [f"{path}: {line}" for line in score.wrong]
    return score
