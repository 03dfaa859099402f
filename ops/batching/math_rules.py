"""Batching rules for elementwise ops, products and windows."""

from __future__ import annotations

from opreg import builtin_ops as raw
from opreg.graph import Node, Tensor
from opreg.ops.array_tools import as_int64, sizes_of
from opreg.ops.batching.batch import Batch, Outputs, merge_leading, move_axis, split_leading
from opreg.registry.binding import flatten_args, map_args
from opreg.registry.rules import batching
from opreg.shapes.einsum import join_equation, split_equation, unused_letters


@batching("MatrixSolve")
def batch_elementwise(op: Batch) -> Outputs:
    """For any op whose inputs broadcast along their leading axes."""
    rank = max(map(op.rank, flatten_args(op.inputs)))
    outputs: Outputs = op.call(*map_args(lambda x: op.aligned(x, rank), op.inputs))
    return outputs


@batching("IntegerMatMul")
def batch_integer_matmul(op: Batch) -> Outputs:
    """A zero point must broadcast to its matrix, which so needs the batch axis if that has it."""
    a, b, a_zero, b_zero = op.inputs
    op.inputs[:2] = op.mapped(a) if op.is_mapped(a_zero) else a, op.mapped(b) if op.is_mapped(b_zero) else b
    return batch_elementwise(op)


@batching("Equal")
@batching("NotEqual")
def batch_equal(op: Batch) -> Outputs:
    return batch_elementwise(op) if op.attr("incompatible_shape_error") else None


@batching("ClipByValue")
def batch_clip(op: Batch) -> Tensor:
    x, *bounds = op.inputs
    return raw.ClipByValue(op.mapped(x), *[op.aligned(bound, op.rank(x)) for bound in bounds])


def _channel_axis(node: Node, rank: int) -> int:
    return 1 if node.attr("data_format") in ("NCHW", b"NCHW") else rank - 1


@batching("BiasAdd")
def batch_bias_add(op: Batch) -> Outputs:
    rank = op.rank(op.inputs[0])

    def by_adding(node: Node) -> Tensor:
        x, bias = node.inputs
        axis = _channel_axis(node, rank)
        bias = raw.CheckShape(bias, sizes_of(x)[axis : axis + 1])
        return raw.AddV2(x, bias[(slice(None), *[None] * (rank - 1 - axis))])

    return op.by_parts(by_adding)


@batching("BiasAddGrad")
def batch_bias_add_grad(op: Batch) -> Tensor:
    rank = op.rank(op.inputs[0])
    return raw.Sum(op.inputs[0], [axis + 1 for axis in range(rank) if axis != _channel_axis(op.example, rank)])


def _times_matrix(x: Tensor, matrix: Tensor, transposes_x: bool, transposes_matrix: bool) -> Tensor:
    """One large product, where a stack of small ones would be far slower."""
    x = move_axis(x, -1, -2) if transposes_x else x
    leading = len(x.shape) - 1
    return split_leading(raw.MatMul(merge_leading(x, leading), matrix, transpose_b=transposes_matrix), x, leading)


@batching("MatMul")
@batching("BatchMatMulV2")
def batch_matmul(op: Batch) -> Tensor:
    a, b = op.inputs
    is_plain = op.type == "MatMul"
    flips_a, flips_b = map(op.attr, ("transpose_a", "transpose_b") if is_plain else ("adj_x", "adj_y"))
    if a.dtype is not None and a.dtype.kind == "f":
        if not op.is_mapped(b) and op.rank(b) == 2:
            return _times_matrix(a, b, flips_a, flips_b)
        if not op.is_mapped(a) and op.rank(a) == 2:
            return move_axis(_times_matrix(b, a, not flips_b, not flips_a), -1, -2)
    rank = max(op.rank(a), op.rank(b))
    a, b = op.aligned(a, rank), op.aligned(b, rank)
    if is_plain and (a.dtype is None or a.dtype.kind == "c"):  # `adj_x` would conjugate.
        return raw.BatchMatMulV2(move_axis(a, -1, -2) if flips_a else a, move_axis(b, -1, -2) if flips_b else b)
    return raw.BatchMatMulV2(a, b, adj_x=flips_a, adj_y=flips_b)


@batching("Einsum")
def batch_einsum(op: Batch) -> Tensor | None:
    (operands,), equation = op.inputs, op.attr("equation")
    terms, output = split_equation(equation)
    if not (label := unused_letters(equation)[:1]):
        return None
    labelled = [label + term if op.is_mapped(x) else term for term, x in zip(terms, operands, strict=True)]
    return raw.Einsum(operands, equation=join_equation(labelled, label + output))


@batching("Convolution")
@batching("MaxPooling")
@batching("AvgPooling")
@batching("ArgMaxPooling")
@batching("Multinomial")
def batch_in_own_batch(op: Batch) -> Tensor:
    """The first input has a batch axis already, which takes in the new one."""
    others = list(map(op.shared, op.inputs[1:]))
    x = op.mapped(op.inputs[0])
    return split_leading(op.call(merge_leading(x), *others), x)


@batching("ConvolutionInputGrad")
@batching("AvgPoolingGrad")
def batch_window_gradient(op: Batch) -> Tensor:
    *others, grad = op.inputs
    shape, *filters = map(op.shared, others)
    sizes = as_int64(shape)
    merged = op.call(raw.ConcatV2([sizes[:1] * op.size, sizes[1:]], 0), *filters, merge_leading(grad))
    return split_leading(merged, grad)
