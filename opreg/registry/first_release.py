"""Which op names the first release took. Any other name was free for programs, and so stays theirs to take.

These lists never grow.
"""

_OPS = """
    Abs Acos Acosh Add AddN AddV2 All Angle Any ArgMax ArgMin ArgSort Asin Asinh Assert AssertAll Atan Atan2 Atanh
    BatchGather BatchGatherGradient BatchMatMulV2 BiasAdd BiasAddGrad BitwiseAnd BitwiseOr BitwiseXor BroadcastArgs
    BroadcastGradientArgs BroadcastTo Case Cast Ceil CheckCount CheckNumerics CheckRowSplits CheckSamePartition
    CheckShape Cholesky ClipByValue Complex ComplexAbs ConcatOffset ConcatV2 Conj ConjugateTranspose Const Cos Cosh
    Cumprod Cumsum DenseBincount DiscountedCumsum Div DivNoNan DynamicPartition DynamicStitch Einsum Elu EluGrad
    EnsureShape Equal Erf Erfc ExclusiveCumprod Exp ExpandDims Expm1 Fill Floor FloorDiv FloorMod Gather GatherNd
    GatherReduce GatherV2 GatherV2Gradient Greater GreaterEqual Guard Identity If Imag Invert InvertPermutation
    IsFinite IsInf IsNan LeakyRelu LeakyReluGrad LeftShift Less LessEqual ListDiff Log Log1p LogSoftmax LogicalAnd
    LogicalNot LogicalOr LowerBound MatMul MatrixBandPart MatrixCofactors MatrixDeterminant MatrixDiag
    MatrixDiagPart MatrixInverse MatrixSetDiag MatrixSolve Max Maximum Mean Min Minimum MirrorPad MirrorPadGrad Mod
    Mul MulNoNan Multinomial Neg NoOp NotEqual OneHot OnesLike Pack Pad PadV2 Placeholder PlaceholderWithDefault Pow
    PreventGradient Prod RaggedCumsum RaggedGather RaggedPositions RaggedRange RaggedReduce RaggedTensorToSparse
    RaggedTensorToTensor RandomShuffle RandomStandardNormal RandomUniform RandomUniformInt Range Rank Real RealDiv
    Reciprocal ReciprocalGrad Relu Relu6 Relu6Grad ReluGrad Repeat RepeatGradient Reshape ReverseV2 RightShift Rint
    Roll Round RowBincount RowLengthsToSplits RowSplitsToLengths RowSplitsToSegmentIds Rsqrt RsqrtGrad ScatterNd
    SegmentIdsToRowSplits SegmentMax SegmentMean SegmentMin SegmentProd SegmentSum Select SelectV2 Selu SeluGrad
    Shape ShapeN Sigmoid SigmoidGrad Sign Sin Sinh Size Slice Softmax SoftmaxCrossEntropyWithLogits Softplus
    SoftplusGrad Softsign SoftsignGrad Sort SparseSegmentMean SparseSegmentMeanWithNumSegments SparseSegmentSqrtN
    SparseSegmentSqrtNWithNumSegments SparseSegmentSum SparseSegmentSumWithNumSegments
    SparseSoftmaxCrossEntropyWithLogits Split SplitV Sqrt SqrtGrad Square SquaredDifference Squeeze
    StatelessMultinomial StatelessRandomNormal StatelessRandomShuffle StatelessRandomUniform
    StatelessRandomUniformInt StatelessTruncatedNormal StopGradient StridedSlice StridedSliceGrad Sub Sum SumGrad
    SumToShape Tan Tanh TanhGrad TensorListFromTensor TensorListGetItem TensorListReserve TensorListSetItem
    TensorListStack TensorScatterAdd TensorScatterSub TensorScatterUpdate TensorToRagged Tile TopKV2 Transpose
    TruncateDiv TruncateMod TruncatedNormal Unique UniqueWithCounts Unpack UnsortedSegmentMax UnsortedSegmentMin
    UnsortedSegmentProd UnsortedSegmentSum UpperBound Where While Xdivy Xlogy ZerosLike
"""
_RESERVED = frozenset(_OPS.split())
_ONNX_DOMAINS = ("onnx::", "ai.onnx.")
_RUNTIME_OPS = ("com.microsoft::", "onnx::SimplifiedLayerNormalization")


def is_reserved(op: str) -> bool:
    """Whether a program must say `replace=True` to replace what opreg registers for this op."""
    return op in _RESERVED


def was_unknown(op: str) -> bool:
    """Whether files had this op with nobody declaring it, so that a program's rules for it take one list of inputs."""
    return op.startswith(_RUNTIME_OPS)


def listed_name(op: str) -> str:
    """The name under which opreg keeps its rules for the form of such an op that takes one list."""
    return f"{op}(listed)"


def was_declared(op: str) -> bool:
    """Whether a program's declaration of this op replaces opreg's, and so inherits its rules."""
    return op in _RESERVED or (op.startswith(_ONNX_DOMAINS) and not was_unknown(op))
