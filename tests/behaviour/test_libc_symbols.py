"""Look-ups that start at libc, where redirecting its symbols is hard or wrong."""

import pytest
from support import EMULATOR, PROGRAMS, build, preloaded

MODES = [{}, {"HEAPCHECK": "normal"}]


@pytest.mark.skipif(bool(EMULATOR), reason="qemu has no seccomp")
@pytest.mark.parametrize("binding", ["lazy", "now"])
@pytest.mark.parametrize("settings", MODES)
def test_deep_bindings_work_where_libcs_pages_cannot_be_written(binding, settings):
    plugin = build("malloc/deep-plugin.c", "-shared", "-fPIC", name="deep-plugin.so")
    host = build("malloc/fixed-libc.c", PROGRAMS / "malloc/deep-host.c", "-rdynamic")
    result = preloaded(host, plugin, binding, **settings)
    assert (result.returncode, result.stdout) == (bool(settings), "the plugin's\n"), result.stderr
    assert result.stderr.endswith("hprof: leaked 1234 bytes in 1 blocks\n") == bool(settings)


@pytest.mark.parametrize("settings", [{}, {"CPUPROFILE": "cpu", "HEAPPROFILE": "heap"}])
@pytest.mark.parametrize("when", ["EARLY", "LATE"])
def test_a_malloc_that_forwards_to_libcs_can_free_all_its_blocks(settings, when, tmp_path):
    program = build(
        "malloc/forwarding-malloc.c", "-fno-builtin", f"-D{when}", name=f"forwards-{when}"
    )
    result = preloaded(program, cwd=tmp_path, **settings)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("settings", [{"CPUPROFILE": "cpu"}, {"HEAPCHECK": "normal"}])
def test_a_free_that_looks_itself_up_survives_the_profilers_start(settings, tmp_path):
    result = preloaded(build("malloc/lazy-free.c", "-fno-builtin"), cwd=tmp_path, **settings)
    assert result.returncode == 0, result.stderr
