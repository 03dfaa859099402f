"""Matrix products."""

from __future__ import annotations

from opreg import builtin_ops as raw
from opreg.graph import Node, Tensor
from opreg.ops.onnx.common import INT64, arange, as_float, cast, computes, larger, reshape
from opreg.schema import as_dtype
from opreg.shapes import DimLike, is_provably_equal
from opreg.shapes.algebra import broadcast_size
from opreg.shapes.einsum import join_equation, split_equation


def matrix_product(a: Tensor, b: Tensor, transpose_a: bool = False, transpose_b: bool = False) -> Tensor:
    """NumPy's `matmul` of real tensors. A vector is a row on the left and a column on the right."""
    if a.ndim == 1:
        product = matrix_product(raw.ExpandDims(a, 0), b, False, transpose_b)
        return raw.Squeeze(product, squeeze_dims=[-1 if b.ndim == 1 else -2])
    if b.ndim == 1:
        return raw.Squeeze(matrix_product(a, raw.ExpandDims(b, 1), transpose_a), squeeze_dims=[-1])
    if a.ndim == b.ndim == 2:
        return raw.MatMul(a, b, transpose_a=transpose_a, transpose_b=transpose_b)
    return raw.BatchMatMulV2(a, b, adj_x=transpose_a, adj_y=transpose_b)


@computes("MatMul")
def mat_mul(op: Node) -> Tensor:
    return matrix_product(*op.inputs)


@computes("Gemm")
def gemm(op: Node) -> Tensor:
    (a, b, c), alpha, beta = op.inputs, op.attr("alpha"), op.attr("beta")
    product = matrix_product(a, b, bool(op.attr("transA")), bool(op.attr("transB")))
    if product.ndim != op.outputs[0].ndim:  # ONNX Runtime takes a vector as one row.
        product = raw.ExpandDims(product, 0)
    if not (alpha.is_integer() and beta.is_integer()):
        product, c = as_float(product), None if c is None else as_float(c)
    product = _scaled(product, alpha)
    return product if c is None or beta == 0 else raw.AddV2(product, _scaled(c, beta))


def _scaled(x: Tensor, factor: float) -> Tensor:
    return x if factor == 1 else raw.Mul(x, int(factor) if factor.is_integer() and abs(factor) < 2**31 else factor)


@computes("Einsum")
def einsum(op: Node) -> Tensor:
    terms, output = split_equation(op.attr("equation"))
    return raw.Einsum(_with_equal_labels(terms, op.inputs[0]), equation=join_equation(terms, output))


def _with_equal_labels(terms: list[str], operands: list[Tensor]) -> list[Tensor]:
    """The operands with each size of 1 stretched to its label's size, since the primitive does not broadcast those."""
    labels = []
    for term, x in zip(terms, operands, strict=True):
        before, _, after = term.partition("...")
        labels.append([*before, *[""] * (len(x.shape) - len(before + after)), *after])
    sizes: dict[str, DimLike] = {}
    for own, x in zip(labels, operands, strict=True):
        for label, size in zip(own, x.shape, strict=True):
            other = sizes.setdefault(label, size)
            if label and not is_provably_equal(other, size):
                sizes[label] = broadcast_size(other, size)
    stretched = []
    for own, x in zip(labels, operands, strict=True):
        wanted = [sizes[label] if label else size for label, size in zip(own, x.shape, strict=True)]
        is_kept = all(map(is_provably_equal, wanted, x.shape))
        stretched.append(x if is_kept else raw.BroadcastTo(x, wanted, Tidx=INT64))
    return stretched


@computes("Det")
def det(op: Node) -> Tensor:
    return raw.MatrixDeterminant(op.inputs[0])


@computes("GroupedMatMul")
def grouped_mat_mul(op: Node) -> Tensor:
    """One product per group, of the rows that chose it."""
    x, weights, choices, bias = op.inputs
    groups, (rows, per_row) = int(weights.shape[0]), choices.shape
    matrices = raw.Unpack(weights, num=groups)
    chosen = reshape(choices, [rows * per_row])
    chosen = raw.Guard(chosen, (chosen >= 0) & (chosen < groups), message=f"group_indices must be in [0, {groups})")
    places = raw.DynamicPartition(arange(0, rows * per_row), cast(chosen, as_dtype("int32")), num_partitions=groups)
    products = [
        raw.MatMul(raw.GatherV2(x, place // larger(per_row, 1), 0), matrix, transpose_b=bool(op.attr("transB")))
        for place, matrix in zip(places, matrices, strict=True)
    ]
    joined = raw.DynamicStitch([cast(place, as_dtype("int32")) for place in places], products)
    result = reshape(joined, [rows, per_row, joined.shape[1]])
    return result if bias is None else raw.AddV2(result, raw.GatherV2(bias, choices, 0))
