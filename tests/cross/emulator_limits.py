"""A pytest plugin for scripts/test-aarch64: skips what qemu-user cannot run, and says why."""

import os

import pytest

NO_EXEC = "an emulated program cannot start another"
NO_THREAD_IN_CHILD = "qemu 7.2 aborts when a threaded program's child starts one"
NO_TOOL = "qemu refuses the clone that starts the tool, so frames have only symbols"

# By a part of the test's name.
LIMITS = {
    "close-all-fds-then-open-own": NO_EXEC,
    "every-ending-on-a-minimal-stack": NO_EXEC,
    "exec-from-a-thread": NO_EXEC,
    "raw-calls-reset-sigprof-and-exec": NO_EXEC,
    "exec-into-clean-environment": NO_EXEC,
    "exec-with-signals-held-back": NO_EXEC,
    "threads-in-a-bare-fork": NO_EXEC,
    "exit-while-threads-allocate": NO_EXEC,
    "vfork-spawn-and-popen": NO_EXEC,
    "test_dump_numbers_go_on_after_exec": NO_EXEC,
    "test_pipeline_with_sort": "runs the machine's own programs",
    "address-space-limit-1gib": "qemu ignores limits on address space",
    "filter-allows-only": "qemu refuses call filters",
    "signal-stack-used-in-turn": "under qemu, a joined thread still looks alive for a moment",
    "sees-only-its-own-signal-state": "counts threads, and qemu has one of its own",
    "fork-while-threads-allocate": NO_THREAD_IN_CHILD,
    "raw-clone-beside-busy-threads": NO_THREAD_IN_CHILD,
    "threads-work-while-a-clone": "the child may inherit a held lock of qemu's own, and hang",
    "main-ends-": "qemu 7.2 crashes on /proc/self/cmdline once the main thread has ended",
    "first_line_states[empty-array.cc": NO_TOOL,
    "own_mappings_count_on_request": "qemu does not say which pages are resident",
    "test_direct_leaks_come_first": NO_TOOL,
}

if os.environ["QEMU_PAGESIZE"] != "4096":
    for case in ("mmap-arena.c", "guard-region.c", "suspended-fiber.c", "test_dynamic_tls"):
        LIMITS[case] = "qemu omits mappings of part of a large page from /proc/self/maps"


def pytest_collection_modifyitems(items):
    for item in items:
        for part, reason in LIMITS.items():
            if part in item.name:
                item.add_marker(pytest.mark.skip(reason=reason))
