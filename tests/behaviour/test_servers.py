"""Profiles of a running process: hprof dump, the two signals, continuous mode and hprof.h."""

import contextlib
import signal
import subprocess
from pathlib import Path

import pprof_file
import pytest
from support import LIBRARY, build, environment, hprof, preloaded, run

BOTH = {"CPUPROFILE": "cpu.prof", "HEAPPROFILE": "heap"}


class Server(subprocess.Popen):
    def do(self, letter):
        print(letter, file=self.stdin, flush=True)
        assert self.stdout.readline() == "ok\n"


@contextlib.contextmanager
def serving(folder, preload=LIBRARY, jail=None, **settings):
    """The server must still be well afterwards."""
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    env = environment(LD_PRELOAD=preload, **settings)
    command = [build("process/server.c"), *([jail] if jail else [])]
    with Server(command, cwd=folder, env=env, text=True, **streams) as server:
        assert server.stdout.readline() == "ok\n"
        yield server
        server.do("")
    assert server.returncode == 0


def served(path):
    return pprof_file.read(path).names() & {"serve_a", "serve_b"}


def test_dump_makes_an_idle_process_write_and_prints_the_names(tmp_path):
    with serving(tmp_path, **BOTH) as server:
        server.do("a")
        first = hprof("dump", server.pid)
        assert first.returncode == 0
        cpu, heap = map(Path, first.stdout.splitlines())
        assert (cpu, heap) == (tmp_path / "cpu.prof", tmp_path / "heap.0001.heap")
        assert served(cpu) == served(heap) == {"serve_a"}
        server.do("b")
        assert hprof("dump", server.pid).stdout.endswith("heap.0002.heap\n")
        assert served(cpu) == {"serve_a", "serve_b"}


@pytest.mark.parametrize("preload, cause", [("", "does not run hprof"), (LIBRARY, "no profiler")])
def test_dump_refuses_a_process_that_is_not_profiled(tmp_path, preload, cause):
    with serving(tmp_path, preload) as server:
        result = hprof("dump", server.pid)
        assert result.returncode == 2 and cause in result.stderr


@pytest.mark.parametrize("argument", ["0", "12x", "99999999999", "2147483647"])
def test_dump_names_a_bad_process_id(argument):
    result = hprof("dump", argument)
    assert result.returncode == 2 and argument in result.stderr


def test_dump_passes_on_why_a_file_was_not_written(tmp_path):
    (tmp_path / "gone").mkdir()
    with serving(tmp_path, HEAPPROFILE="gone/heap") as server:
        (tmp_path / "gone").rename(tmp_path / "moved")
        (tmp_path / "gone").touch()
        result = hprof("dump", server.pid)
        assert result.returncode == 2 and "Not a directory" in result.stderr


def test_dump_gives_up_on_a_stopped_process(tmp_path):
    with serving(tmp_path, **BOTH) as server:
        server.send_signal(signal.SIGSTOP)
        result = hprof("dump", "--timeout=1", server.pid)
        server.send_signal(signal.SIGCONT)
        assert result.returncode == 2 and "did not answer" in result.stderr


def test_dump_checks_a_running_process_for_leaks(tmp_path):
    with serving(tmp_path, HEAPCHECK="local") as server:
        clean = hprof("dump", "--leaks", server.pid)
        assert clean.returncode == 0 and "hprof: no leaks found" in clean.stderr
        server.do("l")
        leaky = hprof("dump", "--leaks", server.pid)
        assert leaky.returncode == 1 and "lose_block" in leaky.stderr
        assert "hprof: leaked 4321 bytes in 1 blocks" in leaky.stderr


@pytest.mark.parametrize("mode", ["", "local"])
def test_requests_and_sigterm_may_land_in_the_middle_of_anything(tmp_path, mode):
    env = environment(LD_PRELOAD=LIBRARY, HPROF_INTERVAL="20ms", HEAPCHECK=mode, **BOTH)
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([build("process/busy.c")], cwd=tmp_path, env=env, **streams) as busy:
        try:
            busy.stdout.readline()
            for flags in [[], ["--leaks"]] * 4:
                result = hprof("dump", *flags, busy.pid)
                assert result.returncode == 0, result.stderr
            busy.terminate()
            assert busy.wait(60) == -signal.SIGTERM
        finally:
            busy.kill()
    for pattern in "cpu.prof.*", "heap.*":
        assert pprof_file.read(max(tmp_path.glob(pattern))).fact("reason") == "signal"


def test_a_process_whose_execs_keep_failing_answers_every_request(tmp_path):
    env = environment(LD_PRELOAD=LIBRARY)
    command = [build("process/failing_execs.c")]
    with subprocess.Popen(command, cwd=tmp_path, env=env, stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            for _ in range(15):
                result = hprof("trim", process.pid)
                assert result.returncode == 0, result.stderr
        finally:
            process.kill()


def test_cpu_signal_turns_profiling_on_and_off(tmp_path):
    with serving(tmp_path, CPUPROFILE="cpu.prof", CPUPROFILESIGNAL="usr2") as server:
        for letter in "abab":
            server.do(letter)
            server.send_signal(signal.SIGUSR2)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cpu.prof.0", "cpu.prof.1"]
    assert served(tmp_path / "cpu.prof.0") == served(tmp_path / "cpu.prof.1") == {"serve_b"}


def test_heap_signal_writes_the_next_dump(tmp_path):
    with serving(tmp_path, HEAPPROFILE="heap", HEAPPROFILESIGNAL=int(signal.SIGUSR1)) as server:
        server.do("a")
        server.send_signal(signal.SIGUSR1)
        server.do("b")
    assert served(tmp_path / "heap.0001.heap") == {"serve_a"}
    assert served(tmp_path / "heap.0002.heap") == {"serve_a", "serve_b"}


def run_continuously(folder, **settings):
    program = build("process/endings.c")
    preloaded(program, "return", 0, 0.8, cwd=folder, HPROF_INTERVAL="100ms", **BOTH, **settings)
    return sorted(folder.glob("cpu.prof.*.cpu")), sorted(folder.glob("heap.*.heap"))


def test_intervals_follow_each_other_and_count_everything_once(tmp_path):
    paths = run_continuously(tmp_path, HPROF_KEEP=10000, HPROF_LABELS="service = shop, zone=eu")
    cpu, heap = ([pprof_file.read(path) for path in kind] for kind in paths)
    assert len(cpu) >= 4 and len(heap) >= 4
    assert sum(profile.total("cpu") for profile in cpu) == pytest.approx(0.8e9, rel=0.3)
    assert sum(profile.cum("work", "alloc_space") for profile in heap) == 8 << 20
    assert heap[-1].cum("work", "inuse_space") == 8 << 20
    for series in cpu, heap:
        starts = [profile.time_nanos for profile in series]
        assert starts == sorted(set(starts))
        labels = [sample.labels for profile in series for sample in profile.samples]
        assert {(each["service"], each["zone"]) for each in labels} == {("shop", "eu")}


def test_continuous_mode_keeps_only_the_newest_files(tmp_path):
    for first, last in run_continuously(tmp_path, HPROF_KEEP=2):
        assert ".0001." not in first.name and pprof_file.read(last).fact("reason") == "exit"


def api_client():
    return build("process/api.c", LIBRARY, f"-Wl,-rpath,{LIBRARY.parent}")


def test_api_starts_and_stops_profilers_repeatedly(tmp_path):
    (tmp_path / "heap.0009.heap").touch()
    result = run(api_client(), cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert "/dev/null/cpu.prof: Not a directory" in result.stderr
    assert pprof_file.read(tmp_path / "new" / "cpu.prof").fact("reason") == "request"
    work = {"unwatched", "round_one", "round_two"}
    profiles = {path.name: pprof_file.read(path) for path in tmp_path.glob("*.*")}
    assert {name: profile.names() & work for name, profile in profiles.items()} == {
        "one.prof": {"round_one"},
        "two.prof": {"round_two"},
        "heap.0001.heap": {"round_one"},
        "heap.0002.heap": {"round_one"},
        "heap.0003.heap": {"round_two"},
    }
    assert profiles["heap.0001.heap"].fact("reason") == "halfway"
    assert profiles["one.prof"].total(where=lambda each: each.labels.get("request") == "checkout")


def test_api_checks_for_leaks_and_ignores_what_it_is_told_to():
    result = run(api_client(), "leaks", HEAPCHECK="local")
    assert result.returncode == 0, result.stderr
