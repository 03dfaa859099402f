"""Matrix products. Each starts a stage, whose later ops run on each tile of it."""

from __future__ import annotations

import math

import attrs

from opreg.graph import Node, Tensor
from opreg.kernels.native.fusion.rules import fuses, require_filled, require_floats
from opreg.kernels.native.fusion.schedule import FLOAT, Place, Schedule, Unfusable, dims_of
from opreg.kernels.native.fusion.stages import Product, Value
from opreg.kernels.native.fusion.views import (
    Access,
    Axes,
    Dims,
    View,
    count_of,
    is_one,
    is_zero,
    same_dims,
    single_stride,
    times,
)
from opreg.kernels.native.fusion.weights import as_array, in_panels, prepared
from opreg.shapes import DimLike
from opreg.shapes.dim import is_same
from opreg.shapes.einsum import spell_out

_LONGEST_KEPT_ROW = 8192


@attrs.frozen
class Operand:
    """A view with its axes in three stretches: the batch, then rows and depth on the left, or depth and columns."""

    view: View
    batch_rank: int
    middle_rank: int

    def part(self, index: int) -> Axes:
        ends = (0, self.batch_rank, self.batch_rank + self.middle_rank, len(self.view.dims))
        return self.view.axes[ends[index] : ends[index + 1]]

    def count(self, index: int) -> DimLike:
        return count_of([dim for dim, _ in self.part(index)])


def right_side(schedule: Schedule, right: Operand) -> Product:
    """A product that lacks only its left side."""
    view, depth, columns = right.view, right.count(1), right.count(2)
    if (array := as_array(view)) is not None and 0 not in [
        s for s, d in zip(array.strides, array.shape, strict=True) if d > 1
    ]:
        inner = array.shape[right.batch_rank : right.batch_rank + right.middle_rank]
        panels = prepared(schedule, in_panels, array.reshape(int(right.count(0)), *inner, int(columns)))
        assert panels.array is not None
        return Product(
            None, 0, (), (), Access(panels, 0, 1, ()), ((right.count(0), panels.array.strides[0]),), "panels"
        )
    stride, step = single_stride(right.part(1)), single_stride(right.part(2))
    if stride is None or step is None:
        return right_side(schedule, attrs.evolve(right, view=schedule.copy_view(view)))
    schedule.ready_at(view.buffer)
    return Product(None, 0, (), (), Access(view.buffer, view.offset, step, ((depth, stride),)), right.part(0))


def start_product(schedule: Schedule, node: Node, left: Operand, product: Product, columns: DimLike) -> Value:
    view = left.view
    access = Access(view.buffer, view.offset, 1, left.part(1))
    schedule.ready_at(view.buffer)
    stage = schedule.new_stage(times(left.count(0), left.count(1)), columns)
    stage.product = attrs.evolve(product, left=access, rows=left.count(1), left_batch=left.part(0), depth=left.part(2))
    schedule.read(stage, view.buffer, product.right.buffer)
    stage.nodes.append(node)
    return stage.add("product")


def _chain(schedule: Schedule, node: Node, kept: Value, product: Product, dims: Dims) -> Value | None:
    """The product of what a batch of products has just given, as attention's weights, without storing that."""
    first, (*batch, rows, depth) = kept.stage, dims
    if first.product is None or not first.product.is_batched or first.is_chained or kept.is_per_row:
        return None
    if (
        not first.is_open
        or product.format != "strided"
        or not same_dims([first.product.rows, first.width], [rows, depth])
    ):
        return None
    if (schedule.graph.estimate(depth) or math.inf) > _LONGEST_KEPT_ROW or not is_same(
        first.rows, count_of([*batch, rows])
    ):
        return None
    stage = schedule.new_stage(first.rows, dims_of(node.flat_outputs[0])[-1])
    batch_axes = ((count_of(batch), 0),)
    stage.product = attrs.evolve(product, rows=rows, left_batch=batch_axes, depth=((depth, 1),))
    first.add("keep", (kept,))
    schedule.put_before(first, stage)
    schedule.read(stage, product.right.buffer)
    stage.nodes.append(node)
    return stage.add("product")


def _matrices(schedule: Schedule, x: Tensor, is_transposed: bool, batch: Dims) -> View:
    view = schedule.view(x)
    if is_transposed:
        view = view.with_axes([*view.axes[:-2], view.axes[-1], view.axes[-2]])
    stretched = view.broadcast((*batch, *view.dims[-2:]))
    if stretched is None:
        raise Unfusable("only a run will tell how its batches broadcast")
    return stretched


@fuses("MatMul BatchMatMulV2")
def matmul(schedule: Schedule, node: Node) -> Place:
    a, b = node.inputs
    require_floats(a)
    require_filled(schedule, *dims_of(a), *dims_of(b))
    flips = ("transpose_a", "transpose_b") if node.type == "MatMul" else ("adj_x", "adj_y")
    batch = dims_of(node.flat_outputs[0])[:-2]
    right = _matrices(schedule, b, node.attr(flips[1]), batch)
    # The last of the batch that share one right matrix are only more rows of the left.
    rank = len(batch)
    while rank and (is_zero(right.strides[rank - 1]) or is_one(right.dims[rank - 1])):
        rank -= 1
    right = right.with_axes([*right.axes[:rank], *right.axes[-2:]])
    depth = dims_of(a)[-2 if node.attr(flips[0]) else -1]
    # The two depths are equal by the time that it runs.
    product = right_side(schedule, Operand(right, rank, 1))
    kept = schedule.place(a)
    if isinstance(kept, Value) and not node.attr(flips[0]) and same_dims(dims_of(a)[:-2], batch):
        dims = (*batch[:rank], count_of(dims_of(a)[rank:-1]), depth)
        if (chained := _chain(schedule, node, kept, product, dims)) is not None:
            return chained
    left = _matrices(schedule, a, node.attr(flips[0]), batch)
    return start_product(schedule, node, Operand(left, rank, len(batch) - rank + 1), product, right.dims[-1])


@fuses("Einsum")
def einsum(schedule: Schedule, node: Node) -> Place:
    operands = node.flat_inputs
    require_floats(*operands)
    if len(operands) != 2:
        raise Unfusable("it is not a product of two operands")
    (a, b), output = spell_out(node.attr("equation"), [len(dims_of(x)) for x in operands])
    sizes = dict(zip(output, dims_of(node.flat_outputs[0]), strict=True))
    for labels, x in zip((a, b), operands, strict=True):
        require_filled(schedule, *dims_of(x))
        if len(set(labels)) < len(labels) or not set(labels) <= set(output) | (set(a) & set(b)):
            raise Unfusable("it takes a diagonal, or sums one operand alone")
        if not all(is_same(sizes.setdefault(label, dim), dim) for label, dim in zip(labels, dims_of(x), strict=True)):
            raise Unfusable("its operands broadcast")
    own = [label for label in output if (label in a) != (label in b)]
    if own and own[-1] in a:
        a, b, operands = b, a, operands[::-1]
    batch = [label for label in output if label not in own]
    rows, columns = [label for label in own if label in a], [label for label in own if label in b]
    depth = [label for label in a if label not in output]
    left = schedule.view(operands[0]).transposed([a.index(label) for label in batch + rows + depth])
    right = schedule.view(operands[1]).transposed([b.index(label) for label in batch + depth + columns])
    product = right_side(schedule, Operand(right, len(batch), len(depth)))
    width = count_of([sizes[label] for label in columns])
    value = start_product(schedule, node, Operand(left, len(batch), len(rows)), product, width)
    order = batch + rows + columns
    if order == list(output):
        return value
    return _stored(schedule, value, tuple([sizes[label] for label in order])).transposed(
        [order.index(x) for x in output]
    )


def _stored(schedule: Schedule, value: Value, dims: Dims) -> View:
    target = View.fresh(FLOAT, dims)
    is_stored = schedule.store(value, target)
    assert is_stored
    return target
