"""Reports and gates on a run of many files: what adds up, and what is missing."""

import os
import signal
import subprocess

import pytest
from made_profile import write_cpu
from support import LIBRARY, build, environment, hprof, preloaded

EXACT = {
    "HEAPPROFILE": "heap",
    "HEAPPROFILESIGNAL": int(signal.SIGUSR1),
    "HEAP_PROFILE_SAMPLE_INTERVAL": 1,
}
CONTINUOUS = {"HPROF_INTERVAL": "1h"}


def live(folder, steps, **settings):
    preloaded(build("report/steps.c"), *steps.split(), cwd=folder, **EXACT, **settings)


def gate(folder, flag, budget, *rest):
    result = hprof(flag, f"--threshold={budget}", *(rest or ["heap"]), cwd=folder)
    return result.returncode, result.stderr


@pytest.mark.parametrize("settings", [{}, CONTINUOUS])
@pytest.mark.parametrize("flag, megabytes", [("--alloc_space", 22), ("--peak_space", 20)])
def test_a_gate_judges_the_whole_run(tmp_path, settings, flag, megabytes):
    live(tmp_path, "small dump big dump small", **settings)
    assert gate(tmp_path, flag, f"{megabytes + 0.5}MB")[0] == 0
    assert gate(tmp_path, flag, f"{megabytes - 0.5}MB")[0] == 1


@pytest.mark.parametrize("settings", [{}, CONTINUOUS])
def test_a_gate_leaves_out_earlier_runs_whose_dumps_were_kept(tmp_path, settings):
    for steps in "big dump big", "small dump small":
        live(tmp_path, steps, HEAP_PROFILE_CLEANUP=0, **settings)
    assert gate(tmp_path, "--alloc_space", "2.5MB")[0] == 0
    assert gate(tmp_path, "--alloc_space", "1.5MB")[0] == 1


def test_the_peak_of_many_intervals_has_the_stacks_of_the_highest(tmp_path):
    live(tmp_path, "small dump big dump small", **CONTINUOUS)
    report = hprof("--peak_space", "--since=1h", "heap", cwd=tmp_path).stdout
    assert "use_big_block" in report and "use_small_block" not in report
    assert "last interval's" not in report
    assert "last interval's" in hprof("--peak_space", "heap", cwd=tmp_path).stdout


def test_waste_adds_up_over_intervals(tmp_path):
    live(tmp_path, "small dump small dump small", **CONTINUOUS)
    report = hprof("--waste", "--since=1h", "--focus=use_small", "heap", cwd=tmp_path).stdout
    assert "Waste: 3 temporary blocks" in report


@pytest.mark.parametrize("settings", [{}, CONTINUOUS])
def test_a_run_that_was_killed_after_a_dump_passes_no_gate_but_that_dump_does(tmp_path, settings):
    live(tmp_path, "small dump big kill", **settings)
    status, said = gate(tmp_path, "--inuse_space", "1GB")
    assert status == 1 and "wrote no last file" in said
    assert "Part of the run is missing" in hprof("heap", cwd=tmp_path).stdout
    assert gate(tmp_path, "--inuse_space", "1GB", "heap.0001.heap")[0] == 0


def test_a_process_that_runs_on_after_a_dump_is_not_taken_for_killed(tmp_path):
    env = environment(LD_PRELOAD=LIBRARY, **EXACT)
    command = [build("report/steps.c"), "small", "dump", "stop"]
    with subprocess.Popen(command, cwd=tmp_path, env=env) as process:
        try:
            os.waitpid(process.pid, os.WUNTRACED)
            assert gate(tmp_path, "--inuse_space", "1GB")[0] == 0
        finally:
            process.kill()


@pytest.mark.parametrize("flag, megabytes", [("--alloc_space", 43), ("--peak_space", 20)])
def test_an_interval_that_could_not_be_written_goes_on(tmp_path, flag, megabytes):
    live(tmp_path, "small dump full big dump big dump room small dump small", **CONTINUOUS)
    assert gate(tmp_path, flag, f"{megabytes + 0.5}MB")[0] == 0
    assert gate(tmp_path, flag, f"{megabytes - 0.5}MB")[0] == 1
    assert "use_big_block" in hprof(flag, "heap.0002.heap", cwd=tmp_path).stdout


def test_waste_of_an_interval_that_could_not_be_written_is_kept(tmp_path):
    live(tmp_path, "full small dump room small dump small", **CONTINUOUS)
    report = hprof("--waste", "--since=1h", "--focus=use_small", "heap", cwd=tmp_path).stdout
    assert "Waste: 3 temporary blocks" in report


def test_intervals_that_were_removed_are_known_to_be_missing(tmp_path):
    live(tmp_path, "big dump small dump small dump small", HPROF_KEEP=2, **CONTINUOUS)
    status, said = gate(tmp_path, "--alloc_space", "10MB")
    assert status == 1 and "HPROF_KEEP" in said
    write_cpu(tmp_path / "cpu.0002.cpu", {"f": 1000})
    assert "HPROF_KEEP" in gate(tmp_path, "--text", "1h", "cpu")[1]
    write_cpu(tmp_path / "cpu.0001.cpu", {"f": 1000})
    assert gate(tmp_path, "--text", "1h", "cpu")[0] == 0


def test_a_window_on_dumps_that_are_no_intervals_says_what_it_counts(tmp_path):
    for settings, warns in ({}, True), (CONTINUOUS, False):
        live(tmp_path, "big dump small", **settings)
        report = hprof("--alloc_space", "--since=1h", "heap", cwd=tmp_path).stdout
        assert ("from the start of the process" in report) == warns


def test_a_saved_sum_still_knows_that_a_process_had_no_scan(tmp_path):
    live(tmp_path, "small fork small dump kill")
    assert hprof("--children", "--proto", "--output=sum", "heap", cwd=tmp_path).returncode == 0
    for words in ["--children", "heap"], ["sum"]:
        report = hprof("--leaks", *words, cwd=tmp_path).stdout
        assert "no leaks found" not in report and "others have no leak scan" in report
        assert gate(tmp_path, "--alloc_space", "1GB", *words)[0] == 1


def test_a_saved_sum_still_knows_of_a_checkpoint(tmp_path):
    write_cpu(tmp_path / "a", {"f": 1000}, reason="exit")
    write_cpu(tmp_path / "b", {"f": 1000}, reason="checkpoint")
    hprof("--proto", "--output=sum", "a", "b", cwd=tmp_path)
    assert "holds a checkpoint" in gate(tmp_path, "--text", "1h", "sum")[1]
