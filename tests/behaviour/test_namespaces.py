"""A second libc, as dlmopen loads."""

import pytest
from support import EMULATOR, build, preloaded, run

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
    assert run(*command).returncode == 0
    result = preloaded(*command, cwd=tmp_path, **settings)
    assert result.returncode == 0, result.stderr
    for words in "calls dlmopen", "no leaks found":
        assert result.stderr.count(words) == bool(settings), result.stderr
