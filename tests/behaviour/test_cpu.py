"""CPU profiles, against programs that count their own time."""

import re
import time
from pathlib import Path

import pprof_file
import pytest
from pytest import approx
from support import EMULATOR, LIBRARY, NO_TABLES, WORK_THEN_EXEC, build, preloaded, run

MS = 1_000_000
# Each change of function blurs by a period, and by some ticks more on a busy machine.
BLUR = 60 * MS
FAST = {"CPUPROFILE_FREQUENCY": 4000}
TICK_HZ = round(1 / time.clock_getres(6))  # CLOCK_MONOTONIC_COARSE

pytestmark = pytest.mark.skipif(bool(EMULATOR), reason="an emulator distorts CPU time")
needs_timer_list = pytest.mark.skipif(
    not Path("/proc/self/timers").exists(), reason="the kernel lists no timers"
)


class Run:
    def __init__(self, folder, workload, refused="", **settings):
        self.path = folder / "cpu.prof"
        settings = {"LD_PRELOAD": LIBRARY, "CPUPROFILE": self.path, **settings}
        variables = [f"{name}={value}" for name, value in settings.items()]
        command = ["env", *variables, build("cpu/workloads.c"), workload]
        launcher = [build("cpu/refuse.c"), refused] if refused else []
        result = run(*launcher, *command, timeout=20)
        assert result.returncode == 0, result.stderr
        self.stderr = result.stderr
        self.truth = {name: int(ns) for name, ns in map(str.split, result.stdout.splitlines())}

    @property
    def profile(self):
        return pprof_file.read(self.path)

    def assert_total_is_right(self):
        assert self.profile.total("cpu") == approx(self.truth["process"], rel=0.05)

    def assert_is_right(self, second="second", blur=BLUR):
        self.assert_total_is_right()
        assert self.profile.cum("first") == approx(self.truth["first"], abs=blur)
        assert self.profile.cum(second) == approx(self.truth["second"], abs=blur)

    def skip_without_perf(self):
        if re.search(r"perf_event_open was refused \((Perm|Operation not perm|Func)", self.stderr):
            pytest.skip("this machine refuses perf_event_open")


@pytest.mark.parametrize("rate", [100, 250, 1000, 10000])
def test_total_and_shares_are_right_at_any_rate(rate, tmp_path):
    Run(tmp_path, "one_thread", CPUPROFILE_FREQUENCY=rate).assert_is_right()


def test_total_is_right_with_hardly_a_sample(tmp_path):
    Run(tmp_path, "long_threads", CPUPROFILE_FREQUENCY=1).assert_total_is_right()


@pytest.mark.parametrize("rate", [100, 4000])
@pytest.mark.parametrize(
    "workload", ["long_threads", "masked_threads", "after_cancellation", "after_failed_exec"]
)
def test_shares_are_right(workload, rate, tmp_path):
    Run(tmp_path, workload, CPUPROFILE_FREQUENCY=rate).assert_is_right()


@pytest.mark.parametrize(
    "workload", ["masked_later", "own_itimer", "c11_threads", "after_many_routines"]
)
def test_sampling_goes_on_whatever_the_program_turns_to(workload, tmp_path):
    Run(tmp_path, workload).assert_is_right()


@pytest.mark.parametrize(
    "workload",
    ["after_jump_out_of_exec", "after_setcontext_out_of_exec", "after_thread_exit_in_exec"],
)
def test_sampling_goes_on_after_a_handler_has_left_an_exec(workload, tmp_path):
    Run(tmp_path, workload).assert_is_right()


@needs_timer_list
@pytest.mark.parametrize("name", ["FREQUENCY", "PER_THREAD_TIMERS", "TIMER_SIGNAL"])
def test_a_thread_always_has_its_own_timer_on_the_reserved_signal(name):
    settings = {"CPUPROFILE": "/dev/null", f"CPUPROFILE_{name}": 40}
    result = preloaded("cat", "/proc/self/timers", **settings)
    assert re.findall(r"signal: (\d+)", result.stdout) == ["32"]
    assert ("no effect" in result.stderr) == (name == "TIMER_SIGNAL")


@needs_timer_list
@pytest.mark.parametrize(
    "way, variable",
    [
        ("exit", "CPUPROFILE"),
        ("exit", "HEAPPROFILE"),
        ("fork", "CPUPROFILE"),
        ("fork", "HEAPPROFILE"),
        ("raw_exit", "CPUPROFILE"),
    ],
)
def test_no_timer_is_leaked_or_taken_when_a_thread_is_cut_short(way, variable, tmp_path):
    program = build("cpu/interrupted_starts.c")
    result = preloaded(program, way, cwd=tmp_path, HEAPCHECK="off", **{variable: "profile"})
    assert result.stdout == "left 0, taken 0\n", result.stderr


@needs_timer_list
def test_a_hidden_thread_is_found_when_another_has_ended_unseen(tmp_path):
    result = preloaded(build("cpu/replaced_thread.c"), CPUPROFILE=tmp_path / "cpu")
    assert result.stdout == "found\n", result.stderr


@pytest.mark.parametrize(
    "call, way, variable",
    [
        ("sigaltstack", "thread", "CPUPROFILE"),
        ("timer_create", "thread", "HEAPPROFILE"),
        ("timer_create", "fork", "HEAPPROFILE"),
        ("timer_delete", "thread", "HEAPPROFILE"),
    ],
)
def test_a_sandbox_gets_its_traps_in_a_new_thread_or_child(call, way, variable, tmp_path):
    program = build("cpu/trapped_calls.c")
    result = preloaded(program, call, way, cwd=tmp_path, HEAPCHECK="off", **{variable: "profile"})
    assert result.returncode == 0, result.stderr


def test_sampling_a_thread_that_shares_its_tls_leaves_the_others_mask_alone(tmp_path):
    program = build("cpu/shared_tls.c", *NO_TABLES, "-fno-omit-frame-pointer")
    result = preloaded(program, cwd=tmp_path, CPUPROFILE="cpu", HEAPPROFILE="heap", HEAPCHECK="off")
    assert (result.returncode, result.stdout) == (0, "blocked 0\n"), result.stderr


@pytest.mark.parametrize("rate", [100, 4000])
def test_restarts_among_running_threads_count_from_zero(rate, tmp_path):
    result = preloaded(build("cpu/restarts.c"), cwd=tmp_path, CPUPROFILE_FREQUENCY=rate)
    assert result.returncode == 0, result.stdout
    profile = pprof_file.read(tmp_path / "last")
    assert profile.total() == approx(400 * MS, rel=0.1)
    assert profile.cum("veteran") == approx(300 * MS, abs=BLUR)
    labelled = profile.total(where=lambda sample: sample.labels.get("job") == "old")
    assert labelled == approx(300 * MS, abs=BLUR)


@pytest.mark.parametrize("rate", [100, 4000])
def test_threads_of_a_millisecond_get_their_share(rate, tmp_path):
    # A busy scheduler can keep every tick off them, and then only their start routine is known.
    Run(tmp_path, "short_threads", CPUPROFILE_FREQUENCY=rate).assert_is_right("second_thread")


def test_the_time_of_threads_without_a_sample_is_not_called_truncated(tmp_path):
    profile = Run(tmp_path, "short_threads", CPUPROFILE_FREQUENCY=1).profile
    assert profile.cum("second_thread") > 0 and profile.cum("[truncated]") == 0


def test_short_threads_of_one_routine_are_told_apart(tmp_path):
    result = Run(tmp_path, "short_threads_of_one_routine", **FAST)
    result.skip_without_perf()
    result.assert_is_right()


@pytest.mark.parametrize("rate", [100, 4000])
def test_system_time_goes_to_the_function_that_called(rate, tmp_path):
    result = Run(tmp_path, "system_time", CPUPROFILE_FREQUENCY=rate)
    result.assert_is_right("second_in_kernel", blur=2 * BLUR)


def test_timer_callbacks_are_sampled_while_main_sleeps(tmp_path):
    Run(tmp_path, "timer_thread").assert_is_right()


def test_threads_that_start_past_the_guards_are_found(tmp_path):
    result = Run(tmp_path, "thread_past_the_guards")
    result.assert_total_is_right()
    assert result.profile.cum("second") > result.truth["second"] / 2


def test_4000_hz_is_reached_and_outlives_the_descriptors(tmp_path):
    result = Run(tmp_path, "closed_descriptors", **FAST)
    result.skip_without_perf()
    assert result.profile.period == 250_000
    assert result.profile.cum("second", "samples") == approx(result.truth["second"] / 250_000, 0.25)
    assert int(result.profile.fact("samples")) > 3000 * result.truth["process"] / 1e9


@pytest.mark.parametrize("workload", ["long_threads", "renamed_often"])
def test_samples_carry_the_name_of_their_thread(workload, tmp_path):
    profile = Run(tmp_path, workload).profile
    for function, name in [("first", "one"), ("second", "two")]:
        assert {s.labels["thread"] for s in profile.samples if function in s.names} == {name}


def test_forked_child_counts_from_zero(tmp_path):
    result = Run(tmp_path, "forked")
    assert "second" not in result.profile.names()
    (result.path,) = tmp_path.glob("cpu.prof_*")
    result.assert_is_right()
    assert "first" not in result.profile.names()


def test_wall_clock_counts_sleep_without_cutting_it_short(tmp_path):
    result = Run(tmp_path, "wall_clock", CPUPROFILE_REALTIME=1)
    profile = result.profile
    assert profile.sample_types == ["samples", "wall"]
    assert profile.cum("sleeper") == approx(result.truth["second"], abs=BLUR)
    assert profile.cum("first") == approx(result.truth["first"], abs=2 * BLUR)
    assert profile.cum("sleeper", "samples") >= 38


def test_time_out_of_reach_is_not_blamed_on_other_code(tmp_path):
    result = Run(tmp_path, "masked_past_libc")
    result.assert_is_right("[unsampled]")
    assert "[unsampled]" in result.profile.fact("warning")


def test_full_signal_queue_does_not_kill(tmp_path):
    Run(tmp_path, "masked_past_libc_for_a_while", **FAST).assert_total_is_right()


def test_refused_perf_events_give_the_rate_reached_and_why(tmp_path):
    result = Run(tmp_path, "one_thread", refused="perf_event_open", **FAST)
    result.assert_is_right()
    sentence = f"at {TICK_HZ} Hz, the kernel's tick, because perf_event_open was refused (Operation"
    assert result.stderr.count(sentence) == 1
    assert sentence in result.profile.fact("warning")
    assert result.profile.period == approx(1e9 / TICK_HZ, abs=1)


def test_without_any_timer_the_program_runs_and_one_line_says_so(tmp_path):
    result = Run(tmp_path, "nothing", refused="timer_create,setitimer")
    assert re.fullmatch(r"hprof: no CPU profile at .*: cannot start a timer: .*\n", result.stderr)


def test_thread_without_a_timer_is_reported_and_still_counted(tmp_path):
    result = Run(tmp_path, "no_more_timers")
    result.assert_is_right("[unsampled]")
    assert result.stderr.count("their timers could not be created") == 1


def test_closing_line_gives_samples_and_bytes(tmp_path):
    result = Run(tmp_path, "one_thread")
    samples, size = result.profile.fact("samples"), result.path.stat().st_size
    assert result.stderr.startswith(f"PROFILE: interrupts/evictions/bytes = {samples}/0/{size}\n")
    assert result.profile.facts("warning") == []


def test_short_run_says_what_to_set(tmp_path):
    result = Run(tmp_path, "nothing")
    for text in result.stderr, result.profile.fact("short_run"):
        assert "too short" in text and "CPUPROFILE_FREQUENCY=4000" in text


def run_namespace(folder, main_thread, **settings):
    plugin = build("cpu/namespace.c", "-shared", "-fPIC", name="namespace.so")
    program = build("cpu/namespace.c")
    result = preloaded(program, plugin, main_thread, CPUPROFILE=folder / "cpu", **settings)
    assert result.returncode == 0, result.stderr
    return result.stderr, pprof_file.read(folder / "cpu")


def test_a_thread_of_another_namespace_is_found(tmp_path):
    _, profile = run_namespace(tmp_path, "works")
    assert profile.cum("work_in_namespace") > 500 * MS


def test_a_thread_that_was_never_found_gets_advice_that_works(tmp_path):
    stderr, profile = run_namespace(tmp_path, "waits")
    assert "too short" not in stderr and not profile.facts("short_run")
    for text in stderr, profile.fact("warning"):
        assert "dlmopen" in text and "CPUPROFILE_PER_THREAD_TIMERS=0" in text
    _, profile = run_namespace(tmp_path, "waits", CPUPROFILE_PER_THREAD_TIMERS=0)
    assert profile.cum("work_in_namespace") > 500 * MS


def test_tiny_children_of_a_script_stay_quiet(tmp_path):
    script = "/bin/true; /bin/true; /bin/true; :"
    result = preloaded("sh", "-c", script, cwd=tmp_path, CPUPROFILE="cpu.prof")
    assert result.stderr.count("too short") == result.stderr.count("PROFILE:") == 1


def test_a_launcher_is_not_told_to_work_longer(tmp_path):
    command = ["sh", "-c", '"$@"; :', "sh", *WORK_THEN_EXEC, 0.3, "true"]
    result = preloaded(*command, cwd=tmp_path, CPUPROFILE="cpu.prof")
    assert "PROFILE:" in result.stderr and "too short" not in result.stderr


def test_program_that_exports_its_own_zlib_gets_a_profile(tmp_path):
    program = build("cpu/own_zlib.c", "-rdynamic")
    result = preloaded(program, cwd=tmp_path, CPUPROFILE="cpu.prof")
    assert result.returncode == 0, result.stderr
    assert pprof_file.read(tmp_path / "cpu.prof").sample_types == ["samples", "cpu"]
