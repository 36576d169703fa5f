"""Names, inlined frames and lines, against llvm-symbolizer; finding files; missing names."""

import lzma
import os
import re
import shutil
import subprocess
from pathlib import Path

import address_profile
import pytest
from address_profile import LOAD_ADDRESS, build_id, code_addresses
from support import PROGRAMS, hprof, run

SOURCES = PROGRAMS / "symbols"
C_SOURCES = [SOURCES / "plain.c", SOURCES / "other.c"]
SAMPLES_EACH = 10_000  # Enough for the tool to have no doubts of its own.
RAW_NAMES = "--symbolize=demangle=none"
FRAME = re.compile(r"(?:0x)?([0-9a-f]{12,16}) (.*?)(?: (/.*?)(?::(\d+))?)?")


def tool(*command, cwd=None):
    subprocess.run(command, check=True, cwd=cwd)


def compile_to(binary, compiler, *flags):
    """Compiles, then links, so that .dwo files are kept whatever the compiler."""
    binary.parent.mkdir(parents=True, exist_ok=True)
    sources = [SOURCES / "scopes.cc"] if compiler.endswith("++") else C_SOURCES
    common = [compiler, "-O2", "-g", "-Wno-unused-command-line-argument"]
    tool(*common, *flags, "-c", *sources, cwd=binary.parent)
    objects = [source.stem + ".o" for source in sources]
    tool(*common, "-Wl,--build-id", *flags, *objects, "-o", binary, cwd=binary.parent)
    return binary


class Case:
    """A profile with samples all over a binary's functions."""

    def __init__(self, binary, stores_symbols=False, keep=lambda symbol: True, path=None):
        self.binary = binary
        self.code = {at: place for at, place in code_addresses(binary).items() if keep(place[1])}
        samples = [
            ([(0, offset, symbol if stores_symbols else None)], [SAMPLES_EACH])
            for offset, (_, symbol) in self.code.items()
        ]
        modules = [(path or binary, build_id(binary))]
        self.profile = address_profile.write(binary.parent / "profile", samples, modules=modules)
        self.expected = self._ask_llvm()
        listing = run("nm", "--defined-only", binary).stdout.splitlines()
        self.symbol_starts = {name: start for start, _, name in map(str.split, listing)}

    def _ask_llvm(self):
        addresses = "".join(f"{address:#x}\n" for address, _ in self.code.values())
        output = run("llvm-symbolizer", "--no-demangle", "-e", self.binary, stdin=addresses).stdout
        answers = {}
        for offset, block in zip(self.code, output.strip().split("\n\n"), strict=True):
            lines = block.split("\n")
            places = [place.rsplit(":", 2) for place in lines[1::2]]
            answers[offset] = [
                (name, os.path.normpath(file) if int(line) else "", int(line))
                for name, (file, line, _) in zip(lines[::2], places)
            ]
        return answers

    def frames(self, *arguments, **settings):
        """Returns (function, file, line) for each frame of each offset, and stderr."""
        self.profile.touch()  # As after a copy, when the times of files prove nothing.
        result = hprof("--collapsed", "--addresses", *arguments, self.profile, **settings)
        assert result.returncode == 0, result.stderr
        answers = {}
        for stack in result.stdout.splitlines():
            found = [FRAME.fullmatch(frame) for frame in stack.rsplit(" ", 1)[0].split(";")]
            answers[int(found[0][1], 16) - LOAD_ADDRESS] = [
                (frame[2], os.path.normpath(frame[3]) if frame[4] else "", int(frame[4] or 0))
                for frame in reversed(found)
            ]
        return answers, result.stderr

    def names(self, *arguments, **settings):
        answers, stderr = self.frames(*arguments, **settings)
        return {name for frames in answers.values() for name, _, _ in frames}, stderr

    def assert_agrees_with_llvm(self, *arguments, **settings):
        answers, stderr = self.frames(RAW_NAMES, *arguments, **settings)
        assert stderr == ""
        starts = self.symbol_starts
        assert any(len(frames) > 1 for frames in self.expected.values())
        for offset, expected in self.expected.items():
            frames = answers[offset]
            assert [frame[1:] for frame in frames] == [frame[1:] for frame in expected], offset
            # Without a linkage name, llvm-symbolizer leaves out the scope.
            for (name, _, _), (bare, _, _) in zip(frames[:-1], expected):
                assert name == bare or name.endswith("::" + bare)
            assert starts[frames[-1][0]] == starts[expected[-1][0]], "not even an alias"


@pytest.fixture
def binary(tmp_path):
    return compile_to(tmp_path / "bin é" / "app", "gcc")


def move_debug_information(binary, destination):
    destination.parent.mkdir(parents=True, exist_ok=True)
    tool("objcopy", "--only-keep-debug", "--compress-debug-sections", binary, destination)
    tool("strip", binary)
    return destination


def build_id_path(root, binary):
    identity = build_id(binary)
    return root / "usr/lib/debug/.build-id" / identity[:2] / f"{identity[2:]}.debug"


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize(
    "flags",
    [
        "-gdwarf-5 -gz",
        "-gdwarf-4 -fno-pie -no-pie",
        "-gdwarf-3 -O0",
        "-gdwarf-5 -gdwarf64 -fPIC -shared",
        "-flto",
    ],
)
def test_c_frames_agree_with_llvm_symbolizer(tmp_path, compiler, flags):
    Case(compile_to(tmp_path / "app", compiler, *flags.split())).assert_agrees_with_llvm()


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_cxx_frames_agree_with_llvm_symbolizer_under_lto(tmp_path, compiler):
    Case(compile_to(tmp_path / "app", compiler, "-flto")).assert_agrees_with_llvm()


@pytest.mark.parametrize(
    "compiler, version",
    [("gcc", "-gdwarf-4"), ("clang", "-gdwarf-5"), ("g++", "-gdwarf-5"), ("clang++", "-gdwarf-4")],
)
def test_split_dwarf_gives_the_frames_of_the_same_code_unsplit(tmp_path, compiler, version):
    # llvm-symbolizer 14 itself loses inlined frames in split DWARF.
    whole = Case(compile_to(tmp_path / "a" / "app", compiler, version))
    whole.assert_agrees_with_llvm()
    split = Case(compile_to(tmp_path / "b" / "app", compiler, version, "-gsplit-dwarf"))
    assert split.code == whole.code and any(split.binary.parent.glob("*.dwo"))
    split.expected = whole.expected
    split.assert_agrees_with_llvm()


@pytest.mark.parametrize("mangling", [[], ["-Csymbol-mangling-version=v0"]])
def test_rust_frames_agree_with_llvm_symbolizer_and_are_demangled(tmp_path, mangling):
    tool("rustc", "-g", "-O", *mangling, SOURCES / "traits.rs", "-o", tmp_path / "app")
    case = Case(tmp_path / "app", keep=lambda symbol: "6traits" in symbol or "price" in symbol)
    case.assert_agrees_with_llvm()
    assert case.names()[0] >= {
        "traits::main",
        "traits::shop::with_tax",
        "<traits::shop::Cart as traits::shop::Priced>::price",
    }


@pytest.mark.parametrize("method", ["zlib-gnu", "zstd"])
def test_other_kinds_of_compressed_sections_are_read(binary, method):
    case = Case(binary)
    if method not in run("objcopy", "--help").stdout:
        pytest.skip(f"this objcopy has no {method}")
    tool("objcopy", f"--compress-debug-sections={method}", binary)
    case.assert_agrees_with_llvm()


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_code_that_the_linker_discarded_names_nothing(tmp_path, compiler):
    flags = ["-ffunction-sections", "-Wl,--gc-sections", "-DWITH_UNUSED_CODE"]
    answers, _ = Case(compile_to(tmp_path / "app", compiler, *flags)).frames()
    discarded = (SOURCES / "plain.c").read_text().splitlines().index("void never_called(void)") + 3
    assert ("plain.c", discarded) not in {
        (Path(file).name, line) for frames in answers.values() for _, file, line in frames
    }
    assert [("_start", "", 0)] in answers.values()


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_a_cxx_function_has_one_name_whether_inlined_or_a_symbol(tmp_path, compiler):
    inlined = Case(compile_to(tmp_path / "a" / "app", compiler))
    separate = Case(compile_to(tmp_path / "b" / "app", compiler, "-DPLACEMENT=noinline", "-g0"))
    from_dwarf, from_symbols = (
        {name for name in case.names()[0] if name.startswith("shop")}
        for case in (inlined, separate)
    )
    assert from_dwarf == from_symbols
    assert from_dwarf > {
        "shop::file_local",
        "shop::(anonymous namespace)::Hidden::method",
        "shop::(anonymous namespace)::Hidden::operator<<",
        "shop::(anonymous namespace)::generic",
        "shop::Cart::operator()",
        "shop::checkout::Local::run",
    }
    assert len([name for name in from_dwarf if re.search(r"checkout::.*::operator", name)]) == 2


def test_clones_keep_their_name_when_the_binary_is_gone(binary):
    case = Case(binary, stores_symbols=True)
    assert any("hidden_worker." in symbol for _, symbol in case.code.values())
    before, _ = case.names("--noinlines")
    binary.unlink()
    after, stderr = case.names()
    assert after == before >= {"hidden_worker", "exported", "main"}
    assert stderr.count("\n") == 1 and f"{binary} is missing" in stderr


@pytest.mark.parametrize("folder", [".", ".debug"])
@pytest.mark.parametrize("identity", ["sha1", "none"])
def test_a_debug_file_is_found_by_its_link(tmp_path, folder, identity):
    case = Case(compile_to(tmp_path / "app", "gcc", f"-Wl,--build-id={identity}"))
    debug = move_debug_information(case.binary, tmp_path / folder / "app.dbg")
    tool("objcopy", f"--add-gnu-debuglink={debug}", case.binary)
    case.assert_agrees_with_llvm()

    other = compile_to(tmp_path / "other" / "app", "gcc", "-O1", f"-Wl,--build-id={identity}")
    move_debug_information(other, debug)
    assert case.names()[0] == {"[app]"}


def test_a_debug_file_is_found_by_build_id_even_without_its_binary(tmp_path, binary):
    case = Case(binary)
    move_debug_information(binary, build_id_path(tmp_path / "root", binary))
    case.assert_agrees_with_llvm(f"--lib_prefix={tmp_path}/root")
    binary.unlink()
    case.assert_agrees_with_llvm(f"--lib_prefix={tmp_path}/root")


def test_a_supplementary_file_gives_no_wrong_names_and_a_notice(tmp_path):
    case = Case(compile_to(tmp_path / "app", "g++", "-gdwarf-4"))
    names, _ = case.names()
    shutil.copy(case.binary, tmp_path / "twin")
    tool("dwz", "--dwarf-5", "-m", "shared.debug", "app", "twin", cwd=tmp_path)
    left, stderr = case.names()
    assert "main" in left and left < names and "without --dwarf-5" in stderr


def test_what_dwz_shares_is_read_and_missed(tmp_path):
    case = Case(compile_to(tmp_path / "app", "g++", "-gdwarf-4"))
    names, _ = case.names()
    shutil.copy(case.binary, tmp_path / "twin")
    tool("dwz", "-m", "shared.debug", "app", "twin", cwd=tmp_path)
    case.assert_agrees_with_llvm()
    assert case.names()[0] == names
    (tmp_path / "shared.debug").unlink()
    assert "needs shared.debug" in case.names()[1]


@pytest.mark.parametrize("compression", ["zlib", "none"])
def test_dwo_files_are_found_beside_a_binary_that_has_moved(tmp_path, compression):
    case = Case(compile_to(tmp_path / "old" / "app", "gcc", "-gsplit-dwarf", f"-gz={compression}"))
    expected, _ = case.frames()
    (tmp_path / "old").rename(tmp_path / "new")
    case.profile = tmp_path / "new" / "profile"
    assert any(len(frames) > 1 for frames in expected.values())
    assert case.frames(tmp_path / "new" / "app") == (expected, "")


def test_a_missing_dwo_file_is_named_and_symbols_remain(tmp_path):
    case = Case(compile_to(tmp_path / "app", "gcc", "-gsplit-dwarf"))
    (tmp_path / "plain.dwo").unlink()
    names, stderr = case.names()
    assert "hidden_worker" in names and "plain.dwo" in stderr


def test_split_dwarf_that_libdw_cannot_read_is_not_called_missing(tmp_path):
    case = Case(compile_to(tmp_path / "app", "clang", "-gsplit-dwarf=single"))
    assert "put that file back" not in case.names()[1]


def test_a_moved_binary_is_found_as_program_in_a_folder_or_in_a_sysroot(tmp_path, binary):
    case = Case(binary, path="/no/such/folder/app")
    case.assert_agrees_with_llvm(binary)
    case.assert_agrees_with_llvm(PPROF_BINARY_PATH=f"/nowhere:{binary.parent}")
    (tmp_path / "root/no/such/folder").mkdir(parents=True)
    shutil.copy(binary, tmp_path / "root/no/such/folder")
    case.assert_agrees_with_llvm(f"--lib_prefix=/nowhere,{tmp_path}/root")


@pytest.mark.parametrize("identity", ["sha1", "none"])
def test_a_rebuilt_binary_is_not_used(tmp_path, identity):
    flag = f"-Wl,--build-id={identity}"
    case = Case(compile_to(tmp_path / "app", "gcc", flag), stores_symbols=True)
    compile_to(case.binary, "gcc", flag, "-O0")
    answers, stderr = case.frames(RAW_NAMES)
    assert answers == {at: [(symbol, "", 0)] for at, (_, symbol) in case.code.items()}
    assert stderr.count("\n") == 1 and f"{case.binary} does not match" in stderr


@pytest.mark.parametrize("stores_symbols, words", [(True, "does not match"), (False, "is newer")])
def test_a_rebuilt_binary_without_a_build_id_gets_one_line(tmp_path, stores_symbols, words):
    case = Case(compile_to(tmp_path / "app", "gcc", "-Wl,--build-id=none"), stores_symbols)
    os.utime(case.profile, (1e9, 1e9))
    compile_to(case.binary, "gcc", "-Wl,--build-id=none", "-O0")
    stderr = hprof(f"--base={case.profile}", case.profile).stderr
    assert stderr.count("\n") == 1 and f"{case.binary} {words}" in stderr


def test_a_pattern_cannot_match_what_only_one_side_of_a_comparison_shows(binary):
    case = Case(binary, stores_symbols=True)
    inlined = case.names()[0] - case.names("--noinlines")[0]
    gone = binary.parent / "gone"
    gone.write_bytes(case.profile.read_bytes().replace(build_id(binary).encode(), b"0" * 40))
    for pattern in ("|".join(f"^{name}$" for name in inlined), r"plain\.c"):
        result = hprof(f"--diff_base={gone}", f"--focus={pattern}", "--threshold=0", case.profile)
        assert inlined and "Change: 0, from 0 to 0" in result.stdout, result.stderr


def test_stripped_code_is_not_given_the_nearest_export(tmp_path):
    case = Case(compile_to(tmp_path / "libx.so", "gcc", "-fPIC", "-shared"))
    tool("strip", case.binary)
    answers, stderr = case.frames()
    for offset, (_, symbol) in case.code.items():
        assert answers[offset][0][0] == (
            "[libx.so]" if "hidden" in symbol else symbol.split(".")[0]
        )
    assert stderr.count("\n") == 1 and f"{case.binary} is stripped" in stderr


@pytest.mark.parametrize("fault", ["are stripped", "are missing", "do not match"])
def test_many_files_with_one_fault_take_one_line_that_names_the_weightiest(tmp_path, fault):
    library = compile_to(tmp_path / "libx.so", "gcc", "-fPIC", "-shared")
    hidden = next(at for at, (_, name) in code_addresses(library).items() if "hidden" in name)
    identity = "abcdef" if fault == "do not match" else build_id(library)
    tool("strip", library)
    modules = [(tmp_path / f"lib{number}.so", identity) for number in range(9)]
    for path, _ in modules if fault != "are missing" else []:
        shutil.copy(library, path)
    # Number 8 is never the leaf, as a library that allocates through another is not.
    samples = [([(n, hidden, None), (8, hidden, None)], [SAMPLES_EACH * n]) for n in range(1, 8)]
    stderr = hprof(address_profile.write(tmp_path / "profile", samples, modules)).stderr
    assert stderr.count("\n") == 1 and "--lib_prefix" in stderr
    assert f"lib8.so, lib7.so, lib6.so, lib5.so and 4 more {fault}" in stderr


def strip_as_fedora_does(binary, change=lambda packed: packed):
    """Keeps the functions that are not exported in .gnu_debugdata."""
    mini = binary.parent / "mini"
    exports = run("nm", "-D", "--defined-only", "--format=just-symbols", binary).stdout.split()
    tool("objcopy", "--only-keep-debug", binary, mini)
    tool("objcopy", "--strip-debug", *(f"--strip-symbol={name}" for name in exports), mini)
    # Enough for the tool's buffer to grow.
    mini.write_bytes(change(lzma.compress(mini.read_bytes() + bytes(300_000))))
    tool("strip", binary)
    tool("objcopy", f"--add-section=.gnu_debugdata={mini}", binary)


def test_minidebuginfo_names_what_is_not_exported(tmp_path):
    case = Case(compile_to(tmp_path / "libx.so", "gcc", "-fPIC", "-shared"))
    strip_as_fedora_does(case.binary)
    answers, stderr = case.frames(RAW_NAMES)
    assert answers == {at: [(symbol, "", 0)] for at, (_, symbol) in case.code.items()}
    assert "hidden_worker" in case.names()[0] and stderr == ""


def test_minidebuginfo_that_is_cut_short_leaves_the_exports(tmp_path):
    case = Case(compile_to(tmp_path / "libx.so", "gcc", "-fPIC", "-shared"))
    strip_as_fedora_does(case.binary, lambda packed: packed[: len(packed) // 2])
    names, stderr = case.names()
    assert "[libx.so]" in names and len(names) > 1 and "is stripped" in stderr


def test_a_few_unnamed_frames_of_system_libraries_are_not_mentioned(tmp_path):
    modules = [("/app", ""), ("/usr/lib/libgone.so", "abcdef"), ("[vdso]", "")]
    samples = [([(2, 16, None), (1, 16, None), (1, 32, "known")], [SAMPLES_EACH])]
    result = hprof("--collapsed", address_profile.write(tmp_path / "p", samples, modules=modules))
    assert "known;[libgone.so]" in result.stdout and result.stderr == ""


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda path: path.symlink_to("/dev/zero")])
def test_a_mapping_that_is_no_regular_file_is_not_read(binary, make):
    case = Case(binary)
    binary.unlink()
    make(binary)
    names, stderr = case.names(timeout=30)
    assert names == {"[app]"} and str(binary) in stderr


@pytest.mark.parametrize("compression, start", [("zlib", 40), ("none", 0)])
def test_a_damaged_section_is_mentioned_and_leaves_the_symbols(tmp_path, compression, start):
    case = Case(compile_to(tmp_path / "app", "gcc", f"-gz={compression}"))
    sections = run("readelf", "-SW", case.binary).stdout
    with case.binary.open("r+b") as file:
        file.seek(int(re.search(r"\.debug_info +\w+ +\w+ (\w+)", sections)[1], 16) + start)
        file.write(bytes(40))
    names, stderr = case.names()
    assert "hidden_worker" in names and "damaged" in stderr
