"""Builds a graph from `.opg` text, a statement at a time. docs/files.md describes the format."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from opreg.errors import FormatError, InvalidArgumentError, OpError
from opreg.formats.npy import Archive
from opreg.formats.opg.scopes import Scope, new_size, target_name
from opreg.formats.opg.syntax import (
    CAPTURE,
    FORMAT_VERSION,
    HEADER,
    NODE_KEYWORDS,
    OUTPUTS,
    LineError,
    Statement,
    excerpt,
    name_in,
    parse_statement,
    split_statements,
)
from opreg.formats.opg.values import UNKNOWN_DTYPE, ArrayReader, read_dtype, read_literal, read_shape, split_spec
from opreg.graph import core_ops
from opreg.graph.composite import Composite, leaves_of
from opreg.graph.conversion import lift
from opreg.graph.graph import Graph
from opreg.graph.header import Header
from opreg.graph.interface import Value
from opreg.graph.node import Node, Tensor
from opreg.graph.scopes import is_ragged, ragged_input, within
from opreg.limits import MAX_NODES
from opreg.printable import printable, shortened
from opreg.registry.binding import convert_inputs
from opreg.registry.first_release import was_unknown
from opreg.registry.ops import find_op
from opreg.schema.arrays import Array
from opreg.schema.dtypes import DType, find_spec_name
from opreg.schema.flat_calls import fit_attrs, group_inputs, output_counter
from opreg.schema.op_def import OpDef
from opreg.shapes.atoms import INF, INPUT, make_symbol
from opreg.shapes.dim import of_atom
from opreg.shapes.shape import Shape


def parse_graph(text: str, source: str, archive: Archive | None = None) -> Graph:
    """`source` names the text in messages."""
    reader, statement = _Reader(ArrayReader(archive)), Statement(1, "")
    try:
        pending = split_statements(text)
        _check_version(next(pending, statement))
        statements = list(islice(pending, MAX_NODES + 1))
        if len(statements) > MAX_NODES:
            raise LineError(f"the file has more than {MAX_NODES} statements", statements[-1].line)
        for statement in statements:
            reader.read(statement, f"{source}:{statement.line}")
        if reader.scope.outer is not None:
            raise FormatError(f"the body {reader.scope.name} must end with `return`")
        return reader.scope.graph
    except LineError as error:
        line, cause = error.line, error.message
    except (OpError, ValueError, TypeError, ArithmeticError) as error:
        line, cause = statement.line, error.message if isinstance(error, OpError) else str(error)
    except (RecursionError, MemoryError):
        line, cause = statement.line, "the statement nests too deeply, or does not fit in memory"
    shown = text.replace("\r\n", "\n").replace("\r", "\n").split("\n", line)[line - 1 :] or [""]
    raise FormatError(f"{source}, line {line}: {cause}\n  {printable(shortened(shown[0].strip(), 160))}".rstrip())


def _check_version(statement: Statement) -> None:
    match parse_statement(statement) if statement.code.startswith("opreg") else None:
        case [ast.Assign(targets=[ast.Name(id="opreg")], value=ast.Constant(value=int(version)))] if version > 0:
            if version <= FORMAT_VERSION:
                return
            cause = f"the file has format version {version}, which is newer than {FORMAT_VERSION}; upgrade opreg"
        case _:
            cause = f"this is not an ONNX or GraphDef file, and an .opg file starts with `opreg = {FORMAT_VERSION}`"
    raise LineError(cause, statement.line)


def _flat_targets(target: ast.expr) -> Iterator[ast.expr]:
    if isinstance(target, ast.Tuple | ast.List):
        for item in target.elts:
            yield from _flat_targets(item)
    else:
        yield target


def _op_name(tree: ast.expr) -> tuple[str, int | None]:
    """`Gather`, `Gather[2]` or `com.microsoft.Attention[1]`."""
    version: int | None = None
    match tree:
        case ast.Subscript(value=callee, slice=ast.Constant(value=int(number))):
            tree, version = callee, number
    parts = []
    while isinstance(tree, ast.Attribute):
        parts.append(tree.attr)
        tree = tree.value
    if (first := name_in(tree)) is None:
        raise FormatError(f"{excerpt(tree)} is not an op's name")
    *domain, name = [first, *reversed(parts)]
    return f"{'.'.join(domain)}::{name}" if domain else name, version


def _find_op(name: str, version: int | None) -> OpDef:
    """A file keeps its meaning when an op gains a version, so a plain op without one is the first."""
    first = find_op(name, 1) if version is None and "::" not in name else None
    return first or find_op(name, version) or OpDef.opaque(name, version or 1)


class _Reader:
    def __init__(self, arrays: ArrayReader) -> None:
        self.arrays, self.scope = arrays, Scope()
        self.captures: dict[Graph, dict[Tensor, Tensor]] = {}  # Per body, the outer tensor of each placeholder.
        self.code = self.location = ""

    def read(self, statement: Statement, location: str) -> None:
        self.code, self.location = statement.code, location
        for tree in parse_statement(statement):
            within(self.scope.graph, self._statement)(tree)

    def _statement(self, tree: ast.stmt) -> None:
        scope = self.scope
        match tree:
            case ast.AnnAssign(target=target, annotation=ast.Call(func=ast.Name(id="Dim")) as call, value=None):
                self._size(target_name(target), call)
            case ast.AnnAssign(annotation=ast.Call(func=ast.Name(id=word)) as call, value=None) if word == HEADER:
                self._header(call)
            case ast.AnnAssign(target=target, annotation=annotation, value=None):
                self._input(target, annotation)
            case ast.AnnAssign():
                raise FormatError("only inputs are annotated; declare another shape with `y.set_shape([n, 3])`")
            case ast.Assign(targets=[ast.Name(id="opreg")]):
                raise FormatError("the format version is given twice")
            case ast.Assign(targets=[ast.Name(id=name)], value=value) if name == OUTPUTS and scope.outer is None:
                if scope.graph.outputs:
                    raise FormatError("the outputs are given twice")
                scope.graph.outputs = self._outputs(value)
            case ast.Assign(targets=[target], value=value):
                self._assign(target, value)
            case ast.Expr(value=ast.Call(func=ast.Attribute(value=owner, attr="set_shape"), args=[dims], keywords=[])):
                self._set_shape(self.scope.tensor(owner), read_shape(dims, new_size, self.code))
            case ast.Expr(value=ast.Call() as call):
                self._node([], call)
            case ast.FunctionDef(name=name, body=[ast.Pass()]) if not ast.unparse(tree.args):
                self.scope = Scope(name, scope)
            case ast.FunctionDef():
                raise FormatError("a body starts with the line `def name():`, and declares its inputs inside")
            case ast.Return(value=value) if scope.outer is not None:
                scope.graph.outputs = leaves_of(self._outputs(value)) if value else []
                self.captures.setdefault(scope.graph, {}).update({v: k for k, v in scope.graph.outer_tensors.items()})
                self.scope, scope.outer.bodies[scope.name] = scope.outer, scope.graph
            case _:
                raise FormatError("expected an input such as `x: float32[n,3]`, or a node such as `y = Relu(x)`")

    # Inputs and sizes.

    def _header(self, call: ast.Call) -> None:
        graph, fields = self.scope.graph, {str(keyword.arg): read_literal(keyword.value) for keyword in call.keywords}
        if graph.header is not None or graph.parent is not None or call.args:
            raise FormatError("a header is given once, outside any body, as in `onnx: Header(ir_version=10)`")
        try:
            graph.header = Header(**fields)
        except TypeError as error:
            raise FormatError(f"the header cannot be read: {error.args[0]:.300}") from None

    def _size(self, name: str, call: ast.Call) -> None:
        given = {keyword.arg: read_literal(keyword.value) for keyword in call.keywords}
        kinds = {"min": int, "max": int, "label": str}
        if call.args or any(type(value) is not kinds.get(key or "") for key, value in given.items()):
            raise FormatError("a size is declared as in `seq: Dim(min=1, max=512)`")
        low, high, named = given.get("min", 0), given.get("max", INF), self.scope.graph.symbols.named
        if not 0 <= low <= high or max(low, given.get("max", 0)) >= 1 << 63:
            raise FormatError(f"a size needs 0 <= min <= max < 2**63, got {low} and {high}")
        if name in named or name in self.scope.unnamed_sizes:
            raise FormatError(f"the size {name!r:.100} must be declared once, before it is used")
        if "label" in given:
            self.scope.unnamed_sizes[name] = of_atom(make_symbol(None, INPUT, low, high, label=given["label"]))
        else:
            named[name] = of_atom(make_symbol(name, INPUT, low, high))

    def _input(self, target: ast.expr, annotation: ast.expr) -> None:
        if (spec := split_spec(annotation)) is None:
            raise FormatError(f"an input is declared as in `x: float32[n,3]`, got {excerpt(annotation)}")
        shape = Shape(None) if spec[1] is None else read_shape(spec[1], self.scope.size, self.code)
        self.scope.bind(target, self._placeholder(shape, read_dtype(spec[0]), target_name(target)))

    def _placeholder(self, shape: Shape, dtype: DType | None, name: str | None) -> Value:
        if is_ragged(shape):
            if dtype is None:
                raise FormatError("a ragged input needs a dtype")
            return ragged_input(dtype, shape, name)
        return self.scope.graph.declare_input(shape, dtype, name, self.location)

    def _set_shape(self, tensor: Tensor, shape: Shape) -> None:
        try:
            tensor.set_shape(shape)
        except OpError as error:
            tensor.op.error = tensor.op.error or error
            tensor.declared_shapes += (shape,)  # So that `check` meets it again.

    # Expressions.

    def _outputs(self, tree: ast.expr) -> Any:
        nest = read_literal(tree, self.scope.reference)
        if not all(isinstance(leaf, Tensor) for leaf in leaves_of(nest)):
            raise FormatError("outputs are tensors, given by name; give a node a line of its own")
        return list(nest) if isinstance(nest, list | tuple) else nest if isinstance(nest, dict) else [nest]

    def _operand(self, tree: ast.expr) -> Tensor | Array | None:
        found: Value | Array | None = self.arrays.read(tree)
        if found is None and (found := self.scope.reference(tree)) is None and isinstance(tree, ast.Call | ast.BinOp):
            raise FormatError(f"{excerpt(tree)} needs a line of its own, as in `y = AddV2(a, b)`")
        if isinstance(found, Composite):
            raise FormatError(f"ops take dense tensors, such as {ast.unparse(tree):.80}.flat_values and .row_splits")
        return found

    def _attr(self, tree: ast.expr) -> Shape | Graph | DType | Array | None:
        match tree:
            case ast.Subscript(value=ast.Name(id="Shape"), slice=dims):
                return read_shape(dims, self.scope.size, self.code)
            case ast.Name(id=name) if name in self.scope.bodies:
                return self.scope.bodies[name]
            case ast.Name(id=name) if find_spec_name(name) and name != UNKNOWN_DTYPE:
                return read_dtype(name)
        return self.arrays.read(tree)

    # Nodes.

    def _assign(self, target: ast.expr, value: ast.expr) -> None:
        scope = self.scope
        match value:
            case ast.Call(func=ast.Name(id=word), args=[source]) if word == CAPTURE and scope.outer is not None:
                outer, name = scope.outer.tensor(source), self._keywords(value)[0].get("name")
                inner = scope.graph.add_input(outer.spec, name or target_name(target), self.location)
                scope.graph.captured.append(inner)
                scope.graph.outer_tensors.setdefault(outer, inner)
                self.captures.setdefault(scope.graph, {})[inner] = outer
                scope.bind(target, inner)
            case _ if (array := self.arrays.read(value)) is not None:
                scope.bind(target, scope.graph.add_constant(array, target_name(target), self.location))
            case _ if (known := self.scope.reference(value)) is not None:
                scope.bind(target, known, is_new=False)
            case ast.Call():
                self._node(list(_flat_targets(target)), value)
            case _:
                raise FormatError("expected an op, as in `y = AddV2(a, b)`, or a constant, as in `c = int32([1, 2])`")

    def _keywords(self, call: ast.Call) -> tuple[dict[str, Any], dict[str, ast.expr]]:
        """Those that are about the node, read; and the op's own."""
        about: dict[str, Any] = {}
        own: dict[str, ast.expr] = {}
        for keyword in call.keywords:
            key, tree = keyword.arg, keyword.value
            if key in about or key in own:
                raise FormatError(f"{key} is given twice")
            if key == "after":
                about[key] = [self._control_input(item) for item in _flat_targets(tree)]
            elif key in NODE_KEYWORDS:
                about[key] = _string(tree)
            elif key is not None:
                own[key] = tree
            elif isinstance(tree, ast.Dict):
                own |= {_string(name or tree): value for name, value in zip(tree.keys, tree.values, strict=True)}
            else:
                raise FormatError(f"cannot read {excerpt(tree)} as attrs")
        return about, own

    def _control_input(self, tree: ast.expr) -> Node:
        return self.scope.graph.node(_string(tree)) if isinstance(tree, ast.Constant) else self.scope.tensor(tree).op

    def _node(self, targets: list[ast.expr], call: ast.Call) -> None:
        op_def, (about, own) = _find_op(*_op_name(call.func)), self._keywords(call)
        names = [target_name(target) for target in targets]
        name = about.get("name") or next((name for name in names if name != "_"), None)
        inputs = [read_literal(arg, self._operand) for arg in call.args]
        named = {
            key: read_literal(own.pop(key), self._operand) for key in list(own) if self._is_input(op_def, key, own)
        }
        attrs = {key: read_literal(tree, self._attr) for key, tree in own.items()}
        graph, count = self.scope.graph, len(targets)
        try:
            if "error" in about:
                raise InvalidArgumentError(about["error"])
            attrs = fit_attrs(op_def, attrs)
            if op_def.is_opaque or was_unknown(op_def.name):  # The line of an unknown op does not count its outputs.
                attrs = output_counter(op_def, count) | attrs
            node = self._add(op_def, _arrange(op_def, inputs, named), attrs, name, about.get("after", ()), count)
        except OpError as error:
            tensors = [x for x in leaves_of((inputs, named)) if isinstance(x, Tensor)]
            node = graph.add_failed_node(op_def.name, tensors, count, error, name, self.location)
        # A node that failed cannot tell which of its optional outputs are absent.
        spare = sum(arg.is_optional for arg in node.op_def.outputs) if node.error else 0
        if not 0 <= len(node.flat_outputs) - count <= spare:
            raise FormatError(f"{op_def.name} gives {len(node.flat_outputs)} tensors here, but the line names {count}")
        for target, tensor in zip(targets, node.flat_outputs, strict=False):
            self.scope.bind(target, tensor)

    def _is_input(self, op_def: OpDef, key: str, own: dict[str, ast.expr]) -> bool:
        if op_def.is_opaque or key not in op_def.attr_defs:  # Nothing declares it, so its value has to tell.
            first = name_in(next(_flat_targets(own[key]), own[key]))
            if first in self.scope.values and first not in self.scope.bodies and not find_spec_name(first):
                return True
        return key in op_def.input_index and not op_def.is_opaque

    def _add(
        self,
        op_def: OpDef,
        inputs: list[Any],
        attrs: dict[str, Any],
        name: str | None,
        after: Sequence[Node],
        count: int,
    ) -> Node:
        graph = self.scope.graph
        if op_def.name == core_ops.PLACEHOLDER and attrs.keys() == {"shape"} and not inputs:  # Of unknown dtype.
            return graph.declare_input(Shape(attrs["shape"]), None, name, self.location).op
        if op_def.name == core_ops.CONST and isinstance(attrs.get("value"), np.ndarray):
            attrs = {"dtype": attrs["value"].dtype} | attrs
        scope, graph.scope = graph.scope, f"{name or op_def.name}/"  # For the constants that literals become.
        try:
            inputs = convert_inputs(op_def, inputs, attrs, lambda value: lift(graph, value))
        finally:
            graph.scope = scope
        bodies = [body for body in leaves_of(attrs) if isinstance(body, Graph)]
        captures = [self.captures[body][inner] for body in bodies for inner in body.captured]
        return graph.add_node(
            op_def, inputs, attrs, name, location=self.location, control_inputs=after, captures=captures,
            lenient_outputs=count,
        )  # fmt: skip


def _string(tree: ast.expr) -> str:
    if not isinstance(tree, ast.Constant) or not isinstance(tree.value, str):
        raise FormatError(f"expected a string, got {excerpt(tree)}")
    return tree.value


def _arrange(op_def: OpDef, positional: list[Any], named: dict[str, Any]) -> list[Any]:
    """One entry per declared input."""
    if op_def.is_opaque:
        operands: list[Any] = []
        for value in (*positional, *named.values()):
            is_list = isinstance(value, list | tuple) and all(isinstance(item, Tensor) for item in value)
            operands += value if is_list else [value]
        return [operands]
    if was_unknown(op_def.name) and not named and all(isinstance(value, Tensor | None) for value in positional):
        return group_inputs(op_def, positional)
    if len(positional) > len(op_def.inputs):
        raise InvalidArgumentError(f"expected {len(op_def.inputs)} inputs, got {len(positional)}; attrs need a keyword")
    for key in named:
        if key not in op_def.input_index:
            raise InvalidArgumentError(op_def.unknown_name(key, "input"))
        if op_def.input_index[key] < len(positional):
            raise InvalidArgumentError(f"the input {key} is given twice")
    return positional + [named.get(arg.name) for arg in op_def.inputs[len(positional) :]]
