"""Soundness by erasure: whatever inference is not told, its answer must admit the real result. And its precision."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from opreg.registry.binding import flatten_args
from opreg.shapes.dim import Dim, DimLike, symbols_of
from opreg.shapes.shape import Shape
from opreg.shapes.spec import TensorSpec
from opreg.shapes.symbols import SymbolTable
from opreg.testing import fixes
from opreg.testing.cases import Case
from opreg.testing.faults import Fault, describe_error
from opreg.testing.kernel_checks import Result
from opreg.testing.witness import Contradiction, Witness

_MAX_SYMBOLIC_VALUE = 8


class Erasure(NamedTuple):
    """What inference is not told. An array that loses a dim or its rank also loses its value."""

    axes: Collection[tuple[int, int]] = ()
    ranks: Collection[int] = ()
    values: Collection[int] = ()
    symbolic_values: Collection[int] = ()
    naming: str = "axis"  # One symbol per "axis", one per distinct "size", or "none" but `?`.


def erase(case: Case, erasure: Erasure) -> list[TensorSpec]:
    specs = []
    for position, array in enumerate(case.arrays):
        stem = case.names[position].replace("[", "").replace("]", "_")
        dims: list[DimLike | None] = list(array.shape)
        is_erased = position in erasure.values or position in erasure.ranks
        for axis in range(array.ndim):
            if (position, axis) in erasure.axes:
                name = {"axis": f"{stem}{axis}", "size": f"n{array.shape[axis]}"}.get(erasure.naming)
                dims[axis], is_erased = Dim.symbol(name) if name else None, True
        shape = Shape(None if position in erasure.ranks else dims)
        if erasure.naming == "none":
            shape = SymbolTable().declare_input(shape, stem)
        value = None if is_erased else array
        if position in erasure.symbolic_values:
            items = [Dim.symbol(f"{stem}_at{i}") if x >= 0 else int(x) for i, x in enumerate(array.flat)]
            value = np.empty(array.size, object)
            value[:] = items
            value = value.reshape(array.shape)
        specs.append(TensorSpec.of(shape, array.dtype, value))
    return specs


def _axes(case: Case, positions: Collection[int]) -> list[tuple[int, int]]:
    return [(position, axis) for position in positions for axis in range(case.arrays[position].ndim)]


def _data(case: Case) -> list[int]:
    return [position for position, decides in enumerate(case.decides_shapes) if not decides]


def erasures(case: Case, is_thorough: bool) -> Iterator[Erasure]:
    """From the mildest on, so that the first to fail says most."""
    every, data = range(len(case.arrays)), _data(case)
    sizes = [
        position
        for position, x in enumerate(case.arrays)
        if x.dtype.kind == "i" and x.itemsize >= 4 and 0 < x.size <= _MAX_SYMBOLIC_VALUE and x.max() >= 0
    ]
    yield Erasure()
    for position, axis in _axes(case, every):
        if is_thorough or case.arrays[position].shape[axis] <= 1:
            yield Erasure(axes=[(position, axis)])
    for position in every if is_thorough else ():
        yield Erasure(values=[position])
        yield Erasure(axes=_axes(case, [position]))
        yield Erasure(ranks=[position])
        if position in sizes:
            yield Erasure(symbolic_values=[position])
    yield Erasure(axes=_axes(case, data), values=data)
    if sizes:
        yield Erasure(axes=_axes(case, [p for p in data if p not in sizes]), symbolic_values=sizes)
    if len(data) < len(every):
        yield Erasure(axes=_axes(case, data), values=every)
    yield Erasure(ranks=data)
    if is_thorough:
        yield Erasure(values=every)
        yield from (Erasure(axes=_axes(case, data), naming=naming) for naming in ("size", "none"))
        yield Erasure(axes=_axes(case, every), values=every)
        yield Erasure(ranks=every)


def _describe(case: Case, specs: Sequence[TensorSpec]) -> str:
    def show(spec: TensorSpec) -> str:
        return str(spec) if spec.value is None or spec.is_constant else f"{spec} = {spec.value.tolist()}"

    return ", ".join(f"{name}: {show(spec)}" for name, spec in zip(case.names, specs, strict=True)) or "no inputs"


def _pairs(specs: Sequence[Any], result: Result) -> Iterator[tuple[str, TensorSpec, Any]]:
    present = [spec for spec, output in zip(specs, result.outputs, strict=True) if output is not None]
    if len(flatten_args(present)) != len(result.arrays):
        raise Contradiction("an output is inferred to be absent, but the kernel gives it")
    return zip(result.names, flatten_args(present), result.arrays, strict=True)


def check_shapes(case: Case, result: Result, is_thorough: bool) -> int:
    """Gives the number of erasures that it tried."""
    chosen = list(erasures(case, is_thorough))
    for erasure in chosen:
        specs = erase(case, erasure)
        try:
            outputs, c = case.infer(specs)
        except Exception as error:
            problem = f"the shape function raises {describe_error(error)} for {_describe(case, specs)}"
            raise Fault("refuses", f"{problem}, though such inputs run", fixes.SOUNDNESS) from error
        try:
            witness = Witness()
            for name, spec, array in zip(case.names, specs, case.arrays, strict=True):
                witness.see(name, spec, array)
            for name, spec, array in _pairs(outputs, result):
                witness.see(name, spec, array, case.arrays)
            witness.finish(c.requirements)
        except Contradiction as error:
            problem = f"the shape function is unsound for {_describe(case, specs)}: {error}"
            raise Fault("unsound", problem, fixes.SOUNDNESS) from None
    return len(chosen)


def find_imprecision(case: Case, result: Result, others: Sequence[tuple[Case, Result]]) -> list[str]:
    """The output dims that inference leaves unknown, though they never changed unless an input's shape did."""
    specs = erase(case, Erasure(axes=_axes(case, _data(case)), values=_data(case)))
    known = {symbol for spec in specs for symbol in spec.shape.symbols}
    runs = [(c, r) for c, r in others if r.names == result.names and _ranks(c, r) == _ranks(case, result)]
    found = []
    for output, (name, spec, array) in enumerate(_pairs(case.infer(specs)[0], result)):
        if spec.shape.dims is None and array.ndim == 0:
            found.append(f"the rank of {name}")
        for axis in range(array.ndim):
            if spec.shape.dims is not None and symbols_of(spec.shape[axis]) <= known:
                continue
            sizes = [(c, r.arrays[output].shape[axis]) for c, r in runs]
            if len({(_shapes(c), size) for c, size in sizes}) == len({_shapes(c) for c, _ in sizes}):
                twins = [
                    f", which appears to be {case.names[p]}.shape[{a}]"
                    for p, a in _axes(case, range(len(case.arrays)))
                    if all(c.arrays[p].shape[a] == size for c, size in sizes)
                ]
                found.append(f"{name}.shape[{axis}]{twins[0] if twins else ''}")
    return found


def _shapes(case: Case) -> Any:
    """All that the shape function is told."""
    pairs = zip(case.arrays, case.decides_shapes, strict=True)
    return tuple((x.shape, decides and x.tobytes()) for x, decides in pairs)


def _ranks(case: Case, result: Result) -> list[int]:
    return [x.ndim for x in case.arrays + result.arrays]
