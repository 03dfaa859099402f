# Written by `make generate`, so that editors can complete `opreg.raw_ops.`.

from collections.abc import Sequence
from typing import Any

def __getattr__(name: str) -> Any: ...

def Abs(x: Any, *, T: Any = None, name: str | None = None) -> Any:
    """The absolute value of a real `x`."""

def Acos(x: Any, *, T: Any = None, name: str | None = None) -> Any:
    """The inverse cosine of `x`."""

def Acosh(x: Any, *, T: Any = None, name: str | None = None) -> Any:
    """The inverse hyperbolic cosine of `x`."""

def Add(x: Any, y: Any, *, T: Any = None, name: str | None = None) -> Any:
    """`x + y`, which joins strings."""

def AddN(inputs: Sequence[Any], *, N: int | None = None, T: Any = None, name: str | None = None) -> Any:
    """Adds tensors of one shape."""

def AddV2(x: Any, y: Any, *, T: Any = None, name: str | None = None) -> Any:
    """`x + y`."""

def All(input: Any, reduction_indices: Any, *, keep_dims: bool = False, Tidx: Any = None, name: str | None = None) -> Any:
    """Whether all elements over some axes are true."""

def Angle(input: Any, *, T: Any = None, Tout: Any = 'float32', name: str | None = None) -> Any:
    """The argument, in [-pi, pi]."""

def Any(input: Any, reduction_indices: Any, *, keep_dims: bool = False, Tidx: Any = None, name: str | None = None) -> Any:
    """Whether any element over some axes is true."""

def ArgMax(input: Any, dimension: Any, *, T: Any = None, Tidx: Any = None, output_type: Any = 'int64', name: str | None = None) -> Any:
    """The position of the first largest element along an axis. NaN wins."""

def ArgMin(input: Any, dimension: Any, *, T: Any = None, Tidx: Any = None, output_type: Any = 'int64', name: str | None = None) -> Any:
    """The position of the first smallest element along an axis. NaN wins."""

def ArgSort(input: Any, *, descending: bool = False, T: Any = None, index_type: Any = 'int32', name: str | None = None) -> Any:
    """The positions along the last axis, in the order of `Sort`. Equal elements keep their order."""

def Asin(x: Any, *, T: Any = None, name: str | None = None) -> Any:
    """The inverse sine of `x`."""

def Asinh(x: Any, *, T: Any = None, name: str | None = None) -> Any:
    """The inverse hyperbolic sine of `x`."""

def Assert(condition: Any, data: Sequence[Any], *, T: Sequence[Any] | None = None, summarize: int = 3, name: str | None = None) -> Any:
    """Fails, showing `data`, unless `condition` holds."""

def AssertAll(condition: Any, operands: Sequence[Any], *, message: str = '', N: int | None = None, T: Any = None, name: str | None = None) -> Any:
    """Fails unless `condition` holds everywhere, showing the operands at the first position where it does not."""

def Atan(x: Any, *, T: Any = None, name: str | None = None) -> Any:
    """The inverse tangent of `x`."""

def Atan2(y: Any, x: Any, *, T: Any = None, name: str | None = None) -> Any:
    """The angle of the point `(x, y)`, in [-pi, pi]."""

def Atanh(x: Any, *, T: Any = None, name: str | None = None) -> Any:
    """The inverse hyperbolic tangent of `x`."""

def BatchGather(DATA: Any, INDICES: Any, *, T: Any = None, Tind: Any = None, name: str | None = None) -> Any:
    """Caffe2's gather on axis 1, with one set of indices for all rows: `DATA[:, INDICES]`."""

def BatchGatherGradient(DATA: Any, INDICES: Any, GO: Any, *, T: Any = None, Tind: Any = None, name: str | None = None) -> Any:
    """Adds each slice of `GO` to the place that BatchGather read it from. Repeats add up."""

def BatchMatMulV2(x: Any, y: Any, *, T: Any = None, adj_x: bool = False, adj_y: bool = False, grad_x: bool = False, grad_y: bool = False, name: str | None = None) -> Any:
    """The products of two stacks of matrices, which broadcast. `adj_*` takes the conjugate transpose first."""

def BiasAdd(value: Any, bias: Any, *, T: Any = None, data_format: str = 'NHWC', name: str | None = None) -> Any:
    """Adds one number per channel to rank 2 or more."""

def BiasAddGrad(out_backprop: Any, *, T: Any = None, data_format: str = 'NHWC', name: str | None = None) -> Any:
    """The sum over all axes but the channels."""

def BitwiseAnd(x: Any, y: Any, *, T: Any = None, name: str | None = None) -> Any:
    """The bits set in both `x` and `y`."""

def BitwiseOr(x: Any, y: Any, *, T: Any = None, name: str | None = None) -> Any:
    """The bits set in `x` or `y`."""

def BitwiseXor(x: Any, y: Any, *, T: Any = None, name: str | None = None) -> Any:
    """The bits set in exactly one of `x` and `y`."""

def BroadcastArgs(s0: Any, s1: Any, *, T: Any = None, name: str | None = None) -> Any:
    """The shape that two broadcast to."""

def BroadcastGradientArgs(s0: Any, s1: Any, *, T: Any = None, name: str | None = None) -> Any:
    """For each of two shapes that broadcast, the axes of the result along which its gradient is summed."""

def BroadcastTo(input: Any, shape: Any, *, T: Any = None, Tidx: Any = None, name: str | None = None) -> Any:
    """Repeats `input` along its axes of size 1, and along new leading axes, to fill `shape`."""

def Case(branch_index: Any, input: Sequence[Any], *, Tin: Sequence[Any] | None = None, Tout: Sequence[Any], branches: Sequence[Any], name: str | None = None) -> Any:
    """`branches[branch_index](input)`."""

def Cast(x: Any, *, SrcT: Any = None, DstT: Any, Truncate: bool = False, name: str | None = None) -> Any:
    """Converts to `DstT`. Floats round toward zero to integers, and with `Truncate` to narrower floats too."""

def Ceil(x: Any, *, T: Any = None, name: str | None = None) -> Any:
    """The smallest whole number not below `x`."""

def CheckCount(input: Any, count: Any, *, T: Any = None, name: str | None = None) -> Any:
    """`input`, which must have `count` entries along its first axis.

    It ties sizes that come from row splits to each other. Unlike `CheckShape`, it asks nothing of the inputs' shapes."""

def CheckNumerics(tensor: Any, *, T: Any = None, message: str, name: str | None = None) -> Any:
    """Its input, which may hold neither NaN nor an infinity."""

def CheckRowSplits(row_splits: Any, nvals: Any, *, Tsplits: Any = None, name: str | None = None) -> Any:
    """`row_splits`, which must start at 0, never decrease, and end at `nvals`."""

def CheckSamePartition(row_splits: Any, other: Any, *, Tsplits: Any = None, name: str | None = None) -> Any:
    """`row_splits`, which must equal `other`."""

def CheckShape(input: Any, sizes: Any, *, T: Any = None, name: str | None = None) -> Any:
    """Its input, which must have the shape `sizes`."""

def Cholesky(input: Any, *, T: Any = None, name: str | None = None) -> Any:
    """The lower triangles with `output @ adjoint(output) = input`. It reads the lower triangle of `input`, which must be positive definite."""

def ClipByValue(t: Any, clip_value_min: Any, clip_value_max: Any, *, T: Any = None, name: str | None = None) -> Any:
    """`t`, held between two bounds."""

def Complex(real: Any, imag: Any, *, T: Any = None, Tout: Any = 'complex64', name: str | None = None) -> Any:
    """`real + imag*1j`."""

def ComplexAbs(x: Any, *, T: Any = None, Tout: Any = 'float32', name: str | None = None) -> Any:
    """The modulus."""

def ConcatOffset(concat_dim: Any, shape: Sequence[Any], *, N: int | None = None, shape_type: Any = None, name: str | None = None) -> Any:
    """Where each tensor of these shapes starts, once they are joined along `concat_dim`."""

def ConcatV2(values: Sequence[Any], axis: Any, *, N: int | None = None, T: Any = None, Tidx: Any = None, name: str | None = None) -> Any:
    """Joins `values` along `axis`. Their other sizes must be equal."""

def Conj(input: Any, *, T: Any = None, name: str | None = None) -> Any:
    """The complex conjugate."""

def ConjugateTranspose(x: Any, perm: Any, *, T: Any = None, Tperm: Any = None, name: str | None = None) -> Any:
    """`Transpose`, with complex elements conjugated."""

def Const(*, value: Any, dtype: Any, name: str | None = None) -> Any:
    """A constant."""

def Cos(x: Any, *, T: Any = None, name: str | None = None) -> Any:
    """The cosine of `x` radians."""

def Cosh(x: Any, *, T: Any = None, name: str | None = None) -> Any:
    """The hyperbolic cosine of `x`."""

def Cumprod(x: Any, axis: Any, *, exclusive: bool = False, reverse: bool = False, T: Any = None, Tidx: Any = None, name: str | None = None) -> Any:
    """The running products along an axis."""

def Cumsum(x: Any, axis: Any, *, exclusive: bool = False, reverse: bool = False, T: Any = None, Tidx: Any = None, name: str | None = None) -> Any:
    """The running sums along an axis."""

def DenseBincount(input: Any, size: Any, weights: Any, *, Tidx: Any = None, T: Any = None, binary_output: bool = False, name: str | None = None) -> Any:
    """Per row, the sum of the weights in each bin, or whether it occurs. Bins from `size` on are dropped."""

def DiscountedCumsum(x: Any, factors: Any, axes: Any, *, reverse: bool = False, T: Any = None, Tidx: Any = None, name: str | None = None) -> Any:
    """`out[0] = 0` and `out[i+1] = out[i]*factors[i] + x[i]`, along some axes."""

def Div(x: Any, y: Any, *, T: Any = None, name: str | None = None) -> Any:
    """RealDiv for floats, and TruncateDiv for integers."""

def DivNoNan(x: Any, y: Any, *, T: Any = None, name: str | None = None) -> Any:
    """`x / y`, but 0 wherever `y` is 0."""

def DynamicPartition(data: Any, partitions: Any, *, num_partitions: int, T: Any = None, name: str | None = None) -> Any:
    """Output i holds the slices of `data` whose entry in `partitions` is i, in order."""

def DynamicStitch(indices: Sequence[Any], data: Sequence[Any], *, N: int | None = None, T: Any = None, name: str | None = None) -> Any:
    """`merged[indices[m][i]] = data[m][i]`. The last write to a row wins, and a row that gets none is zero."""

def Einsum(inputs: Sequence[Any], *, equation: str, N: int | None = None, T: Any = None, name: str | None = None) -> Any:
    """Sums products over the labels that the result lacks. Dims under `...` broadcast; labelled ones do not."""

def Elu(features: Any, *, T: Any = None, name: str | None = None) -> Any:
    """`features` if positive, else `exp(features) - 1`."""

def EluGrad(gradients: Any, outputs: Any, *, T: Any = None, name: str | None = None) -> Any:
    """The gradient of Elu, from its outputs."""

def EnsureShape(input: Any, *, shape: Any, T: Any = None, name: str | None = None) -> Any:
    """Its input, which must have `shape`: numbers, and `?` for any size."""

def Equal(x: Any, y: Any, *, T: Any = None, incompatible_shape_error: bool = True, name: str | None = None) -> Any:
    """`x == y`."""

def Erf(x: Any, *, T: Any = None, name: str | None = None) -> Any:
    """The Gauss error function of `x`."""

def Erfc(x: Any, *, T: Any = None, name: str | None = None) -> Any:
    """`1 - erf(x)`, accurate for large `x`."""

def ExclusiveCumprod(x: Any, axes: Any, *, reverse: bool = False, T: Any = None, Tidx: Any = None, name: str | None = None) -> Any:
    """`out[0] = 1` and `out[i+1] = out[i]*x[i]`, along some axes."""

def Exp(x: Any, *, T: Any = None, name: str | None = None) -> Any:
    """`e ** x`."""

def ExpandDims(input: Any, dim: Any, *, T: Any = None, Tdim: Any = None, name: str | None = None) -> Any:
    """Inserts an axis of size 1."""

def Expm1(x: Any, *, T: Any = None, name: str | None = None) -> Any:
    """`exp(x) - 1`, accurate near 0."""

def Fill(dims: Any, value: Any, *, T: Any = None, index_type: Any = None, name: str | None = None) -> Any:
    """A tensor of the shape `dims`, with `value` everywhere."""

def Floor(x: Any, *, T: Any = None, name: str | None = None) -> Any:
    """The largest whole number not above `x`."""

def FloorDiv(x: Any, y: Any, *, T: Any = None, name: str | None = None) -> Any:
    """`floor(x / y)`. An integer `y` must not be 0."""

def FloorMod(x: Any, y: Any, *, T: Any = None, name: str | None = None) -> Any:
    """`x % y`, with the sign of `y`. An integer `y` must not be 0."""

def Gather(params: Any, indices: Any, *, validate_indices: bool = True, Tparams: Any = None, Tindices: Any = None, name: str | None = None) -> Any:
    """Picks rows of `params`. An index outside `[0, params.shape[0])` is an error."""

def GatherNd(params: Any, indices: Any, *, Tparams: Any = None, Tindices: Any = None, bad_indices_policy: str = '', name: str | None = None) -> Any:
    """Picks the slice `params[tuple]` for each tuple in `indices`. A tuple outside `params` is an error."""

def GatherReduce(params: Any, indices: Any, row_splits: Any, *, T: Any = None, Tindices: Any = None, Tsplits: Any = None, reduction: str, name: str | None = None) -> Any:
    """`RaggedReduce(params[indices], row_splits)`: an embedding bag."""

def GatherV2(params: Any, indices: Any, axis: Any, *, batch_dims: int = 0, Tparams: Any = None, Tindices: Any = None, Taxis: Any = None, name: str | None = None) -> Any:
    """Picks slices of `params` along `axis`. An index outside that axis is an error."""

def GatherV2Gradient(params_shape: Any, indices: Any, axis: Any, grad: Any, *, batch_dims: int = 0, T: Any = None, Tindices: Any = None, Taxis: Any = None, name: str | None = None) -> Any:
    """Adds each slice of `grad` to the place that GatherV2 would have read it from. Repeats add up."""

def Greater(x: Any, y: Any, *, T: Any = None, name: str | None = None) -> Any:
    """`x > y`."""

def GreaterEqual(x: Any, y: Any, *, T: Any = None, name: str | None = None) -> Any:
    """`x >= y`."""

def Guard(input: Any, condition: Any, *, message: str = '', T: Any = None, name: str | None = None) -> Any:
    """Its input, if `condition` holds everywhere. Unlike an assertion, it runs whenever its result is used."""

def Identity(input: Any, *, T: Any = None, name: str | None = None) -> Any:
    """Its input."""

def If(cond: Any, input: Sequence[Any], *, Tcond: Any = None, Tin: Sequence[Any] | None = None, Tout: Sequence[Any], then_branch: Any, else_branch: Any, name: str | None = None) -> Any:
    """`then_branch(input) if cond else else_branch(input)`."""

def Imag(input: Any, *, T: Any = None, Tout: Any = 'float32', name: str | None = None) -> Any:
    """The imaginary part."""

def Invert(x: Any, *, T: Any = None, name: str | None = None) -> Any:
    """`x` with every bit flipped."""

def InvertPermutation(x: Any, *, T: Any = None, name: str | None = None) -> Any:
    """The vector with `y[x[i]] = i`."""

def IsFinite(x: Any, *, T: Any = None, name: str | None = None) -> Any:
    """Whether `x` is neither infinite nor NaN."""

def IsInf(x: Any, *, T: Any = None, name: str | None = None) -> Any:
    """Whether `x` is infinite."""

def IsNan(x: Any, *, T: Any = None, name: str | None = None) -> Any:
    """Whether `x` is NaN."""

def LeakyRelu(features: Any, *, T: Any = None, alpha: float = 0.2, name: str | None = None) -> Any:
    """`features` if positive, else `alpha * features`."""

def LeakyReluGrad(gradients: Any, features: Any, *, T: Any = None, alpha: float = 0.2, name: str | None = None) -> Any:
    """The gradient of LeakyRelu, from its features."""

def LeftShift(x: Any, y: Any, *, T: Any = None, name: str | None = None) -> Any:
    """`x << y`, with `y` held between 0 and the top bit."""

def Less(x: Any, y: Any, *, T: Any = None, name: str | None = None) -> Any:
    """`x < y`."""

def LessEqual(x: Any, y: Any, *, T: Any = None, name: str | None = None) -> Any:
    """`x <= y`."""

def ListDiff(x: Any, y: Any, *, T: Any = None, out_idx: Any = 'int32', name: str | None = None) -> Any:
    """The elements of the vector `x` that are not in the vector `y`, in their order."""

def Log(x: Any, *, T: Any = None, name: str | None = None) -> Any:
    """The natural logarithm of `x`."""

def Log1p(x: Any, *, T: Any = None, name: str | None = None) -> Any:
    """`log(1 + x)`, accurate near 0."""

def LogSoftmax(logits: Any, *, T: Any = None, name: str | None = None) -> Any:
    """The logarithm of Softmax, without underflow."""

def LogicalAnd(x: Any, y: Any, *, name: str | None = None) -> Any:
    """`x and y`."""

def LogicalNot(x: Any, *, name: str | None = None) -> Any:
    """`not x`."""

def LogicalOr(x: Any, y: Any, *, name: str | None = None) -> Any:
    """`x or y`."""

def LowerBound(sorted_inputs: Any, values: Any, *, T: Any = None, out_type: Any = 'int32', name: str | None = None) -> Any:
    """For each value, the first position at which it could enter its row and keep that sorted."""

def MatMul(a: Any, b: Any, *, transpose_a: bool = False, transpose_b: bool = False, T: Any = None, grad_a: bool = False, grad_b: bool = False, name: str | None = None) -> Any:
    """The product of two matrices, either of which may be transposed first."""

def MatrixBandPart(input: Any, num_lower: Any, num_upper: Any, *, T: Any = None, Tindex: Any = None, name: str | None = None) -> Any:
    """Each matrix with zeros outside the diagonal, `num_lower` diagonals below it and `num_upper` above it."""

def MatrixCofactors(input: Any, *, T: Any = None, name: str | None = None) -> Any:
    """The gradient of the determinant, which exists for singular matrices too."""

def MatrixDeterminant(input: Any, *, T: Any = None, name: str | None = None) -> Any:
    """The determinants."""

def MatrixDiag(diagonal: Any, *, T: Any = None, name: str | None = None) -> Any:
    """Square matrices with these diagonals, else zero."""

def MatrixDiagPart(input: Any, *, T: Any = None, name: str | None = None) -> Any:
    """The main diagonal of each matrix."""

def MatrixInverse(input: Any, *, adjoint: bool = False, T: Any = None, name: str | None = None) -> Any:
    """The inverses. A singular matrix is an error."""

def MatrixSetDiag(input: Any, diagonal: Any, *, T: Any = None, name: str | None = None) -> Any:
    """Each matrix with a new main diagonal."""

def MatrixSolve(matrix: Any, rhs: Any, *, adjoint: bool = False, T: Any = None, name: str | None = None) -> Any:
    """The solutions of `matrix @ output = rhs`. A singular matrix is an error."""

def Max(input: Any, reduction_indices: Any, *, keep_dims: bool = False, T: Any = None, Tidx: Any = None, name: str | None = None) -> Any:
    """The maximum over some axes: -inf or the lowest integer if empty."""

def Maximum(x: Any, y: Any, *, T: Any = None, name: str | None = None) -> Any:
    """The larger of `x` and `y`. NaN wins."""

def Mean(input: Any, reduction_indices: Any, *, keep_dims: bool = False, T: Any = None, Tidx: Any = None, name: str | None = None) -> Any:
    """The mean over some axes; for integers, rounded toward 0."""

def Min(input: Any, reduction_indices: Any, *, keep_dims: bool = False, T: Any = None, Tidx: Any = None, name: str | None = None) -> Any:
    """The minimum over some axes: inf or the highest integer if empty."""

def Minimum(x: Any, y: Any, *, T: Any = None, name: str | None = None) -> Any:
    """The smaller of `x` and `y`. NaN wins."""

def MirrorPad(input: Any, paddings: Any, *, T: Any = None, Tpaddings: Any = None, mode: str, name: str | None = None) -> Any:
    """Surrounds `input` with its mirror image, which repeats the edge if `mode` is SYMMETRIC."""

def MirrorPadGrad(input: Any, paddings: Any, *, T: Any = None, Tpaddings: Any = None, mode: str, name: str | None = None) -> Any:
    """Folds the borders that `MirrorPad` made back onto their sources, adding them up."""

def Mod(x: Any, y: Any, *, T: Any = None, name: str | None = None) -> Any:
    """Another name for TruncateMod."""

def Mul(x: Any, y: Any, *, T: Any = None, name: str | None = None) -> Any:
    """`x * y`."""

def MulNoNan(x: Any, y: Any, *, T: Any = None, name: str | None = None) -> Any:
    """`x * y`, but 0 wherever `y` is 0."""

def Multinomial(logits: Any, num_samples: Any, *, seed: int = 0, seed2: int = 0, T: Any = None, output_dtype: Any = 'int64', name: str | None = None) -> Any:
    """Per row, classes drawn with the probabilities `softmax(logits)`. A logit of -inf is never drawn."""

def Neg(x: Any, *, T: Any = None, name: str | None = None) -> Any:
    """`-x`."""

def NoOp(*, name: str | None = None) -> Any:
    """Does nothing, after its control inputs have run."""

def NotEqual(x: Any, y: Any, *, T: Any = None, incompatible_shape_error: bool = True, name: str | None = None) -> Any:
    """`x != y`."""

def OneHot(indices: Any, depth: Any, on_value: Any, off_value: Any, *, axis: int = -1, T: Any = None, TI: Any = None, name: str | None = None) -> Any:
    """Along a new `axis` of size `depth`, `on_value` at each index and `off_value` elsewhere. An index outside [0, depth) turns nothing on."""

def OnesLike(x: Any, *, T: Any = None, name: str | None = None) -> Any:
    """Ones in the shape of `x`."""

def Pack(values: Sequence[Any], *, N: int | None = None, T: Any = None, axis: int = 0, name: str | None = None) -> Any:
    """Stacks tensors of one shape along a new `axis`."""

def Pad(input: Any, paddings: Any, *, T: Any = None, Tpaddings: Any = None, name: str | None = None) -> Any:
    """Surrounds `input` with zeros."""

def PadV2(input: Any, paddings: Any, constant_values: Any, *, T: Any = None, Tpaddings: Any = None, name: str | None = None) -> Any:
    """Surrounds `input` with a scalar."""

def Placeholder(*, dtype: Any, shape: Any = '?', name: str | None = None) -> Any:
    """An input of the graph, which must be fed."""

def PlaceholderWithDefault(input: Any, *, dtype: Any = None, shape: Any, name: str | None = None) -> Any:
    """An input of the graph that is `input` unless it is fed."""

def Pow(x: Any, y: Any, *, T: Any = None, name: str | None = None) -> Any:
    """`x ** y`. An integer `y` must not be negative."""

def PreventGradient(input: Any, *, T: Any = None, message: str = '', name: str | None = None) -> Any:
    """Its input. Asking for a gradient through it is an error that shows `message`."""

def Prod(input: Any, reduction_indices: Any, *, keep_dims: bool = False, T: Any = None, Tidx: Any = None, name: str | None = None) -> Any:
    """The product over some axes."""

def RaggedCumsum(values: Any, row_splits: Any, *, T: Any = None, Tsplits: Any = None, exclusive: bool = False, reverse: bool = False, name: str | None = None) -> Any:
    """`Cumsum` along the first axis of `values`, starting afresh in each row."""

def RaggedGather(params_nested_splits: Sequence[Any], params_dense_values: Any, indices: Any, *, Tvalues: Any = None, Tindices: Any = None, Tsplits: Any = None, PARAMS_RAGGED_RANK: int | None = None, OUTPUT_RAGGED_RANK: int, name: str | None = None) -> Any:
    """Picks rows of a ragged tensor: `output[i...] = params[indices[i...]]`.

    It checks the indices, the ends of the splits, and the rows that it reads, so its cost follows the output."""

def RaggedPositions(row_splits: Any, rows: Any, indices: Any, *, Tsplits: Any = None, Tindices: Any = None, name: str | None = None) -> Any:
    """`row_splits[rows] + indices`: where items lie among the values. An index outside its own row is an error."""

def RaggedRange(starts: Any, limits: Any, deltas: Any, *, T: Any = None, Tsplits: Any = 'int64', name: str | None = None) -> Any:
    """Row i is `range(starts[i], limits[i], deltas[i])`. The inputs are vectors of one length, or scalars."""

def RaggedReduce(values: Any, row_splits: Any, *, T: Any = None, Tsplits: Any = None, reduction: str, name: str | None = None) -> Any:
    """Reduces each row `values[row_splits[i]:row_splits[i + 1]]` along its first axis.

    An empty row has the sum 0, the product 1, the dtype's largest and lowest numbers as its min and max, and the mean
    NaN. NaN wins a min or max. Integers have no mean."""

def RaggedTensorToSparse(rt_nested_splits: Sequence[Any], rt_dense_values: Any, *, RAGGED_RANK: int | None = None, T: Any = None, Tsplits: Any = None, name: str | None = None) -> Any:
    """The coordinates and the value of each element of a ragged tensor, in order, and its bounding shape."""

def RaggedTensorToTensor(shape: Any, values: Any, default_value: Any, row_partition_tensors: Sequence[Any], *, T: Any = None, Tindex: Any = None, Tshape: Any = None, num_row_partition_tensors: int | None = None, row_partition_types: Sequence[str], name: str | None = None) -> Any:
    """A ragged tensor, cut to `shape` or padded to it with `default_value`. Inner axes keep their sizes."""

def RandomShuffle(value: Any, *, seed: int = 0, seed2: int = 0, T: Any = None, name: str | None = None) -> Any:
    """The rows, shuffled."""

def RandomStandardNormal(shape: Any, *, seed: int = 0, seed2: int = 0, dtype: Any = 'float32', T: Any = None, name: str | None = None) -> Any:
    """Normal numbers with mean 0 and variance 1."""

def RandomUniform(shape: Any, *, seed: int = 0, seed2: int = 0, dtype: Any = 'float32', T: Any = None, name: str | None = None) -> Any:
    """Uniform numbers in [0, 1)."""

def RandomUniformInt(shape: Any, minval: Any, maxval: Any, *, seed: int = 0, seed2: int = 0, Tout: Any = None, T: Any = None, name: str | None = None) -> Any:
    """Uniform integers in [minval, maxval), for two scalars."""

def Range(start: Any, limit: Any, delta: Any, *, Tidx: Any = None, name: str | None = None) -> Any:
    """`start`, `start + delta` and so on, stopping before `limit`. A `delta` that leads away from it is an error."""

def Rank(input: Any, *, T: Any = None, name: str | None = None) -> Any:
    """The number of axes of `input`."""

def Real(input: Any, *, T: Any = None, Tout: Any = 'float32', name: str | None = None) -> Any:
    """The real part."""

def RealDiv(x: Any, y: Any, *, T: Any = None, name: str | None = None) -> Any:
    """`x / y`, for floats."""

def Reciprocal(x: Any, *, T: Any = None, name: str | None = None) -> Any:
    """`1 / x`."""

def ReciprocalGrad(y: Any, dy: Any, *, T: Any = None, name: str | None = None) -> Any:
    """The gradient of Reciprocal, from its result `y` and the gradient `dy`."""

def Relu(features: Any, *, T: Any = None, name: str | None = None) -> Any:
    """`maximum(features, 0)`."""

def Relu6(features: Any, *, T: Any = None, name: str | None = None) -> Any:
    """`features`, held between 0 and 6."""

def Relu6Grad(gradients: Any, features: Any, *, T: Any = None, name: str | None = None) -> Any:
    """The gradient of Relu6, from its features."""

def ReluGrad(gradients: Any, features: Any, *, T: Any = None, name: str | None = None) -> Any:
    """The gradient of Relu, from its features."""

def Repeat(input: Any, repeats: Any, *, T: Any = None, Trepeats: Any = None, axis: int = 0, name: str | None = None) -> Any:
    """Each slice of `input` along `axis`, as many times in a row as `repeats` says."""

def RepeatGradient(grad: Any, repeats: Any, shape: Any, *, T: Any = None, Trepeats: Any = None, axis: int = 0, name: str | None = None) -> Any:
    """Adds up the copies that `Repeat` made of each slice."""

def Reshape(tensor: Any, shape: Any, *, T: Any = None, Tshape: Any = None, name: str | None = None) -> Any:
    """The same elements in another shape. In solving for -1, zeros cancel: [0,3,4] by [0,-1] is [0,12]."""

def ReverseV2(tensor: Any, axis: Any, *, Tidx: Any = None, T: Any = None, name: str | None = None) -> Any:
    """Reverses the order along each of the axes."""

def RightShift(x: Any, y: Any, *, T: Any = None, name: str | None = None) -> Any:
    """`x >> y`, with `y` held between 0 and the top bit."""

def Rint(x: Any, *, T: Any = None, name: str | None = None) -> Any:
    """The nearest whole number; halves go to the even one."""

def Roll(input: Any, shift: Any, axis: Any, *, T: Any = None, Tshift: Any = None, Taxis: Any = None, name: str | None = None) -> Any:
    """Moves elements forward by `shift` along `axis`. Those that pass the end come back at the start."""

def Round(x: Any, *, T: Any = None, name: str | None = None) -> Any:
    """The nearest whole number; halves go to the even one. Integers stay."""

def RowBincount(bins: Any, size: Any, weights: Any, *, T: Any = None, name: str | None = None) -> Any:
    """Per row, the sum of the weights in each bin. Bins from `size` on are dropped."""

def RowLengthsToSplits(row_lengths: Any, *, T: Any = None, out_type: Any = 'int64', name: str | None = None) -> Any:
    """0, then the running total of `row_lengths`. A negative length, or a total that overflows, is an error."""

def RowSplitsToLengths(row_splits: Any, *, Tsplits: Any = None, name: str | None = None) -> Any:
    """The length of each row."""

def RowSplitsToSegmentIds(row_splits: Any, *, Tsplits: Any = None, out_type: Any = 'int64', name: str | None = None) -> Any:
    """For each value, the row that holds it."""

def Rsqrt(x: Any, *, T: Any = None, name: str | None = None) -> Any:
    """`1 / sqrt(x)`."""

def RsqrtGrad(y: Any, dy: Any, *, T: Any = None, name: str | None = None) -> Any:
    """The gradient of Rsqrt, from its result `y` and the gradient `dy`."""

def ScatterNd(indices: Any, updates: Any, shape: Any, *, T: Any = None, Tindices: Any = None, bad_indices_policy: str = '', name: str | None = None) -> Any:
    """Zeros of `shape`, with each slice of `updates` added at its tuple. Repeats add up."""

def SegmentIdsToRowSplits(segment_ids: Any, nrows: Any, *, T: Any = None, out_type: Any = 'int64', name: str | None = None) -> Any:
    """The splits of `nrows` rows, given the row of each value."""

def SegmentMax(data: Any, segment_ids: Any, *, T: Any = None, Tindices: Any = None, name: str | None = None) -> Any:
    """The maximum of the rows of `data` in each segment. An empty segment gives 0."""

def SegmentMean(data: Any, segment_ids: Any, *, T: Any = None, Tindices: Any = None, name: str | None = None) -> Any:
    """The mean of the rows of `data` in each segment. An empty segment gives 0."""

def SegmentMin(data: Any, segment_ids: Any, *, T: Any = None, Tindices: Any = None, name: str | None = None) -> Any:
    """The minimum of the rows of `data` in each segment. An empty segment gives 0."""

def SegmentProd(data: Any, segment_ids: Any, *, T: Any = None, Tindices: Any = None, name: str | None = None) -> Any:
    """The product of the rows of `data` in each segment. An empty segment gives 1."""

def SegmentSum(data: Any, segment_ids: Any, *, T: Any = None, Tindices: Any = None, name: str | None = None) -> Any:
    """The sum of the rows of `data` in each segment. An empty segment gives 0."""

def Select(condition: Any, t: Any, e: Any, *, T: Any = None, name: str | None = None) -> Any:
    """`t` where `condition` holds and `e` elsewhere. The two have one shape."""

def SelectV2(condition: Any, t: Any, e: Any, *, T: Any = None, name: str | None = None) -> Any:
    """`t` where `condition` holds and `e` elsewhere. All three broadcast."""

def Selu(features: Any, *, T: Any = None, name: str | None = None) -> Any:
    """Elu, scaled so that it keeps a mean of 0 and a variance of 1."""

def SeluGrad(gradients: Any, outputs: Any, *, T: Any = None, name: str | None = None) -> Any:
    """The gradient of Selu, from its outputs."""

def Shape(input: Any, *, T: Any = None, out_type: Any = 'int32', name: str | None = None) -> Any:
    """The sizes of `input`, as a vector. One that overflows `out_type` is an error."""

def ShapeN(input: Sequence[Any], *, N: int | None = None, T: Any = None, out_type: Any = 'int32', name: str | None = None) -> Any:
    """`Shape` of each input."""

def Sigmoid(x: Any, *, T: Any = None, name: str | None = None) -> Any:
    """`1 / (1 + exp(-x))`."""

def SigmoidGrad(y: Any, dy: Any, *, T: Any = None, name: str | None = None) -> Any:
    """The gradient of Sigmoid, from its result `y` and the gradient `dy`."""

def Sign(x: Any, *, T: Any = None, name: str | None = None) -> Any:
    """`x / abs(x)`, and 0 at 0."""

def Sin(x: Any, *, T: Any = None, name: str | None = None) -> Any:
    """The sine of `x` radians."""

def Sinh(x: Any, *, T: Any = None, name: str | None = None) -> Any:
    """The hyperbolic sine of `x`."""

def Size(input: Any, *, T: Any = None, out_type: Any = 'int32', name: str | None = None) -> Any:
    """The number of elements of `input`. One that overflows `out_type` is an error."""

def Slice(input: Any, begin: Any, size: Any, *, T: Any = None, Index: Any = None, name: str | None = None) -> Any:
    """`size[i]` elements from `begin[i]` along each axis. The window must lie inside `input`."""

def Softmax(logits: Any, *, T: Any = None, name: str | None = None) -> Any:
    """`exp(logits)`, scaled to sum to 1 along the last axis."""

def SoftmaxCrossEntropyWithLogits(features: Any, labels: Any, *, T: Any = None, name: str | None = None) -> Any:
    """Per row, `-sum(labels * log_softmax(features))`."""

def Softplus(features: Any, *, T: Any = None, name: str | None = None) -> Any:
    """`log(1 + exp(features))`, without overflow."""

def SoftplusGrad(gradients: Any, features: Any, *, T: Any = None, name: str | None = None) -> Any:
    """The gradient of Softplus, from its features."""

def Softsign(features: Any, *, T: Any = None, name: str | None = None) -> Any:
    """`features / (1 + abs(features))`."""

def SoftsignGrad(gradients: Any, features: Any, *, T: Any = None, name: str | None = None) -> Any:
    """The gradient of Softsign, from its features."""

def Sort(input: Any, *, descending: bool = False, T: Any = None, name: str | None = None) -> Any:
    """Sorts along the last axis. NaN counts as the largest value."""

def SparseSegmentMean(data: Any, indices: Any, segment_ids: Any, *, T: Any = None, Tidx: Any = None, Tsegmentids: Any = None, sparse_gradient: bool = False, name: str | None = None) -> Any:
    """The mean of the rows `data[indices]` in each segment. An empty segment gives 0."""

def SparseSegmentMeanWithNumSegments(data: Any, indices: Any, segment_ids: Any, num_segments: Any, *, T: Any = None, Tidx: Any = None, Tsegmentids: Any = None, sparse_gradient: bool = False, Tnumsegments: Any = None, name: str | None = None) -> Any:
    """The mean of the rows `data[indices]` in each segment. An empty segment gives 0."""

def SparseSegmentSqrtN(data: Any, indices: Any, segment_ids: Any, *, T: Any = None, Tidx: Any = None, Tsegmentids: Any = None, sparse_gradient: bool = False, name: str | None = None) -> Any:
    """The sum, over the square root of the count, of the rows `data[indices]` in each segment. An empty segment gives 0."""

def SparseSegmentSqrtNWithNumSegments(data: Any, indices: Any, segment_ids: Any, num_segments: Any, *, T: Any = None, Tidx: Any = None, Tsegmentids: Any = None, sparse_gradient: bool = False, Tnumsegments: Any = None, name: str | None = None) -> Any:
    """The sum, over the square root of the count, of the rows `data[indices]` in each segment. An empty segment gives 0."""

def SparseSegmentSum(data: Any, indices: Any, segment_ids: Any, *, T: Any = None, Tidx: Any = None, Tsegmentids: Any = None, sparse_gradient: bool = False, name: str | None = None) -> Any:
    """The sum of the rows `data[indices]` in each segment. An empty segment gives 0."""

def SparseSegmentSumWithNumSegments(data: Any, indices: Any, segment_ids: Any, num_segments: Any, *, T: Any = None, Tidx: Any = None, Tsegmentids: Any = None, sparse_gradient: bool = False, Tnumsegments: Any = None, name: str | None = None) -> Any:
    """The sum of the rows `data[indices]` in each segment. An empty segment gives 0."""

def SparseSoftmaxCrossEntropyWithLogits(features: Any, labels: Any, *, T: Any = None, Tlabels: Any = None, name: str | None = None) -> Any:
    """Per row, `-log_softmax(features)[label]`."""

def Split(split_dim: Any, value: Any, *, num_split: int, T: Any = None, name: str | None = None) -> Any:
    """Cuts `value` into equal parts along the axis `split_dim`."""

def SplitV(value: Any, size_splits: Any, split_dim: Any, *, num_split: int, T: Any = None, Tlen: Any = None, name: str | None = None) -> Any:
    """Cuts `value` into parts of the given sizes along the axis `split_dim`."""

def Sqrt(x: Any, *, T: Any = None, name: str | None = None) -> Any:
    """The square root of `x`."""

def SqrtGrad(y: Any, dy: Any, *, T: Any = None, name: str | None = None) -> Any:
    """The gradient of Sqrt, from its result `y` and the gradient `dy`."""

def Square(x: Any, *, T: Any = None, name: str | None = None) -> Any:
    """`x * x`."""

def SquaredDifference(x: Any, y: Any, *, T: Any = None, name: str | None = None) -> Any:
    """`conj(x - y) * (x - y)`."""

def Squeeze(input: Any, *, T: Any = None, squeeze_dims: Sequence[int] = [], name: str | None = None) -> Any:
    """Removes the axes `squeeze_dims`, which must have size 1. If none is listed, every axis of size 1."""

def StatelessMultinomial(logits: Any, num_samples: Any, seed: Any, *, T: Any = None, output_dtype: Any = 'int64', Tseed: Any = None, name: str | None = None) -> Any:
    """Per row, classes drawn with the probabilities `softmax(logits)`. A logit of -inf is never drawn. The same `seed` gives the same result."""

def StatelessRandomNormal(shape: Any, seed: Any, *, dtype: Any = 'float32', T: Any = None, Tseed: Any = None, name: str | None = None) -> Any:
    """Normal numbers with mean 0 and variance 1. The same `seed` gives the same result."""

def StatelessRandomShuffle(value: Any, seed: Any, *, T: Any = None, Tseed: Any = None, name: str | None = None) -> Any:
    """The rows, shuffled. The same `seed` gives the same result."""

def StatelessRandomUniform(shape: Any, seed: Any, *, dtype: Any = 'float32', T: Any = None, Tseed: Any = None, name: str | None = None) -> Any:
    """Uniform numbers in [0, 1). The same `seed` gives the same result."""

def StatelessRandomUniformInt(shape: Any, seed: Any, minval: Any, maxval: Any, *, Tout: Any = None, T: Any = None, Tseed: Any = None, name: str | None = None) -> Any:
    """Uniform integers in [minval, maxval), for two scalars. The same `seed` gives the same result."""

def StatelessTruncatedNormal(shape: Any, seed: Any, *, dtype: Any = 'float32', T: Any = None, Tseed: Any = None, name: str | None = None) -> Any:
    """Standard normal numbers, drawn again until they are in [-2, 2]. The same `seed` gives the same result."""

def StopGradient(input: Any, *, T: Any = None, name: str | None = None) -> Any:
    """Its input, with no gradient."""

def StridedSlice(input: Any, begin: Any, end: Any, strides: Any, *, T: Any = None, Index: Any = None, begin_mask: int = 0, end_mask: int = 0, ellipsis_mask: int = 0, new_axis_mask: int = 0, shrink_axis_mask: int = 0, name: str | None = None) -> Any:
    """NumPy's basic indexing. Entry i of the key is `begin[i]:end[i]:strides[i]`, unless bit i of a mask omits a bound, or makes it `...`, a new axis, or the single index `begin[i]`."""

def StridedSliceGrad(shape: Any, begin: Any, end: Any, strides: Any, dy: Any, *, T: Any = None, Index: Any = None, begin_mask: int = 0, end_mask: int = 0, ellipsis_mask: int = 0, new_axis_mask: int = 0, shrink_axis_mask: int = 0, name: str | None = None) -> Any:
    """Zeros of `shape`, with `dy` where `StridedSlice` would read."""

def Sub(x: Any, y: Any, *, T: Any = None, name: str | None = None) -> Any:
    """`x - y`."""

def Sum(input: Any, reduction_indices: Any, *, keep_dims: bool = False, T: Any = None, Tidx: Any = None, name: str | None = None) -> Any:
    """The sum over some axes."""

def SumGrad(grad: Any, shape: Any, reduction_indices: Any, *, keep_dims: bool = False, T: Any = None, Tshape: Any = None, Tidx: Any = None, name: str | None = None) -> Any:
    """Repeats the result of a reduction along the reduced axes: the adjoint of Sum."""

def SumToShape(input: Any, shape: Any, *, T: Any = None, Tshape: Any = None, name: str | None = None) -> Any:
    """Sums `input` over the axes that broadcasting `shape` would add or stretch: the adjoint of BroadcastTo."""

def Tan(x: Any, *, T: Any = None, name: str | None = None) -> Any:
    """The tangent of `x` radians."""

def Tanh(x: Any, *, T: Any = None, name: str | None = None) -> Any:
    """The hyperbolic tangent of `x`."""

def TanhGrad(y: Any, dy: Any, *, T: Any = None, name: str | None = None) -> Any:
    """The gradient of Tanh, from its result `y` and the gradient `dy`."""

def TensorListFromTensor(tensor: Any, element_shape: Any, *, element_dtype: Any = None, shape_type: Any = None, name: str | None = None) -> Any:
    """The rows of `tensor` as a list."""

def TensorListGetItem(input_handle: Any, index: Any, element_shape: Any, *, element_dtype: Any, Tshape: Any = None, name: str | None = None) -> Any:
    """The element at `index`."""

def TensorListReserve(element_shape: Any, num_elements: Any, *, element_dtype: Any, shape_type: Any = None, name: str | None = None) -> Any:
    """A list whose elements read as zeros until they are set."""

def TensorListSetItem(input_handle: Any, index: Any, item: Any, *, element_dtype: Any = None, resize_if_index_out_of_bounds: bool = False, name: str | None = None) -> Any:
    """A copy of the list with `item` at `index`."""

def TensorListStack(input_handle: Any, element_shape: Any, *, element_dtype: Any, num_elements: int = -1, name: str | None = None) -> Any:
    """The elements as the rows of one tensor."""

def TensorScatterAdd(tensor: Any, indices: Any, updates: Any, *, T: Any = None, Tindices: Any = None, bad_indices_policy: str = '', name: str | None = None) -> Any:
    """A copy of `tensor`, with each slice of `updates` added at its tuple. Repeats add up."""

def TensorScatterSub(tensor: Any, indices: Any, updates: Any, *, T: Any = None, Tindices: Any = None, bad_indices_policy: str = '', name: str | None = None) -> Any:
    """A copy of `tensor`, with each slice of `updates` subtracted at its tuple. Repeats add up."""

def TensorScatterUpdate(tensor: Any, indices: Any, updates: Any, *, T: Any = None, Tindices: Any = None, bad_indices_policy: str = '', name: str | None = None) -> Any:
    """A copy of `tensor`, with each slice of `updates` written at its tuple. Of repeats, the last wins."""

def TensorToRagged(padded: Any, row_splits: Any, *, T: Any = None, Tsplits: Any = None, name: str | None = None) -> Any:
    """The flat values of the rows `padded[i, :row_splits[i + 1] - row_splits[i]]`. A longer row is an error."""

def Tile(input: Any, multiples: Any, *, T: Any = None, Tmultiples: Any = None, name: str | None = None) -> Any:
    """`multiples[i]` copies of `input`, end to end, along each axis i."""

def TopKV2(input: Any, k: Any, *, sorted: bool = True, T: Any = None, Tk: Any = None, index_type: Any = 'int32', name: str | None = None) -> Any:
    """The `k` largest elements along the last axis, largest first. NaN wins, and of equal ones the first."""

def Transpose(x: Any, perm: Any, *, T: Any = None, Tperm: Any = None, name: str | None = None) -> Any:
    """Axis i of `y` is axis `perm[i]` of `x`."""

def TruncateDiv(x: Any, y: Any, *, T: Any = None, name: str | None = None) -> Any:
    """`x / y` rounded toward 0. An integer `y` must not be 0."""

def TruncateMod(x: Any, y: Any, *, T: Any = None, name: str | None = None) -> Any:
    """The remainder of TruncateDiv, with the sign of `x`."""

def TruncatedNormal(shape: Any, *, seed: int = 0, seed2: int = 0, dtype: Any = 'float32', T: Any = None, name: str | None = None) -> Any:
    """Standard normal numbers, drawn again until they are in [-2, 2]."""

def Unique(x: Any, *, T: Any = None, out_idx: Any = 'int32', name: str | None = None) -> Any:
    """The distinct elements of a vector, in the order they first occur. No two NaNs are equal."""

def UniqueWithCounts(x: Any, *, T: Any = None, out_idx: Any = 'int32', name: str | None = None) -> Any:
    """`Unique`, and how often each element occurs."""

def Unpack(value: Any, *, num: int, T: Any = None, axis: int = 0, name: str | None = None) -> Any:
    """The `num` slices of `value` along `axis`, each without that axis."""

def UnsortedSegmentMax(data: Any, segment_ids: Any, num_segments: Any, *, T: Any = None, Tindices: Any = None, Tnumsegments: Any = None, name: str | None = None) -> Any:
    """The maximum of the slices of `data` in each segment. An empty segment gives the dtype's lowest finite value."""

def UnsortedSegmentMin(data: Any, segment_ids: Any, num_segments: Any, *, T: Any = None, Tindices: Any = None, Tnumsegments: Any = None, name: str | None = None) -> Any:
    """The minimum of the slices of `data` in each segment. An empty segment gives the dtype's highest finite value."""

def UnsortedSegmentProd(data: Any, segment_ids: Any, num_segments: Any, *, T: Any = None, Tindices: Any = None, Tnumsegments: Any = None, name: str | None = None) -> Any:
    """The product of the slices of `data` in each segment. An empty segment gives 1."""

def UnsortedSegmentSum(data: Any, segment_ids: Any, num_segments: Any, *, T: Any = None, Tindices: Any = None, Tnumsegments: Any = None, name: str | None = None) -> Any:
    """The sum of the slices of `data` in each segment. An empty segment gives 0."""

def UpperBound(sorted_inputs: Any, values: Any, *, T: Any = None, out_type: Any = 'int32', name: str | None = None) -> Any:
    """For each value, the last position at which it could enter its row and keep that sorted."""

def Where(input: Any, *, T: Any = None, name: str | None = None) -> Any:
    """The coordinates of the true or non-zero elements, one row each, in row-major order."""

def While(input: Sequence[Any], *, T: Sequence[Any] | None = None, cond: Any, body: Any, name: str | None = None) -> Any:
    """Replaces `input` by `body(input)` for as long as `cond(input)` holds. Shapes may change on the way."""

def Xdivy(x: Any, y: Any, *, T: Any = None, name: str | None = None) -> Any:
    """`x / y`, but 0 wherever `x` is 0."""

def Xlogy(x: Any, y: Any, *, T: Any = None, name: str | None = None) -> Any:
    """`x * log(y)`, but 0 wherever `x` is 0."""

def ZerosLike(x: Any, *, T: Any = None, name: str | None = None) -> Any:
    """Zeros, or empty strings, in the shape of `x`."""
