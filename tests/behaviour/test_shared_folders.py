"""Folders that several users write to, or that are cleaned while a server runs."""

import os
import re
import shutil
import tempfile
from pathlib import Path

import pprof_file
import pytest
from support import LIBRARY, build, hprof, needs_root, run

pytestmark = needs_root

BOTH = {"CPUPROFILE": "cpu", "HEAPPROFILE": "heap", "HEAPCHECK": "off"}
STICKY = 0o1777
NOBODY = 65534
AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
WITHOUT_CHOWN = ["setpriv", "--bounding-set=-chown"]
DROP = f"POSIX::setuid({NOBODY});"
CLOSE_ALL = "POSIX::close($_) for 3 .. 2047;"


@pytest.fixture
def folder():
    """Unlike tmp_path, every user can reach it, and the library beside it."""
    with tempfile.TemporaryDirectory() as public:
        os.chmod(public, 0o755)
        shutil.copy(LIBRARY, Path(public, "libhprof.so"))
        Path(public, "out").mkdir(mode=0o755)
        yield Path(public, "out")


def work_until(seconds):
    return f"1 until (times)[0] + (times)[1] > {seconds};"


def perl(folder, script, *arguments, under=(), **settings):
    command = ["env", f"LD_PRELOAD={folder.parent}/libhprof.so", "perl", "-MPOSIX", "-e", script]
    return run(*under, *command, *arguments, cwd=folder, **{**BOTH, **settings}).stderr


def cpu_seconds(folder):
    merged = folder.parent / "merged"
    result = hprof("--proto", "--children", f"--output={merged}", folder / "cpu")
    assert result.returncode == 0, result.stderr
    return pprof_file.read(merged).total("cpu") / 1e9


def about(seconds):
    """Perl's clock counts hundredths, twice, and each program's start is not profiled."""
    return pytest.approx(seconds, abs=0.15)


def endings(shelf):
    return sorted(path.suffix for path in shelf.iterdir())


@pytest.mark.parametrize("under", [[], WITHOUT_CHOWN], ids=["root", "without-chown"])
@pytest.mark.parametrize("settings", [{}, {"HPROF_INTERVAL": "1s"}], ids=["whole", "intervals"])
def test_a_server_that_gives_up_root_in_a_sticky_folder_has_its_time_once(folder, under, settings):
    folder.chmod(STICKY)
    said = perl(folder, work_until(0.3) + DROP + work_until(2.3), under=under, **settings)
    assert "cannot write" not in said and cpu_seconds(folder) == about(2.3)
    dumps = [pprof_file.read(path).fact("reason") for path in sorted(folder.glob("*.heap"))]
    assert set(dumps[:-1]) == ({"interval"} if settings else set()) and dumps[-1] == "exit"


@pytest.mark.parametrize("under", [[], WITHOUT_CHOWN], ids=["root", "without-chown"])
@pytest.mark.parametrize("before_s", [0, 1.3])
def test_the_next_program_in_a_sticky_folder_has_a_profile_too(folder, under, before_s):
    folder.chmod(STICKY)
    script = DROP + work_until(before_s) + "exec 'perl', '-e', @ARGV"
    said = perl(folder, script, work_until(before_s + 0.4), under=under)
    assert "cannot write" not in said and cpu_seconds(folder) == about(before_s + 0.4)


@pytest.mark.parametrize("under", [[], WITHOUT_CHOWN], ids=["root", "without-chown"])
def test_closing_all_descriptors_in_a_sticky_folder_counts_nothing_twice(folder, under):
    folder.chmod(STICKY)
    said = perl(folder, work_until(0.4) + DROP + CLOSE_ALL + work_until(0.8), under=under)
    assert "cannot write" not in said and cpu_seconds(folder) == about(0.8)


def run_nobody(folder, step):
    program = shutil.copy(build("process/nobody.c"), folder.parent)
    preload = f"LD_PRELOAD={folder.parent}/libhprof.so"
    result = run("env", preload, program, step, cwd=folder, timeout=20, **BOTH)
    assert result.returncode == 0
    return result.stderr


@pytest.mark.parametrize(
    "call", ["close", "closefrom", "close_range", "raw_close", "raw_close_range"]
)
def test_a_daemon_that_closes_all_descriptors_keeps_its_profiles_and_none_of_its_own(folder, call):
    assert "cannot write" not in run_nobody(folder, call)
    assert cpu_seconds(folder) == about(0.3)
    assert pprof_file.read(folder / "heap.0001.heap").fact("reason") == "exit"


def test_a_daemon_that_closes_descriptors_until_none_is_left_comes_to_an_end(folder):
    assert "cannot write" in run_nobody(folder, "close_until_none")


@pytest.mark.parametrize("call", ["posix_spawn", "system", "popen", "addclose", "addclosefrom"])
def test_a_child_that_libc_starts_without_the_folder_has_a_profile(folder, call):
    assert "cannot write" not in run_nobody(folder, call)
    assert cpu_seconds(folder) == about(0.6)


def test_children_have_profiles_while_another_thread_spawns_unprofiled_ones(folder):
    run_nobody(folder, "both-kinds")
    said = hprof("--text", "--children", folder / "heap").stdout
    # Of 100. One is lost if this machine stalls the other thread's spawn for 100 ms.
    assert int(re.search(r"and (\d+) more", said)[1]) >= 95


def test_a_child_that_closes_descriptors_before_its_exec_has_a_profile(folder):
    script = DROP + "if (!fork) {" + CLOSE_ALL + "exec 'perl', '-e', @ARGV } wait"
    assert "cannot write" not in perl(folder, script, work_until(0.4))
    assert cpu_seconds(folder) == about(0.4)


@pytest.mark.parametrize("kind", ["static", "set-gid", "script", "unreadable-library"])
def test_a_program_that_will_not_load_the_library_inherits_no_file(folder, kind):
    flags = ["-static"] if kind in ("static", "script") else []
    name = "count-descriptors" + "".join(flags)
    program = Path(shutil.copy(build("process/count-descriptors.c", *flags, name=name), folder))
    if kind == "set-gid":
        os.chown(program, 0, NOBODY)
        program.chmod(0o2755)
    if kind == "script":
        (folder / "script").write_text(f"#! {program} argument\n")
        program = folder / "script"
        program.chmod(0o755)
    if kind == "unreadable-library":
        (folder.parent / "libhprof.so").chmod(0o700)
    assert "inherited: 0\n" in perl(folder, DROP + "exec @ARGV", program)


@pytest.mark.parametrize("how", ["unreadable", "by-the-loader"])
def test_a_program_that_is_not_plainly_dynamic_still_gets_the_files(folder, how):
    program = Path(shutil.copy(shutil.which("perl"), folder))
    program.chmod(0o711 if how == "unreadable" else 0o755)
    loader = re.findall(r"/\S+/ld-linux\S+", run("ldd", program).stdout)[-1:]
    command = [*(loader if how == "by-the-loader" else []), program, "-e", work_until(0.4)]
    assert "cannot write" not in perl(folder, DROP + "exec @ARGV", *command)
    assert cpu_seconds(folder) == about(0.4)


def test_an_exec_of_a_bad_pointer_fails_as_on_glibc(folder):
    assert "cannot write" not in run_nobody(folder, "bad-exec")


def test_a_script_that_has_locked_itself_keeps_the_lock_when_it_spawns_itself(folder):
    (folder / "script").write_text("#!/bin/sh\n")
    (folder / "script").chmod(0o755)
    spawn = (
        "import fcntl, os; script = open('script'); fcntl.lockf(script, fcntl.LOCK_SH);"
        f"os.setuid({NOBODY}); os.waitpid(os.posix_spawn('./script', ['script'], os.environ), 0);"
        "print(open(f'/proc/self/fdinfo/{script.fileno()}').read())"
    )
    preload = f"LD_PRELOAD={folder.parent}/libhprof.so"
    result = run("env", preload, "/usr/bin/python3", "-c", spawn, cwd=folder, **BOTH)
    assert "POSIX" in result.stdout, result.stderr


def test_a_child_without_the_folder_has_one_heap_however_often_it_execs(folder):
    child = "$held = 'x' x $ARGV[0]; exec 'perl', '-e', '1'"
    perl(folder, DROP + "if (!fork) {" + child + "} wait", 50 << 20)
    merged = folder.parent / "merged"
    assert hprof("--proto", "--children", f"--output={merged}", folder / "heap").returncode == 0
    assert pprof_file.read(merged).total("inuse_space") < 10 << 20


def test_the_log_goes_on_in_the_next_program(folder):
    said = perl(folder, DROP + "exec 'perl', '-e', '1'", HPROF_LOG="log")
    assert said == "" and (folder / "log").read_text().count("PROFILE:") == 1


@pytest.mark.parametrize("mode", [0o755, STICKY], ids=["roots", "sticky"])
def test_a_server_that_ends_under_setfsuid_keeps_its_profiles(folder, mode):
    folder.chmod(mode)
    assert "cannot write" not in run_nobody(folder, "setfsuid")
    assert cpu_seconds(folder) == about(0.3)


@pytest.mark.parametrize("mode", [0o755, STICKY], ids=["roots", "sticky"])
@pytest.mark.parametrize("call, users", [("setuid", 1), ("setreuid", 2), ("setresuid", 3)])
def test_a_change_of_user_through_syscall_loses_no_profile(folder, mode, call, users):
    folder.chmod(mode)
    numbers = run("cpp", "-dM", "-include", "sys/syscall.h", "/dev/null").stdout
    number = re.search(rf"__NR_{call} (\d+)", numbers)[1]
    change = f"syscall({number}{f', {NOBODY}' * users}) == 0 or die;"
    said = perl(folder, work_until(0.2) + change + work_until(0.6))
    assert "cannot write" not in said and cpu_seconds(folder) == about(0.6)


def test_a_profile_that_was_cleaned_away_is_written_again(folder):
    folder.chmod(STICKY)
    remove = "if (!fork) { POSIX::read($r, $b, 1); unlink 'cpu'; POSIX::_exit(0) }"
    script = "($r, $w) = POSIX::pipe();" + remove + DROP + "POSIX::write($w, 'x', 1); wait;"
    said = perl(folder, script + work_until(0.4), under=WITHOUT_CHOWN)
    assert "cannot write" not in said and pprof_file.read(folder / "cpu").fact("reason") == "exit"


def test_a_folder_that_was_removed_before_the_change_of_user_is_made_again(folder):
    script = "unlink <inner/*>; rmdir 'inner' or die;" + DROP + work_until(0.4)
    said = perl(folder, script, CPUPROFILE="inner/cpu")
    assert "cannot write" not in said and cpu_seconds(folder / "inner") == about(0.4)


def test_intervals_from_before_an_exec_stay_without_the_folder(folder):
    script = DROP + work_until(1.3) + "exec 'perl', '-e', @ARGV"
    perl(folder, script, work_until(1.7), HPROF_INTERVAL="60s")
    assert cpu_seconds(folder) == about(1.7)


def test_the_log_goes_on_after_a_change_of_user(folder):
    said = perl(folder, DROP, HPROF_LOG="log")
    assert said == "" and "PROFILE:" in (folder / "log").read_text()


def test_a_removed_log_is_made_again_after_a_change_of_user(folder):
    perl(folder, f"$> = {NOBODY}; $> = 0; unlink 'log'", HPROF_LOG="log")
    assert "PROFILE:" in (folder / "log").read_text()


def test_a_child_that_loses_proc_by_its_own_chroot_says_that_it_is_unchecked(folder):
    said = perl(folder, "if (!fork) { chroot '.' or die; exit } wait", HEAPCHECK="")
    assert said.count("no leak check") == 1


def test_nothing_is_created_in_a_chroot_after_a_clean_up(folder):
    jail = folder.parent / "jail"
    (jail / folder.relative_to("/")).mkdir(parents=True)
    script = f"use File::Glob; chroot '{jail}' or die; unlink <cpu* heap*>"
    perl(folder, script, HPROF_LOG="log")
    assert not [path for path in jail.rglob("*") if path.is_file()]
    assert "cannot write" in (folder / "log").read_text()


def test_runs_move_aside_after_root_has_used_the_folder(folder):
    os.chown(folder, NOBODY, NOBODY)
    for under in [], [], AS_NOBODY:
        perl(folder, "1", under=under)
    assert not list(folder.glob("*_*"))
    assert endings(folder / f"hprof-earlier-{NOBODY}") == [".ended", ".ended"]


def test_runs_that_cannot_move_aside_say_so_and_are_not_summed(folder):
    folder.chmod(STICKY)
    perl(folder, "1")
    assert "cannot move an earlier run's files" in perl(folder, "1", under=AS_NOBODY)
    for name in "cpu", "heap":
        result = hprof("--text", "--children", name, cwd=folder)
        assert "another run" in result.stderr and "the sum of" not in result.stdout


@pytest.mark.parametrize("first", ["", DROP], ids=["root", "without-the-folder"])
def test_a_kill_after_a_failed_exec_is_a_crash(folder, first):
    (folder / "garbage").write_text("#!/no/such/interpreter\n")
    (folder / "garbage").chmod(0o755)
    perl(folder, first + "exec {'./garbage'} 'garbage'; kill 'KILL', $$")
    perl(folder, "1")
    assert endings(folder / "hprof-earlier") == [".crashed", ".crashed"]
