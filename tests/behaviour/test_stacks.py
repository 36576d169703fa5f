"""Stacks are whole, and their frames get the right mappings and names."""

import re
import shutil
import subprocess
import time

import pprof_file
import pytest
from support import EMULATOR, LIBRARY, PROGRAMS, build, environment, hprof, preloaded, run

native = pytest.mark.skipif(bool(EMULATOR), reason="needs the machine's own programs and limits")


def heap_profile(folder, *command):
    settings = {"HEAPPROFILE": "heap", "HEAP_PROFILE_SAMPLE_INTERVAL": 1, "HEAPCHECK": "off"}
    result = preloaded(*command, cwd=folder, **settings)
    assert result.returncode == 0, result.stderr
    return pprof_file.read(max(folder.glob("heap.*.heap"))), result


def cpu_profile(folder, *command):
    result = preloaded(*command, cwd=folder, CPUPROFILE="cpu", CPUPROFILE_FREQUENCY=1000)
    assert result.returncode == 0, result.stderr
    return pprof_file.read(folder / "cpu")


def plugin(folder, name, frame_bytes=200, flags=()):
    defines = (f"-DNAME={name}", f"-DFRAME_BYTES={frame_bytes}")
    variant = re.sub(r"\W", "", f"{name}{frame_bytes}{flags}")
    library = build("stack/plugin.c", "-shared", "-fPIC", *defines, *flags, name=variant)
    shutil.copy(library, folder / f"{name}.so")
    return f"./{name}.so"


def plugin_samples(profile):
    return [
        sample
        for sample in profile.allocations
        if sample.frames[0].mapping
        and re.search(r"/(left|rite)\.so( \(deleted\))?$", sample.frames[0].mapping.path)
    ]


def share_of_whole_stacks(profile):
    """Of the samples that have a stack. A whole one ends in _start or in libc's clone."""

    def is_whole(sample):
        root = sample.frames[-1]
        if "__libc_start_main" in sample.names[-2:]:
            return True
        return bool(root.mapping and re.search(r"/(libc\.so|ld-linux)", root.mapping.path))

    taken = profile.total("samples", lambda sample: sample.names != ["[unsampled]"])
    assert taken >= 50
    return profile.total("samples", is_whole) / taken


BUILD_IDS = pytest.mark.parametrize("flags", [(), ("-Wl,--build-id=none",)], ids=["id", "no-id"])


@BUILD_IDS
@pytest.mark.parametrize("frame", [200, 4000], ids=["same-stack", "other-rule"])
def test_unloaded_libraries_that_shared_an_address_keep_their_own_stacks(tmp_path, flags, frame):
    left, rite = plugin(tmp_path, "left", 200, flags), plugin(tmp_path, "rite", frame, flags)
    steps = ["run", left, 1000, "run", rite, 70] * 5
    profile, result = heap_profile(tmp_path, build("stack/load_plugins.c"), *steps, "cd", "/")
    assert EMULATOR or len(set(result.stdout.split()[2:])) == 1
    assert profile.flat("left", "alloc_space") == 5000
    assert profile.flat("rite", "alloc_space") == 350
    for sample in plugin_samples(profile):
        assert sample.frames[0].mapping.path == str(tmp_path / f"{sample.names[0]}.so")
        assert sample.names[1:4] == ["plugin_run", "run_plugin", "main"]


@BUILD_IDS
def test_a_replaced_library_lends_no_names_to_the_old_one(tmp_path, flags):
    left, rite = plugin(tmp_path, "left", 200, flags), plugin(tmp_path, "rite", 200, flags)
    program = build("stack/load_plugins.c")
    profile, _ = heap_profile(tmp_path, program, "run", left, 1000, "move", rite, left)
    (sample,) = plugin_samples(profile)
    assert sample.names[:3] == [None, None, "run_plugin"]


@BUILD_IDS
@pytest.mark.parametrize("how", ["keep", "linked"])
def test_a_library_that_was_upgraded_while_loaded_keeps_its_exported_names(tmp_path, flags, how):
    left, rite = plugin(tmp_path, "left", 200, flags), plugin(tmp_path, "rite", 200, flags)
    steps = ["keep", left, "run", left, 1000, "move", rite, left]
    needs = ["-Wl,--no-as-needed", "-l:left.so", f"-L{tmp_path}", "-Wl,-rpath,."]
    program = build("stack/load_plugins.c", *needs * (how != "keep"), name=f"load_plugins-{how}")
    profile, _ = heap_profile(tmp_path, program, *steps)
    (sample,) = plugin_samples(profile)
    assert sample.names[:3] == [None, "plugin_run", "run_plugin"]


@native
@pytest.mark.parametrize("loads", [100, 9000])
def test_a_profile_says_when_the_table_of_modules_is_full(tmp_path, loads):
    profile, _ = heap_profile(tmp_path, build("stack/reloads.c"), plugin(tmp_path, "left"), loads)
    assert ("table of modules" in str(profile.comments)) == (loads > 8191)


def test_a_constructor_that_runs_before_ours_gets_whole_stacks(tmp_path):
    library = build("stack/constructor.c", "-shared", "-fPIC")
    program = build("stack/load_plugins.c", "-Wl,--no-as-needed", library, name="after-constructor")
    profile, _ = heap_profile(tmp_path, program)
    assert profile.cum("construct", "alloc_space") == 777


@native
def test_one_failed_guess_does_not_truncate_later_samples(tmp_path):
    profile = cpu_profile(tmp_path, build("stack/bare_leaf.c"))
    assert profile.cum("call_directly") > profile.total() / 2


def test_stripped_code_does_not_get_the_nearest_export(tmp_path):
    left = plugin(tmp_path, "left", flags=("-s",))
    profile, _ = heap_profile(tmp_path, build("stack/load_plugins.c"), "run", left, 1000)
    (sample,) = plugin_samples(profile)
    assert sample.names[:2] == [None, "plugin_run"]


@native
def test_frames_get_names_when_no_descriptor_is_left(tmp_path):
    """The copy of stderr and the profile itself take the last two."""
    steps = ["run", plugin(tmp_path, "left"), 1000, "descriptors"]
    profile, _ = heap_profile(tmp_path, build("stack/load_plugins.c"), *steps)
    assert profile.flat("left", "alloc_space") == 1000


def test_the_first_mapping_is_the_program_with_its_build_id_and_hprof_has_none(tmp_path):
    program = build("stack/shapes.c", "-Wl,--build-id=0x0123456789abcdef", name="shapes-with-id")
    profile, _ = heap_profile(tmp_path, program, "deep", "two words")
    assert (profile.mappings[0].path, profile.mappings[0].build_id) == (
        str(program.resolve()),
        "0123456789abcdef",
    )
    assert not any("libhprof" in mapping.path for mapping in profile.mappings)
    assert profile.fact("command") == f"{program} deep two words"


def test_a_very_deep_stack_keeps_its_innermost_frames_and_is_marked(tmp_path):
    profile, _ = heap_profile(tmp_path, build("stack/shapes.c"), "deep")
    whole, cut = sorted((s.names for s in profile.allocations if s.names[0] == "allocate"), key=len)
    assert (whole.count("recurse"), whole[-1]) == (101, "_start")
    assert cut.count("recurse") > 500 and cut[-1] == "[truncated]"
    assert "Most are deeper than 512 frames." in hprof("--text", tmp_path / "heap").stdout


@native
def test_the_report_names_the_library_in_which_stacks_end(tmp_path):
    bare = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables", "-fomit-frame-pointer")
    steps = ["run", plugin(tmp_path, "left", flags=bare), 1 << 20]
    heap_profile(tmp_path, build("stack/load_plugins.c"), *steps)
    assert "Most end in left.so," in hprof("--text", tmp_path / "heap").stdout


def test_generated_code_is_crossed_by_its_frame_pointer(tmp_path):
    profile, _ = heap_profile(tmp_path, build("stack/shapes.c"), "generated")
    (sample,) = (sample for sample in profile.allocations if sample.names[0] == "allocate")
    assert sample.names[:4] == ["allocate", "[jit]", "call_generated_code", "main"]
    assert sample.frames[1].mapping is None
    assert sample.names[-1] == "_start"


def profile_with_small_table(folder, shape):
    """The table's size follows the limit on address space."""
    command = f"ulimit -v 400000; exec '{build('stack/shapes.c')}' {shape}"
    return heap_profile(folder, "sh", "-c", command)[0]


@native
def test_a_full_stack_table_keeps_the_innermost_frames_and_says_so(tmp_path):
    profile = profile_with_small_table(tmp_path, "many")
    assert profile.flat("allocate", "alloc_objects") == 2**18
    (last,) = (sample for sample in profile.samples if sample.names[0] == "allocate_last")
    assert (last.names[1], last.names[-1]) == ("main", "[truncated]")
    assert any("innermost" in warning for warning in profile.facts("warning"))


@native
def test_recursion_through_two_call_sites_does_not_fill_the_table(tmp_path):
    profile = profile_with_small_table(tmp_path, "recursive")
    assert profile.flat("allocate", "alloc_objects") == 2**18
    assert profile.cum("main", "alloc_objects") == 2**18
    assert len(profile.samples) < 2**15
    (warning,) = profile.facts("warning")
    assert "recursive" in warning


@native
def test_cpu_samples_cross_the_vdso_plt_stubs_and_a_signal_frame(tmp_path):
    profile = cpu_profile(tmp_path, build("stack/shapes.c"), "handler")
    assert share_of_whole_stacks(profile) >= 0.99
    handled = [sample for sample in profile.samples if "read_clocks" in sample.names]
    assert handled and all("main" in sample.names for sample in handled)
    assert "[vdso]" in {mapping.path for mapping in profile.mappings}


PYTHON_WORK = "import json\nfor i in range(300): json.loads(json.dumps([{'a': i}] * 3000))"
REAL_PROGRAMS = {
    "python3": ["/usr/bin/python3", "-c", PYTHON_WORK],
    "clang++": ["clang++", "-O2", "-c", PROGRAMS / "host" / "loader-and-unwinder-loops.cc"],
    "openssl": ["openssl", "speed", "-seconds", "1", "rsa2048"],
}


@native
@pytest.mark.parametrize("name", REAL_PROGRAMS)
def test_stacks_of_real_programs_reach_their_entry(tmp_path, name):
    assert share_of_whole_stacks(cpu_profile(tmp_path, *REAL_PROGRAMS[name])) >= 0.99


@native
def test_stacks_of_redis_reach_their_entry(tmp_path):
    command = ["redis-server", "--port", "0", "--unixsocket", "socket", "--save", ""]
    settings = environment(LD_PRELOAD=LIBRARY, CPUPROFILE="cpu", CPUPROFILE_FREQUENCY=1000)
    with subprocess.Popen(command, cwd=tmp_path, env=settings, stdout=subprocess.DEVNULL) as server:
        try:
            while not (tmp_path / "socket").exists() and server.poll() is None:
                time.sleep(0.05)
            load = ["-s", "socket", "-n", "200000", "-P", "16", "-t", "set,lpush,zadd", "-q"]
            assert run("redis-benchmark", *load, cwd=tmp_path).returncode == 0
        finally:
            server.terminate()
    assert share_of_whole_stacks(pprof_file.read(tmp_path / "cpu")) >= 0.99


@pytest.mark.skipif(not shutil.which("go"), reason="needs go tool pprof")
def test_pprof_reads_the_names_without_the_program(tmp_path):
    program = shutil.copy(build("stack/shapes.c"), tmp_path)
    heap_profile(tmp_path, program, "deep")
    (tmp_path / "shapes").unlink()
    result = run("go", "tool", "pprof", "-top", "-unit=B", max(tmp_path.glob("heap.*.heap")))
    assert re.search(r"^ *2000B .* allocate$", result.stdout, re.M), result.stdout + result.stderr


def test_a_fiber_that_was_entered_by_a_jump_has_a_whole_stack(tmp_path):
    profile, _ = heap_profile(tmp_path, build("stack/jumped_fiber.c"))
    assert [row.names for row in profile.allocations if "in_fiber" in row.names] == [["in_fiber"]]
