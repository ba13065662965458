"""Runs the commands of doc/recipes.md as they are written there."""

import re
import shutil
import ssl
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from support import BUILD, PROGRAMS, ROOT, build, usdt
from support.process import status_field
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
    return shell.stdout + shell.stderr


def rows(table):
    """The seconds, calls and the rest of each row."""
    found = re.findall(r"^ *[\d.]+ +([\d.]+) +\d+ +(\d+) (?! *total)(.*)", table, re.MULTILINE)
    return [(float(seconds), int(calls), rest) for seconds, calls, rest in found]


def watch_queries(ltrace, mariadb, language, title, index=0, **variables):
    client = CLIENTS[language]
    process = ltrace.spawn(*client.command, PROGRAMS / "clients" / client.script, mariadb.socket)
    ask(process, QUICK)

    def work():
        for query in QUICK, SLOW, QUICK:
            ask(process, query)

    return watch(ltrace, process, work, title, index, **variables)


def test_every_recipe_is_tested():
    source = (ROOT / "tests/e2e/test_recipes.py").read_text()
    assert RECIPES and all(f'"{title}"' in source for title in RECIPES)


@pytest.mark.parametrize("language", ["python", "perl", "ruby", "php"])
def test_ranking_of_sql(plain_ltrace, mariadb, language):
    slow, quick = rows(watch_queries(plain_ltrace, mariadb, language, "The slowest SQL"))
    line = re.escape(CLIENTS[language].script) + r":\d+"
    assert slow[0] >= 0.19 and slow[1] == 1
    assert re.fullmatch(rf"sql SELECT sleep\(\?\) \S*{line}", slow[2])
    assert quick[1] == 2 and quick[2].startswith("sql SELECT ? ")


def test_each_slow_statement(plain_ltrace, mariadb):
    text = watch_queries(plain_ltrace, mariadb, "python", "The slowest SQL", 1)
    assert text.count("sql(") == 1 and f'sql("{SLOW}")' in text and "(client.py:" in text


def test_flame_graph_of_sql(plain_ltrace, mariadb):
    watch_queries(plain_ltrace, mariadb, "python", "The slowest SQL", 2)
    picture = (plain_ltrace.folder / "sql.svg").read_text()
    assert re.search(r"SELECT sleep\(\?\) \(\d+ms, 9", picture) and "(client.py:" in picture


def test_slow_waits(plain_ltrace, mariadb):
    text = watch_queries(plain_ltrace, mariadb, "python", "Slow, but not in SQL")
    assert re.search(rf"libmariadb.*\d+<UNIX:\[->{mariadb.socket}\]>.*\n > libmariadb", text)


def troubled(ltrace):
    process = ltrace.spawn(build.program("troubled.c", flags="-g -O0 -pthread"))
    process.wait_for_output("ready")
    return process


def line_of(marker):
    lines = (PROGRAMS / "troubled.c").read_text().splitlines()
    return next(f"troubled.c:{n + 1}" for n, line in enumerate(lines) if f"/* {marker} */" in line)


def watch_trouble(ltrace, trouble, title, index=0):
    process = troubled(ltrace)
    return watch(ltrace, process, lambda: process.send(trouble), title, index)


def test_hang(plain_ltrace):
    process = troubled(plain_ltrace)
    process.send("h")
    process.wait_for_output("stuck")
    process.wait_for(lambda: status_field(process.pid, "State") == "S", "the hang")
    text = run(plain_ltrace, "A hang", pid=process.pid).stdout
    assert f'lock="cache_lock", holder={process.pid}' in text and line_of("hang") in text


def test_leak_of_memory(plain_ltrace):
    assert line_of("leak") in watch_trouble(plain_ltrace, "l", "A leak")


def test_leak_of_descriptors(plain_ltrace):
    found = rows(watch_trouble(plain_ltrace, "l", "A leak", 1))
    assert [(calls, rest.split()[0]) for _, calls, rest in found] == [(20, "open")]
    assert found[0][2].endswith(line_of("descriptor"))


def test_lock_contention(plain_ltrace):
    table = watch_trouble(plain_ltrace, "c", "Lock contention")
    seconds, _, rest = rows(table)[0]
    assert seconds >= 0.05 and "<cache_lock> " in rest and rest.endswith(line_of("contention"))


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


def test_error_path(plain_ltrace):
    shutil.copy(build.program(build.source("app.c", APP)), plain_ltrace.folder)
    shell = start(plain_ltrace, "Does the error path work?")
    assert shell.finish() == 1 and re.search(r'"/dev/null".*EMFILE.*\(injected\)', shell.stderr)


def test_crash(plain_ltrace):
    text = "#include <stdlib.h>\nint main(void) { return *getenv(\"UNSET\"); }"
    shutil.copy(build.program(build.source("app.c", text), flags="-g"), plain_ltrace.folder)
    shell = start(plain_ltrace, "A crash")
    shell.finish()
    assert re.search(r'(?s)getenv\("UNSET"\) += nil.*SEGV_MAPERR.* 0x0\n.*app.c:2', shell.stderr)


def test_who_calls_sigprocmask(plain_ltrace):
    text = run_on_app(plain_ltrace, "Who calls sigprocmask")
    assert re.search(r"rt_sigprocmask.*\n > libc.*getcontext.*\n(\t.*\n)? > app\(take_snap", text)


def watch_script(ltrace, command, title, index=0):
    process = ltrace.spawn(*command)
    process.wait_for_output("ready")
    return watch(ltrace, process, lambda: process.send("\n"), title, index)


def ruby(work, needs_probes=True):
    if needs_probes and not usdt.probes("ruby"):
        pytest.skip("built without probes")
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


def test_allocation_sites_of_ruby_without_probes(plain_ltrace):
    command = ruby("300.times { Sail.new }", needs_probes=False)
    _, calls, rest = rows(watch_script(plain_ltrace, command, "Ruby allocation sites", 1))[0]
    assert calls == 300 and rest.endswith("-e:2")


def test_merging_of_hosts(plain_ltrace, mariadb):
    title = "Traces from many hosts in one query"
    for host, language in ("north", "python"), ("south", "perl"):
        watch_queries(plain_ltrace, mariadb, language, title, HOSTNAME=host)
    _, _, slow, quick = run(plain_ltrace, title, 1).stdout.splitlines()
    assert slow.rsplit(maxsplit=3)[:3] == [SLOW, "2", "2"] and int(slow.split()[-1]) >= 390
    assert quick.rsplit(maxsplit=3)[:3] == [QUICK, "2", "4"]
