"""Collects interleaved runs, and picks the best of each or the median of their ratios."""

import statistics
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

    def median_ratio(self, workload: Workload, setup: str, base: str, metric: Metric) -> Value:
        """Over the rounds, each of which compares runs that took turns."""
        by_setup = self.runs.get(workload.name, {})
        pairs = list(zip(by_setup.get(setup, []), by_setup.get(base, [])))
        if not pairs or any(run.error or other.error or other.timed_out for run, other in pairs):
            return Value()
        ratios = (metric(workload, run) / metric(workload, other) for run, other in pairs)
        return Value(statistics.median(ratios), any(run.timed_out for run, _ in pairs))

    def errors(self) -> list[str]:
        return [
            f"{workload} under {setup}: {run.error}"
            for workload, by_setup in self.runs.items()
            for setup, runs in by_setup.items()
            for run in runs
            if run.error
        ]


def _show_progress(text: str) -> None:
    if sys.stderr.isatty():
        print(f"\r\033[K{text}", end="", file=sys.stderr, flush=True)
    elif text:
        print(text, file=sys.stderr, flush=True)


def _needs_another(workload: Workload, runs: list[Run], limit_s: int) -> bool:
    return (
        len(runs) != workload.max_runs
        and not any(run.error for run in runs)
        and sum(run.wall_s for run in runs) < limit_s
    )


def collect(
    runner: Runner, workloads: list[Workload], setups: list[Setup], rounds: int, in_turns: bool
) -> Results:
    """Every round runs everything once, so that a slow spell of the machine spoils few of any
    pair's runs. Each round, another setup goes first."""
    results = Results(workloads, [setup.name for setup in setups])
    results.runs = {w.name: {setup.name: [] for setup in setups} for w in workloads}
    expected_hashes: dict[str, str] = {}
    for number in range(rounds):
        order = setups[number % len(setups) :] + setups[: number % len(setups)]
        for workload in workloads:
            runs = results.runs[workload.name]
            due = [s for s in order if _needs_another(workload, runs[s.name], runner.limit_s)]
            if not due:
                continue
            _show_progress(f"round {number + 1} of {rounds}: {workload.name}")
            if in_turns:
                new_runs = runner.run_in_turns(workload, due)
            else:
                new_runs = [runner.run(workload, setup) for setup in due]
            for setup, run in zip(due, new_runs):
                printed = run.output_hash
                if printed and printed != expected_hashes.setdefault(workload.name, printed):
                    run.error = "its output differs from that of this workload's first run"
                runs[setup.name].append(run)
    _show_progress("")
    return results
