"""Cases near a sample: other sizes, values, dtypes, attrs and ranks. The op may refuse any of them."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import Any

import numpy as np

from opreg.errors import OpError
from opreg.registry.kernels import list_kernels
from opreg.schema.arrays import Array
from opreg.schema.dtypes import DType, as_dtype, spec_name
from opreg.testing.cases import Case

Axes = Collection[tuple[int, int]]  # Of (array, axis).

_FLOATS: list[DType] = [np.dtype("float64"), np.dtype("float32")]
_ONE_OF_EACH_KIND: list[DType] = [
    np.dtype(name) for name in ("float16", "int32", "int64", "uint8", "bool", "complex64", "O")
]
_MAX_HAND_PICKED = 8  # A longer list of dtypes is a class, such as `numbertype`.
_ODD_SIZE = 17  # Past a block of 8 or 16, with a remainder.
_LONG_SIZE = 259  # Past a block of 128 or 256, and past what a byte can count.
_MAX_GROWN = 20_000


@lru_cache(256)
def _noise(shape: tuple[int, ...]) -> Array:
    """The same numbers in [0, 1) every time, so that a failing case can be found again."""
    return np.asarray(np.random.default_rng(shape).random(shape))


def resize_axis(array: Array, axis: int, size: int) -> Array:
    """Cuts or extends an axis. New floats lie among the old ones, and other new elements repeat old ones."""
    old, shape = array.shape[axis], (*array.shape[:axis], size, *array.shape[axis + 1 :])
    if old == 0:
        return np.full(shape, b"" if array.dtype.hasobject else array.dtype.kind in "fc", array.dtype)
    result: Array = np.take(array, np.arange(size) % old, axis)
    if size > old and array.dtype.kind == "f" and array.size and np.isfinite(array).all():
        new = result[(slice(None),) * axis + (slice(old, None),)]
        share = _noise(new.shape)
        new[...] = (share * float(array.min()) + (1 - share) * float(array.max())).round(3)
    return result


def resized_arrays(arrays: Sequence[Array], axes: Axes, size: int) -> Iterator[list[Array]]:
    """With `axes` resized; then also with the integers adjusted, as sizes, splits or indices would need."""
    old, arrays = max(arrays[position].shape[axis] for position, axis in axes), list(arrays)
    most = max(_MAX_GROWN, 2 * sum(x.size for x in arrays))
    for position, axis in axes:
        arrays[position] = resize_axis(arrays[position], axis, size)
    if sum(x.size for x in arrays) > most:
        return
    yield arrays
    if any(x.dtype.kind in "iu" for x in arrays):
        for adjust in (
            lambda x: np.where(x == old, size, x),
            lambda x: np.where(x <= old, np.minimum(x, size), x),
            lambda x: np.where(x < old, np.minimum(x, max(size - 1, 0)), x),
            lambda x: np.where(x == old, size, np.minimum(x, max(size - 1, 0))),
        ):
            with suppress(OverflowError):
                yield [np.asarray(adjust(x), x.dtype) if x.dtype.kind in "iu" else x for x in arrays]


def resized(case: Case, axes: Axes, size: int) -> Iterator[Case]:
    return map(case.with_arrays, resized_arrays(case.arrays, axes, size))


def axis_groups(case: Case) -> list[tuple[Axes, int]]:
    """Axes that may have to change together, with their size: all of one size, those that also align, and each."""
    groups: dict[Any, list[tuple[int, int]]] = {}
    for position, array in enumerate(case.arrays):
        for axis, size in enumerate(array.shape):
            for key in ((0, size), (1, size, axis), (2, size, array.ndim - axis), (3, size, position, axis)):
                groups.setdefault(key, []).append((position, axis))
    return list({tuple(groups[key]): key[1] for key in sorted(groups)}.items())


def size_variants(case: Case) -> Iterator[Iterable[Case]]:
    """Each item lists ways to make one change, of which the first that the op accepts is enough."""
    seen = set()
    groups = axis_groups(case)
    for axes, old in groups:
        extra = () if old in seen else (2, _ODD_SIZE)
        seen.add(old)
        for size in sorted({0, 1, old + 1, *extra} - {old}):
            yield resized(case, axes, size)
    for axes in (list(axes) for axes, _ in groups if len({position for position, _ in axes}) == len(axes) > 1):
        for one in (axes[0], axes[-1]):  # Broadcasting 1 with 0 gives 0.
            yield (empty for near in islice(resized(case, [one], 1), 1) for empty in resized(near, {*axes} - {one}, 0))
    if every := {axis for axes, _ in groups for axis in axes}:
        yield resized(case, every, 1)
        yield resized(case, every, 0)


def long_variants(case: Case) -> Iterator[Iterable[Case]]:
    """Like `size_variants`, with long axes."""
    return (resized(case, axes, _LONG_SIZE) for axes, old in axis_groups(case) if old < _LONG_SIZE)


def smaller_cases(case: Case) -> Iterator[Case]:
    for axes, old in axis_groups(case):
        for size in sorted({0, 1, 2, old // 2, old - 1}):
            if 0 <= size < old:
                yield from resized(case, axes, size)


def _on_floats(case: Case, function: Any) -> Case:
    return case.map(lambda x: function(x) if x.dtype.kind == "f" else x)


def generic_values(case: Case) -> Case:
    """Without ties and round numbers, at which wrong formulas give right answers."""

    def jitter(x: Array) -> Array:
        noise = np.random.default_rng([x.size, *x.tobytes()[:64]]).random(x.shape)
        return np.where(x == 0, 0.1 + 0.4 * noise, x * (0.6 + 0.35 * noise))

    return _on_floats(case, jitter)


def value_variants(case: Case) -> Iterator[Case]:
    """The same shapes with other data: negative, zero, reversed and repeated."""
    generic = generic_values(case)
    yield generic
    yield _on_floats(generic, lambda x: x * np.resize([-1, 1, -1], x.shape))
    yield _on_floats(case, lambda x: x * np.resize([0, 1], x.shape))
    for position, x in enumerate(case.arrays):
        if x.size > 1:
            changes = [np.flip(x), np.broadcast_to(x[:1], x.shape), np.broadcast_to(x.ravel()[-1:], x.shape)]
            changes += [np.zeros_like(x), np.ones_like(x)] if x.dtype.kind == "b" else []
            for change in changes[2:] if x.dtype.kind == "f" else changes:
                arrays = list(generic.arrays)
                arrays[position] = np.array(change, order="C")
                yield case.with_arrays(arrays)


def cast(array: Array, dtype: DType) -> Array:
    if dtype.hasobject:
        return np.array([str(item).encode()[:4] for item in array.flat], object).reshape(array.shape)
    if array.dtype.hasobject:
        array = np.arange(array.size).reshape(array.shape)
    if dtype.kind != "c":
        array = array.real
    if dtype.kind in "iu" and array.dtype.kind == "f":
        array = np.nan_to_num(array).clip(-100, 100).round()
    return np.asarray(np.abs(array) if dtype.kind == "u" else array).astype(dtype)


def retyped(case: Case, attr: str, dtype: DType) -> Case:
    arrays = [cast(x, dtype) if arg.type_attr == attr else x for arg, x in zip(case.args, case.arrays, strict=True)]
    return case.with_arrays(arrays, **({attr: dtype} if attr in case.attrs else {}))


def with_width(case: Case, itemsize: int) -> Case | None:
    """The same numbers in floats of this size, or else in integers. None if the op has no other such form."""
    kinds = "f" if any(x.dtype.kind == "f" for x in case.arrays) else "iu"
    pairs = zip(case.args, case.arrays, strict=True)
    changes = {arg.type_attr: x.dtype.kind for arg, x in pairs if x.dtype.kind in kinds and x.itemsize != itemsize}
    dtypes = {attr: np.dtype(f"{kind}{itemsize}") for attr, kind in changes.items() if attr}
    arrays = [x.astype(dtypes.get(arg.type_attr or "", x.dtype)) for arg, x in zip(case.args, case.arrays, strict=True)]
    try:
        return case.with_arrays(arrays, **{a: dtypes[a] for a in dtypes.keys() & case.attrs}) if dtypes else None
    except OpError:
        return None


def dtype_variants(case: Case) -> Iterator[tuple[Case, bool]]:
    """With whether the dtype is promised: named by the declaration or a kernel, or the sample's other float."""
    kernels = list_kernels(case.op_def.name)
    for attr in case.op_def.attrs:
        current = case.binding.attrs[attr.name]
        if attr.kind != "type" or current is None:
            continue
        promised = {dtype for k in kernels for name, dtypes in k.types if name == attr.name for dtype in dtypes}
        promised.update(_FLOATS if current.kind == "f" else ())
        for name in attr.allowed if attr.allowed and len(attr.allowed) <= _MAX_HAND_PICKED else ():
            with suppress(OpError):
                promised.add(as_dtype(name))
        for dtype in dict.fromkeys([*_FLOATS, *_ONE_OF_EACH_KIND, *sorted(promised, key=str)]):
            if dtype != current and dtype.kind != "V" and (attr.allowed is None or spec_name(dtype) in attr.allowed):
                is_inferred = attr.name in case.op_def.inferred_attrs
                other = retyped(case, attr.name, dtype) if is_inferred else with_attr(case, attr.name, dtype)
                yield other, dtype in promised


def with_attr(case: Case, name: str, value: Any) -> Case:
    return Case(case.op_def, case.inputs, case.attrs | {name: value})


def attr_variants(case: Case) -> Iterator[Case]:
    """Each flag flipped, each choice of a string, and each float moved off its default."""
    for attr in case.op_def.attrs:
        value = case.binding.attrs[attr.name]
        if attr.kind == "bool":
            yield with_attr(case, attr.name, not value)
        elif attr.kind == "string":
            yield from (with_attr(case, attr.name, other) for other in attr.allowed or () if other != value)
        elif attr.kind == "float" and attr.name not in case.attrs and value is not None:
            yield with_attr(case, attr.name, 0.75 * value or 0.25)


def rank_variants(case: Case) -> Iterator[Case]:
    """The inputs of the highest rank with one axis more, and one fewer."""
    top = max((x.ndim for x in case.arrays), default=0)
    yield case.map(lambda x: np.stack([x, x]) if x.ndim == top else x)
    if top and all(len(x) for x in case.arrays if x.ndim == top):
        yield case.map(lambda x: x[0, ...] if x.ndim == top else x)
