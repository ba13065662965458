"""Passes its own backtrace to rmdir, from many kinds of frame."""

import asyncio
import contextlib
import os
import sys
import threading
import traceback


def describe(frame):
    frames = traceback.walk_stack(frame)
    return "/no/" + "|".join(f"{f.f_code.co_name} {f.f_code.co_filename} {n}" for f, n in frames)


def mark():
    with contextlib.suppress(OSError):
        os.rmdir(describe(sys._getframe()))


def generate():
    yield mark()
    yield from (mark() for _ in range(2))


async def wait():
    await asyncio.sleep(0)
    mark()


async def serve():
    await asyncio.gather(wait(), wait())


class Größe:
    def __init__(self):
        mark()

    def __del__(self):
        mark()


def recurse(depth):
    return recurse(depth - 1) if depth else sorted([1], key=lambda _: mark())


def burn(done):
    while not done.is_set():
        sum(range(100))


mark()
list(generate())
asyncio.run(serve())
for _ in range(20):  # long enough for the instructions to be specialized
    Größe()
recurse(20)

done = threading.Event()
threads = [threading.Thread(target=recurse, args=(depth,)) for depth in range(4)]
for thread in [threading.Thread(target=burn, args=(done,)), *threads]:
    thread.start()
for thread in threads:
    thread.join()
done.set()

# Each of these takes the addresses of the one before.
for number in range(30):
    exec(compile("\n" * number + "mark()", "same", "exec"))
    exec(compile("mark()", f"made-{number:02}", "exec"))
exec(compile("x = 1\n" * 3000 + "\n" * 300 + "mark()", "日本語.py", "exec"))

if not os.fork():
    mark()
    os._exit(0)
os.wait()
