"""client.py SOCKET: connects at the first line of its input, and runs each line as a query."""

import sys

print("ready", flush=True)
cursor = None
for query in sys.stdin:
    import MySQLdb

    cursor = cursor or MySQLdb.connect(unix_socket=sys.argv[1], user="root").cursor()
    cursor.execute(query.strip())
    print("row", cursor.fetchone()[0], flush=True)
