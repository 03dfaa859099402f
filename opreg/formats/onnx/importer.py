"""Builds a `Graph` from a `ModelProto`. A broken file is refused; a node that fails its checks gets an `error`."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterable, Mapping, MutableMapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

import attrs
import numpy as np
import onnx

from opreg.errors import FormatError, InvalidArgumentError, NotFoundError, OpError
from opreg.formats.onnx.header import read_header, type_text
from opreg.formats.onnx.model_file import check_size, local_functions, names_read, read_lean_model, with_graph
from opreg.formats.onnx.schemas import FIRST_OPSET, STORED_TENSOR, all_schemas, op_name
from opreg.formats.onnx.tensors import TensorReader
from opreg.formats.onnx.types import TypeReader, dtype_of
from opreg.formats.protobuf import check_nesting, check_node_count, dependency_order
from opreg.graph import Graph, Node, Tensor, core_ops
from opreg.graph.weights import DEFAULT_SUFFIX
from opreg.registry.ops import find_op, get_op
from opreg.schema.arrays import Array, as_array, frozen
from opreg.schema.dtypes import STRING, DType
from opreg.schema.flat_calls import fit_attrs, group_inputs, output_counter
from opreg.schema.op_def import OpDef
from opreg.shapes.dim import wildcard
from opreg.shapes.spec import TensorSpec

_Kind = onnx.AttributeProto
_SCALARS = {_Kind.INT: "i", _Kind.FLOAT: "f", _Kind.STRING: "s"}
_LISTS = {_Kind.INTS: "ints", _Kind.FLOATS: "floats", _Kind.STRINGS: "strings"}
_CONSTANT_DTYPES: dict[str, DType] = {"int": np.dtype("int64"), "float": np.dtype("float32"), "string": STRING}
_FIRST_IR_WITH_DEFAULTS = 4
# ONNX Runtime runs these in opsets that do not have them yet.
_BACKPORTED = ("onnx::LayerNormalization", "onnx::MeanVarianceNormalization", "onnx::ThresholdedRelu")


_Attributes: TypeAlias = Mapping[str, tuple[onnx.AttributeProto, "_Scope"]]  # Each with the scope that wrote it.
_Plain: TypeAlias = int | float | str | list[int | float | str]
_AttrValue: TypeAlias = _Plain | DType | Array | Graph | list[Array] | list[Graph]
_Tensors: TypeAlias = Sequence[Tensor | None]


@attrs.frozen
class _Scope:
    """Where nodes go and what their names mean: a graph, a body, or one call of a function."""

    graph: Graph
    tensors: MutableMapping[str, Tensor | None]  # None: an optional input that the call left out.
    opsets: Mapping[str, int]
    arguments: _Attributes  # Those of the call.
    prefix: str
    depth: int


def import_file(path: Path) -> Graph:
    model, payloads = read_lean_model(path)
    return _Importer(model, TensorReader(path, payloads)).run()


def import_proto(model: onnx.ModelProto, path: Path | None = None) -> Graph:
    """External data is looked for beside `path`."""
    return _Importer(with_graph(model), TensorReader(path, {})).run()


def _opsets(imports: Iterable[onnx.OperatorSetIdProto]) -> dict[str, int]:
    opsets = {op_name(entry.domain, ""): entry.version for entry in imports}
    if (version := opsets.get("onnx::", 0)) > (newest := onnx.defs.onnx_opset_version()):
        raise FormatError(f"the model has opset {version}, but onnx {onnx.__version__} ends at {newest}; upgrade onnx")
    return opsets


def in_order(protos: Iterable[onnx.NodeProto]) -> list[onnx.NodeProto]:
    nodes = list(protos)
    producers = {name: position for position, node in enumerate(nodes) for name in node.output if name}
    sources = [[producers[name] for name in names_read(node) if name in producers] for node in nodes]
    order = dependency_order(sources, lambda position: repr(nodes[position].name or nodes[position].op_type))
    return [nodes[position] for position in order]


def _text(value: str | bytes) -> str:
    """Protobuf gives bytes for a name that is not UTF-8."""
    if isinstance(value, bytes):
        raise FormatError(f"the name {value!r:.100} is not UTF-8")
    return value


class _Importer:
    def __init__(self, model: onnx.ModelProto, tensors: TensorReader) -> None:
        check_size(model)
        self._model, self._functions = model, local_functions(model)
        self._types, self._tensors = TypeReader(model.graph.input), tensors
        self._op_defs: dict[tuple[str, int], OpDef] = {}
        self._node_count = 0

    def run(self) -> Graph:
        graph, proto = Graph(), self._model.graph
        self._fill(_Scope(graph, {}, _opsets(self._model.opset_import), {}, "", 0), proto)
        for value in (*proto.value_info, *proto.output):
            if value.name in graph.tensor_names and value.type.HasField("tensor_type"):
                with suppress(FormatError):  # A hint that cannot be read is no reason to refuse the model.
                    graph.annotations[value.name] = self._types.spec(value)
        graph.header = read_header(self._model, (t.name for t in graph.inputs if t.op.type == core_ops.PLACEHOLDER))
        return graph

    def _fill(self, scope: _Scope, proto: onnx.GraphProto) -> None:
        graph = scope.graph
        stored: dict[str, onnx.TensorProto | onnx.SparseTensorProto] = {
            _text(tensor.name): tensor for tensor in proto.initializer
        }
        stored |= {_text(tensor.values.name): tensor for tensor in proto.sparse_initializer}
        has_defaults = graph.parent is None and self._model.ir_version >= _FIRST_IR_WITH_DEFAULTS
        for value in proto.input:
            name, spec = _text(value.name), self._types.spec(value)
            if name not in stored:
                # The node that owns a body decides the shapes of its inputs, but a counter may ask to be a vector.
                is_vector = spec.shape.rank == 1 and spec.dtype in (np.int64, np.bool_)
                shape = spec.shape if graph.parent is None else TensorSpec([None] if is_vector else None).shape
                self._define(scope, name, graph.declare_input(shape, spec.dtype, name, None))
            elif has_defaults:
                default = self._add_stored(graph, stored.pop(name), name + DEFAULT_SUFFIX)
                # The stored value has sizes of its own, whatever the labels claim.
                shape = spec.shape.map(lambda dim: dim if isinstance(dim, int) else wildcard())
                op_def, declared = get_op(core_ops.PLACEHOLDER_WITH_DEFAULT), {"shape": shape, "dtype": spec.dtype}
                node = graph.add_node(op_def, [default], declared, name, location=None, lenient_outputs=1)
                self._define(scope, name, node.flat_outputs[0])
        for name, tensor in stored.items():
            self._define(scope, name, self._add_stored(graph, tensor, name))
        for node_proto in in_order(proto.node):
            self._add(scope, node_proto)
        for value in proto.output:
            if (output := scope.tensors.get(value.name)) is None:
                raise FormatError(f"nothing computes the output {value.name!r}")
            graph.outputs.append(graph.adopt(output))

    def _define(self, scope: _Scope, name: str, tensor: Tensor | None) -> None:
        scope.tensors[_text(name)] = tensor
        if tensor is not None and not scope.prefix:
            if name in scope.graph.tensor_names:
                raise FormatError(f"two tensors are named {name!r}")
            scope.graph.name_tensor(tensor, name)

    def _add_stored(self, graph: Graph, proto: onnx.TensorProto | onnx.SparseTensorProto, name: str) -> Tensor:
        if isinstance(proto, onnx.SparseTensorProto):
            return self._tensors.add_sparse(graph, proto, name)
        return self._tensors.add(graph, proto, name)

    def _add(self, scope: _Scope, proto: onnx.NodeProto) -> None:
        self._node_count += 1
        check_node_count(self._node_count)
        graph, domain, op_type, names = scope.graph, _text(proto.domain), _text(proto.op_type), list(proto.output)
        op = op_name(domain, op_type)
        name = scope.prefix + _text(proto.name or next(filter(None, names), op_type))
        found = [scope.tensors.get(source) if source else None for source in proto.input]
        inputs = [tensor if tensor is None else graph.adopt(tensor) for tensor in found]
        attributes = self._attributes(scope, proto)
        outputs: _Tensors
        try:
            for source in proto.input if any(tensor is None for tensor in found) else ():
                if source and source not in scope.tensors:
                    raise NotFoundError(f"nothing computes its input {source!r}")
            if op == "onnx::Constant":
                outputs = [self._add_constant(graph, attributes, name)]
            elif not all_schemas(op) and (function := self._functions.get((domain, op_type, proto.overload))):
                outputs = self._call(scope, function, inputs, attributes, name)
            else:
                op_def = self._op_def(op, scope.opsets.get(op_name(domain, "")))
                outputs = _by_position(self._add_op(scope, op_def, inputs, attributes, names, name))
            _check_output_count(names, len(outputs))
        except FormatError:
            raise
        except OpError as error:
            present = [tensor for tensor in inputs if tensor is not None]
            outputs = list(graph.add_failed_node(op, present, len(names), error, name).flat_outputs)
        for output_name, tensor in zip(names, outputs, strict=False):
            if output_name:
                self._define(scope, output_name, tensor)

    def _attributes(self, scope: _Scope, proto: onnx.NodeProto) -> _Attributes:
        attributes = {}
        for attribute in proto.attribute:
            if not attribute.ref_attr_name:
                attributes[_text(attribute.name)] = attribute, scope
            elif attribute.ref_attr_name in scope.arguments:
                attributes[_text(attribute.name)] = scope.arguments[attribute.ref_attr_name]
        return attributes

    def _op_def(self, op: str, opset: int | None) -> OpDef:
        if (op, opset or 0) not in self._op_defs:
            self._op_defs[op, opset or 0] = _find_op_def(op, opset)
        return self._op_defs[op, opset or 0]

    def _add_constant(self, graph: Graph, attributes: _Attributes, name: str) -> Tensor:
        if len(attributes) != 1:
            raise InvalidArgumentError(f"a Constant needs one value, got {list(attributes)}")
        ((key, (attribute, _)),) = attributes.items()
        if attribute.HasField("t") or attribute.HasField("sparse_tensor"):
            return self._add_stored(graph, attribute.t if attribute.HasField("t") else attribute.sparse_tensor, name)
        dtype = _CONSTANT_DTYPES.get(key.removeprefix("value_").removesuffix("s"))
        if dtype is None or (value := _plain_value(attribute)) is None:
            raise InvalidArgumentError(f"a Constant cannot take its value from the attr {key!r}")
        return graph.add_constant(frozen(as_array(value, dtype)), name, None)

    def _call(
        self, scope: _Scope, function: onnx.FunctionProto, inputs: _Tensors, attributes: _Attributes, name: str
    ) -> _Tensors:
        """Writes the function's nodes out in place."""
        check_nesting(scope.depth + 1)
        if len(inputs) > len(function.input):
            raise InvalidArgumentError(f"the function takes {len(function.input)} inputs, got {len(inputs)}")
        tensors = dict.fromkeys(function.input) | dict(zip(function.input, inputs, strict=False))
        opsets = {**scope.opsets, **_opsets(function.opset_import)}
        arguments = {default.name: (default, scope) for default in function.attribute_proto} | dict(attributes)
        inner = _Scope(scope.graph, tensors, opsets, arguments, f"{name}/", scope.depth + 1)
        for node in in_order(function.node):
            self._add(inner, node)
        if missing := [output for output in function.output if output not in tensors]:
            raise FormatError(f"nothing computes the output {missing[0]!r} of the function {function.name!r}")
        return [tensors[output] for output in function.output]

    def _add_op(
        self, scope: _Scope, op_def: OpDef, inputs: _Tensors, attributes: _Attributes, outputs: list[str], name: str
    ) -> Node:
        values: dict[str, _AttrValue] = {}
        for key, (attribute, owner) in attributes.items():
            where = owner if owner is scope else attrs.evolve(owner, graph=scope.graph, depth=scope.depth)
            value = self._value(attribute, where)
            kind = op_def.attr_defs[key].kind if key in op_def.attr_defs else None
            if kind in ("bool", "type") and isinstance(value, int):  # ONNX writes both as ints.
                value = bool(value) if kind == "bool" else dtype_of(value)
            if op_def.is_opaque or kind or not key.startswith("__"):  # Tools keep their own notes under such names.
                values[key] = value
        if op_def.is_opaque:
            values = fit_attrs(op_def, values)
        listed = len(outputs)
        while listed and not outputs[listed - 1] and not (op_def.outputs and op_def.outputs[-1].is_list):
            listed -= 1
        if not any(arg.is_list for arg in op_def.outputs):
            _check_output_count(outputs, len(op_def.outputs))
        for counter, count in output_counter(op_def, listed).items():
            if values.setdefault(counter, count) != count:
                raise InvalidArgumentError(f"{counter} is {values[counter]}, but the node lists {count} outputs")
        args = group_inputs(op_def, inputs)
        return scope.graph.add_node(op_def, args, values, name, location=None, lenient_outputs=len(outputs))

    def _value(self, attribute: onnx.AttributeProto, scope: _Scope) -> _AttrValue:
        if (value := _plain_value(attribute)) is not None:
            return value
        if attribute.type == _Kind.TENSOR:
            return self._tensors.array(attribute.t)
        if attribute.type == _Kind.TENSORS:
            return list(map(self._tensors.array, attribute.tensors))
        if attribute.type == _Kind.GRAPH:
            return self._body(attribute.g, scope)
        if attribute.type == _Kind.GRAPHS:
            return [self._body(proto, scope) for proto in attribute.graphs]
        if attribute.type == _Kind.TYPE_PROTO:
            return type_text(attribute.tp)
        raise InvalidArgumentError(f"the attr {attribute.name!r} is of no kind that opreg reads")

    def _body(self, proto: onnx.GraphProto, scope: _Scope) -> Graph:
        check_nesting(scope.depth + 1)
        body, tensors = Graph(scope.graph), ChainMap({}, scope.tensors)
        self._fill(attrs.evolve(scope, graph=body, tensors=tensors, prefix="", depth=scope.depth + 1), proto)
        return body


def _check_output_count(names: list[str], count: int) -> None:
    if any(names[count:]):
        raise InvalidArgumentError(f"the node lists {len(names)} outputs, but the op gives {count}")


def _find_op_def(op: str, opset: int | None) -> OpDef:
    schemas = all_schemas(op)
    if not schemas:
        op_def = None if op == STORED_TENSOR else find_op(op, opset) or find_op(op)
        return op_def or OpDef.opaque(op if op != STORED_TENSOR else f"{op}_", opset or 1)
    if opset is None:
        raise FormatError(f"the model uses {op}, but names no opset for its domain")
    version = max((version for version in schemas if version <= opset), default=None)
    if version is None and op not in _BACKPORTED:
        raise NotFoundError(f"the op is new in opset {min(schemas)}, but the model has opset {opset}")
    if (op_def := find_op(op, version or min(schemas))) is None or op_def.version != (version or min(schemas)):
        raise FormatError(
            f"{op} differs in opset {opset}, and opreg reads opsets from {FIRST_OPSET} on; "
            "convert the model with onnx.version_converter"
        )
    return op_def


def _plain_value(attribute: onnx.AttributeProto) -> _Plain | None:
    """The value of an attribute that holds numbers or strings, and otherwise None."""
    kind = attribute.type
    if kind in _SCALARS:
        return _decoded(getattr(attribute, _SCALARS[kind]))
    return list(map(_decoded, getattr(attribute, _LISTS[kind]))) if kind in _LISTS else None


def _decoded(value: int | float | bytes) -> int | float | str:
    return value.decode("utf-8", "surrogateescape") if isinstance(value, bytes) else value


def _by_position(node: Node) -> _Tensors:
    return [tensor for output in node.outputs for tensor in (output if type(output) is list else [output])]
