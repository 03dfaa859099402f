"""The order of the rows of a matrix."""

from opreg.registry import declare_op, not_differentiable

declare_op(
    "LexicalArgSort",
    ["rows: T  # A matrix."],
    ["order: int64"],
    ["T: {numbertype, bool, string}"],
    doc="The positions of the rows, sorted by their first elements, then their second, and so on. It is stable.",
)
not_differentiable("LexicalArgSort")
