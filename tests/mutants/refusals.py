"""Kernels that accept bad input, or mishandle empty rows."""

import itertools

import numpy as np

import opreg
from mutants.common import SPLITS, VALUES, X32, X, by_row, custom, gradient, kernel, rival, row_ids
from mutants.values import INTEGERS, divisor

PICKS = {"params": X32, "indices": np.array([2, 0]), "axis": 0}
RAGGED, ROW_WISE = {"v": VALUES, "splits": SPLITS}, "[t],[b+1] -> [b]"
LENGTHS = {"v": VALUES, "lengths": np.diff(SPLITS)}


def in_range(indices, size):
    if ((indices < 0) | (indices >= size)).any():
        raise IndexError("an index is out of range")
    return indices


def take(params, indices, axis):
    return np.take(params, in_range(indices, params.shape[int(axis)]), int(axis))


def take_off_by_one(params, indices, axis):
    return np.take(params, in_range(indices, params.shape[int(axis)] + 1), int(axis), mode="clip")


def cross_entropy(check):
    def run(features, labels):
        picked = np.arange(features.shape[-1]) == check(labels, features.shape[-1])[..., None]
        logs = features - features.max(-1, keepdims=True, initial=-np.inf)
        logs = logs - np.log(np.exp(logs).sum(-1, keepdims=True))
        return -np.where(picked, logs, 0).sum(-1), np.exp(logs) - picked

    return run


def positive(x):
    if not (x > 0).all():
        raise ValueError("x must be positive")
    return x


def finite(x):
    if not np.isfinite(x).all():
        raise opreg.errors.InvalidArgumentError("x must be finite")
    return x


def valid(v, splits):
    opreg.RaggedTensor.from_row_splits(v, splits)
    return splits


def row_sum(v, splits):
    return by_row(np.sum, v, splits)


def ids_of(v, splits):
    return np.repeat(np.arange(len(splits) - 1), np.diff(valid(v, splits)))


def sum_by_ids(v, splits):
    return np.bincount(ids_of(v, splits), v, len(splits) - 1).astype(v.dtype)


def sum_by_reduceat(v, splits):
    starts = valid(v, splits)[:-1]
    return np.add.reduceat(np.append(v, v.dtype.type(0)), starts) if len(starts) else v[:0]


def sum_by_marks(v, splits):
    marks = np.zeros(len(v) + 1, int)
    marks[valid(v, splits)[1:-1]] = 1
    return np.bincount(np.cumsum(marks)[:-1], v, len(splits) - 1).astype(v.dtype)


def splits_of(lengths):
    return np.append(0, np.cumsum(lengths))


def marked_ids(g, v, splits):
    starts = splits[1:-1, None]
    marks = opreg.tensor_scatter_nd_update(
        opreg.zeros([opreg.size(v) + 1], "int64"), starts, opreg.ones_like(splits[1:-1])
    )
    return opreg.gather(g, opreg.cumsum(marks)[:-1]), None


def spread(g, v, splits):
    return opreg.gather(g, row_ids(splits)), None


MUTANTS = {
    "gather wraps": kernel("GatherV2", PICKS, lambda x, i, axis: np.take(x, i, int(axis), mode="wrap"), take),
    "gather clamps": kernel("GatherV2", PICKS, lambda x, i, axis: np.take(x, i, int(axis), mode="clip"), take),
    "gather lets negative indices through": kernel("GatherV2", PICKS, lambda x, i, axis: np.take(x, i, axis), take),
    "gather's bound is off by one": kernel("GatherV2", PICKS, take_off_by_one, take),
    "cross-entropy ignores a bad label": kernel(
        "SparseSoftmaxCrossEntropyWithLogits",
        {"features": X, "labels": np.array([3, 0, 1])},
        cross_entropy(lambda labels, _: labels),
        cross_entropy(in_range),
    ),
    "integer remainder by zero": kernel("FloorMod", INTEGERS, np.remainder, lambda x, y: x % divisor(y)),
    "a lookup that its decomposition refuses": custom(
        "[n,d],[k] -> [k,d]",
        {"x": X, "rows": np.array([2, 0])},
        lambda x, rows: x[rows],
        lambda x, rows: x[in_range(rows, len(x))],
        decomposition=opreg.gather,
    ),
    "skips the check of a domain": rival(
        "[n] -> [n]", lambda x: np.log(positive(x)), {"x": VALUES}, np.log, lambda x: -np.log(1 / positive(x))
    ),
    "skips the check for infinities": rival(
        "[n] -> [n]", lambda x: 2 * finite(x), {"x": VALUES}, lambda x: x + x, lambda x: x + finite(x)
    ),
    "trusts its row splits": rival(
        ROW_WISE,
        row_sum,
        RAGGED,
        lambda v, s: np.array([v[a:b].sum() for a, b in itertools.pairwise(s)], v.dtype),
        sum_by_ids,
    ),
    "reduceat, against a loop": rival(ROW_WISE, row_sum, RAGGED, sum_by_reduceat, sum_by_ids),
    "reduceat, against its gradient": custom(ROW_WISE, RAGGED, sum_by_reduceat, row_sum, gradient=spread),
    "reduceat with nothing to compare with": custom(ROW_WISE, RAGGED, sum_by_reduceat, row_sum),
    "reduceat on row lengths": rival(
        "[t],[b] -> [b]",
        lambda v, lengths: row_sum(v, splits_of(lengths)),
        LENGTHS,
        lambda v, lengths: sum_by_reduceat(v, splits_of(lengths)),
        lambda v, lengths: sum_by_ids(v, splits_of(lengths)),
    ),
    "loses trailing empty rows": rival(
        ROW_WISE, row_sum, RAGGED, lambda v, s: np.bincount(ids_of(v, s), v).astype(v.dtype), sum_by_ids
    ),
    "row ids from marks that coincide": rival(ROW_WISE, row_sum, RAGGED, sum_by_marks, sum_by_ids),
    "a gradient by marks that coincide": gradient(ROW_WISE, row_sum, RAGGED, marked_ids, spread),
}
