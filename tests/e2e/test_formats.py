"""Each --format, read by the tool that it is for."""

import json
import os
import re
import subprocess
import time
from xml.etree import ElementTree

import pytest

from support import PROGRAMS, asker

pytestmark = pytest.mark.sanitized
RUDE_NAME = r"rude</text>&;\033[31m\377"
RUDE = (*asker.CALLS, "-x", "rude*@liboracle.so")
CHROMIUM = (
    *("chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run"),
    *("--disable-sync", "--disable-background-networking", "--disable-component-update"),
    *["--no-sandbox"] * (os.geteuid() == 0),
)


def tool(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


def jq(program, file, *options):
    return asker.objects(tool("jq", "-c", *options, program, file))


def pprof(file, *options):
    """Flat values, by function. Newer releases of Go compile the tool when it is first used."""
    text = tool("go", "tool", "pprof", "-top", "-nodefraction=0", *options, file)
    rows = re.findall(r"^ *([\d.]+)\S* +\S+% +\S+% +\S+ +\S+% +(.*)$", text, re.MULTILINE)
    return {name: float(flat) for flat, name in rows}


def stacks(text):
    return {line.rpartition(" ")[0]: int(line.split()[-1]) for line in text.splitlines()}


def write(ltrace, form, scene, *options):
    return ltrace.run(*options, f"--format={form}", asker.program(), scene, log=True).log


def test_json_has_the_documented_members(ltrace):
    before = time.time_ns()
    file = write(ltrace, "json", "mixed", *asker.CALLS, "-w2")
    (call,) = [each for each in asker.objects(file.read_text()) if each.get("result") == 200]
    assert before <= call.pop("time_ns") <= time.time_ns()
    assert call.pop("duration_ns") >= 200e6
    assert call.pop("pid") == call.pop("tid")
    inner, outer = call.pop("stack")
    assert (inner["function"], outer["function"], inner["module"]) == (
        "slow_path",
        "mixed",
        "asker",
    )
    assert inner["file"].endswith("asker.c")
    assert int(inner["address"], 16)
    expected = {"type": "call", "name": "ask", "module": "liboracle.so", "args": ["slow", 200]}
    assert call == {**expected, "result": 200}
    assert jq("select(.errno) | [.args[0], .result, .errno]", file) == [["!missing", -1, "ENOENT"]]


def test_json_keeps_any_string(ltrace):
    file = write(ltrace, "json", "rude", *RUDE)
    assert not re.search("[\0-\t\v-\x1f\x7f-\x9f]", file.read_bytes().decode())
    assert jq('select(.name == "ask") | .args[0]', file) == [
        '"quoted" \\ </script><b>&',
        "\x1b[2J\n\x9b æ😀",
        {"text": "bad \ufffd\ufffd\ufffd", "hex": b"bad \xff\xc0\xaf".hex()},
        {"text": "01234567890123456789012345678901", "truncated": True},
        None,
        "thread",
    ]
    assert RUDE_NAME in jq(".name", file)
    events = jq('select(.type != "call") | [.type, .signal // .status]', file)
    assert events == [["signal", "SIGWINCH"], ["exit", 0]]

    rows = write(ltrace, "json", "rude", *RUDE, "--by=arg1")
    assert jq("select(.keys.arg1.hex?) | [.name, .calls]", rows) == [["ask", 1]]


def test_chrome_has_nested_slices_and_a_track_for_each_thread(ltrace):
    file = write(ltrace, "chrome", "rude", *RUDE)
    slices = jq('.traceEvents[] | select(.ph == "X")', file)
    outer, inner = (next(s for s in slices if s["name"] == n) for n in ("be_rude", RUDE_NAME))
    assert outer["ts"] <= inner["ts"] < inner["ts"] + 5000 <= outer["ts"] + outer["dur"]
    tracks = jq('.traceEvents[] | select(.name == "thread_name") | .tid', file)
    assert {each["tid"] for each in slices} == set(tracks)
    assert len(tracks) == 2


def test_folded_stacks_come_from_nesting_or_backtraces(ltrace):
    nested = stacks(write(ltrace, "folded", "mixed", *asker.CALLS).read_text())
    assert nested["ask"] >= 200e6
    assert nested["ask_twice;ask"] >= 20e6
    unwound = stacks(write(ltrace, "folded", "rude", *RUDE, "-w3").read_text())
    assert unwound["main;rude;be_rude;" + RUDE_NAME.replace(";", r"\073")] >= 5e6


def test_pprof_reads_time_and_calls(ltrace):
    file = write(ltrace, "pprof", "rude", *RUDE, "-w3")
    calls = pprof(file, "-sample_index=calls")
    assert (calls["ask"], calls[RUDE_NAME], calls["main"]) == (6, 1, 0)
    assert pprof(file, "-unit=ms")[RUDE_NAME] >= 5


def test_the_flame_graph_zooms_and_searches_in_a_browser(plain_ltrace):
    graph = write(plain_ltrace, "flamegraph", "rude", *RUDE).read_text()
    user = (PROGRAMS / "flamegraph_user.js").read_text()
    page = graph.removesuffix("</svg>\n") + f"<script><![CDATA[{user}]]></script></svg>"
    address = plain_ltrace.write("graph.svg", page).as_uri()
    shown = tool(*CHROMIUM, f"--user-data-dir={plain_ltrace.folder}/browser", "--dump-dom", address)
    seen = json.loads(ElementTree.fromstring(shown).find("*[@id='seen']").text)
    assert sorted(seen["names"]) == ["all", "ask", "be_rude", RUDE_NAME]
    assert 0 < seen["before"] == seen["after"] < 1
    assert seen["zoomed"] == pytest.approx([1, 0], abs=0.01)
    assert seen["found"] == ["be_rude"]
    assert float(seen["matched"].split()[1][:-1]) == pytest.approx(100 * seen["before"], abs=0.5)


READERS = {
    "json": lambda file: jq(".name", file),
    "chrome": lambda file: jq(".traceEvents[].name", file),
    "folded": lambda file: stacks(file.read_text()),
    "flamegraph": lambda file: [node.text for node in ElementTree.parse(file).iter()],
    "pprof": pprof,
}


@pytest.mark.parametrize("form", READERS)
def test_an_interrupted_trace_is_complete(ltrace, form):
    process = asker.start_endless(ltrace)
    run = ltrace.attach(process.pid, *asker.CALLS, f"--format={form}")
    asker.await_rounds(process, 20)
    run.detach()
    assert "ask" in READERS[form](run.log)


@pytest.mark.parametrize("form", READERS)
def test_a_trace_without_calls_is_valid(plain_ltrace, form):
    assert "ask" not in READERS[form](write(plain_ltrace, form, "none", "-L"))
