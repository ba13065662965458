"""--inject makes calls fail, return a value or take longer."""

import json
import re

import pytest

from support import build

OPENER = """
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
int main(void) {
    pthread_attr_t attributes;
    for (int i = 0; i < 6; i++)
        printf("%d ", open("/dev/null", O_RDONLY) < 0 ? errno : 0);
    errno = 0;
    FILE *file = fopen("/dev/null", "r");
    printf("%d %d ", !file, errno);
    printf("%d %d %.0f", pthread_attr_init(&attributes), getuid() == 77, strtod("2", 0));
    return mkdir("made", 0700) && errno != EROFS;
}
"""
PLAIN = "0 0 0 0 0 0 0 0 0 0 2"


def opener(flags="", **options):
    source = build.source("opener.c", OPENER)
    return build.program(source, flags=f"-fno-builtin -pthread {flags}", **options)


@pytest.mark.sanitized
@pytest.mark.parametrize("flags, selection", [("", ""), ("-fno-plt", "-e open -x open")])
def test_functions_fail(ltrace, flags, selection):
    rule = "--inject=open:error=EACCES:when=2+3"
    run = ltrace.run(rule, *selection.split(), opener(flags), log=True)
    assert run.stdout == "0 13 0 0 13 0 0 0 0 0 2"
    assert len(re.findall(r"= -1 EACCES \(Permission denied\) \(injected\)\n", run.text)) == 2


@pytest.mark.parametrize("compiler", ["gcc", "gcc32"])
def test_each_kind_of_result(plain_ltrace, compiler):
    rules = "fopen*:error=2", "pthread_attr_init:error=ENOMEM", "getuid:retval=77", "open:retval=9"
    run = plain_ltrace.run(*(f"--inject={rule}" for rule in rules), opener(compiler=compiler))
    assert run.stdout == "0 0 0 0 0 0 1 2 12 1 2" and run.stderr.count("(injected)") == 9


def test_entries_of_a_library(ltrace):
    options = "-gx", "open", "--inject=open:error=EIO:when=6", "--save=saved"
    assert ltrace.run(*options, opener()).stdout.startswith("0 0 0 0 0 5 ")
    lines = ltrace.run("--load=saved", "--format=json").stdout.splitlines()[:6]
    assert [json.loads(line).get("injected") for line in lines] == [None] * 5 + [True]


@pytest.mark.sanitized
@pytest.mark.parametrize(
    "options", ["--inject=SYS_mkdir*:error=EROFS", "-fS --inject=mkdir*@SYS:error=EROFS"]
)
def test_system_call_does_not_run(ltrace, options):
    run = ltrace.run(*options.split(), opener(), log=True)
    assert re.search(r"mkdir\w*@SYS\(.*= -30 EROFS .* \(injected\)\n", run.text)
    assert not (ltrace.folder / "made").exists() and run.stdout == PLAIN


def test_system_call_behind_our_filter(plain_ltrace):
    options = "-f", "-L", "--syscalls=mkdir*", "--inject=mkdir*:retval=0"
    assert "= 0 (injected)" in plain_ltrace.run(*options, opener()).stderr
    assert not (plain_ltrace.folder / "made").exists()


@pytest.mark.parametrize("name", ["getuid", "SYS_getuid"])
def test_delay_is_part_of_the_call(ltrace, name):
    run = ltrace.run(f"--inject={name}:delay=60ms", "--format=json", opener(), log=True)
    call = json.loads(run.lines[0])
    assert call["injected"] and call["duration_ns"] >= 59e6 and run.stdout == PLAIN


DELAYED = """
import os, threading
def ask():
    print("folder", bool(os.getcwd()), flush=True)
input("ready")
threading.Thread(target=ask).start()
for line in open(0):
    print("echo", line, flush=True)
"""


@pytest.mark.parametrize("name", ["getcwd", "SYS_getcwd"])
def test_delay_holds_one_thread_until_the_detach(ltrace, name):
    process = ltrace.spawn("/usr/bin/python3", "-Suc", DELAYED)
    process.wait_for_output("ready")
    run = ltrace.attach(process.pid, f"--inject={name}:delay=1h")
    process.send("\n")
    run.wait_for_trace("getcwd")
    process.send("on\n")
    process.wait_for_output("echo on")
    assert "folder" not in process.stdout
    run.detach()
    process.wait_for_output("True")
    assert process.finish() == 0


@pytest.mark.parametrize(
    "options, message",
    [
        ("--inject=strtod:retval=1", "strtod runs as usual, because its result is not an integer"),
        ("-e fopen --inject=open:error=EIO", "no selected call was named open"),
        ("--inject=open:error=EIO:when=7", "open had only 6 of 7 calls"),
    ],
)
def test_what_was_not_injected_is_said(plain_ltrace, options, message):
    run = plain_ltrace.run(*options.split(), opener())
    assert message in run.stderr and run.stdout == PLAIN


@pytest.mark.parametrize(
    "rule, cure",
    [
        ("open", "open:error=ENOENT"),
        (":error=EIO", "one name or glob"),
        ("open@libc.so.6:error=EIO", "-e or -x"),
        ("open:error=ENOPE", "such as ENOENT"),
        ("open:error=512", "from 1 to 511"),
        ("open:errno=EIO", "use error, retval, delay or when"),
        ("open:retval=x", "whole number"),
        ("open:delay=soon", "not a time"),
        ("open:delay=1s:retval=0", "neither of the others"),
        ("open:retval=0:when=0", "from 1"),
        ("open:retval=0 --max-overhead=5%", "counts every call"),
    ],
)
def test_refusals(plain_ltrace, rule, cure):
    assert cure in plain_ltrace.refusal(*f"--inject={rule}".split(), "true")


def test_a_misspelled_name_gets_one_message(plain_ltrace):
    run = plain_ltrace.run("--inject=opendri:error=EIO", "ls", log=True)
    (message,) = run.stderr.splitlines()
    assert "--inject 'opendri' matched nothing" in message and "opendir" in message
