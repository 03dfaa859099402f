"""Importing this registers the shape functions of opreg's own ops."""

from opreg.shape_fns import array, control, math, nn, ragged  # noqa: F401
