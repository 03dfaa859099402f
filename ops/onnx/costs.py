"""The costs that ONNX's ops do not inherit: there is no decomposition, or it counts more than the op stands for."""

from __future__ import annotations

from opreg.graph import Node
from opreg.ops.costs import has_no_products
from opreg.registry import cost
from opreg.shapes import DimLike

has_no_products(
    """
    BitCast ConcatFromSequence DequantizePacked ImageDecoder OptionalHasElement RegexFullMatch SequenceAt
    SequenceConstruct SequenceEmpty SequenceErase SequenceInsert SequenceLength SplitToSequence StoredTensor
    StringNormalizer StringSplit TfIdfVectorizer
    """,
    prefix="onnx::",
)
# These lose or meet unknown ranks most often, and a decomposition needs ranks.
has_no_products("Flatten Identity Optional OptionalGetElement Reshape Squeeze Unsqueeze", "view", "onnx::")
# Their decompositions would copy each body, and so rename its nodes.
has_no_products("If", "branches", "onnx::")
has_no_products("Loop", "loop", "onnx::")


@cost("onnx::GroupedMatMul")
def grouped_mat_mul_cost(op: Node) -> DimLike:
    """Data decides the size of each group, but not their sum."""
    count: DimLike = op.outputs[0].shape.num_elements() * op.inputs[0].shape[-1]
    return count


@cost("onnx::CausalConvWithState")
def causal_conv_cost(op: Node) -> DimLike:
    count: DimLike = op.outputs[0].shape.num_elements() * op.inputs[1].shape[1:].num_elements()
    return count
