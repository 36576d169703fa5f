"""Reads pprof files for the tests. It shares no code with the library or the report tool.

    profile = pprof_file.read(path)
    profile.total("alloc_space"), profile.flat("main"), profile.cum("main", "samples")
    [sample.names for sample in profile.samples if sample.labels.get("thread") == "worker"]

Where a sample type is optional, the default is the file's own, or else its last.
"""

import gzip
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

_VARINT, _BYTES = 0, 2
_COMMENT_PREFIX = "#hprof "


@dataclass(frozen=True)
class Mapping:
    start: int
    limit: int
    offset: int
    path: str
    build_id: str


@dataclass(frozen=True)
class Frame:
    address: int
    name: Optional[str]
    mapping: Optional[Mapping]
    file: str = ""
    line: int = 0


@dataclass
class Sample:
    frames: list  # leaf first; an inlined function is a frame of its own
    values: dict  # by sample type
    labels: dict  # text or a number, by key

    @property
    def names(self):
        return [frame.name for frame in self.frames]


def _varint(data, position):
    value = shift = 0
    while True:
        byte = data[position]
        position += 1
        value |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            return value, position


def _signed(value):
    return value - (1 << 64) if value >> 63 else value


class _Message:
    def __init__(self, data):
        self.fields = defaultdict(list)
        position = 0
        while position < len(data):
            key, position = _varint(data, position)
            value, position = _varint(data, position)
            if key & 7 == _BYTES:
                if position + value > len(data):
                    raise ValueError("a field runs past its message")
                value, position = data[position : position + value], position + value
            elif key & 7 != _VARINT:
                raise ValueError(f"wire type {key & 7} is not pprof's")
            self.fields[key >> 3].append(value)

    def number(self, field):
        return self.fields[field][-1] if self.fields[field] else 0

    def numbers(self, field):
        result = []
        for value in self.fields[field]:
            if isinstance(value, int):
                result.append(value)
                continue
            position = 0
            while position < len(value):
                number, position = _varint(value, position)
                result.append(number)
        return result

    def messages(self, field):
        return [_Message(data) for data in self.fields[field]]


class Profile:
    def __init__(self, data):
        top = _Message(data)
        self._strings = [text.decode() for text in top.fields[6]]
        if self._strings[:1] != [""]:
            raise ValueError("the string table does not start with the empty string")
        self.units = dict(self._value_type(message) for message in top.messages(1))
        self.sample_types = list(self.units)
        self.default_sample_type = self._text(top, 14)
        self.period_type = next((self._value_type(message) for message in top.messages(11)), None)
        self.period = top.number(12)
        self.time_nanos = top.number(9)
        self.duration_nanos = top.number(10)
        self.comments = [self._strings[index] for index in top.numbers(13)]

        mappings = {message.number(1): self._mapping(message) for message in top.messages(3)}
        self.mappings = list(mappings.values())
        functions = {message.number(1): message for message in top.messages(5)}
        locations = {}
        for message in top.messages(4):
            mapping = mappings[message.number(2)] if message.number(2) else None
            address = message.number(3)
            lines = [(functions[line.number(1)], line.number(2)) for line in message.messages(4)]
            locations[message.number(1)] = [
                Frame(address, self._text(function, 2), mapping, self._text(function, 4), number)
                for function, number in lines
            ] or [Frame(address, None, mapping)]
        self.samples = [self._sample(message, locations) for message in top.messages(2)]
        # A heap dump has further samples for waste, ages and pinned memory.
        self.allocations = [s for s in self.samples if s.values.get("alloc_objects")]

    def _text(self, message, field):
        return self._strings[message.number(field)]

    def _value_type(self, message):
        return self._text(message, 1), self._text(message, 2)

    def _mapping(self, message):
        numbers = (message.number(field) for field in (2, 3, 4))
        return Mapping(*numbers, self._text(message, 5), self._text(message, 6))

    def _sample(self, message, locations):
        frames = [frame for location in message.numbers(1) for frame in locations[location]]
        values = dict(zip(self.sample_types, map(_signed, message.numbers(2)), strict=True))
        labels = {
            self._text(label, 1): self._text(label, 2) or _signed(label.number(3))
            for label in message.messages(3)
        }
        return Sample(frames, values, labels)

    def facts(self, key):
        """The value of every `#hprof KEY=VALUE` comment with this key."""
        prefix = f"{_COMMENT_PREFIX}{key}="
        return [text[len(prefix) :] for text in self.comments if text.startswith(prefix)]

    def fact(self, key):
        """The value of the only comment with this key."""
        (value,) = self.facts(key)
        return value

    def total(self, sample_type=None, where=lambda sample: True):
        sample_type = sample_type or self.default_sample_type or self.sample_types[-1]
        return sum(sample.values[sample_type] for sample in self.samples if where(sample))

    def flat(self, name, sample_type=None):
        return self.total(sample_type, lambda sample: sample.names[:1] == [name])

    def cum(self, name, sample_type=None):
        return self.total(sample_type, lambda sample: name in sample.names)

    def names(self):
        """Every function name and marker in the samples."""
        return {name for sample in self.samples for name in sample.names if name}


def read(path):
    return Profile(gzip.decompress(Path(path).read_bytes()))
