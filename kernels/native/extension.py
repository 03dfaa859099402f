"""Loads the C extension, which an install without a compiler lacks."""

__all__ = ["_native", "load_error"]

load_error: str | None = None
try:
    import opreg.kernels.native._native as _native
except ImportError as error:
    load_error = str(error)
