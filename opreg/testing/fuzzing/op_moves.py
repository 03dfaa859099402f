"""Adds one registered op to a graph: a sample is mutated, fitted to tensors that the graph has, and tried."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np

from opreg.errors import OpError
from opreg.graph import Tensor, convert_to_tensor
from opreg.schema.arrays import Array
from opreg.schema.dtypes import spec_name
from opreg.testing import variants
from opreg.testing.cases import Case
from opreg.testing.faults import Fault, describe_error
from opreg.testing.fuzzing.builder import SIZES, Builder, Value
from opreg.testing.fuzzing.interpreter import Refused, TooLarge, run_case

_DTYPES = [np.dtype(code) for code in ("f4", "f4", "f8", "f2", "i4", "i4", "i8", "i8", "u1", "i2", "?", "c8", "O")]
_TRIES = 4
_MAX_SMALL = 8  # Elements of an integer input that may hold sizes or axes.


def _is_small_integer(x: Array) -> bool:
    return x.dtype.kind == "i" and 0 < x.size <= _MAX_SMALL


def _replaced(case: Case, position: int, array: Array) -> Case:
    return case.with_arrays([array if i == position else x for i, x in enumerate(case.arrays)])


def _resized(b: Builder, case: Case, axes: variants.Axes, size: int) -> Case:
    return case.with_arrays(b.random.choice(list(variants.resized_arrays(case.arrays, axes, size)) or [case.arrays]))


def _other_attr(b: Builder, case: Case) -> Case:
    attrs = [attr for attr in case.op_def.attrs if attr.name not in case.op_def.inferred_attrs]
    if not attrs:
        return case
    attr = b.random.choice(attrs)
    choices: dict[str, Any] = {
        "bool": (False, True),
        "int": (-2, -1, 0, 0, 1, 1, 2, 3, 4, 5),
        "string": attr.allowed,
        "type": [dtype for dtype in _DTYPES if attr.allowed is None or spec_name(dtype) in attr.allowed],
    }
    return variants.with_attr(case, attr.name, b.random.choice(choices[attr.kind])) if choices.get(attr.kind) else case


def _mutated(b: Builder, case: Case) -> Case:
    pick = b.random.choice
    if b.chance(0.4):
        case = _other_attr(b, case)
    if b.chance(0.3) and (names := [arg.type_attr for arg in case.args if arg.type_attr]):
        with suppress(OpError):
            case = variants.retyped(case, pick(names), pick(_DTYPES))
    if b.chance(0.1):
        case = pick(list(variants.rank_variants(case)))
    if b.chance(0.4) and (groups := variants.axis_groups(case)):
        case = _resized(b, case, pick(groups)[0], pick(SIZES))
    if b.chance(0.3) and (small := [i for i, x in enumerate(case.arrays) if _is_small_integer(x)]):
        array = case.arrays[position := pick(small)].copy()
        array.flat[b.random.randrange(array.size)] = b.random.randint(-3, 5)
        case = _replaced(case, position, array)
    if b.chance(0.05) and (floats := [i for i, x in enumerate(case.arrays) if x.dtype.kind == "f" and x.size]):
        array = case.arrays[position := pick(floats)].copy()
        array.flat[b.random.randrange(array.size)] = pick((0.0, 1.0, np.inf, -np.inf, np.nan))
        case = _replaced(case, position, array)
    return case


def _fitted(b: Builder, case: Case, position: int, array: Array) -> Case:
    """With `array` as an input. The others follow its dtype and its sizes, as far as they matched the old one's."""
    old = case.arrays[position]
    if old.dtype != array.dtype:
        case = variants.retyped(case, case.args[position].type_attr or "", array.dtype)
    if old.ndim != array.ndim:
        arrays = [b.array(array.shape, x.dtype) if x.shape == old.shape and x.ndim else x for x in case.arrays]
        case = case.with_arrays(arrays) if b.chance(0.7) else case
    else:
        shapes = [x.shape for x in case.arrays]
        for before, after in dict(zip(old.shape, array.shape, strict=True)).items():
            if before != after:
                axes = [(i, axis) for i, shape in enumerate(shapes) for axis, n in enumerate(shape) if n == before]
                case = _resized(b, case, axes, after)
    return _replaced(case, position, array)


def _wired(b: Builder, case: Case, reads_pool: bool) -> tuple[Case, dict[int, Value]]:
    """With some inputs taken from the graph."""
    chosen: dict[int, Value] = {}
    if not case.arrays or not reads_pool:
        return case, chosen
    position = b.random.choice((0, b.random.randrange(len(case.arrays))))
    old, attr = case.arrays[position], case.op_def.attr_defs.get(case.args[position].type_attr or "")
    is_strict = b.chance(0.5)

    def fits(x: Any) -> bool:
        if not isinstance(x, np.ndarray) or (is_strict and (x.ndim != old.ndim or x.dtype.kind != old.dtype.kind)):
            return False
        return x.dtype == old.dtype or (
            attr is not None and spec_name(x.dtype) in (attr.allowed or [spec_name(x.dtype)])
        )

    if anchor := b.pick(fits):
        case, chosen[position] = _fitted(b, case, position, anchor.real), anchor
    for position, array in enumerate(case.arrays):
        if position not in chosen and b.chance(0.4):
            like = array.dtype, array.shape
            if twin := b.pick(lambda x, like=like: isinstance(x, np.ndarray) and (x.dtype, x.shape) == like):  # type: ignore[misc]
                case, chosen[position] = _replaced(case, position, twin.real), twin
    return case, chosen


def _from_dims(b: Builder, array: Array) -> Tensor:
    """A tensor that computes its elements from symbolic dims, where the graph has dims of those sizes."""
    items = np.empty(array.size, object)
    for i, number in enumerate(array.ravel().tolist()):
        ways = [dim + (number - size) for dim, size in b.sizes.items() if abs(number - size) <= b.chance(0.2)]
        items[i] = b.random.choice(ways) if ways and b.chance(0.8) else number
    with b.graph:
        return convert_to_tensor(items.reshape(array.shape).tolist(), array.dtype)


def _operand(b: Builder, array: Array, decides_shapes: bool) -> Tensor:
    if _is_small_integer(array) and array.itemsize >= 4 and b.chance(0.3 if decides_shapes else 0.1):
        return _from_dims(b, array)
    return b.operand(array, 0.75 if decides_shapes else 0.3)


def add_op(b: Builder, sample: Case) -> None:
    """The last try takes the sample as it is."""
    for tries_left in reversed(range(_TRIES)):
        try:
            case, chosen = _wired(b, _mutated(b, sample) if tries_left and b.chance(0.7) else sample, tries_left > 0)
            run_case(case)
        except (OpError, Refused, TooLarge):
            continue
        except Fault:
            pass  # It will be met again, as a node.
        break
    else:
        return
    try:
        decides = case.decides_shapes
    except Exception:
        decides = [False] * len(case.arrays)
    inputs = [chosen[i].symbolic if i in chosen else _operand(b, x, decides[i]) for i, x in enumerate(case.arrays)]
    try:
        node = b.graph.add_node(case.op_def, case.nest(inputs), case.attrs)
    except Exception as error:
        b.results = list(dict.fromkeys(tensor.op for tensor in inputs))
        names = ", ".join(f"{tensor.name}: {tensor.spec}" for tensor in inputs)
        problem = f"adding it for ({names}) raises {describe_error(error)}, though {case} runs"
        raise Fault(f"the graph refuses {case.op_def.name}", problem) from error
    b.add_result(node)
