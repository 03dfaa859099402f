"""What the forms share: sizes, scatters, branches and loops. Sizes and positions are int64."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import NotKnownError
from opreg.graph import Tensor, TensorLike, convert_to_tensor
from opreg.ops.array_tools import as_int64
from opreg.ops.export.calling import converted, onnx, onnx_outputs
from opreg.ops.onnx.common import BOOL, INT64, dtype_of, widened, zero_of
from opreg.schema.dtypes import STRING
from opreg.shapes import Shape, TensorSpec
from opreg.transforms import known_value, trace_body

Int: TypeAlias = int | Tensor  # A number, or a scalar that only a run will tell.
END = int(np.iinfo(np.int64).max)


def rank(x: Tensor) -> int:
    if x.ndim is None:
        raise NotKnownError(f"the rank of {x.name!r} must be known; declare it with set_shape")
    return x.ndim


def is_float(x: Tensor) -> bool:
    return "float" in dtype_of(x).name


def constant_axis(axis: Tensor, count: int) -> int:
    """One of `count` axes, counted from the front."""
    return int(known_value(axis).item()) % count


def shape(x: Tensor, start: int = 0, end: int | None = None) -> Tensor:
    """The sizes from axis `start` up to `end`."""
    return onnx("Shape", x, start=start, end=end)


def size(x: Tensor, axis: int = 0) -> Int:
    dim = None if x.ndim is None else x.shape[axis]
    return dim if isinstance(dim, int) else onnx("Gather", shape(x), np.int64(axis))


def fixed_size(x: Tensor, axis: int) -> int:
    """A size that a form needs as a number. That of a traced function's argument is then fixed in the model."""
    try:
        return int(x.shape[axis % rank(x)])
    except NotKnownError:
        raise NotKnownError(f"axis {axis} of {x.name!r} must have a fixed size, but its shape is {x.shape}") from None


def count(x: Tensor) -> Tensor:
    return onnx("Size", x)


def product(sizes: Tensor) -> Tensor:
    """The product of a vector, which may be empty."""
    return onnx("ReduceProd", vector(sizes, 1), keepdims=0)


def elements(x: Tensor) -> list[Int]:
    """Those of an integer tensor of known size."""
    total = math.prod(fixed_size(x, axis) for axis in range(rank(x)))
    known = [None] * total if x.spec.value is None else x.spec.value.ravel().tolist()
    items = flat(as_int64(x))
    return [item if isinstance(item, int) else onnx("Gather", items, np.int64(i)) for i, item in enumerate(known)]


def vector(*pieces: Int | Sequence[int]) -> Tensor:
    """Joins numbers, scalars and vectors."""
    parts = [flat(as_int64(x)) if isinstance(x, Tensor) else np.array(x, INT64).reshape(-1) for x in pieces]
    if not any(isinstance(part, Tensor) for part in parts):
        return convert_to_tensor(np.concatenate([np.zeros(0, INT64), *parts]))
    return onnx("Concat", parts, axis=0) if len(parts) > 1 else convert_to_tensor(parts[0])


def flat(x: Tensor) -> Tensor:
    if x.ndim in (0, 1):
        return x if x.ndim else expand_dims(x, 0)
    return reshaped(x, count(x))


def reshaped(x: Tensor, *sizes: Int | Sequence[int]) -> Tensor:
    """None of the sizes is -1."""
    return onnx("Reshape", x, vector(*sizes), allowzero=1)


def aligned_shapes(a: Tensor, b: Tensor) -> list[Tensor]:
    """Two shapes, with ones in front of the shorter."""
    length = raw.Maximum(count(a), count(b))
    return [vector(filled(1, length - count(sizes)), sizes) for sizes in (a, b)]


def expand_dims(x: Tensor, *axes: int) -> Tensor:
    return onnx("Unsqueeze", x, axes) if axes else x


def with_trailing_axes(x: Tensor, like: Tensor) -> Tensor:
    """`x`, whose axes are the first ones of `like`, shaped to broadcast against it."""
    return expand_dims(x, *range(rank(x), rank(like)))


def filled(value: TensorLike, *sizes: Int | Sequence[int]) -> Tensor:
    return onnx("Expand", convert_to_tensor(value, dtype_hint=INT64), vector(*sizes))


def zeros(like: Tensor, *sizes: Int | Sequence[int]) -> Tensor:
    return filled(zero_of(like), *sizes)


def arange(limit: Int, start: Int = 0) -> Tensor:
    return onnx("Range", as_int64(start), as_int64(limit), np.int64(1))


def cut(x: Tensor, start: Int, end: Int = END, axis: int = 0) -> Tensor:
    return onnx("Slice", x, vector(start), vector(end), vector(axis))


def take(x: Tensor, indices: Int, axis: int = 0) -> Tensor:
    if x.dtype == STRING and x.ndim != 1:  # Of a slice of several strings, ONNX Runtime copies only the first.
        return take(flat(x), take(reshaped(arange(count(x)), shape(x)), indices, axis))
    return onnx("Gather", x, as_int64(indices), axis=axis)


def concat(*tensors: Tensor, axis: int = 0) -> Tensor:
    return onnx("Concat", list(tensors), axis=axis)


def where(condition: Tensor, then: TensorLike, otherwise: TensorLike) -> Tensor:
    return onnx("Where", condition, then, otherwise)


def true_positions(mask: Tensor) -> Tensor:
    """Those of a vector."""
    return take(onnx("NonZero", mask), 0)


def as_rows(x: Tensor, leading: int) -> Tensor:
    """`x` with its `leading` axes as one."""
    return x if leading == 1 else reshaped(x, product(shape(x, 0, leading)), shape(x, leading))


def scatter(base: Tensor, ids: Tensor, rows: Tensor, reduction: str = "add") -> Tensor:
    """Folds each of `rows` into the row of `base` that `ids` names. With the reduction "none", no id may repeat.

    ONNX Runtime's ScatterND would be shorter, but its threads race where an id repeats.
    """
    dtype, matrix, updates = dtype_of(base), base, rows
    if reduction != "none":
        matrix, updates = widened(matrix), widened(updates)
    if base.ndim == 1:
        return converted(onnx("ScatterElements", matrix, as_int64(ids), updates, reduction=reduction), dtype)
    matrix, updates = onnx("Flatten", matrix), onnx("Flatten", updates)
    places = onnx("Expand", expand_dims(as_int64(ids), 1), shape(updates))
    return reshaped(
        converted(onnx("ScatterElements", matrix, places, updates, reduction=reduction), dtype), shape(base)
    )


def overwrite(base: Tensor, ids: Tensor, rows: Tensor) -> Tensor:
    """`base` with `rows` in the places `ids`. Of two writes to one place the last wins, which ONNX leaves open."""
    length = size(base)
    sources = scatter(arange(length), ids, arange(length + size(rows), length), "max")
    return take(concat(base, rows), sources)


def row_ids(splits: Tensor, values: Tensor | None = None) -> Tensor:
    """For each value of a ragged level, its row. Given the `values`, shape inference can tell how many there are."""
    total, limits = take(splits, -1) if values is None else size(values), cut(splits, 1)
    ends_here = scatter(filled(0, total + 1), limits, filled(1, shape(limits)))
    return cut(onnx("CumSum", ends_here, 0), 0, -1)


def splits_of(lengths: Tensor) -> Tensor:
    return onnx("CumSum", vector(0, lengths), 0)


def branch(condition: Tensor, then: Callable[[], Tensor], otherwise: Callable[[], Tensor]) -> Tensor:
    first, second = trace_body(lambda: [then()]), trace_body(lambda: [otherwise()])
    return onnx("If", condition, then_branch=first, else_branch=second, num_outputs=1)


def loop(
    limit: Int | None,
    starts: Tensor | bool,
    state: Sequence[Tensor],
    step: Callable[..., Sequence[TensorLike]],
    keeps_ranks: bool = True,
) -> list[Tensor]:
    """ONNX's Loop. `step` goes from the round's number and the state to whether to go on, the state, and results."""
    specs = [TensorSpec(Shape.unknown(x.ndim if keeps_ranks else None), x.dtype) for x in state]
    body = trace_body(
        lambda number, _, *current: step(number, *current), [TensorSpec([], INT64), TensorSpec([], BOOL), *specs]
    )
    most = None if limit is None else as_int64(limit)
    return onnx_outputs("Loop", most, starts, list(state), body=body, num_outputs=len(body.outputs) - 1)


def running(
    combine: Callable[[list[Tensor], list[Tensor]], Sequence[Tensor]], tensors: Sequence[Tensor], reach: Int
) -> list[Tensor]:
    """The running totals along the first axis, over at least `reach` elements, in `log(reach)` rounds.

    `combine` joins the totals of an earlier stretch and of the one that follows it.
    """

    def double(_: Tensor, covered: Tensor, *totals: Tensor) -> list[Tensor]:
        joined = combine([cut(x, 0, -covered) for x in totals], [cut(x, covered) for x in totals])
        longer = [concat(cut(x, 0, covered), tail) for x, tail in zip(totals, joined, strict=True)]
        return [2 * covered < reach, 2 * covered, *longer]

    one = as_int64(1)
    return loop(None, raw.Less(one, reach), [one, *tensors], double)[1:]
