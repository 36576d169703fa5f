"""Writes pprof files whose frames are places in binaries, and finds such places."""

import re
import subprocess

from made_profile import field, message, varint

LOAD_ADDRESS = 0x7F0000000000


def _packed(numbers):
    return b"".join(map(varint, numbers))


def write(path, samples, modules):
    """A sample is (frames, counts), leaf first. A frame is (module number, file offset, stored
    symbol or None). A module is (path, build ID)."""
    strings, locations, parts = {"": 0}, {}, []

    def text(value):
        return strings.setdefault(value, len(strings))

    def location(frame):
        if frame not in locations:
            number = locations[frame] = len(locations) + 1
            module, offset, name = frame
            place = (module + 1, LOAD_ADDRESS + offset)
            lines = [message(number)] if name else []
            parts.append(field(4, message(number, *place, *lines)))
            if name:
                parts.append(field(5, message(number, text(name), text(name))))
        return locations[frame]

    parts.append(field(1, message(text("samples"), text("count"))))
    for number, (file, identity) in enumerate(modules, 1):
        extent = (LOAD_ADDRESS, LOAD_ADDRESS + (1 << 32), 0)
        parts.append(field(3, message(number, *extent, text(str(file)), text(identity))))
    for frames, values in samples:
        stack = _packed([location(frame) for frame in frames])
        parts.append(field(2, message(stack, _packed(values))))
    path.write_bytes(b"".join(parts + [field(6, each.encode()) for each in strings]))
    return path


def _output(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def build_id(binary):
    found = re.search(r"Build ID: (\w+)", _output("readelf", "-n", binary))
    return found[1] if found else ""


def code_addresses(binary):
    """Maps the file offset of every third byte of a function in .text to its address and symbol."""
    header = re.search(r" \.text +\w+ +(\w+) (\w+) (\w+)", _output("readelf", "-SW", binary))
    start, offset, size = (int(number, 16) for number in header.groups())
    symbols = re.findall(r"^(\w+) (\w+) [tTW] (\S+)$", _output("nm", "-S", binary), re.MULTILINE)
    return {
        address - start + offset: (address, name)
        for first, length, name in symbols
        for address in range(int(first, 16), int(first, 16) + int(length, 16), 3)
        if start <= address < start + size
    }
