"""Fixtures. The tracer is $LTRACE_BUILD/ltrace; support.build makes the programs to trace."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support.ledger")

from support.mariadb import serve  # noqa: E402
from support.tracer import Tracer  # noqa: E402

ENGINES = {"trap": ("--engine=breakpoints",), "fast": ("--fast",), "auto": ()}


@pytest.fixture(params=os.environ.get("LTRACE_ENGINES", "").split() or ENGINES)
def engine(request):
    return request.param


@pytest.fixture
def ltrace(engine, tmp_path):
    """A support.tracer.Tracer; the test runs once with each engine."""
    with Tracer(tmp_path, ENGINES[engine]) as tracer:
        yield tracer


@pytest.fixture
def plain_ltrace(tmp_path):
    """The same, for tests that no engine takes part in."""
    with Tracer(tmp_path) as tracer:
        yield tracer


@pytest.fixture
def fast_ltrace(tmp_path):
    """The same, for tests of the fast engine alone."""
    with Tracer(tmp_path, ENGINES["fast"]) as tracer:
        yield tracer


@pytest.fixture
def public_folder():
    """A temporary folder that other users can read and write."""
    folder = Path(tempfile.mkdtemp(prefix="ltrace-public-"))
    folder.chmod(0o777)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def mariadb():
    with serve() as server:
        yield server
