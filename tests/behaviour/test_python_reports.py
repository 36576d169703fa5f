"""Reports show a Python program in Python's terms."""

import re

import pytest
from support import hprof, preloaded
from test_python import HEAP, MIB, PYTHON, pytestmark, python  # noqa: F401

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


# Each many times, since a stale pointer may hide a block.
LEAKER = """import ctypes, json, sys
def lose_block():
    ctypes.CDLL(None).malloc(12345)
def lose_object():
    ctypes.pythonapi.Py_IncRef(ctypes.py_object("x" * (54321 + len(sys.argv))))
for _ in range(20): lose_block()
for _ in range(20): lose_block()
for _ in range(20): lose_object()
"""


def check_leaks(folder, code, **settings):
    (folder / "app.py").write_text(code)
    settings = {"HEAPCHECK": "normal", "PYTHONMALLOC": "malloc", **settings}
    return preloaded(PYTHON, "app.py", cwd=folder, **settings)


def test_the_exit_report_has_the_programs_leaks_by_line(tmp_path):
    result = check_leaks(tmp_path, LEAKER)
    leaks = {
        tuple(re.findall(r"#\d+ (app\.\S+) \S+app.py:(\d+)", text))
        for text in result.stderr.split("leak of")[1:]
    }
    assert leaks == {
        (("app.lose_block", "3"), ("app.<module>", "6")),
        (("app.lose_block", "3"), ("app.<module>", "7")),
        (("app.lose_object", "5"), ("app.<module>", "8")),
    }
    assert "ffi_call" in result.stderr and "_PyEval" not in result.stderr
    assert result.returncode == 1


def test_what_python_never_frees_is_counted_apart(tmp_path):
    result = check_leaks(tmp_path, "import json, sys; print(sys.version_info.minor)")
    assert (result.returncode, result.stderr.splitlines()[-1]) == (0, "hprof: no leaks found")
    if int(result.stdout) in (12, 13):
        assert re.search(r"left out [1-9]\d+ bytes in \d+ blocks of interned", result.stderr)


@pytest.mark.parametrize("allocator", ["malloc", "malloc_debug"])
def test_a_forked_child_loses_only_the_locks_that_an_extension_made(tmp_path, allocator):
    code = """import ctypes, logging, os
if os.fork(): os.wait()
else: [ctypes.pythonapi.PyThread_allocate_lock() for _ in range(50)]
"""
    result = check_leaks(tmp_path, code, PYTHONMALLOC=allocator)
    entries = re.findall(r"leak of \d+ bytes in (\d+) blocks.*\n((?: .*\n)+)", result.stderr)
    assert [(45 <= int(count) <= 50, "ffi" in text) for count, text in entries] == [(True, True)]


def test_a_forked_childs_zeroed_buffers_do_not_pass_for_locks(tmp_path):
    code = """import ctypes, os
if os.fork(): os.wait()
else: [ctypes.pythonapi.Py_IncRef(ctypes.py_object(bytearray(31))) for _ in range(500)]
"""
    result = check_leaks(tmp_path, code)
    assert int(re.search(r"leaked \d+ bytes in (\d+) blocks", result.stderr)[1]) > 950


def test_a_merged_verdict_gives_one_line_to_interned_strings():
    script = '"$0" -c pass; "$0" -c "import json"'
    result = hprof("run", "--leaks", "sh", "-c", script, PYTHON, HPROF_PROGRAM="python*")
    assert "checked 2 processes" in result.stderr and result.stderr.count("interned") <= 1


@pytest.mark.parametrize("pattern", ["app.lose_*", "/app.py"])
def test_suppressions_match_python_names_and_files(tmp_path, pattern):
    (tmp_path / "rules").write_text(f"leak:{pattern}\n")
    result = check_leaks(tmp_path, LEAKER, HEAP_CHECK_SUPPRESSIONS="rules")
    assert result.returncode == 0 and "hprof: suppressed" in result.stderr, result.stderr


GROWER = """import time
blocks, rows = [], []
def spin():
    while time.process_time() < 1: sum(range(10000))
def grow():
    for i in range(40): blocks.append(bytes(1 << 20))
    for i in range(100000): rows.append({"key": i})
grow()
spin()
"""


def test_run_shows_hot_lines_and_both_kinds_of_growth(tmp_path):
    (tmp_path / "app.py").write_text(GROWER)
    result = hprof("run", "--", "sh", "-c", f"'{PYTHON}' app.py; true", cwd=tmp_path)
    cpu, _, peak = [re.findall(r"app.py:(\d+)", t) for t in result.stderr.split(", from: ")[1:]]
    assert "4" in cpu and set(peak[:2]) == {"6", "7"}, result.stderr
    assert "PYTHONMALLOC" not in result.stderr


@pytest.mark.parametrize("chosen, seen", [("", "malloc"), ("debug", "debug")])
def test_run_keeps_the_users_choice_of_allocator(tmp_path, chosen, seen):
    result = hprof("run", "--", "printenv", "PYTHONMALLOC", cwd=tmp_path, PYTHONMALLOC=chosen)
    assert result.stdout == f"{seen}\n"


def test_run_keeps_the_memory_checks_of_development_mode(tmp_path):
    code = """import ctypes
allocate = ctypes.pythonapi.PyMem_Malloc
allocate.restype = ctypes.c_void_p
print(ctypes.string_at(allocate(8), 8).hex())"""
    result = hprof("run", "--", PYTHON, "-X", "dev", "-c", code, cwd=tmp_path)
    assert result.stdout == "cd" * 8 + "\n"


def test_run_sends_arrows_arrays_to_malloc(tmp_path):
    assert hprof("run", "printenv", "ARROW_DEFAULT_MEMORY_POOL", cwd=tmp_path).stdout == "system\n"


@pytest.mark.parametrize(
    "maker, warns", [("mmap.mmap(-1, size)", True), ("bytearray(size)", False)]
)
def test_a_report_warns_of_a_peak_outside_malloc(tmp_path, maker, warns):
    code = f"import mmap; size = 200 << 20; {maker}[::4096] = bytes(size // 4096)"
    python(tmp_path, "-c", code, **HEAP)
    assert ("far more resident memory" in hprof(tmp_path / "heap").stdout) == warns


def test_shared_memory_that_is_kept_counts_as_outside_malloc(tmp_path):
    code = (
        "import ctypes, mmap; size = 200 << 20; kept = mmap.mmap(-1, size);"
        "kept[::4096] = bytes(size // 4096); ctypes.pythonapi.Py_IncRef(ctypes.py_object(kept))"
    )
    assert "not from malloc" in python(tmp_path, "-c", code, HEAPPROFILE="heap").stderr
    assert "far more resident memory" in hprof(tmp_path / "heap").stdout


def test_shared_memory_that_only_the_scan_has_read_does_not_count(tmp_path):
    code = (
        "import ctypes, mmap, os; size = 200 << 20; kept = mmap.mmap(-1, size);"
        "kept[::4096] = bytes(size // 4096); ctypes.pythonapi.Py_IncRef(ctypes.py_object(kept));"
        "ctypes.CDLL(None).malloc(99); os.fork() and (os.wait(), os._exit(0))"
    )
    said = python(tmp_path, "-c", code, HEAPCHECK="normal", HEAP_CHECK_EXIT_STATUS=0).stderr
    assert "leak check of" in said and "not from malloc" not in said


def test_the_body_of_a_timed_cell_is_the_programs_own_code(tmp_path):
    (tmp_path / "app.py").write_text(
        f"exec(compile('\\nbytes({64 * MIB})', '<timed exec>', 'exec'))"
    )
    python(tmp_path, "app.py", **HEAP)
    said = hprof("--alloc_space", "--own_python", "--lines", tmp_path / "heap").stdout
    assert "<timed exec>:2" in said


def test_a_workers_start_is_not_the_programs_own_code(tmp_path):
    (tmp_path / "app.py").write_text(
        f"""import multiprocessing, secrets
if __name__ == "__main__":
    context = multiprocessing.get_context("spawn")
    context.Process(target=secrets.token_bytes, args=({64 * MIB},)).start()"""
    )
    python(tmp_path, "app.py", **HEAP)
    assert "secrets.token_bytes" in stacks(tmp_path / "heap", "--children", "--own_python")[0]


@pytest.mark.parametrize(
    "arguments, allocator",
    [("-W error -uXdev app.py", "malloc_debug"), ("app.py -X dev", "malloc")],
)
def test_only_the_interpreters_own_options_choose_development_mode(tmp_path, arguments, allocator):
    (tmp_path / "app.py").write_text("import os; print(os.environ['PYTHONMALLOC'])")
    result = hprof(
        "run", "--leaks", "--", PYTHON, *arguments.split(), cwd=tmp_path, HPROF_PROGRAM="*"
    )
    assert (result.returncode, result.stdout) == (0, allocator + "\n"), result.stderr
