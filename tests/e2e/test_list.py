"""--list, and the suggestions for a name that matches nothing."""

import json
import os
import re
import shutil

import pytest

from support import boat, build
from support.process import status_field

LONG_DOUBLE = "ldouble" if os.uname().machine == "x86_64" else "float128"
TELLTALE = """
#include <stdio.h>
static long chosen(long x) { return x; }
static long (*choose(void))(long) { __builtin_trap(); return chosen; }
long pick(long) __attribute__((ifunc("choose")));
unsigned la_version(unsigned version) { fclose(fopen("ran", "w")); return version; }
__attribute__((constructor)) static void start(void) { fclose(fopen("ran", "w")); }
"""


def listed(ltrace, *arguments, **options):
    run = ltrace.run("--list", "--format=json", *arguments, **options)
    return {row["name"]: row for row in map(json.loads, run.stdout.splitlines())}


def test_table(plain_ltrace):
    shutil.copy(boat.PROTOTYPES[1], plain_ltrace.folder)
    options = "-F", "boat.conf", "-e", "depth", "-x", "reef", "--syscalls=close"
    run = plain_ltrace.run("--list", *options, boat.program())
    assert run.stdout.splitlines() == [
        "KIND     NAME                   MODULE          SOURCE       PROTOTYPE",
        "entry    reef                   libsail.so.1.4  boat.conf:5  long reef(long)",
        "import   boat->depth            libsail.so.1.4  boat.conf:1  long depth(long)",
        "import   libsail.so.1.4->depth  libsail.so.1.4  boat.conf:1  long depth(long)",
        "syscall  close                  SYS             built-in     long close(int)",
    ]
    assert not run.stderr


@pytest.mark.parametrize("options", ["", "-e *-drift-_*", "-l libsail*", "-L -x reef+steer+hoist"])
def test_it_is_what_a_trace_shows(ltrace, options):
    traced = ltrace.run(*options.split(), boat.program(), "drift").trace.names()
    names = set(listed(ltrace, *options.split(), boat.program()))
    names -= {"abort", "__gmon_start__"}  # arm64's start-up code has these in its PLT, uncalled
    assert traced and (traced < names if "*-" in options else traced == names)


def test_sources(plain_ltrace):
    rows = listed(plain_ltrace, "-x", "hoist+fopen", boat.program("-g"))
    assert rows["hoist"]["source"] == "debug information"
    assert rows["sound"]["prototype"] == "int sound(long, long*)"
    assert rows["fopen"]["source"] == "built-in"
    assert rows["fopen"]["prototype"] == "errno(addr) fopen(path, string)"
    assert listed(plain_ltrace, boat.program())["hoist"]["source"] == "unknown"


@pytest.mark.parametrize(
    "prototype",
    [
        "void hoist()",
        "errno(long) hoist(ushort, int8, uint128, char, bool, +bytes[retval], addr)",
        "errcode[<0](int) hoist(string[arg3], sockaddr[arg3], int, format)",
        "fails[0](addr) hoist(flags(A=0x1, B=0x2/0x6), when(arg1 & 0x1, oct(uint)))",
        f"{LONG_DOUBLE} hoist(enum[short](A=-1, B=7), complex(float), hide(int), hex(long*))",
        "time hoist(struct(int, array(double, elt1)*)*, array(string, zero(3))*, signal)",
        "string(array(int, zero))* hoist(timespec*, sigset*, bitvec(ulong))",
    ],
)
def test_prototypes_are_shown_in_their_own_language(plain_ltrace, prototype):
    rows = listed(plain_ltrace, "-F", plain_ltrace.write("a.conf", prototype), boat.program())
    assert rows["hoist"]["prototype"] == prototype


def test_long_and_recursive_types_are_cut(plain_ltrace):
    text = "typedef n = struct;\ntypedef n = struct(int, n*);\nenum(A, B, C) hoist(n*);"
    rows = listed(plain_ltrace, "-F", plain_ltrace.write("a.conf", text), boat.program())
    assert rows["hoist"]["prototype"] == "enum(A=0, B=1, ...) hoist(struct(int, struct(...)*)*)"


@pytest.mark.parametrize("audited", [False, True])
def test_none_of_the_commands_code_runs(plain_ltrace, audited):
    library = build.library(build.source("telltale.c", TELLTALE))
    main = build.source("main.c", "long pick(long); int main(void) { return pick(0); }")
    flags = "-Wl,-z,now" + f" -Wl,--audit,{library}" * audited
    run = plain_ltrace.run("--list", build.program(main, libraries=[library], flags=flags))
    assert re.search("pick +libtelltale.so", run.stdout) and not run.stderr
    assert not (plain_ltrace.folder / "ran").exists()


@pytest.mark.parametrize("compiler, flags", [("gcc32", ""), ("musl", ""), ("gcc", "-static-pie")])
def test_other_programs(plain_ltrace, compiler, flags):
    if compiler not in build.COMPILERS:
        pytest.skip("not on this architecture")
    main = build.source("hello.c", '#include <stdio.h>\nint main(void) { return puts("a"); }')
    program = build.program(main, compiler=compiler, flags=flags)
    run = plain_ltrace.run("--list", "-gx", "main@MAIN+puts", program)
    assert sorted(line.split()[1] for line in run.stdout.splitlines()[1:]) == ["main", "puts"]
    assert not run.stderr


def test_script_stands_for_its_interpreter(plain_ltrace):
    script = plain_ltrace.write("script", "#!/usr/bin/env ruby\n")
    row = listed(plain_ltrace, "-L", "-x", "rb_str_new", script)["rb_str_new"]
    assert row["module"].startswith("libruby")
    script = plain_ltrace.write("script", "#!/usr/bin/python3\n")
    row = listed(plain_ltrace, "-L", "--probe", "python:gc*", script)["python:gc__start"]
    assert (row["kind"], row["source"]) == ("probe", "built-in")


def test_missing_library_is_named(plain_ltrace):
    run = plain_ltrace.run("--list", shutil.copy(boat.program(), plain_ltrace.folder))
    assert "incomplete" in run.stderr and boat.SAIL in run.stderr and "hoist" in run.stdout


def test_library_file(plain_ltrace):
    shutil.copy(boat.program().parent / boat.SAIL, plain_ltrace.folder)
    assert set(listed(plain_ltrace, boat.SAIL)) == {"depth", "drift", "hoist", "sound"}
    assert set(listed(plain_ltrace, "-x", "r*f", boat.SAIL)) == {"reef"}
    assert set(listed(plain_ltrace, "-e", "u*", boat.SAIL)) == {"usleep"}


def test_process_is_not_even_woken(plain_ltrace):
    script = "import sqlite3; print('ready', flush=True); input()"
    process = plain_ltrace.spawn("/usr/bin/python3", "-c", script)
    process.wait_for_output("ready")
    process.wait_for(lambda: status_field(process.pid, "State") == "S", "it to sleep")
    switches = status_field(process.pid, "voluntary_ctxt_switches")
    rows = listed(plain_ltrace, "-gx", "sqlite3_step", "-p", process.pid)
    assert rows["sqlite3_step"]["module"] == "libsqlite3.so.0"
    assert status_field(process.pid, "voluntary_ctxt_switches") == switches


def test_names_stay_text_and_can_be_demangled(plain_ltrace):
    text = 'int f(void) __asm__("\\"a\\033[2Jb\\""); int f(void) { return 0; }'
    library = build.library(build.source("odd.c", text), compiler="clang")
    assert r"a\033[2Jb" in plain_ltrace.run("--list", library).stdout
    names = build.program("names.cc", flags="-O0")
    assert "app::parse_number(int)" in listed(plain_ltrace, "-CLx", "app::parse*", names)


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ((), "needs a command"),
        (("no-such-command",), "No such file"),
        (("/etc/passwd",), "ELF"),
        (("/",), "not a regular file"),
        (("-p", 2**31 - 1), "no such process"),
        (("--format=pprof", "true"), "text or json"),
        (("-o", "/dev/full", "true"), "No space"),
        (("-L", "true"), "nothing is selected"),
        (("--syscalls=opneat", "true"), "did you mean openat"),
    ],
)
def test_refusal(plain_ltrace, arguments, cause):
    (line,) = plain_ltrace.run("--list", *arguments, status=1).lines
    assert cause in line


@pytest.mark.parametrize("mode", [("--list",), ()], ids=["list", "trace"])
@pytest.mark.parametrize(
    "option, rule, meant",
    [
        ("-e", "hiost", "hoist"),
        ("-x", "Steer", "steer"),
        ("-x", "pthread_mutx_lo*", "pthread_mutex_lock"),
        ("-x", "hoist@libc.so*", f"hoist@{boat.SAIL}"),
        ("-x", "@libsial*", boat.SAIL),
        ("-l", "libsail", boat.SAIL),
        ("-x", "qqqqzzzz", None),
    ],
)
def test_suggestions(plain_ltrace, mode, option, rule, meant):
    run = plain_ltrace.run(*mode, option, rule, boat.program(), status=None)
    (message,) = (line for line in run.lines if f"'{rule}' matched nothing" in line)
    assert f"did you mean {meant}" in message if meant else "did you mean" not in message


def test_suggestion_of_a_probe(plain_ltrace):
    run = plain_ltrace.run("--list", "--probe", "python:gc_start", "/usr/bin/python3")
    assert "did you mean python:gc__start" in run.stderr
