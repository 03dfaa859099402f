"""Reading a tensor's shape, and changing its shape or dtype."""

from __future__ import annotations

from opreg.errors import DTypeError, InvalidArgumentError
from opreg.registry import shape_fn
from opreg.schema import dtype_name
from opreg.shape_fns.rules.array import constant_ints, expanded, reshaped, squeezed, transposed
from opreg.shape_fns.values.operations import cast_value
from opreg.shape_fns.values.tensors import measure
from opreg.shapes import InferenceContext, Shape, TensorSpec, any_of, equal


def _vector_of(shape: Shape) -> TensorSpec:
    return TensorSpec([shape.rank], value=None if shape.dims is None else list(shape))


@shape_fn("Shape")
def shape_shape(c: InferenceContext) -> TensorSpec:
    return _vector_of(measure(c, c.input("input")))


@shape_fn("ShapeN")
def shape_n_shape(c: InferenceContext) -> list[TensorSpec]:
    return [_vector_of(measure(c, shape)) for shape in c.input("input")]


@shape_fn("Size")
def size_shape(c: InferenceContext) -> TensorSpec:
    return TensorSpec([], value=measure(c, c.input("input")).num_elements())


@shape_fn("Rank")
def rank_shape(c: InferenceContext) -> TensorSpec:
    return TensorSpec([], value=c.input("input").rank)


@shape_fn("Reshape", moves=["tensor"])
def reshape_shape(c: InferenceContext) -> Shape:
    c.with_rank(c.input("shape"), 1)
    sizes = c.ints("shape")
    return Shape(None) if sizes is None else reshaped(c, c.input("tensor"), sizes)


@shape_fn("ExpandDims", moves=["input"])
def expand_dims_shape(c: InferenceContext) -> Shape:
    c.require(equal(c.input("dim").num_elements(), 1), "dim must be one number")
    shape, axes = c.input("input"), constant_ints(c, "dim")
    if axes is None:
        return Shape.unknown(None if shape.rank is None else shape.rank + 1)
    return expanded(c, shape, axes)


@shape_fn("Squeeze", moves=["input"])
def squeeze_shape(c: InferenceContext) -> Shape:
    return squeezed(c, c.input("input"), c.attr("squeeze_dims") or None)


@shape_fn("Transpose", moves=["x"])
@shape_fn("ConjugateTranspose")
def transpose_shape(c: InferenceContext) -> Shape:
    x, (length,) = c.input("x"), c.with_rank(c.input("perm"), 1)
    if (perm := constant_ints(c, "perm")) is not None:
        return transposed(c, x, perm)
    rank = length if x.rank is None else c.merge(x.rank, length, "the rank of x and the length of perm")
    if x.dims is not None and len(set(x.dims)) == 1:
        return Shape(x)
    return Shape.unknown(rank if isinstance(rank, int) else None)


@shape_fn("InvertPermutation")
def invert_permutation_shape(c: InferenceContext) -> Shape:
    return c.with_rank(c.input("x"), 1)


@shape_fn("BroadcastTo", moves=["input"])
def broadcast_to_shape(c: InferenceContext) -> Shape:
    source, target = c.input("input"), c.as_shape("shape")
    if source.dims is None or target.dims is None:
        return target
    reason = f"cannot broadcast {source} to {target}"
    c.require(len(source) <= len(target), reason)
    dims = list(target)
    for axis, have in enumerate(source, len(target) - len(source)):
        c.require(any_of(equal(have, dims[axis]), equal(have, 1)), reason)
        if equal(have, 1) is False:
            dims[axis] = c.merge(dims[axis], have)
    return Shape(dims)


@shape_fn("BroadcastArgs")
def broadcast_args_shape(c: InferenceContext) -> TensorSpec:
    return _vector_of(c.broadcast(c.as_shape("s0"), c.as_shape("s1")))


@shape_fn("EnsureShape", moves=["input"])
def ensure_shape_shape(c: InferenceContext) -> Shape:
    wanted: Shape = c.attr("shape")
    if any(symbol.name for symbol in wanted.symbols):
        raise InvalidArgumentError(f"the attr shape takes no names, got {wanted}; use opreg.ensure_shape")
    wanted = wanted if wanted.rank is None else Shape(wanted.as_list())
    return c.merge(Shape(c.input("input")), wanted, "the shape and the one to ensure")


@shape_fn("Cast")
def cast_shape(c: InferenceContext) -> TensorSpec:
    source, target, spec = c.attr("SrcT"), c.attr("DstT"), c.specs[0]
    if source is not None and source.hasobject != target.hasobject:
        raise DTypeError(f"cannot cast {dtype_name(source)} to {dtype_name(target)}")
    is_symbolic = spec.value is not None and not spec.is_constant  # The kernel folds constants.
    return TensorSpec.of(spec.shape, None, cast_value(c, spec, target) if is_symbolic else None)
