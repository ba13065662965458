"""The slow SQL query of a live Python, Perl, Ruby or PHP program, against a real MariaDB."""

import re
from typing import NamedTuple

import pytest

from support import PROGRAMS
from support.process import is_traced, wait_until

PROTOTYPES = """
int mysql_real_query(addr,string,ulong);
int mysql_send_query(addr,string,ulong);
int rb_wait_for_single_fd(int,int,addr);
long _php_stream_write(addr,string(array(char,arg3)*),ulong);
long _php_stream_read(addr,addr,ulong);
"""
QUICK, SLOW = "SELECT 1", "SELECT sleep(0.2)"


class Client(NamedTuple):
    command: list[str]
    script: str
    sends: str  # the function that is given the SQL
    waits: str  # the one that waits for the server


CLIENTS = {
    "python": Client(["/usr/bin/python3"], "client.py", "mysql_real_query", "mysql_real_query"),
    "perl": Client(["/usr/bin/perl"], "client.pl", "mysql_real_query", "mysql_real_query"),
    "ruby": Client(["/usr/bin/ruby"], "client.rb", "mysql_send_query", "rb_wait_for_single_fd"),
    "php": Client(["/usr/bin/php", "-n"], "client.php", "_php_stream_write", "_php_stream_read"),
}


def ask(process, query):
    rows = process.stdout.count("row")
    process.send(query + "\n")
    wait_until(lambda: process.stdout.count("row") > rows, f"the answer to {query}")


@pytest.mark.parametrize("start", ["launch", "attach-before-dlopen", "attach-after-dlopen"])
@pytest.mark.parametrize("language", CLIENTS)
def test_slow_query(ltrace, mariadb, language, start):
    client = CLIENTS[language]
    command = *client.command, PROGRAMS / "clients" / client.script, mariadb.socket
    options = "-F", ltrace.write("custom.conf", PROTOTYPES), "-ttTg"
    options += "-x", client.sends, "-x", client.waits
    if start == "launch":
        process = run = ltrace.start(*options, *command, log=True)
        process.wait_for_output("ready")
        (pid,) = (pid for pid in run.session() if is_traced(pid))
    else:
        process = ltrace.spawn(*command)
        process.wait_for_output("ready")
        if start == "attach-after-dlopen":
            ask(process, QUICK)
        pid, run = process.pid, ltrace.attach(process.pid, *options)
    ask(process, SLOW)

    calls = run.detach().calls
    (at,) = (at for at, call in enumerate(calls) if SLOW in call.arguments)
    assert re.fullmatch(rf'0x[0-9a-f]+, ".*{re.escape(SLOW)}", \d+', calls[at].arguments)
    assert re.fullmatch(r"\d\d:\d\d:\d\d\.\d{6}", calls[at].time)
    assert (calls[at].name, calls[at].module) == (client.sends, None)
    assert max(call.duration or 0 for call in calls[at:] if call.name == client.waits) > 0.1
    assert not is_traced(pid)
    ask(process, QUICK)
