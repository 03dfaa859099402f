"""Folds a batch normalisation into the convolution before it: scales go into its filters, and shifts into one bias."""

from __future__ import annotations

import numpy as np

from opreg import builtin_ops as raw
from opreg.graph import Node, Tensor
from opreg.isolation import quietly
from opreg.passes import PlanGraph
from opreg.registry import rewrite
from opreg.registry.binding import freeze
from opreg.registry.ops import builtin_op
from opreg.transforms import known_value


def _per_channel(x: Tensor, result: Tensor) -> bool:
    """Whether `x` is a finite constant that varies along the last axis at most."""
    value = x.spec.value
    if value is None or not x.spec.is_constant or value.dtype.kind != "f" or value.ndim > (result.ndim or 0):
        return False
    return value.size in (1, *value.shape[-1:]) and bool(np.isfinite(value).all())


def _is_convolved(x: Tensor) -> bool:
    """Whether `x` is a convolution by constant filters that nothing else reads."""
    # A program may have an op of its own by that name.
    if x.op.type != "Convolution" or x.op.op_def is not builtin_op("Convolution"):
        return False
    if x.use_count > 1 or not x.op.inputs[1].spec.is_constant:
        return False
    return isinstance(x.graph, PlanGraph) and x.graph.is_removable(x.op)


def _convolution_and_bias(x: Tensor) -> tuple[Tensor, Tensor | None] | None:
    if _is_convolved(x):
        return x, None
    if x.op.type == "AddV2" and x.use_count == 1 and _is_convolved(x.op.inputs[0]) and _per_channel(x.op.inputs[1], x):
        return (x.op.inputs[0], x.op.inputs[1]) if x.op.inputs[0].shape.is_provably_equal(x.shape) else None
    return None


def _operands(op: Node) -> tuple[Tensor, Tensor | None, Tensor] | None:
    x, constant = op.inputs
    found = _convolution_and_bias(x)
    if found is None or not _per_channel(constant, x) or not x.shape.is_provably_equal(op.outputs[0].shape):
        return None
    return *found, constant


def _constant(function: np.ufunc, *inputs: Tensor) -> Tensor:
    """Computed now, so that the next rule sees a constant. All the plans of a graph share it."""
    graph, arrays = inputs[0].graph, list(map(known_value, inputs))
    assert isinstance(graph, PlanGraph)
    array = graph.prepared((function, freeze(arrays)), arrays, lambda: np.asarray(quietly(function)(*arrays)))
    return graph.add_constant(array, location=None)


@rewrite("Mul")
def scale_filters(op: Node) -> Tensor | None:
    if (found := _operands(op)) is None:
        return None
    convolved, bias, scale = found
    (x, filters), settings = convolved.op.inputs, convolved.op.attrs
    scaled = raw.Convolution(x, _constant(np.multiply, filters, scale), **settings)
    return scaled if bias is None else raw.AddV2(scaled, _constant(np.multiply, bias, scale))


@rewrite("AddV2")
@rewrite("Sub")
def join_shifts(op: Node) -> Tensor | None:
    if (found := _operands(op)) is None or (found[1] is None and op.type == "AddV2"):
        return None
    convolved, bias, shift = found
    total = (
        _constant(np.negative, shift)
        if bias is None
        else _constant(np.add if op.type == "AddV2" else np.subtract, bias, shift)
    )
    return raw.AddV2(convolved, total)
