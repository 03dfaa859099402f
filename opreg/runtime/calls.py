"""From an op and its attrs to a function on arrays, by way of a kernel or else of a decomposition."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import attrs

from opreg.isolation import quietly
from opreg.passes import Pass
from opreg.registry.binding import Binding, bind, flatten_args
from opreg.registry.kernels import Kernel, find_kernel, no_kernel_error
from opreg.registry.rules import DECOMPOSITIONS, SHAPE_RULES, find_rule
from opreg.runtime.bodies import BodyBinder
from opreg.runtime.checked_call import CheckedCall
from opreg.runtime.decomposed_call import DecomposedCall
from opreg.runtime.request import MakeRunner
from opreg.schema.op_def import OpDef
from opreg.shapes import TensorSpec


@attrs.frozen
class Nesting:
    """How the bodies and the decomposition of an op are planned. `captures` are the specs of what its bodies read."""

    passes: Sequence[Pass]
    make_runner: MakeRunner
    captures: Sequence[TensorSpec] = ()
    owns_results: bool = False


def checked_call(
    op_def: OpDef, binding: Binding, given_attrs: Mapping[str, Any], nesting: Nesting
) -> Callable[..., Any]:
    """The op behind its shape function. It takes one argument per declared input, and then the captures."""
    kernel = find_kernel(op_def, binding.attrs)
    if kernel is not None:
        function = kernel.with_attrs(op_def, binding.attrs)
        if not kernel.checked and not kernel.silent:
            function = quietly(function)
        return with_bodies(op_def, binding, kernel, CheckedCall(op_def, binding, kernel, function), nesting)
    if (kernel := decomposition_as_kernel(op_def, given_attrs, nesting)) is None:
        raise no_kernel_error(op_def, binding.attrs)
    if find_rule(SHAPE_RULES, op_def) is None:
        return kernel.function
    count, decomposed = len(op_def.inputs), kernel.function
    if not nesting.captures:
        return CheckedCall(op_def, binding, kernel, decomposed)
    call = CheckedCall(op_def, binding, kernel, lambda *args, captures: decomposed(*args, *captures))
    return lambda *args: call(*args[:count], captures=args[count:])


def decomposition_as_kernel(op_def: OpDef, given_attrs: Mapping[str, Any], nesting: Nesting) -> Kernel | None:
    """Its function has the attrs already."""
    if (entry := find_rule(DECOMPOSITIONS, op_def)) is None:
        return None
    call = partial(DecomposedCall(op_def, given_attrs, nesting.passes, nesting.make_runner, nesting.owns_results))
    call.__dict__["__name__"] = getattr(entry.value, "__name__", "decomposition")
    return Kernel(op_def.name, call, "CPU", (), -100, "decomposition", None, None, entry.origin, checked=False)


def with_bodies(
    op_def: OpDef, binding: Binding, kernel: Kernel, function: Callable[..., Any], nesting: Nesting
) -> Callable[..., Any]:
    """`function`, taking the captures after the inputs, and passing the kernel its graph-valued attrs as functions."""
    if not op_def.graph_attrs and not op_def.is_opaque:
        return function
    binder, count = BodyBinder(binding.attrs, nesting.captures, nesting.passes, nesting.make_runner), len(op_def.inputs)
    taken = getattr(kernel.with_attrs(op_def, binding.attrs), "keywords", {})

    def call(*args: Any) -> Any:
        return function(*args[:count], **{name: body for name, body in binder(*args[count:]).items() if name in taken})

    return call


class LateCall:
    """For a node whose dtypes, or whose decomposition, only a run will tell."""

    def __init__(self, op_def: OpDef, given_attrs: Mapping[str, Any], nesting: Nesting) -> None:
        self._op_def, self._attrs, self._nesting = op_def, given_attrs, nesting
        self._calls: dict[tuple[object, ...], Callable[..., Any]] = {}

    def __call__(self, *args: Any) -> Any:
        key = tuple([array.dtype for array in flatten_args(args)])
        if key not in self._calls:
            binding = bind(self._op_def, args[: len(self._op_def.inputs)], self._attrs)
            self._calls[key] = checked_call(self._op_def, binding, self._attrs, self._nesting)
        return self._calls[key](*args)
