"""Every kind of binary, and every place where its symbols may be."""

import re
import shutil
import subprocess

import pytest

from support import PROGRAMS, build, ledger
from support.ledger import ENTRIES, IMPORTS, PROTOTYPES, SELECTIONS, marked
from support.process import wait_until

pytestmark = pytest.mark.sanitized
each_selection = pytest.mark.parametrize("selection", SELECTIONS.values(), ids=SELECTIONS)

# Zeroes e_shoff, then e_shnum and e_shstrndx, of a 64-bit file.
DROP_SECTIONS = """
dd if=/dev/zero of="$OUT" bs=1 seek=40 count=8 conv=notrunc
dd if=/dev/zero of="$OUT" bs=1 seek=60 count=4 conv=notrunc
"""
IBT = "-fcf-protection=full -Wl,-z,ibtplt"
KINDS = {
    "lazy": {"flags": "-Wl,-z,lazy"},
    "now": {"flags": "-Wl,-z,now,-z,relro"},
    "no-plt": {"flags": "-fno-plt"},
    "no-plt-fixed": {"flags": "-fno-plt -fno-pie -no-pie"},
    "ibt": {"flags": IBT},
    "ibt-now": {"flags": f"{IBT} -Wl,-z,now"},
    "fixed": {"flags": "-fno-pie -no-pie"},
    "unoptimised": {"flags": "-O0"},
    "large-model": {"flags": "-mcmodel=large"},
    "one-segment": {"flags": "-Wl,-z,noseparate-code"},
    "sysv-hash": {"flags": "-Wl,--hash-style=sysv"},
    "packed-relocations": {"flags": "-Wl,-z,pack-relative-relocs"},
    "gold": {"flags": "-fuse-ld=gold"},
    "lld": {"flags": "-fuse-ld=lld", "compiler": "clang"},
    "lld-retpoline": {"flags": "-fuse-ld=lld -Wl,-z,retpolineplt", "compiler": "clang"},
    "lld-retpoline-now": {"flags": "-fuse-ld=lld -Wl,-z,retpolineplt,-z,now", "compiler": "clang"},
    "retpoline-no-plt": {"flags": "-mretpoline -fno-plt", "compiler": "clang"},
    "mold": {"flags": "-fuse-ld=mold"},
    "mold-now": {"flags": "-fuse-ld=mold -Wl,-z,now"},
    "stripped": {"flags": "-s"},
    "no-sections": {"then": DROP_SECTIONS},
    "no-sections-no-plt": {"flags": "-fno-plt", "then": DROP_SECTIONS},
    "musl": {"compiler": "musl"},
    "32-bit": {"compiler": "gcc32"},
    "32-bit-fixed": {"compiler": "gcc32", "flags": "-fno-pie -no-pie"},
    "32-bit-no-plt": {"compiler": "gcc32", "flags": "-fno-plt"},
    "32-bit-ibt": {"compiler": "gcc32", "flags": IBT},
}
STATIC_KINDS = {
    "static": {"flags": "-static"},
    "static-pie": {"flags": "-static-pie"},
    "musl": {"flags": "-static", "compiler": "musl"},
    "32-bit": {"flags": "-static", "compiler": "gcc32"},
}


@pytest.mark.parametrize("kind", KINDS)
def test_imports_are_seen(ltrace, kind):
    ledger.check(ltrace.run(*IMPORTS, marked("calls.c", **KINDS[kind])))


@pytest.mark.parametrize("kind", ["lazy", "ibt", "fixed", "musl", "32-bit"])
def test_entries_are_seen(ltrace, kind):
    trace = ledger.check(ltrace.run(*ENTRIES, marked("calls.c", **KINDS[kind])))
    assert {call.module for call in trace.calls} == {"libmarks.so"}


@pytest.mark.parametrize("kind", ["lazy", "now", "no-plt", "musl", "32-bit"])
def test_the_default_is_every_import_of_the_executable(ltrace, kind):
    trace = ledger.check(ltrace.run(*PROTOTYPES, marked("calls.c", **KINDS[kind])))
    assert len(trace.named("dprintf")) == 4


@pytest.mark.parametrize("kind", STATIC_KINDS)
def test_static_executable(ltrace, kind):
    program = build.program("calls.c", "marks.c", **STATIC_KINDS[kind])
    ledger.check(ltrace.run(*ENTRIES, program))
    run = ltrace.run(program)
    assert not run.trace.calls and run.stdout.endswith("done\n")
    assert re.search(r"ltrace: .*static.*-x", run.stderr)


@pytest.mark.parametrize("kind", ["lazy", "no-plt", "fixed", "32-bit"])
def test_function_pointers_stay_equal(ltrace, kind):
    ledger.check(ltrace.run(*IMPORTS, marked("pointers.c", **KINDS[kind])))


@each_selection
@pytest.mark.parametrize("source", ["calls.rs", "calls.go"])
def test_other_languages(ltrace, source, selection):
    ledger.check(ltrace.run(*selection, marked(source)))


def test_library_without_section_headers(ltrace):
    library = build.library("marks.c", then=DROP_SECTIONS)
    ledger.check(ltrace.run(*ENTRIES, marked("calls.c"), env={"LD_LIBRARY_PATH": library.parent}))


def test_ifunc(ltrace):
    program = build.program("calls.c", libraries=[build.library("marks_chosen.c")])
    ledger.check(ltrace.run(*IMPORTS, program))
    assert "mark.IFUNC@libmarks_chosen.so()" in ltrace.run(*ENTRIES, program).text


def test_versions_and_aliases_at_one_address_give_one_line(ltrace):
    script = f"-Wl,--version-script={PROGRAMS}/marks_versioned.map"
    library = build.library("marks_versioned.c", flags=script)
    program = build.program("calls.c", libraries=[library])
    ledger.check(ltrace.run(*IMPORTS, program))
    assert len(ledger.check(ltrace.run(*ENTRIES, program)).calls) == 12
    assert len(ltrace.run("-L", "-x", "mark_alias", program).trace.named("mark_alias")) == 11


def test_script(ltrace):
    script = ltrace.write("script", f"#!/bin/sh\nexec {marked('calls.c')}\n")
    script.chmod(0o755)
    ledger.check(ltrace.run(*IMPORTS, script))


@each_selection
def test_start_through_the_loader(ltrace, selection):
    ledger.check(ltrace.run(*selection, build.LOADER, marked("calls.c")))


def test_default_selection_through_the_loader(ltrace):
    ledger.check(ltrace.run(*PROTOTYPES, build.LOADER, marked("calls.c")))


@each_selection
def test_exec_between_word_sizes(ltrace, selection):
    wide, narrow = marked("calls.c"), marked("calls.c", compiler="gcc32")
    trace = ledger.check(ltrace.run(*selection, wide, narrow, wide, narrow))
    assert trace.text.count("--- Called exec() ---") == 3


SPLIT = 'objcopy --only-keep-debug "$OUT" local.debug\n'
LINK = 'objcopy --strip-all --add-gnu-debuglink=local.debug "$OUT"\n'
EMBED = 'xz local.debug; objcopy --strip-all --add-section .gnu_debugdata=local.debug.xz "$OUT"'
DEBUG_FILES = {
    "symtab": "",
    "debuglink": SPLIT + LINK,
    "debuglink-folder": SPLIT + LINK + "mkdir .debug; mv local.debug .debug",
    "minidebuginfo": SPLIT + EMBED,
}


@pytest.mark.parametrize("place", DEBUG_FILES)
def test_symbols_in_debug_files(ltrace, place):
    ledger.check(ltrace.run(*ENTRIES, build.program("local.c", then=DEBUG_FILES[place])))


def test_debug_file_of_another_build_is_not_used(ltrace):
    shutil.copy(build.program("local.c", then=SPLIT + LINK), ltrace.folder)
    other = build.program("local.c", flags="-O0", then=SPLIT)
    shutil.copy(other.with_name("local.debug"), ltrace.folder)
    run = ltrace.run(*ENTRIES, "./local")
    assert run.stdout.endswith("done\n") and not run.trace.calls


def test_symbols_by_build_id(ltrace):
    trace = ltrace.run("-L", "-x", "_int_malloc@libc.so.6", "ls").trace
    assert trace.named("_int_malloc")  # static in libc, so named only by libc6-dbg


def test_symbols_from_debuginfod(ltrace):
    program = build.program("local.c", flags="-g", then=SPLIT + 'strip "$OUT"')
    notes = subprocess.run(["readelf", "-n", program], capture_output=True, text=True).stdout
    build_id = re.search(r"Build ID: (\w+)", notes)[1]
    debug = program.with_name("local.debug").read_bytes()
    ltrace.write(f"served/buildid/{build_id}/debuginfo", debug)
    assert not ltrace.run(*ENTRIES, program).trace.calls
    server = ltrace.spawn("python3", "-um", "http.server", "-b127.0.0.1", "-dserved", "0")
    port = server.wait_for_output(r"port (\d+)")[1]
    ledger.check(ltrace.run(*ENTRIES, program, env={"DEBUGINFOD_URLS": f"http://127.0.0.1:{port}"}))
    wait_until(lambda: build_id in server.stderr, "the server's log")


def test_entry_points_that_are_not_called(ltrace):
    program = build.program("local.c", flags="-freorder-blocks-and-partition")
    assert b"mark_local.cold" in program.read_bytes()
    trace = ledger.check(ltrace.run(*PROTOTYPES, "-L", "-x", "@MAIN", program))
    assert trace.one("main").result == "0"
    assert all(call.result is None for call in trace.named("_start"))


REAL_PROGRAMS = {
    "ls": ["ls", "-l", "/usr/share/doc/bash"],
    "shell": ["bash", "-c", "trap 'echo caught' USR1; kill -USR1 $$; echo $(echo b a | tr ' ' +)"],
    "perl": ["perl", "-e", "eval { die 'x' }; print join ',', sort map { $_ * 7 % 10 } 1..9"],
    "sqlite": ["sqlite3", ":memory:", "select hex(zeroblob(2)), 6 * 7"],
}


@pytest.mark.parametrize("name", REAL_PROGRAMS)
def test_every_function_of_a_real_program(ltrace, name):
    untraced = ltrace.spawn(*REAL_PROGRAMS[name])
    assert untraced.finish() == 0
    run = ltrace.run("-f", "-x", "*", *REAL_PROGRAMS[name], log=True, timeout=120)
    assert run.stdout == untraced.stdout
    trace = run.trace
    assert not trace.unparsed and len(trace.names()) > 100
    assert sum(call.result is not None for call in trace.calls) > 0.9 * len(trace.calls)


@pytest.mark.parametrize("flags", ["", "-ldflags=-s"], ids=["symbols", "stripped"])
def test_go_stacks_grow_under_open_calls(ltrace, flags):
    run = ltrace.run("-L", "-x", "main.descend", build.program("growing.go", flags=flags))
    assert len(run.trace.named("main.descend")) == int(run.stdout.split()[1])
