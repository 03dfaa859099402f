"""Refuses the nulls of Arrow's and Polars' columns and tables, which NumPy would read as NaN."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from opreg.errors import InvalidArgumentError

_ENCODED_VALUES = {"DictionaryType": "dictionary", "RunEndEncodedType": "values"}


def refuse_nulls(value: Any, per_row: int = 1) -> None:
    """Neither library is imported, so their types are known by name. `per_row` entries make a row of the user's."""
    parts: Iterable[object] = ()
    if isinstance(value, list | tuple):
        parts = value
    elif hasattr(type(value), "itercolumns"):
        parts = value.itercolumns()
    elif hasattr(type(value), "get_columns"):
        parts = value.get_columns()
    elif hasattr(type(value), "is_null") and hasattr(value, "null_count"):
        _refuse_in_column(value, per_row)
    for part in parts:
        refuse_nulls(part, per_row)


def _refuse_in_column(column: Any, per_row: int) -> None:
    kind = type(column.dtype if hasattr(column, "dtype") else column.type).__name__
    count = column.null_count() if callable(column.null_count) else column.null_count
    # An encoded column does not count the nulls among the values that it refers to, nor does an older `is_null`.
    chunks = getattr(column, "chunks", [column]) if kind in _ENCODED_VALUES else []
    may_hide_nulls = any(getattr(chunk, _ENCODED_VALUES[kind]).null_count for chunk in chunks)
    if count or may_hide_nulls:
        is_null = [item is None for item in column.to_pylist()] if may_hide_nulls else column.is_null()
        for position in np.flatnonzero(np.asarray(is_null))[:1]:
            raise InvalidArgumentError(f"row {position // per_row} is null; fill or drop the nulls first")
    if kind == "Struct":
        refuse_nulls(column.struct.unnest(), per_row)
    elif kind == "Array" and len(column) and column.dtype.size:
        refuse_nulls(column.explode(), per_row * column.dtype.size)
