"""Ragged forms of `matmul` and `einsum`. Each matrix is multiplied at its own size."""

from __future__ import annotations

import attrs
import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import InvalidArgumentError, ShapeError
from opreg.graph import Dense
from opreg.ops.array import shaping
from opreg.ops.math import elementwise, linalg, reduction
from opreg.ops.ragged.assembly import fold, nest, select, take
from opreg.ops.ragged.broadcasting import broadcast
from opreg.ops.ragged.elementwise import map_flat_values
from opreg.ops.ragged.levels import (
    AnyTensor,
    after,
    as_tensor,
    count,
    flat_of,
    is_ragged,
    partitions_of,
    peel,
    ragged_rank,
    rank,
    splits_dtype,
    with_count,
)
from opreg.ops.ragged.naming import ragged_form
from opreg.ops.ragged.partitions import Partition, Splits, Uniform, compose, merge
from opreg.ops.ragged.sizes import (
    SizeLike,
    all_sizes,
    arange,
    is_equal,
    pick,
    product,
    scalar,
    size_of,
    vector,
    with_size,
)
from opreg.ops.types import Operand, RaggedOrDense
from opreg.schema import DType
from opreg.shapes import Shape
from opreg.shapes.einsum import spell_out


@attrs.frozen
class _Matrices:
    """A stack of matrices: `heights` groups their rows, and `widths` the `values` of each row."""

    heights: Partition
    widths: Partition
    values: Dense

    @classmethod
    def of(cls, stack: AnyTensor, dtype: DType) -> _Matrices:
        (heights, widths), values = peel(stack, 2, dtype)
        return cls(heights, widths, flat_of(values))

    def widest(self) -> Partition:
        """Each matrix's columns."""
        if isinstance(self.widths, Uniform):
            return Uniform.of(self.heights.nrows, self.widths.width, self.widths.dtype)
        longest = raw.RaggedReduce(self.widths.lengths(), self.heights.splits(), reduction="max")
        return Splits.of_lengths(raw.Maximum(longest, 0), self.widths.dtype)

    def values_at_width(self, columns: Partition) -> Dense:
        """The values, checked to fill these columns."""
        merged = merge(self.widths, _for_each_row(columns, self.heights, self.widths.nrows))
        return self.values if merged == self.widths else flat_of(after([merged], self.values))

    def filled_out(self, columns: Partition) -> Dense:
        """The values, with zeros after a row that is shorter than others of its matrix."""
        if isinstance(self.widths, Uniform):
            return self.values
        full, rows = _for_each_row(columns, self.heights, self.widths.nrows), self.widths.row_ids(size_of(self.values))
        places = pick(full.starts(), rows) + self.widths.columns(rows)
        return raw.UnsortedSegmentSum(self.values, places, scalar(full.total()))


def _for_each_row(columns: Partition, rows: Partition, total: SizeLike) -> Partition:
    """Gives each of the `total` rows as many items as its matrix has columns."""
    if isinstance(columns, Uniform):
        return Uniform.of(total, columns.width, columns.dtype)
    return Splits.of_lengths(pick(columns.lengths(), rows.row_ids(total)), columns.dtype)


def _with_leading_axes(x: RaggedOrDense, ndim: int) -> RaggedOrDense:
    while rank(x) < ndim:
        x = shaping.expand_dims(x, 0)
    return x


def _paired(
    a: RaggedOrDense, b: RaggedOrDense, heads: int, dtype: DType
) -> tuple[list[Partition], _Matrices, _Matrices]:
    """The partitions of the batch, under one more axis of size 1, and each operand's matrix for each of its items."""
    ndim = max(rank(a), rank(b)) + 1
    peeled = [peel(_with_leading_axes(x, ndim), ndim - 3 - heads, dtype) for x in (a, b)]
    (outer, left), (other, right) = peeled
    if outer[1:] == other[1:] and is_equal(count(left), count(right)):
        return outer, _Matrices.of(left, dtype), _Matrices.of(right, dtype)
    numbers = [arange(count(stack)) for _, stack in peeled]
    numbered = [nest(batch, own) for (batch, _), own in zip(peeled, numbers, strict=True)]
    outer, picked = broadcast(numbered, repeats=True)
    stacks = [
        stack if chosen is own else take(stack, chosen)
        for (_, stack), own, chosen in zip(peeled, numbers, picked, strict=True)
    ]
    return outer, _Matrices.of(stacks[0], dtype), _Matrices.of(stacks[1], dtype)


def _depths(left: _Matrices, right: _Matrices, transpose_a: bool, transpose_b: bool) -> Partition:
    if transpose_a:
        return left.heights if transpose_b else merge(left.heights, right.heights)
    if not transpose_b:
        return right.heights
    uniform = [side for side in (left, right) if isinstance(side.widths, Uniform)]
    if uniform:
        return uniform[0].widest()
    # A matrix without rows does not tell its width.
    return Splits.of_lengths(raw.Maximum(left.widest().lengths(), right.widest().lengths()), left.widths.dtype)


def _products(a: Dense, b: Dense, sizes: list[Dense], transpose_a: bool, transpose_b: bool) -> Dense:
    """`RaggedMatMul`, for each place along the axes that `a` and `b` have after their first."""
    if rank(a) == 1:
        return raw.RaggedMatMul(a, b, *sizes, transpose_a=transpose_a, transpose_b=transpose_b)
    heads, axes = all_sizes(a)[1:], list(range(1, rank(a)))
    for axis, size in zip(axes, heads, strict=True):
        b = with_size(b, size, axis)
    a, b = (raw.Reshape(raw.Transpose(x, vector([*axes, 0])), vector([product(all_sizes(x))])) for x in (a, b))
    repeated = [raw.Tile(lengths, vector([product(heads)])) for lengths in sizes]
    return _products(a, b, repeated, transpose_a, transpose_b)


def _multiply(
    a: RaggedOrDense, b: RaggedOrDense, transpose_a: bool, transpose_b: bool, heads: int = 0
) -> RaggedOrDense:
    """`matmul`, where the matrices are followed by `heads` dense axes that belong to the batch."""
    dtype = splits_dtype(a, b)
    batch, left, right = _paired(a, b, heads, dtype)
    depths = _depths(left, right, transpose_a, transpose_b)
    rows = left.widest() if transpose_a else left.heights
    columns = right.heights if transpose_b else right.widest()
    values = _products(
        left.filled_out(rows) if transpose_a else left.values_at_width(depths),
        right.values_at_width(depths) if transpose_b else right.filled_out(columns),
        [rows.lengths(), depths.lengths(), columns.lengths()],
        transpose_a,
        transpose_b,
    )
    total = rows.total() if transpose_a else left.widths.nrows
    items = _for_each_row(columns, rows, total)
    if heads:
        sizes = [*all_sizes(left.values)[1:], items.total()]
        values = raw.Reshape(with_size(values, product(sizes)), vector(sizes))
        values = raw.Transpose(values, vector([heads, *range(heads)]))
    elif isinstance(items, Uniform):
        values = with_size(values, items.total())
    return fold(nest([*batch, rows, items][1:], values))


@ragged_form(linalg.matmul)
def matmul(
    a: Operand,
    b: Operand,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    name: str | None = None,
) -> AnyTensor:
    hint = next(x.dtype for x in (a, b) if is_ragged(x))
    a, b = as_tensor(a, hint), as_tensor(b, hint)
    if min(rank(a), rank(b)) < 2:
        raise ShapeError(f"matmul needs tensors of rank at least 2, got {a.shape} and {b.shape}")
    if (transpose_a and adjoint_a) or (transpose_b and adjoint_b):
        raise InvalidArgumentError("an operand is either transposed or adjoint")
    a, b = elementwise.conj(a) if adjoint_a else a, elementwise.conj(b) if adjoint_b else b
    transpose_a, transpose_b = transpose_a or adjoint_a, transpose_b or adjoint_b
    if not is_ragged(b) and rank(b) == 2 and rank(flat_of(a)) >= 2 + transpose_a:
        return map_flat_values(linalg.matmul, a, b, transpose_a, transpose_b)
    try:
        return _multiply(a, b, transpose_a, transpose_b)
    except ShapeError as error:
        raise ShapeError(f"matmul cannot take {Shape(a.shape)} and {Shape(b.shape)}: {error.message}") from None


def _swapped(x: RaggedOrDense, axis: int) -> RaggedOrDense:
    """`x` with `axis` and the next one swapped. The second must have one length all along the first."""
    depth = ragged_rank(x)
    if axis > depth or not depth:
        order = list(range(rank(flat_of(x))))
        order[axis - depth], order[axis - depth + 1] = axis - depth + 1, axis - depth
        return nest(partitions_of(x), raw.Transpose(flat_of(x), vector(order)))
    dtype = splits_dtype(x)
    (*outer, heights, widths), values = peel(shaping.expand_dims(x, 0), axis + 2, dtype)
    columns = _Matrices(heights, widths, flat_of(values)).widest()
    if not isinstance(widths, Uniform):
        values = after([merge(widths, _for_each_row(columns, heights, widths.nrows))], values)
    total = columns.total()
    owner = columns.row_ids(total)
    starts = pick(compose([heights, widths]).starts(), owner) + columns.columns(owner)
    step = pick(columns.lengths(), owner)
    swapped = select(values, starts, starts + step * pick(heights.lengths(), owner), step, dtype)
    (rows,), values = peel(swapped, 1, dtype)
    if isinstance(heights, Uniform):
        rows = Uniform.of(total, heights.width, dtype)
        values = with_count(values, rows.total())
    return fold(nest([*outer, columns, rows][1:], values))


@attrs.frozen
class _Term:
    """An operand of `einsum`, with a label for each axis."""

    x: RaggedOrDense
    labels: str

    def summed_onto(self, kept: str) -> _Term:
        axes = [axis for axis, label in enumerate(self.labels) if label not in kept]
        labels = "".join(label for label in self.labels if label in kept)
        return _Term(reduction.reduce_sum(self.x, axes), labels) if axes else self

    def arranged(self, order: str) -> RaggedOrDense:
        """With its axes in this order, and one of size 1 for each label that it lacks."""
        x, places = self.x, [order.index(label) for label in self.labels]
        for end in range(len(places) - 1, 0, -1):
            for axis in range(end):
                if places[axis] > places[axis + 1]:
                    x, places[axis], places[axis + 1] = _swapped(x, axis), places[axis + 1], places[axis]
        for axis in sorted(set(range(len(order))) - set(places)):
            x = shaping.expand_dims(x, axis)
        return x

    @property
    def outer(self) -> str:
        """The labels of the axes that the flat values have as their first."""
        return self.labels[: ragged_rank(self.x) + 1] if is_ragged(self.x) else ""

    def as_matrices(self, batch: str, first: str, second: str, heads: str) -> tuple[RaggedOrDense, bool]:
        """As a batch of `first` by `second`, and whether it is transposed, which spares moving it."""
        is_flipped = 0 <= self.labels.find(second) < self.labels.find(first)
        while batch and batch[0] not in self.labels:
            batch = batch[1:]
        return self.arranged(batch + (second + first if is_flipped else first + second) + heads), is_flipped


def _contract_values(a: _Term, b: _Term, needed: str) -> _Term | None:
    """A dense product of the flat values, if it leaves the rows of `a` as they are."""
    outer = a.outer
    if is_ragged(b.x):
        if b.outer != outer or partitions_of(a.x) != partitions_of(b.x):
            return None
    elif not set(outer).isdisjoint(b.labels):
        return None
    if not set(outer) <= set(needed):
        return None
    inner = "".join(label for label in dict.fromkeys(needed) if label in a.labels + b.labels and label not in outer)
    left, right = (term.labels[max(len(term.outer) - 1, 0) :] for term in (a, b))
    values = linalg.einsum(f"{left},{right}->{outer[-1:]}{inner}", flat_of(a.x), flat_of(b.x))
    return _Term(nest(partitions_of(a.x), values), outer + inner)


def _heads(a: _Term, b: _Term, needed: str) -> str:
    """The batch labels that are dense in both terms and come after the ragged ones in the result, so need not move."""
    outer = a.outer + b.outer
    last = max(map(needed.find, outer))
    return "".join(
        label for label in a.labels if label in b.labels and label not in outer and needed.find(label) > last
    )


def _contract(a: _Term, b: _Term, needed: str) -> _Term:
    """One matrix product, of which the last label of each kind is an axis. All the others are its batch."""
    a, b = a.summed_onto(needed + b.labels), b.summed_onto(needed + a.labels)
    if not is_ragged(a.x) and is_ragged(b.x):
        a, b = b, a
    if (contracted := _contract_values(a, b, needed)) is not None:
        return contracted
    heads = _heads(a, b, needed)
    row = ("<" + "".join(label for label in a.labels if label not in b.labels))[-1]
    column = (">" + "".join(label for label in b.labels if label not in a.labels))[-1]
    depth = ("*" + "".join(label for label in a.labels if label not in needed))[-1]
    batch = "".join(label for label in dict.fromkeys(a.labels + b.labels) if label not in row + column + depth + heads)
    left, flip_a = a.as_matrices(batch, row, depth, heads)
    right, flip_b = b.as_matrices(batch, depth, column, heads)
    result = _multiply(left, right, flip_a, flip_b, len(heads)) if heads else linalg.matmul(left, right, flip_a, flip_b)
    labels = batch + row + column + heads
    for spare in "><":
        if spare in labels:
            result, labels = shaping.squeeze(result, [labels.index(spare)]), labels.replace(spare, "")
    return _Term(result, labels).summed_onto(needed)


@ragged_form(linalg.einsum)
def einsum(equation: str, *inputs: Operand, name: str | None = None, optimize: object = None) -> AnyTensor:
    hint = next(x.dtype for x in inputs if is_ragged(x))
    operands = [as_tensor(x, hint) for x in inputs]
    ranks = [rank(x) for x in operands]
    linalg.einsum(equation, *(np.zeros((1,) * count) for count in ranks))  # For its errors.
    labels, output = spell_out(equation, ranks)
    if any(len(set(own)) < len(own) for own in labels):
        raise InvalidArgumentError(f"with a ragged tensor, einsum takes no diagonals, but got {equation!r}")
    result, *others = map(_Term, operands, labels)
    while others:
        result = _contract(result, others.pop(0), output + "".join(term.labels for term in others))
    return result.summed_onto(output).arranged(output)
