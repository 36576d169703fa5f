"""Programs live under narrow call filters, beside a fake clock, and on old kernels."""

import errno
import platform
import shutil

import pprof_file
import pytest
from confinement import calls_in
from support import LIBRARY, build, hprof, needs_root, preloaded, run
from test_requests import asked

MODES = {
    "allocator": {},
    "profilers": {"HEAPPROFILE": "heap", "CPUPROFILE": "cpu.prof", "CPUPROFILE_FREQUENCY": 1000},
    "check": {"HEAPCHECK": "normal"},
}


def own_filter():
    return build("confined/own-filter.c", "-lseccomp")


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    "how",
    [
        "process",
        "no-handlers",
        "failing-handlers",
        "clone",
        "libc-clone",
        "clone3",
        "thread",
        "heir",
    ],
)
def test_a_program_that_sandboxes_itself_is_not_killed(tmp_path, how, mode):
    result = preloaded(own_filter(), how, cwd=tmp_path, **MODES[mode])
    # Without gettid there is no verdict, which fails a check that was asked for.
    status = 1 if (how, mode) == ("heir", "check") else 0
    assert (result.returncode, result.stdout) == (status, "ok\n"), result.stderr


@pytest.mark.parametrize("mode", MODES)
def test_a_program_in_strict_mode_is_not_killed(tmp_path, mode):
    if run(own_filter(), "strict").returncode != 0:
        pytest.skip("the kernel refuses strict mode under a filter")
    result = preloaded(own_filter(), "strict", cwd=tmp_path, **MODES[mode])
    assert (result.returncode, result.stdout) == (0, "ok\n"), result.stderr


def run_jailed(folder, *forbidden):
    program = build("confined/jailed-daemon.c", "-lseccomp")
    settings = {"HEAPPROFILE": "heap", "HEAP_PROFILE_SAMPLE_INTERVAL": 1, "HEAPCHECK": "off"}
    result = preloaded(program, *forbidden, cwd=folder, **settings)
    assert result.returncode == 0
    assert hprof("--text", "heap", cwd=folder).returncode == 0
    return result.stderr, pprof_file.read(folder / "heap.0001.heap")


@needs_root
@pytest.mark.parametrize("call", ["memfd_create", "ftruncate"])
def test_a_daemon_without_its_folder_writes_under_a_filter_that_forbids(tmp_path, call):
    said, profile = run_jailed(tmp_path, call)
    assert said == "" and profile.flat("late_work") == 8 << 20


@needs_root
def test_a_filter_that_costs_a_profile_is_named_as_the_cause(tmp_path):
    said, profile = run_jailed(tmp_path, "memfd_create", "openat")
    assert "the program's seccomp filter" in said and profile.fact("reason") == "checkpoint"


def test_an_inherited_filter_is_named_as_the_cause_too(tmp_path):
    launcher = build("confined/without-timers.c", "-lseccomp")
    command = [launcher, "env", f"LD_PRELOAD={LIBRARY}", "true"]
    said = run(*command, cwd=tmp_path, CPUPROFILE="cpu").stderr
    assert "cannot start a timer: the program's seccomp filter forbids it" in said


def test_a_profiled_child_without_leaks_leaves_its_standard_error_empty(tmp_path):
    """Tcl's exec, for one, takes any text there for a failure."""
    script = "/bin/echo hello 2> errors; :"
    result = preloaded("bash", "-c", script, cwd=tmp_path, HEAPPROFILE="heap")
    assert (result.stdout, (tmp_path / "errors").read_text()) == ("hello\n", "")
    assert "leak check of bash" in result.stderr


READS_SOCKET = """
import socket, subprocess, sys
ours, theirs = socket.socketpair()
subprocess.run(sys.argv[1], stderr=theirs)
theirs.close()
print(ours.makefile().read(), end="")"""


@pytest.mark.parametrize(
    "command, settings, is_printed",
    [
        (["bash", "-c", 'printf %s "$("$0" 2>&1)"'], {}, False),
        (["bash", "-c", """printf %s "$(bash -c '"$0"; :' "$0" 2>&1)" """], {}, False),
        (["/usr/bin/python3", "-c", READS_SOCKET], {}, False),
        (["bash", "-c", '"$0" 2>&1 | cat'], {}, True),
        (["bash", "-c", 'exec 3>&2; "$0" 2>&1; :'], {}, True),
        (["bash", "-c", 'printf %s "$("$0" 2>&1)"'], {"HEAPCHECK": "normal"}, True),
    ],
    ids=["pipe", "grandchild", "socket", "pipeline", "passed-on", "asked-for"],
)
def test_no_leak_report_is_mixed_into_what_the_program_reads(
    tmp_path, command, settings, is_printed
):
    (tmp_path / "bin").mkdir()
    leaky = shutil.copy(
        build("symbols/two-segments.c", "-g"), tmp_path / "bin/x86_64-conda-linux-gnu-cc"
    )
    result = preloaded(*command, leaky, cwd=tmp_path, HEAPPROFILE="heap", **settings)
    assert (" hot " in result.stdout) == is_printed, result.stdout
    assert " hot" in hprof("--leaks", "--children", "heap", cwd=tmp_path).stdout


@pytest.mark.parametrize(
    "code, words",
    [
        ("libc.free(ctypes.c_void_p(4097))", "was freed"),
        (
            "os.dup2(os.open('log', os.O_WRONLY), 2); libc.calloc(1, 99); libc.calloc(1, 99)",
            "leaked",
        ),
    ],
)
def test_an_installed_helper_still_tells_of_an_abort_and_writes_to_its_log(tmp_path, code, words):
    helper = ["/usr/bin/python3", "-c", "import ctypes, os; libc = ctypes.CDLL(None);" + code]
    script = ': > log; printf %s "$("$@" 2>&1)"; cat log'
    assert (
        words
        in preloaded("bash", "-c", script, "-", *helper, cwd=tmp_path, HEAPPROFILE="heap").stdout
    )


def test_a_script_under_the_installed_python_still_reports_its_leaks_to_a_runner(tmp_path):
    code = "import ctypes; [ctypes.CDLL(None).calloc(1, 99) for _ in range(9)]"
    command = ["bash", "-c", 'printf %s "$("$@" 2>&1)"', "-", "/usr/bin/python3", "-c", code]
    assert "hprof: leaked" in preloaded(*command, cwd=tmp_path, HEAPPROFILE="heap").stdout


def test_an_installed_helper_says_nothing_to_its_reader_but_the_projects_program_does(tmp_path):
    script = 'printf %s "$("$@" 2>&1)"'
    settings = {"HEAPPROFILE": "heap", "CPUPROFILE": "cpu"}
    helper = ["/usr/bin/python3", "-c", "print(sum(range(10**7)))"]
    result = preloaded("bash", "-c", script, "-", *helper, cwd=tmp_path, **settings)
    assert result.stdout == str(sum(range(10**7)))
    own = build("symbols/two-segments.c", "-g")
    assert " hot " in preloaded("bash", "-c", script, "-", own, cwd=tmp_path, **settings).stdout


@pytest.mark.parametrize("how", ["process", "no-handlers"])
def test_no_request_kills_a_program_that_sandboxes_itself(how):
    with asked(own_filter(), how, LD_PRELOAD=LIBRARY) as process:
        result = hprof("trim", "--timeout=1", process.pid)
        assert result.returncode == 2 and "sandbox" in result.stderr


@pytest.mark.parametrize("request_words", [["trim"], ["holders"], ["dump", "--leaks"]], ids=str)
def test_requests_work_where_a_unit_forbids_memfd_create(tmp_path, request_words):
    calls = ",".join(calls_in("@system-service") - calls_in("@ipc"))
    words = [build("confined/confine.c", "-lseccomp"), calls, "env", f"LD_PRELOAD={LIBRARY}"]
    with asked(*words, "HEAPPROFILE=heap", build("process/asked.c"), cwd=tmp_path) as process:
        result = hprof(*request_words, process.pid)
        assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    "call, error",
    [("recv", errno.EAGAIN), ("read", errno.EAGAIN), ("semtimedop", errno.EAGAIN), ("syscall", 0)],
)
def test_the_cpu_timer_of_an_old_kernel_cuts_no_wait_short(tmp_path, call, error):
    if call in ("recv", "read") and platform.machine() != "x86_64":
        pytest.skip("the result overwrites the call's first argument")
    command = [build("cpu/old_kernel.c"), call]
    settings = {"CPUPROFILE": "cpu.prof", "cwd": tmp_path}
    assert preloaded("setarch", "--uname-2.6", *command, **settings).stdout == f"{error}\n"


@pytest.mark.parametrize("mode", MODES)
def test_a_library_that_fakes_the_clock_is_never_entered(tmp_path, mode):
    fake = build("confined/fake-clock.c", "-shared", "-fPIC")
    result = run("true", cwd=tmp_path, LD_PRELOAD=f"{LIBRARY}:{fake}", **MODES[mode])
    assert result.returncode == 0, result.stderr
    if mode == "profilers":
        assert pprof_file.read(tmp_path / "cpu.prof").time_nanos > 1e18
