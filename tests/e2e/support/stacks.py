"""Compares application frames with the interpreter's own backtrace, which each program in
programs/stacks passes to rmdir."""

import json
from pathlib import Path

PROGRAMS = Path(__file__).parent.parent / "programs/stacks"
INTERPRETERS = {
    "python": "/usr/bin/python3",
    "ruby": "/usr/bin/ruby",
    "php": "/usr/bin/php",
    "perl": "/usr/bin/perl",
}
SCRIPTS = {"python": "stacks.py", "ruby": "stacks.rb", "php": "stacks.php", "perl": "stacks.pl"}
OPTIONS = ("-f", "-g", "-x", "rmdir", "-s", "4000", "-w", "40", "--format=json")
FEWEST_CALLS = 65


def calls_in(text: str, name: str) -> list[dict]:
    return [call for call in map(json.loads, text.splitlines()) if call.get("name") == name]


def differences(text: str, language: str) -> list[str]:
    """Of the trace of a program, made with OPTIONS."""
    calls = calls_in(text, "rmdir")
    found = [] if len(calls) >= FEWEST_CALLS else [f"only {len(calls)} calls"]
    for call in calls:
        own = call["args"][0].removeprefix("/no/")
        read = "|".join(
            "{function} {file} {line}".format(**frame)
            for frame in call.get("app_stack", ())
            if frame["language"] == language and not frame["file"].startswith("<internal:")
        )
        if read != own:
            found.append(f"its own {own}\n   read {read}")
    return found
