"""The report tool's flags and reports, on profiles with chosen values."""

import gzip
import os
import re
import time
from xml.etree import ElementTree

import pytest
from made_profile import CPU, HEAP, MB, TICK, flats, rows, write, write_cpu, write_heap
from support import ROOT, TOOL, hprof, run

WORK = {
    "main;serve;parse+scan": 500,
    "main;serve;parse": 100,
    "main;serve;walk;walk;walk": 250,
    "main;log;scan": 148,
    "main;rare": 2,
}


def report(*arguments, **options):
    result = hprof(*arguments, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def refusal(*arguments, **options):
    result = hprof(*arguments, **options)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    return result.stderr


@pytest.fixture
def cpu(tmp_path):
    return write_cpu(tmp_path / "cpu.prof", WORK, command="./app --fast")


def test_text_has_pprofs_columns_largest_first(cpu):
    assert report("--text", cpu).splitlines()[-11:] == [
        "Type: cpu",
        "Samples: 1000, at a period of 10ms",
        "Showing nodes accounting for 9.98s, 99.80% of 10s total",
        "Dropped 1 node (cum <= 50ms)",
        "      flat  flat%   sum%        cum   cum%",
        "     6.48s 64.80% 64.80%      6.48s 64.80%  scan (partial-inline)",
        "     2.50s 25.00% 89.80%      2.50s 25.00%  walk",
        "        1s 10.00% 99.80%         6s 60.00%  parse",
        "         0     0% 99.80%        10s   100%  main",
        "         0     0% 99.80%      8.50s 85.00%  serve",
        "         0     0% 99.80%      1.48s 14.80%  log",
    ]


@pytest.mark.parametrize(
    "flags",
    [
        "-trim=false",
        "-focus=serve",
        "-ignore=walk|log",
        "-hide=scan|walk",
        "-show=main|parse",
        "-show_from=serve",
        "-prune_from=parse",
        "-noinlines",
        "-lines",
        "-files",
        "-cum -nodecount=2",
        "-nodefraction=0.2",
        "-sample_index=0",
    ],
)
def test_values_match_google_pprof(cpu, flags):
    def by_name(text):
        return {re.sub(r" \(.*inline\)", "", name): row for name, row in rows(text).items()}

    arguments = ["-text", "-symbolize=none", *flags.split(), cpu]
    expected = by_name(run("go", "tool", "pprof", *arguments).stdout)
    assert expected and by_name(report(*arguments)) == expected


def test_heading_gives_command_totals_resident_split_and_warnings(tmp_path):
    heap = write_heap(
        tmp_path / "h",
        {"main;a": 3 * MB, "[truncated];b": MB},
        period=MB,
        command="./app -x",
        samples=4,
        resident=f"{4 * MB} {3 * MB} {110 * MB}",
        warning="The table overflowed.",
    )
    text = report(heap)
    assert "Command: ./app -x\n" in text and "Samples: 4, at a period of 1MB\n" in text
    assert "Allocated: 8MB in 8192 blocks (estimate" in text and "In use: 4MB in 4096 bl" in text
    assert "Resident: 117MB = 4MB in live blocks + 3MB free in the allocator + 110MB" in text
    assert "Warning: The table overflowed.\nWarning: 4 samples are too few" in text
    assert "25.00% of the total is under [truncated]" in text
    assert "The table overflowed." in hprof("--collapsed", heap).stderr


def test_flags_take_either_dash_and_either_separator(cpu):
    expected = report("--text", "--cum", "--nodecount=2", "--unit=ms", cpu)
    assert list(rows(expected)) == ["main", "serve"] and " 10000ms " in expected
    assert report(cpu, "-top", "-cum=true", "-nodecount", "2", "--UNIT", "ms") == expected


@pytest.mark.parametrize(
    "flags, words",
    [
        ("--nodecuont=3", "did you mean --nodecount?"),
        ("--zzzzzz", "unknown flag --zzzzzz"),
        ("--nodecount=many", "--nodecount=many: expected a whole number"),
        ("--nodefraction=5", "from 0 to 1"),
        ("--focus=(", "--focus=(: bad regular expression"),
        ("--unit=miles", "--unit=miles"),
        ("--symbolize=local:remote", "expected none, local"),
        ("--web", "--web is not supported"),
        ("--disasm=main", "--disasm is not supported"),
        ("--dot --svg", "choose one report"),
        ("--threshold=5%", "needs --base"),
        ("--alloc_space", "no sample type alloc_space, only samples cpu"),
        ("--leaks", "holds no leak scan"),
        ("--list=absent", "matches absent"),
        ("--peek=absent", "matches absent"),
        ("--focus", "needs a value"),
    ],
)
def test_a_bad_flag_gets_one_line_that_names_it(cpu, flags, words):
    assert words in refusal(cpu, *flags.split())


def test_as_pprof_it_takes_abbreviations_and_raw_is_a_profile(cpu, tmp_path):
    (tmp_path / "pprof").symlink_to(TOOL)
    saved = tmp_path / "saved"
    assert run(tmp_path / "pprof", "--raw", "--nocum", f"--outp={saved}", cpu).returncode == 0
    assert rows(report(saved)) == rows(report(cpu))
    assert "samples/count cpu/nanoseconds" in report("--raw", cpu)


def test_charge_callers_removes_only_inner_library_frames(tmp_path):
    stacks = {
        "main;load+std::vector::push_back;std::allocator::allocate;operator new": MB,
        "main;load;xmalloc": MB,
        "main;std::sort;compare;strdup": MB,
        "main;smalloc_report": MB,
        "<app::Id as core::fmt::Display>::fmt;<u32 as core::fmt::Display>::fmt;<str>::repeat": MB,
    }
    text = report("--charge_callers", write_heap(tmp_path / "h", stacks))
    assert flats(text) == {
        "load": 2 * MB,
        "compare": MB,
        "smalloc_report": MB,
        "<app::Id as core::fmt::Display>::fmt": MB,
    }
    assert "std::sort" in rows(text)


def test_a_pattern_that_leaves_nothing_is_pointed_out(cpu):
    assert "left after the filters" in hprof("--focus=prase", cpu).stderr
    assert hprof("--focus=parse", cpu).stderr == ""


@pytest.mark.parametrize(
    "pattern",
    [r"^v\d::", r"^[\w:]+f$", r"^[[:alpha:]\d]+:", r"^v1[(?:]+f", r"(?i)^(?:V1)", r"^[]\dv]+:"],
)
def test_patterns_take_perls_classes_inside_brackets_too(tmp_path, pattern):
    path = write_cpu(tmp_path / "p", {"v1::f": 1, "other": 1})
    assert list(flats(report(f"--focus={pattern}", path))) == ["v1::f"]


@pytest.mark.parametrize(
    "mode, name",
    [("None", "A::f"), ("local:demangle=full", "A::f()"), ("DEMANGLE=none", "_ZN1A1fEv")],
)
def test_symbolize_takes_pprofs_lists_in_any_letter_case(tmp_path, mode, name):
    path = write_cpu(tmp_path / "p", {"_ZN1A1fEv": 1})
    assert list(flats(report(f"--symbolize={mode}", path))) == [name]


def test_labels_filter_and_add_up(tmp_path):
    samples = [("a", (3, 30), {"thread": "io"}), ("a", (1, 10), {"thread": "ui"}), ("b", (4, 40))]
    path = write(tmp_path / "p", CPU, samples)
    assert flats(report("--tagfocus=thread=io", path)) == {"a": 30}
    assert flats(report("--tagignore=io", path)) == {"a": 10, "b": 40}
    assert "30ns 37.50%  thread: io\n" in report("--tags", path)
    assert "    thread: ui\n      10ns   a\n" in report("--traces", path)


def test_a_prefix_means_its_newest_dump_and_children_are_named(tmp_path):
    write_heap(tmp_path / "h.9999.heap", {"old": MB}, process="p", dump=9999)
    write_heap(tmp_path / "h.10000.heap", {"new": MB}, process="p", dump=10000)
    write_heap(tmp_path / "h_77.0001.heap", {"child": MB}, process="c", dump=1)
    write_heap(tmp_path / "h_77.0002.heap", {"child": 2 * MB}, process="c", dump=2)
    write_heap(tmp_path / "h_other.0001.heap", {"stranger": MB})
    result = hprof("h", cwd=tmp_path)
    assert flats(result.stdout) == {"new": MB} and "h_77.0002.heap" in result.stderr
    for words in (["h"], ["h.10000.heap", "h_77.0002.heap"], ["h", "h_77.0001.heap"]):
        assert flats(report("--children", *words, cwd=tmp_path)) == {"new": MB, "child": 2 * MB}


def test_children_of_both_kinds_are_found_when_the_profiles_share_a_name(tmp_path):
    for stem in ("p", "p_7"):
        write_cpu(tmp_path / stem, {"a": 1})
        write_heap(tmp_path / f"{stem}.0001.heap", {"a": MB})
    text = report("--children", "p", "p.0001.heap", cwd=tmp_path)
    assert "cpu, 20ms total" in text and "inuse_space, 2MB total" in text


def test_children_of_an_earlier_run_are_left_out_whatever_their_pids_and_dates(tmp_path):
    path = write_cpu(tmp_path / "cpu", {"parent": 1}, time_ns=time.time_ns(), pid=50, run="new")
    os.utime(write_cpu(tmp_path / "cpu_5", {"old_date": 1}, run="new"), (1e9, 1e9))
    write_cpu(tmp_path / "cpu_51", {"stale": 1}, run="old")
    result = hprof("--children", path)
    assert set(flats(result.stdout)) == {"parent", "old_date"}
    assert "of another run" in result.stderr and "cpu_51 (1)" in result.stderr


def test_dumps_from_before_an_exec_join_neither_the_sum_nor_the_growth(tmp_path):
    dumps = [("shell", 9), ("app", 1), ("app", 2), ("app", 3)]
    paths = [
        write_heap(tmp_path / f"h.000{n}.heap", {name: size * MB}, process=name, pid=7, dump=n)
        for n, (name, size) in enumerate(dumps, 1)
    ]
    assert report("--collapsed", *paths) == f"app {3 * MB}\n"
    assert "Totals: 1MB 2MB 3MB\n" in report("--growth", tmp_path / "h")


def test_intervals_add_their_allocations_but_not_their_live_bytes(tmp_path):
    paths = [
        write_heap(tmp_path / f"h{n}", {"a": MB}, process="p", dump=n, resets=1) for n in range(9)
    ]
    assert report("--collapsed", "--alloc_space", *paths) == f"a {18 * MB}\n"
    assert report("--collapsed", "--inuse_space", *paths) == f"a {MB}\n"


def test_a_thousand_profiles_merge_in_little_memory(tmp_path):
    stacks = {f"main;f{n // 20};g{n}": MB for n in range(400)}
    paths = [write_heap(tmp_path / "first", stacks, process="000")]
    plain = gzip.decompress(paths[0].read_bytes())
    for number in range(1, 1000):
        paths.append(tmp_path / str(number))
        paths[-1].write_bytes(plain.replace(b"process=000", b"process=%03d" % number))
    result = run("sh", "-c", 'ulimit -d 32768; exec "$@"', "sh", TOOL, "--unit=B", *paths)
    assert rows(result.stdout)["main"] == (0, 400 * 1000 * MB)


def test_a_series_shows_only_what_keeps_growing(tmp_path):
    sizes = {"leak": (1, 2, 3, 4, 5), "cache": (1, 9, 9, 9, 9), "wave": (1, 8, 5, 2, 3)}
    for n in range(5):
        stacks = {f"main;{name}": values[n] * MB for name, values in sizes.items()}
        write_heap(tmp_path / f"h.000{n}.heap", stacks, process="p", dump=n, reason="exit")
    text = report("--growth", tmp_path / "h")
    listed, rest = text.split("noise\n")[-1].split("Growing stacks explain ")
    assert listed.split() == "1MB 5MB +4MB 4/4 leak main".split()
    assert rest.startswith("4MB of the total's +14MB")
    assert report("--text", *sorted(tmp_path.iterdir(), reverse=True)) == text


def test_a_stack_that_allocates_nothing_does_not_grow_with_the_total(tmp_path):
    for n in range(1, 5):
        samples = [("once", (100, 100 * MB, 100, 100 * MB + n * 1000)), ("leak", (n, n * MB) * 2)]
        write(tmp_path / f"h.000{n}.heap", HEAP, samples, MB // 2, process="p", dump=n)
    text = report("--growth", tmp_path / "h").split("noise\n")[-1]
    assert "leak" in text and "once" not in text and "explain" not in text


def test_growth_that_no_stack_explains_is_named(tmp_path):
    for n in range(1, 5):
        write_heap(tmp_path / f"h.000{n}.heap", {f"f{n}": n * MB}, process="p", dump=n)
        write_heap(tmp_path / f"h_7.000{n}.heap", {"leak": n * MB}, process="child", dump=n)
    result = hprof("--growth", tmp_path / "h")
    assert "explain 0 of the total's +3MB" in result.stdout
    assert "give --growth one's prefix" in result.stderr


def test_the_tiers_of_a_jit_compiled_function_are_one_row(tmp_path):
    path = write_cpu(tmp_path / "cpu", {"JS:^hot a.js:3:9": 1, "JS:*hot a.js:3:9": 2})
    assert list(flats(report(path))) == ["JS:hot a.js:3:9"]
    assert len(flats(report("--symbolize=demangle=full", path))) == 2
    stacks = {"JS:o*open": 4, "JS:open": 3, "D::Hot(int32)[OptimizedTier1OSR]": 2}
    path = write_cpu(tmp_path / "more", {**stacks, "D::Hot(int32)[QuickJitted]": 1})
    assert list(flats(report(path))) == ["JS:open", "D::Hot(int32)"]
    assert len(flats(report("--symbolize=demangle=full", path))) == 4


def test_base_subtracts_by_name_and_the_later_file_picks_the_type(tmp_path):
    before = write_heap(tmp_path / "b", {"main;same": MB, "main;gone": 2 * MB, "main;up": MB})
    after = write_heap(tmp_path / "a", {"main;up": 4 * MB, "main;same": MB}, reason="exit")
    assert flats(report(f"--base={before}", after)) == {"up": 6 * MB, "gone": -4 * MB}
    assert flats(report(f"--base={before}", "--drop_negative", after)) == {"up": 6 * MB}
    assert rows(report(f"--base={after}", after)) == {}


def test_diff_base_marks_only_changes_within_noise(tmp_path):
    before = write_cpu(tmp_path / "b", {"steady": 400, "slower": 100})
    after = write_cpu(tmp_path / "a", {"steady": 420, "slower": 200})
    lines = [line.split() for line in report(f"--diff_base={before}", after).splitlines()[-2:]]
    assert lines == ["1s 2s +1s 100% slower".split(), "4s 4.20s +200ms 5.00% ~ steady".split()]


@pytest.mark.parametrize(
    "period, threshold, status",
    [(1, "5%", 1), (1, "10%", 0), (1, "900kB", 1), (1, "2MB", 0), (MB, "5%", 1), (1, "5ms", 2)],
)
def test_threshold_fails_on_growth(tmp_path, period, threshold, status):
    before = write_heap(tmp_path / "b", {"a": 10 * MB}, period)
    after = write_heap(tmp_path / "a", {"a": 11 * MB}, period)
    assert hprof(f"--base={before}", f"--threshold={threshold}", after).returncode == status


@pytest.mark.parametrize(
    "deviation, files, clear", [(0, 1, 1), (MB, 1, 0), (MB // 3, 1, 0), (MB // 3, 4, 1)]
)
def test_a_recorded_deviation_bounds_the_noise_of_totals_rows_and_sums(
    tmp_path, deviation, files, clear
):
    facts = {"deviation": f"0 0 0 {deviation} 0"}
    before = write_heap(tmp_path / "b", {"a": 10 * MB}, MB, **facts)
    after = write_heap(tmp_path / "a", {"a": 11 * MB}, MB, **facts)
    assert report(*[f"--diff_base={before}", after] * files).endswith("~  a\n") != clear


def test_cpu_and_heap_show_side_by_side(cpu, tmp_path):
    heap = write_heap(tmp_path / "h", {"main;serve;walk": MB, "main;log": 3 * MB})
    walk = next(line for line in report(heap, cpu).splitlines() if line.endswith("walk"))
    assert walk.split() == "2.50s 25.00% 2.50s 25.00% 1MB 25.00% 1MB 25.00% walk".split()
    assert "measure different things" in refusal("--dot", cpu, heap)
    assert "cannot be the base" in refusal(f"--base={cpu}", heap)


def test_stacks_follow_the_table_of_one_kind_or_two(cpu, tmp_path):
    assert report("--stacks", cpu).endswith(report("--traces", cpu).split("10ms\n")[1])
    heap = write_heap(tmp_path / "h", {"main;log": 3 * MB})
    assert "       3MB   log\n" in report("--stacks", cpu, heap)


def test_leaks_come_direct_first_with_what_they_keep_and_add_up_over_processes(tmp_path):
    chain = {"leak": "direct", "kept_bytes": 3168, "kept_blocks": 99}
    samples = [
        ("main;link", (0, 0, 0, 0, 99, 3168), {"leak": "indirect"}),
        ("main;lone", (0, 0, 0, 0, 1, 100), {"leak": "direct"}),
        ("main;chain", (0, 0, 0, 0, 1, 32), chain),
    ]
    path = write(tmp_path / "h", (*HEAP, "leaked_objects/count", "leaked_space/bytes"), samples)
    text = report("--text", "--leaks", path, path)
    assert re.findall(r"^.*leak of.*\n.*", text, re.MULTILINE) == [
        "Direct leak of 64 bytes in 2 blocks, keeping 6336 bytes in 198 blocks lost, allocated at:"
        "\n    #0 chain app.c:10",
        "Direct leak of 200 bytes in 2 blocks, allocated at:\n    #0 lone app.c:10",
        "Indirect leak of 6336 bytes in 198 blocks, allocated at:\n    #0 link app.c:10",
    ]
    assert text.endswith("hprof: leaked 6600 bytes in 202 blocks\n")


def test_a_dump_without_a_leak_scan_never_passes_for_free_of_leaks(tmp_path):
    heap = write_heap(tmp_path / "h", {"a": MB})
    assert "holds no leak scan" in refusal("--leaks", "--inuse_space", heap)


def test_peek_shows_callers_and_callees(cpu):
    lines = report("--peek=^parse$", cpu).splitlines()[-4:-1]
    assert [line.split() for line in lines] == [
        "6s 100% | serve".split(),
        "1s 10.00% 10.00% 6s 60.00% | parse".split(),
        "5s 83.33% | scan".split(),
    ]


def test_list_shows_source_lines_from_the_source_path(cpu, tmp_path):
    (tmp_path / "app.c").write_text("".join(f"line {n}\r\n" for n in range(1, 30)))
    text = report("--list=parse", f"--source_path={tmp_path}", cpu)
    assert "        1s         6s     10:line 10\n         .          .     11:line 11\n" in text
    assert "Cannot read app.c" in report("--list=parse", cpu)


def test_collapsed_stacks_are_root_first(cpu):
    expected = [f"{stack.replace('+', ';')} {ticks * 10}" for stack, ticks in WORK.items()]
    assert sorted(report("--collapsed", "--unit=ms", cpu).splitlines()) == sorted(expected)


@pytest.mark.parametrize("inclusive", [0, 1])
def test_callgrind_annotate_agrees_with_the_table(cpu, tmp_path, inclusive):
    report("--callgrind", f"--output={tmp_path / 'out'}", cpu)
    flags = ["--auto=no", "--threshold=100", f"--inclusive={'yes' if inclusive else 'no'}"]
    result = run("callgrind_annotate", *flags, tmp_path / "out")
    found = re.findall(r"^ *([\d,]+) \(.*\) +app\.c:(\w+)", result.stdout, re.MULTILINE)
    table = rows(report("--trim=false", "--unit=ns", cpu))
    expected = {name.split()[0]: row[inclusive] for name, row in table.items() if row[inclusive]}
    assert {name: int(cost.replace(",", "")) for cost, name in found} == expected


HOSTILE = 'a"]; b\\N <i>&lt;\x1b[2J\n1 2 3\udcff'


@pytest.mark.parametrize(
    "flag",
    "--text --tree --traces --tags --comments --raw --collapsed --callgrind --dot --list=.".split(),
)
def test_control_characters_never_reach_the_output(tmp_path, flag):
    samples = [(["main", HOSTILE], (1, TICK), {HOSTILE: HOSTILE})]
    path = write(tmp_path / "p", CPU, samples, command=HOSTILE, warning=HOSTILE)
    result = hprof(flag, path)
    assert "x1b[2J" in result.stdout
    assert not re.search("[\x1b\ufffd]|^1 2 3", result.stdout + result.stderr, re.MULTILINE)


def test_svg_shows_names_as_text(tmp_path):
    path = write(tmp_path / "p", CPU, [(["main", HOSTILE, "x" * 20000], (1, TICK))])
    texts = [text.strip() for text in ElementTree.fromstring(report("--svg", path)).itertext()]
    assert 'a"]; b\\N <i>&lt;\\x1b[2J\\x0a1 2 3\\xff' in texts and "main" in texts
    assert "install the graphviz package" in refusal("--svg", path, PATH=tmp_path)


def test_output_never_destroys_an_input_or_an_earlier_report(cpu, tmp_path):
    assert "would overwrite" in refusal("--proto", f"--output={cpu}", cpu)
    earlier = tmp_path / "out"
    earlier.write_text("kept")
    refusal("--list=absent", f"--output={earlier}", cpu)
    assert earlier.read_text() == "kept" and len(list(tmp_path.iterdir())) == 2
    assert "No space left" in refusal("--output=/dev/full", cpu)


def listed_flags():
    return re.findall(r"^  (--\w+)", report("--help"), re.MULTILINE)


def test_the_manual_covers_every_flag():
    manual = (ROOT / "docs" / "report.md").read_text()
    assert len(listed_flags()) > 50
    assert [flag for flag in listed_flags() if not re.search(flag + r"\b", manual)] == []


def test_the_man_page_is_what_its_script_writes():
    written = run(ROOT / "scripts" / "write-man-page", TOOL).stdout
    assert written == (ROOT / "docs" / "hprof.1").read_text()
    assert written.count(".TP\n") > len(listed_flags())


def test_completion_offers_every_flag():
    script = (
        'source "$1"; COMP_WORDS=(hprof --); COMP_CWORD=1; _hprof "$2"; echo "${COMPREPLY[@]%=}"'
    )
    result = run("bash", "-c", script, "bash", ROOT / "report/cli/completion.bash", TOOL)
    assert result.stdout.split() == listed_flags()


def test_a_sum_shows_each_warning_once_and_judges_its_own_sample_count(tmp_path):
    facts = [{"short_run": f"only {n}"} for n in (1, 2)]
    facts += [{"warning": f"{n} too short"} for n in (5, 17)]
    paths = [write_cpu(tmp_path / f"p{n}", {"a": 20}, **each) for n, each in enumerate(facts)]
    assert re.findall("Warning: (.*)", report(paths[0])) == ["only 1"]
    assert re.findall("Warning: (.*)", report(*paths)) == ["In one or more files: 5 too short"]


def test_a_trace_of_cut_stacks_gets_no_warning(tmp_path):
    assert "Warning" not in report(write_cpu(tmp_path / "p", {"a": 5000, "[truncated];b": 1}))


def test_a_heap_total_near_the_sampling_period_gets_a_warning(tmp_path):
    assert "may be off" in report(write_heap(tmp_path / "h", {"a": 2 * MB}, MB, samples=999))
    assert "Warning" not in report(write_heap(tmp_path / "h", {"a": 99 * MB}, MB, samples=999))


def test_a_graph_of_deep_stacks_keeps_the_hot_functions(tmp_path):
    path = ";".join(f"f{n}" for n in range(200))
    graph = report("--dot", write_cpu(tmp_path / "p", {f"{path};hot": 60, f"{path};warm": 40}))
    assert '"hot\\n' in graph and '"warm\\n' in graph and "style=dotted" in graph


def test_a_partial_clean_up_at_exit_does_not_hide_growth(tmp_path):
    for n, size in enumerate((1, 2, 3, 0)):
        stacks = {"cache": size * MB, "tables": 90 * MB}
        reason = "interval" if size else "exit"
        write_heap(tmp_path / f"h.{n}.heap", stacks, process="p", reason=reason)
    assert report("--growth", tmp_path / "h").split()[-5:] == "1MB 3MB +2MB 2/2 cache".split()


def test_clean_up_at_exit_does_not_hide_growth(tmp_path):
    for n, size in enumerate((1, 2, 3, 0)):
        reason = "interval" if size else "exit"
        write_heap(tmp_path / f"h.{n}.heap", {"cache": size * MB}, process="p", reason=reason)
    assert report("--growth", tmp_path / "h").split()[-5:] == "1MB 3MB +2MB 2/2 cache".split()
