"""Tracing under each restriction of Yama. The setting is the guest's own, and never the host's."""

import os
from pathlib import Path

import pytest

from conftest import engine, ltrace, public_folder  # noqa: F401
from test_users import AS_NOBODY, public_ltrace  # noqa: F401

# ruff: noqa: F811
SETTING = Path("/proc/sys/kernel/yama/ptrace_scope")
WAITS = "sh", "-c", "echo ok; read line; umask"
pytestmark = pytest.mark.skipif("LTRACE_GUEST" not in os.environ, reason="changes the kernel")


@pytest.fixture
def scope(request):
    """3 is left out: it cannot be undone."""
    former = SETTING.read_text()
    SETTING.write_text(str(request.param))
    yield
    SETTING.write_text(former)


def waiting(ltrace, **options):
    process = ltrace.spawn(*AS_NOBODY, *WAITS, cwd="/", **options)
    process.wait_for_output("ok")
    return process


def check_attach(ltrace, process, **options):
    run = ltrace.attach(process.pid, "-e", "umask", log=False, cwd="/", **options)
    assert process.finish() == 0 and run.wait() == 0
    assert run.trace.named("umask"), run


@pytest.mark.parametrize("scope", [1], indirect=True)
def test_descendants_only(public_ltrace, scope):
    stranger = waiting(public_ltrace, preexec_fn=None)
    message = public_ltrace.refusal("-p", stranger.pid, wrapper=AS_NOBODY, cwd="/")
    assert "ptrace_scope is 1" in message
    check_attach(public_ltrace, stranger)
    check_attach(public_ltrace, waiting(public_ltrace), wrapper=AS_NOBODY)  # by PR_SET_PTRACER


@pytest.mark.parametrize("scope", [1], indirect=True)
def test_daemon_is_followed_though_no_longer_a_descendant(public_ltrace, scope):
    script = 'umask 1; (while [ -d /proc/$$ ]; do sleep .1; done; exec sh -c "umask 2") &'
    run = public_ltrace.run("-f", "-e", "umask", "sh", "-c", script, wrapper=AS_NOBODY, cwd="/")
    masks = [int(call.arguments, 8) for call in run.trace.named("umask")]
    assert [mask for mask in masks if mask in (1, 2)][-1] == 2 and 1 in masks, run


@pytest.mark.parametrize("scope", [2], indirect=True)
def test_administrator_only(public_ltrace, public_folder, scope):
    ran = public_folder / "ran"
    assert "ptrace_scope is 2" in public_ltrace.refusal("touch", ran, wrapper=AS_NOBODY, cwd="/")
    assert not ran.exists()
    assert public_ltrace.run("-e", "umask", "sh", "-c", "umask").trace.named("umask")
