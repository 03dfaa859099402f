"""Where inference lost a rank or a computed size in an ONNX model, and so could not check the nodes that read it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from opreg.graph.graph import Graph
from opreg.graph.node import Node, Tensor
from opreg.registry.binding import flatten_args
from opreg.registry.inference import Alternatives
from opreg.schema.dtypes import VARIANT
from opreg.shapes.spec import is_small


def gaps(graph: Graph) -> Iterator[tuple[Node, str]]:
    """At most one message for each kind of gap, with the first node that it affects."""
    if found := _readers_of_lost_ranks(graph):
        yield _summary(found, "the rank of {} is not known before a run")
    if found := readers_of_lost_sizes(graph.nodes):
        yield _summary(found, "{} is computed from sizes in a way that inference does not follow")


def _summary(found: dict[Node, Tensor], cause: str) -> tuple[Node, str]:
    node, tensor = next(iter(found.items()))
    others = f" and {len(found) - 1} more" if len(found) > 1 else ""
    return node, f"{cause.format(repr(tensor.name))}, so only a run can tell whether this node{others} will work"


def _is_inferred(node: Node) -> bool:
    """Failed and unknown nodes have findings of their own, and a program's ops may leave their shapes open at will."""
    return node.error is None and not node.op_def.is_opaque and node.type.startswith("onnx::")


def _readers_of_lost_ranks(graph: Graph) -> dict[Node, Tensor]:
    """Each node that reads a tensor whose rank an op lost, with the tensor where that happened."""
    origins: dict[Tensor, Tensor] = {}
    readers = {}
    for node in filter(_is_inferred, graph.nodes):
        origin = next((origins[x] for x in node.flat_inputs if x in origins), None)
        if origin is not None and not (node.op_def.elementwise and len(node.flat_inputs) == 1):
            readers[node] = origin
        had_ranks = bool(node.flat_inputs) and all(has_rank(x) and x.dtype != VARIANT for x in node.flat_inputs)
        for output in node.flat_outputs:
            if not has_rank(output) and (origin is not None or (had_ranks and not node.warnings)):
                origins[output] = output if origin is None else origin
    return readers


def has_rank(tensor: Tensor) -> bool:
    """Or one of two ranks, for each of which its readers are inferred."""
    return tensor.ndim is not None or isinstance(tensor.spec.content, Alternatives)


def _is_followed(tensor: Tensor) -> bool:
    """A symbol that may be negative stands for an integer that was not."""
    return tensor.spec.value is not None and all(symbol.low >= 0 for symbol in tensor.spec.value_symbols)


def readers_of_lost_sizes(nodes: Iterable[Node]) -> dict[Node, Tensor]:
    """Likewise for a small tensor that follows from sizes and constants alone, but has no value."""
    from_sizes: set[Tensor] = set()
    origins: dict[Tensor, Tensor] = {}
    readers = {}
    for node in nodes:
        from_sizes.update(filter(_is_followed, node.flat_outputs))
        if not _is_inferred(node):
            continue
        if (origin := next((origins[x] for x in _deciding_inputs(node) if x in origins), None)) is not None:
            readers[node] = origin
        is_from_sizes = bool(node.flat_inputs) and not node.has_effects and from_sizes.issuperset(node.flat_inputs)
        origin = next((origins[x] for x in node.flat_inputs if x in origins), None)
        for output in node.flat_outputs:
            if is_from_sizes and output not in from_sizes:
                from_sizes.add(output)
                if origin is not None or is_small(output.shape):
                    origins[output] = output if origin is None else origin
    return readers


def _deciding_inputs(node: Node) -> list[Tensor]:
    """Those whose values decide whether the node works: sizes, axes and indices."""
    positions = {*node.values_read, *(i for i, arg in enumerate(node.op_def.inputs) if arg.name == "indices")}
    deciding: list[Tensor] = flatten_args([node.inputs[position] for position in sorted(positions)])
    return deciding
