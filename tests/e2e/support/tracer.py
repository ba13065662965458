"""Runs the tracer under test."""

import os
import signal
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from . import BUILD
from .process import PATIENCE, Process, read_text, status_field, threads, tracer_of
from .trace import Trace


class Run(Process):
    """One run of the tracer. Its trace is in the file `log`, or else on stderr."""

    log: Path | None = None

    @property
    def text(self) -> str:
        return read_text(self.log) if self.log else self.stderr

    @property
    def trace(self) -> Trace:
        return Trace(self.text)

    @property
    def lines(self) -> list[str]:
        return self.text.splitlines()

    def lines_after_fallback(self, expected: bool) -> list[str]:
        """The lines after the one that says that --fast cannot take the program, if it is due."""
        lines = self.lines
        assert lines[0].startswith("ltrace: --fast: all functions of ") == expected, self
        return lines[expected:]

    def wait_for_trace(self, text: str, count: int = 1) -> None:
        self.wait_for(lambda: self.text.count(text) >= count, f"{text!r} in the trace")

    def detach(self, number: int = signal.SIGINT) -> Trace:
        self.signal(number)
        self.wait()
        return self.trace


class Tracer:
    """Everything runs in `folder`, which is also $HOME, and ends with close().

    Arguments may be paths or numbers. `options` are `env`, which adds to a small fixed
    environment, `wrapper`, a command to run the tracer under, and those of Popen.
    """

    def __init__(self, folder: Path, engine: Sequence[str] = (), path: Path = BUILD / "ltrace"):
        self.folder, self.engine, self.path = folder, tuple(engine), path
        self._processes = ExitStack()
        self._logs = 0
        sanitizer = f"log_path={folder}/sanitizer:print_stacktrace=1"
        self.environment = {
            "PATH": f"{os.environ.get('PATH', os.defpath)}:/usr/sbin",
            "HOME": str(folder),
            "LC_ALL": "C.UTF-8",
            "TZ": "UTC",
            "ASAN_OPTIONS": sanitizer,
            "UBSAN_OPTIONS": sanitizer,
        }

    @property
    def is_fast(self) -> bool:
        return "--fast" in self.engine

    def __enter__(self):
        return self

    def __exit__(self, *_) -> None:
        self.close()

    def close(self) -> None:
        self._processes.close()
        reports = [read_text(report) for report in self.folder.glob("sanitizer.*")]
        assert not reports, "\n".join(reports)

    def write(self, name: str, content: str | bytes) -> Path:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def spawn(self, *command, kind=Process, env: Mapping[str, str] | None = None, **options):
        """Starts any command, untraced."""
        process = kind(command, self.folder, env={**self.environment, **(env or {})}, **options)
        return self._processes.enter_context(process)

    def start(self, *arguments, log: bool = False, wrapper: Sequence = (), **options) -> Run:
        """Starts the tracer; with `log`, it gets an -o file."""
        self._logs += 1
        path = self.folder / f"trace-{self._logs}" if log else None
        output = ("-o", path) if log else ()
        command = (*wrapper, self.path, *self.engine, *output, *arguments)
        run = self.spawn(*command, kind=Run, **options)
        run.log = path
        return run

    def run(self, *arguments, status: int | None = 0, timeout: float = PATIENCE, **options) -> Run:
        """Runs the tracer to its end, and checks its exit status unless that is None."""
        run = self.start(*arguments, **options)
        ended = run.finish(timeout)
        assert status in (None, ended), f"expected status {status}: {run}"
        return run

    def refusal(self, *arguments, **options) -> str:
        """The message of a run that must not trace anything."""
        run = self.run(*arguments, status=1, **options)
        assert run.stderr.startswith("ltrace: ") and not run.stdout, run
        return run.stderr

    def attach(self, pid: int, *arguments, log: bool = True, **options) -> Run:
        """Returns once calls are being traced: something shows, or the tracer has gone idle."""
        run = self.start(*arguments, "-p", pid, log=log, **options)
        self.await_attach(run, pid, lambda: log and run.text)
        return run

    @staticmethod
    def await_attach(run: Process, pid: int, shows=lambda: False) -> None:
        quiet, enough = 0, time.monotonic() + PATIENCE / 3  # a slow machine is never idle

        def settled() -> bool:
            nonlocal quiet
            tracer = tracer_of(pid)
            idle = tracer and all(status_field(tid, "State") == "S" for tid in threads(tracer))
            stopped = any(status_field(tid, "State") == "t" for tid in threads(pid))
            quiet = quiet + 1 if tracer and (idle or quiet > 2) and not stopped else 0
            return quiet > 3 or bool(tracer and (shows() or time.monotonic() > enough))

        run.wait_for(settled, "the tracer to attach")
