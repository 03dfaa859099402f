"""`vmap` and `vectorized_map`: a function of one example is traced once, and then batched."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias, cast

import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import DTypeError, InvalidArgumentError, ShapeError
from opreg.graph import Composite, Dense, Graph, Tensor, TensorLike, control_dependencies, convert_to_tensor
from opreg.graph.composite import leaves_of, split_record
from opreg.graph.scopes import within
from opreg.ops.array_tools import rank_of
from opreg.ops.batching.batch import move_axis
from opreg.ops.batching.batcher import Batcher
from opreg.ops.batching.packed_rules import Rows
from opreg.ops.batching.staging import Traced, staged
from opreg.ops.control.branches import check_callable
from opreg.ops.control.nests import Layout, Nest, as_tensors, values_of, with_values
from opreg.ops.control.scans import Elements, Results
from opreg.ops.ragged import assembly, levels
from opreg.ops.ragged.sizes import as_size, vector
from opreg.schema.arrays import is_python_value
from opreg.shapes import DimLike, Shape, TensorSpec
from opreg.shapes.atoms import Symbol
from opreg.shapes.dim import symbols_of
from opreg.transforms.bodies import new_body

# An axis or None, or a nest of them that matches the outer containers of another.
Axes: TypeAlias = object


def _is_axis(axes: Axes) -> bool:
    return axes is None or (isinstance(axes, int | np.integer) and not isinstance(axes, bool))


def _axes_for(nest: Nest, axes: Axes, what: str) -> list[int | None]:
    """One for each of the `values_of` the nest."""
    if _is_axis(axes):
        return [None if axes is None else int(cast(int, axes))] * len(values_of(nest))
    if isinstance(nest, Mapping) and isinstance(axes, Mapping) and nest.keys() == axes.keys():
        return [axis for key, item in nest.items() for axis in _axes_for(item, axes[key], what)]
    if isinstance(nest, list | tuple) and isinstance(axes, list | tuple) and len(nest) == len(axes):
        return [axis for pair in zip(nest, axes, strict=True) for axis in _axes_for(*pair, what)]
    if type(axes) is type(nest) and (record := split_record(nest)) is not None:
        return _axes_for(record[0], [getattr(axes, name) for name in record[1].children], what)
    if not isinstance(axes, list | tuple | Mapping):
        raise DTypeError(f"{what} must hold integers and None, got {axes!r:.100}")
    entries = f"{len(nest)} entries" if isinstance(nest, list | tuple) else f"a {type(nest).__name__}"
    found = f"the keys {list(nest)}" if isinstance(nest, Mapping) else entries
    raise InvalidArgumentError(f"{what} has {axes!r:.100} for {found}")


def _resolve(axis: int, rank: int, what: str, shape: Shape) -> int:
    if not -rank <= axis < rank:
        raise ShapeError(f"{what} has the axis {axis} for a tensor of the shape {shape}")
    return axis % rank


def _to_front(value: Dense, axis: int) -> Dense:
    if axis == 0 and value.ndim != 0:
        return value
    axis = _resolve(axis, rank_of(value, "vmap"), "in_axes", Shape(value.shape))
    if not levels.is_ragged(value):
        return convert_to_tensor(move_axis(value, axis, 0))
    if axis:
        raise ShapeError(f"a ragged tensor is mapped over its rows, so its axis must be 0, got {axis}")
    return value


def _from_front(value: Dense, axis: int) -> Dense:
    if axis and (axis := _resolve(axis, rank_of(value, "vmap"), "out_axes", Shape(value.shape))):
        if levels.is_ragged(value):
            raise ShapeError(f"a ragged result has the examples as its rows, so its axis must be 0, got {axis}")
        return convert_to_tensor(move_axis(value, 0, axis))
    return value


def _of_one_size(values: Sequence[Dense], size: DimLike | None) -> tuple[list[Dense], Tensor]:
    """The values, checked to have as many entries, and a tensor that has that many too."""
    known = [Shape(value.shape)[0] for value in values] + ([] if size is None else [size])
    if not known:
        raise InvalidArgumentError("vmap needs an argument to map over, or an axis_size")
    if not all(Shape([a]).is_compatible_with([b]) for a in known for b in known):
        raise ShapeError(f"the axes that are mapped must have one size, got {', '.join(map(str, known))}")
    count = levels.count(values[0]) if size is None else as_size(size, "axis_size")
    checked = [cast(Dense, levels.with_count(x, count, "examples")) for x in values[size is None :]]
    return [*values[: size is None], *checked], raw.Fill(vector([count, 0]), False)


def _new_example(elements: Elements) -> Graph:
    """A body that takes the parts of one element. Pieces that are cut by the same lengths have the same size."""
    example = new_body(elements.specs()[: len(elements.rows)])
    sizes = {id(lengths): example.symbols.fresh(None) for lengths in elements.lengths}
    for piece, lengths in zip(elements.pieces, elements.lengths, strict=True):
        example.add_input(TensorSpec([sizes[id(lengths)]] + piece.shape[1:], piece.dtype))
    return example


def _row_sizes(example: Graph, pieces: Sequence[Tensor]) -> set[Symbol]:
    """The lengths of ragged rows, and the sizes that arise from such rows."""
    derived = {piece.op for piece in pieces}
    steady = set[Symbol]().union(*(piece.shape[1:].symbols for piece in pieces))
    found: set[Symbol] = set()
    for node in example.nodes:
        if any(tensor.op in derived for tensor in node.flat_inputs):
            derived.add(node)
        for tensor in node.flat_outputs:
            if node in derived:
                found |= tensor.shape.symbols - steady
            else:
                steady |= tensor.shape.symbols | tensor.spec.value_symbols
    return found


def _as_results(values: Sequence[Dense], row_sizes: set[Symbol]) -> Results:
    """A dense result becomes ragged down to the last of its axes whose size depends on a ragged row."""
    nested, is_ragged = [], []
    for value in values:
        dims = () if levels.is_ragged(value) else value.shape.dims or ()
        depth = max((axis for axis, size in enumerate(dims) if symbols_of(size) & row_sizes), default=None)
        nested.append(assembly.nest(*levels.peel(value, depth, np.dtype(np.int64))) if depth else value)
        is_ragged.append(depth is not None)
    return Results.of(Layout(nested), is_ragged)


def gather_results(batcher: Batcher, results: Results, tensors: Sequence[Tensor], splits_dtype: np.dtype[Any]) -> Any:
    """The results of all examples. `tensors` are those of `results`, in the example's graph."""
    parts = [batcher.joined(x) if i in results.joined else batcher.stacked(x) for i, x in enumerate(tensors)]
    return results.rebuild(list(map(convert_to_tensor, parts)), splits_dtype)


class _Mapped:
    """A class rather than a closure, so that it pickles."""

    _opreg_contract = None  # That of a `shaped` function is for one example, so `opreg.check` must not look for it.

    def __init__(
        self, fn: Callable[..., Nest], in_axes: Axes, out_axes: Axes, size: DimLike | None, may_loop: bool = True
    ) -> None:
        functools.update_wrapper(self, fn, updated=())
        self._fn, self._in_axes, self._out_axes, self._size, self._may_loop = fn, in_axes, out_axes, size, may_loop

    def __reduce__(self) -> tuple[type[_Mapped], tuple[object, ...]]:
        """Without what it copied from the function, whose annotations may not pickle."""
        return _Mapped, (self._fn, self._in_axes, self._out_axes, self._size, self._may_loop)

    def __get__(self, instance: object, owner: type | None = None) -> Callable[..., Any]:
        return self if instance is None else functools.partial(self, instance)

    def __call__(self, *args: object, **kwargs: object) -> Any:
        axes = self._in_axes
        if not _is_axis(axes) and not (isinstance(axes, list | tuple) and len(axes) == len(args)):
            raise InvalidArgumentError(f"in_axes is {axes!r:.100}, but there are {len(args)} positional arguments")
        by_argument = axes if isinstance(axes, list | tuple) else [axes] * len(args)
        args = tuple(
            _as_data(x) if axis is not None and _is_axis(axis) else x for x, axis in zip(args, by_argument, strict=True)
        )
        return staged(self.begin, (args, {name: _as_data(x) for name, x in kwargs.items()}))

    def begin(self, arguments: tuple[tuple[object, ...], dict[str, object]]) -> Traced:
        values, axes = values_of(arguments), _axes_for(arguments, (self._in_axes, 0), "in_axes")
        places = [i for i, axis in enumerate(axes) if axis is not None and values[i] is not None]
        fronts = [_to_front(as_tensors(values[i]), axes[i] or 0) for i in places]
        batches, like = _of_one_size(fronts, self._size)
        elements = Elements(batches)
        example = _new_example(elements)
        inputs = example.inputs

        def call() -> Nest:
            given = dict(zip(places, values_of(elements.element(inputs)), strict=True))
            args, kwargs = with_values(arguments, [given.get(i, value) for i, value in enumerate(values)])
            return as_tensors(self._fn(*args, **kwargs))

        result = within(example, call)()
        checks = [x for new, old in zip(batches, fronts, strict=True) if new is not old for x in leaves_of(new)]

        def finish() -> Nest:
            batcher = Batcher(example, like, self._may_loop)
            control_dependencies(checks)(_feed)(batcher, inputs, elements)
            row_sizes = _row_sizes(example, inputs[len(elements.rows) :]) if elements.pieces else set()
            return self._collect(result, example, batcher, row_sizes, batches)

        return Traced(example, [batches, checks, result, self._out_axes, self._may_loop], finish)

    def _collect(
        self, result: Nest, example: Graph, batcher: Batcher, row_sizes: set[Symbol], batches: Sequence[Dense]
    ) -> Nest:
        values, axes = values_of(result), _axes_for(result, self._out_axes, "out_axes")
        places = [i for i, axis in enumerate(axes) if axis is not None and values[i] is not None]
        results = within(example, _as_results)([values[i] for i in places], row_sizes)
        tensors: list[Tensor] = list(map(within(example, raw.Identity), results.tensors))
        kept = Layout([value if axis is None else None for value, axis in zip(values, axes, strict=True)])
        unmapped: list[Tensor] = list(map(within(example, raw.Identity), kept.tensors))
        batcher.run([*tensors, *unmapped], {tensors[i] for i in results.joined})
        if not all(map(batcher.is_shared, unmapped)):
            raise InvalidArgumentError("out_axes has None for a result that differs between the examples")
        outputs = cast("list[object]", kept.rebuild(list(map(batcher.value, unmapped))))
        dtype = levels.splits_dtype(*batches, *(values[i] for i in places))
        for place, stack in zip(places, gather_results(batcher, results, tensors, dtype), strict=True):
            outputs[place] = _from_front(stack, axes[place] or 0)
        return with_values(result, outputs)


def _feed(batcher: Batcher, inputs: Sequence[Tensor], elements: Elements) -> None:
    for tensor, stack in zip(inputs, elements.rows, strict=False):
        batcher.map(tensor, raw.Identity(stack))
    rows: dict[int, Rows] = {}
    for tensor, piece, lengths in zip(inputs[len(elements.rows) :], elements.pieces, elements.lengths, strict=True):
        batcher.pack(tensor, raw.Identity(piece), rows.setdefault(id(lengths), Rows(lengths, piece)))


def _as_data(value: object) -> object:
    """A list of numbers is one tensor, as it is for an op."""
    is_data = isinstance(value, list) and bool(value) and is_python_value(value)
    return convert_to_tensor(cast(TensorLike, value)) if is_data else value


def vmap(
    fn: Callable[..., object], in_axes: Axes = 0, out_axes: Axes = 0, *, axis_size: DimLike | None = None
) -> Callable[..., Any]:
    """A function that applies `fn` to each slice of its arguments along `in_axes`, and stacks along `out_axes`.

    Each is an axis or None, or a nest of them that matches the arguments or the result. None passes a tensor whole.
    Keyword arguments are mapped along their first axis, and a ragged tensor over its rows.
    """
    check_callable(fn=fn)
    return _Mapped(fn, in_axes, out_axes, axis_size)


def vectorized_map(
    fn: Callable[..., object], elems: Nest, fallback_to_while_loop: bool = True, warn: bool = True
) -> Any:
    """`vmap(fn)(elems)`, where a dense tensor with one entry serves every example.

    Without `fallback_to_while_loop`, an op that would need a loop is an error. `warn` is ignored.
    """
    check_callable(fn=fn)

    def begin(nest: Nest) -> Traced:
        values = values_of(nest)
        is_single = [
            len(values) > 1 and not isinstance(x, Composite) and bool(getattr(x, "ndim", 0)) and bool(x.shape[0] == 1)
            for x in values
        ]
        if all(is_single):
            is_single = [False] * len(values)
        in_axes = [None if single else 0 for single in is_single]
        flat = _Mapped(lambda *parts: fn(with_values(nest, parts)), in_axes, 0, None, fallback_to_while_loop)
        return flat.begin((tuple(x[0] if single else x for x, single in zip(values, is_single, strict=True)), {}))

    return staged(begin, _as_data(elems))
