"""The multiply-adds of the primitives: those of matrix products and convolutions, as PyTorch's flop counter has it."""

from __future__ import annotations

import math

from opreg.graph import Node, Tensor
from opreg.registry import cost
from opreg.registry.rules import COSTS, CostKind, CostRule, attach
from opreg.shapes import DimLike
from opreg.shapes.algebra import broadcast_size
from opreg.shapes.einsum import spell_out
from opreg.transforms import known_dims

_VIEWS = """
    CheckNumerics CheckRowSplits CheckShape EnsureShape ExpandDims Guard Identity PlaceholderWithDefault
    PreventGradient Reshape Squeeze StopGradient
"""
_ELEMENTWISE = """
    Abs Acos Acosh Add AddN AddV2 Angle Asin Asinh Atan Atan2 Atanh BiasAdd BitwiseAnd BitwiseOr BitwiseXor Cast Ceil
    ClipByValue Complex ComplexAbs Conj Cos Cosh Div DivNoNan Elu Equal Erf Erfc Exp Expm1 Floor FloorDiv FloorMod
    Greater GreaterEqual Imag Invert IsFinite IsInf IsNan LeakyRelu LeakyReluGrad LeftShift Less LessEqual Log Log1p
    LogicalAnd LogicalNot LogicalOr Maximum Minimum Mod Mul MulNoNan Neg NotEqual Pow Real RealDiv Reciprocal
    ReciprocalGrad Relu Relu6 Relu6Grad ReluGrad RightShift Rint Round Rsqrt RsqrtGrad Select SelectV2 Sigmoid
    SigmoidGrad Sign Sin Sinh Softplus SoftplusGrad Sqrt SqrtGrad Square SquaredDifference Sub Tan Tanh TanhGrad
    TruncateDiv TruncateMod
"""
_REDUCING = """
    All Any ArgMax ArgMaxPooling ArgMin AvgPooling AvgPoolingGrad BiasAddGrad Cumprod Cumsum CumulativeLogsumexp
    DenseBincount DiscountedCumsum ExclusiveCumprod GatherReduce LogSoftmax Max MaxPooling Mean Min Prod RaggedCumsum
    RaggedDiscountedCumsum RaggedReduce RowBincount SegmentMax SegmentMean SegmentMin SegmentProd SegmentSum Softmax
    SparseSegmentMean SparseSegmentMeanWithNumSegments SparseSegmentSum SparseSegmentSumWithNumSegments
    SparseSoftmaxCrossEntropyWithLogits Sum SumGrad SumToShape UnsortedSegmentMax UnsortedSegmentMin
    UnsortedSegmentProd UnsortedSegmentSum
"""
_MOVING = """
    BatchGather BatchGatherGradient BroadcastTo ConcatV2 ConjugateTranspose DynamicPartition DynamicStitch Gather
    GatherNd GatherV2 GatherV2Gradient MatrixBandPart MatrixDiag MatrixDiagPart MatrixSetDiag MirrorPad MirrorPadGrad
    Pack Pad PadV2 RaggedGather RaggedTensorToSparse RaggedTensorToTensor Repeat RepeatGradient ReverseV2 Roll
    ScatterNd Slice Split SplitV StridedSlice StridedSliceGrad TensorListFromTensor TensorListGetItem
    TensorListReserve TensorListSetItem TensorListStack TensorScatterAdd TensorScatterSub TensorScatterUpdate
    TensorToRagged Tile Transpose Unpack
"""
_SEARCHING = """
    ArgSort BatchNonMaxSuppression InvertPermutation LexicalArgSort ListDiff LowerBound Sort TopKV2 Unique
    UniqueWithCounts UpperBound Where
"""
_GENERATING = """
    Const Fill Multinomial OneHot OnesLike Placeholder RaggedPositions RaggedRange RandomShuffle RandomStandardNormal
    RandomUniform RandomUniformInt Range StatelessMultinomial StatelessRandomNormal StatelessRandomShuffle
    StatelessRandomUniform StatelessRandomUniformInt StatelessTruncatedNormal TruncatedNormal ZerosLike
"""
_BOOKKEEPING = """
    Assert AssertAll BroadcastArgs BroadcastGradientArgs CheckCount CheckSamePartition ConcatOffset NoOp Rank
    RowLengthsToSplits RowSplitsToLengths RowSplitsToSegmentIds SegmentIdsToRowSplits Shape ShapeN Size
"""


def _nothing(op: Node) -> int:
    return 0


def has_no_products(ops: str, kind: CostKind = "plain", prefix: str = "") -> None:
    """For each op that `ops` names, with spaces between. The nodes in its bodies may have some."""
    for op in ops.split():
        attach(COSTS, "the cost", prefix + op, 0, CostRule(_nothing, kind), _nothing, False)


has_no_products(_ELEMENTWISE + _REDUCING + _MOVING + _SEARCHING + _GENERATING + _BOOKKEEPING)
has_no_products(_VIEWS, "view")
has_no_products("If Case", "branches")
has_no_products("Loop Scan", "loop")


def _size(tensor: Tensor) -> DimLike:
    return tensor.shape.num_elements()


def _dim(tensor: Tensor, axis: int) -> DimLike:
    return tensor.shape[axis]


@cost("MatMul")
def mat_mul_cost(op: Node) -> DimLike:
    return _size(op.outputs[0]) * _dim(op.inputs[0], 0 if op.attr("transpose_a") else 1)


@cost("BatchMatMulV2")
def batch_mat_mul_cost(op: Node) -> DimLike:
    return _size(op.outputs[0]) * _dim(op.inputs[0], -2 if op.attr("adj_x") else -1)


@cost("IntegerMatMul")
@cost("BlockQuantizedMatMul")
def quantised_mat_mul_cost(op: Node) -> DimLike:
    return _size(op.outputs[0]) * _dim(op.inputs[0], -1)


@cost("RaggedMatMul")
def ragged_mat_mul_cost(op: Node) -> DimLike:
    """Only the sizes of each pair tell. Its decomposition has no matrix product, and would make it seem free."""
    return sum(map(math.prod, zip(*map(known_dims, op.inputs[2:]), strict=True)))


@cost("Einsum")
def einsum_cost(op: Node) -> DimLike:
    """Two operands at a time, from the left. Where they share no label that is summed, there is no matrix product."""
    shapes, equation = [x.shape for x in op.inputs[0]], op.attr("equation")
    terms, output = spell_out(equation, list(map(len, shapes)))
    sizes: dict[str, DimLike] = {}
    for term, shape in zip(terms, shapes, strict=True):
        for label, size in zip(term, shape, strict=True):
            # Only the axes under an ellipsis broadcast.
            sizes[label] = size if label in equation else broadcast_size(sizes.get(label, 1), size)
    operands, kept = list(map(set, terms)), set(output)
    total: DimLike = 0
    so_far, *others = operands
    for position, operand in enumerate(others):
        needed = kept.union(*others[position + 1 :])
        summed, so_far = (so_far & operand) - needed, (so_far | operand) & needed
        if summed:
            total += math.prod(sizes[label] for label in summed | so_far)
    return total


def _convolved(filters: Tensor, result: Tensor) -> DimLike:
    return _size(result) * filters.shape[:-1].num_elements()


@cost("Convolution")
def convolution_cost(op: Node) -> DimLike:
    return _convolved(op.inputs[1], op.outputs[0])


@cost("ConvolutionInputGrad")
def convolution_input_grad_cost(op: Node) -> DimLike:
    return _convolved(op.inputs[1], op.inputs[2])


@cost("ConvolutionFilterGrad")
def convolution_filter_grad_cost(op: Node) -> DimLike:
    return _convolved(op.outputs[0], op.inputs[2])


# The factorisations have their textbook leading terms.


@cost("MatrixInverse")
@cost("MatrixCofactors")
def matrix_inverse_cost(op: Node) -> DimLike:
    return _size(op.inputs[0]) * _dim(op.inputs[0], -1)


@cost("MatrixDeterminant")
def matrix_determinant_cost(op: Node) -> DimLike:
    return matrix_inverse_cost(op) // 3


@cost("Cholesky")
def cholesky_cost(op: Node) -> DimLike:
    return matrix_inverse_cost(op) // 6


@cost("MatrixSolve")
def matrix_solve_cost(op: Node) -> DimLike:
    return matrix_determinant_cost(op) + _size(op.outputs[0]) * _dim(op.inputs[0], -1)


@cost("PairedFFT")
def paired_fft_cost(op: Node) -> DimLike:
    """`2 n log2 n` real ones for each transform. No formula has the logarithm of a symbolic length."""
    length = int(_dim(op.inputs[0], -2))
    return _size(op.inputs[0]) * max(length - 1, 0).bit_length()
