"""Takes dense and ragged tensors apart one level at a time. `RaggedTensor` and every ragged op are built on it."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Self, TypeAlias, cast

from opreg import builtin_ops as raw
from opreg.errors import ShapeError
from opreg.graph import (
    Dense,
    DTypeLike,
    Tensor,
    TensorLike,
    TensorOrArray,
    control_dependencies,
    convert_to_tensor,
    current_graph,
)
from opreg.graph.scopes import within
from opreg.ops.array_tools import constant_ints, rank_of
from opreg.ops.dispatch import Ragged
from opreg.ops.ragged.partitions import Partition, Uniform, common_dtype
from opreg.ops.ragged.sizes import SizeLike, dim_of, is_equal, regroup, size_of, static_axis, static_int, with_size
from opreg.ops.types import Operand, RaggedOrDense
from opreg.schema import DType
from opreg.shapes import Shape

if TYPE_CHECKING:
    from typing_extensions import TypeIs


class Levels(Ragged):
    """The data of a `RaggedTensor`: flat values under partitions of one dtype, outermost first."""

    # The partitions' tensors are held bare, since calls that take a microsecond pass them on as they are.
    __slots__ = ("_flat", "_partition_tensors")
    _flat: Dense
    _partition_tensors: Sequence[Dense]

    @classmethod
    def _of(cls, flat: Dense, partition_tensors: Sequence[Dense]) -> Self:
        """From parts that are known to fit."""
        result = object.__new__(cls)
        result._flat, result._partition_tensors = flat, partition_tensors
        return result

    @classmethod
    def _nest(cls, outer: Sequence[Partition], values: AnyTensor) -> Self:
        """`values`, dense or ragged, under more partitions. Mixed dtypes widen, and arrays join the others' graph."""
        if len(outer) == 1 and type(values) is type(outer[0].tensor):
            return cls._of(flat_of(values), [outer[0].tensor])
        nested = (*outer, *partitions_of(values))
        dtype = common_dtype(nested)
        parts = [flat_of(values), *[partition.astype(dtype).tensor for partition in nested]]
        symbolic = [part for part in parts if isinstance(part, Tensor)]
        if 0 < len(symbolic) < len(parts):
            parts = list(map(within(current_graph() or symbolic[0].graph, convert_to_tensor), parts))
        return cls._of(parts[0], parts[1:])

    @property
    def dtype(self) -> DType:
        """That of the values."""
        return self._flat.dtype

    @property
    def shape(self) -> Shape:
        """The static shape, such as `[batch,(words),64]`. `as_list()` has None for a ragged dim."""
        nested = partitions_of(self)
        return Shape.of((dim_of(nested[0].nrows), *[p.static_dim for p in nested])) + Shape(self._flat.shape)[1:]

    @property
    def ndim(self) -> int | None:
        """The number of axes, ragged ones included."""
        return None if self._flat.ndim is None else len(self._partition_tensors) + self._flat.ndim

    @property
    def ragged_rank(self) -> int:
        """The number of partitions, uniform ones included."""
        return len(self._partition_tensors)

    def _flatten(self) -> tuple[Sequence[Dense], None]:
        return (self._flat, *self._partition_tensors), None

    @classmethod
    def _rebuild(cls, static: Hashable, components: Sequence[Dense]) -> Self:
        return cls._of(components[0], components[1:])


AnyTensor: TypeAlias = TensorOrArray | Levels


def is_ragged(x: object) -> TypeIs[Levels]:
    return isinstance(x, Levels)


def as_tensor(x: Operand, dtype_hint: DTypeLike = None) -> RaggedOrDense:
    # A `RaggedShape` is refused by the conversion.
    return cast("RaggedOrDense", x if isinstance(x, Levels) else convert_to_tensor(x, dtype_hint=dtype_hint))  # type: ignore[arg-type]


def flat_of(x: AnyTensor) -> Dense:
    return x._flat if isinstance(x, Levels) else x  # type: ignore[return-value]


def partitions_of(x: AnyTensor) -> list[Partition]:
    return [Partition.read(tensor) for tensor in x._partition_tensors] if isinstance(x, Levels) else []


def ragged_rank(x: AnyTensor) -> int:
    return x.ragged_rank if isinstance(x, Levels) else 0


def splits_dtype(*tensors: AnyTensor) -> DType:
    return common_dtype([x._partition_tensors[0] for x in tensors if isinstance(x, Levels)])


def rank(x: AnyTensor) -> int:
    ndim = x.ndim
    return rank_of(flat_of(x), "a ragged op") if ndim is None else ndim


def axis_of(x: AnyTensor, axis: TensorLike, added: int = 0) -> int:
    """`axis` counted from 0, among those of `x` and `added` new ones. Only a negative one needs a known rank."""
    found = static_int(axis, "axis")
    return found if found >= 0 and x.ndim is None else static_axis(found, rank(x) + added)


def axes_of(x: AnyTensor, axis: TensorLike) -> list[int]:
    """One axis or several, sorted and counted from 0."""
    listed = constant_ints(axis, "with a ragged tensor, axis")
    axes = sorted(axis_of(x, item) for item in listed)
    if len(set(axes)) < len(axes):
        raise ShapeError(f"an axis is repeated in {listed}")
    return axes


def count(x: AnyTensor) -> SizeLike:
    """The size of the first axis."""
    return Partition.read(x._partition_tensors[0]).nrows if isinstance(x, Levels) else size_of(x)


def counts(x: AnyTensor) -> list[SizeLike]:
    """The number of items at each level: the rows first, and the flat values last."""
    return [*[partition.nrows for partition in partitions_of(x)], size_of(flat_of(x))]


def with_count(x: AnyTensor, size: SizeLike, what: str = "rows") -> RaggedOrDense:
    """`x`, checked to have `size` entries along its first axis."""
    is_same = is_equal(count(x), size)
    if is_same is False:
        raise ShapeError(f"expected {dim_of(size)} {what}, got {dim_of(count(x))}")
    if is_same is None and isinstance(x, Levels):
        first, *inner = partitions_of(x)
        checked = first.with_nrows(size)
        x = x._nest([checked, *inner], after([checked], x._flat))
    elif is_same is None:
        x = with_size(flat_of(x), size)
    return cast("RaggedOrDense", x)


def after(checks: Sequence[Partition], x: AnyTensor) -> RaggedOrDense:
    """`x`, whose values wait for `checks`: a run that fetches only the values must make them too."""
    tensors = [check.tensor for check in checks if isinstance(check.tensor, Tensor)]
    if tensors:
        flat = within(current_graph() or tensors[0].graph, control_dependencies(tensors)(raw.Identity))(flat_of(x))
        x = x._nest(partitions_of(x), flat) if isinstance(x, Levels) else flat
    return cast("RaggedOrDense", x)


def peel(x: AnyTensor, depth: int, dtype: DType) -> tuple[list[Partition], RaggedOrDense]:
    """The first `depth` partitions, and what is under them. Dense axes become uniform partitions of `dtype`."""
    nested, flat = partitions_of(x), flat_of(x)
    if isinstance(x, Levels) and depth < len(nested):
        return nested[:depth], cast("RaggedOrDense", x._of(flat, x._partition_tensors[depth:]))
    axes = depth - len(nested) + 1
    if axes > 1:
        rows = size_of(flat)
        for axis in range(1, axes):
            nested.append(Uniform.of(rows, width := size_of(flat, axis), dtype))
            rows = rows * width
        flat = regroup(flat, axes, [rows])
    return nested, cast("RaggedOrDense", flat)
