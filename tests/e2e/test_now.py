"""Where threads are stuck: --now, and --slower-than for calls that began before the attach."""

import json
import os
import re
import signal

import pytest

from support import build
from support.process import code_of, is_traced, read_text, status_field, threads, unshare
from support.stacks import INTERPRETERS

WAITERS = ["lock_cache", "read_pipe", "read_socket", "poll_both", "await_event", "await_signal"]
WAITERS += ["lock_file", "join_thread"]


def await_sleep(process, pid: int = 0, running: int = 0) -> None:
    def states() -> list[str]:
        return [status_field(tid, "State") for tid in threads(pid or process.pid)]

    for _ in range(3):
        process.wait_for(lambda: states().count("S") == len(states()) - running, "sleep")


def start_waiters(ltrace, *arguments, wrapper=(), **options):
    program = build.program("waiters.c", **{"flags": "-g", **options})
    process = ltrace.spawn(*wrapper, program, *arguments)
    process.port = process.wait_for_output(r"^port (\d+)$")[1]
    await_sleep(process, running=len(arguments))
    return process


def look(ltrace, pid: int, *options) -> dict[str, dict]:
    run = ltrace.run("--now", "--format=json", *options, "-p", pid)
    return {each["thread_name"]: each for each in map(json.loads, run.stdout.splitlines())}


def functions(thread: dict) -> list[str]:
    return [frame.get("function") for frame in thread["stack"]]


def switches(pid: int) -> list[str]:
    """On arm64, flock() keeps its return address in a register, so its thread is stopped."""
    stopped = "lock_file" if os.uname().machine == "aarch64" else None
    tids = [tid for tid in threads(pid) if status_field(tid, "Name") != stopped]
    return [status_field(tid, "voluntary_ctxt_switches") for tid in tids]


@pytest.mark.sanitized
def test_each_thread_has_its_call_and_what_it_waits_for(plain_ltrace):
    process = start_waiters(plain_ltrace, "spin")
    found = look(plain_ltrace, process.pid)
    assert sorted(found) == sorted([*WAITERS, "spin", "waiters"])
    assert all(name in functions(found[name]) for name in [*WAITERS, "spin"]), found
    notes = {name: thread["variables"] for name, thread in found.items()}
    assert found["lock_cache"]["name"] == "futex"
    assert notes["lock_cache"] == {"state": "waiting", "lock": "cache_lock", "holder": process.pid}
    assert notes["join_thread"]["joins"] == found["lock_file"]["tid"]
    pipe = os.readlink(f"/proc/{process.pid}/fd/{found['read_pipe']['args'][0]}")
    assert notes["read_pipe"]["fd"] == pipe
    ends = re.fullmatch(r"TCP:\[127.0.0.1:(\d+)->127.0.0.1:(\d+)\]", notes["read_socket"]["fd"])
    assert process.port in ends.groups()
    assert pipe in notes["poll_both"]["fd"] and process.port in notes["poll_both"]["fd"]
    assert pipe in notes["await_event"]["fd"]
    assert notes["lock_file"]["fd"] == str(plain_ltrace.folder / "locked")
    assert notes["lock_file"]["holder"] == process.pid
    assert notes["spin"] == {"state": "running"} and "name" not in found["spin"]


@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O2 -fno-omit-frame-pointer"])
def test_no_sleeper_is_woken_and_nothing_is_changed(plain_ltrace, flags):
    process = start_waiters(plain_ltrace, flags=flags)
    before = switches(process.pid), code_of(process.pid)
    found = look(plain_ltrace, process.pid)
    assert all({name, "run"} <= set(functions(found[name])) for name in WAITERS), found
    assert (switches(process.pid), code_of(process.pid)) == before
    assert not is_traced(process.pid)
    assert (process.finish(), process.stdout) == (0, f"port {process.port}\n")


def test_the_text_has_a_paragraph_for_each_thread(plain_ltrace):
    process = start_waiters(plain_ltrace)
    run = plain_ltrace.run("--now", "-w3", "-p", process.pid)
    paragraphs = run.stdout.removesuffix("\n\n").split("\n\n")
    assert (len(paragraphs), run.stderr) == (len(WAITERS) + 1, "")
    head = rf"Thread \d+ \(lock_cache\) of process {process.pid} \(waiters\) in futex\(.*\) "
    assert re.match(head + rf'.*lock.*"cache_lock".*{process.pid}.*\n > libc', paragraphs[1])


def test_a_stopped_process_stays_stopped(plain_ltrace):
    process = start_waiters(plain_ltrace)
    process.signal(signal.SIGSTOP)

    def is_stopped() -> bool:
        return {status_field(tid, "State") for tid in threads(process.pid)} == {"T"}

    process.wait_for(is_stopped, "the stop")
    found = look(plain_ltrace, process.pid)
    assert found["lock_cache"]["variables"]["state"] == "stopped"
    assert "lock_cache" in functions(found["lock_cache"])
    process.wait_for(is_stopped, "the stop to go on")


def test_a_holder_in_another_namespace_has_our_id(plain_ltrace):
    outer = start_waiters(plain_ltrace, wrapper=unshare("--pid", "--fork"))
    pid = int(read_text(f"/proc/{outer.pid}/task/{outer.pid}/children"))
    await_sleep(outer, pid)
    assert look(plain_ltrace, outer.pid, "--tree")["lock_cache"]["variables"]["holder"] == pid


STUCK = {
    "python": "import os\ndef fetch():\n    print('up', flush=True); os.read(0, 1)\nfetch()\n",
    "ruby": "$stdout.sync = true\ndef fetch\n  puts 'up'; STDIN.sysread(1)\nend\nfetch\n",
    "php": '<?php\nfunction fetch() {\n    echo "up\\n"; fread(STDIN, 1);\n}\nfetch();\n',
    "perl": '$| = 1;\nsub fetch {\n    print "up\\n"; sysread(STDIN, my $byte, 1);\n}\nfetch();\n',
}


def start_stuck(ltrace, language: str):
    process = ltrace.spawn(INTERPRETERS[language], ltrace.write("app", STUCK[language]))
    process.wait_for_output("up")
    await_sleep(process)
    return process


@pytest.mark.parametrize("language", STUCK)
def test_a_stuck_application_shows_its_line(plain_ltrace, language):
    process = start_stuck(plain_ltrace, language)
    run = plain_ltrace.run("--now", "-p", process.pid)
    assert re.search(r"^ > .*fetch \(app:3\)$", run.stdout, re.MULTILINE), run
    assert "pipe:[" in run.stdout and "[...]" not in run.stdout


def test_a_call_from_before_the_attach_is_slow_too(ltrace):
    process = start_waiters(ltrace)
    run = ltrace.attach(process.pid, "--slower-than=50ms", "-w8", "--format=json")
    run.wait_for_trace("\n", len(WAITERS) + 1)
    run.detach()
    calls = [json.loads(line) for line in run.lines]
    assert sorted(call["tid"] for call in calls) == sorted(threads(process.pid))
    assert all(call["unfinished"] and call["waited_ns"] > 50e6 for call in calls)
    assert all(any(name in functions(call) for call in calls) for name in WAITERS), calls
    assert (process.finish(), process.stdout) == (0, f"port {process.port}\n")


def test_such_a_call_has_its_applications_frames(ltrace):
    process = start_stuck(ltrace, "python")
    run = ltrace.attach(process.pid, "-e", "read", "--slower-than=50ms", "-w2")
    run.wait_for_trace(" > fetch (app:3)")
    assert re.search(r"read@SYS\(0.* <unfinished \.\.\.> <0\.\d+> .*pipe:\[", run.lines[0]), run


def test_brief_waits_are_not_taken_for_one_long_one(plain_ltrace):
    script = "import time\nprint('up', flush=True)\nwhile True: time.sleep(0.01)"
    process = plain_ltrace.spawn(INTERPRETERS["python"], "-c", script)
    process.wait_for_output("up")
    options = ("-L", "--slower-than=400ms", "--duration=600ms", "-p", process.pid)
    assert plain_ltrace.run(*options, log=True).text == ""


def test_every_unfinished_call_has_its_backtrace(ltrace):
    run = ltrace.start("-f", "-e", "read+recv+poll", "-w1", build.program("waiters.c"), log=True)
    run.wait_for(lambda: all(f"{name}(" in run.text for name in ("read", "recv", "poll")), "calls")
    run.finish()
    assert all(f"({name}+" in run.text for name in ("read_pipe", "read_socket", "poll_both")), run


@pytest.mark.parametrize(
    "arguments, message",
    [
        (("--now", "true"), "--now looks at running processes"),
        (("--now", "-e", "read", "-p", 2**31 - 1), "--now traces no calls"),
    ],
)
def test_refusals(plain_ltrace, arguments, message):
    assert message in plain_ltrace.refusal(*arguments)
