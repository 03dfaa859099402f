"""A plan adds the gradient of each slice to the running sum in place."""

import numpy as np
import pytest

import opreg

X = np.random.default_rng(0).standard_normal((4, 4, 3))
READS = {
    "x[t]": (lambda x, t: x[t], "TensorStridedSliceAdd"),
    "x[:, t]": (lambda x, t: x[:, t], "TensorStridedSliceAdd"),
    "overlapping windows": (lambda x, t: x[t:, ::-2, None], "TensorStridedSliceAdd"),
    "all of it, reversed": (lambda x, t: x[::-1], "TensorStridedSliceAdd"),
    "slice": (lambda x, t: opreg.slice(x, [0, t, 1], [-1, 1, 2]), "TensorStridedSliceAdd"),
    "one index": (lambda x, t: opreg.gather(x, t, axis=1), "TensorGatherAdd"),
    "a permutation": (lambda x, t: opreg.gather(x, np.roll(np.arange(4), t), axis=1), "TensorGatherAdd"),
    "repeats": (lambda x, t: opreg.gather(x, [[t, 0], [t, t]], axis=-2), "TensorGatherAdd"),
    "batches": (lambda x, t: opreg.gather(x, [[t, 1]] * 4, batch_dims=1), "TensorGatherAdd"),
    "no indices": (lambda x, t: opreg.gather(x, np.zeros((4, 0), int), batch_dims=1), "TensorGatherAdd"),
    "BatchGather": (lambda x, t: opreg.raw_ops.BatchGather(x, [t, 3]), "TensorGatherAdd"),
    "a tuple": (lambda x, t: opreg.gather_nd(x, [t, 1]), "TensorScatterAdd"),
    "repeated tuples": (lambda x, t: opreg.gather_nd(x, [[t, 1, 2], [0, 1, 2]]), "TensorScatterAdd"),
}


@pytest.mark.parametrize("name", READS)
def test_the_gradient_of_a_loop(name):
    read, op = READS[name]
    gradient = opreg.function(opreg.grad(lambda x: sum(opreg.reduce_sum(read(x, t) ** 2) * (t + 1) for t in range(4))))
    numbers = np.arange(X.size).reshape(X.shape)
    weights = sum(np.bincount(read(numbers, t).ravel(), minlength=X.size) * (t + 1) for t in range(4))
    for _ in range(2):  # A second run would show a constant or a feed that the first overwrote.
        np.testing.assert_allclose(gradient(X), 2 * X * weights.reshape(X.shape))
    plan = str(opreg.explain(gradient, X))
    assert (plan.count(f"= {op}("), plan.count("= AddN(")) == (3, 0)
    assert sum(f"= {op}(" in line and "in place" in line for line in plan.splitlines()) >= 2


def test_a_pair_becomes_addv2_but_never_broadcasts():
    add = opreg.function(lambda x, y: opreg.add_n([x, y]))
    assert add(np.ones(2), np.ones(2)).tolist() == [2, 2]
    assert "= AddN(" not in opreg.explain(add, np.ones(2), np.ones(2))
    with pytest.raises(opreg.errors.ShapeError):
        add(np.ones(2), np.ones(1))


def test_an_index_is_still_checked_and_a_feed_never_written():
    def total(x, indices):
        return opreg.add_n([x, opreg.raw_ops.GatherV2Gradient(opreg.shape(x, "int64"), indices, 0, [1.0], T="float64")])

    x = np.zeros(3)
    assert (opreg.function(total)(x, np.array([2])).tolist(), x.tolist()) == ([0, 0, 1], [0, 0, 0])
    with pytest.raises(opreg.errors.OutOfRangeError, match=r"indices\[0\] = -1"):
        opreg.function(total)(x, np.array([-1]))
