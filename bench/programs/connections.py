"""What one connection costs PostgreSQL, which forks for each. Prints the server's CPU time."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CONNECTIONS = 400
WARM_UP_CONNECTIONS = 10
NOBODY = 65534
SETTLE_S = 0.2


def start(folder: Path, environment: dict[str, str], *words: object) -> subprocess.Popen[bytes]:
    """PostgreSQL refuses to run as root."""
    user = None if os.getuid() else NOBODY
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    command = [str(programs / str(words[0])), *map(str, words[1:])]
    return subprocess.Popen(command, cwd=folder, env=environment, user=user, stdout=sys.stderr)


def cpu_s(pid: int) -> float:
    """With that of the children that have ended."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def connect(folder: Path, count: int) -> None:
    options = ["-h", folder, "-U", "bench", "-n", "-C", "-f", "query.sql", "-t", count]
    if start(folder, {}, "pgbench", *options, "postgres").wait():
        sys.exit("pgbench failed")
    time.sleep(SETTLE_S)


def measure(folder: Path) -> float:
    folder.chmod(0o777)
    (folder / "query.sql").write_text("select 1;\n")
    if start(folder, {}, "initdb", "--no-sync", "-A", "trust", "-U", "bench", "data").wait():
        sys.exit("initdb failed")
    # The server is the first process of a run of its own, and its user must reach the library.
    environment = {name: value for name, value in os.environ.items() if "_OWNER" not in name}
    if "libc.so" not in os.path.realpath(environment["LD_PRELOAD"]):
        environment["LD_PRELOAD"] = str(shutil.copy(environment["LD_PRELOAD"], folder))
    else:
        del environment["LD_PRELOAD"]
    options = ["-k", folder, "-c", "listen_addresses=", "-c", "autovacuum=off", "-F"]
    count = max(1, int(CONNECTIONS * float(os.environ.get("BENCH_SCALE", 1))))
    with start(folder, environment, "postgres", "-D", "data", *options) as server:
        try:
            while server.poll() is None and start(folder, {}, "pg_isready", "-h", folder).wait():
                time.sleep(SETTLE_S)
            connect(folder, WARM_UP_CONNECTIONS)
            before_s = cpu_s(server.pid)
            connect(folder, count)
            return (cpu_s(server.pid) - before_s) / count
        finally:
            server.send_signal(signal.SIGINT)


with tempfile.TemporaryDirectory() as name:
    print(json.dumps({"connection_s": measure(Path(name))}))
