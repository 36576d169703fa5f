"""The report tool on other profilers' files, on rebuilt programs and on bad input."""

import gzip
import re
import shutil
import struct

import pytest
from made_profile import CPU, MB, field, flats, message, rows, write, write_cpu
from support import PROGRAMS, ROOT, build, hprof, preloaded, run
from test_report import refusal, report

FIXTURES = ROOT / "tests" / "fixtures"  # Profiles of programs/legacy/shop.c.
IN_USE = {"stock_shelves": 8 * MB, "load_catalog": 4 * MB, "lose_receipts": MB}
LEGACY_TEXT = ["gperftools.0001.heap", "gperftools.heap_v2", "gperftools.growth", "jemalloc.heap"]


@pytest.fixture(scope="module")
def legacy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("legacy")
    result = run(PROGRAMS / "legacy" / "make-samples", cwd=folder)
    assert result.returncode == 0, result.stderr
    return folder


def test_an_exact_gperftools_heap_gives_the_programs_totals(legacy):
    assert flats(report("shop", "gperftools", cwd=legacy)) == IN_USE
    assert flats(report("--alloc_objects", legacy / "gperftools"))["wrap_parcels"] == 65536


@pytest.mark.parametrize("name", ["gperftools.cpu", "gperftools.0001.heap", "gperftools.heap_v2"])
def test_gperftools_values_match_google_pprof(legacy, name):
    unit = "-unit=ns" if name.endswith("cpu") else "-unit=B"
    # Go's pprof may find no inlined functions.
    flags = ["-text", "-trim=false", "-noinlines", unit]
    theirs = flats(run("go", "tool", "pprof", *flags, legacy / "shop", legacy / name).stdout)
    ours = flats(report(*flags, legacy / name))
    assert sum(ours.values()) == sum(theirs.values()) > 0
    assert ours.get("price_items") == theirs.get("price_items")


@pytest.mark.parametrize("name", LEGACY_TEXT[1:])
def test_sampled_heaps_blame_the_caller_of_the_allocator(legacy, name):
    # About 128 samples stand behind this value, so the bound is over five deviations.
    assert flats(report(legacy / name))["stock_shelves"] == pytest.approx(8 * MB, rel=0.5)


def test_jemalloc_stacks_are_unsampled_and_thread_lines_are_not_added(tmp_path):
    counts = "  t*: 2: 2048 [4: 4096]\n  t0: 2: 2048 [4: 4096]\n"
    (tmp_path / "h").write_text(f"heap_v2/1024\n{counts}@ 0x11\n{counts}\nMAPPED_LIBRARIES:\n")
    assert flats(report("--unit=B", tmp_path / "h")) == {"0x10": 3239}  # 2048 / (1 - 1 / e)
    assert flats(report("--alloc_objects", tmp_path / "h")) == {"0x10": 6}


@pytest.mark.parametrize("layout", ["<11I", ">11I", "<11Q", ">11Q"])
def test_cpu_words_may_have_any_size_and_order(tmp_path, layout):
    words = struct.pack(layout, 0, 3, 0, 1000, 0, 7, 1, 0x10, 0, 1, 0)
    (tmp_path / "p").write_bytes(words)
    assert flats(report(tmp_path / "p")) == {"0x10": 7e6}


@pytest.mark.parametrize("name", LEGACY_TEXT)
def test_legacy_text_may_have_a_bom_crlf_and_blank_lines(legacy, tmp_path, name):
    saved = tmp_path / "sav\u00e9d file"
    saved.write_bytes(
        b"\xef\xbb\xbf\r\n" + (legacy / name).read_bytes().replace(b"\n", b" \r\n\r\n")
    )
    assert rows(report(saved)) == rows(report(legacy / name))


def test_proto_needs_no_binary_and_google_pprof_reads_it(legacy, tmp_path):
    shutil.copy(legacy / "shop", tmp_path / "shop")
    text = (legacy / "gperftools.0001.heap").read_text().replace(str(legacy), str(tmp_path))
    (tmp_path / "h").write_text(text)
    expected = rows(report("--lines", tmp_path / "h"))
    report("--proto", "--output=saved", "h", cwd=tmp_path)
    (tmp_path / "shop").unlink()
    result = hprof("--lines", tmp_path / "saved")
    assert rows(result.stdout) == expected and "shop" not in result.stderr
    assert flats(run("go", "tool", "pprof", "-text", tmp_path / "saved").stdout) == IN_USE


@pytest.mark.parametrize("name", ["gperftools.cpu", *LEGACY_TEXT])
def test_a_cut_legacy_file_is_refused(legacy, tmp_path, name):
    whole = (legacy / name).read_bytes()
    maps = re.search(rb"[0-9a-f]{12}-[0-9a-f]{12} r", whole).start()
    for size in (maps // 2, maps + 5):
        (tmp_path / "cut").write_bytes(whole[:size])
        assert "cut: the file is cut short" in refusal(tmp_path / "cut")


@pytest.mark.parametrize(
    "content, words",
    [
        (b"", "is empty"),
        (b"<html>", "not a profile"),
        (b"\x7fELF", "is a program"),
        (gzip.compress(b"\n\0" * 1000)[:-9], "cut short"),
        (b"\n\x7f", "cut short or damaged"),
        (message(message(1, 1), message(9, 1)) + field(6, b"") * 2, "location 9 is missing"),
        (b"heap profile: 1: 1 [1: 1] @ heapprofile\n\n1: x\nMAPPED_LIBRARIES:\n", "line 3"),
    ],
    ids=["empty", "foreign", "program", "gzip", "protobuf", "reference", "line"],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, content, words):
    (tmp_path / "bad").write_bytes(content)
    assert re.match(f"hprof: bad: .*{words}", refusal("bad", cwd=tmp_path))


def test_a_missing_file_is_named(tmp_path):
    assert "absent: No such file" in refusal("absent", cwd=tmp_path)
    good = write_cpu(tmp_path / "p", {"a": 1})
    assert "absent: No such file" in refusal("--base=absent", good, cwd=tmp_path)


def test_input_past_a_limit_is_refused(tmp_path):
    with open(tmp_path / "large", "wb") as sparse:
        sparse.truncate(513 * MB)
    assert "limit of 512 MiB" in refusal(tmp_path / "large")
    (tmp_path / "bomb").write_bytes(gzip.compress(bytes(MB)) * 2000)
    assert "limit of 256 MiB" in refusal(tmp_path / "bomb")
    assert "65536 frames" in refusal(write(tmp_path / "deep", CPU, [(["f"] * 65537, (1, 1))]))
    assert flats(report(write(tmp_path / "fits", CPU, [(["f"] * 65536, (1, 1))]))) == {"f": 1}


def test_a_program_newer_than_a_profile_without_build_ids_is_pointed_out(legacy, tmp_path):
    assert "is newer" not in hprof(legacy / "gperftools.cpu").stderr
    rebuilt = shutil.copy(legacy / "shop", tmp_path)
    assert f"{rebuilt} is newer than" in hprof(rebuilt, legacy / "gperftools.cpu").stderr


def test_files_of_format_version_1_stay_readable():
    cpu = report("--symbolize=none", FIXTURES / "version-1.cpu")
    assert "Command: ./shop\n" in cpu
    assert list(flats(cpu))[:3] == ["price_items", "count_stock", "sweep_floor"]
    assert flats(cpu)["price_items"] == pytest.approx(600e6, rel=0.1)

    heap = ["--symbolize=none", FIXTURES / "version-1.heap"]
    assert flats(report(*heap)) == {**IN_USE, "wrap_parcels": 32 * MB}
    assert flats(report("--inuse_space", *heap)) == IN_USE
    assert report("--leaks", *heap).endswith("hprof: leaked 1048576 bytes in 1024 blocks\n")


def test_a_comparison_works_across_a_rebuild_with_the_old_binary_gone(tmp_path):
    for prefix, blocks in (("before", 100), ("after", 300)):
        program = build("report/inlined-allocation.c", f"-DBLOCKS={blocks}", name=f"keep{blocks}")
        shutil.copy(program, tmp_path / "app")
        assert preloaded("./app", cwd=tmp_path, HEAPPROFILE=prefix).returncode == 0
    assert flats(report("after", cwd=tmp_path))["make_block (inline)"] == 300 * 1024
    assert flats(report("--base=before", "after", cwd=tmp_path)) == {"fill": 200 * 1024}
    result = hprof("--base=before", "--lines", "after", cwd=tmp_path)
    assert result.returncode == 2 and "only one side" in result.stderr


def test_the_dumps_of_continuous_mode_add_up_to_the_whole_run(tmp_path):
    settings = {"HEAPPROFILE": "h", "HEAP_PROFILE_SAMPLE_INTERVAL": 1, "HPROF_INTERVAL": 1}
    assert (
        preloaded(build("legacy/shop.c"), cwd=tmp_path, CPUPROFILE="c", **settings).returncode == 0
    )
    dumps = list(tmp_path.glob("h.*.heap"))
    allocated = report("--collapsed", "--alloc_space", *dumps).splitlines()
    assert sum(int(line.split()[-1]) for line in allocated) == 45 * MB
    assert flats(report("c", cwd=tmp_path))["price_items"] == pytest.approx(600e6, rel=0.5)
