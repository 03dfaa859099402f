"""`to_jax`: an op as a callback of JAX, with the op's gradient as its `custom_vjp`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import attrs
import numpy as np

from opreg.errors import ShapeError
from opreg.extras import import_extra
from opreg.interop.calls import Call, exportable_op, has_gradient, layout_of, spread
from opreg.runtime.op_functions import op_signature, python_name
from opreg.schema.arrays import Array
from opreg.schema.dtypes import DType
from opreg.shapes import TensorSpec

JaxArray: TypeAlias = Any  # JAX is optional, so its types are not imported.


def to_jax(op: object) -> Callable[..., Any]:
    """The op as a function that works under `jax.jit`, `jax.grad` and `jax.vmap`.

    `op` is a name or an op's function. Inputs are arrays, and attrs are keyword-only. The kernel runs on the CPU.
    """
    op_def, jax = exportable_op(op), import_extra("jax")
    signature = op_signature(op_def)

    def function(*args: object, **kwargs: object) -> object:
        given = signature.bind_partial(*args, **kwargs).arguments
        inputs = [given.get(python_name(arg.name)) for arg in op_def.inputs]
        attrs = {name: value for name in op_def.attr_defs if (value := given.get(python_name(name))) is not None}
        call = Call(op_def, layout_of(op_def, inputs), attrs)
        flat = [
            item
            for arg, x in zip(op_def.inputs, inputs, strict=True)
            if x is not None
            for item in (x if arg.is_list else [x])
        ]
        operands = list(map(jax.numpy.asarray, flat))
        # An integer that is not traced may be an axis or a size, which the shape function needs to see.
        is_traced = [any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(x)) for x in flat]
        known = {i: np.asarray(x) for i, x in enumerate(flat) if not is_traced[i] and operands[i].dtype.kind in "iub"}
        return call.as_result(_differentiable(jax, call, known)(*operands))

    function.__name__ = function.__qualname__ = op_def.name
    function.__doc__ = op_def.doc
    return function


def _differentiable(jax: Any, call: Call, known: dict[int, Array]) -> Callable[..., list[JaxArray]]:
    function = jax.custom_vjp(lambda *operands: _call_back(jax, call, operands, known))

    def forward(*operands: JaxArray) -> tuple[list[JaxArray], Sequence[JaxArray]]:
        return function(*operands), operands

    def backward(operands: Sequence[JaxArray], grads: Sequence[JaxArray]) -> tuple[JaxArray, ...]:
        seeds = [grad for grad in grads if has_gradient(grad.dtype)]
        found = _differentiable(jax, call.gradient(len(operands)), {})(*operands, *seeds)
        return tuple(spread(found, [has_gradient(x.dtype) for x in operands]))

    function.defvjp(forward, backward)
    return function  # type: ignore[no-any-return]


def _call_back(jax: Any, call: Call, operands: Sequence[JaxArray], known: dict[int, Array]) -> list[JaxArray]:
    """Unless told otherwise JAX has no 64-bit types, so operands are widened as declared, and results narrowed."""
    narrowed = jax.dtypes.canonicalize_dtype
    dtypes = [np.dtype(x.dtype) for x in operands]
    for position, declared in enumerate(call.declared_dtypes()):
        if declared is not None and narrowed(declared) == dtypes[position]:
            dtypes[position] = declared
    specs = [TensorSpec(x.shape, dtype) for x, dtype in zip(operands, dtypes, strict=True)]
    for position, value in known.items():
        specs[position] = TensorSpec.of_array(value.astype(dtypes[position]))
    results = call.infer(specs)
    if not all(spec.shape.is_fully_defined() for spec in results):
        found = ", ".join(str(spec.shape) for spec in results)
        raise ShapeError(f"JAX needs every size before a call, but {call.op_def.name} gives {found}")
    shapes = [jax.ShapeDtypeStruct(tuple(spec.shape.as_list()), narrowed(spec.dtype)) for spec in results]
    callback = _Callback(call, tuple(dtypes), tuple(shape.dtype for shape in shapes))
    return list(jax.pure_callback(callback, shapes, *operands, vmap_method="sequential"))


@attrs.frozen
class _Callback:
    """Equal for equal calls, so that JAX compiles each once."""

    call: Call
    dtypes: tuple[DType, ...]
    result_dtypes: tuple[DType, ...]

    def __call__(self, *operands: JaxArray) -> list[Array]:
        results = self.call.run([np.asarray(x, dtype) for x, dtype in zip(operands, self.dtypes, strict=True)])
        return [y.astype(dtype, copy=False) for y, dtype in zip(results, self.result_dtypes, strict=True)]
