"""Many calls and many symbols."""

import time

import pytest

from support.ledger import IMPORTS, marked
from support.process import code_of, status_field, tracer_of, wait_until
from support.symbols import many_symbols


@pytest.mark.parametrize("options", [(), ("-c",)], ids=["lines", "summary"])
def test_memory_stays_flat(ltrace, options):
    """Also when calls never return. tests/bench goes on to a million calls.

    The program may be done before the tracer is, and a burst has memory until it is over.
    """
    process = ltrace.spawn(marked("stacks.c"), "on-request")
    process.send("1\n")
    process.wait_for_output("made 1$")
    ltrace.attach(process.pid, *IMPORTS, *options, "-o", "/dev/null", log=False)

    def make(calls):
        process.send(f"{calls}\n")
        process.wait_for_output(f"made {calls}$")

    def size_kb():
        return int(status_field(tracer_of(process.pid), "RssAnon"))

    def steady_size_kb():
        earlier = size_kb()
        time.sleep(0.25)
        return earlier == size_kb() and earlier

    make(42000)
    before = wait_until(steady_size_kb, "the tracer to catch up")
    make(300000 if ltrace.is_fast else 30000)
    wait_until(lambda: 0 < steady_size_kb() < before + 100, f"about {before} kB again")


def test_fifty_thousand_symbols(ltrace):
    process = ltrace.spawn(*many_symbols(50000))
    process.wait_for_output("ready")
    code = code_of(process.pid)
    run = ltrace.attach(process.pid, "-L", "-x", "@libmany.so")
    run.wait_for_trace("f49999@libmany.so(")
    assert run.detach().names() == {"f0", "f49999"}
    assert code_of(process.pid) == code
    assert process.finish() == 0
