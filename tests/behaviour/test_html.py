"""The page of --html, driven in headless Chromium."""

import html
import json
import os
import random
import re
import shutil

import pytest
from made_profile import HEAP, MB, write, write_cpu
from support import hprof, run

BROWSER = shutil.which("chromium") or shutil.which("google-chrome")
BROWSER_FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-sync
    --disable-background-networking --disable-component-update --window-size=1200,900""".split()

# Acts as a user does, through events, and reads only what is on the page.
DRIVER = """
const find = (selector) => document.querySelector(selector);
const texts = (selector) => [...document.querySelectorAll(selector)].map((e) => e.textContent);
const controls = () => [...document.querySelectorAll("button, label")];
const press = (label) => controls().find((e) => e.textContent.includes(label)).click();
const table = () =>
  [...find("tbody").rows].map((row) => [...row.cells].map((cell) => cell.textContent));
const mouse = (type, share, row) => {
  const box = find("#flame").getBoundingClientRect();
  const place = { clientX: box.left + share * box.width, clientY: box.top + row * 20 + 10 };
  find("#flame").dispatchEvent(new MouseEvent(type, place));
};
const hover = (share, row) => {
  mouse("mousemove", share, row);
  return find("#tooltip").hidden ? null : texts("#tooltip > *");
};
const color = (share, row) => {
  const canvas = find("#flame");
  return [...canvas.getContext("2d").getImageData(share * canvas.width, row * 20 + 1, 1, 1).data];
};
const search = (text) => {
  find("#search").value = text;
  find("#search").dispatchEvent(new Event("input"));
};
const seen = {};
try { STEPS } catch (error) { seen.error = error.stack; }
document.body.replaceChildren(Object.assign(document.createElement("output"),
                                            { textContent: JSON.stringify(seen) }));
"""

pytestmark = pytest.mark.skipif(not BROWSER, reason="needs Chromium")


def explore(folder, arguments, steps):
    """Writes the page, runs the steps in it, and returns what they stored in `seen`."""
    page = folder / "page.html"
    result = hprof("--html", f"--output={page}", *arguments)
    assert result.returncode == 0, result.stderr
    with page.open("a", encoding="utf-8") as file:
        file.write(f"<script type=module>{DRIVER.replace('STEPS', steps)}</script>")
    flags = [*BROWSER_FLAGS, f"--user-data-dir={folder / 'browser'}"]
    if os.geteuid() == 0:
        flags.append("--no-sandbox")
    shown = run(BROWSER, *flags, "--dump-dom", page.as_uri())
    output = re.search("<output>(.*)</output>", shown.stdout)
    assert output, shown.stderr
    seen = json.loads(html.unescape(output[1]))
    assert "error" not in seen, seen["error"]
    return seen


def cpu_profile(path, seconds_by_stack, **facts):
    """Stacks are tuples, root first."""
    return write_cpu(path, {stack: 100 * s for stack, s in seconds_by_stack.items()}, **facts)


@pytest.fixture
def cpu(tmp_path):
    stacks = {("main", "parse", "copy"): 5, ("main", "draw", "draw", "copy"): 3, ("main",): 2}
    return cpu_profile(tmp_path / "cpu", stacks)


def test_the_flame_graph_zooms_searches_and_inverts(tmp_path, cpu):
    steps = """
        seen.whole = [hover(0.1, 2), hover(0.7, 2), hover(0.9, 2)];
        mouse("click", 0.7, 2);
        seen.zoomed = hover(0.1, 2);
        press("Reset zoom");
        seen.reset = hover(0.1, 2);
        const before = color(0.7, 2);
        search("^DR|^dr");
        seen.search = [texts("#matched"), table().length, `${before}` !== `${color(0.7, 2)}`];
        search("(");
        seen.unfinished = texts("#matched");
        press("Inverted");
        seen.inverted = [hover(0.7, 1), hover(0.7, 2), hover(0.9, 1)];
    """
    parse, draw = ["parse", "5s, 50.0% of all"], ["draw", "3s, 30.0% of all"]
    assert explore(tmp_path, [cpu], steps) == {
        "whole": [parse, draw, None],
        "zoomed": draw,
        "reset": parse,
        "search": [["3s matched, 30.0%"], 1, True],
        "unfinished": ["0 matched, 0.0%"],
        "inverted": [["copy", "8s, 80.0% of all"], draw, ["main", "2s, 20.0% of all"]],
    }


def test_the_table_sorts_and_counts_recursion_once(tmp_path, cpu):
    steps = """
        const names = () => table().map((row) => row.at(-1)).join(" ");
        seen.rows = table();
        seen.orders = ["cum", "name", "name"].map((title) => (press(title), names()));
    """
    seen = explore(tmp_path, [cpu], steps)
    assert seen["rows"] == [
        ["8s", "80.0%", "8s", "80.0%", "copy"],
        ["2s", "20.0%", "10s", "100.0%", "main"],
        ["0", "0.0%", "5s", "50.0%", "parse"],
        ["0", "0.0%", "3s", "30.0%", "draw"],
    ]
    assert seen["orders"] == [
        "main copy parse draw",
        "copy draw main parse",
        "parse main draw copy",
    ]


def test_one_page_switches_between_cpu_and_heap_and_shows_the_timeline(tmp_path, cpu):
    samples = [("main;grow", [7, 9 * MB, 2, 3 * MB, 4 * MB, 1 * MB])]
    types = (*HEAP, "peak_space/bytes", "leaked_space/bytes")
    heap = write(tmp_path / "heap", types, samples, timeline=f"0:0 1500:{4 * MB} 2000:{3 * MB}")
    steps = """
        seen.tops = ["CPU", "In use", "Peak", "Leaked", "Allocated", "Count"].map(
          (label) => (press(label), `${table()[0][0]} ${table()[0].at(-1)}`));
        seen.timeline = [texts("#timeline-reading"), find("#timeline polyline").points.length];
    """
    assert explore(tmp_path, [cpu, heap], steps) == {
        "tops": ["8s copy", "3MB grow", "4MB grow", "1MB grow", "9MB grow", "7 grow"],
        "timeline": [["highest: 4MB at 1.5s"], 3],
    }


def test_a_difference_shows_growth_in_red_and_what_has_gone_in_blue(tmp_path):
    before = cpu_profile(tmp_path / "before", {("main", "kept"): 2, ("main", "gone"): 4})
    after = cpu_profile(tmp_path / "after", {("main", "kept"): 7})
    steps = """
        seen.boxes = [hover(0.1, 2), hover(0.9, 2)];
        seen.redder = [color(0.1, 2), color(0.9, 2)].map(([red, , blue]) => red > blue);
        seen.top = table()[0];
        press("Difference");
        seen.plain = hover(0.9, 2);
    """
    assert explore(tmp_path, [f"--diff_base={before}", after], steps) == {
        "boxes": [["kept", "2s → 7s (+5s)"], ["gone", "4s → 0 (-4s)"]],
        "redder": [True, False],
        "top": ["+5s", "2s", "7s", "+5s", "2s", "7s", "kept"],
        "plain": ["kept", "7s, 100.0% of all"],
    }


def test_a_difference_marks_the_changes_that_text_calls_noise(tmp_path):
    before = cpu_profile(tmp_path / "before", {("steady",): 900, ("slower",): 2})
    after = cpu_profile(tmp_path / "after", {("steady",): 901, ("slower",): 9})
    steps = """
        seen.box = hover(0.1, 1);
        seen.card = texts("#metrics span").at(-1);
        seen.changes = table().map((row) => [row[0], row.at(-1)]);
    """
    assert explore(tmp_path, [f"--diff_base={before}", after], steps) == {
        "box": ["steady", "900s → 901s (+1s, within noise)"],
        "card": "~ +8s",
        "changes": [["+7s", "slower"], ["~ +1s", "steady"]],
    }
    assert re.findall(r"~  (\w+)", hprof(f"--diff_base={before}", after).stdout) == ["steady"]


def test_markup_in_symbols_and_commands_stays_text(tmp_path):
    names = ["</script><img src=x onerror=alert(1)>", "<!--<script>", "\"\\'&amp;é", "__proto__"]
    stacks = {(name,): 9 - place for place, name in enumerate(names)}
    profile = cpu_profile(tmp_path / "cpu", stacks, command=f"app {names[0]}")
    steps = """
        seen.names = table().map((row) => row.at(-1));
        seen.others = [texts("#title")[0], hover(0.1, 1)[0], document.images.length];
        find("tbody tr").click();
        seen.picked = table().map((row) => row.at(-1));
    """
    assert explore(tmp_path, [profile], steps) == {
        "names": names,
        "others": [f"app {names[0]}", names[0], 0],
        "picked": names[:1],
    }


def test_a_profile_without_samples_says_so(tmp_path):
    seen = explore(tmp_path, [cpu_profile(tmp_path / "cpu", {})], 'seen.legend = texts("#legend");')
    assert seen["legend"] == ["The profile has no such samples."]


def test_a_hundred_thousand_stacks_all_count_and_the_table_stays_short(tmp_path):
    choose = random.Random(1).choices
    names = [f"f{number}" for number in range(5000)]
    stacks = {("main", *choose(names, k=5)): 1 for _ in range(100_000)}
    steps = 'seen.main = hover(0.5, 1); press("Inverted"); seen.rows = table().length;'
    assert explore(tmp_path, [cpu_profile(tmp_path / "cpu", stacks)], steps) == {
        "main": ["main", "100000s, 100.0% of all"],
        "rows": 100,
    }
