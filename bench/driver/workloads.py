"""What gets run. In a command, {build}, {programs} and {scale} are filled in."""

from dataclasses import dataclass, field, replace

REDIS_SOCKET = "redis.sock"


@dataclass(frozen=True)
class Workload:
    name: str
    command: tuple[str, ...]
    variables: dict[str, str] = field(default_factory=dict)
    # Starts that make up one run, for a program too short to time once.
    repeats: int = 1
    # A server is driven by redis-benchmark, and its time is its CPU time: it waits for its client.
    is_redis: bool = False
    # It prints measurements of its own as JSON, in place of a checksum.
    prints_figures: bool = False
    max_runs: int | None = None
    # Multiplies the work, on top of --scale.
    scale: float = 1

    @property
    def is_real(self) -> bool:
        """Whether it is other people's program, and not one that was written to be measured."""
        return not self.command[0].startswith("{build}")


def _own(program: str, *arguments: int | str) -> tuple[str, ...]:
    return (f"{{build}}/bench/{program}", *map(str, arguments))


STARTUP = Workload("startup", _own("trivial"), repeats=300)

TIMED = [
    Workload("batches", _own("batches", 1)),
    Workload("batches-2-threads", _own("batches", 2)),
    Workload("replace-cached", _own("replace", 1, 2000, 512, 40_000_000)),
    Workload("replace-skewed", _own("skewed")),
    Workload("replace-million", _own("replace", 1, 1_000_000, 256, 2_500_000)),
    Workload("replace-64k", _own("replace", 2, 2000, 65536, 6_000_000)),
    Workload("handoff", _own("handoff")),
    Workload("inherit", _own("inherit")),
    Workload("64-threads", _own("crowd")),
    Workload("trees", _own("trees")),
    Workload("containers", _own("containers")),
    Workload("realloc", _own("grow")),
    Workload("realloc-steps", _own("grow_steps")),
    Workload("columns", _own("columns")),
    Workload("large", _own("large")),
    Workload("phases", _own("phases")),
    Workload("false-sharing", _own("false_sharing")),
    STARTUP,
    Workload(
        "python3",
        ("/usr/bin/python3", "-S", "{programs}/records.py"),
        {"PYTHONMALLOC": "malloc", "PYTHONHASHSEED": "1"},
    ),
    Workload("lua", ("lua5.4", "{programs}/objects.lua")),
    Workload("perl", ("perl", "{programs}/logs.pl"), {"PERL_HASH_SEED": "1"}),
    Workload(
        "sqlite3",
        # The pragma comes first because it drops the parameters.
        ("sqlite3", "-bail", "-init", "/dev/null", ":memory:", "PRAGMA temp_store = MEMORY")
        + (".parameter set @scale {scale}", '.read "{programs}/orders.sql"'),
    ),
    Workload(
        "clang++",
        ("clang++", "-std=c++17", "-O1", "-DSCALE={scale}", "-S", "-o-", "{programs}/templates.cc"),
    ),
    Workload(
        "redis",
        ("redis-server", "--port", "0", "--unixsocket", REDIS_SOCKET, "--save", ""),
        is_redis=True,
    ),
]

REAL = [workload for workload in TIMED if workload.is_real]

# The real programs again, with work for five seconds or more.
_LONG_SCALES = {"python3": 12, "lua": 16, "perl": 17, "sqlite3": 9, "clang++": 30, "redis": 16}
LONG = [replace(workload, scale=_LONG_SCALES[workload.name]) for workload in REAL]


# For the python3 in PATH, which must have numpy, pandas, memray and py-spy.
_STEADY_PYTHON = {"PYTHONHASHSEED": "1", "OPENBLAS_NUM_THREADS": "1"}
PYTHON = [
    Workload("records", ("python3", "{programs}/records.py"), _STEADY_PYTHON, scale=6),
    Workload("pandas", ("python3", "{programs}/../../examples/sales.py"), _STEADY_PYTHON),
]


def _shape(name: str, program: tuple[str, ...] = _own("footprint")) -> Workload:
    return Workload(name, (*program, name), prints_figures=True, max_runs=1)


_IN_PYTHON = ("/usr/bin/python3", "-S", "{programs}/footprint.py")
SHAPES = [
    *map(_shape, ("idle-threads", "idle-threads-trimmed", "passing-threads")),
    *map(_shape, ("barely-used-buffers", "sparse-tables", "fiber-stacks", "refilled-then-idle")),
    *map(_shape, ("array-after-small-blocks", "survivors-trimmed", "drifting-sizes")),
    _shape("python-threads", _IN_PYTHON),
    _shape("redis-flushed", _IN_PYTHON),
]

POSTGRESQL = Workload(
    "postgresql",
    ("/usr/bin/python3", "-S", "{programs}/connections.py"),
    prints_figures=True,
    max_runs=3,
)

IDLE = Workload("idle", _own("idle"), prints_figures=True, max_runs=1)
COST_1M = Workload("cost-1m", _own("operation_cost", 1_000_000), prints_figures=True, max_runs=3)
COST_10M = Workload("cost-10m", _own("operation_cost", 10_000_000), prints_figures=True, max_runs=3)
LIVE_1M = Workload("live-1m", _own("live_heap", 1_000_000))
LIVE_10M = Workload("live-10m", _own("live_heap", 10_000_000))
SCAN_1M = Workload("scan-1m", _own("live_heap", 1_000_000, 1), prints_figures=True, max_runs=3)
SCAN_10M = Workload("scan-10m", _own("live_heap", 10_000_000, 1), prints_figures=True, max_runs=3)


def timed(*names: str) -> list[Workload]:
    by_name = {workload.name: workload for workload in TIMED}
    return [by_name[name] for name in names]


HOLDERS_1M = Workload("holders-1m", _own("holders", 1_000_000), prints_figures=True, max_runs=3)
HOLDERS_10M = Workload("holders-10m", _own("holders", 10_000_000), prints_figures=True, max_runs=3)
