"""Every op that the core calls by name. `ops/` declares them like any other, but for the two that need no inputs."""

from __future__ import annotations

from typing import Any

from opreg.registry import declare_op

# Graphs.
CONST = "Const"
PLACEHOLDER = "Placeholder"
PLACEHOLDER_WITH_DEFAULT = "PlaceholderWithDefault"
CHECK_SHAPE = "CheckShape"
FEEDABLE = (PLACEHOLDER, PLACEHOLDER_WITH_DEFAULT)

# Declared here, so that a graph can be given its inputs and weights before any family has loaded.
CONST_OP = declare_op(CONST, [], ["output: dtype"], ["value: tensor", "dtype: type"], doc="A constant.")
PLACEHOLDER_OP = declare_op(
    PLACEHOLDER,
    outputs=["output: dtype"],
    attrs=["dtype: type", "shape: shape = { unknown_rank: true }"],
    doc="An input of the graph, which must be fed.",
)

# Dims and lists as tensors.
SHAPE = "Shape"
GATHER = "GatherV2"
PACK = "Pack"
CAST = "Cast"
MINIMUM = "Minimum"
MAXIMUM = "Maximum"

# Gradients.
IDENTITY = "Identity"
CHECK_NUMERICS = "CheckNumerics"
ADD_N = "AddN"
ONES_LIKE = "OnesLike"
ZEROS_LIKE = "ZerosLike"
CONCAT = "ConcatV2"
SCATTER_ROWS = "GatherV2Gradient"
SUM_TO_SHAPE = "SumToShape"
SEGMENT_SUM = "UnsortedSegmentSum"
UNIQUE = "Unique"
GUARD = "Guard"

# Contracts.
ASSERT_ALL = "AssertAll"

# Layouts.
TRANSPOSE = "Transpose"
EXPAND_DIMS = "ExpandDims"

# Operators.
STRIDED_SLICE = "StridedSlice"
SQUEEZE = "Squeeze"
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
