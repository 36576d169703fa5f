"""Frames that need every register are crossed without another library, and harm nothing."""

import os

import pprof_file
import pytest
from support import EMULATOR, LIBRARY, build, preloaded, run

pytestmark = pytest.mark.skipif(bool(EMULATOR), reason="needs real timers and faults")


def test_samples_in_plt_stubs_have_whole_stacks(tmp_path):
    program = build("stack/plt_loop.c", "-fno-builtin")
    result = preloaded(
        program, cwd=tmp_path, CPUPROFILE="cpu", CPUPROFILE_FREQUENCY=4000, HEAPPROFILE="heap"
    )
    assert result.returncode == 0, result.stderr
    profile = pprof_file.read(tmp_path / "cpu")
    # A sample or two may fall in a _fini, which has no unwind rules.
    assert profile.cum("[truncated]") < 0.002 * profile.total("cpu")
    leaves = [sample.frames[0] for sample in profile.samples if "[truncated]" in sample.names]
    assert [leaf for leaf in leaves if leaf.mapping and leaf.mapping.path == str(program)] == []
    assert profile.cum("main") > 0.9 * profile.total("cpu")


def test_profilers_load_no_unwinding_library(tmp_path):
    result = preloaded("cat", "/proc/self/maps", cwd=tmp_path, CPUPROFILE="cpu", HEAPPROFILE="heap")
    assert "libhprof" in result.stdout
    assert "libunwind" not in result.stdout


def test_leak_scan_survives_a_fault_after_unwinding(tmp_path):
    result = preloaded(build("stack/short_file.c"), cwd=tmp_path, HEAPPROFILE="heap")
    assert result.returncode == 0, result.stderr


def test_leak_scan_survives_a_fault_when_loaded_by_dlopen(tmp_path):
    result = run(build("stack/short_file.c"), LIBRARY, cwd=tmp_path)
    assert result.returncode == 0, result.stderr


def test_a_fiber_may_outlive_the_stack_that_its_tables_lead_to(tmp_path):
    settings = {"HEAPPROFILE": "heap", "HEAP_PROFILE_SAMPLE_INTERVAL": 1, "HEAPCHECK": "off"}
    # On one CPU both threads take the same unwind cache.
    command = ["taskset", "--cpu-list", min(os.sched_getaffinity(0)), build("stack/orphan_fiber.c")]
    assert preloaded(*command, cwd=tmp_path, **settings).returncode == 0
