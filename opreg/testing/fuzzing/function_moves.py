"""Adds the nodes behind one of opreg's functions: on ragged tensors, through operators, or of a gradient."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

import opreg
from opreg.errors import DTypeError, KernelError, NotFoundError, OpError, OutOfRangeError, ShapeError
from opreg.graph import Tensor, convert_to_tensor, gradients
from opreg.graph.composite import Composite, leaves_of
from opreg.graph.copying import ancestors
from opreg.ops.ragged import RaggedTensor
from opreg.schema.arrays import Array
from opreg.testing.comparing import difference
from opreg.testing.faults import Fault, describe_error
from opreg.testing.fuzzing.builder import SIZES, Builder, Value
from opreg.testing.fuzzing.interpreter import Refused

_DTYPES = ("float32", "float32", "float64", "int32", "int64")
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
    function, axis = b.random.choice((opreg.concat, opreg.stack)), _axis(b, x.real)
    return lambda x, y: function([x, y], axis), [_like(b, x)]


def _rearrange(b: Builder, x: Value) -> Call:
    axis, multiples = _axis(b, x.real), b.random.choices((0, 1, 1, 1, 2), k=x.real.ndim)
    order = b.random.sample(range(x.real.ndim), x.real.ndim)
    functions = [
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


_CALLS = (_reduce, _reduce, _gather, _look_up, _index, _combine, _join, _rearrange, _rearrange, _convert)


def _subject(b: Builder) -> Value:
    is_ragged = b.chance(0.65)
    if value := b.pick(lambda x: _is_ragged(x) == is_ragged and x.ndim > 0 and x.dtype.kind in "if"):
        return value
    dtype, shape = b.random.choice(_DTYPES), tuple(b.random.choices(SIZES, k=b.random.randint(1, 3)))
    if is_ragged:
        return b.ragged(dtype, shape[2:], b.random.choice((1, 1, 2)))
    array = b.array(shape, dtype)
    return Value(b.fed(array), array)


def add_function(b: Builder) -> None:
    """The function runs on arrays first. In the graph it must give the same, unless it lacks a rank."""
    x = _subject(b)
    make = b.random.choice(_CALLS)
    function, others = make(b, x)
    try:
        expected = function(x.real, *(y.real if isinstance(y, Value) else y for y in others))
    except (OpError, IndexError):  # NumPy indexes an array itself.
        return
    inputs = [x.symbolic, *(y.symbolic if isinstance(y, Value) else b.operand(y) for y in others)]
    tensors = [leaf for leaf in leaves_of(inputs) if isinstance(leaf, Tensor)]
    what = make.__name__.strip("_").replace("_", " ")
    try:
        with b.graph:
            result = function(*inputs)
        b.add_result(result)
    except (OpError, Refused) as error:
        if any(tensor.ndim is None for tensor in tensors):
            raise Refused from error
        b.results = b.results if isinstance(error, Refused) else [tensor.op for tensor in tensors]
        problem = f"{describe_error(error.__cause__ or error)}, though the same call runs on arrays"
        raise Fault(f"a call to {what} fails in a graph", problem) from error
    found = [b.interpreter.values[x] if isinstance(x, Tensor) else x for x in leaves_of(result)]
    if len(found) == len(leaves_of(expected)):  # Otherwise a dim that is uniform on arrays is ragged in the graph.
        operands = [b.interpreter.values[tensor] for tensor in tensors]
        for a, e in zip(found, leaves_of(expected), strict=True):
            if mismatch := difference("the result", np.asarray(a), np.asarray(e), operands):
                raise Fault(f"a call to {what} differs in a graph", f"{mismatch} as on arrays")


def add_gradient(b: Builder) -> None:
    """Wherever the graph runs, a gradient that can be built has the shape of its input."""
    y = b.pick(lambda x: x.dtype.kind == "f")
    nodes = ancestors([leaves_of(y.symbolic)[0].op]) if y else []
    xs = [t for node in nodes[:-1] for t in node.flat_outputs if t.dtype is not None and t.dtype.kind == "f"]
    if y is None or not xs:
        return
    xs, flat = b.random.sample(xs, min(len(xs), 2)), leaves_of(y.real)[0]
    seed = b.operand(b.array(flat.shape, flat.dtype)) if b.chance(0.5) else None
    try:
        with b.graph:
            grads = [g if g is None else convert_to_tensor(g) for g in gradients([y.symbolic], xs, [seed])]
    except (OpError, NotImplementedError) as error:
        lacks_rank = any(tensor.ndim is None for node in nodes for tensor in node.flat_outputs)
        if not isinstance(error, KernelError) and (lacks_rank or not isinstance(error, OpError) or _is_declined(error)):
            raise Refused from error
        b.results = nodes[-1:]
        raise Fault("a gradient cannot be built", describe_error(error)) from error
    for x, grad in zip(xs, grads, strict=True):
        if grad is not None:
            try:
                b.add_result(grad)
            except Refused as refusal:
                if not isinstance(refusal.__cause__, ShapeError | OutOfRangeError):
                    raise  # It may refuse data, such as a singular matrix.
                raise Fault("a gradient fails", describe_error(refusal.__cause__)) from refusal
            if (found := b.interpreter.values[grad].shape) != (wanted := b.interpreter.values[x].shape):
                raise Fault("a gradient has the wrong shape", f"{grad.name} is {found}, but {x.name} is {wanted}")


def _is_declined(error: OpError) -> bool:
    return isinstance(error, NotFoundError) or (isinstance(error, DTypeError) and "complex" in error.message)
