"""programs/boat.c and its library, whose few calls let a test compare a whole trace."""

from pathlib import Path

from . import PROGRAMS, build
from .tracer import Tracer

SAIL = "libsail.so.1.4"
EXITED = "+++ exited (status 0) +++"
PROTOTYPES = ("-F", PROGRAMS / "boat.conf")


def program(flags: str = "") -> Path:
    flags = f"-O0 {flags}"
    library = build.library("sail.c", name=SAIL, flags=flags)
    return build.program("boat.c", libraries=[library], flags=flags)


def lines(ltrace: Tracer, *options: object, **keywords) -> list[str]:
    """The trace, not aligned, and without its last line."""
    *rest, last = ltrace.run(*PROTOTYPES, "-a0", *options, program(), **keywords).lines
    assert last.endswith(EXITED), [*rest, last]
    return rest
