"""The built-in USDT probes against the notes in the programs."""

import re
from pathlib import Path

import builtin
import pytest
import reference

NOTE = re.compile(r"Provider: (\S+)\s+Name: (\S+)\s+Location: .*\s+Arguments:(.*)")


def interpreter(provider):
    if provider == "postgresql":
        return min(Path("/usr/lib/postgresql").glob("*/bin/postgres"))
    if provider == "ruby":
        libraries = reference.run(["ldd", "/usr/bin/ruby"]).stdout
        return re.search(r"=> (\S*libruby\S*)", libraries)[1]
    return {"python": "/usr/bin/python3", "php": "/usr/bin/php"}[provider]


@pytest.mark.parametrize("provider", ["ruby", "python", "php", "postgresql"])
def test_names_and_sizes(provider):
    # A site that passes a constant records it as an int, so the widest site tells the type.
    real = {}
    notes = reference.run(["readelf", "--notes", interpreter(provider)]).stdout
    for owner, name, arguments in NOTE.findall(notes):
        sizes = [int(size) for size in re.findall(r"(\d+)@", arguments)]
        earlier = real.get(f"{owner}:{name}", sizes)
        real[f"{owner}:{name}"] = list(map(max, sizes, earlier))
    ours = {
        name: [parameter["type"]["size"] for parameter in entry["parameters"]]
        for name, entry in builtin.parsed("x86_64").items()
        if name.startswith(f"{provider}:")
    }
    assert real
    assert ours == real
