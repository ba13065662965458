"""A shop that serves its pages from SQLite, with two of the usual mistakes."""

import sqlite3

db = sqlite3.connect(":memory:")
db.executescript("""
    CREATE TABLE users (id INTEGER PRIMARY KEY, name TEXT);
    CREATE TABLE orders (id INTEGER PRIMARY KEY, user INTEGER, total REAL, note TEXT);
    WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n LIMIT 20000)
        INSERT INTO orders SELECT i, i % 500, i % 97, 'order ' || i FROM n;
    INSERT INTO users SELECT DISTINCT user, 'user ' || user FROM orders;
""")


def search(word: str) -> list[object]:
    return db.execute("SELECT * FROM orders WHERE note LIKE ?", [f"%{word}"]).fetchall()


def user_name(user: int) -> object:
    return db.execute(f"SELECT name FROM users WHERE id = {user}").fetchone()[0]


def recent_orders() -> list[object]:
    rows = db.execute("SELECT user FROM orders ORDER BY id DESC LIMIT 400").fetchall()
    return [user_name(user) for (user,) in rows]


def revenue() -> object:
    return db.execute("SELECT sum(total) FROM orders").fetchone()[0]


def dashboard() -> object:
    return recent_orders(), revenue()


def serve(request: int) -> object:
    return dashboard() if request % 4 == 0 else search(str(1000 + request))


for request in range(400):
    serve(request)
