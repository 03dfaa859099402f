"""Builds a `Graph` from a GraphDef. A broken file is refused; a node that fails its checks gets an `error`."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from attrs import define, evolve

from opreg.errors import FormatError, InvalidArgumentError, NotFoundError, OpError
from opreg.formats.graphdef.aliases import VARIABLE_READS, translate
from opreg.formats.graphdef.idioms import GRADIENT_OVERRIDE, read_idioms
from opreg.formats.graphdef.lowered import raise_control_flow
from opreg.formats.graphdef.records import BACK_EDGES, Function, Record, Source, in_order, read_function, read_records
from opreg.formats.graphdef.values import FunctionName, PaddedTensor
from opreg.formats.protobuf import check_nesting, check_node_count
from opreg.graph import Graph, Node, Tensor, core_ops
from opreg.limits import MAX_LIST_LENGTH
from opreg.registry.ops import find_op, get_op
from opreg.schema.arrays import frozen
from opreg.schema.op_def import OpDef
from opreg.shapes import Shape, TensorSpec

_CALLS = ("PartitionedCall", "StatefulPartitionedCall")


@define(frozen=True)
class _Built:
    """What a record became. `nodes` are what a control input on it waits for."""

    tensors: Sequence[Tensor]
    nodes: Sequence[Node]
    starts: dict[str, int]  # Where each output argument starts among the tensors.


class _Scope:
    """Where nodes go and what their names mean: the graph, a body, or one call of a function."""

    def __init__(self, graph: Graph, taken: set[str], prefix: str = "", controls: Sequence[Node] = ()) -> None:
        self.graph, self.taken, self.prefix, self.controls = graph, taken, prefix, controls
        self.built: dict[str, _Built] = {}
        self.wanted: dict[str, dict[Source, None]] = {}  # The outputs that are read, which is all we know of some ops.

    def spare_name(self, name: str) -> str:
        """A name that no node of the file has."""
        while name in self.taken:
            name += "_"
        self.taken.add(name)
        return name

    def find(self, name: str) -> _Built:
        if name not in self.built:
            raise NotFoundError(f"nothing computes its input {name!r}")
        return self.built[name]

    def tensor(self, source: Source) -> Tensor:
        built = self.find(source.node)
        position = built.starts.get(source.argument or "", 0) + source.position
        if position >= len(built.tensors):
            raise NotFoundError(f"it reads output {position} of {source.node!r}, which has {len(built.tensors)}")
        return built.tensors[position]

    def nodes(self, names: Sequence[str]) -> list[Node]:
        return list(dict.fromkeys(node for name in names for node in self.find(name).nodes))

    def layout(self, name: str) -> tuple[int, dict[str, int]]:
        """The number of outputs and the `starts` of a node whose op does not tell."""
        lengths: dict[str, int] = {}
        for source in self.wanted.get(name, ()):
            argument = source.argument or ""
            lengths[argument] = min(max(lengths.get(argument, 0), source.position + 1), MAX_LIST_LENGTH)
        return _starts(lengths or {"": 1})


def _starts(lengths: dict[str, int]) -> tuple[int, dict[str, int]]:
    total, starts = 0, {}
    for argument, length in lengths.items():
        starts[argument], total = total, total + length
    return total, starts


def import_graph(proto: Any) -> Graph:
    return _Importer(proto).run()


class _Importer:
    def __init__(self, proto: Any) -> None:
        self._records = _typed_variables(read_idioms(read_records(proto.node)))
        self._producer = proto.versions.producer
        self._library = {function.signature.name: function for function in proto.library.function}
        self._functions: dict[str, Function] = {}
        self._sizes: dict[str, int] = {}
        self._opaque: dict[str, OpDef] = {}
        self._tensor_count = 0

    def run(self) -> Graph:
        names = {record.name for record in self._records}
        records = raise_control_flow(self._records, names)
        self._size(records, 0)
        scope = _Scope(Graph(), names)
        self._fill(scope, records, [], 0)
        read = {name for record in self._records for name in record.reads()}
        ends = [scope.built[r.name] for r in self._records if r.name not in read and r.name in scope.built]
        outputs = [tensor for built in ends for tensor in built.tensors]
        scope.graph.outputs = [t for t in outputs if t.op.type not in (core_ops.CONST, core_ops.PLACEHOLDER)] or outputs
        return scope.graph

    def _function(self, value: Any) -> Function:
        if isinstance(value, Function):
            return value
        if not isinstance(value, FunctionName) or value.name not in self._library:
            raise NotFoundError(f"the file has no function {getattr(value, 'name', value)!r:.100}")
        if value.name not in self._functions:
            function = read_function(self._library[value.name])
            names = {*function.parameters, *(record.name for record in function.records)}
            records = raise_control_flow(read_idioms(function.records), names)
            self._functions[value.name] = evolve(function, records=records)
        return self._functions[value.name]

    def _size(self, records: Sequence[Record], depth: int) -> int:
        """Counts the nodes with each function written out, without writing it out, and refuses too many."""
        check_nesting(depth)
        total = len(records)
        for record in records:
            for value in _functions_of(record):
                if isinstance(value, Function):
                    size = self._size(value.records, depth + 1)
                elif value.name in self._library:
                    size = self._sizes.get(value.name) or self._size(self._function(value).records, depth + 1)
                    self._sizes[value.name] = size
                else:
                    continue
                total += size
        check_node_count(total)
        return total

    def _fill(self, scope: _Scope, records: Sequence[Record], results: Sequence[Source], depth: int) -> None:
        check_nesting(depth)
        for source in (*results, *(source for record in records for source in record.inputs)):
            scope.wanted.setdefault(source.node, {})[source] = None
        # A loop that could not be raised keeps its unsupported nodes, but not its cycle.
        back_edges = {record.name for record in records if record.op in BACK_EDGES}
        for record in in_order(records):
            record = evolve(record, inputs=[source for source in record.inputs if source.node not in back_edges])
            name = scope.spare_name(scope.prefix + record.name) if scope.prefix else record.name
            inputs: list[Any] = []
            try:
                inputs += map(scope.tensor, record.inputs)
                built = self._add(scope, record, inputs, name, depth)
            except FormatError:
                raise
            except OpError as error:
                count, starts = scope.layout(record.name)
                node = scope.graph.add_failed_node(record.op, inputs, count, error, name)
                built = _Built(node.flat_outputs, [node], starts)
            scope.built[record.name] = built
            self._tensor_count += len(built.tensors)
            check_node_count(self._tensor_count)

    def _add(self, scope: _Scope, record: Record, inputs: list[Any], name: str, depth: int) -> _Built:
        controls, attrs = [*scope.controls, *scope.nodes(record.controls)], dict(record.attrs)
        override = str(attrs.pop(GRADIENT_OVERRIDE, ""))
        if override and not override.startswith(_CALLS):
            # Differentiating the node as it stands would silently give another gradient than TensorFlow's.
            built = self._add(scope, evolve(record, attrs=attrs), inputs, scope.spare_name(f"{name}/value"), depth)
            message = f"the graph names the custom gradient {override!r}, which a file does not hold"
            ends = self._forward(scope, built.tensors, [], name, "PreventGradient", message=message)
            return _Built(ends.tensors, [*built.nodes, *ends.nodes], built.starts)
        if record.op == "IdentityN":
            return self._forward(scope, inputs, controls, name)
        if record.op in _CALLS or record.op in self._library:
            function = self._function(attrs.get("f") if record.op in _CALLS else FunctionName(record.op))
            inner = _Scope(scope.graph, scope.taken, f"{name}/", controls)
            results, effects = self._write_out(inner, function, inputs, depth)
            built = self._forward(scope, results, [*controls, *effects], name)
            outputs = self._library[record.op].signature.output_arg if record.op in self._library else ()
            return evolve(built, starts={arg.name: position for position, arg in enumerate(outputs)})
        op, inputs, attrs = translate(record.op, inputs, attrs, self._producer)
        for position, value in enumerate(inputs):
            if isinstance(value, np.ndarray):
                inputs[position] = self._constant(scope, value, f"{name}/{position}")
        op_def = find_op(op) if "::" not in op else None
        if op_def is None:
            return self._add_unknown(scope, record, inputs, controls, name)
        if op == core_ops.CONST and isinstance(attrs.get("value"), PaddedTensor):
            return self._add_padded(scope, attrs["value"], controls, name)
        attrs = dict(self._attrs(scope, op_def, attrs, depth))
        if op == core_ops.PLACEHOLDER and not inputs:
            node = _add_placeholder(scope.graph, attrs, name)
        else:
            args, count = _arguments(op_def, inputs, record.attrs), scope.layout(record.name)[0]
            node = scope.graph.add_node(
                op_def, args, attrs, name, location=None, control_inputs=controls, lenient_outputs=count
            )
        if node.op_def.is_opaque:
            return _Built(node.flat_outputs, [node], scope.layout(record.name)[1])
        pairs = zip(op_def.outputs, node.outputs, strict=True)
        return _Built(node.flat_outputs, [node], _starts({a.name: len(x) if a.is_list else 1 for a, x in pairs})[1])

    def _attrs(self, scope: _Scope, op_def: OpDef, attrs: dict[str, Any], depth: int) -> Iterator[tuple[str, Any]]:
        for key, value in attrs.items():
            if isinstance(value, OpError):
                raise InvalidArgumentError(f"attr {key}: {value.message}")
            if key in op_def.graph_attrs:
                bodies = [self._body(scope, item, depth) for item in (value if isinstance(value, list) else [value])]
                yield key, bodies if isinstance(value, list) else bodies[0]
            elif key not in op_def.inferred_attrs or not isinstance(value, list):  # A list may name resources.
                yield key, value

    def _add_unknown(self, scope: _Scope, record: Record, inputs: list[Any], controls: list[Node], name: str) -> _Built:
        op_def = self._opaque.get(record.op) or self._opaque.setdefault(record.op, OpDef.opaque(record.op))
        count, starts = scope.layout(record.name)
        attrs = {key + "_" * (key in op_def.attr_defs): x for key, x in record.attrs.items() if _is_plain(x)}
        attrs["num_outputs"] = count
        node = scope.graph.add_node(
            op_def, [inputs], attrs, name, location=None, control_inputs=controls, lenient_outputs=count
        )
        return _Built(node.flat_outputs, [node], starts)

    def _constant(self, scope: _Scope, value: Any, name: str) -> Tensor:
        return scope.graph.add_constant(frozen(np.asarray(value)), scope.spare_name(name), None)

    def _add_padded(self, scope: _Scope, value: PaddedTensor, controls: list[Node], name: str) -> _Built:
        """As nodes, so that only a run allocates it."""
        head, shape = value.head, value.shape
        parts = [
            head,
            np.array([[0, math.prod(shape) - head.size]], np.int64),
            head[-1, ...],
            np.array(shape, np.int64),
        ]
        *inputs, sizes = (self._constant(scope, part, f"{name}/{position}") for position, part in enumerate(parts))
        flat = scope.graph.add_node(get_op("PadV2"), inputs, {}, scope.spare_name(f"{name}/flat"), location=None)
        inputs = [flat.flat_outputs[0], sizes]
        node = scope.graph.add_node(get_op("Reshape"), inputs, {}, name, location=None, control_inputs=controls)
        return _Built(node.flat_outputs, [node], {})

    def _forward(
        self,
        scope: _Scope,
        tensors: Sequence[Tensor],
        controls: list[Node],
        name: str,
        op: str = "Identity",
        **attrs: Any,
    ) -> _Built:
        """Gives `tensors` the names `name:0`, `name:1` and so on, by a node each."""
        graph, nodes = scope.graph, []
        for position, tensor in enumerate(tensors):
            own = scope.spare_name(f"{name}/{position}") if position else name
            nodes.append(graph.add_node(get_op(op), [tensor], attrs, own, location=None, control_inputs=controls))
            if position:
                graph.name_tensor(nodes[-1].flat_outputs[0], f"{name}:{position}")
        outputs = [node.flat_outputs[0] for node in nodes]
        return _Built(
            outputs, nodes or [graph.add_node(get_op("NoOp"), [], {}, name, location=None, control_inputs=controls)], {}
        )

    def _write_out(
        self, scope: _Scope, function: Function, inputs: Sequence[Tensor], depth: int
    ) -> tuple[list[Tensor], list[Node]]:
        """Adds the function's nodes. Gives its results, and the nodes that must run for their effects."""
        if len(inputs) != len(function.parameters):
            raise InvalidArgumentError(f"the function takes {len(function.parameters)} inputs, got {len(inputs)}")
        for parameter, tensor in zip(function.parameters, inputs, strict=True):
            scope.built[parameter] = _Built([tensor], [tensor.op], {})
        self._fill(scope, function.records, function.results, depth + 1)
        return list(map(scope.tensor, function.results)), scope.nodes(function.effects)

    def _body(self, outer: _Scope, value: Any, depth: int) -> Graph:
        """The node that owns a body decides the shapes and dtypes of its inputs."""
        function, body = self._function(value), Graph(outer.graph)
        scope = _Scope(body, {record.name for record in function.records})
        inputs = [body.add_input(TensorSpec(), scope.spare_name(name), None) for name in function.parameters]
        body.outputs, effects = self._write_out(scope, function, inputs, depth)
        if effects:
            body.add_node(get_op("NoOp"), [], {}, scope.spare_name("effects"), location=None, control_inputs=effects)
        return body


def _functions_of(record: Record) -> Iterator[Function | FunctionName]:
    yield FunctionName(record.op)
    for value in record.attrs.values():
        yield from (x for x in (value if type(value) is list else [value]) if isinstance(x, Function | FunctionName))


def _is_plain(value: Any) -> bool:
    if type(value) is list:
        return all(map(_is_plain, value))
    return isinstance(value, int | float | str | np.dtype | np.ndarray | Shape)


def _typed_variables(records: list[Record]) -> list[Record]:
    """A placeholder for a variable's handle takes its value instead, of the dtype that its readers expect."""
    dtypes = {r.inputs[0].node: r.attrs.get("dtype") for r in records if r.op in VARIABLE_READS and r.inputs}
    return [
        evolve(record, attrs={"dtype": dtypes.get(record.name)})
        if record.op == core_ops.PLACEHOLDER and record.attrs.get("dtype", "") is None
        else record
        for record in records
    ]


def _add_placeholder(graph: Graph, attrs: dict[str, Any], name: str) -> Node:
    shape, dtype = attrs.get("shape", Shape(None)), attrs.get("dtype", "")
    if not isinstance(shape, Shape) or not isinstance(dtype, np.dtype | None):
        raise InvalidArgumentError("a Placeholder needs a type in the attr dtype, and takes a shape in the attr shape")
    return graph.declare_input(shape, dtype, name, None).op


def _arguments(op_def: OpDef, inputs: list[Any], attrs: dict[str, Any]) -> list[Any]:
    """One entry per declared input. An attr gives the length of a list, which otherwise takes what is left."""
    args: list[Any] = []
    start = 0
    for position, arg in enumerate(op_def.inputs):
        length = attrs.get(arg.number_attr or arg.type_list_attr or "")
        length = len(length) if type(length) is list else length
        if type(length) is not int or length < 0:
            length = max(len(inputs) - start - len(op_def.inputs[position + 1 :]), 0) if arg.is_list else 1
        part, start = inputs[start : start + length], start + length
        args.append(part if arg.is_list else part[0] if part else None)
    if start < len(inputs) or (start > len(inputs) and not any(arg.is_optional for arg in op_def.inputs)):
        raise InvalidArgumentError(f"the op takes {start} inputs, got {len(inputs)}")
    return args
