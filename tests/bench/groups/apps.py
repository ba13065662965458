"""Application frames, beside the same call without them; --now, beside py-spy; --tree"""

import json
import statistics
import time
from collections.abc import Sequence
from typing import NamedTuple

from bench import PROGRAMS, Bench, Entrant, duration, from_pypi
from support import build
from support.stacks import INTERPRETERS

FRAMES = 32
WORKERS = 64
PY_SPY_VERSION = "0.4.3"


class Language(NamedTuple):
    """f0 makes the calls of atan2 and times them. Each further function calls the one before."""

    first: str
    further: str
    last: str = "f{depth}();\n"


LANGUAGES = {
    "python": Language(
        "import math, time\ndef f0():\n    start = time.time()\n"
        "    for _ in range(CALLS): math.atan2(1, 2)\n"
        "    print(time.time() - start, 'seconds', file=open('out', 'w'))\n",
        "def f{this}():\n    f{before}()\n",
    ),
    "ruby": Language(
        "def f0\n  start, left = Time.now, CALLS\n  Math.atan2(1, 2) while (left -= 1) >= 0\n"
        "  File.write('out', \"#{Time.now - start} seconds\")\nend\n",
        "def f{this}\n  f{before}\nend\n",
    ),
    "php": Language(
        "<?php function f0() {\n  $start = microtime(true);\n"
        "  for ($i = 0; $i < CALLS; $i++) atan2($i, 2);\n"
        "  file_put_contents('out', (microtime(true) - $start) . ' seconds');\n}\n",
        "function f{this}() {{\n  f{before}();\n}}\n",
    ),
    "perl": Language(
        "use Time::HiRes 'time';\nsub f0 {\n  my $start = time;\n"
        "  $angle = atan2($_, 2) for 1..CALLS;\n"
        "  open my $out, '>', 'out';\n  print $out time - $start, ' seconds';\n}\n",
        "sub f{this} {{\n  f{before}();\n}}\n",
    ),
}


def script(language: Language, calls: int, depth: int) -> str:
    further = (language.further.format(this=n + 1, before=n) for n in range(depth))
    first = language.first.replace("CALLS", str(calls))
    return first + "".join(further) + language.last.format(depth=depth)


def frames_saved(bench: Bench) -> int:
    run = bench.ltrace.run("--load=saved", "--format=json", "--max-calls=40")
    return max(len(json.loads(line).get("app_stack", ())) for line in run.stdout.splitlines())


def measure_frames(bench: Bench, name: str, engine: str, calls: int) -> None:
    """Both calls have the same native frames, and one has FRAMES more of the application's."""
    language = LANGUAGES[name]
    options = engine, "-gx", "atan2", "-w", FRAMES + 2, "--save=saved"
    times: dict[int, list[float]] = {0: [], FRAMES: []}
    for _ in range(bench.rounds):
        for depth, own in times.items():
            app = bench.ltrace.write("app", script(language, calls, depth))
            command = bench.ltrace.path, *options, INTERPRETERS[name], app
            own.append(bench.seconds(Entrant(command, times_itself=True)) / calls)
            assert frames_saved(bench) == depth + 2
    pairs = list(zip(times[0], times[FRAMES], strict=True))
    ratios = [deep / shallow for shallow, deep in pairs]
    added = statistics.median(deep - shallow for shallow, deep in pairs)
    print(
        f"  {name:10}{duration(statistics.median(times[0])):>11}{duration(added):>11}"
        f"{statistics.median(ratios):>8.3f} ({min(ratios):.3f} to {max(ratios):.3f})",
        flush=True,
    )


STUCK = """import threading, time
def descend(depth):
    descend(depth - 1) if depth else time.sleep(3600)
for _ in range(8):
    threading.Thread(target=descend, args=[32]).start()
time.sleep(0.2)
print("ready", flush=True)
"""


def measure_now(bench: Bench) -> None:
    py_spy = from_pypi("py-spy", PY_SPY_VERSION) / "py-spy"
    with bench.ltrace.spawn(INTERPRETERS["python"], bench.ltrace.write("app.py", STUCK)) as process:
        process.wait_for_output("ready")
        commands = {
            "--now": f"{bench.ltrace.path} --now -p {process.pid} >out",
            "py-spy dump --native": f"{py_spy} dump --native -p {process.pid} >out",
        }
        entrants = {
            name: Entrant(("sh", "-c", command), r"descend \(app.py:3\)", 8 * 33)
            for name, command in commands.items()
        }
        bench.race("Looking at 9 threads of Python", entrants, repeat=3)


def longest_pause(bench: Bench, options: Sequence[object]) -> float:
    with bench.ltrace.spawn(build.program(PROGRAMS / "workers.c"), WORKERS) as master:
        master.wait_for_output("ready")
        if options:
            run = bench.ltrace.run(*options, "--duration=1s", "-p", master.pid, timeout=120)
            assert len(run.lines) == WORKERS + 4, run
        else:
            time.sleep(1)
        assert master.finish() == 0
        return statistics.median(map(float, master.stdout.split()[1:]))


def measure_tree(bench: Bench) -> None:
    tree = "--tree", "-e", "getenv", "--by=process"
    print(f"From the attach to the detach, the longest pause of the median of {WORKERS} workers")
    settings = {"untraced": (), "--tree": tree, "--tree --fast": (*tree, "--fast")}
    for name, options in settings.items():
        pauses = [longest_pause(bench, options) for _ in range(bench.rounds)]
        print(f"  {name:28}{duration(statistics.median(pauses)):>11}", flush=True)


def measure(bench: Bench) -> None:
    for engine, calls in ("--fast", 1000000), ("--engine=breakpoints", 20000):
        print(f"{engine} -w --save: a call, what {FRAMES} frames add to it, and the ratio")
        for name in LANGUAGES:
            measure_frames(bench, name, engine, bench.scaled(calls))
    measure_now(bench)
    measure_tree(bench)
