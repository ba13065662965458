"""What a server of our own needs to listen with TLS on loopback."""

import socket
import subprocess
from pathlib import Path
from typing import NamedTuple


class Listener(NamedTuple):
    port: int
    certificate: Path
    key: Path


def listener(folder: Path) -> Listener:
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key"
    make += " -out certificate -subj /CN=127.0.0.1 -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(make.split(), cwd=folder, check=True, capture_output=True, timeout=60)
    with socket.create_server(("127.0.0.1", 0)) as free:
        return Listener(free.getsockname()[1], folder / "certificate", folder / "key")
