"""Stacks show Python's functions and lines. HPROF_TEST_PYTHON chooses the interpreter."""

import json
import os
import re
import sys
from pathlib import Path

import pprof_file
import pytest
from support import CC, EMULATOR, PROGRAMS, ROOT, build, hprof, preloaded, run

pytestmark = pytest.mark.skipif(bool(EMULATOR), reason="needs the machine's own Python")

PYTHON = os.environ.get("HPROF_TEST_PYTHON", sys.executable)
SCRIPTS = PROGRAMS / "python"
MIB = 1 << 20
HEAP = {"HEAPPROFILE": "heap", "HEAPCHECK": "off", "PYTHONMALLOC": "malloc"}
EXACT = {**HEAP, "HEAP_PROFILE_SAMPLE_INTERVAL": 1}
CPU = {"CPUPROFILE": "cpu", "CPUPROFILE_FREQUENCY": 2000}


@pytest.fixture(scope="module")
def config():
    code = "import json, sysconfig; print(json.dumps(sysconfig.get_config_vars()))"
    return json.loads(run(PYTHON, "-c", code).stdout)


def python(folder, *arguments, **settings):
    result = preloaded(PYTHON, *arguments, cwd=folder, **settings)
    assert result.returncode == 0, result.stderr
    return result


def last_dump(folder):
    return pprof_file.read(max(folder.glob("heap.[0-9][0-9][0-9][0-9].heap")))


def is_python(frame):
    return frame.mapping is not None and frame.mapping.path == "[python]"


def python_stack(sample):
    frames = filter(is_python, sample.frames)
    return tuple((frame.name.split(".")[-1], frame.file, frame.line) for frame in frames)


def test_modules_of_one_name_in_two_packages_stay_apart(tmp_path):
    for folder in "shop", "shop/orders", "users":
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "__init__.py").touch()
        (tmp_path / folder / "views.py").write_text("def index():\n    return bytes(1 << 20)\n")
    code = "import shop.orders.views as a, users.views as b; a.index(); b.index()"
    python(tmp_path, "-c", code, **EXACT)
    assert {"shop.orders.views.index", "users.views.index"} <= last_dump(tmp_path).names()


def test_a_greenlets_stack_ends_where_it_began(tmp_path):
    if run(PYTHON, "-c", "import greenlet as g; assert g.__version__ >= '2'").returncode:
        pytest.skip("this Python has no greenlet 2")
    code = """import greenlet
def task():
    greenlet.getcurrent().parent.switch()
    return bytes(1 << 20)
def start(depth):
    if depth: return next(map(start, [depth - 1]))
    paused = greenlet.greenlet(task); paused.switch(); return paused
paused = start(3); sorted([paused], key=greenlet.greenlet.switch)"""
    python(tmp_path, "-c", code, **EXACT)
    stacks = hprof("--collapsed", "--alloc_space", "--all_frames", tmp_path / "heap").stdout
    outermost = {line.split(";")[0] for line in stacks.splitlines() if ".task;" in line}
    assert outermost == {"greenlet::UserGreenlet::inner_bootstrap"}


def test_a_report_says_when_a_script_has_changed(tmp_path):
    code = "def load():\n    return bytes(1 << 20)\nload()\n"
    for name, text in ("a", code), ("b", code), ("c", "# moved\n" + code):
        (tmp_path / "app.py").write_text(text)
        python(tmp_path, "app.py", **EXACT | {"HEAPPROFILE": name})

    def report(*words):
        return hprof("--alloc_space", *words, cwd=tmp_path).stdout

    assert "have moved" in report("--lines", "--diff_base=a", "c")
    assert "have moved" not in report("--lines", "--diff_base=a", "b") + report(
        "--diff_base=a", "c"
    )
    assert "changed since" not in report("--list=load", "c")
    os.utime(tmp_path / "app.py", (2**32, 2**32))
    assert "changed since" in report("--list=load", "c")


def run_shapes(folder, kind, *flags):
    """Returns traceback's stacks, and the samples of the work that was done under them."""
    settings = {**HEAP, "HEAP_PROFILE_SAMPLE_INTERVAL": 4096} if kind == "heap" else CPU
    result = python(folder, *flags, SCRIPTS / "shapes.py", kind, **settings)
    told = [json.loads(line) for line in result.stdout.splitlines()]
    for process_id, _ in told if flags else ():
        Path(f"/tmp/perf-{process_id}.map").unlink(missing_ok=True)
    samples = [
        sample
        for path in folder.glob(f"{kind}*")
        for sample in pprof_file.read(path).samples
        if (sample.values["alloc_space"] >= MIB if kind == "heap" else "deflate" in sample.names)
        and {"shapes.allocate", "shapes.compute"} & set(sample.names)
    ]
    return {tuple(map(tuple, stack)) for _, stack in told}, samples


def assert_stacks_match(expected, samples):
    assert len(expected) == 22
    assert {python_stack(sample)[1:] for sample in samples} == expected
    assert not any("[truncated]" in sample.names for sample in samples)


@pytest.mark.parametrize("kind", ["heap", "cpu"])
def test_stacks_are_those_of_traceback(tmp_path, kind):
    expected, samples = run_shapes(tmp_path, kind)
    assert_stacks_match(expected, samples)
    for sample in samples:
        if any(name.endswith(".compare") for name in filter(None, sample.names)):
            order = [name.split(".")[-1] for name in filter(None, sample.names)]
            assert order.index("compare") < order.index("qsort_r") < order.index("through_libc")


def test_the_stubs_of_perf_mode_are_crossed_and_left_out(tmp_path, config):
    if not config.get("PY_HAVE_PERF_TRAMPOLINE"):
        pytest.skip("this Python has no -X perf")
    expected, samples = run_shapes(tmp_path, "heap", "-X", "perf")
    assert_stacks_match(expected, samples)
    assert all(frame.mapping for sample in samples for frame in sample.frames)


def test_offsets_are_those_of_the_headers(tmp_path, config):
    include = f"-isystem{config['INCLUDEPY']}"
    built = run(CC, f"-I{ROOT}", include, SCRIPTS / "layout.c", "-o", tmp_path / "layout")
    assert built.returncode == 0, built.stderr
    result = run(tmp_path / "layout")
    assert (result.stdout, result.returncode) == ("", 0)


def test_functions_are_named_with_their_modules(tmp_path):
    files = {
        "/srv/app/jobs.py": "jobs.f",
        "/srv/app/__init__.py": "app.f",
        "/env/lib/python3.12/site-packages/pandas/core/frame.py": "pandas.core.frame.f",
        "/usr/lib/python3/dist-packages/yaml/__init__.py": "yaml.f",
        "/usr/lib/python3.11/json/decoder.py": "json.decoder.f",
        "<frozen importlib._bootstrap>": "importlib._bootstrap.f",
        "<string>": "<string>.f",
    }
    code = f"for file in {list(files)}: exec(compile('def f(): bytes(999)\\nf()', file, 'exec'))"
    python(tmp_path, "-c", code, **EXACT)
    frames = {frame for sample in last_dump(tmp_path).samples for frame in sample.frames}
    assert {f.file: f.name for f in frames if is_python(f) and f.name.endswith(".f")} == files


@pytest.mark.parametrize("depth", [900, 5000])
def test_a_deep_stack_keeps_its_innermost_frames(tmp_path, depth):
    code = f"""import sys
sys.setrecursionlimit(6000)
def leaf(): bytes({MIB})
def down(n): down(n - 1) if n else leaf()
down({depth})"""
    python(tmp_path, "-c", code, **HEAP, HEAP_PROFILE_SAMPLE_INTERVAL=4096)
    sample = next(s for s in last_dump(tmp_path).samples if "<string>.leaf" in s.names)
    assert [name for name, _, _ in python_stack(sample)[:3]] == ["leaf", "down", "down"]
    assert sample.names[-1] == "[truncated]"


def test_bytes_are_those_of_tracemalloc(tmp_path):
    code = """import os, sys, tracemalloc
if sys.argv[1:]: tracemalloc.start()
def grow():
    strings = [str(i) * 3 for i in range(5000)]
    rows = [{"key": i} for i in range(1000, 6000)]
    blocks = [bytes(5000) for i in range(200)]
    return strings, rows, blocks
kept = grow()
if sys.argv[1:]:
    for s in tracemalloc.take_snapshot().statistics("lineno"): print(s.traceback[0].lineno, s.size)
sys.stdout.flush()
os._exit(0)"""
    traced = run(PYTHON, "-c", code, "trace", PYTHONMALLOC="malloc").stdout
    expected = dict(map(int, line.split()) for line in reversed(traced.splitlines()))
    python(tmp_path, "-c", code, **EXACT)
    profile = last_dump(tmp_path)
    for line in 4, 5, 6:

        def is_here(sample):
            return [frame[1:] for frame in python_stack(sample)[:1]] == [("<string>", line)]

        assert profile.total("inuse_space", is_here) == pytest.approx(expected[line], rel=0.005)


@pytest.mark.parametrize(
    "flags, allocator, advises", [([], "", True), (["-E"], "malloc", True), ([], "malloc", False)]
)
def test_one_line_tells_when_small_objects_are_missed(tmp_path, flags, allocator, advises):
    result = python(tmp_path, *flags, "-c", "bytes(999)", **{**EXACT, "PYTHONMALLOC": allocator})
    assert result.stderr.count("PYTHONMALLOC=malloc") == advises
    assert ("PYTHONMALLOC" in "".join(last_dump(tmp_path).facts("warning"))) == advises


@pytest.mark.parametrize("how", ["loaded", "shared", "static"])
def test_an_embedded_python_shows_under_its_host(tmp_path, config, how):
    version, folder = config["LDVERSION"], Path(config["LIBDIR"])
    library = folder / f"libpython{version}.so"
    if how == "static":
        library = Path(config["LIBPL"]) / f"libpython{version}.a"
    if not library.exists() or (how != "static" and version == "3.15"):
        pytest.skip(f"no {library.name} that hprof supports")
    flags = {
        "loaded": ["-DLOAD"],
        "shared": [library, f"-Wl,-rpath,{folder}"],
        "static": [library, "-no-pie", "-rdynamic", "-lz", "-lexpat"],
    }[how]
    # Debian 13's archive lacks the code of two hash modules, which this host never calls.
    flags += ["-Wl,--unresolved-symbols=ignore-in-object-files"] * (how == "static")
    host = build("python/embed.c", *flags, name=re.sub(r"\W", "-", f"{how}{library}"))
    arguments = [f"def f(): bytes({MIB})\nf()", *([library] if how == "loaded" else [])]
    settings = {**HEAP, **CPU, "HEAP_PROFILE_SAMPLE_INTERVAL": 4096, "PYTHONHOME": config["prefix"]}
    result = preloaded(host, *arguments, cwd=tmp_path, **settings)
    assert result.returncode == 0, result.stderr
    samples = [s for s in last_dump(tmp_path).samples if "<string>.f" in s.names]
    assert sum(sample.values["alloc_space"] for sample in samples) // MIB == 2
    for sample in samples:
        names = [re.sub(r"\.(constprop|isra).*", "", name or "") for name in sample.names]
        assert names.index("<string>.<module>") < names.index("host_runs_python")
    shown = hprof("--collapsed", "--focus=>.f", tmp_path / "heap").stdout
    assert re.search(r";host_runs_python[^;]*;<string>.<module>;<string>.f ", shown), shown


def test_frames_that_come_and_go_do_no_harm(tmp_path):
    settings = {**HEAP, **CPU, "HEAP_PROFILE_SAMPLE_INTERVAL": 4096, "CPUPROFILE_FREQUENCY": 4000}
    python(tmp_path, SCRIPTS / "churn.py", 1.5, **settings)
    profile = pprof_file.read(tmp_path / "cpu")
    assert profile.cum("churn.descend") > 0
    for sample in profile.samples:
        assert all(name.isprintable() and line > 0 for name, _, line in python_stack(sample))


@pytest.mark.parametrize(
    "flags, reason",
    [
        (["-DVERSION=0x036300f0"], "other than 3.10 to 3.15"),
        (["-DVERSION=0x030e00a1"], "alpha or beta"),
        (["-DVERSION=0x030e00f0", "-DFREE_THREADED"], "free-threaded"),
        (["-DVERSION=0x030e00f0"], "unknown layout"),
    ],
)
def test_an_unsupported_python_gets_native_frames_and_one_line(tmp_path, flags, reason):
    program = build("python/impostor.c", "-rdynamic", *flags, name=re.sub(r"\W", "-", reason))
    result = preloaded(program, cwd=tmp_path, **EXACT)
    assert result.returncode == 0
    assert sum(reason in line.replace(str(program), "") for line in result.stderr.splitlines()) == 1
    profile = last_dump(tmp_path)
    assert profile.flat("main", "alloc_space") == 1000 and not profile.facts("interpreter")


def test_a_stack_that_is_slow_to_read_lets_the_program_run(tmp_path):
    """Each function has a long table of lines, with the call at its end."""
    code = """padding = " if not n: n += n\\n" * 150
for i in range(400): exec(f"def f{i}(n):\\n{padding} f{i + 1}(n)")
def f400(n):
    for i in range(n): pass
f0(2000000)"""
    python(tmp_path, "-c", code, **{**CPU, "CPUPROFILE_FREQUENCY": 4000}, timeout=100)
    assert pprof_file.read(tmp_path / "cpu").cum("<string>.f400") > 0


def test_strings_that_python_never_frees_are_no_leak_after_a_fork_either(tmp_path):
    command = ["run", "--leaks", "--", PYTHON, "-S", "-c", "import os; os.fork() and os.wait()"]
    report = hprof(*command, cwd=tmp_path).stderr
    # Some versions do lose a few locks in the child. The strings are thousands.
    assert "checked 2 processes" in report and not re.search(r"leaked \d+ bytes in \d{3}", report)


def test_code_generated_without_end_leaves_room_for_the_programs_own_names(tmp_path):
    (tmp_path / "late.py").write_text(
        "for i in range(70000):\n"
        "    exec(compile('bytearray(100000)', f'<template {i}>', 'exec'))\n"
        "def last():\n"
        "    return bytearray(1 << 20)\n"
        "kept = last()\n"
    )
    python(tmp_path, "late.py", **HEAP, HEAP_PROFILE_SAMPLE_INTERVAL=16384)
    profile = last_dump(tmp_path)
    assert profile.cum("late.last", "alloc_space") >= MIB
    assert "[other Python functions]" in str(profile.comments)
