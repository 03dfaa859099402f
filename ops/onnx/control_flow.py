"""If, Loop and Scan, on opreg's own primitives of those names."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from opreg import builtin_ops as raw
from opreg.graph import Graph, Node, Tensor, convert_to_tensor
from opreg.ops.control.flow import any_shape, is_passed_on
from opreg.ops.onnx.common import INT64, cast, decomposes, move_axis, pad_axis, reshape, scalar, shape_of
from opreg.ops.onnx.sequences import onnx_op
from opreg.registry.ops import builtin_op
from opreg.schema.dtypes import VARIANT
from opreg.shapes import TensorSpec
from opreg.transforms import call_body, trace_body


def _constant_truth(tensor: Tensor) -> bool | None:
    value = tensor.spec.value
    return bool(value.item()) if value is not None and value.size == 1 and tensor.spec.is_constant else None


@decomposes("If")
def if_(op: Node) -> list[Tensor]:
    (cond,), then_branch, else_branch = op.inputs, op.attr("then_branch"), op.attr("else_branch")
    if (truth := _constant_truth(cond)) is not None:
        taken = then_branch if truth else else_branch
        return call_body(taken, [], op.captures_of(taken))
    dtypes = [tensor.dtype for tensor in op.flat_outputs]
    if all(dtype is not None for dtype in dtypes):
        attrs = {"Tout": dtypes, "then_branch": then_branch, "else_branch": else_branch}
        captures = op.captures_of(then_branch) + op.captures_of(else_branch)
        return list(op.graph.add_node(builtin_op("If"), [scalar(cond), []], attrs, captures=captures).flat_outputs)

    # The primitive declares its dtypes, so a result whose dtype only a run will tell travels in an optional.
    def boxing(body: Graph) -> list[Tensor]:
        pairs = zip(call_body(body, [], op.captures_of(body)), dtypes, strict=True)
        return [onnx_op("Optional", y) if dtype is None else y for y, dtype in pairs]

    first, second = (trace_body(partial(boxing, body)) for body in (then_branch, else_branch))
    boxed = [VARIANT if dtype is None else dtype for dtype in dtypes]
    results = raw.If(scalar(cond), [], Tout=boxed, then_branch=first, else_branch=second)
    return [onnx_op("OptionalGetElement", y) if dtype is None else y for y, dtype in zip(results, dtypes, strict=True)]


@decomposes("Loop")
def loop(op: Node) -> list[Tensor]:
    (limit, cond, initial), body = op.inputs, op.attr("body")
    counter, going = body.inputs[:2]
    starts = convert_to_tensor(True) if cond is None else scalar(cond)
    goes_on = is_passed_on(body.outputs[0], going) or _constant_truth(body.outputs[0])
    has_test = limit is None or not (goes_on and _constant_truth(starts))
    counts = [convert_to_tensor(np.int64(0))] if counter.use_count else []

    def one_round(*state: Tensor) -> list[Tensor]:
        number = state[0] if counts else convert_to_tensor(np.int64(0))
        # ONNX Runtime passes the two as vectors to a body that declares them so.
        leading = [reshape(number, [1]) if counter.ndim == 1 else number]
        leading.append(convert_to_tensor([True] if going.ndim == 1 else True))
        again, *results = call_body(body, [*leading, *state[len(counts) :]], op.captures_of(body))
        test = [reshape(again, [])] if has_test else []
        return [*test, *(count + 1 for count in state[: len(counts)]), *results]

    final, collected = raw.Loop(
        None if limit is None else scalar(limit),
        starts if has_test else None,
        [*counts, *initial],
        body=trace_body(one_round, [*(count.spec for count in counts), *any_shape(initial)]),
        num_collected=len(op.flat_outputs) - len(initial),
    )
    return [*final[len(counts) :], *collected]


def _in_direction(tensors: Sequence[Tensor], directions: Sequence[int] | None) -> list[Tensor]:
    pairs = zip(tensors, directions or [0] * len(tensors), strict=True)
    return [raw.ReverseV2(x, [0]) if is_reversed else x for x, is_reversed in pairs]


def _scan(op: Node, state: Sequence[Tensor], rows: Sequence[Tensor]) -> tuple[Sequence[Tensor], Sequence[Tensor]]:
    body = op.attr("body")
    traced = trace_body(lambda *inputs: call_body(body, inputs, op.captures_of(body)), any_shape([*state, *rows]))
    return raw.Scan(state, rows, [], [], body=traced, num_collected=len(op.flat_outputs) - len(state))


@decomposes("Scan", since=9)
def scan(op: Node) -> list[Tensor]:
    (inputs,), count = op.inputs, op.attr("num_scan_inputs")
    axes = op.attr("scan_input_axes") or [0] * count
    rows = [move_axis(x, axis, 0) for x, axis in zip(inputs[-count:], axes, strict=True)]
    final, collected = _scan(op, inputs[:-count], _in_direction(rows, op.attr("scan_input_directions")))
    stacks = _in_direction(collected, op.attr("scan_output_directions"))
    axes = op.attr("scan_output_axes") or [0] * len(stacks)
    return [*final, *(move_axis(y, 0, axis) if axis else y for y, axis in zip(stacks, axes, strict=True))]


@decomposes("Scan")
def batched_scan(op: Node) -> list[Tensor]:
    """In opset 8, one scan per sample, whose results are padded with zeros past its length."""
    (lengths, inputs), count = op.inputs, op.attr("num_scan_inputs")
    operands, steps = list(inputs), shape_of(inputs[-1])[1]
    if lengths is not None:
        lengths = cast(lengths, INT64)
        fits = raw.LogicalAnd(lengths >= 0, lengths <= steps)
        operands.append(
            raw.Guard(lengths, fits, message="sequence_lens must lie between 0 and the length of the inputs")
        )

    def one_sample(*sample: Tensor) -> list[Tensor]:
        state, rows = sample[: len(inputs) - count], sample[len(inputs) - count : len(inputs)]
        cut = rows if lengths is None else [x[: sample[-1]] for x in rows]
        final, collected = _scan(op, state, _in_direction(cut, op.attr("directions")))
        return [*final, *(y if lengths is None else pad_axis(y, 0, 0, steps - sample[-1]) for y in collected)]

    traced = trace_body(one_sample, [TensorSpec(x.shape[1:], x.dtype) for x in operands])
    return list(raw.Scan([], operands, [], [], body=traced, num_collected=len(op.flat_outputs))[1])
