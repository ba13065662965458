"""--sql, with Debian's drivers for four languages, against real servers."""

import json
import re
import shutil
import struct
import time
from pathlib import Path
from typing import NamedTuple

import pytest

from support import PROGRAMS, build, postgresql, tls
from support.mariadb import serve

INTERPRETERS = {"py": "python3", "rb": "ruby", "pl": "perl", "php": "php"}

# The server, and whether the values travel apart from the text.
DRIVERS = {
    "py MySQLdb": ("mysql", False),
    "py pymysql": ("mysql", False),
    "py aiomysql": ("mysql", False),
    "py psycopg2": ("postgresql", False),
    "py psycopg": ("postgresql", True),
    "py pg8000": ("postgresql", True),
    "py asyncpg": ("postgresql", True),
    "py sqlite3": ("sqlite", True),
    "py apsw": ("sqlite", True),
    "rb mysql2": ("mysql", True),
    "rb pg": ("postgresql", True),
    "rb sqlite3": ("sqlite", True),
    "pl mysql": ("mysql", True),
    "pl MariaDB": ("mysql", False),
    "pl Pg": ("postgresql", True),
    "pl SQLite": ("sqlite", True),
    "php mysqli": ("mysql", True),
    "php pdo_mysql": ("mysql", False),
    "php pgsql": ("postgresql", True),
    "php pdo_pgsql": ("postgresql", True),
    "php pdo_sqlite": ("sqlite", True),
}
BOUND = "SELECT 1 + ?, lower(?)"


class Client:
    def __init__(self, ltrace, driver, address):
        language, name = driver.split()
        script = PROGRAMS / f"drivers/driver.{language}"
        self.ltrace, self.server = ltrace, DRIVERS[driver][0]
        self.process = ltrace.spawn(f"/usr/bin/{INTERPRETERS[language]}", script, name, address)
        self.process.wait_for_output("ready")

    def sleep(self, seconds):
        return f"SELECT {'pg_sleep' if self.server == 'postgresql' else 'sleep'}({seconds})"

    def ask(self, *lines):
        for line in lines:
            count = self.process.stdout.count("done") + 1
            self.process.send(line + "\n")
            self.process.wait_for(lambda n=count: self.process.stdout.count("done") >= n, line[:80])

    def trace(self, lines, *options):
        run = self.ltrace.attach(self.process.pid, "--sql", *options)
        self.ask(*lines)
        run.detach()
        return run

    def statements(self, lines, *options):
        found = objects(self.trace(lines, "--format=json", *options).text)
        drivers_own = "DEALLOCATE", "PRAGMA encoding"
        return [each for each in found if not str(each["args"][0]).startswith(drivers_own)]


def objects(text):
    return [each for each in map(json.loads, text.splitlines()) if "name" in each]


class Server(NamedTuple):
    path: Path
    listener: tls.Listener


@pytest.fixture(scope="module")
def mysql(tmp_path_factory):
    listener = tls.listener(tmp_path_factory.mktemp("mysql"))
    with serve(listener) as server:
        yield Server(server.socket, listener)


@pytest.fixture(scope="module")
def postgres(tmp_path_factory):
    listener = tls.listener(tmp_path_factory.mktemp("postgres"))
    with postgresql.serve(listener) as folder:
        yield Server(folder, listener)


@pytest.fixture
def connect(request):
    def connect(ltrace, driver, with_tls=False):
        kind = DRIVERS[driver][0]
        if kind == "sqlite":
            return Client(ltrace, driver, "")
        server = request.getfixturevalue("mysql" if kind == "mysql" else "postgres")
        shutil.copy(server.listener.certificate, ltrace.folder)
        return Client(ltrace, driver, server.listener.port if with_tls else server.path)

    return connect


def check_conversation(client, binds):
    slow = client.sleep(0.05)
    lines = slow, f"{BOUND}\t41\tIt's", "SELECT nonsense(1)", "SELECT 2", "SELECT 2"
    found = client.statements(lines)
    assert client.process.stdout.count("done:") == 1, client.process
    assert [each.get("failed", False) for each in found] == [False, False, True, False, False]
    assert {(each["name"], each["module"]) for each in found} == {("sql", client.server)}
    texts = [each["args"][0] for each in found]
    assert [texts[0], *texts[2:]] == [slow, *lines[2:]]
    assert found[0]["duration_ns"] >= 49e6 and found[0]["result"] == "ok"
    assert re.search("nonsense|SQLITE_ERROR|No database selected", found[2]["result"])
    if binds:
        assert re.sub(r"\$\d", "?", texts[1]) == BOUND
        assert [str(value) for value in found[1]["args"][1:]] == ["41", "It's"]
    else:
        assert re.fullmatch(r"SELECT 1 \+ '?41'?, lower\('It.'s'\)", texts[1])


@pytest.mark.parametrize("driver", DRIVERS)
def test_each_statement_once(fast_ltrace, connect, driver):
    check_conversation(connect(fast_ltrace, driver), DRIVERS[driver][1])


@pytest.mark.parametrize("driver", ["rb mysql2", "pl Pg", "php mysqli", "php pdo_sqlite"])
def test_on_breakpoints(plain_ltrace, connect, driver):
    check_conversation(connect(plain_ltrace, driver), DRIVERS[driver][1])


@pytest.mark.parametrize("driver", ["py pymysql", "php mysqli", "py asyncpg"])
def test_through_tls(fast_ltrace, connect, driver):
    check_conversation(connect(fast_ltrace, driver, with_tls=True), DRIVERS[driver][1])


@pytest.mark.sanitized
@pytest.mark.parametrize(
    "driver, text",
    [("py sqlite3", re.escape(BOUND)), ("py psycopg", "_pg3_0"), ("py asyncpg", "__asyncpg_.*")],
)
def test_prepared_before_the_attach(plain_ltrace, connect, driver, text):
    client = connect(plain_ltrace, driver)
    client.ask(f"{BOUND}\t1\ta")
    (found,) = client.statements([f"{BOUND}\t2\tb"])
    assert re.fullmatch(text, found["args"][0]) and found["args"][2] == "b"


@pytest.mark.sanitized
@pytest.mark.parametrize("driver", ["py MySQLdb", "py pymysql", "py pg8000"])
def test_long_texts_long_results_and_late_errors(fast_ltrace, connect, driver):
    client = connect(fast_ltrace, driver)
    long = f"SELECT length('{'x' * 300000}')"
    is_mysql = client.server == "mysql"
    numbers = "mysql.seq_1_to_3000" if is_mysql else "generate_series(1, 3000) AS seq"
    many = f"SELECT repeat('x', 200) FROM {numbers}"
    late = f"SELECT repeat('x', 200), (SELECT 1 UNION ALL SELECT 1 WHERE seq > 2900) FROM {numbers}"
    late = late.replace("1 WHERE", "1 FROM DUAL WHERE") if is_mysql else late
    client.ask("BEGIN")  # else pg8000 cannot fetch in parts
    found = client.statements([long, many, late, "ROLLBACK"])
    assert [each["args"][0] for each in found] == [long, many, late, "ROLLBACK"]
    assert [each.get("failed", False) for each in found] == [False, False, True, False]


@pytest.mark.parametrize("driver", ["py pymysql", "py psycopg2"])
def test_statement_that_is_still_running(plain_ltrace, connect, driver):
    client = connect(plain_ltrace, driver)
    run = client.ltrace.attach(client.process.pid, "--sql")
    client.ask("SELECT 1")
    client.process.send(client.sleep(30) + "\n")
    run.wait_for_trace("(30)")
    assert [call.result for call in run.detach().calls] == ['"ok"', None]


@pytest.mark.sanitized
def test_summary_narrowing_and_saving(ltrace, connect):
    client = connect(ltrace, "py sqlite3")
    lines = [client.sleep(0.05), "SELEC 1", *(f"SELECT {n} IN ({'1,' * n}2)" for n in range(5))]
    run = ltrace.attach(client.process.pid, "--sql", "--save", "saved", "-w", 3, log=False)
    client.ask(*lines)
    run.detach()

    def load(*options):
        return ltrace.run("--load", "saved", *options).stdout

    rows = {row["keys"]["statement"]: row["calls"] for row in objects(load("-c", "--format=json"))}
    assert rows == {"SELECT sleep(?)": 1, "SELEC ?": 1, "SELECT ? IN (?)": 5}
    assert re.search(r" 5 sql SELECT \? IN \(\?\) +\S*driver.py:\d+\n", load("--sql", "--by=line"))
    assert re.match(r'sql\("SELEC 1"\) += "SQLITE_ERROR"\n > _sqlite3', load("--failed"))
    assert load("--match=IN .1,1,2").count("sql(") == 1
    assert load("--max-calls=3").count("sql(") == 3
    assert 'sql("SELECT s"...)' in load("-s", 8, "--slower-than=40ms")
    assert re.search(r";sql;SELECT sleep\(\?\) \d{8}", load("--format=folded"))


@pytest.mark.parametrize("driver", ["py sqlite3", "php pdo_sqlite"])
def test_sqlite_prepares_again_inside_a_step(fast_ltrace, connect, driver):
    client = connect(fast_ltrace, driver)
    client.ask("CREATE TABLE t AS SELECT 'ab' AS a UNION SELECT 'ac'")
    like = "SELECT * FROM t WHERE a LIKE ?"
    found = client.statements([f"{like}\t%b", f"{like}\ta%"])
    assert [(each["args"], each["result"]) for each in found] == [
        ([like, "%b"], "ok"),
        ([like, "a%"], "ok"),
    ]


def test_sqlite_statement_that_began_before_the_attach(plain_ltrace):
    script = """if True:
        import sqlite3
        db = sqlite3.connect(":memory:")
        run = lambda: db.execute("SELECT 1 UNION SELECT 2 UNION SELECT 3")
        rows = run()
        input("ready")
        input((rows.fetchall(), run().fetchall(), "done"))"""
    process = plain_ltrace.spawn("/usr/bin/python3", "-uc", script)
    process.wait_for_output("ready")
    run = plain_ltrace.attach(process.pid, "--sql")
    process.send("\n")
    process.wait_for_output("done")
    assert [call.result for call in run.detach().calls] == ['"ok"']


def test_statement_that_hangs(plain_ltrace):
    script = """if True:
        import os, sqlite3, time
        db = sqlite3.connect(":memory:")
        db.create_function("hang", 0, lambda: (time.sleep(0.2), os._exit(0)))
        db.execute("SELECT hang()")"""
    plain_ltrace.run("--sql", "--save=trace", "/usr/bin/python3", "-c", script)
    table = plain_ltrace.run("--load=trace", "--by=line").stderr
    seconds = re.search(r"1 statement that had not ended; .* ([\d.]+) s: SELECT hang\(\)", table)
    assert seconds and float(seconds[1]) >= 0.19, table
    assert "only if -w N was given" in table


@pytest.mark.parametrize("question", ["--sql", "--waits"])
def test_open_call_has_its_time(plain_ltrace, question):
    script = """if True:
        import sqlite3, time
        db = sqlite3.connect(":memory:")
        db.create_function("hang", 0, lambda: (print("hangs"), time.sleep(60)))
        input("ready")
        db.execute("SELECT hang()")"""
    process = plain_ltrace.spawn("/usr/bin/python3", "-uc", script)
    process.wait_for_output("ready")
    run = plain_ltrace.attach(process.pid, question, "--slower-than=50ms")
    process.send("\n")
    process.wait_for_output("hangs")
    time.sleep(0.3)
    run.detach()
    seconds = re.search(r"(?:sql|nanosleep)\(.* <unfinished \.\.\.> <([\d.]+)>$", run.text, re.M)
    assert seconds and float(seconds[1]) > 0.05, run


def test_list_names_the_module_of_an_import(plain_ltrace):
    rows = plain_ltrace.run("--list", "--sql", "/usr/bin/python3").stdout
    assert re.search(r"->recv +libc\.so\.6 ", rows), rows


def test_no_statement_is_said(plain_ltrace):
    alone, followed = (plain_ltrace.run("--sql", "-c", *f, "true").stderr for f in ([], ["-f"]))
    assert "no statement was seen" in alone and "--tree" in alone
    assert "no statement was seen" in followed and "--tree" not in followed


def test_budget_leaves_out_whole_statements(plain_ltrace):
    script = """if True:
        import sqlite3, time
        db = sqlite3.connect(":memory:")
        many = "WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n) SELECT i FROM n"
        rows, end = db.execute(many), time.monotonic() + 0.5
        while time.monotonic() < end:
            next(rows)
        for i in range(25):
            time.sleep(0.1), next(rows), db.execute("SELECT ?", [i]).fetchall()"""
    options = "--sql", "--max-overhead=1%", "--engine=breakpoints", "--format=json"
    run = plain_ltrace.run(*options, "/usr/bin/python3", "-c", script, log=True)
    assert "and the statements that need it" in run.stderr
    first, *later = objects(run.text)
    assert first["args"][0].startswith("WITH")
    assert {each["args"][0] for each in later} == {"SELECT ?"}
    values = [each["args"][1] for each in later]
    assert values == sorted(set(values))


def packet(sequence, body):
    return struct.pack("<I", len(body))[:3] + bytes([sequence]) + body


TALKER = """
import os, socket, sys
file = os.open("file", os.O_WRONLY | os.O_CREAT)
for request, reply in eval(sys.argv[1]):
    ours, theirs = socket.socketpair()
    os.write(file, request)
    ours.send(request)
    os.write(theirs.fileno(), reply)
    ours.recv(1000)
"""


@pytest.mark.sanitized
def test_other_traffic_is_not_sql(ltrace):
    mysql, pg = packet(0, b"\3SELECT 1"), b"Q\0\0\0\x0dSELECT 1\0"
    http = b"POST /?q=SELECT+1 HTTP/1.1\r\nCookie: secret\r\n\r\n", b"HTTP/1.1 200 secret\r\n\r\n"
    talks = [http, (b"SELECT 1\r\n", b"+OK\r\n"), (mysql, mysql), (pg, pg), (pg, http[1][:12])]
    talks += [(mysql, packet(1, b"hello")), (packet(0, b"\3SELECT 2"), packet(1, bytes(7)))]
    ltrace.run("--sql", "--save", "saved", "/usr/bin/python3", "-Sc", TALKER, repr(talks))
    found = objects(ltrace.run("--load", "saved", "--format=json").stdout)
    assert [each["args"] for each in found] == [["SELECT 2"]]
    assert b"secret" not in (ltrace.folder / "saved").read_bytes()


@pytest.mark.sanitized
def test_libraries_that_do_not_block(ltrace, mysql, postgres):
    program = build.program("pipelines.c", flags="-lmariadb -lpq")
    run = ltrace.run("--sql", "--format=json", program, mysql.path, postgres.path, log=True)
    found = objects(run.text)
    assert [(each["args"], each["result"][:8]) for each in found] == [
        (["SELECT sleep(0.05)"], "ok"),
        (["SELECT 1; SELECT sleep(0.1)"], "ok"),
        (["SELECT pg_sleep(0.05)"], "ok"),
        (["SELECT 1 / $1", 0], "division"),
        (["SELECT 3"], "skipped "),
        (["SELECT $1::text", None], "ok"),
    ]
    assert all(each["duration_ns"] >= 49e6 for each in found[:3])


@pytest.mark.parametrize("flags", ["", "-Wl,--gc-sections -static"])
def test_sqlite_inside_the_program(ltrace, flags):
    text = """
    #include <sqlite3.h>
    int main(void) {
        sqlite3 *db;
        sqlite3_open(":memory:", &db);
        return !sqlite3_exec(db, "SELECT 1 UNION SELECT 2;SELECT 3;SELEC 4", 0, 0, 0);
    }"""
    program = build.program(build.source("inside.c", text), flags=f"{flags} -l:libsqlite3.a -lm")
    calls = ltrace.run("--sql", program, log=True).trace.calls
    assert [call.arguments for call in calls] == [
        '"SELECT 1 UNION SELECT 2;"',
        '"SELECT 3;"',
        '"SELEC 4"',
    ]
