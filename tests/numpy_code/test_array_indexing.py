"""Keys that hold arrays and masks, against NumPy."""

import random

import numpy as np
import pytest

import opreg
from opreg.errors import OpError


def random_key(rng, shape):
    def entry(axis):
        size = shape[axis] if axis < len(shape) else 2
        draw = np.random.default_rng(rng.getrandbits(32))
        return rng.choice(
            [
                slice(None), slice(rng.randint(-2, 2), None, rng.choice([1, -1, 2])), rng.randint(-2, 1), None, ...,
                draw.integers(-size, size, 2), draw.integers(-size, size, (3, 1), "int32"), [0, -1], [-1], [],
                draw.random(size) < 0.6, draw.random(shape[axis : axis + 2]) < 0.5, True,
            ]
        )  # fmt: skip

    return tuple(entry(axis) for axis in range(rng.randint(1, len(shape) + 1)))


@pytest.mark.parametrize("is_fed", [False, True], ids=["constant", "fed"])
def test_random_keys(is_fed):
    rng, compared = random.Random(is_fed), 0
    for _ in range(200):
        shape = [rng.randint(2, 3) for _ in range(rng.randint(1, 4))]
        data, key = np.arange(np.prod(shape)).reshape(shape), random_key(rng, shape)
        if is_fed:
            pick = opreg.function(lambda x, *arrays, key=key: x[_with(key, iter(arrays))])  # Keys are not hashable.
            arrays = [item for item in key if isinstance(item, np.ndarray)]
        else:
            pick, arrays = opreg.function(lambda x, key=key: x[key], [opreg.TensorSpec(shape, "int64")]), []
        try:
            expected = data[key]
        except IndexError:
            with pytest.raises(OpError):
                pick(data, *arrays)
            continue
        np.testing.assert_array_equal(pick(data, *arrays), expected, strict=True, err_msg=f"{shape} {key}")
        compared += 1
    assert compared > 100


def _with(key, tensors):
    return tuple(next(tensors) if isinstance(item, np.ndarray) else item for item in key)


@pytest.mark.parametrize(
    ("text", "shape"),
    [("x[ids]", "[k,n,8]"), ("x[:, ids]", "[b,k,8]"), ("x[ids, :, ids]", "[k,n]"), ("x[0, :, ids]", "[k,n]"),
     ("x[..., ids[:, None], [0, 1]]", "[b,k,2]")],
)  # fmt: skip
def test_names_survive(text, shape):
    with opreg.Graph():
        tensors = {"x": opreg.placeholder("float32", "[b,n,8]"), "ids": opreg.placeholder("int32", "[k]")}
        assert str(eval(text, tensors).shape) == shape


def test_rows_of_a_table_have_a_sparse_gradient():
    gradient = opreg.grad(lambda table, ids: table[ids].sum())(np.ones((5, 1)), np.array([-1, 4, 0]))
    assert isinstance(gradient, opreg.IndexedSlices)
    assert np.asarray(gradient).ravel().tolist() == [1, 0, 0, 0, 2]


@pytest.mark.parametrize("index", [3, -4])
def test_an_index_out_of_range_is_an_error(index):
    for pick in (lambda x, ids: x[ids], lambda x, ids: x[ids, ids * 0], lambda x, ids: x[[index]]):
        with pytest.raises(IndexError, match=str(index)):
            opreg.function(pick)(np.ones((3, 2)), np.array([index]))


def test_rows_of_a_tensor_of_unknown_rank():
    with opreg.Graph() as graph:
        x = opreg.placeholder("int64")
        picked = [x[[-1, 0]], x[[False, True]]]
    assert [y.tolist() for y in graph.run(picked, {x: [[1], [2]]})] == [[[2], [1]], [[2]]]
