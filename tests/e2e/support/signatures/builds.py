"""The compilers and options that signatures are tried with."""

import os
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from . import Program, golang, native, rust

MACHINE = os.uname().machine


class Build(NamedTuple):
    generate: Callable[[int, int], Program]  # from a seed and a number of functions
    compiler: str
    flags: str
    is_optimised: bool


def native_build(compiler: str, level: int) -> Build:
    is_cxx = "++" in compiler
    machine = "i386" if compiler.endswith("32") else MACHINE
    generate = partial(native.generate, is_cxx=is_cxx, machine=machine)
    return Build(generate, compiler, f"-g -O{level} -w" + " -std=c++17" * is_cxx, level > 0)


BUILDS = {
    **{
        f"{compiler}-O{level}": native_build(compiler, level)
        for compiler in ("gcc", "clang", "g++", "clang++", "gcc32", "clang32")
        for level in range(4)
    },
    "go": Build(golang.generate, "go", "", True),
    "go-N": Build(golang.generate, "go", "-gcflags=-N", False),
    "rust-O0": Build(rust.generate, "rustc-debug", "", False),
    "rust-O3": Build(rust.generate, "rustc-debug", "-Copt-level=3", True),
}
