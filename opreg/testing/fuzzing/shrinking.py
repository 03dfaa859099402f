"""Makes a failing trial smaller for as long as it fails in the same way."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import islice

from opreg.errors import OpError
from opreg.graph import Graph, Node, Tensor, core_ops
from opreg.graph.copying import Copier, ancestors
from opreg.schema.arrays import Array
from opreg.shapes.dim import Dim, DimLike
from opreg.shapes.shape import Shape
from opreg.testing.faults import Fault
from opreg.testing.fuzzing.interpreter import Interpreter, Refused, TooLarge, read_only
from opreg.testing.fuzzing.trial import Trial, examine
from opreg.testing.variants import resized_arrays

_MAX_TRIES = 600
_Cut = Callable[[Graph, dict[Tensor, Array], Mapping[Tensor, Tensor]], Tensor]


def pruned(trial: Trial, fetches: list[Node], cuts: Mapping[Tensor, _Cut] = {}) -> Trial:
    """A copy of what `fetches` need. Each of `cuts` makes what stands for a tensor in the copy."""
    copier, feeds = Copier(Graph(), lenient=False), {}
    for node in ancestors(fetches):
        if node.type == core_ops.PLACEHOLDER:
            (tensor,) = node.flat_outputs
            feeds[copier.copy_input(node, tensor.spec).flat_outputs[0]] = trial.feeds[tensor]
        else:
            copier.copy(node)
        for tensor in cuts.keys() & set(node.flat_outputs):
            copier.tensors[tensor] = cuts[tensor](copier.target, feeds, copier.tensors)
    copy = Trial(copier.target, [copier.nodes[node] for node in fetches], feeds, trial.served)
    return pruned(copy, copy.fetches) if cuts else copy


def _as_constant(value: Array, graph: Graph, *_: object) -> Tensor:
    return graph.add_constant(value)


def _as_input(shape: Shape, value: Array, graph: Graph, feeds: dict[Tensor, Array], _: object) -> Tensor:
    tensor = graph.declare_input(shape, value.dtype, "cut")
    feeds[tensor] = value
    return tensor


def _as_other(other: Tensor, _: Graph, __: object, copies: Mapping[Tensor, Tensor]) -> Tensor:
    return copies[other]


def _cuts(trial: Trial) -> Iterator[tuple[Tensor, _Cut]]:
    interpreter, nodes = Interpreter(trial.feeds), trial.nodes
    with suppress(Refused, TooLarge, Fault):
        interpreter.run(nodes)
    values, fed = interpreter.values, {dim for tensor in trial.feeds for dim in tensor.shape.dims or ()}
    read = dict.fromkeys(tensor for node in reversed(nodes) for tensor in node.flat_inputs)
    for tensor in (tensor for tensor in read if tensor in values and tensor.op.flat_inputs):
        value, dims = values[tensor], tensor.shape.dims
        shape = Shape(dims and [dim if isinstance(dim, int) or dim in fed else None for dim in dims])
        yield tensor, partial(_as_input, shape, value)
        yield tensor, partial(_as_constant, value)
        for other in tensor.op.flat_inputs:
            if other.dtype == tensor.dtype and values[other].ndim == value.ndim:
                yield tensor, partial(_as_other, other)


def _smaller_feeds(trial: Trial) -> Iterator[Trial]:
    arrays = list(trial.feeds.values())
    groups: dict[DimLike, list[tuple[int, int]]] = {}
    for position, tensor in enumerate(trial.feeds):
        for axis, dim in enumerate(tensor.shape.dims or ()):
            groups.setdefault(dim, []).append((position, axis))
    for dim, axes in groups.items():
        if (
            isinstance(dim, Dim)
            and dim.as_symbol
            and not any(other != dim and dim.symbols <= getattr(other, "symbols", set()) for other in groups)
        ):
            for size in range(min(arrays[axes[0][0]].shape[axes[0][1]], 3)):
                for smaller in islice(resized_arrays(arrays, axes, size), 0, None, 3):
                    yield trial._replace(feeds=dict(zip(trial.feeds, map(read_only, smaller), strict=True)))


def _candidates(trial: Trial) -> Iterator[Callable[[], Trial]]:
    for node in trial.nodes:
        if node.flat_inputs and [node] != trial.fetches:
            yield partial(pruned, trial, [node])
    for node in trial.fetches if len(trial.fetches) > 2 else ():
        yield partial(pruned, trial, [other for other in trial.fetches if other is not node])
    for tensor, cut in _cuts(trial):
        yield partial(pruned, trial, trial.fetches, {tensor: cut})
    for smaller in _smaller_feeds(trial):
        yield partial(Trial, *smaller)


def shrink(trial: Trial, fault: Fault) -> tuple[Trial, Fault]:
    tries = iter(range(_MAX_TRIES))

    def failing(candidates: Iterator[Callable[[], Trial]]) -> tuple[Trial, Fault] | None:
        for make, _ in zip(candidates, tries, strict=False):
            try:
                with suppress(OpError):  # The smaller graph cannot be built.
                    examine(smaller := make())
            except Fault as again:
                if again.kind == fault.kind:
                    return smaller, again
        return None

    trial, fault = failing(iter([partial(pruned, trial, trial.fetches)])) or (trial, fault)
    while smaller := failing(_candidates(trial)):
        trial, fault = smaller
    return trial, fault
