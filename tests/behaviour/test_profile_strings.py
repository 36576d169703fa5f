"""Every string in a profile is UTF-8, which protobuf and the servers that take profiles demand."""

import os

import pprof_file
import pytest
from support import build, preloaded


@pytest.mark.parametrize(
    "name, stored",
    [
        ("обработчик".encode(), "обработ\ufffd"),
        ("é€😀".encode(), "é€😀"),
        (b"caf\xe9 noir", "caf\ufffd noir"),
        (b"\xc0\xaf|\xed\xa0\x80|\xf4\x90\x80\x80", "|".join("\ufffd" * n for n in (2, 3, 4))),
    ],
)
def test_bytes_that_are_no_character_are_replaced(name, stored, tmp_path):
    program = build("cpu/named_thread.c")
    preloaded(program, os.fsdecode(name), cwd=tmp_path, CPUPROFILE="cpu")
    profile = pprof_file.read(tmp_path / "cpu")
    assert stored in {sample.labels.get("thread") for sample in profile.samples}
    assert profile.fact("command").startswith(f"{program} {stored[:7]}")
