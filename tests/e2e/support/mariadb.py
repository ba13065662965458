"""A MariaDB server of our own, on a unix socket."""

import getpass
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from .process import Process
from .tls import Listener


class MariaDB(NamedTuple):
    socket: Path  # the user is root, without a password
    process: Process


@contextmanager
def serve(tls: Listener | None = None) -> Iterator[MariaDB]:
    # Not below pytest's folder, as the path of a socket has at most 107 bytes.
    with tempfile.TemporaryDirectory(prefix="ltrace-mariadb-") as name:
        folder = Path(name)
        options = ["--no-defaults", f"--datadir={folder}/data", f"--tmpdir={folder}"]
        options += ["--innodb-log-file-size=4M", "--skip-networking"]
        install = ["mariadb-install-db", *options, "--auth-root-authentication-method=normal"]
        with Process([*install, "--force"], folder) as installer:
            assert installer.finish(120) == 0, installer
        options += [f"--socket={folder}/socket", f"--user={getpass.getuser()}"]
        if tls:
            options += ["--skip-networking=0", "--bind-address=127.0.0.1", f"--port={tls.port}"]
            options += [f"--ssl-cert={tls.certificate}", f"--ssl-key={tls.key}"]
            options += ["--require-secure-transport"]
        with Process(["/usr/sbin/mariadbd", *options], folder) as server:
            server.wait_for(lambda: "ready for connections" in server.stderr, "the server")
            yield MariaDB(folder / "socket", server)
