"""Functions that NumPy lacks, for calls outside a plan: each is a tape of one stage."""

from __future__ import annotations

import numpy as np

from opreg.kernels.native import settings
from opreg.kernels.native.common import defer, native
from opreg.kernels.native.fusion.programs import Program
from opreg.kernels.native.fusion.stages import Stage
from opreg.kernels.native.fusion.tape import Tape
from opreg.kernels.native.fusion.views import Access, Buffer
from opreg.registry.store import Cache
from opreg.schema.arrays import Array
from opreg.shapes import Dim

_tapes: Cache[Tape] = Cache()


def _tape_for(code: str) -> Tape:
    size = Dim.symbol("size")
    source, target = (Buffer(np.dtype(np.float32), (size,)) for _ in range(2))
    stage = Stage(1, size)
    stage.add("load", accesses=(Access(source, 0, 1, ()),))(code).stores.append(Access(target, 0, 1, ()))
    return Tape([Program(stage, {target}, is_followed=False)], {target})


def _register(op: str, code: str) -> None:
    def function(x: Array) -> Array:
        if not settings.get_instruction_set():
            result: Array = defer(op, x)
            return result
        tape = _tapes.get(code) or _tapes.put(code, _tape_for(code))
        return tape(np.array([x.size], np.int64), [x.ravel()])[0].reshape(x.shape)

    function.__name__ = code
    native(op, types={"T": "float32"})(function)


_register("Erf", "erf")
_register("Erfc", "erfc")
