"""Child processes that cannot outlive their test, and what /proc says about them."""

import ctypes
import os
import re
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

# Seconds for any one step; reached only when a test fails.
PATIENCE = int(os.environ.get("LTRACE_PATIENCE", "30"))
LIBC = ctypes.CDLL(None)
PR_SET_PTRACER, PR_SET_PTRACER_ANY = 0x59616D61, ctypes.c_long(-1)


def wait_until(condition: Callable[[], object], what: str, timeout: float = PATIENCE):
    """Returns the first true value of condition()."""
    deadline, pause = time.monotonic() + timeout, 0.001
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {what}"
        time.sleep(pause)
        pause = min(2 * pause, 0.02)
    return value


def read_text(path: str | Path) -> str:
    """Empty if the file, or its process, is gone."""
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path(path).read_bytes().decode(errors="replace")
    return ""


def status_field(tid: int, name: str) -> str:
    """The first word of a line of /proc/TID/status; empty if the thread is gone."""
    found = re.search(rf"^{name}:\s*(\S+)", read_text(f"/proc/{tid}/status"), re.MULTILINE)
    return found[1] if found else ""


def threads(pid: int) -> list[int]:
    with suppress(FileNotFoundError, ProcessLookupError):
        return [int(name) for name in os.listdir(f"/proc/{pid}/task")]
    return []


def children(pid: int) -> list[int]:
    parents = {other: _stat(other)[1:2] for other in _all_processes()}
    return [other for other, parent in parents.items() if parent == [str(pid)]]


def tracer_of(pid: int) -> int:
    """The process that traces the thread, or 0."""
    thread = int(status_field(pid, "TracerPid") or 0)
    return thread and int(status_field(thread, "Tgid") or 0)


def is_traced(pid: int) -> bool:
    return any(tracer_of(tid) for tid in threads(pid))


def code_of(pid: int) -> dict[int, bytes]:
    """Executable memory that comes from files, by page, so that a split mapping is no change."""
    pages, size = {}, os.sysconf("SC_PAGESIZE")
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for line in read_text(f"/proc/{pid}/maps").splitlines():
            span, permissions, *_, path = line.split(maxsplit=5)
            if "x" in permissions and re.match("/(?!memfd:|dev/zero)", path):
                start, end = (int(bound, 16) for bound in span.split("-"))
                for address in range(start, end, size):
                    pages[address] = os.pread(memory.fileno(), size, address)
    return pages


def unshare(*options: str) -> list[str]:
    """The start of a command that runs as root in new namespaces."""
    return ["unshare", *(["--map-root-user"] if os.geteuid() else []), *options]


def _all_processes() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def _stat(pid: int) -> list[str]:
    """State, parent, group, session and so on."""
    return read_text(f"/proc/{pid}/stat").rpartition(")")[2].split()


def _session_of(pid: int) -> int:
    with suppress(ProcessLookupError):
        return os.getsid(pid)
    return 0


def prepare_child() -> None:
    """Undoes what nohup or a shell's "&" did to us, and lets a sibling attach despite Yama."""
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP:
        signal.signal(number, signal.SIG_DFL)
    LIBC.prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0)


class Process:
    """A command in a session of its own, all of which is killed by close().

    Its input is a pipe and its outputs are files, unless `options` for Popen say otherwise.
    """

    def __init__(self, command: Sequence[object], folder: Path, **options) -> None:
        self.command = [str(word) for word in command]
        self._files = Path(tempfile.mkdtemp(dir=folder, prefix="process-"))
        with open(self._files / "out", "ab") as out, open(self._files / "err", "ab") as err:
            streams = {"stdin": subprocess.PIPE, "stdout": out, "stderr": err, "cwd": folder}
            defaults = {"bufsize": 0, "preexec_fn": prepare_child, **streams}
            self.popen = subprocess.Popen(
                self.command, start_new_session=True, **defaults | options
            )
        self.pid = self.popen.pid

    def __enter__(self):
        return self

    def __exit__(self, *_) -> None:
        self.close()

    def __repr__(self) -> str:
        return (
            f"<{shlex.join(self.command)}: status {self.status}, "
            f"stdout ends {self.stdout[-300:]!r}, stderr ends {self.stderr[-600:]!r}>"
        )

    @property
    def stdout(self) -> str:
        return read_text(self._files / "out")

    @property
    def stderr(self) -> str:
        return read_text(self._files / "err")

    @property
    def status(self) -> int | None:
        """None while it runs, and minus the signal if one killed it."""
        return self.popen.poll()

    def send(self, text: str) -> None:
        self.popen.stdin.write(text.encode())

    def signal(self, number: int) -> None:
        self.popen.send_signal(number)

    def wait_for(self, condition: Callable[[], object], what: str, timeout: float = PATIENCE):
        """Like wait_until(), but fails at once when the process ends."""
        value = None
        with suppress(AssertionError):
            value = wait_until(lambda: condition() or self.status is not None, what, timeout)
        if not value or self.status is not None:
            value = condition()
        assert value, f"waited in vain for {what}: {self}"
        return value

    def wait_for_output(self, pattern: str) -> re.Match[str]:
        return self.wait_for(lambda: re.search(pattern, self.stdout, re.MULTILINE), repr(pattern))

    def wait(self, timeout: float = PATIENCE) -> int:
        self.wait_for(lambda: self.status is not None, "the end", timeout)
        return self.status

    def finish(self, timeout: float = PATIENCE) -> int:
        """Closes its input, and waits."""
        if self.popen.stdin:
            self.popen.stdin.close()
        return self.wait(timeout)

    def session(self) -> list[int]:
        """The living processes that came from this one, itself included."""
        ours = [pid for pid in _all_processes() if _session_of(pid) == self.pid]
        return [pid for pid in ours if _stat(pid)[:1] not in ([], ["Z"]) or len(threads(pid)) > 1]

    def close(self) -> None:
        def all_gone() -> bool:
            living = self.session()
            for pid in living:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            return not living

        wait_until(all_gone, f"the session of {self.command[0]} to end")
        with suppress(subprocess.TimeoutExpired):  # its tracer may still hold the zombie
            self.popen.wait(0.1)
        for stream in self.popen.stdin, self.popen.stdout, self.popen.stderr:
            if stream:
                stream.close()
