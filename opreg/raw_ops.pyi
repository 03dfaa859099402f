# Written by `make generate`, so that editors and type checkers know `opreg.raw_ops`.

from collections.abc import Callable, Sequence
from typing import Any as _Any  # `Any` is an op.
from typing import NamedTuple

from opreg.graph import Dense, DTypeLike, Graph, Node, TensorLike
from opreg.shapes import ShapeLike

def __getattr__(name: str) -> Callable[..., _Any]: ...

def Abs(x: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """The absolute value of a real `x`."""

def Acos(x: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """The inverse cosine of `x`."""

def Acosh(x: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """The inverse hyperbolic cosine of `x`."""

def Add(x: TensorLike, y: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """`x + y`, which joins strings."""

def AddN(inputs: Sequence[TensorLike], *, N: int | None = None, T: DTypeLike = None, name: str | None = None) -> Dense:
    """Adds tensors of one shape, or lists of them."""

def AddV2(x: TensorLike, y: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """`x + y`."""

def All(input: TensorLike, reduction_indices: TensorLike, *, keep_dims: bool = False, Tidx: DTypeLike = None, name: str | None = None) -> Dense:
    """Whether all elements over some axes are true."""

def Angle(input: TensorLike, *, T: DTypeLike = None, Tout: DTypeLike = 'float32', name: str | None = None) -> Dense:
    """The argument, in [-pi, pi]."""

def Any(input: TensorLike, reduction_indices: TensorLike, *, keep_dims: bool = False, Tidx: DTypeLike = None, name: str | None = None) -> Dense:
    """Whether any element over some axes is true."""

def ArgMax(input: TensorLike, dimension: TensorLike, *, T: DTypeLike = None, Tidx: DTypeLike = None, output_type: DTypeLike = 'int64', name: str | None = None) -> Dense:
    """The position of the first largest element along an axis. NaN wins."""

def ArgMaxPooling(input: TensorLike, *, T: DTypeLike = None, window: Sequence[int], strides: Sequence[int] = [], dilations: Sequence[int] = [], padding: str = 'EXPLICIT', pads: Sequence[int] = [], name: str | None = None) -> Dense:
    """Where in the flattened `space` each result of MaxPooling first occurs in its window; -1 for padding alone."""

def ArgMin(input: TensorLike, dimension: TensorLike, *, T: DTypeLike = None, Tidx: DTypeLike = None, output_type: DTypeLike = 'int64', name: str | None = None) -> Dense:
    """The position of the first smallest element along an axis. NaN wins."""

def ArgSort(input: TensorLike, *, descending: bool = False, T: DTypeLike = None, index_type: DTypeLike = 'int32', name: str | None = None) -> Dense:
    """The positions along the last axis, in the order of `Sort`. Equal elements keep their order."""

def Asin(x: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """The inverse sine of `x`."""

def Asinh(x: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """The inverse hyperbolic sine of `x`."""

def Assert(condition: TensorLike, data: Sequence[TensorLike], *, T: Sequence[DTypeLike] | None = None, summarize: int = 3, name: str | None = None) -> Node | None:
    """Fails, showing `data`, unless `condition` holds."""

def AssertAll(condition: TensorLike, operands: Sequence[TensorLike], *, message: str = '', N: int | None = None, T: DTypeLike = None, name: str | None = None) -> Node | None:
    """Fails unless `condition` holds everywhere, showing the operands at the first position where it does not."""

def Atan(x: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """The inverse tangent of `x`."""

def Atan2(y: TensorLike, x: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """The angle of the point `(x, y)`, in [-pi, pi]."""

def Atanh(x: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """The inverse hyperbolic tangent of `x`."""

def AvgPool(value: TensorLike, *, T: DTypeLike = None, ksize: Sequence[int], strides: Sequence[int], padding: str, data_format: str = 'NHWC', name: str | None = None) -> Dense:
    """AvgPooling over two spatial axes."""

def AvgPool3D(input: TensorLike, *, T: DTypeLike = None, ksize: Sequence[int], strides: Sequence[int], padding: str, data_format: str = 'NDHWC', name: str | None = None) -> Dense:
    """AvgPooling over three spatial axes."""

def AvgPool3DGrad(orig_input_shape: TensorLike, grad: TensorLike, *, T: DTypeLike = None, ksize: Sequence[int], strides: Sequence[int], padding: str, data_format: str = 'NDHWC', name: str | None = None) -> Dense:
    """The gradient of AvgPool3D."""

def AvgPoolGrad(orig_input_shape: TensorLike, grad: TensorLike, *, T: DTypeLike = None, ksize: Sequence[int], strides: Sequence[int], padding: str, data_format: str = 'NHWC', name: str | None = None) -> Dense:
    """The gradient of AvgPool."""

def AvgPooling(input: TensorLike, *, T: DTypeLike = None, window: Sequence[int], strides: Sequence[int] = [], dilations: Sequence[int] = [], padding: str = 'EXPLICIT', pads: Sequence[int] = [], count_padding: bool = False, name: str | None = None) -> Dense:
    """The mean of each window. One that holds padding alone gives 0."""

def AvgPoolingGrad(input_shape: TensorLike, grad: TensorLike, *, T: DTypeLike = None, window: Sequence[int], strides: Sequence[int] = [], dilations: Sequence[int] = [], padding: str = 'EXPLICIT', pads: Sequence[int] = [], count_padding: bool = False, name: str | None = None) -> Dense:
    """The gradient of AvgPooling."""

def BatchGather(DATA: TensorLike, INDICES: TensorLike, *, T: DTypeLike = None, Tind: DTypeLike = None, name: str | None = None) -> Dense:
    """Caffe2's gather on axis 1, with one set of indices for all rows: `DATA[:, INDICES]`."""

def BatchGatherGradient(DATA: TensorLike, INDICES: TensorLike, GO: TensorLike, *, T: DTypeLike = None, Tind: DTypeLike = None, name: str | None = None) -> Dense:
    """Adds each slice of `GO` to the place that BatchGather read it from. Repeats add up."""

def BatchMatMulV2(x: TensorLike, y: TensorLike, *, T: DTypeLike = None, adj_x: bool = False, adj_y: bool = False, grad_x: bool = False, grad_y: bool = False, name: str | None = None) -> Dense:
    """The products of two stacks of matrices, which broadcast. `adj_*` takes the conjugate transpose first."""

def BatchNonMaxSuppression(boxes: TensorLike, scores: TensorLike, max_output_size: TensorLike, iou_threshold: TensorLike, score_threshold: TensorLike, *, name: str | None = None) -> Dense:
    """For each image and class, picks boxes from the best score down, and skips one whose intersection over union with an earlier pick exceeds `iou_threshold`. Of equal scores, the first box comes first."""

def BatchToSpaceND(input: TensorLike, block_shape: TensorLike, crops: TensorLike, *, T: DTypeLike = None, Tblock_shape: DTypeLike = None, Tcrops: DTypeLike = None, name: str | None = None) -> Dense:
    """The inverse of SpaceToBatchND."""

def BiasAdd(value: TensorLike, bias: TensorLike, *, T: DTypeLike = None, data_format: str = 'NHWC', name: str | None = None) -> Dense:
    """Adds one number per channel to rank 2 or more."""

def BiasAddGrad(out_backprop: TensorLike, *, T: DTypeLike = None, data_format: str = 'NHWC', name: str | None = None) -> Dense:
    """The sum over all axes but the channels."""

def BitwiseAnd(x: TensorLike, y: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """The bits set in both `x` and `y`."""

def BitwiseOr(x: TensorLike, y: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """The bits set in `x` or `y`."""

def BitwiseXor(x: TensorLike, y: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """The bits set in exactly one of `x` and `y`."""

def BlockQuantizedMatMul(a: TensorLike, b: TensorLike, scales: TensorLike, zero_points: TensorLike | None = None, block_ids: TensorLike | None = None, *, bits: int = 4, T: DTypeLike = None, Tzero: DTypeLike = None, name: str | None = None) -> Dense:
    """`a @ w`, where `w` is `(b - zero_points) * scales`, with one scale and zero point per block of a column."""

def BroadcastArgs(s0: TensorLike, s1: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """The shape that two broadcast to."""

class _BroadcastGradientArgsOutputs(NamedTuple):
    r0: Dense
    r1: Dense

def BroadcastGradientArgs(s0: TensorLike, s1: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> _BroadcastGradientArgsOutputs:
    """For each of two shapes that broadcast, the axes of the result along which its gradient is summed."""

def BroadcastTo(input: TensorLike, shape: TensorLike, *, T: DTypeLike = None, Tidx: DTypeLike = None, name: str | None = None) -> Dense:
    """Repeats `input` along its axes of size 1, and along new leading axes, to fill `shape`."""

def Case(branch_index: TensorLike, input: Sequence[TensorLike], *, Tin: Sequence[DTypeLike] | None = None, Tout: Sequence[DTypeLike], branches: Sequence[Graph], name: str | None = None) -> list[Dense]:
    """`branches[branch_index](input)`."""

def Cast(x: TensorLike, *, SrcT: DTypeLike = None, DstT: DTypeLike, Truncate: bool = False, name: str | None = None) -> Dense:
    """Converts to `DstT`. Floats round toward zero to integers, and with `Truncate` to narrower floats too."""

def Ceil(x: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """The smallest whole number not below `x`."""

def CheckCount(input: TensorLike, count: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """`input`, which must have `count` entries along its first axis.

    It ties sizes that come from row splits to each other. Unlike `CheckShape`, it asks nothing of the inputs' shapes."""

def CheckNumerics(tensor: TensorLike, *, T: DTypeLike = None, message: str, name: str | None = None) -> Dense:
    """Its input, which may hold neither NaN nor an infinity."""

def CheckRowSplits(row_splits: TensorLike, nvals: TensorLike, *, Tsplits: DTypeLike = None, name: str | None = None) -> Dense:
    """`row_splits`, which must start at 0, never decrease, and end at `nvals`."""

def CheckSamePartition(row_splits: TensorLike, other: TensorLike, *, Tsplits: DTypeLike = None, name: str | None = None) -> Dense:
    """`row_splits`, which must equal `other`."""

def CheckShape(input: TensorLike, sizes: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """Its input, which must have the shape `sizes`."""

def Cholesky(input: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """The lower triangles with `output @ adjoint(output) = input`. It reads the lower triangle of `input`, which must be positive definite."""

def ClipByValue(t: TensorLike, clip_value_min: TensorLike, clip_value_max: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """`t`, held between two bounds."""

def Complex(real: TensorLike, imag: TensorLike, *, T: DTypeLike = None, Tout: DTypeLike = 'complex64', name: str | None = None) -> Dense:
    """`real + imag*1j`."""

def ComplexAbs(x: TensorLike, *, T: DTypeLike = None, Tout: DTypeLike = 'float32', name: str | None = None) -> Dense:
    """The modulus."""

def ConcatOffset(concat_dim: TensorLike, shape: Sequence[TensorLike], *, N: int | None = None, shape_type: DTypeLike = None, name: str | None = None) -> list[Dense]:
    """Where each tensor of these shapes starts, once they are joined along `concat_dim`."""

def ConcatV2(values: Sequence[TensorLike], axis: TensorLike, *, N: int | None = None, T: DTypeLike = None, Tidx: DTypeLike = None, name: str | None = None) -> Dense:
    """Joins `values` along `axis`. Their other sizes must be equal."""

def Conj(input: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """The complex conjugate."""

def ConjugateTranspose(x: TensorLike, perm: TensorLike, *, T: DTypeLike = None, Tperm: DTypeLike = None, name: str | None = None) -> Dense:
    """`Transpose`, with complex elements conjugated."""

def Const(*, value: TensorLike, dtype: DTypeLike, name: str | None = None) -> Dense:
    """A constant."""

def Conv(input: TensorLike, filter: TensorLike, *, T: DTypeLike = None, strides: Sequence[int], padding: str, explicit_paddings: Sequence[int] = [], data_format: str = 'CHANNELS_LAST', dilations: Sequence[int] = [], batch_dims: int = 1, groups: int = 1, name: str | None = None) -> Dense:
    """Convolution over any number of spatial axes."""

def Conv2D(input: TensorLike, filter: TensorLike, *, T: DTypeLike = None, strides: Sequence[int], padding: str, explicit_paddings: Sequence[int] = [], data_format: str = 'NHWC', dilations: Sequence[int] = [1, 1, 1, 1], use_cudnn_on_gpu: bool = True, name: str | None = None) -> Dense:
    """Convolution over two spatial axes."""

def Conv2DBackpropFilter(input: TensorLike, filter_sizes: TensorLike, out_backprop: TensorLike, *, T: DTypeLike = None, strides: Sequence[int], padding: str, explicit_paddings: Sequence[int] = [], data_format: str = 'NHWC', dilations: Sequence[int] = [1, 1, 1, 1], use_cudnn_on_gpu: bool = True, name: str | None = None) -> Dense:
    """The gradient of Conv2D's filter."""

def Conv2DBackpropInput(input_sizes: TensorLike, filter: TensorLike, out_backprop: TensorLike, *, T: DTypeLike = None, strides: Sequence[int], padding: str, explicit_paddings: Sequence[int] = [], data_format: str = 'NHWC', dilations: Sequence[int] = [1, 1, 1, 1], use_cudnn_on_gpu: bool = True, name: str | None = None) -> Dense:
    """The gradient of Conv2D's input, which is the transposed convolution."""

def Conv3D(input: TensorLike, filter: TensorLike, *, T: DTypeLike = None, strides: Sequence[int], padding: str, data_format: str = 'NDHWC', dilations: Sequence[int] = [1, 1, 1, 1, 1], name: str | None = None) -> Dense:
    """Convolution over three axes."""

def Conv3DBackpropFilterV2(input: TensorLike, filter_sizes: TensorLike, out_backprop: TensorLike, *, T: DTypeLike = None, strides: Sequence[int], padding: str, data_format: str = 'NDHWC', dilations: Sequence[int] = [1, 1, 1, 1, 1], name: str | None = None) -> Dense:
    """The gradient of Conv3D's filter."""

def Conv3DBackpropInputV2(input_sizes: TensorLike, filter: TensorLike, out_backprop: TensorLike, *, T: DTypeLike = None, strides: Sequence[int], padding: str, data_format: str = 'NDHWC', dilations: Sequence[int] = [1, 1, 1, 1, 1], Tshape: DTypeLike = None, name: str | None = None) -> Dense:
    """The gradient of Conv3D's input, which is the transposed convolution."""

def Convolution(input: TensorLike, filter: TensorLike, *, T: DTypeLike = None, strides: Sequence[int] = [], dilations: Sequence[int] = [], padding: str = 'EXPLICIT', pads: Sequence[int] = [], name: str | None = None) -> Dense:
    """Correlates `input`, padded with zeros, with each filter. If the filters have fewer channels than the input, both split into groups, and each group of filters reads its own group of channels."""

def ConvolutionFilterGrad(input: TensorLike, filter_shape: TensorLike, grad: TensorLike, *, T: DTypeLike = None, strides: Sequence[int] = [], dilations: Sequence[int] = [], padding: str = 'EXPLICIT', pads: Sequence[int] = [], name: str | None = None) -> Dense:
    """The gradient of Convolution's filter."""

def ConvolutionInputGrad(input_shape: TensorLike, filter: TensorLike, grad: TensorLike, *, T: DTypeLike = None, strides: Sequence[int] = [], dilations: Sequence[int] = [], padding: str = 'EXPLICIT', pads: Sequence[int] = [], name: str | None = None) -> Dense:
    """The gradient of Convolution's input, which is the transposed convolution."""

def Cos(x: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """The cosine of `x` radians."""

def Cosh(x: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """The hyperbolic cosine of `x`."""

def Cumprod(x: TensorLike, axis: TensorLike, *, exclusive: bool = False, reverse: bool = False, T: DTypeLike = None, Tidx: DTypeLike = None, name: str | None = None) -> Dense:
    """The running products along an axis."""

def Cumsum(x: TensorLike, axis: TensorLike, *, exclusive: bool = False, reverse: bool = False, T: DTypeLike = None, Tidx: DTypeLike = None, name: str | None = None) -> Dense:
    """The running sums along an axis."""

def CumulativeLogsumexp(x: TensorLike, axis: TensorLike, *, exclusive: bool = False, reverse: bool = False, T: DTypeLike = None, Tidx: DTypeLike = None, name: str | None = None) -> Dense:
    """`log(cumsum(exp(x), axis))`, without overflow."""

def CustomGradient(results: Sequence[TensorLike], arguments: Sequence[TensorLike], others: Sequence[TensorLike], *, T: Sequence[DTypeLike] | None = None, Targuments: Sequence[DTypeLike] | None = None, Tothers: Sequence[DTypeLike] | None = None, backward: Graph, problem: str = '', name: str | None = None) -> list[Dense]:
    """Its `results`, whose gradient reaches `arguments` through `backward`, and `others` in the ordinary way."""

def DenseBincount(input: TensorLike, size: TensorLike, weights: TensorLike, *, Tidx: DTypeLike = None, T: DTypeLike = None, binary_output: bool = False, name: str | None = None) -> Dense:
    """Per row, the sum of the weights in each bin, or whether it occurs. Bins from `size` on are dropped."""

def DepthToSpace(input: TensorLike, *, T: DTypeLike = None, block_size: int, data_format: str = 'NHWC', name: str | None = None) -> Dense:
    """Spreads each pixel over a square of pixels, each of which gets the next run of its channels."""

def DepthwiseConv2dNative(input: TensorLike, filter: TensorLike, *, T: DTypeLike = None, strides: Sequence[int], padding: str, explicit_paddings: Sequence[int] = [], data_format: str = 'NHWC', dilations: Sequence[int] = [1, 1, 1, 1], name: str | None = None) -> Dense:
    """Convolves each channel with `multiplier` filters of its own, whose results are adjacent."""

def DepthwiseConv2dNativeBackpropFilter(input: TensorLike, filter_sizes: TensorLike, out_backprop: TensorLike, *, T: DTypeLike = None, strides: Sequence[int], padding: str, explicit_paddings: Sequence[int] = [], data_format: str = 'NHWC', dilations: Sequence[int] = [1, 1, 1, 1], name: str | None = None) -> Dense:
    """The gradient of DepthwiseConv2dNative's filter."""

def DepthwiseConv2dNativeBackpropInput(input_sizes: TensorLike, filter: TensorLike, out_backprop: TensorLike, *, T: DTypeLike = None, strides: Sequence[int], padding: str, explicit_paddings: Sequence[int] = [], data_format: str = 'NHWC', dilations: Sequence[int] = [1, 1, 1, 1], name: str | None = None) -> Dense:
    """The gradient of DepthwiseConv2dNative's input, which is the transposed convolution."""

def DiscountedCumsum(x: TensorLike, factors: TensorLike, axes: TensorLike, *, reverse: bool = False, T: DTypeLike = None, Tidx: DTypeLike = None, name: str | None = None) -> Dense:
    """`out[0] = 0` and `out[i+1] = out[i]*factors[i] + x[i]`, along some axes."""

def Div(x: TensorLike, y: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """RealDiv for floats, and TruncateDiv for integers."""

def DivNoNan(x: TensorLike, y: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """`x / y`, but 0 wherever `y` is 0."""

def DynamicPartition(data: TensorLike, partitions: TensorLike, *, num_partitions: int, T: DTypeLike = None, name: str | None = None) -> list[Dense]:
    """Output i holds the slices of `data` whose entry in `partitions` is i, in order."""

def DynamicStitch(indices: Sequence[TensorLike], data: Sequence[TensorLike], *, N: int | None = None, T: DTypeLike = None, name: str | None = None) -> Dense:
    """`merged[indices[m][i]] = data[m][i]`. The last write to a row wins, and a row that gets none is zero."""

def Einsum(inputs: Sequence[TensorLike], *, equation: str, N: int | None = None, T: DTypeLike = None, name: str | None = None) -> Dense:
    """Sums products over the labels that the result lacks. Dims under `...` broadcast; labelled ones do not."""

def Elu(features: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """`features` if positive, else `exp(features) - 1`."""

def EluGrad(gradients: TensorLike, outputs: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """The gradient of Elu, from its outputs."""

def EnsureShape(input: TensorLike, *, shape: ShapeLike, T: DTypeLike = None, name: str | None = None) -> Dense:
    """Its input, which must have `shape`: numbers, and `?` for any size."""

def Equal(x: TensorLike, y: TensorLike, *, T: DTypeLike = None, incompatible_shape_error: bool = True, name: str | None = None) -> Dense:
    """`x == y`."""

def Erf(x: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """The Gauss error function of `x`."""

def Erfc(x: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """`1 - erf(x)`, accurate for large `x`."""

def EuclideanNorm(input: TensorLike, reduction_indices: TensorLike, *, keep_dims: bool = False, T: DTypeLike = None, Tidx: DTypeLike = None, name: str | None = None) -> Dense:
    """The square root of the sum of squared moduli over some axes."""

def ExclusiveCumprod(x: TensorLike, axes: TensorLike, *, reverse: bool = False, T: DTypeLike = None, Tidx: DTypeLike = None, name: str | None = None) -> Dense:
    """`out[0] = 1` and `out[i+1] = out[i]*x[i]`, along some axes."""

def Exp(x: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """`e ** x`."""

def ExpandDims(input: TensorLike, dim: TensorLike, *, T: DTypeLike = None, Tdim: DTypeLike = None, name: str | None = None) -> Dense:
    """Inserts an axis of size 1."""

def Expm1(x: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """`exp(x) - 1`, accurate near 0."""

def Fill(dims: TensorLike, value: TensorLike, *, T: DTypeLike = None, index_type: DTypeLike = None, name: str | None = None) -> Dense:
    """A tensor of the shape `dims`, with `value` everywhere."""

def Floor(x: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """The largest whole number not above `x`."""

def FloorDiv(x: TensorLike, y: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """`floor(x / y)`. An integer `y` must not be 0."""

def FloorMod(x: TensorLike, y: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """`x % y`, with the sign of `y`. An integer `y` must not be 0."""

class _FusedBatchNormV3Outputs(NamedTuple):
    y: Dense
    batch_mean: Dense
    batch_variance: Dense
    reserve_space_1: Dense
    reserve_space_2: Dense
    reserve_space_3: Dense

def FusedBatchNormV3(x: TensorLike, scale: TensorLike, offset: TensorLike, mean: TensorLike, variance: TensorLike, *, T: DTypeLike = None, U: DTypeLike = None, epsilon: float = 0.0001, exponential_avg_factor: float = 1.0, data_format: str = 'NHWC', is_training: bool = True, name: str | None = None) -> _FusedBatchNormV3Outputs:
    """`(x - mean) / sqrt(variance + epsilon) * scale + offset`, per channel."""

def Gather(params: TensorLike, indices: TensorLike, *, validate_indices: bool = True, Tparams: DTypeLike = None, Tindices: DTypeLike = None, name: str | None = None) -> Dense:
    """Picks rows of `params`. An index outside `[0, params.shape[0])` is an error."""

def GatherNd(params: TensorLike, indices: TensorLike, *, Tparams: DTypeLike = None, Tindices: DTypeLike = None, bad_indices_policy: str = '', name: str | None = None) -> Dense:
    """Picks the slice `params[tuple]` for each tuple in `indices`. A tuple outside `params` is an error."""

def GatherReduce(params: TensorLike, indices: TensorLike, row_splits: TensorLike, *, T: DTypeLike = None, Tindices: DTypeLike = None, Tsplits: DTypeLike = None, reduction: str, name: str | None = None) -> Dense:
    """`RaggedReduce(params[indices], row_splits)`: an embedding bag."""

def GatherV2(params: TensorLike, indices: TensorLike, axis: TensorLike, *, batch_dims: int = 0, Tparams: DTypeLike = None, Tindices: DTypeLike = None, Taxis: DTypeLike = None, name: str | None = None) -> Dense:
    """Picks slices of `params` along `axis`. An index outside that axis is an error."""

def GatherV2Gradient(params_shape: TensorLike, indices: TensorLike, axis: TensorLike, grad: TensorLike, *, batch_dims: int = 0, T: DTypeLike = None, Tindices: DTypeLike = None, Taxis: DTypeLike = None, name: str | None = None) -> Dense:
    """Adds each slice of `grad` to the place that GatherV2 would have read it from. Repeats add up."""

def Greater(x: TensorLike, y: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """`x > y`."""

def GreaterEqual(x: TensorLike, y: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """`x >= y`."""

def Guard(input: TensorLike, condition: TensorLike, *, message: str = '', T: DTypeLike = None, name: str | None = None) -> Dense:
    """Its input, if `condition` holds everywhere. Unlike an assertion, it runs whenever its result is used."""

def Identity(input: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """Its input."""

def If(cond: TensorLike, input: Sequence[TensorLike], *, Tcond: DTypeLike = None, Tin: Sequence[DTypeLike] | None = None, Tout: Sequence[DTypeLike], then_branch: Graph, else_branch: Graph, name: str | None = None) -> list[Dense]:
    """`then_branch(input) if cond else else_branch(input)`."""

def Imag(input: TensorLike, *, T: DTypeLike = None, Tout: DTypeLike = 'float32', name: str | None = None) -> Dense:
    """The imaginary part."""

def IntegerMatMul(a: TensorLike, b: TensorLike, a_zero_point: TensorLike, b_zero_point: TensorLike, *, Ta: DTypeLike = None, Tb: DTypeLike = None, name: str | None = None) -> Dense:
    """`(a - a_zero_point) @ (b - b_zero_point)`, exactly. The leading dims broadcast, and a sum past 32 bits wraps."""

def Invert(x: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """`x` with every bit flipped."""

def InvertPermutation(x: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """The vector with `y[x[i]] = i`."""

def IsFinite(x: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """Whether `x` is neither infinite nor NaN."""

def IsInf(x: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """Whether `x` is infinite."""

def IsNan(x: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """Whether `x` is NaN."""

def L2Loss(t: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """`sum(t**2) / 2`."""

def LRN(input: TensorLike, *, depth_radius: int = 5, bias: float = 1.0, alpha: float = 1.0, beta: float = 0.5, T: DTypeLike = None, name: str | None = None) -> Dense:
    """`input / (bias + alpha * sum(input**2))**beta`, summing over `depth_radius` to each side on the last axis."""

def LeakyRelu(features: TensorLike, *, T: DTypeLike = None, alpha: float = 0.2, name: str | None = None) -> Dense:
    """`features` if positive, else `alpha * features`."""

def LeakyReluGrad(gradients: TensorLike, features: TensorLike, *, T: DTypeLike = None, alpha: float = 0.2, name: str | None = None) -> Dense:
    """The gradient of LeakyRelu, from its features."""

def LeftShift(x: TensorLike, y: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """`x << y`, with `y` held between 0 and the top bit."""

def Less(x: TensorLike, y: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """`x < y`."""

def LessEqual(x: TensorLike, y: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """`x <= y`."""

def LexicalArgSort(rows: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """The positions of the rows, sorted by their first elements, then their second, and so on. It is stable."""

class _ListDiffOutputs(NamedTuple):
    out: Dense
    idx: Dense

def ListDiff(x: TensorLike, y: TensorLike, *, T: DTypeLike = None, out_idx: DTypeLike = 'int32', name: str | None = None) -> _ListDiffOutputs:
    """The elements of the vector `x` that are not in the vector `y`, in their order."""

def Log(x: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """The natural logarithm of `x`."""

def Log1p(x: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """`log(1 + x)`, accurate near 0."""

def LogSoftmax(logits: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """The logarithm of Softmax, without underflow."""

def LogicalAnd(x: TensorLike, y: TensorLike, *, name: str | None = None) -> Dense:
    """`x and y`."""

def LogicalNot(x: TensorLike, *, name: str | None = None) -> Dense:
    """`not x`."""

def LogicalOr(x: TensorLike, y: TensorLike, *, name: str | None = None) -> Dense:
    """`x or y`."""

class _LoopOutputs(NamedTuple):
    final: list[Dense]
    collected: list[Dense]

def Loop(limit: TensorLike | None, go: TensorLike | None, state: Sequence[TensorLike], *, N: int | None = None, body: Graph, num_collected: int = 0, joined: Sequence[int] = [], name: str | None = None) -> _LoopOutputs:
    """Repeats `go, *state, *results = body(*state)` while `go` holds. Without `go`, the body gives none either."""

def LowerBound(sorted_inputs: TensorLike, values: TensorLike, *, T: DTypeLike = None, out_type: DTypeLike = 'int32', name: str | None = None) -> Dense:
    """For each value, the first position at which it could enter its row and keep that sorted."""

def MatMul(a: TensorLike, b: TensorLike, *, transpose_a: bool = False, transpose_b: bool = False, T: DTypeLike = None, grad_a: bool = False, grad_b: bool = False, name: str | None = None) -> Dense:
    """The product of two matrices, either of which may be transposed first."""

def MatrixBandPart(input: TensorLike, num_lower: TensorLike, num_upper: TensorLike, *, T: DTypeLike = None, Tindex: DTypeLike = None, name: str | None = None) -> Dense:
    """Each matrix with zeros outside the diagonal, `num_lower` diagonals below it and `num_upper` above it."""

def MatrixCofactors(input: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """The gradient of the determinant, which exists for singular matrices too."""

def MatrixDeterminant(input: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """The determinants."""

def MatrixDiag(diagonal: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """Square matrices with these diagonals, else zero."""

def MatrixDiagPart(input: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """The main diagonal of each matrix."""

def MatrixDiagPartV3(input: TensorLike, k: TensorLike, padding_value: TensorLike, *, T: DTypeLike = None, align: str = 'RIGHT_LEFT', name: str | None = None) -> Dense:
    """Some diagonals of each matrix."""

def MatrixDiagV3(diagonal: TensorLike, k: TensorLike, num_rows: TensorLike, num_cols: TensorLike, padding_value: TensorLike, *, T: DTypeLike = None, align: str = 'RIGHT_LEFT', name: str | None = None) -> Dense:
    """Matrices with these diagonals, and `padding_value` elsewhere. They are square if neither size is given."""

def MatrixInverse(input: TensorLike, *, adjoint: bool = False, T: DTypeLike = None, name: str | None = None) -> Dense:
    """The inverses. A singular matrix is an error."""

def MatrixSetDiag(input: TensorLike, diagonal: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """Each matrix with a new main diagonal."""

def MatrixSetDiagV3(input: TensorLike, diagonal: TensorLike, k: TensorLike, *, T: DTypeLike = None, align: str = 'RIGHT_LEFT', name: str | None = None) -> Dense:
    """Matrices with new diagonals."""

def MatrixSolve(matrix: TensorLike, rhs: TensorLike, *, adjoint: bool = False, T: DTypeLike = None, name: str | None = None) -> Dense:
    """The solutions of `matrix @ output = rhs`. A singular matrix is an error."""

def Max(input: TensorLike, reduction_indices: TensorLike, *, keep_dims: bool = False, T: DTypeLike = None, Tidx: DTypeLike = None, name: str | None = None) -> Dense:
    """The maximum over some axes: -inf or the lowest integer if empty."""

def MaxPool(input: TensorLike, *, T: DTypeLike = None, ksize: Sequence[int], strides: Sequence[int], padding: str, explicit_paddings: Sequence[int] = [], data_format: str = 'NHWC', name: str | None = None) -> Dense:
    """MaxPooling over two spatial axes."""

def MaxPool3D(input: TensorLike, *, T: DTypeLike = None, ksize: Sequence[int], strides: Sequence[int], padding: str, data_format: str = 'NDHWC', name: str | None = None) -> Dense:
    """MaxPooling over three spatial axes."""

def MaxPool3DGrad(orig_input: TensorLike, orig_output: TensorLike, grad: TensorLike, *, T: DTypeLike = None, TInput: DTypeLike = None, ksize: Sequence[int], strides: Sequence[int], padding: str, data_format: str = 'NDHWC', name: str | None = None) -> Dense:
    """The gradient of MaxPool3D."""

def MaxPoolGrad(orig_input: TensorLike, orig_output: TensorLike, grad: TensorLike, *, T: DTypeLike = None, ksize: Sequence[int], strides: Sequence[int], padding: str, explicit_paddings: Sequence[int] = [], data_format: str = 'NHWC', name: str | None = None) -> Dense:
    """The gradient of MaxPool."""

class _MaxPoolWithArgmaxOutputs(NamedTuple):
    output: Dense
    argmax: Dense

def MaxPoolWithArgmax(input: TensorLike, *, T: DTypeLike = None, ksize: Sequence[int], strides: Sequence[int], padding: str, Targmax: DTypeLike = 'int64', include_batch_in_index: bool = False, name: str | None = None) -> _MaxPoolWithArgmaxOutputs:
    """MaxPool, and where its results came from."""

def MaxPooling(input: TensorLike, *, T: DTypeLike = None, window: Sequence[int], strides: Sequence[int] = [], dilations: Sequence[int] = [], padding: str = 'EXPLICIT', pads: Sequence[int] = [], name: str | None = None) -> Dense:
    """The largest element in each window, or NaN if it has one. Padding counts as the lowest value of `T`."""

def MaxPoolingGrad(input: TensorLike, grad: TensorLike, *, T: DTypeLike = None, window: Sequence[int], strides: Sequence[int] = [], dilations: Sequence[int] = [], padding: str = 'EXPLICIT', pads: Sequence[int] = [], name: str | None = None) -> Dense:
    """Adds each element of `grad` to the place that ArgMaxPooling names."""

def Maximum(x: TensorLike, y: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """The larger of `x` and `y`. NaN wins."""

def Mean(input: TensorLike, reduction_indices: TensorLike, *, keep_dims: bool = False, T: DTypeLike = None, Tidx: DTypeLike = None, name: str | None = None) -> Dense:
    """The mean over some axes; for integers, rounded toward 0."""

def Min(input: TensorLike, reduction_indices: TensorLike, *, keep_dims: bool = False, T: DTypeLike = None, Tidx: DTypeLike = None, name: str | None = None) -> Dense:
    """The minimum over some axes: inf or the highest integer if empty."""

def Minimum(x: TensorLike, y: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """The smaller of `x` and `y`. NaN wins."""

def MirrorPad(input: TensorLike, paddings: TensorLike, *, T: DTypeLike = None, Tpaddings: DTypeLike = None, mode: str, name: str | None = None) -> Dense:
    """Surrounds `input` with its mirror image, which repeats the edge if `mode` is SYMMETRIC."""

def MirrorPadGrad(input: TensorLike, paddings: TensorLike, *, T: DTypeLike = None, Tpaddings: DTypeLike = None, mode: str, name: str | None = None) -> Dense:
    """Folds the borders that `MirrorPad` made back onto their sources, adding them up."""

def Mod(x: TensorLike, y: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """Another name for TruncateMod."""

def Mul(x: TensorLike, y: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """`x * y`."""

def MulNoNan(x: TensorLike, y: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """`x * y`, but 0 wherever `y` is 0."""

def Multinomial(logits: TensorLike, num_samples: TensorLike, *, seed: int = 0, seed2: int = 0, T: DTypeLike = None, output_dtype: DTypeLike = 'int64', name: str | None = None) -> Dense:
    """Per row, classes drawn with the probabilities `softmax(logits)`. A logit of -inf is never drawn."""

def Neg(x: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """`-x`."""

def NoOp(*, name: str | None = None) -> Node | None:
    """Does nothing, after its control inputs have run."""

def NonMaxSuppressionV3(boxes: TensorLike, scores: TensorLike, max_output_size: TensorLike, iou_threshold: TensorLike, score_threshold: TensorLike, *, T: DTypeLike = None, T_threshold: DTypeLike = None, name: str | None = None) -> Dense:
    """BatchNonMaxSuppression for one image and one class."""

def NotEqual(x: TensorLike, y: TensorLike, *, T: DTypeLike = None, incompatible_shape_error: bool = True, name: str | None = None) -> Dense:
    """`x != y`."""

def OneHot(indices: TensorLike, depth: TensorLike, on_value: TensorLike, off_value: TensorLike, *, axis: int = -1, T: DTypeLike = None, TI: DTypeLike = None, name: str | None = None) -> Dense:
    """Along a new `axis` of size `depth`, `on_value` at each index and `off_value` elsewhere. An index outside [0, depth) turns nothing on."""

def OnesLike(x: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """Ones in the shape of `x`."""

def Pack(values: Sequence[TensorLike], *, N: int | None = None, T: DTypeLike = None, axis: int = 0, name: str | None = None) -> Dense:
    """Stacks tensors of one shape along a new `axis`."""

def Pad(input: TensorLike, paddings: TensorLike, *, T: DTypeLike = None, Tpaddings: DTypeLike = None, name: str | None = None) -> Dense:
    """Surrounds `input` with zeros."""

def PadV2(input: TensorLike, paddings: TensorLike, constant_values: TensorLike, *, T: DTypeLike = None, Tpaddings: DTypeLike = None, name: str | None = None) -> Dense:
    """Surrounds `input` with a scalar."""

def PairedFFT(input: TensorLike, *, T: DTypeLike = None, inverse: bool = False, name: str | None = None) -> Dense:
    """The discrete Fourier transform along the axis before the last. The inverse divides by `n`."""

def Placeholder(*, dtype: DTypeLike, shape: ShapeLike = '?', name: str | None = None) -> Dense:
    """An input of the graph, which must be fed."""

def PlaceholderWithDefault(input: TensorLike, *, dtype: DTypeLike = None, shape: ShapeLike, name: str | None = None) -> Dense:
    """An input of the graph that is `input` unless it is fed."""

def Pow(x: TensorLike, y: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """`x ** y`. An integer `y` must not be negative."""

def PreventGradient(input: TensorLike, *, T: DTypeLike = None, message: str = '', name: str | None = None) -> Dense:
    """Its input. Asking for a gradient through it is an error that shows `message`."""

def Prod(input: TensorLike, reduction_indices: TensorLike, *, keep_dims: bool = False, T: DTypeLike = None, Tidx: DTypeLike = None, name: str | None = None) -> Dense:
    """The product over some axes."""

def RaggedCumprod(values: TensorLike, row_splits: TensorLike, *, T: DTypeLike = None, Tsplits: DTypeLike = None, exclusive: bool = False, reverse: bool = False, name: str | None = None) -> Dense:
    """`Cumprod` along the first axis of `values`, starting afresh in each row."""

def RaggedCumsum(values: TensorLike, row_splits: TensorLike, *, T: DTypeLike = None, Tsplits: DTypeLike = None, exclusive: bool = False, reverse: bool = False, name: str | None = None) -> Dense:
    """`Cumsum` along the first axis of `values`, starting afresh in each row."""

def RaggedDiscountedCumsum(values: TensorLike, factors: TensorLike, row_splits: TensorLike, *, T: DTypeLike = None, Tsplits: DTypeLike = None, reverse: bool = False, name: str | None = None) -> Dense:
    """`DiscountedCumsum` along the first axis of `values`, starting afresh in each row."""

class _RaggedGatherOutputs(NamedTuple):
    output_nested_splits: list[Dense]
    output_dense_values: Dense

def RaggedGather(params_nested_splits: Sequence[TensorLike], params_dense_values: TensorLike, indices: TensorLike, *, Tvalues: DTypeLike = None, Tindices: DTypeLike = None, Tsplits: DTypeLike = None, PARAMS_RAGGED_RANK: int | None = None, OUTPUT_RAGGED_RANK: int, name: str | None = None) -> _RaggedGatherOutputs:
    """Picks rows of a ragged tensor: `output[i...] = params[indices[i...]]`.

    It checks the indices, the ends of the splits, and the rows that it reads, so its cost follows the output."""

def RaggedMatMul(a: TensorLike, b: TensorLike, rows: TensorLike, depths: TensorLike, columns: TensorLike, *, T: DTypeLike = None, transpose_a: bool = False, transpose_b: bool = False, name: str | None = None) -> Dense:
    """The products of pairs of matrices that lie end to end in `a` and `b`, end to end in a vector."""

def RaggedPositions(row_splits: TensorLike, rows: TensorLike, indices: TensorLike, *, Tsplits: DTypeLike = None, Tindices: DTypeLike = None, name: str | None = None) -> Dense:
    """`row_splits[rows] + indices`: where items lie among the values. An index outside its own row is an error."""

class _RaggedRangeOutputs(NamedTuple):
    rt_nested_splits: Dense
    rt_dense_values: Dense

def RaggedRange(starts: TensorLike, limits: TensorLike, deltas: TensorLike, *, T: DTypeLike = None, Tsplits: DTypeLike = 'int64', name: str | None = None) -> _RaggedRangeOutputs:
    """Row i is `range(starts[i], limits[i], deltas[i])`. The inputs are vectors of one length, or scalars."""

def RaggedReduce(values: TensorLike, row_splits: TensorLike, *, T: DTypeLike = None, Tsplits: DTypeLike = None, reduction: str, name: str | None = None) -> Dense:
    """Reduces each row `values[row_splits[i]:row_splits[i + 1]]` along its first axis.

    An empty row has the sum 0, the product 1, the dtype's largest and lowest numbers as its min and max, and the mean
    NaN. NaN wins a min or max. Integers have no mean."""

class _RaggedTensorToSparseOutputs(NamedTuple):
    sparse_indices: Dense
    sparse_values: Dense
    sparse_dense_shape: Dense

def RaggedTensorToSparse(rt_nested_splits: Sequence[TensorLike], rt_dense_values: TensorLike, *, RAGGED_RANK: int | None = None, T: DTypeLike = None, Tsplits: DTypeLike = None, name: str | None = None) -> _RaggedTensorToSparseOutputs:
    """The coordinates and the value of each element of a ragged tensor, in order, and its bounding shape."""

def RaggedTensorToTensor(shape: TensorLike, values: TensorLike, default_value: TensorLike, row_partition_tensors: Sequence[TensorLike], *, T: DTypeLike = None, Tindex: DTypeLike = None, Tshape: DTypeLike = None, num_row_partition_tensors: int | None = None, row_partition_types: Sequence[str], name: str | None = None) -> Dense:
    """A ragged tensor, cut to `shape` or padded to it with `default_value`. Inner axes keep their sizes."""

def RandomShuffle(value: TensorLike, *, seed: int = 0, seed2: int = 0, T: DTypeLike = None, name: str | None = None) -> Dense:
    """The rows, shuffled."""

def RandomStandardNormal(shape: TensorLike, *, seed: int = 0, seed2: int = 0, dtype: DTypeLike = 'float32', T: DTypeLike = None, name: str | None = None) -> Dense:
    """Normal numbers with mean 0 and variance 1."""

def RandomUniform(shape: TensorLike, *, seed: int = 0, seed2: int = 0, dtype: DTypeLike = 'float32', T: DTypeLike = None, name: str | None = None) -> Dense:
    """Uniform numbers in [0, 1)."""

def RandomUniformInt(shape: TensorLike, minval: TensorLike, maxval: TensorLike, *, seed: int = 0, seed2: int = 0, Tout: DTypeLike = None, T: DTypeLike = None, name: str | None = None) -> Dense:
    """Uniform integers in [minval, maxval), for two scalars."""

def Range(start: TensorLike, limit: TensorLike, delta: TensorLike, *, Tidx: DTypeLike = None, name: str | None = None) -> Dense:
    """`start`, `start + delta` and so on, stopping before `limit`. A `delta` that leads away from it is an error."""

def Rank(input: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """The number of axes of `input`."""

def Real(input: TensorLike, *, T: DTypeLike = None, Tout: DTypeLike = 'float32', name: str | None = None) -> Dense:
    """The real part."""

def RealDiv(x: TensorLike, y: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """`x / y`, for floats."""

def Reciprocal(x: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """`1 / x`."""

def ReciprocalGrad(y: TensorLike, dy: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """The gradient of Reciprocal, from its result `y` and the gradient `dy`."""

def Relu(features: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """`maximum(features, 0)`."""

def Relu6(features: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """`features`, held between 0 and 6."""

def Relu6Grad(gradients: TensorLike, features: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """The gradient of Relu6, from its features."""

def ReluGrad(gradients: TensorLike, features: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """The gradient of Relu, from its features."""

def Repeat(input: TensorLike, repeats: TensorLike, *, T: DTypeLike = None, Trepeats: DTypeLike = None, axis: int = 0, name: str | None = None) -> Dense:
    """Each slice of `input` along `axis`, as many times in a row as `repeats` says."""

def RepeatGradient(grad: TensorLike, repeats: TensorLike, shape: TensorLike, *, T: DTypeLike = None, Trepeats: DTypeLike = None, axis: int = 0, name: str | None = None) -> Dense:
    """Adds up the copies that `Repeat` made of each slice."""

def Reshape(tensor: TensorLike, shape: TensorLike, *, T: DTypeLike = None, Tshape: DTypeLike = None, name: str | None = None) -> Dense:
    """The same elements in another shape. In solving for -1, zeros cancel: [0,3,4] by [0,-1] is [0,12]."""

def ResizeBicubic(images: TensorLike, size: TensorLike, *, T: DTypeLike = None, align_corners: bool = False, half_pixel_centers: bool = False, name: str | None = None) -> Dense:
    """Resizes by cubic interpolation."""

def ResizeBilinear(images: TensorLike, size: TensorLike, *, T: DTypeLike = None, align_corners: bool = False, half_pixel_centers: bool = False, name: str | None = None) -> Dense:
    """Resizes by linear interpolation."""

def ResizeNearestNeighbor(images: TensorLike, size: TensorLike, *, T: DTypeLike = None, align_corners: bool = False, half_pixel_centers: bool = False, name: str | None = None) -> Dense:
    """Resizes by picking pixels."""

def ReverseV2(tensor: TensorLike, axis: TensorLike, *, Tidx: DTypeLike = None, T: DTypeLike = None, name: str | None = None) -> Dense:
    """Reverses the order along each of the axes."""

def RightShift(x: TensorLike, y: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """`x >> y`, with `y` held between 0 and the top bit."""

def Rint(x: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """The nearest whole number; halves go to the even one."""

def Roll(input: TensorLike, shift: TensorLike, axis: TensorLike, *, T: DTypeLike = None, Tshift: DTypeLike = None, Taxis: DTypeLike = None, name: str | None = None) -> Dense:
    """Moves elements forward by `shift` along `axis`. Those that pass the end come back at the start."""

def Round(x: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """The nearest whole number; halves go to the even one. Integers stay."""

def RowBincount(bins: TensorLike, size: TensorLike, weights: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """Per row, the sum of the weights in each bin. Bins from `size` on are dropped."""

def RowLengthsToSplits(row_lengths: TensorLike, *, T: DTypeLike = None, out_type: DTypeLike = 'int64', name: str | None = None) -> Dense:
    """0, then the running total of `row_lengths`. A negative length, or a total that overflows, is an error."""

def RowSplitsToLengths(row_splits: TensorLike, *, Tsplits: DTypeLike = None, name: str | None = None) -> Dense:
    """The length of each row."""

def RowSplitsToSegmentIds(row_splits: TensorLike, *, Tsplits: DTypeLike = None, out_type: DTypeLike = 'int64', name: str | None = None) -> Dense:
    """For each value, the row that holds it."""

def Rsqrt(x: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """`1 / sqrt(x)`."""

def RsqrtGrad(y: TensorLike, dy: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """The gradient of Rsqrt, from its result `y` and the gradient `dy`."""

def ScaleAndTranslate(images: TensorLike, size: TensorLike, scale: TensorLike, translation: TensorLike, *, T: DTypeLike = None, kernel_type: str = 'lanczos3', antialias: bool = True, name: str | None = None) -> Dense:
    """Scales the images, and then shifts them. What then lies outside them is zero."""

class _ScanOutputs(NamedTuple):
    final: list[Dense]
    collected: list[Dense]

def Scan(state: Sequence[TensorLike], rows: Sequence[TensorLike], pieces: Sequence[TensorLike], lengths: Sequence[TensorLike], *, N: int | None = None, body: Graph, num_collected: int = 0, joined: Sequence[int] = [], R: int | None = None, P: int | None = None, reverse: bool = False, name: str | None = None) -> _ScanOutputs:
    """Does `*state, *results = body(*state, *row, *piece)` once per row."""

def ScatterNd(indices: TensorLike, updates: TensorLike, shape: TensorLike, *, T: DTypeLike = None, Tindices: DTypeLike = None, bad_indices_policy: str = '', name: str | None = None) -> Dense:
    """Zeros of `shape`, with each slice of `updates` added at its tuple. Repeats add up."""

def SegmentIdsToRowSplits(segment_ids: TensorLike, nrows: TensorLike, *, T: DTypeLike = None, out_type: DTypeLike = 'int64', name: str | None = None) -> Dense:
    """The splits of `nrows` rows, given the row of each value."""

def SegmentMax(data: TensorLike, segment_ids: TensorLike, *, T: DTypeLike = None, Tindices: DTypeLike = None, name: str | None = None) -> Dense:
    """The maximum of the rows of `data` in each segment. An empty segment gives 0."""

def SegmentMean(data: TensorLike, segment_ids: TensorLike, *, T: DTypeLike = None, Tindices: DTypeLike = None, name: str | None = None) -> Dense:
    """The mean of the rows of `data` in each segment. An empty segment gives 0."""

def SegmentMin(data: TensorLike, segment_ids: TensorLike, *, T: DTypeLike = None, Tindices: DTypeLike = None, name: str | None = None) -> Dense:
    """The minimum of the rows of `data` in each segment. An empty segment gives 0."""

def SegmentProd(data: TensorLike, segment_ids: TensorLike, *, T: DTypeLike = None, Tindices: DTypeLike = None, name: str | None = None) -> Dense:
    """The product of the rows of `data` in each segment. An empty segment gives 1."""

def SegmentSum(data: TensorLike, segment_ids: TensorLike, *, T: DTypeLike = None, Tindices: DTypeLike = None, name: str | None = None) -> Dense:
    """The sum of the rows of `data` in each segment. An empty segment gives 0."""

def Select(condition: TensorLike, t: TensorLike, e: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """`t` where `condition` holds and `e` elsewhere. The two have one shape."""

def SelectV2(condition: TensorLike, t: TensorLike, e: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """`t` where `condition` holds and `e` elsewhere. All three broadcast."""

def Selu(features: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """Elu, scaled so that it keeps a mean of 0 and a variance of 1."""

def SeluGrad(gradients: TensorLike, outputs: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """The gradient of Selu, from its outputs."""

def Shape(input: TensorLike, *, T: DTypeLike = None, out_type: DTypeLike = 'int32', name: str | None = None) -> Dense:
    """The sizes of `input`, as a vector. One that overflows `out_type` is an error."""

def ShapeN(input: Sequence[TensorLike], *, N: int | None = None, T: DTypeLike = None, out_type: DTypeLike = 'int32', name: str | None = None) -> list[Dense]:
    """`Shape` of each input."""

def Sigmoid(x: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """`1 / (1 + exp(-x))`."""

def SigmoidGrad(y: TensorLike, dy: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """The gradient of Sigmoid, from its result `y` and the gradient `dy`."""

def Sign(x: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """`x / abs(x)`, and 0 at 0."""

def Sin(x: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """The sine of `x` radians."""

def Sinh(x: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """The hyperbolic sine of `x`."""

def Size(input: TensorLike, *, T: DTypeLike = None, out_type: DTypeLike = 'int32', name: str | None = None) -> Dense:
    """The number of elements of `input`. One that overflows `out_type` is an error."""

def Slice(input: TensorLike, begin: TensorLike, size: TensorLike, *, T: DTypeLike = None, Index: DTypeLike = None, name: str | None = None) -> Dense:
    """`size[i]` elements from `begin[i]` along each axis. The window must lie inside `input`."""

def Softmax(logits: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """`exp(logits)`, scaled to sum to 1 along the last axis."""

class _SoftmaxCrossEntropyWithLogitsOutputs(NamedTuple):
    loss: Dense
    backprop: Dense

def SoftmaxCrossEntropyWithLogits(features: TensorLike, labels: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> _SoftmaxCrossEntropyWithLogitsOutputs:
    """Per row, `-sum(labels * log_softmax(features))`."""

def Softplus(features: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """`log(1 + exp(features))`, without overflow."""

def SoftplusGrad(gradients: TensorLike, features: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """The gradient of Softplus, from its features."""

def Softsign(features: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """`features / (1 + abs(features))`."""

def SoftsignGrad(gradients: TensorLike, features: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """The gradient of Softsign, from its features."""

def Sort(input: TensorLike, *, descending: bool = False, T: DTypeLike = None, name: str | None = None) -> Dense:
    """Sorts along the last axis. NaN counts as the largest value."""

def SpaceToBatchND(input: TensorLike, block_shape: TensorLike, paddings: TensorLike, *, T: DTypeLike = None, Tblock_shape: DTypeLike = None, Tpaddings: DTypeLike = None, name: str | None = None) -> Dense:
    """Pads `input`, and makes a batch of its own from each place within a block."""

def SpaceToDepth(input: TensorLike, *, T: DTypeLike = None, block_size: int, data_format: str = 'NHWC', name: str | None = None) -> Dense:
    """The inverse of DepthToSpace."""

def SparseSegmentMean(data: TensorLike, indices: TensorLike, segment_ids: TensorLike, *, T: DTypeLike = None, Tidx: DTypeLike = None, Tsegmentids: DTypeLike = None, sparse_gradient: bool = False, name: str | None = None) -> Dense:
    """The mean of the rows `data[indices]` in each segment. An empty segment gives 0."""

def SparseSegmentMeanWithNumSegments(data: TensorLike, indices: TensorLike, segment_ids: TensorLike, num_segments: TensorLike, *, T: DTypeLike = None, Tidx: DTypeLike = None, Tsegmentids: DTypeLike = None, sparse_gradient: bool = False, Tnumsegments: DTypeLike = None, name: str | None = None) -> Dense:
    """The mean of the rows `data[indices]` in each segment. An empty segment gives 0."""

def SparseSegmentSqrtN(data: TensorLike, indices: TensorLike, segment_ids: TensorLike, *, T: DTypeLike = None, Tidx: DTypeLike = None, Tsegmentids: DTypeLike = None, sparse_gradient: bool = False, name: str | None = None) -> Dense:
    """The sum, over the square root of the count, of the rows `data[indices]` in each segment. An empty segment gives 0."""

def SparseSegmentSqrtNWithNumSegments(data: TensorLike, indices: TensorLike, segment_ids: TensorLike, num_segments: TensorLike, *, T: DTypeLike = None, Tidx: DTypeLike = None, Tsegmentids: DTypeLike = None, sparse_gradient: bool = False, Tnumsegments: DTypeLike = None, name: str | None = None) -> Dense:
    """The sum, over the square root of the count, of the rows `data[indices]` in each segment. An empty segment gives 0."""

def SparseSegmentSum(data: TensorLike, indices: TensorLike, segment_ids: TensorLike, *, T: DTypeLike = None, Tidx: DTypeLike = None, Tsegmentids: DTypeLike = None, sparse_gradient: bool = False, name: str | None = None) -> Dense:
    """The sum of the rows `data[indices]` in each segment. An empty segment gives 0."""

def SparseSegmentSumWithNumSegments(data: TensorLike, indices: TensorLike, segment_ids: TensorLike, num_segments: TensorLike, *, T: DTypeLike = None, Tidx: DTypeLike = None, Tsegmentids: DTypeLike = None, sparse_gradient: bool = False, Tnumsegments: DTypeLike = None, name: str | None = None) -> Dense:
    """The sum of the rows `data[indices]` in each segment. An empty segment gives 0."""

class _SparseSoftmaxCrossEntropyWithLogitsOutputs(NamedTuple):
    loss: Dense
    backprop: Dense

def SparseSoftmaxCrossEntropyWithLogits(features: TensorLike, labels: TensorLike, *, T: DTypeLike = None, Tlabels: DTypeLike = None, name: str | None = None) -> _SparseSoftmaxCrossEntropyWithLogitsOutputs:
    """Per row, `-log_softmax(features)[label]`."""

def Split(split_dim: TensorLike, value: TensorLike, *, num_split: int, T: DTypeLike = None, name: str | None = None) -> list[Dense]:
    """Cuts `value` into equal parts along the axis `split_dim`."""

def SplitV(value: TensorLike, size_splits: TensorLike, split_dim: TensorLike, *, num_split: int, T: DTypeLike = None, Tlen: DTypeLike = None, name: str | None = None) -> list[Dense]:
    """Cuts `value` into parts of the given sizes along the axis `split_dim`."""

def Sqrt(x: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """The square root of `x`."""

def SqrtGrad(y: TensorLike, dy: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """The gradient of Sqrt, from its result `y` and the gradient `dy`."""

def Square(x: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """`x * x`."""

def SquaredDifference(x: TensorLike, y: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """`conj(x - y) * (x - y)`."""

def Squeeze(input: TensorLike, *, T: DTypeLike = None, squeeze_dims: Sequence[int] = [], name: str | None = None) -> Dense:
    """Removes the axes `squeeze_dims`, which must have size 1. If none is listed, every axis of size 1."""

def StatelessMultinomial(logits: TensorLike, num_samples: TensorLike, seed: TensorLike, *, T: DTypeLike = None, output_dtype: DTypeLike = 'int64', Tseed: DTypeLike = None, name: str | None = None) -> Dense:
    """Per row, classes drawn with the probabilities `softmax(logits)`. A logit of -inf is never drawn. The same `seed` gives the same result."""

def StatelessRandomNormal(shape: TensorLike, seed: TensorLike, *, dtype: DTypeLike = 'float32', T: DTypeLike = None, Tseed: DTypeLike = None, name: str | None = None) -> Dense:
    """Normal numbers with mean 0 and variance 1. The same `seed` gives the same result."""

def StatelessRandomShuffle(value: TensorLike, seed: TensorLike, *, T: DTypeLike = None, Tseed: DTypeLike = None, name: str | None = None) -> Dense:
    """The rows, shuffled. The same `seed` gives the same result."""

def StatelessRandomUniform(shape: TensorLike, seed: TensorLike, *, dtype: DTypeLike = 'float32', T: DTypeLike = None, Tseed: DTypeLike = None, name: str | None = None) -> Dense:
    """Uniform numbers in [0, 1). The same `seed` gives the same result."""

def StatelessRandomUniformInt(shape: TensorLike, seed: TensorLike, minval: TensorLike, maxval: TensorLike, *, Tout: DTypeLike = None, T: DTypeLike = None, Tseed: DTypeLike = None, name: str | None = None) -> Dense:
    """Uniform integers in [minval, maxval), for two scalars. The same `seed` gives the same result."""

def StatelessTruncatedNormal(shape: TensorLike, seed: TensorLike, *, dtype: DTypeLike = 'float32', T: DTypeLike = None, Tseed: DTypeLike = None, name: str | None = None) -> Dense:
    """Standard normal numbers, drawn again until they are in [-2, 2]. The same `seed` gives the same result."""

def StopGradient(input: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """Its input, with no gradient."""

def StridedSlice(input: TensorLike, begin: TensorLike, end: TensorLike, strides: TensorLike, *, T: DTypeLike = None, Index: DTypeLike = None, begin_mask: int = 0, end_mask: int = 0, ellipsis_mask: int = 0, new_axis_mask: int = 0, shrink_axis_mask: int = 0, name: str | None = None) -> Dense:
    """NumPy's basic indexing. Entry i of the key is `begin[i]:end[i]:strides[i]`, unless bit i of a mask omits a bound, or makes it `...`, a new axis, or the single index `begin[i]`."""

def StridedSliceGrad(shape: TensorLike, begin: TensorLike, end: TensorLike, strides: TensorLike, dy: TensorLike, *, T: DTypeLike = None, Index: DTypeLike = None, begin_mask: int = 0, end_mask: int = 0, ellipsis_mask: int = 0, new_axis_mask: int = 0, shrink_axis_mask: int = 0, name: str | None = None) -> Dense:
    """Zeros of `shape`, with `dy` where `StridedSlice` would read."""

def Sub(x: TensorLike, y: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """`x - y`."""

def Sum(input: TensorLike, reduction_indices: TensorLike, *, keep_dims: bool = False, T: DTypeLike = None, Tidx: DTypeLike = None, name: str | None = None) -> Dense:
    """The sum over some axes."""

def SumGrad(grad: TensorLike, shape: TensorLike, reduction_indices: TensorLike, *, keep_dims: bool = False, T: DTypeLike = None, Tshape: DTypeLike = None, Tidx: DTypeLike = None, name: str | None = None) -> Dense:
    """Repeats the result of a reduction along the reduced axes: the adjoint of Sum."""

def SumToShape(input: TensorLike, shape: TensorLike, *, T: DTypeLike = None, Tshape: DTypeLike = None, name: str | None = None) -> Dense:
    """Sums `input` over the axes that broadcasting `shape` would add or stretch: the adjoint of BroadcastTo."""

def Tan(x: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """The tangent of `x` radians."""

def Tanh(x: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """The hyperbolic tangent of `x`."""

def TanhGrad(y: TensorLike, dy: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """The gradient of Tanh, from its result `y` and the gradient `dy`."""

def TensorGatherAdd(input: TensorLike, indices: TensorLike, axis: TensorLike, value: TensorLike, *, batch_dims: int = 0, T: DTypeLike = None, Tindices: DTypeLike = None, Taxis: DTypeLike = None, name: str | None = None) -> Dense:
    """A copy of `input`, with each slice of `value` added where GatherV2 would read it. Repeats add up."""

def TensorListFromTensor(tensor: TensorLike, element_shape: TensorLike, *, element_dtype: DTypeLike = None, shape_type: DTypeLike = None, name: str | None = None) -> Dense:
    """The rows of `tensor` as a list."""

def TensorListGetItem(input_handle: TensorLike, index: TensorLike, element_shape: TensorLike, *, element_dtype: DTypeLike, Tshape: DTypeLike = None, name: str | None = None) -> Dense:
    """The element at `index`."""

def TensorListReserve(element_shape: TensorLike, num_elements: TensorLike, *, element_dtype: DTypeLike, shape_type: DTypeLike = None, name: str | None = None) -> Dense:
    """A list whose elements read as zeros until they are set."""

def TensorListSetItem(input_handle: TensorLike, index: TensorLike, item: TensorLike, *, element_dtype: DTypeLike = None, resize_if_index_out_of_bounds: bool = False, name: str | None = None) -> Dense:
    """A copy of the list with `item` at `index`."""

def TensorListStack(input_handle: TensorLike, element_shape: TensorLike, *, element_dtype: DTypeLike, num_elements: int = -1, name: str | None = None) -> Dense:
    """The elements as the rows of one tensor."""

def TensorScatterAdd(tensor: TensorLike, indices: TensorLike, updates: TensorLike, *, T: DTypeLike = None, Tindices: DTypeLike = None, bad_indices_policy: str = '', name: str | None = None) -> Dense:
    """A copy of `tensor`, with each slice of `updates` added at its tuple. Repeats add up."""

def TensorScatterSub(tensor: TensorLike, indices: TensorLike, updates: TensorLike, *, T: DTypeLike = None, Tindices: DTypeLike = None, bad_indices_policy: str = '', name: str | None = None) -> Dense:
    """A copy of `tensor`, with each slice of `updates` subtracted at its tuple. Repeats add up."""

def TensorScatterUpdate(tensor: TensorLike, indices: TensorLike, updates: TensorLike, *, T: DTypeLike = None, Tindices: DTypeLike = None, bad_indices_policy: str = '', name: str | None = None) -> Dense:
    """A copy of `tensor`, with each slice of `updates` written at its tuple. Of repeats, the last wins."""

def TensorStridedSliceAdd(input: TensorLike, begin: TensorLike, end: TensorLike, strides: TensorLike, value: TensorLike, *, T: DTypeLike = None, Index: DTypeLike = None, begin_mask: int = 0, end_mask: int = 0, ellipsis_mask: int = 0, new_axis_mask: int = 0, shrink_axis_mask: int = 0, name: str | None = None) -> Dense:
    """A copy of `input`, with `value` added where `StridedSlice` would read."""

def TensorToRagged(padded: TensorLike, row_splits: TensorLike, *, T: DTypeLike = None, Tsplits: DTypeLike = None, name: str | None = None) -> Dense:
    """The flat values of the rows `padded[i, :row_splits[i + 1] - row_splits[i]]`. A longer row is an error."""

def Tile(input: TensorLike, multiples: TensorLike, *, T: DTypeLike = None, Tmultiples: DTypeLike = None, name: str | None = None) -> Dense:
    """`multiples[i]` copies of `input`, end to end, along each axis i."""

class _TopKV2Outputs(NamedTuple):
    values: Dense
    indices: Dense

def TopKV2(input: TensorLike, k: TensorLike, *, sorted: bool = True, T: DTypeLike = None, Tk: DTypeLike = None, index_type: DTypeLike = 'int32', name: str | None = None) -> _TopKV2Outputs:
    """The `k` largest elements along the last axis, largest first. NaN wins, and of equal ones the first."""

def Transpose(x: TensorLike, perm: TensorLike, *, T: DTypeLike = None, Tperm: DTypeLike = None, name: str | None = None) -> Dense:
    """Axis i of `y` is axis `perm[i]` of `x`."""

def TruncateDiv(x: TensorLike, y: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """`x / y` rounded toward 0. An integer `y` must not be 0."""

def TruncateMod(x: TensorLike, y: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """The remainder of TruncateDiv, with the sign of `x`."""

def TruncatedNormal(shape: TensorLike, *, seed: int = 0, seed2: int = 0, dtype: DTypeLike = 'float32', T: DTypeLike = None, name: str | None = None) -> Dense:
    """Standard normal numbers, drawn again until they are in [-2, 2]."""

class _UniqueOutputs(NamedTuple):
    y: Dense
    idx: Dense

def Unique(x: TensorLike, *, T: DTypeLike = None, out_idx: DTypeLike = 'int32', name: str | None = None) -> _UniqueOutputs:
    """The distinct elements of a vector, in the order they first occur. No two NaNs are equal."""

class _UniqueWithCountsOutputs(NamedTuple):
    y: Dense
    idx: Dense
    count: Dense  # type: ignore[assignment]

def UniqueWithCounts(x: TensorLike, *, T: DTypeLike = None, out_idx: DTypeLike = 'int32', name: str | None = None) -> _UniqueWithCountsOutputs:
    """`Unique`, and how often each element occurs."""

def Unpack(value: TensorLike, *, num: int, T: DTypeLike = None, axis: int = 0, name: str | None = None) -> list[Dense]:
    """The `num` slices of `value` along `axis`, each without that axis."""

def UnravelIndex(indices: TensorLike, dims: TensorLike, *, Tidx: DTypeLike = None, name: str | None = None) -> Dense:
    """The coordinates in the shape `dims` of flat `indices`, along a new leading axis."""

def UnsortedSegmentMax(data: TensorLike, segment_ids: TensorLike, num_segments: TensorLike, *, T: DTypeLike = None, Tindices: DTypeLike = None, Tnumsegments: DTypeLike = None, name: str | None = None) -> Dense:
    """The maximum of the slices of `data` in each segment. An empty segment gives the dtype's lowest finite value."""

def UnsortedSegmentMin(data: TensorLike, segment_ids: TensorLike, num_segments: TensorLike, *, T: DTypeLike = None, Tindices: DTypeLike = None, Tnumsegments: DTypeLike = None, name: str | None = None) -> Dense:
    """The minimum of the slices of `data` in each segment. An empty segment gives the dtype's highest finite value."""

def UnsortedSegmentProd(data: TensorLike, segment_ids: TensorLike, num_segments: TensorLike, *, T: DTypeLike = None, Tindices: DTypeLike = None, Tnumsegments: DTypeLike = None, name: str | None = None) -> Dense:
    """The product of the slices of `data` in each segment. An empty segment gives 1."""

def UnsortedSegmentSum(data: TensorLike, segment_ids: TensorLike, num_segments: TensorLike, *, T: DTypeLike = None, Tindices: DTypeLike = None, Tnumsegments: DTypeLike = None, name: str | None = None) -> Dense:
    """The sum of the slices of `data` in each segment. An empty segment gives 0."""

def UpperBound(sorted_inputs: TensorLike, values: TensorLike, *, T: DTypeLike = None, out_type: DTypeLike = 'int32', name: str | None = None) -> Dense:
    """For each value, the last position at which it could enter its row and keep that sorted."""

def Where(input: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """The coordinates of the true or non-zero elements, one row each, in row-major order."""

def While(input: Sequence[TensorLike], *, T: Sequence[DTypeLike] | None = None, cond: Graph, body: Graph, name: str | None = None) -> list[Dense]:
    """Replaces `input` by `body(input)` for as long as `cond(input)` holds. Shapes may change on the way."""

def WrapIndices(indices: TensorLike, sizes: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """Adds its size to each negative index. An index outside `[-size, size)` is an error."""

def Xdivy(x: TensorLike, y: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """`x / y`, but 0 wherever `x` is 0."""

def Xlog1py(x: TensorLike, y: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """`x * log1p(y)`, but 0 wherever `x` is 0."""

def Xlogy(x: TensorLike, y: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """`x * log(y)`, but 0 wherever `x` is 0."""

def ZerosLike(x: TensorLike, *, T: DTypeLike = None, name: str | None = None) -> Dense:
    """Zeros, or empty strings, in the shape of `x`."""
