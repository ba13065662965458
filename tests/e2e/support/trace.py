"""Reads ltrace's line format."""

import re
from dataclasses import dataclass, field

PREFIX = re.compile(
    r"(?:\[pid +(?P<pid>\d+)\] |(?P<tid>\d+) +)?"
    r"(?:(?P<time>\d\d:\d\d:\d\d(?:\.\d{6})?| *\d+\.\d{6}) )?"
    r"(?:\[(?P<address>0x[0-9a-f]+)\] )?(?P<indent> *)(?P<rest>.*)"
)
OPENING = re.compile(r"(?:(?P<caller>[^\s(]+)->)?(?P<name>[^(@]+)(?:@(?P<module>[^\s(]+))?\(")
RESUMED = re.compile(r"<\.\.\. (?P<name>.+?) resumed> ")
ENDING = re.compile(
    r"(?P<arguments>.*?) ?<(?:unfinished|no return) \.\.\.>"
    r"|(?P<all>.*)\) += (?P<result>.*?)(?: <(?P<duration>\d+\.\d{6})>)?"
)


@dataclass
class Call:
    name: str
    caller: str | None = None  # the module before "->"
    module: str | None = None  # after "@"
    tid: int | None = None
    time: str | None = None
    address: int | None = None
    indent: int = 0
    arguments: str = ""
    result: str | None = None  # None if it was not seen to return
    duration: float | None = None
    frames: list[str] = field(default_factory=list)


class Trace:
    """`calls` are in order of entry. A resumed line is joined to the thread's latest open call of
    that name; with none, as in a forked child, it goes to `orphans`."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.lines = text.splitlines()
        self.calls: list[Call] = []
        self.orphans: list[Call] = []
        self.events: list[tuple[int | None, str]] = []  # the "---" and "+++" lines, by thread
        self.messages: list[str] = []  # "ltrace: ..."
        self.unparsed: list[str] = []
        self.crash: list[str] = []  # the cause of a fatal signal, and the frames that follow it
        self._open: dict[tuple[int | None, str], list[Call]] = {}
        self._latest = Call("")
        for line in self.lines:
            self._read(line)

    def __repr__(self) -> str:
        return f"<trace of {len(self.lines)} lines, ending {self.text[-600:]!r}>"

    def named(self, name: str) -> list[Call]:
        return [call for call in self.calls if call.name == name]

    def one(self, name: str) -> Call:
        calls = self.named(name)
        assert len(calls) == 1, f"{len(calls)} calls of {name} in {self}"
        return calls[0]

    def names(self) -> set[str]:
        return {call.name for call in self.calls}

    def _read(self, line: str) -> None:
        if line.startswith((" ! ", " > ", "\t") if self.crash else " ! "):
            self.crash.append(line)
        elif line.startswith((" > ", "\t")):
            self._latest.frames.append(line)
        elif line.startswith("ltrace: "):
            self.messages.append(line.removeprefix("ltrace: "))
        elif line and not self._read_event(PREFIX.fullmatch(line)):
            self.unparsed.append(line)

    def _read_event(self, prefix: re.Match[str]) -> bool:
        rest, tid = prefix["rest"], int(prefix["pid"] or prefix["tid"] or 0) or None
        if rest.startswith(("--- ", "+++ ")):
            self.events.append((tid, rest))
            return True
        start = RESUMED.match(rest) or OPENING.match(rest)
        if not start:
            return False
        name = start["name"]
        if start.re is RESUMED:
            call = self._resume(tid, name)
        else:
            address = int(prefix["address"], 16) if prefix["address"] else None
            place = start["caller"], start["module"], tid, prefix["time"], address
            call = Call(name, *place, indent=len(prefix["indent"]))
            self.calls.append(call)
        self._latest = call
        ending = ENDING.fullmatch(rest, start.end())
        if ending and ending["result"] is not None:
            call.arguments += ending["all"]
            call.result = ending["result"]
            call.duration = float(ending["duration"]) if ending["duration"] else None
        else:
            call.arguments += ending["arguments"] if ending else rest[start.end() :]
            self._open.setdefault((call.tid, name), []).append(call)
        return bool(ending)

    def _resume(self, tid: int | None, name: str) -> Call:
        # Lines have no thread id until there is a second thread.
        waiting = self._open.get((tid, name)) or self._open.get((None, name))
        if waiting:
            return waiting.pop()
        self.orphans.append(Call(name, tid=tid))
        return self.orphans[-1]
