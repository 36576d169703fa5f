"""footprint.py SHAPE: the memory shapes that need a real program. Prints the resident size."""

import json
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

THREADS = 300
REDIS_KEYS = 1_500_000
IDLE_S = 5


def resident_bytes(pid: int) -> int:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")


def python_threads() -> int:
    """Each handles one request, and then waits for the next."""
    served, never = threading.Semaphore(0), threading.Event()

    def serve() -> None:
        json.loads(json.dumps([{"id": n, "body": "x" * (n * 131 % 9000)} for n in range(150)]))
        served.release()
        never.wait()

    for _ in range(THREADS):
        threading.Thread(target=serve, daemon=True).start()
        served.acquire()
    return resident_bytes(os.getpid())


def ask_redis(*words: object) -> None:
    command = ["redis-cli", "-e", "-s", "socket", *map(str, words)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def redis_flushed() -> int:
    options = ["--port", "0", "--unixsocket", "socket", "--enable-debug-command", "yes"]
    with subprocess.Popen(["redis-server", "--save", "", *options], stdout=sys.stderr) as server:
        try:
            while server.poll() is None and not Path("socket").exists():
                time.sleep(0.1)
            for _ in range(2):
                ask_redis("debug", "populate", REDIS_KEYS, "key", 150)
                ask_redis("flushall", "sync")
            time.sleep(IDLE_S)
            ask_redis("ping")
            return resident_bytes(server.pid)
        finally:
            server.terminate()


SHAPES = {"python-threads": python_threads, "redis-flushed": redis_flushed}
print(json.dumps({"resident_bytes": SHAPES[sys.argv[1]]()}))
