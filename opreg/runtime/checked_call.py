"""A kernel behind its shape function, which runs once per distinct input shapes rather than once per call."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from opreg.errors import KernelError
from opreg.limits import MAX_CACHE_ENTRIES, MAX_VALUE_SIZE
from opreg.registry.binding import Binding, flatten_args, map_args
from opreg.registry.inference import infer
from opreg.registry.kernels import Kernel
from opreg.schema.arrays import Array, as_array, box
from opreg.schema.dtypes import dtype_name
from opreg.schema.op_def import OpDef
from opreg.shapes.context import InferenceContext
from opreg.shapes.shape import Shape
from opreg.shapes.spec import TensorSpec
from opreg.shapes.symbols import SymbolTable

ndarray = np.ndarray


def _shapes(arg: list[Any] | None) -> Hashable:
    return None if arg is None else tuple([x if x is None else x.shape for x in arg])


class CheckedCall:
    """Takes one argument per declared input, and gives the output, or a tuple with one entry per declared output.

    What a `checked` kernel returns is held to the inferred specs; the others are held to them by `check_op`.
    """

    def __init__(self, op_def: OpDef, binding: Binding, kernel: Kernel, function: Callable[..., Any]) -> None:
        self.op_def, self.binding, self.kernel, self.function = op_def, binding, kernel, function
        self.is_trusted = not kernel.checked
        self.is_single = len(op_def.outputs) == 1 and not (op_def.outputs[0].is_list or op_def.outputs[0].is_optional)
        # The inputs whose values the shape function has asked for, and the specs for each key seen.
        self._state: tuple[tuple[int, ...], dict[Hashable, list[Any]]] = (), {}

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        reads, seen = self._state
        parts = [x.shape if type(x) is ndarray else _shapes(x) for x in args]
        for position in reads:
            x = args[position]
            is_small = type(x) is ndarray and x.size <= MAX_VALUE_SIZE and not x.dtype.hasobject
            parts.append(x.tobytes() if is_small else _contents(x))
        specs = seen.get(key := tuple(parts))
        if specs is None:
            specs = self._infer(args, reads, seen, key)
        result = self.function(*args, **keywords)
        if self.is_single and self.is_trusted:
            return result if type(result) is ndarray else box(result)
        return self._collect(result, specs)

    def _infer(
        self, args: Sequence[Any], reads: tuple[int, ...], seen: dict[Hashable, Any], key: Hashable
    ) -> list[Any]:
        inputs = map_args(TensorSpec.of_array, args)
        c = InferenceContext(self.op_def, inputs, self.binding.attrs, SymbolTable(may_assume=False), is_run=True)
        specs = infer(c, self.binding)
        for spec in flatten_args(specs):
            spec.value = None  # It may be an input, which the cache must not keep alive.
        if not c.values_read.issubset(reads):
            self._state = tuple(c.values_read.union(reads)), {}
        else:
            if len(seen) >= MAX_CACHE_ENTRIES:
                seen.clear()
            seen[key] = specs
        return specs

    def _collect(self, result: Any, specs: list[Any]) -> Any:
        declared = self.op_def.outputs
        results = [result] if len(declared) == 1 else () if result is None else result
        if not isinstance(results, list | tuple) or len(results) != len(declared):
            raise self._broken(f"must return {len(declared)} outputs, one per declared output, got {_count(result)}")
        outputs: list[Any] = []
        for arg, value, spec in zip(declared, results, specs, strict=True):
            if type(spec) is not list:
                is_absent = spec is None or (value is None and arg.is_optional)
                outputs.append(None if is_absent else self._verify(arg.name, value, spec))
            elif isinstance(value, list | tuple) and len(value) == len(spec):
                outputs.append([self._verify(arg.name, x, s) for x, s in zip(value, spec, strict=True)])
            else:
                raise self._broken(f"must return a list of {len(spec)} arrays for {arg.name}, got {_count(value)}")
        return outputs[0] if len(declared) == 1 else tuple(outputs)

    def _verify(self, name: str, value: Any, spec: TensorSpec) -> Array:
        if self.is_trusted:
            return box(value)
        if value is None or isinstance(value, tuple):
            raise self._broken(f"must return an array for {name}, got {_count(value)}")
        try:
            array = as_array(value, spec.dtype if isinstance(value, int | float | list) else None)
        except (TypeError, ValueError) as error:
            raise self._broken(f"returned a bad value for {name}: {error}") from None
        fits = spec.shape.is_compatible_with(Shape.of(array.shape))
        if not fits or (spec.dtype is not None and array.dtype != spec.dtype):
            raise self._broken(
                f"returned {dtype_name(array.dtype)}{Shape(array.shape)} for {name}, which must be {spec}"
            )
        return array

    def _broken(self, problem: str) -> KernelError:
        return KernelError(f"the kernel {self.kernel} {problem}")


def _contents(arg: Any) -> Hashable:
    """The values in an argument; for large ones, a key that nothing will match."""
    arrays = flatten_args([arg])
    if any(x.size > MAX_VALUE_SIZE for x in arrays):
        return object()
    return tuple([tuple(x.flat) if x.dtype.hasobject else x.tobytes() for x in arrays])


def _count(value: Any) -> str:
    return f"{len(value)} values" if isinstance(value, list | tuple) else "None" if value is None else "one value"
