"""Waits for as many milliseconds as the query says, and answers with its process id."""

import os
import time


def load_orders(milliseconds):
    if milliseconds:
        time.sleep(milliseconds / 1000)  # slow


def application(environment, start_response):
    load_orders(int(environment["QUERY_STRING"]))
    start_response("200 OK", [])
    return [f"worker {os.getpid()}".encode()]
