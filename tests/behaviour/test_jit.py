"""Generated code gets its names from the runtime's perf map."""

import os
import shutil
from pathlib import Path

import pprof_file
import pytest
from support import EMULATOR, build, hprof, preloaded

UNNAMED = {1000: "[jit]", 2000: "[jit]"}

SCRIPT = """
function hotLoop(n) { let s = 0; for (let i = 0; i < n; i++) s = (s * 31 + i) % 1000003; return s; }
for (const start = process.cpuUsage(); process.cpuUsage(start).user < 300000; ) hotLoop(1e6);
"""

JAVA = """
public class Hot {
    static long hotLoop(int n) {
        long s = 0;
        for (int i = 0; i < n; i++) s = (s * 31 + i) % 1000003;
        return s;
    }
    public static void main(String[] arguments) {
        long s = 0;
        for (int i = 0; i < 3000; i++) s += hotLoop(20000);
        System.out.println(s);
    }
}
"""


def toy_jit(folder, way):
    """The names of the two functions by the size that each allocates, and the warnings."""
    settings = {"HEAPPROFILE": "heap", "HEAP_PROFILE_SAMPLE_INTERVAL": 1, "HEAPCHECK": "off"}
    result = preloaded(build("stack/toy_jit.c"), way, cwd=folder, **settings)
    Path(result.stdout.strip()).unlink(missing_ok=True)
    assert result.returncode == 0, result.stderr
    profile = pprof_file.read(max(folder.glob("heap.*.heap")))
    generated = [sample for sample in profile.allocations if not sample.frames[0].mapping]
    names = {sample.values["inuse_space"]: sample.names[0] for sample in generated}
    return names, " ".join(profile.facts("warning"))


@pytest.mark.parametrize("way", ["prompt", "twins"])
def test_code_that_reuses_an_address_gets_its_own_name(way, tmp_path):
    assert toy_jit(tmp_path, way) == ({1000: "first é", 2000: "second one"}, "")


def test_a_map_written_at_exit_lends_no_name_to_code_that_has_gone(tmp_path):
    assert toy_jit(tmp_path, "late")[0] == {1000: "[jit]", 2000: "second one"}


@pytest.mark.parametrize(
    "way, advice",
    [
        ("none", "--perf-basic-prof"),
        ("old", "earlier process"),
        ("fifo", "not a plain file"),
        ("foreign", "own user"),
    ],
)
def test_without_a_map_to_trust_there_is_one_name_and_advice(way, advice, tmp_path):
    if way == "foreign" and os.geteuid() != 0:
        pytest.skip("only root can give a file away")
    names, warnings = toy_jit(tmp_path, way)
    assert names == UNNAMED and advice in warnings


def table_of(folder, *command):
    if EMULATOR or not shutil.which(command[0]):
        pytest.skip(f"{command[0]} cannot run here")
    result = preloaded(*command, cwd=folder, CPUPROFILE="cpu")
    profile = pprof_file.read(folder / "cpu")
    Path(f"/tmp/perf-{profile.fact('pid')}.map").unlink()
    assert result.returncode == 0, result.stderr
    return hprof("--text", "--nodecount=5", folder / "cpu").stdout


def test_nodes_hot_function_shows_by_name(tmp_path):
    assert "hotLoop" in table_of(tmp_path, "node", "--perf-basic-prof", "-e", SCRIPT)


def test_javas_hot_method_shows_by_name(tmp_path):
    (tmp_path / "Hot.java").write_text(JAVA)
    flags = ["PreserveFramePointer", "UnlockDiagnosticVMOptions", "DumpPerfMapAtExit"]
    assert "Hot.hotLoop" in table_of(tmp_path, "java", *(f"-XX:+{f}" for f in flags), "Hot.java")
