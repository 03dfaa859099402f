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
from opreg.ops.namespaces import bitwise, debugging, dtypes, linalg, math, nn, ragged, random, sparse
from opreg.ops.namespaces.dtypes import *
from opreg.ops.partitioning import *
from opreg.ops.ragged import RaggedTensor
from opreg.ops.ragged.inputs import RaggedTensorSpec
from opreg.ops.reduction import *
from opreg.ops.scatter import *
from opreg.ops.selecting import *
from opreg.ops.shaping import *
from opreg.ops.slicing import *
from opreg.ops.sorting import *

for _namespace in (bitwise, debugging, dtypes, linalg, math, nn, ragged, random, sparse):
    _sys.modules[_namespace.__name__.replace(".ops.namespaces", "")] = _namespace  # For `import opreg.math`.

newaxis = None
TensorShape = Shape

# For what TensorFlow code is sure to ask for.
_INSTEAD = {
    "Variable": "keep parameters in NumPy arrays, and pass them as arguments",
    "GradientTape": "use opreg.grad or opreg.value_and_grad",
    "Session": "use Graph.run",
    "strings": "prepare strings in Python; ops only move, compare and join them",
    **dict.fromkeys(("cond", "while_loop", "map_fn"), "use Python's control flow, or opreg.where"),
}

if _typing.TYPE_CHECKING:
    from opreg import testing
else:

    def __getattr__(name):
        """`opreg.testing` is imported on first use."""
        if name == "testing":
            return _importlib.import_module("opreg.testing")
        hint = f"; {_INSTEAD[name]}" if name in _INSTEAD else errors.did_you_mean(name, globals())
        raise AttributeError(f"module 'opreg' has no attribute {name!r}{hint}")
