"""Decompositions: ops defined by other ops, which inherit from them the rules that they lack."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any

from opreg.errors import KernelError, NotKnownError, OpError
from opreg.graph import Graph, Node, Tensor, convert_to_tensor
from opreg.graph.graph import CURRENT
from opreg.isolation import with_settings
from opreg.limits import MAX_NESTING, MAX_VALUE_SIZE
from opreg.registry.binding import Binding, flatten_args, map_args, output_dtypes
from opreg.registry.inference import unknown_outputs
from opreg.registry.ops import OpLike
from opreg.registry.rules import DECOMPOSITIONS, INHERITED_SHAPE_RULES, Decorator, F, Rule, ShapeRule, attach, find_rule
from opreg.registry.store import Entry
from opreg.schema.arguments import ArgDef
from opreg.schema.arrays import Array
from opreg.schema.dtypes import DType
from opreg.schema.op_def import OpDef
from opreg.shapes import DimLike, InferenceContext, Shape, TensorSpec
from opreg.shapes.forcing import TRACING, Specialisation


def decomposition(op: OpLike, *, since: int = 0, replace: bool = False) -> Decorator:
    """Attaches a function from a node to its outputs, built from other ops, from version `since` on.

    The op inherits from those ops whatever it has no rule of its own for: its shapes, its run and its gradients. The
    function is called only once the dtypes and ranks of `op.inputs` are known.
    """

    def register(function: F) -> F:
        rule: Rule = function
        attach(DECOMPOSITIONS, "the decomposition", op, since, rule, function, replace)
        inherited = ShapeRule(_infer_by_parts, moves=(), folds=False)
        attach(INHERITED_SHAPE_RULES, "the decomposition", op, since, inherited, function, replace)
        return function

    return register


def has_decomposition(op_def: OpDef) -> bool:
    return find_rule(DECOMPOSITIONS, op_def) is not None


def known_value(tensor: Tensor) -> Array:
    """The tensor's value. A decomposition that asks for one that only a run will tell is called again then."""
    if tensor.spec.value is None or not tensor.spec.is_constant:
        raise _not_known(tensor)
    return tensor.spec.value


def known_dims(tensor: Tensor) -> list[DimLike]:
    """Like `known_value`, for an integer tensor whose elements may be symbolic sizes. The list is flat."""
    if tensor.spec.value is None or any(symbol.low < 0 for symbol in tensor.spec.value_symbols):
        raise _not_known(tensor)
    dims: list[DimLike] = tensor.spec.value.ravel().tolist()
    return dims


def _not_known(tensor: Tensor) -> NotKnownError:
    error = NotKnownError(f"the value of {tensor.name!r} is not known until the graph runs")
    error.tensor = tensor
    return error


def expand(node: Node) -> list[Any]:
    """Adds the node's parts to its graph, and gives what stands for each declared output.

    It raises `NotKnownError` where the decomposition needs something that only a run will tell.
    """
    entry = find_rule(DECOMPOSITIONS, node.op_def)
    assert entry is not None
    for tensor in node.flat_inputs[: len(node.flat_inputs) - len(node.captures)]:
        if tensor.dtype is None or (tensor.ndim is None and not node.op_def.elementwise):
            raise NotKnownError(f"the dtype and rank of {tensor.name!r} must be known; declare them with set_shape")
    return expand_by(entry, node)


def expand_by(entry: Entry[Rule], node: Node) -> list[Any]:
    """`expand` with any rule that builds a node's outputs from other ops."""
    graph = node.graph
    if graph.expansion_depth > MAX_NESTING:
        raise KernelError(f"the decomposition at {entry.origin} leads back to {node.type}")
    # Outside a trace, Python code that branches on a symbolic dim raises.
    settings = (CURRENT, graph), (TRACING, TRACING.get() or Specialisation({}))
    return with_settings(settings, _build_parts)(entry, node)


def as_rules_see(node: Node) -> Node:
    """An opaque op is declared with one list, but its inputs read best one by one."""
    if not node.op_def.is_opaque:
        return node
    seen = copy.copy(node)
    seen.inputs = tuple(node.inputs[0])
    return seen


def _build_parts(entry: Entry[Rule], node: Node) -> list[Any]:
    answer, declared = entry.value(as_rules_see(node)), node.op_def.outputs
    if any(hasattr(x, "flat_values") for x in (answer if isinstance(answer, list | tuple) else [answer])):
        raise KernelError(
            f"the decomposition at {entry.origin} gave a ragged tensor; it must give its flat_values, and after all "
            f"results the int64 row_splits of any new rows: {', '.join(arg.name for arg in declared)}"
        )
    if len(declared) == 1:
        is_wrapped = isinstance(answer, list | tuple) and len(answer) == 1 and isinstance(answer[0], Tensor)
        answers = answer if is_wrapped and not declared[0].is_list else [answer]
    else:
        answers = [answer] if isinstance(answer, Tensor) else list(answer if declared else ())
        answers += [None] * (len(declared) - len(answers))
    pairs = zip(declared, node.outputs, answers, strict=False)
    return [_read_output(entry, arg, expected, found) for arg, expected, found in pairs]


def _read_output(entry: Entry[Rule], arg: ArgDef, expected: Any, found: Any) -> Any:
    def broken(problem: str) -> KernelError:
        return KernelError(f"the decomposition at {entry.origin} {problem}")

    def read(like: Tensor, value: Any) -> Tensor:
        if value is None:
            raise broken(f"gave nothing for {arg.name}")
        tensor: Tensor = convert_to_tensor(value, dtype_hint=like.dtype)
        has_other_dtype = like.dtype is not None and tensor.dtype is not None and like.dtype != tensor.dtype
        if has_other_dtype or not like.shape.is_compatible_with(tensor.shape):
            raise broken(f"gave {tensor.spec} for {arg.name}, which must be {like.spec}")
        return tensor

    if expected is None or (found is None and arg.is_optional and expected.ndim is None):
        return None
    if not arg.is_list:
        return read(expected, found)
    values = found if isinstance(found, list | tuple) else [found]
    if len(values) < len(expected):
        raise broken(f"must give {len(expected)} tensors for {arg.name}, got {len(values)}")
    return list(map(read, expected, values))


class _Sketch(Graph):
    """A graph that is only inferred, so a size needs no nodes that compute it."""

    def from_sizes(self, sizes: Array, dtype: DType) -> Tensor:
        return self.add_input(TensorSpec.of(Shape.of(sizes.shape), dtype, sizes), location=None)

    def add_operand(self, spec: TensorSpec) -> Tensor:
        return self.add_input(spec, location=None)


def sketch_parts(node: Node, specs: Sequence[Any]) -> tuple[Node, list[Tensor]]:
    """Expands a twin of the node, with these specs for its inputs, in a graph of its own. Gives it and its results."""
    sketch = _Sketch(symbols=node.graph.symbols.inner())
    sketch.expansion_depth = node.graph.expansion_depth + 1
    twin = Node(sketch, node.op_def, map_args(sketch.add_operand, specs), node.attrs, node.name)
    twin.set_inputs(twin.inputs, [sketch.add_operand(tensor.spec) for tensor in node.captures])
    twin.set_outputs(map_args(lambda tensor: tensor.spec, node.outputs))
    return twin, flatten_args(expand(twin))


def _infer_by_parts(c: InferenceContext) -> Any:
    """The shape function that a decomposition gives its op."""
    found = _sketch_without_values(c) if c.is_run else None
    if found is None:
        if c.is_run:
            c.values_read.update(i for i, arg in enumerate(c.specs) if any(map(_is_small, flatten_args([arg]))))
        try:
            found = _sketch(c, map_args(_without_large_value, c.specs) if c.is_run else c.specs)
        except NotKnownError:
            found = Graph(), _unknown_outputs(c)
    sketch, outputs = found
    for part in sketch.nodes:
        c.requirements += [requirement._replace(node=c.node) for requirement in part.requirements]
        c.warnings += part.warnings
        c.data_errors += part.data_errors
        c.has_effects |= part.has_effects
    return outputs[0] if len(outputs) == 1 else outputs


def _sketch_without_values(c: InferenceContext) -> tuple[Graph, list[Any]] | None:
    """A run remembers the shapes by the values that were read, so it reads them only where it must."""
    try:
        sketch, outputs = _sketch(c, map_args(lambda spec: TensorSpec.of(spec.shape, spec.dtype), c.specs))
    except NotKnownError:
        return None
    is_settled = not sketch.requirements and all(spec.shape.is_fully_defined() for spec in flatten_args(outputs))
    return (sketch, outputs) if is_settled else None


def _is_small(spec: TensorSpec) -> bool:
    return spec.value is not None and spec.value.size <= MAX_VALUE_SIZE


def _without_large_value(spec: TensorSpec) -> TensorSpec:
    return spec if _is_small(spec) else TensorSpec.of(spec.shape, spec.dtype)


def _unknown_outputs(c: InferenceContext) -> list[Any]:
    return unknown_outputs(Binding(dict(c.attrs), output_dtypes(c.op_def, c.attrs)))


def _sketch(c: InferenceContext, specs: Sequence[Any]) -> tuple[Graph, list[Any]]:
    sketch, outer = _Sketch(symbols=c.symbols), CURRENT.get()
    sketch.expansion_depth = 1 + (outer.expansion_depth if outer else 0)
    node = Node(sketch, c.op_def, map_args(sketch.add_operand, specs), dict(c.attrs), c.node or c.op_def.name)
    captured = [c.captured.get(body, [tensor.spec for tensor in body.captured]) for body in node.bodies]
    node.set_inputs(node.inputs, [sketch.add_operand(spec) for specs in captured for spec in specs])
    node.set_outputs(_unknown_outputs(c))
    try:
        outputs = expand(node)
    except OpError as error:
        error.op = None  # So that it is told of the op that the user wrote, rather than of a part.
        raise
    return sketch, map_args(lambda tensor: tensor.spec, outputs)
