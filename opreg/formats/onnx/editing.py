"""Changes a model's own protobuf, so that all that is not edited stays as its exporter wrote it."""

from __future__ import annotations

import copy
import functools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx
import onnx.inliner
from onnx import helper, numpy_helper

from opreg.formats.onnx.annotating import dim_spellings, write_model
from opreg.formats.onnx.importer import import_proto, in_order
from opreg.formats.onnx.model_file import check_size, names_read, read_model, subgraphs
from opreg.formats.onnx.types import CODES
from opreg.graph import Graph, Node
from opreg.schema.arrays import Array
from opreg.schema.dtypes import DType
from opreg.shapes import DimLike, Shape, bounds
from opreg.shapes.atoms import Atom, Call
from opreg.shapes.dim import as_dim


class ModelEditor:
    """The methods that build a tensor give its name. Sizes are int64 vectors of one element."""

    def __init__(self, model: onnx.ModelProto, path: Path) -> None:
        self._model, self._path, self._proto = model, path, model.graph
        self._spellings = dim_spellings(model.graph)
        self._producers = {name: node for node in model.graph.node for name in node.output}
        self._names = set(_all_names(model.graph))
        self._were_read = self._read_names()
        self._built: dict[tuple[object, ...], str] = {}
        self._axes: dict[str, tuple[str, int]] = {}  # For each named size, an input and an axis that have it.

    @classmethod
    def open(cls, path: Path) -> ModelEditor:
        """Functions are written out, since each call may need edits of its own. External data is not read."""
        model = read_model(path)
        check_size(model)
        return cls(onnx.inliner.inline_local_functions(model) if model.functions else model, path)

    def copy(self) -> ModelEditor:
        return ModelEditor(copy.deepcopy(self._model), self._path)

    def graph(self) -> Graph:
        self._tidy()
        return import_proto(self._model, self._path)

    def save(self, out_path: Path) -> None:
        self._tidy()
        write_model(copy.deepcopy(self._model), self._path, out_path)

    # Declarations.

    def declare_inputs(self, shapes: Mapping[str, Shape]) -> None:
        """Also drops the shapes that the file claims for inner tensors, which held for the old inputs."""
        self._axes = {}
        for name, shape in shapes.items():
            for axis, dim in enumerate(shape):
                self._axes.setdefault(str(dim), (name, axis))
        for value in self._proto.input:
            if value.name in shapes:
                self._declare(value, shapes[value.name])
        _forget_shapes(self._proto)

    def declare_outputs(self, shapes: Mapping[str, Shape]) -> None:
        for value in self._proto.output:
            if value.type.HasField("tensor_type") and value.name in shapes:
                declared = value.type.tensor_type.shape.dim
                shape = shapes[value.name]
                self._declare(value, Shape.unknown(len(declared)) if shape.dims is None and declared else shape)

    def _declare(self, value: onnx.ValueInfoProto, shape: Shape) -> None:
        if shape.dims is None:
            return
        written = value.type.tensor_type.shape
        labels = [dim.dim_param for dim in written.dim] if len(written.dim) == len(shape) else [""] * len(shape)
        written.Clear()
        written.SetInParent()
        for dim, label in zip(shape, labels, strict=True):
            entry = written.dim.add()
            if isinstance(dim, int):
                entry.dim_value = dim
            elif dim.is_named and all(symbol.name in self._axes for symbol in dim.symbols):
                entry.dim_param = self._spellings.get(str(dim), str(dim))
            elif label and label not in self._spellings.values():
                entry.dim_param = label

    # Nodes.

    def operand(self, node: Node, position: int) -> str:
        return str(self._proto_of(node).input[position])

    def set_operand(self, node: Node, position: int, name: str) -> None:
        self._proto_of(node).input[position] = name

    def set_op(self, node: Node, op: str) -> None:
        """Makes the node one of `op`, with no attributes and one output."""
        proto = self._proto_of(node)
        proto.op_type = op
        del proto.attribute[:], proto.output[1:]

    def set_value(self, name: str, array: Array) -> None:
        """Makes `name` a constant. Every other output of its node must be made one too."""
        node = self._producers[name]
        node.output[list(node.output).index(name)] = ""
        self._append(helper.make_node("Constant", [], [name], value=numpy_helper.from_array(np.asarray(array))))

    def _proto_of(self, node: Node) -> onnx.NodeProto:
        return next(self._producers[t.given_name] for t in node.flat_outputs if t.given_name is not None)

    def _append(self, node: onnx.NodeProto) -> None:
        self._proto.node.append(node)
        self._producers[node.output[0]] = self._proto.node[-1]

    def add(self, op: str, *inputs: str, **attrs: int | onnx.TensorProto) -> str:
        key = (op, inputs, *(v if isinstance(v, int) else v.SerializeToString() for v in attrs.values()))
        if op == "Concat" and len(inputs) == 1:
            return inputs[0]
        if key not in self._built:
            name = f"fix/{op}_{len(self._built)}"
            while name in self._names:
                name += "_"
            self._built[key] = name
            self._names.add(name)
            node = helper.make_node(op, inputs, [name], name)
            node.attribute.extend(helper.make_attribute(*item) for item in attrs.items())
            self._append(node)
        return self._built[key]

    def constant(self, array: Array) -> str:
        return self.add("Constant", value=numpy_helper.from_array(np.asarray(array)))

    def cast(self, sizes: str, dtype: DType | None) -> str:
        return sizes if dtype is None or dtype == np.int64 else self.add("Cast", sizes, to=CODES[dtype])

    def entry(self, vector: str, index: int) -> str:
        return self.add("Gather", vector, self.size(index))

    def scalar(self, size: str) -> str:
        return self.add("Gather", size, self.constant(np.array(0, np.int64)))

    def positions(self, count: DimLike, trailing_axes: int) -> str:
        """`0, 1, ...`, followed by axes of size 1."""
        zero, one = (self.constant(np.array(number, np.int64)) for number in (0, 1))
        positions = self.add("Range", zero, self.scalar(self.size(count)), one)
        return self.add("Reshape", positions, self.sizes([-1, *[1] * trailing_axes])) if trailing_axes else positions

    def sizes(self, dims: Sequence[DimLike]) -> str:
        if all(isinstance(dim, int) for dim in dims):
            return self.constant(np.array(dims, np.int64))
        return self.add("Concat", *map(self.size, dims), axis=0)

    def size(self, dim: DimLike) -> str:
        """Computes `dim` from the shapes of the inputs."""
        if isinstance(dim, int):
            return self.sizes([dim])
        terms = []
        for atoms, coefficient in dim.terms:
            factors = [*map(self._atom, atoms), *([self.size(coefficient)] if coefficient != 1 or not atoms else [])]
            terms.append(functools.reduce(functools.partial(self.add, "Mul"), factors))
        return functools.reduce(functools.partial(self.add, "Add"), terms)

    def _atom(self, atom: Atom) -> str:
        if not isinstance(atom, Call):
            name, axis = self._axes[str(next(iter(atom.symbols)).name)]
            return self.entry(self.add("Shape", name), axis)
        args = [self.size(as_dim(arg)) for arg in atom.args]
        if atom.function != "//":
            return self.add({"%": "Mod", "min": "Min", "max": "Max", "broadcast": "Max"}[atom.function], *args)
        if bounds(atom.args[0])[0] < 0:  # Div rounds towards zero.
            args[0] = self.add("Sub", args[0], self.add("Mod", *args))
        return self.add("Div", *args)

    def _read_names(self) -> set[str]:
        read = {name for node in self._proto.node for name in names_read(node)}
        return read | {value.name for value in self._proto.output}

    def _tidy(self) -> None:
        """Puts the nodes in order, and drops what the edits left unread."""
        needed, kept = {value.name for value in self._proto.output}, []
        for node in reversed(in_order(self._proto.node)):
            if any(name in needed for name in node.output if name):
                needed.update(names_read(node))
                kept.append(node.SerializeToString())
        del self._proto.node[:]
        self._proto.node.extend(map(onnx.NodeProto.FromString, reversed(kept)))
        self._producers = {name: node for node in self._proto.node for name in node.output}
        self._built = {key: name for key, name in self._built.items() if name in needed}
        unread = {tensor.name for tensor in self._proto.initializer} & (self._were_read - needed)
        for index in reversed([i for i, tensor in enumerate(self._proto.initializer) if tensor.name in unread]):
            del self._proto.initializer[index]
        for index in reversed([i for i, value in enumerate(self._proto.input) if value.name in unread]):
            del self._proto.input[index]


def _all_names(graph: onnx.GraphProto) -> Iterator[str]:
    yield from (value.name for value in graph.input)
    yield from (tensor.name for tensor in graph.initializer)
    for node in graph.node:
        yield from (node.name, *node.output)
        for body in subgraphs(node.attribute):
            yield from _all_names(body)


def _forget_shapes(graph: onnx.GraphProto) -> None:
    del graph.value_info[:]
    for body in (body for node in graph.node for body in subgraphs(node.attribute)):
        for value in (*body.input, *body.output):
            if len(dims := value.type.tensor_type.shape.dim) > 1 or (dims and dims[0].dim_value != 1):
                for dim in dims:
                    dim.Clear()
        _forget_shapes(body)
