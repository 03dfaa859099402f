"""A GraphDef's nodes and functions as plain records, which can be rearranged before any node is built."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any

from attrs import frozen

from opreg.errors import FormatError
from opreg.formats.graphdef.values import attr_value
from opreg.formats.protobuf import check_node_count, dependency_order

BACK_EDGES = ("NextIteration", "RefNextIteration")
# `node` and `node:1` in a graph; `node:values:1` and `node:values` in a function.
_SOURCE = re.compile(r"(.*?)(?::([A-Za-z_]\w*))?(?::([0-9]{1,9}))?", re.DOTALL)


@frozen
class Source:
    """Number `position` among a node's outputs, or within its output `argument`."""

    node: str
    position: int = 0
    argument: str | None = None


@frozen
class Record:
    name: str
    op: str
    inputs: list[Source]
    controls: list[str]
    attrs: dict[str, Any]

    def reads(self) -> Iterator[str]:
        yield from (source.node for source in self.inputs)
        yield from self.controls


@frozen
class Function:
    """`effects` are the nodes that a call must run, whether or not a result needs them."""

    parameters: list[str]
    records: list[Record]
    results: list[Source]
    effects: list[str]


def _source(text: str) -> Source:
    match = _SOURCE.fullmatch(text)
    assert match is not None
    return Source(match[1], int(match[3] or 0), match[2])


def read_records(nodes: Any) -> list[Record]:
    check_node_count(len(nodes))
    records: dict[str, Record] = {}
    for node in nodes:
        if not node.name or not node.op:
            raise FormatError(f"node number {len(records) + 1} has no {'op' if node.name else 'name'}")
        if node.name in records:
            raise FormatError(f"two nodes are named {node.name!r}")
        inputs = [_source(text) for text in node.input if not text.startswith("^")]
        controls = [text[1:] for text in node.input if text.startswith("^")]
        # Attrs such as `_class` and `_output_shapes` are notes for TensorFlow's own tools.
        attrs = {a.key: attr_value(a.value) for a in node.attr if a.key[:1] != "_" or a.key == "_gradient_op_type"}
        records[node.name] = Record(node.name, node.op, inputs, controls, attrs)
    return list(records.values())


def read_function(proto: Any) -> Function:
    signature, returned = proto.signature, {entry.key: entry.value for entry in proto.ret}
    if missing := [arg.name for arg in signature.output_arg if arg.name not in returned]:
        raise FormatError(f"nothing computes the output {missing[0]!r} of the function {signature.name!r}")
    return Function(
        [arg.name for arg in signature.input_arg],
        read_records(proto.node_def),
        [_source(returned[arg.name]) for arg in signature.output_arg],
        sorted(entry.value for entry in proto.control_ret),
    )


def in_order(records: Sequence[Record]) -> list[Record]:
    """Each record after those that it reads, apart from the edges that close a loop."""
    positions = {record.name: position for position, record in enumerate(records) if record.op not in BACK_EDGES}
    sources = [[positions[name] for name in record.reads() if name in positions] for record in records]
    return [records[position] for position in dependency_order(sources, lambda i: repr(records[i].name))]
