"""Runs the commands of doc/recipes.md as they are written there."""

import re
import shutil
import ssl
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from support import BUILD, PROGRAMS, ROOT, build
from test_slow_query import CLIENTS, QUICK, SLOW, ask

SECTIONS = re.split(r"^## (.*)\n", (ROOT / "doc/recipes.md").read_text(), flags=re.MULTILINE)[1:]
RECIPES = {
    title: re.findall(r"```sh\n(.*?)```", text, re.DOTALL)
    for title, text in zip(SECTIONS[::2], SECTIONS[1::2], strict=True)
}
APP = """
#include <stdio.h>
#include <ucontext.h>
static __attribute__((noinline)) int take_snapshot(void) { ucontext_t c; return getcontext(&c); }
int main(void) { return take_snapshot() || fopen("/no/app.ini", "r") || !fopen("/dev/null", "r"); }
"""


def start(ltrace, title, index=0, **variables):
    path = f"{BUILD}:{ltrace.environment['PATH']}"
    env = {"PATH": path, **{name: str(value) for name, value in variables.items()}}
    return ltrace.spawn("bash", "-ec", RECIPES[title][index], env=env)


def run(ltrace, title, index=0, **variables):
    shell = start(ltrace, title, index, **variables)
    assert shell.finish() == 0, shell
    return shell


def watch(ltrace, process, work, title, index=0, **variables):
    """The recipe's output, once `process` has done its work under it and ended."""
    shell = start(ltrace, title, index, pid=process.pid, **variables)
    ltrace.await_attach(shell, process.pid)
    work()
    assert process.finish() == 0 and shell.finish() == 0, shell
    assert "ltrace: " not in shell.stderr
    return shell.stderr


def rows(table):
    """The seconds, calls and the rest of each row."""
    found = re.findall(r"^ *[\d.]+ +([\d.]+) +\d+ +(\d+) (?! *total)(.*)", table, re.MULTILINE)
    return [(float(seconds), int(calls), rest) for seconds, calls, rest in found]


def watch_queries(ltrace, mariadb, language, title, **variables):
    client = CLIENTS[language]
    process = ltrace.spawn(*client.command, PROGRAMS / "clients" / client.script, mariadb.socket)
    ask(process, QUICK)

    def work():
        for query in QUICK, SLOW, QUICK:
            ask(process, query)

    return watch(ltrace, process, work, title, **variables)


def test_every_recipe_is_tested():
    source = (ROOT / "tests/e2e/test_recipes.py").read_text()
    assert RECIPES and all(f'"{title}"' in source for title in RECIPES)


@pytest.mark.parametrize(
    "language, title",
    [
        ("python", "The slowest SQL in Python or Perl"),
        ("perl", "The slowest SQL in Python or Perl"),
        ("ruby", "The slowest SQL in Ruby"),
    ],
)
def test_ranking_of_sql(plain_ltrace, mariadb, language, title):
    slow, quick = rows(watch_queries(plain_ltrace, mariadb, language, title))
    assert slow[0] >= 0.19 and slow[1] == 1 and f'"{SLOW}"' in slow[2]
    assert quick[1] == 2 and f'"{QUICK}"' in quick[2]


def test_sql_of_php(plain_ltrace, mariadb):
    text = watch_queries(plain_ltrace, mariadb, "php", "The slowest SQL in PHP")
    assert float(re.search(rf'{re.escape(SLOW)}".*<([\d.]+)>', text)[1]) >= 0.19


def test_sql_of_sqlite(plain_ltrace):
    slow = "SELECT sum(value) FROM generate_series(1, 5000000);"
    plain_ltrace.write("queries.sql", f"SELECT 1;\n{slow}\nSELECT 1;\n")
    shell = run(plain_ltrace, "The slowest SQL in SQLite")
    assert shell.stdout.startswith("1\n12500002500000\n1\n") and not shell.stderr
    times = {sql: float(ms) for ms, sql in re.findall(r"^(\S+) ms  (.*)", shell.stdout, re.M)}
    assert times[slow] > 10 and times["SELECT 1;"] > 0 and "unknown" not in times


class Answer(BaseHTTPRequestHandler):
    def do_GET(self):
        self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: 13\r\n\r\nsecret answer")


def test_tls_plaintext(plain_ltrace, tmp_path):
    make = "openssl req -x509 -newkey ed25519 -nodes -keyout key -out certificate -subj /CN=test"
    assert plain_ltrace.spawn(*make.split(), "-addext", "subjectAltName=IP:127.0.0.1").finish() == 0
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "certificate", tmp_path / "key")
    with HTTPServer(("127.0.0.1", 0), Answer) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.handle_request, daemon=True).start()
        url = f"https://127.0.0.1:{server.server_port}/secret-question"
        shell = run(plain_ltrace, "TLS plaintext", url=url, CURL_CA_BUNDLE="certificate")
    text = (tmp_path / "tls.txt").read_text()
    assert shell.stdout == "secret answer" and "ltrace: " not in shell.stderr
    assert re.search(r'SSL_write\w*\(.*"GET /secret-question', text)
    assert re.search(r'SSL_read.*secret answer"', text)


def run_on_app(ltrace, title):
    shutil.copy(build.program(build.source("app.c", APP)), ltrace.folder)
    return run(ltrace, title).stderr


def test_failed_lookups(plain_ltrace):
    text = run_on_app(plain_ltrace, "Failed file lookups")
    assert re.search(r'"/no/app.ini".*ENOENT', text) and "/dev/null" not in text


def test_who_calls_sigprocmask(plain_ltrace):
    text = run_on_app(plain_ltrace, "Who calls sigprocmask")
    assert re.search(r"rt_sigprocmask.*\n > libc.*getcontext.*\n(\t.*\n)? > app\(take_snap", text)


def watch_script(ltrace, command, title, index=0):
    process = ltrace.spawn(*command)
    process.wait_for_output("ready")
    return watch(ltrace, process, lambda: process.send("\n"), title, index)


def ruby(work):
    script = f"$stdout.sync = true; class Sail; end; puts 'ready'; $stdin.gets\n{work}; exit! 0"
    return "/usr/bin/ruby", "--disable-gems", "-e", script


def test_collections_of_python(plain_ltrace):
    script = "import gc, os; gc.disable(); print('ready'); input();"
    script += "[gc.collect(age) for age in (0, 0, 0, 2)]; os._exit(0)"
    command = "/usr/bin/python3", "-Suc", script
    found = rows(watch_script(plain_ltrace, command, "Garbage collection pauses"))
    assert {re.findall(r"\d+", rest)[-1]: calls for _, calls, rest in found} == {"0": 3, "2": 1}


def test_collections_of_ruby(plain_ltrace):
    table = watch_script(plain_ltrace, ruby("3.times { GC.start }"), "Garbage collection pauses", 1)
    ((seconds, calls, rest),) = rows(table)
    assert seconds > 0 and calls >= 3 and "gc__mark__begin" in rest


def test_allocation_sites_of_ruby(plain_ltrace):
    table = watch_script(plain_ltrace, ruby("300.times { Sail.new }"), "Ruby allocation sites")
    _, calls, rest = rows(table)[0]
    assert calls == 300 and re.search(r'"Sail",? "-e",? 2', rest)


def test_merging_of_hosts(plain_ltrace, mariadb):
    title = "Traces from many hosts in one query"
    for host, language in ("north", "python"), ("south", "perl"):
        watch_queries(plain_ltrace, mariadb, language, title, HOSTNAME=host)
    _, _, slow, quick = run(plain_ltrace, title, 1).stdout.splitlines()
    assert slow.rsplit(maxsplit=3)[:3] == [SLOW, "2", "2"] and int(slow.split()[-1]) >= 390
    assert quick.rsplit(maxsplit=3)[:3] == [QUICK, "2", "4"]
