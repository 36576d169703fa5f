"""Resident memory in the shapes that servers have, against glibc's."""

import resource
from pathlib import Path

import pytest
from support import EMULATOR, build, preloaded, run

pytestmark = pytest.mark.skipif(bool(EMULATOR), reason="needs the real kernel's memory manager")


def measure(*shape, runner=preloaded, **settings):
    result = runner(build("malloc/footprint.c"), *shape, **settings)
    assert result.returncode == 0, result.stdout + result.stderr
    return int(result.stdout)


@pytest.mark.parametrize(
    "shape",
    """idle_threads passing_threads barely_used_buffers sparse_tables sparse_zeroed_tables
    fiber_stacks array_after_small_blocks trimmed_survivors shrunk_blocks
    shrunk_small_blocks small_tables_grown_sparse mapped_tables_grown_sparse
    barely_used_buffers_doubled sparse_table_after_a_full_one
    sparse_tables_that_are_read kept_after_small_steps barely_used_zeroed_buffers
    zeroed_table_after_an_equal_full_block barely_used_buffers_after_a_freed_block
    full_and_barely_used_buffers_in_turn buffers_grown_side_by_side
    sparse_table_beside_an_equal_full_block barely_used_buffers_after_scratch_blocks
    sparse_tables_after_zeroed_cycles
    full_zeroed_table_after_a_freed_block slightly_shrunk_blocks
    aligned_blocks_just_over_a_power_of_two half_freed_without_a_wait
    many_buffers_grown_past_the_small_sizes bursts_of_doubling_sizes widely_aligned_blocks
    big_blocks_shrunk_by_a_class""".split(),
)
def test_resident_memory_is_near_glibcs(shape):
    assert measure(shape) <= 1.25 * measure(shape, runner=run) + 32


def page_faults(runner):
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt
    assert runner("sh", "-c", "exec echo").returncode == 0
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt - before


def test_a_short_command_touches_few_more_pages_than_on_glibc():
    # The library's place varies against the kernel's batches of pages. Two programs run.
    ours, glibcs = (min(page_faults(runner) for _ in range(10)) for runner in (preloaded, run))
    assert ours - glibcs <= 2 * 41


def test_barely_used_buffers_do_not_take_over_the_memory_of_small_blocks():
    assert measure("barely_used_buffers_after_small_scratch") <= 32


def test_a_buffer_that_glibc_would_keep_is_not_offered_at_every_free():
    assert measure("offered_of_a_refilled_buffer") == 0


def test_a_header_on_a_power_of_two_wastes_little():
    shape = "powers_of_two_with_a_header"
    assert measure(shape) <= 1.06 * measure(shape, runner=run) + 8


def test_many_buffers_that_plan_their_growth_get_no_more_room_than_a_unit():
    assert measure("room_added_to_planned_growth") <= 16


def test_a_half_used_block_does_not_end_the_reuse_of_others():
    pages_of_a_round = (40 << 20) / resource.getpagesize()
    assert measure("cycles_beside_a_half_used_block") < 5 * pages_of_a_round


def test_a_freed_aligned_block_serves_the_next():
    # An arena keeps 2 MiB of freed blocks for plain requests. Only those need new memory.
    assert measure("faults_of_an_aligned_pool", HPROF_HUGE_PAGES="off") <= 2 * 512


def test_a_growing_heap_gives_back_the_inside_of_sparse_pages():
    # Six rounds of 40 MiB each leave a survivor in every 16 KiB, which pins at most 5 KiB of it.
    assert measure("survivors_of_each_size") <= 5 * 40 * 5 / 16 + 40 + 48


def test_sparse_pages_go_back_in_every_lull():
    # A quarter of 64 MiB is pinned.
    assert measure("lull_after_a_second_burst") <= 32


def test_a_growing_heap_stops_trimming_pages_that_are_refilled_in_cycles():
    # Each of the eight rounds could cost 11 MiB.
    assert measure("refaults_of_scratch_blocks") <= 30


def test_pages_go_back_when_their_small_survivors_die():
    # A quarter of 48 MiB is pinned.
    assert measure("lull_after_survivors_die") <= 24


def test_a_shrunk_heap_gathers_in_fewer_pages_as_it_is_replaced():
    # 16 MiB are live. Taking all pages in turn leaves 42.
    assert measure("pages_of_a_shrunk_heap") <= 35


def test_a_program_that_forbids_trimming_keeps_its_sparse_pages():
    assert measure("survivors_without_trimming") >= 200


def test_trim_empties_the_caches_of_sleeping_threads():
    # Each of the 16 threads has freed about 900 KiB.
    assert measure("trimmed_threads") <= 8


needs_huge_pages = pytest.mark.skipif(
    not Path("/sys/kernel/mm/transparent_hugepage").exists(), reason="the kernel has no huge pages"
)


@needs_huge_pages
def test_trimmed_memory_gets_huge_pages_again_where_it_is_refilled():
    # A third of 48 MiB, give or take the chunks at its edges.
    assert 10 <= measure("huge_after_a_third_is_refilled") <= 22


@needs_huge_pages
def test_a_lull_gives_back_whole_chunks_but_splits_none_for_a_few_holes():
    assert 56 <= measure("huge_after_a_few_holes") <= 70


@needs_huge_pages
def test_a_setting_turns_huge_pages_off():
    assert measure("huge_mappings", HPROF_HUGE_PAGES="off") == 0 < measure("huge_mappings")


@pytest.mark.parametrize("size", [4096, 8192, 32768, 65536, 100_000, 262144, 1 << 20])
def test_equal_buffers_start_in_different_cache_sets(size):
    # Of 128 buffers, all would start in one set.
    assert measure("offsets", size) <= 32


def test_the_heap_grows_around_the_programs_own_mappings():
    assert measure("mappings_in_the_way") > 0
