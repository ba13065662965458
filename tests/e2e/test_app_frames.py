"""The frames and lines of Python, Ruby, PHP and Perl applications, and of generated code."""

import json
import re
import sysconfig
from pathlib import Path

import pytest

from support import BUILD, build, stacks
from support.stacks import INTERPRETERS, calls_in

PYTHON = INTERPRETERS["python"]
APP = """import os
def store(fd):
    os.fsync(fd)
def handle(fd):
    store(fd)
for fd in (1, 1, 2):
    handle(fd)
"""
FSYNC = ("-g", "-x", "fsync")


def rows_by(text: str, key: str) -> dict:
    return {row["keys"][key]: row["calls"] for row in map(json.loads, text.splitlines())}


@pytest.mark.sanitized
@pytest.mark.parametrize("language", INTERPRETERS)
def test_frames_are_the_interpreters_own(ltrace, language):
    script = stacks.PROGRAMS / stacks.SCRIPTS[language]
    run = ltrace.run(*stacks.OPTIONS, INTERPRETERS[language], script, log=True)
    assert stacks.differences(run.text, language) == []


def test_application_frames_follow_the_native_ones(ltrace):
    run = ltrace.run(*FSYNC, "-w2", PYTHON, ltrace.write("app.py", APP))
    frames = run.text.split("\n\n")[0].splitlines()[1:]
    assert [bool(re.match(r" > python3.*\]$", frame)) for frame in frames[:2]] == [True, True]
    assert frames[2:] == [" > store (app.py:3)", " > handle (app.py:5)"]


def test_a_saved_trace_has_frames_and_lines(ltrace):
    ltrace.write("lib/site-packages/db.py", "import os\ndef a(): os.fsync(1)\ndef b(): a()\n")
    app = ltrace.write("app.py", "import db\ndb.b()\n")
    ltrace.run(*FSYNC, "-w1", "--save=saved", PYTHON, app, env={"PYTHONPATH": "lib/site-packages"})
    app.unlink()
    (call,) = calls_in(ltrace.run("--load=saved", "--format=json").stdout, "fsync")
    assert [(frame["function"], frame["line"]) for frame in call["app_stack"]] == [("a", 2)]
    table = ltrace.run("--load=saved", "--by=line", "--format=json").stdout
    assert rows_by(table, "line") == {f"{app}:2": 1}


def test_profiles_have_application_frames_outermost_and_keys_innermost(ltrace):
    app = ltrace.write("app.py", APP)
    run = ltrace.run(*FSYNC, "-w8", "--format=folded", "--by=arg1", PYTHON, app)
    path = "<module> (app.py:7);handle (app.py:5);store (app.py:3);fsync"
    assert [line.rsplit(" ", 1)[0] for line in run.lines] == [f"{path};1", f"{path};2"]


def test_profiles_keep_the_native_frames_below_the_interpreter(ltrace):
    app = ltrace.write("app.py", "import zlib\nzlib.compress(b'a')\n")
    run = ltrace.run("-g", "-x", "adler32", "-w8", "--format=folded", PYTHON, app)
    assert any(re.match(r"<module> \(app.py:2\);deflate;(.*;)?adler32 ", x) for x in run.lines), run


LIBRARY_USERS = {
    "python": ("app.py", "import pathlib\nfor _ in 1, 2: pathlib.Path('d').mkdir(exist_ok=True)\n"),
    "ruby": ("app.rb", "require 'fileutils'\n2.times { FileUtils.mkdir(\"d#{_1}\") }\n"),
    "php": ("app.php", "<?php require 'vendor/make.php';\nmake('a'); make('b');\n"),
    "perl": ("app.pl", "use File::Path 'make_path';\nmake_path('a', 'b');\n"),
}


@pytest.mark.parametrize("language", INTERPRETERS)
def test_lines_are_outside_libraries(ltrace, language):
    ltrace.write("vendor/make.php", "<?php function make($name) { mkdir($name); }")
    app = ltrace.write(*LIBRARY_USERS[language])
    run = ltrace.run("-g", "-x", "mkdir", "--by=line", "--format=json", INTERPRETERS[language], app)
    assert rows_by(run.text, "line") == {f"{app}:2": 2}


@pytest.mark.parametrize(
    "name, line", [("bin/serve", "lib/site-packages/db.py:2"), ("serve", "serve:2")]
)
def test_a_packages_command_is_not_the_application(plain_ltrace, name, line):
    plain_ltrace.write("lib/site-packages/db.py", "import os\ndef main(): os.fsync(1)\n")
    command = PYTHON, plain_ltrace.write(name, "import db\ndb.main()\n")
    env = {"PYTHONPATH": "lib/site-packages"}
    run = plain_ltrace.run(*FSYNC, "--by=line", "--format=json", *command, env=env)
    assert rows_by(run.text, "line") == {f"{plain_ltrace.folder}/{line}": 1}


def test_a_native_line_is_the_innermost_in_the_executable(ltrace):
    text = '#include <stdio.h>\nint main(void) {\n puts("a");\n fflush(stdout);\n}\n'
    source = build.source("lines.c", text)
    program = build.program(source, flags="-g -O0")
    run = ltrace.run("-g", "-x", "write", "--by=line", "--format=json", program)
    assert rows_by(run.text, "line") == {f"{source}:4": 1}


def test_system_calls_have_frames(ltrace):
    app = ltrace.write("app.py", APP)
    run = ltrace.run("-L", "--syscalls=fsync", "--by=line", "--format=json", PYTHON, app)
    assert rows_by(run.text, "line") == {f"{app}:3": 3}


def test_an_unknown_version_gets_native_frames_and_one_message(ltrace):
    text = """#include <unistd.h>
    const unsigned long Py_Version = 0x036300f0;
    char _PyRuntime[4096], PyCode_Type[8];
    void Py_GetVersion(void) {}
    int main(void) { return !getppid() + !getppid(); }"""
    program = build.program(build.source("future.c", text), flags="-rdynamic")
    run = ltrace.run("-e", "getppid", "-w2", "--format=json", program, log=True)
    assert [("stack" in call, "app_stack" in call) for call in calls_in(run.text, "getppid")] == [
        (True, False)
    ] * 2
    assert run.stderr.count("\n") == 1 and "CPython 3.9 to 3.14" in run.stderr


@pytest.mark.sanitized
def test_damaged_frames_harm_nobody(ltrace):
    command = (PYTHON, stacks.PROGRAMS / "damage.py", build.library("stacks/damage.c"))
    run = ltrace.run("-g", "-x", "getppid", "-w8", "--format=json", *command, log=True)
    assert run.stdout == "unharmed\n"
    assert len(calls_in(run.text, "getppid")) == 7 * (9 + 24 + 3 * 5)


@pytest.mark.sanitized
def test_generated_code_is_named_by_its_perf_map(ltrace):
    program = build.program("stacks/generated.c", flags="-fno-omit-frame-pointer")
    run = ltrace.run("-g", "-x", "getppid", "-w1", "--format=json", program, log=True)
    frames = [call["stack"][0] for call in calls_in(run.text, "getppid")]
    assert [(frame["module"], frame["function"]) for frame in frames] == [
        ("[jit]", "JS:*round 1"),
        ("[jit]", "JS:*round 2"),
    ]


@pytest.mark.parametrize("language", INTERPRETERS)
def test_a_call_that_is_judged_at_its_return_has_the_frames_of_its_entry(fast_ltrace, language):
    script = stacks.PROGRAMS / stacks.SCRIPTS[language]
    run = fast_ltrace.run(*stacks.OPTIONS, "--failed", INTERPRETERS[language], script, log=True)
    assert stacks.differences(run.text, language) == []


CALLBACK = """import ctypes, time
def compare(depth):
    sort(depth - 1) if depth else time.sleep(0.15)
    return 0
def sort(depth):
    callback = ctypes.CFUNCTYPE(ctypes.c_int)(lambda: compare(depth))
    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, callback)
sort(1)
"""


def test_a_slow_call_lacks_the_frames_of_its_callback(ltrace):
    options = "-gx", "qsort", "--slower-than=50ms", "-w8", "--format=json"
    run = ltrace.run(*options, PYTHON, ltrace.write("app.py", CALLBACK), log=True)
    lines = [[frame["line"] for frame in call["app_stack"]] for call in calls_in(run.text, "qsort")]
    assert lines == [[7, 3, 6, 7, 8], [7, 8]]


EMBEDDER = r"""#include <dlfcn.h>
#include <unistd.h>
int main(int argc, char **argv) {
    for (int i = 0; i < 3; i++) getppid();
    void *python = dlopen(LIBRARY, RTLD_NOW | RTLD_GLOBAL);
    return ((int (*)(int, char **))dlsym(python, "Py_BytesMain"))(argc, argv);
}"""


def test_an_interpreter_may_be_loaded_late(ltrace):
    flags = f"""-DLIBRARY='"{sysconfig.get_config_var("INSTSONAME")}"' -ldl"""
    program = build.program(build.source("embedder.c", EMBEDDER), flags=flags)
    app = ltrace.write("app.py", "import os\nfor _ in 1, 2: os.getppid()\n")
    run = ltrace.run("-gx", "getppid", "-w1", "--format=json", program, app, log=True)
    stacks_seen = [call.get("app_stack", []) for call in calls_in(run.text, "getppid")]
    assert [[frame["line"] for frame in each] for each in stacks_seen] == [[], [], [], [2], [2]]


LEAKS = {
    "python": "import os\nkept = []\nfor _ in range(50): kept += [bytes(10**6)]\nos._exit(0)\n",
    "perl": "use POSIX;\nmy @kept;\npush @kept, 'x' x (1e6 + $_) for 1..50;\n_exit(0);\n",
}


@pytest.mark.parametrize("language", LEAKS)
def test_a_leak_is_reported_by_its_line(plain_ltrace, language):
    app = plain_ltrace.write("app", LEAKS[language])
    plain_ltrace.run("--allocs=allocs", "-w2", INTERPRETERS[language], app)

    def stats(*options) -> str:
        tool = plain_ltrace.spawn(BUILD / "ltrace-allocs", "stats", *options, "allocs")
        assert tool.finish() == 0
        return tool.stdout

    site = json.loads(stats("--json"))["leak_sites"][0]
    assert site["bytes"] >= 49e6 and len(site["stack"]) == 2
    assert [(frame["file"], frame["line"]) for frame in site["app_stack"]] == [(str(app), 3)]
    assert stats().partition("Top sites of leaks")[2].splitlines()[4].endswith(f" ({app}:3)")


def test_node_names_its_functions(ltrace):
    script = "function storeOrder() { return process.getuid() }\nconsole.log(process.pid)\n"
    app = ltrace.write("app.js", script + "storeOrder()\n")
    command = "node", "--perf-basic-prof", "--interpreted-frames-native-stack", app
    run = ltrace.run("-gx", "getuid", "-w8", "--format=json", *command, log=True)
    Path(f"/tmp/perf-{int(run.stdout)}.map").unlink()
    frames = calls_in(run.text, "getuid")[-1]["stack"]
    assert any(
        frame.get("module") == "[jit]" and "storeOrder" in frame["function"] for frame in frames
    ), frames
