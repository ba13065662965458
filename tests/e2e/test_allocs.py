"""--allocs and ltrace-allocs, on programs whose allocations are known."""

import json
import re
import shutil
import struct
import subprocess
from collections import Counter
from ctypes.util import find_library
from xml.etree import ElementTree

import pytest

from support import BUILD, ROOT, build
from support.terminal import Terminal

TOOL = BUILD / "ltrace-allocs"
SAMPLE = ROOT / "tests/samples/allocs-1.allocs"
JEMALLOC, TCMALLOC = "libjemalloc.so.2", "libtcmalloc_minimal.so.4"
MIMALLOC = find_library("mimalloc") or "libmimalloc.so.2"  # Debian 13 has version 3
ALLOCATORS = "glibc", JEMALLOC, TCMALLOC, MIMALLOC


@pytest.fixture
def ltrace(plain_ltrace):
    """--allocs chooses the engine; a static program falls back to breakpoints."""
    return plain_ltrace


def known(allocator="glibc", source="allocs.c", flags="", **options):
    link = "" if allocator == "glibc" else f"-Wl,--no-as-needed -l:{allocator}"
    return build.program(source, flags=f"-g -fno-builtin {flags} {link}", **options)


def witness(flags=""):
    return build.library("allocs_witness.c", flags=f"-fno-builtin {flags}")


def tool(ltrace, *arguments, status=0):
    process = ltrace.spawn(TOOL, *arguments)
    assert process.finish() == status, process
    return process


def stats(ltrace, path="out"):
    process = tool(ltrace, "stats", "--json", path)
    assert not process.stderr
    return json.loads(process.stdout)


def record(ltrace, *arguments):
    ltrace.run("--allocs=out", *arguments)
    return stats(ltrace)


def flatten(found):
    counts = Counter({name: found[name] for name in ("earlier_frees", "null_frees")})
    counts["leaked"] = found["never_freed"]["bytes"]
    counts["unseen"] = found["freed_unseen"]["blocks"]
    for name, row in found["functions"].items():
        counts.update({name: row["calls"], f"{name} bytes": row["bytes"]})
        counts[f"{name} failed"] = row["failed"]
    return counts


def per_turn(ltrace, command):
    """What 10 more turns of a program's loop add, divided by 10."""
    few, many = (flatten(record(ltrace, *command(count))) for count in (2, 12))
    assert not many["earlier_frees"]
    return {name: (many[name] - few[name]) / 10 for name in many if many[name] != few[name]}


@pytest.mark.parametrize(
    "options",
    [
        *({"allocator": name} for name in ALLOCATORS),
        {"flags": "-static"},
        {"compiler": "gcc32"},
        {"compiler": "musl"},
    ],
    ids=lambda options: "".join(options.values()),
)
def test_each_c_function_is_counted_once(ltrace, options):
    ltrace.write(".ltrace.conf", "void malloc(string);\nint free();\n")
    program = known(**options)
    assert per_turn(ltrace, lambda count: (program, "each", count)) == {
        **{"malloc": 3, "malloc bytes": 107, "malloc failed": 1, "leaked": 7},
        **{"calloc": 1, "calloc bytes": 200, "realloc": 2, "realloc bytes": 4300},
        **{"reallocarray": 1, "reallocarray bytes": 5000, "valloc": 1, "valloc bytes": 800},
        **{"posix_memalign": 1, "posix_memalign bytes": 600},
        **{"aligned_alloc": 1, "aligned_alloc bytes": 768, "free": 7, "null_frees": 1},
    }


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_each_form_of_new_is_counted_once(ltrace, allocator):
    program = known(allocator, "allocs_new.cc")
    found = per_turn(ltrace, lambda count: (program, count))
    if allocator in ("glibc", JEMALLOC):  # the others have several names for one function
        assert found == {
            **{"new": 3, "new bytes": 60, "new[]": 1, "new[] bytes": 40},
            **{"aligned new": 1, "aligned new bytes": 512},
            **{"aligned new[]": 1, "aligned new[] bytes": 1024},
            **{"delete": 3, "sized delete": 1, "delete[]": 1, "sized delete[]": 1},
        }
    assert sum(count for name, count in found.items() if name.endswith("bytes")) == 1636
    assert sum(count for name, count in found.items() if not name.endswith("bytes")) == 12
    assert tool(ltrace, "replay", "out", allocator).stderr == ""


@pytest.mark.parametrize("allocator", ["glibc", JEMALLOC, TCMALLOC])
def test_calls_after_bad_alloc_are_kept(ltrace, allocator):
    program = known(allocator, "allocs_new.cc")
    found = per_turn(ltrace, lambda count: (program, count, "throw"))
    assert found.pop("malloc bytes") > 0  # of the exception
    name = "new" if allocator == TCMALLOC else "new[]"
    assert found == {
        **{name: 1, f"{name} failed": 1, "malloc": 1},
        **{"calloc": 2, "calloc bytes": 110, "free": 3},
    }


@pytest.mark.parametrize("linked_in", [False, True])
def test_a_wrapping_allocator_and_threads(ltrace, linked_in):
    sources = "allocs.c", *["allocs_witness.c"] * linked_in
    program = build.program(*sources, flags="-fno-builtin", libraries=[witness()] * (not linked_in))
    found = record(ltrace, program, "hand-over", 20)
    assert found["functions"]["realloc"] == {"calls": 40, "failed": 0, "bytes": 40 * 30000}
    assert {"calls": 40, "up_to_bytes": 2048} in found["sizes"]
    assert (found["cross_thread_frees"], found["earlier_frees"]) == (40, 0)


def test_addresses_that_pass_between_threads(ltrace):
    found = record(ltrace, known(), "hand-over", 500)
    assert (found["threads"], found["cross_thread_frees"]) == (5, 1000)
    assert (found["earlier_frees"], found["freed_unseen"]["blocks"]) == (0, 0)
    assert found["never_freed"]["bytes"] < 2000 < found["peak_live"]["bytes"] < 34 * 30000
    assert (ltrace.folder / "out").stat().st_size <= 4 * found["events"]

    replay = tool(ltrace, "replay", "--json", "out", witness())
    assert replay.stderr.splitlines()[-1] == "witness 1000 1000 0"
    result = json.loads(replay.stdout)
    assert (result["threads"], result["peak_live_bytes"]) == (5, found["peak_live"]["bytes"])
    assert result["allocators"][0]["peak_rss_bytes"] < 4 << 20  # of 30 MB in all

    crash = tool(ltrace, "replay", "out", witness("-DCRASHES"), status=1)
    assert "was ended by a signal (Aborted)" in crash.stderr


def test_threads_that_follow_each_other(ltrace):
    found = record(ltrace, known(), "relay", 30)
    assert (found["threads"], found["cross_thread_frees"], found["earlier_frees"]) == (31, 29, 0)
    assert tool(ltrace, "replay", "out", witness()).stderr.splitlines()[-1] == "witness 30 29 0"


def test_sites_of_the_peak_and_of_leaks(ltrace):
    found = record(ltrace, "-w", 2, known(), "sites", 4)
    assert found["peak_live"] == {"bytes": 3 << 20, "blocks": 3}
    assert found["never_freed"] == {"bytes": 20000, "blocks": 4}
    assert sum(row["blocks"] for row in found["lifetimes"] if row["below_ns"] > 1e7) == 3
    for key, total, symbol in (
        ("peak_sites", 3 << 20, "make_peak"),
        ("leak_sites", 20000, "make_leak"),
    ):
        assert sum(site["bytes"] for site in found[key]) == total
        assert {tuple(place["symbol"] for place in site["stack"]) for site in found[key]} == {
            (symbol, "main")
        }
    text = tool(ltrace, "stats", "out").stdout
    assert re.search(
        r"leaks.*\n  20000 bytes .* 4 blocks\n +allocs\(make_leak\+.*allocs.c:\d", text
    )
    assert "-w 8" not in text


def test_stats_without_stacks_says_how_to_get_them(ltrace):
    ltrace.run("--allocs=out", "ls")
    assert "record with backtraces" in tool(ltrace, "stats", "out").stdout


def test_each_process_has_a_file(ltrace):
    parent = record(ltrace, "-f", known(), "fork", 5)
    assert parent["never_freed"] == {"bytes": 65, "blocks": 5}
    (path,) = ltrace.folder.glob("out.*")
    child = stats(ltrace, path)
    assert path.name == f"out.{child['process']}" and path.stat().st_mode & 0o777 == 0o600
    assert child["dropped_by_exec"] == {"bytes": 55, "blocks": 5}
    assert (child["never_freed"], child["earlier_frees"]) == ({"bytes": 51, "blocks": 3}, 1)
    tool(ltrace, "replay", path)

    path.unlink()
    assert record(ltrace, known(), "fork", 5)["functions"] == parent["functions"]
    assert not list(ltrace.folder.glob("out.*"))


def test_blocks_from_before_the_attach(ltrace):
    process = ltrace.spawn(known(), "on-request", 6)
    process.wait_for_output("ready")
    run = ltrace.attach(process.pid, "--allocs=out", log=False)
    run.wait_for(lambda: (ltrace.folder / "out").stat().st_size, "the first flush")
    process.send("x")
    process.wait_for_output("done")
    run.detach()
    assert process.finish() == 0
    found = stats(ltrace)
    assert (found["earlier_frees"], found["functions"]["free"]["calls"]) == (5, 5)
    assert found["never_freed"] == {"bytes": 54, "blocks": 6}


def test_comparison(ltrace):
    shutil.copy(SAMPLE, ltrace.folder / "<a&b>")
    table = tool(ltrace, "compare", "<a&b>", *ALLOCATORS, "--plot", "rss.svg").stdout
    for name in ALLOCATORS:
        assert re.search(rf"^{name} +[\d.]+ [num]?s +[\d.]+% .* MiB +[\d.]+$", table, re.MULTILINE)
    assert re.search("^Time: (no clear difference|.* is the fastest)", table, re.MULTILINE)
    picture = ElementTree.parse(ltrace.folder / "rss.svg")
    assert len(picture.findall("{*}polyline")) == 5
    assert {*ALLOCATORS, "RSS over time: <a&b>"} < {
        text.text for text in picture.findall("{*}text")
    }

    result = json.loads(
        tool(ltrace, "compare", "--json", "--repeats=2", SAMPLE, "glibc", "glibc").stdout
    )
    assert result["verdict"].startswith("no clear difference between glibc and glibc")
    assert [len(row["times_ns"]) for row in result["allocators"]] == [2, 2]


def test_rss_is_the_allocators_alone(ltrace):
    record(ltrace, known(), "sites", 0)

    def peak(*options):
        result = json.loads(tool(ltrace, "replay", "--json", *options, "out").stdout)
        return result["allocators"][0]["peak_rss_bytes"] / (3 << 20)

    assert 0.85 < peak() < 1.15 and peak("--no-touch") < 0.15


def test_a_path_with_a_space(ltrace):
    path = shutil.copy(witness(), ltrace.folder / "my: malloc.so")
    record(ltrace, known(), "leak", 2)
    assert "witness" in tool(ltrace, "replay", "out", path).stderr


def test_progress_on_a_terminal(ltrace):
    terminal = Terminal(ltrace.spawn, TOOL, "compare", "--repeats=1000", SAMPLE, "glibc")
    terminal.expect(r"\r +\d+% glibc")


def test_format_1_stays_readable(ltrace):
    assert stats(ltrace, SAMPLE) == json.loads(SAMPLE.with_suffix(".json").read_text())
    subprocess.run(["zstd", "-qt", SAMPLE], check=True, timeout=30)


@pytest.mark.parametrize("command", ["stats", "replay"])
def test_a_cut_file_is_read_up_to_the_cut(ltrace, command):
    whole = SAMPLE.read_bytes()
    ltrace.write("cut", whole[: len(whole) * 3 // 4])
    process = tool(ltrace, command, "--json", "cut")
    assert process.stderr.count("warning: cut is cut short") == 1
    found = json.loads(process.stdout)
    assert not found["whole"] and 0 < found["events"] < stats(ltrace, SAMPLE)["events"]


@pytest.mark.parametrize(
    "arguments, message",
    [
        ((), "the command is stats, replay or compare"),
        (("stats", "missing"), "cannot read missing: No such file"),
        (("stats", "/bin/sh"), "not an allocation file"),
        (("stats", "/dev/null"), "it is empty"),
        (("stats", ROOT / "tests/samples/saved-1.ltrace"), "ltrace --load"),
        (("stats", "later"), "it has format 2"),
        (("replay", "/dev/stdin"), "must be an ordinary file"),
        (("replay", "--repeats=0", "good"), "not a number from 1 to 1000"),
        (
            ("replay", "good", "libz.so.1"),
            "libz.so.1 is not an allocator: it does not serve malloc",
        ),
        (("replay", "good", "libnone.so.9"), "cannot load the allocator libnone.so.9"),
        (("compare", "good", "glibc", "./good"), "cannot load the allocator ./good"),
        (("compare", "good"), "compare takes 1 to 64 allocators"),
        (("replay", "good", "--plot=good"), "would overwrite good"),
    ],
)
def test_refusals(ltrace, arguments, message):
    good = ltrace.write("good", SAMPLE.read_bytes()).read_bytes()
    ltrace.write("later", good[:16] + struct.pack("<I", 2) + good[20:])
    process = tool(ltrace, *arguments, status=1)
    assert message in process.stderr and not process.stdout
    assert (ltrace.folder / "good").read_bytes() == good


@pytest.mark.parametrize(
    "arguments, message",
    [
        (("--allocs=out", "-e", "puts"), "selects all allocation calls itself"),
        (("--allocs=out", "-c"), "writes only its own file"),
        (("--allocs=/no/out",), "cannot write to /no/out"),
        (("--allocs=/dev/null", "-f"), "name an ordinary file"),
        (("--allocs=/dev/full",), "the recording is incomplete: cannot write to /dev/full"),
    ],
)
def test_refusals_to_record(ltrace, arguments, message):
    assert message in ltrace.run(*arguments, known(), "leak", 1, status=1).stderr
