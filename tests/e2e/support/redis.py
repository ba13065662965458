"""A Redis server of our own, on a unix socket only."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from .process import Process

# Debian's redis-server is a link to this file, which goes by the name that it is given.
EXECUTABLE = "/usr/bin/redis-check-rdb"


class Redis(NamedTuple):
    socket: Path
    process: Process


@contextmanager
def serve() -> Iterator[Redis]:
    with tempfile.TemporaryDirectory(prefix="ltrace-redis-") as name:
        folder = Path(name)
        command = ["redis-server", "--port", 0, "--unixsocket", folder / "socket", "--save", ""]
        with Process(command, folder, executable=EXECUTABLE) as server:
            server.wait_for_output("[Rr]eady to accept connections")
            yield Redis(folder / "socket", server)
