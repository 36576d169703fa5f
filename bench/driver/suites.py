"""The suites: what each one runs, and the tables and targets that it reports."""

from collections.abc import Callable
from dataclasses import dataclass, field

from . import setups, workloads
from .results import Results, Value, cpu_s, elapsed_s, figure, peak_bytes
from .setups import CONTROL, GLIBC, HPROF, HPROF_CHECKING, HPROF_PROFILING, JEMALLOC, Setup
from .tables import BYTES_PER_MB, Ratios, Target, lowest, markdown
from .tables import show, show_megabytes, show_seconds
from .workloads import COST_1M, COST_10M, IDLE, LIVE_1M, LIVE_10M, SCAN_1M, SCAN_10M, STARTUP
from .workloads import Workload

OPERATIONS = ("allocate", "replace", "free")
WORKLOAD_TIME_LIMIT = 1.10
# What "flat" and "about ten times" allow for the cache misses of a heap ten times the size.
CACHE_MISS_ALLOWANCE = 1.25
# The profilers' worst case: it asks for hundreds of gigabytes a second, and touches little of it.
BIG_BLOCKS = "replace-64k"


@dataclass
class Report:
    time: Ratios
    memory: Ratios
    targets: list[Target]
    sections: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Suite:
    workloads: list[Workload]
    # Takes the path of libhprof.so. The first setup is repeated as the control.
    setups: Callable[[str], list[Setup]]
    report: Callable[[Results], Report]
    time_limit_s: int
    in_turns: bool = False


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


def _time_targets(time: Ratios, peers: list[str]) -> list[Target]:
    best_mean = lowest(time.mean(peer) for peer in peers)
    best_peer = next((peer for peer in peers if time.mean(peer) == best_mean), "none")
    description = f"mean time over the best single peer ({best_peer})"
    targets = [Target(description, time.mean(HPROF).over(best_mean), 0.90)]
    each = [
        Target(f"time of {name} over its best peer", ratio, WORKLOAD_TIME_LIMIT)
        for name, ratio in time.columns.get(HPROF, {}).items()
    ]
    each.sort(key=lambda target: -target.measured.number)
    return targets + ([target for target in each if target.verdict() != "met"] or each[:1])


def _report_allocators(results: Results) -> Report:
    peers = [name for name in results.setups if name not in (HPROF, CONTROL, GLIBC.name)]
    time = Ratios.of(results, elapsed_s, peers or [HPROF], "Time", show_seconds)
    memory = Ratios.of(results, peak_bytes, peers or [HPROF], "Peak RSS", show_megabytes)
    over_jemalloc = memory.mean(HPROF).over(memory.mean(JEMALLOC.name))
    targets = [
        *(_time_targets(time, peers) if peers else []),
        Target("mean peak RSS over jemalloc", over_jemalloc, 1),
        Target("trivial program's MB over glibc", _trivial_growth_mb(results, HPROF), 1),
        Target("share resident when idle", _idle_share(results, HPROF), 0.10),
    ]
    for operation in OPERATIONS:
        large, small = (_cost_ns(results, HPROF, w, operation) for w in (COST_10M, COST_1M))
        description = f"cost to {operation} at 10 million blocks over 1 million"
        targets.append(Target(description, large.over(small), CACHE_MISS_ALLOWANCE))
    return Report(time, memory, targets, _footprint_and_scale(results))


def _report_profilers(results: Results) -> Report:
    base = _base(results, HPROF)
    time = Ratios.of_pairs(results, cpu_s, base[0], "CPU time", show_seconds)
    memory = Ratios.of(results, peak_bytes, base, "Peak RSS", show_megabytes)
    pairs = [
        (HPROF_PROFILING, HPROF),
        (setups.JEMALLOC_PROFILING.name, JEMALLOC.name),
        (setups.GPERFTOOLS_PROFILING.name, setups.GPERFTOOLS.name),
    ]
    rows = [
        [on, *(show(time.mean(on).over(time.mean(name)), "{:.3f}") for name in (off, GLIBC.name))]
        for on, off in pairs
        if on in results.setups
    ]
    header = ["profiler", "over its allocator alone", "over glibc"]
    on, off, glibc = (time.mean(name, BIG_BLOCKS) for name in (HPROF_PROFILING, HPROF, GLIBC.name))
    targets = [
        Target(f"mean CPU time, profilers on over off, without {BIG_BLOCKS}", on.over(off), 1.02),
        Target(f"mean CPU time, profilers on over glibc, without {BIG_BLOCKS}", on.over(glibc), 1),
    ]
    return Report(time, memory, targets, [markdown("Mean CPU time of profiling", header, rows)])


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
    return Report(time, memory, targets, [_growth_table(results)])


SUITES = {
    "allocators": Suite(
        [*workloads.TIMED, IDLE, COST_1M, COST_10M],
        lambda hprof: [Setup(HPROF, hprof), GLIBC, JEMALLOC, setups.MIMALLOC, setups.GPERFTOOLS],
        _report_allocators,
        time_limit_s=20,
    ),
    "profilers": Suite(
        workloads.timed("python3", "lua", "perl", "sqlite3", "clang++", "redis")
        + workloads.timed("trees", "containers", "handoff", "inherit", "64-threads", BIG_BLOCKS),
        lambda hprof: [
            *(Setup(HPROF, hprof), setups.hprof_profiling(hprof), GLIBC),
            *(JEMALLOC, setups.JEMALLOC_PROFILING, setups.GPERFTOOLS, setups.GPERFTOOLS_PROFILING),
        ],
        _report_profilers,
        time_limit_s=20,
        in_turns=True,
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
