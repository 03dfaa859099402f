"""Gathers from dense tensors, and the scatter-adds that are their gradients."""

from __future__ import annotations

from typing import overload

from opreg import builtin_ops as raw
from opreg.errors import ShapeError
from opreg.graph import Dense, IndexedSlices, Node, Tensor, TensorLike, TensorOrArray, convert_to_tensor
from opreg.ops.dispatch import Ragged, dispatchable
from opreg.ops.types import Gradients, Operand, R, RaggedOrDense
from opreg.registry import declare_op, gradient
from opreg.shapes import is_provably_equal

__all__ = ["batch_gather", "gather", "gather_nd"]

declare_op(
    "Gather",
    ["params: Tparams", "indices: Tindices"],
    ["output: Tparams  # Of shape indices.shape + params.shape[1:]."],
    [
        "validate_indices: bool = true  # Ignored: indices are always checked.",
        "Tparams: type",
        "Tindices: {int32, int64}",
    ],
    doc="Picks rows of `params`. An index outside `[0, params.shape[0])` is an error.",
)
declare_op(
    "GatherV2",
    [
        "params: Tparams  # Of rank at least axis + 1.",
        "indices: Tindices  # Of any rank.",
        "axis: Taxis  # A scalar; if negative, from the rank of params.",
    ],
    ["output: Tparams  # Of shape params.shape[:axis] + indices.shape[batch_dims:] + params.shape[axis + 1:]."],
    [
        "batch_dims: int = 0  # Leading axes that the two share; if negative, from the rank of indices.",
        "Tparams: type",
        "Tindices: {int16, int32, int64}",
        "Taxis: {int32, int64}",
    ],
    doc="Picks slices of `params` along `axis`. An index outside that axis is an error.",
    inherit_onnx="Gather",
)
declare_op(
    "GatherV2Gradient",
    ["params_shape: int64", "indices: Tindices", "axis: Taxis", "grad: T  # Of the shape of GatherV2's output."],
    ["output: T  # Of shape params_shape."],
    ["batch_dims: int = 0", "T: numbertype", "Tindices: {int16, int32, int64}", "Taxis: {int32, int64}"],
    doc="Adds each slice of `grad` to the place that GatherV2 would have read it from. Repeats add up.",
)
declare_op(
    "GatherNd",
    ["params: Tparams", "indices: Tindices  # Tuples along the last axis, no longer than the rank of params."],
    ["output: Tparams  # Of shape indices.shape[:-1] + params.shape[indices.shape[-1]:]."],
    ["Tparams: type", "Tindices: {int16, int32, int64}", "bad_indices_policy: {'', 'DEFAULT', 'ERROR'} = ''"],
    doc="Picks the slice `params[tuple]` for each tuple in `indices`. A tuple outside `params` is an error.",
)
declare_op(
    "BatchGather",
    ["DATA: T  # Rank r >= 2.", "INDICES: Tind  # Any rank q."],
    ["OUTPUT: T  # Rank q + r - 1."],
    ["T: type", "Tind: {int32, int64}"],
    doc="Caffe2's gather on axis 1, with one set of indices for all rows: `DATA[:, INDICES]`.",
    inherit_onnx="Gather",
)
declare_op(
    "BatchGatherGradient",
    ["DATA: T  # Only its shape is read.", "INDICES: Tind", "GO: T  # The gradient of BatchGather's output."],
    ["GI: T  # The gradient of DATA."],
    ["T: numbertype", "Tind: {int32, int64}"],
    doc="Adds each slice of `GO` to the place that BatchGather read it from. Repeats add up.",
)


def shape64(x: TensorLike) -> Dense:
    return raw.Shape(x, out_type="int64")


def _row_slices(params: Tensor, indices: Tensor, grad: Tensor) -> IndexedSlices:
    params_shape = shape64(params)
    if indices.ndim != 1:
        count = [raw.Size(indices, out_type="int64")]
        indices = raw.Reshape(indices, count)
        grad = raw.Reshape(grad, raw.ConcatV2([count, params_shape[1:]], 0))
    return IndexedSlices(grad, indices, params_shape)


@gradient("Gather")
def gather_grad(op: Node, grad: Tensor) -> Gradients:
    params, indices = op.inputs
    return _row_slices(params, indices, grad), None


@gradient("GatherV2")
def gather_v2_grad(op: Node, grad: Tensor) -> Gradients:
    params, indices, axis = op.inputs
    # On axis 0, batch_dims can only be 0.
    if axis.spec.is_constant and int(axis.spec.value) in (0, -(params.ndim or 0)):
        return _row_slices(params, indices, grad), None, None
    return raw.GatherV2Gradient(shape64(params), indices, axis, grad, batch_dims=op.attr("batch_dims")), None, None


@gradient("GatherV2Gradient")
def gather_v2_gradient_grad(op: Node, grad: Tensor) -> Gradients:
    _, indices, axis, _ = op.inputs
    return None, None, None, raw.GatherV2(grad, indices, axis, batch_dims=op.attr("batch_dims"))


@gradient("GatherNd")
def gather_nd_grad(op: Node, grad: Tensor) -> Gradients:
    params, indices = op.inputs
    if is_provably_equal(indices.shape[-1], 1):
        return _row_slices(params, indices[..., 0], grad), None
    return raw.ScatterNd(raw.Cast(indices, DstT="int64"), grad, shape64(params)), None


@gradient("BatchGather")
def batch_gather_grad(op: Node, grad: Tensor) -> Gradients:
    data, indices = op.inputs
    return raw.BatchGatherGradient(data, indices, grad), None


@gradient("BatchGatherGradient")
def batch_gather_gradient_grad(op: Node, grad: Tensor) -> Gradients:
    return None, None, raw.BatchGather(grad, op.inputs[1])


def _rank(x: TensorOrArray, name: str, why: str) -> int:
    if x.ndim is None:
        raise ShapeError(f"{why} needs the rank of {name}; declare it with set_shape")
    return int(x.ndim)


@overload
def gather(params: Ragged, indices: int, *, name: str | None = None) -> RaggedOrDense: ...
@overload
def gather(params: R, indices: TensorLike, *, name: str | None = None) -> R: ...
@overload
def gather(
    params: Operand,
    indices: R,
    validate_indices: object = None,
    axis: TensorLike | None = None,
    batch_dims: int = 0,
    name: str | None = None,
) -> R: ...
@overload
def gather(
    params: Ragged,
    indices: TensorLike,
    validate_indices: object = None,
    axis: TensorLike | None = None,
    batch_dims: int = 0,
    name: str | None = None,
) -> RaggedOrDense: ...
@overload
def gather(
    params: TensorLike,
    indices: TensorLike,
    validate_indices: object = None,
    axis: TensorLike | None = None,
    batch_dims: int = 0,
    name: str | None = None,
) -> Dense: ...
@dispatchable
def gather(
    params: TensorLike,
    indices: TensorLike,
    validate_indices: object = None,
    axis: TensorLike | None = None,
    batch_dims: int = 0,
    name: str | None = None,
) -> Dense:
    """Slices of `params` along `axis`, which defaults to the first axis after the `batch_dims` shared ones.

    Indices are always checked, so `validate_indices` is ignored.
    """
    if axis is None:
        axis = batch_dims
        if batch_dims < 0:
            indices = convert_to_tensor(indices, dtype_hint="int32")
            axis += _rank(indices, "indices", "a negative batch_dims with no axis")
    if batch_dims or name:
        return raw.GatherV2(params, indices, axis, batch_dims=batch_dims, name=name)
    return raw.GatherV2(params, indices, axis)


@overload
def batch_gather(params: Ragged, indices: Operand, name: str | None = None) -> RaggedOrDense: ...
@overload
def batch_gather(params: TensorLike, indices: Ragged, name: str | None = None) -> RaggedOrDense: ...
@overload
def batch_gather(params: TensorLike, indices: TensorLike, name: str | None = None) -> Dense: ...
@dispatchable
def batch_gather(params: TensorLike, indices: TensorLike, name: str | None = None) -> Dense:
    """`result[b..., k] = params[b..., indices[b..., k]]`: each row has its own indices, checked against that row."""
    indices = convert_to_tensor(indices, dtype_hint="int32")
    rank = _rank(indices, "indices", "batch_gather")
    if rank == 0:
        raise ShapeError("batch_gather needs indices of rank at least 1, got a scalar")
    return gather(params, indices, axis=rank - 1, batch_dims=rank - 1, name=name)


@overload
def gather_nd(params: Ragged, indices: Operand, batch_dims: int = 0, name: str | None = None) -> RaggedOrDense: ...
@overload
def gather_nd(params: TensorLike, indices: Ragged, batch_dims: int = 0, name: str | None = None) -> RaggedOrDense: ...
@overload
def gather_nd(params: TensorLike, indices: TensorLike, batch_dims: int = 0, name: str | None = None) -> Dense: ...
@dispatchable
def gather_nd(params: TensorLike, indices: TensorLike, batch_dims: int = 0, name: str | None = None) -> Dense:
    """`params[tuple]` for each tuple along the last axis of `indices`, within each of `batch_dims` shared axes."""
    if batch_dims == 0:
        return raw.GatherNd(params, indices, name=name)
    params, indices = convert_to_tensor(params), convert_to_tensor(indices, dtype_hint="int32")
    rank = _rank(indices, "indices", "gather_nd with batch_dims")
    if not 0 < batch_dims < rank or (params.ndim is not None and batch_dims > params.ndim):
        raise ShapeError(f"batch_dims is {batch_dims}, but params has rank {params.ndim} and indices rank {rank}")
    if indices.dtype.kind == "i":
        indices = raw.Cast(indices, DstT="int64")
    batch = shape64(params)[:batch_dims]
    indices = raw.CheckShape(indices, raw.ConcatV2([batch, [-1] * (rank - batch_dims)], 0))
    # Each tuple gets its own batch position in front.
    sizes = shape64(indices)
    column = raw.ConcatV2([sizes[:-1], [1]], 0)
    positions = [
        raw.Range(0, sizes[axis], 1)[(None,) * axis + (...,) + (None,) * (rank - axis - 1)]
        for axis in range(batch_dims)
    ]
    tuples = raw.ConcatV2([*(raw.BroadcastTo(position, column) for position in positions), indices], -1)
    return raw.GatherNd(params, tuples, name=name)


@overload
def embedding_lookup(
    params: Operand, ids: R, max_norm: float | TensorOrArray | None = None, name: str | None = None
) -> R: ...
@overload
def embedding_lookup(
    params: Ragged, ids: TensorLike, max_norm: float | TensorOrArray | None = None, name: str | None = None
) -> RaggedOrDense: ...
@overload
def embedding_lookup(
    params: TensorLike, ids: TensorLike, max_norm: float | TensorOrArray | None = None, name: str | None = None
) -> Dense: ...
@dispatchable
def embedding_lookup(
    params: TensorLike, ids: TensorLike, max_norm: float | TensorOrArray | None = None, name: str | None = None
) -> Dense:
    """The rows `params[ids]`, each scaled down to an L2 norm of at most `max_norm` if that is given."""
    if isinstance(params, list | tuple) and params and hasattr(params[0], "dtype"):
        if len(params) > 1:
            raise ShapeError("embedding_lookup takes one table, not shards; concatenate them first")
        params = params[0]
    params = convert_to_tensor(params)
    rows = gather(params, ids, name=name)
    if max_norm is None:
        return rows
    axes = list(range(1 - _rank(params, "params", "max_norm"), 0))
    squares = raw.Sum(rows * rows, axes, keep_dims=True)
    # The square root is never taken at 0, where it has no gradient.
    return rows * max_norm * raw.Rsqrt(raw.Maximum(squares, max_norm * max_norm))
