"""Every op that the core calls by name. `ops/` declares them like any other."""

from __future__ import annotations

from typing import Any

# Graphs.
CONST = "Const"
PLACEHOLDER = "Placeholder"
PLACEHOLDER_WITH_DEFAULT = "PlaceholderWithDefault"
CHECK_SHAPE = "CheckShape"
FEEDABLE = (PLACEHOLDER, PLACEHOLDER_WITH_DEFAULT)

# Dims and lists as tensors.
SHAPE = "Shape"
GATHER = "GatherV2"
PACK = "Pack"
CAST = "Cast"
MINIMUM = "Minimum"
MAXIMUM = "Maximum"

# Gradients.
IDENTITY = "Identity"
ADD_N = "AddN"
ONES_LIKE = "OnesLike"
ZEROS_LIKE = "ZerosLike"
CONCAT = "ConcatV2"
SCATTER_ROWS = "GatherV2Gradient"
SUM_TO_SHAPE = "SumToShape"
SEGMENT_SUM = "UnsortedSegmentSum"

# Operators.
STRIDED_SLICE = "StridedSlice"
WHERE = "Where"
GATHER_ND = "GatherNd"
EQUAL = "Equal"
NOT_EQUAL = "NotEqual"
COMPLEX_ABS = "ComplexAbs"
DIVIDE = "RealDiv"
MATMUL = "MatMul"
BATCH_MATMUL = "BatchMatMulV2"
OPERATORS = {
    "+": "AddV2",
    "-": "Sub",
    "*": "Mul",
    "//": "FloorDiv",
    "%": "FloorMod",
    "**": "Pow",
    "&": "LogicalAnd",
    "|": "LogicalOr",
    "^": NOT_EQUAL,
    "<": "Less",
    "<=": "LessEqual",
    ">": "Greater",
    ">=": "GreaterEqual",
    "neg": "Neg",
    "abs": "Abs",
    "~": "LogicalNot",
}
_BITWISE = {"&": "BitwiseAnd", "|": "BitwiseOr", "^": "BitwiseXor", "~": "Invert"}
# What replaces those for some kinds of dtype.
OPERATORS_BY_KIND = {("+", "O"): "Add", **{(symbol, kind): op for symbol, op in _BITWISE.items() for kind in "iu"}}


def call(op: str, *inputs: Any, **attrs: Any) -> Any:
    """Adds a node, or runs the op now, as `raw_ops` would."""
    from opreg.runtime.dispatch import call_op

    return call_op(op, inputs, attrs)
