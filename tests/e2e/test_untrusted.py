"""The tracer is often root, and the program, its files and their folders are someone else's."""

import os
import pwd
import re
import shutil
import stat

import pytest

from support import build
from support.process import unshare

NOBODY = pwd.getpwnam("nobody")
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to give a file away")

TWICE = """
#include <stdio.h>
__attribute__((noipa)) double twice(double x) { return 2 * x; }
int main(void) { printf("%g\\n", twice(1.5)); }
"""
SPLIT = "-g -gsplit-dwarf -fdebug-prefix-map=$PWD={}"
LINKED = """
objcopy --only-keep-debug "$OUT" twice.debug
objcopy --strip-debug --add-gnu-debuglink=twice.debug "$OUT"
"""


def twice(kind, folder):
    """A static program, and the file with its types, which it expects in `folder`."""
    flags, then = (SPLIT.format(folder), "") if kind == "dwo" else ("-g", LINKED)
    program = build.program(build.source("twice.c", TWICE), flags=f"-static {flags}", then=then)
    return program, next(program.parent.glob("*.dwo" if kind == "dwo" else "*.debug"))


def shows_types(ltrace, *command):
    run = ltrace.run("-L", "-x", "twice", *command)
    assert run.stdout == "3\n", run
    return run.trace.one("twice").result == "3.000000"


def test_list_runs_no_loader(plain_ltrace):
    text = '#include <fcntl.h>\nint main(void) { return creat("ran", 0600) < 0; }'
    loader = build.program(build.source("loader.c", text), flags="-static")
    program = build.program(build.source("twice.c", TWICE), flags=f"-Wl,--dynamic-linker={loader}")
    assert re.search(r"printf +libc\.so", plain_ltrace.run("--list", program).stdout)
    assert not (plain_ltrace.folder / "ran").exists()


def test_list_opens_no_fifo_for_a_library(plain_ltrace):
    library = build.library(build.source("idle.c", "int idle(void) { return 0; }"))
    main = build.source("main.c", "int idle(void); int main(void) { return idle(); }")
    program = shutil.copy(build.program(main, libraries=[library]), plain_ltrace.folder)
    os.mkfifo(plain_ltrace.folder / library.name)
    assert "libidle.so is not found" in plain_ltrace.run("--list", program).stderr
    found = plain_ltrace.run("--list", program, env={"LD_LIBRARY_PATH": f"/no:{library.parent}"})
    assert re.search(r"idle +libidle\.so", found.stdout) and not found.stderr


@pytest.mark.parametrize("program", ["/usr/bin/python3", "/usr/bin/ruby", "/usr/bin/strace"])
def test_list_finds_what_the_loader_does(plain_ltrace, program):
    loader = plain_ltrace.spawn(build.LOADER, "--list", program)
    assert loader.finish() == 0
    wanted = set(re.findall(r"^\t(\S+) => /", loader.stdout, re.MULTILINE))
    run = plain_ltrace.run("--list", "-e", "__cxa_finalize+__tls_get_addr", program)
    assert wanted <= set(re.findall(r"(\S+)->", run.stdout)) | {"libc.so.6"} and not run.stderr


@pytest.mark.sanitized
@pytest.mark.parametrize("kind", ["dwo", "link"])
@pytest.mark.parametrize("planted", ["file", "fifo"])
def test_debug_file_must_be_regular(plain_ltrace, kind, planted):
    program, debug = twice(kind, "/proc/self/cwd")
    program = shutil.copy(program, plain_ltrace.folder)
    path = plain_ltrace.folder / debug.name
    if planted == "file":
        shutil.copy(debug, path)
    else:
        os.mkfifo(path)
    assert shows_types(plain_ltrace, program) == (planted == "file")


@pytest.mark.sanitized
@pytest.mark.parametrize("kind", ["dwo", "link"])
@pytest.mark.parametrize("link", ["/kept/file", "../../../kept/file", "outside", "up and out"])
def test_debug_file_is_sought_inside_the_root(plain_ltrace, kind, link):
    program, debug = twice(kind, "/bin")
    root = plain_ltrace.folder / "root"
    plain_ltrace.write("root/kept/file", debug.read_bytes())
    plain_ltrace.write("root/bin/twice", program.read_bytes()).chmod(0o755)
    outside = plain_ltrace.write("outside", debug.read_bytes())
    target = {"outside": outside, "up and out": "../../outside"}.get(link, link)
    (root / "bin" / debug.name).symlink_to(target)
    assert shows_types(plain_ltrace, *unshare(f"--root={root}"), "/bin/twice") == ("kept" in link)


@as_root
def test_file_from_before_a_chroot_keeps_its_debug_file(plain_ltrace):
    jailed = TWICE.replace(
        "{ printf", '{ puts(chroot(".") ? "" : "in"); fflush(0); getchar(); printf'
    )
    source = build.source("twice.c", "#include <unistd.h>" + jailed)
    process = plain_ltrace.spawn(build.program(source, flags="-g", then=LINKED))
    process.wait_for_output("in")
    run = plain_ltrace.attach(process.pid, "-L", "-x", "twice")
    assert process.finish() == 0 and run.wait() == 0
    assert run.trace.one("twice").result == "3.000000"


TRUNCATES = """
#include <dlfcn.h>
#include <unistd.h>
int main(void) {
    void *handle = dlopen("./libplugin.so", RTLD_NOW);
    ((int (*)(int))dlsym(handle, "sail"))(1);
    dlclose(handle);
    return truncate("libplugin.so", 0);
}
"""


@pytest.mark.sanitized
def test_library_that_is_truncated(ltrace):
    """The suggestions for a name that matches nothing are sought in files that were unloaded."""
    plugin = build.library(
        build.source("plugin.c", "int sail(int x) { return x + 1; }"), flags="-g"
    )
    shutil.copy(plugin, ltrace.folder)
    program = build.program(build.source("truncates.c", TRUNCATES))
    trace = ltrace.run("-L", "-x", "sail", "-x", "missing", program).trace
    assert trace.one("sail").result == "2" and "matched nothing" in "".join(trace.messages)


@as_root
@pytest.mark.parametrize("option", ["--save", "--allocs"])
@pytest.mark.parametrize("planted", ["file", "fifo", "link", "link to theirs"])
def test_recording_is_never_another_users(plain_ltrace, option, planted):
    kept, path = plain_ltrace.write("kept", "kept"), plain_ltrace.folder / "out"
    if planted == "fifo":
        os.mkfifo(path)
    elif planted == "file":
        path.hardlink_to(kept)
    else:
        path.symlink_to(kept)
    os.chown(path, NOBODY.pw_uid, -1, follow_symlinks=planted != "link")
    assert "another user" in plain_ltrace.refusal(f"{option}=out", "true")
    assert kept.read_text() == "kept"


@as_root
def test_later_file_of_a_recording_is_never_another_users(plain_ltrace):
    """In a PID namespace, the child's id is a small one."""
    for pid in range(1, 20):
        os.chown(plain_ltrace.write(f"out.{pid}", "kept\n"), NOBODY.pw_uid, -1)
    wrapper = unshare("--pid", "--fork", "--mount-proc")
    run = plain_ltrace.run("-f", "--allocs=out", "sh", "-c", "(:); :", wrapper=wrapper, status=1)
    assert "another user" in run.stderr
    assert {path.read_text() for path in plain_ltrace.folder.glob("out.*")} == {"kept\n"}


@pytest.mark.parametrize("option", ["--save", "--allocs"])
def test_own_file_is_emptied_and_made_private(plain_ltrace, option):
    path = plain_ltrace.write("out", "x" * 100000)
    plain_ltrace.run(f"{option}=out", "true")
    assert path.stat().st_size < 10000 and stat.S_IMODE(path.stat().st_mode) == 0o600


def test_list_keeps_a_recording(plain_ltrace):
    kept = plain_ltrace.write("kept", "kept")
    assert "--allocs" in plain_ltrace.refusal("--list", "--allocs=kept", "true")
    assert kept.read_text() == "kept"


@pytest.mark.parametrize(
    "pattern",
    ["((a{255}){255}){255}", "a{255}{255}{255}", "(a?){0,30000}", "(" * 30000, "a" + "+" * 40],
    ids=range(5),
)
def test_huge_pattern_is_refused(plain_ltrace, pattern):
    assert "is refused at byte" in plain_ltrace.refusal(f"--match={pattern}", "true")


@pytest.mark.parametrize("pattern", [r"(.)\1.*[0-9]{0,255}", r"^(getenv|puts)\((.*)*\) = .{1,80}$"])
def test_unusual_pattern_is_taken(plain_ltrace, pattern):
    text = '#include <stdlib.h>\nint main(void) { return !!getenv("aa"); }'
    program = build.program(build.source("asks.c", text))
    assert plain_ltrace.run(f"--match={pattern}", program).trace.one("getenv")


@pytest.mark.parametrize("options", [("-c",), ("-c", "--format=json")], ids=["table", "json"])
def test_summary_says_that_the_program_was_killed(ltrace, options):
    run = ltrace.run(*options, "sh", "-c", "echo $$; kill -USR1 $$", status=None, log=True)
    assert f"process {run.stdout.strip()} was killed by SIGUSR1" in run.stderr
    assert "kill" in run.text and "killed" not in run.text
    assert "killed" not in ltrace.run(*options, "sh", "-c", "exit 3", status=3, log=True).stderr
