"""Ops that read or change a shape, make a tensor from sizes, join tensors or split one."""

from __future__ import annotations

import numpy as np

from opreg import builtin_ops as raw
from opreg.graph import Node, Tensor
from opreg.ops.array_tools import as_int64
from opreg.ops.export.calling import converted, form, formula, onnx, onnx_outputs
from opreg.ops.export.common import (
    arange,
    concat,
    count,
    expand_dims,
    filled,
    flat,
    product,
    rank,
    reshaped,
    row_ids,
    scatter,
    shape,
    size,
    splits_of,
    take,
    vector,
    where,
    zeros,
)
from opreg.ops.export.tensor_lists import zeros_of_list
from opreg.ops.onnx.common import INT64, is_integer
from opreg.schema.dtypes import VARIANT
from opreg.shapes import prove
from opreg.transforms import known_value

# An exported model does not check what these do.
LOST_CHECKS = "CheckCount CheckNumerics CheckRowSplits CheckSamePartition CheckShape EnsureShape Guard"
formula(f"Identity PlaceholderWithDefault PreventGradient StopGradient {LOST_CHECKS}", lambda x, *_: x)

form("Shape")(lambda op: converted(shape(op.inputs[0]), op.attr("out_type")))
form("ShapeN")(lambda op: [converted(shape(x), op.attr("out_type")) for x in op.inputs[0]])
form("Size")(lambda op: converted(product(shape(op.inputs[0])), op.attr("out_type")))
formula("Rank", lambda x: converted(count(shape(x)), np.dtype(np.int32)))
formula("ExpandDims", lambda x, axis: onnx("Unsqueeze", x, vector(axis)))
formula("BroadcastTo", lambda x, sizes: filled(x, sizes))
formula("Fill", lambda sizes, value: filled(value, sizes))
formula("ZerosLike", lambda x: zeros_of_list(x) if x.dtype == VARIANT else zeros(x, shape(x)))
formula("OnesLike", lambda x: filled(np.ones((), x.dtype), shape(x)))
formula("Tile", lambda x, multiples: x if x.ndim == 0 else onnx("Tile", x, as_int64(multiples)))
formula("InvertPermutation", lambda x: scatter(x, x, converted(arange(size(x)), x.dtype), "none"))
formula("ConcatV2", lambda values, axis: concat(*values, axis=int(known_value(axis).item())))


@form("Reshape")
def reshape(op: Node) -> Tensor:
    x, sizes = op.inputs[0], flat(as_int64(op.inputs[1]))
    dims = None if sizes.spec.value is None else sizes.spec.value.tolist()
    if dims is not None:
        open_axes = [axis for axis, dim in enumerate(dims) if prove(dim >= 0) is not True]
        if not open_axes or sum(prove(dim > 0) is not True for dim in dims) == 1:
            return onnx("Reshape", x, sizes, allowzero=1)
        found = op.outputs[0].shape[open_axes[0]]
        if len(open_axes) == 1 and isinstance(found, int):
            return reshaped(x, where(sizes < 0, found, sizes))
    # ONNX cannot solve for -1 beside a 0. Here zeros cancel in pairs.
    own = shape(x)
    rest = onnx("Div", product(raw.Maximum(own, 1)), product(raw.Maximum(sizes, 1)))
    own_zeros, given_zeros = (raw.Sum(converted(raw.Equal(dims, 0), INT64), 0) for dims in (own, sizes))
    return reshaped(x, where(sizes < 0, where(own_zeros > given_zeros, 0, rest), sizes))


@form("Squeeze")
def squeeze(op: Node) -> Tensor:
    (x,), axes = op.inputs, op.attr("squeeze_dims")
    return onnx("Squeeze", x, sorted({axis % x.ndim if x.ndim else axis for axis in axes}) or None)


@form("Transpose ConjugateTranspose")
def transpose(op: Node) -> Tensor:
    x, perm = op.flat_inputs[0], known_value(op.inputs[1]).tolist()
    perm = [axis % len(perm) for axis in perm]
    return x if perm == sorted(perm) else onnx("Transpose", x, perm=perm)


@form("Range")
def range_(op: Node) -> Tensor:
    start, limit, delta = op.flat_inputs
    if is_integer(start):
        return onnx("Range", start, limit, delta)
    # ONNX Runtime adds the steps up, which drifts.
    return start + converted(arange(converted(raw.Ceil((limit - start) / delta), INT64)), op.attr("Tidx")) * delta


@form("OneHot")
def one_hot(op: Node) -> Tensor:
    """ONNX's own would count a negative index from the end."""
    indices, depth, on_value, off_value = op.inputs
    axis = op.attr("axis")
    trailing = -1 - axis if axis < 0 else rank(indices) - axis
    classes = expand_dims(arange(depth), *range(1, trailing + 1))
    return where(raw.Equal(expand_dims(as_int64(indices), axis), classes), on_value, off_value)


@form("Pack")
def pack(op: Node) -> Tensor:
    axis = op.attr("axis")
    return concat(*(expand_dims(x, axis) for x in op.inputs[0]), axis=axis)


@form("Unpack")
def unpack(op: Node) -> list[Tensor]:
    return [take(op.inputs[0], position, op.attr("axis")) for position in range(op.attr("num"))]


@form("Split")
def split(op: Node) -> list[Tensor]:
    axis, x, parts = int(known_value(op.inputs[0]).item()), op.inputs[1], op.attr("num_split")
    return onnx_outputs("Split", x, filled(size(x, axis) // parts, parts), axis=axis, num_outputs=parts)


@form("SplitV")
def split_v(op: Node) -> list[Tensor]:
    x, sizes, axis = op.inputs[0], as_int64(op.inputs[1]), int(known_value(op.inputs[2]).item())
    lengths = where(sizes < 0, size(x, axis) - raw.Sum(sizes, 0) - 1, sizes)
    return onnx_outputs("Split", x, lengths, axis=axis, num_outputs=op.attr("num_split"))


@form("ConcatOffset")
def concat_offset(op: Node) -> list[Tensor]:
    axis, shapes = op.inputs
    length = count(shapes[0])
    is_joined = raw.Equal(arange(length), as_int64(axis) % length)
    offsets = where(is_joined, raw.Cumsum(raw.Pack(shapes), 0, exclusive=True), 0)
    return [take(offsets, position) for position in range(len(shapes))]


def _sources(repeats: Tensor, length: int | Tensor) -> Tensor:
    """For each element that Repeat gives, where it comes from."""
    counts = as_int64(repeats)
    if counts.ndim == 0:
        return onnx("Div", arange(counts * length), raw.Maximum(counts, 1))
    return row_ids(splits_of(filled(counts, length)))


@form("Repeat")
def repeat(op: Node) -> Tensor:
    (x, repeats), axis = op.inputs, op.attr("axis")
    return take(x, _sources(repeats, size(x, axis)), axis)


@form("RepeatGradient")
def repeat_gradient(op: Node) -> Tensor:
    (grad, repeats, sizes), axis = op.inputs, op.attr("axis")
    return raw.GatherV2Gradient(sizes, _sources(repeats, take(sizes, axis)), axis, grad)
