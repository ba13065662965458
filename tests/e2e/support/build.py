"""Builds test programs on first use. Every compiler and its flags are named here alone.

A source is a name in tests/e2e/programs, or an absolute path. Each result has a folder of its
own, beside copies of the libraries that it links, so a copy of that folder runs anywhere.
"""

import fcntl
import hashlib
import os
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from . import PROGRAMS, ROOT

# An emulated machine has its programs built by its host, and keeps them apart.
CACHE = Path(os.environ.get("LTRACE_PROGRAMS", ROOT / "build/test-programs"))
SHELL = os.environ.get("LTRACE_PROGRAMS_SHELL", "sh")
C_FLAGS = "-O2 -D_GNU_SOURCE -Wall -Wextra -Werror -pthread"
COMPILERS = {
    "gcc": f"gcc {C_FLAGS}",
    "g++": f"g++ {C_FLAGS}",
    "clang": f"clang {C_FLAGS}",
    "clang++": f"clang++ {C_FLAGS}",
    "clang32": f"clang -m32 {C_FLAGS}",
    "musl": f"musl-gcc {C_FLAGS}",
    "gcc32": f"gcc -m32 {C_FLAGS}",
    "g++32": f"g++ -m32 {C_FLAGS}",
    "rustc": "rustc -O",
    "rustc-debug": "rustc -g",
    "go": "go build",
}
COMPILER_BY_SUFFIX = {".c": "gcc", ".cc": "g++", ".rs": "rustc", ".go": "go"}
LOADERS = {"x86_64": "/lib64/ld-linux-x86-64.so.2", "aarch64": "/lib/ld-linux-aarch64.so.1"}
LOADER = LOADERS[os.uname().machine]


def program(
    *sources: str | Path,
    flags: str = "",
    libraries: Sequence[Path] = (),
    compiler: str | None = None,
    name: str | None = None,
    then: str = "",
) -> Path:
    """Returns the executable. `then` is a shell command to run on it, as $OUT, in its folder."""
    paths = [PROGRAMS / source for source in sources]
    compiler = compiler or COMPILER_BY_SUFFIX[paths[0].suffix]
    name = name or paths[0].stem
    script = f"OUT={shlex.quote(name)}\n{_command(compiler, paths, flags, libraries)}\n{then}"
    return _make(script, paths, libraries) / name


def library(*sources: str | Path, flags: str = "", name: str | None = None, **options) -> Path:
    """Like program(). The name, libSOURCE.so unless given, is also the SONAME."""
    name = name or f"lib{Path(sources[0]).stem}.so"
    flags = f"-shared -fPIC -Wl,-soname,{name} {flags}"
    return program(*sources, flags=flags, name=name, **options)


def source(name: str, text: str) -> Path:
    """Stores generated source code."""
    path = CACHE / f"source-{hashlib.sha256(text.encode()).hexdigest()[:16]}" / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(f".{os.getpid()}")
        draft.write_text(text)
        draft.rename(path)
    return path


def _command(compiler: str, sources: list[Path], flags: str, libraries: Sequence[Path]) -> str:
    inputs = shlex.join(map(str, sources))
    link = [f"-l:{library.name}" for library in libraries]
    link += ["-L.", "-Wl,-rpath,$ORIGIN"] if libraries else []
    if compiler == "go":
        linker = shlex.quote(" ".join(link)) + '" -L$PWD"'
        cache = shlex.quote(str(CACHE / "go"))
        return f'GOCACHE={cache} CGO_LDFLAGS={linker} {COMPILERS["go"]} {flags} -o "$OUT" {inputs}'
    if compiler == "rustc":
        link = [f"-Clink-arg={word}" for word in link]
    return f'{COMPILERS[compiler]} -o "$OUT" {inputs} {flags} {shlex.join(link)}'


def _make(script: str, sources: list[Path], libraries: Sequence[Path]) -> Path:
    digest = hashlib.sha256(script.encode())
    for path in (*sources, *libraries, *sorted(PROGRAMS.glob("*.h"))):
        digest.update(path.read_bytes())
    folder = CACHE / digest.hexdigest()[:16]
    CACHE.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.with_suffix(".done").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            for library in libraries:
                shutil.copytree(library.parent, folder, dirs_exist_ok=True)
            built = subprocess.run(
                [SHELL, "-ec", script], cwd=folder, capture_output=True, text=True, timeout=300
            )
            assert built.returncode == 0, f"cannot build:\n{script}\n{built.stderr[:5000]}"
            folder.with_suffix(".done").touch()
    return folder
