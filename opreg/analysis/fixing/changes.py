"""New operands for a node. Each is held with its holes until the walk ends, and is then written if it differs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeAlias

import attrs
import numpy as np

from opreg.analysis.fixing import patterns
from opreg.analysis.fixing.holes import Holes
from opreg.schema.arrays import Array
from opreg.shapes import Dim, DimLike, Shape, TensorSpec
from opreg.shapes.dim import is_same
from opreg.shapes.spec import settle_value

if TYPE_CHECKING:
    from opreg.formats.onnx.editing import ModelEditor

Written: TypeAlias = tuple[str | None, str, str]  # The new tensor if it can be made, and the texts before and after.


def _text(dims: Sequence[DimLike]) -> str:
    return f"[{','.join(map(str, dims))}]"


def _are_same(a: Sequence[DimLike], b: Sequence[DimLike]) -> bool:
    return all(map(is_same, a, b))


@attrs.frozen(eq=False)
class NewSizes:
    """A list of sizes, or a single one, with some entries replaced."""

    old: Sequence[DimLike]
    new: Sequence[DimLike]

    def spec(self, operand: TensorSpec) -> TensorSpec:
        items = np.empty(len(self.new), object)
        items[:] = self.new
        shape = () if operand.shape.rank == 0 else (len(items),)
        return TensorSpec.of(operand.shape, operand.dtype, settle_value(items.reshape(shape), operand.dtype))

    def write(self, editor: ModelEditor, holes: Holes, name: str, operand: TensorSpec) -> Written | None:
        old, new = list(map(holes.resolve, self.old)), list(map(holes.resolve, self.new))
        if _are_same(old, new):
            return None
        entries = [
            editor.entry(name, index) if isinstance(before, Dim) and is_same(before, after) else editor.size(after)
            for index, (before, after) in enumerate(zip(old, new, strict=True))
        ]
        result = editor.cast(editor.add("Concat", *entries, axis=0), operand.dtype)
        if operand.shape.rank == 0:
            return editor.scalar(result), str(old[0]), str(new[0])
        return result, _text(old), _text(new)


@attrs.frozen(eq=False)
class Stretched:
    """A constant, continued along some axes. A count that starts at a baked size, such as `past`, has a `shift`."""

    array: Array  # With as many samples as it takes to show the rule.
    old_shape: Sequence[int]
    dims: Sequence[DimLike]
    shift: DimLike
    stride: DimLike | None  # Added once for each sample, to indices into a flattened batch.

    def spec(self, operand: TensorSpec) -> TensorSpec:
        return TensorSpec.of(Shape.of(tuple(self.dims)), operand.dtype)

    def write(self, editor: ModelEditor, holes: Holes, name: str, operand: TensorSpec) -> Written | None:
        dims = list(map(holes.resolve, self.dims))
        if _are_same(dims, self.old_shape):
            return None
        before = f"{patterns.describe(self.array)} {_text(self.old_shape)}"
        start = "" if isinstance(self.shift, int) else f", from {self.shift + int(self.array.flat[0])}"
        if self.stride is None:
            return patterns.write_stretched(editor, self.array, dims, self.shift), before, _text(dims) + start
        stride, first = (
            holes.resolve(self.stride),
            patterns.write_stretched(editor, self.array, [1, *dims[1:]], self.shift),
        )
        offsets = editor.add("Mul", editor.positions(dims[0], len(dims) - 1), editor.size(stride))
        indices = first and editor.add("Add", first, editor.cast(offsets, self.array.dtype))
        return indices, before, f"{_text(dims)}{start}, {stride} apart"


@attrs.frozen(eq=False)
class Widened:
    """A tensor that all samples share, repeated along axes of size 1, for a node that does not broadcast."""

    dims: Sequence[DimLike]  # 1 for an axis that stays.

    def spec(self, operand: TensorSpec) -> TensorSpec:
        dims = [old if is_same(new, 1) else new for old, new in zip(operand.shape, self.dims, strict=True)]
        return TensorSpec.of(Shape.of(tuple(dims)), operand.dtype)

    def write(self, editor: ModelEditor, holes: Holes, name: str, operand: TensorSpec) -> Written | None:
        dims = list(map(holes.resolve, self.dims))
        if all(is_same(dim, 1) for dim in dims):
            return None
        before, after = holes.resolve_spec(operand).shape, holes.resolve_spec(self.spec(operand)).shape
        return editor.add("Expand", name, editor.sizes(dims)), f"of shape {before}", f"repeated to {after}"


@attrs.frozen(eq=False)
class Dropped:
    """An optional input that says no more than its absence does."""

    def spec(self, operand: TensorSpec) -> None:
        return None

    def write(self, editor: ModelEditor, holes: Holes, name: str, operand: TensorSpec) -> Written:
        return "", str(np.asarray(operand.value).tolist()), "left out, which means the whole length"


Change: TypeAlias = NewSizes | Stretched | Widened | Dropped
