"""The built-in USDT probes against the notes in the programs."""

import builtin
import pytest

from support import usdt

# Each version has one set of a pair: Python up to 3.11 or later, PostgreSQL up to 15 or later.
PYTHON = {"function__entry", "function__return", "line"}, set()
POSTGRESQL = (
    {"buffer__write__dirty__start", "buffer__write__dirty__done"},
    {"buffer__extend__start", "buffer__extend__done"},
)
BY_VERSION = {"python": PYTHON, "postgresql": POSTGRESQL}

# The first two have lost an argument, and show plain numbers. The last argument of the others is a
# count of bytes that still fits in an int.
POSTGRESQL_17 = {
    "postgresql:buffer__read__start": [4] * 6,
    "postgresql:buffer__read__done": [4] * 7,
    "postgresql:smgr__md__read__done": [4] * 7 + [8],
    "postgresql:smgr__md__write__done": [4] * 7 + [8],
}


@pytest.mark.parametrize("provider", ["ruby", "python", "php", "postgresql"])
def test_names_and_sizes(provider):
    real = usdt.probes(provider)
    if not real and provider in ("ruby", "php"):
        pytest.skip("built without probes")
    ours = {
        name: [parameter["type"]["size"] for parameter in entry["parameters"]]
        for name, entry in builtin.parsed("x86_64").items()
        if name.startswith(f"{provider}:")
    }
    absent = {name.split(":")[1] for name in ours.keys() - real.keys()}
    assert absent in BY_VERSION.get(provider, [set()])
    if "postgresql:buffer__extend__start" in real:
        ours |= POSTGRESQL_17
    assert {name: ours.get(name) for name in real} == real
