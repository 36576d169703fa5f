"""Reports show a Python program in Python's terms."""

import pytest
from support import hprof
from test_python import HEAP, MIB, pytestmark, python  # noqa: F401

PROGRAM = f"""import zlib, library
def cold():
    return zlib.compressobj()
def part():
    return library.make({MIB})
kept = cold(), part()
"""


@pytest.fixture(scope="module")
def heap(tmp_path_factory):
    folder = tmp_path_factory.mktemp("python")
    packages = folder / "site-packages"
    packages.mkdir()
    (packages / "library.py").write_text("def make(size):\n    return bytes(size)\n")
    (folder / "app.py").write_text(PROGRAM)
    python(folder, "app.py", **HEAP, HEAP_PROFILE_SAMPLE_INTERVAL=1024, PYTHONPATH=packages)
    return folder / "heap"


def stacks(heap, *flags):
    """Outermost first, and the largest first."""
    result = hprof("--collapsed", *flags, heap)
    assert result.returncode == 0, result.stderr
    rows = [line.rsplit(" ", 1) for line in result.stdout.splitlines()]
    return [stack.split(";") for stack, _ in sorted(rows, key=lambda row: -int(row[1]))]


def test_the_interpreter_is_hidden_and_extension_code_stays(heap):
    assert stacks(heap, "--focus=app.part")[0][-3:] == ["app.<module>", "app.part", "library.make"]
    assert any("deflateInit2_" in stack for stack in stacks(heap, "--focus=app.cold"))
    names = {name for stack in stacks(heap) for name in stack}
    assert "[Python interpreter]" in names
    assert not {"_PyEval_EvalFrameDefault", "Py_BytesMain"} & names


def test_a_flag_shows_the_interpreter(heap):
    assert "Py_BytesMain" in stacks(heap, "--all_frames", "--focus=app.part")[0]


def test_native_code_and_libraries_can_be_charged_to_their_callers(heap):
    assert stacks(heap, "--python", "--focus=app.cold") == [["app.<module>", "app.cold"]]
    assert stacks(heap, "--python", "--focus=app.part")[0][-1] == "library.make"
    assert stacks(heap, "--own_python", "--focus=app.part") == [["app.<module>", "app.part"]]


def test_views_keep_the_total(heap):
    def total(flag):
        lines = hprof("--collapsed", flag, heap).stdout.splitlines()
        return sum(int(line.rsplit(" ", 1)[1]) for line in lines)

    assert total("--all_frames") == total("--functions") == total("--own_python") > MIB


def test_source_lines_are_listed_also_from_an_export(heap, tmp_path):
    assert hprof("--proto", f"--output={tmp_path / 'saved'}", heap).returncode == 0
    for profile in heap, tmp_path / "saved":
        listing = hprof("--list=app.part", profile).stdout
        (line,) = [line for line in listing.splitlines() if "library.make" in line]
        assert "MB" in line and " 5:" in line
    assert stacks(tmp_path / "saved") == stacks(heap)
