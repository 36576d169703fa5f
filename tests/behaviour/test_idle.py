"""Memory goes back while a program waits, and the program cannot tell how."""

import contextlib
import os
import platform
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pprof_file
import pytest
from support import EMULATOR, LIBRARY, build, environment, preloaded, run

pytestmark = pytest.mark.skipif(bool(EMULATOR), reason="needs the real kernel's memory manager")

WAITS = """sleep sleep-until poll select epoll pause short-waits condition condition-after-a-join
    input-read input-recv input-accept input-after-a-join input-after-a-signal
    input-terminal input-event input-ticks input-modest unseen-again unseen-after-a-fork""".split()
SPLIT_WAITS = """sleep-ends sleep-interrupted clock-sleep-interrupted pause-interrupted poll-ready
    ppoll-with-a-mask select-ready select-at-once epoll-ready epoll-ends
    sleep-until-ends sleep-until-interrupted""".split()
INPUT_WAITS = """data signal restarting-signal blocked-signal ignored-signal data-then-signal
    time-limit nonblocking dont-wait nothing wrong fatal-signal
    terminal-data terminal-signal terminal-polled terminal-hang-up""".split()
# Of 20 MiB or more that were freed.
IDLE_MIB = 12


def resident_mib(process):
    pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") >> 20


def test_free_memory_goes_back_in_every_kind_of_wait():
    options = {"env": environment(LD_PRELOAD=LIBRARY), "stdout": subprocess.PIPE}
    with contextlib.ExitStack() as stack:
        waiting = {}
        for way in WAITS:
            process = stack.enter_context(
                subprocess.Popen([build("malloc/idles.c"), way], **options)
            )
            stack.callback(process.kill)
            assert process.stdout.readline()
            waiting[way] = process
        deadline = time.monotonic() + 30
        while waiting and time.monotonic() < deadline:
            time.sleep(0.1)
            assert [way for way, process in waiting.items() if process.poll() is not None] == []
            waiting = {way: p for way, p in waiting.items() if resident_mib(p) > IDLE_MIB}
        assert list(waiting) == []


def test_split_waits_keep_results_interruptions_time_left_and_masks():
    program = build("malloc/split-waits.c")
    with ThreadPoolExecutor(len(SPLIT_WAITS)) as pool:
        results = zip(SPLIT_WAITS, pool.map(lambda way: preloaded(program, way), SPLIT_WAITS))
    assert {way: (r.returncode, r.stdout) for way, r in results if r.returncode} == {}


@pytest.mark.parametrize("way", ["sleep-until", "poll"])
def test_a_wait_that_another_library_wraps_reaches_that_library(way):
    hook = build("malloc/later-wrapper.c", "-shared", "-fPIC")
    result = run(build("malloc/idles.c"), way, LD_PRELOAD=f"{LIBRARY} {hook}", timeout=20)
    assert result.returncode == 42


@pytest.mark.parametrize("way", INPUT_WAITS)
def test_a_read_that_gives_memory_back_ends_as_it_does_on_glibc(way):
    command = [build("malloc/input-waits.c"), way]
    ours, glibcs = preloaded(*command), run(*command)
    assert (ours.returncode, ours.stdout) == (glibcs.returncode, glibcs.stdout)


@pytest.mark.parametrize(
    "way",
    """alone fork setuid main-ends-first handler-ends-thread raw-ends pool-after-a-burst
    fork-against-popen fork-against-a-mutex""".split(),
)
def test_the_helper_thread_and_fork_stay_out_of_the_programs_way(way):
    if way == "setuid" and os.getuid() != 0:
        pytest.skip("only root can change its user")
    hook = build("malloc/join-hook.c", "-shared", "-fPIC")
    program = build("malloc/helper-thread.c", "-rdynamic")
    result = run(program, way, timeout=60, LD_PRELOAD=f"{LIBRARY} {hook}")
    assert (result.returncode, result.stdout) == (0, "")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="patches code")
@pytest.mark.parametrize("settings", [{}, {"HEAPPROFILE": "heap", "HEAP_PROFILE_MMAP": 1}])
def test_a_library_that_patches_libc_hears_of_all_pages_that_go(tmp_path, settings):
    result = preloaded(build("malloc/hears-releases.c"), cwd=tmp_path, **settings)
    assert (result.returncode, result.stdout) == (0, "")


def test_execvp_reaches_a_later_library_that_wraps_it():
    hook = build("malloc/later-wrapper.c", "-shared", "-fPIC")
    assert run("env", "true", LD_PRELOAD=f"{LIBRARY} {hook}").returncode == 42


def test_the_helper_thread_shows_in_no_profile(tmp_path):
    settings = {"CPUPROFILE": "wall", "CPUPROFILE_REALTIME": 1, "HEAPPROFILE": "heap"}
    settings |= {"HEAP_PROFILE_SAMPLE_INTERVAL": 1, "HEAP_PROFILE_ALLOCATION_INTERVAL": 0}
    result = preloaded(
        build("malloc/helper-thread.c", "-rdynamic"), "idle", cwd=tmp_path, **settings
    )
    assert result.returncode == 0 and "no leaks found" in result.stderr, result.stdout
    threads = {sample.labels.get("thread") for sample in pprof_file.read(tmp_path / "wall").samples}
    assert threads - {None} == {"helper-thread"}
    # libc allocates once for each thread that it creates.
    heap = pprof_file.read(max(tmp_path.glob("heap.*.heap")))
    assert heap.total("alloc_objects", lambda s: "_dl_allocate_tls" in s.names) == 1
