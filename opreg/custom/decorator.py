"""`custom_op`: an op's declaration, shape function and kernel, from one function and one string."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, Protocol, TypeVar, overload

from opreg import raw_ops
from opreg.custom.annotations import Declaration, read_declaration
from opreg.custom.gradients import attach_gradient
from opreg.custom.optional_lists import with_empty_lists, with_none_for_empty
from opreg.errors import DTypeError, InvalidArgumentError, OpError
from opreg.graph import Tensor, TensorLike
from opreg.registry import kernel, register_op
from opreg.schema.op_def import OpDef
from opreg.shapes.signature import Signature

if TYPE_CHECKING:
    from opreg.custom.ragged import RaggedForm

F = TypeVar("F", bound=Callable[..., Any])
P = ParamSpec("P")
T = TypeVar("T")
Result = TypeVar("Result", covariant=True)


class CustomOp(Generic[P, Result]):
    """Calls the op: at once on arrays, and as a new node in a graph. `__wrapped__` is the NumPy function."""

    __wrapped__: Callable[P, Result]
    __qualname__: str

    def __init__(
        self,
        function: Callable[P, Result],
        op_def: OpDef,
        signature: Signature | None,
        optional_lists: Sequence[int],
        replace: bool,
        ragged: RaggedForm | None = None,
    ) -> None:
        functools.update_wrapper(self, function, updated=())
        self.op_def, self._signature, self._optional_lists, self._replace = op_def, signature, optional_lists, replace
        self._ragged = ragged

    # The function's own signature comes first. It speaks of arrays, so calls on a graph's tensors need the others.
    @overload
    def __call__(self, /, *inputs: P.args, **named: P.kwargs) -> Result: ...
    @overload
    def __call__(self, x: Tensor | Sequence[Tensor], /, *others: TensorLike | None, **named: object) -> Tensor: ...
    @overload
    def __call__(
        self, x: TensorLike, y: Tensor | Sequence[Tensor], /, *others: TensorLike | None, **named: object
    ) -> Tensor: ...
    def __call__(self, /, *inputs: object, **named: object) -> object:
        if self._optional_lists:
            inputs, named = with_empty_lists(self.op_def, self._optional_lists, inputs, named)
        if self._ragged is None:
            return self._call_raw(inputs, named)
        try:
            flat, partitions = self._ragged.split_arguments(inputs, named)
        except OpError as error:
            error.op, error.node, error.inputs = self.op_def.name, None, None
            raise
        return self._ragged.join_results(self._call_raw((), flat), partitions)

    def _raw_arguments(self, named: Mapping[str, object]) -> dict[str, object]:
        """A call by name, as the op's function in `raw_ops` takes it."""
        _, arguments = with_empty_lists(self.op_def, self._optional_lists, (), named)
        if self._ragged is None or self._ragged.is_flat(arguments):
            return arguments
        return self._ragged.split_arguments((), arguments)[0]

    def _call_raw(self, inputs: Sequence[object], named: Mapping[str, object]) -> object:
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
    def gradient(self, function: F | None = None, /, *, numpy: bool = False) -> F | Callable[[F], F]:
        """Attaches a function from `(*output_grads, *inputs)` to one gradient per input, None where there is none.

        Its keyword-only parameters name the attrs and outputs that it needs. It is built from ops, and so has a
        gradient of its own; or, with `numpy=True`, it works on arrays. Axes broadcast along `...` are summed for it.
        """

        def attach(function: F) -> F:
            grad_count = len(self.op_def.outputs) if self._ragged is None else self._ragged.output_count
            flat = with_none_for_empty(function, [grad_count + position for position in self._optional_lists])
            if self._ragged is not None:
                flat = self._ragged.flat_gradient(flat, numpy)
            attach_gradient(self.op_def, self._signature, flat, numpy, self._replace)
            return function

        return attach if function is None else attach(function)

    def __reduce__(self) -> str:
        return self.__qualname__

    def __repr__(self) -> str:
        return f"<custom op {self.op_def}>"


def _takes_arrays(function: Callable[..., object], signature: Signature) -> bool:
    """Whether each tensor with a dim in parentheses has an annotation. As an array's, that dim is a plain one."""
    written = inspect.signature(function)
    annotations = [parameter.annotation for parameter in written.parameters.values()]
    tensors = [*zip(annotations, signature.inputs, strict=False)]
    tensors += [(written.return_annotation, pattern) for pattern in signature.outputs]
    return all(own is not written.empty for own, axes in tensors if any(axis.partition for axis in axes or ()))


def _ragged_form(
    op: str, function: Callable[..., object], declaration: Declaration, signature: Signature | None
) -> RaggedForm | None:
    if signature is None or not signature.is_ragged:
        if declaration.has_ragged:
            raise InvalidArgumentError("a RaggedTensor needs a ragged dim in the signature, as in '[b,(w)] -> [b]'")
        return None
    if not declaration.has_ragged and _takes_arrays(function, signature):
        return None
    from opreg.custom.ragged import RaggedForm

    return RaggedForm(op, declaration, signature)


class _Decorator(Protocol):
    def __call__(self, function: Callable[P, T], /) -> CustomOp[P, T]: ...


@overload
def custom_op(function: Callable[P, T], /) -> CustomOp[P, T]: ...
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
) -> _Decorator: ...
def custom_op(
    shape_or_name: str | Callable[..., object] | None = None,
    /,
    *,
    shape: str | None = None,
    name: str | None = None,
    stateful: bool = False,
    pure: bool = False,
    replace: bool = False,
) -> CustomOp[..., object] | _Decorator:
    """Declares an op from a NumPy function and a signature such as `"[n,k],[k,m] -> [n,m]"`.

    Positional parameters are inputs, and keyword-only ones attrs. Tensors with the same annotation share a dtype.
    The op takes the function's name and docstring. Without a signature, the shapes of its outputs are unknown.
    A dim such as `(w)` makes its tensor a `RaggedTensor`, for the function and for its callers, unless it is annotated
    as an array.
    Plans may fold, merge and rewrite the nodes of a `pure` op.
    """
    function = shape_or_name if callable(shape_or_name) else None
    if shape_or_name is not None and not callable(shape_or_name):
        is_name = shape is not None or (name is None and str(shape_or_name).replace("::", "_").isidentifier())
        shape, name = (shape, name or shape_or_name) if is_name else (shape_or_name, name)
    signature = None if shape is None else Signature(shape)
    caller_names = dict(sys._getframe(1).f_locals)  # For annotations that are still strings.

    def declare(function: Callable[P, T]) -> CustomOp[P, T]:
        if not callable(function):
            raise DTypeError(f"custom_op decorates a function, got {function!r:.100}")
        op = name or getattr(function, "__name__", "")
        try:
            declaration = read_declaration(function, len(signature.outputs) if signature else 1, caller_names)
            ragged = _ragged_form(op, function, declaration, signature)
        except OpError as error:
            error.op = op
            raise
        run, text, flat_signature = with_none_for_empty(function, declaration.optional_lists), shape, signature
        if ragged is not None:
            declaration, run, text = ragged.declaration, ragged.flat_kernel(run), ragged.flat_signature
            flat_signature = Signature(text)
        doc = inspect.getdoc(function) or ""
        specs, optional_lists = (declaration.inputs, declaration.outputs, declaration.attrs), declaration.optional_lists
        op_def = register_op(op, *specs, doc=doc, shape=text, stateful=stateful, pure=pure, replace=replace)
        kernel(op, label="reference", replaceable=pure, replace=replace)(run)
        return CustomOp(function, op_def, flat_signature, optional_lists, replace, ragged)

    return declare if function is None else declare(function)
