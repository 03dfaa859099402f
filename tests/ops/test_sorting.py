"""Sorting, searching and counting, against plain Python."""

import bisect
import collections

import numpy as np
import pytest

import opreg as tf
from opreg.errors import InvalidArgumentError


def descending_order(row):
    return sorted(range(len(row)), key=lambda i: (row[i] == row[i], -row[i] if row[i] == row[i] else 0))


@pytest.mark.parametrize("length", [0, 1, 7, 100])
@pytest.mark.parametrize("dtype", ["uint8", "int8", "float16", "float64"])
def test_top_k_and_argsort_keep_ties_in_order(length, dtype):
    rng = np.random.default_rng(length)
    x = np.stack([rng.integers(0, spread, length) for spread in (1, 3, 30, 256, 256, 256)]).astype(dtype)
    if x.dtype.kind == "f":
        x[-1, ::9] = np.nan
    orders = np.array([descending_order(row) for row in x.tolist()], "int32").reshape(x.shape)
    np.testing.assert_array_equal(tf.argsort(x, direction="DESCENDING"), orders, strict=True)
    np.testing.assert_array_equal(tf.sort(x, direction="DESCENDING"), np.take_along_axis(x, orders, 1), strict=True)
    for k in {0, min(1, length), length // 8, length // 3, length}:
        values, indices = tf.math.top_k(x, k)
        np.testing.assert_array_equal(indices, orders[:, :k], strict=True)
        np.testing.assert_array_equal(values, np.take_along_axis(x, indices, 1), strict=True)


@pytest.mark.parametrize(("side", "search"), [("left", bisect.bisect_left), ("right", bisect.bisect_right)])
def test_searchsorted(side, search):
    rows, values = [[1, 3, 3, 9], [0, 0, 0, 0]], [[3, 0, 10], [0, -1, 1]]
    expected = [[search(row, value) for value in wanted] for row, wanted in zip(rows, values, strict=True)]
    assert tf.searchsorted(rows, values, side).tolist() == expected
    assert tf.searchsorted(rows[0], values[0], side).tolist() == expected[0]
    assert tf.searchsorted(np.zeros((1, 0)), [[1.0]], side).tolist() == [[0]]


def test_unique_keeps_the_order_of_first_occurrence():
    x = np.random.default_rng(0).integers(0, 20, 60)
    y, idx, count = tf.unique_with_counts(x)
    assert list(zip(y.tolist(), count.tolist(), strict=True)) == list(collections.Counter(x.tolist()).items())
    assert y[idx].tolist() == x.tolist()
    assert tf.unique([np.nan, 0.0, -0.0, np.nan]).idx.tolist() == [0, 1, 1, 2]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [2, 1, 0, 3]),
        ({"minlength": 5}, [2, 1, 0, 3, 0]),
        ({"maxlength": 2}, [2, 1]),
        ({"minlength": 9, "maxlength": 2}, [2, 1]),
        ({"binary_output": True}, [1, 1, 0, 1]),
        ({"axis": -1}, [[1, 0, 0, 2], [1, 1, 0, 1]]),
        ({"axis": -1, "weights": [[1, 2, 3], [4, 5, 6]], "maxlength": 3}, [[1, 0, 0], [6, 4, 0]]),
    ],
)
def test_bincount(options, expected):
    arr = np.array([[0, 3, 3], [1, 3, 0]])
    assert tf.math.bincount(arr, **options).tolist() == expected
    assert tf.function(lambda x: tf.math.bincount(x, **options))(arr).tolist() == expected


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tf.math.bincount([1, -2]), r"\[1\] = -2"),
        (lambda: tf.math.bincount([1, 2], weights=[1.0]), "must be"),
        (lambda: tf.sort([1], direction="down"), "'ASCENDING', 'DESCENDING'"),
        (lambda: tf.searchsorted([[1]], [1]), "leading dims"),
        (lambda: tf.dynamic_stitch([[-1]], [[1]]), r"indices\[0\]\[0\] = -1"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InvalidArgumentError, match=message):
        call()


def test_stitch_undoes_partition():
    x, labels = np.arange(10).reshape(5, 2), [2, 0, 2, 0, 0]
    parts = tf.dynamic_partition(x, labels, 3)
    assert [part[:, 0].tolist() for part in parts] == [[2, 6, 8], [], [0, 4]]
    assert tf.dynamic_stitch(tf.dynamic_partition(tf.range(5), labels, 3), parts).tolist() == x.tolist()
    assert tf.dynamic_stitch([[2, 0], 2], [[b"a", b"b"], b"c"]).tolist() == [b"b", b"", b"c"]
