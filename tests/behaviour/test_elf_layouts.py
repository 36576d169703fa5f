"""Binaries as other linkers, optimisers and packagers leave them, and those that are replaced."""

import gzip
import re
import shutil
import struct

import pytest
from support import PROGRAMS, TOOL, hprof, preloaded, run

TWO_SEGMENTS = PROGRAMS / "symbols/two-segments.c"
HOLDER = PROGRAMS / "symbols/waits-with-block.c"
ASK_HOLDERS = f"env -u LD_PRELOAD '{TOOL}' holders $PPID 2>&1"
PAGE_BYTES = 4096
PT_LOAD, PT_NOTE, PT_PHDR, PF_R = 1, 4, 6, 4
SEGMENT = struct.Struct("<IIQQQQQQ")  # type, flags, offset, two addresses, two sizes, alignment
TABLE_OFFSET_AT, TABLE_COUNT_AT = 32, 56


def link(binary, source, *flags):
    result = run("gcc", "-g", *flags, source, "-o", binary)
    assert result.returncode == 0, result.stderr
    return binary


def has_the_line(text, function, source):
    lines = source.read_text().splitlines()
    line = next(number for number, code in enumerate(lines, 1) if "the line" in code)
    return re.search(rf" {function} \S*{source.name}:{line}$", text, re.MULTILINE)


def heap_by_lines(folder, *flags):
    return hprof("--text", "--lines", *flags, "heap", cwd=folder).stdout


@pytest.mark.parametrize("address", [0x20000, 0x800000])
def test_code_in_a_second_executable_segment_has_its_own_lines(tmp_path, address):
    program = link(tmp_path / "program", TWO_SEGMENTS, f"-Wl,--section-start=.hot={address:#x}")
    said = preloaded(program, cwd=tmp_path, HEAPPROFILE="heap").stderr
    for text in said, heap_by_lines(tmp_path):
        assert has_the_line(text, "hot", TWO_SEGMENTS), text


def test_a_stripped_programs_leak_ends_at_main_too(tmp_path):
    said = preloaded(link(tmp_path / "program", HOLDER, "-s"), cwd=tmp_path, HEAPPROFILE="h").stderr
    assert re.findall(r"#\d+ .*?(\w+)\+0x", said) == ["program", "program"] and "libc" not in said


def move_segment_table_far_away(binary):
    """As BOLT does. A note's entry gives way to that of the table's new segment."""
    distance = 2 << 20
    data = bytearray(binary.read_bytes())
    (offset,) = struct.unpack_from("<Q", data, TABLE_OFFSET_AT)
    (count,) = struct.unpack_from("<H", data, TABLE_COUNT_AT)
    table = list(SEGMENT.iter_unpack(data[offset : offset + count * SEGMENT.size]))
    address = distance + next(entry[3] for entry in table if entry[0] == PT_LOAD)
    place = (PF_R, distance, address, address, count * SEGMENT.size, count * SEGMENT.size)
    table.remove(next(entry for entry in table if entry[0] == PT_NOTE))
    table = [(PT_PHDR, *place, 8), *table[1:], (PT_LOAD, *place, PAGE_BYTES)]
    struct.pack_into("<Q", data, TABLE_OFFSET_AT, distance)
    binary.write_bytes(data.ljust(distance, b"\0") + b"".join(SEGMENT.pack(*e) for e in table))


def test_a_program_whose_segment_table_was_moved_is_recognised(tmp_path):
    program = link(tmp_path / "program", HOLDER, "-no-pie")
    move_segment_table_far_away(program)
    said = preloaded(program, cwd=tmp_path, HEAPPROFILE="heap").stderr
    assert has_the_line(said, "lose_block", HOLDER), said


def test_a_patched_program_has_its_lines_from_the_original(tmp_path):
    (tmp_path / "original").mkdir()
    original = link(tmp_path / "original/program", HOLDER, "-no-pie", "-DPADDED")
    program = shutil.copy(original, tmp_path)
    assert run("patchelf", "--set-rpath", "/opt" * 100, program).returncode == 0
    preloaded(program, cwd=tmp_path, HEAPPROFILE="heap")
    assert has_the_line(heap_by_lines(tmp_path, "--lib_prefix=original"), "lose_block", HOLDER)


def test_holders_knows_a_program_whose_code_begins_inside_a_page(tmp_path):
    flags = ["-Wl,-z,max-page-size=65536", "-Wl,--section-start=.init=0x20400"]
    shown = preloaded(link(tmp_path / "program", HOLDER, *flags), ASK_HOLDERS, cwd=tmp_path).stdout
    assert "the_holder" in shown, shown


def test_a_replaced_file_without_a_build_id_lends_no_names(tmp_path):
    library = ["-shared", "-fPIC", "-Wl,--build-id=none"]
    link(tmp_path / "libmain.so", HOLDER, *library, "-Dmain=work")
    link(tmp_path / "next.so", HOLDER, *library, "-DPADDED")
    script = (
        "import ctypes, os; old = ctypes.CDLL('./libmain.so'); os.rename('next.so', 'libmain.so')"
    )
    script += f"; old.work(2, (ctypes.c_char_p * 2)(None, {ASK_HOLDERS.encode()!r}))"
    result = preloaded("/usr/bin/python3", "-c", script, cwd=tmp_path, HEAPPROFILE="heap")
    assert "libmain.so (deleted)" in result.stdout
    for text in result.stderr, heap_by_lines(tmp_path):
        assert " work" in text and "padding" not in text, text


@pytest.mark.parametrize("unload", ["_ctypes.dlclose(old._handle)", "pass"])
def test_a_file_that_is_replaced_after_its_samples_lends_no_names(tmp_path, unload):
    library = ["-shared", "-fPIC", "-Wl,--build-id=none"]
    link(tmp_path / "libmain.so", HOLDER, *library, "-Dmain=work")
    link(tmp_path / "next.so", HOLDER, *library, "-DPADDED")
    script = "import _ctypes, ctypes, os; old = ctypes.CDLL('./libmain.so'); old.work(1, None);"
    script += f"{unload}; os.rename('next.so', 'libmain.so')"
    preloaded("/usr/bin/python3", "-c", script, cwd=tmp_path, HEAPPROFILE="heap")
    assert b"libmain.so (deleted)" in gzip.decompress((tmp_path / "heap.0001.heap").read_bytes())
    assert "padding" not in heap_by_lines(tmp_path, "--nodefraction=0")


@pytest.mark.parametrize("unload", ["_ctypes.dlclose(old._handle)", "pass"])
def test_a_file_that_is_removed_after_its_samples_takes_no_names_from_a_rebuild(tmp_path, unload):
    library = ["-shared", "-fPIC", "-Wl,--build-id=none", "-Dmain=work"]
    link(tmp_path / "libmain.so", HOLDER, *library)
    script = "import _ctypes, ctypes, os; old = ctypes.CDLL('./libmain.so'); old.work(1, None);"
    script += f"{unload}; os.unlink('libmain.so')"
    preloaded("/usr/bin/python3", "-c", script, cwd=tmp_path, HEAPPROFILE="heap")
    link(tmp_path / "libmain.so", HOLDER, *library, "-Dlose_block=never_ran")
    text = heap_by_lines(tmp_path, "--all_frames")
    assert "[libmain.so]" in text and "never_ran" not in text, text


def test_a_library_that_was_unpacked_under_another_name_is_found_by_its_build_id(tmp_path):
    (tmp_path / "jar").mkdir()
    original = link(tmp_path / "jar/libmain.so", HOLDER, "-shared", "-fPIC", "-Dmain=work")
    shutil.copy(original, tmp_path / "unpacked-123.so")
    for name in "abcdefgh":
        run("strip", original, "-o", tmp_path / "jar" / name)
    script = "import ctypes, os; ctypes.CDLL('./unpacked-123.so').work(1, None)"
    preloaded("/usr/bin/python3", "-c", script, cwd=tmp_path, HEAPPROFILE="heap")
    (tmp_path / "unpacked-123.so").unlink()
    assert HOLDER.name not in heap_by_lines(tmp_path, "--nodefraction=0")
    assert HOLDER.name in heap_by_lines(tmp_path, "--nodefraction=0", "--lib_prefix=jar")


def lose_in_library(folder, load, **settings):
    link(folder / "libmain.so", HOLDER, "-shared", "-fPIC", "-Wl,--build-id=none", "-Dmain=work")
    script = f"import ctypes, os; {load}; library.work(1, None)"
    return preloaded("/usr/bin/python3", "-c", script, cwd=folder, **settings).stderr


KEPT = "library = ctypes.CDLL(os.path.abspath('libmain.so'))"
DELETED = KEPT + "; os.unlink('libmain.so')"


def test_a_library_in_memory_keeps_its_names(tmp_path):
    load = "file = os.memfd_create('plug'); os.write(file, open('libmain.so', 'rb').read())"
    load += "; library = ctypes.CDLL(f'/proc/self/fd/{file}')"
    assert "#0 lose_block" in lose_in_library(tmp_path, load, HEAPPROFILE="heap")


def test_a_deleted_library_keeps_its_name_in_suppressions_and_comparisons(tmp_path):
    (tmp_path / "known").write_text("leak:libmain.so$\n")
    said = lose_in_library(tmp_path, DELETED, HEAPPROFILE="heap", HEAP_CHECK_SUPPRESSIONS="known")
    assert "leak check of" in said and "leak of 1048576 bytes" not in said
    lose_in_library(tmp_path, KEPT, HEAPPROFILE="base")
    said = hprof("--text", "--lines", "--base=base", "heap", cwd=tmp_path).stderr
    assert "only one side of the comparison has files and lines" in said


def test_a_deleted_library_is_found_in_a_sysroot(tmp_path):
    copy = tmp_path / "root" / tmp_path.relative_to("/")
    copy.mkdir(parents=True)
    lose_in_library(
        tmp_path,
        KEPT + f"; os.link('libmain.so', '{copy}/libmain.so'); os.unlink('libmain.so')",
        HEAPPROFILE="heap",
    )
    assert has_the_line(heap_by_lines(tmp_path, "--lib_prefix=root"), "lose_block", HOLDER)


def test_a_sum_under_a_launcher_compares_by_lines(tmp_path):
    program = link(tmp_path / "program", HOLDER)
    preloaded(program, cwd=tmp_path, HEAPPROFILE="base")
    preloaded("sh", "-c", '"$0"; "$0"; :', program, cwd=tmp_path, HEAPPROFILE="heap")
    assert has_the_line(heap_by_lines(tmp_path, "--base=base", "--children"), "lose_block", HOLDER)
