"""Under Python, `hprof holders` names the variables, and no link of the interpreter's own."""

import pytest
from support import hprof, run
from test_holders import ask, bytes_under
from test_python import PYTHON, pytestmark  # noqa: F401

APP = """import functools, os, threading, weakref
seen = weakref.WeakValueDictionary()
CACHE = {"by_id": {}}
class Session:
    def __init__(self): self.data = bytes(4000)
class Registry:
    items = []
@functools.lru_cache(None)
def look(i): return bytes(4000)
def fill():
    for i in range(1000): CACHE["by_id"][i] = seen[i] = Session()
    for i in range(800): Registry.items.append({"key": [bytes(4000)]})
    for i in range(600): look(i)
    for i in range(100): dropped = (CACHE["by_id"], i, [Registry.items])
def borrow(rows):
    os.write(1, b"ready\\n"); os.read(0, 1)
def work():
    größe = [bytes(4000) for _ in range(400)]
    borrow(größe)
fill()
second = [{i: [bytes(4000)] for i in range(300)}, Session]
fourth = [{i: [bytes(4000)] for i in range(500)}, 1, 2, Session]
shared = also = [bytes(4000) for _ in range(200)]
thread = threading.Thread(target=work)
thread.start()
thread.join()
"""

PAYLOADS = {
    "__main__.CACHE": 1000,
    "__main__.Registry": 800,
    "__main__.look": 600,
    "work.<locals>.größe": 400,
    "__main__.shared": 200,
    "__main__.second": 300,
    "__main__.fourth": 500,
}


@pytest.mark.parametrize("allocator", ["malloc", "malloc_debug"])
def test_memory_counts_under_the_variable_that_keeps_it(tmp_path, allocator):
    if run(PYTHON, "-V").stdout.startswith("Python 3.10"):
        pytest.skip("its variables are not read")
    (tmp_path / "app.py").write_text(APP)
    tree, profile = ask([PYTHON, tmp_path / "app.py"], tmp_path / "out", PYTHONMALLOC=allocator)
    for name, count in PAYLOADS.items():
        assert 4000 <= bytes_under(profile, name) / count < 5000, (name, tree)
    assert "is also held by __main__.also" in tree
    shared_with_interpreter = profile.total(
        where=lambda sample: sample.names[-1] in PAYLOADS
        and sample.labels.get("also_held_by", "").startswith(("_PyRuntime", "["))
    )
    assert shared_with_interpreter < 100 * 4000  # the code of functions, and its constants


CROWDED = """import os
def wrap(inner): return [inner]
def fill(): return bytes(1000000)
globals().update((f"v{i}", wrap(bytes(9))) for i in range(70000))
KEPT = {1: (wrap(fill()),)}
os.write(1, b"ready\\n"); os.read(0, 1)
"""


def test_many_small_holders_do_not_cut_the_path_of_a_large_one(tmp_path):
    if run(PYTHON, "-V").stdout.startswith("Python 3.10"):
        pytest.skip("its variables are not read")
    (tmp_path / "app.py").write_text(CROWDED)
    settings = {"PYTHONMALLOC": "malloc", "HEAPPROFILE": tmp_path / "heap"}
    tree, _ = ask([PYTHON, tmp_path / "app.py"], tmp_path / "out", **settings)
    for text in tree, hprof("holders", tmp_path / "out").stdout:
        assert "[allocated by app.fill app.py:3]" in text, text


IN_SUBINTERPRETER = """import _interpreters, os
other = _interpreters.create()
_interpreters.run_string(other, "import argparse, decimal, logging; LAST = []")
os.write(1, b"ready\\n"); os.read(0, 1)
_interpreters.destroy(other)
"""


def test_a_subinterpreters_state_is_not_held_by_its_newest_object(tmp_path):
    if run(PYTHON, "-c", "import _interpreters").returncode:
        pytest.skip("this Python cannot make subinterpreters")
    (tmp_path / "app.py").write_text(IN_SUBINTERPRETER)
    tree, profile = ask([PYTHON, tmp_path / "app.py"], tmp_path / "out", PYTHONMALLOC="malloc")
    assert bytes_under(profile, "__main__.LAST") < 1000, tree
