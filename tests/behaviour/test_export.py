"""hprof export: what Pyroscope and Parca would be sent."""

import base64
import gzip
import json
from pathlib import Path

import pytest
from made_profile import MB, TICK, write_cpu, write_heap
from pprof_file import Profile
from support import build, hprof, preloaded

START, MINUTE = 1_900_000_000 * 10**9, 60 * 10**9
INTERVAL = {"time_ns": START, "duration_ns": MINUTE, "reason": "interval", "pid": 7}


def export(folder, server, *arguments):
    """The new requests' series, as (labels, profile)."""
    result = hprof("export", f"--to={server}", "--output=out", *arguments, cwd=folder)
    assert result.returncode == 0, result.stderr
    found = []
    for name in result.stdout.splitlines():
        for series in json.loads((folder / name).read_text())["series"]:
            pairs = series["labels"]["labels"] if server == "parca" else series["labels"]
            labels = {pair["name"]: pair["value"] for pair in pairs}
            (sample,) = series["samples"]
            data = gzip.decompress(base64.b64decode(sample["rawProfile"], validate=True))
            assert len(labels) == len(pairs)
            found.append((labels, Profile(data)))
    return found


@pytest.mark.parametrize("server", ["pyroscope", "parca"])
def test_allocations_cover_the_interval_and_the_heap_in_use_is_an_instant(tmp_path, server):
    write_heap(tmp_path / "heap.0001.heap", {"main;f": MB}, resets=1, **INTERVAL)
    (labels, made), (_, held) = export(tmp_path, server, '--label=service_name=é "x"', "heap")
    assert (labels["__name__"], labels["service_name"], labels["pid"]) == ("memory", 'é "x"', "7")
    assert labels.get("__delta__") == ("false" if server == "pyroscope" else None)
    assert made.sample_types == ["alloc_objects", "alloc_space"]
    assert (made.total("alloc_space"), made.time_nanos, made.duration_nanos) == (
        2 * MB,
        START,
        MINUTE,
    )
    assert (held.total("inuse_space"), held.time_nanos, held.duration_nanos) == (
        MB,
        START + MINUTE,
        0,
    )


def test_allocations_that_the_next_dump_repeats_are_left_out(tmp_path):
    write_heap(tmp_path / "heap.0001.heap", {"main;f": MB}, **INTERVAL | {"reason": "request"})
    ((_, profile),) = export(tmp_path, "parca", "heap")
    assert profile.sample_types == ["inuse_objects", "inuse_space"]


def test_each_interval_is_exported_once_when_it_is_finished(tmp_path):
    def totals():
        return [profile.total("samples") for _, profile in export(tmp_path, "parca", "cpu")]

    write_cpu(tmp_path / "cpu.0001.cpu", {"f": 1}, **INTERVAL)
    write_cpu(tmp_path / "cpu.0002.cpu", {"f": 2}, **INTERVAL | {"reason": "checkpoint"})
    assert totals() == [1]
    for request in (tmp_path / "out").glob("*.json"):
        request.unlink()
    write_cpu(tmp_path / "cpu.0002.cpu", {"f": 3}, **INTERVAL)
    assert totals() == [3]
    (tmp_path / "cpu.0001.cpu").unlink()
    assert totals() == totals() == []
    assert b"0001" not in (tmp_path / "out/.exported").read_bytes()


def test_a_restart_loses_no_interval_and_repeats_none(tmp_path):
    def totals():
        return [profile.total("samples") for _, profile in export(tmp_path, "parca", "cpu")]

    write_cpu(tmp_path / "cpu.0001.cpu", {"f": 1}, **INTERVAL)
    assert totals() == [1]
    write_cpu(tmp_path / "cpu.0002.cpu", {"f": 2}, **INTERVAL)
    earlier = tmp_path / "hprof-earlier/cpu.cpu.20270101-000000-000.crashed"
    earlier.mkdir(parents=True)
    for path in tmp_path.glob("cpu.*"):
        path.rename(earlier / path.name)
    write_cpu(tmp_path / "cpu.0003.cpu", {"f": 3}, **INTERVAL)
    assert totals() == [2, 3]
    write_cpu(tmp_path / "other.0001.cpu", {"f": 4}, **INTERVAL)
    assert len(export(tmp_path, "parca", "other")) == 1
    assert totals() == []


def test_names_are_demangled_and_valid_text(tmp_path):
    write_cpu(tmp_path / "cpu.0001.cpu", {"_ZN4Shop4sellEi;cut\udcc3": 1}, **INTERVAL)
    ((labels, profile),) = export(tmp_path, "pyroscope", "cpu")
    assert labels["__name__"] == "process_cpu" and profile.names() == {"Shop::sell", r"cut\xc3"}


def test_too_many_stacks_for_pyroscope_keep_their_total_and_the_largest(tmp_path):
    stacks = {f"a{i // 130};b{i % 130}": 1 for i in range(16_900)} | {"hot": 500}
    write_cpu(tmp_path / "cpu.0001.cpu", stacks, **INTERVAL)
    ((_, profile),) = export(tmp_path, "pyroscope", "cpu")
    assert len(profile.samples) <= 16_000 and profile.flat("hot", "samples") == 500
    assert profile.total("cpu") == 17_400 * TICK


def test_a_damaged_file_holds_up_no_other(tmp_path):
    (tmp_path / "cpu.0001.cpu").write_text("no profile")
    write_cpu(tmp_path / "cpu.0002.cpu", {"f": 1}, **INTERVAL)
    result = hprof("export", "--to=Parca", "--output=out", "cpu", cwd=tmp_path)
    assert result.returncode == 2 and "cpu.0001" in result.stderr and "cpu.0002" in result.stdout


def test_a_real_runs_frames_all_have_names_and_its_total_arrives(tmp_path):
    program = build("report/ends.c", "-s", name="stripped-ends")
    settings = {"HPROF_INTERVAL": "60s", "HEAP_PROFILE_SAMPLE_INTERVAL": 1}
    preloaded(program, "leak", cwd=tmp_path, HEAPPROFILE="heap", **settings)
    (labels, made), _ = export(tmp_path, "pyroscope", "heap")
    assert labels["service_name"] == Path(program).name
    assert made.flat("[stripped-ends]", "alloc_space") == 1000
