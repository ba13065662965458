"""The installed program, the package, the static build, the manual and the completions."""

import os
import re
import shutil
import subprocess

import pytest

from support import BUILD, ROOT, build
from support.process import unshare
from support.terminal import Terminal

MANUAL = ROOT / "doc/ltrace.1"
COMPLETIONS = ROOT / "etc/completions"
FILES = {
    "bin/ltrace",
    "bin/ltrace-allocs",
    "share/man/man1/ltrace-allocs.1",
    "share/man/man1/ltrace.1",
    "share/man/man5/ltrace.conf.5",
    "share/bash-completion/completions/ltrace",
    "share/bash-completion/completions/ltrace-allocs",
    "share/doc/ltrace-ng/copyright",
    "share/doc/ltrace-ng/licences/libiberty-dev",
}
FAILED_OPEN = 'fopen("/no/a", "r") = nil ENOENT (No such file or directory)'

# It needs all that the other engine does, and its agent.
fast_only = pytest.mark.parametrize("engine", ["fast"])


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def check_installation(ltrace, prefix, zsh_folder):
    found = {str(path.relative_to(prefix)).removesuffix(".gz") for path in prefix.rglob("*")}
    assert found >= FILES | {f"share/zsh/{zsh_folder}/_ltrace{s}" for s in ("", "-allocs")}
    shutil.copy(build.program("kernel.c"), ltrace.folder)
    ltrace.path = prefix / "bin/ltrace"
    hide = 'mount -t tmpfs none "$0" && mount -t tmpfs none "$1" && shift && exec "$@"'
    wrapper = *unshare("--mount"), "sh", "-c", hide, BUILD, ROOT
    assert FAILED_OPEN in ltrace.run("-a0", "./kernel", "files", wrapper=wrapper).lines


@fast_only
def test_install(ltrace, tmp_path):
    output_of("cmake", "--install", BUILD, "--prefix", tmp_path / "local")
    check_installation(ltrace, tmp_path / "local", "site-functions")


@fast_only
def test_package(ltrace, tmp_path):
    output_of("cpack", "--config", BUILD / "CPackConfig.cmake", cwd=tmp_path)
    (package,) = tmp_path.glob("ltrace-ng_*.deb")
    control = output_of("dpkg-deb", "--field", package)
    for line in "Package: ltrace-ng", "Replaces: ltrace", "Conflicts: ltrace", "Provides: ltrace":
        assert line in control.splitlines()
    assert re.search(r"^Depends: .*libc6", control, re.MULTILINE)
    output_of("lintian", "--allow-root", "--fail-on", "error", package)
    output_of("dpkg-deb", "--extract", package, tmp_path / "root")
    check_installation(ltrace, tmp_path / "root/usr", "vendor-completions")


@pytest.mark.parametrize("engine", ["trap"])
def test_static_build_works_in_an_empty_root(ltrace, tmp_path):
    """An empty root has only static programs, which take no agent."""
    folder = BUILD / "static"
    output_of("cmake", "-S", ROOT, "-B", folder, "-GNinja", "-DLTRACE_STATIC=ON")
    output_of("cmake", "--build", folder, "--target", "ltrace", "ltrace-allocs")
    symbols = output_of("objdump", "-T", folder / "src/allocs/replay/allocs_worker")
    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", symbols))) <= 31
    root = tmp_path / "root"
    (root / "proc").mkdir(parents=True)
    shutil.copy(folder / "ltrace", root)
    shutil.copy(build.program("kernel.c", flags="-static"), root)
    ltrace.path = "/ltrace"
    wrapper = unshare("--pid", "--fork", "--mount-proc", f"--root={root}")
    run = ltrace.run("-a0", "-w1", "-x", "fopen", "/kernel", "files", wrapper=wrapper)
    assert run.lines[0] == FAILED_OPEN and run.lines[1].startswith(" > kernel(files+")


def test_cmake_names_all_that_is_missing(tmp_path):
    command = ["cmake", "-S", ROOT, "-B", tmp_path, "-GNinja", "-DCMAKE_FIND_ROOT_PATH=/nowhere"]
    command.append("-DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY")
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode and done.stderr.count("CMake Error") == 1
    assert all(f"lib{name}-dev" in done.stderr for name in ("dw", "seccomp", "unwind", "zstd"))


def test_sources_use_no_system_call_name_that_glibc_2_31_lacks():
    """Its SYS_ names end with clone3. The kernel's headers have later ones, as __NR_."""
    macros = output_of("cc", "-E", "-dM", "-", input="#include <asm/unistd.h>")
    numbers = {name: int(n) for name, n in re.findall(r"#define __NR_(\w+) (\d+)", macros)}
    sources = [path for top in ("src", "sysdeps") for path in (ROOT / top).rglob("*.[chS]")]
    used = {name for path in sources for name in re.findall(r"\bSYS_(\w+)", path.read_text())}
    assert "futex" in used
    assert [name for name in used if numbers.get(name, 0) > numbers["clone3"]] == []


def options_in(text):
    return set(re.findall(r"(?<![\w-])(--[a-z][a-z-]*|-[a-zA-Z])(?![\w-])", text))


def complete_in_bash(line, cwd=None):
    program = line.split()[0]
    script = f"""
        . /usr/share/bash-completion/bash_completion; . {COMPLETIONS}/{program}.bash
        compopt() {{ :; }}
        COMP_LINE=$1 COMP_POINT=${{#1}}; shift
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _{program.replace("-", "_")}; printf '%s\\n' "${{COMPREPLY[@]}}"
    """
    words = re.findall(r"=|[^ =]+", line) + [""] * line.endswith(" ")
    return output_of("bash", "-c", script, "bash", line, *words, cwd=cwd).split()


def options_in_zsh(program):
    listing = f'_arguments() {{ print -l -- "${{@:3}}" }}; . {COMPLETIONS}/{program}.zsh'
    return options_in(re.sub(r"\[.*|\(.*?\)", "", output_of("zsh", "-fc", listing)))


def test_help_manual_and_completions_know_every_option(plain_ltrace):
    table = (ROOT / "src/cli/option_table.c").read_text()
    rows = re.findall(r"""^ +\{(?:'(\w)'|0),\s+(?:"([\w-]+)"|NULL),""", table, re.MULTILINE)
    options = {f"-{letter}" for letter, _ in rows if letter}
    options |= {f"--{name}" for _, name in rows if name}
    assert {"-e", "--library", "--syscalls"} < options

    help_text = plain_ltrace.run("--help=all").stdout
    rows_of_help = re.findall(r"^  (-\S+(?: --\S+)?)", help_text, re.MULTILINE)
    assert options_in(" ".join(rows_of_help)) | {"-X"} == options  # which is there for old scripts
    short_help = options_in(plain_ltrace.run("--help").stdout)
    assert all(options_in(row) & short_help for row in rows_of_help)
    tags = re.findall(r"^\.TP\n(.*)", MANUAL.read_text(), re.MULTILINE)
    assert options_in(" ".join(tags).replace("\\-", "-")) == options
    assert options_in(" ".join(complete_in_bash("ltrace -"))) == options
    assert options_in_zsh("ltrace") == options


def test_completions_know_every_option_of_ltrace_allocs():
    text = output_of(BUILD / "ltrace-allocs", "--help")
    options = options_in(" ".join(re.findall(r"^ +(-\S+(?: --\S+)?)", text, re.MULTILINE)))
    assert "--plot" in options and options_in_zsh("ltrace-allocs") == options
    assert options_in(" ".join(complete_in_bash("ltrace-allocs -"))) == options - {"-h", "-V"}


@pytest.mark.parametrize(
    "line, offered",
    [
        ("ltrace --dem", "--demangle"),
        ("ltrace --format=fl", "flamegraph"),
        ("ltrace --color=al", "always"),
        ("ltrace -fo cha", "chart"),
        ("ltrace -p ", str(os.getpid())),
        ("ltrace -e puts --align=3 unam", "uname"),
        ("ltrace -f cat cha", "chart"),
        ("ltrace-allocs com", "compare"),
        ("ltrace-allocs stats cha", "chart"),
    ],
    ids=lambda text: "pid" if text.isdigit() else text,
)
def test_bash_completion(tmp_path, line, offered):
    (tmp_path / "chart").touch()
    assert offered in complete_in_bash(line, tmp_path)


def test_zsh_completion(plain_ltrace, tmp_path):
    shutil.copy(COMPLETIONS / "ltrace.zsh", tmp_path / "_ltrace")
    plain_ltrace.write(".zshrc", "fpath=(~ $fpath); autoload compinit; compinit -u; PS1='ready '")
    terminal = Terminal(plain_ltrace.spawn, "zsh", "-d")
    terminal.expect("ready")
    terminal.type("ltrace --dem\t--format=fla\t")
    terminal.expect("--demangle.*flamegraph")


def test_manuals_render_without_warnings():
    for manual in ROOT.glob("doc/*.[1-8]"):
        page = subprocess.run(["man", "--warnings", "-l", manual], capture_output=True, timeout=60)
        assert b"NAME" in page.stdout and not page.stderr


def test_quickstart_demonstration(plain_ltrace):
    """Not through etc/quickstart, which would rebuild the tracer under the other tests."""
    demo = ROOT / "etc/demo"
    command = build.program(demo / "client.c"), build.library(demo / "database.c")
    run = plain_ltrace.run("-F", demo / "database.conf", "-ttTg", "-x", "database_query", *command)
    slowest = max(run.trace.calls, key=lambda call: call.duration)
    assert (slowest.arguments, slowest.result) == ('"SELECT * FROM orders"', "1200")
