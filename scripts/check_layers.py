"""check_layers.py: checks that includes go down the layers, start from the top, and form no circle,
and that raw system calls stand only in base/os/ and base/arch/.

A module is a source file together with the header of the same name.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

# What each layer may include besides itself.
BELOW: dict[str, set[str]] = {
    "base": set(),
    "malloc": {"base"},
    "profile": {"base"},
    "sampler": {"base", "malloc", "profile"},
    "heapdump": {"base", "malloc", "profile", "sampler"},
    "process": {"base", "malloc", "profile", "sampler", "heapdump"},
    "override": {"base", "malloc", "profile", "sampler", "heapdump", "process"},
    "report": {"base", "profile"},
}
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')
SEAMS = (Path("base/os"), Path("base/arch"))
COMMENT_OR_LITERAL = re.compile(r"""/\*.*?\*/|//[^\n]*|(["'])(?:\\.|(?!\1)[^\\\n])*\1""", re.DOTALL)
# "long syscall(" is no call: the library stands in front of libc's function of that name.
RAW_CALL = re.compile(r"\b(?:OS_CALL\w*|arch_syscall|(?<!long )syscall)\s*\(")

Graph = dict[Path, set[Path]]


def check_file(root: Path, path: Path, graph: Graph) -> Iterator[str]:
    """Yields the file's wrong includes, and adds the others to the graph of modules."""
    layer = path.parts[0]
    for number, line in enumerate((root / path).read_text(encoding="utf-8").splitlines(), start=1):
        if not (match := INCLUDE.match(line)):
            continue
        header = Path(match[1])
        if ".." in header.parts or ('"' in match[0] and (root / path.parent / header).exists()):
            yield f"{path}:{number}: write the path of {header} from the top folder"
        elif (root / header).exists() and header.parts[0] not in BELOW[layer] | {layer}:
            yield f"{path}:{number}: {layer}/ may not include {header}"
        elif (root / header).exists() and header.with_suffix("") != path.with_suffix(""):
            graph[path.with_suffix("")].add(header.with_suffix(""))


def raw_calls(root: Path, path: Path) -> Iterator[str]:
    if any(path.is_relative_to(seam) for seam in SEAMS):
        return
    text = (root / path).read_text(encoding="utf-8")
    code = COMMENT_OR_LITERAL.sub(lambda match: "\n" * match[0].count("\n"), text)
    for number, line in enumerate(code.splitlines(), start=1):
        if RAW_CALL.search(line):
            yield f"{path}:{number}: a raw system call; use or add a wrapper in base/os/"


def circles(graph: Graph) -> Iterator[str]:
    finished: set[Path] = set()

    def visit(trail: list[Path]) -> Iterator[str]:
        for module in sorted(graph.get(trail[-1], ())):
            if module in trail:
                start = trail.index(module)
                yield "include circle: " + " > ".join(map(str, [*trail[start:], module]))
            elif module not in finished:
                yield from visit([*trail, module])
        finished.add(trail[-1])

    for module in sorted(graph):
        if module not in finished:
            yield from visit([module])


def problems(root: Path) -> Iterator[str]:
    graph: Graph = defaultdict(set)
    for layer in BELOW:
        for path in sorted((root / layer).rglob("*.[ch]")):
            # Installed headers name each other as their users do.
            if "include" not in path.relative_to(root).parts:
                yield from check_file(root, path.relative_to(root), graph)
                yield from raw_calls(root, path.relative_to(root))
    yield from circles(graph)


def main() -> int:
    found = list(problems(Path(__file__).resolve().parents[1]))
    for problem in found:
        print(problem)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
