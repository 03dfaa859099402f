"""The `RaggedTensor.from_*` methods."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import InvalidArgumentError, ShapeError
from opreg.graph import convert_to_tensor
from opreg.graph.scopes import eagerly
from opreg.ops.array_tools import as_int64, sizes_of
from opreg.ops.math.reduction import reduce_any
from opreg.ops.ragged import partitions
from opreg.ops.ragged.levels import (
    Levels,
    as_tensor,
    count,
    flat_of,
    nest,
    partitions_of,
    peel,
    rank,
    splits_dtype,
    with_count,
)
from opreg.ops.ragged.naming import takes_name
from opreg.ops.ragged.partitions import Partition
from opreg.ops.ragged.sizes import (
    INT32,
    INT64,
    arange,
    as_indices,
    as_size,
    dim_of,
    index_dtype,
    is_equal,
    scalar,
    size_of,
    static_int,
    vector,
    with_rank,
    with_size,
)
from opreg.schema.arrays import is_python_value
from opreg.shapes import prove


def as_values(values: Any) -> Any:
    values = as_tensor(values)
    if values.ndim == 0:
        raise ShapeError("the values of a ragged tensor must have rank at least 1, got a scalar")
    return values


def _arguments(values: Any, encoding: Any, what: str) -> tuple[Any, Any]:
    """Python integers take the dtype of the partitions that `values` already has."""
    values = as_values(values)
    if is_python_value(encoding):
        encoding = convert_to_tensor(encoding, dtype_hint=splits_dtype(values))
    return values, with_rank(as_indices(encoding, what), 1, what)


def _split(values: Any, row_splits: Any, validate: bool) -> Any:
    if is_equal(size_of(row_splits), 0):
        raise ShapeError("row splits start with a 0, so they cannot be empty")
    if validate:
        known = partitions.known_splits(row_splits)
        if known is not None and known is not row_splits and type(total := count(values)) is int:
            eagerly(raw.CheckRowSplits)(known, scalar(total))  # Constants are checked as the graph is built.
        else:
            row_splits = raw.CheckRowSplits(row_splits, scalar(count(values)))
    return nest([row_splits], values)


def _nested(factory: Callable[..., Any], flat_values: Any, *encodings: Any, validate: bool) -> Any:
    if not all(isinstance(encoding, list | tuple) for encoding in encodings):
        raise InvalidArgumentError("nested partitions are a list with one tensor per ragged dim, outermost first")
    if len(set(map(len, encodings))) > 1:
        raise InvalidArgumentError("nested_nrows must have one entry for each of nested_value_rowids")
    result = as_tensor(flat_values)
    for level in reversed(list(zip(*encodings, strict=True))):
        result = factory(result, *level, validate=validate)
    return result


def splits_of_ids(ids: Any, nrows: Any, dtype: Any) -> Partition:
    if nrows is None:
        # The first entry keeps the maximum from being taken over nothing.
        nrows = raw.Max(raw.ConcatV2([vector([-1]), as_int64(ids)], 0), 0) + 1
    return raw.SegmentIdsToRowSplits(ids, scalar(as_size(nrows, "nrows")), out_type=dtype)


def _unpadded_lengths(rows: Any, padding: Any) -> Any:
    """For each row, the place after its last entry that is not `padding`."""
    padding = convert_to_tensor(padding, rows.dtype)
    if rank(padding) > rank(rows) - 2:
        raise ShapeError(f"padding of shape {list(padding.shape)} does not broadcast to one value")
    differs = raw.CheckShape(raw.NotEqual(rows, padding), sizes_of(rows))
    is_data = reduce_any(differs, np.arange(2, rank(rows)))
    return raw.Max(raw.SelectV2(is_data, arange(size_of(rows, 1)) + 1, 0), 1)


def _cut(rows: Any, lengths: Any, dtype: Any) -> Any:
    """`rows[i, :lengths[i]]`, with lengths clamped to the row."""
    lengths = with_size(as_int64(with_rank(as_indices(lengths, "lengths"), 1, "lengths")), size_of(rows))
    lengths = raw.Minimum(raw.Maximum(lengths, 0), scalar(size_of(rows, 1)))
    row_splits = partitions.from_lengths(lengths, dtype)
    return nest([row_splits], raw.TensorToRagged(rows, row_splits))


class Factories(Levels):
    """With `validate=False`, a partition is taken on trust: nothing is read until an op needs it."""

    __slots__ = ()

    @classmethod
    @takes_name
    def from_row_splits(cls, values: Any, row_splits: Any, name: str | None = None, validate: bool = True) -> Any:
        """Row `i` is `values[row_splits[i]:row_splits[i + 1]]`. Neither array is copied."""
        return _split(*_arguments(values, row_splits, "row_splits"), validate)

    @classmethod
    @takes_name
    def from_row_lengths(cls, values: Any, row_lengths: Any, name: str | None = None, validate: bool = True) -> Any:
        """Row `i` holds the next `row_lengths[i]` values."""
        values, lengths = _arguments(values, row_lengths, "row_lengths")
        return _split(values, partitions.from_lengths(lengths, lengths.dtype), validate)

    @classmethod
    @takes_name
    def from_row_starts(cls, values: Any, row_starts: Any, name: str | None = None, validate: bool = True) -> Any:
        """Row `i` starts at `values[row_starts[i]]`, and ends where the next one starts."""
        values, starts = _arguments(values, row_starts, "row_starts")
        total = partitions.from_lengths(vector([count(values)]), starts.dtype)[1:]
        return _split(values, raw.ConcatV2([starts, total], 0), validate)

    @classmethod
    @takes_name
    def from_row_limits(cls, values: Any, row_limits: Any, name: str | None = None, validate: bool = True) -> Any:
        """Row `i` ends before `values[row_limits[i]]`, and starts where the last one ended."""
        values, limits = _arguments(values, row_limits, "row_limits")
        return _split(values, raw.ConcatV2([np.zeros(1, limits.dtype), limits], 0), validate)

    @classmethod
    @takes_name
    def from_value_rowids(
        cls, values: Any, value_rowids: Any, nrows: Any = None, name: str | None = None, validate: bool = True
    ) -> Any:
        """`values[j]` is in row `value_rowids[j]`; the ids are sorted. Only `nrows` can tell of empty last rows."""
        values, ids = _arguments(values, value_rowids, "value_rowids")
        if is_equal(size_of(ids), total := count(values)) is False:
            raise ShapeError(f"there are {dim_of(size_of(ids))} value_rowids for {dim_of(total)} values")
        return nest([splits_of_ids(with_size(ids, total), nrows, ids.dtype)], values)

    @classmethod
    @takes_name
    def from_uniform_row_length(
        cls, values: Any, uniform_row_length: Any, nrows: Any = None, validate: bool = True, name: str | None = None
    ) -> Any:
        """Every row holds `uniform_row_length` values, which the static shape shows. Rows of 0 need `nrows`."""
        values, width = as_values(values), as_size(uniform_row_length, "uniform_row_length")
        if prove(dim_of(width) < 0):
            raise InvalidArgumentError(f"uniform_row_length cannot be negative, got {dim_of(width)}")
        total = count(values)
        if nrows is None:
            is_known = type(total) is type(width) is int
            nrows = total // max(width, 1) if is_known else scalar(total) // raw.Maximum(scalar(width), 1)
        nrows = as_size(nrows, "nrows")
        if is_equal(nrows * width, total) is False:
            raise ShapeError(f"{dim_of(total)} values do not make {dim_of(nrows)} rows of {dim_of(width)}")
        dtype = getattr(uniform_row_length, "dtype", splits_dtype(values))
        partition = partitions.uniform(nrows, width, INT32 if dtype == INT32 else INT64)
        values = with_count(values, nrows * width, "values")
        return nest([partition], values)

    @classmethod
    @takes_name
    def from_nested_row_splits(
        cls, flat_values: Any, nested_row_splits: Sequence[Any], name: str | None = None, validate: bool = True
    ) -> Any:
        """`from_row_splits` for each ragged dim. The splits are listed outermost first."""
        return _nested(cls.from_row_splits, flat_values, nested_row_splits, validate=validate)

    @classmethod
    @takes_name
    def from_nested_row_lengths(
        cls, flat_values: Any, nested_row_lengths: Sequence[Any], name: str | None = None, validate: bool = True
    ) -> Any:
        """`from_row_lengths` for each ragged dim. The lengths are listed outermost first."""
        return _nested(cls.from_row_lengths, flat_values, nested_row_lengths, validate=validate)

    @classmethod
    @takes_name
    def from_nested_value_rowids(
        cls,
        flat_values: Any,
        nested_value_rowids: Sequence[Any],
        nested_nrows: Sequence[Any] | None = None,
        name: str | None = None,
        validate: bool = True,
    ) -> Any:
        """`from_value_rowids` for each ragged dim. The ids are listed outermost first."""
        if nested_nrows is None and isinstance(nested_value_rowids, list | tuple):
            # An inner level has as many rows as the level above it has ids.
            above = [size_of(as_indices(ids, "value_rowids")) for ids in nested_value_rowids]
            nested_nrows = [None, *above][: len(above)]
        return _nested(cls.from_value_rowids, flat_values, nested_value_rowids, nested_nrows, validate=validate)

    @classmethod
    @takes_name
    def from_tensor(
        cls,
        tensor: Any,
        lengths: Any = None,
        padding: Any = None,
        ragged_rank: int = 1,
        name: str | None = None,
        row_splits_dtype: Any = INT64,
    ) -> Any:
        """A dense tensor with its rows cut to `lengths`, or with `padding` stripped from their ends.

        Both apply to axis `ragged_rank`. A list of vectors as `lengths` cuts one axis with each.
        """
        tensor, dtype = convert_to_tensor(tensor), index_dtype(row_splits_dtype)
        if lengths is not None and padding is not None:
            raise InvalidArgumentError("from_tensor takes lengths or padding, but not both")
        is_nested = isinstance(lengths, list | tuple) and any(as_tensor(item).ndim for item in lengths[:1])
        if is_nested and ragged_rank not in (1, len(lengths)):
            raise InvalidArgumentError(f"ragged_rank is {ragged_rank}, but there are {len(lengths)} nested lengths")
        ragged_rank = len(lengths) if is_nested else static_int(ragged_rank, "ragged_rank")
        if not 0 < ragged_rank < rank(tensor):
            raise ShapeError(f"ragged_rank must be in [1, {rank(tensor)}) for this tensor, got {ragged_rank}")
        if is_nested:
            for level in lengths:
                tensor = nest(partitions_of(tensor), _cut(flat_of(tensor), level, dtype))
            return tensor
        if lengths is None and padding is None:
            return nest(*peel(tensor, ragged_rank, dtype))
        outer, rows = peel(tensor, ragged_rank - 1, dtype)
        return nest(outer, _cut(rows, _unpadded_lengths(rows, padding) if lengths is None else lengths, dtype))
