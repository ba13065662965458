"""queries.py DRIVER ADDRESS: makes as many queries as each line of its input says.

It works between them, so much that untraced it makes RATE a second, or as near as it can. For each
line it prints the elapsed time, and its own processor time, of one query and that work.
"""

import sys
import time
from importlib import import_module

RATE = 5000
name, address = sys.argv[1:]
driver = import_module(name)
if name == "sqlite3":
    db = driver.connect(":memory:")
elif name == "psycopg2":
    db = driver.connect(host=address, user="postgres")
    db.autocommit = True
else:
    db = driver.connect(unix_socket=address, user="root")
cursor = db.cursor()


def query(number):
    cursor.execute(f"SELECT {number % 50} + 1 AS id, 'a name' AS name")
    return cursor.fetchall()


def serve(count, work, action=query):
    start, own_start = time.perf_counter(), time.thread_time()
    for number in range(count):
        action(number)
        sum(range(work))
    return (time.perf_counter() - start) / count, (time.thread_time() - own_start) / count


bare = min(serve(500, 0)[0] for _ in range(5))
unit = min(serve(20, 10000, abs)[0] for _ in range(5)) / 10000
work = max(int((1 / RATE - bare) / unit), 0)
print("ready", flush=True)
for line in sys.stdin:
    print(*serve(int(line), work), flush=True)
