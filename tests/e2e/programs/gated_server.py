"""A debuginfod server that has nothing, and says so only once its folder has a file named open."""

import os
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        print("asked", flush=True)
        while not os.path.exists("open"):
            time.sleep(0.01)
        self.send_error(404)


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print("port", server.server_port, flush=True)
server.serve_forever()
