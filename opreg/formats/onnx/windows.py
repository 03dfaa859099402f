"""The attrs with which ONNX's convolutions and pools say how their window moves."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from opreg.errors import InvalidArgumentError, ShapeError
from opreg.shapes import DimLike, dim_max
from opreg.shapes.windows import Window

_PADDINGS = {"NOTSET": "EXPLICIT", "VALID": "EXPLICIT", "SAME_UPPER": "SAME", "SAME_LOWER": "SAME_LOWER"}


def per_axis(attrs: Mapping[str, Any], name: str, count: int, least: int) -> list[int]:
    """A list attr, whose entries are `least` by default."""
    values: list[int] = attrs.get(name) or [least] * count
    if len(values) != count:
        raise ShapeError(f"{name} must have {count} entries, got {values}")
    if min(values, default=least) < least:
        raise ShapeError(f"{name} must be at least {least}, got {values}")
    return values


def read_windows(attrs: Mapping[str, Any], kernel: Sequence[DimLike]) -> list[Window]:
    """One window per spatial axis, without regard to `ceil_mode`."""
    rank, auto_pad = len(kernel), attrs.get("auto_pad") or "NOTSET"
    if auto_pad not in _PADDINGS:
        raise InvalidArgumentError(f"auto_pad must be one of {', '.join(_PADDINGS)}, got {auto_pad!r}")
    strides, dilations = per_axis(attrs, "strides", rank, 1), per_axis(attrs, "dilations", rank, 1)
    pads = per_axis(attrs, "pads", 2 * rank, 0) if auto_pad == "NOTSET" else [0] * (2 * rank)
    return [
        Window(taps, strides[i], dilations[i], pads[i], pads[rank + i], _PADDINGS[auto_pad])
        for i, taps in enumerate(kernel)
    ]


def transposed_extents(
    attrs: Mapping[str, Any], windows: Sequence[Window], space: Sequence[DimLike]
) -> list[tuple[DimLike, DimLike]]:
    """For each axis of ConvTranspose's result: where it starts among all that the windows cover, and its size."""
    rank, wanted = len(windows), attrs.get("output_shape")
    if wanted and len(wanted) not in (rank, rank + 2):
        raise ShapeError(f"output_shape must have {rank} entries, got {wanted}")
    extras = per_axis(attrs, "output_padding", rank, 0)
    extents: list[tuple[DimLike, DimLike]] = []
    for axis, (window, places) in enumerate(zip(windows, space, strict=True)):
        if not (wanted or window.is_same):
            extents.append((window.before, window.covered(places) + extras[axis]))
            continue
        full = (places - 1) * window.stride + window.reach + extras[axis]
        size = wanted[axis - rank] if wanted else places * window.stride
        surplus = dim_max(full - size, 0)
        start = surplus // 2 if window.padding == "SAME" else (surplus + 1) // 2
        # With a stride beyond the window, ONNX Runtime's SAME stops where the last window does.
        extents.append((start, size if wanted else full - surplus))
    return extents
