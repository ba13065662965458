"""On a terminal: order with the program's output, colour, and job control."""

import re
import shlex

import pytest

from support import boat, steady
from support.ledger import IMPORTS
from support.process import is_traced, status_field, wait_until
from support.terminal import COLOUR, Terminal


@pytest.mark.parametrize("engine", ["trap", "auto"])
def test_lines_keep_their_order_with_the_programs_output(ltrace):
    """Only a breakpoint makes the program wait until its line is out."""
    script = "$| = 1; for (1..200) { umask $_; print qq(<$_>\\n) }"
    conf = ltrace.write("umask.conf", "void umask(int);")
    text = Terminal(ltrace.start, "-F", conf, "-e", "umask", "perl", "-e", script).finish()
    expected = [form.format(n) for n in range(1, 201) for form in ("umask({})", "<{}>")]
    assert re.findall(r"umask\(\d+\)|<\d+>", text) == expected


def test_column_follows_the_width(ltrace):
    text = Terminal(ltrace.start, "-e", "hoist", boat.program(), columns=160).finish()
    assert text.index("=") == 99


@pytest.mark.parametrize(
    "options, env, coloured",
    [
        ((), {}, True),
        ((), {"NO_COLOR": "1"}, False),
        (("--color=never",), {}, False),
        (("--color=always",), {"NO_COLOR": "1"}, True),
    ],
)
def test_colour(ltrace, options, env, coloured):
    arguments = *boat.PROTOTYPES, "-e", "@MAIN-__*", boat.program()  # arm64 shows its start-up
    terminal = Terminal(ltrace.start, *options, *arguments, env=env)
    assert terminal.finish() == ltrace.run(*arguments).text
    assert bool(COLOUR.search(terminal.raw())) == coloured


def test_colour_in_a_file_only_on_demand(ltrace):
    assert not COLOUR.search(ltrace.run(boat.program()).text)
    assert COLOUR.search(ltrace.run("--color=always", boat.program(), log=True).text)


def test_command_reads_the_terminal_and_gets_its_interrupt(ltrace):
    script = "trap 'echo interrupted; exit' INT; read word; echo got $word $$.; read word"
    terminal = Terminal(ltrace.start, "-L", "sh", "-c", script)
    terminal.type("anchor\n")
    pid = int(terminal.expect(r"got anchor (\d+)\.")[1])
    # dash misses a signal that comes just before it reads.
    wait_until(lambda: status_field(pid, "State").startswith("S"), "sh to read")
    terminal.type("\x03")
    terminal.expect("interrupted")


def shell(ltrace):
    terminal = Terminal(ltrace.spawn, "bash", "--norc", "--noediting", env={"PS1": "prompt$ "})
    terminal.expect("prompt")
    return terminal, shlex.join(map(str, [ltrace.path, *ltrace.engine, *IMPORTS]))


def test_suspend_and_resume_in_a_shell(ltrace):
    terminal, tracer = shell(ltrace)
    terminal.type(f"stty tostop; {tracer} {steady.program()}\n")
    terminal.expect("ok\n")
    terminal.type("\x1a")
    terminal.expect(r"Stopped(.|\n)*prompt")
    terminal.expect("--- SIGTSTP")  # until then, the program may still read from the terminal
    terminal.type("fg\np\n")
    terminal.expect(r"mark\(4\) += 22")
    terminal.type("\x04")
    terminal.expect(r"exited \(status 0\)")


def test_closing_the_terminal_releases_an_attached_process(ltrace):
    tracee = steady.Steady.start(ltrace, "busy")
    terminal = Terminal(ltrace.start, *IMPORTS, "-p", tracee.pid)
    wait_until(lambda: is_traced(tracee.pid) and "mark" in terminal.raw(), "calls")
    terminal.master.close()
    tracee.check_released()
    tracee.finish()
