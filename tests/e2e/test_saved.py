"""--save and --load."""

import shutil
import signal
import stat

import pytest

from support import ROOT, asker
from support.process import read_text

pytestmark = pytest.mark.sanitized
SAMPLE = ROOT / "tests/samples/saved-1.ltrace"


def test_a_loaded_trace_reads_like_a_live_one_without_the_binaries(ltrace):
    shutil.copytree(asker.program().parent, ltrace.folder / "copy")
    live = ltrace.run(*asker.CALLS, "-n2", "copy/asker").text
    file = ltrace.write("saved", "readable by all")
    assert ltrace.run(*asker.CALLS, "--save", file, "copy/asker").stderr == ""
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    shutil.rmtree(ltrace.folder / "copy")
    assert ltrace.run("--load", file, "-n2").stdout == live


def test_format_1_stays_readable(plain_ltrace):
    run = plain_ltrace.run("--load", SAMPLE, "-f", "-ttt", "-T", "-a0", "-w1")
    assert run.stdout == read_text(SAMPLE.with_suffix(".txt"))


def test_format_2_stays_readable(plain_ltrace):
    sample = SAMPLE.with_name("saved-2.ltrace")
    run = plain_ltrace.run("--load", sample, "-a0")
    assert run.stdout == read_text(sample.with_suffix(".txt"))
    assert " > store (app.py:3)\n" in run.stdout


def test_format_1_from_arm64_is_readable(plain_ltrace):
    """Flags, layouts and long double differ there. The other sample is from x86-64."""
    sample = SAMPLE.with_name("saved-1-aarch64.ltrace")
    run = plain_ltrace.run("--load", sample, "-a0")
    assert run.stdout == read_text(sample.with_suffix(".txt"))
    assert "O_DIRECTORY|O_NOFOLLOW" in run.stdout and "1.500000, 2.500000" in run.stdout


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (("-e", "look_*"), {"look_up": 2}),
        (("-e", "ask@MAIN"), {"ask": 6}),
        (("-x", "ask*@liboracle.so-ask_twice"), {"ask": 8}),
        (("-l", "libnone.so"), {}),
        (("-L", "-S"), {"clock_nanosleep": 4}),
        (("--syscalls=clock_nano*",), {"clock_nanosleep": 4}),
        (("--failed",), {"look_up": 1}),
        (("--max-calls=3",), {"ask": 3}),
        (("--span=send_query..read_answer",), {"send_query..read_answer": 1}),
        (("--by=caller", "--match=slow"), {"ask slow_path": 1}),
        (("--duration=150ms", "-e", "*"), {"ask": 6}),
    ],
)
def test_a_loaded_trace_can_be_narrowed(plain_ltrace, options, expected):
    assert asker.counts(plain_ltrace.run("--load", SAMPLE, "-c", *options).stdout) == expected


def test_it_is_compact_and_survives_cuts_and_damage(ltrace):
    ltrace.run(*asker.CALLS, "--save", "saved", asker.program(), "many")
    whole = (ltrace.folder / "saved").read_bytes()
    assert len(whole) < 2000 * 20  # values that come quickly are not compressed
    middle = len(whole) // 2
    damaged = whole[:middle] + bytes(~byte & 255 for byte in whole[middle : middle + 9])
    for content, message in (
        (whole[:middle], "is cut short"),
        (damaged + whole[middle + 9 :], "is damaged from byte"),
    ):
        run = ltrace.run("--load", ltrace.write("bad", content), "-c", status=1)
        assert 400 < asker.counts(run.stdout)["ask"] < 2000
        assert message in run.stderr


def test_a_killed_tracer_leaves_a_readable_file(ltrace):
    process = asker.start_endless(ltrace)
    run = ltrace.start(*asker.CALLS, "--save", "saved", "-p", process.pid)

    def loaded():
        return ltrace.run("--load", "saved", status=None)

    run.wait_for(lambda: "look_up" in loaded().stdout, "a block")
    assert "still being written" in loaded().stderr
    run.detach(signal.SIGKILL)
    asker.check_released(process)
    assert 'ask("tick", 1)' in loaded().stdout


def test_saving_stops_after_max_calls(ltrace):
    process = asker.start_endless(ltrace)
    ltrace.run(*asker.CALLS, "--save", "saved", "--max-calls=9", "-p", process.pid)
    assert sum(asker.counts(ltrace.run("--load", "saved", "-c").stdout).values()) == 9


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "it is empty"),
        (b'puts("a text trace") = 13\n', "not a saved trace"),
        (b"\x89LTRACE\n\x63\0\0\0", "it has format 99"),
    ],
)
def test_other_files_are_refused(plain_ltrace, content, message):
    file, output = plain_ltrace.write("other", content), plain_ltrace.write("output", "kept")
    assert message in plain_ltrace.run("--load", file, "-o", output, status=1).stderr
    assert output.read_text() == "kept"


def test_the_loaded_file_is_not_overwritten(plain_ltrace):
    file = plain_ltrace.write("saved", SAMPLE.read_bytes())
    assert "would overwrite" in plain_ltrace.run("--load", file, "-o", file, status=1).stderr
    assert file.read_bytes() == SAMPLE.read_bytes()


def test_a_full_disk_is_reported(ltrace):
    run = ltrace.run(*asker.CALLS, "--save", "/dev/full", asker.program(), "many", status=1)
    assert "No space left on device" in run.stderr
