"""ImageDecoder, by Pillow."""

from __future__ import annotations

import io

import numpy as np

from opreg.errors import InvalidArgumentError
from opreg.extras import import_extra
from opreg.kernels.common import reference
from opreg.schema.arrays import Array

# Those that the spec names. Pillow would hand some of its others to outside programs.
_CONTAINERS = ("BMP", "JPEG", "JPEG2000", "PNG", "PPM", "TIFF", "WEBP")
_MODES = {"RGB": "RGB", "BGR": "RGB", "Grayscale": "L"}


@reference("onnx::ImageDecoder", version=20, checked=True)
def image_decoder(encoded_stream: Array, *, pixel_format: str) -> Array:
    """As the spec says, what cannot be decoded gives an empty image."""
    if (mode := _MODES.get(pixel_format)) is None:
        raise InvalidArgumentError(f"pixel_format must be one of {', '.join(_MODES)}, got {pixel_format!r}")
    pillow = import_extra("PIL.Image", package="pillow")
    try:
        image = pillow.open(io.BytesIO(encoded_stream.tobytes()), formats=_CONTAINERS).convert(mode)
    except pillow.DecompressionBombError as error:
        raise InvalidArgumentError(str(error)) from None
    except (OSError, SyntaxError, ValueError):
        return np.zeros((0, 0, len(mode)), np.uint8)
    pixels = np.array(image).reshape(image.height, image.width, len(mode))
    return pixels[..., ::-1] if pixel_format == "BGR" else pixels
