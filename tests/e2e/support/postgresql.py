"""A PostgreSQL server of our own, on a unix socket."""

import os
import shutil
import signal
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .process import Process
from .tls import Listener


@contextmanager
def serve(tls: Listener | None = None) -> Iterator[Path]:
    """Gives the folder of the socket, which has the usual name. The user is postgres."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    as_nobody = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
    as_user = [] if os.geteuid() else as_nobody
    with tempfile.TemporaryDirectory(prefix="ltrace-postgresql-") as name:
        folder = Path(name)
        options = ["-D", "data", "-k", folder, "-F", "-h", ""]
        if tls:
            options += ["-h", "127.0.0.1", "-p", tls.port, "-l"]
            options += [f"--ssl_cert_file={shutil.copy(tls.certificate, folder)}"]
            options += [f"--ssl_key_file={shutil.copy(tls.key, folder)}"]
        for path in (folder, *folder.iterdir()) if as_user else ():
            shutil.chown(path, "nobody")
        install = [programs / "initdb", "-D", "data", "-A", "trust", "-U", "postgres", "--no-sync"]
        with Process([*as_user, *install, "--locale=C", "-E", "UTF8"], folder) as installer:
            assert installer.finish(120) == 0, installer
        with Process([*as_user, programs / "postgres", *options], folder) as server:
            server.wait_for(lambda: "ready to accept connections" in server.stderr, "the server")
            if tls:
                (folder / ".s.PGSQL.5432").symlink_to(f".s.PGSQL.{tls.port}")
            yield folder
            server.signal(signal.SIGQUIT)  # so that it gives back its shared memory
            server.wait()
