"""Reductions, and ops that run along one axis."""

from __future__ import annotations

from opreg import builtin_ops as raw
from opreg.errors import InvalidArgumentError
from opreg.graph import Node, Tensor
from opreg.ops.onnx.common import BOOL, INT64, as_float, axes_of, computes, single


def _axes(op: Node) -> list[int]:
    rank = op.inputs[0].ndim
    if not (axes := axes_of(op, rank)):
        return [] if op.attrs.get("noop_with_empty_axes") else list(range(rank))
    return sorted(set(axes)) if rank else []  # ONNX Runtime takes an axis twice, and a scalar for a vector.


def _reduce(op: Node, primitive: str, x: Tensor) -> Tensor:
    axes = _axes(op)
    result: Tensor = getattr(raw, primitive)(x, axes, keep_dims=bool(op.attr("keepdims"))) if axes else x
    return result


@computes("ReduceSum ReduceMean ReduceProd ReduceMax ReduceMin", keeps_half=True)
def reduce(op: Node) -> Tensor:
    x, name = op.inputs[0], op.type.removeprefix("onnx::Reduce")
    return _reduce(op, {"Max": "Any", "Min": "All"}[name] if x.dtype == BOOL else name, x)


@computes("ReduceL1", keeps_half=True)
def reduce_l1(op: Node) -> Tensor:
    return _reduce(op, "Sum", raw.Abs(op.inputs[0]))


@computes("ReduceSumSquare")
def reduce_sum_square(op: Node) -> Tensor:
    return _reduce(op, "Sum", raw.Square(op.inputs[0]))


def _norm(sum_of_squares: Tensor) -> Tensor:
    """The maximum changes no value, but makes the gradient at 0 be 0 rather than NaN."""
    return raw.Sqrt(raw.Maximum(0, sum_of_squares))


@computes("ReduceL2")
def reduce_l2(op: Node) -> Tensor:
    return _norm(_reduce(op, "Sum", raw.Square(as_float(op.inputs[0]))))


@computes("ReduceLogSum")
def reduce_log_sum(op: Node) -> Tensor:
    return raw.Log(_reduce(op, "Sum", as_float(op.inputs[0])))


@computes("ReduceLogSumExp")
def reduce_log_sum_exp(op: Node) -> Tensor:
    x, axes = as_float(op.inputs[0]), _axes(op)
    if not axes:
        return x
    peak = raw.Max(x, axes, keep_dims=True)
    shift = raw.StopGradient(raw.SelectV2(raw.IsFinite(peak), peak, 0))
    result = raw.AddV2(raw.Log(raw.Sum(raw.Exp(x - shift), axes, keep_dims=True)), shift)
    return result if op.attr("keepdims") else raw.Squeeze(result, squeeze_dims=axes)


@computes("LpNormalization")
def lp_normalization(op: Node) -> Tensor:
    (x,), axis, p = op.inputs, op.attr("axis"), op.attr("p")
    if p not in (1, 2):
        raise InvalidArgumentError(f"p must be 1 or 2, got {p}")
    total = raw.Sum(raw.Abs(x) if p == 1 else raw.Square(x), axis, keep_dims=True)
    return raw.DivNoNan(x, total if p == 1 else _norm(total))


@computes("ArgMax ArgMin", keeps_half=True)
def position_of_extreme(op: Node) -> Tensor:
    (x,), axis = op.inputs, op.attr("axis")
    first = raw.ArgMax if op.type == "onnx::ArgMax" else raw.ArgMin
    if op.attrs.get("select_last_index"):
        position = raw.Sub(x.shape[axis] - 1, first(raw.ReverseV2(x, [axis]), axis), T=INT64)
    else:
        position = first(x, axis)
    return raw.ExpandDims(position, axis) if op.attr("keepdims") else position


@computes("CumSum CumProd", keeps_half=True)
def cumulative(op: Node) -> Tensor:
    x, axis = op.inputs
    scan = raw.Cumsum if op.type == "onnx::CumSum" else raw.Cumprod
    return scan(x, single(axis), exclusive=bool(op.attr("exclusive")), reverse=bool(op.attr("reverse")))


@computes("LogCumSumExp")
def log_cum_sum_exp(op: Node) -> Tensor:
    return raw.CumulativeLogsumexp(op.inputs[0], op.attr("axis"))
