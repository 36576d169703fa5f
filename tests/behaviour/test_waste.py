"""What is waste, how old blocks are, whose they are, and what pins memory."""

import re
import shutil

import pprof_file
import pytest
from made_profile import HEAP, write
from support import BUILD, ROOT, build, hprof, preloaded, run

MIB = 1 << 20
EXACT = {"HEAP_PROFILE_SAMPLE_INTERVAL": 1}
LINKED = [f"-L{BUILD}", "-lhprof", f"-Wl,-rpath,{BUILD}"]


def record(folder, program, *arguments, **settings):
    result = preloaded(program, *arguments, HEAPPROFILE=folder / "heap", **settings)
    assert result.returncode == 0, result.stderr
    return result, sorted(folder.glob("heap.*.heap"))


def report(*arguments):
    result = hprof(*arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def kinds(tmp_path_factory):
    return record(tmp_path_factory.mktemp("kinds"), build("waste/kinds.cc"), **EXACT)[1][-1]


@pytest.mark.parametrize(
    "function, temporary, regrown, copied",
    [
        ("temporary", 10000, 0, 0),
        ("overlapping", 100, 0, 0),
        ("regrowing", 100, 1000, 100 * 1023 * 4),
        ("reserved", 100, 0, 0),
        ("appending", 1, 2 + 88, 1000 * (1 + 2 + sum(range(12, 100)))),
        ("pairs", 100, 0, 0),
        ("replacing", 1, 0, 0),
        ("reallocating", 300, 200, 100 * 500),
    ],
)
def test_each_kind_of_waste_is_counted_exactly(kinds, function, temporary, regrown, copied):
    profile = pprof_file.read(kinds)
    types = ("temporary_objects", "regrown_objects", "regrown_space")
    assert [profile.cum(function, name) for name in types] == [temporary, regrown, copied]


def test_an_exact_profile_counts_every_byte_that_realloc_copied(tmp_path):
    result, dumps = record(tmp_path, build("waste/appends.c"), 64, 200, 10, **EXACT)
    assert pprof_file.read(dumps[-1]).cum("main", "regrown_space") == int(result.stdout)


def test_sampling_finds_appends_that_are_shorter_than_its_interval(tmp_path):
    result, dumps = record(tmp_path, build("waste/short-appends.c"))
    # Over 3,000 samples, so within 2%. The first steps, and four samples after each, lack 6%.
    assert 0.85 < pprof_file.read(dumps[-1]).cum("main", "regrown_space") / int(result.stdout) < 1.1


# The last shape stays within its first large block: whether that can grow in place is chance.
@pytest.mark.parametrize("check", [{}, {"HEAPCHECK": "off"}])
@pytest.mark.parametrize(
    ("shape", "interval"),
    [((8, 128, 100000), 65536), ((1000, 500, 1000), 65536), ((100, 800, 6000), 524288)],
)
def test_sampled_copying_is_what_the_program_does_unprofiled(tmp_path, shape, interval, check):
    program = build("waste/appends.c")
    settings = {"HEAP_PROFILE_SAMPLE_INTERVAL": interval, **check}
    # On a busy machine, in about one run of 300 the large block moves once more in each round.
    copied = min(
        pprof_file.read(record(tmp_path, program, *shape, **settings)[1][-1]).cum(
            "main", "regrown_space"
        )
        for _ in range(3)
    )
    # Thousands of the moves are sampled, so noise is under 3%. A site shifts the moves a little.
    assert copied == pytest.approx(int(preloaded(program, *shape).stdout), rel=0.2)


def test_only_a_buffer_that_is_barely_used_is_untouched(kinds):
    profile = pprof_file.read(kinds)
    assert profile.cum("oversized", "untouched_space") > 9 * MIB
    assert profile.cum("filled", "untouched_space") == 0


def test_a_site_that_is_seldom_measured_is_still_followed(tmp_path):
    program = build("waste/changing-use.c")
    dump = record(tmp_path, program, HEAP_PROFILE_SAMPLE_INTERVAL=4096)[1][-1]
    # After 1,000 untouched blocks, 300 filled ones all escape measuring once in 250 million runs.
    assert 900 * MIB < pprof_file.read(dump).total("untouched_space") < 1300 * MIB


def test_sites_are_ranked_by_what_a_fix_would_save(kinds):
    rows = [line.split() for line in report("--waste", kinds).splitlines() if "kinds.cc:" in line]
    assert [row[-2] for row in rows[:5]] == (
        "appending temporary regrowing reallocating oversized".split()
    )
    assert (rows[1][0], rows[1][1], rows[1][4]) == ("10000", "100%", "48B..64B")


def test_sampled_waste_is_unbiased(tmp_path):
    # At this interval the three figures rest on 1,700 samples or more: 15% is six deviations.
    settings = {"HEAP_PROFILE_SAMPLE_INTERVAL": 2048}
    dump = record(tmp_path, build("waste/kinds.cc"), 80, **settings)[1][-1]
    profile = pprof_file.read(dump)
    assert profile.cum("temporary", "temporary_objects") == pytest.approx(800_000, rel=0.15)
    assert profile.cum("regrowing", "regrown_space") == pytest.approx(8000 * 4092, rel=0.15)
    assert profile.cum("reallocating", "regrown_space") == pytest.approx(8000 * 500, rel=0.15)
    assert profile.cum("overlapping", "temporary_objects") < 800_000 / 20
    assert "estimates" in report("--waste", dump)


@pytest.mark.skipif(not shutil.which("heaptrack"), reason="needs heaptrack")
def test_temporaries_agree_with_heaptrack(tmp_path, kinds):
    # Not heaptrack_print's figure, which takes any block of the same stack and size for the latest.
    result = run("heaptrack", "-o", tmp_path / "trace", build("waste/kinds.cc"))
    theirs = int(re.search(r"temporary allocations:\s+(\d+)", result.stdout + result.stderr)[1])
    ours = int(re.search(r"Strictly temporary: (\d+)", report("--waste", kinds))[1])
    assert ours == pytest.approx(theirs, abs=2)


@pytest.mark.parametrize("settings", [{}, {"HEAPCHECK": "off"}, {"HEAPCHECK": "normal"}])
def test_a_free_in_between_is_seen_though_its_block_is_not_sampled(tmp_path, settings):
    # Each figure rests on 1,500 samples or more: 15% is nearly six deviations.
    program = build("waste/between.c")
    dump = record(tmp_path, program, HEAP_PROFILE_SAMPLE_INTERVAL=4096, **settings)[1][-1]
    profile = pprof_file.read(dump)
    rounds = pytest.approx(100_000, rel=0.15)
    for function, strict in ("at_once", rounds), ("after_another", 0), ("resized", 0):
        assert profile.flat(function, "temporary_objects") == rounds
        assert profile.flat(function, "strict_temporary_objects") == strict
    if "off" not in settings.values():  # which keeps no site for the smaller block
        assert profile.flat("doubled", "regrown_objects") == rounds


def test_an_old_dump_is_refused_with_the_reason():
    old = next((ROOT / "tests" / "fixtures").rglob("*.heap"))
    for flag in ("--waste", "--resident", "--older_than=1s"):
        result = hprof(flag, old)
        assert result.returncode == 2 and old.name in result.stderr


@pytest.fixture(scope="module")
def tenants(tmp_path_factory):
    return record(tmp_path_factory.mktemp("tenants"), build("waste/tenants.c", *LINKED))[1][-1]


def test_labels_split_live_bytes(tenants):
    profile = pprof_file.read(tenants)
    live = [
        profile.total("inuse_space", lambda sample, name=name: sample.labels.get("tenant") == name)
        for name in ("al", "bo")
    ]
    assert live == [69_000, 30_000]


def test_older_than_hides_young_blocks(tenants):
    text = report("--older_than=1s", "--unit=B", tenants)
    assert re.search(r"99000B .* old$", text, re.M) and "older than 1s" in text
    # On a stalled machine the young blocks may grow old too, but never older than the old ones.
    aged = pprof_file.read(tenants).samples
    if not any(s.names[:1] == ["young"] and s.labels.get("age", 0) >= 10**9 for s in aged):
        assert not re.search(" young$", text, re.M)
    assert hprof("--older_than=soon", tenants).returncode == 2


@pytest.mark.parametrize("settings", [{}, {"HEAPCHECK": "off"}], ids=["sites", "unchecked"])
def test_resident_memory_is_split_and_freeing_the_blamed_blocks_gives_it_back(tmp_path, settings):
    result, dumps = record(tmp_path, build("waste/pinning.c", *LINKED), **settings)
    rss, by_trim, by_freeing = map(int, result.stdout.split())
    (dump,) = [path for path in dumps if pprof_file.read(path).fact("reason") == "sparse"]
    profile = pprof_file.read(dump)
    parts = list(map(int, profile.fact("rss").split()))
    live, _, trimmable, pinned, stacks, mappings, _, _ = parts
    near = {"abs": 3 * MIB}
    assert sum(parts) == pytest.approx(rss, **near)
    assert (live, stacks, mappings) == pytest.approx((16.5 * MIB, 16 * MIB, 18 * MIB), **near)
    assert trimmable == pytest.approx(by_trim, **near)
    assert profile.total("pinned_space") == pinned == pytest.approx(by_freeing, **near)
    assert pinned > 12 * MIB
    text = report("--resident", "--unit=B", dump)
    assert text.split()[0] == f"{sum(parts)}B"
    assert f"Resident: {sum(parts)}B = {live}B in" in report("--text", "--unit=B", dump)
    assert "Resident:" not in hprof("--resident", dump).stderr + text
    if not settings:
        assert profile.flat("survivor", "pinned_space") > 0.9 * pinned
        assert re.search(r"free, pinned(.|\n)* survivor\n", report("--resident", dump))


def test_the_heading_does_not_mix_the_resident_figures_of_two_processes(tmp_path):
    def dump(name, live, tables):
        facts = {"resident": f"{live} 0 0", "rss": f"{live} 0 0 0 0 0 0 {tables}"}
        return write(tmp_path / name, HEAP, [("main", [1, live, 1, live])], MIB, **facts)

    # The second is the larger only with hprof's tables.
    text = report(dump("one", 30 * MIB, MIB), dump("two", 20 * MIB, 15 * MIB))
    assert "Resident: 30MB = 30MB in live blocks + " in text


def test_a_reservation_is_in_use_as_far_as_it_is_resident(tmp_path):
    dumps = record(tmp_path, build("waste/pinning.c", *LINKED), HEAP_PROFILE_MMAP=1)[1]
    profile = pprof_file.read(dumps[-1])
    values = [profile.cum("reserve", name) for name in ("alloc_space", "inuse_space", "peak_space")]
    assert values == [1 << 30, 16 * MIB, 16 * MIB]


def test_tiny_blocks_get_enough_samples_to_rank_by_count(tmp_path):
    # The 8-byte blocks earn about 90 samples by their bytes, and get 730: 20% is five deviations.
    profile = pprof_file.read(record(tmp_path, build("waste/tiny.c"))[1][-1])
    assert profile.cum("tiny", "temporary_objects") == pytest.approx(6_000_000, rel=0.2)
    assert profile.cum("wide", "temporary_objects") == pytest.approx(600_000, rel=0.2)
    assert int(profile.fact("deviation").split()[0]) < 6_000_000 / 15
