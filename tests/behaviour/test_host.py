"""Correct programs behave the same with the profilers off and on."""

import pprof_file
import pytest
from support import PROGRAMS, build, preloaded, run

CASES = sorted(path.name for path in (PROGRAMS / "host").glob("*.c*"))
BOTH = {"CPUPROFILE": "cpu.prof", "HEAPPROFILE": "heap"}
MODES = {
    "off": {},
    "on": BOTH,
    "intense": {**BOTH, "CPUPROFILE_FREQUENCY": 4000, "HEAP_PROFILE_SAMPLE_INTERVAL": 4096},
    "checked": {**BOTH, "HEAPCHECK": "normal"},
}
# These end in a program that has no library or no settings, so nothing checks them.
UNCHECKED_CASES = ["exec-into-clean-environment.c", "exec-with-signals-held-back.c"]
SIGNAL_CASES = [
    "blocking-calls-see-no-eintr.c",
    "busy-handler-on-small-signal-stack.c",
    "cancellation-lands-where-it-should.c",
    "exec-into-clean-environment.c",
    "reset-all-signals-to-default.c",
    "sees-only-its-own-signal-state.c",
    "threads-in-a-bare-fork.c",
]


def assert_passes(case, folder, settings):
    program = build(f"host/{case}", "-w")
    result = preloaded(program, cwd=folder, **settings)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def assert_profiles_are_sound(folder):
    """Reads those of every process."""
    assert (folder / "cpu.prof").exists() and (folder / "heap.0001.heap").exists()
    for path in [*folder.glob("cpu.prof*"), *folder.glob("heap*.heap")]:
        # A child that is killed as it writes leaves a partial file under another name.
        if path.is_file() and path.suffix != ".tmp":
            for sample in pprof_file.read(path).samples:
                assert sample.frames and min(sample.values.values()) >= 0, path


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("case", CASES)
def test_host_program_is_unharmed(case, mode, tmp_path):
    result = assert_passes(case, tmp_path, MODES[mode])
    if mode == "off":
        assert "hprof" not in result.stderr
    else:
        assert_profiles_are_sound(tmp_path)
    if mode == "checked":
        assert "hprof: leaked" not in result.stderr
        assert ("hprof: no leaks found" in result.stderr) == (case not in UNCHECKED_CASES)


@pytest.mark.parametrize("case", SIGNAL_CASES)
def test_host_program_is_unharmed_by_the_heap_profilers_timer(case, tmp_path):
    assert_passes(case, tmp_path, {"HEAPPROFILE": "heap"})


@pytest.mark.parametrize("case", SIGNAL_CASES)
def test_host_program_is_unharmed_by_the_wall_clock(case, tmp_path):
    assert_passes(case, tmp_path, {"CPUPROFILE": "cpu.prof", "CPUPROFILE_REALTIME": 1})


@pytest.mark.parametrize(
    "timer", [{}, {"CPUPROFILE_REALTIME": 1}, {"CPUPROFILE_PER_THREAD_TIMERS": 0}]
)
def test_no_sample_lands_on_the_signal_stack_of_dotnet(timer, tmp_path):
    program = build("host/handler-that-changes-stacks.c", "-DRUNTIME", "-rdynamic", name="dotnet")
    result = preloaded(program, cwd=tmp_path, **BOTH, **timer)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("mode", ["on", "intense"])
def test_pipeline_with_sort_prints_the_same(mode, tmp_path):
    pipeline = ("sh", "-c", "seq 1000000 | sort | gzip | wc -c")
    result = preloaded(*pipeline, cwd=tmp_path, **MODES[mode])
    assert (result.returncode, result.stdout) == (0, run(*pipeline).stdout), result.stderr
