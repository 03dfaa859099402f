"""Reads a model's file with its large tensors set aside, each straight into an array of its own.

Parsing the file whole would hold every weight three times: in the file's bytes, in the proto and in its array.
"""

from __future__ import annotations

import os
from io import BufferedReader

import numpy as np

from opreg.limits import MAX_NESTING
from opreg.schema.arrays import Array

_LARGE_BYTES = 1 << 14
_MOST_FIELDS = 200_000  # Python reads them slowly, so the rest of a stranger file is left to protobuf.
_VARINT, _DELIMITED = 0, 2
_RAW_DATA = "raw_data"
# Per message, the fields that lead to tensors, by their numbers in onnx.proto.
_FIELDS = {
    "model": {7: "graph"},
    "graph": {1: "node", 5: "tensor"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph"},
    "tensor": {9: _RAW_DATA},
}


class LeanReader:
    """In what `read` gives, a large `raw_data` is a key of `payloads`. Keys are random, so that no file holds one."""

    def __init__(self, file: BufferedReader) -> None:
        self.payloads: dict[bytes, Array] = {}
        self._file, self._fields_left = file, _MOST_FIELDS

    def read(self, size: int) -> bytes:
        return self._message("model", size, 0)

    def _message(self, kind: str, end: int, depth: int) -> bytes:
        """Whatever looks wrong is copied as it is, for protobuf to refuse."""
        file, pieces = self._file, list[bytes]()
        copied = start = file.tell()
        while start < end and self._fields_left > 0 and depth <= 3 * MAX_NESTING:
            self._fields_left -= 1
            tag, value = self._varint(), self._varint()
            body = file.tell()
            stop = body + value if tag & 7 == _DELIMITED else body
            if tag < 0 or value < 0 or tag & 7 not in (_VARINT, _DELIMITED) or stop > end:
                break
            if stop - body >= _LARGE_BYTES and (inner := _FIELDS[kind].get(tag >> 3)):
                content = self._set_aside(value) if inner == _RAW_DATA else self._message(inner, stop, depth + 1)
                pieces += self._between(copied, start), _encoded(tag), _encoded(len(content)), content
                copied = stop
            start = file.seek(stop)
        return b"".join([*pieces, self._between(copied, end)])

    def _varint(self) -> int:
        """-1 if there is none."""
        value = 0
        for shift in range(0, 70, 7):
            if not (byte := self._file.read(1)):
                break
            value |= (byte[0] & 0x7F) << shift
            if byte[0] < 0x80:
                return value
        return -1

    def _between(self, start: int, stop: int) -> bytes:
        self._file.seek(start)
        data = self._file.read(stop - start)
        _check_whole(len(data), stop - start)
        return data

    def _set_aside(self, size: int) -> bytes:
        data, key = np.empty(size, np.uint8), os.urandom(16)
        _check_whole(self._file.readinto(data.data), size)
        data.flags.writeable = False
        self.payloads[key] = data
        return key


def _check_whole(count: int, wanted: int) -> None:
    if count != wanted:
        raise OSError(0, "it changed while it was read")


def _encoded(number: int) -> bytes:
    digits = bytearray()
    while number >= 0x80:
        digits.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*digits, number])
