"""Awkward arrays of lists."""

from __future__ import annotations

from typing import Any

import numpy as np

from opreg.errors import DTypeError
from opreg.extras import import_extra
from opreg.ops.ragged.interop.lists import Even, Level, Parts, build, from_zero, null_error, take_apart
from opreg.ops.ragged.levels import Levels
from opreg.schema.arrays import Array

ak = import_extra("awkward")


def _strings(layout: Any) -> Array:
    return np.array([s.encode("utf-8", "surrogateescape") if isinstance(s, str) else s for s in layout.to_list()], "O")


def from_awkward(array: Any) -> Parts:
    if not isinstance(array, ak.Array | ak.contents.Content):
        raise DTypeError(f"expected an Awkward array, got {type(array).__name__}")
    layout, levels = ak.to_layout(array), list[Level]()
    while True:
        if layout.is_option:
            for position in np.flatnonzero(layout.mask_as_bool(valid_when=False))[:1]:
                raise null_error(levels, int(position))
            layout = layout.project()
        elif layout.parameter("__array__") in ("string", "bytestring"):
            return build(levels, _strings(layout))
        elif layout.is_indexed:
            layout = layout.project()
        elif layout.is_unknown:
            return build(levels, np.zeros(0, "float32"))
        elif layout.is_numpy and layout.data.ndim > 1:
            layout = layout.to_RegularArray()
        elif layout.is_numpy and layout.dtype.kind in "biufc":
            return build(levels, layout.data)
        elif layout.is_regular:
            levels.append(Even(len(layout), layout.size))
            layout = layout.content[: len(layout) * layout.size]
        elif isinstance(layout, ak.contents.ListOffsetArray):
            levels.append(from_zero(offsets := layout.offsets.data))
            layout = layout.content[offsets[0] : offsets[-1]]
        elif layout.is_list:
            layout = layout.to_ListOffsetArray64(False)  # Copies only rows that are out of order.
        else:
            raise DTypeError(f"a ragged tensor holds numbers, bools or strings, got {layout.form.type}")


def _content(values: Array) -> Any:
    if values.dtype != object:
        return ak.contents.NumpyArray(values)
    offsets = ak.index.Index64(np.cumsum([0, *map(len, values)]))
    characters = ak.contents.NumpyArray(np.frombuffer(b"".join(values), "uint8"), parameters={"__array__": "byte"})
    return ak.contents.ListOffsetArray(offsets, characters, parameters={"__array__": "bytestring"})


def to_awkward(x: Levels) -> Any:
    levels, values = take_apart(x)
    layout = _content(values)
    for level in reversed(levels):
        if isinstance(level, Even):
            layout = ak.contents.RegularArray(layout, level.width, zeros_length=level.nrows)
        else:
            layout = ak.contents.ListOffsetArray(ak.index.Index(level), layout)
    return ak.Array(layout)
