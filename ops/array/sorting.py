"""Sorting, searching what is sorted, and finding and counting distinct values."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar, overload

from opreg import builtin_ops as raw
from opreg.errors import DTypeError, InvalidArgumentError
from opreg.graph import Dense, DTypeLike, Node, Tensor, TensorLike, convert_to_tensor
from opreg.ops.array_tools import as_int64, choice, constant_of, rank_of, resolve_axis, sizes_of
from opreg.ops.dispatch import Ragged, dispatchable
from opreg.ops.types import Gradients, Operand, R, RaggedOrDense
from opreg.registry import declare_op, gradient, not_differentiable
from opreg.schema import dtype_name
from opreg.shapes import Dim, prove

if TYPE_CHECKING:
    from opreg.raw_ops import _UniqueOutputs, _UniqueWithCountsOutputs

__all__ = ["argsort", "searchsorted", "sort", "unique", "unique_with_counts"]

T = TypeVar("T")

_ORDERED = "T: {realnumbertype, bool, string}"
_INDEX = "{int32, int64} = DT_INT32"
_UNIQUE_OUTPUTS = ["y: T", "idx: out_idx  # Such that `y[idx]` is `x`."]

declare_op(
    "Sort",
    ["input: T"],
    ["output: T"],
    ["descending: bool = false", _ORDERED],
    doc="Sorts along the last axis. NaN counts as the largest value.",
)
declare_op(
    "ArgSort",
    ["input: T"],
    ["indices: index_type"],
    ["descending: bool = false", _ORDERED, f"index_type: {_INDEX}"],
    doc="The positions along the last axis, in the order of `Sort`. Equal elements keep their order.",
)
declare_op(
    "TopKV2",
    ["input: T", "k: Tk"],
    ["values: T", "indices: index_type"],
    [
        "sorted: bool = true  # Ignored: the results are always sorted.",
        "T: realnumbertype",
        "Tk: {int16, int32, int64} = DT_INT32",
        "index_type: {int16, int32, int64} = DT_INT32",
    ],
    doc="The `k` largest elements along the last axis, largest first. NaN wins, and of equal ones the first.",
)
for _op, _place in (("LowerBound", "first"), ("UpperBound", "last")):
    declare_op(
        _op,
        ["sorted_inputs: T  # `[..., n]`, each row ascending.", "values: T  # `[..., m]`"],
        ["output: out_type"],
        [_ORDERED, f"out_type: {_INDEX}"],
        doc=f"For each value, the {_place} position at which it could enter its row and keep that sorted.",
    )
declare_op(
    "Unique",
    ["x: T"],
    _UNIQUE_OUTPUTS,
    ["T: type", f"out_idx: {_INDEX}"],
    doc="The distinct elements of a vector, in the order they first occur. No two NaNs are equal.",
)
declare_op(
    "UniqueWithCounts",
    ["x: T"],
    [*_UNIQUE_OUTPUTS, "count: out_idx"],
    ["T: type", f"out_idx: {_INDEX}"],
    doc="`Unique`, and how often each element occurs.",
)
declare_op(
    "RowBincount",
    ["bins: int64  # `[..., n]`, none negative.", "size: int64", "weights: T  # `[..., n]`"],
    ["output: T  # `[..., size]`"],
    ["T: numbertype"],
    doc="Per row, the sum of the weights in each bin. Bins from `size` on are dropped.",
)
not_differentiable("ArgSort", "LowerBound", "UpperBound")


class TopK(NamedTuple, Generic[T]):
    values: T
    indices: T


def _put_back(grad: TensorLike, positions: TensorLike, x: TensorLike) -> Dense:
    return raw.GatherV2Gradient(sizes_of(x), positions, -1, grad, batch_dims=-1)


@gradient("Sort")
def sort_grad(op: Node, grad: Tensor) -> Gradients:
    (x,) = op.inputs
    return _put_back(grad, raw.ArgSort(x, descending=op.attr("descending"), index_type="int64"), x)


@gradient("TopKV2")
def top_k_grad(op: Node, grad: Tensor, _: None) -> Gradients:
    return _put_back(grad, op.outputs[1], op.inputs[0]), None


@gradient("Unique")
@gradient("UniqueWithCounts")
def unique_grad(op: Node, grad: Tensor, *_: None) -> Gradients:
    """Each element of `y` is its first occurrence in `x`."""
    sizes, count = sizes_of(op.inputs[0]), raw.Size(grad, out_type="int64")
    firsts = raw.UnsortedSegmentMin(raw.Range(0, sizes[0], 1), op.outputs[1], count)
    return raw.GatherV2Gradient(sizes, firsts, 0, grad)


@gradient("RowBincount")
def row_bincount_grad(op: Node, grad: Tensor) -> Gradients:
    bins, size, _ = op.inputs
    # Dropped bins read a column of zeros.
    zeros = raw.Fill(raw.ConcatV2([sizes_of(bins)[:-1], [1]], 0), 0, T=grad.dtype)
    padded = raw.ConcatV2([grad, zeros], -1)
    return None, None, raw.GatherV2(padded, raw.Minimum(bins, size), -1, batch_dims=-1)


def _along(op: Callable[..., Dense], values: TensorLike, axis: int, direction: str, name: str | None) -> Dense:
    descending = choice("direction", direction, ("ASCENDING", "DESCENDING")) == "DESCENDING"
    x = convert_to_tensor(values)
    if isinstance(axis, Tensor) and (axis := constant_of(axis)) is None:
        raise InvalidArgumentError("the axis to sort along must be a constant")
    if axis == -1 or resolve_axis(axis, rank_of(x, "sorting along another axis than -1")) == x.ndim - 1:
        return op(x, descending=descending, name=name)
    perm = list(range(x.ndim))
    perm[axis], perm[-1] = perm[-1], perm[axis]
    return raw.Transpose(op(raw.Transpose(x, perm), descending=descending), perm, name=name)


@overload
def sort(values: R, axis: int = -1, direction: str = "ASCENDING", name: str | None = None) -> R: ...
@overload
def sort(values: TensorLike, axis: int = -1, direction: str = "ASCENDING", name: str | None = None) -> Dense: ...
@dispatchable
def sort(values: TensorLike, axis: int = -1, direction: str = "ASCENDING", name: str | None = None) -> Dense:
    """`values` in "ASCENDING" or "DESCENDING" order along `axis`. NaN counts as the largest."""
    return _along(raw.Sort, values, axis, direction, name)


@overload
def argsort(
    values: R, axis: int = -1, direction: str = "ASCENDING", stable: bool = False, name: str | None = None
) -> R: ...
@overload
def argsort(
    values: TensorLike, axis: int = -1, direction: str = "ASCENDING", stable: bool = False, name: str | None = None
) -> Dense: ...
@dispatchable
def argsort(
    values: TensorLike, axis: int = -1, direction: str = "ASCENDING", stable: bool = False, name: str | None = None
) -> Dense:
    """The int32 positions that `sort` reads. Equal elements keep their order, whatever `stable` is."""
    return _along(raw.ArgSort, values, axis, direction, name)


@overload
def top_k(
    input: R, k: TensorLike = 1, sorted: bool = True, index_type: DTypeLike = "int32", name: str | None = None
) -> TopK[R]: ...
@overload
def top_k(
    input: TensorLike, k: TensorLike = 1, sorted: bool = True, index_type: DTypeLike = "int32", name: str | None = None
) -> TopK[Dense]: ...
@dispatchable
def top_k(
    input: TensorLike, k: TensorLike = 1, sorted: bool = True, index_type: DTypeLike = "int32", name: str | None = None
) -> TopK[Dense]:
    """The `values` and `indices` of the `k` largest elements along the last axis, largest first."""
    return TopK(*raw.TopKV2(input, k, sorted=sorted, index_type=index_type, name=name))


def in_top_k(targets: TensorLike, predictions: TensorLike, k: TensorLike, name: str | None = None) -> Dense:
    """For each row of `predictions`, whether all are finite and fewer than `k` exceed that of the row's target."""
    scores = convert_to_tensor(predictions, dtype_hint="float32")
    own = raw.GatherV2(scores, raw.ExpandDims(targets, -1), -1, batch_dims=-1)
    better = raw.Sum(as_int64(raw.Greater(scores, own)), -1)
    return raw.LogicalAnd(raw.Less(better, as_int64(k)), raw.All(raw.IsFinite(scores), -1), name=name)


def searchsorted(
    sorted_sequence: TensorLike,
    values: TensorLike,
    side: str = "left",
    out_type: DTypeLike = "int32",
    name: str | None = None,
) -> Dense:
    """Where each of `values` would enter its row of `sorted_sequence`: on the "left" or "right" of its equals."""
    op = raw.LowerBound if choice("side", side, ("left", "right")) == "left" else raw.UpperBound
    return op(sorted_sequence, values, out_type=out_type, name=name)


def unique(x: TensorLike, out_idx: DTypeLike = "int32", name: str | None = None) -> _UniqueOutputs:
    """`y`, the distinct elements of a vector in the order they first occur, and `idx`, with `y[idx]` equal to `x`."""
    return raw.Unique(x, out_idx=out_idx, name=name)


def unique_with_counts(
    x: TensorLike, out_idx: DTypeLike = "int32", name: str | None = None
) -> _UniqueWithCountsOutputs:
    """`unique`, with the `count` of each element of `y`."""
    return raw.UniqueWithCounts(x, out_idx=out_idx, name=name)


@overload
def bincount(
    arr: Ragged,
    weights: Operand | None = None,
    minlength: TensorLike | None = None,
    maxlength: TensorLike | None = None,
    dtype: DTypeLike = "int32",
    name: str | None = None,
    axis: int | None = None,
    binary_output: bool = False,
) -> RaggedOrDense: ...
@overload
def bincount(
    arr: TensorLike,
    weights: Ragged,
    minlength: TensorLike | None = None,
    maxlength: TensorLike | None = None,
    dtype: DTypeLike = "int32",
    name: str | None = None,
    axis: int | None = None,
    binary_output: bool = False,
) -> RaggedOrDense: ...
@overload
def bincount(
    arr: TensorLike,
    weights: TensorLike | None = None,
    minlength: TensorLike | None = None,
    maxlength: TensorLike | None = None,
    dtype: DTypeLike = "int32",
    name: str | None = None,
    axis: int | None = None,
    binary_output: bool = False,
) -> Dense: ...
@dispatchable
def bincount(
    arr: TensorLike,
    weights: TensorLike | None = None,
    minlength: TensorLike | None = None,
    maxlength: TensorLike | None = None,
    dtype: DTypeLike = "int32",
    name: str | None = None,
    axis: int | None = None,
    binary_output: bool = False,
) -> Dense:
    """How often each of 0, 1, ... occurs in `arr`, or the sum of its `weights`. With `axis=-1`, row by row.

    There are `max(arr) + 1` bins, but at least `minlength` and at most `maxlength`.
    """
    arr = convert_to_tensor(arr, dtype_hint="int32")
    if arr.dtype is not None and arr.dtype.kind not in "iu":
        raise DTypeError(f"arr must hold integers, got {dtype_name(arr.dtype)}")
    if axis not in (None, 0, -1):
        raise InvalidArgumentError(f"axis must be None, 0 or -1, got {axis!r}")
    if weights is None:
        weights = raw.Fill(sizes_of(arr), 1, T=dtype)
    elif binary_output:
        raise InvalidArgumentError("binary_output and weights exclude each other")
    bins = as_int64(arr)
    if axis != -1:
        bins, weights = (raw.Reshape(x, [-1]) for x in (bins, raw.CheckShape(weights, sizes_of(bins))))
    totals = raw.RowBincount(bins, _bin_count(bins, minlength, maxlength), weights, name=name)
    return raw.Minimum(totals, 1) if binary_output else totals


def _bin_count(bins: TensorLike, least: TensorLike | None, most: TensorLike | None) -> TensorLike:
    if isinstance(least, int | Dim) and isinstance(most, int | Dim) and prove(least >= most):
        return most
    count = raw.AddV2(raw.Maximum(raw.Max(raw.Reshape(bins, [-1]), 0), -1), 1)
    count = count if least is None else raw.Maximum(count, as_int64(least))
    return count if most is None else raw.Minimum(count, as_int64(most))
