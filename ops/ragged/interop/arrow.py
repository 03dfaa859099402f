"""Arrow's lists, large lists, list views and fixed-size lists."""

from __future__ import annotations

from typing import Any

import numpy as np

from opreg.errors import DTypeError
from opreg.extras import import_extra
from opreg.ops.ragged.interop.lists import Even, Level, Parts, build, from_zero, null_error, take_apart
from opreg.ops.ragged.levels import Levels
from opreg.ops.ragged.sizes import INT32, INT64
from opreg.schema.arrays import Array

pa = import_extra("pyarrow", "arrow")
_BYTES = ("string", "large_string", "string_view", "binary", "large_binary", "binary_view", "fixed_size_binary")


def _is(array: Any, *kinds: str) -> bool:
    return any(getattr(pa.types, f"is_{kind}")(array.type) for kind in kinds)


def _chunks(lists: Any) -> list[Any]:
    if hasattr(lists, "__arrow_c_array__"):
        return [pa.array(lists)]
    if not hasattr(lists, "__arrow_c_stream__"):
        raise DTypeError(f"expected an object with the Arrow PyCapsule interface, got {type(lists).__name__}")
    column = pa.chunked_array(lists)
    return [chunk for chunk in column.chunks if len(chunk)] or [pa.array([], column.type)]


def _row_splits(lengths: Array, dtype: np.dtype[Any]) -> Array:
    splits = np.concatenate([[0], np.cumsum(lengths, dtype=INT64)])
    return splits.astype(dtype) if splits[-1] <= np.iinfo(dtype).max else splits


def _read(array: Any, first_row: int) -> tuple[list[Level], Array]:
    levels: list[Level] = []
    while True:
        if _is(array, "dictionary"):
            entries = array.dictionary  # `take` does not know string views, which Polars uses.
            array = (entries.cast(pa.large_binary()) if _is(entries, *_BYTES) else entries).take(array.indices)
        elif isinstance(array, pa.ExtensionArray):
            raise DTypeError(f"{array.type} is an extension type; pass its .storage if that is what you mean")
        if array.null_count:
            raise null_error(levels, int(array.is_null().to_numpy(zero_copy_only=False).argmax()), first_row)
        if _is(array, "fixed_size_list"):
            levels.append(Even(len(array), array.type.list_size))
        elif _is(array, "list", "large_list"):
            # An array with no rows may have no offsets at all.
            empty = np.zeros(1, INT32 if _is(array, "list") else INT64)
            levels.append(from_zero(array.offsets.to_numpy()) if len(array) else empty)
        elif _is(array, "list_view", "large_list_view"):
            lengths = array.sizes.to_numpy()
            levels.append(_row_splits(lengths, lengths.dtype))
        else:
            return levels, _values(array)
        array = array.flatten()


def _values(array: Any) -> Array:
    if _is(array, "null"):
        return np.zeros(0, "float32")  # The type of lists that are all empty.
    if _is(array, *_BYTES):
        array = array.cast(pa.large_binary())
    elif not _is(array, "integer", "floating", "boolean"):
        hint = "; pass one column or field" * _is(array, "struct")
        raise DTypeError(f"a ragged tensor holds numbers, bools or strings, got {array.type}{hint}")
    return array.to_numpy(zero_copy_only=False)  # type: ignore[no-any-return]


def _joined(levels: tuple[Any, ...]) -> Level:
    if isinstance(levels[0], Even):
        return Even(sum(level.nrows for level in levels), levels[0].width)
    return _row_splits(np.concatenate([np.diff(level) for level in levels]), levels[0].dtype)


def from_arrow(lists: Any) -> Parts:
    parts, first_row = [], 0
    for chunk in _chunks(lists):
        parts.append(_read(chunk, first_row))
        first_row += len(chunk)
    if len(parts) == 1:
        return build(*parts[0])
    levels, values = zip(*parts, strict=True)
    return build(list(map(_joined, zip(*levels, strict=True))), np.concatenate(values))


def to_arrow(x: Levels) -> Any:
    levels, values = take_apart(x)
    if values.dtype.kind not in "biufO":
        raise DTypeError(f"Arrow has no type for {values.dtype}")
    array = pa.array(values, pa.large_binary() if values.dtype == object else None)
    for level in reversed(levels):
        if isinstance(level, Even):
            kind, nrows, buffers = pa.list_(array.type, level.width), level.nrows, [None]
        else:
            kind = (pa.list_ if level.dtype == INT32 else pa.large_list)(array.type)
            nrows, buffers = len(level) - 1, [None, pa.py_buffer(level)]
        array = pa.Array.from_buffers(kind, nrows, buffers, children=[array])
    return array
