"""Builds the `ModelProto` of a graph, or says what keeps it from being written."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence

import onnx
from onnx import helper

from opreg.errors import FormatError
from opreg.formats.onnx.model_file import subgraphs
from opreg.formats.onnx.writing.interface import Interface, flatten_interface
from opreg.formats.onnx.writing.lowering import Problem, Writer, is_storable, value_info
from opreg.formats.onnx.writing.opsets import choose_opsets, parse_type
from opreg.formats.onnx.writing.storage import Initializer
from opreg.graph import Graph, Node, Tensor
from opreg.graph.header import Header, WrittenShape
from opreg.schema.dtypes import dtype_name
from opreg.shapes import Dim, Shape, TensorSpec
from opreg.shapes.atoms import key_of
from opreg.shapes.forcing import Specialisation, untraced
from opreg.version import __version__

_FIRST_IR_WITH_DEFAULTS = 4
_NODES_SHOWN = 3


@untraced
def build_model(graph: Graph) -> tuple[onnx.ModelProto, list[Initializer]]:
    """The model without its initializers, and those."""
    example = Specialisation(graph.traced.sizes if graph.traced else {})
    for guard in graph.traced.guards if graph.traced else ():
        example.guard(guard)
    while True:
        known = len(example.guards)
        try:
            built = _build(graph, example)
        except FormatError:
            if len(example.guards) == known:
                raise
        # A size that some op had to fix belongs in the inputs' shapes, from which more may follow.
        if len(example.guards) == known:
            return built


def _build(graph: Graph, example: Specialisation) -> tuple[onnx.ModelProto, list[Initializer]]:
    interface, header = flatten_interface(graph, example.guards), graph.header or Header()
    opsets = choose_opsets(interface.graph)
    ends = {**interface.outputs, **interface.inputs}
    wanted = {tensor: name for tensor, name in interface.names.items() if name not in ends}
    writer = Writer(opsets, wanted | {tensor: name for name, tensor in reversed(ends.items())}, ends, example)
    for name, default in interface.defaults.items():
        writer.store(default.op, name)
    proto = onnx.GraphProto(name=header.graph_name or "graph")
    proto.node.extend(writer.write_graph(interface.graph, interface.inputs, interface.outputs))
    used = {*_names_in(proto), *ends}
    problems = _describe([problem for name, problem in writer.problems.items() if problem and name in used])
    untyped = _declare_ends(proto, interface, header, has_problems=bool(problems))
    if problems or untyped:
        raise FormatError("\n  ".join(["the graph cannot be written as ONNX:", *problems, *untyped]))

    imports = [helper.make_opsetid(domain, version) for domain, version in opsets.items()]
    model = onnx.ModelProto(
        ir_version=max(helper.find_min_ir_version_for(imports, ignore_unknown=True), _FIRST_IR_WITH_DEFAULTS),
        opset_import=imports,
        graph=proto,
        producer_name="opreg",
        producer_version=__version__,
        domain=header.domain or None,
        model_version=header.model_version or None,
        doc_string=header.doc_string or None,
    )
    helper.set_model_props(model, dict(header.metadata))
    return model, [initializer for name, initializer in writer.initializers.items() if name in used]


def _names_in(graph: onnx.GraphProto) -> Iterator[str]:
    for node in graph.node:
        yield from (*node.input, *node.output)
        for body in subgraphs(node.attribute):
            yield from _names_in(body)


def _describe(problems: Sequence[Problem]) -> list[str]:
    """One line for each op and reason."""
    groups: dict[tuple[str, str], dict[str, None]] = {}
    for problem in problems:
        groups.setdefault((problem.node.type, problem.reason), {})[_place(problem.node)] = None
    lines = []
    for (op, reason), places in groups.items():
        more = f" and {len(places) - _NODES_SHOWN} more" if len(places) > _NODES_SHOWN else ""
        lines.append(f"{op} ({', '.join(list(places)[:_NODES_SHOWN])}{more}): {reason}")
    return lines


def _declare_ends(proto: onnx.GraphProto, interface: Interface, header: Header, has_problems: bool) -> list[str]:
    """Gives the graph its inputs and outputs, and says which of them ONNX cannot declare."""
    labels: dict[str, str] = {}

    def label(name: str, written: WrittenShape, axis: int, dim: Dim) -> str:
        """An imported model keeps its own spelling. Sizes that are equal get one name, and no others do."""
        if written is not None and isinstance(text := written[axis], str):
            return labels.setdefault(key_of(dim), text)
        return labels.setdefault(key_of(dim), str(dim) if dim.is_named else f"{name}_dim_{axis}")

    def declare(role: str, name: str, tensor: Tensor, written: WrittenShape) -> onnx.ValueInfoProto:
        if name in header.containers:
            return helper.make_value_info(name, parse_type(header.containers[name]))
        claimed = interface.claimed.get(name, tensor.spec)
        shape = Shape.unknown(claimed.shape.rank) if tensor.ndim is None else tensor.shape
        spec = TensorSpec(shape, claimed.dtype if tensor.dtype is None else tensor.dtype)
        if role == "input" or not has_problems:  # What follows an unknown op is unknown too.
            if not is_storable(spec.dtype):
                untyped.append(f"the {role} {name!r} has the dtype {dtype_name(spec.dtype)}, which ONNX cannot pass")
            elif shape.rank is None and name not in {**header.inputs, **header.outputs}:  # A file had it so.
                untyped.append(f"the {role} {name!r} has no known rank, which ONNX demands; {_advice(tensor)}")
        fitting = written if written is not None and len(written) == shape.rank else None
        return value_info(name, spec, functools.partial(label, name, fitting))

    untyped: list[str] = []
    for name, tensor in interface.inputs.items():
        proto.input.append(declare("input", name, tensor, header.inputs.get(name)))
    for name, tensor in interface.outputs.items():
        proto.output.append(declare("output", name, tensor, header.outputs.get(name)))
    return untyped


def _advice(tensor: Tensor) -> str:
    """Points to where the rank was lost."""
    while (source := next((x for x in tensor.op.flat_inputs if x.ndim is None), None)) is not None:
        tensor = source
    if tensor.op.type == "Squeeze":
        return f"tell the Squeeze {_place(tensor.op)} which axes to drop"
    return f"declare the shape of {_place(tensor.op)}"


def _place(node: Node) -> str:
    return f"{node.name!r} at {node.location}" if node.location else repr(node.name)
