"""Builds the ops that compute a symbolic dim, from the shapes of the tensors that have its symbols."""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from opreg.errors import ShapeError
from opreg.graph import core_ops
from opreg.graph.core_ops import call
from opreg.graph.graph import Graph
from opreg.graph.node import Tensor
from opreg.graph.scopes import within
from opreg.schema.dtypes import DType
from opreg.shapes.atoms import Call
from opreg.shapes.dim import Dim, DimLike, is_same, of_atom, split_constant

_INT64 = np.dtype(np.int64)


def dim_to_tensor(graph: Graph, dim: Dim, dtype: DType, near: Sequence[Any] = ()) -> Tensor:
    tensors = [x for item in near for x in (item if isinstance(item, list) else [item]) if isinstance(x, Tensor)]
    result = within(graph, _build)(graph, dim, tensors, dtype if dtype == np.int32 else _INT64)
    return result if result.dtype == dtype else within(graph, call)(core_ops.CAST, result, DstT=dtype)  # type: ignore[no-any-return]


def _axes(tensor: Tensor) -> Iterator[tuple[DimLike, tuple[Tensor, int]]]:
    """Each symbolic dim without its constant term, since `rows + 1` gives `rows` as well."""
    for axis, dim in enumerate(tensor.shape.dims or ()):
        if isinstance(dim, Dim):
            yield split_constant(dim)[0], (tensor, axis)


def _origin(graph: Graph | None, variable: DimLike) -> tuple[Tensor, int] | None:
    """The first tensor with this dim. Later ones would make the result depend on more than it must."""
    while graph is not None:
        for node in graph._nodes[graph.dim_sources_scanned :]:
            for tensor in node.flat_outputs:
                for key, source in _axes(tensor):
                    graph.dim_sources.setdefault(key, source)
        graph.dim_sources_scanned = len(graph._nodes)
        if variable in graph.dim_sources:
            return graph.dim_sources[variable]
        graph = graph.parent
    return None


def _build(graph: Graph, dim: DimLike, near: list[Tensor], dtype: DType) -> Any:
    if isinstance(dim, int):
        return np.array(dim, dtype)
    variable, constant = split_constant(dim)
    source = next((found for tensor in near for key, found in _axes(tensor) if is_same(key, variable)), None)
    if source is None and not (dim.size > 1 and all(_origin(graph, of_atom(s)) for s in dim.symbols)):
        source = _origin(graph, variable)
    if source is not None:
        tensor, axis = source
        size = call(core_ops.GATHER, call(core_ops.SHAPE, tensor, out_type=dtype), axis, 0)
        offset = constant - split_constant(tensor.shape[axis])[1]
        return size + offset if offset else size
    if dim.as_symbol:
        raise ShapeError(f"no tensor in this graph has the size {dim}")
    terms = []
    for monomial, coefficient in dim.terms:
        factors = [
            _call(graph, atom, near, dtype) if isinstance(atom, Call) else _build(graph, of_atom(atom), near, dtype)
            for atom in monomial
        ]
        terms.append(functools.reduce(operator.mul, factors + [coefficient] * (coefficient != 1 or not factors)))
    return functools.reduce(operator.add, terms)


def _call(graph: Graph, atom: Call, near: list[Tensor], dtype: DType) -> Any:
    args = [_build(graph, arg, near, dtype) for arg in atom.args]

    def fold(op: str, *more: int) -> Any:
        return functools.reduce(functools.partial(call, op), [*args, *more])

    if atom.function == "broadcast":
        return fold(core_ops.MAXIMUM) * fold(core_ops.MINIMUM, 1)
    return fold({"min": core_ops.MINIMUM, "max": core_ops.MAXIMUM, **core_ops.OPERATORS}[atom.function])
