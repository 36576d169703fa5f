"""run_tests.py BUILD: runs meson's Criterion programs and pytest, and adds up their reports."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[1]
BEHAVIOUR_TIMEOUT_S = 3600


def outcome(case: ElementTree.Element) -> str:
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    return "passed" if case.find("skipped") is None else "skipped"


def read_junit(report: Path) -> Counter[str]:
    try:
        return Counter(outcome(case) for case in ElementTree.parse(report).iter("testcase"))
    except (OSError, ElementTree.ParseError):
        return Counter()


def read_criterion(report: Path) -> Counter[str]:
    """Reads TAP, since Criterion's XML and JSON do not escape what a failed assertion prints."""
    counts: Counter[str] = Counter()
    for line in report.read_text(errors="replace").splitlines() if report.exists() else []:
        if line.startswith("not ok "):
            counts["failed"] += 1
        elif line.startswith("ok "):
            counts["skipped" if "# SKIP" in line else "passed"] += 1
    return counts


def run(command: list[str], folder: Path, variables: dict[str, str], timeout_s: int) -> int:
    limited = ["timeout", "--foreground", "--verbose", "--kill-after=10", str(timeout_s), *command]
    return subprocess.run(limited, cwd=folder, env={**os.environ, **variables}).returncode


def with_runner_failure(name: str, status: int, counts: Counter[str]) -> Counter[str]:
    """A runner that ends badly with no failed test to show for it, or runs none, is a failure."""
    if not counts["failed"] and (status != 0 or counts.total() == 0):
        print(f"FAILED {name}: status {status} after reporting {counts.total()} tests")
        counts["failed"] += 1
    return counts


def run_units(build: Path, scratch: Path) -> Counter[str]:
    counts: Counter[str] = Counter()
    tests = json.loads(subprocess.check_output(["meson", "introspect", "--tests", build]))
    for number, test in enumerate(tests):
        print(f"== {test['name']}", flush=True)
        report = scratch / f"unit-{number}.tap"
        command, folder = [*test["cmd"], f"--tap={report}"], Path(test["workdir"] or build)
        status = run(command, folder, test["env"], max(0, test["timeout"]))
        counts += with_runner_failure(test["name"], status, read_criterion(report))
    return counts


def run_behaviour(scratch: Path) -> Counter[str]:
    print("== behaviour", flush=True)
    report = scratch / "behaviour.xml"
    pytest = shutil.which("pytest-3") or "pytest"
    options = ["-q", "-rfEs", "--continue-on-collection-errors", f"--junitxml={report}"]
    options += ["--numprocesses=auto"]
    status = run([pytest, "tests/behaviour", *options], ROOT, {}, BEHAVIOUR_TIMEOUT_S)
    return with_runner_failure("pytest", status, read_junit(report))


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        counts = run_units(Path(sys.argv[1]), Path(scratch)) + run_behaviour(Path(scratch))
    skipped = f", {counts['skipped']} skipped" if counts["skipped"] else ""
    print(f"{counts['passed']} passed, {counts['failed']} failed{skipped}")
    return 1 if counts["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
