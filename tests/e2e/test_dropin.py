"""What users and scripts that come from ltrace rely on."""

import re

import pytest

from support import build


def lines(ltrace, *arguments, **options) -> list[str]:
    program = build.program("dropin.c", flags="-O0 -g -fno-builtin")
    return ltrace.run("-a0", *arguments, program, **options).lines


@pytest.mark.sanitized
@pytest.mark.parametrize("arguments, env", [(["--classic"], {}), ([], {"LTRACE_CLASSIC": "1"})])
def test_classic_lines(ltrace, arguments, env):
    shown = lines(ltrace, *arguments, "-x", "walk@MAIN", env=env)
    assert shown[:4] == [
        'walk({1, {"Ann", 7}, {2, nil, nil}}) = 1',
        'walk({2, nil, {1, {"Ann", 7}, recurse^}}) = 2',
        'open("/no/such/file", 65, 0600) = -1',
        "nanosleep({0, 1500}, nil) = 0",
    ]
    assert shown[4].startswith("ctime(86400) = ")
    assert "sigprocmask(SIG_BLOCK, <1>, nil) = 0" in shown


@pytest.mark.parametrize("value", ["", "0"])
def test_classic_can_be_turned_off(ltrace, value):
    assert "ENOENT" in lines(ltrace, "-e", "open", env={"LTRACE_CLASSIC": value})[0]


def test_a_saved_trace_can_be_shown_classically(ltrace):
    lines(ltrace, "-e", "open", "--save=trace")
    shown = ltrace.run("--classic", "-a0", "--load=trace").stdout
    assert 'open("/no/such/file", 65, 0600) = -1\n' in shown


def test_copies_pair_with_free(ltrace):
    text = "\n".join(lines(ltrace))
    pairs = re.findall(r"(\w+dup)\(.*\) = (0x\w+)\nfree\(\2\)", text)
    assert [name for name, _ in pairs] == ["strdup", "strndup", "wcsdup"]


def test_comparisons_and_wide_formats_show_all(ltrace):
    calls = [line.rpartition(" = ")[0] for line in lines(ltrace)]
    assert calls[-5:-1] == [
        'swprintf("42 hi", 16, "%d %s", 42, "hi")',
        'strncmp("A", "open-sesame", 1)',
        'strncasecmp("B", "open", 1)',
        'wcsncmp("C", "42 hi", 1)',
    ]


def test_a_threshold_without_a_unit_is_explained(ltrace):
    assert "100 has no unit, so it is taken as seconds" in lines(ltrace, "--slower-than=100")[0]
    assert "unit" not in lines(ltrace, "--slower-than=100s")[0]


def test_vfork_returns_in_child_and_parent(ltrace):
    selected = ["-e", "vfork+getppid+execl+_exit"]
    run = ltrace.run("-f", "-a0", *selected, build.program("vforks.c", flags="-O0"))
    results = re.findall(r"<... vfork resumed> \) = (\d+)$", run.stderr, re.MULTILINE)
    assert results[0::2] == ["0"] * 200
    assert results[1::2] == run.stdout.split()


@pytest.mark.parametrize("stack_limit", ["8388608", "unlimited"])
@pytest.mark.parametrize("selection", [[], ["-x", "malloc+mmap+*@libm.so*"]])
def test_breakpoints_move_no_library(plain_ltrace, selection, stack_limit):
    program = build.program("addresses.c", flags="-Wl,--no-as-needed -ldl")
    wrapper = ["prlimit", f"--stack={stack_limit}", "setarch", "-R"]
    untraced = plain_ltrace.spawn(*wrapper, program)
    assert untraced.finish() == 0 and "nil" not in untraced.stdout
    run = plain_ltrace.run("--engine=breakpoints", *selection, program, wrapper=wrapper)
    assert run.stdout == untraced.stdout
