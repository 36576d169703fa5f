"""The benchmarks' driver draws no figure from a run that went wrong."""

import importlib
import math

import pytest
from support import ROOT, build


@pytest.mark.parametrize(
    "fault, error",
    [("kill -KILL $$", "status 137"), ("exit 3", "status 3"), ("echo wrong", "output differs")],
)
def test_a_peer_that_fails_has_no_time(fault, error, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "bench")
    results, runner, setups, workloads = (
        importlib.import_module(f"driver.{name}")
        for name in ("results", "runner", "setups", "workloads")
    )
    (tmp_path / "bench").symlink_to(build(ROOT / "bench/tools/measure.c").parent)
    workload = workloads.Workload("job", ("sh", "-c", 'echo right; eval "$FAULT"'))
    peers = [setups.GLIBC, setups.Setup("peer", "libc.so.6", {"FAULT": fault})]
    found = results.collect(runner.Runner(tmp_path, tmp_path, 1, 60), [workload], peers, 1, False)
    assert found.best(workload, "glibc", results.elapsed_s).number > 0
    assert math.isnan(found.best(workload, "peer", results.elapsed_s).number)
    (message,) = found.errors()
    assert message.startswith("job under peer") and error in message
