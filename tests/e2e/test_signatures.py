"""Random signatures: each value in the trace is the one that was passed, or is shown as unknown.
tests/soak/signatures tries more seeds."""

import pytest

from support import build
from support.signatures import judge
from support.signatures.builds import BUILDS

SEED, FUNCTIONS = 1, 24
COMPILERS = "gcc", "clang", "g++", "clang++"
LEVELS = [f"{compiler}-O{level}" for compiler in COMPILERS for level in range(4)]


def check(ltrace, name, seed=SEED, functions=FUNCTIONS):
    way = BUILDS[name]
    score = judge(ltrace, way.generate(seed, functions), way.compiler, way.flags)
    assert not score.wrong, "\n".join(score.wrong)
    return score


@pytest.mark.parametrize("name", [*LEVELS, "go", "rust-O0", "rust-O3"])
def test_no_value_is_wrong(plain_ltrace, name):
    score = check(plain_ltrace, name)
    most = 0.5 if BUILDS[name].is_optimised else 0.15
    assert score.unknown_share("arguments", "results") < most


@pytest.mark.parametrize("name", ["clang-O2", "clang32-O2", "g++-O1"])
@pytest.mark.parametrize("seed", [3, 4])
def test_more_programs_where_debug_information_misleads(plain_ltrace, name, seed):
    check(plain_ltrace, name, seed, functions=40)


@pytest.mark.parametrize("name", ["gcc-O2", "clang++-O2", "rust-O3"])
def test_the_agent_reads_the_same_places(fast_ltrace, name):
    assert check(fast_ltrace, name).unknown_share("arguments", "results") < 0.5


def test_go_results_that_go_on_in_registers_after_a_long_one(plain_ltrace):
    text = """package main
        type long struct { a, b, c, d []int }
        //go:noinline
        func pair() (long, int) { return long{}, 4242 }
        func main() { pair() }
    """
    program = build.program(build.source("pair.go", text.replace("  ", "")))
    result = plain_ltrace.run("-gx", "main.pair", program).trace.one("main.pair").result
    assert result == "?" or result.endswith(" 4242)")
