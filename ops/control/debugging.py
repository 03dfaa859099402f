"""Checks on data. An assertion always runs in a traced function; in a graph, fetch it or depend on it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol, cast, overload

import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import DTypeError, ShapeError
from opreg.graph import Dense, DTypeLike, Node, Tensor, TensorLike, TensorOrArray, convert_to_tensor
from opreg.graph.operators import dtypes_among
from opreg.graph.scopes import eagerly
from opreg.ops.array import shaping
from opreg.ops.array_tools import as_int64, rank_of, raw_op, size_of
from opreg.ops.dispatch import Ragged, dispatchable
from opreg.ops.math.elementwise import FLOAT, abs, convert_together, kind_of, named
from opreg.ops.math.reduction import reduce
from opreg.ops.types import Gradient, Gradients, Operand, R
from opreg.registry import declare_op, gradient, not_differentiable, rewrite
from opreg.schema import DType, as_dtype, dtype_name
from opreg.shapes import Shape
from opreg.transforms.decomposition import known_value

__all__ = ["Assert", "assert_equal", "assert_greater", "assert_less", "assert_rank"]

_Rank = int | TensorOrArray

declare_op(
    "Assert",
    ["condition: bool  # A scalar.", "data: T"],
    attrs=["T: list(type) >= 1", "summarize: int = 3  # Elements to show of each tensor; -1 shows all."],
    doc="Fails, showing `data`, unless `condition` holds.",
    stateful=True,
)
declare_op(
    "AssertAll",
    ["condition: bool", "operands: N * T  # They broadcast to the shape of `condition`."],
    attrs=["message: string = ''", "N: int >= 1", "T: type"],
    doc="Fails unless `condition` holds everywhere, showing the operands at the first position where it does not.",
    stateful=True,
)
declare_op(
    "Guard",
    ["input: T", "condition: bool  # Of the shape of `input`."],
    ["output: T"],
    ["message: string = ''", "T: type"],
    doc="Its input, if `condition` holds everywhere. Unlike an assertion, it runs whenever its result is used.",
)
declare_op(
    "CheckNumerics",
    ["tensor: T"],
    ["output: T"],
    [f"T: {FLOAT}", "message: string"],
    doc="Its input, which may hold neither NaN nor an infinity.",
    stateful=True,
)
not_differentiable("Assert", "AssertAll")


@gradient("Guard", takes_slices=True)
def guard_grad(op: Node, grad: Gradient) -> Gradients:
    return grad, None


@gradient("CheckNumerics")
def check_numerics_grad(op: Node, grad: Tensor) -> Gradients:
    return raw.CheckNumerics(grad, message=f"the gradient of {op.attr('message')}")


@rewrite("Guard")
def skip_proven_guard(op: Node) -> Tensor | None:
    x, condition = op.inputs
    holds = condition.spec.is_constant and condition.spec.value.all()
    return x if holds and x.shape.is_provably_equal(condition.shape) else None


class Comparison(Protocol):
    def __call__(
        self, x: Operand, y: Operand, message: object = None, summarize: int | None = None, name: str | None = None
    ) -> Node | None: ...


class SignCheck(Protocol):
    def __call__(
        self, x: Operand, message: object = None, summarize: int | None = None, name: str | None = None
    ) -> Node | None: ...


def _prefixed(message: object, claim: str) -> str:
    return f"{message}: {claim}" if message else claim


def _assert_all(condition: Dense, operands: list[Dense], claim: str, message: object, name: str | None) -> Node | None:
    """What constants already refute fails at once."""
    text = _prefixed(message, f"{claim} does not hold")
    if all(isinstance(x, Tensor) and x.spec.is_constant for x in (condition, *operands)):
        eagerly(raw.AssertAll)(known_value(condition), list(map(known_value, operands)), message=text)
    return raw.AssertAll(condition, operands, message=text, name=name)


def _comparison(python_name: str, op: str, symbol: str) -> Comparison:
    def function(
        x: TensorLike, y: TensorLike, message: object = None, summarize: int | None = None, name: str | None = None
    ) -> Node | None:
        operands = convert_together(x, y)
        return _assert_all(raw_op(op)(*operands), operands, f"x {symbol} y", message, name)

    doc = f"Fails unless `x {symbol} y` everywhere. The two broadcast."
    return dispatchable(named(function, python_name, doc, __name__))


def _sign_check(python_name: str, op: str, symbol: str) -> SignCheck:
    def function(
        x: TensorLike, message: object = None, summarize: int | None = None, name: str | None = None
    ) -> Node | None:
        x = convert_to_tensor(x)
        return _assert_all(raw_op(op)(x, 0), [x], f"x {symbol} 0", message, name)

    return dispatchable(named(function, python_name, f"Fails unless `x {symbol} 0` everywhere.", __name__))


assert_equal = _comparison("assert_equal", "Equal", "==")
assert_none_equal = _comparison("assert_none_equal", "NotEqual", "!=")
assert_less = _comparison("assert_less", "Less", "<")
assert_less_equal = _comparison("assert_less_equal", "LessEqual", "<=")
assert_greater = _comparison("assert_greater", "Greater", ">")
assert_greater_equal = _comparison("assert_greater_equal", "GreaterEqual", ">=")
assert_positive = _sign_check("assert_positive", "Greater", ">")
assert_negative = _sign_check("assert_negative", "Less", "<")
assert_non_positive = _sign_check("assert_non_positive", "LessEqual", "<=")
assert_non_negative = _sign_check("assert_non_negative", "GreaterEqual", ">=")


@overload
def assert_near(
    x: TensorLike,
    y: TensorLike,
    rtol: TensorLike | None = None,
    atol: TensorLike | None = None,
    message: object = None,
    summarize: int | None = None,
    name: str | None = None,
) -> Node | None: ...
@overload
def assert_near(
    x: Operand,
    y: Operand,
    rtol: TensorLike | None = None,
    atol: TensorLike | None = None,
    message: object = None,
    summarize: int | None = None,
    name: str | None = None,
) -> Node | None: ...
@dispatchable
def assert_near(
    x: TensorLike,
    y: TensorLike,
    rtol: TensorLike | None = None,
    atol: TensorLike | None = None,
    message: object = None,
    summarize: int | None = None,
    name: str | None = None,
) -> Node | None:
    """Fails unless `abs(x - y) <= atol + rtol * abs(y)` everywhere. Both default to ten times the dtype's epsilon."""
    x, y = convert_together(convert_to_tensor(x, dtype_hint=getattr(y, "dtype", "float32")), y)
    if kind_of(x) not in "fc":
        raise DTypeError(f"assert_near needs floats, got {dtype_name(x.dtype)}")
    rtol, atol = (10 * float(np.finfo(x.dtype).eps) if given is None else given for given in (rtol, atol))
    tolerance = raw.AddV2(raw.Mul(abs(y), rtol), atol)
    distance = abs(raw.Sub(x, y))
    is_near = raw.LogicalAnd(raw.LessEqual(distance, tolerance), raw.IsFinite(distance))
    return _assert_all(is_near, [x, y], "abs(x - y) <= atol + rtol * abs(y)", message, name)


def Assert(
    condition: TensorLike, data: Sequence[TensorLike], summarize: int | None = None, name: str | None = None
) -> Node | None:
    """Fails unless the scalar `condition` holds, showing the first `summarize` elements of each of `data`."""
    return raw.Assert(condition, list(data) or [""], summarize=3 if summarize is None else summarize, name=name)


@overload
def check_numerics(tensor: R, message: str, name: str | None = None) -> R: ...
@overload
def check_numerics(tensor: TensorLike, message: str, name: str | None = None) -> Dense: ...
@dispatchable
def check_numerics(tensor: TensorLike, message: str, name: str | None = None) -> Dense:
    """`tensor`, which may hold neither NaN nor an infinity. Its gradient is checked too."""
    return raw.CheckNumerics(tensor, message=message, name=name)


@overload
def assert_all_finite(x: R, message: str, name: str | None = None) -> R: ...
@overload
def assert_all_finite(x: TensorLike, message: str, name: str | None = None) -> Dense: ...
def assert_all_finite(x: Operand, message: str, name: str | None = None) -> Dense | Ragged:
    """Another name for `check_numerics`."""
    return check_numerics(x, message, name)


def _assert_rank(
    x: Operand, op: str, ranks: Sequence[_Rank], claim: str, message: object, name: str | None
) -> Node | None:
    x = x if isinstance(x, Ragged) else convert_to_tensor(x)
    actual = shaping.rank(x)
    try:
        return _assert_all(reduce("Any", raw_op(op)(actual, list(ranks))), [actual], claim, message, name)
    except ValueError:
        raise ShapeError(
            _prefixed(message, f"{claim} does not hold for the shape {Shape(cast(Dense, x).shape)}")
        ) from None


def assert_rank(x: Operand, rank: _Rank, message: object = None, name: str | None = None) -> Node | None:
    """Fails unless `x` has `rank` axes."""
    return _assert_rank(x, "Equal", [rank], f"rank(x) == {rank}", message, name)


def assert_rank_at_least(x: Operand, rank: _Rank, message: object = None, name: str | None = None) -> Node | None:
    """Fails unless `x` has `rank` axes or more."""
    return _assert_rank(x, "GreaterEqual", [rank], f"rank(x) >= {rank}", message, name)


def assert_rank_in(x: Operand, ranks: Sequence[_Rank], message: object = None, name: str | None = None) -> Node | None:
    """Fails unless the number of axes of `x` is one of `ranks`."""
    return _assert_rank(x, "Equal", ranks, f"rank(x) in {list(ranks)}", message, name)


def assert_scalar(tensor: TensorLike, message: object = None, name: str | None = None) -> Node | None:
    """Fails unless `tensor` has no axes."""
    return assert_rank(tensor, 0, message, name)


def assert_shapes(
    shapes: Sequence[tuple[TensorLike, Sequence[Any]]],
    data: TensorLike | None = None,
    summarize: int | None = None,
    message: object = None,
    name: str | None = None,
) -> Node | None:
    """Fails unless each tensor has its shape, as in `[(x, ("N", 3)), (y, (..., "N"))]`. None allows any size."""
    named_sizes: dict[str, int | Dense] = {}
    checked = []
    for tensor, entries in shapes:
        x, entries = convert_to_tensor(tensor), list(entries)
        is_open = bool(entries) and (entries[0] is ... or entries[0] == "*")
        try:
            if is_open:
                entries[:1] = [None] * (rank_of(x, "a shape with `...`") - len(entries) + 1)
            x = raw.CheckShape(x, [-1] * len(entries))
            for axis, entry in enumerate(entries):
                if entry is None or (isinstance(entry, str) and entry == "."):
                    entries[axis] = -1
                elif isinstance(entry, str):
                    entries[axis] = named_sizes.setdefault(entry, size_of(x, axis))
            checked.append(raw.CheckShape(x, list(map(as_int64, entries))))
        except ShapeError as error:
            raise ShapeError(_prefixed(message, f"tensor {len(checked)}: {error.message}")) from None
    return Assert(True, checked, name=name)  # As it is stateful, the checks that it reads are run.


def _dtype_of(x: Operand) -> DType | None:
    return next(iter(dtypes_among(x)), None) if isinstance(x, Tensor | Ragged) else convert_to_tensor(x).dtype


def assert_type(tensor: Operand, tf_type: DTypeLike, message: object = None, name: str | None = None) -> None:
    """Fails at once unless `tensor` has the dtype `tf_type`."""
    dtype = _dtype_of(tensor)
    if dtype is None or dtype != as_dtype(tf_type):
        raise DTypeError(_prefixed(message, f"expected {dtype_name(as_dtype(tf_type))}, got {dtype_name(dtype)}"))


def assert_integer(x: Operand, message: object = None, name: str | None = None) -> None:
    """Fails at once unless `x` has an integer dtype."""
    dtype = _dtype_of(x)
    if dtype is None or dtype.kind not in "iu":
        raise DTypeError(_prefixed(message, f"expected integers, got {dtype_name(dtype)}"))
