"""Reverse-mode differentiation: walks the nodes backwards and lets each op's gradient maker add ops."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any, TypeAlias

from opreg.errors import DTypeError, InvalidArgumentError, KernelError, NotFoundError, OpError, ShapeError
from opreg.graph import core_ops
from opreg.graph.composite import Composite, leaves_of
from opreg.graph.conversion import convert_to_tensor
from opreg.graph.copying import ancestors
from opreg.graph.core_ops import call
from opreg.graph.graph import Graph
from opreg.graph.indexed_slices import IndexedSlices
from opreg.graph.node import Node, Tensor
from opreg.graph.scopes import name_scope, within
from opreg.isolation import with_settings
from opreg.registry.binding import flatten_args, map_args
from opreg.registry.rules import GRADIENT_RULES, find_rule
from opreg.registry.store import Origin
from opreg.schema.arguments import ArgDef
from opreg.schema.dtypes import dtype_name
from opreg.transforms.decomposition import expand, has_decomposition
from opreg.transforms.refusals import check_refusals

Gradient: TypeAlias = Tensor | IndexedSlices
_CAPTURES = ArgDef("the captures", number_attr="N")
_ACTIVE: ContextVar[set[Tensor] | None] = ContextVar("opreg_active_tensors", default=None)


def is_differentiable(tensor: Tensor) -> bool:
    return tensor.dtype is None or tensor.dtype.kind in "fcV"


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _values_of(value: Any, what: str) -> Tensor:
    """The tensor that carries a value's gradient."""
    if isinstance(value, IndexedSlices):
        value = value._to_tensor()
    tensor = leaves_of(value)[0] if isinstance(value, Composite) else value
    if not isinstance(tensor, Tensor):
        raise DTypeError(f"{what} must be tensors of a graph, got {type(tensor).__name__}; for arrays, see opreg.grad")
    return tensor


def gradients(ys: Any, xs: Any, grad_ys: Any = None) -> list[Any]:
    """For each of `xs`, the gradient of the sum of `ys` weighted by `grad_ys` (ones by default).

    An entry is a tensor, `IndexedSlices` after a gather, a ragged tensor for a ragged `x`, or None where no
    gradient reaches `x`.
    """
    if grad_ys is None:
        grad_ys = [None] * len(_as_list(ys))
    elif not isinstance(ys, list | tuple) and not (isinstance(grad_ys, list | tuple) and _is_one_seed(ys, grad_ys)):
        grad_ys = [grad_ys]
    outputs = [_values_of(y, "ys") for y in _as_list(ys)]
    if len(outputs) != len(_as_list(grad_ys)):
        raise InvalidArgumentError(f"there are {len(outputs)} ys but {len(_as_list(grad_ys))} grad_ys")
    if not outputs:
        return [None for _ in _as_list(xs)]
    graph = outputs[0].graph
    return within(graph, name_scope("gradients")(_propagate))(graph, outputs, _as_list(xs), _as_list(grad_ys))


def _propagate(graph: Graph, outputs: list[Tensor], xs: list[Any], seeds: list[Any]) -> list[Any]:
    outputs, sources = list(map(graph.adopt, outputs)), [graph.adopt(_values_of(x, "xs")) for x in xs]
    nodes = ancestors(tensor.op for tensor in outputs)
    active, sums = reached_from(sources, nodes), _Sums()
    check_refusals(nodes, active, outputs)
    for y, seed in zip(outputs, seeds, strict=True):
        if y in active:
            sums.add(y, _seed(y, seed))
    _walk_back(nodes, active, sums)
    pairs = zip(xs, map(sums.total, sources), strict=True)
    return [x._as_gradient(grad) if isinstance(x, Composite) and grad is not None else grad for x, grad in pairs]


def is_wanted(tensor: Tensor) -> bool:
    """For the gradient maker of an op with bodies: whether anything needs the gradient of this operand."""
    active = _ACTIVE.get()
    return is_differentiable(tensor) if active is None else tensor in active


def reached_from(sources: Iterable[Tensor], nodes: Sequence[Node]) -> set[Tensor]:
    active = set(filter(is_differentiable, sources))
    for node in nodes:
        if not active.isdisjoint(node.flat_inputs):
            active.update(filter(is_differentiable, node.flat_outputs))
    return active


def _walk_back(nodes: Sequence[Node], active: set[Tensor], sums: _Sums) -> None:
    for node in reversed(nodes):
        if any(map(sums.has, node.flat_outputs)) and not active.isdisjoint(node.flat_inputs):
            for tensor, grad in _backward(node, sums, active):
                sums.add(tensor, grad)


def _is_one_seed(y: Any, grad_ys: Sequence[Any]) -> bool:
    """Whether a list given for a single `y` wraps its gradient, rather than being the gradient's rows."""
    if len(grad_ys) != 1:
        return False
    seed = grad_ys[0]
    if seed is None or isinstance(seed, Tensor | Composite):
        return True
    depth = 0
    while isinstance(seed, list | tuple):
        seed, depth = seed[0] if seed else 0, depth + 1
    return _values_of(y, "ys").ndim in (None, depth + getattr(seed, "ndim", 0))


def _seed(y: Tensor, seed: Any) -> Any:
    if seed is None:
        return call(core_ops.ONES_LIKE, y)
    if isinstance(seed, Composite) and not isinstance(seed, IndexedSlices):
        seed = leaves_of(seed)[0]
    seed = convert_to_tensor(seed, y.dtype)
    if not y.shape.is_compatible_with(seed.shape):
        raise ShapeError(f"grad_ys has shape {seed.shape}, but {y.name!r} has shape {y.shape}")
    if y.shape.is_provably_equal(seed.shape):
        return seed
    return call(core_ops.CHECK_SHAPE, seed, call(core_ops.SHAPE, y, out_type="int64"))


class _Sums:
    """What has flowed into each tensor. A dense part is added at once, so that a run holds one at a time."""

    def __init__(self) -> None:
        self._dense: dict[Tensor, Tensor] = {}
        self._sparse: dict[Tensor, list[IndexedSlices]] = {}

    def has(self, tensor: Tensor) -> bool:
        return tensor in self._dense or tensor in self._sparse

    def add(self, tensor: Tensor, grad: Gradient) -> None:
        if isinstance(grad, IndexedSlices):
            self._sparse.setdefault(tensor, []).append(grad)
        elif tensor in self._dense:
            self._dense[tensor] = call(core_ops.ADD_N, [self._dense[tensor], grad])
        else:
            self._dense[tensor] = grad

    def total(self, tensor: Tensor) -> Gradient | None:
        """It stays sparse if every part is."""
        if (slices := self._sparse.get(tensor)) is None:
            return self._dense.get(tensor)
        slices[:] = [slices[0] if len(slices) == 1 else _joined(slices)]
        if tensor not in self._dense:
            return slices[0]
        self.add(tensor, self._sparse.pop(tensor)[0]._to_tensor())
        return self._dense[tensor]


def _joined(parts: Sequence[IndexedSlices]) -> IndexedSlices:
    indices = [part.indices for part in parts]
    if len({index.dtype for index in indices}) > 1:
        indices = [call(core_ops.CAST, index, DstT="int64") for index in indices]
    values = call(core_ops.CONCAT, [part.values for part in parts], 0)
    return IndexedSlices(values, call(core_ops.CONCAT, indices, 0), parts[0].dense_shape)


def _backward(node: Node, sums: _Sums, active: set[Tensor]) -> Iterable[tuple[Tensor, Gradient]]:
    """What flows from the node into each of its inputs."""
    entry = find_rule(GRADIENT_RULES, node.op_def)
    if entry is None and has_decomposition(node.op_def):
        return _through_parts(node, sums, active)
    if entry is None:
        how = f'Register one with @opreg.gradient("{node.type}"), or call opreg.not_differentiable("{node.type}")'
        raise node.locate(NotFoundError(f"{node.type} has no gradient. {how}"))
    if entry.value.function is None:
        return ()
    if any(t.dtype is not None and t.dtype.kind == "c" for t in node.flat_inputs + node.flat_outputs):
        raise node.locate(DTypeError("gradients of complex tensors are not supported"))

    def incoming(tensor: Tensor) -> Gradient | None:
        grad = sums.total(tensor)
        if grad is None:
            return call(core_ops.ZEROS_LIKE, tensor) if is_differentiable(tensor) else None
        return grad._to_tensor() if isinstance(grad, IndexedSlices) and not entry.value.takes_slices else grad

    maker = with_settings(((_ACTIVE, active),), entry.value.function) if node.bodies else entry.value.function
    answer = maker(node, *map_args(incoming, node.outputs))
    return _read_answer(node, answer, active, entry.origin)


def _through_parts(node: Node, sums: _Sums, active: set[Tensor]) -> list[tuple[Tensor, Gradient]]:
    """Builds the decomposition beside the node, and differentiates that. A plan computes their common parts once."""
    graph = node.graph
    start = len(graph._nodes)
    try:
        outputs = expand(node)
        parts = graph._nodes[start:]
        if any(map(may_differ_between_runs, parts)):
            raise NotFoundError(f"{node.type} has no gradient, since its decomposition is stateful")
        inner, inputs = _Sums(), [tensor for tensor in dict.fromkeys(node.flat_inputs) if tensor in active]
        for declared, built in zip(node.outputs, outputs, strict=True):
            for tensor, part in zip(flatten_args([declared]), flatten_args([built]), strict=False):
                if (grad := sums.total(tensor)) is not None:
                    inner.add(part, grad)
        reached = reached_from(inputs, parts)
        check_refusals(parts, reached, [part for part in flatten_args(outputs) if inner.has(part)])
        _walk_back(parts, reached, inner)
    except OpError as error:
        error.op = None  # So that it is told of the op that the user wrote.
        raise node.locate(error) from error.__cause__
    return [(tensor, grad) for tensor in inputs if (grad := inner.total(tensor)) is not None]


def may_differ_between_runs(node: Node) -> bool:
    """Whether a second run of the node might give other values, so that a gradient cannot compute it again."""
    if node.bodies and node.op_def.pure:
        return any(may_differ_between_runs(inner) for body in node.bodies for inner in body.nodes)
    return node.has_effects and bool(node.flat_outputs) and node.type != core_ops.CHECK_NUMERICS


def _read_answer(node: Node, answer: Any, active: set[Tensor], origin: Origin) -> Iterator[tuple[Tensor, Gradient]]:
    def broken(problem: str) -> Exception:
        return node.locate(KernelError(f"the gradient maker at {origin} {problem}"))

    declared, inputs = list(node.op_def.inputs), list(node.inputs)
    if len(declared) == 1 and declared[0].is_list:
        is_wrapped = isinstance(answer, list | tuple) and len(answer) in (1, 2) and isinstance(answer[0], list | tuple)
        answer = answer if is_wrapped else [answer]
    answers = _as_list(answer)
    if node.bodies and len(answers) == len(declared) + 1:
        declared.append(_CAPTURES)
        inputs.append(list(node.captures))
    elif not active.isdisjoint(node.captures):
        raise broken("must give one more entry, with the gradients of `op.captures`")
    if len(answers) != len(declared):
        raise broken(f"must give one entry for each of the {len(declared)} inputs, got {len(answers)}")
    for arg, tensors, grads in zip(declared, inputs, answers, strict=True):
        if tensors is None or grads is None:
            continue
        tensors, grads = (tensors, _as_list(grads)) if arg.is_list else ([tensors], [grads])
        if len(tensors) != len(grads):
            raise broken(f"must give {len(tensors)} gradients for {arg.name}, got {len(grads)}")
        for tensor, grad in zip(tensors, grads, strict=True):
            if grad is None or tensor not in active:
                continue
            if not isinstance(grad, IndexedSlices | Tensor):
                grad = convert_to_tensor(grad, dtype_hint=tensor.dtype)
            has_other_dtype = grad.dtype is not None and tensor.dtype is not None and grad.dtype != tensor.dtype
            if has_other_dtype or not tensor.shape.is_compatible_with(grad.shape):
                raise broken(f"gave {dtype_name(grad.dtype)}{grad.shape} for {arg.name}, which is {tensor.spec}")
            yield tensor, grad
