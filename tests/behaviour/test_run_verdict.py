"""hprof run --leaks: one verdict for all processes. Also crashes, --exact and HPROF_PROGRAM."""

import os
import re
import shutil
import signal

import pytest
from support import BUILD, PROGRAMS, ROOT, build, hprof, needs_root, preloaded, run


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "my, é*"
    (folder / "tests").mkdir(parents=True)
    shutil.copy(build("report/ends.c"), folder / "tests" / "test_ends")
    return folder


def check(project, script, **settings):
    script = script.replace("T", "tests/test_ends")
    return hprof("run", "--leaks", "--", "bash", "-c", script, cwd=project, **settings)


def test_leaks_behind_a_shell_fail_the_run_and_are_printed_once(project):
    result = check(project, "T leak && T leak && T; true")
    assert result.returncode == 1 and result.stderr.count("lose_record") == 1
    assert "Direct leak of 2000 bytes in 4 blocks" in result.stderr
    assert result.stderr.endswith(
        "3 processes of test_ends\nhprof: leaked 2000 bytes in 4 blocks\n"
    )


def test_one_leak_under_different_callers_shows_their_shared_frames_once(project):
    result = check(project, "T deep; T deep er")
    assert "Direct leak of 2000 bytes in 4 blocks" in result.stderr
    shared, *ways = re.split(r"^  (?:and from there on.*|or):$", result.stderr, flags=re.MULTILINE)
    assert shared.count(" descend ") == 3 and " main " not in shared
    assert sorted(way.count(" descend ") for way in ways) == [0, 1]
    assert all(" main " in way for way in ways)


@pytest.mark.parametrize(
    "setting, words",
    [({}, "left out as installed"), ({"HPROF_PROGRAM": "test_*,toool"}, "left out by")],
)
def test_a_program_that_may_be_the_projects_is_not_left_out_in_silence(
    project, tmp_path, setting, words
):
    (tmp_path / "built").mkdir()
    shutil.copy(build("report/ends.c"), tmp_path / "built/tool")
    result = check(project, "T; ls; tool leak", PATH=f"{tmp_path}/built:/bin", **setting)
    assert re.search(f"^hprof: {words}.*: tool(;|$)", result.stderr, re.MULTILINE)


@pytest.mark.parametrize(
    "pattern", ["link/", "../other/tests/", "tests/../tests/", "tests//test_ends"]
)
def test_a_pattern_may_be_any_path_to_the_program(project, pattern):
    (project / "link").symlink_to("tests")
    (project.parent / "other").symlink_to(project)
    assert check(project, "T leak", HPROF_PROGRAM=pattern).returncode == 1
    assert check(project, "T leak", HPROF_PROGRAM=f"bash,test_*,!{pattern}").returncode != 1


def test_a_run_inside_a_run_is_explained(project):
    inner = BUILD / "hprof", "run", "--leaks", "--", "tests/test_ends"
    result = hprof("run", "--leaks", "--", "env", *inner, cwd=project)
    assert result.returncode == 2 and "inside this one gives its own verdict" in result.stderr


def test_stacks_that_processes_do_not_show_are_added_up(project):
    result = check(project, "T leak; T leak; T leak", HEAP_CHECK_MAX_LEAKS=0)
    one = check(project, "T leak", HEAP_CHECK_MAX_LEAKS=0).stderr
    assert f"hprof: {3 * int(one.split()[1])} more stacks are not shown" in result.stderr


def test_make_checks_the_program_and_not_the_toolchain_and_writes_no_file(project):
    shutil.copy(PROGRAMS / "report" / "ends.c", project)
    (project / "Makefile").write_text("check: ends\n\t./ends\n")
    (project / "tmp").mkdir()
    result = hprof("run", "--leaks", "make", "check", cwd=project, TMPDIR=project / "tmp")
    assert result.stderr == "hprof: checked 1 process of ends\nhprof: no leaks found\n"
    assert result.returncode == 0
    names = {path.name for path in project.rglob("*")}
    assert names == {"Makefile", "ends", "ends.c", "tests", "test_ends", "tmp"}


@pytest.mark.parametrize(
    "script, settings, words",
    [
        ("true", {}, "only installed programs loaded the library: bash"),
        (
            "T leak; :",
            {"HPROF_PROGRAM": "tset"},
            "matches none of the programs that ran: bash, test",
        ),
        ("id; ls; uname; date; sync; :", {}, "bash, id, ls, uname, date, sync;"),
        ("T _exit", {}, "test_ends: it ends by _exit"),
        ("T term; :", {}, "test_ends: a signal such as SIGTERM ended it"),
        ("T raw", {}, "no leak check of test_ends"),
        ("HEAPCHECK=local T leak", {}, "no leak check of test_ends"),
    ],
)
def test_a_run_that_checked_nothing_fails(project, script, settings, words):
    result = check(project, script, **settings)
    assert result.returncode == 2 and words in result.stderr and "no leaks" not in result.stderr


@pytest.mark.parametrize("other", ["T _exit", "T raw", "T crash", "T bare-exec T leak"])
def test_a_process_that_could_not_be_checked_fails_the_run(project, other):
    result = check(project, f"{other}; T")
    assert result.returncode == 2 and "but 1 more could not be checked" in result.stderr


def test_unchecked_processes_pass_where_the_user_says_so(project):
    script = "tests/test_ends _exit; tests/test_ends"
    allowed = hprof("run", "--leaks", "--allow-unchecked", "sh", "-c", script, cwd=project)
    for result in allowed, check(project, "HEAPCHECK=off T leak; T"):
        assert result.returncode == 0 and result.stderr.endswith("1 more could not be checked\n")


@pytest.mark.parametrize(
    "script, words",
    [
        ("T child-_exit", "test_ends: a child that it forked ended by _exit"),
        ("T fork killed", "test_ends: a child that it forked crashed, was killed"),
        ("T fork killed missing", "test_ends: a child that it forked crashed, was killed"),
        ("T; sleep 15 &>/dev/null &", "what the command left running"),
        ("T; env -i T leak", "test_ends: it is static, or was given an environment without"),
    ],
)
def test_what_passes_unchecked_is_named(project, script, words):
    result = check(project, script)
    assert result.returncode == 0 and words in result.stderr
    assert result.stderr.endswith("those have no leaks; 1 more could not be checked\n")


@pytest.mark.parametrize(
    "way",
    [
        "execvpe gone",
        "posix_spawnp gone",
        "fexecve tests/gone",
        "execveat gone",
        "spawn-in-tests-bare ./gone",
    ],
)
def test_a_program_without_the_library_is_named_however_it_was_found(project, way):
    result = check(project, f"cp T tests/gone; T fork {way}; rm tests/gone", PATH="/no:tests:/bin")
    assert result.returncode == 0 and "no leak check of gone: it is static" in result.stderr
    assert result.stderr.endswith("those have no leaks; 1 more could not be checked\n")


def test_a_spawn_in_another_folder_follows_the_relative_parts_of_the_search_path(project):
    result = check(project, "cp T tests/gone; T fork spawn-in-tests-bare gone", PATH="/no:.:/bin")
    assert "no leak check of gone: it is static" in result.stderr


@pytest.mark.parametrize("name, count", [("./test_ends", 3), ("./missing", 2)])
def test_a_spawn_in_another_folder_is_not_mistaken_for_a_program_without_the_library(
    project, name, count
):
    result = check(project, f"cp T missing; T fork spawn-in-tests {name}")
    assert result.stderr.endswith(f"{count} processes of test_ends\nhprof: no leaks found\n")


def test_the_rust_compiler_may_load_a_library_of_the_project(project, tmp_path):
    library = shutil.copy(build("report/ends.c", "-shared", "-fPIC", name="macros.so"), project)
    tools = tmp_path / "tools"
    tools.mkdir()
    for name, is_named in ("rustc", False), ("interpreter", True):
        shutil.copy("/bin/true", tools / name)
        script = f'T; export LD_PRELOAD="$LD_PRELOAD ./{os.path.basename(library)}"; {name}'
        script = script.replace("T", "tests/test_ends", 1)
        result = hprof(
            "run", "--leaks", "--", "bash", "-c", script, cwd=project, PATH=f"{tools}:/bin"
        )
        assert ("loaded a library of the project's" in result.stderr) == is_named


@pytest.mark.parametrize("way", ["exit", "daemon", "execv T", "execv /bin/true"])
def test_a_child_that_exits_or_makes_an_exec_is_not_missed(project, way):
    assert check(project, f"T fork {way}").stderr.endswith("no leaks found\n")


def test_a_child_that_outlives_the_command_is_awaited_or_named(project):
    assert "leaked 1000 bytes" in check(project, "T orphan 300").stderr
    result = check(project, "T orphan 15000")
    assert result.returncode == 2 and "a child that it forked is still running" in result.stderr


def test_a_program_that_starts_after_the_command_has_ended_is_checked(project):
    assert check(project, "T; (sleep 0.3; T leak) &").returncode == 1


def test_children_from_before_the_command_are_not_awaited(project):
    script = '"$0" run --leaks tests/test_ends 2> >(cat >&2)'
    result = run("bash", "-c", script, BUILD / "hprof", cwd=project)
    assert "left running" not in result.stderr and "no leaks found" in result.stderr


def test_excused_programs_do_not_hide_the_one_that_fails_the_run(project):
    result = check(project, "for i in $(seq 11); do cp T $i; ./$i child-_exit; done; T _exit; true")
    assert result.returncode == 2 and "no leak check of test_ends" in result.stderr
    assert "nor of 1 more" in result.stderr


def test_a_command_in_a_hidden_folder_at_home_is_checked_as_installed(project, tmp_path):
    (tmp_path / ".tools").mkdir()
    command = shutil.copy(project / "tests" / "test_ends", tmp_path / ".tools")
    assert hprof("run", "--leaks", command, "leak", cwd=project, HOME=tmp_path).returncode == 1


def test_a_program_under_valgrind_gets_no_verdict(project):
    result = check(project, "valgrind -q T leak")
    assert result.returncode == 2 and "hprof is not its malloc" in result.stderr


def with_plugin(project, script, *flags):
    name = "run-plugin" + "".join(flags).replace(",", "") + ".so"
    plugin = build("report/plugin.c", "-shared", "-fPIC", *flags, name=name)
    shutil.copy(plugin, project / "plugin.so")
    lines = ["import ctypes, os", "lose = ctypes.CDLL('./plugin.so').lose", *script]
    (project / "script.py").write_text("\n".join(lines))
    return hprof("run", "--leaks", "/usr/bin/python3", "script.py", cwd=project)


def test_an_installed_command_is_checked_if_it_runs_the_projects_library(project):
    result = with_plugin(project, ["lose()", "os.system('tests/test_ends')"])
    assert result.returncode == 1 and "checked 2 processes" in result.stderr


@pytest.mark.parametrize("ending", ["", "; _ctypes.dlclose(plugin._handle)"])
def test_an_installed_program_that_loads_the_projects_library_is_named(project, ending):
    plugin = build("report/plugin.c", "-shared", "-fPIC", name="run-plugin.so")
    shutil.copy(plugin, project / "plugin.so")
    script = f"import ctypes, _ctypes; plugin = ctypes.CDLL('./plugin.so'){ending}"
    result = check(project, f'T; /usr/bin/python3 -c "{script}"; ls')
    assert "installed, but loaded a library of the project's" in result.stderr
    assert result.stderr.endswith("those have no leaks; 1 more could not be checked\n")


@pytest.mark.parametrize("first_line", ["#!/usr/bin/python3", "#! /usr/bin/env python3"])
def test_a_script_is_checked_if_it_uses_the_projects_library(project, first_line):
    plugin = build("report/plugin.c", "-shared", "-fPIC", name="run-plugin.so")
    shutil.copy(plugin, project / "plugin.so")
    script = project / "runner"
    (project / "site-packages").mkdir()
    shutil.copy(plugin, project / "site-packages/plugin.so")
    lose = "import ctypes; ctypes.CDLL('{}/plugin.so').lose()".format
    for code, status in (lose("."), 1), (lose("site-packages"), 2), ("pass", 2):
        script.write_text(f"{first_line}\n{code}\n")
        script.chmod(0o755)
        result = hprof("run", "--leaks", "./runner", cwd=project, PATH="/usr/bin")
        assert result.returncode == status, result.stderr


def test_a_program_that_is_started_through_the_loader_is_checked(project):
    loader = re.search(r"(\S+/ld-\S+) \(", run("ldd", BUILD / "hprof").stdout)[1]
    direct = hprof("run", "--leaks", loader, "tests/test_ends", "leak", cwd=project)
    for result in direct, check(project, f"{loader} T leak; T"):
        assert result.returncode == 1 and "static" not in result.stderr


def test_leaks_through_the_same_c_frames_keep_their_python_lines(project):
    said = with_plugin(project, ["lose()", "lose()"]).stderr
    assert "script.py:3" in said and "script.py:4" in said


def test_a_replaced_library_without_a_build_id_gives_no_names(project):
    script = [
        "lose()",
        "os.system('cp plugin.so copy; touch -d 2001-01-01 copy; mv copy plugin.so')",
    ]
    assert "plugin.c:" in with_plugin(project, script).stderr
    said = with_plugin(project, script, "-Wl,--build-id=none").stderr
    assert "plugin.so+0x" in said and "plugin.c:" not in said


def test_after_an_exec_the_new_program_answers_for_the_process(project):
    result = check(project, "T exec T")
    assert result.returncode == 0 and result.stderr.endswith("no leaks found\n")
    assert check(project, "T exec T leak").returncode == 1


@pytest.mark.parametrize("way", ["child", "free-twice", "other-user"])
def test_other_faults_fail_the_run(project, way):
    if way == "other-user" and os.getuid() != 0:
        pytest.skip("only root can change its user")
    assert check(project, f"T {way}; T", HEAP_CHECK_EXIT_STATUS=23).returncode == 23


@pytest.mark.parametrize(
    "way, blocks",
    [(way, 1) for way in ("before", "bare", "daemon", "dropped")]
    + [(way, 8) for way in ("own", "anew", "grandchildren")],
)
def test_a_block_that_a_fork_has_copied_counts_once(project, way, blocks):
    shutil.copy(build("report/forks.c"), project / "tests" / "test_ends")
    result = check(project, f"T {way}; T {way}")
    total = f"{2 * blocks * 500} bytes in {2 * blocks} blocks"
    assert result.returncode == 1 and result.stderr.endswith(f"hprof: leaked {total}\n")
    assert f"Direct leak of {total}" in result.stderr
    (project / "leaks.supp").write_text("leak:make_record\n")
    result = check(project, f"T {way}; T {way}", HEAP_CHECK_SUPPRESSIONS="leaks.supp")
    assert f"suppressed {total}" in result.stderr and "leaked" not in result.stderr


# With 8,191 forks between the first two children, their blocks' epochs agree in the low bits.
@pytest.mark.parametrize(
    "way, blocks, settings",
    [("anew", 8, {}), ("anew", 8, {"HEAPPROFILE": "heap"}), ("remote", 1, {})],
)
def test_the_total_is_right_after_thousands_of_forks(project, way, blocks, settings):
    shutil.copy(build("report/forks.c"), project / "tests" / "test_ends")
    result = check(project, f"T {way} 8191", **settings)
    assert f"hprof: leaked {blocks * 500} bytes in {blocks} blocks" in result.stderr
    assert result.returncode == 1 and "#0 make_record" in result.stderr


def test_a_leak_fails_the_run_although_the_relative_that_claimed_it_never_reports(project):
    shutil.copy(build("report/forks.c"), project / "tests" / "test_ends")
    result = check(project, "T silenced")
    assert result.returncode == 1 and "some stacks are missing" in result.stderr
    assert result.stderr.endswith("hprof: leaked 500 bytes in 1 blocks\n")


def test_a_block_that_a_child_suppresses_still_counts_where_the_parent_loses_it(project):
    shutil.copy(build("report/forks.c"), project / "tests" / "test_ends")
    (project / "leaks.supp").write_text("leak:make_holder\n")
    result = check(project, "T held", HEAP_CHECK_SUPPRESSIONS="leaks.supp")
    assert "#0 make_record" in result.stderr and "missing" not in result.stderr


def test_without_a_merged_verdict_each_relative_fails_for_itself(project):
    result = hprof("run", build("report/forks.c"), "before", cwd=project, HEAPCHECK="normal")
    assert result.returncode == 1 and result.stderr.count("leaked 500 bytes") == 1 + 8


@needs_root
def test_a_forked_child_that_cannot_be_checked_keeps_its_status(project):
    result = preloaded(build("report/ends.c"), "jailed-child", cwd=project, HEAPCHECK="normal")
    assert result.returncode == 0 and "hprof: no leak check" in result.stderr
    assert check(project, "T jailed-child").returncode != 0


def test_suppressions_are_found_from_any_working_folder(project):
    (project / "leaks.supp").write_text("leak:lose_record\n")
    result = check(project, "cd / && ~-/T leak", HEAP_CHECK_SUPPRESSIONS="leaks.supp")
    assert result.returncode == 0 and "suppressed 1000 bytes" in result.stderr


def test_the_commands_own_failure_keeps_its_status(project):
    assert check(project, "T leak; exit 5").returncode == 5


def test_an_installed_command_is_checked_unless_it_runs_the_projects_programs(project):
    assert "checked 1 process of true\n" in hprof("run", "--leaks", "true", cwd=project).stderr
    result = hprof("run", "--leaks", "flock", ".", "tests/test_ends", cwd=project)
    assert "checked 1 process of test_ends\n" in result.stderr


@pytest.mark.parametrize(
    "command",
    [
        ["/usr/bin/python3", "-c", "import subprocess; subprocess.run('tests/test_ends', env={})"],
        ["flock", ".", "true"],
        ["/usr/bin/python3", shutil.which("meson"), "--version"],
    ],
)
def test_a_clean_launcher_alone_gives_no_verdict(project, command):
    result = hprof("run", "--leaks", "--", *command, cwd=project)
    assert result.returncode == 2 and "no verdict" in result.stderr


@pytest.mark.parametrize(
    "programs, is_selected",
    [
        ("test_*", True),
        ("*_end?", True),
        ("tests/", True),
        ("./tests/test_ends", True),
        ("!/usr/", True),
        ("!tests/,test_ends", True),
        ("tests/,!*ends", False),
        ("ends", False),
        ("test", False),
        ("tests*ends", False),
        ("/tests/", False),
        ("test_ends/", False),
    ],
)
def test_programs_are_chosen_by_pattern_and_folder(project, programs, is_selected):
    result = preloaded(project / "tests/test_ends", HEAPCHECK="normal", HPROF_PROGRAM=programs)
    assert ("no leaks found" in result.stderr) == is_selected


def test_a_crash_is_reported_with_its_signal_and_stack(project):
    result = hprof("run", "--output=out", "tests/test_ends", "crash", cwd=project)
    heading, first, second = result.stderr.split(") crashed")[1].splitlines()[:3]
    assert result.returncode == -signal.SIGSEGV and "with SIGSEGV" in heading
    assert "#0 follow_null" in first and "ends.c:" in first and "#1 main" in second
    # The checkout's own path may hold any word.
    messages = result.stderr.replace(str(ROOT), "")
    assert "the profiles are in out" in messages and "work" not in messages
    assert "died of a signal" in hprof("out/cpu.prof", cwd=project).stdout


def test_exact_records_every_allocation(project):
    hprof("run", "--exact", "--output=out", "tests/test_ends", "leak", cwd=project)
    assert "none left out" in hprof("out/heap", cwd=project).stdout
