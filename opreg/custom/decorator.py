"""`custom_op`: an op's declaration, shape function and kernel, from one function and one string."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar, overload

from opreg import raw_ops
from opreg.errors import DTypeError, OpError
from opreg.registry import kernel, register_op
from opreg.schema.op_def import OpDef

if TYPE_CHECKING:
    from opreg.shapes.signature import Signature

F = TypeVar("F", bound=Callable[..., Any])


class CustomOp:
    """Calls the op: at once on arrays, and as a new node in a graph. `__wrapped__` is the NumPy function."""

    __wrapped__: Callable[..., Any]
    __qualname__: str

    def __init__(self, function: Callable[..., Any], op_def: OpDef, signature: Signature | None, replace: bool) -> None:
        functools.update_wrapper(self, function, updated=())
        self.op_def, self._signature, self._replace = op_def, signature, replace

    def __call__(self, /, *inputs: Any, **named: Any) -> Any:
        try:
            return getattr(raw_ops, self.op_def.name)(*inputs, **named)
        except DTypeError as error:
            if error.op == self.op_def.name and "must have the dtype of" in error.message:
                error.add_note(
                    "Inputs with the same annotation share a dtype. Annotate indices as NDArray[np.integer]."
                )
            raise

    @overload
    def gradient(self, function: F, /) -> F: ...
    @overload
    def gradient(self, /, *, numpy: bool) -> Callable[[F], F]: ...
    def gradient(self, function: Any = None, /, *, numpy: bool = False) -> Any:
        """Attaches a function from `(*output_grads, *inputs)` to one gradient per input, None where there is none.

        Its keyword-only parameters name the attrs and outputs that it needs. It is built from ops, and so has a
        gradient of its own; or, with `numpy=True`, it works on arrays. Axes broadcast along `...` are summed for it.
        """
        from opreg.custom.gradients import attach_gradient

        def attach(function: F) -> F:
            attach_gradient(self.op_def, self._signature, function, numpy, self._replace)
            return function

        return attach if function is None else attach(function)

    def __reduce__(self) -> str:
        return self.__qualname__

    def __repr__(self) -> str:
        return f"<custom op {self.op_def}>"


@overload
def custom_op(function: Callable[..., Any], /) -> CustomOp: ...
@overload
def custom_op(
    shape_or_name: str | None = None,
    /,
    *,
    shape: str | None = None,
    name: str | None = None,
    stateful: bool = False,
    pure: bool = False,
    replace: bool = False,
) -> Callable[[Callable[..., Any]], CustomOp]: ...
def custom_op(
    shape_or_name: Any = None,
    /,
    *,
    shape: str | None = None,
    name: str | None = None,
    stateful: bool = False,
    pure: bool = False,
    replace: bool = False,
) -> Any:
    """Declares an op from a NumPy function and a signature such as `"[n,k],[k,m] -> [n,m]"`.

    Positional parameters are inputs, and keyword-only ones attrs. Tensors with the same annotation share a dtype.
    The op takes the function's name and docstring. Without a signature, the shapes of its outputs are unknown.
    Plans may fold, merge and rewrite the nodes of a `pure` op.
    """
    from opreg.custom.annotations import read_declaration
    from opreg.shapes.signature import Signature

    function = shape_or_name if callable(shape_or_name) else None
    if function is None and shape_or_name is not None:
        is_name = shape is not None or (name is None and str(shape_or_name).replace("::", "_").isidentifier())
        shape, name = (shape, name or shape_or_name) if is_name else (shape_or_name, name)
    signature = None if shape is None else Signature(shape)
    caller_names = dict(sys._getframe(1).f_locals)  # For annotations that are still strings.

    def declare(function: Callable[..., Any]) -> CustomOp:
        if not callable(function):
            raise DTypeError(f"custom_op decorates a function, got {function!r:.100}")
        op = name or getattr(function, "__name__", "")
        try:
            declaration = read_declaration(function, len(signature.outputs) if signature else 1, caller_names)
        except OpError as error:
            error.op = op
            raise
        doc = inspect.getdoc(function) or ""
        op_def = register_op(op, *declaration, doc=doc, shape=shape, stateful=stateful, pure=pure, replace=replace)
        kernel(op, label="reference", replaceable=pure, replace=replace)(function)
        return CustomOp(function, op_def, signature, replace)

    return declare if function is None else declare(function)
