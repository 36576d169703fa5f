"""The variables as users set them, and the page that documents them."""

import os
import re
import shutil
from pathlib import Path

import pprof_file
import pytest
from support import LIBRARY, ROOT, build, hprof, needs_root, preloaded, run


def test_docs_list_exactly_the_variables_of_the_table():
    table = (ROOT / "base/settings.c").read_text()
    page = (ROOT / "docs/settings.md").read_text()
    kinds = dict(re.findall(r'^    \{"([A-Z_]+)", ([A-Z_]+),', table, re.MULTILINE))

    def listed(text):
        return set(re.findall(r"`(\w+)`", " ".join(re.findall(r"^\|([^|]*)", text, re.MULTILINE))))

    working, inert = page.split("## Without effect")
    assert listed(inert) == {name for name, kind in kinds.items() if kind == "INERT"}
    assert listed(working) == {n for n, kind in kinds.items() if kind not in ("INERT", "INTERNAL")}
    assert all(f"`{name}`" in page for name in kinds)


def test_every_variable_of_the_table_is_noticed():
    table = (ROOT / "base/settings.c").read_text()
    names = re.findall(r'^    \{"([A-Z_]+)", (?!INTERNAL)', table, re.MULTILINE)
    lines = preloaded("true", **{name.lower(): 1 for name in names}).stderr.splitlines()
    assert [line.split()[-1] for line in lines] == [f"{name}?" for name in names]


def test_with_no_variable_nothing_is_printed_written_or_exported(tmp_path):
    result = preloaded("env", cwd=tmp_path)
    assert result.stderr == "" and not list(tmp_path.iterdir())
    assert not re.search("^HPROF_", result.stdout, re.MULTILINE)


@pytest.mark.parametrize(
    "name, value, cause",
    [
        ("CPUPROFILE_FREQUENC", "100", "did you mean CPUPROFILE_FREQUENCY?"),
        ("CPUPROFILE_FREQUENCY", "fast", "from 1 to 10000"),
        ("HEAPCHECK", "nromal\nsecond line", "normal, strict"),
        ("TCMALLOC_HEAP_LIMIT_MB", "5", "has no effect here"),
        ("CPUPROFILE", "/dev/null/cpu.prof", "/dev/null/cpu.prof: Not a directory"),
    ],
)
def test_bad_setting_gets_one_line_for_the_whole_run(tmp_path, name, value, cause):
    script = "/bin/true; /bin/true; exec /bin/echo ran"
    result = preloaded("bash", "-c", script, cwd=tmp_path, **{name: value})
    (line,) = [line for line in result.stderr.splitlines() if cause in line]
    assert line.startswith("hprof: ") and result.stdout == "ran\n"


def test_path_may_have_spaces_accents_and_a_carriage_return(tmp_path):
    preloaded("true", cwd=tmp_path, HEAPPROFILE=" mémoire vive\r", HEAPCHECK=" OFF\r")
    assert os.listdir(tmp_path) == ["mémoire vive.0001.heap"]


def test_program_setting_leaves_other_programs_alone(tmp_path):
    settings = {"HPROF_PROGRAM": "other, endings", "HEAPCHECK": "normal", "HEAPPROFILE": "heap"}
    script = 'cd /; expr 1 + 2 && "$0" return; :'
    result = preloaded("bash", "-c", script, build("process/endings.c"), cwd=tmp_path, **settings)
    (dump,) = tmp_path.iterdir()
    assert "endings" in pprof_file.read(dump).fact("command")
    assert "leaked" not in result.stderr and result.stderr.count("no leaks found") == 1


def test_log_takes_the_messages_of_every_process_wherever_it_runs(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "le journal").write_text("an earlier run\n")
    settings = {"HPROF_LOG": "le journal", "HEAPCHECK": "normal", "HEAP_CHECK_MAX_LEAK": 1}
    result = preloaded("bash", "-c", "cd sub; expr 1 + 2; :", cwd=tmp_path, **settings)
    assert (result.stdout, result.stderr, os.listdir(tmp_path / "sub")) == ("3\n", "", [])
    log = (tmp_path / "le journal").read_text()
    assert log.startswith("an earlier run\n") and "did you mean HEAP_CHECK_MAX_LEAKS?" in log
    assert log.count("hprof: leaked") + log.count("hprof: no leaks found") == 2


def test_log_that_cannot_be_written_leaves_the_messages_on_standard_error(tmp_path):
    settings = {"HPROF_LOG": "missing/log", "HEAPCHECK": "normal"}
    stderr = preloaded("bash", "-c", "/bin/true; :", cwd=tmp_path, **settings).stderr
    assert stderr.count("missing/log: No such file or directory") == 1
    assert stderr.count("hprof: no leaks found") == 2


def test_tool_ignores_exported_variables(tmp_path):
    settings = {"CPUPROFILE": "cpu.prof", "HEAPPROFILE": "heap", "cwd": tmp_path}
    preloaded(build("process/endings.c"), "return", **settings)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert "work" in hprof("--text", "heap", LD_PRELOAD=LIBRARY, **settings).stdout
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@needs_root
def test_set_gid_program_ignores_the_variables(tmp_path):
    no_new_privileges = "NoNewPrivs:\t1" in Path("/proc/self/status").read_text()
    if no_new_privileges or os.statvfs(tmp_path).f_flag & os.ST_NOSUID:
        pytest.skip("the set-gid bit has no effect here")
    linked = build("process/endings.c", LIBRARY, f"-Wl,-rpath,{LIBRARY.parent}", name="linked")
    program = shutil.copy(linked, tmp_path)
    run(program, "return", cwd=tmp_path, CPUPROFILE="plain.prof")
    os.chown(program, -1, 65534)
    os.chmod(program, 0o2755)
    assert run(program, "return", cwd=tmp_path, CPUPROFILE="secure.prof").returncode == 7
    assert [path.name for path in tmp_path.glob("*.prof")] == ["plain.prof"]
