"""Children that clone makes, which run no fork handlers."""

import pprof_file
import pytest
from support import build, hprof, preloaded

UNAVAILABLE = 77


def clones():
    return build("process/clones.c", "-Wl,-z,now")


def run_child(how, folder, **settings):
    result = preloaded(clones(), how, cwd=folder, **settings)
    if result.returncode == UNAVAILABLE:
        pytest.skip("no new namespaces here")
    return result


@pytest.mark.parametrize("how", ["plain", "tiny", "container"])
def test_the_child_has_profiles_of_its_own(tmp_path, how):
    settings = {"CPUPROFILE": "cpu", "HEAPPROFILE": "heap", "HEAP_PROFILE_SAMPLE_INTERVAL": 1}
    assert run_child(how, tmp_path, **settings).returncode == 0
    (cpu,), (heap,) = tmp_path.glob("cpu_*"), tmp_path.glob("heap_*")
    assert pprof_file.read(cpu).cum("work_in_child") > 100e6
    assert pprof_file.read(heap).cum("work_in_child", "alloc_space") == 55 + 77


@pytest.mark.parametrize("how", ["plain", "container"])
def test_the_child_is_checked_for_leaks(tmp_path, how):
    result = run_child(how, tmp_path, HEAPCHECK="normal")
    assert result.returncode == 1 and "77 bytes" in result.stderr, result.stderr
    assert "132 bytes" not in result.stderr and "55 bytes" not in result.stderr


@pytest.mark.parametrize("how", ["threaded", "shared-files"])
@pytest.mark.parametrize("flags, words", [([], "no profile"), (["--leaks"], "no leak check")])
def test_hprof_run_names_a_child_that_it_cannot_follow(tmp_path, how, flags, words):
    result = hprof("run", *flags, "--", clones(), how, cwd=tmp_path)
    assert f"{words} of clones: a child of it was made by clone" in result.stderr
