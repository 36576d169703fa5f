"""Where mmap fails, the program goes on, what is written is right, and a line says what is not."""

import re

import pprof_file
import pytest
from support import build, preloaded

WENT_WELL = 7
LEAKED_BYTES = 12345
LOST_PROFILE = r"^hprof: .*(no \w+ profile|a profile may be|cannot write|cannot start the heap)"
LOST_FRAMES = r"^hprof: .*stacks (may lack frames|will be incomplete)"
LOST_LEAK_CHECK = r"^hprof: no leak check of process \d+: Cannot allocate memory$"


def starve(folder, moment, spare_bytes, **settings):
    result = preloaded(build("process/starved.c"), moment, spare_bytes, cwd=folder, **settings)
    assert result.returncode == WENT_WELL, result.stderr
    assert "hprof: no leaks found" not in result.stderr
    return result.stderr


def starve_everything(folder, moment, spare_bytes):
    settings = dict(CPUPROFILE="cpu", CPUPROFILE_FREQUENCY=1000, HEAPPROFILE="heap")
    checks = dict(HEAPCHECK="normal", HEAP_CHECK_EXIT_STATUS=WENT_WELL)
    return starve(folder, moment, spare_bytes, **settings, **checks)


def is_final(path):
    return path.exists() and pprof_file.read(path).fact("reason") != "checkpoint"


def count(pattern, text):
    return len(re.findall(pattern, text, re.M))


@pytest.mark.parametrize("moment", ["start", "middle", "exit"])
def test_leak_check_without_memory_says_so_and_keeps_the_status(tmp_path, moment):
    assert count(LOST_LEAK_CHECK, starve(tmp_path, moment, 0, HEAPCHECK="normal")) == 1


@pytest.mark.parametrize("moment", ["start", "middle", "exit"])
@pytest.mark.parametrize("setting", ["CPUPROFILE", "HEAPPROFILE"])
def test_profile_without_memory_is_reported_and_leaves_no_final_file(tmp_path, setting, moment):
    stderr = starve(tmp_path, moment, 0, HEAPCHECK="off", **{setting: "profile"})
    # The forked child speaks for itself, and names its own file.
    own_lines = re.sub(r"^.*profile_\d+.*$", "", stderr, flags=re.M)
    assert count(LOST_PROFILE, own_lines) == 1, stderr
    assert not any(is_final(path) for path in tmp_path.iterdir() if "_" not in path.name)


@pytest.mark.parametrize("moment", ["start", "middle"])
@pytest.mark.parametrize("spare_kib", [64, 256, 1024, 2048, 4096, 16384])
def test_little_memory_gives_right_results_or_says_which_are_lost(tmp_path, moment, spare_kib):
    stderr = starve_everything(tmp_path, moment, spare_kib << 10)
    has_scan = f"hprof: leaked {LEAKED_BYTES} bytes in 1 blocks" in stderr
    assert has_scan != bool(count(LOST_LEAK_CHECK, stderr)), stderr

    if has_scan and "#0 leak" not in stderr:
        assert count(LOST_FRAMES, stderr), stderr

    cpu, heap = tmp_path / "cpu", tmp_path / "heap.0001.heap"
    assert (is_final(cpu) and is_final(heap)) or count(LOST_PROFILE, stderr), stderr
    if is_final(cpu):
        assert pprof_file.read(cpu).total("samples") > 0
    if is_final(heap) and has_scan:
        assert pprof_file.read(heap).total("leaked_space") == LEAKED_BYTES


def test_enough_memory_loses_nothing(tmp_path):
    stderr = starve_everything(tmp_path, "start", 1 << 30)
    assert count(LOST_PROFILE, stderr) == count(LOST_LEAK_CHECK, stderr) == 0
    for name in "cpu", "heap.0001.heap":
        assert "work" in pprof_file.read(tmp_path / name).names()


@pytest.mark.parametrize("spare_kib", [0, 100, 300, 1000, 3000])
@pytest.mark.parametrize("setting", ["CPUPROFILE", "HEAPPROFILE"])
def test_each_loss_at_start_gets_one_line(tmp_path, setting, spare_kib):
    stderr = starve(tmp_path, "start", spare_kib << 10, HEAPCHECK="off", **{setting: "profile"})
    assert count(LOST_PROFILE, stderr) <= 1 and count(LOST_FRAMES, stderr) <= 1, stderr
    assert spare_kib or len(stderr.splitlines()) == 1, stderr
