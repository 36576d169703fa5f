#!/usr/bin/env python3
"""Times hprof and google/pprof, in turns, on a profile of distinct addresses in one binary.

Both print every function with its inlined frames. pprof's memory is its own peak plus that of the
llvm-symbolizer that it keeps running.
"""

import argparse
import os
import random
import re
import shutil
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LOAD_ADDRESS = 0x555500000000
PERIOD_US = 10_000
POLL_S = 0.005
KIB = 1024


@dataclass
class Run:
    wall_s: float
    peak_kib: int
    functions: int
    used_llvm: bool


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def write_profile(path: Path, binary: Path, count: int) -> None:
    """Writes gperftools' CPU format, which both tools read, with one frame in each sample."""
    layout = output_of("readelf", "-hSW", binary)
    text = re.search(r" \.text +\w+ +(\w+) (\w+) (\w+)", layout)
    if not text:
        sys.exit(f"{binary} has no .text section")
    start, offset, size = (int(number, 16) for number in text.groups())
    if size < count:
        sys.exit(f"{binary} has fewer than {count} bytes of code")
    if re.search(r"Type: +DYN", layout):
        start += LOAD_ADDRESS
    words = [0, 3, 0, PERIOD_US, 0]
    for address in random.Random(1).sample(range(start, start + size), count):
        words += [1, 1, address]
    words += [0, 1, 0]
    page = os.sysconf("SC_PAGESIZE")
    end = (start + size + page - 1) // page * page
    mapping = f"{start - start % page:x}-{end:x} r-xp {offset - offset % page:08x} 00:00 0 {binary}"
    path.write_bytes(struct.pack(f"={len(words)}Q", *words) + f"{mapping}\n".encode())


def stage(binary: Path, root: Path, folder: Path) -> Path:
    """Puts the binary in a folder with its debug file, where both tools find it by its link."""
    staged = Path(shutil.copy(binary, folder))
    identity = re.search(r"Build ID: (\w\w)(\w+)", output_of("readelf", "-n", binary))
    if identity:
        debug = root / f"usr/lib/debug/.build-id/{identity[1]}/{identity[2]}.debug"
        if debug.exists():
            (folder / debug.name).symlink_to(debug.resolve())
    return staged


def note_peaks(pid: int, peaks_kib: dict[tuple[int, str], int]) -> None:
    """Records the peak memory of a process and its descendants, by ID and name."""
    try:
        status = Path(f"/proc/{pid}/status").read_text()
        children = " ".join(
            path.read_text() for path in Path(f"/proc/{pid}").glob("task/*/children")
        )
    except OSError:
        return  # It has just ended.
    found = re.search(r"Name:\s+(\S+).*VmHWM:\s+(\d+)", status, re.DOTALL)
    if found:
        peaks_kib[pid, found[1]] = int(found[2])
    for child in children.split():
        note_peaks(int(child), peaks_kib)


def measure(command: list[str], folder: Path) -> Run:
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "LC_ALL": "C"}
    peaks_kib: dict[tuple[int, str], int] = {}
    report, errors = folder / "report", folder / "errors"
    with report.open("w") as stdout, errors.open("w") as stderr:
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=stdout, stderr=stderr, env=environment)
        while process.poll() is None:
            note_peaks(process.pid, peaks_kib)
            time.sleep(POLL_S)
        wall_s = time.perf_counter() - started
    if process.returncode != 0:
        sys.exit(f"{command[0]} failed:\n{errors.read_text()}")
    text = report.read_text(errors="replace")
    if "inline)" not in text:
        sys.exit(f"{command[0]} found no inlined frames; is the debug package there?")
    own_kib = max((kib for (pid, _), kib in peaks_kib.items() if pid == process.pid), default=0)
    llvm_kib = sum(kib for (_, name), kib in peaks_kib.items() if name.startswith("llvm-symbol"))
    functions = len(re.findall(r"% .*% .*% ", text))
    return Run(wall_s, own_kib + llvm_kib, functions, llvm_kib > 0)


def print_results(runs: dict[str, list[Run]]) -> None:
    print("| Tool | Median time | Range | Peak memory | Functions |\n|---|---|---|---|---|")
    medians = {}
    for name, each in runs.items():
        times = [run.wall_s for run in each]
        medians[name] = statistics.median(times)
        print(
            f"| {name} | {medians[name]:.2f} s | {min(times):.2f} to {max(times):.2f} s "
            f"| {max(run.peak_kib for run in each) / KIB:.0f} MiB | {each[0].functions} |"
        )
    print(f"\npprof takes {medians['pprof'] / medians['hprof']:.1f} times as long.")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="such as /usr/bin/python3.11d")
    parser.add_argument("--root", type=Path, default=Path("/"), help="holds usr/lib/debug")
    parser.add_argument("--hprof", type=Path, default=ROOT / "build/hprof")
    parser.add_argument("--pprof", default="pprof", help="google/pprof; not the one in `go tool`")
    parser.add_argument("--addresses", type=int, default=20_000)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    for path in (arguments.binary, arguments.hprof):
        if not path.is_file():
            parser.error(f"{path} is not a file")
    for name in (arguments.pprof, "llvm-symbolizer", "readelf"):
        if not shutil.which(name):
            parser.error(f"{name} is not installed")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    tools = {"hprof": str(arguments.hprof), "pprof": arguments.pprof}
    runs: dict[str, list[Run]] = {name: [] for name in tools}
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        binary, profile = stage(arguments.binary, arguments.root, folder), folder / "profile"
        write_profile(profile, binary, arguments.addresses)
        flags = ["--text", "--nodefraction=0", "--nodecount=1000000", str(binary), str(profile)]
        for _ in range(arguments.rounds):
            for name, tool in tools.items():
                runs[name].append(measure([tool, *flags], folder))
    if not all(run.used_llvm for run in runs["pprof"]):
        sys.exit("this pprof does not run llvm-symbolizer")
    print_results(runs)


if __name__ == "__main__":
    main()
