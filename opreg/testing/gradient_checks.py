"""Builds an op's first and second gradients, on known and on hidden shapes, and holds them to finite differences."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from opreg.errors import KernelError, NotFoundError
from opreg.graph import Graph, Tensor, convert_to_tensor
from opreg.registry.binding import freeze
from opreg.runtime.planner import Planner
from opreg.runtime.request import Request
from opreg.schema.arrays import Array
from opreg.shapes.shape import Shape
from opreg.shapes.spec import TensorSpec
from opreg.testing import fixes
from opreg.testing.cases import Case
from opreg.testing.comparing import element
from opreg.testing.faults import Fault, describe_error
from opreg.testing.finite_differences import Mismatch, Probe
from opreg.testing.kernel_checks import Result
from opreg.transforms import gradients

# How much the gradient maker is told.
KNOWN, SYMBOLIC, FED, UNRANKED = "known shapes", "symbolic dims", "no constant inputs", "unknown ranks"

GRADIENT_RAISES = "gradient raises"

_ORDINALS = ("", "gradient", "second-order gradient")


class _Level(NamedTuple):
    """The gradients of the level below, which is weighted by `seeds`. The plan takes all inputs and seeds so far."""

    seeds: list[Tensor]
    outputs: list[Tensor | None]
    plan: Planner


def _is_float(value: Any) -> bool:
    return value is not None and value.dtype is not None and value.dtype.kind == "f"


class _Tower:
    """An op and its gradients, in one graph. Each order is built when it is first needed."""

    def __init__(self, case: Case, form: str) -> None:
        self.graph, self.fed, self.positions = Graph(), [], []
        tensors = []
        for position, array in enumerate(case.arrays):
            if _is_constant(case, position, form):
                tensors.append(self.graph.add_constant(array))
                continue
            is_static = form == KNOWN or (case.decides_shapes[position] and not _is_float(array))
            shape = Shape(array.shape) if is_static else Shape.unknown(None if form == UNRANKED else array.ndim)
            tensors.append(self.graph.declare_input(shape, array.dtype, None))
            self.fed.append(tensors[-1])
            self.positions.append(position)
        node = self.graph.add_node(case.op_def, case.nest(tensors), case.attrs)
        self.form = form
        self.levels = [self._level([], [tensor for tensor in node.flat_outputs if _is_float(tensor)])]

    def _level(self, seeds: list[Tensor], outputs: list[Any]) -> _Level:
        self.fed = self.fed + seeds
        return _Level(seeds, outputs, Planner(Request([t for t in outputs if t is not None], [], self.fed)))

    def level(self, order: int) -> _Level:
        if order == len(self.levels):
            ys = [y for y in self.levels[-1].outputs if y is not None]
            xs = list(filter(_is_float, self.fed))
            with self.graph as graph:
                seeds = [graph.declare_input(self._seed_shape(y.shape), y.dtype, None) for y in ys]
                grads = [grad if grad is None else convert_to_tensor(grad) for grad in gradients(ys, xs, seeds)]
            self.levels.append(self._level(seeds, grads))
        return self.levels[order]

    def _seed_shape(self, shape: Shape) -> Shape:
        given = {symbol for tensor in self.fed for symbol in tensor.shape.symbols}
        return shape if shape.symbols <= given else Shape.unknown(shape.rank)


def _is_constant(case: Case, position: int, form: str) -> bool:
    return not _is_float(case.arrays[position]) and form != FED and (form == KNOWN or case.decides_shapes[position])


class GradientChecker:
    """Keeps its graphs, since one with hidden shapes serves many cases. `order` is the highest that it has checked."""

    def __init__(self) -> None:
        self._towers: dict[Hashable, _Tower] = {}
        self.order = 0

    def check(self, case: Case, result: Result, form: str, orders: int, is_thorough: bool, is_far: bool) -> None:
        is_complex = any(x.dtype.kind == "c" for x in case.arrays + result.arrays)
        if is_complex or not any(map(_is_float, case.arrays)) or not any(map(_is_float, result.arrays)):
            return
        tower = self._tower(case, form)
        values = [case.arrays[position] for position in tower.positions]
        names = [case.names[position] for position in tower.positions]
        below = [name for name, y in zip(result.names, result.arrays, strict=True) if _is_float(y)]
        for order in range(1, orders + 1):
            try:
                lower, level = tower.level(order - 1), tower.level(order)
            except Exception as error:
                raise _build_fault(error, order, form) from error
            random = np.random.default_rng(order)
            try:
                weights = [_weights(y, random) for y in lower.plan.run(values)]
                found = iter(level.plan.run(values + weights))
            except Exception as error:
                problem = f"with {form}, the {_ORDINALS[order]} raises {describe_error(error)}, though the op runs"
                raise Fault(GRADIENT_RAISES, problem, fixes.GRADIENT_RAISES) from error
            floats = [position for position, x in enumerate(values) if _is_float(x)]
            for position, tensor in zip(floats, level.outputs, strict=True):
                grad = None if tensor is None else next(found)
                where = f"with {form}, the {_ORDINALS[order]} for"
                _check_spec(f"{where} {names[position]}", grad, values[position])
                if not case.op_def.stateful:
                    probe = _probe(lower.plan, values, position, weights)
                    claimed = np.zeros_like(probe.x) if grad is None else grad
                    if is_far and order > 1 and not np.isfinite(claimed).all():
                        continue  # Few formulas are safe from overflow when differentiated again.
                    if mismatch := probe.find_mismatch(claimed, is_thorough, is_far):
                        fault = _value_fault(mismatch, where, names[position], probe.x, grad, order)
                        fault.is_doubt = not is_far and _is_at_a_tie(lower, level, values, position, weights)
                        raise fault
            self.order = max(self.order, order)
            values, names = values + weights, names + [f"grad_{name}" for name in below]

    def _tower(self, case: Case, form: str) -> _Tower:
        told = [
            x if _is_constant(case, i, form) else (x.dtype, x.shape if form == KNOWN or decides else x.ndim)
            for i, (x, decides) in enumerate(zip(case.arrays, case.decides_shapes, strict=True))
        ]
        key = form, freeze(told), freeze(list(case.attrs.items()))
        if key not in self._towers:
            try:
                self._towers[key] = _Tower(case, form)
            except Exception as error:
                raise _build_fault(error, 1, form) from error
        return self._towers[key]


def _build_fault(error: Exception, order: int, form: str) -> Fault:
    """A gradient may stop at an op that has none, and may need to know shapes, as long as it says so."""
    is_missing = isinstance(error, NotFoundError) and "has no gradient" in error.message
    is_declined = is_missing or isinstance(error, NotImplementedError)
    is_doubt = is_declined or (form != KNOWN and not isinstance(error, KernelError))
    problem = f"{'' if is_declined else f'with {form}, '}the {_ORDINALS[order]} cannot be built: "
    fix = fixes.GRADIENT_SHAPE if isinstance(error, KernelError) else fixes.GRADIENT_FROM_OPS
    return Fault(f"building {order}", problem + describe_error(error), fix, is_doubt=is_doubt)


def _check_spec(subject: str, grad: Array | None, x: Array) -> None:
    if grad is not None and (grad.shape != x.shape or grad.dtype != x.dtype):
        problem = f"{subject} is {TensorSpec(grad.shape, grad.dtype)}, but the input is {TensorSpec(x.shape, x.dtype)}"
        raise Fault("gradient", problem, fixes.GRADIENT_SHAPE)


def _probe(plan: Planner, values: Sequence[Array], position: int, weights: Sequence[Array]) -> Probe:
    run = plan.bind(tuple(x.shape for x in values))
    return Probe(lambda x: run(*values[:position], x, *values[position + 1 :]), values[position], weights)


def _weights(y: Array, random: np.random.Generator) -> Array:
    """Zero outside the op's domain, where a result is not finite and has no slope."""
    weights = random.uniform(0.5, 1.5, y.shape) * random.choice([-1, 1], y.shape)
    return np.asarray(np.where(np.isfinite(y), weights, 0), y.dtype)


def _is_at_a_tie(lower: _Level, level: _Level, values: Sequence[Array], position: int, weights: list[Array]) -> bool:
    """Whether the gradient is right once the other inputs move a little, as for `clip(x, 0, 0)` at 0."""
    random, moved = np.random.default_rng(0), list(values)
    floats = [i for i, x in enumerate(values) if _is_float(x)]
    for i in floats:
        if i != position:
            x = values[i]
            moved[i] = np.asarray(x + np.where(x == 0, 1, x) * random.uniform(0.01, 0.02, x.shape), x.dtype)
    try:
        found = iter(level.plan.run(moved + weights))
        grad = [None if tensor is None else next(found) for tensor in level.outputs][floats.index(position)]
        probe = _probe(lower.plan, moved, position, weights)
    except Exception:
        return False
    return len(floats) > 1 and grad is not None and probe.find_mismatch(grad, is_thorough=True) is None


def _value_fault(mismatch: Mismatch, where: str, name: str, x: Array, grad: Array | None, order: int) -> Fault:
    position, claimed, measured = mismatch
    problem = f"{where} {element(name, x.shape, position)} is {'None' if grad is None else f'{claimed:.6g}'}"
    if order > 1:
        fix = fixes.SECOND_ORDER
    elif grad is None:
        fix = fixes.GRADIENT_MISSING.format(name=name)
    elif not np.isfinite(claimed):
        fix = fixes.GRADIENT_NOT_FINITE
    else:
        fix = fixes.GRADIENT_SIGN if np.isclose(claimed, -measured, 1e-2, 0) else fixes.GRADIENT_FORMULA
    return Fault(f"gradient {order}", f"{problem}, but finite differences give {measured:.6g}", fix)
