"""With HEAPPROFILE alone, every leak has a location and a size."""

import platform
import re
from unittest.mock import ANY

import pprof_file
import pytest
from support import BUILD, EMULATOR, build, hprof, preloaded

NEVER_SAMPLED = {"HEAP_PROFILE_SAMPLE_INTERVAL": "1000G"}


def profiled(tmp_path, *command, **settings):
    result = preloaded(*command, HEAPPROFILE=tmp_path / "heap", **{**NEVER_SAMPLED, **settings})
    assert result.returncode == ("HEAPCHECK" in settings), result.stderr
    return result


def leaks(result):
    """(bytes, blocks, functions) for each leak."""
    found = re.findall(r"leak of (\d+) bytes in (\d+) blocks.*\n((?: .*\n)+)", result.stderr)
    return [(int(b), int(n), re.findall(r"#\d+ (\S+)", lines)) for b, n, lines in found]


@pytest.mark.parametrize(
    "name, flags", [("plain", []), ("unoptimised", ["-O0"]), ("alloca", ["-DVARYING"])]
)
def test_a_leak_is_charged_past_wrappers_that_others_use_more(tmp_path, name, flags):
    program = build("sites/shared-wrapper.c", *flags, name=f"shared-wrapper-{name}")
    found = leaks(profiled(tmp_path, program))
    wrapped = [(size, count, frames[:4]) for size, count, frames in found if "make" in frames]
    assert wrapped == [(168, 7, ["xmalloc", "make", "guilty", "work"])]
    others = sorted(size for size, _, frames in found if frames[0] == "lose_other_kinds")
    assert others == [0, 33, 101, 192, 1000, 100000]


@pytest.mark.skipif(platform.machine() != "x86_64" or bool(EMULATOR), reason="needs frame pointers")
def test_a_site_reaches_past_unoptimised_templates(tmp_path):
    result = profiled(tmp_path, build("sites/templates.cc", "-O0"))
    stacks = result.stderr.split(" leak of ")[1:]
    assert len(stacks) == 6 and all("::lose " in stack for stack in stacks)


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_a_site_reaches_past_thin_wrappers_without_frame_pointers(tmp_path, level):
    flags = level, "-fomit-frame-pointer"
    program = build("sites/thin-wrappers.c", *flags, name=f"thin-wrappers{level}")
    ((size, _, frames),) = leaks(profiled(tmp_path, program))
    assert size == 100 and frames[5:7] == ["sixth", "guilty"]


def test_a_leak_is_summed_over_more_stacks_than_the_report_shows(tmp_path):
    said = preloaded(build("sites/many-callers.c"), HEAPPROFILE=tmp_path / "heap").stderr
    assert re.findall(r"leak of (\d+) bytes", said) == ["400000", "1000"]


def test_recursion_does_not_multiply_sites(tmp_path):
    profiled(tmp_path, build("sites/recursive.c", "-O0"))
    leaks = [s for s in pprof_file.read(tmp_path / "heap.0001.heap").samples if s.names]
    assert 0 < sum(sample.values["leaked_objects"] > 0 for sample in leaks) <= 2**3


def test_thin_functions_make_a_bounded_number_of_sites(tmp_path):
    profiled(tmp_path, build("sites/thin-layers.c", "-O0"), HEAP_CHECK_MAX_LEAKS=0)
    samples = pprof_file.read(tmp_path / "heap.0001.heap").samples
    assert (
        3**3 <= sum(sample.values["leaked_objects"] > 0 for sample in samples) <= 16384 + 3**3
    )


def test_suppressions_match_the_frames_of_a_site(tmp_path):
    (tmp_path / "rules").write_text("leak:^guilty$\n")
    program = build("sites/shared-wrapper.c", name="shared-wrapper-plain")
    result = profiled(tmp_path, program, HEAP_CHECK_SUPPRESSIONS=tmp_path / "rules")
    assert "suppressed 168 bytes in 7 blocks" in result.stderr


def test_a_library_at_an_unloaded_ones_address_gets_its_own_name(tmp_path):
    command = [build("sites/reload.c")]
    for name in ("aaa", "bbb"):
        plugin = build("sites/plugin.c", "-shared", "-fPIC", f"-DNAME={name}", name=f"{name}.so")
        command += [plugin, name]
    result = profiled(tmp_path, *command)
    if len(set(result.stdout.split())) != 1:
        pytest.skip("the loader chose another address")
    assert leaks(result) == [(400, 10, ["bbb", "main"])]


def test_libraries_of_one_name_and_no_build_id_are_told_apart(tmp_path):
    command = [build("sites/reload-by-link.c")]
    for name in ("aaa", "bbb", "aaa"):
        flags = ("-shared", "-fPIC", "-Wl,--build-id=none", f"-DNAME={name}")
        command += [build("sites/plugin.c", *flags, name=f"{name}-no-id.so"), name]
    result = preloaded(*command, cwd=tmp_path, HEAPPROFILE="heap", **NEVER_SAMPLED)
    if len(set(result.stdout.split())) != 1:
        pytest.skip("the loader chose another address")
    assert [(blocks, names[0]) for _, blocks, names in leaks(result)] == [(2, "aaa"), (1, "bbb")]


@pytest.mark.parametrize("size", [32, 4096, 65536, 131072])
@pytest.mark.parametrize("settings", [{}, {"HEAPCHECK": "normal"}])
def test_a_pointer_past_a_block_keeps_that_block_and_no_other(tmp_path, size, settings):
    found = leaks(profiled(tmp_path, build("sites/past-the-end.c"), size, **settings))
    assert found == [(100 * size, 100, ["lose", "main"])]


def test_the_peak_has_a_spike_after_a_long_steady_state(tmp_path):
    settings = {"HEAP_PROFILE_ALLOCATION_INTERVAL": 0, "HEAP_PROFILE_SAMPLE_INTERVAL": "256K"}
    preloaded(build("sites/spike.c"), HEAPPROFILE=tmp_path / "heap", **settings)
    # A spike is always sampled. The ring's 32 samples fall below the 18 that the bound needs 3
    # times in 1,000, and so at all three spikes 3 times in 10^8.
    peak = int(re.search(r"Peak: (\d+)B", hprof("--unit=B", tmp_path / "heap").stdout)[1])
    assert 9.5 < peak / 2**20 < 15


def test_the_totals_of_a_small_heap_agree_with_the_truth(tmp_path):
    result = preloaded(build("sites/late.c"), HEAPPROFILE=tmp_path / "heap")
    assert leaks(result) == [(12250, 500, [ANY, "lose", "main"])]
    assert "Blocks of 20 to 29 bytes" in result.stderr and "password" not in result.stderr
    text = hprof("--unit=B", tmp_path / "heap").stdout
    assert "In use: 12250B in 500 blocks\n" in text
    assert 12250 <= int(re.search(r"Peak: (\d+)B .estimate", text)[1]) < 2 * 12250
    # A burst between two samples would not have shown.
    assert re.search(r"Peak: .*may be up to", text)


def test_first_bytes_are_shown_on_request_and_stay_text(tmp_path):
    stderr = profiled(tmp_path, build("sites/late.c"), HEAP_CHECK_SHOW_CONTENTS=1).stderr
    assert stderr.count("[2J0123456789abcde.|") == 3 and "\x1b" not in stderr


def test_sample_parameter_takes_any_number_of_values_and_zero_ends_sampling():
    program = build("sites/intervals.c", f"-L{BUILD}", "-lhprof", f"-Wl,-rpath,{BUILD}")
    assert preloaded(program).returncode == 0


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_every_frame_of_a_site_is_true_on_thousands_of_paths(tmp_path, level):
    kinds = ["plain", "twin", "varying", "realigned"]
    profiled(tmp_path, build("sites/paths.c", level, "-pthread", name=f"paths{level}"))
    dump = pprof_file.read(tmp_path / "heap.0001.heap")
    found = [s for s in dump.samples if s.values["leaked_objects"] and "lose" in s.names]
    assert sum(sample.values["leaked_objects"] for sample in found) == 4 * 9000
    for sample in found:
        callers = [name.split(".")[0] for name in sample.names[1:-1][:5]]
        assert len(callers) >= 3
        for size in sample.labels["min_size"], sample.labels["max_size"]:
            path = [kinds[(size - 1) >> 2 * step & 3] for step in reversed(range(5))]
            assert callers == path[: len(callers)]
    late = [s for s in dump.samples if s.names[:3] == ["lose_late", "call_late", "at_any_depth"]]
    assert sum(sample.values["leaked_objects"] for sample in late) in range(4 * 99, 4 * 100 + 1)


def test_a_site_is_not_looked_for_where_an_earlier_fibers_stack_was(tmp_path):
    assert "no leaks found" in profiled(tmp_path, build("sites/reused-fiber-stack.c")).stderr


def dump_of_a_child(folder, **settings):
    script = "@a = map { 'x' x 200 } 1..20000; fork ? wait : exit"
    preloaded("perl", "-e", script, HEAPPROFILE=folder / "heap", **settings)
    [dump] = folder.glob("heap_*.heap")
    return dump


def test_what_a_child_inherits_is_shown_as_an_estimate(tmp_path):
    text = hprof(dump_of_a_child(tmp_path)).stdout
    assert re.search(r"Peak: .*estimate, give or take", text) and "none left out" not in text


def test_a_few_heavy_samples_never_put_more_in_use_than_the_peak(tmp_path):
    for attempt in range(12):
        (folder := tmp_path / str(attempt)).mkdir()
        dump = pprof_file.read(dump_of_a_child(folder, HEAP_PROFILE_SAMPLE_INTERVAL="16M"))
        assert dump.total("inuse_space") <= dump.total("peak_space") + len(dump.samples)
