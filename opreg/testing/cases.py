"""`Case`: one call of an op, on real arrays."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from opreg.errors import InvalidArgumentError, OpError, locate
from opreg.graph.conversion import lift
from opreg.registry.binding import bind, convert_inputs, flatten_args, freeze, map_args
from opreg.registry.inference import describe_inputs, infer
from opreg.schema.arguments import ArgDef
from opreg.schema.arrays import Array
from opreg.schema.dtypes import dtype_name
from opreg.schema.op_def import OpDef
from opreg.shapes.context import InferenceContext
from opreg.shapes.spec import TensorSpec
from opreg.shapes.symbols import SymbolTable

_MAX_SHOWN = 24


class Case:
    """`inputs` has one entry per declared input, and `arrays` one per tensor. `attrs` are those that were given."""

    def __init__(self, op_def: OpDef, inputs: Sequence[Any], attrs: Mapping[str, Any]) -> None:
        self.op_def, self.inputs, self.attrs = op_def, list(inputs), dict(attrs)
        self.arrays: list[Array] = flatten_args(inputs)
        self.binding = bind(op_def, inputs, attrs)

    @classmethod
    def of_sample(cls, op_def: OpDef, sample: Mapping[str, Any]) -> Case:
        inputs = [sample.get(arg.name) for arg in op_def.inputs]
        attrs = {name: value for name, value in sample.items() if name not in op_def.input_index}
        try:
            for name in attrs.keys() - op_def.attr_defs.keys():
                raise InvalidArgumentError(op_def.unknown_name(name))
            inputs = map_args(np.array, convert_inputs(op_def, inputs, attrs, partial(lift, None)))
            return cls(op_def, inputs, attrs)
        except OpError as error:
            raise locate(error, op_def.name, None, describe_inputs(op_def, inputs), None) from None

    @cached_property
    def names(self) -> list[str]:
        return tensor_names(self.op_def.inputs, self.inputs)

    @cached_property
    def args(self) -> list[ArgDef]:
        """The declared input that each array belongs to."""
        return [arg for arg, value in zip(self.op_def.inputs, self.inputs, strict=True) for _ in flatten_args([value])]

    @property
    def size(self) -> tuple[int, int]:
        return sum(x.size for x in self.arrays), sum(sum(x.shape) for x in self.arrays)

    @property
    def key(self) -> Hashable:
        return freeze(self.arrays), freeze(list(self.attrs.items()))

    def nest(self, flat: Sequence[Any]) -> list[Any]:
        """One entry per declared input, from one per array."""
        items = iter(flat)
        return map_args(lambda _: next(items), self.inputs)

    def with_arrays(self, arrays: Sequence[Array], **attrs: Any) -> Case:
        return Case(self.op_def, self.nest(arrays), self.attrs | attrs)

    def with_values(self, arrays: Sequence[Array]) -> Case:
        """For arrays of the same shapes and dtypes. It keeps what was inferred, if only data changes."""
        pairs = zip(self.is_data, arrays, self.arrays, strict=True)
        if not all(is_data or new is old for is_data, new, old in pairs):
            return self.with_arrays(arrays)
        other = copy.copy(self)
        other.inputs, other.arrays = self.nest(arrays), list(arrays)
        return other

    def with_array(self, position: int, array: Array) -> Case:
        arrays = [*self.arrays[:position], array, *self.arrays[position + 1 :]]
        return self.with_values(arrays) if array.shape == self.arrays[position].shape else self.with_arrays(arrays)

    def map(self, function: Callable[[Array], Array]) -> Case:
        return self.with_arrays([np.asarray(function(x), x.dtype) for x in self.arrays])

    def infer(self, specs: Sequence[TensorSpec], is_run: bool = False) -> tuple[list[Any], InferenceContext]:
        """The shape function's answer, given one spec per array."""
        symbols = SymbolTable(may_assume=False)
        c = InferenceContext(self.op_def, self.nest(specs), self.binding.attrs, symbols, is_run=is_run)
        return infer(c, self.binding), c

    @cached_property
    def _run(self) -> tuple[list[Any], InferenceContext]:
        return self.infer([TensorSpec.of_array(x) for x in self.arrays], is_run=True)

    @property
    def specs(self) -> list[Any]:
        """What a run expects of each declared output. It raises if the shape function refuses the case."""
        return self._run[0]

    @cached_property
    def flat_specs(self) -> list[TensorSpec]:
        return flatten_args(self.specs)

    @property
    def output_size(self) -> int:
        """The elements of the results, as far as the shape function tells. It raises as `specs` does."""
        shapes = [spec.shape.dims or () for spec in self.flat_specs]
        return sum(math.prod(dim or 1 for dim in dims if isinstance(dim, int)) for dims in shapes)

    @property
    def has_fixed_shapes(self) -> bool:
        """Whether no size of a result depends on data, so that no value can ask for a vast one."""
        return all(spec.shape.is_fully_defined() for spec in self.flat_specs)

    @cached_property
    def decides_shapes(self) -> list[bool]:
        """For each array, whether the shape function reads its value."""
        return [self.op_def.input_index[arg.name] in self._run[1].values_read for arg in self.args]

    @cached_property
    def is_data(self) -> list[bool]:
        """For each array, whether the shapes stand whatever its value. A decomposition reads values just in case."""
        pairs = enumerate(zip(self.arrays, self.decides_shapes, strict=True))
        return [not decides or (x.dtype.kind == "f" and self._has_shapes_without(i)) for i, (x, decides) in pairs]

    def _has_shapes_without(self, position: int) -> bool:
        specs = [TensorSpec.of_array(x) for x in self.arrays]
        specs[position] = TensorSpec.of(specs[position].shape, specs[position].dtype)
        return all(spec.shape.is_fully_defined() for spec in flatten_args(self.infer(specs)[0]))

    def __str__(self) -> str:
        """The call that checks this case."""
        pairs = [(arg.name, x) for arg, x in zip(self.op_def.inputs, self.inputs, strict=True) if x is not None]
        arguments = "".join(f", {name}={as_source(value)}" for name, value in [*pairs, *self.attrs.items()])
        return f'check_op("{self.op_def.name}"{arguments})'


def tensor_names(declared: Sequence[ArgDef], values: Sequence[Any]) -> list[str]:
    """`x`, `values[0]`, `values[1]`: one name for each tensor that is present."""
    names = []
    for arg, value in zip(declared, values, strict=True):
        if type(value) is list:
            names += [f"{arg.name}[{position}]" for position, item in enumerate(value) if item is not None]
        elif value is not None:
            names.append(arg.name)
    return names


def as_source(value: Any) -> str:
    """Python that makes `value`, unless it is a large array."""
    if isinstance(value, list):
        return f"[{', '.join(map(as_source, value))}]"
    if isinstance(value, np.dtype):
        return repr(dtype_name(value))
    if not isinstance(value, np.ndarray):
        return repr(value)
    if value.size == 0:
        return f"np.zeros({value.shape}, {value.dtype.name!r})"
    if value.size > _MAX_SHOWN:
        return f"<{TensorSpec(value.shape, value.dtype)}>"
    text = np.array2string(value, max_line_width=10**6, separator=", ", formatter={"float_kind": _float_source})
    return f"np.array({' '.join(text.split())}, {value.dtype.name!r})"


def _float_source(number: Any) -> str:
    return str(number) if np.isfinite(number) else str(number).replace("inf", "np.inf").replace("nan", "np.nan")
