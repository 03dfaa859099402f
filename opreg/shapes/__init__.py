"""Symbolic dims, shapes, conditions on them, and the context that shape functions work in."""

from opreg.shapes.algebra import dim_max, dim_min, evaluate, substitute
from opreg.shapes.conditions import Condition, Truth, all_of, any_of, equal, is_provably_equal, negate, prove
from opreg.shapes.context import InferenceContext
from opreg.shapes.dim import Dim, DimLike
from opreg.shapes.parsing import parse_condition, parse_dim
from opreg.shapes.ranges import bounds
from opreg.shapes.requirements import Requirement
from opreg.shapes.shape import Shape, ShapeLike
from opreg.shapes.spec import TensorSpec

__all__ = [
    "Condition",
    "Dim",
    "DimLike",
    "InferenceContext",
    "Requirement",
    "Shape",
    "ShapeLike",
    "TensorSpec",
    "Truth",
    "all_of",
    "any_of",
    "bounds",
    "dim_max",
    "dim_min",
    "equal",
    "evaluate",
    "is_provably_equal",
    "negate",
    "parse_condition",
    "parse_dim",
    "prove",
    "substitute",
]
