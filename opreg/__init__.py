"""opreg: declare an op once; then check, run and differentiate graphs of such ops, on NumPy."""

# ruff: noqa: E402, F401, F403
import os as _os

# In a source tree, `ops`, `shape_fns` and `kernels` lie beside this package rather than inside it.
if not _os.path.isdir(_os.path.join(__path__[0], "ops")):
    __path__.append(_os.path.dirname(__path__[0]))

import importlib as _importlib
import sys as _sys
import typing as _typing

from opreg import errors, raw_ops
from opreg.analysis import Finding, check, draw
from opreg.custom import custom_op
from opreg.formats import load
from opreg.graph import (
    Graph,
    IndexedSlices,
    Node,
    Tensor,
    constant,
    control_dependencies,
    convert_to_tensor,
    gradients,
    name_scope,
    placeholder,
)
from opreg.kernels.native import get_num_threads, set_buffer_cache_limit, set_num_threads
from opreg.registry import (
    get_op,
    gradient,
    infer_op,
    kernel,
    list_kernels,
    list_ops,
    not_differentiable,
    register_op,
    registry_scope,
    rewrite,
    shape_fn,
    use_kernels,
)
from opreg.registry.plugins import import_families as _import_families
from opreg.runtime import Function, explain, function, grad, profile, value_and_grad
from opreg.schema import OpDef, as_dtype
from opreg.shapes import Dim, InferenceContext, Shape, TensorSpec
from opreg.version import __version__

_import_families("ops")

# The functions of each family, as listed in its `__all__`.
from opreg.ops.basic import *
from opreg.ops.debugging import *
from opreg.ops.derived import *
from opreg.ops.elementwise import *
from opreg.ops.gather import *
from opreg.ops.generating import *
from opreg.ops.joining import *
from opreg.ops.linalg import *
from opreg.ops.namespaces import bitwise, debugging, linalg, math, nn, ragged, random, sparse
from opreg.ops.partitioning import *
from opreg.ops.ragged import RaggedTensor
from opreg.ops.reduction import *
from opreg.ops.scatter import *
from opreg.ops.selecting import *
from opreg.ops.shaping import *
from opreg.ops.slicing import *
from opreg.ops.sorting import *

for _namespace in (bitwise, debugging, linalg, math, nn, ragged, random, sparse):
    _sys.modules[_namespace.__name__.replace(".ops.namespaces", "")] = _namespace  # For `import opreg.math`.

bool = as_dtype("bool")
int8, int16, int32, int64 = (as_dtype(f"int{_bits}") for _bits in (8, 16, 32, 64))
uint8, uint16, uint32, uint64 = (as_dtype(f"uint{_bits}") for _bits in (8, 16, 32, 64))
half = float16 = as_dtype("float16")
float32 = as_dtype("float32")
double = float64 = as_dtype("float64")
complex64, complex128 = as_dtype("complex64"), as_dtype("complex128")
string = as_dtype("string")
newaxis = None
TensorShape = Shape

if _typing.TYPE_CHECKING:
    from opreg import testing
else:

    def __getattr__(name):
        """`opreg.testing` is imported on first use."""
        if name == "testing":
            return _importlib.import_module("opreg.testing")
        raise AttributeError(f"module 'opreg' has no attribute {name!r}{errors.did_you_mean(name, globals())}")
