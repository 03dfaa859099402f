"""Reads a model's protobuf, and refuses one that is past the limits before any node is built."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import onnx

from opreg.errors import FormatError
from opreg.formats.onnx.wire import LeanReader
from opreg.formats.protobuf import check_nesting, check_node_count, open_message, parse_binary, read_bytes
from opreg.limits import MAX_NODES
from opreg.schema.arrays import Array

FunctionKey = tuple[str, str, str]


def read_lean_model(path: Path) -> tuple[onnx.ModelProto, dict[bytes, Array]]:
    """The model without its large tensors' data, and that data by the keys that stand in for it."""
    with open_message(path) as (file, size):
        reader = LeanReader(file)
        data = reader.read(size)
    return with_graph(parse_binary(onnx.ModelProto(), data, "an ONNX model")), reader.payloads


def read_model(path: Path) -> onnx.ModelProto:
    return with_graph(parse_binary(onnx.ModelProto(), read_bytes(path), "an ONNX model"))


def with_graph(model: onnx.ModelProto) -> onnx.ModelProto:
    if not model.HasField("graph"):
        raise FormatError("this is not an ONNX model: it has no graph")
    return model


def local_functions(model: onnx.ModelProto) -> dict[FunctionKey, onnx.FunctionProto]:
    return {(function.domain, function.name, function.overload): function for function in model.functions}


def subgraphs(attributes: Iterable[onnx.AttributeProto]) -> Iterator[onnx.GraphProto]:
    for attribute in attributes:
        if attribute.HasField("g"):
            yield attribute.g
        yield from attribute.graphs


def names_read(node: onnx.NodeProto) -> Iterator[str]:
    """The names that a node, or a body of it, takes from outside."""
    yield from node.input
    for graph in subgraphs(node.attribute):
        own = {value.name for value in graph.input} | {tensor.name for tensor in graph.initializer}
        own.update(name for inner in graph.node for name in inner.output)
        used = [*(name for inner in graph.node for name in names_read(inner)), *(value.name for value in graph.output)]
        yield from (name for name in used if name not in own)


def check_size(model: onnx.ModelProto) -> None:
    """Counts the nodes with each function call written out, without writing it out."""
    functions = local_functions(model)
    sizes: dict[FunctionKey, int] = {}

    def count(nodes: Sequence[onnx.NodeProto], depth: int) -> int:
        check_nesting(depth)
        total = len(nodes)
        for node in nodes if total <= MAX_NODES else ():
            for graph in subgraphs(node.attribute):
                total += count(graph.node, depth + 1)
            if functions and (key := (node.domain, node.op_type, node.overload)) in functions:
                if key not in sizes:
                    sizes[key] = count(functions[key].node, depth + 1)
                total += sizes[key]
        check_node_count(total)
        return total

    graph = model.graph
    check_node_count(count(graph.node, 0) + len(graph.initializer) + len(graph.input))
