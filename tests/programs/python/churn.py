"""Keeps frames, code and threads coming and going, and exits while daemon threads run."""

import asyncio
import os
import sys
import threading
import time


def descend(depth):
    return descend(depth - 1) + 1 if depth else 0


def numbers(depth):
    yield from numbers(depth - 1) if depth else range(3)


async def nap():
    await asyncio.sleep(0)


def churn(number):
    scope = {"descend": descend}
    exec(f"def f{number}(): return sorted([3, 200], key=descend)", scope)
    scope[f"f{number}"]()
    sum(numbers(20))
    try:
        descend(10**6)
    except RecursionError:
        pass


def churn_for_ever():
    while True:
        churn(0)


sys.setswitchinterval(1e-4)
number = 0
while time.process_time() < float(sys.argv[1]):
    number += 1
    churn(number)
    thread = threading.Thread(target=churn, args=(-number & 0xFFFF,))
    thread.start()
    thread.join()
    asyncio.run(nap())
    if number % 50 == 1:
        if not os.fork():
            churn(1)
            os._exit(0)
        assert os.wait()[1] == 0
for _ in range(3):
    threading.Thread(target=churn_for_ever, daemon=True).start()
