"""Many calls and many symbols."""

import pytest

from support.ledger import IMPORTS, marked
from support.process import code_of, status_field, tracer_of
from support.symbols import many_symbols


@pytest.mark.parametrize("options", [(), ("-c",)], ids=["lines", "summary"])
def test_memory_stays_flat(ltrace, options):
    """Also when calls never return. tests/bench goes on to a million calls."""
    process = ltrace.spawn(marked("stacks.c"), "on-request")
    process.send("1\n")
    process.wait_for_output("made 1$")
    ltrace.attach(process.pid, *IMPORTS, *options, "-o", "/dev/null", log=False)
    sizes = []
    for calls in 42000, 30000:
        process.send(f"{calls}\n")
        process.wait_for_output(f"made {calls}$")
        sizes.append(int(status_field(tracer_of(process.pid), "RssAnon")))
    assert sizes[1] - sizes[0] < 100, "kB"


def test_fifty_thousand_symbols(ltrace):
    process = ltrace.spawn(*many_symbols(50000))
    process.wait_for_output("ready")
    code = code_of(process.pid)
    run = ltrace.attach(process.pid, "-L", "-x", "@libmany.so")
    run.wait_for_trace("f49999@libmany.so(")
    assert run.detach().names() == {"f0", "f49999"}
    assert code_of(process.pid) == code
    assert process.finish() == 0
