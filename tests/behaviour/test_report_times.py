"""--since and --until, and what headings say of times and sums."""

import time

import pytest
from made_profile import MB, TICK, flats, write_cpu, write_heap
from support import hprof

MINUTE = 60 * 10**9
NOON = 1_936_785_600 * 10**9  # 2031-05-17 12:00 UTC


def write_intervals(folder, start_ns, length_ns=MINUTE):
    for i in range(6):
        facts = {"time_ns": start_ns + i * length_ns, "duration_ns": length_ns}
        facts |= {"reason": "interval", "pid": 7}
        write_cpu(folder / f"cpu.000{i}.cpu", {f"step{i}": 100}, **facts)
        write_heap(folder / f"heap.000{i}.heap", {f"step{i}": MB}, resets=1, dump=i, **facts)


@pytest.mark.parametrize(
    "flags, steps",
    [
        (["--since=2031-05-17 12:04"], [4, 5]),
        (["--until=2031-05-17T14:02:00+0200"], [0, 1]),
        (["--since=2031-05-17 12:01:20", "--until=2031-05-17 12:03:20 UTC"], [1, 2]),
    ],
)
def test_a_window_picks_intervals(tmp_path, flags, steps):
    write_intervals(tmp_path, NOON)
    cpu = hprof(*flags, tmp_path / "cpu", TZ="UTC").stdout
    assert flats(cpu) == {f"step{i}": 100 * TICK for i in steps} and "Duration: 120s" in cpu
    heap = hprof(*flags, "--alloc_space", tmp_path / "heap", TZ="UTC").stdout
    assert flats(heap) == {f"step{i}": 2 * MB for i in steps}


def test_one_command_compares_the_last_hours_with_those_before(tmp_path):
    write_intervals(tmp_path, time.time_ns() - 360 * MINUTE, 60 * MINUTE)
    text = hprof("--since=2h", "--base=cpu", "cpu", cwd=tmp_path).stdout
    assert flats(text) == {"step2": -1e9, "step3": -1e9, "step4": 1e9, "step5": 1e9}


def test_an_empty_window_says_what_the_files_cover(tmp_path):
    write_intervals(tmp_path, NOON)
    result = hprof("--since=2031-05-18", tmp_path / "cpu", TZ="UTC")
    assert result.returncode == 2 and "cover 2031-05-17 12:00:00 +0000 to" in result.stderr
    assert "expected a time ago" in hprof("--since=10", tmp_path / "cpu").stderr


def test_the_heading_gives_a_files_time_and_reason(tmp_path):
    cpu = write_cpu(tmp_path / "c", {"a": 1}, time_ns=NOON, duration_ns=MINUTE, reason="signal")
    line = "2031-05-17 12:00:00 +0000 to 2031-05-17 12:01:00 +0000, written at a fatal signal\n"
    assert line in hprof(cpu, TZ="UTC").stdout


def test_resident_memory_and_durations_of_processes_do_not_add_up(tmp_path):
    for name, live in [("h", 10), ("h_8", 30), ("h_9", 20)]:
        facts = {"time_ns": NOON, "duration_ns": MINUTE, "resident": f"{live * MB} 0 {MB}"}
        write_heap(tmp_path / f"{name}.0001.heap", {"a": MB}, **facts)
    text = hprof("--children", tmp_path / "h").stdout
    assert "Duration: 60s\n" in text and "Resident: 31MB = 30MB" in text and "of 3MB total" in text


def test_repeated_bases_add_up_and_the_heading_says_so(tmp_path):
    one, two = (write_cpu(tmp_path / name, {"a": 100}) for name in "12")
    text = hprof(f"--diff_base={one}", f"--diff_base={two}", one).stdout
    assert f"Base: the sum of {one} and 1 more" in text and "from 2s to 1s" in text
