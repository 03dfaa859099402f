"""A graph as a model shows it: with flat, named inputs and outputs, and inferred without assumptions."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, cast

import attrs
import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import FormatError
from opreg.formats.feed_files import is_ragged, part_names
from opreg.graph import Graph, Tensor, convert_to_tensor, core_ops
from opreg.graph.composite import Composite, leaves_of
from opreg.graph.copying import ancestors
from opreg.graph.header import first_added, without_labels
from opreg.graph.interface import Value, named_inputs, named_outputs, output_values
from opreg.graph.records import fields_of, is_record
from opreg.graph.scopes import within
from opreg.graph.weights import STORED_OPS, is_initializer
from opreg.shapes import Condition, Dim, DimLike, Shape, TensorSpec, all_of, substitute
from opreg.shapes.atoms import Symbol
from opreg.shapes.conditions import Junction, Member, Truth, simplify
from opreg.shapes.dim import as_dim
from opreg.shapes.forcing import Guard
from opreg.shapes.symbols import SymbolTable
from opreg.transforms.bodies import copy_nodes


@attrs.frozen
class Interface:
    """`graph` is a copy with just the nodes that the outputs need.

    `defaults` are those of the inputs that need no feed. `names` are the original's, for the copy's tensors, and
    `claimed` has what the original, or its file, says of each output.
    """

    graph: Graph
    inputs: dict[str, Tensor]
    defaults: dict[str, Tensor]
    outputs: dict[str, Tensor]
    names: dict[Tensor, str]
    claimed: dict[str, TensorSpec]


def flatten_interface(graph: Graph, guards: Sequence[Guard]) -> Interface:
    """The model serves only the sizes that meet the `guards`."""
    copy = Graph(symbols=SymbolTable(may_assume=False))
    copy.header = graph.header
    return within(copy, _Flattener(graph, copy, cast("Sequence[Condition]", guards)).run)()


class _Flattener:
    def __init__(self, graph: Graph, copy: Graph, guards: Sequence[Condition]) -> None:
        self._graph, self._copy = graph, copy
        self._inputs: dict[str, Tensor] = {}
        self._defaults: dict[str, Tensor] = {}
        self._given: dict[Tensor, Tensor] = {}
        self._outputs = _named_results(graph)
        if not self._outputs:
            raise FormatError("the graph has no outputs to write; set them with `graph.outputs = [...]`")
        self._nodes = ancestors(tensor.op for tensor in leaves_of(self._outputs))
        self._trusts_labels = first_added(self._nodes) is not None
        self._pinned = dict(filter(None, map(_pinned_size, guards)))
        self._guard = all_of(*(simplify(guard.substitute(self._pinned)) for guard in guards))

    def run(self) -> Interface:
        self._copy.symbols.named.update({symbol.name: size for symbol, size in self._pinned.items() if symbol.name})
        for name, value in named_inputs(self._graph).items():
            self._declare(name, value)
        for tensor in filter(is_initializer, self._graph.inputs):
            self._declare(tensor.name, tensor)
        copies = copy_nodes(self._nodes, self._given)
        outputs: dict[str, Tensor] = {}
        claimed: dict[str, TensorSpec] = {}
        for stem, value in self._outputs.items():
            originals = leaves_of(value)
            for name, original in zip(_flat_names(stem, value), originals, strict=True):
                tensor = copies[original]
                if _is_uniform_level(value, original):
                    rows, width, _ = raw.Unpack(raw.Shape(tensor, out_type="int64"), num=3)
                    tensor = raw.Cast(raw.Range(0, rows + 1, 1) * width, DstT=tensor.dtype)
                if isinstance(self._guard, Condition):
                    tensor = _only_if(self._guard, tensor)
                while name in outputs or self._inputs.get(name, tensor) is not tensor:
                    name += "_output"
                outputs[name], claimed[name] = tensor, self._graph.annotations.get(name, original.spec)
        names = {copy: original.given_name for original, copy in copies.items() if original.given_name}
        return Interface(self._copy, self._inputs, self._defaults, outputs, names, claimed)

    def _declare(self, stem: str, value: Value) -> None:
        for name, tensor in zip(_flat_names(stem, value), leaves_of(value), strict=True):
            default = tensor.op.flat_inputs[0] if tensor.op.flat_inputs else None
            if default is not None and default.op.type not in STORED_OPS:
                continue  # ONNX has only constants for defaults, so this one is always computed.
            if name in self._inputs:
                raise FormatError(f"two inputs of the model would be named {name!r}")
            shape = tensor.shape if self._trusts_labels else without_labels(tensor)
            shape = self._copy.symbols.declare_input(shape.map(lambda dim: substitute(dim, self._pinned)), name)
            if _is_uniform_level(value, tensor):
                self._inputs[name] = self._copy.add_input(TensorSpec([shape[0] + 1], tensor.dtype), name)
                self._given[tensor] = _as_uniform_level(self._inputs[name], shape)
                continue
            self._inputs[name] = self._copy.add_input(TensorSpec(shape, tensor.dtype), name)
            self._given.setdefault(tensor, self._inputs[name])  # Ragged inputs may share their splits.
            if default is not None:
                self._defaults[name] = default


def _flat_names(stem: str, value: Value) -> list[str]:
    return part_names(stem, value) if isinstance(value, Composite) else [stem]


def _named_results(graph: Graph) -> dict[str, Value]:
    """By their keys where they lie in dicts or records, and otherwise by their own names."""
    result = graph.traced.result(graph.outputs) if graph.traced else graph.outputs
    if not leaves_of(result):
        return named_outputs(graph) if output_values(graph) else {}
    wholes = {tuple(leaves_of(value)): name for name, value in reversed(graph.composites.items())}
    outputs: dict[str, Value] = {}
    for position, (path, value) in enumerate(_with_paths(result, ())):
        leaves = leaves_of(value)
        if not all(isinstance(leaf, Tensor) for leaf in leaves):
            raise FormatError(f"a graph's outputs must be its tensors, got {value!r:.100}")
        name = ".".join(path) or wholes.get(tuple(leaves), leaves[0].name)
        outputs[f"{name}_{position}" if name in outputs else name] = value
    return outputs


def _with_paths(nest: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Value]]:
    """A position counts only below a key."""
    if hasattr(nest, "_asdict"):
        nest = nest._asdict()
    elif not isinstance(nest, Composite) and is_record(nest):
        nest = {name: x for name, x in fields_of(nest).items() if any(type(leaf) is Tensor for leaf in leaves_of(x))}
    if isinstance(nest, Mapping):
        for key, item in nest.items():
            yield from _with_paths(item, (*path, str(key)))
    elif isinstance(nest, list | tuple):
        for position, item in enumerate(nest):
            yield from _with_paths(item, (*path, str(position)) if path else ())
    elif nest is not None:
        yield path, nest


# A ragged tensor keeps a level whose rows have one length as an empty `[rows, width, 0]`. A model has splits for it.


def _is_uniform_level(value: Value, part: Tensor) -> bool:
    return is_ragged(value) and part is not leaves_of(value)[0] and part.ndim == 3


def _as_uniform_level(splits: Tensor, shape: Shape) -> Tensor:
    rows = raw.Size(splits, out_type="int64") - 1
    width = shape[1] if isinstance(shape[1], int) else raw.Cast(splits[-1], DstT="int64") // raw.Maximum(rows, 1)
    level = raw.Fill([rows, width, 0], np.zeros((), splits.dtype))
    level.spec = TensorSpec(shape, splits.dtype)
    return level


# Python code that branched on a size has made a graph for some sizes only, and the model must refuse the others.


def _pinned_size(guard: Condition) -> tuple[Symbol, DimLike] | None:
    truth = simplify(guard)
    if not isinstance(truth, Member) or len(truth.runs) != 1:
        return None
    size, (low, high) = as_dim(truth.dim), truth.runs[0]
    return (size.as_symbol, int(low)) if isinstance(size, Dim) and size.as_symbol and low == high else None


def _holds(truth: Truth) -> Tensor:
    if isinstance(truth, Junction):
        return functools.reduce(operator.and_ if truth.is_all else operator.or_, map(_holds, truth.parts))
    if not isinstance(truth, Member):
        return convert_to_tensor(truth) if isinstance(truth, bool) else _holds(simplify(truth))
    size, limits = convert_to_tensor(as_dim(truth.dim), "int64"), np.iinfo(np.int64)
    bounds = [(limits.min if math.isinf(a) else int(a), limits.max if math.isinf(b) else int(b)) for a, b in truth.runs]
    return functools.reduce(operator.or_, [(size >= low) & (size <= high) for low, high in bounds])


def _only_if(guard: Condition, tensor: Tensor) -> Tensor:
    """ONNX has no assertion, but an index out of range is an error, which shows the node's name."""
    index = raw.Cast(~_holds(guard), DstT="int64")
    zero = core_ops.call("onnx::Gather", np.zeros(1, np.int64), index, name=f"the function was traced for {guard}")
    zero.spec = TensorSpec([], "int64")
    checked = raw.Reshape(tensor, raw.Shape(tensor, out_type="int64") + zero)
    checked.spec = TensorSpec(tensor.shape, tensor.dtype)
    return checked
