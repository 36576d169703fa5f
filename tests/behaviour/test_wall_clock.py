"""Wall-clock profiles tell running from waiting, and who waited."""

import re

import pprof_file
import pytest
from pytest import approx
from support import EMULATOR, build, hprof, preloaded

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


def table(*arguments):
    """The heading, and the names of the rows that have over 5% of their own."""
    result = hprof("--text", *arguments)
    assert result.returncode == 0, result.stderr
    heading, rows = result.stdout.split("      flat  flat%")
    cells = [row.split(maxsplit=5) for row in rows.splitlines()[1:]]
    return heading, {row[5] for row in cells if float(row[1].rstrip("%")) > 5}


def test_the_table_charges_waits_to_callers_and_sets_the_pool_apart(request_run):
    heading, rows = table(request_run[0])
    assert rows >= {
        "lock_account [waits in pthread_mutex_lock]",
        "read_reply [waits in read]",
        "back_off [waits in usleep]",
        "answer_slowly [waits in usleep]",
        "compute",
    }
    assert not any("wait_for_work" in row for row in rows)
    assert re.search(r"Time of all threads: \S+ running, \S+ waiting", heading)
    assert re.search(r"Idle threads, left out: \S+ in pool;", heading)
    assert re.search(r"accounting for \S+, (100|9\d(\.\d+)?)%", heading)


def test_a_filter_reaches_idle_threads(request_run):
    heading, rows = table("--tagfocus=thread=pool", request_run[0])
    assert rows == {"wait_for_work [waits in pthread_cond_wait]"} and "Idle" not in heading


def test_all_frames_shows_the_waits_as_recorded(request_run):
    heading, rows = table("--all_frames", request_run[0])
    assert "usleep" in rows and "Idle" not in heading


@pytest.mark.parametrize("value, title", [(1, "wall-clock time"), (0, "CPU hot spots")])
def test_the_summary_of_a_run_says_what_was_measured(value, title, tmp_path):
    result = hprof("run", f"--output={tmp_path}", "true", CPUPROFILE_REALTIME=value)
    assert f"{title}, from:" in result.stderr
