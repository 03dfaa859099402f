"""What the operands of ONNX's ops are for, as far as `fix` must tell them apart."""

from __future__ import annotations

from collections.abc import Container

from opreg.graph.graph import Graph
from opreg.graph.node import Node, Tensor

MEASURING_OPS = ("onnx::Shape", "onnx::Size")


def _ops(names: str, positions: Container[int]) -> dict[str, Container[int]]:
    return {name if "::" in name else f"onnx::{name}": positions for name in names.split()}


_ALL, _ALL_BUT_FIRST = range(1 << 20), range(1, 1 << 20)
# Operands that say how to treat another: sizes, axes and the like.
_PARAMETERS = {
    **_ops("ConstantOfShape Range", _ALL),
    **_ops("Reshape Expand Tile Slice Split Squeeze Unsqueeze Resize Upsample Pad TopK CumSum Trilu", _ALL_BUT_FIRST),
    **_ops("OneHot ReduceSum ReduceMean ReduceMax ReduceMin ReduceProd ReduceL2 SplitToSequence", _ALL_BUT_FIRST),
}
# Operands that may have an axis for the batch or a length. Other ops have one in their first operand.
# A layer's weights and a table that is looked up have none.
_SIZED = {
    **_ops("Add Sub Mul Div Pow Min Max Sum And Or Xor Where Concat", _ALL),
    **_ops("Equal Less LessOrEqual Greater GreaterOrEqual MatMul Einsum ScatterND ScatterElements", _ALL),
    **_ops("Slice DequantizeLinear Shape Size Range ConstantOfShape If", ()),
    **_ops("Gather GatherElements GatherND", [1]),
    **_ops("RNN GRU LSTM", [5, 6]),
    **_ops("Attention RotaryEmbedding", [3]),
    **_ops("Loop Scan", _ALL),
    **_ops("com.microsoft::EmbedLayerNormalization", [1, 7, 8]),
    **_ops("com.microsoft::Attention", [3, 5]),
    **_ops("com.microsoft::MultiHeadAttention", [4, 5]),
}


def operands_of(node: Node) -> list[Tensor | None]:
    """By their positions in the file."""
    return [item for arg in node.inputs for item in (arg if isinstance(arg, list) else [arg])]


def may_be_sized(node: Node, position: int) -> bool:
    return position in _SIZED.get(node.type, [0])


def shape_arithmetic(graph: Graph) -> set[Tensor]:
    """The tensors of known value that parameters are computed from. Their own shapes never follow the inputs."""
    found: set[Tensor] = set()
    for node in reversed(graph.nodes):
        is_step = node.type not in MEASURING_OPS and not found.isdisjoint(node.flat_outputs)
        for position, tensor in enumerate(operands_of(node)):
            is_parameter = is_step or position in _PARAMETERS.get(node.type, ())
            if is_parameter and tensor is not None and tensor.spec.value is not None:
                found.add(tensor)
    return found


def computed_from(graph: Graph, inputs: Container[str]) -> set[Tensor]:
    """The tensors that depend on what the inputs hold, rather than on their shapes alone."""
    found: set[Tensor] = set()
    for node in graph.nodes:
        is_input = not node.flat_inputs and any(tensor.name in inputs for tensor in node.flat_outputs)
        if is_input or (node.type not in MEASURING_OPS and not found.isdisjoint(node.flat_inputs)):
            found.update(node.flat_outputs)
    return found
