"""Other producers' files and conventions, and the largest of hprof's own."""

import gzip
import re

import pytest
from made_profile import CPU, HEAP, MB, TICK, encode, field, flats, rows, write, write_cpu
from support import hprof, run

JEMALLOC = """--- symbol
binary=shop
0x0000000000401010 fill_cache--grow
0x000000000040201f main
---
--- heap
heap_v2/1
  t*: 100: 104857600 [0: 0]
@ 0x401010 0x402020
  t*: 100: 104857600 [0: 0]

MAPPED_LIBRARIES:
"""

GO_HEAP = """heap profile: 2: 2097152 [3: 3145728] @ heap/2
2: 2097152 [3: 3145728] @ 0x4a1b2d 0x4a1c05 0x43b1f2
#\t0x4a1b2c\tmain.fill+0x2c\t/src/main.go:12
#\t0x4a1c04\tmain.main+0x24\t/src/main.go:20

# runtime.MemStats
# Alloc = 2097152
"""


@pytest.mark.parametrize("text", [JEMALLOC, JEMALLOC.rstrip()], ids=["whole", "pasted"])
def test_a_dump_with_a_symbol_table_needs_no_binary(text, tmp_path):
    (tmp_path / "h").write_text(text)
    result = hprof("--collapsed", tmp_path / "h")
    assert (result.stdout, result.stderr) == (f"main;fill_cache;grow {100 * MB}\n", "")


def test_gos_heap_text_has_names_and_lines(tmp_path):
    (tmp_path / "h").write_text(GO_HEAP)
    assert rows(hprof("--lines", "--alloc_space", tmp_path / "h").stdout) == {
        "main.fill /src/main.go:12": (3 * MB, 3 * MB),
        "main.main /src/main.go:20": (0, 3 * MB),
    }


@pytest.mark.parametrize(
    "pattern, kept", [("64", "b"), ("64:", "bc"), (":64", "ab"), ("bytes=9:100", "b")]
)
def test_tagfocus_takes_numeric_ranges(tmp_path, pattern, kept):
    sizes = {"a": 8, "b": 64, "c": 640}
    heap = write(tmp_path / "h", HEAP, [(f, (1, 1, 1, 1), {"bytes": n}) for f, n in sizes.items()])
    assert "".join(sorted(flats(hprof(f"--tagfocus={pattern}", heap).stdout))) == kept


@pytest.mark.parametrize("text", [JEMALLOC, GO_HEAP], ids=["jemalloc", "go"])
def test_text_heaps_have_pprofs_label_for_the_block_size(text, tmp_path):
    (tmp_path / "h").write_text(text)
    assert hprof("--collapsed", "--tagfocus=bytes=1mb", tmp_path / "h").stdout
    assert not hprof("--collapsed", "--tagfocus=:512kb", tmp_path / "h").stdout


def test_a_profile_with_negative_values_has_pprofs_total(tmp_path):
    cpu = write_cpu(tmp_path / "c", {"main;a": 300, "main;b": -100})
    ours, theirs = hprof(cpu).stdout, run("go", "tool", "pprof", "-text", cpu).stdout
    assert re.findall(r"of \S+ total", ours) == re.findall(r"of \S+ total", theirs) != []


def test_the_count_of_rows_shown_is_that_of_the_rows_below_it(tmp_path):
    stacks = {f"main;f{i};leaf{i % 2}": 100 for i in range(16)}
    before = write_cpu(tmp_path / "b", stacks)
    after = write_cpu(tmp_path / "a", {stack: 200 for stack in stacks})
    text = hprof(f"--diff_base={before}", "--nodecount=1", after).stdout
    assert "Showing top 1 nodes out of 2\n" in text


def test_many_deep_stacks_may_inflate_past_the_limit_for_other_data(tmp_path):
    count = 70_000
    frames = field(1, (b"\x81" + b"\x80" * 7 + b"\0") * 440)  # Location 1, in nine bytes.
    with gzip.open(tmp_path / "c", "wb", compresslevel=1) as file:
        file.write(encode(CPU, [("f", (0, 0))], TICK, {}))
        for i in range(count):
            file.write(field(2, frames + field(2, 1) + field(2, i)))
        assert file.tell() > 256 * MB
    assert flats(hprof("--sample_index=0", tmp_path / "c").stdout) == {"f": count}
