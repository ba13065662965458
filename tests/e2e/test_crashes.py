"""A fatal signal shows its cause and its stack."""

import json
import re

import pytest

from support import build

CRASHER = """#include <signal.h>
#include <stdlib.h>
#include <unistd.h>
__attribute__((noinline)) int use(int *p) { return p[2]; }
static void report(int number) { (void)number; abort(); }
static void recover(int number) { (void)number; _exit(0); }
int main(int argc, char **argv) {
    int *volatile nothing = 0;
    void (*volatile nowhere)(void) = 0;
    switch (*argv[argc - 1]) {
    case 'a': abort();
    case 'c': nowhere(); return 1;
    case 'h': signal(SIGSEGV, report); break;
    case 'r': signal(SIGSEGV, recover); break;
    case 'l': return atoi((char *)nothing + 16) + 1;
    case 'i': signal(SIGABRT, SIG_IGN); return raise(SIGABRT);
    case 't': return raise(SIGTERM);
    }
    return use(nothing) + 1;
}
"""
FAULT = " ! SEGV_MAPERR (address not mapped) at address"


def crash(ltrace, how, *options):
    program = build.program(build.source("crasher.c", CRASHER), flags="-g -O2 -fno-builtin")
    return ltrace.run(*options, program, how, status=None, log=True).text


def under_signal(text):
    return text.split(") ---\n")[-1]


@pytest.mark.sanitized
def test_fault_in_a_first_instruction(ltrace):
    text = crash(ltrace, "f", "-x", "use", "-w", 2)
    assert "--- SIGSEGV (Segmentation fault) ---\n" + FAULT + " 0x8\n > crasher(use+0x0) [" in text
    assert re.findall(r"crasher.c:(\d+)", under_signal(text)) == ["4", "19"]
    assert text.endswith("\n+++ killed by SIGSEGV +++\n")


def test_fault_inside_a_traced_call(ltrace):
    text = under_signal(crash(ltrace, "l", "-w", 6))
    assert text.startswith(FAULT + " 0x10\n > libc") and "crasher.c:15" in text
    assert "ltrace" not in text.replace(str(build.source("crasher.c", CRASHER).parent), "")


def test_call_through_a_null_pointer(plain_ltrace):
    text = under_signal(crash(plain_ltrace, "c", "-w", 1))
    assert text.startswith(FAULT + " 0x0\n > crasher(main+") and "crasher.c:12" in text


def test_abort_and_a_handler_that_aborts(plain_ltrace):
    sent = r" ! SI_TKILL \(sent to this thread\) by process \d+"
    assert re.match(sent + r"\n\+\+\+", under_signal(crash(plain_ltrace, "a")))
    text = crash(plain_ltrace, "h", "-w", 9)
    assert re.match(sent + r", after SEGV_MAPERR .* at address 0x8\n", under_signal(text))
    assert text.count(" ! ") == 1 and "crasher(use" in under_signal(text)


@pytest.mark.parametrize("how, option", [("r", "-w2"), ("i", "-w2"), ("t", ""), ("f", "--classic")])
def test_nothing_is_added(plain_ltrace, how, option):
    text = crash(plain_ltrace, how, *option.split())
    assert "--- SIG" in text and " ! " not in text


def test_saved_crash_of_an_interpreter(ltrace):
    script = ltrace.write("app.py", "import ctypes\ndef peek():\n    ctypes.string_at(8)\npeek()\n")
    ltrace.run("-L", "-w", 3, "--save=saved", "/usr/bin/python3", script, status=None)
    signal = json.loads(ltrace.run("--load=saved", "--format=json").stdout.splitlines()[0])
    assert signal["fatal"] and (signal["code"], signal["fault_address"]) == ("SEGV_MAPERR", "0x8")
    assert signal["stack"][0]["module"] == "libc.so.6"
    assert ("peek", 3) in [(frame["function"], frame["line"]) for frame in signal["app_stack"]]
