"""The leak checker: what it counts, what it prints, and that it harms nothing."""

import re
import shutil
from pathlib import Path

import pytest
from support import EMULATOR, LIBRARY, NO_TABLES, PROGRAMS, TOOL, build, hprof, preloaded, run

CASES = sorted(path.name for path in (PROGRAMS / "leaks").glob("*.c*") if path.suffix[:2] == ".c")
NO_LEAKS = "hprof: no leaks found"
BIND_NOW = "-Wl,-z,now"  # a lazy binding would copy the registers to the stack
native = pytest.mark.skipif(bool(EMULATOR), reason="needs ptrace, seccomp or the host's programs")


def leaked(size, blocks):
    return f"hprof: leaked {size} bytes in {blocks} blocks" if blocks else NO_LEAKS


def stated(case):
    """The bytes, blocks and function on a case's first line."""
    first_line = (PROGRAMS / "leaks" / case).read_text().splitlines()[0]
    match = re.fullmatch(r"// leaks: (\d+) bytes in (\d+) blocks(?: from (\w+))?", first_line)
    return int(match[1]), int(match[2]), match[3]


def checked(*command, **settings):
    return preloaded(*command, **{"HEAPCHECK": "normal", **settings})


def last_line(result):
    return result.stderr.splitlines()[-1]


def verdicts(result):
    return re.findall(r"hprof: (?:leaked|no leaks) .*", result.stderr)


def entries(report):
    """Each leak's heading, with the function that allocated."""
    return re.findall(r"^(\w+ leak of .*), allocated at:\n +#0 (\S+)", report, re.MULTILINE)


def modes(*arguments, **settings):
    return checked(build("leak_checks/modes.cc"), *arguments, **settings)


def build_without_tables(source):
    return build(source, *NO_TABLES, name=f"{Path(source).stem}-without-tables")


def without_ptrace(how="refuse"):
    return [build("leak_checks/without-ptrace.c"), how]


@pytest.mark.parametrize("case", CASES)
def test_a_case_leaks_what_its_first_line_states(case):
    if EMULATOR and case in ("raw-masked-thread.c", "main-ends-first.c"):
        pytest.skip("qemu has no ptrace, and no /proc/self/cmdline once main has ended")
    size, blocks, function = stated(case)
    result = checked(build(f"leaks/{case}"))
    assert last_line(result) == leaked(size, blocks), result.stderr
    assert result.returncode == (1 if blocks else 0)
    assert not function or re.search(rf" {function}\b", result.stderr)


@pytest.mark.parametrize("interval", [{}, {"HEAP_PROFILE_SAMPLE_INTERVAL": "1G"}])
@pytest.mark.parametrize("case", [case for case in CASES if not stated(case)[1]])
def test_the_heap_profiler_alone_reports_no_false_leak(case, interval, tmp_path):
    result = preloaded(build(f"leaks/{case}"), HEAPPROFILE=tmp_path / "heap", **interval)
    assert (result.returncode, last_line(result)) == (0, NO_LEAKS), result.stderr


def test_the_heap_profiler_alone_finds_an_unsampled_leak_and_keeps_the_status(tmp_path):
    program = build("leaks/needle-in-churn.c")
    result = preloaded(program, HEAPPROFILE=tmp_path / "heap", HEAP_PROFILE_SAMPLE_INTERVAL="1G")
    assert (result.returncode, last_line(result)) == (0, leaked(24, 1))
    assert "[unsampled]" not in result.stderr and "HEAPCHECK=normal" in result.stderr


@native
@pytest.mark.parametrize("size", [60_000, 200_000])
@pytest.mark.parametrize("settings", [{"HEAPCHECK": "normal"}, {"HEAPPROFILE": "heap"}])
def test_a_check_does_not_make_barely_used_buffers_resident(size, settings, tmp_path):
    result = preloaded(build("leak_checks/barely-used.c"), size, cwd=tmp_path, **settings)
    assert int(result.stdout) < 50, result.stderr


@native
def test_buffers_are_cleared_where_the_kernel_will_not_say_what_is_resident():
    extras = [PROGRAMS / "leak_checks/refuse-pread.c", "-lseccomp"]
    result = checked(build("leaks/recycled-buffers.c", *extras, name="recycled-without-pread"))
    assert last_line(result) == leaked(*stated("recycled-buffers.c")[:2]), result.stderr


def test_registers_are_roots_at_a_direct_call_of_exit():
    assert last_line(checked(build("leaks/exit-from-deep-frame.c"), DIRECT_EXIT=1)) == NO_LEAKS


def test_dynamic_tls_is_a_root_only_while_its_thread_lives():
    plugin = build("leak_checks/plugin.c", "-shared", "-fPIC")
    assert last_line(checked(build("leak_checks/dynamic-tls.c"), plugin)) == leaked(77, 1)


@pytest.mark.parametrize("churn", [0, 20000])
@pytest.mark.parametrize(
    "settings",
    [
        {"HEAPCHECK": "normal"},
        {"HEAPPROFILE": "heap"},
        {"HEAPPROFILE": "heap", "HEAP_PROFILE_SAMPLE_INTERVAL": "1G"},
    ],
)
def test_a_forked_child_reports_its_own_leaks_but_not_what_vanished_threads_held(
    settings, churn, tmp_path
):
    program = build("leak_checks/fork-from-threads.c", BIND_NOW)
    generations = 1 if EMULATOR else 2  # qemu aborts when such a child starts a thread
    result = preloaded(program, generations, churn, cwd=tmp_path, **settings)
    assert verdicts(result) == [leaked(512, 1)] * generations + [NO_LEAKS]


def test_the_frames_of_threads_that_vanished_in_a_fork_are_roots():
    assert verdicts(checked(build("leak_checks/fork-from-worker.c"))) == [NO_LEAKS, NO_LEAKS]


@pytest.mark.parametrize("builder", [build, build_without_tables])
@pytest.mark.parametrize("who", ["main", "thread"])
@pytest.mark.parametrize("how", ["without-tables", "ending-the-chain", "stale-tables", "by-luck"])
def test_frames_below_a_hand_written_stack_switch_are_roots(how, who, builder):
    result = checked(builder("leak_checks/own-switch.c"), how, who)
    assert (result.returncode, last_line(result)) == (0, NO_LEAKS), result.stderr


@pytest.mark.parametrize("place", ["program", "library"])
def test_a_switch_that_leaves_nothing_on_the_new_stack_is_seen_without_unwind_tables(place):
    switch = PROGRAMS / "leak_checks/switch-library.c"
    if place == "library":
        switch = build(switch, "-shared", "-fPIC")
    program = build("leak_checks/bare-switch.c", switch, BIND_NOW, *NO_TABLES, name=f"bare-{place}")
    assert last_line(checked(program)) == NO_LEAKS


@pytest.mark.parametrize(
    "case", ["dead-stack.c", "thread-dead-stack.c", "exit-from-fiber.c", "inner-stacks.c"]
)
def test_the_dead_stack_is_known_without_unwind_tables(case):
    result = checked(build_without_tables(f"leaks/{case}"))
    assert last_line(result) == leaked(*stated(case)[:2]), result.stderr


def test_a_thread_that_exits_after_the_report_cannot_clear_the_status():
    result = checked(build("leak_checks/exit-after-report.c"))
    assert (result.returncode, result.stdout) == (1, "flushed")


@pytest.mark.parametrize("call", ["exit", "errx"])
def test_threads_that_exit_at_once_get_one_report(call):
    for _ in range(5):
        result = checked(build("leak_checks/exit-together.c"), call, 0)
        assert (result.returncode, verdicts(result)) == (1, [leaked(40, 1)]), result.stderr


def test_a_failure_among_threads_that_exit_at_once_is_kept():
    result = checked(build("leak_checks/exit-together.c"), "exit", 7)
    assert (result.returncode, verdicts(result)) == (7, [leaked(40, 1)]), result.stderr


def test_the_child_of_a_single_thread_reports_inherited_leaks_too():
    assert leaked(600, 2) in checked(build("leaks/fork-child.c")).stderr


@native
@pytest.mark.parametrize("how", ["refuse", "kill"])
@pytest.mark.parametrize(
    "case", ["masked-thread.c", "running-thread.c", "thread-dead-stack.c", "inner-stacks.c"]
)
def test_threads_are_examined_without_ptrace(case, how):
    result = checked(*without_ptrace(how), build(f"leaks/{case}"))
    assert last_line(result) == leaked(*stated(case)[:2]), result.stderr


@native
@pytest.mark.parametrize(
    "place, ending",
    [
        ("stack", NO_LEAKS),
        ("register", "its registers may hold the 100 bytes in 1 blocks that nothing else does"),
        ("running", "could not be stopped, by ptrace or by a signal"),
    ],
)
def test_a_thread_that_cannot_be_stopped_allows_only_a_clean_verdict(place, ending):
    result = checked(*without_ptrace(), build("leak_checks/raw-mask.c", BIND_NOW), place)
    assert last_line(result).endswith(ending) and "leaked" not in result.stderr
    assert result.returncode == (0 if ending == NO_LEAKS else 1)


@native
@pytest.mark.parametrize("has_ptrace", [True, False])
@pytest.mark.parametrize("variable", ["HEAPCHECK", "HEAPPROFILE"])
def test_checks_of_a_busy_server_find_nothing_and_fail_no_call(variable, has_ptrace, tmp_path):
    command = [*([] if has_ptrace else without_ptrace()), build("leak_checks/server.c"), 10]
    result = preloaded(*command, cwd=tmp_path, **{variable: "normal"})
    assert (result.returncode, result.stderr.count(NO_LEAKS)) == (0, 11), result.stderr


@pytest.mark.parametrize(
    "settings",
    [{"HEAPCHECK": "local"}, {"HEAPPROFILE": "heap", "HEAP_PROFILE_SAMPLE_INTERVAL": "1G"}, {}],
)
def test_ignored_objects_and_scopes_are_no_leaks(settings, tmp_path):
    result = preloaded(build("leak_checks/ignoring.c"), cwd=tmp_path, **settings)
    assert (result.returncode, last_line(result)) == (0, NO_LEAKS), result.stderr


@native
def test_direct_leaks_come_first_with_what_they_alone_keep():
    report = checked(build("leaks/lost-shapes.c")).stderr
    assert entries(report)[:4] == [
        (
            "Direct leak of 1000000 bytes in 1 blocks, keeping 110000 bytes in 2 blocks lost",
            "new_node",
        ),
        ("Direct leak of 1000 bytes in 1 blocks, keeping 10 bytes in 1 blocks lost", "new_node"),
        ("Direct leak of 100 bytes in 1 blocks, keeping 1 bytes in 1 blocks lost", "new_node"),
        ("Indirect leak of 10000000 bytes in 1 blocks", "new_leaf"),
    ]


def test_one_block_of_a_ring_is_its_direct_leak():
    headings = [heading for heading, _ in entries(checked(build("leaks/list-and-cycle.c")).stderr)]
    assert "Direct leak of 48 bytes in 1 blocks, keeping 96 bytes in 2 blocks lost" in headings


@native
def test_the_report_names_command_function_file_and_line():
    source = (PROGRAMS / "leak_checks/modes.cc").read_text().splitlines()
    line = next(number for number, text in enumerate(source, 1) if "the owner's line" in text)
    result = modes("0", "an\nargument")
    assert re.match(r"hprof: leak check of \S+/modes 0 an\?argument \(pid \d+\)\n", result.stderr)
    assert re.search(rf"#0 shop::leak_owner \S*modes.cc:{line}\n", result.stderr)
    assert (result.returncode, result.stdout) == (1, "buffered output\n")


def test_a_stack_is_shown_as_far_as_main():
    assert re.search(r"#\d+ main .*\n\n", checked(build("leaks/plain-sizes.c")).stderr)


@native
@pytest.mark.parametrize("place", [None, "bin", "on path", "named"])
def test_the_tool_is_looked_for_and_functions_have_names_without_it(place, tmp_path):
    (tmp_path / "lib").mkdir()
    library = shutil.copy(LIBRARY, tmp_path / "lib")
    if place:
        (tmp_path / place).mkdir()
        (tmp_path / place / "hprof").symlink_to(TOOL)
    result = run(
        build("leak_checks/modes.cc", "-Wl,--no-as-needed", name="modes-with-runtime"),
        HEAPCHECK="normal",
        LD_PRELOAD=library,
        PATH=tmp_path / "on path",
        PPROF_PATH=tmp_path / "named" / "hprof",
    )
    assert "#0 shop::leak_owner" in result.stderr
    assert ("modes.cc:" in result.stderr) == bool(place)


@native
def test_a_pprof_path_that_names_another_program_is_passed_over():
    assert "modes.cc:" in modes(PPROF_PATH="/bin/echo").stderr


@native
def test_the_exit_dump_holds_the_same_leaks(tmp_path):
    result = checked(build("leaks/lost-shapes.c"), HEAPPROFILE=tmp_path / "heap")
    from_dump = hprof("--text", "--leaks", tmp_path / "heap").stdout
    assert entries(from_dump) == entries(result.stderr) != []


@pytest.mark.parametrize(
    "settings, size, blocks",
    [
        ({"HEAPCHECK": "minimal"}, 110, 2),
        ({"HEAPCHECK": "normal"}, 111, 3),
        ({"HEAPCHECK": "strict"}, 111, 3),
        ({"HEAPCHECK": "as-is", "HEAP_CHECK_IGNORE_THREAD_LIVE": "false"}, 10111, 4),
        ({"HEAPCHECK": "draconian"}, 11111, 5),
    ],
)
def test_the_mode_says_what_counts(settings, size, blocks):
    result = modes(**settings)
    assert (result.returncode, last_line(result)) == (1, leaked(size, blocks)), result.stderr


def test_globals_can_be_left_out_of_the_roots():
    report = modes(HEAP_CHECK_IGNORE_GLOBAL_LIVE="false").stderr
    assert "leak of 1000 bytes" in report and "leak of 10000 bytes" not in report


def test_unaligned_pointers_count_only_on_request():
    program = build("leak_checks/unaligned.c")
    assert last_line(checked(program)) == leaked(50, 1)
    assert last_line(checked(program, HEAP_CHECK_POINTER_SOURCE_ALIGNMENT=1)) == NO_LEAKS


def test_deep_interior_pointers_can_be_left_out():
    result = checked(build("leaks/interior-pointer.c"), HEAP_CHECK_MAX_POINTER_OFFSET=1024)
    assert last_line(result) == leaked(6 << 20, 1)


@pytest.mark.parametrize("mode", ["local", "off"])
def test_some_modes_do_not_check_at_exit(mode, tmp_path):
    result = modes(HEAPCHECK=mode, HEAPPROFILE=tmp_path / "heap")
    assert result.returncode == 0 and "leak" not in result.stderr.replace(str(tmp_path), "")
    assert (tmp_path / "heap.0001.heap").exists()


@pytest.mark.parametrize(
    "own, setting, expected", [(0, 23, 23), (0, 0, 0), (7, 23, 7), (7, 0, 7), (256, 23, 23)]
)
def test_leaks_set_the_status_unless_the_program_fails(own, setting, expected):
    assert modes(own, HEAP_CHECK_EXIT_STATUS=setting).returncode == expected


def test_an_end_by_underscore_exit_says_that_there_is_no_check():
    result = checked(build("leak_checks/abrupt-exit.c"))
    assert result.returncode == 0
    assert re.fullmatch(r"hprof: no leak check of .* it ends by _exit.*\n", result.stderr)


def test_the_report_can_be_cut_short_and_can_list_addresses():
    result = modes(HEAP_CHECK_MAX_LEAKS=1, HEAP_CHECK_IDENTIFY_LEAKS="true")
    assert len(entries(result.stderr)) == 1 and "2 more stacks" in result.stderr
    assert re.search(r"^  100 bytes at 0x[0-9a-f]+$", result.stderr, re.MULTILINE)
    assert last_line(result) == leaked(111, 3)


@native
@pytest.mark.parametrize(
    "text, size, blocks",
    [
        ("leak:shop::leak_owner\n", 1, 1),
        ("leak:^shop::*(void\n", 1, 1),
        ("leak:make_member\n", 101, 2),
        ("leak:^leak_owner\n", 111, 3),
        ("leak:make_member  # kept on purpose\n", 101, 2),
        ("leak:make_member#1\n", 111, 3),
        ("leak:modes.cc\n", 0, 0),
        ("leak:/modes$\n", 0, 0),
        ("\ufeff# ours\r\n\r\n  Leak: leak_owner \r\nleak:before_main", 0, 0),
        ("# ours\rleak:leak_owner\r\rleak:before_main\r", 0, 0),
    ],
)
def test_a_suppression_covers_its_blocks_and_what_they_hold(text, size, blocks, tmp_path):
    path = tmp_path / "mes fuites é.supp"
    path.write_bytes(text.encode())
    result = modes(HEAP_CHECK_SUPPRESSIONS=path)
    assert (result.returncode, last_line(result)) == (min(blocks, 1), leaked(size, blocks))


def test_a_bad_suppressions_file_is_named(tmp_path):
    path = tmp_path / "leaks.supp"
    assert f"cannot read {path}" in modes(HEAP_CHECK_SUPPRESSIONS=path).stderr
    path.write_text("leak:make_member\nleak_owner\n")
    result = modes(HEAP_CHECK_SUPPRESSIONS=path)
    assert f"line 2 of {path}" in result.stderr and last_line(result) == leaked(101, 2)


def test_bad_frees_are_reported_once_skipped_and_fail_the_run():
    result = checked(build("leak_checks/bad-frees.c"))
    found = re.findall(r"hprof: (\w+) free of .*\n +#0 (\w+)", result.stderr)
    assert found == [("double", "free_again"), ("invalid", "free_inside")]
    assert re.search(r"allocated at:\n +#0 make_block", result.stderr)
    assert (result.returncode, result.stdout, last_line(result)) == (1, "sound\n", NO_LEAKS)


def is_debian_12():
    return "VERSION_CODENAME=bookworm" in run("cat", "/etc/os-release").stdout


@native
@pytest.mark.skipif(not is_debian_12(), reason="the figures are for Debian 12's programs")
@pytest.mark.parametrize(
    "command, size, blocks",
    [
        ("sort /etc/passwd", 16, 1),
        ("expr 1 + 2", 40, 2),
        ("ls -l", 0, 0),
        ("bash -c :", 0, 0),
        ("/usr/bin/python3 -I -S -c 1", 0, 0),
    ],
)
def test_installed_programs_leak_what_valgrind_says(command, size, blocks):
    assert last_line(checked(*command.split())) == leaked(size, blocks)
