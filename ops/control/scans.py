"""`scan` and `map_fn`: loops over the first axis of dense and ragged tensors."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any, cast

import attrs
import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import DTypeError, InvalidArgumentError, NotTraceableError, ShapeError
from opreg.graph import Dense, Graph, Tensor, TensorLike, TensorOrArray, convert_to_tensor, current_graph
from opreg.graph.conversion import as_dense, graph_for
from opreg.graph.scopes import within
from opreg.isolation import quietly
from opreg.ops.array.joining import concat
from opreg.ops.array.shaping import expand_dims
from opreg.ops.array_tools import sizes_of
from opreg.ops.control.branches import check_callable
from opreg.ops.control.loops import trace_loop, without_gradient
from opreg.ops.control.nests import Layout, Nest, arranged, as_tensors, describe, values_of, with_values
from opreg.ops.ragged import assembly, levels, partitions
from opreg.ops.ragged.inputs import RaggedTensorSpec
from opreg.schema import DType, as_dtype, dtype_name
from opreg.schema.arrays import is_python_value
from opreg.shapes import Shape, TensorSpec

__all__ = ["map_fn", "scan"]


class Elements:
    """`elems` as `Scan` takes it. A ragged row is a piece of the values, and of the row lengths of each inner level."""

    def __init__(self, elems: Nest) -> None:
        self.nest = elems
        self.rows: list[Dense] = []
        self.pieces: list[Dense] = []
        self.lengths: list[Dense] = []  # One and the same tensor for pieces that share a partition.
        lengths_of = functools.cache(lambda partition: partition.lengths())
        for value in values_of(elems):
            nested = levels.partitions_of(value)
            if not nested:
                self.rows.append(value)
                continue
            self.pieces += [*(inner.lengths() for inner in nested[1:]), levels.flat_of(value)]
            self.lengths += [lengths_of(partitions.compose(nested[: depth + 1])) for depth in range(len(nested))]

    def element(self, parts: Sequence[Dense | Tensor]) -> Nest:
        """One element of each, from a row of each of `rows` and then a piece of each of `pieces`."""
        rows, pieces = iter(parts[: len(self.rows)]), iter(parts[len(self.rows) :])
        values = []
        for value in values_of(self.nest):
            nested = levels.partitions_of(value)
            values.append(_ragged(list(islice(pieces, len(nested))), nested[0].dtype) if nested else next(rows))
        return with_values(self.nest, values)

    def specs(self) -> list[TensorSpec]:
        rows = [TensorSpec(x.shape[1:], x.dtype) for x in map(convert_to_tensor, self.rows)]
        return rows + [TensorSpec([None] + x.shape[1:], x.dtype) for x in map(convert_to_tensor, self.pieces)]

    def count(self) -> int:
        counts = {len(x) for x in (*self.rows, *self.lengths)}
        if len(counts) > 1:
            raise ShapeError(f"the tensors in elems must have one length, got {describe(self.nest)}")
        return counts.pop()

    def blank(self) -> list[Dense]:
        """The parts of an element of arrays that has zeros and empty rows."""
        return [as_dense(np.zeros(np.shape(x)[1:], x.dtype)) for x in self.rows] + [x[:0] for x in self.pieces]

    def each(self, reverse: bool) -> Iterator[list[Dense]]:
        """The parts of each element of arrays."""
        splits = [np.concatenate([[0], np.cumsum(lengths)]).tolist() for lengths in self.lengths]
        for i in range(self.count())[:: -1 if reverse else 1]:
            yield [x[i, ...] for x in self.rows] + [
                x[s[i] : s[i + 1]] for x, s in zip(self.pieces, splits, strict=True)
            ]


def _ragged(parts: Sequence[Dense | Tensor], dtype: DType) -> Nest:
    """From the row lengths of each level, and the values."""
    return assembly.nest([partitions.Splits.of_lengths(lengths, dtype) for lengths in parts[:-1]], as_dense(parts[-1]))


@attrs.frozen
class Results:
    """What one round gives, as tensors that are stacked or `joined`. Each value has as many more as its `depth`."""

    layout: Layout
    depths: Sequence[int]
    tensors: Sequence[Dense]
    joined: Sequence[int]

    @classmethod
    def of(cls, layout: Layout, become_ragged: Sequence[bool]) -> Results:
        depths: list[int] = []
        tensors: list[Dense] = []
        joined: list[int] = []
        for value, is_ragged in zip(values_of(layout.nest), become_ragged, strict=True):
            if value is None:
                raise DTypeError(f"fn must return tensors, got {describe(layout.nest)}")
            nested = levels.partitions_of(value)
            parts = [value]
            if nested or is_ragged:
                count = sizes_of(nested[0].lengths() if nested else value)[0]
                parts = [convert_to_tensor(count), *(level.lengths() for level in nested), levels.flat_of(value)]
            joined += range(len(tensors) + 1, len(tensors) + len(parts))
            tensors += parts
            depths.append(len(parts) - 1)
        return cls(layout, depths, tensors, joined)

    def rebuild(self, collected: Sequence[Dense], splits_dtype: DType) -> Nest:
        parts = iter(collected)
        return with_values(self.layout.nest, [_ragged(list(islice(parts, d + 1)), splits_dtype) for d in self.depths])


# From the state's tensors and an element, to the next state's tensors and the results.
_Step = Callable[[Sequence[Dense | Tensor], Nest], tuple[Sequence[Dense], Results]]


def _collect(step: _Step, state: Sequence[Dense], elements: Elements, reverse: bool, name: str | None) -> Nest:
    if current_graph() is not None:
        results, collected = _trace(step, state, elements, reverse, name)
    elif elements.count():
        results, collected = _run(step, state, elements, reverse)
    else:
        results, collected = _run_on_nothing(step, state, elements)
    return results.rebuild(collected, levels.splits_dtype(*values_of([elements.nest, results.layout.nest])))


def _trace(
    step: _Step, state: Sequence[Dense], elements: Elements, reverse: bool, name: str | None
) -> tuple[Results, Sequence[Dense]]:
    traced: list[Results] = []

    def one_round(*inputs: Tensor) -> list[Dense]:
        following, results = step(inputs[: len(state)], elements.element(inputs[len(state) :]))
        traced.append(results)
        return [*following, *results.tensors]

    body = trace_loop(one_round, [convert_to_tensor(x).spec for x in state], elements.specs())
    results = traced[-1]
    _, collected = raw.Scan(
        state,
        elements.rows,
        elements.pieces,
        elements.lengths,
        body=body,
        num_collected=len(results.tensors),
        joined=results.joined,
        reverse=reverse,
        name=name,
    )
    return results, collected


def _run(step: _Step, state: Sequence[Dense], elements: Elements, reverse: bool) -> tuple[Results, Sequence[Dense]]:
    rounds: list[Results] = []
    for parts in elements.each(reverse):
        state, results = step(state, elements.element(parts))
        rounds.append(results)
    collected = []
    for position, column in enumerate(
        zip(*(results.tensors for results in rounds[:: -1 if reverse else 1]), strict=True)
    ):
        is_joined = position in rounds[0].joined
        if len(shapes := {x.shape[is_joined:] for x in column}) > 1:
            first, second = map(Shape, sorted(shapes)[:2])
            hint = "" if is_joined else "; for rows of any length, pass a RaggedTensorSpec as fn_output_signature"
            raise ShapeError(f"fn must give one shape for every element, got {first} and {second}{hint}")
        collected.append(convert_to_tensor(np.concatenate(column) if is_joined else np.stack(column)))
    return rounds[0], collected


def _run_on_nothing(step: _Step, state: Sequence[Dense], elements: Elements) -> tuple[Results, Sequence[Dense]]:
    """A trace tells what the function gives. One that works only on arrays is called on a blank element instead."""
    graph = Graph()
    try:
        results, fetches = within(graph, _trace)(step, state, elements, False, None)
    except NotTraceableError:
        _, results = quietly(step)(state, elements.element(elements.blank()))
        rounds = [x if position in results.joined else x[None] for position, x in enumerate(results.tensors)]
        return results, [x[:0] for x in rounds]
    return results, graph.run(fetches)


def _as_elems(elems: Nest) -> Nest:
    elems = convert_to_tensor(cast(TensorLike, elems)) if is_python_value(elems) else as_tensors(elems)
    values = values_of(elems)
    if not values or any(value is None or value.ndim == 0 for value in values):
        raise ShapeError(f"elems must hold tensors that have a first axis, got {describe(elems)}")
    return elems


def keeping_shape(new: TensorOrArray, old: TensorOrArray) -> Dense:
    """The next value of an accumulator, which must have the shape of the last."""
    before, after = Shape(old.shape), Shape(new.shape)
    if not before.is_compatible_with(after):
        raise ShapeError(f"the accumulator must keep its shape, got {before} and then {after}")
    return as_dense(new) if before.is_provably_equal(after) else raw.CheckShape(new, sizes_of(old))


def scan(
    fn: Callable[..., Nest],
    elems: Nest,
    initializer: Nest = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    reverse: bool = False,
    name: str | None = None,
) -> Any:
    """Each value that `accumulator = fn(accumulator, element)` takes along the first axis of `elems`, stacked.

    The accumulator starts as `initializer`, or else as the first element. It keeps its structure, dtypes and dense
    shapes. `parallel_iterations`, `swap_memory` and `infer_shape` are ignored.
    """
    check_callable(fn=fn)

    def build() -> Nest:
        if initializer is None:
            return _scan_from_first(fn, _as_elems(elems), reverse, name)
        return _scan(fn, _as_elems(elems), as_tensors(initializer), reverse, name)

    result = within(graph_for(Layout([elems, initializer]).tensors), build)()
    return result if back_prop else without_gradient(result)


def _scan(fn: Callable[..., Nest], elems: Nest, initial: Nest, reverse: bool, name: str | None) -> Nest:
    layout = Layout(initial)

    def step(state: Sequence[Dense | Tensor], element: Nest) -> tuple[Sequence[Dense], Results]:
        old = layout.rebuild(state)
        new = layout.match(fn(old, element), "the accumulator and the result of fn must agree").nest
        pairs = zip(values_of(new), values_of(old), strict=True)
        following = Layout(
            with_values(new, [x if x is None or levels.is_ragged(x) else keeping_shape(x, y) for x, y in pairs])
        )
        return following.tensors, Results.of(following, [False] * len(values_of(new)))

    return _collect(step, layout.tensors, Elements(elems), reverse, name)


def _scan_from_first(fn: Callable[..., Nest], elems: Nest, reverse: bool, name: str | None) -> Nest:
    values = values_of(elems)
    if any(Shape(value.shape).as_list()[0] == 0 for value in values if value.ndim is not None):
        raise InvalidArgumentError("a scan of no elements needs an initializer")
    firsts = as_tensors(with_values(elems, [value[-1 if reverse else 0] for value in values]))
    rest = with_values(elems, [value[:-1] if reverse else value[1:] for value in values])
    pairs = zip(values_of(firsts), values_of(_scan(fn, rest, firsts, reverse, name)), strict=True)
    return with_values(elems, [concat([expand_dims(x, 0), later][:: -1 if reverse else 1], 0) for x, later in pairs])


def _fitting(value: Dense, spec: object) -> Dense:
    """`value`, held to one entry of a signature: a dtype or a spec."""
    dtype = spec.dtype if isinstance(spec, TensorSpec) else as_dtype(spec)
    value = value if levels.is_ragged(value) else convert_to_tensor(value, dtype_hint=dtype)
    sizes = Shape(spec.shape.as_list()) if isinstance(spec, TensorSpec) and spec.shape else Shape(None)
    if dtype is not None and value.dtype is not None and value.dtype != dtype:
        raise DTypeError(f"fn must return {dtype_name(dtype)} by its signature, got {dtype_name(value.dtype)}")
    if not sizes.is_compatible_with(Shape(value.shape).as_list() if value.ndim is not None else None):
        raise ShapeError(f"fn must return the shape {sizes} by its signature, got {Shape(value.shape)}")
    return value


def map_fn(
    fn: Callable[..., Nest],
    elems: Nest,
    dtype: Nest = None,
    parallel_iterations: int | None = None,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    name: str | None = None,
    fn_output_signature: Nest = None,
) -> Any:
    """`fn` of each element along the first axis of `elems`, stacked.

    `fn_output_signature`, or `dtype`, is a nest of dtypes and specs that the results are held to. A result is stacked
    into a ragged tensor if it is ragged, if its spec is a `RaggedTensorSpec`, or if there is no signature and it has
    the rank of a ragged input's rows. `parallel_iterations`, `swap_memory` and `infer_shape` are ignored.
    """
    check_callable(fn=fn)
    signature = dtype if fn_output_signature is None else fn_output_signature

    def build() -> Nest:
        elements = Elements(_as_elems(elems))
        row_ranks = {value.ndim - 1 for value in values_of(elements.nest) if levels.is_ragged(value) and value.ndim}
        first: list[Layout] = []

        def step(state: Sequence[Dense | Tensor], element: Nest) -> tuple[Sequence[Dense], Results]:
            result = fn(element)
            if signature is not None:
                result = _by_signature(result, signature)
            layout = first[0].match(result, "the results of fn must agree") if first else Layout(as_tensors(result))
            first[:] = first or [layout]
            if signature is None:
                is_ragged = [value is not None and value.ndim in row_ranks for value in values_of(layout.nest)]
            else:
                is_ragged = [isinstance(spec, RaggedTensorSpec) for spec in values_of(signature)]
            return [], Results.of(layout, is_ragged)

        return _collect(step, [], elements, False, name)

    result = within(graph_for(Layout(elems).tensors), build)()
    return result if back_prop else without_gradient(result)


def _by_signature(result: Nest, signature: Nest) -> Nest:
    values, specs = values_of(arranged(result, signature)), values_of(signature)
    if len(values) != len(specs):
        raise InvalidArgumentError(f"fn must return {len(specs)} tensors by its signature, got {len(values)}")
    return with_values(signature, map(_fitting, values, specs))
