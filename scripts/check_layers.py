"""check_layers.py: checks that includes go down the layers, start from the top, and form no circle.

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
    yield from circles(graph)


def main() -> int:
    found = list(problems(Path(__file__).resolve().parents[1]))
    for problem in found:
        print(problem)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
