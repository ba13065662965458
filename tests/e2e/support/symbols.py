"""A program with a library of very many functions."""

import os
from pathlib import Path

from . import build

# In assembly, because a compiler would need a minute.
BODIES = {"x86_64": "push %rbx; mov ${0}, %eax; pop %rbx; ret", "aarch64": "mov w0, {0}; ret"}
FUNCTION = f"""
.globl f{{0}}; .type f{{0}}, %function; .p2align 4
f{{0}}: {BODIES[os.uname().machine]}; .size f{{0}}, . - f{{0}}"""


def many_symbols(count: int) -> tuple[Path, str]:
    """The command for programs/pauses.c, with the functions f0 and onwards in libmany.so."""
    text = "".join(map(FUNCTION.format, range(count))) + "\n"
    library = build.library(build.source("many.s", text), compiler="gcc", flags="-Wa,--noexecstack")
    program = build.program("pauses.c", libraries=[library], flags="-Wl,--no-as-needed")
    return program, str(count - 1)
