"""The unit tests, as ctest would run them if the guest had it."""

import subprocess

import pytest
from choice import unit_tests

COMMANDS = unit_tests()


@pytest.mark.parametrize("name", COMMANDS)
def test_unit(name, tmp_path):
    run = subprocess.run(COMMANDS[name], cwd=tmp_path, capture_output=True, timeout=600)
    assert run.returncode == 0, (run.stdout[-1000:] + run.stderr[-3000:]).decode(errors="replace")
