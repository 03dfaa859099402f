"""Random calls of opreg's functions, on tensors and on ragged tensors. Any of them may be refused."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

import opreg
from opreg.graph.composite import Composite
from opreg.ops.ragged import RaggedTensor
from opreg.schema.arrays import Array
from opreg.testing.fuzzing.builder import SIZES, Builder, Value

# A function, and its operands after the first: values of the graph, or arrays that become inputs or constants.
Call = tuple[Callable[..., Any], list[Value | Array]]


def _is_ragged(x: Any) -> bool:
    return isinstance(x, Composite)


def _rows(x: Any) -> int:
    return int(x.nrows()) if _is_ragged(x) else len(x)


def _axis(b: Builder, x: Any, extra: int = 0) -> int:
    return b.random.randrange(-x.ndim - extra, x.ndim + extra)


def _indices(b: Builder, rows: int, shape: tuple[int, ...]) -> Array:
    return np.asarray(b.numbers.integers(0, max(rows, 1), shape), b.random.choice(("int32", "int64")))


def _like(b: Builder, x: Value) -> Value:
    return b.pick(lambda y: y.dtype == x.real.dtype and (y.ndim == x.real.ndim or b.chance(0.3))) or x


def _reduce(b: Builder, x: Value) -> Call:
    name, keepdims = f"reduce_{b.random.choice(('sum', 'sum', 'mean', 'max', 'min', 'prod'))}", b.chance(0.2)
    axis = b.random.choice([None, 1, 1, _axis(b, x.real), [_axis(b, x.real), _axis(b, x.real)]])
    return lambda x: getattr(opreg, name)(x, axis, keepdims=keepdims), []


def _gather(b: Builder, x: Value) -> Call:
    indices = _indices(b, _rows(x.real), tuple(b.random.choices(SIZES, k=b.random.randrange(3))))
    options: dict[str, Any] = {"axis": _axis(b, x.real), "batch_dims": b.random.randrange(2)} if b.chance(0.3) else {}
    return lambda x, indices: opreg.gather(x, indices, **options), [indices]


def _look_up(b: Builder, x: Value) -> Call:
    """Rows by ragged ids, and perhaps their reduction: the pair that plans fuse."""
    ids, reduce = b.ragged("int64", (), b.random.choice((1, 1, 2))), _reduce(b, x)[0] if b.chance(0.7) else None

    count = max(_rows(x.real), 1)

    def look_up(x: Any, ids: Any) -> Any:
        rows = opreg.gather(x, ids.with_flat_values(abs(ids.flat_values) % count))
        return reduce(rows) if reduce else rows

    return look_up, [ids]


def _index(b: Builder, x: Value) -> Call:
    def entry() -> Any:
        start, stop = b.random.choices((None, None, None, -3, -1, 0, 1, 2, 4), k=2)
        slices = [slice(None), slice(None), slice(start, stop), slice(start, stop, b.random.choice((-2, -1, 2)))]
        return b.random.choice([*slices, 0, -1, None, ...])

    key = tuple(entry() for _ in range(b.random.randint(1, x.real.ndim)))
    is_valid = sum(item is ... for item in key) < 2
    return lambda x: x[key if is_valid else key[:1]], []


def _combine(b: Builder, x: Value) -> Call:
    function = b.random.choice((opreg.add, opreg.multiply, opreg.subtract, opreg.maximum, opreg.less))
    column = (_rows(x.real),) + (1,) * (x.real.ndim - 1)
    return function, [b.random.choice((_like(b, x), b.array((), x.real.dtype), b.array(column, x.real.dtype)))]


def _join(b: Builder, x: Value) -> Call:
    function, axis = b.random.choice((opreg.concat, opreg.stack, opreg.ragged.stack)), _axis(b, x.real)
    return lambda x, y: function([x, y], axis), [_like(b, x)]


def _rearrange(b: Builder, x: Value) -> Call:
    axis, multiples = _axis(b, x.real), b.random.choices((0, 1, 1, 1, 2), k=x.real.ndim)
    order = b.random.sample(range(x.real.ndim), x.real.ndim)
    functions: list[Callable[..., Any]] = [
        lambda x: opreg.expand_dims(x, axis),
        lambda x: opreg.reverse(x, [axis]),
        lambda x: opreg.tile(x, multiples),
        lambda x: opreg.cumsum(x, axis),
        lambda x: opreg.nn.softmax(x, axis),
        lambda x: opreg.transpose(opreg.transpose(x, order)),
        lambda x: opreg.reshape(opreg.reshape(x, [-1]), opreg.shape(x)),
        lambda x: opreg.boolean_mask(x, opreg.greater(x, opreg.zeros_like(x))),
        lambda x: opreg.where(opreg.greater(x, opreg.zeros_like(x)), x, opreg.negative(x)),
        opreg.size,
        opreg.nn.relu,
    ]
    return b.random.choice(functions), []


def _convert(b: Builder, x: Value) -> Call:
    if not _is_ragged(x.real):
        lengths = _indices(b, (*x.real.shape, 0)[1] + 1, x.real.shape[:1])
        return lambda x, lengths: RaggedTensor.from_tensor(x, lengths), [lengths]
    name = b.random.choice(("to_tensor", "to_tensor", "row_lengths", "value_rowids", "bounding_shape", "nrows"))
    axes = sorted(b.random.choices(range(x.real.ndim), k=2))
    functions = [lambda x: getattr(x, name)()] * 3 + [lambda x: x.values, lambda x: x.merge_dims(*axes)]
    return b.random.choice(functions), []


def _along_axis(b: Builder, x: Value) -> Call:
    axis, k = _axis(b, x.real), b.random.randrange(3)
    functions = [
        lambda x: opreg.sort(x, axis),
        lambda x: opreg.argsort(x, axis, direction="DESCENDING"),
        lambda x: list(opreg.math.top_k(x, k)),
        lambda x: opreg.argmax(x, axis),
        lambda x: opreg.squeeze(x, [axis]),
        lambda x: opreg.split(x, k + 1, axis),
        lambda x: opreg.math.count_nonzero(x, axis),
        lambda x: opreg.math.reduce_variance(x, axis),
        lambda x: opreg.reduce_logsumexp(x, axis),
    ]
    return b.random.choice(functions), []


def _pick_per_row(b: Builder, x: Value) -> Call:
    rows, lengths = _rows(x.real), x.real.row_lengths() if _is_ragged(x.real) else x.real.shape[1:2]
    shortest, count = int(min(lengths, default=1)), b.random.choice(SIZES)
    if b.chance(0.5):
        return lambda x, picks: opreg.gather(x, picks, batch_dims=1), [_indices(b, shortest, (rows, count))]
    pairs = np.stack([_indices(b, rows, (count,)), _indices(b, shortest, (count,))], axis=1)
    depth = b.random.randint(1, 2)
    return lambda x, tuples: opreg.gather_nd(x, opreg.ensure_shape(tuples, [None, depth])), [pairs[:, :depth]]


def _select_rows(b: Builder, x: Value) -> Call:
    groups = _indices(b, 3, (_rows(x.real),)).astype(np.int32)
    functions = [
        lambda x, groups: opreg.boolean_mask(x, groups > 0),
        lambda x, groups: opreg.ragged.boolean_mask(x, groups > 0),
        lambda x, groups: opreg.dynamic_partition(x, groups, 3),
        lambda x, groups: opreg.ragged.stack_dynamic_partitions(x, groups, 3),
        lambda x, groups: opreg.math.unsorted_segment_sum(x, groups, 4),
        lambda x, groups: opreg.gather(x, opreg.ragged.range(groups)),
    ]
    return b.random.choice(functions), [groups]


CALLS = (
    *(_reduce, _reduce, _gather, _look_up, _look_up, _pick_per_row, _index, _index, _select_rows),
    *(_combine, _join, _rearrange, _rearrange, _along_axis, _convert),
)
