"""Collects interleaved runs, and picks the best of each."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field

from .runner import Run, Runner
from .setups import Setup
from .workloads import Workload

Metric = Callable[[Workload, Run], float]


def elapsed_s(workload: Workload, run: Run) -> float:
    return run.cpu_s if workload.is_redis else run.wall_s


def cpu_s(_: Workload, run: Run) -> float:
    return run.cpu_s


def peak_bytes(_: Workload, run: Run) -> float:
    return run.peak_bytes


def figure(name: str) -> Metric:
    return lambda _, run: run.figures.get(name, float("nan"))


@dataclass(frozen=True)
class Value:
    """NaN stands for a failed or missing run, and spreads to whatever is computed from it."""

    number: float = float("nan")
    # The run was stopped at the time limit, so the truth is larger.
    is_lower_bound: bool = False

    def over(self, base: "Value") -> "Value":
        if base.is_lower_bound or base.number == 0:
            return Value()
        return Value(self.number / base.number, self.is_lower_bound)


@dataclass
class Results:
    workloads: list[Workload]
    setups: list[str]
    # By workload, then by setup.
    runs: dict[str, dict[str, list[Run]]] = field(default_factory=dict)

    def best(self, workload: Workload, setup: str, metric: Metric) -> Value:
        runs = self.runs.get(workload.name, {}).get(setup, [])
        if not runs or any(run.error for run in runs):
            return Value()
        finished = [run for run in runs if not run.timed_out]
        return Value(min(metric(workload, run) for run in finished or runs), not finished)

    def errors(self) -> list[str]:
        return [
            f"{workload} under {setup}: {run.error}"
            for workload, by_setup in self.runs.items()
            for setup, runs in by_setup.items()
            for run in runs
            if run.error
        ]


def _show_progress(text: str, is_milestone: bool) -> None:
    if sys.stderr.isatty():
        print(f"\r\033[K{text}", end="", file=sys.stderr, flush=True)
    elif is_milestone:
        print(text, file=sys.stderr, flush=True)


def _needs_another(workload: Workload, runs: list[Run], limit_s: int) -> bool:
    return (
        len(runs) != workload.max_runs
        and not any(run.error for run in runs)
        and sum(run.wall_s for run in runs) < limit_s
    )


def collect(runner: Runner, workloads: list[Workload], setups: list[Setup], rounds: int) -> Results:
    """Every round runs everything once, so that a slow spell of the machine spoils few of any
    pair's runs. The setups take turns to go first."""
    results = Results(workloads, [setup.name for setup in setups])
    results.runs = {w.name: {setup.name: [] for setup in setups} for w in workloads}
    expected_hashes: dict[str, str] = {}
    for number in range(rounds):
        order = setups[number % len(setups) :] + setups[: number % len(setups)]
        for workload in workloads:
            for setup in order:
                runs = results.runs[workload.name][setup.name]
                if not _needs_another(workload, runs, runner.limit_s):
                    continue
                step = f"round {number + 1} of {rounds}: {workload.name} under {setup.name}"
                _show_progress(step, is_milestone=setup is order[0])
                run = runner.run(workload, setup)
                printed = run.output_hash
                if printed and printed != expected_hashes.setdefault(workload.name, printed):
                    run.error = "its output differs from that of this workload's first run"
                runs.append(run)
    _show_progress("", is_milestone=False)
    return results
