"""A call of an op, and its gradients of any order, as a function from a flat list of arrays to another."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import attrs
import numpy as np

from opreg.errors import DTypeError, InvalidArgumentError, ShapeError
from opreg.graph import convert_to_tensor, core_ops
from opreg.graph.scopes import eagerly
from opreg.registry import get_op, infer_op
from opreg.registry.binding import flatten_args, freeze
from opreg.registry.store import Cache
from opreg.runtime import Function
from opreg.runtime.dispatch import apply
from opreg.schema.arrays import Array
from opreg.schema.dtypes import DType, as_dtype
from opreg.schema.op_def import OpDef
from opreg.shapes import TensorSpec
from opreg.transforms import gradients

T = TypeVar("T")
_ABSENT = -1
_traced: Cache[Callable[..., Sequence[Any]]] = Cache()


def exportable_op(op: object) -> OpDef:
    """`op` is a name or an op's function."""
    found = getattr(op, "op_def", op)
    if not isinstance(found, str | OpDef):
        raise DTypeError(f"expected an op's name, a custom op or a function of opreg.raw_ops, got {op!r:.100}")
    op_def = get_op(found) if isinstance(found, str) else found
    if op_def.stateful or op_def.graph_attrs:
        raise InvalidArgumentError(f"{op_def.name} is stateful or has a body, and so cannot be a plain function")
    is_plain = not any(arg.is_list or arg.is_optional for arg in op_def.outputs)
    if not op_def.outputs or not (is_plain or (len(op_def.outputs) == 1 and op_def.outputs[0].is_list)):
        raise InvalidArgumentError(f"{op_def.name} must give a fixed number of tensors, or one list of them")
    return op_def


def layout_of(op_def: OpDef, inputs: Sequence[Any]) -> tuple[int, ...]:
    """How many tensors each declared input has."""
    pairs = zip(op_def.inputs, inputs, strict=True)
    return tuple(len(x or ()) if arg.is_list else _ABSENT if x is None else 1 for arg, x in pairs)


def has_gradient(dtype: DType | None) -> bool:
    return dtype is not None and (dtype.kind in "fc" or dtype.name == "bfloat16")


@attrs.frozen
class Call:
    """With no `orders`, the op itself. Each entry of `orders` takes one more gradient.

    That gradient's operands are the previous ones, whose number is the entry, and then a gradient for each float
    result. Its results are a gradient for each of the previous operands that is a float.
    """

    op_def: OpDef
    layout: tuple[int, ...]
    attr_values: Mapping[str, Any] = attrs.field(eq=lambda values: freeze(sorted(values.items())))
    orders: tuple[int, ...] = ()

    def gradient(self, operand_count: int) -> Call:
        return attrs.evolve(self, orders=(*self.orders, operand_count))

    def nest(self, flat: Sequence[T]) -> list[T | list[T] | None]:
        """One entry per declared input."""
        items = iter(flat)
        return [
            [next(items) for _ in range(count)] if arg.is_list else None if count == _ABSENT else next(items)
            for arg, count in zip(self.op_def.inputs, self.layout, strict=True)
        ]

    def as_result(self, flat: Sequence[T]) -> T | list[T] | tuple[T, ...]:
        return list(flat) if self.op_def.outputs[0].is_list else flat[0] if len(flat) == 1 else tuple(flat)

    def declared_dtypes(self) -> list[DType | None]:
        """For each of the op's own operands, its dtype if the declaration fixes it."""
        pairs = zip(self.op_def.inputs, self.layout, strict=True)
        return [as_dtype(arg.dtype_name) if arg.dtype_name else None for arg, count in pairs for _ in range(count)]

    def infer(self, operands: Sequence[TensorSpec]) -> list[TensorSpec]:
        if self.orders:
            return [TensorSpec(x.shape, x.dtype) for x in operands[: self.orders[-1]] if has_gradient(x.dtype)]
        inputs = dict(zip(self.op_def.input_index, self.nest(operands), strict=True))
        results = infer_op(self.op_def.name, inputs, self.attr_values, self.op_def.version)
        if any(spec.shape.rank is None or spec.dtype is None for spec in results):
            raise ShapeError(f"the rank of a result of {self.op_def.name} is unknown; give the op a shape signature")
        return results

    def run(self, operands: Sequence[Array]) -> list[Array]:
        """The results are copies, since a kernel may give an input, or an array that it keeps."""
        function: Callable[..., Sequence[Any]] = self._build
        if self.orders:
            function = _traced.get(self) or _traced.put(self, Function(self._build))
        return [np.array(result, order="C") for result in eagerly(function)(*operands)]

    def _build(self, *operands: Any) -> list[Any]:
        if not self.orders:
            results = apply(self.op_def, self.nest(operands), self.attr_values)
            return flatten_args([results] if len(self.op_def.outputs) == 1 else results)
        count = self.orders[-1]
        # Tensors of their own, so that the gradient is only by way of this call.
        inputs = [core_ops.call(core_ops.IDENTITY, x) for x in operands[:count]]
        outputs = [y for y in attrs.evolve(self, orders=self.orders[:-1])._build(*inputs) if has_gradient(y.dtype)]
        if any(tensor.dtype.kind == "c" for tensor in (*inputs, *outputs)):
            raise DTypeError(f"the gradient of {self.op_def.name} is exported for real tensors only")
        floats = [x for x in inputs if has_gradient(x.dtype)]
        # JAX may hand over a narrower gradient than the op declares.
        seeds = [core_ops.call(core_ops.CAST, g, DstT=y.dtype) for g, y in zip(operands[count:], outputs, strict=True)]
        return [
            core_ops.call(core_ops.ZEROS_LIKE, x) if grad is None else convert_to_tensor(grad)
            for x, grad in zip(floats, gradients(outputs, floats, seeds), strict=True)
        ]


def spread(grads: Sequence[T], are_floats: Sequence[bool]) -> list[T | None]:
    """The gradients of the float operands, with None for the others."""
    items = iter(grads)
    return [next(items) if is_float else None for is_float in are_floats]
