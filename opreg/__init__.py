"""opreg: declare an op once; then check, run and differentiate graphs of such ops, on NumPy."""

# ruff: noqa: E402, F401, F403, F405
import os as _os

# In a source tree, `ops`, `shape_fns` and `kernels` lie beside this package rather than inside it.
if not _os.path.isdir(_os.path.join(__path__[0], "ops")):
    __path__.append(_os.path.dirname(__path__[0]))
__path__.append(_os.path.join(__path__[-1], "ops", "namespaces"))  # For `import opreg.math`.

import importlib as _importlib
import typing as _typing

from opreg import domains  # First, so that what opreg registers counts as its own.

# isort: split
from opreg import errors, former_paths
from opreg.graph import (
    Graph,
    IndexedSlices,
    Node,
    Tensor,
    constant,
    control_dependencies,
    convert_to_tensor,
    name_scope,
    placeholder,
)
from opreg.kernels.native import get_num_threads, set_buffer_cache_limit, set_num_threads
from opreg.registry import (
    add_domain,
    cost,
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
from opreg.schema import OpDef, as_dtype
from opreg.shapes import Dim, InferenceContext, Shape, TensorSpec, dim_max, dim_min
from opreg.transforms import decomposition, gradients
from opreg.version import __version__

__all__ = [
    "Assert", "Dim", "Finding", "Function", "Graph", "IndexedSlices", "InferenceContext", "Node", "OpDef",
    "RaggedTensor", "RaggedTensorSpec", "Shape", "Tensor", "TensorShape", "TensorSpec", "__version__", "abs", "acos",
    "acosh", "add", "add_domain", "add_n", "analysis", "argmax", "argmin", "argsort", "as_dtype", "asin", "asinh",
    "assert_equal", "assert_greater", "assert_less", "assert_rank", "atan", "atan2", "atanh", "batch_gather",
    "batching", "bitwise", "bool", "boolean_mask", "broadcast_dynamic_shape", "broadcast_static_shape", "broadcast_to",
    "cast", "check", "clip_by_global_norm", "clip_by_norm", "clip_by_value", "complex", "complex64", "complex128",
    "concat", "cond", "constant", "control_dependencies", "convert_to_tensor", "cos", "cosh", "cost", "cumsum",
    "custom_gradient", "custom_op", "debugging", "decomposition", "dim_max", "dim_min", "divide", "double", "draw",
    "dtypes",
    "dynamic_partition", "dynamic_stitch", "einsum", "ensure_shape", "equal", "errors", "executing_eagerly", "exp",
    "expand_dims", "explain", "eye", "fill", "float16", "float32", "float64", "floor", "function", "gather",
    "gather_nd", "get_num_threads", "get_op", "get_static_value", "grad", "gradient", "gradients", "greater",
    "greater_equal", "group", "half", "identity", "image", "infer_op", "int8", "int16", "int32", "int64", "is_tensor",
    "jacobian", "kernel", "less", "less_equal", "linalg", "linspace", "list_kernels", "list_ops", "load", "logical_and",
    "logical_not", "logical_or", "map_fn", "math", "matmul", "maximum", "meshgrid", "minimum", "multiply", "name_scope",
    "negative", "newaxis", "nn", "no_op", "norm", "not_differentiable", "not_equal", "one_hot", "ones", "ones_like",
    "optimizers", "pad", "placeholder", "pow", "profile", "ragged", "random", "range", "rank", "raw_ops", "realdiv",
    "reduce_all", "reduce_any", "reduce_logsumexp", "reduce_max", "reduce_mean", "reduce_min", "reduce_prod",
    "reduce_sum", "register_op", "registry_scope", "repeat", "reshape", "reverse", "reverse_sequence", "rewrite",
    "roll", "round", "saturate_cast", "scalar_mul", "scan", "scatter_nd", "searchsorted", "sequence_mask",
    "set_buffer_cache_limit", "set_num_threads", "shape", "shape_fn", "shape_n", "shaped", "sigmoid", "sign", "sin",
    "sinh", "size", "slice", "sort", "sparse", "split", "sqrt", "square", "squeeze", "stack", "stop_gradient",
    "strided_slice", "string", "subtract", "tan", "tanh", "tensor_scatter_nd_add", "tensor_scatter_nd_sub",
    "tensor_scatter_nd_update", "tensordot", "testing", "tile", "transpose", "truediv", "truncatediv", "truncatemod",
    "uint8", "uint16", "uint32", "uint64", "unique", "unique_with_counts", "unravel_index", "unstack", "use_kernels",
    "value_and_grad", "vectorized_map", "vmap", "where", "while_loop", "zeros", "zeros_like",
]  # fmt: skip

former_paths.install()
newaxis = None
TensorShape = Shape

# For what TensorFlow code is sure to ask for.
_INSTEAD = {
    "Variable": "keep parameters in NumPy arrays, pass them as arguments, and update them with opreg.optimizers",
    "GradientTape": "use opreg.grad or opreg.value_and_grad",
    "Session": "use Graph.run",
    "strings": "prepare strings in Python; ops only move, compare and join them",
}

if _typing.TYPE_CHECKING:
    from opreg import analysis, interop, optimizers, raw_ops, testing
    from opreg.analysis import Finding, check, draw
    from opreg.custom import custom_op
    from opreg.custom.shaped import shaped
    from opreg.formats import load
    from opreg.ops.batching import batching, jacobian, vectorized_map, vmap
    from opreg.ops.functions import *
    from opreg.runtime import Function, explain, function, grad, profile, value_and_grad
else:

    def __getattr__(name):
        """All but graphs, shapes and the registry is imported on first use."""
        if name in ("analysis", "custom", "formats", "interop", "optimizers", "raw_ops", "runtime", "testing"):
            return _importlib.import_module(f"opreg.{name}")
        if name not in __all__:
            hint = f"; {_INSTEAD[name]}" if name in _INSTEAD else errors.did_you_mean(name, __all__)
            raise AttributeError(f"module 'opreg' has no attribute {name!r}{hint}")
        if name in ("Finding", "check", "draw"):
            import opreg.analysis as home
        elif name in ("Function", "explain", "function", "grad", "profile", "value_and_grad"):
            import opreg.runtime as home
        elif name == "custom_op":
            import opreg.custom as home
        elif name == "load":
            import opreg.formats as home
        elif name == "shaped":
            import opreg.custom.shaped as home
        elif name in ("batching", "jacobian", "vectorized_map", "vmap"):
            import opreg.ops.batching as home
        else:
            import opreg.ops.functions as home
        return globals().setdefault(name, getattr(home, name))

    def __dir__():
        return __all__
