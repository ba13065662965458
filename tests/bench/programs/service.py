"""A WSGI application that spends a few milliseconds on a request, in SQLite, json and zlib."""

import json
import sqlite3
import zlib

database = sqlite3.connect(":memory:")
database.execute("CREATE TABLE orders (id INTEGER PRIMARY KEY, customer TEXT, total REAL)")
database.executemany(
    "INSERT INTO orders VALUES (?, ?, ?)", ((n, f"customer {n % 20}", n / 7) for n in range(10000))
)


def application(_environment, start_response):
    rows = database.execute("SELECT * FROM orders WHERE customer = ?", ["customer 7"])
    orders = [dict(zip(("id", "customer", "total"), row, strict=True)) for row in rows]
    body = zlib.compress(json.dumps(orders).encode())
    start_response("200 OK", [("Content-Length", str(len(body)))])
    return [body]
