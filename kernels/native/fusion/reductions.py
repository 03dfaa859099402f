"""Sums and maxima along rows, down columns and into segments, taken from a stage's registers."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Sequence

from opreg.graph import Node, Tensor
from opreg.kernels.native.fusion.movement import rows_of_indices
from opreg.kernels.native.fusion.rules import fuses, numbers_in, require_filled, require_floats
from opreg.kernels.native.fusion.schedule import FLOAT, Gathered, Place, Schedule, Unfusable, dims_of
from opreg.kernels.native.fusion.stages import Lookup, Value
from opreg.kernels.native.fusion.views import Access, Buffer, View, count_of, is_one, same_dims
from opreg.shapes import DimLike
from opreg.shapes.dim import is_same

_LONGEST_ROW = 1 << 16  # A stage holds whole rows in its registers, which should stay in the cache.


def _in_rows(schedule: Schedule, node: Node, x: Tensor, split: int) -> Value:
    """`x` in a stage whose tiles can be whole rows."""
    if (schedule.graph.estimate(count_of(dims_of(x)[split:])) or 0) > _LONGEST_ROW:
        raise Unfusable("its rows are too long for the cache")
    (value,) = schedule.values([x], dims_of(x), split)
    stage = value.stage
    # One large product is shared out by columns too, but each of a batch can go to one thread whole.
    if stage.product is not None and not stage.is_chained and not stage.product.is_batched:
        schedule.detach_product(stage)
    stage.nodes.append(node)
    return value


def _for_sums(schedule: Schedule, x: Tensor, split: int | None, group: DimLike | None, *needs: Buffer) -> Value:
    """`x` in a stage that can add it up across rows: in groups of `group` rows, or into segments if it `needs` ids."""
    (value,) = schedule.values([x], dims_of(x), split, needs)
    stage = value.stage
    has_other_groups = group is not None and stage.group is not None and not is_same(stage.group, group)
    if stage.is_chained or stage.has_scatter or has_other_groups or (needs and stage.has_sums):
        schedule.places[x] = schedule.view(x)
        (value,) = schedule.values([x], dims_of(x), split, needs)
    elif stage.product is not None:
        schedule.detach_product(stage)
    return value


def _add_sink(
    schedule: Schedule,
    node: Node,
    value: Value,
    code: str,
    rows: DimLike,
    number: DimLike,
    *ids: Access,
    lookup: Lookup | None = None,
) -> View:
    result = View.fresh(FLOAT, dims_of(node.flat_outputs[0]))
    width = 1 if code == "total" or value.is_per_row else value.stage.width
    target = Access(result.buffer, 0, 1, ((rows, width),))
    value.stage.add(code, (value,), value.is_per_row, (target, *ids), number, lookup)
    value.stage.nodes.append(node)
    schedule.will_write(value.stage, result.buffer)
    return result


def _reduced_axes(schedule: Schedule, node: Node) -> Collection[int]:
    dims = dims_of(node.inputs[0])
    if node.type == "BiasAddGrad":
        return {
            axis for axis in range(len(dims)) if axis != (len(dims) - 1 if node.attr("data_format") == "NHWC" else 1)
        }
    if node.type != "SumToShape":
        return {axis % len(dims) for axis in numbers_in(schedule, node.inputs[1])}
    kept = dims_of(node.flat_outputs[0])
    kept = (1,) * (len(dims) - len(kept)) + kept
    if not all(is_one(own) or is_same(own, dim) for own, dim in zip(kept, dims, strict=True)):
        raise Unfusable("only a run will tell which axes it sums")
    return {axis for axis, own in enumerate(kept) if is_one(own)}


def _blocks(dims: Sequence[DimLike], reduced: Collection[int]) -> tuple[str, list[int]]:
    """Which stretches of axes are reduced (R) and kept (K), and the first axis of each."""
    axes = [axis for axis, dim in enumerate(dims) if not is_one(dim)]
    blocks = [(is_reduced, next(group)) for is_reduced, group in itertools.groupby(axes, lambda axis: axis in reduced)]
    return "".join("R" if is_reduced else "K" for is_reduced, _ in blocks), [first for _, first in blocks]


def _extreme(node: Node, value: Value) -> Value:
    return value.fold("row_max") if node.type == "Max" else -(-value).fold("row_max")


@fuses("Sum Mean Max Min SumToShape BiasAddGrad")
def reduction(schedule: Schedule, node: Node) -> Place:
    x, dims = node.inputs[0], dims_of(node.inputs[0])
    require_floats(x)
    require_filled(schedule, *dims)
    reduced = _reduced_axes(schedule, node)
    pattern, starts = _blocks(dims, reduced)
    count = count_of([dims[axis] for axis in sorted(reduced)])
    is_sum, divisor = node.type not in ("Max", "Min"), count if node.type == "Mean" else 1
    if pattern == "R" and not is_sum and not is_one(count_of(dims[:-1])) and not is_one(dims[-1]):
        extremes = View.fresh(FLOAT, (count_of(dims[:-1]),))
        schedule.store(_extreme(node, _in_rows(schedule, node, x, len(dims) - 1)), extremes)
        value = schedule.load(extremes)
        value.stage.nodes.append(node)
        return _extreme(node, value)
    is_one_row = pattern == "R" and 0 < starts[0] == len(dims) - 1 and schedule.graph.holds(count <= _LONGEST_ROW)
    if pattern == "KR" or is_one_row or (pattern == "R" and not is_sum):
        value = _in_rows(schedule, node, x, starts[-1])
        if not is_sum:
            return _extreme(node, value)
        total = value.fold("row_sum")
        return total if is_one(divisor) else total / value.stage.add("size", (), is_per_row=True, number=divisor)
    if pattern == "R":
        value = _for_sums(schedule, x, None, None)
        value.stage.has_sums = True
        return _add_sink(schedule, node, value, "total", 1, divisor)
    if pattern not in ("RK", "KRK") or not is_sum:
        raise Unfusable("it reduces neither the last axes, nor sums one stretch of others")
    value = _for_sums(schedule, x, starts[-1], count)
    value.stage.has_sums, value.stage.group = True, count
    groups = count_of(dims[: starts[-2]])
    return _add_sink(schedule, node, value, "column_sum", groups, divisor)


@fuses("Softmax LogSoftmax")
def softmax(schedule: Schedule, node: Node) -> Place:
    (x,) = node.inputs
    require_floats(x)
    require_filled(schedule, *dims_of(x))
    if is_one(dims_of(x)[-1]):
        raise Unfusable("its rows have one element")
    logits = _in_rows(schedule, node, x, x.ndim - 1)
    shifted = logits - logits.fold("row_max").spread()
    weights = shifted("exp")
    if node.type == "Softmax":
        return weights * (1 / weights.fold("row_sum")).spread()
    # The peak's own 1 is left out of the sum, which keeps the digits of a probability near 1.
    is_peak = shifted("equal", 0)
    others = (weights - is_peak).fold("row_sum") + (is_peak.fold("row_sum") - 1)
    return shifted - others("log1p").spread()


@fuses("UnsortedSegmentSum GatherV2Gradient")
def segment_sum(schedule: Schedule, node: Node) -> Place:
    if node.type == "UnsortedSegmentSum":
        (data, ids, _), name = node.inputs, "segment_ids"
    else:
        (_, ids, axis, data), name = node.inputs, "indices"
        if node.attr("batch_dims") or numbers_in(schedule, axis)[0] % len(dims_of(node.flat_outputs[0])):
            raise Unfusable("it does not add to rows")
    require_floats(data)
    dims, result = dims_of(data), dims_of(node.flat_outputs[0])
    if not isinstance(schedule.place(data), Value | Gathered):
        raise Unfusable("it follows no fused op")
    if not same_dims(dims, (*dims_of(ids), *result[1:])):
        raise Unfusable("only a run will tell that there is an id for each row")
    require_filled(schedule, *result)
    view = rows_of_indices(schedule, ids)
    value = _for_sums(schedule, data, ids.ndim, None, view.buffer)
    value.stage.has_scatter = True
    rows = Access(view.buffer, view.offset, 1, view.axes)
    drops_negatives = int(node.type == "UnsortedSegmentSum")
    return _add_sink(
        schedule, node, value, "scatter", result[0], drops_negatives, rows, lookup=Lookup(node, name, view.dims)
    )
