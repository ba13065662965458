"""--cgroup on the kernel's own control groups, which only the guest's tests may make."""

import os
import subprocess
from pathlib import Path

import pytest

from conftest import plain_ltrace  # noqa: F401
from support.process import is_traced
from test_service import await_calls, callers, start_family

# ruff: noqa: F811
ROOT = Path("/sys/fs/cgroup")
pytestmark = pytest.mark.skipif("LTRACE_GUEST" not in os.environ, reason="changes the kernel")


@pytest.fixture(scope="module", autouse=True)
def hierarchy():
    subprocess.run(["mount", "-t", "cgroup2", "none", ROOT], check=True, timeout=60)
    yield
    subprocess.run(["umount", ROOT], check=True, timeout=60)


def move(pid: int, group: str) -> None:
    (ROOT / group).mkdir(parents=True, exist_ok=True)
    (ROOT / group / "cgroup.procs").write_text(str(pid))


@pytest.mark.parametrize(
    "name", [f"{ROOT}/system.slice/shop.service", "/system.slice/shop.service", "shop"]
)
def test_a_unit_is_found_by_its_folder_path_or_name(plain_ltrace, name):
    master, pids = start_family(plain_ltrace)
    move(pids["first"], "system.slice/shop.service")
    run = plain_ltrace.start(f"--cgroup={name}", "-e", "getenv", log=True)
    await_calls(run, "first")
    move(pids["helper"], "system.slice/shop.service/part")
    await_calls(run, "helper")
    assert not is_traced(master.pid)
    run.detach()
    assert set(callers(run)) == {"first", "helper"}


def test_a_name_that_two_groups_have_is_refused(plain_ltrace):
    for group in "a/twin", "b/twin":
        (ROOT / group).mkdir(parents=True)
    assert "write the whole path" in plain_ltrace.refusal("--cgroup=twin")
