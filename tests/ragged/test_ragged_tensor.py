"""Building and reading ragged tensors, the faults that other libraries have, and what bad input is told."""

import copy
import inspect
import pickle

import numpy as np
import pytest

import opreg
from opreg import RaggedTensor, errors
from opreg.ops import dispatch
from opreg.ragged import constant

X = constant([[1, 2], [], [3, 4, 5]])


@pytest.mark.parametrize(
    "args, options, shape, dtype",
    [
        ([[1], []], {}, [2, None], "int32"),
        ([[], []], {}, [2, None], "float32"),
        ([], {"ragged_rank": 2}, [0, None, None], "float32"),
        ([[], []], {"inner_shape": [3], "ragged_rank": 1, "dtype": "int8"}, [2, None, 3], "int8"),
        ([[[1, 2]], []], {"inner_shape": [2]}, [2, None, 2], "int32"),
        ([[2**40], [1]], {}, [2, None], "int64"),
        ([[1], [0.5]], {}, [2, None], "float32"),
        ([np.arange(2, dtype="uint8"), np.array([]), []], {}, [3, None], "uint8"),
        ([np.ones((2, 3)), np.ones((0, 3))], {"ragged_rank": 1}, [2, None, 3], "float64"),
        ([np.ones((1, 3), "int16"), np.ones((2, 1), "int16")], {}, [2, None, None], "int16"),
    ],
)
def test_constant(args, options, shape, dtype):
    x = constant(args, **options)
    assert (x.shape.as_list(), x.dtype) == (shape, dtype)
    assert x.to_list() == [row.tolist() if isinstance(row, np.ndarray) else row for row in args]


def test_constant_without_a_ragged_dim_is_dense():
    assert constant([1, 2]).tolist() == [1, 2] and constant(3).shape == ()
    assert constant([[1, 2]], ragged_rank=0).shape == (1, 2)


def test_strings_keep_their_trailing_zeros():
    x = constant([[b"k\0", "é"], [], [b"\0\0"]])
    assert opreg.gather(x, np.array([2, 0])).to_list() == [[b"\0\0"], [b"k\0", "é".encode()]]
    assert x.to_tensor().tolist() == [[b"k\0", "é".encode()], [b"", b""], [b"\0\0", b""]]
    assert (x == b"k\0").to_list() == [[True, False], [], [False]]
    assert x[2, 0].item() == b"\0\0"


def test_negative_axes_are_resolved_before_any_is_removed():
    x = constant([[[1, 2], [3, 4]], [], [[5, 6]]], ragged_rank=1)
    assert opreg.reduce_sum(x, axis=[-1, -2]).tolist() == [10, 0, 11]


def test_empty_rows_at_the_ends_are_kept():
    assert opreg.reduce_sum(constant([[], [1, 2], [], [4], []]), axis=1).tolist() == [0, 3, 0, 4, 0]
    picked = opreg.gather(constant([[[1], []], [], [[2, 3]], []]), [3, 0, 2, 1])
    assert picked.to_list() == [[], [[1], []], [[2, 3]], []]


@pytest.mark.parametrize("axis", [0, 1, [0, 1], [1, 2], [0, 2]])
@pytest.mark.parametrize("value", [np.nan, -np.inf])
def test_the_start_of_a_reduction_does_not_leak(axis, value):
    found = opreg.reduce_max(constant([[[value], []], [[value]]]), axis)
    assert repr(float(np.ravel(getattr(found, "flat_values", found))[0])) == repr(value)


def test_keepdims_without_an_axis_gives_the_rank_that_tensorflow_gives():
    x = constant([[[1, 2]], []], ragged_rank=1)
    assert opreg.reduce_sum(X, keepdims=True).shape == (1, 1)
    assert opreg.reduce_sum(x, keepdims=True).shape == (1, 1, 1, 1)
    assert opreg.reduce_sum(x, [0, 1, 2], keepdims=True).shape == (1, 1, 1)


@pytest.mark.parametrize(
    "grow",
    [
        lambda x: opreg.gather(x, np.zeros(2048, np.int32)),
        lambda x: opreg.tile(x, [2048, 1, 1]),
        lambda x: opreg.tile(x, [1, 2048, 1]),
        lambda x: x + np.zeros((2048, 1, 0)),
        lambda x: opreg.concat([RaggedTensor.from_row_lengths(np.zeros((2**30, 0)), np.int32([2**30]))] * 2, 0),
        lambda x: RaggedTensor.from_row_lengths(np.zeros((2**31, 0)), [2**31]).with_row_splits_dtype("int32"),
        lambda x: RaggedTensor.from_row_starts(np.zeros((2**31, 0)), np.int32([0])),
        lambda x: RaggedTensor.from_tensor(np.zeros((2**16, 2**15, 0)), row_splits_dtype="int32"),
    ],
)
def test_int32_splits_never_wrap(grow):
    with pytest.raises(errors.InvalidArgumentError, match="int64"):
        grow(RaggedTensor.from_row_splits(np.zeros((2**20, 0)), np.int32([0, 2**20])))


def test_int64_splits_outgrow_int32():
    x = RaggedTensor.from_row_splits(np.zeros((2**20, 0)), [0, 2**20])
    assert opreg.gather(x, np.zeros(2048, np.int32)).row_splits[-1] == 2**31


def test_mixed_split_dtypes_widen():
    narrow = X.with_row_splits_dtype("int32")
    for join in (opreg.add, lambda a, b: opreg.concat([a, b], 1), lambda a, b: opreg.gather(a, b * 0, batch_dims=1)):
        assert [join(narrow, other).row_splits.dtype for other in (narrow, X)] == [np.int32, np.int64]
    nested = RaggedTensor.from_row_splits(narrow, np.array([0, 3]))
    assert [splits.dtype for splits in nested.nested_row_splits] == [np.int64] * 2


@pytest.mark.parametrize(
    "call, error, message",
    [
        (lambda: RaggedTensor.from_row_splits([1, 2], [1, 2]), ValueError, r"row_splits\[0\] = 1"),
        (lambda: RaggedTensor.from_row_splits([1, 2], [0, 2, 1, 2]), ValueError, r"row_splits\[2\] = 1 is less"),
        (lambda: RaggedTensor.from_row_splits([1, 2], [0, 3]), ValueError, r"row_splits\[1\] = 3, but there are 2"),
        (lambda: RaggedTensor.from_row_splits([1, 2], []), ValueError, "cannot be empty"),
        (lambda: RaggedTensor.from_row_splits([1, 2], [0.0, 2.0]), TypeError, "must be integers"),
        (lambda: RaggedTensor.from_row_splits([1, 2], [[0, 2]]), ValueError, "rank 1"),
        (lambda: RaggedTensor.from_row_splits(1, [0, 1]), ValueError, "rank at least 1"),
        (lambda: RaggedTensor.from_row_splits([1], [0, 5], validate=False).to_list(), ValueError, r"\[1\] = 5"),
        (lambda: RaggedTensor.from_row_splits([1], [0, 5], validate=False)[0], ValueError, r"\[1\] = 5"),
        (lambda: RaggedTensor.from_row_lengths([1, 2], [3, -1]), ValueError, r"row_lengths\[1\] = -1"),
        (lambda: RaggedTensor.from_value_rowids([1, 2], [1, 0]), ValueError, r"ids\[1\] = 0"),
        (lambda: RaggedTensor.from_value_rowids([1, 2], [0]), ValueError, "1 value_rowids for 2 values"),
        (lambda: RaggedTensor.from_uniform_row_length([1, 2, 3], 2), ValueError, "3 values do not make"),
        (lambda: RaggedTensor.from_tensor([[1]], [1], 0), ValueError, "not both"),
        (lambda: RaggedTensor([1], [0, 1]), TypeError, "from_row_splits"),
        (lambda: constant([[1], 2]), ValueError, "equally deep"),
        (lambda: constant([[[1], [2, 3]]], ragged_rank=1), ValueError, "axis 2 is not ragged"),
        (lambda: constant([[1]], ragged_rank=2), ValueError, "nest 2 deep"),
        (lambda: constant([[1]], row_splits_dtype="int8"), TypeError, "int32 or int64"),
        (lambda: constant([X]), TypeError, "ragged.stack"),
        (lambda: X.with_flat_values([1]), ValueError, "expected 5 flat values, got 1"),
        (lambda: X[3], IndexError, r"3 is not in \[-3, 3\)"),
        (lambda: X[:, 0], ValueError, "cannot index a ragged axis"),
        (lambda: X[0, 0, 0], IndexError, "3 indices"),
        (lambda: X[::0], ValueError, "cannot be 0"),
        (lambda: X[0.5], TypeError, "an index is"),
        (lambda: X + constant([[1], [2], [3, 4, 5]]), ValueError, "row 0 has lengths 2 and 1"),
        (lambda: X + np.int32([[1], [2]]), ValueError, "3 and 2 differ"),
        (lambda: X + np.int32([1, 2]), ValueError, "row 1 has lengths 0 and 2"),
        (lambda: X + 0.5, TypeError, "int32"),
        (lambda: opreg.gather(X, np.array([0, -1])), IndexError, r"indices\[1\] = -1 is not in \[0, 3\)"),
        (lambda: opreg.gather(X, np.array([0.0])), TypeError, "must be integers"),
        (lambda: opreg.gather(X[::2], [[2], [0]], batch_dims=1), IndexError, r"2 is not in \[0, 2\), for row 0"),
        (lambda: opreg.batch_gather(X[::2], constant([[2], []])), IndexError, r"2 is not in \[0, 2\)"),
        (lambda: opreg.gather(X, [[0]], batch_dims=1), ValueError, "3 rows, got 1"),
        (lambda: opreg.gather(X, 0, axis=1), IndexError, "for row 1"),
        (lambda: opreg.gather_nd(X, [[0, 2]]), IndexError, r"2 is not in \[0, 2\)"),
        (lambda: opreg.gather_nd(X, constant([[0, 1]])), ValueError, "pass a ragged_rank"),
        (lambda: opreg.concat([X, X[:1]], 1), ValueError, "3 rows, got 1"),
        (lambda: opreg.reduce_sum(X, [1, -1]), ValueError, "repeated"),
        (lambda: opreg.reduce_sum(X, 2), ValueError, r"not in \[-2, 2\)"),
        (lambda: opreg.squeeze(X, 1), ValueError, "row 0 has lengths 2 and 1"),
        (lambda: opreg.split(X, 2, 1), ValueError, "is ragged"),
        (lambda: opreg.tile(X, [1, -1]), ValueError, "negative"),
        (lambda: opreg.argmax(X, 1), ValueError, "an empty row has no argmax"),
        (lambda: opreg.matmul(X[:, :, None], np.ones((3, 2, 2), "int32")), ValueError, "cannot take.*1 and 2"),
        (lambda: opreg.ragged.map_flat_values(opreg.reduce_sum, X), ValueError, "one result for each"),
        (lambda: opreg.ragged.boolean_mask(X, [True]), ValueError, "3 rows, got 1"),
        (lambda: constant([[[1, 2]]], ragged_rank=1).to_tensor(shape=[1, 1, 3]), ValueError, "can be resized"),
        (lambda: bool(X), TypeError, "reduce_all"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message) as caught:
        call()
    assert isinstance(caught.value, errors.OpError)


@pytest.mark.parametrize(
    "call",
    [
        opreg.transpose,
        opreg.convert_to_tensor,
        opreg.constant,
        opreg.raw_ops.Neg,
        opreg.unstack,
        np.asarray,
        lambda x: opreg.pad(x, [[0, 0], [0, 0]]),
        lambda x: opreg.one_hot([1], x),
    ],
)
def test_a_dense_function_says_how_to_convert(call):
    with pytest.raises(errors.DTypeError, match=r"RaggedTensor.*to_tensor"):
        call(X)


PUBLIC_ELEMENTWISE = [entry for entry in dispatch.ELEMENTWISE if not entry[0].__name__.startswith("_")]


@pytest.mark.parametrize("function, operands", PUBLIC_ELEMENTWISE, ids=lambda x: getattr(x, "__name__", ""))
def test_every_elementwise_function_takes_ragged_tensors(function, operands):
    name = function.__name__
    flat = np.array([True, False, True]) if "logical" in name else np.array([0.25, 0.5, 0.75]) + (name == "acosh")
    flat = np.array([3, 1, 2]) if "bitwise" in name or "shift" in name or name == "invert" else flat
    required = [p for p in inspect.signature(function).parameters.values() if p.default is p.empty]
    others = ["float32" if p.name == "dtype" else 2.0 for p in required[operands:]]
    found = function(*(RaggedTensor.from_row_splits(flat, [0, 2, 2, 3]) for _ in range(operands)), *others)
    assert found.row_splits.tolist() == [0, 2, 2, 3]
    np.testing.assert_array_equal(found.flat_values, function(*[flat] * operands, *others))


def test_operators_from_either_side():
    column = np.int32([[10], [20], [30]])
    assert (column - X).to_list() == (-(X - column)).to_list() == [[9, 8], [], [27, 26, 25]]
    assert (2**X).to_list() == [[2, 4], [], [8, 16, 32]]
    assert (np.int32(3) > X).to_list() == (~(X >= 3)).to_list() == [[True, True], [], [False] * 3]
    assert opreg.subtract(y=1, x=X).to_list() == [[0, 1], [], [2, 3, 4]]
    assert X != None and {X: 1}[X] == 1  # noqa: E711


def test_indexing_by_masks_and_rows():
    assert X[[2, 0]].to_list() == [[3, 4, 5], [1, 2]]
    assert X[np.array([True, False, False])].to_list() == [[1, 2]]
    assert X[X > 1].tolist() == [2, 3, 4, 5]


def test_rows_and_runs_of_rows_are_views():
    assert np.shares_memory(X[2], X.flat_values) and np.shares_memory(X[1:].flat_values, X.flat_values)
    assert len(X) == 3 and [row.tolist() for row in X] == [row.tolist() for row in X.numpy()] == X.to_list()
    assert constant([[[1], [2]], [[3], [4]]]).numpy().shape == (2, 2, 1)


def test_a_uniform_partition_shows_its_width():
    x = RaggedTensor.from_uniform_row_length(X, 3)
    assert (str(x.shape), x.uniform_row_length, X.uniform_row_length) == ("[1,3,(?)]", 3, None)
    assert x[:0].to_tensor().shape == (0, 3, 0) and x[:, 2].to_list() == [[3, 4, 5]]


def test_shapes_compare_as_tensorflows_do():
    assert X.shape == X.shape == [3, None] and X.shape == "[3,(?)]" and X.shape != [3, 3]


def test_dynamic_shapes():
    x = X[..., None]
    shape = opreg.shape(x)
    assert (shape[0], shape[-1], shape[2:].tolist(), len(shape)) == (3, 1, [1], 3)
    assert opreg.reshape(np.arange(5), shape).to_list() == [[[0], [1]], [], [[2], [3], [4]]]
    assert opreg.reshape(x, [1, -1]).tolist() == [[1, 2, 3, 4, 5]]
    assert opreg.broadcast_to([[7], [8], [9]], opreg.shape(X)).to_list() == [[7, 7], [], [9, 9, 9]]
    assert opreg.broadcast_to(constant([[1, 2]]), [2, 2]).tolist() == [[1, 2], [1, 2]]
    for call in (
        lambda: shape[1],
        lambda: opreg.zeros(shape),
        lambda: opreg.reshape(np.arange(6), shape),
        lambda: opreg.broadcast_to([1, 2], shape),
        lambda: opreg.broadcast_to([[1], [2]], opreg.shape(X[:1])),
    ):
        with pytest.raises(errors.OpError):
            call()


def test_assertions():
    opreg.debugging.assert_less(X, [[3], [0], [6]])
    opreg.debugging.assert_positive(X)
    with pytest.raises(errors.InvalidArgumentError, match="x == y does not hold"):
        opreg.debugging.assert_equal(X, X // 2 * 2)


def test_a_gather_reads_only_its_rows(tmp_path):
    flat = np.memmap(tmp_path / "values", np.int32, "w+", shape=(8,))
    flat[:] = range(8)
    # The splits of the other rows are nonsense, which a pass over them would find.
    x = RaggedTensor.from_row_splits(flat, np.array([0, 3, -9, 99, 6, 8]), validate=False)
    assert np.shares_memory(x.flat_values, flat)
    for indices in (np.array([4, 0]), [4, 0]):
        assert opreg.gather(x, indices).to_list() == [[6, 7], [0, 1, 2]]


def test_a_users_kernel_serves_minibatch_gathers():
    indices = np.array([0])
    assert opreg.gather(X, indices).to_list() == [[1, 2]]
    with opreg.registry_scope():
        opreg.kernel("RaggedGather")(lambda splits, values, indices: ([np.array([0, 1])], values[-1:]))
        assert opreg.gather(X, indices).to_list() == [[5]]
    assert opreg.gather(X, indices).to_list() == [[1, 2]]


def test_pickle_copy_and_repr():
    x = opreg.expand_dims(X.with_row_splits_dtype("int32"), 1)
    for twin in (pickle.loads(pickle.dumps(x)), copy.deepcopy(x)):
        assert (twin.to_list(), str(twin.shape), twin.row_splits.dtype) == (x.to_list(), "[3,1,(?)]", np.int32)
    assert repr(X) == "<RaggedTensor [[1, 2], [], [3, 4, 5]]>"
    assert repr(opreg.ragged.range([1000])) == "<RaggedTensor int32[1,(?)] of 1000 values>"


@pytest.mark.parametrize(
    "combiner, plain, weighted", [("sum", 5, 19), ("mean", 2.5, 19 / 7), ("sqrtn", 5 / 2**0.5, 19 / 5)]
)
def test_embedding_bags(combiner, plain, weighted):
    table, ids = np.array([[1.0], [2.0], [4.0]]), constant([[0, 2], []])
    bag = opreg.nn.embedding_lookup_sparse
    np.testing.assert_allclose(bag(table, ids, combiner=combiner), [[plain], [0]])
    np.testing.assert_allclose(bag(table, ids, constant([[3.0, 4.0], []]), combiner), [[weighted], [0]])
    assert opreg.nn.embedding_lookup(table, ids, max_norm=2.0).to_list() == [[[1.0], [2.0]], []]


def test_cross_entropy_over_ragged_classes_and_ragged_labels():
    loss = opreg.nn.sparse_softmax_cross_entropy_with_logits
    np.testing.assert_allclose(loss([1, 0], constant([[0.0, 0.0, 0.0], [5.0]])), [np.log(3), 0], atol=1e-6)
    found = loss(constant([[1], []]), constant([[[0.0, 0.0]], []], ragged_rank=1))
    assert found.to_list() == [[pytest.approx(np.log(2))], []]


def test_dropout_keeps_the_rows():
    x = opreg.nn.dropout(opreg.ones_like(opreg.ragged.range([50, 0, 50]), "float32"), 0.5, seed=1)
    assert x.row_lengths().tolist() == [50, 0, 50] and set(x.flat_values) == {0, 2}
