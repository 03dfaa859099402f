"""The order of the rows of a matrix."""

from __future__ import annotations

from opreg.registry import shape_fn
from opreg.shapes import InferenceContext, Shape


@shape_fn("LexicalArgSort")
def lexical_arg_sort_shape(c: InferenceContext) -> Shape:
    return c.with_rank(c.input("rows"), 2)[:1]
