"""What the rules of ONNX ops share: how they attach, read integer arguments, and name sizes that come from data."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

import numpy as np

from opreg.errors import DTypeError
from opreg.formats.onnx.nodes import positional
from opreg.formats.onnx.schemas import NUM_OUTPUTS
from opreg.formats.onnx.types import DTYPES
from opreg.registry import shape_fn
from opreg.schema.dtypes import DType
from opreg.shape_fns.values.tensors import is_data
from opreg.shapes import Dim, DimLike, InferenceContext, Shape, TensorSpec, any_of, dim_max, equal
from opreg.shapes.dim import is_same

F = TypeVar("F", bound=Callable[..., Any])
INT64, FLOAT32, BOOL = np.dtype("int64"), np.dtype("float32"), np.dtype("bool")


def rule(ops: str, domain: str = "onnx") -> Callable[[F], F]:
    """Attaches a function to each op named in `ops`. It gives the values too, so that a check loads no kernel."""

    def attach(function: F) -> F:
        for op in ops.split():
            shape_fn(f"{domain}::{op}", folds=False)(function)
        return function

    return attach


def listed(c: InferenceContext, *outputs: Any) -> tuple[Any, ...]:
    """One answer per declared output, with None for the optional ones that the node does not list."""
    count = c.attr(NUM_OUTPUTS, len(outputs))
    return tuple(output if i < count else None for i, output in enumerate(outputs[: len(c.op_def.outputs)]))


def operands(c: InferenceContext) -> list[TensorSpec]:
    return [spec for spec in positional(c.specs) if spec is not None]


def optional(c: InferenceContext, name: str) -> Shape | None:
    """The shape of an input that the node, or this version of the op, may lack."""
    return c.input(name) if name in c.op_def.input_index else None


def integers(c: InferenceContext, name: str) -> tuple[bool, list[DimLike] | None]:
    """Whether an argument is given, and its elements if their number is known. Opsets turn such attrs into inputs."""
    if name in c.op_def.input_index:
        return c.input(name) is not None, c.ints(name)
    return c.attr(name, None) is not None, c.attr(name, None)


def numbers(elements: Sequence[DimLike] | None) -> list[int] | None:
    """The elements, if none is symbolic."""
    if elements is None or any(isinstance(element, Dim) for element in elements):
        return None
    return [int(element) for element in elements]


def expect_single(c: InferenceContext, name: str) -> None:
    """Where the spec asks for a scalar, ONNX Runtime also takes a vector of one element."""
    if (shape := optional(c, name)) is not None and shape.dims:
        c.require(equal(shape.num_elements(), 1), lambda: f"{name} must hold one element, but has the shape {shape}")


def single(c: InferenceContext, name: str) -> DimLike:
    """The one element of an integer input."""
    expect_single(c, name)
    elements = c.ints(name)
    return elements[0] if elements else c.symbols.fresh(None, -math.inf)


def expect(c: InferenceContext, name: str, dims: Shape | Sequence[DimLike]) -> Shape:
    """Demands that an input, if present, has this shape."""
    wanted = dims if isinstance(dims, Shape) else Shape.of(tuple(dims))
    shape = optional(c, name)
    return wanted if shape is None else c.merge(shape, wanted, f"{name} and the shape that the op expects of it")


def expect_stretchable(c: InferenceContext, name: str, target: Shape, shape: Shape | None = None) -> None:
    """Demands that an input, if present, broadcasts to `target` without changing it."""
    shape = optional(c, name) if shape is None else shape
    if shape is None or shape.dims is None or target.dims is None:
        return

    def reason() -> str:
        return f"{name} has the shape {shape}, which must broadcast to {target}"

    c.require(len(shape) <= len(target), reason)
    for size, wanted in zip(shape.dims[::-1], target.dims[::-1], strict=False):
        if not is_same(size, wanted):
            c.require(any_of(equal(size, 1), equal(size, wanted)), reason)


def dtype_attr(c: InferenceContext, name: str, default: DType | None = None) -> DType | None:
    code = c.attr(name, None)
    if code and code not in DTYPES:
        raise DTypeError(f"{name} is {code}, which is no ONNX data type")
    return DTYPES[code] if code else default


def typed(shape: Shape | Sequence[DimLike], dtype: DType | None) -> TensorSpec:
    return TensorSpec.of(shape if isinstance(shape, Shape) else Shape.of(tuple(shape)), dtype)


def measured(c: InferenceContext, key: Hashable, most: DimLike | None = None, least: int = 0) -> DimLike:
    """A symbol for a size that depends on data, named after the op. Equal keys give one symbol."""
    known = c.symbols.measured
    if key not in known:
        known[key] = c.new_dim(f"{c.op_def.name.rpartition(':')[2].lower()}_n", most, least)
    return known[key]


def data_size(c: InferenceContext, most: DimLike | None = None, least: int = 0) -> DimLike:
    return measured(c, object(), most, least)


def as_size(c: InferenceContext, element: DimLike, what: str, most: DimLike | None = None) -> DimLike:
    """The size that an element of an input stands for, which cannot be negative."""
    element = c.simplify(element)
    c.require(element >= 0, lambda: f"{what} cannot be negative, got {element}")
    return measured(c, (dim_max(element, 0), most), most) if is_data(element) else element


def as_sizes(c: InferenceContext, name: str) -> Shape:
    """The shape that an input holds."""
    c.with_rank_at_most(c.input(name), 1)
    elements = c.ints(name)
    return Shape(None if elements is None else [as_size(c, element, f"a size in {name}") for element in elements])


def as_runtimes_agree(c: InferenceContext, in_onnx_runtime: DimLike, in_reference: DimLike) -> DimLike:
    """Where the two differ, a check follows ONNX Runtime, and a plan leaves the size to its kernel."""
    return in_onnx_runtime if c.is_check or is_same(in_onnx_runtime, in_reference) else c.new_dim()


def vague(c: InferenceContext, rank: int | None) -> Shape:
    """A shape whose sizes all depend on data."""
    return Shape.unknown(rank).map(lambda _: data_size(c))
