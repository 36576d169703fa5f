"""Writes pprof files whose every value a test chooses, and reads the tool's tables."""

import gzip
import re

CPU = ("samples/count", "cpu/nanoseconds")
HEAP = ("alloc_objects/count", "alloc_space/bytes", "inuse_objects/count", "inuse_space/bytes")
TICK = 10_000_000
MB = 1 << 20
UNITS = {"": 1, "B": 1, "kB": 1 << 10, "MB": MB, "GB": 1 << 30}
UNITS |= {"ns": 1, "us": 10**3, "ms": 10**6, "s": 10**9}


def varint(value):
    value %= 1 << 64
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def message(*values):
    """Fields 1, 2, 3... A list repeats its field."""
    repeated = [value if isinstance(value, list) else [value] for value in values]
    return b"".join(field(n, value) for n, each in enumerate(repeated, 1) for value in each)


def encode(types, samples, period, facts, time_ns=0, duration_ns=0):
    """A sample is (stack, values, labels?). Stacks are root first; "a+b" is b inlined into a."""
    strings, functions, locations = {"": 0}, {}, {}

    def text(string):
        return strings.setdefault(string, len(strings))

    def sample(stack, values, labels=None):
        frames = stack.split(";") if isinstance(stack, str) else stack
        ids = [locations.setdefault(frame, len(locations) + 1) for frame in reversed(frames)]
        tags = [
            message(text(key), text(value))
            if isinstance(value, str)
            else message(text(key), 0, value)
            for key, value in (labels or {}).items()
        ]
        return message(ids, list(values), tags)

    def line(name):
        return message(functions.setdefault(name, len(functions) + 1), 10)

    def value_type(name):
        return message(*map(text, name.split("/")))

    body = message(
        [value_type(name) for name in types],
        [sample(*entry) for entry in samples],
        [],
        [
            message(number, 0, 0, [line(name) for name in reversed(frame.split("+"))])
            for frame, number in locations.items()
        ],
        [message(number, text(name), 0, text("app.c")) for name, number in functions.items()],
    )
    body += field(9, time_ns) + field(10, duration_ns) + field(12, period)
    body += field(11, value_type("cpu/nanoseconds" if types == CPU else "space/bytes"))
    body += b"".join(field(13, text(f"#hprof {key}={value}")) for key, value in facts.items())
    if "inuse_space/bytes" in types:
        body += field(14, text("alloc_space" if facts.get("reason") == "exit" else "inuse_space"))
    return body + b"".join(field(6, string.encode(errors="surrogateescape")) for string in strings)


def write(path, types, samples, /, period=1, time_ns=0, duration_ns=0, **facts):
    path.write_bytes(gzip.compress(encode(types, samples, period, facts, time_ns, duration_ns)))
    return path


def write_cpu(path, ticks_by_stack, **facts):
    samples = [(stack, (ticks, ticks * TICK)) for stack, ticks in ticks_by_stack.items()]
    return write(path, CPU, samples, TICK, **facts)


def write_heap(path, bytes_by_stack, period=1, **facts):
    """Blocks are of 1 KiB, and half of what was allocated is in use."""
    samples = [
        (stack, (size // 512, 2 * size, size // 1024, size))
        for stack, size in bytes_by_stack.items()
    ]
    return write(path, HEAP, samples, period, **facts)


def amount(text):
    number, unit = re.fullmatch(r"([-+]?[\d.]+)(\w*)", text).groups()
    return float(number) * UNITS[unit]


def rows(report):
    """From a table in pprof's columns: {name: (flat, cum)}, in order."""
    found = re.findall(r"^ *(\S+) +\S+% +\S+% +(\S+) +\S+%  (.*)$", report, re.MULTILINE)
    return {name: (amount(flat), amount(cum)) for flat, cum, name in found if flat != "flat"}


def flats(report):
    return {name: flat for name, (flat, _) in rows(report).items() if flat}
