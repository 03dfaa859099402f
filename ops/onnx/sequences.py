"""SequenceMap, and the gradients of sequences and optionals. The gradient of a sequence is a sequence."""

from __future__ import annotations

import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import NotKnownError
from opreg.graph import Node, Tensor, TensorLike, core_ops
from opreg.ops.onnx.common import INT64, arange, cast, decomposes, scalar, shape_of
from opreg.ops.types import Gradients
from opreg.registry import gradient, not_differentiable
from opreg.schema.dtypes import VARIANT
from opreg.shapes import TensorSpec
from opreg.transforms import call_body, known_value, trace_body

_POSITION = TensorSpec([], INT64)


def onnx_op(name: str, *inputs: TensorLike | None, **attrs: int) -> Tensor:
    """For the ops on sequences and optionals, which no primitive stands for."""
    result: Tensor = core_ops.call(f"onnx::{name}", *inputs, **attrs)
    return result


def _positions(sequence: Tensor) -> Tensor:
    return arange(0, onnx_op("SequenceLength", sequence))


@decomposes("SequenceMap")
def sequence_map(op: Node) -> list[Tensor]:
    first, others = op.inputs
    body, count = op.attr("body"), onnx_op("SequenceLength", first)
    operands = [first, *others]

    def one_round(*inputs: Tensor) -> list[Tensor]:
        *sequences, position = inputs
        items = [onnx_op("SequenceAt", x, position) if x.dtype == VARIANT else x for x in operands]
        pairs = zip(sequences, call_body(body, items, op.captures_of(body)), strict=True)
        return [onnx_op("SequenceInsert", sequence, result, None) for sequence, result in pairs]

    for other in others:
        if other.dtype == VARIANT:
            is_as_long = raw.Equal(count, onnx_op("SequenceLength", other))
            count = raw.Guard(count, is_as_long, message="the sequences must have one length")
    empty = [onnx_op("SequenceEmpty") for _ in body.outputs]
    traced = trace_body(one_round, [*(x.spec for x in empty), _POSITION])
    return list(raw.Scan(empty, [arange(0, count)], [], [], body=traced)[0])


not_differentiable("onnx::SequenceEmpty", "onnx::SequenceLength", "onnx::OptionalHasElement")


def _like(grad: Tensor, x: Tensor) -> Tensor:
    """Inference does not follow what the gradient of a sequence holds."""
    return raw.CheckShape(grad if x.dtype is None else raw.Cast(grad, DstT=x.dtype), shape_of(x))


def _from_front(position: Tensor | None, count: Tensor) -> Tensor:
    """A position that has been checked, among `count`. By default it is the last."""
    return raw.FloorMod(np.int64(-1) if position is None else cast(scalar(position), INT64), count)


@gradient("onnx::SequenceConstruct")
def sequence_construct_grad(op: Node, grad: Tensor) -> Gradients:
    return [_like(onnx_op("SequenceAt", grad, np.int64(i)), x) for i, x in enumerate(op.inputs[0])]


@gradient("onnx::SequenceAt")
def sequence_at_grad(op: Node, grad: Tensor) -> Gradients:
    zeros = raw.ZerosLike(op.inputs[0])
    position = _from_front(op.inputs[1], onnx_op("SequenceLength", zeros))
    return onnx_op("SequenceInsert", onnx_op("SequenceErase", zeros, position), grad, position), None


@gradient("onnx::SequenceInsert")
def sequence_insert_grad(op: Node, grad: Tensor) -> Gradients:
    _, tensor, position = op.inputs
    if position is not None:  # One that counts from the end does so in the shorter sequence.
        position = cast(scalar(position), INT64)
        position = position - raw.Cast(position < 0, DstT=INT64)
    else:
        position = np.int64(-1)
    return onnx_op("SequenceErase", grad, position), _like(onnx_op("SequenceAt", grad, position), tensor), None


@gradient("onnx::SequenceErase")
def sequence_erase_grad(op: Node, grad: Tensor) -> Gradients:
    sequence, position = op.inputs
    position = _from_front(position, onnx_op("SequenceLength", sequence))
    return onnx_op("SequenceInsert", grad, raw.ZerosLike(onnx_op("SequenceAt", sequence, position)), position), None


@gradient("onnx::SplitToSequence")
def split_to_sequence_grad(op: Node, grad: Tensor) -> Gradients:
    x, split = op.inputs
    drops_axis = not op.attr("keepdims")
    if drops_axis and split is not None:
        if split.ndim is None:
            raise op.locate(NotKnownError("the gradient needs the rank of split"))
        drops_axis = split.ndim == 0 and int(known_value(split)) == 1
    return _like(onnx_op("ConcatFromSequence", grad, axis=op.attr("axis"), new_axis=int(drops_axis)), x), None


@gradient("onnx::ConcatFromSequence")
def concat_from_sequence_grad(op: Node, grad: Tensor) -> Gradients:
    (sequence,), axis = op.inputs, op.attr("axis")
    if op.attr("new_axis"):
        return onnx_op("SplitToSequence", grad, None, axis=axis, keepdims=0)
    size = trace_body(lambda position: [shape_of(onnx_op("SequenceAt", sequence, position))[axis]], [_POSITION])
    _, (sizes,) = raw.Scan([], [_positions(sequence)], [], [], body=size, num_collected=1)
    return onnx_op("SplitToSequence", grad, sizes, axis=axis)


@gradient("onnx::Optional")
def optional_grad(op: Node, grad: Tensor) -> Gradients:
    (x,) = op.inputs
    return grad if x.dtype == VARIANT else _like(onnx_op("OptionalGetElement", grad), x)


@gradient("onnx::OptionalGetElement")
def optional_get_element_grad(op: Node, grad: Tensor) -> Gradients:
    return onnx_op("Optional", grad) if op.inputs[0].dtype == VARIANT else grad
