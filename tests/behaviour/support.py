"""Builds test programs and runs them under the library."""

import fcntl
import os
import shlex
import signal
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("HPROF_BUILD", ROOT / "build")).absolute()
LIBRARY = BUILD / "libhprof.so"
TOOL = BUILD / "hprof"
PROGRAMS = ROOT / "tests" / "programs"

# For a cross build: the compilers, and the emulator that runs what they make.
CC = os.environ.get("HPROF_TEST_CC", "gcc")
CXX = os.environ.get("HPROF_TEST_CXX", "g++")
EMULATOR = shlex.split(os.environ.get("HPROF_TEST_EMULATOR", ""))

NO_TABLES = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]

_SETTINGS = ("LD_PRELOAD", "CPUPROFILE", "HEAP", "HPROF_", "TCMALLOC_", "DEBUGINFOD_")

# Followed by the process's CPU seconds to reach, and by a command.
WORK_THEN_EXEC = ["perl", "-e", "$s = shift; 1 until (times)[0] + (times)[1] > $s; exec @ARGV"]

needs_root = pytest.mark.skipif(os.getuid() != 0, reason="only root can change users")


def build(source, *flags, name=None):
    """Compiles tests/programs/SOURCE unless that is done. Variants need a name each."""
    source = PROGRAMS / source
    output = BUILD / "programs" / source.parent.name / (name or source.stem)
    inputs = [source, *source.parent.glob("*.h"), *(ROOT / "include").rglob("*.h")]
    output.parent.mkdir(parents=True, exist_ok=True)
    compiler = [CXX, "-std=c++17"] if source.suffix == ".cc" else [CC]
    command = [*compiler, "-O2", "-g", "-pthread", "-Wall", "-Werror", f"-I{ROOT / 'include'}"]
    # Tests run in parallel, and another may want the same program.
    with open(f"{output}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not output.exists() or any(p.stat().st_mtime >= output.stat().st_mtime for p in inputs):
            subprocess.run([*command, source, "-o", output, *flags, "-ldl", "-lm"], check=True)
    return output


def environment(**settings):
    """The caller's environment, without any hprof settings but these."""
    clean = {key: value for key, value in os.environ.items() if not key.startswith(_SETTINGS)}
    return {**clean, "LC_ALL": "C", **{key: str(value) for key, value in settings.items()}}


def run(*command, cwd=None, stdin="", timeout=120, **settings):
    """Runs a command to its end. A timeout ends its whole process group."""
    with subprocess.Popen(
        [str(word) for word in command],
        cwd=cwd,
        env=environment(**settings),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
        start_new_session=True,
    ) as process:
        try:
            stdout, stderr = process.communicate(stdin, timeout)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            raise
    return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)


def preloaded(*command, **options):
    """Like run, with the library preloaded."""
    if EMULATOR:
        return run(*EMULATOR, "-E", f"LD_PRELOAD={LIBRARY}", *command, **options)
    return run(*command, LD_PRELOAD=LIBRARY, **options)


def hprof(*arguments, **options):
    """Runs the report tool."""
    return run(TOOL, *arguments, **options)
