"""Batching rules for the ops that move elements, and for all whose inputs only need an axis added."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from opreg import builtin_ops as raw
from opreg.graph import Tensor, TensorLike, TensorOrArray
from opreg.ops.array_tools import as_int64, sizes_of
from opreg.ops.batching.batch import Batch, Outputs, Shared, Unbatchable
from opreg.registry.rules import batching
from opreg.shapes import Shape
from opreg.shapes.dim import is_same

# From an input of one example's call to that of the batch's.
_Role = Callable[[Batch, Any], object]


def data(op: Batch, x: Tensor | list[Tensor]) -> Tensor | list[Tensor]:
    return list(map(op.mapped, x)) if isinstance(x, list) else op.mapped(x)


def _shifted(axis: int) -> int:
    return axis + 1 if axis >= 0 else axis


def axes(op: Batch, x: Tensor) -> TensorLike:
    """Only constants: of an axis that is fed, no one has checked that it misses the batch's."""
    values = np.array(op.constant(x), x.dtype).reshape([int(size) for size in x.shape])
    return np.asarray(values + (values >= 0))


def sizes(op: Batch, x: Tensor) -> TensorOrArray:
    return op.sizes(op.shared(x))


def _led_by(first: object) -> _Role:
    return lambda op, x: raw.ConcatV2([np.array([first], x.dtype), op.shared(x)], 0)


shared = Batch.shared
_paddings = _led_by([0, 0])


def by_roles(*roles: _Role) -> Callable[[Batch], Outputs]:
    """The rule that calls the op again, with each input changed as its role says."""

    def rule(op: Batch) -> Outputs:
        outputs: Outputs = op.call(*[role(op, x) for role, x in zip(roles, op.inputs, strict=True)])
        return outputs

    return rule


_ROLES: dict[tuple[_Role, ...], tuple[str, ...]] = {
    (data,): (
        *("Softmax", "LogSoftmax", "Sort", "ArgSort", "PairedFFT", "AddN", "PreventGradient"),
        *("Cholesky", "MatrixInverse", "MatrixDeterminant", "MatrixCofactors", "MatrixDiag", "MatrixDiagPart"),
    ),
    (data, data): (
        *("MatrixSetDiag", "LowerBound", "UpperBound", "SparseSoftmaxCrossEntropyWithLogits", "Guard"),
        *("TanhGrad", "SigmoidGrad", "SqrtGrad", "RsqrtGrad", "ReciprocalGrad", "ReluGrad", "Relu6Grad"),
        *("LeakyReluGrad", "EluGrad", "SeluGrad", "SoftplusGrad", "SoftsignGrad"),
    ),
    (data, axes): (
        *("Sum", "Prod", "Max", "Min", "Mean", "All", "Any", "ArgMax", "ArgMin"),
        *("Cumsum", "Cumprod", "CumulativeLogsumexp", "ExclusiveCumprod", "ReverseV2", "ExpandDims", "ConcatV2"),
    ),
    (data, data, axes): ("DiscountedCumsum",),
    (axes, data): ("Split",),
    (data, shared, axes): ("SplitV", "Roll"),
    (data, sizes, axes): ("SumGrad",),
    (data, shared): ("TopKV2", "WrapIndices"),
    (data, shared, shared): ("MatrixBandPart",),
    (data, _led_by(1)): ("Tile",),
    (data, _led_by(-1)): ("CheckShape",),
    (data, _paddings): ("Pad", "MirrorPad", "MirrorPadGrad"),
    (data, _paddings, shared): ("PadV2",),
    # Each example draws numbers of its own.
    (sizes,): ("RandomUniform", "RandomStandardNormal", "TruncatedNormal"),
    (sizes, shared, shared): ("RandomUniformInt",),
}
for _roles, _ops in _ROLES.items():
    for _op in _ops:
        batching(_op)(by_roles(*_roles))


@batching("Pack")
@batching("Unpack")
@batching("OneHot")
@batching("Repeat")
def batch_along_attr(op: Batch) -> Outputs:
    first, *others = op.inputs
    outputs: Outputs = op.call(data(op, first), *map(op.shared, others), axis=_shifted(op.attr("axis")))
    return outputs


@batching("RepeatGradient")
def batch_repeat_gradient(op: Batch) -> Tensor:
    grad, repeats, shape = op.inputs
    return raw.RepeatGradient(op.mapped(grad), op.shared(repeats), sizes(op, shape), axis=_shifted(op.attr("axis")))


@batching("Shape")
@batching("ShapeN")
def batch_shape(op: Batch) -> list[Shared]:
    tensors = op.inputs[0] if op.type == "ShapeN" else op.inputs
    return [Shared(raw.Shape(x, out_type=op.attr("out_type"))[int(op.is_mapped(x)) :]) for x in tensors]


@batching("Size")
def batch_size(op: Batch) -> Shared:
    return Shared(raw.Size(_one_example_of(False, op.inputs[0]), out_type=op.attr("out_type")))


@batching("Rank")
def batch_rank(op: Batch) -> Shared:
    return Shared(raw.Rank(op.inputs[0]) - 1)


def _one_example_of(value: TensorLike, x: Tensor) -> Tensor:
    return raw.Fill(sizes_of(x)[1:], value)


@batching("ZerosLike")
@batching("OnesLike")
def batch_filled_like(op: Batch) -> Tensor | Shared:
    """They are shared, so that a gradient's seed or a loop's counter is."""
    (x,) = op.inputs
    if x.dtype is None or x.dtype.kind not in "biufc":
        result: Tensor = op.call(x)
        return result
    return Shared(_one_example_of(np.array(op.type == "OnesLike", x.dtype), x))


@batching("Reshape")
def batch_reshape(op: Batch) -> Tensor:
    """A -1 is resolved for one example, since an empty batch would leave it open."""
    x, shape = op.inputs
    wanted, found = op.shared(shape).spec.value, op.example.outputs[0].shape
    if wanted is not None and all(symbol.low >= 0 for symbol in shape.spec.value_symbols):
        if not any(is_same(size, -1) for size in wanted.tolist()):
            return raw.Reshape(x, op.sizes(shape))
        if found.symbols <= x.shape.symbols:
            return raw.Reshape(x, [x.shape[0], *found], Tshape="int64")
    return raw.Reshape(x, op.sizes(sizes_of(raw.Reshape(_one_example_of(False, x), shape))))


@batching("BroadcastTo")
@batching("Fill")
def batch_broadcast(op: Batch) -> Tensor:
    x, shape = op.inputs if op.type == "BroadcastTo" else op.inputs[::-1]
    target = sizes(op, shape)
    return raw.BroadcastTo(op.aligned(x, _length(shape)), target)


def _length(vector: Tensor) -> int:
    if not vector.shape.is_fully_defined():
        raise Unbatchable
    return int(vector.shape[0])


@batching("SumToShape")
def batch_sum_to_shape(op: Batch) -> Tensor:
    x, shape = op.inputs
    target = as_int64(op.shared(shape))
    if not (added := op.rank(x) - _length(shape)):
        return raw.SumToShape(x, op.sizes(target))
    return raw.SumToShape(raw.Sum(x, list(range(1, added + 1))), op.sizes(target))


@batching("Squeeze")
def batch_squeeze(op: Batch) -> Tensor:
    (x,), chosen = op.inputs, op.attr("squeeze_dims")
    if not chosen:
        chosen = [axis for axis, size in enumerate(op.example.inputs[0].shape) if is_same(size, 1)]
        if op.example.outputs[0].ndim != op.rank(x) - len(chosen):
            raise Unbatchable
    return raw.Squeeze(x, squeeze_dims=list(map(_shifted, chosen))) if chosen else x


@batching("Transpose")
@batching("ConjugateTranspose")
def batch_transpose(op: Batch) -> Outputs:
    x, perm = op.inputs
    outputs: Outputs = op.call(x, [0, *(axis % op.rank(x) + 1 for axis in op.constant(perm))])
    return outputs


@batching("EnsureShape")
def batch_ensure_shape(op: Batch) -> Tensor:
    return raw.EnsureShape(op.inputs[0], shape=[None] + Shape(op.attr("shape")))


@batching("Select")
def batch_select(op: Batch) -> Tensor:
    condition, *choices = map(op.mapped, op.inputs)
    t, e = choices[0], raw.CheckShape(choices[1], sizes_of(choices[0]))
    rank = op.rank(condition)
    if rank > 1 and rank != op.rank(t):
        raise Unbatchable
    stretched: Tensor = raw.CheckShape(condition, sizes_of(t)[: rank + 1])
    for _ in range(op.rank(t) - rank):
        stretched = raw.ExpandDims(stretched, -1)
    return raw.SelectV2(stretched, t, e)


@batching("CheckNumerics")
def batch_check_numerics(op: Batch) -> Tensor | Shared:
    checked: Tensor = op.call(*op.inputs)
    return checked if op.is_mapped(*op.inputs) else Shared(checked)


@batching("Assert")
def batch_assert(op: Batch) -> Outputs:
    condition, shown = op.inputs
    node: Outputs = op.call(
        raw.All(op.mapped(condition), 0) if op.rank(condition) == 0 else op.shared(condition), shown
    )
    return node


@batching("AssertAll")
def batch_assert_all(op: Batch) -> Outputs:
    condition, operands = op.inputs
    node: Outputs = op.call(op.mapped(condition), [op.aligned(x, op.rank(condition)) for x in operands])
    return node
