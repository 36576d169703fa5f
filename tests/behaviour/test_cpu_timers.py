"""Which timers the CPU profiler uses, and what it does where the best are not to be had."""

import time

import pprof_file
import pytest
from pytest import approx
from support import EMULATOR, LIBRARY, build, preloaded, run
from test_cpu import Run

pytestmark = pytest.mark.skipif(bool(EMULATOR), reason="an emulator distorts CPU time")

ITIMER = {"CPUPROFILE_PER_THREAD_TIMERS": 0}
TICK_US = round(time.clock_getres(6) * 1e6)  # CLOCK_MONOTONIC_COARSE
IN_STEP = "in step with the kernel's tick"


@pytest.fixture
def perf():
    maps = preloaded("cat", "/proc/self/maps", CPUPROFILE="/dev/null", CPUPROFILE_FREQUENCY=4000)
    if "[perf_event]" not in maps.stdout:
        pytest.skip("this machine refuses perf_event_open")


def profiled(folder, launcher, *command, **settings):
    settings = {"LD_PRELOAD": LIBRARY, "CPUPROFILE": "cpu", **settings}
    variables = [f"{name}={value}" for name, value in settings.items()]
    result = run(*launcher, "env", *variables, *command, cwd=folder)
    assert result.returncode == 0, result.stderr
    return result


def on_schedule():
    """Other work on the machine would move a loop off its schedule."""
    if run("chrt", "--fifo", 1, "true").returncode != 0:
        pytest.skip("real-time priority is not allowed")
    return ["chrt", "--fifo", 1]


def without_perf():
    return [*on_schedule(), build("cpu/refuse.c"), "perf_event_open"]


def test_a_loop_in_step_with_the_tick_gets_its_true_shares(perf, tmp_path):
    # No tick finds it running. At the tick's rate the timers are the default's, with less noise.
    loop = [build("cpu/fixed_rate.c"), TICK_US, TICK_US // 5, 2_500_000 // TICK_US]
    result = profiled(tmp_path, on_schedule(), *loop, CPUPROFILE_FREQUENCY=10**6 // TICK_US)
    profile = pprof_file.read(tmp_path / "cpu")
    for stage, ns in zip(["decode", "mix", "encode"], result.stdout.split(), strict=True):
        assert profile.cum(stage) == approx(int(ns), rel=0.5), stage
    assert profile.facts("warning") == []


@pytest.mark.parametrize("stage_us", [TICK_US // 5, TICK_US // 3], ids=["never", "at_one_place"])
def test_a_loop_that_ticks_alone_sample_unfairly_is_warned_of(stage_us, tmp_path):
    loop = [build("cpu/fixed_rate.c"), 2 * TICK_US, stage_us, 1_200_000 // TICK_US // 2]
    result = profiled(tmp_path, without_perf(), *loop)
    assert result.stderr.count(IN_STEP) == 1 and "too short" not in result.stderr
    assert any(IN_STEP in text for text in pprof_file.read(tmp_path / "cpu").facts("warning"))


def test_a_loop_out_of_step_gets_no_warning_without_perf_events(tmp_path):
    loop = [build("cpu/fixed_rate.c"), int(TICK_US * 1.618), TICK_US // 4, 800_000 // TICK_US]
    lines = profiled(tmp_path, without_perf(), *loop).stderr.splitlines()
    assert [line for line in lines if "hprof:" in line and "to read the" not in line] == []


@pytest.mark.parametrize("workload", ["long_threads", "system_time"])
def test_ticks_alone_give_the_right_shares(workload, tmp_path):
    second = "second_in_kernel" if workload == "system_time" else "second"
    Run(tmp_path, workload, refused="perf_event_open").assert_is_right(second, blur=120e6)


def test_idle_threads_get_few_perf_events_and_a_busy_one_earns_its_own(perf, tmp_path):
    result = profiled(tmp_path, [], build("cpu/timer_state.c"), "threads")
    before, after = map(int, result.stdout.split())
    # Of 102 threads, 64 may get one at birth. The busy thread can be among them on a slow machine.
    assert 0 < before < 80
    assert after == before + 1 or after == before <= 64


def test_a_thread_that_yields_all_the_time_loses_its_perf_event(perf, tmp_path):
    result = profiled(tmp_path, [], build("cpu/timer_state.c"), "yield")
    events, switches_per_second = map(int, result.stdout.split())
    if switches_per_second < 150000:
        pytest.skip("other work has taken the CPU")
    assert events == 0


@pytest.mark.parametrize("kernel, held", [([], 0), (["setarch", "--uname-2.6"], 1)])
def test_an_old_kernel_has_the_timer_held_during_waits(kernel, held, tmp_path):
    result = profiled(tmp_path, kernel, build("cpu/timer_state.c"), "wait")
    before, during, after = map(int, result.stdout.split())
    assert (during, after) == (before - held, before)


@pytest.mark.parametrize("workload", ["long_threads", "after_failed_exec"])
def test_the_itimer_gives_the_right_shares(workload, tmp_path):
    Run(tmp_path, workload, **ITIMER).assert_is_right(blur=120e6)


def test_the_itimer_stands_in_where_threads_get_no_timers(tmp_path):
    Run(tmp_path, "long_threads", refused="timer_create").assert_is_right(blur=120e6)


def test_the_itimer_and_its_pending_signal_end_before_an_exec(tmp_path):
    result = profiled(tmp_path, [], build("cpu/timer_state.c"), "exec", **ITIMER)
    assert result.stdout == "10000 0 "


def test_an_ignored_sigprof_stays_so_and_threads_get_timers(tmp_path):
    launcher = ["env", "--ignore-signal=PROF"]
    result = profiled(tmp_path, launcher, build("cpu/named_thread.c"), "one", **ITIMER)
    assert result.stderr.count("each thread has a timer after all") == 1
    assert pprof_file.read(tmp_path / "cpu").cum("main") > 0


def test_a_handler_that_has_yet_to_run_gets_none_of_the_time(tmp_path):
    launcher = [build("cpu/refuse.c"), "perf_event_open"]
    profiled(tmp_path, launcher, build("cpu/signal_at_ticks.c"))
    profile = pprof_file.read(tmp_path / "cpu")
    assert profile.flat("main") > 0.7 * profile.total()


def test_blocked_signals_stop_piling_up_and_sampling_comes_back(perf, tmp_path):
    program = build("cpu/timer_state.c")
    result = profiled(tmp_path, [], program, "blocked", CPUPROFILE_FREQUENCY=10**6 // TICK_US)
    assert int(result.stdout.split()[0]) <= 32 + 2  # and those of POSIX timers
    samples = pprof_file.read(tmp_path / "cpu").cum("compute_afterwards", "samples")
    assert samples > 200_000 / TICK_US
