"""ONNX's Resize and Upsample. Sizes and positions are computed in float32, as ONNX Runtime does."""

from __future__ import annotations

from collections.abc import Callable

import attrs
import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import InvalidArgumentError
from opreg.graph import Dense, Node, Tensor
from opreg.ops.array_tools import constant_of
from opreg.ops.nn.common import along, as_number, cast, cast_like, count_to, dims_of, widened
from opreg.ops.nn.resampling import LINEAR, as_index, cubic, interpolate, take_nearest
from opreg.ops.onnx.common import choice, decomposes, optional_input
from opreg.shapes import DimLike
from opreg.shapes.dim import is_same, symbols_of

_CROP = "tf_crop_and_resize"
_HALF_PIXELS = ("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "tf_half_pixel_for_nn")
_HALF = 0.5 + 1e-6  # ONNX Runtime takes what is this near a tie for one.
_ROUNDINGS: dict[str, Callable[[Dense], Dense]] = {
    "round_prefer_floor": lambda x: raw.Ceil(cast(x, "float64") - _HALF),
    "round_prefer_ceil": lambda x: raw.Floor(cast(x, "float64") + _HALF),
    "floor": lambda x: raw.Floor(x),
    "ceil": lambda x: raw.Ceil(x),
}


@attrs.frozen
class _Axis:
    number: int
    old: DimLike
    new: DimLike | Dense
    scale: Dense  # A float32 scalar.
    is_kept: bool  # Whether the scale is known to be 1.


def _is_given(tensor: Tensor | None) -> bool:
    """An empty tensor stands for an absent input."""
    return tensor is not None and all(size > 0 for size in tensor.shape)


def _scaled_size(size: DimLike, scale: Dense) -> Dense:
    """As the shape rule has it."""
    exact = as_number(size, "float64") * cast(scale, "float64")
    inverse = cast(scale, "float64") * cast(raw.Round(1 / scale), "float64")
    is_exact = raw.Equal(scale, raw.Floor(scale)) | raw.Equal(inverse, 1)
    return as_index(raw.Floor(raw.SelectV2(is_exact, exact, cast(as_number(size, "float32") * scale, "float64"))))


def _axes(op: Node) -> list[_Axis]:
    dims, sizes = dims_of(op.inputs[0]), optional_input(op, "sizes")
    numbers = [axis % len(dims) for axis in op.attrs.get("axes") or range(len(dims))]
    old = [dims[number] for number in numbers]
    policy = choice(op, "keep_aspect_ratio_policy", "stretch", "not_larger", "not_smaller")
    inferred = [op.outputs[0].shape[number] for number in numbers]
    if sizes is None or not _is_given(sizes):
        vector = raw.Reshape(op.attrs.get("scales") or op.inputs[op.op_def.input_index["scales"]], [len(old)])
        scales = [vector[i] for i in range(len(old))]
        new = list(map(_scaled_size, old, scales))
        values = [None] * len(old) if vector.spec.value is None else vector.spec.value.tolist()
        is_kept = [isinstance(value, float) and value == 1 for value in values]
    else:
        new = [raw.Reshape(sizes, [len(old)])[i] for i in range(len(old))]
        scales = [as_number(a, "float32") / as_number(b, "float32") for a, b in zip(new, old, strict=True)]
        is_kept = [policy == "stretch" and is_same(a, b) for a, b in zip(old, inferred, strict=True)]
        if policy != "stretch":
            scales = [(raw.Min if policy == "not_larger" else raw.Max)(raw.Pack(scales), 0)] * len(old)
            new = [as_index(raw.Floor(cast(scales[0] * as_number(size, "float32"), "float64") + 0.5)) for size in old]
    # Where the shape rule found a size, it says more than the ops that compute it.
    known = {symbol for size in dims for symbol in symbols_of(size)}
    best = [size if symbols_of(size) <= known else computed for size, computed in zip(inferred, new, strict=True)]
    # As in ONNX Runtime and PyTorch, a scale that is too near 1 to change any size changes nothing.
    is_copy = raw.All(raw.Equal(cast(best, "int64"), cast(old, "int64")), 0)
    return list(map(_Axis, numbers, old, best, [raw.SelectV2(is_copy, 1, scale) for scale in scales], is_kept))


def _positions(transform: str, axis: _Axis, roi: tuple[Dense, Dense] | None, dtype: str) -> Dense:
    """Where each element of the result lies in the input."""
    x, scale = cast(count_to(axis.new), dtype), cast(axis.scale, dtype)
    old, new = as_number(axis.old, dtype), as_number(axis.new, dtype)
    if roi is not None:
        start, end = (cast(bound, dtype) for bound in roi)
        spread = start * (old - 1) + x * (end - start) * (old - 1) / raw.Maximum(new - 1, 1)
        return raw.SelectV2(new > 1, spread, 0.5 * (start + end) * (old - 1))
    if transform in ("align_corners", _CROP):
        spread = x * (old - 1) / raw.Maximum(new - 1, 1)
        return raw.SelectV2(new > 1, spread, (old - 1) / 2) if transform == _CROP else spread
    if transform == "asymmetric":
        return x / scale
    centres = (x + 0.5) / scale
    if transform == "tf_half_pixel_for_nn":
        return raw.SelectV2(raw.Equal(scale, 1), x, centres)
    if transform == "half_pixel_symmetric":
        return old / 2 * (1 - new / (scale * old)) + centres - 0.5
    return raw.SelectV2(new > 1, centres - 0.5, 0) if transform == "pytorch_half_pixel" else centres - 0.5


def _crops(op: Node, transform: str, count: int) -> list[tuple[Dense, Dense] | None]:
    """The part of each axis to resize; None for all of it."""
    roi = optional_input(op, "roi")
    if transform != _CROP or roi is None or not _is_given(roi):
        return [None] * count
    bounds = raw.Reshape(roi, [2, count])
    pairs = list(zip(*(constant_of(bounds) or [[None] * count] * 2), strict=True))
    return [None if pair == (0, 1) else (bounds[0, i], bounds[1, i]) for i, pair in enumerate(pairs)]


def _rounded(op: Node, positions: Dense, scale: Dense) -> Dense:
    if "nearest_mode" not in op.attrs:  # Before opset 11.
        return raw.SelectV2(scale < 1, raw.Ceil(positions), raw.Floor(positions))
    return _ROUNDINGS[choice(op, "nearest_mode", *_ROUNDINGS)](positions)


@decomposes("Resize")
@decomposes("Upsample", since=7)
def resize(op: Node) -> Dense:
    x, mode = op.inputs[0], choice(op, "mode", "nearest", "linear", "cubic")
    transform = choice(op, "coordinate_transformation_mode", "asymmetric", "align_corners", _CROP, *_HALF_PIXELS)
    if mode != "nearest" and x.dtype.kind not in "iufV":
        raise InvalidArgumentError(f"the mode {mode!r} needs real numbers, got {x.dtype}")
    is_integer = mode != "nearest" and x.dtype.kind in "iu"
    y = x if mode == "nearest" else widened(x)
    if is_integer:
        y = cast(x, "float32" if x.dtype.itemsize < 4 else "float64")
    precision = "float64" if mode != "nearest" and x.dtype == np.float64 else "float32"
    axes, outside = _axes(op), []
    for axis, roi in zip(axes, _crops(op, transform, len(axes)), strict=True):
        if axis.is_kept and roi is None:
            continue
        positions = _positions(transform, axis, roi, precision)
        if mode == "nearest":
            y = take_nearest(y, axis.number, _rounded(op, positions, axis.scale))
        else:
            filter = LINEAR if mode == "linear" else cubic(op.attrs.get("cubic_coeff_a", -0.75))
            stretch = raw.Maximum(1 / cast(axis.scale, precision), 1) if op.attrs.get("antialias") else None
            y = interpolate(y, axis.number, positions, filter, stretch, bool(op.attrs.get("exclude_outside")))
        if roi is not None:
            outside.append(
                along((positions < 0) | (positions > as_number(axis.old - 1, precision)), axis.number, x.ndim)
            )
    for is_outside in outside:
        y = raw.SelectV2(is_outside, cast_like(np.float32(op.attr("extrapolation_value")), y), y)
    if is_integer:
        limits = np.iinfo(x.dtype)
        y = raw.ClipByValue(raw.Round(y), float(limits.min), float(np.nextafter(float(limits.max) + 1, 0) // 1))
    return cast_like(y, x)
