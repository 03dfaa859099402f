"""The `RaggedTensor.from_*` methods."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Self, cast

import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import InvalidArgumentError, ShapeError
from opreg.graph import Dense, DTypeLike, TensorLike, convert_to_tensor
from opreg.graph.scopes import eagerly
from opreg.ops.array_tools import as_int64, sizes_of
from opreg.ops.math.reduction import reduce_any
from opreg.ops.ragged.levels import AnyTensor, Levels, as_tensor, count, peel, rank, splits_dtype, with_count
from opreg.ops.ragged.naming import takes_name
from opreg.ops.ragged.partitions import Partition, Splits, Uniform
from opreg.ops.ragged.sizes import (
    INT32,
    INT64,
    Size,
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
from opreg.ops.types import Operand, RaggedOrDense
from opreg.schema import DType
from opreg.schema.arrays import is_python_value
from opreg.shapes import prove


def as_values(values: Operand) -> RaggedOrDense:
    values = as_tensor(values)
    if values.ndim == 0:
        raise ShapeError("the values of a ragged tensor must have rank at least 1, got a scalar")
    return values


def _arguments(values: Operand, encoding: TensorLike, what: str) -> tuple[RaggedOrDense, Dense]:
    """Python integers take the dtype of the partitions that `values` already has."""
    values = as_values(values)
    if is_python_value(encoding):
        encoding = convert_to_tensor(encoding, dtype_hint=splits_dtype(values))
    return values, with_rank(as_indices(encoding, what), 1, what)


def splits_of_ids(ids: Dense, nrows: TensorLike | Size | None, dtype: DType) -> Dense:
    if nrows is None:
        # The first entry keeps the maximum from being taken over nothing.
        nrows = raw.Max(raw.ConcatV2([vector([-1]), as_int64(ids)], 0), 0) + 1
    return raw.SegmentIdsToRowSplits(ids, scalar(as_size(nrows, "nrows")), out_type=dtype)


def _unpadded_lengths(rows: Dense, padding: TensorLike) -> Dense:
    """For each row, the place after its last entry that is not `padding`."""
    padding = convert_to_tensor(padding, rows.dtype)
    if rank(padding) > rank(rows) - 2:
        raise ShapeError(f"padding of shape {list(padding.shape)} does not broadcast to one value")
    differs = raw.CheckShape(raw.NotEqual(rows, padding), sizes_of(rows))
    is_data = reduce_any(differs, np.arange(2, rank(rows)))
    return raw.Max(raw.SelectV2(is_data, arange(size_of(rows, 1)) + 1, 0), 1)


def _cut_lengths(rows: Dense, lengths: TensorLike, dtype: DType) -> Splits:
    """The partition of `rows[i, :lengths[i]]`, with lengths clamped to the row."""
    lengths = with_size(as_int64(with_rank(as_indices(lengths, "lengths"), 1, "lengths")), size_of(rows))
    lengths = raw.Minimum(raw.Maximum(lengths, 0), scalar(size_of(rows, 1)))
    return Splits.of_lengths(lengths, dtype)


class Factories(Levels):
    """With `validate=False`, a partition is taken on trust: nothing is read until an op needs it."""

    __slots__ = ()

    @classmethod
    def _split(cls, values: AnyTensor, row_splits: Dense, validate: bool) -> Self:
        if is_equal(size_of(row_splits), 0):
            raise ShapeError("row splits start with a 0, so they cannot be empty")
        if validate:
            known = Splits(row_splits).known
            if known is not None and known is not row_splits and type(total := count(values)) is int:
                eagerly(raw.CheckRowSplits)(known, scalar(total))  # Constants are checked as the graph is built.
            else:
                row_splits = raw.CheckRowSplits(row_splits, scalar(count(values)))
        return cls._nest([Splits(row_splits)], values)

    @classmethod
    def _nested(
        cls, factory: Callable[..., Self], flat_values: Operand, *encodings: Sequence[object], validate: bool
    ) -> Self:
        if not all(isinstance(encoding, list | tuple) for encoding in encodings):
            raise InvalidArgumentError("nested partitions are a list with one tensor per ragged dim, outermost first")
        if len(set(map(len, encodings))) > 1:
            raise InvalidArgumentError("nested_nrows must have one entry for each of nested_value_rowids")
        result = cast(Self, as_tensor(flat_values))  # With no partitions it stays dense, as in TensorFlow.
        for level in reversed(list(zip(*encodings, strict=True))):
            result = factory(result, *level, validate=validate)
        return result

    @classmethod
    @takes_name
    def from_row_splits(
        cls, values: Operand, row_splits: TensorLike, name: str | None = None, validate: bool = True
    ) -> Self:
        """Row `i` is `values[row_splits[i]:row_splits[i + 1]]`. Neither array is copied."""
        return cls._split(*_arguments(values, row_splits, "row_splits"), validate)

    @classmethod
    @takes_name
    def from_row_lengths(
        cls, values: Operand, row_lengths: TensorLike, name: str | None = None, validate: bool = True
    ) -> Self:
        """Row `i` holds the next `row_lengths[i]` values."""
        values, lengths = _arguments(values, row_lengths, "row_lengths")
        return cls._split(values, Splits.of_lengths(lengths, lengths.dtype).tensor, validate)

    @classmethod
    @takes_name
    def from_row_starts(
        cls, values: Operand, row_starts: TensorLike, name: str | None = None, validate: bool = True
    ) -> Self:
        """Row `i` starts at `values[row_starts[i]]`, and ends where the next one starts."""
        values, starts = _arguments(values, row_starts, "row_starts")
        total = Splits.of_lengths(vector([count(values)]), starts.dtype).tensor[1:]
        return cls._split(values, raw.ConcatV2([starts, total], 0), validate)

    @classmethod
    @takes_name
    def from_row_limits(
        cls, values: Operand, row_limits: TensorLike, name: str | None = None, validate: bool = True
    ) -> Self:
        """Row `i` ends before `values[row_limits[i]]`, and starts where the last one ended."""
        values, limits = _arguments(values, row_limits, "row_limits")
        return cls._split(values, raw.ConcatV2([np.zeros(1, limits.dtype), limits], 0), validate)

    @classmethod
    @takes_name
    def from_value_rowids(
        cls,
        values: Operand,
        value_rowids: TensorLike,
        nrows: TensorLike | None = None,
        name: str | None = None,
        validate: bool = True,
    ) -> Self:
        """`values[j]` is in row `value_rowids[j]`; the ids are sorted. Only `nrows` can tell of empty last rows."""
        values, ids = _arguments(values, value_rowids, "value_rowids")
        if is_equal(size_of(ids), total := count(values)) is False:
            raise ShapeError(f"there are {dim_of(size_of(ids))} value_rowids for {dim_of(total)} values")
        return cls._nest([Splits(splits_of_ids(with_size(ids, total), nrows, ids.dtype))], values)

    @classmethod
    @takes_name
    def from_uniform_row_length(
        cls,
        values: Operand,
        uniform_row_length: TensorLike,
        nrows: TensorLike | None = None,
        validate: bool = True,
        name: str | None = None,
    ) -> Self:
        """Every row holds `uniform_row_length` values, which the static shape shows. Rows of 0 need `nrows`."""
        values, width = as_values(values), as_size(uniform_row_length, "uniform_row_length")
        if prove(dim_of(width) < 0):
            raise InvalidArgumentError(f"uniform_row_length cannot be negative, got {dim_of(width)}")
        total = count(values)
        if nrows is None and isinstance(total, int) and isinstance(width, int):
            nrows = total // max(width, 1)
        rows = as_size(scalar(total) // raw.Maximum(scalar(width), 1) if nrows is None else nrows, "nrows")
        if is_equal(rows * width, total) is False:
            raise ShapeError(f"{dim_of(total)} values do not make {dim_of(rows)} rows of {dim_of(width)}")
        dtype = getattr(uniform_row_length, "dtype", splits_dtype(values))
        partition = Uniform.of(rows, width, INT32 if dtype == INT32 else INT64)
        return cls._nest([partition], with_count(values, rows * width, "values"))

    @classmethod
    @takes_name
    def from_nested_row_splits(
        cls,
        flat_values: Operand,
        nested_row_splits: Sequence[TensorLike],
        name: str | None = None,
        validate: bool = True,
    ) -> Self:
        """`from_row_splits` for each ragged dim. The splits are listed outermost first."""
        return cls._nested(cls.from_row_splits, flat_values, nested_row_splits, validate=validate)

    @classmethod
    @takes_name
    def from_nested_row_lengths(
        cls,
        flat_values: Operand,
        nested_row_lengths: Sequence[TensorLike],
        name: str | None = None,
        validate: bool = True,
    ) -> Self:
        """`from_row_lengths` for each ragged dim. The lengths are listed outermost first."""
        return cls._nested(cls.from_row_lengths, flat_values, nested_row_lengths, validate=validate)

    @classmethod
    @takes_name
    def from_nested_value_rowids(
        cls,
        flat_values: Operand,
        nested_value_rowids: Sequence[TensorLike],
        nested_nrows: Sequence[TensorLike | None] | None = None,
        name: str | None = None,
        validate: bool = True,
    ) -> Self:
        """`from_value_rowids` for each ragged dim. The ids are listed outermost first."""
        nrows: Sequence[object] = () if nested_nrows is None else nested_nrows
        if nested_nrows is None and isinstance(nested_value_rowids, list | tuple):
            # An inner level has as many rows as the level above it has ids.
            above = [size_of(as_indices(ids, "value_rowids")) for ids in nested_value_rowids]
            nrows = [None, *above][: len(above)]
        return cls._nested(cls.from_value_rowids, flat_values, nested_value_rowids, nrows, validate=validate)

    @classmethod
    @takes_name
    def from_tensor(
        cls,
        tensor: TensorLike,
        lengths: TensorLike | None = None,
        padding: TensorLike | None = None,
        ragged_rank: int = 1,
        name: str | None = None,
        row_splits_dtype: DTypeLike = INT64,
    ) -> Self:
        """A dense tensor with its rows cut to `lengths`, or with `padding` stripped from their ends.

        Both apply to axis `ragged_rank`. A list of vectors as `lengths` cuts one axis with each.
        """
        rows, dtype = convert_to_tensor(tensor), index_dtype(row_splits_dtype)
        if lengths is not None and padding is not None:
            raise InvalidArgumentError("from_tensor takes lengths or padding, but not both")
        is_nested = isinstance(lengths, list | tuple) and any(as_tensor(item).ndim for item in lengths[:1])
        levels = cast("Sequence[TensorLike]", lengths) if is_nested else []
        if levels and ragged_rank not in (1, len(levels)):
            raise InvalidArgumentError(f"ragged_rank is {ragged_rank}, but there are {len(levels)} nested lengths")
        ragged_rank = len(levels) or static_int(ragged_rank, "ragged_rank")
        if not 0 < ragged_rank < rank(rows):
            raise ShapeError(f"ragged_rank must be in [1, {rank(rows)}) for this tensor, got {ragged_rank}")
        if lengths is None and padding is None:
            return cls._nest(*peel(rows, ragged_rank, dtype))
        nested: list[Partition] = []
        if not levels:
            nested, rows = peel(rows, ragged_rank - 1, dtype)
            levels = [cast("TensorLike", lengths) if padding is None else _unpadded_lengths(rows, padding)]
        for level in levels:
            nested.append(_cut_lengths(rows, level, dtype))
            rows = raw.TensorToRagged(rows, nested[-1].tensor)
        return cls._nest(nested, rows)
