"""--show, --hook, and the examples of doc/hooks.md."""

import json
import os
import re

import pytest

from support import ROOT, build, ledger
from support.fast import DEBUG, check_no_fallback
from support.ledger import ENTRIES, IMPORTS, marked
from support.process import code_of, read_text, status_field
from support.steady import Steady

pytestmark = pytest.mark.sanitized
HEADERS = ROOT / "src/agent"
UNHOOKED = "2 7 12 17 1.5\n"


def program():
    return marked("hooked.c")


def hook(enter="", leave="", top="", name="hook.c", flags=""):
    """The option for a hook whose callbacks have these bodies."""
    text = f"""
        #include <errno.h>
        #include <ltrace-hook.h>
        #include <stdio.h>
        #include <stdlib.h>
        {top}
        static void enter(struct ltrace_call *call) {{ (void)call; {enter} }}
        static void leave(struct ltrace_call *call) {{ (void)call; {leave} }}
        LTRACE_HOOK(enter, leave);
    """
    return f"--hook={build.library(build.source(name, text), flags=f'-I{HEADERS} {flags}')}"


def brackets(text):
    return re.findall(r" \[(.*)\]$", text, re.MULTILINE)


def rows(table):
    """Maps the key of each row of a table, with one key, to its calls."""
    found = re.findall(r"^ *[\d.]+ +[\d.]+ +\d+ +(\d+) \S+ (.+)$", table, re.MULTILINE)
    return {key: int(calls) for calls, key in found}


# --show

SHOWN = ("--show=round_number", "--show=weather:string", "--show=harbour", "--show=tide")
VALUES = [
    f'round_number={i}, weather="{"storm" if i == 3 else "calm"}", harbour="Brest", tide={i - 3}'
    for i in range(4)
]


def test_variables_are_shown(ltrace):
    assert brackets(ltrace.run(*IMPORTS, *SHOWN, program()).text) == VALUES


def test_variable_of_a_library_with_system_calls(ltrace):
    shown = "--show=program_invocation_short_name:string"
    run = ltrace.run("-L", "--syscalls=exit_group", shown, program())
    assert brackets(run.text) == ['program_invocation_short_name="hooked"']


def test_variable_as_a_key(ltrace):
    run = ltrace.run(*IMPORTS, "--show=weather:string", "--by=weather", program())
    assert rows(run.text) == {'"calm"': 3, '"storm"': 1}


def test_variables_are_saved(ltrace, plain_ltrace):
    ltrace.run(*IMPORTS, *SHOWN, "--save=saved", program())
    assert brackets(plain_ltrace.run("--load=saved").stdout) == VALUES
    table = plain_ltrace.run("--load=saved", "--by=weather").stdout
    assert rows(table) == {'"calm"': 3, '"storm"': 1}
    lines = plain_ltrace.run("--load=saved", "--format=json").stdout.splitlines()
    calls = [event for event in map(json.loads, lines) if event["type"] == "call"]
    assert [call["variables"]["tide"] for call in calls] == [-3, -2, -1, 0]


def test_missing_variable_is_named(ltrace):
    run = ltrace.run(*IMPORTS, "--show=no_such_thing", program())
    assert run.stdout == UNHOOKED and "--show 'no_such_thing' was not seen" in run.stderr


def test_bad_type_is_refused(ltrace):
    assert "--show=tide:nonsense" in ltrace.refusal("--show=tide:nonsense", program())


# --hook

LABEL = 'snprintf(call->label, sizeof call->label, "%s %d", call->function, (int)call->{} % 2);'


@pytest.mark.parametrize("selection", [IMPORTS, ENTRIES], ids=["imports", "entries"])
def test_label_at_entry(plain_ltrace, selection):
    run = plain_ltrace.run(hook(LABEL.format("arguments[0]")), *selection, program())
    assert brackets(run.text) == ['label="mark 0"', 'label="mark 1"'] * 2
    assert run.stdout == UNHOOKED


def test_label_at_return_is_a_key_and_is_saved(plain_ltrace):
    options = hook(leave=LABEL.format("result")), *IMPORTS
    expected = {'"mark 0"': 2, '"mark 1"': 2}
    assert rows(plain_ltrace.run(*options, "--by=label", program()).text) == expected
    plain_ltrace.run(*options, "--save=saved", program())
    assert rows(plain_ltrace.run("--load=saved", "--by=label").stdout) == expected


def test_long_label_is_ended_and_shown_as_text(plain_ltrace):
    fill = "for (int i = 0; i < LTRACE_LABEL_SIZE; i++) call->label[i] = i ? 'x' : 27;"
    run = plain_ltrace.run(hook(fill), "-s300", *IMPORTS, program())
    assert brackets(run.text) == [f'label="\\033{"x" * 254}"'] * 4


@pytest.mark.parametrize("options", [(), ("-c",)], ids=["lines", "counts"])
@pytest.mark.parametrize(
    ("callbacks", "output"),
    [
        ({"enter": "if (call->arguments[0] == 1) ltrace_return(call, 99);"}, "2 99 12 17"),
        ({"enter": "if (call->arguments[0] == 1) ltrace_fail(call, -1, EIO);"}, "2 -1! 12 17"),
        ({"leave": "ltrace_return(call, call->result + call->arguments[0]);"}, "2 8 14 20"),
        ({"enter": "call->data = 5;", "leave": "ltrace_return(call, call->data);"}, "5 5 5 5"),
        ({"enter": "errno = EIO;", "leave": "errno = EIO;"}, "2 7 12 17"),
    ],
    ids=["skip", "fail", "replace", "data", "errno-is-kept"],
)
def test_result(plain_ltrace, callbacks, output, options):
    run = plain_ltrace.run(hook(**callbacks), *options, *IMPORTS, program())
    assert run.stdout == f"{output} 1.5\n"
    if options:
        assert run.lines[-1].split()[-2] == "4"
    else:
        assert [call.result for call in run.trace.calls] == output.replace("!", "").split()


@pytest.mark.parametrize("phase", ["enter", "leave"])
def test_real_result(plain_ltrace, phase):
    body = "call->real_result += 2.25; call->changes = LTRACE_SET_REAL_RESULT | LTRACE_SKIP;"
    run = plain_ltrace.run(hook(**{phase: body}), "-e", "strtod", program())
    expected = {"enter": 2.25, "leave": 3.75}[phase]
    assert float(run.stdout.split()[-1]) == float(run.trace.one("strtod").result) == expected


def test_arguments_can_be_replaced(plain_ltrace):
    option = hook("call->arguments[0] += 2;", 'printf("<%d>", (int)call->arguments[0]);')
    run = plain_ltrace.run(option, *IMPORTS, program())
    assert re.sub("<.>", "", run.stdout) == "12 17 22 27 1.5\n"
    assert re.findall("<(.)>", run.stdout) == [call.arguments for call in run.trace.calls]
    assert [call.arguments for call in run.trace.calls] == ["2", "3", "4", "5"]


def test_header_needs_no_other():
    text = "#include <ltrace-hook.h>\nLTRACE_HOOK(NULL, NULL);\n"
    assert build.library(build.source("bare.c", text), flags=f"-I{HEADERS}").exists()


def test_system_calls_are_said_not_to_run_the_hook(plain_ltrace):
    run = plain_ltrace.run(hook(), "--syscalls=write", *IMPORTS, program())
    assert "system calls are shown but do not run the hook" in run.lines[0]


def test_calls_of_a_hook_are_not_traced(plain_ltrace):
    """dlsym stays on a breakpoint, and the others are patched."""
    body = """
        if (mark(1000) != 5002 || !dlsym(RTLD_DEFAULT, "mark") || getppid() <= 0) abort();
        call->label[0] = 'y';"""
    option = hook(body, body, "#include <dlfcn.h>\n#include <unistd.h>\nlong mark(long);")
    run = plain_ltrace.run(
        option, *ENTRIES, "-x", "dlsym+getppid", "--syscalls=getppid", program(), log=True
    )
    assert [(call.name, call.arguments) for call in run.trace.calls] == [
        ("mark", str(x)) for x in range(4)
    ]
    assert run.stdout == UNHOOKED and brackets(run.text) == ['label="y"'] * 4


def test_hook_in_c_plus_plus(plain_ltrace):
    top = "#include <stdexcept>\n#include <string>\nstatic const std::string greeting(20, 'o');"
    body = """
        try { throw std::runtime_error(greeting.substr(18) + call->function); }
        catch (const std::exception &error) { snprintf(call->label, 99, "%s", error.what()); }"""
    run = plain_ltrace.run(hook(body, top=top, name="hook.cc"), *IMPORTS, program())
    assert run.stdout == UNHOOKED and brackets(run.text) == ['label="oomark"'] * 4


@pytest.mark.parametrize("scene", ["processes.c threads", "signals.c timer", "exceptions.cc"])
def test_program_is_unharmed(plain_ltrace, scene):
    source, *arguments = scene.split()
    body = 'char text[64]; snprintf(text, sizeof text, "%f", (double)call->arguments[0]);'
    run = plain_ltrace.run(hook(body, body), DEBUG, *IMPORTS, marked(source), *arguments, log=True)
    ledger.check(run)
    check_no_fallback(run)


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="its program is x86 assembly")
def test_registers_are_kept(plain_ltrace):
    body = "__asm__ volatile(\"vzeroall\"); call->label[0] = 'y';"
    awkward = build.program("awkward_x86_64.S", compiler="gcc")
    run = plain_ltrace.run(hook(body, body), "-L", "-x", "odd_leaf", awkward, "r")
    assert len(brackets(run.text)) == 16


def test_attaching_again_keeps_a_hook_and_takes_a_new_one(plain_ltrace):
    def counting(mark):
        return hook(f'static int calls; sprintf(call->label, "{mark}%d", ++calls);')

    tracee = Steady.start(plain_ltrace)
    code = code_of(tracee.pid)
    for mark, last in ("a", 5), ("a", 10), ("b", 5):
        run = plain_ltrace.attach(tracee.pid, counting(mark), *IMPORTS)
        tracee.request()
        assert brackets(run.detach().text)[-1] == f'label="{mark}{last}"'
        tracee.check_released(code)
    tracee.finish()


@pytest.mark.parametrize("arguments", [(), ("pause",)], ids=["nanosleep", "pause"])
def test_signal_during_the_loading_ends_the_borrowed_threads_wait(plain_ltrace, arguments):
    top = "#include <signal.h>\n__attribute__((constructor)) void start(void) { raise(SIGUSR1); }"
    process = plain_ltrace.spawn(build.program("nap.c"), *arguments)
    process.wait_for_output("ready")
    process.wait_for(lambda: status_field(process.pid, "State") == "S", "the nap")
    plain_ltrace.run(hook(top=top), "-e", "dprintf", "-p", process.pid)
    assert process.wait() == 0


def test_shell_that_starts_the_program_need_not_have_its_symbols(plain_ltrace):
    option = hook("ltrace_return(call, mark(10));", top="long mark(long);")
    run = plain_ltrace.run(option, *IMPORTS, "sh", "-c", f"exec {program()}")
    assert run.stdout == "52 52 52 52 1.5\n" and not run.trace.messages


def test_bad_files_are_refused(plain_ltrace):
    def refusal(path):
        return plain_ltrace.refusal(f"--hook={path}", *IMPORTS, program())

    future = "const struct { unsigned version; void *callbacks[2]; } ltrace_hook = {77, {0}};"
    assert "cannot open missing.so: No such file" in refusal("missing.so")
    assert "not a regular file" in refusal(".")
    assert "hook.c" in refusal(plain_ltrace.write("hook.c", "int source_code;\n" * 10))
    assert "does not export the symbol ltrace_hook" in refusal(ledger.marks_library())
    assert "version 77" in refusal(build.library(build.source("future.c", future)))


def test_undefined_symbol_is_refused_before_anything_is_patched(plain_ltrace):
    option = hook("nowhere();", top="void nowhere(void);")
    assert "undefined symbol: nowhere" in plain_ltrace.refusal(option, *IMPORTS, program())

    tracee = Steady.start(plain_ltrace)
    code = code_of(tracee.pid)
    assert "undefined symbol: nowhere" in plain_ltrace.refusal(option, *IMPORTS, "-p", tracee.pid)
    assert "memfd:" not in read_text(f"/proc/{tracee.pid}/maps")
    tracee.check_released(code)
    tracee.finish()


# The examples.


def run_example(ltrace, name):
    page = (ROOT / "doc/hooks.md").read_text()
    source, script = re.search(rf"(?s)`{name}`.*?```c\n(.*?)```\s*```sh\n(.*?)```", page).groups()
    ltrace.write(name, source)
    (ltrace.folder / "src").symlink_to(ROOT / "src")
    paths = {"PATH": f"{ltrace.path.parent}:{ltrace.environment['PATH']}"}
    shell = ltrace.spawn("sh", "-ec", script, env=paths)
    assert shell.finish() == 0, shell
    return shell


def test_ruby_example(plain_ltrace):
    plain_ltrace.write(
        "app.rb", "3000.times { |i| [i] }\n\n5000.times { |i| i.to_s }\nputs 'done'\n"
    )
    shell = run_example(plain_ltrace, "ruby-line.c")
    counts = rows(shell.stderr)
    assert shell.stdout == "done\n" and "--fast:" not in shell.stderr
    assert 3000 <= counts['"app.rb:1"'] < 3050 and 5000 <= counts['"app.rb:3"'] < 5050


def test_malloc_example(plain_ltrace):
    (plain_ltrace.folder / "app").symlink_to(marked("hooked.c", flags="-DALLOCATES=1"))
    shell = run_example(plain_ltrace, "fail-malloc.c")
    assert shell.stdout == "ok ok Cannot allocate memory " * 3
    assert shell.stderr.count("= nil ENOMEM") == 3
