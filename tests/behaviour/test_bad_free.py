"""Wrong frees with no variable set: the program stops, and the message names the pointer."""

import signal

import pytest
from support import EMULATOR, build, preloaded, run

WAYS = "at-once later twice-by-another-thread once-by-each-thread interior misaligned".split()


@pytest.mark.parametrize("size", [48, 5000, 200_000, 100 << 20])
@pytest.mark.parametrize("way", WAYS)
def test_a_wrong_free_aborts_and_names_the_pointer(way, size):
    result = preloaded(build("malloc/wrong-frees.c"), way, size)
    assert result.returncode == -signal.SIGABRT
    assert result.stdout.strip() in result.stderr


@pytest.mark.parametrize("alignment", [0, 24, 64])
def test_aligned_alloc_takes_the_alignments_that_glibc_takes(alignment):
    command = [build("malloc/wrong-frees.c"), "aligned_alloc", alignment]
    assert preloaded(*command).stdout == run(*EMULATOR, *command).stdout != ""
