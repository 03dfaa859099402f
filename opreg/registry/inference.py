"""Runs an op's shape function on one call, and holds its answer to the declaration."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from opreg.errors import InvalidArgumentError, KernelError, OpError, ShapeError, locate
from opreg.isolation import quietly
from opreg.limits import MAX_FOLDED_TEXT
from opreg.printable import with_broadcasts_named
from opreg.registry.binding import Binding, Untyped, bind, convert_inputs, flatten_args, map_args
from opreg.registry.kernels import reference_kernel
from opreg.registry.ops import get_op
from opreg.registry.rules import ShapeRule, find_shape_rule
from opreg.registry.store import Entry
from opreg.schema.arrays import as_array, is_python_value
from opreg.schema.dtypes import STRING, DType, dtype_name
from opreg.schema.op_def import OpDef
from opreg.shapes.context import InferenceContext
from opreg.shapes.dim import Dim, unknown
from opreg.shapes.facts import NO_FACTS
from opreg.shapes.forcing import untraced
from opreg.shapes.shape import Shape, as_shape, is_wildcard
from opreg.shapes.spec import TensorSpec, is_small, settle_value
from opreg.shapes.symbols import SymbolTable


class Alternatives:
    """The `content` of a tensor that is one of several that no one spec covers. A reader is inferred for each."""

    def infer_each(self, c: InferenceContext, infer_one: Callable[[InferenceContext], list[Any]]) -> list[Any]:
        raise NotImplementedError


@untraced
def infer(c: InferenceContext, binding: Binding) -> list[Any]:
    """Per declared output a `TensorSpec`, a list of them, or None if it is absent."""
    entry = find_shape_rule(c.op_def)
    if entry is None:
        return unknown_outputs(binding)
    for spec in flatten_args(c.specs) if c.is_check else ():
        if isinstance(spec.content, Alternatives):
            return spec.content.infer_each(c, partial(infer, binding=binding))
    outputs = _read_answer(c, binding, entry.value.function(c), entry)
    if not c.is_run and entry.value.folds and c.op_def.pure:
        _fold(c, entry.value, outputs)
    if c.is_check and (facts := c.facts) is not NO_FACTS:
        for spec in flatten_args(outputs):
            spec.facts = facts
    return outputs


def unknown_outputs(binding: Binding) -> list[Any]:
    def spec(dtype: DType | None) -> TensorSpec:
        return TensorSpec.of(Shape.of(None), dtype)

    return [list(map(spec, dtype)) if type(dtype) is list else spec(dtype) for dtype in binding.output_dtypes]


def _read_answer(c: InferenceContext, binding: Binding, answer: Any, entry: Entry[ShapeRule]) -> list[Any]:
    def sequence(value: Any, count: int, what: str) -> Sequence[Any]:
        if not isinstance(value, list | tuple) or len(value) != count:
            raise KernelError(f"the shape function at {entry.origin} must give {count} {what}, got {value!r:.200}")
        return value

    declared = c.op_def.outputs
    if len(declared) == 1:
        is_wrapped = type(answer) in (list, tuple) and len(answer) == 1 and isinstance(answer[0], Shape | TensorSpec)
        answers = answer if is_wrapped and not declared[0].is_list else [answer]
    else:
        answers = sequence(answer or (), len(declared), "answers, one per output")
    outputs: list[Any] = []
    for arg, item, dtype in zip(declared, answers, binding.output_dtypes, strict=True):
        if arg.is_list:
            items = sequence(item, len(dtype), f"shapes for {arg.name}")
            outputs.append([_as_spec(x, d, entry) for x, d in zip(items, dtype, strict=True)])
        else:
            outputs.append(None if item is None and arg.is_optional else _as_spec(item, dtype, entry))
    return outputs


def _as_spec(answer: Any, dtype: DType | None, entry: Entry[ShapeRule]) -> TensorSpec:
    value = content = None
    if isinstance(answer, TensorSpec):
        content = answer.content
        if dtype is not None and answer.dtype is not None and answer.dtype != dtype:
            raise KernelError(
                f"the shape function at {entry.origin} gave {answer}, but {dtype_name(dtype)} is declared"
            )
        dtype = answer.dtype if dtype is None else dtype
        answer, value = answer.shape, None if answer.value is None else settle_value(answer.value, dtype)
    shape = answer if type(answer) is Shape else as_shape(answer)
    for dim in shape.dims or ():
        if type(dim) is not Dim:
            if dim < 0:
                raise ShapeError(f"the result would have the shape {shape}")
        elif is_wildcard(dim):
            return TensorSpec.of(shape.map(lambda d: unknown() if is_wildcard(d) else d), dtype, value, content)
    return TensorSpec.of(shape, dtype, value, content)


def _has_long_strings(spec: TensorSpec) -> bool:
    strings = spec.value.flat if spec.value is not None and spec.dtype == STRING else ()
    return sum(map(len, strings)) > MAX_FOLDED_TEXT


def _fold(c: InferenceContext, rule: ShapeRule, outputs: list[Any]) -> None:
    """Gives small outputs their values, by running the reference kernel on the values of the inputs."""
    inputs, op_def = flatten_args(c.specs), c.op_def
    if all(spec.value is None for spec in inputs) or op_def.stateful or op_def.graph_attrs:
        return
    results = flatten_args(outputs)
    if all(spec.value is not None for spec in results) or not all(is_small(s.shape) for s in inputs + results):
        return
    if any(map(_has_long_strings, inputs)):
        return
    # By position, since one tensor may be both what is moved and where to.
    moved = {op_def.input_index[name] for name in rule.moves if name in op_def.input_index}
    for position, arg in enumerate(c.specs):
        for spec in flatten_args([arg]):
            can_move = spec.dtype is not None and (spec.value is not None or spec.dtype.kind == "i")
            if not (spec.is_constant or (can_move and position in moved)):
                return
    if (kernel := reference_kernel(op_def, c.attrs)) is None:
        return
    values = map_args(lambda spec: c.invent_value(spec) if spec.value is None else spec.value, c.specs)
    if not all(spec.is_constant for spec in inputs):
        for position in moved:
            (values[position],) = map_args(lambda value: np.asarray(value, object), [values[position]])
    try:
        found = quietly(kernel.with_attrs(op_def, c.attrs))(*values)
    except OpError as error:
        return None if c.data_errors else c.foresee(error.message)
    except (ValueError, ArithmeticError, LookupError):
        return  # The run reports it.
    for spec, value in zip(results, flatten_args([found] if len(outputs) == 1 else found), strict=False):
        if spec.value is None:
            array = value if isinstance(value, np.ndarray | np.generic) else np.array(value, object)
            spec.value = settle_value(np.asarray(array), spec.dtype)


def describe_inputs(op_def: OpDef, inputs: Sequence[Any]) -> str:
    """`params: float32[vocab,64]   indices: int32[batch]`, for inputs that have a dtype and a shape."""

    def show(value: Any) -> str:
        if isinstance(value, list | tuple):
            return f"[{', '.join([*map(show, value[:8]), *['...'] * (len(value) > 8)])}]"
        if isinstance(getattr(value, "shape", None), Shape | tuple) and isinstance(
            getattr(value, "dtype", ""), np.dtype | None
        ):
            return with_broadcasts_named(str(TensorSpec(value.shape, value.dtype)))
        return repr(value)[:40] if isinstance(value, int | float | str | bytes) else type(value).__name__

    return "   ".join(f"{arg.name}: {show(x)}" for arg, x in zip(op_def.inputs, inputs, strict=False) if x is not None)


def infer_op(
    op: str, inputs: Mapping[str, Any] | None = None, attrs: Mapping[str, Any] | None = None, version: int | None = None
) -> list[TensorSpec]:
    """The output specs of one op, as a flat list. An input is a `TensorSpec`, a constant, or a list of those."""
    op_def, symbols, inputs, attrs = get_op(op, version), SymbolTable(), inputs or {}, attrs or {}

    def lift(value: Any) -> Any:
        if isinstance(value, TensorSpec):
            return TensorSpec.of(symbols.declare_input(value.shape, "input"), value.dtype, value.value)
        if is_python_value(value):
            return Untyped(value, lambda dtype: TensorSpec.of_array(as_array(value, dtype)))
        return TensorSpec.of_array(as_array(value))

    specs = [inputs.get(arg.name) for arg in op_def.inputs]
    try:
        for name in inputs.keys() - op_def.input_index.keys():
            raise InvalidArgumentError(op_def.unknown_name(name, "input"))
        specs = convert_inputs(op_def, specs, attrs, lift)
        binding = bind(op_def, specs, attrs)
        return flatten_args(infer(InferenceContext(op_def, specs, binding.attrs, symbols), binding))
    except OpError as error:
        raise locate(error, op, None, describe_inputs(op_def, specs), None) from error.__cause__
