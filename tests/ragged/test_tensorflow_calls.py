"""Less usual calls that TensorFlow accepts, eagerly and traced, against plain lists and NumPy."""

import numpy as np
import pytest

import opreg
from opreg import RaggedTensor, RaggedTensorSpec, errors
from opreg.ragged import constant

ROWS = [[4, 1, 7], [], [2]]
NESTED = [[[1], [2, 3]], [], [[]]]
MODES = pytest.mark.parametrize("mode", [lambda f: f, opreg.function], ids=["eager", "traced"])


def listed(x):
    return x.to_list() if isinstance(x, RaggedTensor) else x.tolist()


@pytest.mark.parametrize(
    ("pylist", "inner_shape", "shape"),
    [
        ([], (0,), [0]),
        ([], (0, 2, 3), [0, 2, 3]),
        ([], (5,), [0, 5]),
        ([[], []], (2, 0), [2, 0]),
        ([[], []], (0,), [2, 0]),
        ([1, 2], (2,), [2]),
        ([[1, 2]], (1, 2), [1, 2]),
        ([[1, 2]], (2,), [1, 2]),
    ],
)
def test_an_inner_shape_may_be_the_whole_shape(pylist, inner_shape, shape):
    assert list(constant(pylist, inner_shape=inner_shape).shape) == shape


def test_a_whole_shape_must_fit():
    with pytest.raises(errors.ShapeError, match="axis 0"):
        constant([[1, 2]], inner_shape=(3, 2))


@MODES
@pytest.mark.parametrize(
    ("call", "expected"),
    [
        *[(lambda x, axis=axis: opreg.concat([x], axis), NESTED) for axis in (0, 1, 2, -1)],
        (lambda x: opreg.concat(x, 1), NESTED),
        (lambda x: opreg.add_n([x]), NESTED),
        (lambda x: opreg.stack([x]), [NESTED]),
        (lambda x: opreg.ragged.stack([x], axis=1), [[row] for row in NESTED]),
        (lambda x: opreg.nn.embedding_lookup([x], [2]), NESTED[2:]),
    ],
)
def test_a_list_of_one(mode, call, expected):
    assert mode(call)(constant(NESTED)).to_list() == expected


@MODES
@pytest.mark.parametrize(
    ("x", "repeats", "axis", "expected"),
    [
        (constant(ROWS), [2, 1, 0], 0, [[4, 1, 7], [4, 1, 7], []]),
        (constant(ROWS), 2, -1, [[4, 4, 1, 1, 7, 7], [], [2, 2]]),
        (constant(ROWS), 0, 1, [[], [], []]),
        (constant(ROWS), [0, 1, 2, 1], None, [1, 7, 7, 2]),
        (constant(NESTED), [2], 1, [[[1], [1], [2, 3], [2, 3]], [], [[], []]]),
        (constant([[[1, 2]], []], ragged_rank=1), [1, 2], 2, [[[1, 2, 2]], []]),
        (RaggedTensor.from_uniform_row_length(constant(ROWS), 3), [0, 1, 2], 1, [[[], [2], [2]]]),
    ],
)
def test_repeat(mode, x, repeats, axis, expected):
    assert listed(mode(lambda x: opreg.repeat(x, repeats, axis))(x)) == expected


def test_a_ragged_axis_takes_one_count_of_repeats():
    with pytest.raises(errors.ShapeError, match="equally often"):
        opreg.repeat(constant(ROWS), [1, 2, 3], axis=1)


@MODES
@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda x, none: opreg.gather(x, none, batch_dims=1), [[], []]),
        (lambda x, none: opreg.gather([1.5], none), [[], []]),
        (lambda x, none: opreg.batch_gather(x, none), [[], []]),
        (lambda x, none: x[none], [[], []]),
        (lambda x, none: opreg.nn.embedding_lookup([[1.5]], none), [[], []]),
        (lambda x, none: opreg.nn.embedding_lookup_sparse([[1.5]], none), [[0], [0]]),
        (lambda x, none: opreg.one_hot(none, 3), [[], []]),
        (lambda x, none: opreg.ragged.boolean_mask(none, none), [[], []]),
        (lambda x, none: opreg.math.unsorted_segment_sum(none, none, 2), [0, 0]),
        (lambda x, none: opreg.math.bincount(none, minlength=2), [0, 0]),
    ],
)
def test_indices_and_masks_whose_rows_are_all_empty(mode, call, expected):
    assert listed(mode(lambda x: call(x, constant([[], []])))(constant([[1.5], []]))) == expected


def test_other_floats_are_no_indices():
    with pytest.raises(errors.DTypeError, match="integers"):
        opreg.gather(constant(ROWS), constant([[0.0], []]))


@MODES
@pytest.mark.parametrize("ragged_rank", [1, 2])
@pytest.mark.parametrize("sizes", [[(2, 3, 1), (1, 2, 4)], [(3, 2, 2), (2, 2, 2), (1, 2, 2)]])
def test_matmul_with_both_operands_transposed(mode, ragged_rank, sizes):
    random = np.random.default_rng(0)
    width = sizes[0][1]  # Only the rows of a matrix can differ in number if the ragged rank is 1.
    sizes = [(m, width if ragged_rank == 1 else k, n) for m, k, n in sizes]
    a = [random.integers(9, size=(k, m)) for m, k, _ in sizes]
    b = [random.integers(9, size=(n, k)) for _, k, n in sizes]
    product = mode(lambda a, b: opreg.matmul(a, b, transpose_a=True, transpose_b=True))
    found = product(constant([x.tolist() for x in a]), constant([x.tolist() for x in b], ragged_rank=ragged_rank))
    assert found.to_list() == [(x.T @ y.T).tolist() for x, y in zip(a, b, strict=True)]
    assert listed(product(constant(a[0].tolist()), constant(b[0].tolist()))) == (a[0].T @ b[0].T).tolist()


def test_what_is_transposed_must_be_a_matrix():
    with pytest.raises(errors.InvalidArgumentError, match="row lengths"):
        opreg.matmul(constant([[[1], [2]]]), constant([[[1, 2, 3], [4]]]), transpose_a=True, transpose_b=True)


def test_assertions_on_dtypes_and_ranks():
    x = constant(ROWS)
    opreg.debugging.assert_type(x, "int32")
    opreg.debugging.assert_integer(x)
    opreg.debugging.assert_rank(x, 2)
    opreg.debugging.assert_rank_in(x, [1, 2])
    with pytest.raises(errors.DTypeError, match="expected int64, got int32"):
        opreg.debugging.assert_type(x, "int64")
    with pytest.raises(errors.ShapeError, match=r"rank\(x\) >= 3"):
        opreg.debugging.assert_rank_at_least(x, 3)


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_a_spec_gives_the_splits_their_dtype(dtype):
    double = opreg.function(lambda x: x * 2, [RaggedTensorSpec([None, None], "int32", row_splits_dtype=dtype)])
    for given in (ROWS, constant(ROWS), constant(ROWS, row_splits_dtype="int32")):
        assert (double(given).to_list(), double(given).row_splits.dtype) == ([[8, 2, 14], [], [4]], dtype)


@pytest.mark.parametrize(
    "call",
    [
        lambda x: x.merge_dims(0, 1),
        lambda x: x.merge_dims(1, 1),
        lambda x: x.to_tensor(),
        lambda x: x.row_lengths(),
        lambda x: x.bounding_shape(1),
        lambda x: x[1:, :1],
        lambda x: x * 2 + 1,
        lambda x: x * x,
        lambda x: opreg.gather(x, [2, 0]),
        lambda x: opreg.reduce_sum(x),
        lambda x: opreg.reduce_sum(x, axis=1),
        lambda x: opreg.reduce_max(x, axis=0),
        lambda x: opreg.cumsum(x, axis=1),
        lambda x: opreg.expand_dims(x, 1),
        lambda x: opreg.reverse(x, [1]),
        lambda x: opreg.repeat(x, 2, axis=0),
        lambda x: opreg.concat([x], 0),
        lambda x: opreg.concat([x, x], 0),
        lambda x: opreg.concat([x, x], 1),
        opreg.rank,
    ],
)
def test_flat_values_of_unknown_rank(call):
    traced = opreg.function(call, [RaggedTensorSpec(dtype="int32", ragged_rank=1)])
    for x in (constant(ROWS), constant([[[1, 2]], [], [[3, 4], [5, 6]]], ragged_rank=1)):
        assert listed(traced(x)) == listed(call(x))


def test_a_negative_axis_needs_the_rank():
    traced = opreg.function(lambda x: opreg.reduce_sum(x, -1), [RaggedTensorSpec(dtype="int32", ragged_rank=1)])
    with pytest.raises(errors.ShapeError, match="rank"):
        traced(ROWS)
    with pytest.raises(errors.ShapeError, match="ragged_rank"):
        RaggedTensorSpec()


@pytest.mark.parametrize(
    "call",
    [
        lambda x, axis: opreg.boolean_mask(x, [True, False, True], axis=axis),
        lambda x, axis: opreg.repeat(x, 2, axis=axis),
        lambda x, axis: opreg.stack([x, x], axis=axis),
        lambda x, axis: opreg.unstack(x, 3, axis=axis)[2],
        lambda x, axis: opreg.squeeze(x[:, :1], axis=axis),
        lambda x, axis: opreg.sort(x, axis=axis),
        lambda x, axis: opreg.one_hot(x, 2, axis=axis),
        lambda x, axis: opreg.reverse_sequence(x, [2, 3], seq_axis=axis),
        lambda x, axis: opreg.linspace(x, x + 1, 3, axis=axis),
        lambda x, axis: opreg.gather(x, [[0], [2]], axis=axis, batch_dims=1),
        lambda x, axis: opreg.boolean_mask(RaggedTensor.from_row_lengths(x, [2]), [True, False, True], axis=axis + 1),
    ],
)
def test_an_axis_may_be_a_constant_tensor(call):
    x = np.array([[5, 0, 1], [1, 3, 2]], "int32")
    expected = listed(call(x, 1))
    assert listed(call(x, opreg.constant(1))) == expected
    assert listed(opreg.function(lambda x: call(x, opreg.constant(1)))(x)) == expected
