"""`Window`: how a convolution or a pool moves along one axis. Shape functions, kernels and decompositions share it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import attrs

from opreg.shapes.algebra import dim_max, dim_min
from opreg.shapes.dim import DimLike


@attrs.frozen
class Window:
    """`before` and `after` count where `padding` is EXPLICIT.

    SAME pads just enough for `ceil(size / stride)` places, with the odd element after the axis; SAME_LOWER puts it
    before.
    """

    taps: DimLike
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0
    padding: str = "EXPLICIT"

    @property
    def reach(self) -> DimLike:
        """The distance that the taps span."""
        return (self.taps - 1) * self.dilation + 1

    @property
    def is_same(self) -> bool:
        return self.padding != "EXPLICIT"

    def places(self, size: DimLike) -> DimLike:
        """How many places the window takes along an axis of this size."""
        if self.is_same:
            return (size + self.stride - 1) // self.stride
        return (size + self.before + self.after - self.reach) // self.stride + 1

    def covered(self, places: DimLike) -> DimLike:
        """The size that so many places cover, less the explicit padding."""
        return (places - 1) * self.stride + self.reach - self.before - self.after

    def pads(self, size: DimLike) -> tuple[DimLike, DimLike]:
        """The padding before and after an axis of this size."""
        if not self.is_same:
            return self.before, self.after
        total = dim_max(self.covered(self.places(size)) - size, 0)
        before = (total + 1) // 2 if self.padding == "SAME_LOWER" else total // 2
        return before, total - before

    def rounding_up(self) -> Window:
        """With the padding that lets a last window hang over the end, unless it would start past the end."""
        if self.is_same:
            return self
        after = dim_min(self.after + self.stride, dim_max(self.reach, self.after)) - 1
        return attrs.evolve(self, after=int(after))


def windows_of(taps: Sequence[DimLike], given: Mapping[str, Any]) -> list[Window]:
    """One window per spatial axis, from the attrs of `Convolution` or a pool, where an empty list is the default."""
    strides, dilations = (given[name] or [1] * len(taps) for name in ("strides", "dilations"))
    pads = given["pads"] or [0] * (2 * len(taps))
    return [
        Window(count, strides[i], dilations[i], pads[2 * i], pads[2 * i + 1], given["padding"])
        for i, count in enumerate(taps)
    ]


def attrs_of(windows: Sequence[Window]) -> dict[str, Any]:
    """The inverse of `windows_of`."""
    return {
        "strides": [window.stride for window in windows],
        "dilations": [window.dilation for window in windows],
        "padding": windows[0].padding,
        "pads": [pad for window in windows for pad in (window.before, window.after)],
    }
