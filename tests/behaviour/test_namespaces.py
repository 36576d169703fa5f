"""A second libc, as dlmopen loads."""

import pprof_file
import pytest
from support import EMULATOR, build, hprof, preloaded, run

MODES = [{}, {"HEAPPROFILE": "heap", "CPUPROFILE": "cpu"}, {"HEAPCHECK": "normal"}]
STEPS = [
    "dlmopen threads",
    "dlopen dlmopen threads",
    "dlmopen call threads call",
    "dlmopen free",
    "libc-first call threads",
    "dlmopen dlmopen dlmopen call threads",
    "dlmopen call dlclose dlmopen call threads",
    pytest.param(
        "refuse dlmopen call dlclose dlmopen call threads",
        marks=pytest.mark.skipif(bool(EMULATOR), reason="qemu has no seccomp"),
    ),
]


def host(*flags):
    build("process/namespace-plugin.c", "-shared", "-fPIC", name="namespace-plugin.so")
    name = "namespace-host" + "".join(flags)
    return build(
        "process/namespace-host.c", "-fno-builtin", "-Wl,-rpath,$ORIGIN", *flags, name=name
    )


@pytest.mark.parametrize("settings", MODES)
@pytest.mark.parametrize("steps", STEPS)
@pytest.mark.parametrize("flags", [[], ["-DIMPORTS", "-no-pie"]], ids=["looked-up", "imported"])
def test_a_namespace_shares_threads_keys_and_blocks_as_on_glibc(tmp_path, settings, steps, flags):
    command = [host(*flags), *steps.split()]
    assert EMULATOR or run(*command).returncode == 0
    result = preloaded(*command, cwd=tmp_path, **settings)
    assert result.returncode == 0, result.stderr
    for words in "calls dlmopen", "no leaks found":
        assert result.stderr.count(words) == bool(settings), result.stderr


@pytest.mark.skipif(bool(EMULATOR), reason="qemu may hang in a fork beside threads")
def test_the_child_of_a_fork_during_a_load_may_start_threads():
    assert preloaded(host(), "forks").returncode == 0


@pytest.mark.skipif(bool(EMULATOR), reason="qemu has no CPU timers")
def test_sampling_goes_on_after_a_cancellation_in_a_namespace(tmp_path):
    assert (
        preloaded(host(), "dlmopen", "cancel", "work", cwd=tmp_path, CPUPROFILE="cpu").returncode
        == 0
    )
    assert "%  work\n" in hprof("--text", "cpu", cwd=tmp_path).stdout


def test_an_exit_in_a_namespace_completes_the_profile(tmp_path):
    result = preloaded(host(), "dlmopen", "exit", cwd=tmp_path, HEAPPROFILE="heap")
    assert (result.returncode, result.stdout) == (0, "flushed")
    assert pprof_file.read(tmp_path / "heap.0001.heap").fact("reason") == "exit"


@pytest.mark.skipif(bool(EMULATOR), reason="the variable would reach qemu itself")
@pytest.mark.parametrize("settings", MODES)
def test_an_auditors_keys_are_its_own(tmp_path, settings):
    auditor = build("process/auditor.c", "-shared", "-fPIC", name="auditor.so")
    result = preloaded(host(), "dlopen", cwd=tmp_path, LD_AUDIT=auditor, **settings)
    assert result.returncode == 0, result.stderr
