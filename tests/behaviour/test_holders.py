"""Who holds the heap: `hprof holders`, and its files."""

import re
import shutil
import subprocess
import sys

import pprof_file
import pytest
from confinement import confined
from support import EMULATOR, LIBRARY, PROGRAMS, ROOT, build, environment, hprof, preloaded, run

pytestmark = pytest.mark.skipif(bool(EMULATOR), reason="needs /proc and the host's tool")

# How many payloads shop.cc keeps under each path.
PAYLOADS = {
    "shop > bus.listeners": 900,
    "shop > queue > payload": 800,
    "shop > by_number > payload": 700,
    "shop > by_customer > payload": 600,
    "shop > history > payload": 250,
    "recent > payload": 250,
    "shop > plugins > audio::Mixer<2l> > last.payload": 400,
    "shop > tree > order.payload": 255,
    "[stack of work] > batch > payload": 300,
    "registry::orders > payload": 200,
    "scratch > payload": 120,
    "untyped": 150,
    "[unreachable]": 100,
}


def path_of(sample):
    return " > ".join(reversed(sample.names))


def bytes_under(profile, path):
    return profile.total(where=lambda sample: f"{path_of(sample)} > ".startswith(f"{path} > "))


def assert_known_answer(profile, expected=PAYLOADS):
    for path, count in expected.items():
        assert 4000 <= bytes_under(profile, path) / count < 4400, path  # with its size class


def ask(program, file, *flags, **settings):
    """The printed tree, and the profile."""
    variables = environment(LD_PRELOAD=LIBRARY, **settings)
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(program, env=variables, **streams) as process:
        assert process.stdout.readline() == b"ready\n"
        result = hprof("holders", f"--output={file}", *flags, process.pid)
    assert (result.returncode, process.returncode) == (0, 0), result.stderr
    return result.stdout, pprof_file.read(file)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    file = tmp_path_factory.mktemp("holders") / "é shop.holders"
    return (*ask(build("holders/shop.cc"), file), file)


def test_paths_are_field_names_with_containers_and_recursion_folded(shop):
    assert_known_answer(shop[1])
    assert not [name for name in shop[1].names() if re.match("_M_|second|left|right", name)]


def test_an_old_pointer_in_a_character_buffer_holds_nothing(shop):
    assert shop[1].cum("note", "retained_objects") == 1


def test_blocks_with_two_holders_count_once_and_name_the_other(shop):
    tree, profile, _ = shop
    shared = [s for s in profile.samples if s.labels.get("also_held_by") == "shop > history"]
    assert sum(sample.values["retained_objects"] for sample in shared) == 2 * 250
    assert re.search(r" recent\n +\(\S+ is also held by shop > history\)", tree)
    assert tree.count("also held") == 1


def test_the_file_is_an_ordinary_profile(shop):
    tree, profile, file = shop
    assert f"in {profile.total('retained_objects')} blocks" in tree
    text = hprof("--text", "--cum", file)
    assert re.search(r"% +shop > bus\.listeners$", text.stdout, re.MULTILINE), text.stderr
    assert "bus.listeners" in hprof("--html", file).stdout


def test_the_file_gives_the_same_tree_again(shop):
    tree, _, file = shop
    assert sorted(hprof("holders", file).stdout.splitlines()) == sorted(tree.splitlines())
    other_kind = hprof("holders", next((ROOT / "tests" / "fixtures").rglob("*.heap")))
    assert other_kind.returncode == 2 and "no holders profile" in other_kind.stderr


@pytest.mark.skipif(not shutil.which("clang++"), reason="needs clang")
def test_clangs_debug_information_gives_the_same_answer(tmp_path):
    flags = ["-std=c++17", "-O2", "-g", "-pthread", f"-I{ROOT / 'include'}"]
    run("clang++", *flags, PROGRAMS / "holders/shop.cc", "-o", tmp_path / "shop").check_returncode()
    assert_known_answer(ask(tmp_path / "shop", tmp_path / "out")[1])


# engine.cc keeps 100 payloads under each of these.
ENGINE_PATHS = [
    *("texts", "words", "nested > payload", "sessions > buffer.payload", "adopted > payload"),
    *("backlog > payload", "batches > payload", "singles > payload", "maybe > payload"),
    *("listeners > Widget > skin.payload", "wide_listeners > WideListener > blob.payload"),
    *("resources > Texture > pixels.payload", "resources > Texture > shared_part.payload"),
    *("callbacks > [captures]", "functors > [captures] > Flusher > pending.payload"),
    *("either", "tuples > payload", "anything", "array > payload", "atomic_top > blob.payload"),
    *("lru.order > payload", "owners > payload", "impl_ > slots.payload"),
]


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_only_owners_hold_not_weak_pointers_iterators_or_spare_capacity(compiler, tmp_path):
    if not shutil.which(compiler):
        pytest.skip(f"needs {compiler}")
    program = tmp_path / "engine"
    flags = ["-std=c++17", "-O0", "-g", "-o", program]
    run(compiler, *flags, PROGRAMS / "holders/engine.cc").check_returncode()
    tree, profile = ask(program, tmp_path / "out")
    assert_known_answer(profile, {f"app::engine > {path}": 100 for path in ENGINE_PATHS})
    assert "also held" not in tree


def test_a_stripped_program_still_shows_its_classes(tmp_path):
    run("strip", "-o", tmp_path / "bare", build("holders/shop.cc")).check_returncode()
    tree, profile = ask(tmp_path / "bare", tmp_path / "out")
    assert "[data of bare]" in tree
    assert profile.cum("audio::Mixer<2l>", "retained_objects") == 2 * 400


def test_an_untyped_block_shows_its_site_where_that_is_known(tmp_path):
    _, profile = ask(build("holders/shop.cc"), tmp_path / "out", HEAPPROFILE=tmp_path / "heap")
    assert bytes_under(profile, "untyped > [allocated by chain_untyped]") == 150 * 4000


def test_a_python_blocks_site_is_its_line(tmp_path):
    script = tmp_path / "app.py"
    script.write_text(
        "def load():\n"
        "    return [bytes(4000) for _ in range(1000)]\n"
        "kept = load()\n"
        "import os; os.write(1, b'ready\\n'); os.read(0, 1)\n"
    )
    _, profile = ask([sys.executable, script], tmp_path / "out", HEAPPROFILE=tmp_path / "heap")
    site = re.compile(r"\[allocated by \S*load\S* app\.py:2\]")
    assert profile.total(where=lambda sample: site.match(sample.names[0])) > 4_000_000


def test_the_program_can_ask_for_itself(tmp_path):
    result = preloaded(build("holders/shop.cc"), "own.holders", cwd=tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
    assert [path.name for path in tmp_path.iterdir()] == ["own.holders"]
    assert_known_answer(pprof_file.read(tmp_path / "own.holders"))


@pytest.mark.parametrize("settings", [{}, {"HEAPPROFILE": "heap"}], ids=["plain", "sites"])
def test_every_block_of_a_wide_heap_counts_once_under_its_holder(settings, tmp_path):
    assert preloaded(build("holders/wide.c"), "out", cwd=tmp_path, **settings).returncode == 0
    profile = pprof_file.read(tmp_path / "out")
    blocks = [profile.cum(name, "retained_objects") for name in ("dense", "sparse", "guarded")]
    assert blocks == [200_001, 100_501, 2]
    assert profile.cum("second", "retained_objects") == 100_500


def test_a_list_with_two_ends_counts_under_its_head(tmp_path):
    assert preloaded(build("holders/lists.c"), "out", cwd=tmp_path).returncode == 0
    profile = pprof_file.read(tmp_path / "out")
    expected = {"jobHead": 100, "jobTail": 0, "busy": 100, "idle": 100, "last_name": 1}
    assert {name: profile.cum(name, "retained_objects") for name in expected} == expected


@pytest.fixture(scope="module")
def links(tmp_path_factory):
    folder = tmp_path_factory.mktemp("links")
    second = build("holders/links.cc", "-DSECOND_FILE", "-c", name="links-second.o")
    assert preloaded(build("holders/links.cc", second), "out", cwd=folder).returncode == 0
    return pprof_file.read(folder / "out")


def blocks_also_held_by(profile, pattern):
    return profile.total(
        "retained_objects", lambda s: re.fullmatch(pattern, s.labels.get("also_held_by", ""))
    )


def test_a_list_whose_links_lie_deep_in_its_blocks_counts_under_its_head(links):
    assert links.cum("connections", "retained_objects") == 100


def test_a_list_through_the_entries_of_a_table_holds_them_too(links):
    assert blocks_also_held_by(links, "newest") >= 95  # the list is nearer to the first few


def test_a_third_holder_is_not_passed_over(links):
    assert blocks_also_held_by(links, "(one|two|three) and others") == 100


def test_a_class_never_gets_the_fields_of_its_namesake(links):
    assert links.cum("log_buffer") < 5000 and not 0 < links.cum("images") < 5000
    assert bytes_under(links, "outer > body > inner.body > entries") >= 7000


def test_without_the_tool_the_graph_is_left_for_later(tmp_path):
    (tmp_path / "lib").mkdir()
    library = shutil.copy(LIBRARY, tmp_path / "lib")
    file, graph = tmp_path / "own", tmp_path / "own.graph"
    result = run(build("holders/shop.cc"), file, LD_PRELOAD=library, PATH="")
    assert result.returncode == 1 and f"hprof holders --output={file} {graph}" in result.stderr
    assert hprof("holders", f"--output={file}", graph).returncode == 0
    assert_known_answer(pprof_file.read(file))

    whole = graph.read_bytes()
    for damaged, cause in (whole[:-1], "cut short"), (b"text", "no holders graph"):
        graph.write_bytes(damaged)
        result = hprof("holders", graph)
        assert result.returncode == 2 and cause in result.stderr


@pytest.mark.parametrize("words", [[], ["x"], ["--nodefraction=2", "1"], ["missing.graph"]])
def test_bad_arguments_are_refused(words):
    result = hprof("holders", *words)
    assert result.returncode == 2 and result.stderr and not result.stdout


@pytest.mark.parametrize("ending", [[], ["by-exit"]])
def test_holders_near_the_peak_and_before_the_exit_handlers(ending, tmp_path):
    settings = {"HEAP_PROFILE_HOLDERS_AT_EXIT": 1, "HEAP_PROFILE_HOLDERS_AT_PEAK": 1}
    # With every block recorded, the peak's trigger does not depend on chance.
    settings.update(HEAPPROFILE=tmp_path / "heap", HEAP_PROFILE_SAMPLE_INTERVAL=1)
    assert preloaded(build("holders/phases.c"), *ending, **settings).returncode == 0
    at_peak = pprof_file.read(tmp_path / "heap.peak.holders")
    assert 40e6 * 8 / 9 - 1e4 < at_peak.cum("parsed") <= 40e6
    at_exit = pprof_file.read(tmp_path / "heap.exit.holders")
    assert (at_exit.cum("parsed"), at_exit.cum("result")) == (0, 2e6)
    assert not [path for path in tmp_path.iterdir() if path.suffix not in (".heap", ".holders")]


def test_two_moments_show_which_holder_grows(tmp_path):
    assert preloaded(build("holders/grower.c"), "old", "new", cwd=tmp_path).returncode == 0
    for words in ["--growth", "new", "old"], ["--text", "--diff_base=old", "new"]:
        result = hprof(*words, cwd=tmp_path)
        assert re.search(r"\+\d.* backlog$", result.stdout, re.MULTILINE), result
        assert "fixed" not in result.stdout


def test_holders_need_no_call_outside_a_hardened_services_filter(tmp_path):
    command = confined("hardened", build("holders/shop.cc"))
    assert_known_answer(ask(command, tmp_path / "out")[1])
