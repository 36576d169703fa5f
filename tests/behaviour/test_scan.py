"""The scan that leak checks and holders share: what it costs, and that it harms nothing."""

import os
import platform
import re
from select import select
from subprocess import PIPE, Popen

import pytest
from support import EMULATOR, LIBRARY, NO_TABLES, TOOL, build, environment, preloaded, run

pytestmark = pytest.mark.skipif(bool(EMULATOR), reason="needs ptrace, seccomp and /proc")
NO_LEAKS = "hprof: no leaks found"


def with_ptrace(has_ptrace):
    return [] if has_ptrace else [build("leak_checks/without-ptrace.c"), "refuse"]


@pytest.mark.parametrize("kernel", ["this-kernel", "old-kernel"])
def test_unused_address_space_is_neither_read_nor_asked_about(kernel):
    result = preloaded(build("scan/reservation.c"), kernel, HEAPCHECK="local")
    blocks, mebibytes_read, faults = map(int, result.stdout.split())
    assert blocks == 0 and mebibytes_read < 50 and faults < 20000, result.stderr


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the call's number is lost there")
@pytest.mark.parametrize("stopper, frequency", [("scan", 100), ("scan", 4000), ("signal", 4000)])
def test_samples_do_not_end_the_sleeps_of_stopped_threads(tmp_path, stopper, frequency):
    settings = {"HEAPCHECK": "local", "CPUPROFILE": "cpu", "CPUPROFILE_FREQUENCY": frequency}
    result = preloaded(build("scan/sleepers.c"), stopper, cwd=tmp_path, **settings)
    # Unguarded, 12 to 120 of these 6,400 stops end a sleep. One of a starting thread still can.
    assert result.returncode == 0 and int(result.stdout.split()[0]) <= 5, result.stderr


def test_a_vast_mapping_that_cannot_be_asked_about_gives_no_verdict():
    result = preloaded(build("scan/reservation.c"), "old-kernel", "not-dumpable", HEAPCHECK="local")
    assert result.stdout.startswith("-1 ") and "not dumpable" in result.stderr


def test_unreadable_pages_are_survived_with_every_signal_blocked():
    result = preloaded(build("scan/loaded-late.c"), LIBRARY)
    assert result.returncode == 0, result.stderr


def test_a_library_loaded_by_dlopen_gives_no_verdict():
    result = run(build("scan/loaded-late.c"), LIBRARY)
    assert result.returncode == 1 and "not its malloc" in result.stderr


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


def verdicts(text):
    return re.findall(r"hprof: (leaked \d+|no leak)", text)


def test_a_clean_child_is_silent_and_reads_none_of_its_parents_pages(tmp_path):
    result = preloaded(build("scan/child.c"), 0, HEAPPROFILE=tmp_path / "heap")
    assert verdicts(result.stderr) == ["leaked 456"], result.stderr
    assert int(result.stdout) < 2500  # the shared memory alone would take 4,096 faults


@pytest.mark.parametrize("family", [[], ["grandchild"]])
@pytest.mark.parametrize("size", [24, 3000000])
def test_a_child_reports_its_own_leak_alone(size, family, tmp_path):
    result = preloaded(build("scan/child.c"), size, *family, HEAPPROFILE=tmp_path / "heap")
    assert verdicts(result.stderr) == [f"leaked {size}", "leaked 456"], result.stderr


@pytest.mark.parametrize("has_ptrace", [True, False])
def test_a_snapshot_sees_the_memory_that_a_fork_leaves_out(has_ptrace):
    program = build("scan/snapshot.c")
    result = preloaded(*with_ptrace(has_ptrace), program, "itself", HEAPCHECK="local")
    assert (result.returncode, verdicts(result.stderr)) == (0, ["leaked 77"]), result.stderr


def test_a_process_goes_on_while_it_is_checked(tmp_path):
    gate, slow_tool = tmp_path / "gate", tmp_path / "slow-tool"
    os.mkfifo(gate)
    slow_tool.write_text(f"#!/bin/sh\nread line < '{gate}'\n")
    slow_tool.chmod(0o755)
    settings = environment(LD_PRELOAD=LIBRARY, HEAPCHECK="local", PPROF_PATH=slow_tool)
    with Popen([build("scan/snapshot.c")], env=settings, stdin=PIPE, stdout=PIPE) as server:

        def answers():
            os.write(server.stdin.fileno(), b"x")
            return select([server.stdout], [], [], 30)[0] and os.read(server.stdout.fileno(), 1)

        assert answers()
        with Popen([TOOL, "dump", "--leaks", str(server.pid)], stderr=PIPE, text=True) as check:
            with open(gate, "w"):  # opens once the check has come to naming the frames
                assert answers()
            assert verdicts(check.stderr.read()) == ["leaked 77"]
    assert (check.returncode, server.returncode) == (1, 0)
