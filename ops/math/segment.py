"""Reductions over the rows that share a segment id."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Protocol, overload

from opreg import builtin_ops as raw
from opreg.graph import Dense, IndexedSlices, Node, Tensor, TensorLike, TensorOrArray, convert_to_tensor
from opreg.ops.array.gather import shape64
from opreg.ops.array_tools import raw_op
from opreg.ops.dispatch import Ragged, dispatchable
from opreg.ops.math.elementwise import named
from opreg.ops.types import Gradients, Operand, RaggedOrDense
from opreg.registry import declare_op, gradient

__all__ = [
    "segment_max",
    "segment_mean",
    "segment_min",
    "segment_prod",
    "segment_softmax",
    "segment_sum",
    "unsorted_segment_max",
    "unsorted_segment_mean",
    "unsorted_segment_min",
    "unsorted_segment_prod",
    "unsorted_segment_sqrt_n",
    "unsorted_segment_sum",
]

_SORTED_IDS = "segment_ids: {}  # A sorted vector; the output has one more row than its last entry."
_COUNT, _COUNT_TYPE = "num_segments: Tnumsegments", "Tnumsegments: {int32, int64} = DT_INT32"

for _kind, _types, _what, _if_empty in (
    ("Sum", "numbertype", "sum", "0"),
    ("Prod", "numbertype", "product", "1"),
    ("Max", "realnumbertype", "maximum", "the dtype's lowest finite value"),
    ("Min", "realnumbertype", "minimum", "the dtype's highest finite value"),
    ("Mean", "numbertype", "mean", None),
):
    declare_op(
        f"Segment{_kind}",
        ["data: T", _SORTED_IDS.format("Tindices")],
        ["output: T"],
        [f"T: {_types}", "Tindices: {int32, int64}"],
        doc=f"The {_what} of the rows of `data` in each segment. An empty segment gives {int(_kind == 'Prod')}.",
    )
    if _if_empty:
        declare_op(
            f"UnsortedSegment{_kind}",
            [
                "data: T",
                "segment_ids: Tindices  # Of a shape that data's starts with. Negative ids are dropped.",
                _COUNT,
            ],
            ["output: T"],
            [f"T: {_types}", "Tindices: {int16, int32, int64}", _COUNT_TYPE],
            doc=f"The {_what} of the slices of `data` in each segment. An empty segment gives {_if_empty}.",
        )

for _kind, _types, _what in (
    ("Sum", "realnumbertype", "sum"),
    ("Mean", "{bfloat16, half, float, double}", "mean"),
    ("SqrtN", "{bfloat16, half, float, double}", "sum, over the square root of the count,"),
):
    _attrs = [f"T: {_types}", *(f"{name}: {{int32, int64}} = DT_INT32" for name in ("Tidx", "Tsegmentids"))]
    _attrs.append("sparse_gradient: bool = false  # Ignored: the gradient is always sparse.")
    _inputs = ["data: T", "indices: Tidx"]
    _doc = f"The {_what} of the rows `data[indices]` in each segment. An empty segment gives 0."
    declare_op(f"SparseSegment{_kind}", [*_inputs, _SORTED_IDS.format("Tsegmentids")], ["output: T"], _attrs, doc=_doc)
    declare_op(
        f"SparseSegment{_kind}WithNumSegments",
        [*_inputs, "segment_ids: Tsegmentids  # A sorted vector.", _COUNT],
        ["output: T"],
        [*_attrs, _COUNT_TYPE],
        doc=_doc,
    )


class _Segments:
    """Moves values between the slices of a node's data and its segments."""

    def __init__(self, op: Node, ids: TensorLike) -> None:
        self.ids, self.count = ids, shape64(op.outputs[0])[0]
        self.may_drop = op.type.startswith("Unsorted")

    def total(self, values: TensorLike) -> Dense:
        return raw.UnsortedSegmentSum(values, self.ids, self.count)

    def spread(self, values: TensorOrArray) -> Dense:
        """Each slice's segment's row of `values`; zeros for a slice that was dropped."""
        return _spread(values, self.ids) if self.may_drop else raw.Gather(values, self.ids)


def _spread(values: TensorOrArray, ids: TensorLike) -> Dense:
    """`values[ids]`, with zeros for a negative id."""
    zeros = raw.Fill(raw.ConcatV2([[1], shape64(values)[1:]], 0), 0, T=values.dtype)
    rows = raw.Maximum(raw.Cast(ids, DstT="int64"), -1) + 1
    return raw.Gather(raw.ConcatV2([zeros, values], 0), rows)


def _share_of_sum(segments: _Segments, data: Tensor, output: Tensor, grad: Tensor) -> Tensor:
    return segments.spread(grad)


def _share_of_mean(segments: _Segments, data: Tensor, output: Tensor, grad: Tensor) -> Tensor:
    return segments.spread(grad / segment_sizes(grad, segments.ids, segments.count))


def _share_of_sqrt_n(segments: _Segments, data: Tensor, output: Tensor, grad: Tensor) -> Tensor:
    return segments.spread(grad / raw.Sqrt(segment_sizes(grad, segments.ids, segments.count)))


def _share_of_extremum(segments: _Segments, data: Tensor, output: Tensor, grad: Tensor) -> Tensor:
    """Ties share equally."""
    is_chosen = raw.Equal(data, segments.spread(output))
    ties = raw.Maximum(segments.total(raw.Cast(is_chosen, DstT=data.dtype)), 1)
    return raw.SelectV2(is_chosen, segments.spread(grad / ties), 0)


def _share_of_product(segments: _Segments, data: Tensor, output: Tensor, grad: Tensor) -> Tensor:
    """The product of the other factors, without dividing by zero."""
    is_zero = raw.Equal(data, 0)
    nonzero, zero = raw.SelectV2(is_zero, 1, data), raw.SelectV2(is_zero, data, 0)
    others = segments.spread(raw.UnsortedSegmentProd(nonzero, segments.ids, segments.count)) / nonzero
    flags = raw.Cast(is_zero, DstT="int64")
    other_zeros = segments.spread(segments.total(flags)) - flags
    # A single other zero stays a factor, so that the second derivative sees it.
    single = raw.SelectV2(raw.Equal(other_zeros, 1), segments.spread(segments.total(zero)) - zero, 0)
    return segments.spread(grad) * others * raw.SelectV2(raw.Equal(other_zeros, 0), 1, single)


def segment_sizes(like: TensorOrArray, ids: TensorLike, num_segments: TensorLike) -> Dense:
    """The size of each segment, at least 1, in a shape that broadcasts with the output `like`."""
    ones = raw.OnesLike(raw.Cast(ids, DstT="int64"))
    counts = raw.Maximum(raw.UnsortedSegmentSum(ones, ids, num_segments), 1)
    column = raw.ConcatV2([shape64(counts), raw.OnesLike(shape64(like)[1:])], 0)
    return raw.Cast(raw.Reshape(counts, column), DstT=like.dtype)


_Share = Callable[[_Segments, Tensor, Tensor, Tensor], Tensor]


def _segment_gradient(share: _Share) -> Callable[[Node, Tensor], Gradients]:
    def segment_grad(op: Node, grad: Tensor) -> Gradients:
        data, is_sparse = op.inputs[0], op.type.startswith("Sparse")
        rows = share(_Segments(op, op.inputs[1 + is_sparse]), data, op.outputs[0], grad)
        first = IndexedSlices(rows, op.inputs[1], shape64(data)) if is_sparse else raw.CheckShape(rows, shape64(data))
        return first, *(None for _ in op.inputs[1:])

    return segment_grad


_UNSORTED, _SORTED = ["UnsortedSegment{}"], ["Segment{}"]
_SPARSE = ["SparseSegment{}", "SparseSegment{}WithNumSegments"]
for _kind, _share, _names in (
    ("Sum", _share_of_sum, _UNSORTED + _SORTED + _SPARSE),
    ("Prod", _share_of_product, _UNSORTED + _SORTED),
    ("Max", _share_of_extremum, _UNSORTED + _SORTED),
    ("Min", _share_of_extremum, _UNSORTED + _SORTED),
    ("Mean", _share_of_mean, _SORTED + _SPARSE),
    ("SqrtN", _share_of_sqrt_n, _SPARSE),
):
    for _name in _names:
        gradient(_name.format(_kind))(_segment_gradient(_share))


class _Sorted(Protocol):
    def __call__(self, data: TensorLike, segment_ids: TensorLike, name: str | None = None) -> Dense: ...


class _Unsorted(Protocol):
    @overload
    def __call__(
        self, data: Ragged, segment_ids: Operand, num_segments: TensorLike, name: str | None = None
    ) -> RaggedOrDense: ...
    @overload
    def __call__(
        self, data: TensorLike, segment_ids: Operand, num_segments: TensorLike, name: str | None = None
    ) -> Dense: ...


class _Sparse(Protocol):
    def __call__(
        self,
        data: TensorLike,
        indices: TensorLike,
        segment_ids: TensorLike,
        num_segments: TensorLike | None = None,
        name: str | None = None,
        sparse_gradient: bool = False,
    ) -> Dense: ...


def _as_unsorted(dense: Callable[[TensorLike, TensorLike, TensorLike, str | None], Dense]) -> _Unsorted:
    """`dispatchable`, for a function that then needs no overloads of its own."""
    return dispatchable(dense)


def _sorted(kind: str) -> _Sorted:
    def reduce(data: TensorLike, segment_ids: TensorLike, name: str | None = None) -> Dense:
        return raw_op(f"Segment{kind}")(data, segment_ids, name=name)

    doc = f"{kind} of the rows of `data` for each of the sorted ids."
    return named(reduce, f"segment_{kind.lower()}", doc, __name__)


def _unsorted(kind: str) -> _Unsorted:
    def reduce(data: TensorLike, segment_ids: TensorLike, num_segments: TensorLike, name: str | None = None) -> Dense:
        return raw_op(f"UnsortedSegment{kind}")(data, segment_ids, num_segments, name=name)

    doc = f"{kind} of the slices of `data` for each id below `num_segments`. Negative ids are dropped."
    return _as_unsorted(named(reduce, f"unsorted_segment_{kind.lower()}", doc, __name__))


def _sparse(kind: str, suffix: str) -> _Sparse:
    def reduce(
        data: TensorLike,
        indices: TensorLike,
        segment_ids: TensorLike,
        num_segments: TensorLike | None = None,
        name: str | None = None,
        sparse_gradient: bool = False,
    ) -> Dense:
        if num_segments is None:
            return raw_op(f"SparseSegment{kind}")(data, indices, segment_ids, name=name)
        op = raw_op(f"SparseSegment{kind}WithNumSegments")
        return op(data, indices, segment_ids, num_segments, name=name)

    doc = f"{kind} of the rows `data[indices]` for each of the sorted ids."
    return named(reduce, f"sparse_segment_{suffix}", doc, __name__)


segment_sum, segment_prod, segment_mean = _sorted("Sum"), _sorted("Prod"), _sorted("Mean")
segment_max, segment_min = _sorted("Max"), _sorted("Min")
unsorted_segment_sum, unsorted_segment_prod = _unsorted("Sum"), _unsorted("Prod")
unsorted_segment_max, unsorted_segment_min = _unsorted("Max"), _unsorted("Min")
sparse_segment_sum, sparse_segment_mean = _sparse("Sum", "sum"), _sparse("Mean", "mean")
sparse_segment_sqrt_n = _sparse("SqrtN", "sqrt_n")


@_as_unsorted
def unsorted_segment_mean(
    data: TensorLike, segment_ids: TensorLike, num_segments: TensorLike, name: str | None = None
) -> Dense:
    """Mean of the slices of `data` for each id below `num_segments`. An empty segment gives 0."""
    total = unsorted_segment_sum(data, segment_ids, num_segments, name)
    return total / segment_sizes(total, convert_to_tensor(segment_ids, dtype_hint="int64"), num_segments)


@_as_unsorted
def unsorted_segment_sqrt_n(
    data: TensorLike, segment_ids: TensorLike, num_segments: TensorLike, name: str | None = None
) -> Dense:
    """Sum of the slices of `data` for each id, over the square root of their number."""
    total = unsorted_segment_sum(data, segment_ids, num_segments, name)
    return total / raw.Sqrt(segment_sizes(total, convert_to_tensor(segment_ids, dtype_hint="int64"), num_segments))


def segment_softmax(
    data: TensorLike, segment_ids: TensorLike, num_segments: TensorLike | None = None, name: str | None = None
) -> Dense:
    """The softmax of `data` among the slices that share an id, in the shape of `data`. A negative id gives 0.

    The ids may come in any order and leave segments empty. `num_segments` bounds them, and saves finding the largest.
    """
    x, ids = convert_to_tensor(data, dtype_hint="float32"), convert_to_tensor(segment_ids, dtype_hint="int64")
    if num_segments is None:
        num_segments = raw.Maximum(raw.Max(raw.Reshape(raw.Cast(ids, DstT="int64"), [-1]), 0), -1) + 1
    peaks = raw.UnsortedSegmentMax(raw.StopGradient(x), ids, num_segments)
    column = raw.ConcatV2([shape64(ids), raw.OnesLike(shape64(peaks)[1:])], 0)
    is_kept = raw.Reshape(raw.GreaterEqual(ids, 0), column)
    weights = raw.Exp(raw.SelectV2(is_kept, raw.Sub(x, _spread(peaks, ids)), -math.inf))
    totals = _spread(raw.UnsortedSegmentSum(weights, ids, num_segments), ids)
    return raw.RealDiv(weights, raw.SelectV2(is_kept, totals, 1), name=name)
