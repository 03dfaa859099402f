"""What the decompositions of ONNX ops share."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import InvalidArgumentError, NotFoundError
from opreg.formats.onnx.schemas import NEWEST_OPSET
from opreg.graph import Node, Tensor, TensorLike
from opreg.registry import get_op
from opreg.registry.binding import flatten_args, map_args
from opreg.registry.rules import Decorator, F
from opreg.schema.dtypes import STRING, DType
from opreg.shapes import Dim, DimLike, Truth, dim_max, dim_min, prove
from opreg.transforms import decomposition, known_dims, known_value

BOOL, INT64, FLOAT16, FLOAT32, FLOAT64 = map(np.dtype, ("bool", "int64", "float16", "float32", "float64"))

# One integer: a number, a symbolic size, or an int64 scalar that only a run will tell. Operators work on any mix.
Size: TypeAlias = DimLike | Tensor

# Primitives whose elements are all their first input's, and those that give positions.
_MOVERS = ("BroadcastTo", "ExpandDims", "Reshape", "Squeeze", "StridedSlice", "Tile", "Transpose")
_POSITIONS = ("ArgMax", "ArgMin", "Where", "WrapIndices")
_MAX_MOVES = 8


def decomposes(ops: str, since: int = 0, domain: str = "onnx") -> Decorator:
    """Attaches a decomposition to each op that `ops` names, with spaces between."""

    def attach(function: F) -> F:
        @functools.wraps(function)
        def as_far_as_known(op: Node) -> object:
            if op.op_def.version > NEWEST_OPSET:
                _refuse_new_arguments(op)
            return function(op)

        for op in ops.split():
            decomposition(f"{domain}::{op}", since=since)(as_far_as_known)
        return function

    return attach


def _refuse_new_arguments(op: Node) -> None:
    """A newer onnx package may give an op an attr or an input that its decomposition would overlook."""
    known, op_def = get_op(op.type, NEWEST_OPSET), op.op_def
    used = [arg.name for arg, x in zip(op_def.inputs, op.inputs, strict=True) if x is not None]
    used += [a.name for a in op_def.attrs if a.name not in op_def.inferred_attrs and op.attrs[a.name] != a.default]
    if new := [name for name in used if name not in known.attr_defs and name not in known.input_index]:
        raise NotFoundError(f"opreg runs opsets up to {NEWEST_OPSET}, in which this op has no {', '.join(new)}")


def computes(ops: str, since: int = 0, domain: str = "onnx", keeps_half: bool = False) -> Decorator:
    """`decomposes` for arithmetic, which sees narrower floats as float32, and so rounds once.

    Its results are cast to the dtypes of the op's outputs. An op that is one primitive `keeps_half`: only the floats
    that NumPy lacks are widened.
    """

    def widen(x: Tensor) -> Tensor:
        return x if keeps_half and x.dtype == FLOAT16 else widened(x)

    def attach(formula: F) -> F:
        @functools.wraps(formula)
        def in_wide_floats(op: Node) -> object:
            return _narrowed(op, formula(_with_inputs(op, widen)))

        decomposes(ops, since, domain)(in_wide_floats)
        return formula

    return attach


def _with_inputs(op: Node, change: Callable[[Tensor], Tensor]) -> Node:
    if not any(is_narrow_float(dtype_of(x)) for x in flatten_args(op.inputs)):
        return op
    changed = copy.copy(op)
    changed.inputs = tuple(map_args(change, op.inputs))
    return changed


def _narrowed(op: Node, answer: Tensor | Sequence[Tensor | None]) -> object:
    def like(result: Tensor | None, output: Tensor | None) -> Tensor | None:
        return result if result is None or output is None or output.dtype is None else cast(result, output.dtype)

    if isinstance(answer, Tensor):
        return like(answer, op.flat_outputs[0])
    outputs = op.flat_outputs if op.op_def.outputs[0].is_list else op.outputs
    return list(map(like, answer, outputs))


# Dtypes.


def dtype_of(x: Tensor) -> DType:
    """A decomposition is called only once the dtypes are known."""
    assert x.dtype is not None
    return x.dtype


def is_integer(x: Tensor) -> bool:
    return dtype_of(x).kind in "iu"


def is_narrow_float(dtype: DType) -> bool:
    """float16, and the floats that NumPy lacks."""
    return dtype.itemsize < 4 and "float" in dtype.type.__name__


def cast(x: Tensor, dtype: DType) -> Tensor:
    return x if x.dtype == dtype else raw.Cast(x, DstT=dtype)


def widened(x: Tensor) -> Tensor:
    """float32 for a narrower float; anything else as it is."""
    return cast(x, FLOAT32) if is_narrow_float(dtype_of(x)) else x


def as_float(x: Tensor) -> Tensor:
    """float64 for an integer; anything else as it is."""
    return cast(x, FLOAT64) if is_integer(x) else x


def zero_of(x: Tensor) -> TensorLike:
    """0, False or the empty string."""
    return np.array(b"", object) if x.dtype == STRING else np.zeros((), x.dtype)


# Arguments.


def optional_input(op: Node, name: str) -> Tensor | None:
    """An input that the node, or this version of the op, may lack."""
    position = op.op_def.input_index.get(name)
    return None if position is None else op.inputs[position]


def choice(op: Node, name: str, *allowed: str) -> str:
    """A string attr, which must be one of `allowed`. The first of those stands in where this version lacks it."""
    value: str = op.attrs.get(name, allowed[0])
    if value not in allowed:
        raise InvalidArgumentError(f"{name} must be one of {', '.join(map(repr, allowed))}, got {value!r}")
    return value


def integers(op: Node, name: str) -> list[DimLike] | None:
    """The elements of an argument that some opsets have as an attr and others as an input; None if it is absent."""
    if (tensor := optional_input(op, name)) is not None:
        return known_dims(tensor)
    value = op.attrs.get(name)
    return [value] if isinstance(value, int) else value


def axes_of(op: Node, rank: int, name: str = "axes") -> list[int] | None:
    """`integers` for axes, counted from the front. A scalar has the one axis 0."""
    tensor = optional_input(op, name)
    axes = integers(op, name) if tensor is None else known_value(tensor).ravel().tolist()
    return None if axes is None else [int(axis) % max(rank, 1) for axis in axes]


def sizes_in(op: Node, name: str, count: int | None = None) -> Sequence[Size] | None:
    """`integers` for sizes and positions, of which there are `count`. They need not be known before a run."""
    tensor = optional_input(op, name)
    return integers(op, name) if tensor is None else elements(tensor, count)


def elements(tensor: Tensor, count: int | None = None) -> Sequence[Size]:
    if (dims := planned_elements(tensor)) is not None:
        return dims
    count = int(tensor.shape.num_elements()) if count is None else count
    vector = cast(tensor if tensor.ndim == 1 else reshape(tensor, [count]), INT64)
    return raw.Unpack(vector, num=count)


def single(tensor: Tensor) -> Size:
    """The one element of an integer input."""
    dims = planned_elements(tensor)
    return cast(scalar(tensor), INT64) if dims is None else dims[0]


def scalar(x: Tensor) -> Tensor:
    """Where the spec asks for a scalar, ONNX Runtime also takes a vector of one element."""
    return x if x.ndim == 0 else reshape(x, [])


# Sizes. Outside a plan a symbolic value may rest on an assumption, so there its tensor is passed on instead.


def planned_elements(tensor: Tensor) -> list[DimLike] | None:
    """The elements of an integer tensor, if they are numbers, or if a plan has them from the shapes of its feeds."""
    value = tensor.spec.value
    if value is None or not is_integer(tensor):
        return None
    if not tensor.spec.is_constant and tensor.graph.from_sizes(value, dtype_of(tensor)) is None:
        return None
    dims: list[DimLike] = value.ravel().tolist()
    return dims


def planned_shape(op: Node) -> TensorLike | None:
    """The shape that the op's own rule gave its output, on the same terms."""
    shape = op.outputs[0].shape
    if shape.is_fully_defined():
        return np.array(shape.dims, INT64)
    return None if shape.dims is None else op.graph.from_sizes(np.array(shape.dims, object), INT64)


def is_proven(truth: Truth | Tensor) -> bool:
    """Whether a comparison of sizes is known to hold."""
    return not isinstance(truth, Tensor) and prove(truth) is True


def is_never_negative(x: Tensor) -> bool:
    """Whether that is known of an integer tensor, from its value or from the primitives that made it."""
    for _ in range(_MAX_MOVES):
        if x.spec.value is None and x.op.type in _MOVERS:
            x = x.op.inputs[0]
    spec, source = x.spec, x.op
    if spec.value is not None and spec.is_constant:
        return not spec.is_large_fill and bool((spec.value >= 0).all())
    if source.type == "Range":
        return is_never_negative(source.inputs[0]) and is_never_negative(source.inputs[2])
    if (dims := planned_elements(x)) is not None:
        return all(is_proven(dim >= 0) for dim in dims)
    return source.type in _POSITIONS


def larger(a: Size, b: Size) -> Size:
    return dim_max(a, b) if isinstance(a, int | Dim) and isinstance(b, int | Dim) else raw.Maximum(a, b)


def smaller(a: Size, b: Size) -> Size:
    return dim_min(a, b) if isinstance(a, int | Dim) and isinstance(b, int | Dim) else raw.Minimum(a, b)


# Primitives, with sizes that cannot overflow.


def shape_of(x: Tensor) -> Tensor:
    return raw.Shape(x, out_type=INT64)


def reshape(x: Tensor, sizes: TensorLike) -> Tensor:
    return raw.Reshape(x, sizes, Tshape=INT64)


def arange(start: Size, limit: Size) -> Tensor:
    return raw.Range(start, limit, 1, Tidx=INT64)


def along(vector: Tensor, axis: int, rank: int) -> Tensor:
    """A vector, shaped to broadcast along one axis."""
    trailing = rank - 1 - axis % rank
    return reshape(vector, [-1] + [1] * trailing) if trailing else vector


def move_axis(x: Tensor, source: int, destination: int) -> Tensor:
    axes = list(range(len(x.shape)))
    perm = axes.copy()
    perm.insert(destination % len(axes), perm.pop(source))
    return x if perm == axes else raw.Transpose(x, perm)


def slice_axis(x: Tensor, axis: int, start: Size | None, end: Size | None) -> Tensor:
    key = [slice(None)] * (axis % len(x.shape))
    sliced: Tensor = x[(*key, slice(start, end))]
    return sliced


def pad_axis(x: Tensor, axis: int, before: Size, after: Size) -> Tensor:
    """Adds zeros at the ends of one axis."""
    paddings: list[list[Size]] = [[0, 0] for _ in x.shape]
    paddings[axis] = [before, after]
    return raw.Pad(x, paddings, Tpaddings=INT64)
