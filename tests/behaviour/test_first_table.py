"""What a table shows with no flags."""

import shutil

import pprof_file
import pytest
from made_profile import write
from support import EMULATOR, PROGRAMS, build, hprof, preloaded, run

native = pytest.mark.skipif(bool(EMULATOR), reason="needs the machine's own tool and timers")


def record(program, folder):
    preloaded(program, cwd=folder, HEAPPROFILE="heap", HEAP_PROFILE_SAMPLE_INTERVAL=1)
    return folder / "heap"


def flat_bytes(*arguments):
    text = hprof("--show_bytes", "--trim=false", *arguments).stdout
    rows = [line.split(None, 5) for line in text.split("cum%\n")[1].splitlines()]
    return {row[5].removesuffix(" (inline)"): int(row[0].rstrip("B")) for row in rows}


@pytest.fixture(scope="module", params=["with debug information", "with symbols alone"])
def heap(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wrappers")
    program = shutil.copy(build("report/wrappers.cc"), folder)
    if request.param == "with symbols alone":
        run("strip", "--strip-debug", program)
    return record(program, folder)


def test_allocations_are_charged_past_wrappers_and_no_further(heap):
    rows = flat_bytes(heap)
    assert (rows["load_index"], rows["load_names"], rows["new_node"]) == (100000, 20000, 6000)
    assert rows["make_vector"] == 50000 and "obtain" not in rows
    assert "Charged to callers: obtain; --all_frames" in hprof(heap).stdout


def test_start_up_frames_are_left_out(heap):
    names = [n for n in flat_bytes(heap) if n != "std::thread::_M_start_thread"]
    assert not [n for n in names if "start" in n or "clone" in n or "_M_run" in n]


def test_instances_of_a_template_stay_apart_and_patterns_take_the_short_name(heap):
    rows = flat_bytes("--focus=Pool::fill", heap)
    assert rows == {"Pool<Big>::fill": 90000, "Pool<Small>::fill": 40000, "main": 0}


def test_an_instances_name_from_the_table_works_in_patterns(heap):
    assert flat_bytes("--focus=Pool<Big>::fill", heap) == {"Pool<Big>::fill": 90000, "main": 0}
    listing = hprof("--show_bytes", "--list=Pool<Small>", heap).stdout
    assert "40000B (flat, cum)" in listing and "Big>::fill" not in listing


def test_an_installed_header_allocates_for_its_caller(tmp_path):
    heap = record(build("report/header-library.c"), tmp_path)
    assert flat_bytes("--sample_index=ALLOC_SPACE", heap)["main"] == 5000
    assert flat_bytes("--all_frames", heap)["box_grow"] == 5000


def record_built_with(folder, compiler, source, *flags):
    folder.mkdir(exist_ok=True)
    result = run(compiler, *flags, PROGRAMS / "report" / source, "-o", folder / "app")
    assert result.returncode == 0, result.stderr
    return record(folder / "app", folder)


@native
@pytest.mark.parametrize(
    "compiler, flag", [("g++", "-g"), ("g++", "-g1"), ("clang++", "-gline-tables-only")]
)
def test_only_real_libraries_and_allocators_are_passed_over(tmp_path, compiler, flag):
    heap = record_built_with(tmp_path, compiler, "lookalikes.cc", "-O2", flag)
    rows = flat_bytes("--alloc_space", heap)
    assert (rows["core::load"], rows["onReallocationEvent"]) == (1000, 2000)
    assert rows["fill_vector"] == 20000 and "dbMallocRaw" not in rows
    assert flag != "-g" or rows["test_realloc"] == 3000


@native
def test_a_new_lambda_elsewhere_is_no_change_in_a_comparison(tmp_path):
    before = record_built_with(tmp_path / "a", "clang++", "lookalikes.cc", "-g")
    after = record_built_with(
        tmp_path / "b", "clang++", "lookalikes.cc", "-g", "-DWITH_EARLIER_LAMBDA"
    )
    assert "render::" in hprof("--alloc_space", after).stdout
    result = hprof("--alloc_space", f"--base={before}", after)
    assert result.returncode == 0 and "render::" not in result.stdout


@native
def test_rust_allocations_go_to_the_programs_own_functions(tmp_path):
    heap = record_built_with(tmp_path, "rustc", "own_trait.rs", "-O", "-Cdebuginfo=1")
    rows = flat_bytes("--alloc_space", heap)
    assert rows["<alloc::string::String as own_trait::Encode>::encode"] == 30000
    assert rows["own_trait::make_map"] > 10000 * 16


def test_the_raw_view_and_exports_keep_every_frame(heap):
    rows = flat_bytes("--all_frames", heap)
    assert (rows["obtain"], rows["Pool::fill"], rows["_start"]) == (120000, 130000, 0)
    folded = hprof("--collapsed", heap).stdout
    assert ";main;load_index;obtain 100000" in folded and "_start;" in folded


def test_a_stripped_librarys_allocations_go_to_its_entry_point(tmp_path):
    library = build("report/stripped-library.c", "-shared", "-fPIC", "-s", name="libstripped.so")
    program = build("report/stripped-library.c", "-DPROGRAM", str(library))
    rows = flat_bytes(record(program, tmp_path))
    assert (rows["library_open"], rows["library_read"]) == (7000, 7000)


def test_listing_a_rebuilt_program_blames_the_rebuild(tmp_path):
    program = shutil.copy(build("report/wrappers.cc"), tmp_path)
    heap = record(program, tmp_path)
    shutil.copy(build("report/ends.c"), program)
    text = hprof("--list=load_index", heap).stdout
    assert "gone or rebuilt" in text and "-g" not in text


def test_advice_names_the_stripped_file_that_holds_the_values(tmp_path):
    settings = {"HEAPPROFILE": "heap", "HEAP_PROFILE_SAMPLE_INTERVAL": 1}
    preloaded("openssl", "rand", "1", cwd=tmp_path, **settings)
    advice = hprof(tmp_path / "heap").stderr
    assert "libcrypto.so" in advice and "is stripped" in advice and "bin/openssl" not in advice


def test_a_sum_keeps_the_parents_resident_line_and_warns_only_of_the_type_shown(tmp_path):
    types = ("inuse_space/bytes", "pinned_space/bytes")
    parent = write(tmp_path / "a", types, [("main", (9, 1))], resident="1024 1024 1024")
    child = write(tmp_path / "b", types[:1], [("main", (9,))])
    for files in (parent, child), (child, parent):
        text = hprof(*files).stdout
        assert "Resident: 3kB" in text and "Warning" not in text
        assert "Some files lack pinned_space" in hprof("--pinned_space", *files).stdout


def test_the_insides_of_async_are_left_out(tmp_path):
    rows = flat_bytes("--focus=load_task", record(build("report/async.cc"), tmp_path))
    assert rows == {"load_task": 5000}


@native
def test_every_list_of_leaks_keeps_instances_apart_and_ends_at_main(tmp_path):
    program = shutil.copy(build("report/leaking-instances.cc"), tmp_path)
    at_exit = preloaded(program, cwd=tmp_path, HEAPPROFILE="heap", HEAPCHECK="normal").stderr
    from_dump = hprof("--leaks", tmp_path / "heap").stdout
    merged = hprof("run", "--leaks", "--", program, cwd=tmp_path).stderr
    for text in at_exit, from_dump, merged:
        assert "400 bytes in 1 blocks, allocated at:\n    #0 Pool<400>::get " in text
        assert "90 bytes in 1 blocks, allocated at:\n    #0 Pool<90>::get " in text
        assert "#2" not in text
    assert "80 bytes in 4 blocks" in merged and "bytes each" not in merged


@native
@pytest.mark.parametrize("name, size", [("Pool::get", 490), ("Pool<90>::get", 90)])
def test_a_suppression_takes_a_template_or_one_instance(name, size, tmp_path):
    (tmp_path / "known").write_text(f"leak:{name}\n")
    settings = {"HEAPCHECK": "normal", "HEAP_CHECK_SUPPRESSIONS": tmp_path / "known"}
    result = preloaded(build("report/leaking-instances.cc"), **settings)
    assert f"suppressed {size} bytes" in result.stderr


@native
@pytest.mark.parametrize("heap", [{}, {"HEAPPROFILE": "heap"}])
@pytest.mark.parametrize("way, size", [("new", 32), ("malloc", 32), ("malloc", 100000)])
def test_time_in_the_allocator_is_not_its_callers_own(way, size, heap, tmp_path):
    settings = {"CPUPROFILE": "cpu", "CPUPROFILE_FREQUENCY": 1000, **heap}
    preloaded(build("stack/allocator_time.cc"), way, size, cwd=tmp_path, **settings)
    profile = pprof_file.read(tmp_path / "cpu")

    def time_under(*names):
        return profile.total("cpu", lambda sample: any(name in sample.names for name in names))

    allocating = time_under("operator new" if way == "new" else "malloc")
    freeing = time_under("free", "operator delete")
    assert allocating and freeing and allocating + freeing > time_under("churn") / 2


@native
@pytest.mark.parametrize("check, warns", [("", True), ("off", False)])
def test_a_cpu_profile_says_when_sites_add_to_mallocs_share(tmp_path, check, warns):
    program = build("cpu/only-allocates.c", "-O2", "-fno-builtin")
    preloaded(program, cwd=tmp_path, CPUPROFILE="cpu", HEAPPROFILE="heap", HEAPCHECK=check)
    assert ("finding a site" in hprof(tmp_path / "cpu").stdout) == warns
