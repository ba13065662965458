"""Calls getppid while one word of its own frames or code is wrong, and puts that right again."""

import ctypes
import random
import sys

helper = ctypes.PyDLL(sys.argv[1])
helper.call_damaged.argtypes = [ctypes.c_uint64] * 2


def damage():
    frame = sys._getframe()
    data = ctypes.c_uint64.from_address(id(frame) + 24).value
    code = damage.__code__
    objects = [data, id(code), id(code.co_filename), id(code.co_name), id(code.co_linetable)]
    for start in objects:
        for offset in range(0, 192 if start == id(code) else 40 if start != data else 72, 8):
            for value in (0, 8, data, id(code), 2**64 - 1, 2**47 - 8, random.getrandbits(46)):
                helper.call_damaged(start + offset, value)


damage()
print("unharmed")
