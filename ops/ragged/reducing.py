"""Ragged forms of the reductions, and of what is built on them: softmax, running sums and segment reductions."""

from __future__ import annotations

from collections.abc import Callable

from opreg import builtin_ops as raw
from opreg.errors import DTypeError, ShapeError
from opreg.graph import Dense, DTypeLike, TensorLike, convert_to_tensor
from opreg.ops.array import gather, shaping
from opreg.ops.array_tools import as_dtype_of, as_int64, choice
from opreg.ops.math import elementwise, linalg, reduction, segment
from opreg.ops.nn import activations as nn
from opreg.ops.ragged.assembly import as_selector, nest
from opreg.ops.ragged.groups import Groups, overlay
from opreg.ops.ragged.levels import (
    AnyTensor,
    as_tensor,
    axes_of,
    axis_of,
    counts,
    flat_of,
    is_ragged,
    partitions_of,
    rank,
)
from opreg.ops.ragged.naming import ragged_form, takes_name
from opreg.ops.ragged.selecting import align_prefix
from opreg.ops.ragged.shaping import expand_dims
from opreg.ops.ragged.sizes import (
    INT64,
    as_indices,
    as_size,
    pick,
    scalar,
    with_rank,
)
from opreg.ops.ragged.tensor import RaggedTensor
from opreg.ops.types import Operand
from opreg.schema.dtypes import dtype_name

Rule = Callable[[Groups, Dense], Dense]
_AVERAGES = (reduction.reduce_mean, reduction.reduce_variance, reduction.reduce_std)


def _as_floats(flat: Dense) -> Dense:
    """Integers are divided as `/` divides them."""
    if flat.dtype.kind not in "iu":
        return flat
    return raw.Cast(flat, DstT="float32" if flat.dtype.itemsize <= 2 else "float64")


def _reduction(dense: Callable[..., Dense]) -> Callable[[Rule], Rule]:
    """Registers a rule from the groups and the flat values to one entry per group."""

    def register(rule: Rule) -> Rule:
        @ragged_form(dense)
        def function(
            input_tensor: AnyTensor, axis: TensorLike | None = None, keepdims: bool = False, name: str | None = None
        ) -> AnyTensor:
            flat = flat_of(input_tensor)
            if axis is None:
                result = dense(_as_floats(flat) if dense in _AVERAGES else flat)
                # As in TensorFlow, the axes of one flat value are kept twice. Listing all axes keeps each once.
                return raw.Reshape(result, [1] * (rank(input_tensor) + rank(flat) - 1)) if keepdims else result
            groups = Groups(input_tensor, axes_of(input_tensor, axis))
            return groups.finish(rule(groups, flat), keepdims)

        return rule

    return register


def _logical(op: str, groups: Groups, flat: Dense) -> Dense:
    if flat.dtype != bool:
        raise DTypeError(f"expected bool, got {dtype_name(flat.dtype)}")
    return groups.reduce(op, raw.Cast(flat, DstT="int32")) > 0


_reduction(reduction.reduce_sum)(lambda groups, flat: groups.reduce("Sum", flat))
_reduction(reduction.reduce_prod)(lambda groups, flat: groups.reduce("Prod", flat))
_reduction(reduction.reduce_min)(lambda groups, flat: groups.reduce("Min", flat))
_reduction(reduction.reduce_max)(lambda groups, flat: groups.reduce("Max", flat))
_reduction(reduction.reduce_mean)(lambda groups, flat: groups.reduce("Mean", _as_floats(flat)))
_reduction(reduction.reduce_all)(lambda groups, flat: _logical("Min", groups, flat))
_reduction(reduction.reduce_any)(lambda groups, flat: _logical("Max", groups, flat))


def _groups(x: AnyTensor, axis: TensorLike | None) -> Groups:
    return Groups(x, list(range(rank(x))) if axis is None else axes_of(x, axis))


@_reduction(reduction.reduce_variance)
def _variance(groups: Groups, flat: Dense) -> Dense:
    flat = _as_floats(flat)
    deviations = raw.Sub(flat, groups.spread(groups.reduce("Mean", flat)))
    return groups.reduce("Mean", reduction.squared_modulus(deviations))


_reduction(reduction.reduce_std)(lambda groups, flat: raw.Sqrt(_variance(groups, flat)))


@_reduction(reduction.reduce_euclidean_norm)
def _norm(groups: Groups, flat: Dense) -> Dense:
    return raw.Sqrt(groups.reduce("Sum", raw.Mul(flat, elementwise.conj(flat))))


@_reduction(reduction.reduce_logsumexp)
def _logsumexp(groups: Groups, flat: Dense) -> Dense:
    peak = raw.StopGradient(groups.reduce("Max", flat))
    shift = raw.SelectV2(raw.IsFinite(peak), peak, 0)
    total = groups.reduce("Sum", raw.Exp(raw.Sub(flat, groups.spread(shift))))
    return raw.AddV2(raw.Log(total), shift)


@ragged_form(reduction.count_nonzero)
def count_nonzero(
    input: AnyTensor,
    axis: TensorLike | None = None,
    keepdims: bool | None = None,
    dtype: DTypeLike = "int64",
    name: str | None = None,
) -> AnyTensor:
    ones = nest(partitions_of(input), reduction.count_nonzero(flat_of(input), [], dtype=dtype))
    return reduction.reduce_sum(ones, axis, bool(keepdims))


def _softmax(dense: Callable[..., Dense], finish: Callable[[Groups, Dense, Dense, Dense], Dense]) -> None:
    @ragged_form(dense)
    def function(logits: AnyTensor, axis: TensorLike | None = None, name: str | None = None) -> AnyTensor:
        nested, flat = partitions_of(logits), flat_of(logits)
        axis = axis_of(logits, -1 if axis is None else axis)
        if axis > len(nested):
            return nest(nested, dense(flat, axis - len(nested)))
        groups = Groups(logits, [axis])
        shifted = raw.Sub(flat, groups.spread(raw.StopGradient(groups.reduce("Max", flat))))
        weights = raw.Exp(shifted)
        # An empty group's total is never read, but its gradient would be 0/0.
        totals = raw.Maximum(groups.reduce("Sum", weights), 0.5)
        return nest(nested, finish(groups, shifted, weights, totals))


_softmax(nn.softmax, lambda groups, shifted, weights, totals: raw.RealDiv(weights, groups.spread(totals)))
_softmax(nn.log_softmax, lambda groups, shifted, _, totals: raw.Sub(shifted, groups.spread(raw.Log(totals))))


@ragged_form(linalg.l2_normalize)
def l2_normalize(
    x: AnyTensor, axis: TensorLike | None = None, epsilon: float = 1e-12, name: str | None = None
) -> AnyTensor:
    groups, flat = _groups(x, axis), flat_of(x)
    scale = raw.Rsqrt(raw.Maximum(groups.reduce("Sum", reduction.squared_modulus(flat)), epsilon))
    return nest(partitions_of(x), raw.Mul(flat, as_dtype_of(groups.spread(scale), flat.dtype)))


def _running(dense: Callable[..., Dense], in_runs: Callable[..., Dense]) -> None:
    @ragged_form(dense)
    def function(
        x: AnyTensor, axis: TensorLike = 0, exclusive: bool = False, reverse: bool = False, name: str | None = None
    ) -> AnyTensor:
        axis, nested, flat = axis_of(x, axis), partitions_of(x), flat_of(x)
        options = {"exclusive": exclusive, "reverse": reverse}
        if axis > len(nested):
            return nest(nested, dense(flat, axis - len(nested), **options))
        if axis == len(nested):
            return nest(nested, in_runs(flat, nested[-1].splits(), **options))
        order, runs = Groups(x, [axis]).sorted()
        return nest(nested, pick(in_runs(pick(flat, order), runs, **options), shaping.invert_permutation(order)))


_running(reduction.cumsum, lambda *inputs, **options: raw.RaggedCumsum(*inputs, **options))
_running(reduction.cumprod, lambda *inputs, **options: raw.RaggedCumprod(*inputs, **options))


def _segments(dense: Callable[..., Dense]) -> None:
    @ragged_form(dense)
    def function(data: Operand, segment_ids: Operand, num_segments: TensorLike, name: str | None = None) -> AnyTensor:
        data, segment_ids = as_tensor(data), as_selector(segment_ids, "int64")
        if rank(segment_ids) == 0:
            data, segment_ids = expand_dims(data, 0), expand_dims(segment_ids, 0)
        _, ids, data = align_prefix(data, segment_ids, "segment_ids")
        ids, size, kept = as_int64(as_indices(ids, "segment_ids")), as_size(num_segments, "num_segments"), []
        for partition, total in zip(partitions_of(data), counts(data)[1:], strict=True):
            merged, ids, size = overlay(partition, total, ids, size)
            kept.append(merged)
        return nest(kept, dense(flat_of(data), ids, scalar(size)))


for _kind in ("sum", "prod", "min", "max", "mean", "sqrt_n"):
    _segments(getattr(segment, f"unsorted_segment_{_kind}"))


@takes_name
def embedding_lookup_sparse(
    params: TensorLike,
    sp_ids: RaggedTensor,
    sp_weights: Operand | None = None,
    combiner: str | None = None,
    max_norm: float | Dense | None = None,
    name: str | None = None,
) -> Dense:
    """For each row of the ragged `sp_ids`, the "mean", "sum" or "sqrtn" of its embeddings. An empty row gives zeros.

    Without `sp_weights` and `max_norm`, the embeddings are added up as they are read, in eager calls too.
    """
    combiner = choice("combiner", combiner or "mean", ("mean", "sum", "sqrtn"))
    if not is_ragged(sp_ids) or rank(sp_ids) != 2:
        raise ShapeError("sp_ids must be a ragged tensor of rank 2")
    params, ids = convert_to_tensor(params), flat_of(as_selector(sp_ids, INT64))
    column = (slice(None), *[None] * (rank(params) - 1))
    weights: Dense
    if sp_weights is None:
        runs = sp_ids.row_splits
    else:
        (partition,), _, weights = align_prefix(as_tensor(sp_weights, params.dtype), sp_ids, "sp_ids")
        runs, weights = partition.splits(), as_dtype_of(with_rank(weights, 1, "flat weights"), params.dtype)
    if sp_weights is None and max_norm is None:
        total = raw.GatherReduce(params, ids, runs, reduction="sum")
    else:
        rows = gather.embedding_lookup(params, ids, max_norm)
        total = raw.RaggedReduce(rows if sp_weights is None else rows * weights[column], runs, reduction="sum")
    if combiner == "sum":
        return total
    if sp_weights is None:
        scale = raw.Cast(sp_ids.row_lengths(), DstT=params.dtype)
    else:
        scale = raw.RaggedReduce(weights if combiner == "mean" else weights * weights, runs, reduction="sum")
    return elementwise.divide_no_nan(total, (scale if combiner == "mean" else raw.Sqrt(scale))[column])
