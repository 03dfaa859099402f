# Written by `make generate`, so that editors can complete `opreg.raw_ops.`.

from collections.abc import Sequence
from typing import Any as _Any  # `Any` is an op.

def __getattr__(name: str) -> _Any: ...

def Abs(x: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """The absolute value of a real `x`."""

def Acos(x: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """The inverse cosine of `x`."""

def Acosh(x: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """The inverse hyperbolic cosine of `x`."""

def Add(x: _Any, y: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """`x + y`, which joins strings."""

def AddN(inputs: Sequence[_Any], *, N: int | None = None, T: _Any = None, name: str | None = None) -> _Any:
    """Adds tensors of one shape."""

def AddV2(x: _Any, y: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """`x + y`."""

def All(input: _Any, reduction_indices: _Any, *, keep_dims: bool = False, Tidx: _Any = None, name: str | None = None) -> _Any:
    """Whether all elements over some axes are true."""

def Angle(input: _Any, *, T: _Any = None, Tout: _Any = 'float32', name: str | None = None) -> _Any:
    """The argument, in [-pi, pi]."""

def Any(input: _Any, reduction_indices: _Any, *, keep_dims: bool = False, Tidx: _Any = None, name: str | None = None) -> _Any:
    """Whether any element over some axes is true."""

def ArgMax(input: _Any, dimension: _Any, *, T: _Any = None, Tidx: _Any = None, output_type: _Any = 'int64', name: str | None = None) -> _Any:
    """The position of the first largest element along an axis. NaN wins."""

def ArgMin(input: _Any, dimension: _Any, *, T: _Any = None, Tidx: _Any = None, output_type: _Any = 'int64', name: str | None = None) -> _Any:
    """The position of the first smallest element along an axis. NaN wins."""

def ArgSort(input: _Any, *, descending: bool = False, T: _Any = None, index_type: _Any = 'int32', name: str | None = None) -> _Any:
    """The positions along the last axis, in the order of `Sort`. Equal elements keep their order."""

def Asin(x: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """The inverse sine of `x`."""

def Asinh(x: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """The inverse hyperbolic sine of `x`."""

def Assert(condition: _Any, data: Sequence[_Any], *, T: Sequence[_Any] | None = None, summarize: int = 3, name: str | None = None) -> _Any:
    """Fails, showing `data`, unless `condition` holds."""

def AssertAll(condition: _Any, operands: Sequence[_Any], *, message: str = '', N: int | None = None, T: _Any = None, name: str | None = None) -> _Any:
    """Fails unless `condition` holds everywhere, showing the operands at the first position where it does not."""

def Atan(x: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """The inverse tangent of `x`."""

def Atan2(y: _Any, x: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """The angle of the point `(x, y)`, in [-pi, pi]."""

def Atanh(x: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """The inverse hyperbolic tangent of `x`."""

def BatchGather(DATA: _Any, INDICES: _Any, *, T: _Any = None, Tind: _Any = None, name: str | None = None) -> _Any:
    """Caffe2's gather on axis 1, with one set of indices for all rows: `DATA[:, INDICES]`."""

def BatchGatherGradient(DATA: _Any, INDICES: _Any, GO: _Any, *, T: _Any = None, Tind: _Any = None, name: str | None = None) -> _Any:
    """Adds each slice of `GO` to the place that BatchGather read it from. Repeats add up."""

def BatchMatMulV2(x: _Any, y: _Any, *, T: _Any = None, adj_x: bool = False, adj_y: bool = False, grad_x: bool = False, grad_y: bool = False, name: str | None = None) -> _Any:
    """The products of two stacks of matrices, which broadcast. `adj_*` takes the conjugate transpose first."""

def BiasAdd(value: _Any, bias: _Any, *, T: _Any = None, data_format: str = 'NHWC', name: str | None = None) -> _Any:
    """Adds one number per channel to rank 2 or more."""

def BiasAddGrad(out_backprop: _Any, *, T: _Any = None, data_format: str = 'NHWC', name: str | None = None) -> _Any:
    """The sum over all axes but the channels."""

def BitwiseAnd(x: _Any, y: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """The bits set in both `x` and `y`."""

def BitwiseOr(x: _Any, y: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """The bits set in `x` or `y`."""

def BitwiseXor(x: _Any, y: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """The bits set in exactly one of `x` and `y`."""

def BroadcastArgs(s0: _Any, s1: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """The shape that two broadcast to."""

def BroadcastGradientArgs(s0: _Any, s1: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """For each of two shapes that broadcast, the axes of the result along which its gradient is summed."""

def BroadcastTo(input: _Any, shape: _Any, *, T: _Any = None, Tidx: _Any = None, name: str | None = None) -> _Any:
    """Repeats `input` along its axes of size 1, and along new leading axes, to fill `shape`."""

def Case(branch_index: _Any, input: Sequence[_Any], *, Tin: Sequence[_Any] | None = None, Tout: Sequence[_Any], branches: Sequence[_Any], name: str | None = None) -> _Any:
    """`branches[branch_index](input)`."""

def Cast(x: _Any, *, SrcT: _Any = None, DstT: _Any, Truncate: bool = False, name: str | None = None) -> _Any:
    """Converts to `DstT`. Floats round toward zero to integers, and with `Truncate` to narrower floats too."""

def Ceil(x: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """The smallest whole number not below `x`."""

def CheckCount(input: _Any, count: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """`input`, which must have `count` entries along its first axis.

    It ties sizes that come from row splits to each other. Unlike `CheckShape`, it asks nothing of the inputs' shapes."""

def CheckNumerics(tensor: _Any, *, T: _Any = None, message: str, name: str | None = None) -> _Any:
    """Its input, which may hold neither NaN nor an infinity."""

def CheckRowSplits(row_splits: _Any, nvals: _Any, *, Tsplits: _Any = None, name: str | None = None) -> _Any:
    """`row_splits`, which must start at 0, never decrease, and end at `nvals`."""

def CheckSamePartition(row_splits: _Any, other: _Any, *, Tsplits: _Any = None, name: str | None = None) -> _Any:
    """`row_splits`, which must equal `other`."""

def CheckShape(input: _Any, sizes: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """Its input, which must have the shape `sizes`."""

def Cholesky(input: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """The lower triangles with `output @ adjoint(output) = input`. It reads the lower triangle of `input`, which must be positive definite."""

def ClipByValue(t: _Any, clip_value_min: _Any, clip_value_max: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """`t`, held between two bounds."""

def Complex(real: _Any, imag: _Any, *, T: _Any = None, Tout: _Any = 'complex64', name: str | None = None) -> _Any:
    """`real + imag*1j`."""

def ComplexAbs(x: _Any, *, T: _Any = None, Tout: _Any = 'float32', name: str | None = None) -> _Any:
    """The modulus."""

def ConcatOffset(concat_dim: _Any, shape: Sequence[_Any], *, N: int | None = None, shape_type: _Any = None, name: str | None = None) -> _Any:
    """Where each tensor of these shapes starts, once they are joined along `concat_dim`."""

def ConcatV2(values: Sequence[_Any], axis: _Any, *, N: int | None = None, T: _Any = None, Tidx: _Any = None, name: str | None = None) -> _Any:
    """Joins `values` along `axis`. Their other sizes must be equal."""

def Conj(input: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """The complex conjugate."""

def ConjugateTranspose(x: _Any, perm: _Any, *, T: _Any = None, Tperm: _Any = None, name: str | None = None) -> _Any:
    """`Transpose`, with complex elements conjugated."""

def Const(*, value: _Any, dtype: _Any, name: str | None = None) -> _Any:
    """A constant."""

def Cos(x: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """The cosine of `x` radians."""

def Cosh(x: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """The hyperbolic cosine of `x`."""

def Cumprod(x: _Any, axis: _Any, *, exclusive: bool = False, reverse: bool = False, T: _Any = None, Tidx: _Any = None, name: str | None = None) -> _Any:
    """The running products along an axis."""

def Cumsum(x: _Any, axis: _Any, *, exclusive: bool = False, reverse: bool = False, T: _Any = None, Tidx: _Any = None, name: str | None = None) -> _Any:
    """The running sums along an axis."""

def DenseBincount(input: _Any, size: _Any, weights: _Any, *, Tidx: _Any = None, T: _Any = None, binary_output: bool = False, name: str | None = None) -> _Any:
    """Per row, the sum of the weights in each bin, or whether it occurs. Bins from `size` on are dropped."""

def DiscountedCumsum(x: _Any, factors: _Any, axes: _Any, *, reverse: bool = False, T: _Any = None, Tidx: _Any = None, name: str | None = None) -> _Any:
    """`out[0] = 0` and `out[i+1] = out[i]*factors[i] + x[i]`, along some axes."""

def Div(x: _Any, y: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """RealDiv for floats, and TruncateDiv for integers."""

def DivNoNan(x: _Any, y: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """`x / y`, but 0 wherever `y` is 0."""

def DynamicPartition(data: _Any, partitions: _Any, *, num_partitions: int, T: _Any = None, name: str | None = None) -> _Any:
    """Output i holds the slices of `data` whose entry in `partitions` is i, in order."""

def DynamicStitch(indices: Sequence[_Any], data: Sequence[_Any], *, N: int | None = None, T: _Any = None, name: str | None = None) -> _Any:
    """`merged[indices[m][i]] = data[m][i]`. The last write to a row wins, and a row that gets none is zero."""

def Einsum(inputs: Sequence[_Any], *, equation: str, N: int | None = None, T: _Any = None, name: str | None = None) -> _Any:
    """Sums products over the labels that the result lacks. Dims under `...` broadcast; labelled ones do not."""

def Elu(features: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """`features` if positive, else `exp(features) - 1`."""

def EluGrad(gradients: _Any, outputs: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """The gradient of Elu, from its outputs."""

def EnsureShape(input: _Any, *, shape: _Any, T: _Any = None, name: str | None = None) -> _Any:
    """Its input, which must have `shape`: numbers, and `?` for any size."""

def Equal(x: _Any, y: _Any, *, T: _Any = None, incompatible_shape_error: bool = True, name: str | None = None) -> _Any:
    """`x == y`."""

def Erf(x: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """The Gauss error function of `x`."""

def Erfc(x: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """`1 - erf(x)`, accurate for large `x`."""

def ExclusiveCumprod(x: _Any, axes: _Any, *, reverse: bool = False, T: _Any = None, Tidx: _Any = None, name: str | None = None) -> _Any:
    """`out[0] = 1` and `out[i+1] = out[i]*x[i]`, along some axes."""

def Exp(x: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """`e ** x`."""

def ExpandDims(input: _Any, dim: _Any, *, T: _Any = None, Tdim: _Any = None, name: str | None = None) -> _Any:
    """Inserts an axis of size 1."""

def Expm1(x: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """`exp(x) - 1`, accurate near 0."""

def Fill(dims: _Any, value: _Any, *, T: _Any = None, index_type: _Any = None, name: str | None = None) -> _Any:
    """A tensor of the shape `dims`, with `value` everywhere."""

def Floor(x: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """The largest whole number not above `x`."""

def FloorDiv(x: _Any, y: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """`floor(x / y)`. An integer `y` must not be 0."""

def FloorMod(x: _Any, y: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """`x % y`, with the sign of `y`. An integer `y` must not be 0."""

def Gather(params: _Any, indices: _Any, *, validate_indices: bool = True, Tparams: _Any = None, Tindices: _Any = None, name: str | None = None) -> _Any:
    """Picks rows of `params`. An index outside `[0, params.shape[0])` is an error."""

def GatherNd(params: _Any, indices: _Any, *, Tparams: _Any = None, Tindices: _Any = None, bad_indices_policy: str = '', name: str | None = None) -> _Any:
    """Picks the slice `params[tuple]` for each tuple in `indices`. A tuple outside `params` is an error."""

def GatherReduce(params: _Any, indices: _Any, row_splits: _Any, *, T: _Any = None, Tindices: _Any = None, Tsplits: _Any = None, reduction: str, name: str | None = None) -> _Any:
    """`RaggedReduce(params[indices], row_splits)`: an embedding bag."""

def GatherV2(params: _Any, indices: _Any, axis: _Any, *, batch_dims: int = 0, Tparams: _Any = None, Tindices: _Any = None, Taxis: _Any = None, name: str | None = None) -> _Any:
    """Picks slices of `params` along `axis`. An index outside that axis is an error."""

def GatherV2Gradient(params_shape: _Any, indices: _Any, axis: _Any, grad: _Any, *, batch_dims: int = 0, T: _Any = None, Tindices: _Any = None, Taxis: _Any = None, name: str | None = None) -> _Any:
    """Adds each slice of `grad` to the place that GatherV2 would have read it from. Repeats add up."""

def Greater(x: _Any, y: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """`x > y`."""

def GreaterEqual(x: _Any, y: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """`x >= y`."""

def Guard(input: _Any, condition: _Any, *, message: str = '', T: _Any = None, name: str | None = None) -> _Any:
    """Its input, if `condition` holds everywhere. Unlike an assertion, it runs whenever its result is used."""

def Identity(input: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """Its input."""

def If(cond: _Any, input: Sequence[_Any], *, Tcond: _Any = None, Tin: Sequence[_Any] | None = None, Tout: Sequence[_Any], then_branch: _Any, else_branch: _Any, name: str | None = None) -> _Any:
    """`then_branch(input) if cond else else_branch(input)`."""

def Imag(input: _Any, *, T: _Any = None, Tout: _Any = 'float32', name: str | None = None) -> _Any:
    """The imaginary part."""

def Invert(x: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """`x` with every bit flipped."""

def InvertPermutation(x: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """The vector with `y[x[i]] = i`."""

def IsFinite(x: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """Whether `x` is neither infinite nor NaN."""

def IsInf(x: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """Whether `x` is infinite."""

def IsNan(x: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """Whether `x` is NaN."""

def LeakyRelu(features: _Any, *, T: _Any = None, alpha: float = 0.2, name: str | None = None) -> _Any:
    """`features` if positive, else `alpha * features`."""

def LeakyReluGrad(gradients: _Any, features: _Any, *, T: _Any = None, alpha: float = 0.2, name: str | None = None) -> _Any:
    """The gradient of LeakyRelu, from its features."""

def LeftShift(x: _Any, y: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """`x << y`, with `y` held between 0 and the top bit."""

def Less(x: _Any, y: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """`x < y`."""

def LessEqual(x: _Any, y: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """`x <= y`."""

def ListDiff(x: _Any, y: _Any, *, T: _Any = None, out_idx: _Any = 'int32', name: str | None = None) -> _Any:
    """The elements of the vector `x` that are not in the vector `y`, in their order."""

def Log(x: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """The natural logarithm of `x`."""

def Log1p(x: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """`log(1 + x)`, accurate near 0."""

def LogSoftmax(logits: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """The logarithm of Softmax, without underflow."""

def LogicalAnd(x: _Any, y: _Any, *, name: str | None = None) -> _Any:
    """`x and y`."""

def LogicalNot(x: _Any, *, name: str | None = None) -> _Any:
    """`not x`."""

def LogicalOr(x: _Any, y: _Any, *, name: str | None = None) -> _Any:
    """`x or y`."""

def LowerBound(sorted_inputs: _Any, values: _Any, *, T: _Any = None, out_type: _Any = 'int32', name: str | None = None) -> _Any:
    """For each value, the first position at which it could enter its row and keep that sorted."""

def MatMul(a: _Any, b: _Any, *, transpose_a: bool = False, transpose_b: bool = False, T: _Any = None, grad_a: bool = False, grad_b: bool = False, name: str | None = None) -> _Any:
    """The product of two matrices, either of which may be transposed first."""

def MatrixBandPart(input: _Any, num_lower: _Any, num_upper: _Any, *, T: _Any = None, Tindex: _Any = None, name: str | None = None) -> _Any:
    """Each matrix with zeros outside the diagonal, `num_lower` diagonals below it and `num_upper` above it."""

def MatrixCofactors(input: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """The gradient of the determinant, which exists for singular matrices too."""

def MatrixDeterminant(input: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """The determinants."""

def MatrixDiag(diagonal: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """Square matrices with these diagonals, else zero."""

def MatrixDiagPart(input: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """The main diagonal of each matrix."""

def MatrixInverse(input: _Any, *, adjoint: bool = False, T: _Any = None, name: str | None = None) -> _Any:
    """The inverses. A singular matrix is an error."""

def MatrixSetDiag(input: _Any, diagonal: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """Each matrix with a new main diagonal."""

def MatrixSolve(matrix: _Any, rhs: _Any, *, adjoint: bool = False, T: _Any = None, name: str | None = None) -> _Any:
    """The solutions of `matrix @ output = rhs`. A singular matrix is an error."""

def Max(input: _Any, reduction_indices: _Any, *, keep_dims: bool = False, T: _Any = None, Tidx: _Any = None, name: str | None = None) -> _Any:
    """The maximum over some axes: -inf or the lowest integer if empty."""

def Maximum(x: _Any, y: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """The larger of `x` and `y`. NaN wins."""

def Mean(input: _Any, reduction_indices: _Any, *, keep_dims: bool = False, T: _Any = None, Tidx: _Any = None, name: str | None = None) -> _Any:
    """The mean over some axes; for integers, rounded toward 0."""

def Min(input: _Any, reduction_indices: _Any, *, keep_dims: bool = False, T: _Any = None, Tidx: _Any = None, name: str | None = None) -> _Any:
    """The minimum over some axes: inf or the highest integer if empty."""

def Minimum(x: _Any, y: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """The smaller of `x` and `y`. NaN wins."""

def MirrorPad(input: _Any, paddings: _Any, *, T: _Any = None, Tpaddings: _Any = None, mode: str, name: str | None = None) -> _Any:
    """Surrounds `input` with its mirror image, which repeats the edge if `mode` is SYMMETRIC."""

def MirrorPadGrad(input: _Any, paddings: _Any, *, T: _Any = None, Tpaddings: _Any = None, mode: str, name: str | None = None) -> _Any:
    """Folds the borders that `MirrorPad` made back onto their sources, adding them up."""

def Mod(x: _Any, y: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """Another name for TruncateMod."""

def Mul(x: _Any, y: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """`x * y`."""

def MulNoNan(x: _Any, y: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """`x * y`, but 0 wherever `y` is 0."""

def Multinomial(logits: _Any, num_samples: _Any, *, seed: int = 0, seed2: int = 0, T: _Any = None, output_dtype: _Any = 'int64', name: str | None = None) -> _Any:
    """Per row, classes drawn with the probabilities `softmax(logits)`. A logit of -inf is never drawn."""

def Neg(x: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """`-x`."""

def NoOp(*, name: str | None = None) -> _Any:
    """Does nothing, after its control inputs have run."""

def NotEqual(x: _Any, y: _Any, *, T: _Any = None, incompatible_shape_error: bool = True, name: str | None = None) -> _Any:
    """`x != y`."""

def OneHot(indices: _Any, depth: _Any, on_value: _Any, off_value: _Any, *, axis: int = -1, T: _Any = None, TI: _Any = None, name: str | None = None) -> _Any:
    """Along a new `axis` of size `depth`, `on_value` at each index and `off_value` elsewhere. An index outside [0, depth) turns nothing on."""

def OnesLike(x: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """Ones in the shape of `x`."""

def Pack(values: Sequence[_Any], *, N: int | None = None, T: _Any = None, axis: int = 0, name: str | None = None) -> _Any:
    """Stacks tensors of one shape along a new `axis`."""

def Pad(input: _Any, paddings: _Any, *, T: _Any = None, Tpaddings: _Any = None, name: str | None = None) -> _Any:
    """Surrounds `input` with zeros."""

def PadV2(input: _Any, paddings: _Any, constant_values: _Any, *, T: _Any = None, Tpaddings: _Any = None, name: str | None = None) -> _Any:
    """Surrounds `input` with a scalar."""

def Placeholder(*, dtype: _Any, shape: _Any = '?', name: str | None = None) -> _Any:
    """An input of the graph, which must be fed."""

def PlaceholderWithDefault(input: _Any, *, dtype: _Any = None, shape: _Any, name: str | None = None) -> _Any:
    """An input of the graph that is `input` unless it is fed."""

def Pow(x: _Any, y: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """`x ** y`. An integer `y` must not be negative."""

def PreventGradient(input: _Any, *, T: _Any = None, message: str = '', name: str | None = None) -> _Any:
    """Its input. Asking for a gradient through it is an error that shows `message`."""

def Prod(input: _Any, reduction_indices: _Any, *, keep_dims: bool = False, T: _Any = None, Tidx: _Any = None, name: str | None = None) -> _Any:
    """The product over some axes."""

def RaggedCumsum(values: _Any, row_splits: _Any, *, T: _Any = None, Tsplits: _Any = None, exclusive: bool = False, reverse: bool = False, name: str | None = None) -> _Any:
    """`Cumsum` along the first axis of `values`, starting afresh in each row."""

def RaggedGather(params_nested_splits: Sequence[_Any], params_dense_values: _Any, indices: _Any, *, Tvalues: _Any = None, Tindices: _Any = None, Tsplits: _Any = None, PARAMS_RAGGED_RANK: int | None = None, OUTPUT_RAGGED_RANK: int, name: str | None = None) -> _Any:
    """Picks rows of a ragged tensor: `output[i...] = params[indices[i...]]`.

    It checks the indices, the ends of the splits, and the rows that it reads, so its cost follows the output."""

def RaggedPositions(row_splits: _Any, rows: _Any, indices: _Any, *, Tsplits: _Any = None, Tindices: _Any = None, name: str | None = None) -> _Any:
    """`row_splits[rows] + indices`: where items lie among the values. An index outside its own row is an error."""

def RaggedRange(starts: _Any, limits: _Any, deltas: _Any, *, T: _Any = None, Tsplits: _Any = 'int64', name: str | None = None) -> _Any:
    """Row i is `range(starts[i], limits[i], deltas[i])`. The inputs are vectors of one length, or scalars."""

def RaggedReduce(values: _Any, row_splits: _Any, *, T: _Any = None, Tsplits: _Any = None, reduction: str, name: str | None = None) -> _Any:
    """Reduces each row `values[row_splits[i]:row_splits[i + 1]]` along its first axis.

    An empty row has the sum 0, the product 1, the dtype's largest and lowest numbers as its min and max, and the mean
    NaN. NaN wins a min or max. Integers have no mean."""

def RaggedTensorToSparse(rt_nested_splits: Sequence[_Any], rt_dense_values: _Any, *, RAGGED_RANK: int | None = None, T: _Any = None, Tsplits: _Any = None, name: str | None = None) -> _Any:
    """The coordinates and the value of each element of a ragged tensor, in order, and its bounding shape."""

def RaggedTensorToTensor(shape: _Any, values: _Any, default_value: _Any, row_partition_tensors: Sequence[_Any], *, T: _Any = None, Tindex: _Any = None, Tshape: _Any = None, num_row_partition_tensors: int | None = None, row_partition_types: Sequence[str], name: str | None = None) -> _Any:
    """A ragged tensor, cut to `shape` or padded to it with `default_value`. Inner axes keep their sizes."""

def RandomShuffle(value: _Any, *, seed: int = 0, seed2: int = 0, T: _Any = None, name: str | None = None) -> _Any:
    """The rows, shuffled."""

def RandomStandardNormal(shape: _Any, *, seed: int = 0, seed2: int = 0, dtype: _Any = 'float32', T: _Any = None, name: str | None = None) -> _Any:
    """Normal numbers with mean 0 and variance 1."""

def RandomUniform(shape: _Any, *, seed: int = 0, seed2: int = 0, dtype: _Any = 'float32', T: _Any = None, name: str | None = None) -> _Any:
    """Uniform numbers in [0, 1)."""

def RandomUniformInt(shape: _Any, minval: _Any, maxval: _Any, *, seed: int = 0, seed2: int = 0, Tout: _Any = None, T: _Any = None, name: str | None = None) -> _Any:
    """Uniform integers in [minval, maxval), for two scalars."""

def Range(start: _Any, limit: _Any, delta: _Any, *, Tidx: _Any = None, name: str | None = None) -> _Any:
    """`start`, `start + delta` and so on, stopping before `limit`. A `delta` that leads away from it is an error."""

def Rank(input: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """The number of axes of `input`."""

def Real(input: _Any, *, T: _Any = None, Tout: _Any = 'float32', name: str | None = None) -> _Any:
    """The real part."""

def RealDiv(x: _Any, y: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """`x / y`, for floats."""

def Reciprocal(x: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """`1 / x`."""

def ReciprocalGrad(y: _Any, dy: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """The gradient of Reciprocal, from its result `y` and the gradient `dy`."""

def Relu(features: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """`maximum(features, 0)`."""

def Relu6(features: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """`features`, held between 0 and 6."""

def Relu6Grad(gradients: _Any, features: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """The gradient of Relu6, from its features."""

def ReluGrad(gradients: _Any, features: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """The gradient of Relu, from its features."""

def Repeat(input: _Any, repeats: _Any, *, T: _Any = None, Trepeats: _Any = None, axis: int = 0, name: str | None = None) -> _Any:
    """Each slice of `input` along `axis`, as many times in a row as `repeats` says."""

def RepeatGradient(grad: _Any, repeats: _Any, shape: _Any, *, T: _Any = None, Trepeats: _Any = None, axis: int = 0, name: str | None = None) -> _Any:
    """Adds up the copies that `Repeat` made of each slice."""

def Reshape(tensor: _Any, shape: _Any, *, T: _Any = None, Tshape: _Any = None, name: str | None = None) -> _Any:
    """The same elements in another shape. In solving for -1, zeros cancel: [0,3,4] by [0,-1] is [0,12]."""

def ReverseV2(tensor: _Any, axis: _Any, *, Tidx: _Any = None, T: _Any = None, name: str | None = None) -> _Any:
    """Reverses the order along each of the axes."""

def RightShift(x: _Any, y: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """`x >> y`, with `y` held between 0 and the top bit."""

def Rint(x: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """The nearest whole number; halves go to the even one."""

def Roll(input: _Any, shift: _Any, axis: _Any, *, T: _Any = None, Tshift: _Any = None, Taxis: _Any = None, name: str | None = None) -> _Any:
    """Moves elements forward by `shift` along `axis`. Those that pass the end come back at the start."""

def Round(x: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """The nearest whole number; halves go to the even one. Integers stay."""

def RowBincount(bins: _Any, size: _Any, weights: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """Per row, the sum of the weights in each bin. Bins from `size` on are dropped."""

def RowLengthsToSplits(row_lengths: _Any, *, T: _Any = None, out_type: _Any = 'int64', name: str | None = None) -> _Any:
    """0, then the running total of `row_lengths`. A negative length, or a total that overflows, is an error."""

def RowSplitsToLengths(row_splits: _Any, *, Tsplits: _Any = None, name: str | None = None) -> _Any:
    """The length of each row."""

def RowSplitsToSegmentIds(row_splits: _Any, *, Tsplits: _Any = None, out_type: _Any = 'int64', name: str | None = None) -> _Any:
    """For each value, the row that holds it."""

def Rsqrt(x: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """`1 / sqrt(x)`."""

def RsqrtGrad(y: _Any, dy: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """The gradient of Rsqrt, from its result `y` and the gradient `dy`."""

def ScatterNd(indices: _Any, updates: _Any, shape: _Any, *, T: _Any = None, Tindices: _Any = None, bad_indices_policy: str = '', name: str | None = None) -> _Any:
    """Zeros of `shape`, with each slice of `updates` added at its tuple. Repeats add up."""

def SegmentIdsToRowSplits(segment_ids: _Any, nrows: _Any, *, T: _Any = None, out_type: _Any = 'int64', name: str | None = None) -> _Any:
    """The splits of `nrows` rows, given the row of each value."""

def SegmentMax(data: _Any, segment_ids: _Any, *, T: _Any = None, Tindices: _Any = None, name: str | None = None) -> _Any:
    """The maximum of the rows of `data` in each segment. An empty segment gives 0."""

def SegmentMean(data: _Any, segment_ids: _Any, *, T: _Any = None, Tindices: _Any = None, name: str | None = None) -> _Any:
    """The mean of the rows of `data` in each segment. An empty segment gives 0."""

def SegmentMin(data: _Any, segment_ids: _Any, *, T: _Any = None, Tindices: _Any = None, name: str | None = None) -> _Any:
    """The minimum of the rows of `data` in each segment. An empty segment gives 0."""

def SegmentProd(data: _Any, segment_ids: _Any, *, T: _Any = None, Tindices: _Any = None, name: str | None = None) -> _Any:
    """The product of the rows of `data` in each segment. An empty segment gives 1."""

def SegmentSum(data: _Any, segment_ids: _Any, *, T: _Any = None, Tindices: _Any = None, name: str | None = None) -> _Any:
    """The sum of the rows of `data` in each segment. An empty segment gives 0."""

def Select(condition: _Any, t: _Any, e: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """`t` where `condition` holds and `e` elsewhere. The two have one shape."""

def SelectV2(condition: _Any, t: _Any, e: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """`t` where `condition` holds and `e` elsewhere. All three broadcast."""

def Selu(features: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """Elu, scaled so that it keeps a mean of 0 and a variance of 1."""

def SeluGrad(gradients: _Any, outputs: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """The gradient of Selu, from its outputs."""

def Shape(input: _Any, *, T: _Any = None, out_type: _Any = 'int32', name: str | None = None) -> _Any:
    """The sizes of `input`, as a vector. One that overflows `out_type` is an error."""

def ShapeN(input: Sequence[_Any], *, N: int | None = None, T: _Any = None, out_type: _Any = 'int32', name: str | None = None) -> _Any:
    """`Shape` of each input."""

def Sigmoid(x: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """`1 / (1 + exp(-x))`."""

def SigmoidGrad(y: _Any, dy: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """The gradient of Sigmoid, from its result `y` and the gradient `dy`."""

def Sign(x: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """`x / abs(x)`, and 0 at 0."""

def Sin(x: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """The sine of `x` radians."""

def Sinh(x: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """The hyperbolic sine of `x`."""

def Size(input: _Any, *, T: _Any = None, out_type: _Any = 'int32', name: str | None = None) -> _Any:
    """The number of elements of `input`. One that overflows `out_type` is an error."""

def Slice(input: _Any, begin: _Any, size: _Any, *, T: _Any = None, Index: _Any = None, name: str | None = None) -> _Any:
    """`size[i]` elements from `begin[i]` along each axis. The window must lie inside `input`."""

def Softmax(logits: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """`exp(logits)`, scaled to sum to 1 along the last axis."""

def SoftmaxCrossEntropyWithLogits(features: _Any, labels: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """Per row, `-sum(labels * log_softmax(features))`."""

def Softplus(features: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """`log(1 + exp(features))`, without overflow."""

def SoftplusGrad(gradients: _Any, features: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """The gradient of Softplus, from its features."""

def Softsign(features: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """`features / (1 + abs(features))`."""

def SoftsignGrad(gradients: _Any, features: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """The gradient of Softsign, from its features."""

def Sort(input: _Any, *, descending: bool = False, T: _Any = None, name: str | None = None) -> _Any:
    """Sorts along the last axis. NaN counts as the largest value."""

def SparseSegmentMean(data: _Any, indices: _Any, segment_ids: _Any, *, T: _Any = None, Tidx: _Any = None, Tsegmentids: _Any = None, sparse_gradient: bool = False, name: str | None = None) -> _Any:
    """The mean of the rows `data[indices]` in each segment. An empty segment gives 0."""

def SparseSegmentMeanWithNumSegments(data: _Any, indices: _Any, segment_ids: _Any, num_segments: _Any, *, T: _Any = None, Tidx: _Any = None, Tsegmentids: _Any = None, sparse_gradient: bool = False, Tnumsegments: _Any = None, name: str | None = None) -> _Any:
    """The mean of the rows `data[indices]` in each segment. An empty segment gives 0."""

def SparseSegmentSqrtN(data: _Any, indices: _Any, segment_ids: _Any, *, T: _Any = None, Tidx: _Any = None, Tsegmentids: _Any = None, sparse_gradient: bool = False, name: str | None = None) -> _Any:
    """The sum, over the square root of the count, of the rows `data[indices]` in each segment. An empty segment gives 0."""

def SparseSegmentSqrtNWithNumSegments(data: _Any, indices: _Any, segment_ids: _Any, num_segments: _Any, *, T: _Any = None, Tidx: _Any = None, Tsegmentids: _Any = None, sparse_gradient: bool = False, Tnumsegments: _Any = None, name: str | None = None) -> _Any:
    """The sum, over the square root of the count, of the rows `data[indices]` in each segment. An empty segment gives 0."""

def SparseSegmentSum(data: _Any, indices: _Any, segment_ids: _Any, *, T: _Any = None, Tidx: _Any = None, Tsegmentids: _Any = None, sparse_gradient: bool = False, name: str | None = None) -> _Any:
    """The sum of the rows `data[indices]` in each segment. An empty segment gives 0."""

def SparseSegmentSumWithNumSegments(data: _Any, indices: _Any, segment_ids: _Any, num_segments: _Any, *, T: _Any = None, Tidx: _Any = None, Tsegmentids: _Any = None, sparse_gradient: bool = False, Tnumsegments: _Any = None, name: str | None = None) -> _Any:
    """The sum of the rows `data[indices]` in each segment. An empty segment gives 0."""

def SparseSoftmaxCrossEntropyWithLogits(features: _Any, labels: _Any, *, T: _Any = None, Tlabels: _Any = None, name: str | None = None) -> _Any:
    """Per row, `-log_softmax(features)[label]`."""

def Split(split_dim: _Any, value: _Any, *, num_split: int, T: _Any = None, name: str | None = None) -> _Any:
    """Cuts `value` into equal parts along the axis `split_dim`."""

def SplitV(value: _Any, size_splits: _Any, split_dim: _Any, *, num_split: int, T: _Any = None, Tlen: _Any = None, name: str | None = None) -> _Any:
    """Cuts `value` into parts of the given sizes along the axis `split_dim`."""

def Sqrt(x: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """The square root of `x`."""

def SqrtGrad(y: _Any, dy: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """The gradient of Sqrt, from its result `y` and the gradient `dy`."""

def Square(x: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """`x * x`."""

def SquaredDifference(x: _Any, y: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """`conj(x - y) * (x - y)`."""

def Squeeze(input: _Any, *, T: _Any = None, squeeze_dims: Sequence[int] = [], name: str | None = None) -> _Any:
    """Removes the axes `squeeze_dims`, which must have size 1. If none is listed, every axis of size 1."""

def StatelessMultinomial(logits: _Any, num_samples: _Any, seed: _Any, *, T: _Any = None, output_dtype: _Any = 'int64', Tseed: _Any = None, name: str | None = None) -> _Any:
    """Per row, classes drawn with the probabilities `softmax(logits)`. A logit of -inf is never drawn. The same `seed` gives the same result."""

def StatelessRandomNormal(shape: _Any, seed: _Any, *, dtype: _Any = 'float32', T: _Any = None, Tseed: _Any = None, name: str | None = None) -> _Any:
    """Normal numbers with mean 0 and variance 1. The same `seed` gives the same result."""

def StatelessRandomShuffle(value: _Any, seed: _Any, *, T: _Any = None, Tseed: _Any = None, name: str | None = None) -> _Any:
    """The rows, shuffled. The same `seed` gives the same result."""

def StatelessRandomUniform(shape: _Any, seed: _Any, *, dtype: _Any = 'float32', T: _Any = None, Tseed: _Any = None, name: str | None = None) -> _Any:
    """Uniform numbers in [0, 1). The same `seed` gives the same result."""

def StatelessRandomUniformInt(shape: _Any, seed: _Any, minval: _Any, maxval: _Any, *, Tout: _Any = None, T: _Any = None, Tseed: _Any = None, name: str | None = None) -> _Any:
    """Uniform integers in [minval, maxval), for two scalars. The same `seed` gives the same result."""

def StatelessTruncatedNormal(shape: _Any, seed: _Any, *, dtype: _Any = 'float32', T: _Any = None, Tseed: _Any = None, name: str | None = None) -> _Any:
    """Standard normal numbers, drawn again until they are in [-2, 2]. The same `seed` gives the same result."""

def StopGradient(input: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """Its input, with no gradient."""

def StridedSlice(input: _Any, begin: _Any, end: _Any, strides: _Any, *, T: _Any = None, Index: _Any = None, begin_mask: int = 0, end_mask: int = 0, ellipsis_mask: int = 0, new_axis_mask: int = 0, shrink_axis_mask: int = 0, name: str | None = None) -> _Any:
    """NumPy's basic indexing. Entry i of the key is `begin[i]:end[i]:strides[i]`, unless bit i of a mask omits a bound, or makes it `...`, a new axis, or the single index `begin[i]`."""

def StridedSliceGrad(shape: _Any, begin: _Any, end: _Any, strides: _Any, dy: _Any, *, T: _Any = None, Index: _Any = None, begin_mask: int = 0, end_mask: int = 0, ellipsis_mask: int = 0, new_axis_mask: int = 0, shrink_axis_mask: int = 0, name: str | None = None) -> _Any:
    """Zeros of `shape`, with `dy` where `StridedSlice` would read."""

def Sub(x: _Any, y: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """`x - y`."""

def Sum(input: _Any, reduction_indices: _Any, *, keep_dims: bool = False, T: _Any = None, Tidx: _Any = None, name: str | None = None) -> _Any:
    """The sum over some axes."""

def SumGrad(grad: _Any, shape: _Any, reduction_indices: _Any, *, keep_dims: bool = False, T: _Any = None, Tshape: _Any = None, Tidx: _Any = None, name: str | None = None) -> _Any:
    """Repeats the result of a reduction along the reduced axes: the adjoint of Sum."""

def SumToShape(input: _Any, shape: _Any, *, T: _Any = None, Tshape: _Any = None, name: str | None = None) -> _Any:
    """Sums `input` over the axes that broadcasting `shape` would add or stretch: the adjoint of BroadcastTo."""

def Tan(x: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """The tangent of `x` radians."""

def Tanh(x: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """The hyperbolic tangent of `x`."""

def TanhGrad(y: _Any, dy: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """The gradient of Tanh, from its result `y` and the gradient `dy`."""

def TensorListFromTensor(tensor: _Any, element_shape: _Any, *, element_dtype: _Any = None, shape_type: _Any = None, name: str | None = None) -> _Any:
    """The rows of `tensor` as a list."""

def TensorListGetItem(input_handle: _Any, index: _Any, element_shape: _Any, *, element_dtype: _Any, Tshape: _Any = None, name: str | None = None) -> _Any:
    """The element at `index`."""

def TensorListReserve(element_shape: _Any, num_elements: _Any, *, element_dtype: _Any, shape_type: _Any = None, name: str | None = None) -> _Any:
    """A list whose elements read as zeros until they are set."""

def TensorListSetItem(input_handle: _Any, index: _Any, item: _Any, *, element_dtype: _Any = None, resize_if_index_out_of_bounds: bool = False, name: str | None = None) -> _Any:
    """A copy of the list with `item` at `index`."""

def TensorListStack(input_handle: _Any, element_shape: _Any, *, element_dtype: _Any, num_elements: int = -1, name: str | None = None) -> _Any:
    """The elements as the rows of one tensor."""

def TensorScatterAdd(tensor: _Any, indices: _Any, updates: _Any, *, T: _Any = None, Tindices: _Any = None, bad_indices_policy: str = '', name: str | None = None) -> _Any:
    """A copy of `tensor`, with each slice of `updates` added at its tuple. Repeats add up."""

def TensorScatterSub(tensor: _Any, indices: _Any, updates: _Any, *, T: _Any = None, Tindices: _Any = None, bad_indices_policy: str = '', name: str | None = None) -> _Any:
    """A copy of `tensor`, with each slice of `updates` subtracted at its tuple. Repeats add up."""

def TensorScatterUpdate(tensor: _Any, indices: _Any, updates: _Any, *, T: _Any = None, Tindices: _Any = None, bad_indices_policy: str = '', name: str | None = None) -> _Any:
    """A copy of `tensor`, with each slice of `updates` written at its tuple. Of repeats, the last wins."""

def TensorToRagged(padded: _Any, row_splits: _Any, *, T: _Any = None, Tsplits: _Any = None, name: str | None = None) -> _Any:
    """The flat values of the rows `padded[i, :row_splits[i + 1] - row_splits[i]]`. A longer row is an error."""

def Tile(input: _Any, multiples: _Any, *, T: _Any = None, Tmultiples: _Any = None, name: str | None = None) -> _Any:
    """`multiples[i]` copies of `input`, end to end, along each axis i."""

def TopKV2(input: _Any, k: _Any, *, sorted: bool = True, T: _Any = None, Tk: _Any = None, index_type: _Any = 'int32', name: str | None = None) -> _Any:
    """The `k` largest elements along the last axis, largest first. NaN wins, and of equal ones the first."""

def Transpose(x: _Any, perm: _Any, *, T: _Any = None, Tperm: _Any = None, name: str | None = None) -> _Any:
    """Axis i of `y` is axis `perm[i]` of `x`."""

def TruncateDiv(x: _Any, y: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """`x / y` rounded toward 0. An integer `y` must not be 0."""

def TruncateMod(x: _Any, y: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """The remainder of TruncateDiv, with the sign of `x`."""

def TruncatedNormal(shape: _Any, *, seed: int = 0, seed2: int = 0, dtype: _Any = 'float32', T: _Any = None, name: str | None = None) -> _Any:
    """Standard normal numbers, drawn again until they are in [-2, 2]."""

def Unique(x: _Any, *, T: _Any = None, out_idx: _Any = 'int32', name: str | None = None) -> _Any:
    """The distinct elements of a vector, in the order they first occur. No two NaNs are equal."""

def UniqueWithCounts(x: _Any, *, T: _Any = None, out_idx: _Any = 'int32', name: str | None = None) -> _Any:
    """`Unique`, and how often each element occurs."""

def Unpack(value: _Any, *, num: int, T: _Any = None, axis: int = 0, name: str | None = None) -> _Any:
    """The `num` slices of `value` along `axis`, each without that axis."""

def UnsortedSegmentMax(data: _Any, segment_ids: _Any, num_segments: _Any, *, T: _Any = None, Tindices: _Any = None, Tnumsegments: _Any = None, name: str | None = None) -> _Any:
    """The maximum of the slices of `data` in each segment. An empty segment gives the dtype's lowest finite value."""

def UnsortedSegmentMin(data: _Any, segment_ids: _Any, num_segments: _Any, *, T: _Any = None, Tindices: _Any = None, Tnumsegments: _Any = None, name: str | None = None) -> _Any:
    """The minimum of the slices of `data` in each segment. An empty segment gives the dtype's highest finite value."""

def UnsortedSegmentProd(data: _Any, segment_ids: _Any, num_segments: _Any, *, T: _Any = None, Tindices: _Any = None, Tnumsegments: _Any = None, name: str | None = None) -> _Any:
    """The product of the slices of `data` in each segment. An empty segment gives 1."""

def UnsortedSegmentSum(data: _Any, segment_ids: _Any, num_segments: _Any, *, T: _Any = None, Tindices: _Any = None, Tnumsegments: _Any = None, name: str | None = None) -> _Any:
    """The sum of the slices of `data` in each segment. An empty segment gives 0."""

def UpperBound(sorted_inputs: _Any, values: _Any, *, T: _Any = None, out_type: _Any = 'int32', name: str | None = None) -> _Any:
    """For each value, the last position at which it could enter its row and keep that sorted."""

def Where(input: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """The coordinates of the true or non-zero elements, one row each, in row-major order."""

def While(input: Sequence[_Any], *, T: Sequence[_Any] | None = None, cond: _Any, body: _Any, name: str | None = None) -> _Any:
    """Replaces `input` by `body(input)` for as long as `cond(input)` holds. Shapes may change on the way."""

def Xdivy(x: _Any, y: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """`x / y`, but 0 wherever `x` is 0."""

def Xlogy(x: _Any, y: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """`x * log(y)`, but 0 wherever `x` is 0."""

def ZerosLike(x: _Any, *, T: _Any = None, name: str | None = None) -> _Any:
    """Zeros, or empty strings, in the shape of `x`."""
