"""Kernels for the ONNX ops: opreg's own where it has one, and below those the onnx package's."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import partial, update_wrapper
from typing import Any

from opreg.errors import NotFoundError
from opreg.formats.onnx.schemas import STORED_TENSOR, declared_schemas
from opreg.formats.onnx.tensors import unpack
from opreg.kernels.common import reference
from opreg.kernels.onnx import casting, equivalents, selecting, sequences, strings  # noqa: F401
from opreg.kernels.onnx.evaluator import run_with_onnx
from opreg.registry.rules import DECOMPOSITIONS
from opreg.schema.arrays import Array
from opreg.schema.dtypes import DType
from opreg.shapes import Shape

_FAMILIES = (equivalents,)
_OWN = {op: kernel for family in _FAMILIES for op, kernel in family.KERNELS.items()}


def attach(name: str) -> None:
    """Registers the kernels of every version of one op."""
    if name == STORED_TENSOR:
        reference(name)(stored_tensor)
    own = _OWN.get(name.removeprefix("onnx::"))
    for version, schema in declared_schemas(name).items():
        if any(since <= version for since in DECOMPOSITIONS.defaults.get(name, {})):
            continue
        theirs = update_wrapper(partial(run_with_onnx, name, version), run_with_onnx, ("__name__",))
        del theirs.__wrapped__
        if own is not None:
            reference(name, version=version)(_by_name(own, schema, theirs) if inspect.isfunction(own) else own)
        reference(name, version=version, priority=-20)(theirs)


def _by_name(function: Callable[..., Any], schema: Any, otherwise: Callable[..., Any]) -> Callable[..., Any]:
    """Passes the first input by position and the rest by name, since opsets turn attrs such as `axes` into inputs.

    The function may ask for the op's `version`, or for all of these as `attrs`. It returns `NotImplemented` for a
    call that it leaves to `otherwise`.
    """
    names = [parameter.name for parameter in schema.inputs[1:]]
    wanted = list(inspect.signature(function).parameters)[1:]

    def run(*args: Any, **attrs: Any) -> Any:
        given = attrs | dict(zip(names, args[1:], strict=True), version=schema.since_version)
        result = function(args[0], **{name: given if name == "attrs" else given.get(name) for name in wanted})
        return otherwise(*args, **attrs) if result is NotImplemented else result

    run.__name__ = function.__name__
    return run


def stored_tensor(data: Array | None, *, dtype: DType, shape: Shape, problem: str) -> Array:
    if data is None:
        raise NotFoundError(f"this tensor cannot be run: {problem}")
    return unpack(data, dtype, shape.as_list())
