"""A pseudo-terminal to run a command on."""

import fcntl
import io
import os
import pty
import re
import select
import termios
from contextlib import suppress

from .process import prepare_child, wait_until

COLOUR = re.compile(r"\x1b\[[\d;]*m")


class Terminal:
    """Runs a command with a new terminal as its controlling one."""

    def __init__(self, start, *arguments, columns=80, env=None):
        master, slave = pty.openpty()
        self.master = io.FileIO(master, "r+")
        termios.tcsetwinsize(slave, (24, columns))
        self._seen = b""
        streams = {"stdin": slave, "stdout": slave, "stderr": slave}
        self.process = start(
            *arguments, env={"TERM": "xterm", **(env or {})}, preexec_fn=self._control, **streams
        )
        os.close(slave)

    @staticmethod
    def _control():
        prepare_child()
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)

    def raw(self):
        with suppress(OSError):  # EIO, once nobody has it open
            while select.select([self.master], [], [], 0)[0]:
                self._seen += self.master.read(65536)
        return self._seen.decode().replace("\r\n", "\n")

    def text(self):
        return COLOUR.sub("", self.raw())

    def type(self, keys):
        self.master.write(keys.encode())

    def expect(self, pattern):
        with suppress(AssertionError):
            wait_until(lambda: re.search(pattern, self.text()), pattern)
        found = re.search(pattern, self.text())
        assert found, f"no {pattern!r} in {self.text()[-1000:]!r}"
        return found

    def finish(self):
        wait_until(lambda: (self.raw(), self.process.status is not None)[1], "the end")
        return self.text()
