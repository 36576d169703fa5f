"""Under HEAPPROFILE alone, every block of a Python program has the line that allocated it."""

import re

import pytest
from support import preloaded, run
from test_python import PYTHON, pytestmark  # noqa: F401

PRELUDE = """import ctypes, sys, threading
libc, keep = ctypes.CDLL(None), ctypes.pythonapi.Py_IncRef
"""


def leaks(folder, code, interval="1000G", **settings):
    """(blocks, the numbered frames, the whole entry) for each leak."""
    (folder / "app.py").write_text(PRELUDE + code)
    settings |= {"HEAP_PROFILE_SAMPLE_INTERVAL": interval, "HEAP_CHECK_MAX_LEAKS": 1000}
    result = preloaded(
        PYTHON, "app.py", cwd=folder, HEAPPROFILE="heap", PYTHONMALLOC="malloc", **settings
    )
    assert result.returncode == ("HEAPCHECK" in settings), result.stderr
    found = re.findall(r"leak of \d+ bytes in (\d+) blocks.*\n((?: .*\n)+)", result.stderr)
    return [(int(count), re.findall(r"#\d+ (.*)", text), text) for count, text in found]


def line_of(frames):
    name, place = frames[-2].split()
    return name.split(".")[-1], place.split("/")[-1]


# By calloc: what a lost block held before could point to a lost object, and make that one indirect.
LEAKER = """def lose_block():
    libc.calloc(1, 1234)
def lose_object():
    keep(ctypes.py_object("x" * (321 + len(sys.argv))))
def work():
    for _ in range(1000): lose_block()
    for _ in range(500): lose_block()
    for _ in range(1000): lose_object()
"""


STARTS = ["work()", "threading.Thread(target=work).start()"]


@pytest.mark.parametrize("start", STARTS)
def test_unsampled_leaks_have_their_line(tmp_path, start):
    (blocks, native, _), (objects, python, _) = leaks(tmp_path, LEAKER + start)
    # A stale pointer may hide a few.
    assert 1490 <= blocks <= 1500 and 990 <= objects <= 1000
    assert line_of(native) == ("lose_block", "app.py:4") and "ffi" in native[0]
    assert line_of(python) == ("lose_object", "app.py:6") and len(python) == 2


def test_an_object_that_native_code_makes_and_loses_is_one_leak(tmp_path):
    code = """make = ctypes.pythonapi.PyBytes_FromStringAndSize
make.restype = ctypes.c_void_p
for _ in range(1000): make(bytes(2000), ctypes.c_size_t(2000))
"""
    ((count, _, text),) = [leak for leak in leaks(tmp_path, code, "16K") if "of 2033" in leak[2]]
    assert count > 990 and "were sampled" in text and "ffi" in text


def test_a_leak_prints_once_with_the_callers_of_its_sampled_blocks(tmp_path):
    (blocks, _, native), (_, _, python) = leaks(tmp_path, LEAKER + "work()", interval=16384)
    assert 1490 <= blocks <= 1500
    assert sorted(re.findall(r"came\n +from app.work \S+:(\d+)", native)) == ["8", "9"]
    assert re.findall(r"came\n +from app.work \S+:(\d+)", python) == ["10"]


@pytest.mark.parametrize("settings", [{}, {"HEAPCHECK": "normal"}])
@pytest.mark.parametrize("lines_differ", [True, False])
@pytest.mark.parametrize("start", STARTS)
def test_code_at_the_address_of_dead_code_gets_its_own_line(
    tmp_path, start, lines_differ, settings
):
    code = f"""def work():
    for i in range(10, 30):
        blanks, name = (i, "made") if {lines_differ} else (0, f"made{{i}}")
        text = "\\n" * blanks + "for _ in range(9): keep(ctypes.py_object('x' * (i + 300)))"
        exec(compile(text, name, "exec"))
{start}
"""
    entries = leaks(tmp_path, code, **settings)
    found = sorted(frames[0].split()[1] for _, frames, _ in entries)
    assert found == [f"made:{i + 1}" if lines_differ else f"made{i}:1" for i in range(10, 30)]


def test_threads_that_take_turns_get_their_own_lines(tmp_path):
    code = """sys.setswitchinterval(1e-5)
def first():
    for _ in range(5000): keep(ctypes.py_object("x" * (300 + len(sys.argv))))
def second():
    for _ in range(5000): keep(ctypes.py_object("x" * (700 + len(sys.argv))))
for _ in range(5):
    threads = [threading.Thread(target=work) for work in (first, second)]
    for thread in threads: thread.start()
    for thread in threads: thread.join()
"""
    sizes = {
        line_of(frames): int(re.search(r"Blocks of (\d+) bytes each", text)[1]) // 100
        for _, frames, text in leaks(tmp_path, code)
    }
    assert sizes == {("first", "app.py:5"): 3, ("second", "app.py:7"): 7}


def test_each_subinterpreter_gets_its_own_lines(tmp_path):
    if run(PYTHON, "-c", "import _interpreters").returncode:
        pytest.skip("this Python cannot make subinterpreters")
    code = """import _interpreters
for i in range(10, 50):
    text = "\\n" * i + "for _ in range(9): keep(ctypes.py_object('x' * (n + 300)))"
    one = _interpreters.create()
    _interpreters.exec(one, "import ctypes; keep = ctypes.pythonapi.Py_IncRef; n = 1\\n"
                       f"exec(compile({text!r}, 'made{i}', 'exec'))")
    _interpreters.destroy(one)
"""
    found = {frames[0].split()[1] for _, frames, _ in leaks(tmp_path, code) if "made" in frames[0]}
    assert found == {f"made{i}:{i + 1}" for i in range(10, 50)}
