"""The client and the judge of scripts/soak: keeps a model of what redis-server must hold."""

import argparse
import mmap
import os
import random
import re
import socket
import statistics
import struct
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

KEYS = 8000
BATCH_KEYS = 100
BATCH_PAUSE_SECONDS = 0.1
READINGS = 120
READINGS_PER_SAVE = 2
READINGS_PER_LINE = 6
TIMEOUT_SECONDS = 120
MIB = 1 << 20
PAGE_ENTRY = struct.Struct("Q")
PRESENT_BIT = 63
# The last quarter of the run may lie this far above the second.
GROWTH_FACTOR = 1.05
GROWTH_MIB = 1.0

Command = Sequence[bytes]
Model = dict[bytes, list[bytes]]
# The first letter of a key gives its type: how to write it, and how to read it.
WRITE = {b"s": b"SET", b"l": b"RPUSH", b"u": b"SADD"}
READ = {b"s": [b"MGET"], b"l": [b"LRANGE", b"0", b"-1"], b"u": [b"SMEMBERS"]}


class Reading(NamedTuple):
    """In MiB."""

    data: float
    rss: float
    tables: float


class Redis:
    def __init__(self, connection: socket.socket, pid: int) -> None:
        self.stream = connection.makefile("rwb")
        self.pid = pid

    def ask(self, *commands: Command) -> list[Any]:
        for command in commands:
            self.stream.write(b"*%d\r\n" % len(command))
            self.stream.writelines(b"$%d\r\n%s\r\n" % (len(word), word) for word in command)
        self.stream.flush()
        return [self.reply() for _ in commands]

    def reply(self) -> Any:
        line = self.stream.readline()
        kind, text = line[:1], line[1:-2]
        if kind == b"*":
            return [self.reply() for _ in range(int(text))]
        if kind == b"$":
            return None if int(text) < 0 else self.stream.read(int(text) + 2)[:-2]
        require(kind in (b"+", b":"), f"redis-server answered {line!r}")
        return text

    def info(self, name: str) -> str:
        lines = self.ask([b"INFO"])[0].decode().splitlines()
        return str(dict(line.split(":", 1) for line in lines if ":" in line)[name])

    def finish_saving(self) -> None:
        while self.info("rdb_bgsave_in_progress") == "1":
            time.sleep(BATCH_PAUSE_SECONDS)
        require(self.info("rdb_last_bgsave_status") == "ok", "a background save failed")

    def save(self) -> None:
        self.finish_saving()
        self.ask([b"BGSAVE"])


def require(condition: bool, complaint: str) -> None:
    if not condition:
        sys.exit(f"soak failed: {complaint}")


@contextmanager
def server(folder: Path, **settings: str) -> Iterator[Redis]:
    path = folder / "socket"
    command = ["redis-server", "--port", "0", "--unixsocket", str(path), "--save", ""]
    command += ["--logfile", "log"]
    with subprocess.Popen(command, cwd=folder, env={**os.environ, **settings}) as process:
        try:
            with socket.socket(socket.AF_UNIX) as connection:
                while connection.connect_ex(str(path)):
                    require(process.poll() is None, "redis-server did not start")
                    time.sleep(BATCH_PAUSE_SECONDS)
                connection.settimeout(TIMEOUT_SECONDS)
                redis = Redis(connection, process.pid)
                # Until its file is loaded, the server refuses other commands.
                while redis.info("loading") == "1":
                    time.sleep(BATCH_PAUSE_SECONDS)
                yield redis
        finally:
            process.terminate()
    require(process.returncode == 0, f"redis-server ended with {process.returncode}")


def random_value(key: bytes, dice: random.Random) -> list[bytes]:
    """Sizes are spread over the powers of two, to reach every kind of block."""
    if key.startswith(b"s"):
        return [dice.randbytes(int(2 ** dice.uniform(0, 18)))]
    count = int(2 ** dice.uniform(0, 6))
    return sorted({dice.randbytes(int(2 ** dice.uniform(0, 9))) for _ in range(count)})


def verify(redis: Redis, model: Model, keys: Sequence[bytes]) -> None:
    replies = redis.ask(*([READ[key[:1]][0], key, *READ[key[:1]][1:]] for key in keys))
    for key, reply in zip(keys, replies):
        value = sorted(reply) if key.startswith(b"u") else reply
        require(value == model[key], f"{key.decode()} is corrupt")


def verify_all(redis: Redis, model: Model) -> None:
    require(int(redis.ask([b"DBSIZE"])[0]) == len(model), "the number of keys is wrong")
    for key in model:
        verify(redis, model, [key])


def replace_batch(redis: Redis, model: Model, dice: random.Random) -> None:
    kinds = list(WRITE)
    keys = [kinds[n % len(kinds)] + b"%d" % n for n in dice.sample(range(KEYS), BATCH_KEYS)]
    verify(redis, model, [key for key in keys if key in model])
    model.update({key: random_value(key, dice) for key in keys})
    redis.ask([b"UNLINK", *keys], *([WRITE[key[:1]], key, *model[key]] for key in keys))


def own_mappings(process: Path, library: Path) -> list[tuple[int, int]]:
    """Nothing else tells hprof's tables from the heap, so this reads base/own_memory.c's list."""
    symbols = subprocess.check_output(["nm", "-S", library], text=True)
    ((offset, size),) = re.findall(r"^(\w+) (\w+) b mappings$", symbols, re.M)
    base = re.findall(rf"^(\w+)-.*/{library.name}$", (process / "maps").read_text(), re.M)[0]
    with open(process / "mem", "rb") as memory:
        table = os.pread(memory.fileno(), int(size, 16), int(base, 16) + int(offset, 16))
    return [(start, length) for start, length in struct.iter_unpack("QQ", table) if start]


def own_resident_pages(process: Path, library: Path) -> int:
    pages = 0
    with open(process / "pagemap", "rb") as pagemap:
        for start, length in own_mappings(process, library):
            first, count = start // mmap.PAGESIZE, length // mmap.PAGESIZE
            entries = os.pread(pagemap.fileno(), count * PAGE_ENTRY.size, first * PAGE_ENTRY.size)
            pages += sum(entry >> PRESENT_BIT for (entry,) in PAGE_ENTRY.iter_unpack(entries))
    return pages


def take_reading(redis: Redis, library: Path) -> Reading:
    process = Path(f"/proc/{redis.pid}")
    return Reading(
        data=int(redis.info("used_memory")) / MIB,
        rss=int((process / "statm").read_text().split()[1]) * mmap.PAGESIZE / MIB,
        tables=own_resident_pages(process, library) * mmap.PAGESIZE / MIB,
    )


def churn(redis: Redis, model: Model, seconds: float, library: Path) -> list[Reading]:
    dice, start, readings = random.Random(1), time.monotonic(), []
    print("minute  data MiB  RSS MiB  tables MiB")
    for number in range(1, READINGS + 1):
        while time.monotonic() < start + seconds * number / READINGS:
            replace_batch(redis, model, dice)
            time.sleep(BATCH_PAUSE_SECONDS)
        readings.append(take_reading(redis, library))
        if number % READINGS_PER_SAVE == 0:
            redis.save()
        if number % READINGS_PER_LINE == 0:
            minute = (time.monotonic() - start) / 60
            print("{:6.1f} {:9.1f} {:8.1f} {:11.2f}".format(minute, *readings[-1]), flush=True)
    redis.finish_saving()
    return readings


def require_level(name: str, series: list[float]) -> None:
    quarter = len(series) // 4
    early = statistics.median(series[quarter:][:quarter])
    late = statistics.median(series[-quarter:])
    print(f"{name}: {early:.2f} MiB in the second quarter, {late:.2f} MiB in the last")
    require(0 < late <= early * GROWTH_FACTOR + GROWTH_MIB, f"{name} did not level off")


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/soak")
    parser.add_argument("folder", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--minutes", type=float, default=20)
    options = parser.parse_args()
    folder: Path = options.folder
    model: Model = {}

    library = folder / "libhprof.so"
    with server(folder, LD_PRELOAD=str(library), CPUPROFILE="cpu", HEAPPROFILE="heap") as redis:
        readings = churn(redis, model, options.minutes * 60, library)
        verify_all(redis, model)
        commands, saves = redis.info("total_commands_processed"), redis.info("total_forks")
    print(f"{len(model)} keys are intact after {commands} commands and {saves} background saves")
    with server(folder) as redis:
        verify_all(redis, model)
    print("The last save holds the same data")

    for profile in folder / "cpu", max(folder.glob("heap.*.heap")):
        report = subprocess.run([folder / "hprof", "--text", profile], capture_output=True)
        require(b"processCommand" in report.stdout, f"{profile.name} lacks the server's work")
    require_level("RSS", [reading.rss for reading in readings])
    require_level("tables", [reading.tables for reading in readings])
    print("soak passed")


if __name__ == "__main__":
    main()
