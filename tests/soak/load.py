"""A bounded load on a server, in which every answer is checked."""

import socket
import threading
from contextlib import closing
from pathlib import Path

import MySQLdb

from support.process import PATIENCE, wait_until

CLIENTS, REQUESTS_PER_CONNECTION, PAUSE = 3, 50, 0.002


def redis_requests(path: Path, client: int):
    """Yields after each request on one connection."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(PATIENCE)
        connection.connect(str(path))
        with connection.makefile("rb") as answers:
            for number in range(REQUESTS_PER_CONNECTION):
                connection.sendall(f"SET key{client} {number}\r\nINCR key{client}\r\n".encode())
                answer = answers.readline() + answers.readline()
                assert answer == f"+OK\r\n:{number + 1}\r\n".encode(), answer
                yield


def mariadb_requests(path: Path, client: int):
    options = {"unix_socket": str(path), "user": "root", "read_timeout": PATIENCE}
    with closing(MySQLdb.connect(autocommit=True, **options)) as connection:
        cursor = connection.cursor()
        cursor.execute("CREATE DATABASE IF NOT EXISTS soak")
        table = f"soak.client{client}"
        cursor.execute(f"CREATE TABLE IF NOT EXISTS {table} (id int PRIMARY KEY, value int)")
        for number in range(REQUESTS_PER_CONNECTION):
            cursor.execute(f"REPLACE INTO {table} VALUES (1, {number})")
            cursor.execute(f"SELECT value + 1 FROM {table}")
            answer = cursor.fetchall()
            assert answer == ((number + 1,),), answer
            yield


class Load:
    def __init__(self, path: Path, requests) -> None:
        self.served = [0] * CLIENTS
        self._errors: list[Exception] = []
        self._stop = threading.Event()
        self._threads = [
            threading.Thread(target=self._work, args=(path, requests, client), daemon=True)
            for client in range(CLIENTS)
        ]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_) -> None:
        self._stop.set()
        for thread in self._threads:
            thread.join(PATIENCE)

    def check_progress(self) -> None:
        def each_was_served() -> bool:
            assert not self._errors, f"a request failed: {self._errors[0]!r}"
            return all(now > then + 1 for now, then in zip(self.served, before, strict=True))

        before = list(self.served)
        wait_until(each_was_served, "answers to every client")

    def _work(self, path: Path, requests, client: int) -> None:
        try:
            while True:
                for _ in requests(path, client):
                    self.served[client] += 1
                    if self._stop.wait(PAUSE):
                        return
        except (AssertionError, OSError, MySQLdb.Error) as error:
            self._errors.append(error)
