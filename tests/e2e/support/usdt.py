"""The USDT probes that this system's interpreters and servers were built with."""

import functools
import re
import subprocess
from pathlib import Path

NOTE = re.compile(r"Provider: (\S+)\s+Name: (\S+)\s+Location: .*\s+Arguments:(.*)")


def _output(*command: str | Path) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=60).stdout


def _file_of(provider: str) -> str | Path:
    if provider == "postgresql":
        return min(Path("/usr/lib/postgresql").glob("*/bin/postgres"))
    if provider == "ruby":
        return re.search(r"=> (\S*libruby\S*)", _output("ldd", "/usr/bin/ruby"))[1]
    return {"python": "/usr/bin/python3", "php": "/usr/bin/php"}[provider]


@functools.cache
def probes(provider: str) -> dict[str, list[int]]:
    """The sizes of each probe's arguments. Debian 13 builds Ruby and PHP without any."""
    found = {}
    for owner, name, arguments in NOTE.findall(_output("readelf", "--notes", _file_of(provider))):
        sizes = [int(size) for size in re.findall(r"(\d+)@", arguments)]
        # A site that passes a constant records it as an int, so the widest site tells the type.
        found[f"{owner}:{name}"] = list(map(max, sizes, found.get(f"{owner}:{name}", sizes)))
    return found
