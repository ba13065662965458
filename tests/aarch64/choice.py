"""A pytest plugin that says which tests run on the emulated machine."""

import json
import re
from pathlib import Path

import pytest

from support import BUILD

HERE = Path(__file__).parent
OWN_FILES = [HERE / "units.py", HERE / "particulars.py"]
SHARED = "attach binaries control_flow filters kernel lines loading prototypes saved values"

# Patterns of test ids.
LEFT_OUT = {
    "x86 only": r"gcc32|g\+\+32|32[-_]bit|word_sizes|ibt|retpoline|large-model|packed-reloc",
    "the guest has no compiler or server": r"rust|\.rs\b|calls\.go|plan_freestanding|fuzz",
    "too slow under emulation": r"by_build_id|a_thousand_busy|real_program\[(shell|perl|sqlite)",
}
QUICK = [
    r"units.*(test_analysis|test_displace|test_calls)",
    r"particulars",
    r"test_imports_are_seen.*\b(lazy|no-plt)\]",
    r"test_scene\[.*(longjmp|timer|tail-calls)-entries",
    r"test_exceptions_and_cancellation.*shared",
    r"test_followed_child\[.*make vfork-imports",
    r"test_errno_flags.*gcc",
    r"test_detach_inside_a_call.*entries",
    r"test_backtrace_through_a_signal",
    r"test_format_1",
]


def unit_tests():
    """Maps the name of each of ctest's tests to its command, which is known once it is built."""
    listing = json.loads((BUILD / "tests.json").read_text())
    return {test["name"]: test.get("command") for test in listing["tests"]}


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="only a few tests of each kind")


def pytest_configure(config):
    if not config.option.file_or_dir:
        shared = [HERE.parent / f"e2e/test_{name}.py" for name in SHARED.split()]
        config.args = [str(path) for path in OWN_FILES + shared]


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    left_out = re.compile("|".join(LEFT_OUT.values()))
    wanted = re.compile("|".join(QUICK) if config.option.quick else "")
    kept = [it for it in items if wanted.search(it.nodeid) and not left_out.search(it.nodeid)]
    config.hook.pytest_deselected(items=list(set(items) - set(kept)))
    items[:] = kept


def pytest_runtest_logreport(report):
    """A whole run is long, and may be cut short, so a failure is shown at once."""
    if report.failed:
        print(f"\nFAILED {report.nodeid}\n{report.longreprtext}", flush=True)
