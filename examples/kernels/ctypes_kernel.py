"""Replaces the kernel of Square, for float64 only, with the C function in square.c. It needs a C compiler."""

import ctypes
import os
import shlex
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import opreg

with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
    source, built = Path(__file__).with_name("square.c"), Path(folder, "square.so")
    subprocess.run(
        [*shlex.split(os.environ.get("CC", "cc")), "-O2", "-shared", "-fPIC", source, "-o", built], check=True
    )
    library = ctypes.CDLL(str(built))

doubles = np.ctypeslib.ndpointer(np.float64, flags=("C_CONTIGUOUS", "ALIGNED"))
library.square.argtypes, library.square.restype = (doubles, doubles, ctypes.c_size_t), None


@opreg.kernel("Square", types={"T": "float64"})
def c_square(x):
    x = np.require(x, requirements="CA")  # A kernel may get any strides, and C reads raw memory.
    result = np.empty_like(x)
    library.square(x, result, x.size)
    return result


x = np.arange(6.0).reshape(2, 3).T
print(opreg.explain("Square", x=x))
print(opreg.square(x))
print(opreg.testing.check_op("Square", x=x))
