"""Random signatures: each value in the trace is the one that was passed, or is shown as unknown.
tests/soak/signatures tries more seeds."""

import pytest

from support.signatures import judge
from support.signatures.builds import BUILDS

SEED, FUNCTIONS = 1, 24
COMPILERS = "gcc", "clang", "g++", "clang++"
LEVELS = [f"{compiler}-O{level}" for compiler in COMPILERS for level in range(4)]


def check(ltrace, name):
    build = BUILDS[name]
    score = judge(ltrace, build.generate(SEED, FUNCTIONS), build.compiler, build.flags)
    assert not score.wrong, "\n".join(score.wrong)
    assert score.unknown_share("arguments", "results") < (0.5 if build.is_optimised else 0.15)


@pytest.mark.parametrize("name", [*LEVELS, "go", "rust-O0", "rust-O3"])
def test_no_value_is_wrong(plain_ltrace, name):
    check(plain_ltrace, name)


@pytest.mark.parametrize("name", ["gcc-O2", "clang++-O2", "rust-O3"])
def test_the_agent_reads_the_same_places(fast_ltrace, name):
    check(fast_ltrace, name)
