"""The C kernels. `load_error` says why they are absent, if they are; the reference kernels then run instead."""

from opreg.kernels.native.extension import load_error
from opreg.kernels.native.settings import get_num_threads, set_buffer_cache_limit, set_num_threads

__all__ = ["get_num_threads", "load_error", "set_buffer_cache_limit", "set_num_threads"]
