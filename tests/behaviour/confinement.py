"""Starts programs as systemd starts a hardened service."""

import functools
import shutil

import pytest
from support import LIBRARY, TOOL, build, run

# ProtectProc=invisible, ProcSubset=pid, NoExecPaths, PrivateUsers and CapabilityBoundingSet=.
PRIVATE_VIEW = [
    *("unshare", "--mount", "sh", "-ec"),
    """mount -t proc -o hidepid=invisible,subset=pid proc /proc
    mount --bind -o noexec "$0" "$0"
    exec unshare --map-root-user setpriv --bounding-set=-all --inh-caps=-all "$@"
    """,
    TOOL,
]


@functools.cache
def calls_in(name):
    """The system calls of one of systemd's sets."""
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd-analyze is not installed")
    listing = run("systemd-analyze", "syscall-filter", name)
    assert listing.returncode == 0, listing.stderr
    members = [line.strip() for line in listing.stdout.splitlines()[1:]]
    calls = {member for member in members if member and member[0] not in "#@"}
    return frozenset(calls.union(*(calls_in(member) for member in members if member[:1] == "@")))


@functools.cache
def launcher(unit):
    """The words before a command. A "hardened" unit has the filters of Debian's unit for redis,
    which allow less than SystemCallFilter=@system-service. "private" has its namespaces too."""
    calls = calls_in("@system-service") - calls_in("@privileged") - calls_in("@resources")
    words = [build("confined/confine.c", "-lseccomp"), ",".join(calls)]
    if unit == "hardened":
        return words
    if run(*PRIVATE_VIEW, "true").returncode != 0:
        pytest.skip("only root can make these namespaces")
    return [*PRIVATE_VIEW, *words]


def confined(unit, *command, **settings):
    """The whole command line. The library and its settings arrive only under the filter."""
    variables = [f"{key}={value}" for key, value in {"LD_PRELOAD": LIBRARY, **settings}.items()]
    return [str(word) for word in (*launcher(unit), "env", *variables, *command)]
