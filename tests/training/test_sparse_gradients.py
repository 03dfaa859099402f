"""What keeps `IndexedSlices` sparse, and gives what the dense tensor would."""

import numpy as np
import pytest

import opreg
from opreg import IndexedSlices

VALUES, INDICES = np.float32([[3, -1], [1, 2], [-5, 4]]), np.int32([2, 0, 2])
VAST = 2**50  # Rows that no machine could allocate.


def slices(rows):
    return IndexedSlices(VALUES, INDICES, [rows, 2])


OPERATIONS = {
    "times": lambda g: 2 * g * np.float32(3),
    "numpy_scalar": lambda g: np.float64(0.5) * g,
    "array_scalar": lambda g: np.array(2, "float32") * g,
    "over": lambda g: -g / 4,
    "sum": lambda g: sum([g, g * 2]) - g / 2,
    "functions": lambda g: opreg.add(opreg.multiply(2, g), opreg.negative(opreg.divide(g, 4))),
    "add_n": lambda g: opreg.add_n([g, opreg.scalar_mul(2, g)]),
    "by_own_norm": lambda g: g / opreg.norm(g),
    "clip_by_value": lambda g: opreg.clip_by_value(g, -1, 2.5),
    "clip_by_norm": lambda g: opreg.clip_by_norm(g, 1),
    "clip_rows": lambda g: opreg.clip_by_norm(g, 3, axes=[1]),
    "clip_columns": lambda g: opreg.clip_by_norm(g, 3, axes=[0]),
    "clip_by_global_norm": lambda g: opreg.clip_by_global_norm([g, None, VALUES], 1)[0][0],
}
NORMS = {
    "norm": opreg.norm,
    "one": lambda g: opreg.norm(g, 1, keepdims=True),
    "largest": lambda g: opreg.norm(g, np.inf),
    "global": lambda g: opreg.linalg.global_norm([g, g]),
    "euclidean": opreg.math.reduce_euclidean_norm,
    "l2_loss": opreg.nn.l2_loss,
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_the_result_is_sparse(name):
    expected = OPERATIONS[name](np.asarray(slices(4)))
    for operation in (OPERATIONS[name], opreg.function(OPERATIONS[name])):
        found = operation(slices(VAST))
        assert (found.shape, found.dtype) == ([VAST, 2], np.float32)
        np.testing.assert_allclose(IndexedSlices(found.values, found.indices, [4, 2]), expected, rtol=1e-6)


@pytest.mark.parametrize("name", NORMS)
def test_a_norm_reads_only_the_rows(name):
    expected = NORMS[name](np.asarray(slices(4)))
    for norm in (NORMS[name], opreg.function(NORMS[name])):
        np.testing.assert_allclose(norm(slices(VAST)), expected, rtol=1e-6, strict=True)


@pytest.mark.parametrize(
    "operation",
    [
        lambda g: g + 1,
        lambda g: g * VALUES[0],
        lambda g: VALUES[0] - 2 * g,
        lambda g: opreg.divide(1, g + 1),
        lambda g: opreg.multiply(g, g),
        lambda g: opreg.clip_by_value(g, 1, 2),
        lambda g: opreg.norm(g, axis=1),
        lambda g: np.abs(2 * g),
        lambda g: (2 * g).sum(0),
    ],
)
def test_anything_else_is_dense(operation):
    expected = operation(np.asarray(slices(4)))
    for found in (operation(slices(4)), opreg.function(operation)(slices(4))):
        assert type(found) is np.ndarray
        np.testing.assert_allclose(found, expected)


def test_an_array_is_updated_in_place_by_rows():
    table = original = np.full((4, 2), -0.0, "float32")
    table += 0.5 * slices(4)
    assert table is original
    assert table.tolist() == [[0.5, 1], [0, 0], [-1, 1.5], [0, 0]]
    assert np.signbit(table[1]).all()  # Adding a zero would have cleared it.


def test_slices_of_two_shapes_cannot_be_added():
    for add in (opreg.add, opreg.function(opreg.add)):
        with pytest.raises(ValueError):
            add(slices(4), slices(5))


def test_a_whole_nest_is_clipped_by_its_global_norm():
    one = IndexedSlices([1.0, 1.0], [3, 3], [VAST])
    nest = {"layers": [(np.float32([2]), None)], "table": one, "rows": opreg.ragged.constant([[2.0], []]), "n": [2.0]}
    clipped, norm = opreg.clip_by_global_norm(nest, 2)
    assert (norm, clipped["layers"], clipped["n"], clipped["rows"].to_list()) == (4, [([1], None)], [1], [[1], []])
    assert clipped["table"].values.tolist() == [0.5, 0.5]


@pytest.mark.parametrize(
    "use",
    [len, lambda g: g == 0, lambda g: g != 0, opreg.grad(lambda g: opreg.reduce_sum(opreg.exp(g / 2)))],
    ids=["len", "equal", "unequal", "grad"],
)
def test_a_scaled_gradient_serves_as_the_dense_one(use):
    np.testing.assert_allclose(use(0.5 * slices(4)), use(0.5 * np.asarray(slices(4))), strict=True)
