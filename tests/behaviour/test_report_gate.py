"""--threshold, and the marks on what is not exact or not final."""

import signal

import pytest
from made_profile import MB, write_cpu, write_heap
from support import BUILD, build, hprof, preloaded


def gate(*arguments):
    result = hprof(*arguments)
    return result.returncode, result.stderr


@pytest.mark.parametrize("megabytes", [97, 100, 107])
def test_a_gate_that_is_too_noisy_fails_and_says_how_to_record_exactly(tmp_path, megabytes):
    before = write_heap(tmp_path / "b", {"a": 100 * MB}, MB)
    after = write_heap(tmp_path / "a", {"a": megabytes * MB}, MB)
    status, said = gate(f"--diff_base={before}", "--threshold=5%", after)
    assert status == 1 and "too noisy to decide" in said and "hprof run --exact" in said


@pytest.mark.parametrize("gigabytes, status, words", [(100, 0, ""), (107, 1, "grew by 7GB")])
def test_enough_samples_decide(tmp_path, gigabytes, status, words):
    before = write_heap(tmp_path / "b", {"a": 100 << 30}, MB)
    after = write_heap(tmp_path / "a", {"a": gigabytes << 30}, MB)
    result = gate(f"--diff_base={before}", "--threshold=5%", after)
    assert result[0] == status and words in result[1]


@pytest.mark.parametrize("budget, status", [("10MB", 0), ("9.99MB", 1), ("5%", 2), ("1s", 2)])
def test_a_budget_needs_no_base(tmp_path, budget, status):
    assert gate(f"--threshold={budget}", write_heap(tmp_path / "h", {"a": 10 * MB}))[0] == status


def test_a_budget_below_what_sampling_can_see_is_not_met_by_no_samples(tmp_path):
    heap = write_heap(tmp_path / "h", {"a": 10 * MB}, MB)
    status, said = gate("--threshold=100kB", "--focus=b", heap)
    assert status == 1 and "too noisy" in said


def test_a_filter_that_matches_nothing_fails_the_gate(tmp_path):
    before = write_heap(tmp_path / "before", {"gone": MB})
    after = write_heap(tmp_path / "after", {"kept": MB})
    status, said = gate("--threshold=1kB", "--focus=gone", after)
    assert status == 1 and "the filters match nothing" in said
    assert gate("--threshold=1kB", "--focus=gone", f"--diff_base={before}", after)[0] == 1
    assert gate("--threshold=1kB", "--focus=kept", "--ignore=kept", after)[0] == 0


@pytest.mark.parametrize("number, status", [(signal.SIGABRT, 1), (signal.SIGTERM, 0)])
def test_a_run_that_crashed_passes_no_gate_but_one_that_was_ended_does(tmp_path, number, status):
    settings = {"HEAPPROFILE": "heap", "HEAP_PROFILE_SAMPLE_INTERVAL": 1}
    preloaded(build("process/endings.c"), "signal", int(number), cwd=tmp_path, **settings)
    result = gate("--alloc_space", "--threshold=100GB", tmp_path / "heap")
    assert result[0] == status and ("crashed" in result[1]) == bool(status)


def test_a_checkpoint_is_shown_as_one_and_passes_no_gate(tmp_path):
    cpu = write_cpu(tmp_path / "c", {"a": 100}, reason="checkpoint")
    final = write_cpu(tmp_path / "f", {"a": 100}, reason="exit")
    assert gate("--threshold=9s", final) == (0, "")
    assert "Warning" not in hprof(final).stdout
    assert "Warning: This is a checkpoint" in hprof(cpu).stdout
    assert "One or more files are a checkpoint" in hprof(final, cpu).stdout
    assert "is a checkpoint" in hprof("--collapsed", cpu).stderr
    assert gate("--threshold=9s", cpu)[0] == gate(f"--base={cpu}", "--threshold=9s", final)[0] == 1


def test_only_sampled_totals_are_marked_as_estimates(tmp_path):
    exact = hprof(write_heap(tmp_path / "e", {"a": 100 * MB})).stdout
    sampled = hprof(write_heap(tmp_path / "s", {"a": 100 * MB}, MB)).stdout
    assert "In use: 100MB in 102400 blocks\n" in exact
    # 100 samples: a deviation of 10MB, times 2.58.
    assert "In use: 100MB in 102400 blocks (estimate, give or take 25." in sampled


def test_a_gate_does_not_pass_on_a_shell_whose_children_did_the_work(tmp_path):
    script = f"{build('report/ends.c')} leak; true"
    hprof("run", "--exact", f"--output={tmp_path}", "bash", "-c", script)
    status, said = gate("--alloc_space", "--threshold=1GB", tmp_path)
    assert status == 1 and "cannot pass" in said and "--children" in said
    assert gate("--alloc_space", "--threshold=1GB", "--children", tmp_path)[0] == 0


def record(folder, script, **settings):
    script = script.replace("APP", str(build("report/ends.c")))
    return hprof("run", "--exact", f"--output={folder}", "bash", "-c", script, **settings)


def test_runs_into_one_folder_do_not_add_up_when_their_first_process_is_left_out(tmp_path):
    for _ in range(3):
        record(tmp_path, "APP leak; APP leak; true", HPROF_PROGRAM="ends")
    assert len(list(tmp_path.glob("heap*"))) == len(list(tmp_path.glob("cpu*"))) == 2
    assert len(list(tmp_path.glob("hprof-earlier/*/heap*"))) == 4
    assert gate("--alloc_space", "--threshold=2000", tmp_path)[0] == 0
    assert gate("--alloc_space", "--threshold=1999", tmp_path)[0] == 1


def test_a_run_does_not_move_the_files_of_one_that_began_after_it(tmp_path):
    inner = f"{BUILD}/hprof run --output={tmp_path} bash -c 'APP; true'"
    record(tmp_path, f"sleep 0.1; {inner}; APP; true", HPROF_PROGRAM="ends")
    assert len(list(tmp_path.glob("heap*"))) == 2 and not list(tmp_path.glob("hprof-earlier"))


def test_a_run_without_a_profile_fails_before_a_gate_can_take_an_older_one(tmp_path):
    assert record(tmp_path, "APP leak").returncode == 0
    result = hprof("run", f"--output={tmp_path}", "true", HPROF_PROGRAM="renamed")
    assert result.returncode == 2 and "those there are of an earlier run" in result.stderr
    assert record(tmp_path / "new", "true", HPROF_PROGRAM="renamed").returncode == 2


def test_a_gate_does_not_pass_on_a_launcher_alone(tmp_path):
    assert "no profile of ends: it is static, or" in record(tmp_path, "env -i APP").stderr
    status, said = gate("--peak_space", "--threshold=1GB", tmp_path)
    assert status == 1 and "ends at an exec" in said
    assert "no profile of" not in record(tmp_path, "env APP leak").stderr
    assert gate("--peak_space", "--threshold=1GB", tmp_path)[0] == 0


def test_a_peak_before_an_exec_counts_against_a_budget(tmp_path):
    record(tmp_path, "printf -v text %2000000s; exec APP leak")
    status, said = gate("--peak_space", "--threshold=1MB", tmp_path)
    assert status == 1 and "past the threshold" in said
    assert gate("--peak_space", "--threshold=100MB", tmp_path)[0] == 0


def test_allocations_before_an_exec_count_once_however_often_it_was_tried(tmp_path):
    (tmp_path / "text").write_text("#!/no/such/interpreter")
    (tmp_path / "text").chmod(0o755)
    tries = f"exec {tmp_path}/text; " * 3
    record(tmp_path, f"shopt -s execfail; printf -v text %9000000s; {tries} exec /bin/true")
    alone = tmp_path / "alone"
    record(alone, "printf -v text %9000000s")
    assert gate("--alloc_space", "--threshold=8MB", tmp_path)[0] == 1
    assert gate("--alloc_space", "--threshold=10%", f"--base={alone}", tmp_path)[0] == 0


def test_a_launch_that_fails_is_no_program_without_the_library(tmp_path):
    result = record(tmp_path, 'printf -v text %200000s; (APP "$text"); ldd APP')
    assert "Argument list too long" in result.stderr and "no profile of" not in result.stderr


def test_names_with_a_pid_stay_although_the_first_process_is_left_out(tmp_path):
    for _ in range(2):
        script = f"{build('report/ends.c')}; true"
        preloaded("sh", "-c", script, cwd=tmp_path, HEAPPROFILE="heap.%p", HPROF_PROGRAM="ends")
    assert len(list(tmp_path.glob("heap.*"))) == 2


def test_a_gate_on_leaks_needs_a_scan_of_every_process(tmp_path):
    for name, way in ("checked", []), ("unchecked", ["_exit"]):
        preloaded(build("report/ends.c"), *way, HEAPPROFILE=tmp_path / name)
    assert gate("--leaks", "--threshold=0", tmp_path / "checked")[0] == 0
    status, said = gate("--leaks", "--threshold=0", tmp_path / "checked", tmp_path / "unchecked")
    assert status == 1 and "do not record leaked_space" in said


def test_a_normalized_total_is_no_gate_but_a_share_of_it_is(tmp_path):
    before = write_heap(tmp_path / "b", {"a": MB, "b": MB})
    after = write_heap(tmp_path / "a", {"a": 9 * MB, "b": MB})
    flags = f"--diff_base={before}", "--normalize", "--threshold=5%"
    assert gate(*flags, after)[0] == 2
    assert [gate(*flags, f"--focus=^{name}$", after)[0] for name in "ab"] == [1, 0]


def test_a_budget_of_zero_holds_only_for_the_type_that_was_chosen(tmp_path):
    assert hprof("run", "--exact", "--output=out", "true", cwd=tmp_path).returncode == 0
    assert gate("--leaked_space", "--threshold=0", tmp_path / "out")[0] == 0
