"""Groups of functions and system calls, --waits, and --before."""

import re

import pytest

from support import build

MIXED = """
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>
int main(void) {
    char name[8];
    close(open("/dev/null", O_RDONLY));
    socket(AF_UNIX, SOCK_STREAM, 0);
    free(malloc(1));
    for (int i = 0; i < 100; i++) {
        name[0] = (char)('0' + i / 10), name[1] = (char)('0' + i % 10), name[2] = 0;
        getenv(name);
        if (i == 50 || i == 51 || i == 99) usleep(30000);
    }
}
"""
WAITER = """
import json, socket, sys, threading, time
server = socket.create_server(("127.0.0.1", 0))
client = socket.create_connection(server.getsockname())
def answer(peer):
    time.sleep(0.15), peer.send(b"y")
peer = server.accept()[0]
print("ready", server.getsockname()[1], flush=True)
for line in sys.stdin:
    threading.Thread(target=answer, args=[peer]).start()
    json.dumps([{"n": str(i)} for i in range(200)])
    client.recv(1)
"""


def mixed():
    return build.program(build.source("mixed.c", MIXED), flags="-fno-builtin -Wno-unused-result")


def names(ltrace, *options):
    return ltrace.run(*options, mixed(), log=True).trace.names()


@pytest.mark.sanitized
@pytest.mark.parametrize(
    "options, expected",
    [
        ("-e %net", "socket"),
        ("-e %file,%sleep", "open close usleep"),
        ("-e %file-close+%memory@MAIN-%memory@libc*", "open malloc free"),
        ("-e @MAIN-%file-%memory-%sleep-__*", "socket getenv"),
        ("-L -x %net@libc.so*", "socket"),
        ("-L --syscalls=%net,%sleep", "socket clock_nanosleep"),
        ("-L --syscalls=%wait-%file", "clock_nanosleep"),
    ],
)
def test_selection(plain_ltrace, options, expected):
    assert names(plain_ltrace, *options.split()) == set(expected.split())


def test_all_but_a_group(plain_ltrace):
    found = names(plain_ltrace, "-f", "-L", "--syscalls=!%memory,%file")
    assert {"socket", "exit_group"} <= found and not {"mmap", "openat", "close"} & found


def test_groups_of_the_user(plain_ltrace):
    plain_ltrace.write("mine.conf", "group mine = (gete*v, %net, %mine);\ngroup net = usleep;\n")
    assert names(plain_ltrace, "-e", "%mine", "-F", "mine.conf") == {"getenv", "socket", "usleep"}


def test_groups_narrow_a_saved_trace(plain_ltrace):
    plain_ltrace.run("-S", "--save", "saved", mixed())
    lines = plain_ltrace.run("--load", "saved", "-e", "%net", "--syscalls=%net").stdout
    assert re.findall(r"^(\S+)\(", lines, re.MULTILINE) == ["socket", "socket@SYS"]


@pytest.mark.parametrize(
    "options, cure",
    [
        ("-e %network", "use %file, %net"),
        ("--syscalls=%dns", "give it to -e"),
        ("--syscalls=%net-%net", "leaves no system call"),
        ("--before=2", "--slower-than"),
        ("--before=2 --failed -c", "no summary"),
    ],
)
def test_refusals(plain_ltrace, options, cure):
    assert cure in plain_ltrace.refusal(*options.split(), "true")


def test_waits_name_the_peer_and_the_line(ltrace):
    process = ltrace.spawn("/usr/bin/python3", ltrace.write("app.py", WAITER))
    process.wait_for_output("ready")
    run = ltrace.attach(process.pid, "--waits", "--slower-than=100ms", "-w", 2)
    process.send("\n")
    run.wait_for_trace("recv(")
    trace = run.detach()
    call, port = trace.one("recv"), process.stdout.split()[1]
    assert re.match(rf"\d+<TCP:\[127.0.0.1:\d+->127.0.0.1:{port}\]>", call.arguments)
    assert " > <module> (app.py:12)" in call.frames and "clock_nanosleep" in trace.names()


@pytest.mark.sanitized
def test_calls_before_those_that_are_kept(ltrace):
    options = "-e", "getenv+usleep", "--slower-than=25ms", "--match=usleep", "--before=3"
    calls = ltrace.run(*options, mixed(), log=True).trace.calls
    expected = "48 49 50 30000 51 30000 97 98 99 30000"
    assert [call.arguments.strip('"') for call in calls] == expected.split()
    assert {call.result for call in calls} == {"nil", "0"}
