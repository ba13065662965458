"""What a run of the fast engine says of itself, with -D20."""

import re

from .tracer import Run

DEBUG = "-D20"


def on_trampolines(run: Run) -> int:
    """How many of the functions that were called."""
    return int(re.search(r"(\d+) called functions ran on trampolines", run.stderr)[1])


def fallbacks(run: Run) -> list[str]:
    return re.findall(r"^ltrace: --fast: (.*)", run.stderr, re.MULTILINE)


def check_no_fallback(run: Run) -> None:
    assert on_trampolines(run) and not fallbacks(run), run
