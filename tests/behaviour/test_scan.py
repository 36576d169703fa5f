"""The scan that leak checks and holders share: what it costs, and that it harms nothing."""

import platform

import pytest
from support import EMULATOR, LIBRARY, NO_TABLES, build, preloaded, run

pytestmark = pytest.mark.skipif(bool(EMULATOR), reason="needs ptrace, seccomp and /proc")
NO_LEAKS = "hprof: no leaks found"


def with_ptrace(has_ptrace):
    return [] if has_ptrace else [build("leak_checks/without-ptrace.c"), "refuse"]


@pytest.mark.parametrize("kernel", ["this-kernel", "old-kernel"])
def test_unused_address_space_is_neither_read_nor_asked_about(kernel):
    result = preloaded(build("scan/reservation.c"), kernel, HEAPCHECK="local")
    blocks, mebibytes_read, faults = map(int, result.stdout.split())
    assert blocks == 0 and mebibytes_read < 50 and faults < 20000, result.stderr


def test_a_vast_mapping_that_cannot_be_asked_about_gives_no_verdict():
    result = preloaded(build("scan/reservation.c"), "old-kernel", "not-dumpable", HEAPCHECK="local")
    assert result.stdout.startswith("-1 ") and "not dumpable" in result.stderr


def test_a_library_loaded_by_dlopen_survives_unreadable_pages():
    result = run(build("scan/loaded-late.c"), LIBRARY)
    assert result.returncode == 0, result.stderr


def test_a_guard_region_in_a_stack_without_unwind_tables_is_passed_over():
    program = build("leaks/guard-region.c", *NO_TABLES, name="guard-region-without-tables")
    result = preloaded(program, HEAPCHECK="normal")
    assert result.returncode == 0 and NO_LEAKS in result.stderr


@pytest.mark.skipif(platform.machine() != "x86_64", reason="elsewhere a rare call does fail")
@pytest.mark.parametrize("has_ptrace", [True, False])
def test_threads_that_change_calls_are_restarted_in_the_right_one(has_ptrace):
    result = preloaded(*with_ptrace(has_ptrace), build("scan/changing-calls.c"), HEAPCHECK="local")
    assert result.returncode == 0, result.stderr[-300:]


@pytest.mark.parametrize("has_ptrace", [True, False])
def test_a_program_execed_during_a_check_runs(has_ptrace):
    program = build("scan/exec-during-check.c")
    result = preloaded(*with_ptrace(has_ptrace), program, HEAPCHECK="local")
    assert result.returncode == 0, result.stderr[-300:]
