"""Writes a whole graph out in the one being built, on other inputs and weights: `Graph.call` on tensors."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from opreg.errors import InvalidArgumentError, OpError, ShapeError
from opreg.graph import core_ops
from opreg.graph.composite import Composite, leaves_of, map_leaves
from opreg.graph.conversion import convert_to_tensor, symbolic_parts
from opreg.graph.copying import Copier, ancestors
from opreg.graph.graph import Graph
from opreg.graph.header import first_added, without_labels
from opreg.graph.interface import Value, output_values
from opreg.graph.node import Node, Tensor
from opreg.graph.scopes import control_dependencies, eagerly
from opreg.graph.types import TensorLike
from opreg.graph.weights import stored_form
from opreg.shapes.algebra import cofactor, dim_max, dim_min, substitute
from opreg.shapes.atoms import INF, Symbol
from opreg.shapes.conditions import equal
from opreg.shapes.dim import Dim, DimLike, is_same, symbols_of
from opreg.shapes.shape import Shape, is_wildcard


def inline(
    model: Graph, target: Graph, inputs: Iterable[tuple[Value, TensorLike]], weights: Mapping[Tensor, TensorLike]
) -> list[Value]:
    """The model's outputs as tensors of `target`, which must be the current graph. Every node is inferred afresh."""
    outputs, inliner = output_values(model), _Inliner(target)
    for declared, value in inputs:
        inliner.take_input(declared, value)
    for tensor, value in weights.items():
        inliner.take_weight(tensor, value)
    given = {tensor.op for tensor in inliner.given}
    nodes = [node for node in ancestors([t.op for t in leaves_of(outputs)], given) if node not in given]
    if unfed := [repr(node.flat_outputs[0].name) for node in nodes if node.type == core_ops.PLACEHOLDER]:
        raise InvalidArgumentError(f"this call needs a value for {', '.join(unfed)}")
    inliner.bind_inputs(trusts_labels=first_added(nodes) is not None)
    for node in nodes:
        inliner.copy(node)
    results: list[Value] = map_leaves(inliner.result, outputs)
    return results


class _Inliner:
    def __init__(self, target: Graph) -> None:
        self.given: dict[Tensor, Tensor] = {}
        self._target, self._copier = target, Copier(target, lenient=False)
        self._sizes: dict[Symbol | str, DimLike] = {}  # What the model's own sizes are in the target.
        self._checks: list[Node] = []

    def take_input(self, declared: Value, value: TensorLike) -> None:
        if isinstance(declared, Tensor):
            self._take(declared, value, "input")
            return
        if next(symbolic_parts(value), None) is None:
            parts = eagerly(declared._feed)(value)
        else:
            parts = Composite._feed(declared, value)
        for tensor, part in zip(leaves_of(declared), parts, strict=True):
            self._take(tensor, part, "input")

    def take_weight(self, tensor: Tensor, value: TensorLike) -> None:
        self._take(tensor, value, "weight")
        stored = stored_form(tensor)
        self.given[tensor] = given = self._conform(self.given[tensor], stored.shape, tensor, "weight")
        if stored.spec.value is not None and not given.spec.is_constant and _decides_a_shape(tensor):
            # Such as the scales of a Resize. The shapes, and so the gradients of the other weights, need its value.
            self.given[tensor] = constant = self._target.add_constant(stored.spec.value, tensor.name)
            self._require_equal(given, constant, f"{tensor.name!r} decides a shape, so only with_weights changes it")

    def _take(self, tensor: Tensor, value: TensorLike, role: str) -> None:
        try:
            given: Tensor = convert_to_tensor(value, tensor.dtype)
        except OpError as error:
            raise type(error)(f"the {role} {tensor.name!r}: {error.message}") from None
        if self.given.setdefault(tensor, given) is not given:  # Ragged inputs may share a partition.
            self._require_equal(given, self.given[tensor], f"{tensor.name!r} was given twice with different values")

    def _require_equal(self, a: Tensor, b: Tensor, message: str) -> None:
        self._checks.append(core_ops.call("AssertAll", core_ops.call(core_ops.EQUAL, a, b), [a, b], message=message))

    def bind_inputs(self, trusts_labels: bool) -> None:
        inputs = [tensor for tensor in self.given if tensor.op.type in core_ops.FEEDABLE]
        shapes = {tensor: tensor.shape if trusts_labels else without_labels(tensor) for tensor in inputs}
        for tensor, shape in shapes.items():
            self.given[tensor] = self._with_rank(self.given[tensor], shape, tensor, "input")
        self._solve([(shape, self.given[tensor].shape) for tensor, shape in shapes.items()])
        for tensor, shape in shapes.items():
            self.given[tensor] = self._conform(self.given[tensor], shape, tensor, "input")
        for tensor, given in self.given.items():
            self._copier.nodes[tensor.op] = given.op
            self._define(tensor, given)

    def copy(self, node: Node) -> None:
        if node.op_def.is_opaque and node.error is not None:
            raise node.error.with_traceback(None)
        if node.type == core_ops.PLACEHOLDER_WITH_DEFAULT:
            default = self._copier.tensors[node.flat_inputs[0]]
            self._copier.nodes[node] = default.op
            self._define(node.flat_outputs[0], self._conform(default, node.attrs["shape"], node.flat_outputs[0]))
        else:
            self._copier.copy(node)
            for tensor in node.flat_outputs:
                if tensor.declared_shapes:
                    self._define(tensor, self._copier.tensors[tensor])

    def result(self, tensor: Tensor) -> Tensor:
        result = self._copier.tensors[tensor]
        if self._checks or self._target.control_inputs:
            result = control_dependencies(self._checks)(core_ops.call)(core_ops.IDENTITY, result)
        return result

    def _define(self, tensor: Tensor, copy: Tensor) -> None:
        for shape in tensor.declared_shapes:
            copy = self._conform(copy, shape, tensor)
        self._copier.tensors[tensor] = copy

    # The model's names must not meet the target's, so its demands are restated in the target's own dims.

    def _with_rank(self, copy: Tensor, shape: Shape, tensor: Tensor, role: str) -> Tensor:
        if shape.rank is None or copy.ndim == shape.rank:
            return copy
        if copy.ndim is not None:
            raise _mismatch(tensor, role, copy)
        return _checked(copy, [-1] * shape.rank, tensor)

    def _solve(self, pairs: Iterable[tuple[Shape, Shape]]) -> None:
        """Gives each new symbol of the declared shapes its value in the actual ones."""
        dims = [pair for declared, actual in pairs if declared.dims for pair in zip(declared, actual, strict=True)]
        for dim, size in sorted(dims, key=lambda pair: len(symbols_of(pair[0]))):
            missing = [symbol for symbol in symbols_of(dim) if (symbol.name or symbol) not in self._sizes]
            if len(missing) != 1 or not isinstance(dim, Dim) or is_wildcard(dim):
                continue
            (symbol,) = missing
            factor, rest = cofactor(dim, symbol) or (0, 0)
            if isinstance(factor, int) and factor and symbol not in symbols_of(rest):
                value = dim_max((size - substitute(rest, self._sizes)) // factor, int(max(symbol.low, 0)))
                self._sizes[symbol.name or symbol] = dim_min(value, int(symbol.high)) if symbol.high < INF else value

    def _conform(self, copy: Tensor, shape: Shape, tensor: Tensor, role: str = "tensor") -> Tensor:
        """`copy`, behind a check where it is not proven to have the shape that the model declares for `tensor`."""
        copy = self._with_rank(copy, shape, tensor, role)
        self._solve([(shape, copy.shape)])
        sizes: list[DimLike] = []
        for axis, dim in enumerate(shape.dims or ()):
            is_solved = all((symbol.name or symbol) in self._sizes for symbol in symbols_of(dim))
            wanted = substitute(dim, self._sizes) if is_solved else copy.shape[axis]
            if (verdict := equal(wanted, copy.shape[axis])) is False:
                raise _mismatch(tensor, role, copy, "" if isinstance(dim, int) else f", where {dim} must be {wanted}")
            sizes.append(-1 if verdict is True else wanted)
        unproven = [dim for dim, size in zip(shape.dims or (), sizes, strict=True) if not is_same(size, -1)]
        if unproven:
            copy = _checked(copy, sizes, tensor)
        if any(isinstance(dim, Dim) for dim in unproven):  # A node may read this size from another tensor that has it.
            self._checks.append(copy.op)
        return copy


def _decides_a_shape(tensor: Tensor) -> bool:
    return any(node.inputs[position] is tensor for node in tensor.consumers() for position in node.values_read)


def _checked(copy: Tensor, sizes: list[DimLike], tensor: Tensor) -> Tensor:
    checked: Tensor = core_ops.call(core_ops.CHECK_SHAPE, copy, sizes, name=tensor.name)
    return checked


def _mismatch(tensor: Tensor, role: str, copy: Tensor, detail: str = "") -> ShapeError:
    return ShapeError(f"the {role} {tensor.name!r} has the shape {tensor.shape}, but was given {copy.shape}{detail}")
