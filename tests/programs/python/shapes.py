"""Allocates, or computes, under many shapes of stack, and prints what traceback says of each.

shapes.py heap|cpu
"""

import asyncio
import ctypes
import gc
import json
import marshal
import multiprocessing
import os
import sys
import threading
import time
import traceback
import zlib

BLOCK_BYTES = 1 << 20
DATA = os.urandom(1 << 16)


def compute():
    end = time.thread_time() + 0.02
    while time.thread_time() < end:
        zlib.compress(DATA)


def allocate():
    return bytes(BLOCK_BYTES)


work = {"heap": allocate, "cpu": compute}[sys.argv[1]]


def tell():
    frames = traceback.walk_stack(sys._getframe(1))
    stack = [[f.f_code.co_name, f.f_code.co_filename, line] for f, line in frames]
    os.write(1, json.dumps([os.getpid(), stack]).encode() + b"\n")


def mark():
    return work(), tell()


def recurse(depth):
    return recurse(depth - 1) if depth else mark()


def inner_generator():
    try:
        yield mark()
    except KeyError:
        yield mark()


def outer_generator():
    yield from inner_generator()


async def task():
    await asyncio.sleep(0)
    mark()


async def tasks():
    await asyncio.gather(task(), asyncio.to_thread(mark))


class Größe:
    def __init__(self):
        mark()

    @property
    def 值(self):
        return mark()

    def __del__(self):
        mark()


def through_libc():
    def compare(left, right):
        mark()
        return 0

    callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)
    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), ctypes.c_size_t(2), ctypes.c_size_t(4), callback)


def short_lived_code(from_file):
    """The code objects come at the same addresses, and differ in one thing each."""
    for name, file, gap in ("aa", "x", 1), ("bb", "x", 1), ("bb", "y", 1), ("bb", "y", 2):
        scope = {"mark": mark}
        code = compile(f"def {name}():" + "\n" * gap + "  mark()", f"/🐍 {file}.py", "exec")
        exec(marshal.loads(marshal.dumps(code)) if from_file else code, scope)
        del code
        scope[name]()
        scope.clear()
        gc.collect()


def far_lines():
    source = "def far():\n  x = [\n" + "    len(''),\n" * 300 + "\n" * 500 + "  ]\n  mark()\nfar()"
    exec(source, {"mark": mark})


def main():
    recurse(0)
    recurse(60)
    generator = outer_generator()
    next(generator)
    generator.throw(KeyError())
    asyncio.run(tasks())
    Größe().值
    sorted([1], key=lambda _: [mark() for _ in range(1)])
    through_libc()
    short_lived_code(from_file=False)
    short_lived_code(from_file=True)
    far_lines()
    thread = threading.Thread(target=mark)
    thread.start()
    thread.join()
    child = multiprocessing.get_context("fork").Process(target=mark)
    child.start()
    child.join()


main()
