"""driver.py DRIVER ADDRESS: runs each line of its input, a statement and its values between tabs.

A statement has "?" for each value. ADDRESS is a path, or a port on loopback that has TLS.
"""

import itertools
import re
import sys
import time
from importlib import import_module

name, address = sys.argv[1:]
driver = import_module(name)


def numbered(statement):
    numbers = itertools.count(1)
    return re.sub(r"\?", lambda _: f"${next(numbers)}", statement)


def through(cursor, mark="%s", **options):
    def run(statement, values):
        cursor.execute(statement.replace("?", mark), *([values] if values else []), **options)
        return cursor.fetchall() if name == "apsw" or cursor.description else None

    return run


def tls():
    context = import_module("ssl").create_default_context(cafile="certificate")
    return {"host": "127.0.0.1", "port": int(address), "ssl": context}


def asynchronous():
    wait = import_module("asyncio").new_event_loop().run_until_complete
    if name == "asyncpg":
        where = tls() if address.isdigit() else {"host": address}
        db = wait(driver.connect(user="postgres", **where))
        return lambda statement, values: wait(db.fetch(numbered(statement), *values))

    async def connect():
        return await (await driver.connect(unix_socket=address, user="root")).cursor()

    cursor = wait(connect())
    return lambda statement, values: wait(cursor.execute(statement.replace("?", "%s"), values))


def in_parts(db):
    """pg8000 fetches a hundred rows at a time, which it refuses to do with autocommit."""
    plain = through(db.cursor())
    flag = "in_transaction" if hasattr(db, "in_transaction") else "_in_transaction"

    def run(statement, values):
        db.autocommit = not getattr(db, flag)
        plain(statement, values)

    return run


def connect():
    if name in ("asyncpg", "aiomysql"):
        return asynchronous()
    if name in ("MySQLdb", "pymysql"):
        where = tls() if address.isdigit() else {"unix_socket": address}
        return through(driver.connect(user="root", **where).cursor())
    if name in ("sqlite3", "apsw"):
        db = driver.Connection(":memory:")
        define = db.createscalarfunction if name == "apsw" else None
        define("sleep", time.sleep) if define else db.create_function("sleep", 1, time.sleep)
        return through(db.cursor(), "?")
    if name == "pg8000":
        return in_parts(driver.connect(user="postgres", unix_sock=f"{address}/.s.PGSQL.5432"))
    db = driver.connect(user="postgres", host=address)
    db.autocommit = True
    return through(db.cursor(), **({"prepare": True} if name == "psycopg" else {}))


run = connect()
print("ready", flush=True)
for line in sys.stdin:
    statement, *values = line.rstrip("\n").split("\t")
    try:
        run(statement, [int(value) if value.isdigit() else value for value in values])
        print("done", flush=True)
    except Exception as error:
        print("done:", repr(error), flush=True)
