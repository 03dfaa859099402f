"""If, Loop and Scan, whose shapes come from their bodies."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from opreg.formats.onnx.schemas import NUM_OUTPUTS
from opreg.schema.dtypes import dtype_name
from opreg.shape_fns.onnx.common import BOOL, INT64, data_size, expect_single, measured, rule, single
from opreg.shape_fns.onnx.sequences import Items, common_shape, sequence
from opreg.shape_fns.values.choices import select
from opreg.shape_fns.values.tensors import holds_sizes, is_data, object_array
from opreg.shapes import (
    DimLike,
    InferenceContext,
    Shape,
    TensorSpec,
    Truth,
    all_of,
    dim_max,
    is_provably_equal,
    negate,
)
from opreg.shapes.atoms import DATA, Symbol
from opreg.shapes.dim import symbols_of, wildcard
from opreg.shapes.shape import is_wildcard

_MAX_PASSES = 6  # Over one body. A change in size reaches one more carried value in each.
_MAX_PRECISE_DEPTH = 3  # Deeper loops get one pass, since the passes of nested loops multiply.
_SCALAR = Shape.of(())


def _truth(c: InferenceContext, spec: TensorSpec) -> Truth | None:
    if c.is_run or spec.value is None or spec.value.size != 1 or spec.dtype != BOOL:
        return None
    return c.facts.reduce(spec.value.item())


def _check_count(c: InferenceContext, outputs: Sequence[TensorSpec], what: str) -> None:
    listed = c.attr(NUM_OUTPUTS)
    c.require(len(outputs) == listed, f"the node lists {listed} outputs, but {what} gives {len(outputs)}")


def _either(c: InferenceContext, truth: Truth | None, a: TensorSpec, b: TensorSpec) -> TensorSpec:
    """What an output of If is, given what the two branches make of it."""
    if a.dtype is not None and b.dtype is not None:
        c.require(a.dtype == b.dtype, f"the branches give {dtype_name(a.dtype)} and {dtype_name(b.dtype)}")
    dtype = b.dtype if a.dtype is None else a.dtype
    if isinstance(a.content, Items) and isinstance(b.content, Items):
        length = a.content.length if is_provably_equal(a.content.length, b.content.length) else wildcard()
        return sequence(Items(a.content.dtype, length, common_shape(a.content.each, b.content.each)))
    if a.shape.dims is None or a.shape.rank != b.shape.rank:
        return TensorSpec(None, dtype)

    def choose(x: DimLike, y: DimLike) -> DimLike | None:
        if is_wildcard(x) or is_wildcard(y):
            return None
        return x if is_provably_equal(x, y) else None if truth is None else select(truth, x, y)

    dims = [data_size(c) if (dim := choose(x, y)) is None else dim for x, y in zip(a.shape, b.shape, strict=True)]
    value = None
    if a.value is not None and b.value is not None and a.value.shape == b.value.shape and holds_sizes(dtype):
        value = object_array(list(map(choose, a.value.ravel().tolist(), b.value.ravel().tolist())), a.value.shape)
    return TensorSpec.of(Shape.of(tuple(dims)), dtype, value)


def _named(c: InferenceContext, spec: TensorSpec) -> TensorSpec:
    """With a symbol for each size that arose inside the body."""
    return spec.with_shape(spec.shape.map(lambda dim: data_size(c) if is_wildcard(dim) else dim))


@rule("If")
def if_shape(c: InferenceContext) -> list[TensorSpec]:
    expect_single(c, "cond")
    truth, results = _truth(c, c.specs[0]), []
    for name, runs in (("then_branch", truth), ("else_branch", None if truth is None else negate(truth))):
        if runs is not False:
            results.append(c.infer_body(c.attr(name), [], False if runs is None else runs))
            _check_count(c, results[-1], name)
    if len(results) == 1:
        return [_named(c, spec) for spec in results[0]]
    return [_either(c, truth, a, b) for a, b in zip(*results, strict=True)]


def _unless_per_round(dim: DimLike) -> DimLike:
    return wildcard() if any(symbol.name is None and symbol.role == DATA for symbol in symbols_of(dim)) else dim


class _Carried:
    """A value that a loop carries. `start` is what it is at first, and `spec` what it is in any round.

    The sizes that change are `varying`: each has a symbol in `spec`, under its axis, or under None for a length.
    """

    def __init__(self, start: TensorSpec) -> None:
        self.start = self.spec = TensorSpec.of(start.shape, start.dtype)
        self.varying: dict[int | None, DimLike] = {}
        if isinstance(items := start.content, Items):
            self.start = self.spec = sequence(Items(items.dtype, items.length, items.each))

    def widen(self, c: InferenceContext, after: TensorSpec) -> bool:
        """Makes `spec` cover what a round leaves. False if it did already."""
        before, items = self.spec, self.spec.content
        if isinstance(items, Items):
            if not isinstance(after.content, Items):
                self.spec = sequence(None)
                return True
            # A size that differs by round says nothing of the tensors that earlier rounds put in.
            each, length = common_shape(items.each, after.content.map(_unless_per_round).each), items.length
            if None not in self.varying and not is_provably_equal(length, after.content.length):
                length = self.varying[None] = c.new_dim()
            self.spec = sequence(Items(items.dtype, length, each))
            return length is not items.length or str(each) != str(items.each)
        if before.shape.dims is None:
            return False
        if before.shape.rank != after.shape.rank:
            self.forget()
            return True
        for axis, (old, new) in enumerate(zip(before.shape, after.shape, strict=True)):
            if axis not in self.varying and not is_provably_equal(old, new):
                self.varying[axis] = c.new_dim()
        shape = Shape([self.varying.get(axis, dim) for axis, dim in enumerate(before.shape)])
        self.spec = TensorSpec.of(shape, before.dtype)
        return shape.dims != before.shape.dims

    def forget(self) -> None:
        self.spec, self.varying = TensorSpec(None, self.spec.dtype), {}

    def final(self, after: TensorSpec, settle: Callable[[DimLike, DimLike, DimLike], DimLike]) -> TensorSpec:
        """What is left after the last round. `settle` takes a size at first, before a round, and after it."""
        items, first, last = self.spec.content, self.start.content, after.content
        if isinstance(items, Items) and isinstance(first, Items) and isinstance(last, Items):
            length = settle(first.length, items.length, last.length) if None in self.varying else items.length
            return sequence(Items(items.dtype, length, items.each))
        if not self.varying or self.spec.shape.dims is None:
            return TensorSpec.of(self.spec.shape, self.spec.dtype)
        sizes = enumerate(zip(self.start.shape, self.spec.shape, after.shape, strict=True))
        return TensorSpec([settle(*size) if axis in self.varying else size[0] for axis, size in sizes], self.spec.dtype)


def _iterate(
    c: InferenceContext,
    carried: Sequence[_Carried],
    infer_round: Callable[[list[TensorSpec]], list[TensorSpec]],
) -> list[TensorSpec]:
    """Widens what is carried until a round keeps to it. A round gives the carried values first."""
    passes = _MAX_PASSES if c.attr("body").depth <= _MAX_PRECISE_DEPTH else 0
    for _ in range(passes):
        outputs = infer_round([value.spec for value in carried])
        if not sum(value.widen(c, after) for value, after in zip(carried, outputs, strict=False)):
            return outputs
    for value in carried:
        value.forget()
    return infer_round([value.spec for value in carried])


def _results(
    c: InferenceContext,
    carried: Sequence[_Carried],
    outputs: Sequence[TensorSpec],
    rounds: DimLike,
    per_round: frozenset[Symbol] = frozenset(),
) -> list[TensorSpec]:
    """The final values, and then the other outputs stacked on a new first axis."""
    per_round = per_round.union(*(symbols_of(dim) for value in carried for dim in value.varying.values()))
    c.requirements[:] = dict.fromkeys(r for r in c.requirements if not r.condition.symbols & per_round)
    c.warnings[:] = dict.fromkeys(c.warnings)

    def is_steady(dim: DimLike) -> bool:
        return not (is_wildcard(dim) or symbols_of(dim) & per_round)

    def settle(first: DimLike, before: DimLike, after: DimLike) -> DimLike:
        if not is_wildcard(after) and is_steady(growth := after - before):
            return first + rounds * growth
        return select(all_of(rounds > 0), after, first) if is_steady(after) else data_size(c)

    def stacked(dim: DimLike) -> DimLike:
        is_known = is_steady(dim) and (isinstance(dim, int) or c.assume(rounds > 0, "the loop runs at least once"))
        return dim if is_known else data_size(c)

    finals = [value.final(after, settle) for value, after in zip(carried, outputs, strict=False)]
    for spec in finals:
        spec.content = spec.content and spec.content.map(lambda dim: dim if is_steady(dim) else wildcard())
    return finals + [TensorSpec([rounds] + spec.shape.map(stacked), spec.dtype) for spec in outputs[len(carried) :]]


@rule("Loop")
def loop_shape(c: InferenceContext) -> list[TensorSpec]:
    expect_single(c, "cond")
    carried = [_Carried(spec) for spec in c.specs[2]]
    starts = True if c.specs[1] is None else _truth(c, c.specs[1])
    limit = None if c.specs[0] is None else c.simplify(dim_max(single(c, "M"), 0))
    if limit is not None and is_data(limit):
        limit = measured(c, (limit, None))
    runs = False if starts is None else all_of(starts, limit is None or limit > 0)
    number = c.new_dim(max=None if limit is None else limit - 1)
    goes_on: Any = None

    def infer_round(state: list[TensorSpec]) -> list[TensorSpec]:
        nonlocal goes_on
        # The condition holds whenever the body runs, but its shape is the caller's or the last round's.
        is_scalar = c.specs[1] is None or c.input("cond").rank == 0
        cond = TensorSpec.of(_SCALAR, BOOL, np.array(True)) if is_scalar else TensorSpec(None, BOOL)
        counter = TensorSpec.of(_SCALAR, INT64, np.array(number, INT64 if isinstance(number, int) else object))
        outputs = c.infer_body(c.attr("body"), [counter, cond, *state], runs)
        c.require(len(outputs) > len(carried), "the body must give the condition and each carried value")
        _check_count(c, outputs[1:], "the body")
        goes_on = _truth(c, outputs[0])
        return outputs[1:]

    outputs = _iterate(c, carried, infer_round)
    if limit is None or starts is not True or goes_on is not True:
        return _results(c, carried, outputs, data_size(c, limit, int(runs is True)), symbols_of(number))
    for requirement in list(c.requirements):  # What every round needs, the last one does.
        if (symbols := symbols_of(number)) & requirement.condition.symbols:
            at_last = requirement.condition.substitute(dict.fromkeys(symbols, limit - 1))
            if not requirement.is_assumption:
                c.require(negate(runs) | at_last, requirement.reason)
    return _results(c, carried, outputs, limit, symbols_of(number))


def _axes(c: InferenceContext, name: str, count: int) -> list[int]:
    axes: list[int] = c.attr(name) or [0] * count
    c.require(len(axes) == count, f"{name} must have {count} entries, got {axes}")
    return axes


@rule("Scan")
def scan_shape(c: InferenceContext) -> list[TensorSpec]:
    c.require(c.version > 8, "the batched Scan of opset 8 is not supported")
    inputs, scanned = c.specs[0], c.attr("num_scan_inputs")
    c.require(0 < scanned <= len(inputs), f"num_scan_inputs must be in [1, {len(inputs)}], got {scanned}")
    carried, slices = [_Carried(spec) for spec in inputs[:-scanned]], []
    rounds: DimLike = wildcard()
    for spec, axis in zip(inputs[-scanned:], _axes(c, "scan_input_axes", scanned), strict=True):
        shape = spec.shape
        axis = 0 if shape.dims is None else c.axis(axis, len(shape))
        rounds = c.merge(rounds, shape[axis], "the lengths of the scanned inputs")
        slices.append(TensorSpec.of(shape[:axis] + shape[axis + 1 :], spec.dtype))

    def infer_round(state: list[TensorSpec]) -> list[TensorSpec]:
        outputs = c.infer_body(c.attr("body"), state + slices, rounds > 0)
        c.require(len(outputs) >= len(carried), "the body must give each state")
        _check_count(c, outputs, "the body")
        return outputs

    results = _results(c, carried, _iterate(c, carried, infer_round), rounds)
    stacks = results[len(carried) :]
    for spec, axis in zip(stacks, _axes(c, "scan_output_axes", len(stacks)), strict=True):
        if spec.shape.dims is not None:
            axis = c.axis(axis, len(spec.shape))
            spec.shape = spec.shape[1 : axis + 1] + spec.shape[:1] + spec.shape[axis + 1 :]
    return results
