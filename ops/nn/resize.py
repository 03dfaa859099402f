"""TensorFlow's ways to resize images of shape `[batch, height, width, channels]`."""

from __future__ import annotations

from collections.abc import Iterator

from opreg import builtin_ops as raw
from opreg.errors import InvalidArgumentError, ShapeError
from opreg.graph import Dense, Node, TensorLike, convert_to_tensor
from opreg.ops.array_tools import choice, rank_of
from opreg.ops.math.elementwise import REAL
from opreg.ops.nn.common import along, as_number, cast, count_to, dims_of
from opreg.ops.nn.resampling import LINEAR, cubic, interpolate, lanczos, take_nearest
from opreg.registry import declare_op
from opreg.transforms import decomposition

_INPUTS = ["images: T  # `[batch, height, width, channels]`", "size: int32  # The new height and width."]
_ATTRS = [
    f"T: {REAL}",
    "align_corners: bool = false  # Whether the centres of the corner pixels stay in place.",
    "half_pixel_centers: bool = false  # Whether the images' outer edges do. Otherwise the first pixel alone does.",
]
_FILTERS = {
    "triangle": LINEAR,
    "keyscubic": cubic(-0.5),
    **{f"lanczos{radius}": lanczos(radius) for radius in (1, 3, 5)},
}
_KERNEL_TYPES = {"bilinear": "triangle", "bicubic": "keyscubic", "lanczos3": "lanczos3", "lanczos5": "lanczos5"}
_CUBIC_STEPS = 1024  # TensorFlow looks the weights up in a table.

declare_op("ResizeBilinear", _INPUTS, ["resized_images: float"], _ATTRS, doc="Resizes by linear interpolation.")
declare_op("ResizeBicubic", _INPUTS, ["resized_images: float"], _ATTRS, doc="Resizes by cubic interpolation.")
declare_op("ResizeNearestNeighbor", _INPUTS, ["resized_images: T"], _ATTRS, doc="Resizes by picking pixels.")
declare_op(
    "ScaleAndTranslate",
    [*_INPUTS, "scale: float  # Along the height and the width.", "translation: float  # In pixels of the result."],
    ["resized_images: float"],
    [
        f"T: {REAL}",
        f"kernel_type: {{{', '.join(map(repr, _FILTERS))}}} = 'lanczos3'",
        "antialias: bool = true  # Whether the kernel widens where the images shrink.",
    ],
    doc="Scales the images, and then shifts them. What then lies outside them is zero.",
)


def _new_pixels(op: Node) -> Iterator[tuple[int, Dense]]:
    """Each spatial axis, with the numbers of its new pixels as floats."""
    size = cast(op.inputs[1], "int64")
    for axis in (1, 2):
        yield axis, cast(count_to(size[axis - 1]), "float32")


@decomposition("ResizeBilinear")
@decomposition("ResizeBicubic")
@decomposition("ResizeNearestNeighbor")
def resize_images(op: Node) -> Dense:
    aligns_corners, is_centred = op.attr("align_corners"), op.attr("half_pixel_centers")
    if aligns_corners and is_centred:
        raise InvalidArgumentError("align_corners and half_pixel_centers cannot both be true")
    x = cast(op.inputs[0], op.outputs[0].dtype)
    for axis, pixels in _new_pixels(op):
        old, new = (as_number(size, "float32") for size in (dims_of(x)[axis], dims_of(pixels)[0]))
        step = (old - 1) / raw.Maximum(new - 1, 1) if aligns_corners else old / new
        places = (pixels + 0.5) * step if is_centred else pixels * step
        positions = places - 0.5 if is_centred else places
        if op.type == "ResizeNearestNeighbor":
            x = take_nearest(x, axis, raw.Floor(places + 0.5 if aligns_corners else places))
        elif op.type == "ResizeBilinear":
            x = interpolate(x, axis, positions, LINEAR)
        else:
            positions = raw.Round(cast(positions, "float64") * _CUBIC_STEPS) / _CUBIC_STEPS
            x = interpolate(x, axis, positions, cubic(-0.5 if is_centred else -0.75), exclude_outside=is_centred)
    return x


@decomposition("ScaleAndTranslate")
def scale_and_translate(op: Node) -> Dense:
    x = cast(op.inputs[0], "float32")
    scales, shifts = op.inputs[2:]
    scales = raw.Guard(scales, scales > 0, message="the scales must be positive")
    for axis, pixels in _new_pixels(op):
        step, old = 1 / scales[axis - 1], as_number(dims_of(x)[axis], "float32")
        places = (pixels + 0.5 - shifts[axis - 1]) * step
        stretch = raw.Maximum(step, 1) if op.attr("antialias") else None
        x = interpolate(x, axis, places - 0.5, _FILTERS[op.attr("kernel_type")], stretch, exclude_outside=True)
        x = raw.SelectV2(along((places < 0) | (places > old), axis, 4), 0, x)
    return x


def resize(
    images: TensorLike,
    size: TensorLike,
    method: str = "bilinear",
    preserve_aspect_ratio: bool = False,
    antialias: bool = False,
    name: str | None = None,
) -> Dense:
    """Resizes `[height, width, channels]`, or a batch of those, to `size`, or with `preserve_aspect_ratio` to fit it.

    `method` is "nearest", which keeps the dtype, or "bilinear", "bicubic", "lanczos3" or "lanczos5", which give
    float32. With `antialias` those average all the pixels that a smaller image replaces.
    """
    x, size = convert_to_tensor(images), cast(size, "int32")
    if rank_of(x, "resize") not in (3, 4):
        raise ShapeError(f"images must have rank 3 or 4, but has the shape {x.shape}")
    batch = x if x.ndim == 4 else raw.ExpandDims(x, 0)
    old = cast(raw.Shape(batch)[1:3], "float32")
    if preserve_aspect_ratio:
        size = cast(raw.Round(raw.Mul(old, raw.Min(raw.RealDiv(cast(size, "float32"), old), 0))), "int32")
    if choice("method", method, ("nearest", *_KERNEL_TYPES)) == "nearest":
        y = raw.ResizeNearestNeighbor(batch, size, half_pixel_centers=True)
    elif antialias or method.startswith("lanczos"):
        scale, kernel_type = raw.RealDiv(cast(size, "float32"), old), _KERNEL_TYPES[method]
        y = raw.ScaleAndTranslate(batch, size, scale, [0.0, 0.0], kernel_type=kernel_type, antialias=antialias)
    else:
        y = (raw.ResizeBilinear if method == "bilinear" else raw.ResizeBicubic)(batch, size, half_pixel_centers=True)
    return convert_to_tensor(y if x.ndim == 4 else raw.Squeeze(y, squeeze_dims=[0]), name=name)
