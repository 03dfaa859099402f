"""Which flat values of a ragged tensor meet when some of its axes are reduced."""

from __future__ import annotations

from collections.abc import Sequence

from opreg import builtin_ops as raw
from opreg.graph import Dense
from opreg.ops.array_tools import as_int64, raw_op
from opreg.ops.math.reduction import reduce
from opreg.ops.ragged.assembly import nest
from opreg.ops.ragged.levels import AnyTensor, counts, partitions_of
from opreg.ops.ragged.partitions import Partition, Splits, Uniform, compose
from opreg.ops.ragged.shaping import expand_dims
from opreg.ops.ragged.sizes import INT64, SizeLike, pick, regroup, scalar


def overlay(partition: Partition, total: SizeLike, ids: Dense, size: SizeLike) -> tuple[Partition, Dense, SizeLike]:
    """Lays the rows with equal `ids` over each other, to make `size` rows. A row with a negative id is dropped.

    Gives their partition, the place in it of each of the `total` items, and the number of places.
    """
    merged: Partition
    if isinstance(partition, Uniform):
        merged = Uniform.of(size, partition.width, partition.dtype)
    else:
        longest = raw.UnsortedSegmentMax(partition.lengths(), ids, scalar(size))
        merged = Splits.of_lengths(raw.Maximum(longest, 0), partition.dtype)
    rows = partition.row_ids(total)
    targets = pick(ids, rows)
    found = pick(as_int64(merged.splits()), raw.Maximum(targets, 0)) + partition.columns(rows)
    return merged, raw.SelectV2(targets < 0, -1, found), merged.total()


class Groups:
    """A reduction gives one entry per group, and keeps the reduced axes of the flat values with size 1.

    Groups that are runs of neighbours have a partition, `runs`. Others have only the group of each value, `ids`.
    """

    def __init__(self, x: AnyTensor, axes: Sequence[int]) -> None:
        nested, sizes = partitions_of(x), counts(x)
        self.axes, self.total = axes, sizes[-1]
        self.inner_axes = [axis - len(nested) for axis in axes if axis > len(nested)]
        outer_axes = [axis for axis in axes if axis <= len(nested)]
        self.runs: Partition | None = None
        self._ids: Dense | None = None
        self.is_single = False  # Whether all the values are one group, with no axis of its own.
        self.is_trivial = not outer_axes
        if self.is_trivial:
            self.kept, self.size = list(nested), self.total
            return
        first = outer_axes[0]
        stop = next(axis for axis in range(first, len(sizes) + 1) if axis not in outer_axes)
        if first:
            self.kept, self.size = list(nested[: first - 1]), sizes[first - 1]
            runs: Partition = compose(nested[first - 1 : stop - 1])
        else:  # The result is the one row of a larger tensor.
            self.kept, self.size = [], 1
            runs = Uniform.of(1, sizes[stop - 1], INT64)
        if stop == len(sizes):
            self.runs, self.is_single = runs, not first
            return
        self._ids = runs.row_ids(sizes[stop - 1])
        for axis in range(stop, len(sizes)):
            if axis in outer_axes:
                self._ids = pick(self._ids, nested[axis - 1].row_ids(sizes[axis]))
            else:
                merged, self._ids, self.size = overlay(nested[axis - 1], sizes[axis], self._ids, self.size)
                self.kept.append(merged)
        if not first:
            del self.kept[0]

    @property
    def ids(self) -> Dense:
        if self._ids is None:
            assert self.runs is not None
            self._ids = self.runs.row_ids(self.total)
        return self._ids

    def reduce(self, op: str, flat: Dense) -> Dense:
        """`op` is Sum, Prod, Min, Max or Mean."""
        if self.inner_axes:
            flat = reduce(op, flat, self.inner_axes, keepdims=True)
        if self.is_trivial:
            return flat
        if self.runs is not None:
            return raw.RaggedReduce(flat, self.runs.splits(), reduction=op.lower())
        if op != "Mean":
            return raw_op(f"UnsortedSegment{op}")(flat, self.ids, scalar(self.size))
        order, runs = self.sorted()
        return raw.RaggedReduce(pick(flat, order), runs, reduction="mean")

    def spread(self, reduced: Dense) -> Dense:
        """Each group's entry, for each of its values."""
        return reduced if self.is_trivial else pick(reduced, self.ids)

    def sorted(self) -> tuple[Dense, Dense]:
        """An order of the values in which every group is a run, and the splits of those runs."""
        order = raw.ArgSort(self.ids, index_type=INT64)
        return order, raw.SegmentIdsToRowSplits(pick(self.ids, order), scalar(self.size))

    def finish(self, reduced: Dense, keepdims: bool) -> AnyTensor:
        """One entry per group, in the shape of the result."""
        if self.inner_axes:
            reduced = raw.Squeeze(reduced, squeeze_dims=self.inner_axes)
        result: AnyTensor = regroup(reduced, 1, []) if self.is_single else nest(self.kept, reduced)
        for axis in self.axes if keepdims else ():
            result = expand_dims(result, axis)
        return result
