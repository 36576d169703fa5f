"""check_layers.py FILE...: checks that includes under src/ go one way, and start from src/."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

SOURCES = Path(__file__).resolve().parents[1] / "src"

# What each layer may include besides itself.
BELOW: dict[str, set[str]] = {
    "base": set(),
    "malloc": {"base"},
    "profile": {"base"},
    "sampler": {"base", "malloc", "profile"},
    "heapdump": {"base", "malloc", "profile", "sampler"},
    "api": {"base", "malloc", "profile", "sampler", "heapdump"},
    "report": {"base", "profile"},
}
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def problems(path: Path) -> Iterator[str]:
    layer = path.resolve().relative_to(SOURCES).parts[0]
    if layer not in BELOW:
        yield f"{path}: src/{layer} is not a layer; add it to scripts/check_layers.py"
        return
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), start=1):
        if not (match := INCLUDE.match(line)):
            continue
        header = Path(match[1])
        if ".." in header.parts or ('"' in match[0] and (path.parent / header).exists()):
            yield f"{path}:{number}: write the path of {header} from src/"
        elif (SOURCES / header).exists() and header.parts[0] not in BELOW[layer] | {layer}:
            yield f"{path}:{number}: {layer}/ may not include {header}"


def main() -> int:
    paths = [path for path in map(Path, sys.argv[1:]) if path.resolve().is_relative_to(SOURCES)]
    found = [problem for path in paths for problem in problems(path)]
    for problem in found:
        print(problem)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
