"""The program does not wait for the tracer's slow work, and its calls are not charged with it. A
debuginfod server that does not answer makes reading debug information as slow as a test needs."""

import json
import re
import time

import pytest

from support import PROGRAMS, build
from support.fast import DEBUG, on_trampolines
from support.process import code_of, is_traced
from support.steady import Steady
from support.symbols import many_symbols

pytestmark = pytest.mark.sanitized

LOADER = """
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
static long long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000ll + time.tv_nsec;
}
int load(const char *path) { return ((int (*)(int))dlsym(dlopen(path, RTLD_NOW), "plugged"))(1); }
int main(int count, char **words) {
    setbuf(stdout, NULL);
    puts("ready");
    for (int letter; (letter = getchar()) != EOF;) {
        long long start = now();
        if (letter == 'l')
            load(words[count - 1]);
        else if (getenv("UNSET"))
            return 1;
        printf("%c took %lld\\n", letter, now() - start);
    }
}
"""


def loader():
    source = build.source("plugged.c", "int plugged(int x) { return x; }")
    plugin = build.library(source, then='strip "$OUT"')
    return build.program(build.source("loader.c", LOADER), flags="-O0 -g"), plugin


class Server:
    def __init__(self, ltrace):
        self.ltrace = ltrace
        self.process = ltrace.spawn("python3", PROGRAMS / "gated_server.py")
        port = self.process.wait_for_output(r"port (\d+)")[1]
        self.env = {"DEBUGINFOD_URLS": f"http://127.0.0.1:{port}"}

    def await_question(self):
        self.process.wait_for_output("asked")

    def answer(self):
        self.ltrace.write("open", "")


def test_files_are_read_before_the_attach(plain_ltrace):
    server, process = Server(plain_ltrace), plain_ltrace.spawn(*loader())
    process.send("l")
    process.wait_for_output("l took")
    run = plain_ltrace.start("-Lxplugged", "-p", process.pid, log=True, env=server.env)
    server.await_question()
    assert not is_traced(process.pid)
    server.answer()
    run.wait_for(lambda: process.send("l") or "plugged@" in run.text, "a call")


def test_attached_process_never_waits_for_a_server(plain_ltrace):
    server, process = Server(plain_ltrace), plain_ltrace.spawn(*loader())
    process.wait_for_output("ready")
    run = plain_ltrace.attach(process.pid, "-Lxplugged@libplugged.so", env=server.env)
    process.send("l")
    process.wait_for_output("l took")
    assert run.detach().one("plugged").result == "1"
    assert re.search("debuginfod is not asked about .*libplugged.so", run.stderr)


def test_frames_are_named_while_the_program_runs_on(ltrace):
    server = Server(ltrace)
    run = ltrace.start("-eopendir", "-w2", "ls", "/", log=True, env=server.env)
    server.await_question()
    run.wait_for_output("^usr$")
    server.answer()
    assert run.wait() == 0 and run.trace.one("opendir").frames


@pytest.mark.parametrize("view", ["slow", "saved", "summary"])
def test_waiting_for_the_tracer_is_no_part_of_a_call(ltrace, view):
    options = {"slow": ["--slower-than=1us"], "summary": ["-c"]}.get(view, [])
    output = ["--save=saved"] if view == "saved" else ["--format=json"]
    server, held = Server(ltrace), 0.3
    selection = "-edlopen", "-xload@MAIN+@libplugged.so"
    run = ltrace.start(*selection, *options, *output, *loader(), env=server.env)
    run.send("l")
    server.await_question()
    time.sleep(held)
    server.answer()
    elapsed = int(run.wait_for_output(r"l took (\d+)")[1])
    assert run.finish() == 0
    text = ltrace.run("--load=saved", "--format=json").stdout if view == "saved" else run.stderr
    items = [json.loads(line) for line in text.splitlines() if line.startswith("{")]
    times = {
        item.get("name") or item["keys"]["function"]: item.get("duration_ns") or item["total_ns"]
        for item in items
        if item["type"] in ("call", "row")
    }
    assert times["dlopen"] <= times["load"] <= elapsed - held * 1e9


def test_many_traps_come_and_go_in_slices(ltrace):
    """Each attach ends while its backlog is being planted."""
    process = ltrace.spawn(*many_symbols(50000))
    process.wait_for_output("ready")
    code = code_of(process.pid)
    for duration in "1ms", "30ms":
        ltrace.run("-c", "-Lx@libmany.so", f"--duration={duration}", "-p", process.pid)
        assert code_of(process.pid) == code
    assert process.finish() == 0


@pytest.mark.parametrize("follows", [(), ("-f",)], ids=["alone", "f"])
def test_forks_and_unloads_between_slices(ltrace, follows):
    tracee = Steady.start(ltrace, "churn")
    for duration in "5ms", "80ms":
        ltrace.run("-c", "-Lx*", *follows, f"--duration={duration}", "-p", tracee.pid)
        tracee.check_released()
    tracee.finish()


def test_of_very_many_functions_the_hot_are_patched(fast_ltrace):
    process = fast_ltrace.spawn(*many_symbols(50000))
    process.wait_for_output("ready")
    code = code_of(process.pid)
    run = fast_ltrace.attach(process.pid, DEBUG, "-Lx@libmany.so")
    run.wait_for_trace("f49999@libmany.so(", 500)
    run.detach()
    assert on_trampolines(run) == 2 and code_of(process.pid) == code
