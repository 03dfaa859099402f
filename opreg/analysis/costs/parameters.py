"""The bytes that a model stores. Shapes and dtypes tell, so the weights themselves may be missing."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from opreg.graph import Graph, Node, core_ops
from opreg.graph.weights import STORED_OPS
from opreg.schema.arrays import Array
from opreg.schema.dtypes import STRING, DType, bit_width

_CLASSICAL = "ai.onnx.ml::"
_BYTES_IN_A_LIST = {float: 4, int: 8}  # As ONNX stores an attr.


def parameter_bytes(graph: Graph) -> int:
    """Every constant, in bodies too, and the tables that classical models keep in attrs."""
    nodes = [inner for node in graph.nodes for inner in graph.with_inner_nodes(node)]
    packed = {tensor.op for node in nodes if node.type in STORED_OPS for tensor in node.flat_inputs}
    return sum(dict(item for node in nodes if node not in packed for item in _stored_by(node)).values())


def _stored_by(node: Node) -> Iterator[tuple[int, int]]:
    """Each size comes with the identity of its data, which several nodes may share."""
    if node.type in STORED_OPS and node.type != core_ops.CONST:
        yield id(node), _packed_bytes(math.prod(node.attrs["shape"]), node.attrs["dtype"])
        return
    for value in node.attrs.values():
        if isinstance(value, np.ndarray):
            yield id(value), _array_bytes(value)
        elif isinstance(value, list | tuple) and value and node.type.startswith(_CLASSICAL):
            is_text = isinstance(value[0], str | bytes)
            yield id(value), sum(map(len, value)) if is_text else len(value) * _BYTES_IN_A_LIST.get(type(value[0]), 0)


def _array_bytes(array: Array) -> int:
    if array.dtype != STRING:
        return _packed_bytes(array.size, array.dtype)
    distinct = array[tuple(slice(None) if stride else slice(1) for stride in array.strides) + (...,)]
    return sum(map(len, distinct.flat)) * (array.size // max(distinct.size, 1))


def _packed_bytes(count: int, dtype: DType) -> int:
    return (count * bit_width(dtype) + 7) // 8
