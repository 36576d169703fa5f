"""Runs one workload under one setup, in an empty folder and a clean environment."""

import hashlib
import json
import os
import signal
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path

from .setups import GLIBC, BenchError, Setup
from .turns import Turns
from .workloads import REDIS_SOCKET, Workload

PROGRAMS = Path(__file__).resolve().parents[1] / "programs"
REDIS_REQUESTS = 60_000
REDIS_TESTS = "set,get,lpush,sadd,hset,zadd,lpop,spop"
POLL_S = 0.01
NO_LIMIT = 0


@dataclass
class Run:
    status: int
    timed_out: bool
    wall_s: float
    cpu_s: float
    peak_bytes: int
    output_hash: str = ""
    figures: dict[str, float] = field(default_factory=dict)
    error: str = ""


class Runner:
    def __init__(self, build: Path, scratch: Path, scale: float, limit_s: int) -> None:
        self.build = build
        self.scratch = scratch
        self.scale = scale
        self.limit_s = limit_s
        self._preloads: dict[str, Path] = {}
        self._environment = {"PATH": os.environ["PATH"], "LC_ALL": "C"}

    def verify(self, setup: Setup) -> None:
        """Raises unless the setup's library serves malloc and its profiler or checker is on."""
        with tempfile.TemporaryDirectory(dir=self.scratch) as name:
            folder = Path(name)
            run = self._launch(Workload("probe", ("{build}/bench/probe",)), setup, folder)
            stderr = _text(folder / "stderr")
            if run.status not in setup.good_statuses:
                raise BenchError(f"{setup.name}: a program ends with status {run.status}\n{stderr}")
            definition, heap = _text(folder / "stdout").splitlines()[-2:]
            if Path(definition).resolve() != setup.path():
                raise BenchError(
                    f"{setup.name}: {setup.library} does not serve malloc; {definition} does\n"
                    + stderr
                )
            if heap == "libc" and setup.path() != GLIBC.path() and not setup.wraps_libc:
                raise BenchError(f"{setup.name}: {setup.library} passes allocations on to libc")
            if setup.prints not in stderr or not all(any(folder.glob(p)) for p in setup.writes):
                raise BenchError(f"{setup.name}: {setup.variables} gave no report\n{stderr}")

    def run_in_turns(self, workload: Workload, setups: list[Setup]) -> list[Run]:
        turns = Turns(self.limit_s)
        with ThreadPoolExecutor(len(setups)) as pool:
            runs = [pool.submit(self.run, workload, setup, turns) for setup in setups]
            try:
                while not all(run.done() for run in runs):
                    turns.give_next()
            finally:
                turns.kill_all()
            return [run.result() for run in runs]

    def run(self, workload: Workload, setup: Setup, turns: Turns | None = None) -> Run:
        with tempfile.TemporaryDirectory(dir=self.scratch) as name:
            folder = Path(name)
            run = self._launch(workload, setup, folder, turns)
            if run.timed_out:
                return run
            if run.status not in setup.good_statuses:
                run.error = f"status {run.status}: {_text(folder / 'stderr').strip()[-300:]}"
            elif workload.prints_figures:
                run.figures = json.loads(_text(folder / "stdout"))
            elif not workload.is_redis:
                run.output_hash = hashlib.sha256((folder / "stdout").read_bytes()).hexdigest()
            return run

    def _preload(self, setup: Setup) -> Path:
        """A link to the library, because LD_PRELOAD cannot hold a path with a space."""
        if setup.name not in self._preloads:
            link = self.scratch / f"library-{len(self._preloads)}.so"
            link.symlink_to(setup.path())
            self._preloads[setup.name] = link
        return self._preloads[setup.name]

    def _command(self, workload: Workload, setup: Setup, limit_s: int) -> list[str]:
        preload = str(self._preload(setup))
        scale = self.scale * workload.scale
        variables = {"LD_PRELOAD": preload, "BENCH_SCALE": str(scale)}
        variables |= workload.variables | setup.variables
        places = {"build": self.build, "programs": PROGRAMS, "scale": scale}
        repeats = max(1, int(workload.repeats * scale)) if workload.repeats > 1 else 1
        program, *arguments = (word.format(**places) for word in workload.command)
        return [
            *(str(self.build / "bench" / "measure"), "result", str(limit_s), str(repeats)),
            *(f"{name}={value}" for name, value in variables.items()),
            *(setup.python if program == "python3" else [program]),
            *arguments,
        ]

    def _launch(
        self, workload: Workload, setup: Setup, folder: Path, turns: Turns | None = None
    ) -> Run:
        with open(folder / "stdout", "wb") as stdout, open(folder / "stderr", "wb") as stderr:
            process = subprocess.Popen(
                self._command(workload, setup, NO_LIMIT if turns else self.limit_s),
                cwd=folder,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                # When the driver dies, the kernel hangs up on a stopped group of its session.
                process_group=0,
            )
        try:
            with turns.taken_by(process.pid) if turns else nullcontext():
                client_error = self._drive_redis(process, folder, workload)
                process.wait()
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        run = Run(**json.loads(_text(folder / "result")))
        if turns:
            run.wall_s = turns.seconds_of(process.pid)
        if not run.timed_out:
            run.error = client_error
        return run

    def _drive_redis(
        self, server: subprocess.Popen[bytes], folder: Path, workload: Workload
    ) -> str:
        """Loads the server, if it is one, and shuts it down. Returns the client's error, if any."""
        if not workload.is_redis:
            return ""
        while not (folder / REDIS_SOCKET).exists():
            if server.poll() is not None:
                return "the server did not start"
            time.sleep(POLL_S)

        def client(program: str, *arguments: str) -> subprocess.CompletedProcess[str]:
            command = [program, "-s", REDIS_SOCKET, *arguments]
            return subprocess.run(
                command, cwd=folder, env=self._environment, capture_output=True, text=True
            )

        requests = str(max(1, int(REDIS_REQUESTS * self.scale * workload.scale)))
        options = ["-q", "-c", "8", "-P", "64", "-d", "100", "-r", "1000000", "-t", REDIS_TESTS]
        load = client("redis-benchmark", "-n", requests, *options)
        client("redis-cli", "shutdown", "nosave")
        return f"redis-benchmark failed: {load.stderr.strip()}" if load.returncode else ""


def _text(path: Path) -> str:
    return path.read_text(errors="replace")
