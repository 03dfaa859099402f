"""The gradient of `Loop` and `Scan`: a scan that goes through the rounds backwards."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

import attrs

from opreg import builtin_ops as raw
from opreg.graph import IndexedSlices, Node, Tensor, convert_to_tensor
from opreg.graph.body_inference import inferred_bodies
from opreg.graph.copying import ancestors
from opreg.graph.scopes import within
from opreg.ops.array_tools import reshape_like, with_dims_of
from opreg.ops.control.contributions import Contribution, as_gradient, contribution
from opreg.ops.control.derivative import Derivative, given_gradient, per_capture
from opreg.ops.control.tape import Tape
from opreg.ops.types import Gradient, Gradients
from opreg.registry import gradient
from opreg.shapes import TensorSpec
from opreg.transforms import trace_body
from opreg.transforms.gradients import is_wanted, reached_from

Grads = Sequence[Tensor | None]


@gradient("Loop")
def loop_grad(op: Node, final_grads: Grads, collected_grads: Grads) -> Gradients:
    state, _, captures = _differentiate(op, op.inputs[2], [], final_grads, collected_grads)
    return None, None, state, captures


@gradient("Scan")
def scan_grad(op: Node, final_grads: Grads, collected_grads: Grads) -> Gradients:
    initial, rows, pieces, _ = op.inputs
    state, scanned, captures = _differentiate(op, initial, [*rows, *pieces], final_grads, collected_grads)
    return state, scanned[: len(rows)], scanned[len(rows) :], None, captures


def _given(outputs: Sequence[Tensor], grads: Grads) -> dict[int, Tensor]:
    return {position: grad for position, grad in enumerate(map(given_gradient, outputs, grads)) if grad is not None}


def _differentiate(
    op: Node, initial: Sequence[Tensor], scanned: Sequence[Tensor], final_grads: Grads, collected_grads: Grads
) -> tuple[Grads, Grads, Sequence[Gradient | None]]:
    """The gradients of the first state, of what is scanned, and of the captures."""
    finals, collected = _given(op.outputs[0], final_grads), _given(op.outputs[1], collected_grads)
    working = [inferred.graph for inferred in inferred_bodies(op) if inferred.failure is None]
    if not working:  # There is no round.
        return [finals.get(i) for i in range(len(initial))], [None] * len(scanned), per_capture(op, {})
    specs = [TensorSpec.of(x.shape, x.dtype, None, x.spec.content) for x in working[0].inputs]
    backward = _Backward(op, Derivative(op, op.attr("body"), specs), initial, scanned, finals, collected)
    return backward.build()


@attrs.frozen
class _Sink:
    """A captured tensor, and what a round adds to its gradient."""

    outer: Tensor
    parts: Contribution
    is_sparse: bool


class _Backward:
    """The backward scan carries the gradient of the state, and the sums for what the body captures whole.

    It collects the gradient of each row or piece, and the slices for what the body only reads a part of.
    """

    def __init__(
        self,
        op: Node,
        body: Derivative,
        initial: Sequence[Tensor],
        scanned: Sequence[Tensor],
        finals: Mapping[int, Tensor],
        collected: Mapping[int, Tensor],
    ) -> None:
        self._op, self._body, self._initial, self._scanned, self._finals = op, body, initial, scanned, finals
        first_collected = len(body.results) - op.attr("num_collected")
        self._first_state = first_collected - len(initial)
        # By the position of the body's result.
        self._row_grads = {first_collected + i: g for i, g in collected.items() if i not in op.attr("joined")}
        self._piece_grads = {first_collected + i: g for i, g in collected.items() if i in op.attr("joined")}

        read = {i: body.inputs[len(initial) + i] for i, x in enumerate(scanned) if is_wanted(x)}
        captured = {outer: inner for outer, inner in body.captured.items() if is_wanted(outer)}
        self._carried = self._carrying_gradients([*read.values(), *captured.values()])
        state = [body.inputs[i] for i in self._carried]
        # Even a result that no gradient can reach, since an op on the way may refuse to call that zero.
        seeded = [
            *(self._first_state + i for i in sorted({*self._carried, *finals})),
            *self._row_grads,
            *self._piece_grads,
        ]
        found = body.differentiate(seeded, [*state, *read.values(), *captured.values()])

        def dense(x: Tensor) -> Tensor:
            return raw.ZerosLike(x) if (grad := found[x]) is None else convert_to_tensor(grad)

        self._state_grads = list(map(within(body.graph, dense), state))
        self._read_grads = {i: within(body.graph, dense)(x) for i, x in read.items() if found[x] is not None}
        self._sinks = [
            _Sink(outer, within(body.graph, contribution)(found[x], x), isinstance(found[x], IndexedSlices))
            for outer, x in captured.items()
        ]

    def _carrying_gradients(self, sources: Iterable[Tensor]) -> list[int]:
        """The positions in the state that lie, in some round, between a wanted operand and a result with a gradient."""
        body = self._body
        inputs, results = body.inputs[: len(self._initial)], body.results[self._first_state :]
        active = {i for i, x in enumerate(self._initial) if is_wanted(x)}
        sources = list(sources)
        while True:
            reached = reached_from([*sources, *(inputs[i] for i in active)], body.forward)
            if not (more := {i for i in range(len(inputs)) if results[i] in reached} - active):
                break
            active |= more
        needed = active & self._finals.keys()
        collected = [body.results[position] for position in (*self._row_grads, *self._piece_grads)]
        while True:
            behind = set(ancestors(tensor.op for tensor in (*collected, *(results[i] for i in needed))))
            if not (more := {i for i in active if inputs[i].op in behind} - needed):
                return sorted(needed)
            needed |= more

    def build(self) -> tuple[Grads, Grads, Sequence[Gradient | None]]:
        op, carried = self._op, self._carried
        summed = [sink for sink in self._sinks if None in sink.parts]
        sliced = [
            tensor
            for sink in self._sinks
            for access in sink.parts
            if access is not None
            for tensor in sink.parts[access]
        ]
        tensors = [*self._state_grads, *(sink.parts[None][0] for sink in summed), *self._read_grads.values(), *sliced]
        if not tensors:
            return [None] * len(self._initial), [None] * len(self._scanned), per_capture(op, {})
        state = [self._finals[i] if i in self._finals else raw.ZerosLike(op.outputs[0][i]) for i in carried]
        row_count = len(op.inputs[1]) if self._scanned else 0
        joined = [place for place, i in enumerate(self._read_grads) if i >= row_count]
        joined += range(len(self._read_grads), len(self._read_grads) + len(sliced))
        finals, collected = self._scan(tensors, state, [raw.ZerosLike(sink.outer) for sink in summed], joined)

        ends, stacks = iter(finals), iter(collected)
        state_grads = {i: with_dims_of(next(ends), self._initial[i]) for i in carried}
        scanned_grads = {i: reshape_like(next(stacks), self._scanned[i]) for i in self._read_grads}
        captured = {}
        for sink in self._sinks:
            parts = {access: [next(ends)] if access is None else [next(stacks), next(stacks)] for access in sink.parts}
            captured[sink.outer] = as_gradient(parts, sink.outer, sink.is_sparse)
        return (
            [state_grads.get(i) for i in range(len(self._initial))],
            [scanned_grads.get(i) for i in range(len(self._scanned))],
            per_capture(op, captured),
        )

    def _scan(
        self, tensors: Sequence[Tensor], state: Sequence[Tensor], sums: Sequence[Tensor], joined: Sequence[int]
    ) -> tuple[Sequence[Tensor], Sequence[Tensor]]:
        """Of `tensors`, the first replace `state`, the next are added to `sums`, and the rest are collected."""
        op, body = self._op, self._body
        tape = Tape(op, body, tensors, len(self._scanned))
        for position in self._piece_grads:
            tape.measure(body.results[position])
        if not self._row_grads:
            tape.count_rounds()
        recorded_rows, recorded_pieces = tape.record()
        rows = recorded_rows | {body.seeds[position]: grad for position, grad in self._row_grads.items()}
        pieces = recorded_pieces | {body.seeds[position]: grad for position, grad in self._piece_grads.items()}
        cut = [*recorded_pieces, *(body.results[position] for position in self._piece_grads)]
        lengths = [rows[tape.measure(tensor)] for tensor in cut]
        seeds = [body.seeds[self._first_state + i] for i in self._carried]
        first_sum, first_collected = len(seeds), len(seeds) + len(sums)

        def one_round(*inputs: Tensor) -> list[Tensor]:
            given = zip([*seeds, *rows, *pieces], inputs[:first_sum] + inputs[first_collected:], strict=True)
            results = tape.replay(dict(given))
            for position, i in enumerate(self._carried):
                if tape.is_steady(body.inputs[i].shape):  # That is plain only going forwards.
                    results[position] = with_dims_of(results[position], inputs[position])
            for position in range(first_sum, first_collected):
                results[position] = raw.AddN([inputs[position], results[position]])
            return results

        return raw.Scan(
            [*state, *sums],
            list(rows.values()),
            list(pieces.values()),
            lengths,
            body=trace_body(one_round, [tensor.spec for tensor in (*seeds, *sums, *rows, *pieces)]),
            num_collected=len(tensors) - first_collected,
            joined=joined,
            reverse=not op.attrs.get("reverse"),
        )
