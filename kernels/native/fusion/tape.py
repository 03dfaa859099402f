"""`Tape`: consecutive stages, as one step of a plan."""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping, Sequence
from typing import NoReturn

import numpy as np

from opreg.errors import KernelError, OutOfRangeError, ResourceExhaustedError
from opreg.graph import Node
from opreg.kernels.common import element_name
from opreg.kernels.native import _native, settings
from opreg.kernels.native.fusion.programs import TYPES, Program, Table
from opreg.kernels.native.fusion.views import Buffer, count_of, times
from opreg.limits import MAX_CACHE_ENTRIES
from opreg.passes.fuse import FusedPart
from opreg.schema.arrays import Array
from opreg.schema.dtypes import dtype_name
from opreg.shapes import Dim, DimLike, evaluate
from opreg.shapes.atoms import Symbol

_Bound = Callable[..., list[Array] | tuple[int, ...] | None]
_LARGEST_BUFFER = 1 << 46


class Tape:
    """Called with the values of `symbols`, and with the arrays of `inputs`. Gives a list of those of `outputs`."""

    def __init__(self, programs: Sequence[Program], read_later: Container[Buffer]) -> None:
        self._programs, self._engine = programs, settings.get_instruction_set()
        written = dict.fromkeys(buffer for program in programs for buffer in program.writes())
        read = dict.fromkeys(buffer for program in programs for buffer in program.reads() if buffer not in written)
        self.inputs = [buffer for buffer in read if buffer.array is None]
        self.outputs = [buffer for buffer in written if buffer in read_later]
        constants = [buffer for buffer in read if buffer.array is not None]
        temporaries = [buffer for buffer in written if buffer not in read_later]
        self._constants = tuple([buffer.array for buffer in constants if buffer.array is not None])
        slots = {buffer: slot for slot, buffer in enumerate([*self.inputs, *constants, *self.outputs, *temporaries])}

        table: Table = []
        for buffer in self.inputs + self.outputs:
            table += [TYPES[dtype_name(buffer.dtype)], len(buffer.dims), *buffer.dims]
        table += [len(temporaries), len(programs)]
        table += map(_bytes_of, temporaries)
        for program in programs:
            table += program.table(slots.__getitem__)
        dims: dict[Dim, int] = {}
        self._symbolic = np.array([i for i, item in enumerate(table) if type(item) is Dim], np.intp)
        self._which = np.array([dims.setdefault(item, len(dims)) for item in table if type(item) is Dim], np.intp)
        self._dims = list(dims)
        self._numbers = np.array([0 if type(item) is Dim else item for item in table], np.int64)
        self.symbols = sorted({symbol for dim in dims for symbol in dim.symbols}, key=lambda symbol: symbol.key)
        self._written = list(written)
        self._bound: dict[bytes, _Bound] = {}

    def __call__(self, sizes: Array, arrays: list[Array]) -> list[Array]:
        results = (self._bound.get(sizes.tobytes()) or self._bind(sizes))(*arrays)
        if type(results) is not list:
            self._fail(results, sizes)
        return results

    def _sizes(self, sizes: Array) -> Mapping[Symbol, int]:
        return dict(zip(self.symbols, sizes.tolist(), strict=True))

    def _bind(self, sizes: Array) -> _Bound:
        """Checks the stages and places their buffers, once for each distinct sizes."""
        values, table = self._sizes(sizes), self._numbers.copy()
        numbers = [evaluate(dim, values) for dim in self._dims]
        bound = None
        if max(map(abs, numbers), default=0) <= _LARGEST_BUFFER:
            table[self._symbolic] = np.array(numbers, np.int64)[self._which]
            bound = _native.bind_tape(self._engine, table, self._constants, len(self.inputs), len(self.outputs))
        if bound is None:
            if sum(evaluate(count_of(buffer.dims), values) for buffer in self._written) * 8 > _LARGEST_BUFFER:
                self._fail(None, sizes)
            raise KernelError(
                "the engine refuses these fused steps; `opreg.use_kernels(label='reference')` avoids them"
            )
        if len(self._bound) >= MAX_CACHE_ENTRIES:
            self._bound.clear()
        self._bound[sizes.tobytes()] = bound
        return bound

    def _fail(self, report: object, sizes: Array) -> NoReturn:
        if not isinstance(report, tuple):
            largest = max(self._written, key=lambda buffer: evaluate(count_of(buffer.dims), self._sizes(sizes)))
            shape = [evaluate(dim, self._sizes(sizes)) for dim in largest.dims]
            raise ResourceExhaustedError(f"there is no memory for results such as one of the shape {shape}")
        stage, nth, row, index, limit = report
        lookup = [value.lookup for value in self._programs[stage].ops if value.lookup is not None][nth]
        shape = [evaluate(dim, self._sizes(sizes)) for dim in lookup.dims]
        where = element_name(lookup.name, tuple(map(int, np.unravel_index(row, shape))))
        raise lookup.node.locate(OutOfRangeError(f"{where} = {index} is not in [0, {limit})"))

    def parts(self) -> list[FusedPart]:
        return [FusedPart(_nodes_of(program), _describe(program)) for program in self._programs]

    def timed(self, sizes: Array, arrays: list[Array]) -> tuple[list[Array], list[tuple[float, int]]]:
        seconds = np.zeros(len(self._programs))
        results = (self._bound.get(sizes.tobytes()) or self._bind(sizes))(*arrays, seconds)
        if type(results) is not list:
            self._fail(results, sizes)
        values = self._sizes(sizes)
        written = [sum(evaluate(_bytes_of(buffer), values) for buffer in {*p.writes()}) for p in self._programs]
        return results, list(zip(seconds.tolist(), written, strict=True))


def _bytes_of(buffer: Buffer) -> DimLike:
    return times(count_of(buffer.dims), buffer.dtype.itemsize)


def _nodes_of(program: Program) -> list[Node]:
    return list(dict.fromkeys(program.stage.nodes))


def _describe(program: Program) -> str:
    stage, product = program.stage, program.stage.product
    text = f"[{stage.rows},{stage.width}]"
    if product is not None:
        text += f", depth {count_of([dim for dim, _ in product.depth])}"
        text += "" if product.format == "strided" else ", weights packed"
        text += ", on each tile of the one before" if product.left is None else ""
    return text
