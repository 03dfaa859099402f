"""Arrays as `.npy` bytes and in zip files, with no pickle and no trust in the sizes that a header claims."""

from __future__ import annotations

import io
import math
import os
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate, pairwise
from typing import IO, Any

import numpy as np

from opreg.errors import FormatError
from opreg.isolation import with_warnings
from opreg.limits import MAX_UNZIP_RATIO, MAX_UNZIPPED_AT_ANY_RATIO, MAX_UNZIPPED_BYTES
from opreg.schema.arrays import Array
from opreg.schema.dtypes import STRING, DType, dtype_name

_LENGTH = np.dtype("<u8")
_npy: Any = np.lib.format


def read_npy(data: bytes) -> Array:
    """A read-only view of `data`."""
    stream = io.BytesIO(data)
    try:
        read_header = _npy.read_array_header_1_0 if _npy.read_magic(stream) == (1, 0) else _npy.read_array_header_2_0
        shape, is_fortran, dtype = with_warnings("ignore", read_header)(stream)
        if dtype.hasobject:
            raise ValueError("it holds pickled objects, which are never loaded")
        present, needed = len(data) - stream.tell(), math.prod(shape) * dtype.itemsize
        if present != needed or min(shape, default=0) < 0:
            raise ValueError(f"its header asks for {needed} bytes, but {present} follow")
        return np.frombuffer(data, dtype, offset=stream.tell()).reshape(shape, order="F" if is_fortran else "C")
    except (ValueError, TypeError, SyntaxError, LookupError, OverflowError, tokenize.TokenError) as error:
        raise FormatError(f"cannot read the .npy data: {error!s:.200}") from None


def write_constant(stream: IO[bytes], array: Array) -> None:
    """Strings are stored as their lengths and then their bytes; bfloat16 and its kin as their bits."""
    if array.dtype == STRING:
        lengths = np.fromiter(map(len, array.flat), _LENGTH, array.size)
        array = np.frombuffer(b"".join([lengths.tobytes(), *array.flat]), np.uint8)
    _npy.write_array(stream, array.view(_stored_dtype(array.dtype)), allow_pickle=False)


def read_constant(data: bytes, dtype: DType, shape: tuple[int, ...] | None) -> Array:
    """The inverse of `write_constant`."""
    array, stored = read_npy(data), _stored_dtype(dtype)
    if array.dtype.newbyteorder("=") != stored:
        raise FormatError(f"the .npy data has the dtype {array.dtype}, but {dtype_name(dtype)} is declared")
    if dtype != STRING:
        if dtype.kind == "b" and array.view(np.uint8).max(initial=0) > 1:
            raise FormatError("the .npy data holds bools other than 0 and 1")
        return array.astype(stored, copy=False).view(dtype)
    packed, count = array.tobytes(), math.prod(shape or ())
    start = count * _LENGTH.itemsize
    ends = (
        list(accumulate(np.frombuffer(packed, _LENGTH, count).tolist(), initial=start)) if start <= len(packed) else []
    )
    if ends[-1:] != [len(packed)]:
        raise FormatError(f"the .npy data does not hold {count} strings")
    return np.array([packed[begin:end] for begin, end in pairwise(ends)], object).reshape(shape or ())


def _stored_dtype(dtype: DType) -> DType:
    if dtype == STRING:
        return np.dtype(np.uint8)
    return dtype if dtype.type.__module__ == "numpy" else np.dtype(f"u{dtype.itemsize}")


@contextmanager
def _zip_errors(what: str) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OverflowError, OSError) as error:
        raise FormatError(f"{what} is damaged: {error!s:.200}") from None


class Archive:
    """The entries of a zip file. They are read into memory, so their names are never used as paths."""

    def __init__(self, file: IO[bytes]) -> None:
        with _zip_errors("the zip file"):
            self._zip = zipfile.ZipFile(file)
        self.sizes = {entry.filename: entry.file_size for entry in self._zip.infolist()}
        size, total = file.seek(0, os.SEEK_END), sum(self.sizes.values())
        limit = min(max(MAX_UNZIPPED_AT_ANY_RATIO, MAX_UNZIP_RATIO * size), MAX_UNZIPPED_BYTES)
        if total > limit:
            raise FormatError(f"it would unzip to {total} bytes; the limit for a file of {size} bytes is {limit}")

    def read(self, name: str) -> bytes:
        if name not in self.sizes:
            raise FormatError(f"the zip file has no entry {name!r:.200}")
        # Other methods cannot be stopped at the size that the entry claims.
        if self._zip.getinfo(name).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise FormatError(f"the entry {name!r:.200} must be stored or deflated")
        with _zip_errors(f"the entry {name!r:.200}"), self._zip.open(name) as entry:
            return entry.read(self.sizes[name] + 1)
