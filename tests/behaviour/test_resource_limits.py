"""Under limits on data, address space and locked memory, a program gets about what glibc gives it,
and its profiles too."""

import os
import resource
import signal
from pathlib import Path

import pprof_file
import pytest
from support import LIBRARY, build, run

MIB = 1 << 20
BOTH = {"CPUPROFILE": "cpu.prof", "HEAPPROFILE": "heap"}
MODES = {"off": {}, "on": BOTH, "checked": {**BOTH, "HEAPCHECK": "normal"}}
# Root's right to lock any amount would hide the limit.
NO_RIGHT_TO_LOCK = ["setpriv", "--bounding-set=-ipc_lock"] if os.geteuid() == 0 else []

pytestmark = pytest.mark.parametrize("mode", MODES)


def limited(what, limit, mode, folder, launcher=()):
    """The library and its settings arrive only under the limit."""
    settings = [f"{key}={value}" for key, value in {"LD_PRELOAD": LIBRARY, **MODES[mode]}.items()]
    program = build("confined/limited.c")
    return run(*launcher, "prlimit", limit, "env", *settings, program, what, cwd=folder)


def printed_bytes(result, mode, folder):
    assert result.returncode == 0, result.stderr
    if mode == "off":
        assert result.stderr == ""
    else:
        assert pprof_file.read(folder / "cpu.prof").cum("compute", "cpu") > 0
        assert pprof_file.read(max(folder.glob("heap.*.heap"))).cum("take", "alloc_space") > 0
    if mode == "checked":
        assert result.stderr.endswith("hprof: no leaks found\n")
    return int(result.stdout) * 1024


def needs_hard_limit(which, least):
    if 0 <= resource.getrlimit(which)[1] < least:
        pytest.skip("the hard limit is too low")


@pytest.mark.parametrize(
    "what, limit",
    [("fill", f"--data={256 * MIB}"), ("fill", f"--as={256 * MIB}"), ("squeeze", "--core=0")],
    ids=["data", "address-space", "own-data"],
)
def test_most_of_a_limit_is_the_programs(what, limit, mode, tmp_path):
    got = printed_bytes(limited(what, limit, mode, tmp_path), mode, tmp_path)
    assert 200 * MIB <= got < 256 * MIB


def test_all_memory_can_be_locked_under_the_usual_limit(mode, tmp_path):
    needs_hard_limit(resource.RLIMIT_MEMLOCK, 8 * MIB)
    result = limited("lock", f"--memlock={8 * MIB}", mode, tmp_path, NO_RIGHT_TO_LOCK)
    assert printed_bytes(result, mode, tmp_path) > MIB


def test_locking_makes_little_resident(mode, tmp_path):
    result = limited("lock", "--core=0", mode, tmp_path)
    assert MIB < printed_bytes(result, mode, tmp_path) < 24 * MIB


def test_a_core_file_is_as_small_as_the_heap_allows(mode, tmp_path):
    if not Path("/proc/sys/kernel/core_pattern").read_text().startswith("core"):
        pytest.skip("core files do not go to the current folder")
    needs_hard_limit(resource.RLIMIT_CORE, 64 * MIB)
    assert limited("abort", f"--core={64 * MIB}", mode, tmp_path).returncode == -signal.SIGABRT
    (core,) = tmp_path.glob("core*")
    length = core.stat().st_size
    core.unlink()
    assert MIB < length < 32 * MIB
