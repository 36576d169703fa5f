"""The scripts that set a machine up and check the sources."""

import shutil
import sys

import pytest
from support import ROOT, run

# Nothing is installed but libc++, which cannot stand beside "rival".
MOCKS = {
    "dpkg-query": "exit 1",
    "apt-cache": 'test "$2" = unknown || echo "Candidate: 1.0"',
    "sudo": 'exec "$@"',
    "apt-get": """case "$*" in
        *--simulate*rival*) echo "Remv libc++-dev [1.0]" ;;
        *--simulate*) ;;
        *install*) echo "$*" >>installed ;;
    esac""",
}


def copy_script(name, folder):
    (folder / "scripts").mkdir()
    return shutil.copy(ROOT / "scripts" / name, folder / "scripts")


def install(folder, packages):
    script = copy_script("install-packages", folder)
    (folder / "scripts/packages").write_text(f"build  {packages}\nother  unwanted\n")
    for name, text in MOCKS.items():
        (folder / name).write_text(f"#!/bin/sh\n{text}\n")
        (folder / name).chmod(0o755)
    return run(script, "build", cwd=folder, PATH=f"{folder}:/usr/bin:/bin")


def test_set_up_does_without_optional_packages_that_would_remove_another(tmp_path):
    result = install(tmp_path, "needed rival? spare? unknown?")
    assert result.returncode == 0 and "without rival, which would remove: libc++" in result.stderr
    command = (tmp_path / "installed").read_text()
    assert command.endswith(" --no-remove --no-install-recommends needed spare\n")


def test_set_up_explains_a_conflict_and_changes_nothing(tmp_path):
    result = install(tmp_path, "needed rival")
    assert result.returncode == 1 and not (tmp_path / "installed").exists()
    assert result.stderr.startswith("rival is needed, but it would remove: libc++-dev\n")


SOUND_TREE = {
    "base/os/call.h": "long call(void) { return OS_CALL(SYS_getpid); }",
    "base/lock.h": '#include "base/os/call.h"',
    "malloc/heap.h": '#include "base/lock.h"\n/* Needs no\n syscall(2). */ char *s = "syscall(";',
    "malloc/page.h": '#include "malloc/heap.h"',
    "override/libc/calls.c": "long syscall(long number, ...)\n{\n}",
}


@pytest.mark.parametrize(
    "path, text, problem",
    [
        ("malloc/heap.c", '#include "malloc/heap.h"', ""),
        ("base/lock.c", '#include "malloc/heap.h"', "base/ may not include malloc/heap.h"),
        ("report/main.c", "#include <malloc/heap.h>", "report/ may not include malloc/heap.h"),
        ("malloc/page.c", '#include "heap.h"', "write the path of heap.h from the top"),
        ("malloc/page.c", '#include "../base/lock.h"', "from the top"),
        ("malloc/heap.c", '#include "malloc/page.h"', "malloc/heap > malloc/page > malloc/heap"),
        ("base/lock.c", "/*\n*/\n    OS_CALL(SYS_futex, 0);", "base/lock.c:3: a raw system call"),
        ("malloc/heap.c", "    return syscall (39);", "a raw system call"),
        ("sampler/timer.c", "#define PID arch_syscall(39)", "a raw system call"),
    ],
)
def test_the_layer_check_names_each_kind_of_fault(tmp_path, path, text, problem):
    for name, source in {**SOUND_TREE, path: text}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(source + "\n")
    result = run(sys.executable, copy_script("check_layers.py", tmp_path))
    faults = 1 if problem else 0
    assert (result.returncode, result.stdout.count("\n")) == (faults, faults), result.stdout
    assert problem in result.stdout and result.stderr == ""
