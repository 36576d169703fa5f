"""hprof run."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import time

import pytest
from support import LIBRARY, ROOT, TOOL, build, environment, hprof, needs_root, run


def test_run_passes_on_streams_and_status_and_names_the_hot_spot(tmp_path):
    script = 'cat; "$0" return'
    result = hprof(
        "run", "--", "sh", "-c", script, build("process/endings.c"), cwd=tmp_path, stdin="in"
    )
    assert (result.stdout, result.returncode) == ("in", 7)
    assert len([line for line in result.stderr.splitlines() if line.endswith("%  work")]) == 2
    (folder,) = tmp_path.iterdir()
    assert (folder / "cpu.prof").exists() and folder.name in result.stderr


def test_run_forwards_a_signal_and_dies_of_it_too(tmp_path):
    streams = {name: subprocess.PIPE for name in ("stdin", "stdout", "stderr")}
    command = [TOOL, "run", "--output=out", build("process/server.c")]
    with subprocess.Popen(command, cwd=tmp_path, env=environment(), text=True, **streams) as tool:
        assert tool.stdout.readline() == "ok\n"
        tool.terminate()
        assert "allocation hot spots" in tool.stderr.read()
    assert tool.returncode == -signal.SIGTERM


@pytest.mark.parametrize("settings, lines", [({}, 1), ({"HEAPCHECK": "off"}, 0)])
def test_run_names_a_worker_that_a_signal_kept_from_its_leak_check(tmp_path, settings, lines):
    script = '"$0" term; "$0" term; yes | head -1; "$0"; :'
    result = hprof("run", "bash", "-c", script, build("report/ends.c"), cwd=tmp_path, **settings)
    assert re.findall(r"no leak check of (\w+): a signal", result.stderr) == ["ends"] * lines


@pytest.mark.parametrize("way, leakers", [("leak", ["ends"]), ("clean", [])])
def test_run_ends_by_naming_what_leaked_under_a_clean_launcher(tmp_path, way, leakers):
    command = ["timeout", "60", build("report/ends.c"), way]
    last = hprof("run", "--output=a b", *command, cwd=tmp_path).stderr.splitlines()[-1]
    assert re.findall(r"leaks were found in (\w+); to list them", last) == leakers
    if leakers:
        assert "lose_record" in hprof(*shlex.split(last.split(": hprof ")[1]), cwd=tmp_path).stdout


def test_run_waits_a_moment_for_a_helper_that_outlives_the_command(tmp_path):
    program, start = build("report/ends.c"), time.monotonic()
    hprof("run", "--output=out", program, "orphan", 200, cwd=tmp_path)
    # On a stalled machine it may give up.
    assert len(list(tmp_path.glob("out/heap*"))) == 2 or time.monotonic() - start > 0.5


def test_a_child_that_got_the_first_environment_counts_for_the_run(tmp_path):
    program = build("report/first-environment.c", f"-I{ROOT}")
    result = hprof("run", "--output=out", program, cwd=tmp_path)
    assert result.returncode == 0 and "the sum of out/cpu.prof and 1 more" in result.stderr


def test_a_child_that_got_only_the_users_variables_counts_for_the_run(tmp_path):
    script = 'env -i "LD_PRELOAD=$LD_PRELOAD" "CPUPROFILE=$CPUPROFILE" "$0" second; true'
    command = ["sh", "-c", script, build("process/family.c")]
    said = hprof("run", "--output=out", "--", *command, cwd=tmp_path).stderr
    assert "second_work" in said and "no profile of" not in said


def test_the_command_gains_no_descriptor(tmp_path):
    command = ["ls", "/proc/self/fd"]
    assert hprof("run", "--", *command, cwd=tmp_path).stdout == run(*command).stdout != ""


def test_run_with_leaks_fails_on_a_leak(tmp_path):
    result = hprof("run", "--leaks", build("process/server.c"), cwd=tmp_path, stdin="l\n")
    assert result.returncode == 1 and "leaked 4321 bytes in 1 blocks" in result.stderr


def test_run_explains_a_static_program(tmp_path):
    program = build("process/endings.c", "-static", name="static")
    result = hprof("run", "--", program, "return", cwd=tmp_path)
    assert result.returncode == 7 and "statically linked" in result.stderr
    assert not list(tmp_path.iterdir())


@needs_root
def test_run_explains_a_set_uid_program(tmp_path):
    program = shutil.copy("/bin/true", tmp_path)
    os.chown(program, 65534, -1)
    os.chmod(program, 0o4755)
    assert "is set-uid" in hprof("run", "--", program, cwd=tmp_path).stderr


def test_run_refuses_a_file_as_its_folder_before_the_command_starts(tmp_path):
    (tmp_path / "file").touch()
    result = hprof("run", "--output=file", "echo", "started", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "") and "Not a directory" in result.stderr


def test_run_names_a_missing_command(tmp_path):
    result = hprof("run", "--", "no-such-command", cwd=tmp_path)
    assert result.returncode == 127 and "no-such-command: No such file" in result.stderr


@pytest.mark.parametrize("arguments", [[], ["--outptu=x", "true"]])
def test_run_shows_its_usage_on_bad_arguments(tmp_path, arguments):
    result = hprof("run", *arguments, cwd=tmp_path)
    assert result.returncode == 2 and "Usage: hprof run" in result.stderr


def test_run_finds_the_library_of_a_moved_installation(tmp_path):
    prefix = tmp_path / "my prefix"
    (prefix / "bin").mkdir(parents=True)
    (prefix / "lib").mkdir()
    tool = shutil.copy(TOOL, prefix / "bin")
    assert "cannot find" in run(tool, "run", "true", cwd=tmp_path).stderr
    shutil.copy(LIBRARY, prefix / "lib" / "libhprof.so.0")
    assert str(prefix) in run(tool, "run", "cat", "/proc/self/maps", cwd=tmp_path).stdout


def test_the_summarys_commands_work_as_pasted(tmp_path):
    result = hprof("run", "--output=it's $é; x", "--", "true", cwd=tmp_path)
    commands = re.findall("from: hprof (.*)", result.stderr)
    assert len(commands) == 2
    for command in commands:
        assert run("sh", "-c", f'"$0" {command}', TOOL, cwd=tmp_path).returncode == 0


def test_an_earlier_runs_profiles_are_not_summarized(tmp_path):
    assert "hot spots" in hprof("run", f"--output={tmp_path}", "true").stderr
    assert "hot spots" not in hprof("run", f"--output={tmp_path}", "/no/such/program").stderr


def test_a_second_run_into_one_folder_adds_up_only_its_own_children(tmp_path):
    for _ in range(2):
        result = hprof("run", "--output=out", "sh", "-c", "/bin/true; :", cwd=tmp_path)
    counts = re.findall(r"the sum of out/(cpu|heap)\S* and (\d+) more", result.stderr)
    assert counts == [("cpu", "1"), ("heap", "1")]


def test_dump_takes_the_pid_of_run_for_its_commands(tmp_path):
    command = [TOOL, "run", f"--output={tmp_path}", "sh", "-c", "echo ready; read line"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=environment(), **pipes) as process:
        process.stdout.readline()
        assert f"{tmp_path}/cpu.prof\n" in hprof("dump", process.pid).stdout


def test_a_runs_folder_stands_for_both_of_its_profiles(tmp_path):
    hprof("run", "--output=out", "true", cwd=tmp_path)
    both = hprof("out/cpu.prof", "out/heap", cwd=tmp_path).stdout
    assert "Type: cpu" in both and hprof("out/", cwd=tmp_path).stdout == both


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can change its user")
def test_a_process_that_changes_its_user_reaches_the_records_despite_a_private_tmpdir(tmp_path):
    tmp_path.chmod(0o700)
    script = 'setpriv --reuid=65534 env -i test -d "$HPROF_RUN_FOLDER" && echo reached'
    result = hprof("run", "--", "sh", "-c", script, cwd=tmp_path, TMPDIR=tmp_path)
    assert result.stdout == "reached\n", result.stderr
