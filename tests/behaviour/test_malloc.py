"""The allocator: against a shadow model, out of memory, and what it gives back."""

import signal

import pprof_file
import pytest
from support import BUILD, EMULATOR, LIBRARY, build, preloaded, run

STRESS = BUILD / "tests" / "stress"
native_only = pytest.mark.skipif(bool(EMULATOR), reason="needs the real kernel's memory manager")


@pytest.mark.parametrize("seed", [1, 2])
def test_random_use_keeps_contents_alignment_and_invariants(seed):
    result = run(*EMULATOR, STRESS / "shadow-checked", seed, 4, 40000)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"HEAPCHECK": "normal"},
        {"HEAPPROFILE": "heap", "HEAP_PROFILE_SAMPLE_INTERVAL": "4k"},
    ],
    ids=["plain", "every-block-sampled", "some-blocks-sampled"],
)
def test_random_use_holds_under_the_library(settings, tmp_path):
    result = preloaded(build("malloc/shadow.c"), 3, 3, 30000, cwd=tmp_path, **settings)
    assert result.returncode == 0, result.stderr
    assert ("hprof: no leaks found" in result.stderr) == bool(settings)


@native_only
def test_thread_sanitizer_sees_no_race():
    # Older sanitizer runtimes cannot cope with a recent kernel's address randomisation.
    result = run("setarch", "-R", STRESS / "shadow-tsan", 4, 3, 15000)
    assert (result.returncode, result.stderr) == (0, "")


@native_only
@pytest.mark.parametrize("spare_kib", [0, 300, 3000, 5000, 70000, 150000])
def test_running_out_of_memory_gives_null_and_enomem(spare_kib):
    result = preloaded(build("malloc/out-of-memory.c", "-Wno-use-after-free"), spare_kib)
    assert (result.returncode, result.stdout) == (0, "")


@native_only
@pytest.mark.parametrize("thread", ["owner", "sleeper", "ended"])
def test_a_freed_heap_goes_back_to_the_kernel(thread):
    result = preloaded(build("malloc/gives-memory-back.c"), thread)
    # The retention budget starts at under a tenth of this heap.
    assert int(result.stdout) <= 20


@native_only
@pytest.mark.parametrize(
    "shape",
    [
        "16 4096 own shuffled",
        "16 1024 swapped shuffled",
        "16 4096 staggered ordered",
        "1000000 8000000 staggered ordered",
    ],
)
def test_sleeping_threads_keep_at_most_a_tenth_of_what_they_freed(shape):
    result = preloaded(build("malloc/goes-idle.c"), *shape.split())
    assert int(result.stdout) <= 51


@native_only
@pytest.mark.parametrize("pattern", ["threads", "shrunk"])
def test_survivors_do_not_each_pin_a_page(pattern):
    result = preloaded(build("malloc/survivors.c"), pattern)
    assert int(result.stdout) <= 32


@native_only
@pytest.mark.parametrize("use", ["grow", "mixed", "mmap"])
def test_most_of_a_limited_address_space_can_be_used(use):
    result = preloaded(build("malloc/limited-address-space.c"), use)
    assert (result.returncode, result.stdout) == (0, "")


def test_a_guard_page_does_not_outlive_its_huge_block():
    result = preloaded(build("malloc/protected-block.c"))
    assert (result.returncode, result.stdout) == (0, "")


@native_only
@pytest.mark.parametrize(
    "function, runtimes",
    [
        ("ask_too_much", "static"),
        ("ask_too_much", "shared static"),
        ("use_everything", "shared"),
        ("use_everything", "static"),
    ],
)
def test_new_fails_through_the_runtime_of_its_plugin(function, runtimes):
    flags = {"shared": [], "static": ["-static-libstdc++"]}
    plugins = [
        build("malloc/new-in-plugin.cc", "-shared", "-fPIC", *flags[runtime], name=f"{runtime}.so")
        for runtime in runtimes.split()
    ]
    result = preloaded(build("malloc/call-plugins.c"), function, *plugins)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


@native_only
def test_new_throws_in_a_program_linked_with_a_static_runtime():
    flags = ("-DPROGRAM", "-static-libstdc++", LIBRARY, f"-Wl,-rpath,{BUILD}")
    result = run(build("malloc/new-in-plugin.cc", *flags, name="static-runtime"))
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


@pytest.mark.parametrize("fault, words", [("double", "freed twice"), ("invalid", "did not return")])
def test_a_bad_free_stops_the_program_and_names_the_next_step(fault, words):
    result = preloaded(build("malloc/bad-free.c"), fault)
    assert result.returncode == -signal.SIGABRT
    assert words in result.stderr and "HEAPCHECK=normal" in result.stderr


def test_a_handler_may_fork_at_any_instruction_of_malloc():
    assert preloaded(build("malloc/forks-in-handler.c")).returncode == 0


def run_deep_plugin(binding, settings):
    plugin = build("malloc/deep-plugin.c", "-shared", "-fPIC", name="deep-plugin.so")
    host = build("malloc/deep-host.c", "-rdynamic", "-Wl,--enable-new-dtags,-rpath,$ORIGIN")
    return preloaded(host, plugin.name, binding, **settings)


@pytest.mark.parametrize("binding", ["lazy", "now"])
@pytest.mark.parametrize("settings", [{}, {"HEAPCHECK": "normal"}])
def test_a_plugin_with_deep_bindings_shares_the_programs_heap(binding, settings):
    result = run_deep_plugin(binding, settings)
    assert (result.returncode, result.stdout) == (bool(settings), "the plugin's\n"), result.stderr
    assert result.stderr.endswith("hprof: leaked 1234 bytes in 1 blocks\n") == bool(settings)


def test_the_wall_clock_does_not_interrupt_a_plugin_with_deep_bindings(tmp_path):
    settings = {"CPUPROFILE": tmp_path / "wall", "CPUPROFILE_REALTIME": 1}
    assert run_deep_plugin("now", settings).stdout == "the plugin's\n"


@native_only
def test_a_thread_of_a_plugin_with_deep_bindings_is_sampled(tmp_path):
    run_deep_plugin("now", {"CPUPROFILE": tmp_path / "cpu"})
    assert pprof_file.read(tmp_path / "cpu").cum("work_and_lose") > 100e6
