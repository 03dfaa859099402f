"""`Tensor.set_shape`: shapes that the user declares, and the node that checks them in a run."""

from __future__ import annotations

from opreg.errors import ShapeError
from opreg.graph import core_ops
from opreg.graph.node import Tensor
from opreg.shapes.algebra import substitute
from opreg.shapes.atoms import DATA, make_symbol
from opreg.shapes.context import InferenceContext
from opreg.shapes.dim import Dim, DimLike, of_atom, unknown, wildcard
from opreg.shapes.shape import Shape, is_wildcard
from opreg.shapes.spec import TensorSpec


def _resolve(tensor: Tensor, shape: Shape, renames: bool) -> Shape:
    """`shape` in the graph's symbols. A new name names the tensor's dim, and replaces it if `renames` and it is `?`."""
    symbols, actual = tensor.graph.symbols, tensor.shape
    if actual.rank not in (None, shape.rank):
        raise ShapeError(f"the declared shape {shape} and the inferred shape {actual} differ in rank")
    dims: list[DimLike] = []
    for axis, dim in enumerate(shape):
        if isinstance(dim, Dim) and not dim.is_named:
            dim = wildcard()
        elif isinstance(dim, Dim):
            for name in sorted({symbol.name or "" for symbol in dim.symbols} - symbols.named.keys()):
                if dim.as_symbol is None:
                    raise ShapeError(f"the declared dim {dim} uses {name!r}, which names no size in this graph")
                own = actual[axis]
                is_unnamed = isinstance(own, Dim) and not own.is_named
                symbols.define(name, of_atom(make_symbol(name, DATA)) if renames and is_unnamed else own)
            dim = substitute(dim, symbols.named)
        dims.append(dim)
    return Shape.of(tuple(dims))


def declare_shape(tensor: Tensor, shape: Shape) -> None:
    if shape.rank is None:
        return
    node, graph = tensor.op, tensor.graph
    c = InferenceContext(node.op_def, (), {}, graph.symbols, node.name)
    try:
        merged = c.merge(_resolve(tensor, shape, renames=True), tensor.shape, "the declared and the inferred shape")
    except ShapeError as error:
        raise node.locate(error) from None
    merged = merged.map(lambda dim: unknown() if is_wildcard(dim) else dim)
    tensor.spec = TensorSpec.of(merged, tensor.dtype, tensor.spec.value)
    tensor.declared_shapes += (shape.map(lambda dim: dim if isinstance(dim, int) or dim.is_named else wildcard()),)
    node.requirements += tuple(r for r in c.requirements if all(symbol.name for symbol in r.condition.symbols))
    graph.forget_shapes_from(node)


def checked(tensor: Tensor, shape: Shape) -> Tensor:
    """`tensor` behind nodes that check it against `shape`. The tensor's graph must be the current one."""
    if tensor.shape.rank is None:
        tensor = core_ops.call(core_ops.CHECK_SHAPE, tensor, [-1] * len(shape))
    sizes = [-1 if is_wildcard(dim) else dim for dim in _resolve(tensor, shape, renames=False)]
    return core_ops.call(core_ops.CHECK_SHAPE, tensor, sizes)  # type: ignore[no-any-return]
