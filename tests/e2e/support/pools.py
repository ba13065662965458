"""Debian's application servers, each with a pool of workers on a unix socket."""

import re
import socket
import struct
from dataclasses import dataclass
from pathlib import Path

from . import PROGRAMS
from .process import PATIENCE, Process, children
from .tracer import Tracer

WORKERS = 2
REQUESTS_PER_WORKER = 4  # then gunicorn and php-fpm replace it
APPLICATIONS = {
    name: PROGRAMS / "pools" / file
    for name, file in {"gunicorn": "shop.py", "puma": "shop.ru", "php-fpm": "shop.php"}.items()
}
FPM_SETTINGS = """[global]
error_log = /dev/stderr
[shop]
listen = {address}
pm = static
pm.max_children = {workers}
pm.max_requests = {requests}
"""


def _fastcgi_request(parameters: dict[str, str]) -> bytes:
    def record(kind: int, content: bytes = b"") -> bytes:
        return struct.pack(">BBHHxx", 1, kind, 1, len(content)) + content

    begin, parameter, stdin, responder, long_form = 1, 4, 5, 1, 1 << 31
    pairs = b"".join(
        struct.pack(">II", len(name) | long_form, len(value) | long_form) + name + value
        for name, value in ((name.encode(), value.encode()) for name, value in parameters.items())
    )
    start = record(begin, struct.pack(">H6x", responder))
    return start + record(parameter, pairs) + record(parameter) + record(stdin)


@dataclass
class Pool:
    name: str
    master: Process
    address: Path

    @property
    def slow_line(self) -> tuple[str, int]:
        file = APPLICATIONS[self.name]
        return str(file), file.read_text().partition("# slow")[0].count("\n") + 1

    def ask(self, milliseconds: int) -> socket.socket:
        """Sends a request that takes that long."""
        client = socket.socket(socket.AF_UNIX)
        client.settimeout(PATIENCE)
        client.connect(str(self.address))
        if self.name == "php-fpm":
            script = {"REQUEST_METHOD": "GET", "SCRIPT_FILENAME": str(APPLICATIONS[self.name])}
            client.sendall(_fastcgi_request({**script, "QUERY_STRING": str(milliseconds)}))
        else:
            client.sendall(f"GET /?{milliseconds} HTTP/1.0\r\n\r\n".encode())
        return client


def answering_worker(client: socket.socket) -> int:
    with client, client.makefile("rb") as stream:
        answer = stream.read()
    found = re.search(rb"worker (\d+)", answer)
    assert found, answer
    return int(found[1])


def start(ltrace: Tracer, name: str) -> Pool:
    address, application = ltrace.folder / "socket", APPLICATIONS[name]
    command: list[object]
    if name == "gunicorn":
        command = [name, f"--bind=unix:{address}", f"--chdir={application.parent}", "shop"]
        command += [f"--workers={WORKERS}", f"--max-requests={REQUESTS_PER_WORKER}"]
        ready, times = "Booting worker", WORKERS
    elif name == "puma":
        command = [name, f"--bind=unix://{address}", f"--workers={WORKERS}", "-t2:2", application]
        ready, times = "booted in", WORKERS
    else:
        settings = FPM_SETTINGS.format(
            address=address, workers=WORKERS, requests=REQUESTS_PER_WORKER
        )
        command = [max(Path("/usr/sbin").glob("php-fpm*")), "-n", "--nodaemonize"]
        command += ["--allow-to-run-as-root", "-y", ltrace.write("fpm.conf", settings)]
        ready, times = "ready to handle connections", 1
    master = ltrace.spawn(*command, env={"PYTHONDONTWRITEBYTECODE": "1"})
    master.wait_for(lambda: (master.stdout + master.stderr).count(ready) >= times, "its workers")
    pool = Pool(name, master, address)
    assert answering_worker(pool.ask(0)) in children(master.pid)
    return pool
