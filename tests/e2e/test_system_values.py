"""What the built-in prototypes show of arguments that depend on one another, and of failures."""

import re
import signal

import pytest

from support import build

LONG_PATH = "/no/such/folder/with/a/name/that/is/longer/than/thirty-two/bytes"
SYSTEM_CALLS = [
    'sendmsg(20, { nil, 0, [ { "one", 3 }, { "two", 3 } ], 2, nil, 0 }, MSG_NOSIGNAL) = 6',
    "ioctl(21, FIONREAD, 6) = 0",
    'recvmsg(21, { nil, 0, [ { "one", 3 }, { "two", 16 } ], 2, nil, 0, 0 }, 0) = 6',
    'readv(21, [ { "hel", 3 }, { "lo", 16 } ], 2) = 5',
    "fcntl(20, F_SETFL, O_NONBLOCK) = 0",
    "setsockopt(20, SOL_TCP, TCP_NODELAY, 1, 4) = 0",
    "getsockopt(20, SOL_SOCKET, SO_TYPE, 1, 4) = 0",
]
FUNCTIONS = [
    *SYSTEM_CALLS,
    "poll([ { 21, POLLIN|POLLPRI } ], 1, 0) = 1 (fds=[ { 21, POLLIN } ])",
    "select(22, [ 20, 21 ], nil, nil, nil) = 1 (in=[ 21 ])",
    'recv(21, "0123", 4, MSG_TRUNC) = 10',
    'sscanf("12 boats 2.5", "%d %7s %lf %d", 12, "boats", 2.500000, ADDRESS) = 3',
    'strtod("1e-9", nil) = 1e-09',
    f'open("{LONG_PATH}", O_RDONLY) = -1 ENOENT',
    " exited(3), 0) = ",  # SIGCHLD may split the line
]


def text(ltrace, *options, scene=(), compiler="gcc", status=0):
    flags = "-O0 -w -fno-builtin"
    program = build.program("system_values.c", flags=flags, compiler=compiler)
    run = ltrace.run("-a0", *options, program, *scene, log=True, status=status)
    return re.sub(r"0x[0-9a-f]{5,}", "ADDRESS", run.text).replace("@SYS", "")


def missing(expected, shown):
    return [line for line in expected if line not in shown]


def test_functions(ltrace):
    assert not missing(FUNCTIONS, text(ltrace))


def test_functions_in_32_bits(plain_ltrace):
    assert not missing(FUNCTIONS, text(plain_ltrace, compiler="gcc32"))


def test_system_calls(plain_ltrace):
    clone = "clone3({ CLONE_SIGHAND, 0, 0, 0, SIGCHLD, 0, 0, 0 }, "
    assert not missing([*SYSTEM_CALLS, clone], text(plain_ltrace, "-L", "-S"))


def test_a_path_is_cut_only_by_request(plain_ltrace):
    assert 'open("/no/such"..., ' in text(plain_ltrace, "-s8")


def test_failures_are_those_of_the_manuals(ltrace):
    shown = re.sub(r" \([A-Z].*\)$", "", text(ltrace, "--failed", scene=["fail"]), flags=re.M)
    assert re.sub(r"\d{10,}", "HUGE", shown).splitlines()[:-1] == [
        'fwrite("data", 1, 4, ADDRESS) = 0 ENOSPC',
        "fread(ADDRESS, 1, 5, ADDRESS) = 0 EBADF",
        "realloc(ADDRESS, HUGE) = nil ENOMEM",
        'inet_pton(AF_INET, "nonsense", ADDRESS) = 0',
        'inet_pton(-1, "::1", ADDRESS) = -1 EAFNOSUPPORT',
        'inet_addr("nonsense") = ADDRESS',
        'strtod("1e999", nil) = inf ERANGE',
    ]


def test_a_call_that_crashes_shows_its_inputs(ltrace):
    assert '8, "user=%s id=%d", 0x1234, 7' in text(ltrace, scene=["crash"], status=-signal.SIGSEGV)


LIBRARIES = """
#include <curl/curl.h>
#include <sqlite3.h>
int main(void)
{
    CURL *curl = curl_easy_init();
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "boat");
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, 5L);
    sqlite3 *db;
    sqlite3_stmt *rows;
    sqlite3_open(":memory:", &db);
    sqlite3_prepare_v2(db, "select 1 union all select abs(-9223372036854775808)", -1, &rows, 0);
    while (sqlite3_step(rows) == SQLITE_ROW)
        continue;
}
"""


@pytest.fixture
def libraries():
    return build.program(build.source("libraries.c", LIBRARIES), flags="-lcurl -lsqlite3")


def test_the_value_of_a_curl_option(plain_ltrace, libraries):
    calls = plain_ltrace.run(libraries).trace.named("curl_easy_setopt")
    shown = [call.arguments.split(", ", 1)[1] for call in calls]
    assert shown == ['CURLOPT_USERAGENT, "boat"', "CURLOPT_TIMEOUT, 5"]


def test_a_row_is_no_failure(plain_ltrace, libraries):
    calls = plain_ltrace.run("--failed", libraries).trace.calls
    assert [(call.name, call.result) for call in calls] == [("sqlite3_step", "SQLITE_ERROR")]
