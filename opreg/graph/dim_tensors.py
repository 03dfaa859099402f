"""Builds the ops that compute a symbolic dim, from the shapes of the tensors that have its symbols."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from opreg.errors import NotKnownError
from opreg.graph import core_ops
from opreg.graph.core_ops import call
from opreg.graph.graph import Graph, symbolic_axes
from opreg.graph.node import Tensor
from opreg.graph.scopes import within
from opreg.schema.dtypes import DType
from opreg.shapes.atoms import Call, key_of
from opreg.shapes.dim import Dim, DimLike, as_dim, of_atom, split_constant

_INT64 = np.dtype(np.int64)


def dim_to_tensor(graph: Graph, dim: Dim, dtype: DType, near: Sequence[Any] = ()) -> Tensor:
    if (
        dtype.kind == "i"
        and dtype.itemsize >= 4
        and (known := graph.from_sizes(np.array(dim, object), dtype)) is not None
    ):
        return known
    tensors = [x for item in near for x in (item if isinstance(item, list) else [item]) if isinstance(x, Tensor)]
    result = within(graph, _build)(graph, dim, tensors, dtype if dtype == np.int32 else _INT64)
    return result if result.dtype == dtype else within(graph, call)(core_ops.CAST, result, DstT=dtype)  # type: ignore[no-any-return]


def _source_near(dim: Dim, near: list[Tensor]) -> tuple[Tensor, int, int] | None:
    variable, wanted = split_constant(dim)
    for tensor in near:
        for key, axis, constant in symbolic_axes(tensor.shape):
            if key == key_of(variable):
                return tensor, axis, wanted - constant
    return None


def _build(graph: Graph, dim: DimLike, near: list[Tensor], dtype: DType) -> Any:
    if isinstance(dim, int):
        return np.array(dim, dtype)
    source = _source_near(dim, near)
    if source is None and not (dim.size > 1 and all(graph.source_of(of_atom(s)) for s in dim.symbols)):
        source = graph.source_of(dim)
    if source is not None:
        tensor, axis, offset = source
        size = call(core_ops.GATHER, call(core_ops.SHAPE, tensor, out_type=dtype), axis, 0)
        return size + offset if offset else size
    if dim.as_symbol:
        raise NotKnownError(f"no tensor in this graph has the size {dim}")
    terms = []
    for monomial, coefficient in dim.terms:
        factors = [
            _call(graph, atom, near, dtype) if isinstance(atom, Call) else _build(graph, of_atom(atom), near, dtype)
            for atom in monomial
        ]
        terms.append(functools.reduce(operator.mul, factors + [coefficient] * (coefficient != 1 or not factors)))
    return functools.reduce(operator.add, terms)


def _call(graph: Graph, atom: Call, near: list[Tensor], dtype: DType) -> Any:
    args = [_build(graph, as_dim(arg), near, dtype) for arg in atom.args]

    def fold(op: str, *more: int) -> Any:
        return functools.reduce(functools.partial(call, op), [*args, *more])

    if atom.function == "broadcast":
        return fold(core_ops.MAXIMUM) * fold(core_ops.MINIMUM, 1)
    return fold({"min": core_ops.MINIMUM, "max": core_ops.MAXIMUM, **core_ops.OPERATORS}[atom.function])
