"""Compares hprof with its peers. Tables go to stdout as Markdown, and progress to stderr."""

import argparse
import json
import os
import platform
import subprocess
import sys
import tempfile
from dataclasses import asdict, replace
from pathlib import Path
from typing import TypeVar

from . import chart
from .results import Results, collect
from .runner import Runner
from .setups import CONTROL, BenchError, Setup
from .suites import SUITES, Report
from .tables import targets_markdown
from .workloads import Workload

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("HPROF_BUILD", ROOT / "build")).resolve()
LIBRARY = str(BUILD / "libhprof.so")

Named = TypeVar("Named", Setup, Workload)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    add = parser.add_argument
    add("libraries", nargs="*", metavar="NAME=PATH", help="add an allocator, or replace one")
    add("-s", "--suite", choices=SUITES, default="allocators", help="default: %(default)s")
    add("-w", "--workloads", metavar="A,B", help="run only these")
    add("-a", "--allocators", metavar="A,B", help=f"compare only these; '{CONTROL}' is one")
    add("-n", "--runs", type=int, default=9, help="how many rounds (default: 9)")
    add("--scale", type=float, default=1, help="multiply the work, as for a quick check")
    add(
        "--time-limit",
        type=int,
        metavar="SECONDS",
        help="stop a run that takes so long, and repeat no pair whose runs add up to it",
    )
    add("--json", type=Path, metavar="FILE", help="save every run")
    add("--chart", type=Path, metavar="FILE", help="default: build/bench/SUITE.svg")
    add("--list", action="store_true", help="list the suite's workloads and allocators")
    options = parser.parse_intermixed_args()
    if options.time_limit is None:
        options.time_limit = SUITES[options.suite].time_limit_s
    if not all(number > 0 for number in (options.runs, options.scale, options.time_limit)):
        parser.error("--runs, --scale and --time-limit must be above 0")
    for path in (options.json, options.chart):
        if path and (path.is_dir() or not os.access(path.parent, os.W_OK)):
            parser.error(f"cannot write {path}")
    return options


def choose(kind: str, available: list[Named], names: str | None) -> list[Named]:
    if names is None:
        return available
    by_name = {item.name: item for item in available}
    wanted = dict.fromkeys(name.strip() for name in names.split(","))
    for name in wanted:
        if name not in by_name:
            raise BenchError(f"there is no {kind} '{name}'; choose from {', '.join(by_name)}")
    return [by_name[name] for name in wanted]


def choose_setups(options: argparse.Namespace) -> list[Setup]:
    by_name = {setup.name: setup for setup in SUITES[options.suite].setups(LIBRARY)}
    for argument in options.libraries:
        name, _, path = argument.partition("=")
        if not name or not path or name == CONTROL:
            raise BenchError(f"'{argument}' is not NAME=PATH, with a name other than {CONTROL}")
        library = os.path.abspath(os.path.expanduser(path))
        by_name[name] = replace(by_name.get(name, Setup(name, library)), library=library)
    control = Setup(CONTROL, "")
    controls = [control] if SUITES[options.suite].has_control else []
    chosen = choose("allocator", [*by_name.values(), *controls], options.allocators)
    others = [setup for setup in chosen if setup is not control]
    if not others:
        raise BenchError("the control needs an allocator to repeat")
    return [*others, replace(others[0], name=CONTROL)] if control in chosen else others


def prepare(setups: list[Setup]) -> None:
    targets = ["workloads"]
    if any(setup.library == LIBRARY for setup in setups):
        targets.append("all")
    for script, *arguments in (["install-packages", "build", "bench"], ["build", *targets]):
        if subprocess.run([ROOT / "scripts" / script, *arguments], stdout=sys.stderr).returncode:
            raise BenchError(f"scripts/{script} failed")


def describe_method(options: argparse.Namespace) -> str:
    if SUITES[options.suite].in_turns:
        figure = f"Median ratio in up to {options.runs} rounds of runs that take turns,"
    else:
        figure = f"Best of up to {options.runs} interleaved runs"
    return (
        f"{figure} at scale {options.scale:g}, on "
        f"{len(os.sched_getaffinity(0))} {platform.machine()} cores, Linux {platform.release()}, "
        f"{' '.join(platform.libc_ver())}. Lower is better. Runs stop once they add up to "
        f"{options.time_limit} s, and '>' marks one that was cut short. "
        "Means are geometric. The time of redis is the server's CPU time."
    )


def print_report(method: str, results: Results, report: Report) -> None:
    sections = [method]
    if report.time and report.memory and report.time.bases:
        sections.append(report.time.markdown())
        if CONTROL in results.setups:
            sections.append(report.time.noise())
        sections.append(report.memory.markdown())
    sections += [*report.sections, targets_markdown(report.targets)]
    if results.errors():
        sections += ["## Failed runs", "\n".join(f"- {error}" for error in results.errors())]
    print("\n\n".join(sections))


def main() -> int:
    options = parse_options()
    suite = SUITES[options.suite]
    workloads = choose("workload", suite.workloads, options.workloads)
    setups = choose_setups(options)
    if options.list:
        print("workloads:", *(workload.name for workload in workloads))
        print("allocators:", *(setup.name for setup in setups))
        return 0

    prepare(setups)
    with tempfile.TemporaryDirectory(prefix="hprof-bench-") as scratch:
        runner = Runner(BUILD, Path(scratch), options.scale, options.time_limit)
        for setup in setups:
            runner.verify(setup)
        results = collect(runner, workloads, setups, options.runs, suite.in_turns)

    method = describe_method(options)
    if options.json:
        libraries = {setup.name: str(setup.path()) for setup in setups}
        saved = {"method": method, "libraries": libraries, "runs": asdict(results)["runs"]}
        options.json.write_text(json.dumps(saved, indent=1) + "\n")
    report = suite.report(results)
    print_report(method, results, report)
    if report.time and report.memory:
        chart_path = options.chart or BUILD / "bench" / f"{options.suite}.svg"
        chart_path.write_text(chart.draw([report.time, report.memory]), encoding="utf-8")
        print(f"The chart is in {chart_path}", file=sys.stderr)
    return 1 if results.errors() else 0


try:
    sys.exit(main())
except BenchError as error:
    sys.exit(f"scripts/bench: {str(error).strip()}")
except KeyboardInterrupt:
    sys.exit("\nscripts/bench: interrupted")
