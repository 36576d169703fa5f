"""Starting, dumping and stopping the heap profiler from code."""

import pprof_file
import pytest
from support import build, preloaded

THREADS = 3
BLOCK_BYTES = 48
FROM_START = {"HEAPPROFILE": "heap", "HEAPCHECK": "off"}
EXACT = {**FROM_START, "HEAP_PROFILE_SAMPLE_INTERVAL": 1}


def controlled(folder, *arguments, **settings):
    # Lazy binding alone would overflow the tiny stack.
    program = build("heap/controlled.c", "-Wl,-z,now")
    result = preloaded(program, *arguments, cwd=folder, **settings)
    assert (result.returncode, result.stderr) == (0, "")


def dumps(folder, pattern="heap.*.heap"):
    return [pprof_file.read(path) for path in sorted(folder.glob(pattern))]


def reasons(folder):
    return [dump.fact("reason") for dump in dumps(folder)]


def test_each_run_counts_only_its_own_blocks(tmp_path):
    controlled(tmp_path, "restart", 2)
    one, two = dumps(tmp_path, "*.0001.heap")
    assert (one.total("alloc_space"), one.total("inuse_space")) == (200, 200)
    assert (two.total("alloc_space"), two.total("inuse_space")) == (400, 400)
    assert two.fact("reason") == "my reason"


@pytest.mark.parametrize("settings", [FROM_START, EXACT])
def test_restarts_under_busy_threads_leave_nothing_in_use(tmp_path, settings):
    controlled(tmp_path, "restart_busy", 30, **settings)
    assert dumps(tmp_path)[-1].flat("allocate", "inuse_space") == 0


def test_a_fork_during_other_threads_dumps_gives_a_child_that_can_dump(tmp_path):
    controlled(tmp_path, "fork_busy", 15, HEAP_PROFILE_ALLOCATION_INTERVAL="512k", **EXACT)
    children = dumps(tmp_path, "heap_*.0001.heap")
    assert [child.total("alloc_space") for child in children] == [7] * 15


def test_signal_handlers_dump_whatever_they_interrupt(tmp_path):
    controlled(tmp_path, "dump_from_signals", 30, HEAP_PROFILE_ALLOCATION_INTERVAL="512k", **EXACT)
    assert reasons(tmp_path).count("handler") == 30
    for dump in dumps(tmp_path):
        assert dump.flat("allocate", "inuse_space") <= (THREADS + 1) * BLOCK_BYTES


@pytest.mark.parametrize("settings", [FROM_START, EXACT])
def test_signal_handlers_stop_the_profiler_whatever_they_interrupt(tmp_path, settings):
    controlled(tmp_path, "stop_from_signals", 30, **settings)
    assert dumps(tmp_path)[-1].fact("reason") == "exit"


def test_dumps_fit_a_stack_of_2_kib(tmp_path):
    controlled(tmp_path, "tiny_stack", 2048, HEAP_PROFILE_ALLOCATION_INTERVAL="1M", **FROM_START)
    assert reasons(tmp_path) == ["interval", "fiber", "exit"]


def test_a_dump_is_no_cancellation_point(tmp_path):
    controlled(tmp_path, "cancelled", HEAP_PROFILE_ALLOCATION_INTERVAL="1M", **FROM_START)
    assert reasons(tmp_path) == ["interval", "cancelled", "exit"]
