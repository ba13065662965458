"""-c and the options that refine it."""

import re
import shlex
import subprocess

import pytest

from support import asker
from support.process import PATIENCE, wait_until

pytestmark = pytest.mark.sanitized
COUNTS = {"ask": 8, "ask_twice": 1, "look_up": 2, "send_query": 1, "read_answer": 1}


def table(ltrace, *options):
    return ltrace.run(*asker.CALLS, *options, asker.program()).text


def test_the_plain_table_ranks_by_time(ltrace):
    text = table(ltrace, "-c")
    assert asker.counts(text) == COUNTS
    seconds = [time for time, _ in asker.rows(text).values()]
    assert seconds == sorted(seconds, reverse=True)
    assert asker.rows(text)["ask"][0] >= 0.22
    assert text.endswith(" 13 total\n")


def test_stats_and_histograms_agree_with_the_calls(plain_ltrace):
    plain_ltrace.run(*asker.CALLS, "--save", "saved", asker.program())

    def load(*options):
        return plain_ltrace.run("--load", "saved", *options).stdout

    calls = asker.objects(load("--format=json"))
    times = sorted(call["duration_ns"] for call in calls if call.get("name") == "ask")
    rows = asker.objects(load("--format=json", "--stats", "--histogram"))
    ask, twice, look_up = (
        next(row for row in rows if row["name"] == name) for name in ("ask", "ask_twice", "look_up")
    )
    assert (ask["min_ns"], ask["max_ns"], ask["p99_ns"]) == (times[0], times[-1], times[-1])
    assert ask["total_ns"] == ask["self_ns"] == sum(times)
    assert ask["p50_ns"] == pytest.approx(times[3], rel=1 / 32)
    for bar in ask["histogram"]:
        assert bar["calls"] == sum(bar["from_ns"] <= time < bar["to_ns"] for time in times)
    inside = sum(call["duration_ns"] for call in calls if call.get("args") == ["medium", 10])
    assert twice["self_ns"] == 2 * twice["total_ns"] - inside
    assert (look_up["failures"], ask["failures"]) == (1, 0)

    text = load("--stats", "--histogram")
    assert re.match(r"% time.* calls +self +failures +min +p50 +p99 +max +function\n", text)
    assert re.search(r"^read_answer\n +[\d.]+m?s \.\. +[\d.]+m?s +1 \|#{40}\|$", text, re.MULTILINE)
    assert list(asker.rows(load("--sort=name"))) == sorted(COUNTS)
    assert list(asker.rows(load("--sort=calls")))[:2] == ["ask", "look_up"]
    assert load("--sort=failures").split("\n")[2].endswith(" look_up")


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("arg1", {'ask "slow"': 1, 'ask "medium"': 2, 'ask "quick"': 5}),
        ("module,result", {f"ask liboracle.so {ms}": n for ms, n in ((200, 1), (10, 2), (0, 5))}),
        ("caller", {"ask slow_path": 1, "ask ask_twice": 2, "ask quick_path": 5}),
    ],
)
def test_rows_are_split_by_keys(ltrace, keys, expected):
    counts = asker.counts(table(ltrace, "-c", f"--by={keys}"))
    assert {row: calls for row, calls in counts.items() if row.startswith("ask ")} == expected


def test_rows_are_split_by_stack_and_thread(ltrace):
    counts = asker.counts(table(ltrace, "--by=stack", "-w3"))
    assert counts["ask quick_path < mixed < main"] == 5
    text = ltrace.run(*asker.CALLS, "--by=thread", asker.program(), "rude").text
    assert sorted(n for row, n in asker.counts(text).items() if row.startswith("ask ")) == [1, 5]


@pytest.fixture
def tmux(ltrace):
    def command(*words):
        line = ["tmux", "-S", ltrace.folder / "tmux", "-f", "/dev/null", *words]
        options = {"env": ltrace.environment, "timeout": PATIENCE, "text": True}
        return subprocess.run(line, check=True, capture_output=True, **options).stdout

    command("new-session", "-d", "-x", "100", "-y", "20", "sh")
    yield command
    command("kill-server")


def test_top_sorts_and_quits_by_keys(ltrace, tmux):
    def await_screen(pattern):
        return wait_until(lambda: re.search(pattern, tmux("capture-pane", "-p")), pattern)

    process = asker.start_endless(ltrace)
    line = [ltrace.path, *ltrace.engine, *asker.CALLS, "--top", "-p", process.pid]
    tmux("send-keys", f"{shlex.join(map(str, line))}; echo status $?", "Enter")
    first = await_screen(r"Sorted by time(?=[^$]* look_up\n)[^$]* (\d+) ask\n")
    seconds = [time for time, _ in asker.rows(first.string).values()]
    assert len(seconds) > 1 and seconds == sorted(seconds, reverse=True)
    wait_until(lambda: int(await_screen(r" (\d+) ask\n")[1]) > int(first[1]), "the table to change")
    tmux("send-keys", "c")
    await_screen(r"Sorted by calls[^$]* look_up\n.* ask\n")
    tmux("send-keys", "q")
    await_screen(r" total\nstatus 0")
    asker.check_released(process)
    tmux("send-keys", "stty -a | grep -o ' icanon iexten echo '", "Enter")
    await_screen(r"\n icanon iexten echo\n")


def test_top_needs_a_terminal(plain_ltrace):
    assert "--top needs a terminal" in plain_ltrace.run("--top", "true", status=1).stderr
