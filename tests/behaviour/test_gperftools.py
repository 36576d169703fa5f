"""hprof, installed and then moved, in the place of gperftools."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import pprof_file
import pytest
from support import BUILD, CC, CXX, EMULATOR, LIBRARY, PROGRAMS, ROOT, build, preloaded, run

pytestmark = pytest.mark.skipif(bool(EMULATOR), reason="needs native gperftools and programs")

SOURCES = PROGRAMS / "compat"
SONAMES = {
    "profiler": 0,
    "tcmalloc": 4,
    "tcmalloc_and_profiler": 4,
    "tcmalloc_debug": 4,
    "tcmalloc_minimal": 4,
    "tcmalloc_minimal_debug": 4,
}
INTERPOSED = ["malloc", "free", "_Znwm", "sigaction", "execve", "exit"]
CLIENT_FLAGS = ["-std=c++17", "-O1", "-pthread", "-Wall", "-Werror", "-Wno-use-after-free"]


def output_of(*command, **options):
    result = run(*command, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    output_of("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", folder / "stage")
    options = json.loads(output_of("meson", "introspect", "--buildoptions", BUILD))
    (configured,) = (option["value"] for option in options if option["name"] == "prefix")
    return (folder / "stage" / configured.lstrip("/")).rename(folder / "moved prefix")


@pytest.fixture(scope="module")
def compat(prefix):
    return prefix / "lib/hprof/compat"


def flags_of(module, folder):
    query = ["pkg-config", "--cflags", "--libs", module]
    return shlex.split(output_of(*query, PKG_CONFIG_PATH=folder / "pkgconfig"))


def compile_to(output, source, *flags):
    output_of(CXX if source.endswith(".cc") else CC, SOURCES / source, "-o", output, *flags)
    return output


def needed(path):
    return re.findall(r"\(NEEDED\).*\[(.*)\]", output_of("readelf", "-d", path))


def assert_served_by_hprof(prefix, program, **options):
    owners = output_of(program, *INTERPOSED, **options).splitlines()
    assert owners == [str((prefix / "lib/libhprof.so").resolve())] * len(INTERPOSED)


@pytest.fixture(scope="module", params=["gperftools' headers", "hprof's headers"])
def client(request, prefix, compat, tmp_path_factory):
    """Runs one part of client.cc."""
    if request.param == "gperftools' headers":
        flags, loader = ["-ltcmalloc", "-lprofiler"], {"LD_LIBRARY_PATH": compat}
    else:
        flags, loader = flags_of("hprof", prefix / "lib"), {}
    output = tmp_path_factory.mktemp("client") / "client"
    program = compile_to(output, "client.cc", *CLIENT_FLAGS, *flags)
    return lambda part, **options: run(program, part, **loader, **options)


@pytest.mark.parametrize(
    "part",
    ["allocation", "exhaustion", "figures", "controls", "layout", "subclass", "hooks", "stacks"],
)
def test_client_gets_true_answers(client, part):
    result = client(part)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("part", ["hooks", "stacks", "exhaustion", "promised_sizes"])
def test_client_works_while_profiled(client, part, tmp_path):
    result = client(part, cwd=tmp_path, HEAPPROFILE="heap", CPUPROFILE="cpu")
    assert result.returncode == 0, result.stderr


def test_preloading_over_gperftools_gives_hprofs_figures():
    program = build("compat/client.cc", *CLIENT_FLAGS, "-ltcmalloc", "-lprofiler")
    for part in ["allocation", "figures", "hooks"]:
        result = preloaded(program, part, timeout=30)
        assert (result.returncode, result.stderr) == (0, "")


def test_preloading_over_gperftools_keeps_its_profilers_off(tmp_path):
    program = build("compat/client.cc", *CLIENT_FLAGS, "-ltcmalloc", "-lprofiler")
    settings = dict(CPUPROFILE="cpu", HEAPPROFILE="heap", HEAPCHECK="normal")
    result = preloaded(program, "stacks", cwd=tmp_path, **settings)
    assert result.returncode == 0 and result.stderr.count("PROFILE:") == 1, result.stderr
    assert "no leaks found" in result.stderr
    assert "alloc_space" in pprof_file.read(tmp_path / "heap.0001.heap").sample_types
    assert pprof_file.read(tmp_path / "cpu").sample_types[-1] == "cpu"


def test_heap_sample_is_appended_to_the_string(client):
    result = client("samples", TCMALLOC_SAMPLE_PARAMETER=524288)
    assert (result.returncode, result.stderr) == (0, "")


def test_strings_of_the_older_abi_work_too(prefix, tmp_path):
    flags = [*CLIENT_FLAGS, "-O0", "-D_GLIBCXX_USE_CXX11_ABI=0", *flags_of("hprof", prefix / "lib")]
    program = compile_to(tmp_path / "client", "client.cc", *flags)
    output_of(program, "samples", TCMALLOC_SAMPLE_PARAMETER=524288)
    output_of(program, "subclass")


def test_cpu_profiler_starts_repeatedly_and_obeys_the_filter(client, tmp_path):
    result = client("cpu", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["first.prof", "second.prof"]
    first, second = (pprof_file.read(tmp_path / f"{name}.prof") for name in ("first", "second"))
    assert first.cum("first_burner") > 0 and first.cum("second_burner") == 0
    assert second.cum("second_burner") > 0 and second.cum("first_burner") == 0


def test_heap_profiler_starts_repeatedly_and_dumps_only_on_request(client, tmp_path):
    result = client("heap", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    held = {
        path.name: pprof_file.read(path).flat("hold_blocks", "inuse_space")
        for path in tmp_path.iterdir()
    }
    assert held == {"first.0001.heap": 50000, "second.0001.heap": 60000}


@pytest.mark.parametrize(
    "settings, answers",
    [
        ({}, "1 0 0 1"),
        ({"HEAPCHECK": "local"}, "0 304 4 1"),
        ({"HEAPCHECK": "normal"}, "0 304 4 0"),
    ],
)
def test_checker_counts_the_leaks_of_its_scope(client, settings, answers):
    result = client("checker", **settings)
    assert (result.returncode, result.stdout) == (0, answers + "\n"), result.stderr


def test_cleanups_run_before_the_check_at_exit(client):
    result = client("cleaner", HEAPCHECK="normal")
    assert result.returncode == 0 and "no leaks found" in result.stderr, result.stderr


@pytest.mark.parametrize("names", [*SONAMES, " ".join(SONAMES)])
def test_any_soname_puts_hprof_ahead_of_libc(prefix, compat, names, tmp_path):
    libraries = [f"-l{name}" for name in names.split()]
    program = compile_to(tmp_path / "owner", "owner.c", "-Wl,--no-as-needed", *libraries)
    assert {f"lib{name}.so.{SONAMES[name]}" for name in names.split()} <= set(needed(program))
    assert_served_by_hprof(prefix, program, LD_LIBRARY_PATH=compat)
    loaded = output_of(program, LD_LIBRARY_PATH=compat, LD_TRACE_LOADED_OBJECTS=1)
    assert len(re.findall(r"lib(?:tcmalloc|profiler|hprof)\S* =>", loaded)) == 1


def test_preloading_an_unversioned_name_works(prefix, compat):
    loader = {"LD_LIBRARY_PATH": compat, "LD_PRELOAD": "libtcmalloc.so"}
    assert_served_by_hprof(prefix, build("compat/owner.c"), **loader)


def test_linking_with_unchanged_flags_works(prefix, compat, tmp_path):
    flags = [f"-L{compat}", "-ltcmalloc_minimal", "-lprofiler"]
    program = compile_to(tmp_path / "owner", "owner.c", *flags)
    assert needed(program) == ["libhprof.so.0", "libc.so.6"]
    assert_served_by_hprof(prefix, program, LD_LIBRARY_PATH=compat)


@pytest.mark.parametrize("module", ["hprof", "libtcmalloc", "libprofiler"])
def test_pkg_config_keeps_the_library_and_no_other(prefix, compat, module, tmp_path):
    flags = flags_of(module, prefix / "lib" if module == "hprof" else compat)
    program = tmp_path / "empty"
    link = [CC, "-xc", "-", "-o", program, "-Wl,--as-needed", *flags, "-lm"]
    output_of(*link, stdin="#include <hprof.h>\nint main(void) { return 0; }")
    assert needed(program) == ["libhprof.so.0", "libc.so.6"]
    output_of(program, cwd=tmp_path, HEAPPROFILE="heap")
    assert (tmp_path / "heap.0001.heap").exists()


def test_malloc_may_be_defined_by_way_of_tc_malloc(prefix, tmp_path):
    output_of(compile_to(tmp_path / "wrapper", "wrapper.c", *flags_of("hprof", prefix / "lib")))


@pytest.mark.parametrize("earlier", [[], ["libstdc++.so.6"]])
def test_a_plugin_may_bring_the_sonames_in(compat, earlier, tmp_path):
    plugin = build("compat/plugin.cc", "-shared", "-fPIC", "-ltcmalloc", "-lprofiler")
    output_of(build("compat/host.c"), *earlier, plugin, cwd=tmp_path, LD_LIBRARY_PATH=compat)
    assert pprof_file.read(tmp_path / "plugin.prof").cum("plugin_main") > 0


@pytest.mark.parametrize("name", ["pprof", "google-pprof"])
def test_the_tool_answers_to_gperftools_names(compat, name, tmp_path):
    program = build("compat/owner.c")
    assert preloaded(program, cwd=tmp_path, CPUPROFILE="cpu.prof").returncode == 0
    assert "main" in output_of(compat / name, "--text", program, tmp_path / "cpu.prof")


def test_the_leak_report_finds_the_tool_from_a_soname(compat):
    flags = ["-Wl,--no-as-needed", "-ltcmalloc"]
    program = build("leaks/plain-sizes.c", *flags, name="plain-sizes-tcmalloc")
    result = run(program, LD_LIBRARY_PATH=compat, HEAPCHECK="normal")
    assert result.returncode == 1 and re.search(r"plain-sizes\.c:\d+", result.stderr)


@pytest.mark.parametrize(
    "compiler, language, headers",
    [
        (CC, ["-xc", "-std=c89"], "profiler heap-profiler tcmalloc nallocx *_c"),
        (CXX, ["-xc++", "-std=c++98"], "*"),
        ("clang++", ["-xc++", "-std=c++20"], "*"),
    ],
)
def test_each_header_compiles_alone(prefix, compiler, language, headers):
    folder = prefix / "include/hprof/google"
    paths = [path for name in headers.split() for path in folder.glob(f"{name}.h")]
    assert len(paths) >= 6
    output_of(
        compiler, *language, "-Wall", "-Wextra", "-Wundef", "-Werror", "-fsyntax-only", *paths
    )


def test_swipl_reports_true_figures(compat):
    goal = """
        malloc_property('generic.current_allocated_bytes'(Before)),
        forall(between(1, 100, N), (format(atom(A), '~*c~d', [100000, 0'x, N]), assertz(a(A)))),
        malloc_property('generic.current_allocated_bytes'(After)),
        Grown is After - Before, writeln(Grown),
        forall(malloc_property(P), (P =.. [Name, Value], format('~w ~d~n', [Name, Value]))),
        read_file_to_string('/proc/self/maps', Maps, []), sub_string(Maps, _, _, _, libhprof)"""
    output = output_of("swipl", "-q", "-g", goal, "-t", "halt", LD_LIBRARY_PATH=compat)
    grown, *lines = output.splitlines()
    figures = {name: int(value) for name, value in map(str.split, lines)}
    assert 10_000_000 <= int(grown) < 13_000_000
    assert len(figures) == 9
    assert int(grown) < figures["generic.current_allocated_bytes"] < figures["generic.heap_size"]


def test_mpsolve_finds_the_same_roots_and_is_profiled(compat, tmp_path):
    command = ["mpsolve", "-j1", "-Ga", "-o30", "-p", "x^20-3*x+1"]
    roots = output_of(*command, cwd=tmp_path, LD_LIBRARY_PATH=compat, HEAPPROFILE="heap")
    assert roots == output_of(*command) and len(roots.splitlines()) == 20
    assert pprof_file.read(tmp_path / "heap.0001.heap").total("alloc_objects") > 100


def test_the_library_needs_only_libc():
    assert {name for name in needed(LIBRARY) if not name.startswith("ld-linux")} == {"libc.so.6"}


def test_exports_are_the_pinned_ones():
    """After a deliberate change: scripts/list-exports > tests/behaviour/exports.txt"""
    pinned = Path(__file__).with_name("exports.txt").read_text().split()
    assert subprocess.check_output([ROOT / "scripts/list-exports"], text=True).split() == pinned


def test_cmake_finds_the_library_and_the_tool(prefix, tmp_path):
    (tmp_path / "app.c").write_text("#include <hprof.h>\nint main(void) { return 0; }\n")
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.13)\nproject(app C)\nenable_testing()\n"
        "find_package(hprof 0.1 REQUIRED)\nadd_executable(app app.c)\n"
        "target_link_options(app PRIVATE LINKER:--as-needed)\n"
        "target_link_libraries(app PRIVATE hprof::hprof)\n"
        "add_test(NAME leaks COMMAND hprof::tool run --leaks -- $<TARGET_FILE:app>)\n"
    )
    output_of("cmake", "-S", tmp_path, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    output_of("cmake", "--build", tmp_path)
    assert "no leaks found" in run(tmp_path / "app", HEAPCHECK="normal").stderr
    assert "checked 1 process of app" in output_of("ctest", "-V", cwd=tmp_path)


def test_nallocx_promises_no_more_than_another_allocator_that_is_linked():
    source = "compat/other-nallocx.c"
    library = build(source, "-DLIBRARY", "-shared", "-fPIC", name="other-nallocx.so")
    after_libc = build(source, "-Wl,--no-as-needed", "-lc", library, name="nallocx-after-libc")
    for program in build(source, library), after_libc:
        assert preloaded(program).stdout == "1 100\n"
