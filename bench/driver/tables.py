"""Turns results into ratios, and ratios into Markdown."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from .results import Metric, Results, Value
from .setups import CONTROL

ALL, REAL, SYNTHETIC = "all", "real programs", "synthetic"
BYTES_PER_MB = 1 << 20


def show(value: Value, pattern: str = "{:.2f}") -> str:
    if math.isnan(value.number):
        return "n/a"
    return (">" if value.is_lower_bound else "") + pattern.format(value.number)


def show_seconds(value: Value) -> str:
    return show(value, "{:.3f} s")


def show_megabytes(value: Value) -> str:
    return show(value.over(Value(BYTES_PER_MB)), "{:.1f} MB")


def lowest(values: Iterable[Value]) -> Value:
    known = (value for value in values if not math.isnan(value.number))
    return min(known, key=lambda value: value.number, default=Value())


def geometric_mean(values: list[Value]) -> Value:
    if not values:
        return Value()
    product = math.prod(value.number for value in values)
    return Value(product ** (1 / len(values)), any(value.is_lower_bound for value in values))


def markdown(title: str, header: list[str], rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]

    def line(cells: list[str]) -> str:
        numbers = (cell.rjust(width) for cell, width in zip(cells[1:], widths[1:]))
        return "| " + " | ".join([cells[0].ljust(widths[0]), *numbers]) + " |"

    return "\n".join([f"## {title}", "", *map(line, [header, rule, *rows])])


@dataclass
class Ratios:
    """One metric of every setup, over the lowest that any of the base setups reached."""

    title: str
    base_name: str
    show_base: Callable[[Value], str]
    bases: dict[str, Value]
    # By setup, then by workload.
    columns: dict[str, dict[str, Value]]
    # The workloads of each geometric mean.
    groups: dict[str, list[str]]

    @staticmethod
    def of(
        results: Results,
        metric: Metric,
        base_setups: list[str],
        title: str,
        show_base: Callable[[Value], str],
    ) -> "Ratios":
        timed = [workload for workload in results.workloads if not workload.prints_figures]
        bases = {w.name: lowest(results.best(w, s, metric) for s in base_setups) for w in timed}
        columns = {
            setup: {w.name: results.best(w, setup, metric).over(bases[w.name]) for w in timed}
            for setup in results.setups
        }
        base_name = base_setups[0] if len(base_setups) == 1 else "best peer"
        groups = {
            REAL: [w.name for w in timed if w.is_real],
            SYNTHETIC: [w.name for w in timed if not w.is_real],
            ALL: list(bases),
        }
        return Ratios(f"{title}, over {base_name}", base_name, show_base, bases, columns, groups)

    @staticmethod
    def of_pairs(
        results: Results, metric: Metric, base: str, title: str, show_base: Callable[[Value], str]
    ) -> "Ratios":
        """For runs that took turns: medians of each round's ratios, in place of the best runs'."""
        ratios = Ratios.of(results, metric, [base], title, show_base)
        for setup, column in ratios.columns.items():
            for workload in results.workloads:
                column[workload.name] = results.median_ratio(workload, setup, base, metric)
        return ratios

    def mean(self, setup: str, group: str = ALL) -> Value:
        column = self.columns.get(setup, {})
        return geometric_mean([column.get(name, Value()) for name in self.groups[group]])

    def rows(self) -> dict[str, list[Value]]:
        """With a value for each setup: the real programs and their mean, then the others."""
        rows = {}
        kinds = [group for group in (REAL, SYNTHETIC) if self.groups[group]]
        for group in kinds:
            for name in self.groups[group]:
                rows[name] = [column[name] for column in self.columns.values()]
            rows[f"mean of {group}"] = [self.mean(setup, group) for setup in self.columns]
        if len(kinds) > 1:
            rows[f"mean of {ALL}"] = [self.mean(setup) for setup in self.columns]
        return rows

    def markdown(self) -> str:
        rows = [
            [name, self.show_base(self.bases[name]), *map(show, values)]
            if name in self.bases
            else [f"**{name}**", "", *map(show, values)]
            for name, values in self.rows().items()
        ]
        header = ["workload", f"{self.base_name} takes", *self.columns]
        return markdown(self.title, header, rows)

    def noise(self) -> str:
        """How far the control is from the first setup, which it repeats."""
        twin = next(iter(self.columns))
        gaps = {
            name: abs(value.over(self.columns[twin][name]).number - 1)
            for name, value in self.columns[CONTROL].items()
        }
        widest = max(gaps, key=lambda name: gaps[name])
        mean_gap = abs(self.mean(CONTROL).over(self.mean(twin)).number - 1)
        return (
            f"The control is {twin} again. The two differ by {show(Value(mean_gap), '{:.1%}')} "
            f"in the mean, and at most by {show(Value(gaps[widest]), '{:.1%}')} ({widest})."
        )


@dataclass(frozen=True)
class Target:
    description: str
    measured: Value
    at_most: float

    def verdict(self) -> str:
        if self.measured.number > self.at_most:
            return "MISSED"
        if math.isnan(self.measured.number) or self.measured.is_lower_bound:
            return "not measured"
        return "met"


def targets_markdown(targets: list[Target]) -> str:
    rows = [
        [t.description, show(t.measured, "{:.3f}"), f"{t.at_most:.2f}", t.verdict()]
        for t in targets
    ]
    return markdown("Targets", ["target", "measured", "at most", "verdict"], rows)
