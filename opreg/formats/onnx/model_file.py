"""Reads a model's protobuf, and refuses one that is past the limits before any node is built."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx

from opreg.errors import FormatError
from opreg.formats.protobuf import check_nesting, check_node_count, parse_binary, read_bytes
from opreg.limits import MAX_NODES

FunctionKey = tuple[str, str, str]


def read_model(path: Path) -> Any:
    return with_graph(parse_binary(onnx.ModelProto(), read_bytes(path), "an ONNX model"))


def with_graph(model: onnx.ModelProto) -> onnx.ModelProto:
    if not model.HasField("graph"):
        raise FormatError("this is not an ONNX model: it has no graph")
    return model


def local_functions(model: Any) -> dict[FunctionKey, Any]:
    return {(function.domain, function.name, function.overload): function for function in model.functions}


def subgraphs(attributes: Any) -> Iterator[Any]:
    for attribute in attributes:
        if attribute.HasField("g"):
            yield attribute.g
        yield from attribute.graphs


def check_size(model: Any) -> None:
    """Counts the nodes with each function call written out, without writing it out."""
    functions = local_functions(model)
    sizes: dict[FunctionKey, int] = {}

    def count(nodes: Any, depth: int) -> int:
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
