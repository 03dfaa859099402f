"""Reverse-mode differentiation: walks the nodes backwards and lets each op's gradient maker add ops."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from opreg.errors import DTypeError, InvalidArgumentError, KernelError, NotFoundError, ShapeError
from opreg.graph import core_ops
from opreg.graph.composite import Composite, leaves_of
from opreg.graph.conversion import convert_to_tensor
from opreg.graph.copying import ancestors
from opreg.graph.core_ops import call
from opreg.graph.graph import Graph
from opreg.graph.indexed_slices import IndexedSlices
from opreg.graph.node import Node, Tensor
from opreg.graph.scopes import name_scope, within
from opreg.registry.binding import map_args
from opreg.registry.rules import GRADIENT_RULES, find_rule
from opreg.schema.dtypes import dtype_name


def _is_differentiable(tensor: Tensor) -> bool:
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
    active = set(filter(_is_differentiable, sources))
    for node in nodes:
        if not active.isdisjoint(node.flat_inputs):
            active.update(filter(_is_differentiable, node.flat_outputs))
    parts: dict[Tensor, list[Any]] = {}
    for y, seed in zip(outputs, seeds, strict=True):
        if y in active:
            parts.setdefault(y, []).append(_seed(y, seed))
    for node in reversed(nodes):
        if any(tensor in parts for tensor in node.flat_outputs) and not active.isdisjoint(node.flat_inputs):
            for tensor, grad in _backward(node, parts, active):
                parts.setdefault(tensor, []).append(grad)
    totals = [_total(parts, source) for source in sources]
    pairs = zip(xs, totals, strict=True)
    return [x._as_gradient(grad) if isinstance(x, Composite) and grad is not None else grad for x, grad in pairs]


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


def _total(parts: dict[Tensor, list[Any]], tensor: Tensor) -> Any:
    """The sum of what flowed into `tensor`. It stays sparse if every part is."""
    grads = parts.get(tensor)
    if not grads:
        return None
    if len(grads) > 1 and all(isinstance(grad, IndexedSlices) for grad in grads):
        indices = [grad.indices for grad in grads]
        if len({index.dtype for index in indices}) > 1:
            indices = [call(core_ops.CAST, index, DstT="int64") for index in indices]
        values = call(core_ops.CONCAT, [grad.values for grad in grads], 0)
        grads[:] = [IndexedSlices(values, call(core_ops.CONCAT, indices, 0), grads[0].dense_shape)]
    elif len(grads) > 1:
        grads[:] = [call(core_ops.ADD_N, list(grads))]
    return grads[0]


def _backward(node: Node, parts: dict[Tensor, list[Any]], active: set[Tensor]) -> Iterator[tuple[Tensor, Any]]:
    entry = find_rule(GRADIENT_RULES, node.op_def)
    if entry is None:
        how = f'Register one with @opreg.gradient("{node.type}"), or call opreg.not_differentiable("{node.type}")'
        raise node.locate(NotFoundError(f"{node.type} has no gradient. {how}"))
    maker, takes_slices = entry.value
    if maker is None:
        return
    if any(t.dtype is not None and t.dtype.kind == "c" for t in node.flat_inputs + node.flat_outputs):
        raise node.locate(DTypeError("gradients of complex tensors are not supported"))
    if not active.isdisjoint(node.captures):
        raise node.locate(NotFoundError("gradients cannot flow into tensors that a body captures; pass them as inputs"))

    def incoming(tensor: Tensor) -> Any:
        grad = _total(parts, tensor)
        if grad is None:
            return call(core_ops.ZEROS_LIKE, tensor) if _is_differentiable(tensor) else None
        return grad._to_tensor() if isinstance(grad, IndexedSlices) and not takes_slices else grad

    def broken(problem: str) -> Exception:
        return node.locate(KernelError(f"the gradient maker at {entry.origin} {problem}"))

    answer = maker(node, *map_args(incoming, node.outputs))
    declared = node.op_def.inputs
    if len(declared) == 1 and declared[0].is_list:
        is_wrapped = isinstance(answer, list | tuple) and len(answer) == 1 and isinstance(answer[0], list | tuple)
        answer = answer if is_wrapped else [answer]
    answers = _as_list(answer)
    if len(answers) != len(declared):
        raise broken(f"must give one entry for each of the {len(declared)} inputs, got {len(answers)}")
    for arg, tensors, grads in zip(declared, node.inputs, answers, strict=True):
        if tensors is None or grads is None:
            continue
        tensors, grads = (tensors, _as_list(grads)) if arg.is_list else ([tensors], [grads])
        if len(tensors) != len(grads):
            raise broken(f"must give {len(tensors)} gradients for {arg.name}, got {len(grads)}")
        for tensor, grad in zip(tensors, grads, strict=True):
            if grad is None or tensor not in active:
                continue
            grad = (
                grad if isinstance(grad, IndexedSlices | Tensor) else convert_to_tensor(grad, dtype_hint=tensor.dtype)
            )
            has_other_dtype = grad.dtype is not None and tensor.dtype is not None and grad.dtype != tensor.dtype
            if has_other_dtype or not tensor.shape.is_compatible_with(grad.shape):
                raise broken(f"gave {dtype_name(grad.dtype)}{grad.shape} for {arg.name}, which is {tensor.spec}")
            yield tensor, grad
