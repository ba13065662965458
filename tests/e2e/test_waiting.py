"""The program does not wait for the trace's reader or for another thread's vfork, and its own waits
end when they should."""

import json
import os
import re
import signal
import subprocess
import time

import pytest

from support import build
from support.process import LIBC, is_traced, threads, wait_until

TALKER = """
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
static void *spawn(void *unused) {
    if (!vfork())
        _exit(write(1, "vforked\\n", 8) < 0 || pause());
    return unused;
}
int main(int vforks, char **words) {
    static char text[60001];
    pthread_t thread;
    if (vforks > 1)
        pthread_create(&thread, NULL, spawn, words);
    setbuf(stdout, NULL);
    puts("ready");
    for (int count, size, round = 1; scanf("%d %d", &count, &size) == 2; round++) {
        ((char *)memset(text, 'x', size))[size] = 0;
        while (count--)
            if (getenv(text))
                return 1;
        printf("round %d\\n", round);
    }
}
"""
GETENV = "-e", "getenv", "-s", 60000


def talker():
    return build.program(build.source("talker.c", TALKER))


def attach_unread(ltrace, *options):
    process = ltrace.spawn(talker())
    process.wait_for_output("ready")
    run = ltrace.attach(process.pid, *GETENV, *options, log=False, stderr=subprocess.PIPE)
    return process, run


def ask(process, count, size):
    rounds = process.stdout.count("round")
    process.send(f"{count} {size}\n")
    process.wait_for_output(f"round {rounds + 1}$")


def shown_and_lost(text):
    """A call that has lost its return counts as lost."""
    lost = re.findall(rb"--- Lost (\d+) call", text)
    return text.count(b" = nil"), sum(map(int, lost))


@pytest.mark.sanitized
@pytest.mark.parametrize("end", ["duration", "signal"])
def test_detach_does_not_wait_for_the_reader(ltrace, end):
    process, run = attach_unread(ltrace, *["--duration=2s"] * (end == "duration"))
    ask(process, 300, 1000)
    if end == "signal":
        run.signal(signal.SIGINT)
    wait_until(lambda: not is_traced(process.pid), "the detach")
    assert shown_and_lost(run.popen.stderr.read()) == (300, 0)
    ask(process, 1, 1)


@pytest.mark.sanitized
def test_calls_past_the_buffer_are_lost_and_counted(ltrace):
    process, run = attach_unread(ltrace)
    ask(process, 1500, 60000)
    assert process.finish() == 0
    shown, lost = shown_and_lost(run.popen.stderr.read())
    assert shown + lost == 1500 and lost
    assert shown >= 1024  # the buffer is 64 MiB, and each of these calls takes a part of 64 KiB


def test_slow_reader_loses_nothing(plain_ltrace):
    process, run = attach_unread(plain_ltrace)
    process.send("1250 60000\n")
    process.popen.stdin.close()
    parts = []
    while part := os.read(run.popen.stderr.fileno(), 1 << 16):
        parts.append(part)
        time.sleep(0.002 * (process.status is None))
    assert shown_and_lost(b"".join(parts)) == (1250, 0)


@pytest.mark.sanitized
def test_command_does_not_wait_with_drop(plain_ltrace):
    run = plain_ltrace.start("--drop", *GETENV, talker(), stderr=subprocess.PIPE)
    ask(run, 1500, 60000)
    run.popen.stdin.close()
    shown, lost = shown_and_lost(run.popen.stderr.read())
    assert shown + lost == 1500 and lost and run.wait() == 0


@pytest.mark.sanitized
def test_attach_while_a_thread_waits_in_vfork(ltrace):
    """The child never leaves, and the tracer would give up on its parent only after 3 s."""
    process = ltrace.spawn(talker(), "vforks")
    process.wait_for_output("vforked")
    run = ltrace.start(*GETENV, "-p", process.pid, log=True)
    longest = 0.0
    while run.text.count("getenv(") < 20:
        start = time.monotonic()
        ask(process, 1, 1)
        longest = max(longest, time.monotonic() - start)
        assert run.status is None, run
    run.detach()
    ask(process, 1, 1)
    assert longest < 2.5 and not is_traced(process.pid) and "cannot" not in run.stderr


TIMES_OUT = """
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>
int main(int count, char **words) {
    static char bytes[1 << 16];
    struct sockaddr_un name = {AF_UNIX, "socket"};
    int pair[2], server = socket(AF_UNIX, SOCK_STREAM, 0), client = socket(AF_UNIX, SOCK_STREAM, 0);
    int first = socket(AF_UNIX, SOCK_STREAM, 0), way = *words[count - 1];
    socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
    if (bind(server, (void *)&name, sizeof name) || listen(server, 0) ||
        (way == 'c' && connect(first, (void *)&name, sizeof name)))
        return 1;
    while (way == 'w' && send(*pair, bytes, sizeof bytes, MSG_DONTWAIT) > 0)
        continue;
    int fd = way == 'a' ? server : way == 'c' ? client : *pair;
    setsockopt(fd, SOL_SOCKET, strchr("wc", way) ? SO_SNDTIMEO : SO_RCVTIMEO,
               &(struct timeval){0, 200000}, sizeof(struct timeval));
    dprintf(1, "pid %d\\n", getpid());
    long result = way == 'a'   ? accept(fd, NULL, NULL)
                  : way == 'c' ? connect(fd, (void *)&name, sizeof name)
                  : way == 'w' ? write(fd, bytes, 1)
                               : recv(fd, bytes, 1, 0);
    printf("%ld %s\\n", result, errno == EAGAIN ? "timed out" : strerror(errno));
}
"""
x86_only = pytest.mark.skipif(os.uname().machine != "x86_64", reason="only for x86-64")


@pytest.mark.parametrize("compiler", ["gcc", pytest.param("gcc32", marks=x86_only)])
@pytest.mark.parametrize(
    ("call", "kernel"),
    [("recv", "new"), ("write", "new"), ("accept", "new"), ("connect", "new"), ("connect", "old")],
)
def test_socket_times_out_among_ignored_signals(plain_ltrace, call, compiler, kernel):
    wrapper = (build.program("lesser_kernel.c"), "old") if kernel == "old" else ()
    program = build.program(build.source("times_out.c", TIMES_OUT), compiler=compiler)
    run = plain_ltrace.start("-L", program, call, log=True, wrapper=wrapper)
    pid, start = int(run.wait_for_output(r"pid (\d+)")[1]), time.monotonic()
    run.wait_for(lambda: LIBC.tgkill(pid, pid, signal.SIGWINCH) != 0, "its end")
    assert run.wait() == 0 and run.stdout.endswith("-1 timed out\n")
    assert time.monotonic() - start > 0.1 and run.text.count("SIGWINCH") > 1


TIMER = """
#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>
static volatile int ticks;
static void tick(int number) { ticks += number > 0; }
int main(int count, char **words) {
    struct timeval interval = {0, atoi(words[1])};
    signal(SIGALRM, tick);
    setitimer(ITIMER_REAL, &(struct itimerval){interval, interval}, NULL);
    for (volatile long turns = 0; count == 2; turns++)
        continue;
    while (ticks < 1300)
        pause();
}
"""


def timer():
    return build.program(build.source("timer.c", TIMER))


def test_timer_that_leaves_no_time_is_named(plain_ltrace):
    run = plain_ltrace.start("-L", timer(), 1, log=True)
    run.wait_for(lambda: "makes no progress: signal 14" in run.stderr, "the message")


def test_timer_that_is_waited_for_is_not(plain_ltrace):
    assert not plain_ltrace.run("-L", timer(), 1000, "waits", log=True).stderr


CROWD = """
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
static pthread_barrier_t all;
static void *work(void *unused) {
    for (int round = 0; round < 3; round++)
        unused = getenv("UNSET"), pthread_barrier_wait(&all);
    return unused;
}
int main(int stops, char **words) {
    static pthread_t threads[400];
    pthread_barrier_init(&all, NULL, 401);
    for (int i = 0; i < 400; i++)
        pthread_create(threads + i, NULL, work, NULL);
    dprintf(1, "pid %d\\n", getpid());
    for (int i = 0; stops > 1 && i < 400; i++)
        dlsym(NULL, words[1]);
    getchar();
    work(NULL);
    for (int i = 0; i < 400; i++)
        pthread_join(threads[i], NULL);
}
"""


def test_threads_whose_rings_have_gone_to_sleep(fast_ltrace):
    """Each call of dlsym is on a breakpoint, and makes the tracer look at all rings."""
    program = build.program(build.source("crowd.c", CROWD))
    run = fast_ltrace.run("-e", "getenv+dlsym", "--format=json", program, "stops", log=True)
    calls = [item for item in map(json.loads, run.lines) if item.get("name") == "getenv"]
    assert len(calls) == 1203 and all(call["duration_ns"] > 0 for call in calls)


@pytest.mark.sanitized
def test_no_stop_is_overlooked_in_a_crowd(ltrace):
    """With this many threads, stops are asked for by id."""
    run = ltrace.start("-e", "getenv", build.program(build.source("crowd.c", CROWD)), log=True)
    pid = int(run.wait_for_output(r"pid (\d+)")[1])
    assert len(threads(pid)) == 401
    assert run.finish() == 0
    assert [call.result for call in run.trace.named("getenv")] == ["nil"] * 1203
