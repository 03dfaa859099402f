"""Which flat values of a ragged tensor meet when some of its axes are reduced."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from opreg import builtin_ops as raw
from opreg.ops.array_tools import as_int64
from opreg.ops.math.reduction import reduce
from opreg.ops.ragged import partitions
from opreg.ops.ragged.levels import counts, nest, partitions_of
from opreg.ops.ragged.partitions import Partition
from opreg.ops.ragged.shaping import expand_dims
from opreg.ops.ragged.sizes import INT64, pick, regroup, scalar


def overlay(partition: Partition, total: Any, ids: Any, size: Any) -> tuple[Partition, Any, Any]:
    """Lays the rows with equal `ids` over each other, to make `size` rows. A row with a negative id is dropped.

    Gives their partition, the place in it of each of the `total` items, and the number of places.
    """
    if partitions.is_uniform(partition):
        merged = partitions.uniform(size, partitions.width(partition), partition.dtype)
    else:
        longest = raw.UnsortedSegmentMax(partitions.lengths(partition), ids, scalar(size))
        merged = partitions.from_lengths(raw.Maximum(longest, 0), partition.dtype)
    rows = partitions.row_ids(partition, total)
    targets = pick(ids, rows)
    found = pick(as_int64(partitions.splits(merged)), raw.Maximum(targets, 0)) + partitions.columns(partition, rows)
    return merged, raw.SelectV2(targets < 0, -1, found), partitions.total(merged)


class Groups:
    """A reduction gives one entry per group, and keeps the reduced axes of the flat values with size 1.

    Groups that are runs of neighbours have a partition, `runs`. Others have only the group of each value, `ids`.
    """

    def __init__(self, x: Any, axes: Sequence[int]) -> None:
        nested, sizes = partitions_of(x), counts(x)
        self.axes, self.total = axes, sizes[-1]
        self.inner_axes = [axis - len(nested) for axis in axes if axis > len(nested)]
        outer_axes = [axis for axis in axes if axis <= len(nested)]
        self.runs: Any = None
        self._ids: Any = None
        self.is_single = False  # Whether all the values are one group, with no axis of its own.
        self.is_trivial = not outer_axes
        if self.is_trivial:
            self.kept, self.size = list(nested), self.total
            return
        first = outer_axes[0]
        stop = next(axis for axis in range(first, len(sizes) + 1) if axis not in outer_axes)
        if first:
            self.kept, self.size = list(nested[: first - 1]), sizes[first - 1]
            runs = partitions.compose(nested[first - 1 : stop - 1])
        else:  # The result is the one row of a larger tensor.
            self.kept, self.size = [], 1
            runs = partitions.uniform(1, sizes[stop - 1], INT64)
        if stop == len(sizes):
            self.runs, self.is_single = runs, not first
            return
        self._ids = partitions.row_ids(runs, sizes[stop - 1])
        for axis in range(stop, len(sizes)):
            if axis in outer_axes:
                self._ids = pick(self._ids, partitions.row_ids(nested[axis - 1], sizes[axis]))
            else:
                merged, self._ids, self.size = overlay(nested[axis - 1], sizes[axis], self._ids, self.size)
                self.kept.append(merged)
        if not first:
            del self.kept[0]

    @property
    def ids(self) -> Any:
        if self._ids is None:
            self._ids = partitions.row_ids(self.runs, self.total)
        return self._ids

    def reduce(self, op: str, flat: Any) -> Any:
        """`op` is Sum, Prod, Min, Max or Mean."""
        if self.inner_axes:
            flat = reduce(op, flat, self.inner_axes, keepdims=True)
        if self.is_trivial:
            return flat
        if self.runs is not None:
            return raw.RaggedReduce(flat, partitions.splits(self.runs), reduction=op.lower())
        if op != "Mean":
            return getattr(raw, f"UnsortedSegment{op}")(flat, self.ids, scalar(self.size))
        order, runs = self.sorted()
        return raw.RaggedReduce(pick(flat, order), runs, reduction="mean")

    def spread(self, reduced: Any) -> Any:
        """Each group's entry, for each of its values."""
        return reduced if self.is_trivial else pick(reduced, self.ids)

    def sorted(self) -> tuple[Any, Any]:
        """An order of the values in which every group is a run, and the splits of those runs."""
        order = raw.ArgSort(self.ids, index_type=INT64)
        return order, raw.SegmentIdsToRowSplits(pick(self.ids, order), scalar(self.size))

    def finish(self, reduced: Any, keepdims: bool) -> Any:
        """One entry per group, in the shape of the result."""
        if self.inner_axes:
            reduced = raw.Squeeze(reduced, squeeze_dims=self.inner_axes)
        result = regroup(reduced, 1, []) if self.is_single else nest(self.kept, reduced)
        for axis in self.axes if keepdims else ():
            result = expand_dims(result, axis)
        return result
