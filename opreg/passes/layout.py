"""`choose_layouts`: keeps channels last between convolutions.

An op that keeps its channels first is defined as a transpose, the op, and a transpose back. This pass moves each
transpose back past the ops that follow, until it meets the next one and the two cancel.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from opreg.graph import Node, Tensor, core_ops
from opreg.graph.copying import given_attrs
from opreg.passes.plan_graph import PlanGraph
from opreg.registry.binding import map_args

# From a node, and the place of each axis once the channels are last, to its outputs with their channels last.
_Mover = Callable[[Node, list[int]], Sequence[Tensor] | None]
# After one of these, a transpose is how a model leaves the layout of images, as patches become a sequence.
_REARRANGING = ("Reshape", core_ops.TRANSPOSE)


def choose_layouts(graph: PlanGraph) -> PlanGraph:
    for node in graph.sweep():
        mover = _move_elementwise if node.op_def.elementwise else _MOVERS.get(node.type)
        if mover is None or not any(_source_of(graph, tensor) is not None for tensor in node.flat_inputs):
            continue
        if graph.is_removable(node) and not graph.needs_check(node):
            outputs, parts = graph.build_for(node, partial(_move, mover))
            if outputs is None:
                graph.discard(parts)
            else:
                graph.replace(node, outputs, parts, absorbs=True)
    return graph


def _to_first(rank: int) -> list[int]:
    return [0, rank - 1, *range(1, rank - 1)]


def _source_of(graph: PlanGraph, tensor: Tensor) -> Tensor | None:
    """The tensor with its channels last, if this one is only a transpose of that."""
    node = tensor.op
    if node.type != core_ops.TRANSPOSE or (tensor.ndim or 0) < 3 or not graph.is_removable(node):
        return None
    source: Tensor = node.inputs[0]
    if source.op.type in _REARRANGING:
        return None
    return source if _numbers(node.inputs[1]) == _to_first(len(tensor.shape)) else None


def _numbers(tensor: Tensor) -> list[int] | None:
    value = tensor.spec.value
    return value.ravel().tolist() if value is not None and tensor.spec.is_constant else None


def _move(mover: _Mover, node: Node) -> list[Tensor] | None:
    rank = max(len(tensor.shape) for tensor in node.flat_inputs)
    if (outputs := mover(node, _to_first(rank))) is None:
        return None
    return [core_ops.call(core_ops.TRANSPOSE, y, _to_first(rank)) if y.ndim == rank else y for y in outputs]


def _channels_last(x: Tensor, rank: int) -> Tensor:
    assert isinstance(x.graph, PlanGraph)
    if x.ndim == rank and (source := _source_of(x.graph, x)) is not None:
        return source
    if all(type(dim) is int and dim == 1 for dim in x.shape):
        return x
    for _ in range(rank - len(x.shape)):
        x = core_ops.call(core_ops.EXPAND_DIMS, x, 0)
    moved: Tensor = core_ops.call(core_ops.TRANSPOSE, x, [0, *range(2, rank), 1])
    return moved


def _again(node: Node, inputs: Sequence[Any]) -> Sequence[Tensor]:
    return node.graph.add_node(node.op_def, inputs, given_attrs(node), location=None).flat_outputs


def _like(tensor: Tensor, numbers: object) -> Tensor:
    return tensor.graph.add_constant(np.array(numbers, tensor.dtype).reshape(tensor.shape.as_list()), location=None)


def _move_elementwise(node: Node, places: list[int]) -> Sequence[Tensor] | None:
    graph = node.graph
    assert isinstance(graph, PlanGraph)
    if not any(x.ndim == len(places) and _source_of(graph, x) is not None for x in node.flat_inputs):
        return None
    if any(tensor.ndim != len(places) for tensor in node.flat_outputs):
        return None
    return _again(node, map_args(lambda x: _channels_last(x, len(places)), node.inputs))


def _move_along_axes(data: int, axes: int, node: Node, places: list[int]) -> Sequence[Tensor] | None:
    """For an op whose input number `axes` names axes of the input number `data`."""
    inputs, rank = list(node.inputs), len(places)
    if (named := _numbers(inputs[axes])) is None or node.attrs.get("batch_dims"):
        return None
    if node.type == core_ops.GATHER and (inputs[1].ndim != 1 or inputs[0].ndim != rank):
        return None
    is_pooling = {axis % rank for axis in named} == set(range(2, rank))  # What is left is in the same order.
    if not is_pooling and any(tensor.ndim != rank for tensor in node.flat_outputs):
        return None
    (inputs[data],) = map_args(lambda x: _channels_last(x, rank), [inputs[data]])
    inputs[axes] = _like(inputs[axes], [places[axis] for axis in named])
    return _again(node, inputs)


def _move_per_axis(node: Node, places: list[int]) -> Sequence[Tensor] | None:
    """For an op whose other inputs, but for scalars, have an entry for each axis of the first."""
    x, *others = node.inputs
    order = np.argsort(places)
    if any(node.attrs.get(f"{name}_mask") for name in ("begin", "end", "ellipsis", "new_axis", "shrink_axis")):
        return None
    if not all(other.ndim == 0 or (other.spec.is_constant and other.shape[0] == len(places)) for other in others):
        return None
    moved = [_like(other, other.spec.value[order]) if other.ndim else other for other in others]
    return _again(node, [_channels_last(x, len(places)), *moved])


_MOVERS: dict[str, _Mover] = {
    **dict.fromkeys((core_ops.CONCAT, "Sum", "Mean", "Max", "Min"), partial(_move_along_axes, 0, 1)),
    **dict.fromkeys(("SplitV", core_ops.GATHER), partial(_move_along_axes, 0, 2)),
    "Split": partial(_move_along_axes, 1, 0),
    **dict.fromkeys(("Pad", "PadV2", "MirrorPad", "Slice", core_ops.STRIDED_SLICE), _move_per_axis),
}
