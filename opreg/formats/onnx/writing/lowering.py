"""Turns nodes into `NodeProto`s: an ONNX op as it is, a primitive by its ONNX form, any other by its decomposition."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import partial
from typing import TypeGuard

import attrs
import onnx
from onnx import helper
from onnx.defs import OpSchema

from opreg.errors import NotFoundError, NotKnownError, OpError
from opreg.formats.onnx.model_file import names_read
from opreg.formats.onnx.nodes import positional
from opreg.formats.onnx.schemas import STORED_TENSOR
from opreg.formats.onnx.types import CODES
from opreg.formats.onnx.writing.opsets import plain_attributes, schema_in
from opreg.formats.onnx.writing.storage import Initializer
from opreg.graph import Graph, Node, Tensor, core_ops
from opreg.graph.body_inference import inferred_bodies
from opreg.graph.copying import ancestors
from opreg.graph.graph import symbolic_axes
from opreg.graph.weights import has_automatic_name, is_weight
from opreg.isolation import with_settings
from opreg.limits import MAX_VALUE_SIZE
from opreg.registry.binding import flatten_args, freeze, map_args
from opreg.registry.plugins import load_for
from opreg.registry.rules import FORMS_DOMAIN, ONNX_FORMS, Rule, find_rule
from opreg.registry.store import Entry
from opreg.schema.arrays import Array
from opreg.schema.dtypes import VARIANT, DType, dtype_name
from opreg.schema.op_def import OpDef
from opreg.shapes import Dim, TensorSpec
from opreg.shapes.atoms import key_of
from opreg.shapes.dim import split_constant
from opreg.shapes.forcing import TRACING, Specialisation
from opreg.transforms.decomposition import expand, expand_by, has_decomposition


def find_form(op_def: OpDef) -> Entry[Rule] | None:
    load_for(f"{FORMS_DOMAIN}::")
    return find_rule(ONNX_FORMS, op_def)


@attrs.frozen
class Problem:
    """Why `node`, which is the one that the user wrote, cannot be written."""

    node: Node
    reason: str


@attrs.frozen
class _Scope:
    """The graph or body being written. It may read what those around it have computed."""

    nodes: list[onnx.NodeProto] = attrs.Factory(list)
    sizes: ChainMap[str, tuple[Tensor, int, int]] = attrs.Factory(ChainMap)  # As `Graph.source_of` gives them.
    computed: ChainMap[Hashable, list[str]] = attrs.Factory(ChainMap)  # The outputs of each distinct part.
    is_body: bool = False


class _Parts(Graph):
    """The parts of one node. Its placeholders stand for tensors that are written already."""

    def __init__(self, node: Node, scope: _Scope, names: dict[Tensor, str]) -> None:
        super().__init__(symbols=node.graph.symbols)
        self.expansion_depth = node.graph.expansion_depth + 1
        self._scope, self._names = scope, names
        self._stand_ins: dict[Tensor, Tensor] = {}

    def stand_in(self, tensor: Tensor) -> Tensor:
        if tensor not in self._stand_ins:
            self._stand_ins[tensor] = self.add_input(tensor.spec, tensor.name, None)
            self._names[self._stand_ins[tensor]] = self._names[tensor]
        return self._stand_ins[tensor]

    def twin(self, node: Node) -> Node:
        """It is not among the graph's nodes, so that no part reads a size from its outputs."""
        twin = Node(self, node.op_def, map_args(self.stand_in, node.inputs), node.attrs, node.name, node.location)
        twin.set_inputs(twin.inputs, list(map(self.stand_in, node.captures)))
        twin.set_outputs(map_args(lambda tensor: tensor.spec, node.outputs))
        return twin

    def source_of(self, dim: Dim) -> tuple[Tensor, int, int] | None:
        variable, wanted = split_constant(dim)
        if (found := self._scope.sizes.get(key_of(variable))) is None:
            return super().source_of(dim)
        return self.stand_in(found[0]), found[1], wanted - found[2]


class _Names(set[str]):
    def __init__(self, taken: Iterable[str] = ()) -> None:
        super().__init__(taken)
        self._counts: dict[str, int] = {}

    def fresh(self, stem: str) -> str:
        name = stem
        while name in self:
            self._counts[stem] = self._counts.get(stem, 0) + 1
            name = f"{stem}_{self._counts[stem]}"
        self.add(name)
        return name


class Writer:
    """`wanted` has the names that some tensors should get, which no other tensor takes.

    A form or a decomposition that needs a size as a number takes it from the `example`, which gains a guard.
    """

    def __init__(
        self, opsets: Mapping[str, int], wanted: Mapping[Tensor, str], reserved: Iterable[str], example: Specialisation
    ) -> None:
        self.initializers: dict[str, Initializer] = {}
        self.problems: dict[str, Problem | None] = {}  # By the tensor that is lost. None where another is the cause.
        self._opsets, self._wanted, self._example = opsets, dict(wanted), example
        self._names: dict[Tensor, str] = {}
        self._tensor_names, self._node_names = _Names([*reserved, *wanted.values()]), _Names()
        self._constants: dict[Hashable, str] = {}
        self._after_problem: set[str] = set()
        self._from_weights: set[str] = set()  # Never folded, or the model would lose a weight's name, or its ties.

    def write_graph(
        self, graph: Graph, inputs: Mapping[str, Tensor], outputs: Mapping[str, Tensor]
    ) -> list[onnx.NodeProto]:
        scope = _Scope()
        for name, tensor in inputs.items():
            self._define(scope, tensor, name)
        self._write_all(scope, graph.nodes, None)
        for name, tensor in outputs.items():
            if self._names[tensor] != name:
                scope.nodes.append(self._node("Identity", [self._names[tensor]], [name], name))
        return _needed(scope.nodes, outputs)

    def store(self, node: Node, name: str) -> None:
        """Makes an initializer of a constant or of stored weights."""
        (tensor,) = node.flat_outputs
        if node.type == STORED_TENSOR and not node.flat_inputs:
            self.problems[name] = Problem(node, node.attrs["problem"])
        elif not is_storable(tensor.dtype):
            self.problems[name] = Problem(node, _dtype_problem(tensor))
        else:
            data = (node.flat_inputs[0].op if node.flat_inputs else node).attrs["value"]
            self.initializers[name] = Initializer(name, tensor.dtype, tuple(map(int, tensor.shape)), data)

    # `origin` is None for the user's own nodes, and for a part the node of the user's that it belongs to.

    def _write_all(self, scope: _Scope, nodes: Iterable[Node], origin: Node | None) -> None:
        for node in nodes:
            if node.flat_outputs and node.flat_outputs[0] not in self._names:
                try:
                    self._write(scope, node, origin)
                except OpError as error:
                    self._refuse(scope, node, origin, error)
                if any(self._names[tensor] in self._after_problem for tensor in node.flat_inputs):
                    self._after_problem.update(self._names[tensor] for tensor in node.flat_outputs)

    def _write(self, scope: _Scope, node: Node, origin: Node | None) -> None:
        schema = schema_in(node, self._opsets)
        if node.error is not None and not (schema and scope.is_body):  # A file may have a branch that never runs.
            raise node.error
        if node.type in (core_ops.CONST, STORED_TENSOR):
            self._write_constant(scope, node, origin)
        elif schema is not None and origin is None:
            self._write_as_it_is(scope, node, schema, origin)
        elif not self._depends_on_weights(node) and (values := _constant_outputs(node)) is not None:
            for tensor, value in zip(node.flat_outputs, values, strict=True):
                self._define(scope, tensor, self._constant(value))
        elif schema is not None:
            self._write_as_it_is(scope, node, schema, origin)
        else:
            self._write_parts(scope, node, origin)
        if (origin is None and is_weight(node) and not has_automatic_name(node)) or self._depends_on_weights(node):
            self._from_weights.update(self._names[tensor] for tensor in node.flat_outputs)

    def _depends_on_weights(self, node: Node) -> bool:
        return all(map(_is_float, node.flat_outputs)) and any(
            self._names[x] in self._from_weights for x in node.flat_inputs
        )

    def _write_constant(self, scope: _Scope, node: Node, origin: Node | None) -> None:
        (tensor,) = node.flat_outputs
        if tensor in self._wanted or node.type != core_ops.CONST or not is_storable(tensor.dtype):
            self._define(scope, tensor, self._name_for(tensor, origin))
            self.store(node, self._names[tensor])
        else:
            is_named = origin is None and not has_automatic_name(node)
            self._define(scope, tensor, self._constant(node.attrs["value"], tensor.name if is_named else None))

    def _constant(self, value: Array, name: str | None = None) -> str:
        """A large array is stored once, however many nodes hold it. Small ones that are equal may be two weights."""
        memory = value.ctypes.data, value.shape, value.strides
        key = value.dtype, (freeze(value), name) if value.size <= MAX_VALUE_SIZE else memory
        if key not in self._constants:
            self._constants[key] = name = self._tensor_names.fresh(name or "Constant")
            self.initializers[name] = Initializer(name, value.dtype, value.shape, value)
        return self._constants[key]

    def _write_as_it_is(self, scope: _Scope, node: Node, schema: OpSchema, origin: Node | None) -> None:
        inputs = ["" if tensor is None else self._names[tensor] for tensor in positional(node.inputs)]
        attributes = plain_attributes(node, schema)
        key = node.type, len(node.flat_outputs), *inputs, *(attribute.SerializeToString() for attribute in attributes)
        is_shared = origin is not None and not node.has_effects and not node.bodies
        if not is_shared or (outputs := scope.computed.get(key)) is None:
            attributes += self._bodies(scope, node)
            outputs = ["" if tensor is None else self._name_for(tensor, origin) for tensor in positional(node.outputs)]
            name = node.name if origin is None else f"{origin.name}/{node.name.removeprefix('onnx::')}"
            scope.nodes.append(proto := self._node(schema.name, inputs, outputs, name))
            proto.domain = schema.domain
            proto.attribute.extend(attributes)
            if is_shared:
                scope.computed[key] = outputs
        for tensor, name in zip(node.flat_outputs, filter(None, outputs), strict=True):
            self._define(scope, tensor, name)

    def _write_parts(self, scope: _Scope, node: Node, origin: Node | None) -> None:
        for tensor in (*node.flat_inputs, *node.flat_outputs):
            if tensor.dtype is not None and tensor.dtype != VARIANT and not is_storable(tensor.dtype):
                raise NotFoundError(_dtype_problem(tensor))
        parts, results = self._expand(scope, node)
        if len(results) != len(node.flat_outputs):
            raise NotKnownError("only a run will tell which of its outputs are present")
        for tensor, result in zip(node.flat_outputs, results, strict=True):
            if tensor in self._wanted and result not in self._wanted:
                self._wanted[result] = self._wanted.pop(tensor)
        self._write_all(scope, parts.nodes, origin or node)
        for tensor, result in zip(node.flat_outputs, results, strict=True):
            self._define(scope, tensor, self._names[result])

    def _expand(self, scope: _Scope, node: Node) -> tuple[Graph, list[Tensor]]:
        def attempt(build: Callable[[Node], list[object]], sizes: Specialisation | None) -> tuple[Graph, list[Tensor]]:
            parts = _Parts(node, scope, self._names)
            return parts, flatten_args(with_settings(((TRACING, sizes),), build)(parts.twin(node)))

        if (form := find_form(node.op_def)) is not None:
            return attempt(partial(expand_by, form), self._example)
        if not has_decomposition(node.op_def):
            raise NotFoundError("it has no ONNX form and no decomposition")
        try:
            return attempt(expand, None)  # First without, since NumPy would fix any size that it can read.
        except NotKnownError:
            return attempt(expand, self._example)

    def _refuse(self, scope: _Scope, node: Node, origin: Node | None, error: OpError) -> None:
        """The stand-in keeps what the node reads alive, so that the problems of those nodes are told too."""
        inputs = [self._names[tensor] for tensor in node.flat_inputs]
        outputs = [self._tensor_names.fresh(node.name) for _ in node.flat_outputs]
        scope.nodes.append(helper.make_node(node.type, inputs, outputs))
        reason = error.message if origin is None else f"its part {node.type} cannot be written: {error.message}"
        is_echo = isinstance(error, NotKnownError) and not self._after_problem.isdisjoint(inputs)
        self.problems |= dict.fromkeys(outputs, None if is_echo else Problem(origin or node, reason))
        self._after_problem.update(outputs)
        self._names.update(zip(node.flat_outputs, outputs, strict=True))

    def _bodies(self, scope: _Scope, node: Node) -> list[onnx.AttributeProto]:
        """Each is written as the node's inference sees it, which knows more than the body as it was built."""
        inferred = {found.body: found.graph for found in inferred_bodies(node)}
        return [
            helper.make_attribute(name, self._body(scope, inferred.get(body, body), node.captures_of(body), name))
            for name, body in node.attrs.items()
            if isinstance(body, Graph)
        ]

    def _body(self, outer: _Scope, body: Graph, captures: Sequence[Tensor], name: str) -> onnx.GraphProto:
        scope = _Scope([], outer.sizes.new_child(), outer.computed.new_child(), is_body=True)
        for node in body.nodes:  # A body that was not inferred afresh may have been written for another node.
            for tensor in node.flat_outputs:
                self._names.pop(tensor, None)
        for tensor, captured in zip(body.captured, captures, strict=True):
            self._define(scope, tensor, self._names[captured])
        for tensor in body.inputs:
            self._define(scope, tensor, self._name_for(tensor, None))
        self._write_all(scope, ancestors(tensor.op for tensor in body.outputs), None)
        own, results = {output for proto in scope.nodes for output in proto.output}, list[str]()
        for tensor in body.outputs:
            result = self._names[tensor]
            if result not in own or result in results:
                result = self._tensor_names.fresh(result)
                scope.nodes.append(self._node("Identity", [self._names[tensor]], [result], result))
            results.append(result)
        inputs = [value_info(self._names[tensor], tensor.spec) for tensor in body.inputs]
        outputs = [value_info(result, tensor.spec) for result, tensor in zip(results, body.outputs, strict=True)]
        return helper.make_graph(_needed(scope.nodes, results), name, inputs, outputs)

    def _node(self, op_type: str, inputs: list[str], outputs: list[str], name: str) -> onnx.NodeProto:
        return helper.make_node(op_type, inputs, outputs, self._node_names.fresh(name))

    def _name_for(self, tensor: Tensor, origin: Node | None) -> str:
        if tensor in self._wanted:
            return self._wanted[tensor]
        return self._tensor_names.fresh(tensor.name if origin is None else f"{origin.name}/part")

    def _define(self, scope: _Scope, tensor: Tensor, name: str) -> None:
        self._names[tensor] = name
        for key, axis, constant in symbolic_axes(tensor.shape):
            scope.sizes.setdefault(key, (tensor, axis, constant))


def value_info(name: str, spec: TensorSpec, label: Callable[[int, Dim], str] | None = None) -> onnx.ValueInfoProto:
    """Without a type for what is no tensor. `label` names the size along an axis."""
    if spec.dtype not in CODES:
        return onnx.ValueInfoProto(name=name)
    dims = enumerate(spec.shape.dims or ())
    sizes = [dim if isinstance(dim, int) else label(axis, dim) if label else None for axis, dim in dims]
    return helper.make_tensor_value_info(name, CODES[spec.dtype], None if spec.shape.rank is None else sizes)


def is_storable(dtype: DType | None) -> TypeGuard[DType]:
    return dtype in CODES and dtype.kind != "c"


def _dtype_problem(tensor: Tensor) -> str:
    return f"ONNX does not compute with {dtype_name(tensor.dtype)}"


def _is_float(tensor: Tensor) -> bool:
    return "float" in dtype_name(tensor.dtype)


def _constant_outputs(node: Node) -> list[Array] | None:
    """The values of the outputs, if they are small and inference has them."""
    values = []
    for tensor in node.flat_outputs:
        value = tensor.spec.value
        if value is None or not tensor.spec.is_constant or value.size > MAX_VALUE_SIZE or not is_storable(tensor.dtype):
            return None
        values.append(value)
    return values


def _needed(nodes: Sequence[onnx.NodeProto], outputs: Iterable[str]) -> list[onnx.NodeProto]:
    live, kept = set(outputs), []
    for node in reversed(nodes):
        if not live.isdisjoint(filter(None, node.output)):
            live.update(names_read(node))
            kept.append(node)
    return kept[::-1]
