"""Lets several runs take turns of a few milliseconds, with the others stopped meanwhile.

A shared machine changes speed from second to second. Runs that take turns all meet the same
changes, so the ratio of their CPU times is several times steadier than that of whole runs.
"""

import os
import signal
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress

TURN_S = 0.025


def _signal_group(leader: int, number: signal.Signals) -> None:
    with suppress(ProcessLookupError):
        os.killpg(leader, number)


class Turns:
    """A run is a process group, led by `measure`, which SIGALRM tells that its time is up."""

    def __init__(self, limit_s: int) -> None:
        self._limit_s = limit_s
        self._lock = threading.Lock()
        self._waiting: list[int] = []
        self._turns_taken: Counter[int] = Counter()

    @contextmanager
    def taken_by(self, leader: int) -> Iterator[None]:
        with self._lock:
            _signal_group(leader, signal.SIGSTOP)
            self._waiting.append(leader)
        try:
            yield
        finally:
            with self._lock:
                self._waiting.remove(leader)

    def seconds_of(self, leader: int) -> float:
        return self._turns_taken[leader] * TURN_S

    def give_next(self) -> None:
        with self._lock:
            leader = self._waiting[0] if self._waiting else None
            if leader:
                self._waiting.append(self._waiting.pop(0))
                self._turns_taken[leader] += 1
                if self.seconds_of(leader) > self._limit_s:
                    with suppress(ProcessLookupError):
                        os.kill(leader, signal.SIGALRM)
                _signal_group(leader, signal.SIGCONT)
        time.sleep(TURN_S)
        with self._lock:
            if leader in self._waiting and len(self._waiting) > 1:
                _signal_group(leader, signal.SIGSTOP)

    def kill_all(self) -> None:
        with self._lock:
            for leader in self._waiting:
                _signal_group(leader, signal.SIGKILL)
