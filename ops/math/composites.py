"""Ops that TensorFlow writes into a graph for functions that opreg makes of other ops."""

from __future__ import annotations

import attrs

from opreg import builtin_ops as raw
from opreg.errors import ShapeError
from opreg.graph import Dense, Node, Tensor, TensorOrArray
from opreg.ops.array_tools import as_int64
from opreg.ops.math.derived import unravel_index, xlog1py
from opreg.ops.math.elementwise import FLOAT, INEXACT, declare
from opreg.ops.math.reduction import reduce_euclidean_norm
from opreg.ops.nn.activations import l2_loss
from opreg.ops.nn.common import along, count_to, dims_of
from opreg.registry import declare_op, not_differentiable
from opreg.shapes import DimLike, dim_max, dim_min, prove
from opreg.transforms import decomposition, known_dims, known_value

declare("Xlog1py", ["x", "y"], "z", INEXACT, "`x * log1p(y)`, but 0 wherever `x` is 0.")
declare("L2Loss", ["t"], "output", FLOAT, "`sum(t**2) / 2`.", elementwise=False)
declare_op(
    "EuclideanNorm",
    ["input: T", "reduction_indices: Tidx"],
    ["output: T"],
    ["keep_dims: bool = false", f"T: {INEXACT}", "Tidx: {int32, int64} = DT_INT32"],
    doc="The square root of the sum of squared moduli over some axes.",
)
declare_op(
    "UnravelIndex",
    ["indices: Tidx", "dims: Tidx"],
    ["output: Tidx"],
    ["Tidx: {int32, int64} = DT_INT32"],
    doc="The coordinates in the shape `dims` of flat `indices`, along a new leading axis.",
)
not_differentiable("UnravelIndex")
decomposition("Xlog1py")(lambda op: xlog1py(*op.inputs))
decomposition("L2Loss")(lambda op: l2_loss(*op.inputs))
decomposition("EuclideanNorm")(lambda op: reduce_euclidean_norm(op.inputs[0], op.inputs[1], op.attr("keep_dims")))
decomposition("UnravelIndex")(lambda op: unravel_index(*op.inputs))

_K = "k: int32  # One diagonal, or the lowest and the highest of a band. Those above the main one are positive."
_DIAGONALS = "diagonal: T  # `[..., length]`, or for a band `[..., diagonals, length]`, from the highest down."
_ATTRS = [
    "T: type",
    "align: {'LEFT_RIGHT', 'RIGHT_LEFT', 'LEFT_LEFT', 'RIGHT_RIGHT'} = 'RIGHT_LEFT'  # Where in its row a shorter"
    " diagonal stands, if it is above the main one and if it is below.",
]
declare_op(
    "MatrixDiagV3",
    [_DIAGONALS, _K, "num_rows: int32  # -1 for the fewest.", "num_cols: int32  # Likewise.", "padding_value: T"],
    ["output: T"],
    _ATTRS,
    doc="Matrices with these diagonals, and `padding_value` elsewhere. They are square if neither size is given.",
)
declare_op(
    "MatrixDiagPartV3",
    ["input: T", _K, "padding_value: T  # What fills the rows of shorter diagonals."],
    [_DIAGONALS],
    _ATTRS,
    doc="Some diagonals of each matrix.",
)
declare_op("MatrixSetDiagV3", ["input: T", _DIAGONALS, _K], ["output: T"], _ATTRS, doc="Matrices with new diagonals.")


@attrs.frozen
class _Band:
    """The diagonals from `low` to `high`."""

    low: int
    high: int
    align: str

    @staticmethod
    def of(op: Node) -> _Band:
        k = known_value(op.inputs[op.op_def.input_index["k"]]).ravel().tolist()
        if len(k) not in (1, 2) or k[0] > k[-1]:
            raise ShapeError(f"k must be one diagonal, or the lowest and then the highest, got {k}")
        return _Band(k[0], k[-1], op.attr("align"))

    @property
    def count(self) -> int:
        return self.high - self.low + 1

    def length(self, rows: DimLike, columns: DimLike) -> DimLike:
        """Of its longest diagonal."""
        if (self.low < 0 and prove(rows <= -self.low)) or (self.high > 0 and prove(columns <= self.high)):
            raise ShapeError(f"the diagonals {self.low} to {self.high} do not fit matrices of [{rows},{columns}]")
        return dim_min(rows + min(self.high, 0), columns - max(self.low, 0))

    def packed_dims(self, rows: DimLike, columns: DimLike) -> list[DimLike]:
        return [self.length(rows, columns)] if self.count == 1 else [self.count, self.length(rows, columns)]

    def starts(self, k: Dense, rows: DimLike, columns: DimLike) -> Dense:
        """Where in its row each of the diagonals `k` starts."""
        lengths = raw.Minimum(raw.Minimum(k, 0) + rows, raw.Sub(columns, raw.Maximum(k, 0)))
        is_right = raw.SelectV2(k > 0, self.align.startswith("RIGHT"), self.align.endswith("RIGHT"))
        return raw.SelectV2(is_right, raw.Sub(self._checked_length(rows, columns), lengths), 0)

    def _checked_length(self, rows: DimLike, columns: DimLike) -> Dense:
        """`length` refuses only the sizes that it can prove wrong. This refuses the others, as the graph runs."""
        fits_rows = raw.LogicalOr(self.low >= 0, raw.Greater(as_int64(rows), -self.low))
        fits_columns = raw.LogicalOr(self.high <= 0, raw.Greater(as_int64(columns), self.high))
        message = f"the diagonals {self.low} to {self.high} must fit the matrices"
        return raw.Guard(as_int64(self.length(rows, columns)), fits_rows & fits_columns, message=message)


def _matrix_dims(x: TensorOrArray) -> list[DimLike]:
    if len(dims := dims_of(x)) < 2:
        raise ShapeError(f"matrices must have rank 2 or more, got {x.shape}")
    return dims


@decomposition("MatrixDiagPartV3")
def take_diagonals(op: Node) -> Dense:
    (x, _, padding), band = op.inputs, _Band.of(op)
    if band.low == band.high == 0:
        return raw.MatrixDiagPart(x)
    *batch, rows, columns = _matrix_dims(x)
    k = along(raw.Sub(band.high, count_to(band.count)), 0, 2)
    steps = count_to(band.length(rows, columns)) - band.starts(k, rows, columns)
    row, column = steps - raw.Minimum(k, 0), steps + raw.Maximum(k, 0)
    is_inside = (steps >= 0) & raw.Less(row, rows) & raw.Less(column, columns)
    places = raw.SelectV2(is_inside, raw.Mul(row, columns) + column, 0)
    packed = raw.SelectV2(
        is_inside, raw.GatherV2(raw.Reshape(x, [*batch, rows * columns]), places, -1), _scalar(padding)
    )
    return raw.Reshape(packed, [*batch, *band.packed_dims(rows, columns)])


def _scalar(x: Tensor) -> Dense:
    return raw.EnsureShape(x, shape=[])


def _with_diagonals(x: TensorOrArray, diagonals: Tensor, band: _Band) -> Dense:
    if band.low == band.high == 0:
        return raw.MatrixSetDiag(x, diagonals)
    *batch, rows, columns = _matrix_dims(x)
    length, row, column = band.length(rows, columns), along(count_to(rows), 0, 2), count_to(columns)
    k = column - row
    is_new = (k >= band.low) & (k <= band.high)
    places = raw.Mul(band.high - k, length) + band.starts(k, rows, columns) + raw.Minimum(row, column)
    packed = raw.CheckShape(diagonals, [*batch, *band.packed_dims(rows, columns)])
    new = raw.GatherV2(raw.Reshape(packed, [*batch, band.count * length]), raw.SelectV2(is_new, places, 0), -1)
    return raw.SelectV2(is_new, new, x)


@decomposition("MatrixSetDiagV3")
def set_diagonals(op: Node) -> Dense:
    return _with_diagonals(op.inputs[0], op.inputs[1], _Band.of(op))


@decomposition("MatrixDiagV3")
def make_diagonals(op: Node) -> Dense:
    (diagonals, _, *sizes, padding), band = op.inputs, _Band.of(op)
    dims, packed_rank = dims_of(diagonals), 1 if band.count == 1 else 2
    if len(dims) < packed_rank:
        raise ShapeError(f"diagonal must have rank {packed_rank} or more, got {diagonals.shape}")
    fewest = [dims[-1] - min(band.high, 0), dims[-1] + max(band.low, 0)]
    given = [known_dims(_scalar(size))[0] for size in sizes]
    is_open = [isinstance(size, int) and size == -1 for size in given]
    if all(is_open):
        fewest = [dim_max(*fewest)] * 2
    shape = dims[:-packed_rank] + [a if chosen else b for a, b, chosen in zip(fewest, given, is_open, strict=True)]
    return _with_diagonals(raw.Fill(shape, _scalar(padding)), diagonals, band)
