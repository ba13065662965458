"""A pytest plugin that says which tests run on the emulated machine."""

import json
import re
from pathlib import Path

import pytest

from support import BUILD

TESTS = Path(__file__).parents[1]

# For each file, a pattern of the tests that --quick runs.
QUICK = {
    "aarch64/units.py": "test_analysis|test_displace|test_calls",
    "aarch64/particulars.py": r"constants|usdt.*fast|exclusive.*trap|pads\[.*entries|a_handler",
    "aarch64/yama.py": r"descendants_only\[trap",
    "e2e/test_attach.py": "detach_inside_a_call.*entries",
    "e2e/test_control_flow.py": r"scene\[.*longjmp-imports|cancellation.*shared-entries",
    "e2e/test_saved.py": "test_format_1",
}

# The engines are what page sizes and a second processor could upset.
ENGINES = "attach", "fast", "loading"
PARTS = {
    "all": [*(f"aarch64/{name}.py" for name in ("units", "particulars", "yama", "cgroups")), "e2e"],
    "engines": ["aarch64/particulars.py", *(f"e2e/test_{name}.py" for name in ENGINES)],
    "quick": list(QUICK),
}

# Patterns of test ids.
LEFT_OUT = {
    "32 bits": r"gcc32|clang32|g\+\+32|32[-_]bit|word_sizes",
    "x86 code": r"\bibt\b|retpoline|large-model|packed-reloc|cold_part|other_address|off_the_stack",
    "not in the guest": r"rust|\.rs\b|calls\.go|freestanding|fuzz|php|pprof|browser",
    "needs Go or other libraries": r"wrong\[go|test_header\.py|curl_option|no_failure",
    "no node or libpython there": r"test_node_names|an_interpreter_may_be_loaded",
    "needs servers or compilers": r"test_(slow_query|sql|recipes|install|pools)\.py|_example$",
    "a PLT has no unwind table, traced or not": r"signals_in_the_agent.*\[plt",
    "too slow under emulation": r"a_thousand_busy|every_function_of_a_real|stays_flat.trap",
}


def unit_tests():
    """Maps the name of each of ctest's tests to its command, which is known once it is built."""
    listing = json.loads((BUILD / "tests.json").read_text())
    return {test["name"]: test.get("command") for test in listing["tests"]}


def pytest_addoption(parser):
    parser.addoption("--part", choices=PARTS, help="what to run if no file is named")


def pytest_configure(config):
    if not config.option.file_or_dir:
        config.args = [str(TESTS / name) for name in PARTS[config.option.part]]


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    left_out = re.compile("|".join(LEFT_OUT.values()))
    quick = "|".join(f"{name}::.*({tests})" for name, tests in QUICK.items())
    wanted = re.compile(quick if config.option.part == "quick" else "")
    kept = [it for it in items if wanted.search(it.nodeid) and not left_out.search(it.nodeid)]
    config.hook.pytest_deselected(items=list(set(items) - set(kept)))
    items[:] = kept


def pytest_runtest_logreport(report):
    """A whole run is long, and may be cut short, so a failure is shown at once."""
    if report.failed:
        print(f"\nFAILED {report.nodeid}\n{report.longreprtext}", flush=True)
