"""Writes a graph as `.opg` text, with what inference found in comments."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import attrs
import numpy as np

from opreg.errors import FormatError
from opreg.formats.opg.syntax import (
    CAPTURE,
    FORMAT_VERSION,
    HEADER,
    NODE_KEYWORDS,
    OUTPUTS,
    RESERVED_NAMES,
    is_plain,
    quote,
    spell,
)
from opreg.graph import core_ops
from opreg.graph.composite import Composite, leaves_of
from opreg.graph.copying import given_attrs
from opreg.graph.graph import Graph
from opreg.graph.header import Header
from opreg.graph.interface import spec_text
from opreg.graph.node import Node, Tensor
from opreg.isolation import quietly
from opreg.printable import first_few, printable, shortened
from opreg.registry.binding import freeze
from opreg.schema.arrays import Array
from opreg.schema.dtypes import STRING, VARIANT, DType, dtype_name, find_spec_name
from opreg.shapes.algebra import substitute
from opreg.shapes.atoms import INF, INPUT, Symbol, make_symbol
from opreg.shapes.dim import Dim, DimLike, of_atom, symbols_of
from opreg.shapes.printing import format_dim
from opreg.shapes.shape import Shape

# Puts an array somewhere, and gives the keyword argument that finds it again.
Store = Callable[[Array], str]

_INLINE_SIZE = 32
_INLINE_CHARACTERS = 400
_COMMENT_COLUMN = 64


def format_graph(graph: Graph, store: Store | None = None) -> str:
    """Without `store` the text is for reading: large constants are left out, and no value is refused."""
    lines = _Writer(graph, store, None).lines()
    text = "\n".join([f"opreg = {FORMAT_VERSION}", *(_with_comment(*line) for line in lines)])
    return f"{text}\n" if store else text


def _with_comment(code: str, comment: str) -> str:
    return f"{code:<{_COMMENT_COLUMN - 2}}  # {printable(comment)}" if comment else code


def _shapes_in(node: Node) -> Iterator[Shape]:
    return (value for value in leaves_of(node.attrs) if isinstance(value, Shape))


class _Writer:
    def __init__(self, graph: Graph, store: Store | None, outer: dict[Tensor, str] | None) -> None:
        """`outer` is None but for a body, where it spells the outer tensor of each captured placeholder."""
        self.graph, self.store, self.outer = graph, store, outer
        self.variables: dict[Tensor, str] = {}
        self.names: dict[Tensor, str] = {}  # Of the tensors whose variable is their name.
        self.sizes: dict[Symbol, str] = {}  # Variables for the unnamed sizes that have to be told apart.
        self.body_names: set[str] = set()
        self.pending: list[tuple[str, str]] = []  # The bodies of the node being written.
        self._choose_variables()

    def _choose_variables(self) -> None:
        graph = self.graph
        taken = {*graph.composites, *graph.tensor_names}
        tensors = [tensor for node in graph.nodes for tensor in node.flat_outputs]
        for tensor in tensors:
            name = tensor.name
            is_free = name not in taken and len(tensor.op.flat_outputs) == 1
            if is_free or (tensor.given_name is not None and name not in graph.composites):
                taken.add(name)
                self.names[tensor], self.variables[tensor] = name, _spell_variable(name)
        for tensor in tensors:
            if tensor not in self.variables:
                stem = "".join(c if c.isascii() and c.isalnum() else "_" for c in tensor.name[-40:])
                self.variables[tensor] = _unused(f"_{stem}", taken)

    def lines(self) -> list[tuple[str, str]]:
        """Each line's code and comment."""
        graph, lines = self.graph, self._declare_sizes()
        for node in graph.nodes:
            line = self._node(node)
            lines += [*self.pending, line]
            self.pending.clear()
            for tensor in node.flat_outputs:
                shapes = (self._dims(shape, is_declared=True) for shape in tensor.declared_shapes)
                lines += [(f"{self.variables[tensor]}.set_shape([{dims}])", "") for dims in shapes]
        for name, tensor in graph.tensor_names.items():
            if self.names.get(tensor) != name and name not in graph.composites:
                lines.append((f"{_spell_variable(name)} = {self.variables[tensor]}", ""))
        for name, value in graph.composites.items():
            lines.append((f"{_spell_variable(name)} = {self._composite(value)}", _describe(value)))
        if self.outer is not None:
            lines.append((f"return {self._outputs()}".rstrip(), ""))
        elif leaves_of(graph.outputs):
            lines.append((f"{OUTPUTS} = {self._outputs()}", ""))
        if graph.header is not None:
            lines.append((self._header(graph.header), ""))
        return lines

    def _header(self, header: Header) -> str:
        fields = {name: value for name, value in attrs.asdict(header, recurse=False).items() if value}
        text = ", ".join(f"{name}={self._nest(value, self._value)}" for name, value in fields.items())
        return f"onnx: {HEADER}({text if self.store else shortened(text, _INLINE_CHARACTERS)})"

    # Sizes and shapes.

    def _declare_sizes(self) -> list[tuple[str, str]]:
        """Declares the sizes that a shape alone would not bring back: bounded, shared but unnamed, or used early."""
        nodes, named = self.graph.nodes, self.graph.symbols.named
        shapes = [s for node in nodes if not self._is_captured(node) for s in _shapes_in(node)]
        dims = [dim for shape in shapes for dim in shape.dims or () if isinstance(dim, Dim)]
        uses: Counter[Symbol] = Counter()
        for dim in dims:
            uses.update(dict.fromkeys(sorted(dim.symbols, key=lambda s: s.key), 1 if dim.as_symbol else 2))
        declared = {s.name for n in nodes for t in n.flat_outputs for shape in t.declared_shapes for s in shape.symbols}
        lines, taken = [], {*named, *(symbol.name or "" for symbol in uses)}
        seen: set[str | None] = set()
        for symbol, count in uses.items():
            if symbol.role != INPUT or symbol.name in seen - {None}:
                continue
            seen.add(symbol.name)
            facts = [f"min={symbol.low}"] if symbol.low > 0 else []
            if symbol.high < INF:
                facts.append(f"max={symbol.high}")
            if symbol.name is None and (facts or count > 1):
                self.sizes[symbol] = _unused("_size", taken)
                facts.append(f"label={quote(symbol.label or '?')}")
            if facts or (symbol.name and symbol.name in declared):
                lines.append((f"{spell(symbol.name or self.sizes[symbol])}: Dim({', '.join(facts)})", ""))
        return lines

    def _dim(self, dim: DimLike, is_declared: bool) -> str:
        if isinstance(dim, Dim) and dim.is_ragged:
            return f"({spell(name) if dim.as_symbol and (name := dim.as_symbol.name) else None})"
        respelled: dict[Any, DimLike] = {}
        for symbol in symbols_of(dim):
            name = symbol.name or (None if is_declared else self.sizes.get(symbol))
            if name is None:
                return "None"
            if spell(name) != symbol.name:
                respelled[symbol] = of_atom(make_symbol(spell(name), symbol.role, symbol.low, symbol.high))
        return format_dim(substitute(dim, respelled) if respelled else dim)

    def _dims(self, shape: Shape, is_declared: bool = False) -> str:
        return "..." if shape.dims is None else ",".join(self._dim(dim, is_declared) for dim in shape.dims)

    def _spec(self, word: str, shape: Shape) -> str:
        return f"{word}[{self._dims(shape) or '()'}]"

    # Values.

    def _refuse(self, what: str, shown: str) -> str:
        if self.store is not None:
            raise FormatError(f"{what} cannot be saved")
        return printable(shortened(shown, 60))

    def _dtype(self, dtype: DType | None) -> str:
        name = dtype_name(dtype)
        return name if dtype is None or find_spec_name(name) else self._refuse(f"the dtype {name}", name)

    def _array(self, array: Array) -> str:
        spec = self._spec(self._dtype(array.dtype), Shape.of(array.shape))
        if array.dtype == VARIANT:
            return f"{spec}({self._refuse('a constant of Python objects', '...')})"
        if array.size == 0:
            return f"{spec}([])"
        compact = array[(*(slice(0, 1) if stride == 0 else slice(None) for stride in array.strides), ...)]
        data = _inline(compact.reshape(()) if compact.size == 1 < array.size else compact)
        if data is None:
            data = self.store(array if array.dtype == STRING else compact) if self.store else "..."
        return f"{spec}({data})"

    def _nest(self, value: object, leaf: Callable[[object], str]) -> str:
        if isinstance(value, dict):
            return f"{{{', '.join(f'{self._value(k)}: {self._nest(v, leaf)}' for k, v in value.items())}}}"
        if isinstance(value, list | tuple):
            items = ", ".join(self._nest(item, leaf) for item in value)
            if isinstance(value, list):
                return f"[{items}]"
            return f"({items},)" if len(value) == 1 else f"({items})"
        return leaf(value)

    def _value(self, value: object) -> str:
        if isinstance(value, np.ndarray):
            return self._array(value)
        if isinstance(value, np.dtype):
            return self._dtype(value)
        if isinstance(value, Shape):
            return self._spec("Shape", value)
        value = value.item() if isinstance(value, np.generic) else value
        if value is None or isinstance(value, int | float | complex | str | bytes):
            return _scalar(value)
        return self._refuse(f"a value of type {type(value).__name__}", repr(value))

    def _reference(self, value: object) -> str:
        if isinstance(value, Composite):
            same = (name for name, known in self.graph.composites.items() if _is_same_composite(known, value))
            return next(map(_spell_variable, same), None) or self._composite(value)
        if value is None or (isinstance(value, Tensor) and value in self.variables):
            return "None" if value is None else self.variables[value]
        return self._refuse(f"{value!r:.100}, which is not a tensor of this graph,", repr(value))

    def _composite(self, value: Composite) -> str:
        parts, static = value._flatten()
        extra = [] if static is None else [f"static={self._nest(static, self._value)}"]
        return f"{type(value).__name__}({', '.join([*map(self._reference, parts), *extra])})"

    def _outputs(self) -> str:
        outputs: object = self.graph.outputs
        if not isinstance(outputs, list | tuple):
            return self._nest(outputs, self._reference)
        is_lone_nest = len(outputs) == 1 and isinstance(outputs[0], list | tuple | dict)
        text = ", ".join(self._nest(item, self._reference) for item in outputs)
        return f"{text}," if is_lone_nest else text

    # Nodes.

    def _is_captured(self, node: Node) -> bool:
        return bool(self.outer and node.flat_outputs and node.flat_outputs[0] in self.outer)

    def _node(self, node: Node) -> tuple[str, str]:
        first = node.flat_outputs[0] if node.flat_outputs else None
        about = [] if first is not None and self.names.get(first) == node.name else [f"name={quote(node.name)}"]
        if node.control_inputs:
            about.append(f"after=[{', '.join(quote(before.name) for before in node.control_inputs)}]")
        if node.error is not None and node.op_def.is_opaque:
            about.append(f"error={quote(node.error.message)}")
        targets = self._targets(node)
        if self.outer and first is not None and first in self.outer:
            return f"{targets} = {CAPTURE}({', '.join([self.outer[first], *about])})", str(first.spec)
        if not about and node.error is None and not node.op_def.is_opaque:
            if node.type == core_ops.PLACEHOLDER:
                return f"{targets}: {self._spec(self._dtype(node.attrs['dtype']), node.attrs['shape'])}", ""
            if node.type == core_ops.CONST:
                return f"{targets} = {self._array(node.attrs['value'])}", ""
        inputs = list(node.inputs[0] if node.op_def.is_opaque else node.inputs)
        while inputs and inputs[-1] is None and not node.op_def.is_opaque:
            inputs.pop()
        arguments = [*(self._nest(x, self._reference) for x in inputs), *self._attrs(node), *about]
        call = f"{_spell_op(node)}({', '.join(arguments)})"
        return f"{targets} = {call}" if targets else call, _comment(node)

    def _targets(self, node: Node) -> str:
        groups = [[x for x in out if x is not None] if type(out) is list else out for out in node.outputs]
        groups = [tuple(g) if type(g) is list else g for g in groups if isinstance(g, Tensor) or g]
        if len(groups) == 1 and type(groups[0]) is tuple:
            groups = list(groups[0])
        return ", ".join(self._nest(group, self._reference) for group in groups)

    def _attrs(self, node: Node) -> list[str]:
        op_def, captures = node.op_def, iter(node.captures)
        written = []
        for name, value in given_attrs(node).items():
            attr = op_def.attr_defs.get(name)
            if node.type == core_ops.CONST and name == "dtype" and node.error is None:
                continue  # The value shows it.
            if attr and (op_def.is_opaque or value is None or (attr.has_default and _is_default(value, attr.default))):
                continue

            def leaf(item: object, name: str = name) -> str:
                return self._body(name, item, captures) if isinstance(item, Graph) else self._value(item)

            try:
                text = self._nest(value, leaf)
            except FormatError as error:
                raise node.locate(FormatError(f"attr {name}: {error.message}")) from None
            is_keyword = is_plain(name) and name not in NODE_KEYWORDS
            written.append(f"{name}={text}" if is_keyword else f"**{{{quote(name)}: {text}}}")
        return written

    def _body(self, attr: str, body: Graph, captures: Iterator[Tensor]) -> str:
        outer = {inner: self.variables[source] for inner, source in zip(body.captured, captures, strict=False)}
        is_clear = is_plain(attr) and not find_spec_name(attr) and attr not in ("nan", "inf")
        name = _unused(attr if is_clear else "body", self.body_names)
        lines = _Writer(body, self.store, outer).lines()
        self.pending += [(f"def {name}():", ""), *((f"    {code}", comment) for code, comment in lines)]
        return name


def _unused(stem: str, taken: set[str]) -> str:
    numbered = (f"{stem}_{n}" for n in itertools.count(len(taken) if f"{stem}_1" in taken else 1))
    name = next(name for name in itertools.chain([stem], numbered) if name not in taken)
    taken.add(name)
    return name


def _spell_variable(name: str) -> str:
    return spell(name, force=name.startswith("_") or name in RESERVED_NAMES)


def _spell_op(node: Node) -> str:
    domain, _, name = node.type.rpartition("::")
    parts = [*domain.split("."), name] if "::" in node.type else [name]
    is_other = find_spec_name(parts[0]) or name in (CAPTURE, "set_shape", "complex")
    text = ".".join(parts) if all(map(is_plain, parts)) and not is_other else spell(node.type, force=True)
    return f"{text}[{node.op_def.version}]" if domain or node.op_def.version != 1 else text


def _is_default(value: object, default: object) -> bool:
    return bool(freeze(value) == freeze(default))


def _is_same_composite(a: Composite, b: Composite) -> bool:
    (a_parts, a_static), (b_parts, b_static) = a._flatten(), b._flatten()
    return type(a) is type(b) and a_static == b_static and list(map(id, a_parts)) == list(map(id, b_parts))


def _describe(value: Composite) -> str:
    return spec_text(value) if hasattr(value, "shape") else ""


def _comment(node: Node) -> str:
    specs = first_few([str(tensor.spec) for tensor in node.flat_outputs[:9]], 8)
    needs = ", ".join(dict.fromkeys(str(r) for r in node.requirements if not r.is_assumption))
    error = f"error: {node.error.message}" if node.error and not node.op_def.is_opaque else ""
    return "; ".join(filter(None, [", ".join(specs), needs and f"requires {shortened(needs, 200)}", error]))


def _scalar(value: object) -> str:
    if isinstance(value, complex):
        return f"complex({value.real!r}, {value.imag!r})"
    return quote(value) if isinstance(value, str | bytes) else repr(value)


def _inline(array: Array) -> str | None:
    """The array as a literal, if that is short and gives back the same bits."""
    if array.size > _INLINE_SIZE:
        return None
    if array.dtype == STRING or array.dtype.kind in "biu":
        items = array.ravel().tolist()
    elif array.dtype.kind in "fc" or "float" in array.dtype.name:
        # `str` gives the fewest digits that tell the number from its neighbours in its own dtype.
        items = [(complex if array.dtype.kind == "c" else float)(str(item)) for item in array.flat]
        if quietly(np.array(items).astype)(array.dtype).tobytes() != array.tobytes():
            return None
    else:
        return None
    texts = [_scalar(item) for item in items]
    for size in reversed(array.shape):
        texts = [f"[{', '.join(texts[start : start + size])}]" for start in range(0, len(texts), size)]
    return texts[0] if array.size == 1 or len(texts[0]) <= _INLINE_CHARACTERS else None
