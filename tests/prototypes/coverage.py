#!/usr/bin/env python3
"""Prints how many of the libc function imports of a folder's programs have a built-in prototype.

Each import counts once for each program that has it. Links to a program do not count again.
"""

import argparse
import subprocess
from collections import Counter
from pathlib import Path

import builtin


def symbols(option, paths, kinds):
    """The dynamic symbols of these nm kinds, without versions."""
    listing = subprocess.run(
        ["nm", "--dynamic", "--portability", option, *paths],
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    rows = [line.split() for line in listing.splitlines()]
    return [row[0].partition("@")[0] for row in rows if len(row) > 1 and row[1] in kinds]


def programs(folder):
    found = {}
    for path in sorted(folder.iterdir()):
        if path.is_file() and not path.is_symlink():
            try:
                with path.open("rb") as file:
                    if file.read(4) == b"\x7fELF":
                        found[path.stat().st_ino] = path
            except PermissionError:
                continue
    return list(found.values())


def measure(folder):
    """Returns the number of imports, and a Counter of those without a prototype."""
    libc = subprocess.check_output(["gcc", "-print-file-name=libc.so.6"], text=True).strip()
    exported = set(symbols("--defined-only", [libc], {"T", "W", "i"}))
    undefined = symbols("--undefined-only", programs(folder), {"U", "w"})
    imports = [name for name in undefined if name in exported]
    known = builtin.names("x86_64")
    return len(imports), Counter(name for name in imports if name not in known)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path("/usr/bin"))
    folder = parser.parse_args().folder
    if not folder.is_dir() or not programs(folder):
        parser.error(f"{folder} is not a folder with ELF programs")
    total, missed = measure(folder)
    if not total:
        parser.error(f"the programs in {folder} import nothing from libc")
    covered = total - missed.total()
    print(f"{len(builtin.functions('x86_64'))} built-in functions")
    print(f"{covered} of {total} imports covered: {covered / total:.2%}")
    for name, count in missed.most_common(20):
        print(f"{count:6} {name}")


if __name__ == "__main__":
    main()
