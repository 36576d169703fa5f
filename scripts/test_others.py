"""The runs of scripts/test-others. Each gives named outcomes, which hprof must not change."""

import hashlib
import os
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ["HPROF_BUILD"])
PROGRAMS = ROOT / "tests" / "programs" / "others"
TIMEOUT = ["timeout", "--kill-after=10", "1200"]
CPYTHON_MODULES = """
    threading signal subprocess os fork1 mmap ctypes json re
    thread threading_local wait4 posix faulthandler resource gc zlib
    eintr threadsignals time select poll fcntl pty tracemalloc queue
    generators coroutines asyncgen yield_from exceptions frame code sys_settrace
""".split()
NETWORK_TESTS = "TestSendfile"
# So that captures meet the interpreter's frames in every state.
DENSE_SAMPLING = {"CPUPROFILE_FREQUENCY": "4000", "HEAP_PROFILE_SAMPLE_INTERVAL": "4096"}

Outcomes = dict[str, str]


class Run:
    """One side of a comparison. Both sides work in a folder of the same name."""

    def __init__(self, folder: Path, side: str, settings: dict[str, str]) -> None:
        self.work = folder / "work"
        self.log = folder / f"{side}.log"
        self.settings = settings
        shutil.rmtree(self.work, ignore_errors=True)
        self.work.mkdir(parents=True)

    def output(self, *command: str | Path, check: bool = True, **settings: str) -> str:
        assignments = [f"{name}={value}" for name, value in {**self.settings, **settings}.items()]
        with open(self.log, "a") as log:
            result = subprocess.run(
                [*TIMEOUT, "env", *assignments, *command],
                cwd=self.work,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                errors="replace",
            )
            log.write(result.stdout)
        if check:
            result.check_returncode()
        return result.stdout


def junit_outcome(case: ElementTree.Element) -> str:
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    return "passed" if case.find("skipped") is None else "skipped"


def cpython(module: str, run: Run) -> Outcomes:
    command = [sys.executable, "-m", "test", "-v", "--junit-xml=results.xml"]
    command += [f"--ignore={NETWORK_TESTS}", f"test_{module}"]
    run.output(*command, check=False, PYTHONMALLOC="malloc", **DENSE_SAMPLING)
    cases = ElementTree.parse(run.work / "results.xml").iter("testcase")
    return {case.attrib["name"]: junit_outcome(case) for case in cases}


def stress_ng(run: Run) -> Outcomes:
    variants = {
        "small": "--malloc-bytes 4k --malloc-max 20000 --malloc-ops 500000",
        "large": "--malloc-bytes 4m --malloc-max 100 --malloc-ops 5000 --malloc-touch",
        "threads": "--malloc-bytes 64k --malloc-max 1000 --malloc-ops 100000 --malloc-pthreads 4",
    }
    outcomes = {}
    for name, options in variants.items():
        command = ["stress-ng", "--malloc=2", "--verify", "--verbose", "--stdout", "--timeout=120"]
        # It restarts a worker that a signal has killed, and still succeeds.
        has_died = "child died" in run.output(*command, *options.split())
        outcomes[name] = "failed" if has_died else "passed"
    return outcomes


def own_build(run: Run) -> Outcomes:
    targets = ["libhprof.so", "hprof"]
    run.output("meson", "setup", "-Dtests=disabled", ".", ROOT)
    run.output("ninja", "-j4")
    return {name: hashlib.sha256((run.work / name).read_bytes()).hexdigest() for name in targets}


def node(run: Run) -> Outcomes:
    return {"output": run.output("node", PROGRAMS / "workers.js")}


def java(run: Run) -> Outcomes:
    run.output("javac", "-d", ".", PROGRAMS / "Workers.java")
    return {"output": run.output("java", "-Xmx256m", "Workers")}


def rust(run: Run) -> Outcomes:
    run.output("rustc", "-O", "--edition=2021", PROGRAMS / "workers.rs")
    return {"output": run.output("./workers")}


SUITES: dict[str, Callable[[Run], Outcomes]] = {
    **{f"cpython-{module}": partial(cpython, module) for module in CPYTHON_MODULES},
    "stress-ng": stress_ng,
    "build": own_build,
    "node": node,
    "java": java,
    "rust": rust,
}


def compare(name: str, folder: Path) -> bool:
    profiles = folder / "profiles"
    profiles.mkdir(parents=True)
    settings = {
        "LD_PRELOAD": shutil.copy(BUILD / "libhprof.so", str(folder)),
        "CPUPROFILE": str(profiles / "cpu"),
        "HEAPPROFILE": str(profiles / "heap"),
        # Many tests demand an empty standard error of their children.
        "HPROF_LOG": str(folder / "messages.log"),
    }
    expected = SUITES[name](Run(folder, "glibc", {}))
    found = SUITES[name](Run(folder, "hprof", settings))
    for profile in "cpu", "heap":
        tool = BUILD / "hprof"
        subprocess.run([tool, "--text", profiles / profile], check=True, capture_output=True)

    changed = sorted(key for key in {*expected, *found} if expected.get(key) != found.get(key))
    kinds = Counter(found.values())
    print(
        f"{name}: {len(expected) - len(changed)} of {len(expected)} outcomes as on glibc"
        + "".join(f", {kinds[kind]} {kind}" for kind in ("skipped", "failed") if kinds[kind])
    )
    for key in changed:
        print(f"    {key}: {expected.get(key)!r} became {found.get(key)!r}")
    return bool(expected) and not changed


def passes(name: str) -> bool:
    folder = BUILD / "others" / name
    shutil.rmtree(folder, ignore_errors=True)
    try:
        if compare(name, folder):
            return True
    except (subprocess.CalledProcessError, FileNotFoundError) as error:
        print(f"{name}: {error}")
    print(f"{name} FAILED; the logs and profiles are in {folder}")
    return False


def main() -> None:
    names = []
    for word in sys.argv[1:] or SUITES:
        matches = [name for name in SUITES if name == word or name.startswith(f"{word}-")]
        if not matches:
            sys.exit(f"There is no suite {word}. Choose from: cpython {' '.join(SUITES)}")
        names += matches
    sys.exit(not all([passes(name) for name in names]))


if __name__ == "__main__":
    main()
