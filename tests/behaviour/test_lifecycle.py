"""No profile is lost, however a process starts others or ends."""

import contextlib
import ctypes
import fcntl
import os
import signal
import subprocess
import sys
import time

import pprof_file
import pytest
from support import (
    LIBRARY,
    PROGRAMS,
    TOOL,
    WORK_THEN_EXEC,
    build,
    environment,
    hprof,
    preloaded,
    run,
)

BOTH = {"CPUPROFILE": "cpu.prof", "HEAPPROFILE": "heap"}
BLOCK_BYTES = 8 << 20
WORK = {"work", "first_work", "second_work", "last_work"}
EXEC_FORMS = "execl execlp execle execv execve execvp execvpe fexecve execveat".split()


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def cpu_work(path):
    return pprof_file.read(path).names() & WORK


def heap_work(path):
    profile = pprof_file.read(path)
    return {name for name in WORK if profile.cum(name, "alloc_space") >= BLOCK_BYTES}


def assert_complete(folder):
    assert names_in(folder) == ["cpu.prof", "heap.0001.heap"]
    assert cpu_work(folder / "cpu.prof") == heap_work(folder / "heap.0001.heap") == {"work"}


@pytest.mark.parametrize(
    "how", "return chdir _exit _Exit exit_group quick_exit handler thread".split()
)
def test_profiles_are_complete_after_every_kind_of_exit(tmp_path, how):
    assert preloaded(build("process/endings.c"), how, cwd=tmp_path, **BOTH).returncode == 7
    assert_complete(tmp_path)


def test_profiles_are_complete_when_main_ends_by_pthread_exit(tmp_path):
    result = preloaded(build("process/endings.c"), "pthread_exit", cwd=tmp_path, **BOTH)
    assert result.returncode == 0
    assert_complete(tmp_path)


@pytest.mark.parametrize(
    "how, number",
    [
        ("signal", signal.SIGTERM),
        ("signal", signal.SIGINT),
        ("signal", signal.SIGPIPE),
        ("signal", signal.SIGXCPU),
        ("one-shot", signal.SIGTERM),
        ("raw-reset", signal.SIGTERM),
        ("kill-in-thread", signal.SIGTERM),
        ("abort", signal.SIGABRT),
        ("abort-handled", signal.SIGABRT),
        ("abort-exhausted", signal.SIGABRT),
        ("fault", signal.SIGSEGV),
    ],
)
def test_fatal_signal_leaves_profiles_and_still_kills(tmp_path, how, number):
    limits = ["--core=0", *[f"--as={90 << 20}"] * (how == "abort-exhausted")]
    launcher = ["prlimit", *limits, "env", "--default-signal", f"LD_PRELOAD={LIBRARY}"]
    result = run(*launcher, build("process/endings.c"), how, int(number), cwd=tmp_path, **BOTH)
    assert result.returncode == -number
    assert_complete(tmp_path)


@pytest.mark.parametrize("number", [signal.SIGSEGV, signal.SIGTERM])
@pytest.mark.parametrize("way", ["clone", "guest", "second-guest"])
def test_fatal_signal_without_libcs_thread_pointer_leaves_profiles(tmp_path, number, way):
    program = build("process/raw-thread-dies.c")
    launcher = ["prlimit", "--core=0", "env", "--default-signal", f"LD_PRELOAD={LIBRARY}"]
    assert run(*launcher, program, int(number), way, cwd=tmp_path, **BOTH).returncode == -number
    assert pprof_file.read(tmp_path / "cpu.prof").fact("reason") == "signal"
    assert pprof_file.read(max(tmp_path.glob("*.heap"))).flat("keep_block") == BLOCK_BYTES


@contextlib.contextmanager
def held_between_the_last_files(*command, cwd):
    """A full stderr holds the program at the CPU profile's closing line."""
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
    env = environment(LD_PRELOAD=LIBRARY, **BOTH)
    streams = {"stdout": subprocess.PIPE, "stderr": writer}
    with subprocess.Popen(command, cwd=cwd, env=env, **streams) as process:
        os.close(writer)
        with open(reader, "rb") as stderr:
            yield process
            stderr.read()


def is_final(path):
    return path.exists() and pprof_file.read(path).fact("reason") == "exit"


def test_sigterm_between_the_last_two_files_loses_neither(tmp_path):
    with held_between_the_last_files(build("process/endings.c"), "return", cwd=tmp_path) as process:
        while not is_final(tmp_path / "cpu.prof") and process.poll() is None:
            time.sleep(0.01)
        process.terminate()
    assert process.returncode == -signal.SIGTERM
    assert_complete(tmp_path)


@pytest.mark.parametrize("how", "exit errx _exit abort fault exec".split())
def test_thread_that_outlives_the_exit_handlers_does_not_change_the_status(tmp_path, how):
    with held_between_the_last_files(build("process/latecomer.c"), how, cwd=tmp_path) as process:
        process.stdout.read()
        time.sleep(0.1)
    assert process.returncode == 0
    assert names_in(tmp_path) == ["cpu.prof", "heap.0001.heap"]


def test_inherited_ignored_signal_stays_ignored(tmp_path):
    launcher = ["env", "--ignore-signal=TERM", f"LD_PRELOAD={LIBRARY}"]
    result = run(*launcher, "sh", "-c", "kill $$; echo alive", cwd=tmp_path, **BOTH)
    assert result.stdout == "alive\n"


def test_checkpoints_survive_sigkill(tmp_path):
    result = preloaded(build("process/endings.c"), "signal", 9, 1.5, cwd=tmp_path, **BOTH)
    assert result.returncode == -signal.SIGKILL
    assert pprof_file.read(tmp_path / "cpu.prof").fact("reason") == "checkpoint"
    assert_complete(tmp_path)


@pytest.mark.parametrize("where", ["main", "thread", "child"])
def test_heap_checkpoint_comes_without_further_allocation(tmp_path, where):
    preloaded(build("process/computes.c"), where, cwd=tmp_path, HEAPPROFILE="heap")
    assert heap_work(max(tmp_path.glob("heap*"))) == {"work"}


@pytest.mark.parametrize("settings", [BOTH, {"HEAPPROFILE": "heap"}], ids=["both", "heap"])
def test_program_that_works_briefly_and_then_polls_gets_a_checkpoint(tmp_path, settings):
    preloaded(build("process/computes.c"), "polls", cwd=tmp_path, **settings)
    assert heap_work(tmp_path / "heap.0001.heap") == {"work"}
    assert "CPUPROFILE" not in settings or cpu_work(tmp_path / "cpu.prof") == {"work"}


def test_early_sigkill_leaves_no_earlier_runs_profile(tmp_path):
    preloaded(build("process/endings.c"), "return", cwd=tmp_path, **BOTH)
    preloaded("sh", "-c", "kill -9 $$", cwd=tmp_path, **BOTH)
    assert cpu_work(tmp_path / "cpu.prof") == set()


def test_processes_of_one_run_share_its_name(tmp_path):
    for _ in range(2):
        preloaded("sh", "-c", "/bin/true; (:); exec true", cwd=tmp_path, CPUPROFILE="cpu")
    runs = [pprof_file.read(path).fact("run") for path in tmp_path.rglob("cpu*") if path.is_file()]
    assert sorted(runs.count(name) for name in set(runs)) == [3, 3]


def test_parent_of_a_daemon_keeps_its_profile(tmp_path):
    preloaded(build("process/endings.c"), "daemon", cwd=tmp_path, **BOTH)
    assert cpu_work(tmp_path / "cpu.prof") == heap_work(tmp_path / "heap.0001.heap") == {"work"}


@pytest.mark.parametrize("how", "fork _Fork vfork posix_spawn system popen".split())
def test_child_counts_from_zero_in_files_of_its_own(tmp_path, how):
    child = int(preloaded(build("process/family.c"), how, cwd=tmp_path, **BOTH).stdout)
    assert cpu_work(tmp_path / f"cpu.prof_{child}") == {"second_work"}
    assert heap_work(max(tmp_path.glob(f"heap_{child}.*"))) == {"second_work"}
    assert cpu_work(tmp_path / "cpu.prof") == {"first_work", "last_work"}
    assert heap_work(tmp_path / "heap.0001.heap") == {"first_work", "last_work"}


def test_a_jump_within_a_handler_leaves_no_timer_to_the_next_program(tmp_path):
    settings = {"CPUPROFILE": "cpu", "CPUPROFILE_PER_THREAD_TIMERS": 0}
    status = preloaded(build("process/inner-jump.c"), cwd=tmp_path, **settings).returncode
    if status == 77:
        pytest.skip("the kernel has no F_NOTIFY")
    assert status == 0


def test_a_second_namespace_without_threads_hides_no_bare_fork(tmp_path):
    result = preloaded(build("process/family.c"), "_Fork", cwd=tmp_path, ADD_NAMESPACE=1, **BOTH)
    assert cpu_work(tmp_path / f"cpu.prof_{int(result.stdout)}") == {"second_work"}


@pytest.mark.parametrize("how", ["vfork", "posix_spawn", "syscall"])
def test_child_is_a_child_even_if_only_the_variables_are_passed_on(tmp_path, how):
    result = preloaded(build("process/family.c"), how, cwd=tmp_path, FORGET_NOTES=1, **BOTH)
    assert cpu_work(tmp_path / f"cpu.prof_{int(result.stdout)}") == {"second_work"}


@pytest.mark.skipif(not hasattr(ctypes.CDLL(None), "pidfd_spawn"), reason="glibc is too old")
def test_child_of_pidfd_spawn_leaves_its_parents_files_alone(tmp_path):
    command = [build("process/family.c"), "pidfd_spawn"]
    child = int(preloaded(*command, cwd=tmp_path, FORGET_NOTES=1, **BOTH).stdout)
    assert cpu_work(tmp_path / f"cpu.prof_{child}") == {"second_work"}
    assert heap_work(max(tmp_path.glob(f"heap_{child}.*"))) == {"second_work"}
    assert cpu_work(tmp_path / "cpu.prof") == {"first_work", "last_work"}
    assert heap_work(tmp_path / "heap.0001.heap") == {"first_work", "last_work"}


def test_failed_exec_in_a_vfork_child_changes_nothing_in_the_parent(tmp_path):
    preloaded(build("process/family.c"), "vfork", "/dev/null", cwd=tmp_path, **BOTH)
    assert names_in(tmp_path) == ["cpu.prof", "heap.0001.heap"]
    assert cpu_work(tmp_path / "cpu.prof") == {"first_work", "last_work"}


@pytest.mark.parametrize("form", [*EXEC_FORMS, "SYS_execve"])
def test_exec_keeps_the_name_and_dump_numbers_go_on(tmp_path, form):
    assert preloaded(build("process/family.c"), form, cwd=tmp_path, **BOTH).returncode == 0
    assert names_in(tmp_path) == ["cpu.prof", "heap.0001.heap", "heap.0002.heap"]
    assert heap_work(tmp_path / "heap.0001.heap") == {"first_work"}
    assert heap_work(tmp_path / "heap.0002.heap") == {"second_work"}
    assert cpu_work(tmp_path / "cpu.prof") == {"second_work"}


def test_a_server_that_execs_anew_keeps_its_cpu_profile_so_far(tmp_path):
    result = preloaded(build("process/family.c"), "execv", cwd=tmp_path, WORK_LONG=1, **BOTH)
    kept = tmp_path / f"cpu.prof_{int(result.stdout)}"
    assert str(kept) in result.stderr
    assert (cpu_work(kept), cpu_work(tmp_path / "cpu.prof")) == ({"first_work"}, {"second_work"})


def test_each_reload_keeps_a_cpu_profile_and_a_wrapper_between_them_does_not(tmp_path):
    command = [
        *WORK_THEN_EXEC,
        1.2,
        "env",
        *WORK_THEN_EXEC,
        2.4,
        build("process/family.c"),
        "second",
    ]
    pid = int(preloaded(*command, cwd=tmp_path, CPUPROFILE="cpu").stdout)
    assert names_in(tmp_path) == ["cpu", f"cpu_{pid}", f"cpu_{pid}-2"]
    assert cpu_work(tmp_path / "cpu") == {"second_work"}


def test_a_server_whose_exec_fails_has_its_cpu_time_once(tmp_path):
    garbage = tmp_path / "garbage"
    garbage.touch(mode=0o755)
    program = build("process/family.c")
    result = preloaded(program, "execl", garbage, cwd=tmp_path, WORK_LONG=1, CPUPROFILE="cpu")
    assert (result.stdout.strip(), names_in(tmp_path)) == ("ENOEXEC", ["cpu", "garbage"])
    assert cpu_work(tmp_path / "cpu") == {"first_work", "last_work"}


@pytest.mark.parametrize("path, error", [("/no/such/program", "ENOENT"), ("/dev/null", "EACCES")])
def test_profiling_goes_on_after_a_failed_exec(tmp_path, path, error):
    result = preloaded(build("process/family.c"), "execl", path, cwd=tmp_path, **BOTH)
    assert result.stdout.strip() == error
    assert cpu_work(tmp_path / "cpu.prof") == {"first_work", "last_work"}
    assert heap_work(max(tmp_path.glob("heap.*"))) == {"first_work", "last_work"}


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_wrapper_script_gives_the_real_programs_profile(tmp_path, shell):
    script = 'cd / && exec "$0" return'
    preloaded(shell, "-c", script, build("process/endings.c"), cwd=tmp_path, **BOTH)
    assert cpu_work(tmp_path / "cpu.prof") == heap_work(max(tmp_path.glob("heap.*"))) == {"work"}


def test_short_child_of_a_script_writes_one_dump(tmp_path):
    preloaded("bash", "-c", "for i in 1 2 3; do /bin/true; done; :", cwd=tmp_path, **BOTH)
    assert [path.name[-9:] for path in tmp_path.glob("heap_*")] == ["0001.heap"] * 3


def test_descendant_with_another_value_begins_its_own_run(tmp_path):
    script = 'CPUPROFILE=other.prof "$0" return; :'
    preloaded("sh", "-c", script, build("process/endings.c"), cwd=tmp_path, **BOTH)
    assert cpu_work(tmp_path / "other.prof") == {"work"}


def test_new_run_moves_its_prefixes_old_dumps_aside_and_nothing_else(tmp_path):
    preloaded("sh", "-c", "/bin/true; :", cwd=tmp_path, HEAPPROFILE="heap")
    assert list(tmp_path.glob("heap_*"))
    preloaded("true", cwd=tmp_path, HEAPPROFILE="heap_2")
    others = ["heap", "heap.old.heap", "heap.0001.heap.txt", "heap2.0001.heap", "heap.1.heap"]
    for name in [*others, "heap.0007.heap"]:
        (tmp_path / name).touch()
    preloaded("true", cwd=tmp_path, HEAPPROFILE="heap")
    assert names_in(tmp_path) == sorted(
        [*others, "heap.0001.heap", "heap_2.0001.heap", "hprof-earlier"]
    )
    assert len(list(tmp_path.glob("hprof-earlier/*/*"))) == 3


def test_without_cleanup_numbers_go_on(tmp_path):
    (tmp_path / "heap.0007.heap").touch()
    preloaded("true", cwd=tmp_path, HEAPPROFILE="heap", HEAP_PROFILE_CLEANUP="false")
    assert names_in(tmp_path) == ["heap.0007.heap", "heap.0008.heap"]


@pytest.mark.parametrize(
    "variables, suffix",
    [
        ({"PMIX_RANK": 3}, ".rank-3"),
        ({"PMI_RANK": 4}, ".rank-4"),
        ({"SLURM_JOB_ID": 9, "SLURM_PROCID": 5}, ".slurmid-5"),
        ({"SLURM_JOB_ID": 9}, "_{pid}"),
        ({"OMPI_HOME": "/opt"}, "_{pid}"),
        ({"CPUPROFILE_USE_PID": 1, "HEAPPROFILE_USE_PID": 1}, "_{pid}"),
    ],
)
def test_names_under_mpi_and_slurm(tmp_path, variables, suffix):
    result = preloaded("sh", "-c", "echo $$", cwd=tmp_path, **BOTH, **variables)
    suffix = suffix.format(pid=int(result.stdout))
    assert names_in(tmp_path) == [f"cpu.prof{suffix}", f"heap{suffix}.0001.heap"]


def test_run_reads_the_files_of_a_slurm_task(tmp_path):
    result = hprof("run", "--", "true", cwd=tmp_path, SLURM_JOB_ID=9, SLURM_PROCID=5)
    assert "No such file" not in result.stderr and "cpu.prof.slurmid-5\n" in result.stderr


def run_job(folder, ranks, **variables):
    for rank in range(ranks):
        preloaded("true", cwd=folder, **BOTH, PMI_RANK=rank, **variables)


@pytest.mark.parametrize("name", ["cpu.prof", "heap"])
def test_ranks_count_as_their_launchers_children_whatever_the_files_times(tmp_path, name):
    script = "PMI_RANK=0 /bin/true; PMI_RANK=1 /bin/true; exec /bin/true"
    preloaded("bash", "-c", script, cwd=tmp_path, **BOTH, HPROF_PROGRAM="true,bash")
    for path in tmp_path.glob("*rank-0*"):
        os.utime(path, (1000, 1000))
    assert f"{name}.rank-0" in hprof(name, cwd=tmp_path).stderr
    assert "another run" not in hprof("--children", name, cwd=tmp_path).stderr


@pytest.mark.parametrize("name", ["cpu.prof", "heap"])
@pytest.mark.parametrize("variable", ["PMIX_NAMESPACE", "PMI_SIZE", "SLURM_JOB_ID"])
def test_ranks_of_an_earlier_larger_job_are_left_out(tmp_path, name, variable):
    run_job(tmp_path, 5, **{variable: 5})
    assert "and 4 more" in hprof(name, cwd=tmp_path).stdout
    run_job(tmp_path, 3, **{variable: 3})
    result = hprof(name, cwd=tmp_path)
    assert "and 2 more" in result.stdout
    assert f"another run, such as {name}.rank-3" in result.stderr


@pytest.mark.parametrize("name", ["cpu.prof", "heap"])
def test_ranks_that_ended_before_a_run_are_not_its_children(tmp_path, name):
    run_job(tmp_path, 2)
    preloaded("true", cwd=tmp_path, **BOTH)
    result = hprof("--children", name, cwd=tmp_path)
    assert result.returncode == 0 and "and 2 more" not in result.stdout
    assert f"another run, such as {name}.rank-0" in result.stderr


def test_a_gate_does_not_pass_beside_ranks_that_it_leaves_out(tmp_path):
    gate = ["--alloc_space", "--threshold=1GB", "heap"]
    for ranks, passes in (3, True), (2, False):
        for rank in range(ranks):
            task = {"SLURM_JOB_ID": 7, "SLURM_STEP_ID": ranks, "SLURM_PROCID": rank}
            preloaded("ls", cwd=tmp_path, HEAPPROFILE="heap", **task)
        result = hprof(*gate, cwd=tmp_path)
        assert (result.returncode == 0, "another job" not in result.stderr) == (passes, passes)


def test_a_jobs_ranks_may_be_in_different_slurm_steps(tmp_path):
    for rank in 0, 1:
        preloaded("true", cwd=tmp_path, **BOTH, PMIX_RANK=rank, SLURM_JOB_ID=7, SLURM_STEP_ID=rank)
    assert "and 1 more" in hprof("heap", cwd=tmp_path).stdout


@pytest.mark.parametrize("jobs", [([0], [0, 1, 2]), ([0, 1, 2], [0]), ([1, 2, 3], [0])])
def test_run_sums_all_its_jobs(tmp_path, jobs):
    ranks = [f"PMI_SIZE={len(job)} PMI_RANK={i} /bin/true;" for job in jobs for i in job]
    cpu_profiles_after_run(tmp_path, " ".join(ranks) + " :")
    result = hprof("--children", tmp_path / "heap")
    assert "and 4 more" in result.stdout and "another run" not in result.stderr


def cpu_profiles_after_run(folder, script, **settings):
    result = hprof("run", f"--output={folder}", "--", "bash", "-c", script, **settings)
    assert result.returncode == 0 and "CPU hot spots" in result.stderr, result.stderr
    return sorted(path.name.split("_")[0] for path in folder.glob("cpu.prof*"))


def test_run_keeps_the_ranks_of_all_its_jobs_and_of_no_earlier_run(tmp_path):
    cpu_profiles_after_run(tmp_path, "PMIX_RANK=1 /bin/true; :")
    names = cpu_profiles_after_run(tmp_path, "PMIX_RANK=0 /bin/true; PMIX_RANK=0 /bin/true; :")
    assert [name for name in names if "rank" in name] == ["cpu.prof.rank-0"] * 2


def test_run_moves_earlier_files_aside_where_all_have_a_pid(tmp_path):
    for _ in range(2):
        assert cpu_profiles_after_run(tmp_path, ":", OMPI_HOME="/opt") == ["cpu.prof"]


def test_run_in_a_batch_script_moves_the_files_of_earlier_tasks_aside(tmp_path):
    cpu_profiles_after_run(tmp_path, "PMIX_RANK=1 /bin/true; :")
    names = cpu_profiles_after_run(tmp_path, ":", SLURM_JOB_ID=9, SLURM_PROCID=0)
    assert names == ["cpu.prof.slurmid-0"]


def test_run_keeps_children_that_get_no_note_of_their_parent(tmp_path):
    child = f"LD_PRELOAD= env -u HPROF_CPU_OWNER -u HPROF_HEAP_OWNER LD_PRELOAD={LIBRARY} /bin/true"
    script = f"PMIX_RANK=0 /bin/true; sleep 0.1; {child}; {child}; :"
    assert "cpu.prof.rank-0" in cpu_profiles_after_run(tmp_path, script, OMPI_HOME="/opt")
    assert not (tmp_path / "hprof-earlier").exists()


@pytest.mark.parametrize(
    "task", [{}, {"SLURM_JOB_ID": 1, "SLURM_PROCID": 0}], ids=["plain", "task"]
)
def test_runs_that_share_a_folder_sum_up_only_their_own_files(tmp_path, task):
    command = [TOOL, "run", f"--output={tmp_path}", "--", "sh", "-c", "echo; read line; :"]
    pipes = {name: subprocess.PIPE for name in ("stdin", "stdout", "stderr")}
    with subprocess.Popen(command, env=environment(**task), text=True, **pipes) as process:
        process.stdout.readline()
        second = hprof("run", f"--output={tmp_path}", "--", "true", **task).stderr
        first = process.communicate()[1]
    assert second.count("File: true\n") == first.count("File: dash\n") == 2
    assert "and 1 more" not in first + second


def test_a_strangers_python_does_not_make_a_run_a_python_run(tmp_path):
    python = [sys.executable, "-c", "sum(range(10**7))"]
    stranger = ["env", "-i", TOOL, "run", f"--output={tmp_path}", "--", *python]
    result = hprof("run", f"--output={tmp_path}", "--", "sh", "-c", '"$@"; :', "sh", *stranger)
    assert result.stderr.count("allocation hot spots") == 2
    assert result.stderr.count("memory in use at the peak") == 1


def test_run_does_not_take_a_strangers_new_profiles_for_its_own(tmp_path):
    stranger = ["env", "-i", TOOL, "run", f"--output={tmp_path}", "--", "/bin/true"]
    command = ["run", "--exact", f"--output={tmp_path}", "--", *stranger]
    result = hprof(*command, HPROF_PROGRAM="no-such-program")
    assert result.returncode == 2 and result.stderr.count("allocation hot spots") == 1


def test_run_sums_a_child_that_gets_only_the_profilers_variables(tmp_path):
    script = 'env -i LD_PRELOAD="$LD_PRELOAD" HEAPPROFILE="$HEAPPROFILE" /bin/true; :'
    result = hprof("run", f"--output={tmp_path}", "--", "sh", "-c", script)
    assert "shared folder" not in result.stderr and "heap.0001.heap and " in result.stderr


def test_ranks_that_began_after_a_run_are_not_its_children(tmp_path):
    preloaded("true", cwd=tmp_path, **BOTH)
    run_job(tmp_path, 2)
    assert "another run, such as heap.rank-0" in hprof("--children", "heap", cwd=tmp_path).stderr


def test_run_takes_its_folders_name_as_it_is(tmp_path):
    assert cpu_profiles_after_run(tmp_path / "100%tested", ":") == ["cpu.prof"]


def early_user():
    return build(
        "process/early-user.c", build("process/early-library.c", "-shared", "-fPIC", "-O1")
    )


def test_profile_spans_other_libraries_constructors_and_exit_handlers(tmp_path):
    assert preloaded(early_user(), cwd=tmp_path, HEAPPROFILE="heap").returncode == 0
    profile = pprof_file.read(max(tmp_path.iterdir()))
    assert 3 << 20 == profile.total(
        where=lambda sample: sample.names[:2] == ["allocate_first", "set_up"]
    )
    assert profile.flat("allocate_last") == pytest.approx(2 << 20, rel=0.05)


@pytest.mark.parametrize("settings", [{}, {"HEAPPROFILE": "heap", "CPUPROFILE": "cpu"}])
def test_a_resolver_can_ask_the_kernel_before_hprof_is_relocated(settings, tmp_path):
    library = build("process/resolver-library.c", "-shared", "-fPIC", "-Wl,-z,now")
    program = build("process/resolver-user.c", "-Wl,--no-as-needed", library)
    assert preloaded(program, cwd=tmp_path, **settings).returncode == 0


SHIMS = {
    "plain": [],
    "old-hash": ["-Wl,--hash-style=sysv"],
    "high-base": ["-Wl,-Ttext-segment=0x7ffffff00000000"],
    "resolver": ["-DBY_RESOLVER"],
    "versions": ["-DWITH_VERSIONS", f"-Wl,--version-script={PROGRAMS}/process/syscall-shim.map"],
}


@pytest.mark.parametrize("kind", SHIMS)
def test_an_early_constructors_syscall_reaches_the_next_preloaded_library(kind):
    shim = build("process/syscall-shim.c", "-shared", "-fPIC", *SHIMS[kind], name=f"shim-{kind}")
    result = run("true", LD_PRELOAD=f"{LIBRARY} {shim}")
    assert (result.stdout, result.returncode) == ("the shim answered\n", 0)


def test_fork_takes_the_allocators_locks_after_everyone_elses():
    assert preloaded(early_user(), 200, timeout=60).returncode == 0


def test_changed_status_still_flushes_the_programs_output(tmp_path):
    result = preloaded("expr", 1, "+", 2, HEAPCHECK="normal", HEAP_CHECK_EXIT_STATUS=23)
    assert (result.stdout, result.returncode) == ("3\n", 23)
    result = preloaded(build("process/server.c"), stdin="l\n", HEAPCHECK="normal")
    assert (result.stdout, result.returncode) == ("ok\nok\n", 1)


def test_report_arrives_when_a_thread_exits_and_a_handler_closes_stderr():
    result = preloaded(build("process/endings.c"), "thread", HEAPCHECK="normal")
    assert "hprof: no leaks found" in result.stderr


@pytest.mark.parametrize("log", [{}, {"HPROF_LOG": "/dev/stderr"}, {"HPROF_LOG": "/dev/fd/2"}])
def test_report_reaches_a_closed_log_and_not_the_file_on_its_descriptor(tmp_path, log):
    script = f'LD_PRELOAD="{LIBRARY}" "$0" reuse 2> log'
    program = build("process/streams.c")
    result = run("sh", "-c", script, program, cwd=tmp_path, HEAPCHECK="normal", **log)
    assert result.returncode == 0
    assert (tmp_path / "own.dat").read_text() == ""
    assert "hprof: no leaks found" in (tmp_path / "log").read_text()


@pytest.mark.parametrize("log", ["/dev/stdout", "log"])
def test_log_that_is_the_programs_output_too_is_not_overwritten(tmp_path, log):
    script = f'LD_PRELOAD="{LIBRARY}" "$0" > log'
    program = build("process/streams.c")
    run("sh", "-c", script, program, cwd=tmp_path, HEAPCHECK="normal", HPROF_LOG=log)
    lines = (tmp_path / "log").read_text().splitlines()
    assert lines[-2:] == ["hprof: no leaks found", "0"]


@pytest.mark.parametrize("how", ["dup2", "freopen"])
def test_report_follows_stderr_to_the_programs_log(tmp_path, how):
    preloaded(build("process/streams.c"), how, cwd=tmp_path, HEAPCHECK="normal")
    assert "hprof: no leaks found" in (tmp_path / "log").read_text()


def test_report_does_not_follow_stderr_into_a_stream_of_data():
    assert preloaded(build("process/streams.c"), "to-stdout", HEAPCHECK="normal").stdout == ""


def test_descriptor_table_of_a_child_is_grown_before_there_are_threads():
    child = '(while read -r line; do echo "$line"; done < /proc/self/status); :'
    status = preloaded("sh", "-c", child, CPUPROFILE="/dev/null").stdout
    assert int(status.split("FDSize:")[1].split()[0]) > 768


def test_no_descriptor_is_held_while_the_program_runs(tmp_path):
    assert preloaded(build("process/streams.c"), cwd=tmp_path, **BOTH).stdout == "0\n"


def start_piped(*command, cwd=None, **settings):
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    env = environment(LD_PRELOAD=LIBRARY, **settings)
    return subprocess.Popen(command, cwd=cwd, env=env, **streams)


def test_daemon_that_closes_stderr_ends_the_pipe(tmp_path):
    with start_piped(build("process/streams.c"), "detach", cwd=tmp_path, **BOTH) as daemon:
        assert daemon.stderr.read() == b""
        assert daemon.poll() is None
    assert daemon.returncode == 0


def test_forked_daemon_that_fcloses_stderr_ends_the_pipe():
    with start_piped(build("process/streams.c"), "daemon", HEAPCHECK="normal") as parent:
        assert parent.stderr.read().count(b"no leaks found") == 1


def test_report_arrives_when_main_fcloses_stderr():
    result = preloaded(build("process/streams.c"), "fclose", HEAPCHECK="normal")
    assert "hprof: no leaks found" in result.stderr


def test_message_to_a_broken_pipe_raises_no_signal():
    with start_piped("cat", HEAPCHECK="normal") as process:
        process.stderr.close()
    assert process.returncode == 0


@pytest.mark.parametrize("way", ["poll", "fork", "fork-again", "exec"])
def test_a_handler_may_jump_out_of_a_wrapped_call_or_fork_inside_it(tmp_path, way):
    settings = {**BOTH, "HEAPCHECK": "normal"} if way == "exec" else {}
    result = preloaded(build("process/jumps.c"), way, cwd=tmp_path, timeout=60, **settings)
    assert result.returncode == bool(settings)
    assert ("leaked 1000 bytes in 1 blocks" in result.stderr) == bool(settings)


def test_intervals_go_on_after_a_jump_out_of_a_failed_exec(tmp_path):
    settings = {"CPUPROFILE": "cpu", "HPROF_INTERVAL": "100ms", "HPROF_KEEP": 1000}
    preloaded(build("process/jumps.c"), "exec", "linger", cwd=tmp_path, **settings)
    reasons = [pprof_file.read(path).fact("reason") for path in sorted(tmp_path.glob("cpu.*.cpu"))]
    assert reasons[-3:] == ["interval", "interval", "exit"]


@pytest.mark.parametrize("way", ["exit", "cancel", "suspend"])
def test_a_thread_that_is_disturbed_as_it_ends_hangs_nothing(way):
    result = preloaded(build("process/thread-ends.c"), way, timeout=30)
    assert result.returncode == 0, result.stderr
