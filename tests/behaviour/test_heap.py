"""The heap profiler, against programs that know what they allocate."""

import math
import os
import signal
from collections import defaultdict

import pprof_file
import pytest
from support import build, hprof, preloaded

KIB = 1 << 10
MIB = 1 << 20
SIGMAS = 6
EXACT = {"HEAP_PROFILE_SAMPLE_INTERVAL": 1}
NO_DEFAULT_DUMPS = {"HEAP_PROFILE_ALLOCATION_INTERVAL": 0, "HEAP_PROFILE_INUSE_INTERVAL": 0}


def profiled(folder, source, *arguments, status=0, **settings):
    settings = {"HEAPPROFILE": folder / "heap", "HEAPCHECK": "off", **settings}
    result = preloaded(build(source), *arguments, **settings)
    assert result.returncode == status, result.stderr
    return result


def dump_paths(folder):
    return sorted(folder.glob("heap.*.heap"))


def dumps(folder):
    return [pprof_file.read(path) for path in dump_paths(folder)]


def last_dump(folder):
    return pprof_file.read(dump_paths(folder)[-1])


def lifetime(folder, *arguments, **settings):
    return profiled(folder, "heap/lifetime.c", *arguments, **settings)


def assert_estimate(estimate, groups, interval):
    """Each group is (block size, count, what one block adds). A block is sampled with chance p and
    then adds 1/p of its value, so it adds value² (1/p - 1) to the variance. The last term covers
    the skew of a sum of few samples."""
    truth = variance = largest_step = 0
    for size, count, value in groups:
        chance = 1 - (1 - 1 / interval) ** max(size, 1)
        truth += count * value
        variance += count * value**2 * (1 / chance - 1)
        largest_step = max(largest_step, value * (1 / chance - 1) if count else 0)
    assert abs(estimate - truth) <= SIGMAS * (math.sqrt(variance) + largest_step)


def assert_counts_match(output, profile, interval):
    sites = defaultdict(list)
    for line in output.splitlines():
        name, *numbers = line.split()
        sites[name].append([int(number) for number in numbers])
    assert sites
    for name, rows in sites.items():
        for kind, column in (("alloc", 1), ("inuse", 2)):
            objects = [(row[0], row[column], 1) for row in rows]
            space = [(row[0], row[column], row[0]) for row in rows]
            assert_estimate(profile.flat(name, f"{kind}_objects"), objects, interval)
            assert_estimate(profile.flat(name, f"{kind}_space"), space, interval)


@pytest.mark.parametrize(
    "scenario, size, interval",
    [
        ("one_size", 0, 256),
        ("one_size", 1, 2),
        ("one_size", 24, 4 * KIB),
        ("one_size", 5000, 4 * KIB),
        ("one_size", 40000, 64 * KIB),
        ("one_size", 300000, 256 * KIB),
        ("alternate", 64, 4 * KIB),
        ("alternate", 4096, 512 * KIB),
        ("reallocate", 100, 4 * KIB),
        ("reallocate", 200000, 512 * KIB),
        ("short_threads", 1000, 2 * KIB),
        ("busy_threads", 200, 4 * KIB),
        ("one_size", 0, 1),
        ("reallocate", 100, 1),
        ("short_threads", 1000, 1),
        ("busy_threads", 200, 1),
    ],
)
def test_estimates_match_the_programs_own_counts(tmp_path, scenario, size, interval):
    settings = {"HEAP_PROFILE_SAMPLE_INTERVAL": interval, **NO_DEFAULT_DUMPS}
    result = profiled(tmp_path, "heap/counted.c", scenario, size, **settings)
    profile = last_dump(tmp_path)
    assert profile.period == interval
    assert_counts_match(result.stdout, profile, interval)


def test_the_default_interval_widens_to_512_kib_and_stays_accurate(tmp_path):
    result = profiled(tmp_path, "heap/counted.c", "alternate", 2000)
    profile = last_dump(tmp_path)
    assert profile.period == 512 * KIB
    assert_counts_match(result.stdout, profile, profile.period)


def test_a_small_program_gets_exact_answers_by_default(tmp_path):
    profiled(tmp_path, "legacy/shop.c")
    (profile,) = dumps(tmp_path)
    assert profile.default_sample_type == "alloc_space"
    assert profile.total("inuse_space") == 13631488
    assert profile.total("inuse_objects") == 3076
    assert profile.flat("lose_receipts", "inuse_space") == MIB
    assert_estimate(profile.flat("wrap_parcels"), [(512, 65536, 512)], profile.period)


def test_peak_space_shows_a_peak_that_came_and_went(tmp_path):
    lifetime(tmp_path, "peak", 40)
    (profile,) = dumps(tmp_path)
    at_peak = {name: profile.flat(name, "peak_space") for name in ("steady", "spike", "late")}
    assert at_peak == {"steady": MIB, "spike": 40 * MIB, "late": 0}
    assert profile.total("inuse_space") == 3 * MIB
    points = [tuple(map(int, pair.split(":"))) for pair in profile.fact("timeline").split()]
    times, sizes = zip(*points)
    assert list(times) == sorted(times) and times[-1] >= 30
    assert (max(sizes), sizes[-1]) == (41 * MIB, 3 * MIB)


@pytest.mark.parametrize("base", [10, 5000, 3 * MIB])
def test_a_realloc_never_counts_twice_in_the_peak(tmp_path, base):
    lifetime(tmp_path, "double", base)
    assert last_dump(tmp_path).total("peak_space") == base * 8


def test_the_peak_follows_each_small_step_of_a_large_buffer(tmp_path):
    lifetime(tmp_path, "append", 1000)
    assert last_dump(tmp_path).total("peak_space") == 16 * MIB + 100 * 1000


def test_sampling_for_get_heap_sample_writes_nothing(tmp_path):
    program = build("heap/lifetime.c")
    result = preloaded(program, "grow", 3, cwd=tmp_path, TCMALLOC_SAMPLE_PARAMETER=524288)
    assert (result.returncode, result.stderr, list(tmp_path.iterdir())) == (0, "", [])


@pytest.mark.parametrize("trigger", ["ALLOCATION", "DEALLOCATION"])
def test_byte_triggers_dump_at_each_interval(tmp_path, trigger):
    lifetime(tmp_path, "churn", 35, **{f"HEAP_PROFILE_{trigger}_INTERVAL": "10M"})
    series = dumps(tmp_path)
    assert [dump.total("alloc_space") // MIB for dump in series] == [10, 20, 30, 35]
    assert [dump.fact("reason") for dump in series] == ["interval"] * 3 + ["exit"]
    assert [dump.fact("dump") for dump in series] == ["1", "2", "3", "4"]
    assert series[0].default_sample_type == "inuse_space"


def test_the_inuse_trigger_dumps_as_the_heap_grows(tmp_path):
    lifetime(tmp_path, "peak", 24, HEAP_PROFILE_INUSE_INTERVAL="10M")
    assert [dump.total("inuse_space") // MIB for dump in dumps(tmp_path)] == [10, 20, 3]


def test_the_time_trigger_dumps_no_sooner_than_its_interval(tmp_path):
    lifetime(tmp_path, "trickle", 1500, HEAP_PROFILE_TIME_INTERVAL=1)
    *timed, _ = dumps(tmp_path)
    assert timed
    for number, dump in enumerate(timed, 1):
        assert dump.duration_nanos >= number * 0.98e9


def test_dumps_from_default_triggers_are_thinned_and_requested_ones_are_not(tmp_path):
    lifetime(tmp_path, "grow", 40)
    names = [path.name for path in dump_paths(tmp_path)]
    assert (len(names), names[0], names[-1]) == (33, "heap.0001.heap", "heap.0041.heap")
    lifetime(tmp_path, "grow", 40, HEAP_PROFILE_INUSE_INTERVAL="100M")
    assert len(dump_paths(tmp_path)) == 41


def test_a_killed_program_leaves_a_checkpoint(tmp_path):
    lifetime(tmp_path, "killed", 1200, status=-signal.SIGKILL)
    (profile,) = dumps(tmp_path)
    assert profile.fact("reason") == "checkpoint"
    assert profile.flat("steady", "inuse_objects") > 0


def test_a_child_counts_from_zero_and_keeps_inherited_blocks_in_use(tmp_path):
    child_id = int(lifetime(tmp_path, "fork").stdout)
    child = pprof_file.read(tmp_path / f"heap_{child_id}.0001.heap")
    totals = [child.total(kind) for kind in ("alloc_space", "inuse_space", "peak_space")]
    assert totals == [70, 3070, 3500]
    assert last_dump(tmp_path).total("inuse_space") == 3500


def test_dump_numbers_go_on_after_exec(tmp_path):
    lifetime(tmp_path, "exec", 25, HEAP_PROFILE_ALLOCATION_INTERVAL="10M")
    series = dumps(tmp_path)
    assert [dump.fact("reason") for dump in series] == ["interval", "interval", "exec", "exit"]
    assert series[-1].total("alloc_space") == 3 * MIB


def test_resident_memory_is_split_by_who_holds_it(tmp_path):
    lifetime(tmp_path, "resident")
    live, free, other = (int(part) / MIB for part in last_dump(tmp_path).fact("resident").split())
    assert 16 <= live + free < 32 and live >= 14
    assert other >= 60


def test_the_profilers_memory_levels_off(tmp_path):
    result = lifetime(tmp_path, "serve", 3000000, HEAP_PROFILE_SAMPLE_INTERVAL=256)
    resident = [int(pages) * os.sysconf("SC_PAGESIZE") for pages in result.stdout.split()]
    # Nearly two million samples follow the first reading; a checkpoint may take some room once.
    assert resident[-1] - resident[0] < 3 * MIB


def test_too_many_stacks_keep_totals_right_and_warn(tmp_path):
    profiled(tmp_path, "stack/shapes.c", "too-many", **EXACT)
    # The tests' own reader would take a minute over half a million deep stacks.
    report = hprof("--text", "--alloc_objects", dump_paths(tmp_path)[-1])
    rows = {line.split()[-1]: line.split()[0] for line in report.stdout.splitlines() if line}
    assert int(rows["allocate"]) + int(rows["[overflow]"]) == 3 * 2**18
    assert "no room" in report.stdout + report.stderr


MAPPED_UNITS = {"holed": (10, 6), "overlay": (2, 2), "moved": (3, 0), "regrown": (7, 7)}
MAPPED_UNITS["pushed_break"] = (5, 4)


@pytest.mark.parametrize(
    "setting, expected",
    [
        ("HEAP_PROFILE_MMAP", {**MAPPED_UNITS, "from_malloc": (20, 20)}),
        ("HEAP_PROFILE_ONLY_MMAP", MAPPED_UNITS),
        ("HEAP_PROFILE_MMAP_LOG", {"from_malloc": (20, 20)}),
    ],
)
def test_the_programs_own_mappings_count_on_request(tmp_path, setting, expected):
    result = profiled(tmp_path, "heap/mapper.c", **{setting: 1})
    profile = last_dump(tmp_path)
    units = {
        name: tuple(
            profile.flat(name, kind) / (64 * KIB) for kind in ("alloc_space", "inuse_space")
        )
        for name in {sample.names[0] for sample in profile.samples if sample.values["alloc_space"]}
    }
    assert units == expected
    assert profile.total("inuse_objects") == sum(live > 0 for _, live in expected.values())
    assert ("munmap removed 196608 bytes" in result.stderr) == setting.endswith("LOG")


def test_mapping_calls_pass_through_with_nothing_set():
    result = preloaded(build("heap/mapper.c"))
    assert (result.returncode, result.stderr) == (0, "")


def test_a_dump_says_how_far_sampling_may_have_moved_its_totals(tmp_path):
    """The shape allocates 2**18 blocks of 1000 bytes, and frees each at once."""
    interval = 64 * KIB
    profiled(tmp_path, "stack/shapes.c", "recursive", HEAP_PROFILE_SAMPLE_INTERVAL=interval)
    objects, space, _, inuse, _ = map(int, last_dump(tmp_path).fact("deviation").split())
    expected = math.sqrt(2**18 / math.expm1(1000 / interval))
    assert (objects, space) == pytest.approx((expected, 1000 * expected), rel=0.1)
    assert inuse == 0


def test_values_that_were_recorded_exactly_have_no_deviation(tmp_path):
    profiled(tmp_path, "stack/shapes.c", "deep")
    assert last_dump(tmp_path).fact("deviation") == "0 0 0 0 0"
