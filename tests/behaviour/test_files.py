"""No process loses its profiles, or destroys another's."""

import gzip
import os
import re
import shlex
import shutil
import signal
import socket
import stat
import subprocess
import tempfile
from itertools import pairwise

import pprof_file
import pytest
from support import (
    BUILD,
    LIBRARY,
    PROGRAMS,
    WORK_THEN_EXEC,
    build,
    hprof,
    needs_root,
    preloaded,
    run,
)
from test_servers import served, serving

BOTH = {"CPUPROFILE": "cpu.prof", "HEAPPROFILE": "heap"}


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def in_container(*command, cwd, script='exec "$@"', **settings):
    words = ["unshare", "-rmpf", "--mount-proc", "sh", "-c", script, "sh"]
    if run("unshare", "-rmpf", "--mount-proc", "true").returncode:
        pytest.skip("no namespaces here")
    return run(*words, "env", f"LD_PRELOAD={LIBRARY}", *command, cwd=cwd, **settings)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_normal_runs_never_push_out_one_that_was_killed(tmp_path, number):
    preloaded(build("process/endings.c"), "signal", int(number), cwd=tmp_path, **BOTH)
    killed = {path.name: data for path, data in contents(tmp_path).items()}
    for _ in range(5):
        preloaded("true", cwd=tmp_path, HPROF_KEEP_RUNS=2, **BOTH)
    assert names_in(tmp_path) == ["cpu.prof", "heap.0001.heap", "hprof-earlier"]
    earlier = tmp_path / "hprof-earlier"
    assert {path.name: path.read_bytes() for path in earlier.glob("*.crashed/*")} == killed
    assert len(list(earlier.glob("*.ended"))) == 4
    (folder,) = earlier.glob("heap.*.crashed")
    assert hprof("--text", folder / "heap").returncode == 0


def test_a_crashed_child_is_kept_apart_too(tmp_path):
    preloaded(build("process/survivor.c"), "forks", 2, cwd=tmp_path, HEAPPROFILE="heap")
    (tmp_path / "heap.exit.holders").touch()
    preloaded("true", cwd=tmp_path, HEAPPROFILE="heap")
    assert len(list(tmp_path.glob("hprof-earlier/*.child-crashed/heap*"))) == 4


def test_turning_continuous_mode_on_or_off_leaves_no_earlier_cpu_profile(tmp_path):
    for interval, name in [({}, "cpu"), ({"HPROF_INTERVAL": "60s"}, "cpu.0001.cpu"), ({}, "cpu")]:
        preloaded("true", cwd=tmp_path, CPUPROFILE="cpu", **interval)
        assert [path.name for path in tmp_path.glob("cpu*")] == [name]
    (tmp_path / "app").write_text("no profile")
    preloaded("true", cwd=tmp_path, CPUPROFILE="app", HPROF_INTERVAL="60s")
    assert (tmp_path / "app").exists()


def test_a_chosen_child_too_moves_a_cpu_profile_of_the_other_mode_aside(tmp_path):
    settings = {"CPUPROFILE": "cpu", "HPROF_PROGRAM": "sleep"}
    for interval in {}, {"HPROF_INTERVAL": "60s"}, {}:
        preloaded("sh", "-c", "sleep 0.02; true", cwd=tmp_path, **settings, **interval)
        assert [path.suffix for path in tmp_path.glob("cpu*")] == [".cpu" if interval else ""]


def test_small_child_sums_what_it_has_from_its_parent(tmp_path):
    preloaded(build("process/survivor.c"), "bequeaths", cwd=tmp_path, HEAPPROFILE="heap")
    parent, child = (pprof_file.read(path) for path in sorted(tmp_path.iterdir()))
    assert child.cum("[inherited]", "inuse_space") >= parent.cum("keep_little", "inuse_space") > 0
    assert "keep_little" not in child.names() and "[inherited]" not in parent.names()
    assert child.cum("keep_much", "inuse_space") == 1 << 20
    assert child.cum("keep_own", "inuse_space") == 77


def test_child_touches_no_page_for_each_of_its_parents_stacks(tmp_path):
    settings = {"HEAP_PROFILE_SAMPLE_INTERVAL": 1, "HEAPCHECK": "off", "HEAPPROFILE": "heap"}
    result = preloaded(build("process/many-stacks.c"), "forks", cwd=tmp_path, **settings)
    assert 0 < int(result.stdout) < 1000


def test_health_check_leaves_a_live_services_files_alone(tmp_path):
    with serving(tmp_path, **BOTH) as server:
        server.do("a")
        hprof("dump", server.pid)
        before = contents(tmp_path)
        preloaded("true", cwd=tmp_path, HPROF_PROGRAM="server", **BOTH)
        assert contents(tmp_path) == before
        check = preloaded("sh", "-c", "echo $$", cwd=tmp_path, **BOTH)
        assert f"process {server.pid} of another run" in check.stderr
        pid = int(check.stdout)
        others = {tmp_path / f"cpu.prof_{pid}", tmp_path / f"heap_{pid}.0001.heap"}
        assert contents(tmp_path).keys() == before.keys() | others
        assert contents(tmp_path).items() >= before.items()
    assert served(tmp_path / "cpu.prof") == served(max(tmp_path.glob("heap.*"))) == {"serve_a"}


def test_excluded_program_touches_nothing(tmp_path):
    preloaded("true", cwd=tmp_path, **BOTH)
    before = contents(tmp_path)
    preloaded("true", cwd=tmp_path, HPROF_PROGRAM="app", CPUPROFILE="new/cpu", HEAPPROFILE="heap")
    assert contents(tmp_path) == before and len(names_in(tmp_path)) == 2


@pytest.mark.parametrize("interval", [{}, {"HPROF_INTERVAL": "60s"}])
def test_containers_with_one_pid_overwrite_nothing(tmp_path, interval):
    with serving(tmp_path, **BOTH, **interval):
        for _ in range(3):
            in_container("true", cwd=tmp_path, **BOTH, **interval)
    stems = ["heap", "heap_1-2", "heap_1-3", "heap_1"]
    assert sorted(path.name for path in tmp_path.glob("heap*")) == [f"{s}.0001.heap" for s in stems]
    assert len(list(tmp_path.glob("cpu.prof*"))) == 4
    assert " 3 more" in hprof("--children", tmp_path / "heap").stdout


def test_names_take_pid_host_and_time_and_a_missing_folder_is_made(tmp_path):
    folder = tmp_path / "100%p"
    folder.mkdir()
    script = "echo $$; /bin/true; :"
    result = preloaded("sh", "-c", script, cwd=folder, CPUPROFILE="a/%h/%t.%p.%%p%x")
    names = names_in(folder / "a" / socket.gethostname())
    matches = [re.fullmatch(r"(\d{8}-\d{6})\.(\d+)\.%p%x", name) for name in names]
    assert len(matches) == 2 and matches[0][1] == matches[1][1]
    assert result.stdout.strip() in [match[2] for match in matches]


def test_no_file_is_writable_by_everyone(tmp_path):
    script = f'umask 0; LD_PRELOAD="{LIBRARY}" "$0" umask'
    run("sh", "-c", script, build("process/survivor.c"), cwd=tmp_path, HEAPPROFILE="new/heap")
    modes = [path.stat().st_mode for path in tmp_path.rglob("*")]
    assert len(modes) == 4 and not any(mode & stat.S_IWOTH for mode in modes)


@pytest.mark.parametrize("megabytes", [33, 44, 80, 190])
def test_sigkill_leaves_three_quarters_of_a_heap(tmp_path, megabytes):
    settings = {"HEAPPROFILE": "heap", "HEAP_PROFILE_SAMPLE_INTERVAL": "4k"}
    preloaded(build("process/survivor.c"), "grows", megabytes, cwd=tmp_path, **settings)
    saved = pprof_file.read(max(tmp_path.glob("heap.*"))).total("inuse_space")
    assert saved >= 0.75 * (megabytes << 20)


@needs_root
@pytest.mark.parametrize("how", ["setuid", "setresuid", "seteuid", "chroot"])
def test_worker_that_gives_up_its_rights_still_writes(tmp_path, how):
    (tmp_path / "jail").mkdir()
    result = preloaded(build("process/survivor.c"), how, tmp_path / "jail", cwd=tmp_path, **BOTH)
    assert "cannot write" not in result.stderr and names_in(tmp_path / "jail") == []
    for pattern in "cpu.prof_*", "heap_*":
        (path,) = tmp_path.glob(pattern)
        assert pprof_file.read(path).fact("reason") == "exit"
        assert {"first_work", "last_work"} <= set(hprof("--text", path).stdout.split())
    assert not list(tmp_path.glob("*.spool"))


@needs_root
def test_an_exec_that_will_lose_the_library_says_so(tmp_path):
    for flag in "--euid", "--reuid":
        said = preloaded("setpriv", f"{flag}=65534", "true", cwd=tmp_path, **BOTH).stderr
        assert ("the loader will ignore LD_PRELOAD" in said) == (flag == "--euid")


def serve_without_rights(folder, how, children, **settings):
    (folder / "jail").mkdir(exist_ok=True)
    program = build("process/survivor.c")
    result = preloaded(program, "serves", how, children, cwd=folder, **BOTH, **settings)
    assert "cannot write" not in result.stderr and names_in(folder / "jail") == []
    assert result.stderr.count("no leak check") == (how == "chroot")


def child_count(folder):
    return int(re.search(r" (\d+) more", hprof("--children", folder / "heap").stdout)[1])


def total_of(folder, name, sample_type):
    output = folder / "jail" / "merged"
    result = hprof("--proto", "--children", f"--output={output}", name, cwd=folder)
    assert result.returncode == 0, result.stderr
    return pprof_file.read(output).total(sample_type)


@needs_root
@pytest.mark.parametrize("how", ["setuid", "chroot"])
def test_children_forked_after_giving_up_rights_keep_their_profiles(tmp_path, how):
    serve_without_rights(tmp_path, how, 4)
    for name in "cpu.prof", "heap":
        assert "last_work" in hprof("--text", "--children", name, cwd=tmp_path).stdout
    assert child_count(tmp_path) == 5
    assert total_of(tmp_path, "heap", "alloc_space") >= 30 << 20
    preloaded("true", cwd=tmp_path, **BOTH)
    (earlier,) = tmp_path.glob("hprof-earlier/heap.*.child-crashed")
    assert child_count(earlier) == 5 and not list(tmp_path.glob("*.spool"))


def as_nobody(folder, *command, **settings):
    """The library and the program are copied to where that user can reach them."""
    with tempfile.TemporaryDirectory() as public:
        os.chmod(public, 0o755)
        library = shutil.copy(LIBRARY, public)
        shutil.copy(build("process/survivor.c"), public)
        os.mkdir(f"{public}/out")
        words = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", *command]
        path = f"{public}:/usr/bin:/bin"
        result = run(*words, cwd=f"{public}/out", LD_PRELOAD=library, PATH=path, **BOTH, **settings)
        shutil.copytree(f"{public}/out", folder, dirs_exist_ok=True)
    return result


@needs_root
@pytest.mark.parametrize("wrapper", [[], ["sh", "-c", 'exec "$@"', "sh"]])
def test_program_that_is_started_after_giving_up_rights_has_the_files(tmp_path, wrapper):
    result = as_nobody(tmp_path, *wrapper, "survivor", "works")
    assert "cannot write" not in result.stderr
    for name in "cpu.prof", "heap":
        assert "last_work" in hprof("--text", name, cwd=tmp_path).stdout


@needs_root
def test_a_server_without_rights_keeps_its_cpu_profile_from_before_an_exec(tmp_path):
    as_nobody(tmp_path, *WORK_THEN_EXEC, 1.2, "survivor", "works")
    assert pprof_file.read(tmp_path / "cpu.prof").total("cpu") > 1e9
    assert "last_work" in hprof("--text", "--children", "cpu.prof", cwd=tmp_path).stdout


@needs_root
def test_command_of_a_script_without_rights_writes_into_the_spool(tmp_path):
    as_nobody(tmp_path, "sh", "-c", "survivor works; true")
    for name in "cpu.prof", "heap":
        assert "last_work" in hprof("--text", "--children", name, cwd=tmp_path).stdout


@needs_root
@pytest.mark.parametrize("dropped", [["-u", "LD_PRELOAD"], ["-uCPUPROFILE", "-uHEAPPROFILE"]])
def test_unprofiled_program_inherits_no_open_profile(tmp_path, dropped):
    listing = as_nobody(tmp_path, "env", *dropped, "ls", "-l", "/proc/self/fd").stdout
    assert " 1 -> " in listing and "/out/" not in listing


@needs_root
def test_selected_program_says_that_it_cannot_write(tmp_path):
    result = as_nobody(tmp_path, "survivor", "works", HPROF_PROGRAM="survivor")
    assert result.stderr.count("cannot write") == 2


@needs_root
def test_full_disk_leaves_the_file_that_would_be_overwritten(tmp_path):
    if run("unshare", "-m", "true").returncode:
        pytest.skip("no namespaces here")
    (tmp_path / "small").mkdir()
    script = """mount -t tmpfs -o size=256k,mode=755 none small &&
        cd small && LD_PRELOAD=$0 HEAPPROFILE=heap "$1" fills 70; cp heap* .."""
    words = ["unshare", "-m", "sh", "-c", script, LIBRARY, build("process/survivor.c")]
    result = run(*words, cwd=tmp_path, HEAP_PROFILE_SAMPLE_INTERVAL=1)
    assert "cannot write" in result.stderr
    assert pprof_file.read(tmp_path / "heap.0001.heap").fact("reason") == "checkpoint"


@needs_root
def test_continuous_mode_bounds_the_spool_and_exports_it_once(tmp_path):
    serve_without_rights(tmp_path, "setuid", 20, HPROF_INTERVAL="60s", HPROF_KEEP=2)
    assert child_count(tmp_path) == 3
    export = ["export", "--to=parca", "--output=outbox", "cpu.prof"]
    assert hprof(*export, cwd=tmp_path).stdout.count("cpu.prof_") == 2
    assert hprof(*export, cwd=tmp_path).stdout == ""


@needs_root
def test_file_that_was_cut_short_is_read_from_its_copy_in_the_spool(tmp_path):
    serve_without_rights(tmp_path, "setuid", 4)
    name = re.findall(rb"heap_[0-9.-]+heap", (tmp_path / "heap.heap.spool").read_bytes())[-1]
    (tmp_path / name.decode()).write_bytes((tmp_path / "heap.0001.heap").read_bytes()[:100])
    assert "last_work" in hprof("--text", tmp_path / name.decode()).stdout


@needs_root
def test_damaged_spool_hides_only_the_damaged_profile(tmp_path):
    serve_without_rights(tmp_path, "setuid", 4)
    spool = tmp_path / "heap.heap.spool"
    spool.write_bytes(spool.read_bytes()[: spool.read_bytes().rindex(b"hprof spool 1") + 400])
    assert child_count(tmp_path) == 4


@pytest.mark.parametrize("how", ["fault", "abort"])
def test_first_process_of_a_container_writes_as_it_crashes(tmp_path, how):
    result = in_container(build("process/endings.c"), how, cwd=tmp_path, **BOTH)
    assert result.returncode == -signal.SIGSEGV
    for name in "cpu.prof", "heap.0001.heap":
        assert "work" in pprof_file.read(tmp_path / name).names()


def test_continuous_mode_bounds_dead_childrens_files_and_keeps_a_crash(tmp_path):
    program = build("process/survivor.c")
    preloaded(program, "forks", 20, cwd=tmp_path, HPROF_INTERVAL="60s", HPROF_KEEP=2, **BOTH)
    for pattern in "cpu.prof*", "heap*":
        reasons = [pprof_file.read(path).fact("reason") for path in tmp_path.glob(pattern)]
        assert sorted(reasons) == ["exit"] * 3 + ["signal"]


def test_holders_of_dead_children_are_bounded_and_move_aside(tmp_path):
    settings = {"HEAPPROFILE": "heap", "HPROF_INTERVAL": "60s", "HPROF_KEEP": 1}
    program = build("process/survivor.c")
    preloaded(program, "forks", 4, cwd=tmp_path, HEAP_PROFILE_HOLDERS_AT_EXIT=1, **settings)
    assert len(list(tmp_path.glob("heap*.holders*"))) == 2
    preloaded("true", cwd=tmp_path, **settings)
    assert names_in(tmp_path) == ["heap.0001.heap", "hprof-earlier"]


def test_continuous_mode_writes_one_heap_file_an_interval(tmp_path):
    program = build("process/survivor.c")
    preloaded(program, "grows", 400, cwd=tmp_path, HPROF_INTERVAL="60s", HEAPPROFILE="heap")
    assert names_in(tmp_path) == ["heap.0001.heap"]


def test_the_program_runs_on_while_a_large_profile_is_saved(tmp_path):
    settings = {"HEAP_PROFILE_SAMPLE_INTERVAL": 1, "HEAPCHECK": "off", "HEAPPROFILE": "heap"}
    program = build("process/many-stacks.c")
    result = preloaded(program, cwd=tmp_path, HEAP_PROFILE_TIME_INTERVAL=1, **settings)
    assert int(result.stdout) >= 2
    assert hprof("--text", sorted(tmp_path.glob("heap.*"))[-2]).returncode == 0


def with_many_stacks(folder, *arguments, **settings):
    settings |= {"HEAP_PROFILE_SAMPLE_INTERVAL": 1, "HEAPCHECK": "off", "HEAPPROFILE": "heap"}
    program = build("process/many-stacks.c")
    result = preloaded(program, *arguments, cwd=folder, **settings)
    return result, sorted(folder.glob("heap.*.heap"))


@pytest.mark.parametrize("mebibytes", [60, 150])
@pytest.mark.parametrize(
    "ending", ["at-once", "later", pytest.param("without-rights", marks=needs_root)]
)
def test_a_heap_that_outgrows_a_large_dump_is_saved_without_waiting_for_it(
    tmp_path, mebibytes, ending
):
    result, dumps = with_many_stacks(tmp_path, "grows", mebibytes, ending)
    assert result.returncode == -signal.SIGKILL
    table = hprof("--text", "--unit=B", tmp_path / "heap").stdout
    sizes = {name: int(size) for size, name in re.findall(r"(\d+)B .* (keep_\w+)", table)}
    total = sum(sizes.values())
    assert 0.75 * (mebibytes << 20) <= total <= mebibytes << 20
    assert 0.6 < sizes["keep_two_thirds"] / total < 0.72
    if ending == "at-once":
        # The default trigger begins a whole dump at 100 MiB.
        assert "only live blocks" in table and (int(result.stdout) == 1 or mebibytes < 100)
        assert "step0" in hprof("--text", "--alloc_objects", dumps[0]).stdout


@needs_root
def test_without_the_folder_a_live_checkpoint_spares_the_whole_dump(tmp_path):
    with_many_stacks(tmp_path, "grows", 60, "without-rights,at-once")
    assert "only live blocks" in hprof("--text", tmp_path / "heap").stdout
    assert "step0" in hprof("--text", "--alloc_objects", tmp_path / "heap").stdout


@needs_root
@pytest.mark.parametrize("who", ["", "in-child"])
def test_a_live_checkpoint_in_a_spool_is_gone_after_a_whole_dump(tmp_path, who):
    with_many_stacks(tmp_path, "grows", 60, f"without-rights,exits,{who}")
    table = hprof("--text", "--children", tmp_path / "heap").stdout
    assert "In use: 60MB" in table and "Warning" not in table


@pytest.mark.parametrize("rights", ["", pytest.param("without-rights", marks=needs_root)])
def test_a_sum_shows_the_child_that_was_killed_as_it_grew(tmp_path, rights):
    with_many_stacks(tmp_path, "grows", 60, f"{rights},in-child,at-once")
    assert "keep_two_thirds" in hprof("--text", "--children", tmp_path / "heap").stdout


def test_a_heap_that_dips_while_it_is_written_is_saved_again(tmp_path):
    _, dumps = with_many_stacks(tmp_path, "dips")
    assert pprof_file.read(dumps[-1]).total("inuse_space") >= 90 << 20


def test_a_process_whose_newest_file_is_a_live_checkpoint_keeps_its_name(tmp_path):
    settings = {"HEAP_PROFILE_SAMPLE_INTERVAL": "1", "HEAPCHECK": "off", "HEAPPROFILE": "heap"}
    command = [build("process/many-stacks.c"), "grows", "60", "blocks"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        command, cwd=tmp_path, env={"LD_PRELOAD": LIBRARY, **settings}, **pipes
    ) as server:
        server.stdout.readline()
        before = contents(tmp_path)
        check = preloaded("true", cwd=tmp_path, HEAPPROFILE="heap")
        after = contents(tmp_path)
        server.kill()
    assert tmp_path / "heap.0002.heap" in before and after.items() >= before.items()
    assert f"process {server.pid} of another run" in check.stderr


def test_a_child_does_not_go_on_below_a_namesakes_live_checkpoint(tmp_path):
    preloaded("true", cwd=tmp_path, HEAPPROFILE="other")
    script = 'cp other.0001.heap heap.$$.0002.heap; LD_PRELOAD="$0" exec true'
    run("sh", "-c", script, LIBRARY, cwd=tmp_path, HEAPPROFILE="heap.%p")
    assert len(list(tmp_path.glob("heap.*-2.0001.heap"))) == 1


def test_what_a_live_checkpoint_lacks_comes_from_the_whole_dump_before_it(tmp_path):
    _, (whole, live) = with_many_stacks(tmp_path, "grows", 60, "at-once")
    shutil.copy(live, tmp_path / "heap.0004.heap")
    for words in [[tmp_path / "heap"], [whole, live], ["--since=1h", tmp_path / "heap"]]:
        table = hprof("--text", "--alloc_objects", *words).stdout
        assert f"Profile: {whole}\n" in table and "grew after this dump" in table
    assert "grew after this dump" in hprof("--waste", tmp_path / "heap").stdout
    assert "heap.0004.heap" in hprof("--text", "--inuse_objects", tmp_path / "heap").stdout
    assert hprof("--alloc_space", "--threshold=1GB", tmp_path / "heap").returncode == 2


def test_a_live_checkpoint_after_an_interval_shows_no_totals_that_it_lacks(tmp_path):
    settings = {"HPROF_INTERVAL": "600s", "HEAP_PROFILE_DEALLOCATION_INTERVAL": 9_000_000}
    with_many_stacks(tmp_path, "grows", 60, "at-once", **settings)
    table = hprof("--text", "--since=1h", tmp_path / "heap").stdout
    assert "only live blocks" in table and not re.search("Peak:|Allocated:|Resident:", table)


def test_a_checkpoint_is_still_known_as_one_when_intervals_are_added_to_it(tmp_path):
    settings = {"HPROF_INTERVAL": "600s", "HEAP_PROFILE_INUSE_INTERVAL": 20 << 20}
    settings |= {"HEAPPROFILE": "heap", "HEAP_PROFILE_SAMPLE_INTERVAL": "4k"}
    preloaded(build("process/survivor.c"), "grows", 35, cwd=tmp_path, **settings)
    table = hprof("--text", "--since=1h", tmp_path / "heap").stdout
    assert "older ones (1)" in table and "This is a checkpoint" in table


def test_a_live_checkpoint_is_gone_after_a_whole_dump(tmp_path):
    _, dumps = with_many_stacks(tmp_path, "grows", 60, "exits")
    assert len(dumps) == 1 and "written at exit" in hprof("--text", dumps[0]).stdout


def test_a_live_checkpoint_of_many_small_stacks_is_a_fair_estimate(tmp_path):
    live = pprof_file.read(with_many_stacks(tmp_path, "keeps")[1][-1])
    assert len(live.samples) <= 513 and int(live.fact("deviation").split()[3]) > 0
    assert live.total() == pytest.approx((20 << 20) + 12_000_000, rel=0.005)

    # 187 draws of 64 kB with a chance of 3 in 4 each: five deviations are 21%.
    larger = live.total(where=lambda sample: ("step0", "keep_many") in pairwise(sample.names))
    assert larger == pytest.approx(9_000_000, rel=0.21)


@pytest.mark.parametrize("used, dumps", [(50, False), (95, True)])
def test_process_near_its_cgroups_limit_dumps_and_trims(tmp_path, used, dumps):
    script = f"""mount -t tmpfs none /sys/fs/cgroup && cd /sys/fs/cgroup && ln -s . memory
        echo 1000000000 | tee memory.max > memory.limit_in_bytes
        printf 'anon {used}0000000\\ntotal_rss {used}0000000\\nfile 990000000\\n' > next
        cd {tmp_path} && "$@" """
    settings = {"HEAPPROFILE": "heap", "TCMALLOC_RELEASE_RATE": 0}
    program = build("process/survivor.c")
    result = in_container(program, "frees", cwd=tmp_path, script=script, **settings)
    reasons = [pprof_file.read(path).fact("reason") for path in tmp_path.iterdir()]
    assert reasons.count("memory") == dumps and (int(result.stdout) >= 30) == dumps


def test_short_go_program_has_profiles_and_says_that_it_has_no_verdict(tmp_path):
    if not shutil.which("go"):
        pytest.skip("go is not installed")
    program = BUILD / "programs" / "short-cgo"
    source = PROGRAMS / "process" / "short-cgo.go"
    assert run("go", "build", "-o", program, source).returncode == 0
    result = preloaded(program, cwd=tmp_path, **BOTH)
    assert "no leak check of short-cgo" in result.stderr
    assert "work_in_c" in pprof_file.read(tmp_path / "cpu.prof").names()
    assert "short-cgo" in pprof_file.read(tmp_path / "heap.0001.heap").fact("command")
    # Like a kill, Go's exit can come while a checkpoint is still a temporary file.
    assert len([name for name in names_in(tmp_path) if not name.endswith(".tmp")]) == 4


def test_go_program_without_libc_is_left_alone_and_told_so(tmp_path):
    if not shutil.which("go"):
        pytest.skip("go is not installed")
    program = BUILD / "programs" / "pure-go"
    command = "go", "build", "-buildmode=pie", "-o", program, PROGRAMS / "process" / "pure-go.go"
    assert run(*command, CGO_ENABLED=0).returncode == 0
    result = preloaded(program, cwd=tmp_path, **BOTH)
    assert (result.returncode, result.stdout) == (0, "done\n")
    assert "no profile or leak check of pure-go" in result.stderr
    result = hprof("run", "--leaks", "--", program, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "done\n"), result.stderr


def test_program_with_its_own_malloc_gets_no_clean_verdict(tmp_path):
    program = build("process/own-malloc.c", "-fno-builtin")
    result = preloaded(program, cwd=tmp_path, HEAPPROFILE="heap")
    assert result.returncode == 0 and "will miss its blocks" in result.stderr
    result = preloaded(program, HEAPCHECK="normal")
    assert result.returncode == 1 and "hprof is not its malloc" in result.stderr
    assert "no leaks found" not in result.stderr


@pytest.mark.parametrize("name", ["crc32", "deflate", "adler32"])
def test_a_dump_calls_no_function_of_the_programs_with_a_name_of_zlibs(tmp_path, name):
    flags = f"-DNAME={name}", "-rdynamic", "-Wl,--no-as-needed", "-lz"
    program = build("process/zlib-namesake.c", *flags, name=f"own-{name}")
    assert preloaded(program, cwd=tmp_path, HEAPPROFILE="heap", timeout=20).returncode == 0
    dump = tmp_path / "heap.0001.heap"
    is_compressed = dump.stat().st_size < len(gzip.decompress(dump.read_bytes())) / 2
    assert is_compressed == (name != "adler32")


def test_an_abort_inside_a_dump_ends_the_process(tmp_path):
    zlib = build("process/aborting-zlib.c", "-shared", "-fPIC")
    (tmp_path / "libz.so.1").symlink_to(zlib)
    program = build("process/zlib-namesake.c")
    settings = {"HEAPPROFILE": "heap", "LD_LIBRARY_PATH": tmp_path}
    assert preloaded(program, cwd=tmp_path, timeout=20, **settings).returncode == -signal.SIGABRT


def test_leak_sanitizer_finds_no_leak_of_hprofs(tmp_path):
    program = build(
        "process/sanitized.c", "-fsanitize=address", "-static-libasan", name="with-asan"
    )
    if run(program).returncode:
        pytest.skip("LeakSanitizer does not run here")
    result = preloaded(program, cwd=tmp_path, CPUPROFILE="cpu")
    assert result.returncode == 0, result.stderr


def test_program_under_thread_sanitizer_runs_and_hears_why_it_has_no_profile(tmp_path):
    program = build("process/sanitized.c", "-fsanitize=thread")
    launcher = ["setarch", "-R", "env", f"LD_PRELOAD={LIBRARY}", program]
    if run("setarch", "-R", program).returncode:
        pytest.skip("ThreadSanitizer does not run here")
    result = run(*launcher, cwd=tmp_path, **BOTH)
    assert (result.returncode, result.stdout) == (0, "done\n") and "no profile of" in result.stderr
    result = run(*launcher, HEAPCHECK="normal")
    assert (result.returncode, result.stdout) == (1, "done\n") and "no leak check" in result.stderr


def test_first_process_prints_the_command_that_reads_its_profiles(tmp_path):
    settings = {"CPUPROFILE": "it's $x", "HEAPPROFILE": "heap"}
    result = preloaded("bash", "-c", "/bin/true; :", cwd=tmp_path, **settings)
    (command,) = re.findall("to read the profiles: (.*)", result.stderr)
    assert shlex.split(command) == ["hprof", f"{tmp_path}/it's $x", f"{tmp_path}/heap"]


def test_malloc_that_passes_calls_on_is_checked():
    program = build("process/own-malloc.c", "-fno-builtin", "-DPASSES_ON", name="passes-on")
    assert "hprof: leaked " in preloaded(program, HEAPCHECK="normal").stderr
