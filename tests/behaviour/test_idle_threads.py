"""Wall-clock reports set idle threads of Python and Rust apart, and keep costly waits."""

import re
import sys

import pytest
from made_profile import TICK, rows, write
from support import EMULATOR, hprof, preloaded

pytestmark = pytest.mark.skipif(bool(EMULATOR), reason="an emulator distorts time")

# The last sleeps are scaled to the start-up, so that their shares hold on a loaded machine.
SERVICE = """
import os, queue, socket, threading, time
def heartbeat(): time.sleep(999)
def worker(): queue.Queue().get()
def blocked(): held.acquire()
def reader(): ours.recv(1)
def back_off(): time.sleep(max(1, 3 * (time.time() - born)))
held, (ours, theirs) = threading.Lock(), socket.socketpair()
held.acquire()
ours.settimeout(999)
for job in heartbeat, worker, blocked, reader:
    threading.Thread(target=job, daemon=True).start()
back_off()
"""

BATCH = """
import threading, time
def fetch(): time.sleep(max(1, 20 * (time.time() - born)))
thread = threading.Thread(target=fetch)
thread.start()
thread.join()
"""


def profile_of(source, folder):
    (folder / "app.py").write_text(f"import os\nborn = os.stat('app.py').st_mtime{source}")
    settings = {"CPUPROFILE": "wall", "CPUPROFILE_REALTIME": 1}
    assert preloaded(sys.executable, "-S", "app.py", cwd=folder, **settings).returncode == 0
    return folder / "wall"


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    return profile_of(SERVICE, tmp_path_factory.mktemp("service"))


def waiters(report):
    return set(re.findall(r"app\.(\w+) \[waits", report))


@pytest.mark.parametrize("view", ["--text", "--python", "--own_python"])
def test_sleepers_and_workers_are_idle_but_locks_and_reads_stay(view, service):
    report = hprof(view, service).stdout
    idle = re.search("Idle threads, left out: .*", report)[0]
    assert "app.heartbeat" in idle and "app.worker" in idle
    assert waiters(report) == {"blocked", "reader", "back_off"}


def test_a_wait_is_charged_to_the_caller_of_the_standard_library(service):
    report = hprof("--focus=worker", service).stdout
    assert re.search(r"app\.worker \[waits in queue\.(Queue\.)?get\]", report)


def test_a_sleep_stays_if_the_main_thread_only_waits_for_it(tmp_path):
    assert waiters(hprof(profile_of(BATCH, tmp_path)).stdout) == {"fetch"}


def test_rusts_channels_are_idle_and_its_locks_go_to_their_callers(tmp_path):
    start = "std::thread::spawn;<alloc::boxed::Box>::call_once;std::__rust_begin_short_backtrace"
    park = "<std::sys::sync::thread_parking::futex::Parker>::park"
    stacks = {"a": f"{start};app::work;{park}", "b": f"{start};app::hold;<std::sync::Mutex>::lock"}
    samples = [(s, (1, TICK), {"thread": t, "state": "waiting"}) for t, s in stacks.items()]
    profile = write(tmp_path / "wall", ("samples/count", "wall/nanoseconds"), samples, TICK)
    report = hprof(profile).stdout
    assert list(rows(report)) == ["app::hold [waits in <std::sync::Mutex>::lock]", "app::hold"]
