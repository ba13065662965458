"""Finding a slow line in gunicorn, puma and php-fpm, from nothing but the master's id."""

import json
from collections import Counter

import pytest

from support import pools
from support.pools import answering_worker
from support.process import is_traced

SLOW_MS = 250


@pytest.fixture(params=["auto", "fast"])
def engine(request):
    return request.param


def objects(text: str) -> list[dict]:
    return [json.loads(line) for line in text.splitlines(keepends=True) if line.endswith("\n")]


def at_slow_line(pool, text: str) -> list[dict]:
    return [
        each
        for each in objects(text)
        for frame in each.get("app_stack", [])[:1]
        if (frame["file"], frame["line"]) == pool.slow_line
        and frame["function"].endswith("load_orders")
    ]


@pytest.mark.parametrize("name", pools.APPLICATIONS)
def test_each_slow_request_is_shown_with_its_line_and_worker(ltrace, name):
    pool = pools.start(ltrace, name)
    options = "--tree", "-e", "*", "--slower-than=50ms", "-w4", "--format=json"
    run = ltrace.start(*options, "-p", pool.master.pid, log=True)
    run.wait_for_trace("waiting since the attach")

    answers = Counter()
    for _ in range(3):
        clients = [pool.ask(milliseconds) for milliseconds in (SLOW_MS, SLOW_MS, 0, 0)]
        answers.update([answering_worker(client) for client in clients][:2])
    run.detach()

    calls = [call for call in at_slow_line(pool, run.text) if call["module"].startswith("libc.so")]
    shown = Counter(call["pid"] for call in calls)
    if name == "puma":  # the same line may wait for the interpreter's lock too
        assert shown >= answers, run
    else:
        assert shown == answers and len(answers) > pools.WORKERS, run
    assert not any(map(is_traced, pool.master.session())) and answering_worker(pool.ask(0))


@pytest.mark.parametrize("name", pools.APPLICATIONS)
def test_now_finds_the_request_that_hangs(plain_ltrace, name):
    pool = pools.start(plain_ltrace, name)

    def hanging() -> list[dict]:
        run = plain_ltrace.run("--now", "--tree", "--format=json", "-p", pool.master.pid)
        assert len({thread["pid"] for thread in objects(run.stdout)}) == 1 + pools.WORKERS
        return [thread for thread in at_slow_line(pool, run.stdout) if "name" in thread]

    with pool.ask(3600 * 1000):
        (thread,) = pool.master.wait_for(hanging, "the request")
        assert thread["pid"] != pool.master.pid and answering_worker(pool.ask(0))
