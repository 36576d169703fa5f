"""hprof start, stop, trim and dump: on any process that has the library, and for whom."""

import contextlib
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pprof_file
import pytest
from support import LIBRARY, TOOL, build, environment, hprof, needs_root, run
from test_servers import served, serving

AS_USER = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
AS_STRANGER = ["setpriv", "--reuid=65533", "--regid=65533", "--clear-groups"]


@contextlib.contextmanager
def asked(*command, cwd=None, **settings):
    """The process must end well afterwards, and so have seen no EINTR."""
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=cwd, env=environment(**settings), **streams) as process:
        assert process.stdout.readline() == b"ok\n"
        yield process
    assert process.returncode == 0


def target(how="", **settings):
    return asked(build("process/asked.c"), how, LD_PRELOAD=LIBRARY, **settings)


def traces_in(pid):
    return [sorted(os.listdir(f"/proc/{pid}/{part}")) for part in ("fd", "task")]


def test_start_and_stop_profile_a_process_that_had_no_variable(tmp_path):
    with serving("/") as server:
        before = traces_in(server.pid)
        server.do("a")
        started = hprof("start", server.pid, cwd=tmp_path)
        assert started.stdout.split() == [f"{tmp_path}/cpu.prof", f"{tmp_path}/heap"]
        again = hprof("start", "--cpu=other", server.pid, cwd=tmp_path)
        assert again.returncode == 2 and "runs already" in again.stderr
        server.do("b")
        cpu, heap = map(Path, hprof("stop", server.pid).stdout.split())
        assert served(cpu) == served(heap) == {"serve_b"}
        assert "serve_b" in hprof("--text", heap).stdout
        assert "no profiler" in hprof("stop", server.pid).stderr
        assert before[1] == traces_in(server.pid)[1]
        server.do("")
        assert before == traces_in(server.pid)


@needs_root
def test_start_prints_the_names_that_each_of_two_processes_gets(tmp_path):
    with serving("/") as first, serving("/") as second:
        assert hprof("start", first.pid, cwd=tmp_path).returncode == 0
        names = hprof("start", second.pid, cwd=tmp_path).stdout.split()
    assert names == [f"{tmp_path}/{name}_{second.pid}" for name in ("cpu.prof", "heap")]
    assert Path(names[0]).exists()


def test_a_start_that_fails_leaves_no_file(tmp_path):
    with serving("/") as server:
        result = hprof("start", "--cpu=cpu", "--heap=/proc/none/heap", server.pid, cwd=tmp_path)
    assert result.returncode == 2 and not list(tmp_path.iterdir())


def test_start_finds_the_threads_in_a_chroot(tmp_path):
    with serving(tmp_path, jail=tmp_path) as server:
        assert hprof("start", "--cpu=/cpu.prof", server.pid).returncode == 0
        server.do("a")
        assert hprof("stop", server.pid).returncode == 0
    assert "serve_a" in hprof("--text", tmp_path / "cpu.prof").stdout


def test_checks_say_when_most_memory_is_not_from_malloc(tmp_path):
    with serving(tmp_path, HEAPPROFILE="heap") as server:
        for letter in "a", "m":
            server.do(letter)
            for command in ["holders"], ["dump", "--leaks"]:
                result = hprof(*command, server.pid)
                assert ("not from malloc" in result.stdout + result.stderr) == (letter == "m")


def test_profiler_started_from_outside_writes_at_exit(tmp_path):
    with serving(tmp_path) as server:
        assert hprof("start", f"--cpu={tmp_path}/é x.prof", server.pid).returncode == 0
        server.do("a")
    (path,) = tmp_path.iterdir()
    assert served(path) == {"serve_a"} and pprof_file.read(path).fact("reason") == "exit"


def test_start_that_cannot_write_starts_nothing(tmp_path):
    with serving(tmp_path) as server:
        result = hprof("start", "--cpu=cpu", "--heap=/dev/null/heap", server.pid, cwd=tmp_path)
        assert result.returncode == 2 and "Not a directory" in result.stderr
        assert "no profiler" in hprof("dump", server.pid).stderr


def resident_bytes(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")


def test_trim_gives_memory_back_and_says_how_much():
    with target("frees", TCMALLOC_RELEASE_RATE=0) as process:
        before = resident_bytes(process.pid)
        said = int(re.search(r"(\d+) bytes", hprof("trim", process.pid).stdout)[1])
        assert said > 50e6
        assert before - resident_bytes(process.pid) == pytest.approx(said, rel=0.2)


def test_trim_counts_what_the_caches_of_threads_gave_back():
    with target("threads-free") as process:
        before = resident_bytes(process.pid)
        said = int(re.search(r"(\d+) bytes", hprof("trim", process.pid).stdout)[1])
        # On a slow machine the helper thread may be first, and give back all.
        assert said < 1e6 or said >= 0.8 * (before - resident_bytes(process.pid))


def test_trim_does_not_count_memory_that_was_never_resident():
    with target("frees-untouched", TCMALLOC_RELEASE_RATE=0) as process:
        assert int(re.search(r"(\d+) bytes", hprof("trim", process.pid).stdout)[1]) < 5e6


@pytest.mark.parametrize("settings", [{}, {"CPUPROFILE": "/dev/null"}])
def test_a_setting_turns_requests_off(settings):
    with target(HPROF_REQUESTS="off", **settings) as process:
        result = hprof("trim", "--timeout=1", process.pid)
        assert result.returncode == 2 and "HPROF_REQUESTS" in result.stderr


def test_no_request_kills_a_process_in_exec():
    """The tool's signal, sent with none of its checks, meets every moment of an exec."""
    with target("execs") as process:
        flood = [build("process/flood.c"), process.pid]
        assert run(*flood).returncode == 0
        hprof("trim", "--timeout=1", process.pid)


@pytest.fixture(name="public")
def public_folder():
    """Copies that other users can reach."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o755)
        for path in TOOL, LIBRARY, build("process/asked.c"):
            shutil.copy(path, name)
        yield Path(name)


@needs_root
@pytest.mark.parametrize("how, obeys_user", [("", True), ("undumpable", False), ("drops", False)])
def test_only_root_and_a_dumpable_processes_own_user_are_obeyed(public, how, obeys_user):
    words = [] if how == "drops" else AS_USER
    with asked(*words, "env", f"LD_PRELOAD={public}/libhprof.so", public / "asked", how) as process:
        trim = [public / "hprof", "trim", process.pid]
        assert run(*trim).returncode == 0
        assert run(*AS_USER, *trim).returncode == (0 if obeys_user else 2)
        refused = run(*AS_STRANGER, *trim)
        assert refused.returncode == 2 and "Permission denied" in refused.stderr


@needs_root
def test_requests_reach_into_a_container(tmp_path):
    script = f'mount -t tmpfs none {tmp_path} && cd {tmp_path} && LD_PRELOAD={LIBRARY} exec "$0"'
    container = "unshare --user --map-root-user --net --mount --pid --fork --mount-proc".split()
    if run(*container, "true").returncode != 0:
        pytest.skip("no namespaces")
    with asked(*container, "sh", "-c", script, build("process/asked.c")) as outer:
        pid = Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text().strip()
        assert hprof("start", "--heap=heap", pid, cwd=tmp_path).returncode == 0
        path = hprof("dump", pid).stdout.strip()
        assert path == f"/proc/{pid}/root{tmp_path}/heap.0001.heap"
        assert pprof_file.read(Path(path)).fact("pid") == "1"
