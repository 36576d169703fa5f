"""Wall-clock profiles tell running from waiting, and who waited."""

import pprof_file
import pytest
from pytest import approx
from support import EMULATOR, build, preloaded

pytestmark = pytest.mark.skipif(bool(EMULATOR), reason="an emulator distorts time")


@pytest.fixture(scope="module")
def request_run(tmp_path_factory):
    path = tmp_path_factory.mktemp("wall") / "wall"
    result = preloaded(build("cpu/waits.c"), CPUPROFILE=path, CPUPROFILE_REALTIME=1)
    assert result.returncode == 0, result.stderr
    return path, {name: int(ns) for name, ns in map(str.split, result.stdout.splitlines())}


@pytest.mark.parametrize("step", ["lock_account", "read_reply", "back_off", "compute"])
def test_samples_say_whether_their_thread_ran_or_waited(step, request_run):
    path, truth = request_run
    state = "running" if step == "compute" else "waiting"
    ns = pprof_file.read(path).total(where=lambda s: step in s.names and s.labels["state"] == state)
    assert ns == approx(truth[step], rel=0.4)


def test_cpu_profiles_have_no_states(tmp_path):
    preloaded(build("cpu/named_thread.c"), "one", CPUPROFILE=tmp_path / "cpu")
    samples = pprof_file.read(tmp_path / "cpu").samples
    assert {key for sample in samples for key in sample.labels} == {"thread"}
