"""Ragged tensors to and from other libraries' list arrays. Each library's module is imported on first use."""

from __future__ import annotations

from typing import Any, Self

from opreg.ops.ragged.factories import Factories


class Interop(Factories):
    """Memory is shared wherever the two layouts agree."""

    __slots__ = ()

    @classmethod
    def from_arrow(cls, lists: object) -> Self:
        """From a column of lists with the Arrow PyCapsule interface, such as a PyArrow array or a Polars series."""
        from opreg.ops.ragged.interop.arrow import from_arrow

        return cls._nest(*from_arrow(lists))

    def to_arrow(self) -> Any:
        """A PyArrow array of lists."""
        from opreg.ops.ragged.interop.arrow import to_arrow

        return to_arrow(self)

    def __arrow_c_array__(self, requested_schema: object = None) -> object:
        return self.to_arrow().__arrow_c_array__(requested_schema)

    @classmethod
    def from_awkward(cls, array: object) -> Self:
        """From an Awkward array of lists."""
        from opreg.ops.ragged.interop.awkward import from_awkward

        return cls._nest(*from_awkward(array))

    def to_awkward(self) -> Any:
        """An Awkward array."""
        from opreg.ops.ragged.interop.awkward import to_awkward

        return to_awkward(self)

    @classmethod
    def from_torch(cls, nested: object) -> Self:
        """From a PyTorch nested tensor with the jagged layout."""
        from opreg.ops.ragged.interop.torch import from_torch

        return cls._nest(*from_torch(nested))

    def to_torch(self) -> Any:
        """A PyTorch nested tensor with the jagged layout, which has room for one ragged dim."""
        from opreg.ops.ragged.interop.torch import to_torch

        return to_torch(self)
