"""What gets compared: a preloaded library and its variables."""

import subprocess
from dataclasses import dataclass, field, replace
from pathlib import Path


class BenchError(Exception):
    """A problem that the user can fix; its text says how."""


@dataclass(frozen=True)
class Setup:
    name: str
    # A path, or a file name that the compiler's search path finds.
    library: str
    variables: dict[str, str] = field(default_factory=dict)
    # Proof that a profiler or checker is on: files that the probe leaves, and text that it prints.
    writes: tuple[str, ...] = ()
    prints: str = ""
    good_statuses: tuple[int, ...] = (0,)
    # It is no allocator, and only watches libc's.
    wraps_libc: bool = False
    # Stands in for the command `python3`.
    python: tuple[str, ...] = ("python3",)

    def path(self) -> Path:
        found = self.library
        if "/" not in found:
            query = ["gcc", f"-print-file-name={found}"]
            found = subprocess.check_output(query, text=True).strip()
        if not Path(found).is_file():
            raise BenchError(f"{self.name}: there is no library {self.library}")
        return Path(found).resolve()


# Even libc is preloaded, because Debian's redis-server is linked with jemalloc.
GLIBC = Setup("glibc", "libc.so.6")
JEMALLOC = Setup("jemalloc", "libjemalloc.so.2")
MIMALLOC = Setup("mimalloc", "libmimalloc.so.2")
GPERFTOOLS = Setup("gperftools", "libtcmalloc_minimal.so.4")

_BOTH_PROFILERS = {"HEAPPROFILE": "heap", "CPUPROFILE": "cpu.prof"}
_BOTH_PROFILES = ("heap*.heap", "cpu.prof")

JEMALLOC_PROFILING = Setup(
    "jemalloc+heap",
    JEMALLOC.library,
    {"MALLOC_CONF": "prof:true,prof_final:true,prof_prefix:heap"},
    writes=("heap*.heap",),
)
GPERFTOOLS_PROFILING = Setup(
    "gperftools+both", "libtcmalloc_and_profiler.so.4", _BOTH_PROFILERS, writes=_BOTH_PROFILES
)
# Only its recording: the heaptrack command also interprets and compresses, in other processes.
HEAPTRACK = Setup(
    "heaptrack",
    "/usr/lib/heaptrack/libheaptrack_preload.so",
    {"DUMP_HEAPTRACK_OUTPUT": "trace"},
    writes=("trace",),
    wraps_libc=True,
)
LEAK_SANITIZER = Setup("lsan", "liblsan.so.0", prints="LeakSanitizer", good_statuses=(0, 23))

STOCK_PYTHON = Setup("stock", GLIBC.library)
_MEMRAY = ("python3", "-m", "memray", "run", "--quiet", "--output=heap.bin")
# py-spy talks on the program's standard output, and may fail to reap a child that has ended.
_PY_SPY = 'py-spy record --nonblocking -o cpu.svg -- python3 "$@" | grep -v -e ^py-spy -e ^$'
PYTHON_PROFILERS = [
    Setup("memray", GLIBC.library, python=_MEMRAY),
    Setup("memray+small", GLIBC.library, python=(*_MEMRAY, "--trace-python-allocators")),
    Setup("py-spy", GLIBC.library, python=("sh", "-c", f"{_PY_SPY} && test -s cpu.svg", "sh")),
]

HPROF = "hprof"
HPROF_PROFILING = "hprof+both"
HPROF_NO_SCAN = "hprof+unchecked"
HPROF_CHECKING = "hprof+check"
CONTROL = "control"
# An earlier libhprof.so, if it is given by this name.
RELEASE = "release"


def hprof_profiling(library: str) -> Setup:
    """As the README has it: every leak is named, and the scan runs at exit."""
    return Setup(HPROF_PROFILING, library, _BOTH_PROFILERS, _BOTH_PROFILES, prints="hprof: leaked")


def hprof_profiling_without_scan(library: str) -> Setup:
    variables = {**_BOTH_PROFILERS, "HEAPCHECK": "off"}
    return Setup(HPROF_NO_SCAN, library, variables, writes=_BOTH_PROFILES)


def hprof_heap(library: str, is_exact: bool) -> Setup:
    variables = {"HEAPPROFILE": "heap"}
    if is_exact:
        variables["HEAP_PROFILE_SAMPLE_INTERVAL"] = "1"
    return Setup("hprof+exact" if is_exact else "hprof+heap", library, variables, ("heap*.heap",))


def hprof_checking(library: str) -> Setup:
    variables = {"HEAPCHECK": "normal"}
    return Setup(HPROF_CHECKING, library, variables, prints="hprof: leaked", good_statuses=(0, 1))


def counting_small_objects(setup: Setup) -> Setup:
    return replace(setup, variables={**setup.variables, "PYTHONMALLOC": "malloc"})
