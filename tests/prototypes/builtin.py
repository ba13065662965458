"""The built-in prototypes: their names from the files, their meaning from the product's parser."""

import functools
import json
import os
import re
import shlex
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# tests/run-aarch64 sets this to the command that runs a program of its build.
EMULATOR = shlex.split(os.environ.get("LTRACE_AARCH64_EMULATOR", ""))
ABIS = ("aarch64",) if EMULATOR else ("x86_64", "i386")

# The name of a function is the last word before a parenthesis that is not inside another.
INNERMOST = re.compile(r"\([^()]*\)")
NAME = re.compile(r"([\w:.$]+)\0;$")


def files(abi):
    (own,) = ROOT.glob(f"sysdeps/linux/*/prototypes/{abi}.conf")
    return [*sorted(ROOT.glob("etc/prototypes/*.conf")), own]


def names_in(path):
    """The functions, system calls and probes of one file, aliases included."""
    for item in re.sub(r"\n +", " ", path.read_text()).splitlines():
        if item.startswith("alias "):
            yield item.split()[1]
        elif item and not item.startswith(("#", "typedef ", "group ")):
            flat = item
            while INNERMOST.search(flat):
                flat = INNERMOST.sub("\0", flat)
            yield NAME.search(flat)[1]


@functools.cache
def names(abi):
    """Maps each name to the stem of the file that defines it."""
    return {name: path.stem for path in files(abi) for name in names_in(path)}


def functions(abi):
    return [name for name in names(abi) if not name.startswith("SYS_") and ":" not in name]


@functools.cache
def parsed(abi):
    """Maps each name to its prototype, as dump.c prints it."""
    build = ROOT / os.environ.get("LTRACE_BUILD", "build")
    dump = subprocess.run(
        [*EMULATOR, build / "tests/prototypes/prototype_dump", abi],
        input="\n".join(names(abi)),
        env={"HOME": "/nonexistent"},
        capture_output=True,
        text=True,
        timeout=60,
        check=False,
    )
    assert dump.returncode == 0 and not dump.stderr, dump.stderr
    return {entry["name"]: entry for entry in map(json.loads, dump.stdout.splitlines())}
