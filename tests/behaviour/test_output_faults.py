"""Where files cannot be written, the program goes on and one line says what was lost."""

import gzip
import os
import shutil
import tempfile
from pathlib import Path

import pprof_file
import pytest
from support import LIBRARY, build, preloaded, run

BOTH = {"CPUPROFILE": "cpu.prof", "HEAPPROFILE": "heap"}
NOBODY = 65534


def run_under(*launcher, library=LIBRARY, program=None, **options):
    """The launcher itself runs without the library."""
    program = program or build("process/endings.c")
    result = run(*launcher, "env", f"LD_PRELOAD={library}", program, "return", **options)
    assert result.returncode == 7, result.stderr
    return [line for line in result.stderr.splitlines() if "cannot write" in line]


def has_work(path):
    return "work" in pprof_file.read(path).names()


@pytest.mark.parametrize(
    "fault, cause",
    [
        ("open", "Disk quota exceeded"),
        ("write", "No space left on device"),
        ("rename", "Input/output error"),
        ("size", "File too large"),
    ],
)
def test_failure_gives_one_message_and_spares_earlier_files(tmp_path, fault, cause):
    earlier = {"cpu.prof": "earlier", "heap.0001.heap": "earlier"}
    for name, text in earlier.items():
        (tmp_path / name).write_text(text)
    launcher = ["prlimit", "--fsize=64"] if fault == "size" else [build("process/refuse.c"), fault]
    (line,) = run_under(*launcher, cwd=tmp_path, HEAP_PROFILE_CLEANUP=0, **BOTH)
    assert cause in line and str(tmp_path) in line
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert {path.name: path.read_text() for path in files} == earlier


def test_one_spare_descriptor_is_enough(tmp_path):
    assert run_under("prlimit", "--nofile=4", cwd=tmp_path, **BOTH) == []
    assert pprof_file.read(tmp_path / "cpu.prof").total("samples") > 0
    assert pprof_file.read(tmp_path / "heap.0001.heap").total() >= 8 << 20


def test_program_that_used_up_its_descriptors_still_gets_profiles(tmp_path):
    launcher = ["prlimit", "--nofile=20:40", "env", f"LD_PRELOAD={LIBRARY}"]
    run(*launcher, build("process/endings.c"), "no-descriptors", cwd=tmp_path, **BOTH)
    assert has_work(tmp_path / "cpu.prof") and has_work(tmp_path / "heap.0001.heap")


def test_profiles_are_written_without_proc(tmp_path):
    launcher = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs none /proc && exec "$@"', "sh"]
    if run(*launcher, "true").returncode:
        pytest.skip("no mount namespaces here")
    assert run_under(*launcher, cwd=tmp_path, **BOTH) == []
    assert has_work(tmp_path / "cpu.prof") and has_work(tmp_path / "heap.0001.heap")


@pytest.fixture
def as_plain_user():
    """Runs copies that any user can reach, in a folder of the given mode."""
    launcher = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    with tempfile.TemporaryDirectory() as top:
        os.chmod(top, 0o755)
        folder = Path(top) / "output"
        folder.mkdir()

        def start(mode):
            folder.chmod(mode)
            return folder, run_under(
                *(launcher if os.getuid() == 0 else []),
                library=shutil.copy(LIBRARY, top),
                program=shutil.copy(build("process/endings.c"), top),
                cwd=folder,
                **BOTH,
            )

        yield start


def test_user_other_than_root_gets_profiles(as_plain_user):
    folder, complaints = as_plain_user(0o777)
    assert complaints == []
    assert has_work(folder / "cpu.prof") and has_work(folder / "heap.0001.heap")


def test_read_only_folder_gets_one_line_for_each_profile(as_plain_user):
    _, (heap, cpu) = as_plain_user(0o555)
    assert "cpu.prof: Permission denied" in cpu and ".heap: Permission denied" in heap


def test_pipe_is_written_in_place(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        assert run_under(cwd=tmp_path, CPUPROFILE="pipe") == []
        assert "work" in pprof_file.Profile(gzip.decompress(reader.read())).names()
    assert (tmp_path / "pipe").is_fifo()


def test_pipe_without_a_reader_does_not_hang_the_program(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert len(run_under(cwd=tmp_path, HEAPPROFILE="pipe")) == 1
    assert os.listdir(tmp_path) == ["pipe"]


def test_symbolic_link_is_followed_not_replaced(tmp_path):
    (tmp_path / "real.prof").touch()
    (tmp_path / "cpu.prof").symlink_to("real.prof")
    preloaded(build("process/endings.c"), "return", cwd=tmp_path, CPUPROFILE="cpu.prof")
    assert (tmp_path / "cpu.prof").is_symlink() and has_work(tmp_path / "real.prof")


def test_overlong_path_is_refused(tmp_path):
    (line,) = run_under(cwd=tmp_path, CPUPROFILE="x" * 5000)
    assert "too long" in line
