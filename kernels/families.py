"""Importing this registers the kernels of opreg's own ops."""

from opreg.kernels import array, control, math, nn, ragged  # noqa: F401
from opreg.kernels.native import load_error
from opreg.passes.fuse import add_backend

if load_error is None:
    from opreg.kernels.native import (  # noqa: F401
        elementwise,
        functions,
        gather,
        row_gather,
        row_partitions,
        rows,
        scatter,
        segment,
    )
    from opreg.kernels.native.fusion.compiling import fuse_natively

    add_backend(fuse_natively)
