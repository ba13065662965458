"""Drives programs/steady.c, the program that tests attach to."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from . import build, ledger
from .process import Process, code_of, is_traced, wait_until
from .trace import Trace
from .tracer import Tracer

PERIOD = 1 << 24


def program(compiler: str = "gcc") -> Path:
    libraries = [ledger.marks_library(compiler), build.library("plugin.c", compiler=compiler)]
    flags = "-Wl,--as-needed"  # the plugin is there for dlopen alone
    return build.program("steady.c", libraries=libraries, flags=flags, compiler=compiler)


def private_copy(folder: Path) -> Path:
    """The program, with libraries that a test may change."""
    shutil.copytree(program().parent, folder, dirs_exist_ok=True)
    return folder / "steady"


class Steady:
    """`process` is the program, or a tracer or wrapper that passes it its input and output."""

    def __init__(self, process: Process, pid: int | None = None) -> None:
        self.process, self.pid, self._answers = process, pid or process.pid, 1
        self.await_answer()

    @classmethod
    def start(cls, ltrace: Tracer, *features: str, command: Sequence = (), **options):
        return cls(ltrace.spawn(*(command or [program()]), *features, **options))

    def await_answer(self) -> None:
        def answered() -> bool:
            output = self.process.stdout
            assert "FAILED" not in output, self.process
            return output.count("ok\n") >= self._answers

        wait_until(lambda: answered() or not self.process.session(), "an answer")
        assert answered(), self.process

    def send(self, letter: str) -> None:
        with suppress(BrokenPipeError):  # await_answer() says how it ended
            self.process.send(letter)
        self._answers += 1

    def request(self, letter: str = "p") -> None:
        self.send(letter)
        self.await_answer()

    def check_released(self, code: dict[int, bytes] | None = None) -> None:
        """It is not traced, all its threads make progress, and it has this code again."""
        wait_until(lambda: not is_traced(self.pid), "the tracer to let go")
        self.request()
        if code:
            now = code_of(self.pid)
            changed = [hex(page) for page in code if now.get(page) != code[page]]
            assert not changed, f"code was not restored in {changed}"

    def finish(self) -> None:
        assert self.process.finish() == 0, self.process
        assert self.process.stdout.endswith("done\n"), self.process


def check_trace(trace: Trace) -> None:
    """Results are right, and no thread's run of calls has a gap."""
    ledger.check_results(trace)
    assert trace.named("mark"), trace
    latest: dict[int | None, int] = {}
    for call in trace.named("mark"):
        x = int(call.arguments)
        assert x == (latest.get(call.tid, x - 1) + 1) % PERIOD, f"a gap before {call}"
        latest[call.tid] = x
