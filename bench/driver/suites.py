"""The suites: what each one runs, and the tables and targets that it reports."""

from collections.abc import Callable
from dataclasses import dataclass

from . import setups, workloads
from .results import Results, Value, cpu_s, elapsed_s, figure, peak_bytes
from .setups import CONTROL, GLIBC, HPROF, HPROF_CHECKING, HPROF_NO_SCAN, HPROF_PROFILING
from .setups import JEMALLOC, RELEASE, Setup
from .tables import ALL, BYTES_PER_MB, REAL, SYNTHETIC, Ratios, Target, lowest, markdown
from .tables import show, show_megabytes, show_seconds
from .workloads import COST_1M, COST_10M, IDLE, LIVE_1M, LIVE_10M, SCAN_1M, SCAN_10M, STARTUP
from .workloads import Workload

OPERATIONS = ("allocate", "replace", "free")
WORKLOAD_TIME_LIMIT = 1.10
# What "flat" and "about ten times" allow for the cache misses of a heap ten times the size.
CACHE_MISS_ALLOWANCE = 1.25


@dataclass
class Report:
    targets: list[Target]
    sections: list[str]
    time: Ratios | None = None
    memory: Ratios | None = None


@dataclass(frozen=True)
class Suite:
    workloads: list[Workload]
    # Takes the path of libhprof.so. The first setup is repeated as the control.
    setups: Callable[[str], list[Setup]]
    report: Callable[[Results], Report]
    time_limit_s: int
    in_turns: bool = False
    has_control: bool = True


def _base(results: Results, preferred: str) -> list[str]:
    return [preferred if preferred in results.setups else results.setups[0]]


def _idle_share(results: Results, setup: str) -> Value:
    idle, full = (results.best(IDLE, setup, figure(f"{s}_bytes")) for s in ("idle", "full"))
    return idle.over(full)


def _trivial_growth_mb(results: Results, setup: str) -> Value:
    own, glibc = (results.best(STARTUP, name, peak_bytes) for name in (setup, GLIBC.name))
    return Value((own.number - glibc.number) / BYTES_PER_MB)


def _cost_ns(results: Results, setup: str, workload: Workload, operation: str) -> Value:
    return results.best(workload, setup, figure(f"{operation}_ns"))


def _footprint_and_scale(results: Results) -> list[str]:
    names, rows = results.setups, []
    if STARTUP in results.workloads:
        cells = (show(_trivial_growth_mb(results, name), "{:+.2f} MB") for name in names)
        rows.append(["trivial program's RSS over glibc", *cells])
    if IDLE in results.workloads:
        cells = (show(_idle_share(results, name), "{:.1%}") for name in names)
        rows.append(["resident 3 s after freeing the heap", *cells])
    for operation in OPERATIONS:
        for workload, size in ((COST_1M, "1 million"), (COST_10M, "10 million")):
            if workload in results.workloads:
                costs = (_cost_ns(results, name, workload, operation) for name in names)
                rows.append([f"{operation}, {size} live", *(show(c, "{:.1f} ns") for c in costs)])
    return [markdown("Footprint and scale", ["measure", *names], rows)] if rows else []


def _mean_over(ratios: Ratios, setup: str, base: str, group: str = REAL) -> Value:
    return ratios.mean(setup, group).over(ratios.mean(base, group))


def _missed_or_closest(targets: list[Target]) -> list[Target]:
    ranked = sorted(targets, key=lambda target: -target.measured.number)
    return [target for target in ranked if target.verdict() != "met"] or ranked[:1]


def _over_best_peer(time: Ratios, peers: list[str], group: str) -> tuple[str, Value]:
    """A peer with a failed run has no mean."""
    best_mean = lowest(time.mean(peer, group) for peer in peers)
    best_peer = next((peer for peer in peers if time.mean(peer, group) == best_mean), "none")
    return best_peer, time.mean(HPROF, group).over(best_mean)


def _peers_table(time: Ratios, peers: list[str]) -> str:
    best = {group: _over_best_peer(time, peers, group) for group in time.groups}
    rows = [[group, peer, show(ratio, "{:.3f}")] for group, (peer, ratio) in best.items()]
    return markdown("Mean time, over the best single peer", ["workloads", "peer", HPROF], rows)


def _time_targets(time: Ratios, peers: list[str]) -> list[Target]:
    best_peer, ratio = _over_best_peer(time, peers, ALL)
    each = [
        Target(f"time of {name} over its best peer", ratio, WORKLOAD_TIME_LIMIT)
        for name, ratio in time.columns.get(HPROF, {}).items()
    ]
    mean = Target(f"mean time over the best single peer ({best_peer})", ratio, 0.85)
    return [mean, *_missed_or_closest(each)]


def _report_allocators(results: Results) -> Report:
    peers = [name for name in results.setups if name not in (HPROF, CONTROL, RELEASE, GLIBC.name)]
    time = Ratios.of(results, elapsed_s, peers or [HPROF], "Time", show_seconds)
    memory = Ratios.of(results, peak_bytes, peers or [HPROF], "Peak RSS", show_megabytes)
    over_jemalloc = memory.mean(HPROF).over(memory.mean(JEMALLOC.name))
    targets = [
        *(_time_targets(time, peers) if peers else []),
        Target("mean peak RSS over jemalloc", over_jemalloc, 0.95),
        Target("trivial program's MB over glibc", _trivial_growth_mb(results, HPROF), 1),
        Target("share resident when idle", _idle_share(results, HPROF), 0.10),
    ]
    for operation in OPERATIONS:
        large, small = (_cost_ns(results, HPROF, w, operation) for w in (COST_10M, COST_1M))
        description = f"cost to {operation} at 10 million blocks over 1 million"
        targets.append(Target(description, large.over(small), CACHE_MISS_ALLOWANCE))
    if RELEASE in results.setups:
        targets.append(
            Target("mean time over the release", _mean_over(time, HPROF, RELEASE, ALL), 1)
        )
    sections = [_peers_table(time, peers)] if peers else []
    return Report(targets, sections + _footprint_and_scale(results), time, memory)


def _profiling_costs(results: Results) -> tuple[Ratios, Ratios, str]:
    """CPU time, peak RSS, and a table of their means."""
    base = _base(results, HPROF)
    time = Ratios.of_pairs(results, cpu_s, base[0], "CPU time", show_seconds)
    memory = Ratios.of(results, peak_bytes, base, "Peak RSS", show_megabytes)
    pairs = [
        (HPROF_PROFILING, HPROF),
        (HPROF_NO_SCAN, HPROF),
        (setups.JEMALLOC_PROFILING.name, JEMALLOC.name),
        (setups.GPERFTOOLS_PROFILING.name, setups.GPERFTOOLS.name),
    ]
    rows = []
    for on, off in pairs:
        costs = [_mean_over(time, on, off), _mean_over(time, on, off, SYNTHETIC)]
        costs += [_mean_over(memory, on, off), _mean_over(time, on, GLIBC.name)]
        if on in results.setups:
            rows.append([on, *(show(cost, "{:.3f}") for cost in costs)])
    header = ["profiler", "CPU, real", "CPU, synthetic", "RSS, real", "CPU over glibc, real"]
    return time, memory, markdown("Mean cost of profiling, over its allocator alone", header, rows)


def _report_profilers(results: Results) -> Report:
    time, memory, table = _profiling_costs(results)
    targets = [
        Target(f"{what} of {setup} over {HPROF}, {REAL}", _mean_over(ratios, setup, HPROF), at_most)
        for what, ratios, setup, at_most in [
            ("CPU time", time, HPROF_PROFILING, 1.10),
            ("peak RSS", memory, HPROF_PROFILING, 1.12),
            ("CPU time", time, HPROF_NO_SCAN, 1.04),
        ]
    ]
    return Report(targets, [table], time, memory)


def _report_long_runs(results: Results) -> Report:
    time, memory, table = _profiling_costs(results)
    cost = _mean_over(time, HPROF_NO_SCAN, HPROF)
    targets = [Target(f"CPU time of {HPROF_NO_SCAN} over {HPROF}", cost, 1.02)]
    return Report(targets, [table], time, memory)


def _report_python(results: Results) -> Report:
    base = _base(results, setups.STOCK_PYTHON.name)
    time = Ratios.of(results, cpu_s, base, "CPU time", show_seconds)
    memory = Ratios.of(results, peak_bytes, base, "Peak RSS", show_megabytes)
    cost = _mean_over(time, HPROF_PROFILING, setups.STOCK_PYTHON.name)
    targets = [Target(f"CPU time of {HPROF_PROFILING} over stock Python", cost, 1.00)]
    return Report(targets, [], time, memory)


def _report_footprint(results: Results) -> Report:
    rows, targets = [], []
    for shape in results.workloads:
        mib = {
            name: results.best(shape, name, figure("resident_bytes")).over(Value(BYTES_PER_MB))
            for name in results.setups
        }
        rows.append([shape.name, *(show(value, "{:.0f}") for value in mib.values())])
        bound = Value(mib.get(GLIBC.name, Value()).number * 1.25 + 32)
        description = f"{shape.name} over 1.25 times glibc's plus 32 MiB"
        targets.append(Target(description, mib.get(HPROF, Value()).over(bound), 1))
    return Report(_missed_or_closest(targets), [markdown("MiB resident", ["shape", *mib], rows)])


def _growth(results: Results, setup: str) -> Value:
    large, small = (results.best(workload, setup, elapsed_s) for workload in (LIVE_10M, LIVE_1M))
    return large.over(small)


def _growth_table(results: Results) -> str:
    names = results.setups
    small, large = (
        [results.best(workload, name, figure("scan_s")) for name in names]
        for workload in (SCAN_1M, SCAN_10M)
    )
    rows = [
        ["whole run, 10 million over 1", *(show(_growth(results, n), "{:.1f}") for n in names)],
        ["one scan, 1 million", *map(show_seconds, small)],
        ["one scan, 10 million", *map(show_seconds, large)],
        ["one scan, 10 million over 1", *(show(a.over(b), "{:.1f}") for a, b in zip(large, small))],
    ]
    return markdown("Ten times the live blocks", ["measure", *names], rows)


def _report_leaks(results: Results) -> Report:
    lsan = setups.LEAK_SANITIZER.name
    base = _base(results, lsan)
    time = Ratios.of(results, elapsed_s, base, "Time", show_seconds)
    memory = Ratios.of(results, peak_bytes, base, "Peak RSS", show_megabytes)
    large, small = (results.best(w, HPROF_CHECKING, figure("scan_s")) for w in (SCAN_10M, SCAN_1M))
    tenfold = 10 * CACHE_MISS_ALLOWANCE
    targets = [
        Target("mean time over lsan", time.mean(HPROF_CHECKING).over(time.mean(lsan)), 0.80),
        Target("mean peak RSS over lsan", memory.mean(HPROF_CHECKING).over(memory.mean(lsan)), 1),
        Target("one scan of ten times the heap", large.over(small), tenfold),
        Target("whole run with ten times the heap", _growth(results, HPROF_CHECKING), tenfold),
    ]
    return Report(targets, [_growth_table(results)], time, memory)


def _report_holders(results: Results) -> Report:
    def measured(name: str, workload: Workload = workloads.HOLDERS_10M) -> Value:
        return results.best(workload, HPROF, figure(name))

    growth = measured("holders_s").over(measured("holders_s", workloads.HOLDERS_1M))
    targets = [
        Target("seconds for 10 million blocks", measured("holders_s"), 3),
        Target("bytes for each block", measured("bytes_per_block"), 16),
        Target("seconds of pause for each GB", measured("pause_s_per_gb"), 0.05),
        Target("time for ten times the heap", growth, 10 * CACHE_MISS_ALLOWANCE),
    ]
    return Report(targets, [])


def _report_forks(results: Results) -> Report:
    costs = {
        name: results.best(workloads.POSTGRESQL, name, figure("connection_s"))
        for name in results.setups
    }
    glibc = costs.get(GLIBC.name, Value())
    rows = [
        [name, show(cost.over(Value(1e-3)), "{:.2f} ms"), show(cost.over(glibc), "{:.2f}")]
        for name, cost in costs.items()
    ]
    table = markdown("CPU time of a PostgreSQL connection", ["setup", "time", "over glibc"], rows)
    ratio = costs.get(HPROF_PROFILING, Value()).over(glibc)
    return Report([Target(f"a connection under {HPROF_PROFILING} over glibc", ratio, 1.3)], [table])


def _report_waste(results: Results) -> Report:
    base = _base(results, GLIBC.name)
    time = Ratios.of(results, cpu_s, base, "CPU time", show_seconds)
    memory = Ratios.of(results, peak_bytes, base, "Peak RSS", show_megabytes)
    return Report([], [], time, memory)


SUITES = {
    "allocators": Suite(
        [*workloads.TIMED, IDLE, COST_1M, COST_10M],
        lambda hprof: [Setup(HPROF, hprof), GLIBC, JEMALLOC, setups.MIMALLOC, setups.GPERFTOOLS],
        _report_allocators,
        time_limit_s=20,
    ),
    "footprint": Suite(
        workloads.SHAPES,
        lambda hprof: [Setup(HPROF, hprof), GLIBC, JEMALLOC],
        _report_footprint,
        time_limit_s=60,
        has_control=False,
    ),
    "profilers": Suite(
        workloads.REAL
        + workloads.timed("trees", "containers", "handoff", "inherit", "64-threads", "replace-64k"),
        lambda hprof: [
            *(Setup(HPROF, hprof), setups.hprof_profiling(hprof)),
            *(setups.hprof_profiling_without_scan(hprof), GLIBC),
            *(JEMALLOC, setups.JEMALLOC_PROFILING, setups.GPERFTOOLS, setups.GPERFTOOLS_PROFILING),
        ],
        _report_profilers,
        time_limit_s=20,
        in_turns=True,
    ),
    "long-runs": Suite(
        workloads.LONG,
        lambda hprof: [Setup(HPROF, hprof), setups.hprof_profiling_without_scan(hprof)],
        _report_long_runs,
        time_limit_s=30,
        in_turns=True,
    ),
    "python": Suite(
        workloads.PYTHON,
        lambda hprof: [
            setups.STOCK_PYTHON,
            *map(
                setups.counting_small_objects, (Setup(HPROF, hprof), setups.hprof_profiling(hprof))
            ),
            *setups.PYTHON_PROFILERS,
        ],
        _report_python,
        time_limit_s=40,
    ),
    "waste": Suite(
        workloads.timed("python3", "lua", "perl", "sqlite3", "clang++"),
        lambda hprof: [
            *(setups.hprof_heap(hprof, is_exact) for is_exact in (False, True)),
            *(setups.HEAPTRACK, GLIBC),
        ],
        _report_waste,
        time_limit_s=20,
        has_control=False,
    ),
    "forks": Suite(
        [workloads.POSTGRESQL],
        lambda hprof: [
            *(GLIBC, Setup(HPROF, hprof), setups.hprof_profiling(hprof)),
            setups.hprof_profiling_without_scan(hprof),
        ],
        _report_forks,
        time_limit_s=60,
    ),
    "holders": Suite(
        [workloads.HOLDERS_1M, workloads.HOLDERS_10M],
        lambda hprof: [Setup(HPROF, hprof)],
        _report_holders,
        time_limit_s=30,
        has_control=False,
    ),
    "leaks": Suite(
        [*workloads.timed("python3", "lua", "containers"), LIVE_1M, LIVE_10M, SCAN_1M, SCAN_10M],
        lambda hprof: [
            setups.hprof_checking(hprof),
            setups.LEAK_SANITIZER,
            Setup(HPROF, hprof),
            GLIBC,
        ],
        _report_leaks,
        time_limit_s=60,
    ),
}
