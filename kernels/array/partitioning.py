"""Dealing slices out to several tensors, and merging them again."""

from __future__ import annotations

import numpy as np

from opreg.kernels.common import check_in_range, reference, zeros
from opreg.schema.arrays import Array


def _rows(data: Array, labels: Array) -> Array:
    return data.reshape(labels.size, *data.shape[labels.ndim :])


@reference("DynamicPartition")
def dynamic_partition(data: Array, partitions: Array, *, num_partitions: int) -> list[Array]:
    check_in_range("partitions", partitions, num_partitions)
    labels = partitions.ravel()
    ends = np.bincount(labels, minlength=num_partitions).cumsum()
    return np.split(_rows(data, partitions)[labels.argsort(kind="stable")], ends[:-1])


@reference("DynamicStitch")
def dynamic_stitch(indices: list[Array], data: list[Array]) -> Array:
    count = max(int(rows.max(initial=-1)) for rows in indices) + 1
    for position, rows in enumerate(indices):
        check_in_range(f"indices[{position}]", rows, count)
    targets, slices = np.concatenate(indices, axis=None), np.concatenate(list(map(_rows, data, indices)))
    # NumPy does not promise which of several writes to a row wins.
    last_write = np.full(count, -1)
    np.maximum.at(last_write, targets, np.arange(len(targets)))
    merged: Array = slices[last_write]
    merged[last_write < 0] = zeros((), slices.dtype)
    return merged
