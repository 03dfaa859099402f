"""Batching rules for the ops with bodies. No example ever runs a branch or a round that it would not run alone."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import attrs
import numpy as np

from opreg import builtin_ops as raw
from opreg.graph import Graph, Tensor, convert_to_tensor, current_graph
from opreg.graph.scopes import within
from opreg.ops.batching.batch import Batch, Output, Outputs, Shared, Unbatchable, batch_sizes, move_axis, repeated
from opreg.ops.batching.batcher import Batcher
from opreg.ops.control.branches import cond
from opreg.ops.control.loops import first_spec, trace_loop
from opreg.registry.rules import batching
from opreg.shapes import Shape, TensorSpec
from opreg.shapes.dim import of_atom
from opreg.transforms import call_body, trace_body
from opreg.transforms.bodies import new_body


@attrs.frozen(eq=False)
class _Value:
    tensor: Tensor
    is_mapped: bool

    def mapped(self, like: Tensor) -> Tensor:
        return self.tensor if self.is_mapped else repeated(self.tensor, like)

    def picked(self, rows: Tensor) -> _Value:
        return _Value(raw.GatherV2(self.tensor, rows, 0), True) if self.is_mapped else self

    def swapped(self) -> _Value:
        """With the batch axis behind the first of the example, or back in front of it."""
        return _Value(move_axis(self.tensor, 0, 1), True) if self.is_mapped else self

    def as_output(self) -> Output:
        return self.tensor if self.is_mapped else Shared(self.tensor)


def _values(op: Batch, tensors: Sequence[Tensor]) -> list[_Value]:
    return [_Value(x, op.is_mapped(x)) for x in tensors]


def _captures(op: Batch, body: Graph) -> list[_Value]:
    return _values(op, list(map(op.examples.value, op.example.captures_of(body))))


def _one_example(body: Graph, operands: Sequence[_Value]) -> Graph:
    """A copy of the body, inferred for one example of its inputs and captures. Its own inputs are the mapped ones."""
    example = new_body([TensorSpec(x.tensor.shape[1:], x.tensor.dtype) for x in operands if x.is_mapped])
    inputs, count = iter(example.inputs), len(body.inputs)
    tensors = [next(inputs) if x.is_mapped else x.tensor for x in operands]
    example.outputs = within(example, call_body)(body, tensors[:count], tensors[count:])
    return example


def _call(op: Batch, body: Graph, operands: Sequence[_Value], like: Tensor | None = None) -> list[_Value]:
    """Adds the body's nodes to the current graph, for all examples."""
    example = _one_example(body, operands)
    batcher = Batcher(example, op.like if like is None else like, op.examples.may_loop)
    for tensor, x in zip(example.inputs, [x for x in operands if x.is_mapped], strict=True):
        batcher.map(tensor, raw.Identity(x.tensor))
    batcher.run(example.outputs, is_strict=True)
    return [_Value(batcher.value(tensor), batcher.is_mapped(tensor)) for tensor in example.outputs]


def _rows_where(mask: Tensor) -> Tensor:
    return raw.Where(mask)[:, 0]


def _updated(whole: Tensor, rows: Tensor, part: _Value) -> Tensor:
    return raw.TensorScatterUpdate(whole, rows[:, None], part.mapped(rows))


@batching("If")
@batching("Case")
def batch_branches(op: Batch) -> Outputs:
    choice, inputs = op.inputs
    bodies = [op.attr("then_branch"), op.attr("else_branch")] if op.type == "If" else op.attr("branches")
    operands = [[*_values(op, inputs), *_captures(op, body)] for body in bodies]
    if op.is_mapped(choice):
        return _split_between_branches(op, bodies, operands)
    graphs = [new_body() for _ in bodies]
    calls = zip(graphs, bodies, operands, strict=True)
    results = [within(graph, _call)(op, body, values) for graph, body, values in calls]
    is_mapped = [any(x.is_mapped for x in column) for column in zip(*results, strict=True)]
    for graph, values in zip(graphs, results, strict=True):
        graph.outputs = within(graph, _with_axes)(values, is_mapped, op.like)
    named = {"then_branch": graphs[0], "else_branch": graphs[1]} if op.type == "If" else {"branches": graphs}
    return _outputs(op.call(choice, [], **named), is_mapped)


def _with_axes(values: Sequence[_Value], is_mapped: Sequence[bool], like: Tensor) -> list[Tensor]:
    return [x.mapped(like) if flag else x.tensor for x, flag in zip(values, is_mapped, strict=True)]


def _outputs(tensors: Sequence[Tensor], is_mapped: Sequence[bool]) -> list[Output]:
    return [_Value(*pair).as_output() for pair in zip(tensors, is_mapped, strict=True)]


def _split_between_branches(op: Batch, bodies: Sequence[Graph], operands: Sequence[Sequence[_Value]]) -> list[Tensor]:
    """Each branch runs on the examples that chose it, if there are any, and writes their rows of the results."""
    choice = op.inputs[0]
    if op.rank(choice) != 0 or (op.type == "If" and choice.dtype != np.bool_):
        raise Unbatchable
    if op.type == "If":
        masks = [choice, raw.LogicalNot(choice)]
    else:
        last = len(bodies) - 1
        masks = [*(raw.Equal(choice, number) for number in range(last)), (choice < 0) | (choice >= last)]
    examples = [_one_example(*call).outputs for call in zip(bodies, operands, strict=True)]
    results = [_blank(column, op.like) for column in zip(*examples, strict=True)]

    def fill_in(body: Graph, values: Sequence[_Value], rows: Tensor, wholes: Sequence[Tensor]) -> list[Tensor]:
        parts = _call(op, body, [x.picked(rows) for x in values], rows)
        return [_updated(whole, rows, part) for whole, part in zip(wholes, parts, strict=True)]

    for body, values, mask in zip(bodies, operands, masks, strict=True):
        rows = _rows_where(mask)
        results = cond(raw.Any(mask, 0), partial(fill_in, body, values, rows, results), results.copy)
    return results


def _blank(alternatives: Sequence[Tensor], like: Tensor) -> Tensor:
    """Zeros for a batch of one result of the branches, which must agree on a shape that is known beforehand."""
    first, graph = alternatives[0], current_graph()
    assert graph is not None
    symbols = frozenset().union(*(x.shape.symbols for x in alternatives))
    if first.ndim is None or first.dtype is None or first.dtype.kind == "V":
        raise Unbatchable
    if not all(graph.source_of(of_atom(s)) for s in symbols) or not all(_agree(first, x) for x in alternatives):
        raise Unbatchable
    zero = np.array(b"" if first.dtype.hasobject else 0, first.dtype)
    return raw.Fill(batch_sizes(like, convert_to_tensor(list(first.shape), np.int64)), zero)


def _agree(a: Tensor, b: Tensor) -> bool:
    """Whether two shapes are equal. In a trace that may rest on the sizes of the call, and specialises it."""
    return a.shape.is_provably_equal(b.shape) or bool(a.shape == b.shape)


class _Rounds:
    """The body of a `Loop` or a `Scan` whose examples all go through the same rounds."""

    def __init__(self, op: Batch, state: Sequence[Tensor], first_result: int) -> None:
        self._op, self._state, self._first = op, _values(op, state), first_result
        self._is_mapped = [x.is_mapped for x in self._state]
        self._results: list[_Value] = []

    def trace(self, others: Sequence[TensorSpec], read: Callable[[Sequence[Tensor]], list[_Value]]) -> Graph:
        """A state that starts shared becomes mapped if any round maps it."""
        while True:
            before = list(self._is_mapped)
            specs = [self._spec(x, flag) for x, flag in zip(self._state, before, strict=True)]
            body = trace_loop(partial(self._one_round, before, read), specs, others, self._first)
            if before == self._is_mapped:
                return body

    def _spec(self, x: _Value, is_mapped: bool) -> TensorSpec:
        shape = first_spec(convert_to_tensor(x.tensor), Shape(None)).shape
        batch = Shape([self._op.like.shape[0]] if is_mapped else [])
        return TensorSpec(batch + shape[int(x.is_mapped) :], x.tensor.dtype)

    def _one_round(
        self, is_mapped: Sequence[bool], read: Callable[[Sequence[Tensor]], list[_Value]], *inputs: Tensor
    ) -> list[Tensor]:
        op, count, body = self._op, len(self._state), self._op.attr("body")
        state = [_Value(*pair) for pair in zip(inputs, is_mapped, strict=False)]
        results = _call(op, body, [*state, *read(inputs[count:]), *_captures(op, body)])
        tests, following = results[: self._first], results[self._first : self._first + count]
        if any(x.is_mapped for x in tests):
            raise _RoundsDiffer
        self._is_mapped = [flag or x.is_mapped for flag, x in zip(self._is_mapped, following, strict=True)]
        self._results = results[self._first + count :]
        collected = [x.swapped() if i in op.attr("joined") else x for i, x in enumerate(self._results)]
        # A state that has just become mapped will be traced again, so any result will do for it.
        kept = [old if new.is_mapped > old.is_mapped else new for old, new in zip(state, following, strict=True)]
        return [*(x.tensor for x in tests), *_with_axes(kept, is_mapped, op.like), *(x.tensor for x in collected)]

    def initial(self) -> list[Tensor]:
        return _with_axes(self._state, self._is_mapped, self._op.like)

    def outputs(self, final: Sequence[Tensor], collected: Sequence[Tensor]) -> list[Output]:
        stacks = [_Value(x, result.is_mapped).swapped() for x, result in zip(collected, self._results, strict=True)]
        return [*_outputs(final, self._is_mapped), *(x.as_output() for x in stacks)]


class _RoundsDiffer(Exception):
    """The loop's condition is mapped."""


@batching("Scan")
def batch_scan(op: Batch) -> Outputs:
    state, rows, pieces, lengths = op.inputs
    lengths = list(map(op.shared, lengths))
    stacks, joins = ([x.swapped() for x in _values(op, tensors)] for tensors in (rows, pieces))

    def read(inputs: Sequence[Tensor]) -> list[_Value]:
        values = [_Value(x, source.is_mapped) for x, source in zip(inputs, [*stacks, *joins], strict=True)]
        return [*values[: len(rows)], *(x.swapped() for x in values[len(rows) :])]

    specs = [TensorSpec(x.tensor.shape[1:], x.tensor.dtype) for x in stacks]
    specs += [TensorSpec([None] + x.tensor.shape[1:], x.tensor.dtype) for x in joins]
    rounds = _Rounds(op, state, 0)
    body = rounds.trace(specs, read)
    sources = [[x.tensor for x in values] for values in (stacks, joins)]
    return rounds.outputs(*op.call(rounds.initial(), *sources, lengths, body=body))


@batching("Loop")
def batch_loop(op: Batch) -> Outputs:
    limit, go, state = op.inputs
    if op.is_mapped(limit, go):
        return _loop_over_active(op)
    rounds = _Rounds(op, state, int(go is not None))
    try:
        body = rounds.trace([], lambda _: [])
    except _RoundsDiffer:
        return _loop_over_active(op)
    return rounds.outputs(*op.call(limit, go, rounds.initial(), body=body))


def _loop_over_active(op: Batch) -> list[Tensor]:
    """Each round runs on the examples that have not finished, so the states must keep their shapes."""
    limit, go, state = op.inputs
    body, captures = op.attr("body"), _captures(op, op.attr("body"))
    pairs = zip(op.example.inputs[2], op.example.outputs[0], strict=True)
    if op.attr("num_collected") or not all(before.shape.is_provably_equal(after.shape) for before, after in pairs):
        raise Unbatchable
    if any(x.dtype is None or x.dtype.kind == "V" for x in state):
        raise Unbatchable

    def may_go_on(goes: Tensor, done: Tensor) -> Tensor:
        return goes if limit is None else goes & (done < limit)

    def one_round(done: Tensor, is_active: Tensor, *wholes: Tensor) -> list[Tensor]:
        rows = _rows_where(is_active)
        results = _call(op, body, [x.picked(rows) for x in (*(_Value(x, True) for x in wholes), *captures)], rows)
        if go is not None:
            is_active = _updated(is_active, rows, results.pop(0))
        is_active = may_go_on(is_active, done + 1)
        following = [_updated(whole, rows, part) for whole, part in zip(wholes, results, strict=True)]
        return [raw.Any(is_active, 0), done + 1, is_active, *following]

    none_done = convert_to_tensor(0, np.int64)
    starts = may_go_on(repeated(convert_to_tensor(True), op.like) if go is None else op.mapped(go), none_done)
    initial = [none_done, starts, *map(op.mapped, state)]
    final, _ = raw.Loop(None, raw.Any(starts, 0), initial, body=trace_body(one_round, [x.spec for x in initial]))
    return list(final[2:])


@batching("CustomGradient")
def batch_custom_gradient(op: Batch) -> Outputs:
    results, arguments, others = op.inputs
    results, backward = list(map(op.mapped, results)), op.attr("backward")

    def batched(*seeds: Tensor) -> list[Tensor]:
        grads = _call(op, backward, [*(_Value(seed, True) for seed in seeds), *_captures(op, backward)], seeds[0])
        stacks = [grad.mapped(seeds[0]) for grad in grads]
        return [grad if op.is_mapped(x) else raw.Sum(grad, 0) for grad, x in zip(stacks, arguments, strict=True)]

    body = trace_body(batched if not op.attr("problem") else lambda *_: arguments, [x.spec for x in results])
    outputs: Outputs = op.call(results, arguments, others, backward=body)
    return outputs
