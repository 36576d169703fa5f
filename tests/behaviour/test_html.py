"""The page of --html, used in headless Chromium by mouse and keyboard."""

import random
import re
import subprocess
import sys

import pytest
from browser import PROGRAM, Browser
from made_profile import CPU, HEAP, MB, TICK, write, write_cpu
from support import EMULATOR, hprof, preloaded

pytestmark = pytest.mark.skipif(not PROGRAM, reason="needs Chromium")

NAMES = "#table .name"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    started = Browser(tmp_path_factory.mktemp("browser"))
    yield started
    started.close()


@pytest.fixture
def show(browser, tmp_path):
    def make_and_open(*arguments, **how):
        result = hprof("--html", f"--output={tmp_path / 'page.html'}", *arguments)
        assert result.returncode == 0, result.stderr
        return browser.open(tmp_path / "page.html", **how)

    return make_and_open


def cpu_profile(path, seconds_by_stack, **facts):
    return write_cpu(path, {stack: 100 * s for stack, s in seconds_by_stack.items()}, **facts)


@pytest.fixture
def cpu(tmp_path):
    stacks = {"main;parse;copy": 5, "main;draw;draw;copy": 3, "main": 2}
    return cpu_profile(tmp_path / "cpu", stacks)


def test_the_flame_graph_zooms_and_inverts_and_names_the_line(show, cpu):
    page = show(cpu)
    parse, draw = ["parse", "5s, 50.0% of all", "app.c:10"], [
        "draw",
        "3s, 30.0% of all",
        "app.c:10",
    ]
    assert [page.box(0.1, 2), page.box(0.7, 2), page.box(0.9, 2)] == [parse, draw, []]
    page.box(0.7, 2, clicks=True)
    assert page.box(0.1, 2) == draw
    page.click("Reset")
    assert page.box(0.1, 2) == parse
    page.click("Inverted")
    assert [page.box(0.7, 1)[:2], page.box(0.7, 2)] == [["copy", "8s, 80.0% of all"], draw]


def test_the_table_sorts_and_counts_recursion_once(show, cpu):
    page = show(cpu)
    assert page.texts("#table tbody tr") == [
        "copy app.c:10 8s 80.0% 8s 80.0%",
        "main app.c:10 2s 20.0% 10s 100.0%",
        "parse app.c:10 0 0.0% 5s 50.0%",
        "draw app.c:10 0 0.0% 3s 30.0%",
    ]
    for title, order in ("name", "copy draw main parse"), ("name", "parse main draw copy"):
        page.click(title)
        assert page.text(NAMES) == order
    assert show("--cum", cpu).text(NAMES) == "main copy parse draw"


def test_selecting_a_function_gathers_all_its_callers_and_callees(show, tmp_path):
    stacks = {"main;a;hot;leaf": 3, "main;b;hot": 1, "main;other": 96}
    page = show(cpu_profile(tmp_path / "cpu", stacks))
    page.click("hot", NAMES)
    assert page.text("#status") == "hot: 4s, 4.0% of all"
    boxes = [page.box(*place)[0] for place in [(0.1, 1), (0.9, 1), (0.9, 2), (0.1, 3)]]
    assert boxes == ["a", "b", "hot", "leaf"]
    assert page.texts("#callers tr") == ["3s a app.c:10", "1s b app.c:10"]
    assert page.texts("#callees tr") == ["3s leaf app.c:10"]
    assert page.js("document.activeElement.innerText") == "hot"


def test_a_function_can_be_merged_into_its_caller_or_dropped_with_its_stacks(show, cpu):
    page = show(cpu)
    page.click("copy", NAMES)
    page.click("Merge")
    assert page.texts("#table tbody tr")[0] == "parse app.c:10 5s 50.0% 5s 50.0%"
    page.click("draw", NAMES)
    page.click("Drop")
    page.reload()
    assert (page.text(NAMES), page.text("#status")) == ("parse main", "Showing 7s, 70.0% of all")
    page.click("× merged")
    assert page.text(NAMES) == "copy main parse"


def test_a_search_takes_text_as_it_stands_before_it_tries_a_pattern(show, tmp_path):
    page = show(cpu_profile(tmp_path / "cpu", {"[clang]": 1, "call": 2, "Draw": 3, "f[": 4}))
    wanted = {"[clang]": "[clang]", "[gcl]": "", "f[": "f[", "^dr|^ca": "Draw call", "CALL": ""}
    for text, names in wanted.items():
        page.search(text)
        assert page.text(NAMES) == names


def test_a_reload_back_and_forward_restore_the_graph_and_the_controls(show, cpu):
    page = show(cpu)

    def scene():
        menus = page.js("all('select, input').map((each) => each.value)")
        return page.texts("[aria-pressed=true]"), menus, page.box(0.1, 2), page.text(NAMES)

    scenes = [scene()]
    for step in (
        lambda: page.box(0.7, 2, clicks=True),
        lambda: page.click("Inverted"),
        lambda: page.choose("by", "Lines"),
        lambda: page.search("draw"),
    ):
        step()
        assert scene() not in scenes
        scenes.append(scene())
    page.reload()
    assert scene() == scenes[4]
    for steps, place in (-1, 3), (-2, 1), (-1, 0), (3, 3), (1, 4):
        page.go(steps)
        assert scene() == scenes[place]


def test_the_keyboard_reaches_the_graph_and_the_table(show, cpu):
    page = show(cpu)
    page.press("/", "Tab", "ArrowDown", "ArrowDown", "ArrowRight")
    assert page.text("#spoken").startswith("draw 3s")
    page.press("Enter", "ArrowDown", "ArrowDown", " ")
    assert page.text("#status") == "copy: 8s, 80.0% of all"
    page.press("Escape")
    for _ in range(20):
        if not page.js("document.activeElement.matches('#table .name')"):
            page.press("Tab")
    page.press("ArrowDown", "ArrowDown", "Enter")
    assert page.text("#function") == page.js("document.activeElement.innerText") == "parse"


def test_zooming_brings_the_box_into_view(show, tmp_path):
    page = show(cpu_profile(tmp_path / "cpu", {tuple(f"f{n}" for n in range(400)): 1}))
    page.js("find('#flame-frame').scrollTop = 350 * 20; drawn()")
    name = page.box(0.5, 15)[0]
    page.box(0.5, 15, clicks=True)
    assert page.box(0.4, 2)[0] == name == "f364"
    page.click("Reset")
    assert page.box(0.5, 0)[0] == "all"


def test_each_card_has_its_own_warnings_and_the_peak_can_be_clicked(show, tmp_path, cpu):
    samples = [("main;grow", [7, 9 * MB, 2, 3 * MB, 4 * MB, 0]), ("[unsampled]", [0] * 5 + [MB])]
    types = (*HEAP, "peak_space/bytes", "leaked_space/bytes")
    timeline = f"0:0 1500:{4 * MB} 2000:{3 * MB}"
    page = show(cpu, write(tmp_path / "heap", types, samples, MB, timeline=timeline))
    tops = {"CPU": "8s", "In use": "3MB", "Allocated": "9MB", "Count": "7", "Peak": "4MB"}
    for label, top in tops.items():
        page.click(label)
        assert page.texts("#table td")[1] == top
        assert "[unsampled]" not in page.text("#warnings")
    page.click("Leaked")
    assert "100% of the total is under [unsampled]" in page.text("#warnings")
    page.click("", "#timeline .peak")
    assert re.fullmatch("Peak.* ≈ 4MB ± .*", page.text("#metrics [aria-pressed=true]"))


def test_leaks_are_listed_with_their_stacks_and_what_they_keep(show, tmp_path):
    types = (*HEAP, "leaked_objects/count", "leaked_space/bytes")
    kept = {"leak": "direct", "kept_bytes": 900, "kept_blocks": 9}
    samples = [
        ("main;add_node", [0, 0, 0, 0, 9, 900], {"leak": "indirect"}),
        ("main;make_list", [0, 0, 0, 0, 1, 100], kept),
    ]
    page = show("--leaks", write(tmp_path / "heap", types, samples))
    assert page.texts("#stacks p") == [
        "Direct leak of 100B in 1 block, keeping 900B in 9 blocks lost 10.0%",
        "Indirect leak of 900B in 9 blocks 90.0%",
    ]
    assert page.texts("#stacks .named")[:2] == ["make_list app.c:10", "main app.c:10"]


def test_instances_that_matter_under_another_card_stay_apart(show, tmp_path):
    big, small = "main;_ZN4PoolI3BigE3getEv", "main;_ZN4PoolI5SmallE3getEv"
    samples = [("main", [999, 999 * MB, 0, 0]), (big, [2, 2 * MB] * 2), (small, [1, MB] * 2)]
    page = show("--alloc_space", write(tmp_path / "heap", HEAP, samples))
    page.click("In use")
    assert page.texts(NAMES)[:2] == ["Pool<Big>::get", "Pool<Small>::get"]


def test_holders_share_a_page_with_cpu_and_heap_and_read_from_the_root(show, tmp_path, cpu):
    samples = [("server;cache", [3, 3 * MB]), ("server;log", [1, MB], {"also_held_by": "queue"})]
    types = ("retained_objects/count", "retained_space/bytes")
    heap = write(tmp_path / "heap", HEAP, [("main", [1, MB, 1, MB])])
    page = show(cpu, heap, write(tmp_path / "holders", types, samples))
    page.click("Holders")
    assert page.text("#stacks .name") == "server cache server log"
    headings = ["3MB in 3 blocks 75.0%", "1MB in 1 block 25.0% also held by: queue"]
    assert page.texts("#stacks p") == headings


def test_a_filtered_page_says_what_part_it_holds(show, cpu):
    page = show("--focus=draw", cpu)
    assert "--focus=draw left: 3s of 10s, 30.0%" in page.text("#warnings")
    assert page.box(0.5, 0) == ["the part shown", "3s, 30.0% of all"]


def test_threads_can_be_chosen_or_set_side_by_side(show, tmp_path):
    ticks = [("main;read", 300, "io: 1"), ("main;sum", 100, "worker")]
    samples = [(stack, (n, n * TICK), {"thread": thread}) for stack, n, thread in ticks]
    page = show(write(tmp_path / "cpu", CPU, samples, TICK))
    page.choose("thread", "worker")
    assert (page.text(NAMES), page.text("#status")) == ("sum main", "Showing 1s, 25.0% of all")
    page.choose("thread", "All, side")
    assert [page.box(0.1, 1)[0], page.box(0.9, 1)[0]] == ["[thread: io: 1]", "[thread: worker]"]


@pytest.mark.skipif(bool(EMULATOR), reason="needs the machine's own Python")
def test_python_native_and_library_frames_can_be_left_out(show, tmp_path):
    (tmp_path / "job.py").write_text(
        "import gzip\ndef pack():\n    gzip.compress(bytes(99))\npack()\n"
    )
    settings = {"HEAPPROFILE": "heap", "HEAPCHECK": "off", "HEAP_PROFILE_SAMPLE_INTERVAL": 1}
    preloaded(sys.executable, "-S", "job.py", cwd=tmp_path, **settings)
    page = show("--all_frames", "--focus=job.pack", "--cum", tmp_path / "heap")
    assert {"job.pack", "gzip.compress", "deflateInit2_"} <= set(page.texts(NAMES))
    page.click("Native")
    assert "deflateInit2_" in page.texts(NAMES) and "job.pack" not in page.texts(NAMES)
    page.click("Python")
    assert "gzip.compress" in page.texts(NAMES) and "deflateInit2_" not in page.texts(NAMES)
    page.choose("libraries", "Hidden")
    assert set(page.texts(NAMES)) == {"job.<module>", "job.pack"}


def test_waste_is_listed_by_function_and_resident_memory_by_part(show, tmp_path):
    counts = [f"{name}_objects/count" for name in ("temporary", "freed")]
    spaces = [f"{name}_space/bytes" for name in ("regrown", "untouched", "pinned")]
    samples = [
        (
            "a;format",
            [90, 900, 0, 0, 70, 80, 0, 0, 0],
            {"min_size": 8, "max_size": 9, "lifetime": 100},
        ),
        (
            "b;format",
            [10, 900, 0, 0, 5, 10, 0, 0, 0],
            {"min_size": 16, "max_size": 64, "lifetime": 9000},
        ),
        ("append", [4, 8 * MB, 1, MB, 0, 3, 3 * MB, 0, 2 * MB]),
    ]
    rss = f"{MB} 0 0 {2 * MB} {MB} 0 0 0"
    page = show(
        write(
            tmp_path / "heap", (*HEAP, *counts, *spaces), samples, MB, rss=rss, exact="inuse_space"
        )
    )
    assert page.texts("#metrics strong") == ["≈ 8MB", "1MB", "≈ 75", "2MB"]
    page.click("Temporary")
    assert page.texts("#table tbody tr")[0] == "format app.c:10 75 0 0 < 100ns 8B–64B"
    page.click("Copied")
    assert page.texts("#table tbody tr")[0] == "append app.c:10 3MB 0 0"
    assert page.text("#resident-total") == "4MB"
    page.click("free, pinned")
    assert page.text("#metrics [aria-pressed=true]") == "Pinned 2MB"


def test_source_is_embedded_only_on_request_and_only_near_samples(show, tmp_path, cpu):
    lines = [f"line{number}(</script>);" for number in range(1, 40)]
    (tmp_path / "app.c").write_bytes("\r\n".join(lines).encode())
    page = show(f"--source_path={tmp_path}", cpu)
    assert page.texts(".listing tbody tr") == ["8s 8s 10"]
    page.click("main", NAMES)
    assert page.texts(".listing tbody tr") == ["2s 10s 10 calls parse, draw"]
    assert "line10" not in (tmp_path / "page.html").read_text()
    page = show("--embed_source", f"--source_path={tmp_path}", cpu)
    assert page.texts(".hottest") == ["8s 8s 10 line10(</script>);"]
    assert page.texts(".listing td.code") == lines[1:18]
    assert "line19" not in (tmp_path / "page.html").read_text()


def test_a_difference_shows_growth_in_red_and_what_has_gone_in_blue(show, tmp_path):
    before = cpu_profile(tmp_path / "before", {"main;kept": 2, "main;gone": 4})
    after = cpu_profile(tmp_path / "after", {"main;kept": 7})
    page = show(f"--diff_base={before}", after)
    assert [page.box(x, 2)[1] for x in (0.1, 0.9)] == ["2s → 7s (+5s)", "4s → 0 (-4s)"]
    assert [page.color(x, 2)[0] > page.color(x, 2)[2] for x in (0.1, 0.9)] == [True, False]
    page.search("gone")
    assert page.text("#status") == "1 matched: 4s → 0 (-4s)"
    page.press("Escape")
    page.click("Faster")
    assert page.text(NAMES) == "gone"
    page.click("Difference")
    assert page.box(0.9, 2)[:2] == ["kept", "7s, 100.0% of all"]
    assert show("--drop_negative", f"--diff_base={before}", after).text(NAMES) == "kept main"


def test_a_difference_marks_the_changes_that_text_calls_noise(show, tmp_path):
    before = cpu_profile(tmp_path / "before", {"steady": 900, "slower": 2})
    after = cpu_profile(tmp_path / "after", {"steady": 901, "slower": 9})
    page = show(f"--diff_base={before}", after)
    assert page.box(0.1, 1)[1] == "900s → 901s (+1s, within noise)"
    assert page.text("#metrics").endswith("~ +8s")
    assert page.texts("#table td:nth-child(2)") == ["+7s", "~ +1s"]
    assert re.findall(r"~  (\w+)", hprof(f"--diff_base={before}", after).stdout) == ["steady"]


def test_markup_in_symbols_and_commands_stays_text(show, tmp_path):
    names = ["</script><img src=x onerror=alert(1)>", "<!--<script>", "\"\\'&amp;é", "__proto__"]
    stacks = {(name,): 9 - place for place, name in enumerate(names)}
    page = show(cpu_profile(tmp_path / "cpu", stacks, command=f"app {names[0]}"))
    assert page.texts(NAMES) == names
    assert (page.text("#title"), page.box(0.1, 1)[0]) == (f"app {names[0]}", names[0])
    page.click(names[0], NAMES)
    page.reload()
    assert (page.text("#function"), page.js("document.images.length")) == (names[0], 0)


def test_names_stay_on_a_narrow_screen(show, tmp_path):
    page = show(cpu_profile(tmp_path / "cpu", {"main;" + "long_name" * 20: 1}), width=390)
    assert page.js("all('.name, td').every((each) => each.getBoundingClientRect().right <= 390)")
    assert page.js("document.documentElement.scrollWidth") <= 390


def test_a_profile_without_samples_says_so(show, tmp_path):
    page = show(cpu_profile(tmp_path / "cpu", {}))
    assert page.text("#legend") == "The profile has no such samples."


def test_a_hundred_thousand_stacks_all_count_and_the_table_stays_short(show, tmp_path):
    choose = random.Random(1).choices
    names = [f"f{number}" for number in range(5000)]
    stacks = {("main", *choose(names, k=5)): 1 for _ in range(100_000)}
    page = show(cpu_profile(tmp_path / "cpu", stacks))
    assert page.box(0.5, 1)[:2] == ["main", "100000s, 100.0% of all"]
    page.click("Inverted")
    assert len(page.texts(NAMES)) == 100


TREE = "#tree tbody tr"


def test_the_call_tree_opens_the_hot_path_and_follows_keys(show, cpu):
    page = show(cpu)
    page.click("Call tree")
    hot = ["main app.c:10 2s 10s 100.0%", "parse app.c:10 0 5s 50.0%", "copy app.c:10 5s 5s 50.0%"]
    assert page.texts(TREE) == [*hot, "draw app.c:10 0 3s 30.0%"]
    page.click("parse", TREE)
    assert page.text("#function") == "parse"
    page.press("ArrowDown", "ArrowRight")
    assert page.text("#tree .name") == "main parse draw draw copy"
    page.press("End", "ArrowLeft", "ArrowUp", " ")
    assert page.text("#status") == "draw: 3s, 30.0% of all"
    assert page.text("#tree .name") == "draw draw copy"
    assert page.js("document.activeElement.closest('#tree') !== null")
    page.press("Escape")
    page.click("Inverted")
    assert page.texts(TREE)[:2] == ["copy app.c:10 8s 80.0%", "parse app.c:10 5s 50.0%"]


def test_the_call_tree_lists_many_callees_on_request(show, tmp_path):
    profile = cpu_profile(tmp_path / "cpu", {f"main;f{i}": 1 for i in range(60)})
    page = show(profile, fragment="list=tree")
    page.click("10 more", TREE)
    assert len(page.texts(TREE)) == 61


def test_recursion_and_callees_can_be_folded(show, tmp_path):
    stacks = {"main;walk;copy": 1, "main;walk;walk;copy": 2, "main;walk;visit;walk;copy": 4}
    page = show(cpu_profile(tmp_path / "cpu", stacks), fragment="list=tree")
    page.click("Fold recursion")
    assert page.texts(TREE)[1:] == ["walk app.c:10 0 7s 100.0%", "copy app.c:10 7s 7s 100.0%"]
    page.click("walk", TREE)
    page.click("Fold", "#details button")
    page.reload()
    assert page.texts(TREE)[1:] == ["walk app.c:10 7s 7s 100.0%"]


def test_the_graph_can_fill_the_window(show, tmp_path):
    page = show(cpu_profile(tmp_path / "cpu", {";".join(f"f{i}" for i in range(99)): 1}))
    page.click("Taller")
    frame = page.js("find('#flame-frame').getBoundingClientRect().toJSON()")
    assert frame["height"] > 700 and frame["top"] >= 0 and frame["bottom"] <= 900


@pytest.mark.parametrize(
    "folder, flags, is_own",
    [("app/lib", "-O0", True), ("other/lib", "-g", True), ("other/lib", "-O0", False)],
)
@pytest.mark.skipif(bool(EMULATOR), reason="builds for this machine")
def test_the_users_own_shared_object_is_no_library(show, tmp_path, folder, flags, is_own):
    (tmp_path / "part.c").write_text('#include <stdio.h>\nvoid part(void) { puts("a"); }')
    (tmp_path / "main.c").write_text("void part(void);\nint main(void) { part(); }")
    part, program = tmp_path / folder / "libpart.so", tmp_path / "app/bin/main"
    for path in part, program:
        path.parent.mkdir(parents=True)
    subprocess.run(["cc", flags, "-shared", "-fPIC", "-o", part, tmp_path / "part.c"], check=True)
    subprocess.run(["cc", "-o", program, tmp_path / "main.c", part], check=True)
    preloaded(program, HEAPPROFILE=tmp_path / "heap", HEAP_PROFILE_SAMPLE_INTERVAL=1)
    page = show("--focus=part", tmp_path / "heap", fragment="libraries=hidden")
    assert page.text(NAMES) == ("part main" if is_own else "main")
