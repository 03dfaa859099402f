"""If, Loop, Scan and SequenceMap, whose shapes come from their bodies."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from opreg.formats.onnx.schemas import NUM_OUTPUTS
from opreg.graph import Graph
from opreg.graph.body_inference import check_input_count
from opreg.registry import shape_fn
from opreg.schema.dtypes import VARIANT
from opreg.shape_fns.onnx.common import BOOL, INT64, data_size, expect, expect_single, measured, rule, single
from opreg.shape_fns.rules.branches import check_result_count, infer_branches, truth_of
from opreg.shape_fns.rules.loops import Loop, scanned_length
from opreg.shape_fns.rules.sequences import Items, sequence
from opreg.shape_fns.values.tensors import is_data
from opreg.shapes import DimLike, InferenceContext, Shape, TensorSpec, all_of, dim_max, negate
from opreg.shapes.dim import symbols_of, wildcard
from opreg.shapes.shape import is_wildcard


def _unknown_outputs(c: InferenceContext) -> list[TensorSpec]:
    return [TensorSpec() for _ in range(c.attr(NUM_OUTPUTS))]


def _checked_body(c: InferenceContext, inputs: int, carried: int, extra_results: int = 0) -> Graph:
    body: Graph = c.attr("body")
    check_input_count(body, inputs)
    check_result_count(body, c.attr(NUM_OUTPUTS) + extra_results)
    c.require(c.attr(NUM_OUTPUTS) >= carried, "the body must give each carried value")
    return body


def _named(c: InferenceContext, spec: TensorSpec) -> TensorSpec:
    return spec.with_shape(spec.shape.map(lambda dim: data_size(c) if is_wildcard(dim) else dim))


@rule("If")
def if_shape(c: InferenceContext) -> list[TensorSpec]:
    expect_single(c, "cond")
    truth = truth_of(c, c.specs[0])
    branches = [(c.attr("then_branch"), truth), (c.attr("else_branch"), None if truth is None else negate(truth))]
    return infer_branches(c, branches, [], [None] * c.attr(NUM_OUTPUTS))


@rule("Loop")
def loop_shape(c: InferenceContext) -> list[TensorSpec]:
    expect_single(c, "M")
    expect_single(c, "cond")
    most, cond, initial = c.specs
    body = _checked_body(c, 2 + len(initial), len(initial), extra_results=1)
    if c.is_run:
        return _unknown_outputs(c)
    starts = True if cond is None else truth_of(c, cond)
    limit = None if most is None else c.simplify(dim_max(single(c, "M"), 0))
    if limit is not None and is_data(limit):
        limit = measured(c, (limit, None))
    runs = None if starts is None else all_of(starts, limit is None or limit > 0)
    number = c.new_dim(max=None if limit is None else limit - 1)
    # ONNX Runtime passes the two as vectors to a body that declares them so.
    counter_shape, cond_shape = ((1,) if tensor.ndim == 1 else () for tensor in body.inputs[:2])
    counter = np.full(counter_shape, number, INT64 if isinstance(number, int) else object)
    leading = [TensorSpec.of(Shape.of(counter_shape), INT64, counter), TensorSpec.of_array(np.ones(cond_shape, BOOL))]
    loop = Loop(c, body, initial, runs, leading=leading, first_result=1, per_round=symbols_of(number))
    rounds = loop.count_rounds(limit, starts)
    finals = loop.finish(rounds, number)

    def is_known(dim: DimLike) -> bool:
        if isinstance(dim, int) and c.is_check:
            return True
        return c.assume(rounds > 0, "the loop runs at least once")

    return finals + [_named(c, loop.stacked(spec, rounds, is_known)) for spec in loop.collected]


def _axes(c: InferenceContext, name: str, count: int) -> list[int]:
    axes: list[int] = c.attr(name, None) or [0] * count
    c.require(len(axes) == count, f"{name} must have {count} entries, got {axes}")
    return axes


def _check_directions(c: InferenceContext, name: str, count: int) -> None:
    c.require(set(_axes(c, name, count)) <= {0, 1}, f"{name} must hold 0 or 1, got {c.attr(name, None)}")


def _scan(c: InferenceContext, inputs: Sequence[TensorSpec]) -> list[TensorSpec]:
    scanned = c.attr("num_scan_inputs")
    c.require(0 < scanned <= len(inputs), f"num_scan_inputs must be in [1, {len(inputs)}], got {scanned}")
    initial, rows, lengths = inputs[:-scanned], [], []
    body = _checked_body(c, len(inputs), len(initial))
    for spec, axis in zip(inputs[-scanned:], _axes(c, "scan_input_axes", scanned), strict=True):
        shape = spec.shape
        axis = 0 if shape.dims is None else c.axis(axis, len(shape))
        lengths.append(shape[axis])
        rows.append(TensorSpec.of(shape[:axis] + shape[axis + 1 :], spec.dtype))
    rounds, stacked = scanned_length(c, lengths), c.attr(NUM_OUTPUTS) - len(initial)
    axes = _axes(c, "scan_output_axes", stacked)
    _check_directions(c, "scan_input_directions" if c.version > 8 else "directions", scanned)
    _check_directions(c, "scan_output_directions", stacked)
    if c.is_run:
        return _unknown_outputs(c)
    loop = Loop(c, body, initial, rounds > 0, trailing=rows)
    results = loop.finish(rounds)
    for spec, axis in zip(loop.collected, axes, strict=True):
        stack = _named(c, loop.stacked(spec, rounds, lambda _: True))
        if stack.shape.dims is not None:
            axis = c.axis(axis, len(stack.shape))
            stack.shape = stack.shape[1 : axis + 1] + stack.shape[:1] + stack.shape[axis + 1 :]
        results.append(stack)
    return results


@shape_fn("onnx::Scan", since=9, folds=False)
def scan_shape(c: InferenceContext) -> list[TensorSpec]:
    return _scan(c, c.specs[0])


@rule("Scan")
def batched_scan_shape(c: InferenceContext) -> list[TensorSpec]:
    """In opset 8 every tensor has a batch axis in front, and each sample may have a length of its own."""
    inputs = c.specs[1]
    batch: DimLike = wildcard()
    for spec in inputs:
        batch = c.merge(batch, c.with_rank_at_least(spec.shape, 1)[0], "the batch sizes")
    expect(c, "sequence_lens", [batch])
    results = _scan(c, [TensorSpec.of(spec.shape[1:], spec.dtype) for spec in inputs])
    return [TensorSpec([batch] + spec.shape, spec.dtype) for spec in results]


@rule("SequenceMap")
def sequence_map_shape(c: InferenceContext) -> list[TensorSpec]:
    specs = [c.specs[0], *c.specs[1]]
    body = _checked_body(c, len(specs), 0)
    if c.is_run:
        return [sequence(None) for _ in body.outputs]
    lengths = [spec.content.length for spec in specs if isinstance(spec.content, Items)]
    rounds = scanned_length(c, lengths)
    rounds = c.new_dim() if is_wildcard(rounds) else rounds

    def item(spec: TensorSpec, declared: TensorSpec) -> TensorSpec:
        if isinstance(spec.content, Items):
            return TensorSpec(spec.content.each, spec.content.dtype)
        return TensorSpec(None, declared.dtype) if spec.dtype in (None, VARIANT) else spec

    items = [item(spec, tensor.spec) for spec, tensor in zip(specs, body.inputs, strict=True)]
    results = c.infer_body(body, items, rounds > 0)
    return [sequence(Items(spec.dtype, rounds, spec.shape)) for spec in results]
