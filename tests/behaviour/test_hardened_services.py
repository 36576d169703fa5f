"""Every mode does its job under the filters and namespaces of a hardened systemd service."""

import contextlib
import signal
import subprocess
import time
from pathlib import Path

import pprof_file
import pytest
from confinement import confined
from support import build, environment, hprof, preloaded, run

HEAP, CPU = {"HEAPPROFILE": "heap"}, {"CPUPROFILE": "cpu.prof"}
BOTH = {**HEAP, **CPU}
EVERYTHING = {**BOTH, "CPUPROFILE_FREQUENCY": 1000, "HEAPCHECK": "normal"}
VERDICT = "hprof: leaked 4321 bytes in 1 blocks\n"
CACHE_BYTES = 16 << 20


@pytest.fixture(params=["hardened", "private"])
def unit(request):
    return request.param


def serve(folder, ending="return", status=0, unit="hardened", **settings):
    result = run(*confined(unit, build("confined/service.c"), ending, **settings), cwd=folder)
    assert result.returncode == status, result.stderr
    return result


def assert_cpu_is_right(paths, printed):
    """Weights come from the threads' clocks, so none of the time may be missing. On a busy machine
    a thread can run between the ticks for long, and a function then gets only about its share."""
    profiles = [pprof_file.read(path) for path in paths]
    true_ns = [int(us) * 1000 for us in printed.split()[:2]]
    assert sum(profile.total("cpu") for profile in profiles) >= 0.99 * sum(true_ns)
    unsampled = sum(profile.cum("[unsampled]", "cpu") for profile in profiles)
    for name, ns in zip(["compute_in_main", "compute_in_worker"], true_ns):
        measured = sum(profile.cum(name, "cpu") for profile in profiles)
        assert ns / 2 - unsampled <= measured <= 1.5 * ns, name


def assert_heap_is_right(path):
    # The estimate's deviation is under 5% while the sampling interval is still short.
    cached = pprof_file.read(path).cum("fill_cache", "inuse_space")
    assert cached == pytest.approx(CACHE_BYTES, rel=0.3)


def last_dump(folder):
    return max(folder.glob("heap.*.heap"))


def test_the_filter_kills_for_a_call_outside_the_set(unit):
    result = run(*confined(unit, "chroot", "/", "true", LD_PRELOAD=""))
    assert result.returncode == -signal.SIGSYS


@pytest.mark.parametrize("settings", [{}, EVERYTHING], ids=["allocator", "everything"])
def test_a_filter_that_arrives_with_exec_is_noticed(tmp_path, settings):
    result = preloaded(build("confined/service-with-call-filter.c"), cwd=tmp_path, **settings)
    assert (result.returncode, result.stdout) == (0, "the service exited with 0\n"), result.stderr


def test_the_allocator_alone_is_silent(tmp_path):
    assert serve(tmp_path).stderr == "" and not any(tmp_path.iterdir())


@pytest.mark.parametrize("settings", [HEAP, BOTH], ids=["heap", "both"])
def test_the_heap_profile_has_the_cache_and_the_leak(tmp_path, settings):
    result = serve(tmp_path, **settings)
    assert VERDICT in result.stderr and "lose_block" in result.stderr
    assert_heap_is_right(last_dump(tmp_path))
    if settings is BOTH:
        assert_cpu_is_right([tmp_path / "cpu.prof"], result.stdout)


@pytest.mark.parametrize("rate", [{}, {"CPUPROFILE_FREQUENCY": 1000}], ids=["default", "1000"])
def test_the_cpu_profile_has_each_threads_time(tmp_path, rate):
    assert_cpu_is_right([tmp_path / "cpu.prof"], serve(tmp_path, **CPU, **rate).stdout)


def test_the_wall_clock_profile_has_the_sleeping_thread(tmp_path):
    serve(tmp_path, **CPU, CPUPROFILE_REALTIME=1)
    profile = pprof_file.read(tmp_path / "cpu.prof")
    assert profile.cum("hold_block") > 100e6 and profile.cum("compute_in_main") > 100e6


def test_the_leak_check_finds_exactly_the_leak(unit, tmp_path):
    report = serve(tmp_path, status=1, unit=unit, HEAPCHECK="normal").stderr
    assert report.endswith(VERDICT) and "#0 lose_block" in report
    # In the private unit the tool may not be executed.
    assert ("service.c:" in report) == (unit != "private")


def test_intervals_add_up(tmp_path):
    result = serve(tmp_path, **BOTH, HPROF_INTERVAL="50ms", HPROF_KEEP=10000)
    intervals = list(tmp_path.glob("cpu.prof.*.cpu"))
    assert len(intervals) > 1
    assert_cpu_is_right(intervals, result.stdout)
    assert_heap_is_right(last_dump(tmp_path))


def test_the_tool_gets_profiles_and_a_verdict_from_outside(unit, tmp_path):
    command = confined(unit, build("confined/service.c"), "wait", **EVERYTHING)
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=tmp_path, env=environment(), text=True, **streams) as server:
        printed = server.stdout.readline()
        dump = hprof("dump", server.pid)
        assert dump.returncode == 0, dump.stderr
        cpu, heap = dump.stdout.splitlines()
        assert_cpu_is_right([cpu], printed)
        assert_heap_is_right(heap)
        check = hprof("dump", "--leaks", server.pid)
        assert check.returncode == 1 and VERDICT in check.stderr
    assert server.returncode == 1


def test_a_forked_child_writes_a_profile_of_its_own(tmp_path):
    result = serve(tmp_path, "fork", status=1, **EVERYTHING)
    assert result.stdout.endswith("child 0\n") and result.stderr.endswith(VERDICT)
    assert_cpu_is_right([tmp_path / "cpu.prof"], result.stdout)
    (child,) = tmp_path.glob("cpu.prof_*")
    assert_cpu_is_right([child], "150000 0")


def test_profiles_go_on_after_exec(tmp_path):
    result = serve(tmp_path, "exec", status=1, **EVERYTHING)
    assert result.stderr.endswith(VERDICT)
    (path,) = tmp_path.glob("cpu.prof*")
    profile = pprof_file.read(path)
    assert profile.fact("reason") == "exit"
    assert profile.cum("compute_in_main", "cpu") == pytest.approx(150e6, abs=30e6)
    assert_heap_is_right(last_dump(tmp_path))


def test_the_rarer_modes_work_too(tmp_path):
    rare = {"CPUPROFILE_PER_THREAD_TIMERS": 0, "HEAP_PROFILE_MMAP": 1}
    assert VERDICT in serve(tmp_path, **BOTH, **rare).stderr
    assert pprof_file.read(tmp_path / "cpu.prof").total("cpu") > 200e6
    assert_heap_is_right(last_dump(tmp_path))


def test_a_crash_keeps_its_signal_and_leaves_profiles(unit, tmp_path):
    result = serve(tmp_path, "crash", status=-signal.SIGSEGV, unit=unit, **EVERYTHING)
    assert_cpu_is_right([tmp_path / "cpu.prof"], result.stdout)
    assert_heap_is_right(last_dump(tmp_path))


def assert_profiled(folder):
    assert pprof_file.read(folder / "cpu.prof").total() > 0
    assert pprof_file.read(last_dump(folder)).total("alloc_space") > 10e6


@pytest.mark.parametrize("settings", [{}, BOTH], ids=["allocator", "both"])
@pytest.mark.parametrize(
    "command",
    [
        ["/usr/bin/python3", "-c", "print(len([str(i) * 200 for i in range(200000)]))"],
        ["perl", "-le", "print scalar(@a = map { $_ x 200 } 1..200000)"],
    ],
    ids=["python", "perl"],
)
def test_interpreters_run(tmp_path, command, settings):
    result = run(*confined("hardened", *command, **settings), cwd=tmp_path)
    assert (result.returncode, result.stdout) == (0, "200000\n"), result.stderr
    if settings:
        assert_profiled(tmp_path)


@contextlib.contextmanager
def filled_redis(unit, folder, settings):
    """Gives the server, a function that sends it a command, and one that waits for a condition."""
    options = ["--port", 0, "--unixsocket", "socket", "--enable-debug-command", "yes"]
    command = confined(unit, "redis-server", *options, **settings)

    def ask(*words):
        return run("redis-cli", "-s", "socket", *words, cwd=folder).stdout.strip()

    def wait_until(condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert server.poll() is None and time.monotonic() < deadline
            time.sleep(0.05)

    with open(folder / "log", "w") as log:
        with subprocess.Popen(command, cwd=folder, env=environment(), stdout=log) as server:
            try:
                wait_until(lambda: ask("ping") == "PONG")
                assert ask("debug", "populate", 200000, "key", 100) == "OK"
                yield server, ask, wait_until
            finally:
                server.kill()


@pytest.mark.parametrize("settings", [{}, BOTH], ids=["allocator", "both"])
def test_redis_serves_and_saves(unit, tmp_path, settings):
    with filled_redis(unit, tmp_path, settings) as (server, ask, wait_until):
        ask("bgsave")
        wait_until((tmp_path / "dump.rdb").exists)
        assert ask("dbsize") == "200000"
        ask("shutdown", "nosave")
        assert server.wait(60) == 0
    if settings:
        assert_profiled(tmp_path)


def test_redis_tests_all_memory_after_a_crash_and_leaves_profiles(tmp_path):
    with filled_redis("hardened", tmp_path, BOTH) as (server, ask, _):
        ask("debug", "panic")
        assert server.wait(60) == -signal.SIGABRT
    assert "memory test PASSED" in (tmp_path / "log").read_text(errors="replace")
    assert pprof_file.read(tmp_path / "cpu.prof").fact("reason") == "signal"
    assert_profiled(tmp_path)


def test_a_heap_full_of_holes_fits_the_memory_test_of_redis(tmp_path):
    with filled_redis("hardened", tmp_path, {}) as (server, ask, wait_until):
        size = "i % 2 == 0 and 4200000 or 1100000"
        ask("eval", f"for i = 1, 240 do redis.call('setrange', i, {size}, 'x') end", 0)
        ask("del", *range(2, 241, 2))
        maps = Path(f"/proc/{server.pid}/maps")
        wait_until(lambda: maps.read_text().count("rw-p 00000000 00:00") > 140)
        ask("debug", "panic")
        assert server.wait(60) == -signal.SIGABRT
    assert "memory test PASSED" in (tmp_path / "log").read_text(errors="replace")
