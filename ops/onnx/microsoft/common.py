"""What the decompositions of ONNX Runtime's ops share."""

from __future__ import annotations

from functools import partial

from opreg.errors import NotFoundError
from opreg.graph import Node, Tensor
from opreg.ops.onnx import common, quantisation

decomposes = partial(common.decomposes, domain="com.microsoft")
computes = partial(common.computes, domain="com.microsoft")
quantised = partial(quantisation.quantised, domain="com.microsoft")


def plus(x: Tensor, term: Tensor | None) -> Tensor:
    return x if term is None else x + term


def refuse(op: Node, attr: str, default: int = 0) -> None:
    """For an attr whose other values can be checked, but not run."""
    if op.attrs.get(attr, default) != default:
        raise NotFoundError(f"opreg does not run this op with {attr}={op.attrs[attr]}")
