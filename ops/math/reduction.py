"""Reductions over axes, and scans along one."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Protocol, overload

import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import DTypeError
from opreg.graph import Dense, DTypeLike, IndexedSlices, Node, Tensor, TensorLike, TensorOrArray, convert_to_tensor
from opreg.ops.array_tools import raw_op, skip_if_shape_is_kept
from opreg.ops.dispatch import Ragged, dispatchable
from opreg.ops.math.broadcasting import shape_of
from opreg.ops.math.elementwise import FLOAT, NUMBER, REAL, conj, kind_of, named, real
from opreg.ops.types import Gradients, Operand, R, RaggedOrDense
from opreg.registry import declare_op, gradient, not_differentiable, rewrite

__all__ = [
    "argmax", "argmin", "cumsum", "reduce_all", "reduce_any", "reduce_logsumexp", "reduce_max", "reduce_mean",
    "reduce_min", "reduce_prod", "reduce_sum",
]  # fmt: skip

_INDEX = "Tidx: {int32, int64} = DT_INT32"


class Reduction(Protocol):
    @overload
    def __call__(
        self, input_tensor: Ragged, axis: TensorLike, keepdims: bool = False, name: str | None = None
    ) -> RaggedOrDense: ...
    @overload
    def __call__(
        self, input_tensor: Operand, axis: TensorLike | None = None, keepdims: bool = False, name: str | None = None
    ) -> Dense: ...


def _as_reduction(dense: Callable[[TensorLike, TensorLike | None, bool, str | None], Dense]) -> Reduction:
    """`dispatchable`, for a function that then needs no overloads of its own."""
    return dispatchable(dense)


def reduce(
    op: str, x: TensorLike, axis: TensorLike | None = None, keepdims: bool = False, name: str | None = None
) -> Dense:
    """Calls a reduction op. An `axis` of None means all of them."""
    if axis is None:
        x = convert_to_tensor(x, dtype_hint="bool" if op in ("All", "Any") else None)
        if x.ndim is not None:
            axis = np.arange(x.ndim, dtype=np.int32)
        elif keepdims:
            axis = raw.Range(0, raw.Rank(x), 1)
        else:  # Flattening shows inference that the result is a scalar.
            x, axis = raw.Reshape(x, [-1]), 0
    return raw_op(op)(x, list(axis) if type(axis) is range else axis, keep_dims=bool(keepdims), name=name)


def _reduction(python_name: str, op: str, types: str, doc: str) -> Reduction:
    dtype, attrs = ("bool", []) if types == "bool" else ("T", [f"T: {types}"])
    declare_op(
        op,
        [f"input: {dtype}", "reduction_indices: Tidx  # An axis or a vector of distinct axes, in [-rank, rank)."],
        [f"output: {dtype}"],
        ["keep_dims: bool = false  # Whether the reduced axes stay, with size 1.", *attrs, _INDEX],
        doc=doc,
    )
    rewrite(op)(skip_if_shape_is_kept)

    def function(
        input_tensor: TensorLike, axis: TensorLike | None = None, keepdims: bool = False, name: str | None = None
    ) -> Dense:
        return reduce(op, input_tensor, axis, keepdims, name)

    return dispatchable(named(function, python_name, f"{doc} Without `axis`, all axes are reduced.", __name__))


reduce_sum = _reduction("reduce_sum", "Sum", NUMBER, "The sum over some axes.")
reduce_prod = _reduction("reduce_prod", "Prod", NUMBER, "The product over some axes.")
reduce_mean = _reduction("reduce_mean", "Mean", NUMBER, "The mean over some axes; for integers, rounded toward 0.")
reduce_max = _reduction("reduce_max", "Max", REAL, "The maximum over some axes: -inf or the lowest integer if empty.")
reduce_min = _reduction("reduce_min", "Min", REAL, "The minimum over some axes: inf or the highest integer if empty.")
reduce_all = _reduction("reduce_all", "All", "bool", "Whether all elements over some axes are true.")
reduce_any = _reduction("reduce_any", "Any", "bool", "Whether any element over some axes is true.")

for _op, _extreme in (("ArgMax", "largest"), ("ArgMin", "smallest")):
    declare_op(
        _op,
        ["input: T", "dimension: Tidx  # An axis, which must not be empty."],
        ["output: output_type"],
        ["T: {realnumbertype, bool}", _INDEX, "output_type: {int32, int64} = DT_INT64"],
        doc=f"The position of the first {_extreme} element along an axis. NaN wins.",
    )
for _op, _total in (("Cumsum", "sums"), ("Cumprod", "products")):
    declare_op(
        _op,
        ["x: T", "axis: Tidx"],
        ["out: T"],
        [
            "exclusive: bool = false  # Whether an element is left out of its own result.",
            "reverse: bool = false  # Whether to start from the end.",
            f"T: {NUMBER}",
            _INDEX,
        ],
        doc=f"The running {_total} along an axis.",
    )

# The gradients are made of these three, so that they need neither a known rank nor constant axes, and never divide.
_SCAN_AXES = "axes: Tidx  # An axis, or several that are walked as one."
declare_op(
    "SumGrad",
    ["grad: T", "shape: Tshape  # That of the reduction's input.", "reduction_indices: Tidx"],
    ["output: T"],
    ["keep_dims: bool = false", f"T: {NUMBER}", "Tshape: {int32, int64} = DT_INT32", _INDEX],
    doc="Repeats the result of a reduction along the reduced axes: the adjoint of Sum.",
)
declare_op(
    "ExclusiveCumprod",
    ["x: T", _SCAN_AXES],
    ["out: T"],
    ["reverse: bool = false", f"T: {FLOAT}", _INDEX],
    doc="`out[0] = 1` and `out[i+1] = out[i]*x[i]`, along some axes.",
)
declare_op(
    "DiscountedCumsum",
    ["x: T", "factors: T  # With the shape of `x`.", _SCAN_AXES],
    ["out: T"],
    ["reverse: bool = false", f"T: {FLOAT}", _INDEX],
    doc="`out[0] = 0` and `out[i+1] = out[i]*factors[i] + x[i]`, along some axes.",
)
not_differentiable("All", "Any", "ArgMax", "ArgMin")


def _spread(op: Node, reduced: TensorLike) -> Dense:
    x, axes = op.inputs
    return raw.SumGrad(reduced, shape_of(x), axes, keep_dims=op.attr("keep_dims"))


@gradient("Sum")
def sum_grad(op: Node, grad: Tensor) -> Gradients:
    return _spread(op, grad), None


@gradient("SumGrad")
def sum_grad_grad(op: Node, grad: Tensor) -> Gradients:
    return raw.Sum(grad, op.inputs[2], keep_dims=op.attr("keep_dims")), None, None


@gradient("Mean")
def mean_grad(op: Node, grad: Tensor) -> Gradients:
    x, axes = op.inputs
    if x.ndim is not None and axes.spec.is_constant:
        count = math.prod(x.shape[axis] for axis in axes.spec.value.ravel().tolist())
        if isinstance(count, int):
            return _spread(op, grad * (1 / max(count, 1))), None
    before, after = (raw.Maximum(raw.Size(t, out_type="int64"), 1) for t in (x, grad))
    return _spread(op, grad * raw.Cast(after / before, DstT=grad.dtype)), None


@gradient("Max")
@gradient("Min")
def extremum_grad(op: Node, grad: Tensor) -> Gradients:
    """Ties share the gradient equally."""
    x, axes = op.inputs
    wins = raw.Equal(x, _spread(op, op.outputs[0]))
    ties = raw.Sum(raw.Cast(wins, DstT="int64"), axes, keep_dims=op.attr("keep_dims"))
    share = grad * raw.Cast(1 / raw.Maximum(ties, 1), DstT=grad.dtype)
    return raw.SelectV2(wins | raw.IsNan(x), _spread(op, share), 0), None


@gradient("Prod")
def prod_grad(op: Node, grad: Tensor) -> Gradients:
    before, after = (raw.ExclusiveCumprod(*op.inputs, reverse=reverse) for reverse in (False, True))
    return _spread(op, grad) * before * after, None


@gradient("Cumsum")
def cumsum_grad(op: Node, grad: Tensor) -> Gradients:
    return raw.Cumsum(grad, op.inputs[1], exclusive=op.attr("exclusive"), reverse=not op.attr("reverse")), None


@gradient("Cumprod")
@gradient("ExclusiveCumprod")
def cumprod_grad(op: Node, grad: Tensor) -> Gradients:
    (x, axes), reverse = op.inputs, op.attr("reverse")
    if op.attrs.get("exclusive", True):
        return op.outputs[0] * raw.DiscountedCumsum(grad, x, axes, reverse=not reverse), None
    later = raw.DiscountedCumsum(grad * x, x, axes, reverse=not reverse)
    return raw.ExclusiveCumprod(x, axes, reverse=reverse) * (grad + later), None


@gradient("DiscountedCumsum")
def discounted_cumsum_grad(op: Node, grad: Tensor) -> Gradients:
    d_x = raw.DiscountedCumsum(grad, *op.inputs[1:], reverse=not op.attr("reverse"))
    return d_x, d_x * op.outputs[0], None


@overload
def argmax(
    input: Ragged, axis: TensorLike | None = None, output_type: DTypeLike = "int64", name: str | None = None
) -> RaggedOrDense: ...
@overload
def argmax(
    input: TensorLike, axis: TensorLike | None = None, output_type: DTypeLike = "int64", name: str | None = None
) -> Dense: ...
@dispatchable
def argmax(
    input: TensorLike, axis: TensorLike | None = None, output_type: DTypeLike = "int64", name: str | None = None
) -> Dense:
    """The position of the first largest element along `axis`, which is 0 by default."""
    return raw.ArgMax(input, 0 if axis is None else axis, output_type=output_type, name=name)


@overload
def argmin(
    input: Ragged, axis: TensorLike | None = None, output_type: DTypeLike = "int64", name: str | None = None
) -> RaggedOrDense: ...
@overload
def argmin(
    input: TensorLike, axis: TensorLike | None = None, output_type: DTypeLike = "int64", name: str | None = None
) -> Dense: ...
@dispatchable
def argmin(
    input: TensorLike, axis: TensorLike | None = None, output_type: DTypeLike = "int64", name: str | None = None
) -> Dense:
    """The position of the first smallest element along `axis`, which is 0 by default."""
    return raw.ArgMin(input, 0 if axis is None else axis, output_type=output_type, name=name)


@overload
def cumsum(
    x: R, axis: TensorLike = 0, exclusive: bool = False, reverse: bool = False, name: str | None = None
) -> R: ...
@overload
def cumsum(
    x: TensorLike, axis: TensorLike = 0, exclusive: bool = False, reverse: bool = False, name: str | None = None
) -> Dense: ...
@dispatchable
def cumsum(
    x: TensorLike, axis: TensorLike = 0, exclusive: bool = False, reverse: bool = False, name: str | None = None
) -> Dense:
    """The running sums along `axis`: `[a, a+b, a+b+c]`, or `[0, a, a+b]` if `exclusive`."""
    return raw.Cumsum(x, axis, exclusive=exclusive, reverse=reverse, name=name)


@overload
def cumprod(
    x: R, axis: TensorLike = 0, exclusive: bool = False, reverse: bool = False, name: str | None = None
) -> R: ...
@overload
def cumprod(
    x: TensorLike, axis: TensorLike = 0, exclusive: bool = False, reverse: bool = False, name: str | None = None
) -> Dense: ...
@dispatchable
def cumprod(
    x: TensorLike, axis: TensorLike = 0, exclusive: bool = False, reverse: bool = False, name: str | None = None
) -> Dense:
    """The running products along `axis`: `[a, a*b, a*b*c]`, or `[1, a, a*b]` if `exclusive`."""
    return raw.Cumprod(x, axis, exclusive=exclusive, reverse=reverse, name=name)


@_as_reduction
def reduce_logsumexp(
    input_tensor: TensorLike, axis: TensorLike | None = None, keepdims: bool = False, name: str | None = None
) -> Dense:
    """`log(reduce_sum(exp(input_tensor)))`, without overflow."""
    x = convert_to_tensor(input_tensor, dtype_hint="float32")
    peak = raw.StopGradient(reduce("Max", x, axis, True))
    shift = raw.SelectV2(raw.IsFinite(peak), peak, 0)
    total = reduce("Sum", raw.Exp(raw.Sub(x, shift)), axis, keepdims)
    return raw.AddV2(raw.Log(total), shift if keepdims else reduce("Sum", shift, axis), name=name)


def squared_modulus(x: TensorOrArray) -> Dense:
    """`abs(x)**2`, which is real."""
    return real(raw.Mul(x, conj(x))) if kind_of(x) == "c" else raw.Square(x)


@_as_reduction
def reduce_variance(
    input_tensor: TensorLike, axis: TensorLike | None = None, keepdims: bool = False, name: str | None = None
) -> Dense:
    """The mean squared distance from the mean. The input must be floats or complex numbers."""
    x = convert_to_tensor(input_tensor, dtype_hint="float32")
    if kind_of(x) in "iu":
        raise DTypeError(f"the variance needs floats, got {x.dtype}; use opreg.cast")
    return reduce("Mean", squared_modulus(raw.Sub(x, reduce("Mean", x, axis, True))), axis, keepdims, name)


@_as_reduction
def reduce_std(
    input_tensor: TensorLike, axis: TensorLike | None = None, keepdims: bool = False, name: str | None = None
) -> Dense:
    """The square root of `reduce_variance`."""
    return raw.Sqrt(reduce_variance(input_tensor, axis, keepdims), name=name)


def root(total: TensorLike, degree: float, name: str | None = None) -> Dense:
    """`total ** (1 / degree)`, with a gradient of 0 at 0, where the slope is infinite."""
    is_zero = raw.Equal(total, 0)
    safe = raw.SelectV2(is_zero, 1, total)
    return raw.SelectV2(is_zero, 0, raw.Sqrt(safe) if degree == 2 else raw.Pow(safe, 1 / degree), name=name)


def elements_for_norm(x: TensorLike, axis: object = None) -> TensorLike:
    """`x`, or for `IndexedSlices` reduced as a whole, a small tensor with the same norms: one zero row for them all."""
    if axis is not None or not isinstance(x, IndexedSlices) or x.ndim is None:
        return x
    return raw.Pad(x._summed().values, [[0, 1], *[[0, 0]] * (x.ndim - 1)])


@_as_reduction
def reduce_euclidean_norm(
    input_tensor: TensorLike, axis: TensorLike | None = None, keepdims: bool = False, name: str | None = None
) -> Dense:
    """The square root of the sum of squared moduli."""
    x = convert_to_tensor(elements_for_norm(input_tensor, axis), dtype_hint="float32")
    return root(reduce("Sum", raw.Mul(x, conj(x)), axis, keepdims), 2, name)


@overload
def count_nonzero(
    input: Ragged,
    axis: TensorLike | None = None,
    keepdims: bool | None = None,
    dtype: DTypeLike = "int64",
    name: str | None = None,
) -> RaggedOrDense: ...
@overload
def count_nonzero(
    input: TensorLike,
    axis: TensorLike | None = None,
    keepdims: bool | None = None,
    dtype: DTypeLike = "int64",
    name: str | None = None,
) -> Dense: ...
@dispatchable
def count_nonzero(
    input: TensorLike,
    axis: TensorLike | None = None,
    keepdims: bool | None = None,
    dtype: DTypeLike = "int64",
    name: str | None = None,
) -> Dense:
    """How many elements are not 0, False or the empty string."""
    x = convert_to_tensor(input)
    zeros: dict[str, bool | bytes] = {"b": False, "O": b""}
    is_nonzero = raw.NotEqual(x, zeros.get(kind_of(x), 0))
    total = reduce("Sum", raw.Cast(is_nonzero, DstT="int64"), axis, bool(keepdims))
    return raw.Cast(total, DstT=dtype, name=name)
