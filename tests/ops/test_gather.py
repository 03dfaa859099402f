import numpy as np
import pytest

import opreg
from opreg import errors, raw_ops


def infer(op, shapes, **attrs):
    names = [arg.name for arg in opreg.get_op(op).inputs]
    specs = [
        opreg.TensorSpec(shape, dtype) for shape, dtype in zip(shapes.split(";"), ("float32", "int32"), strict=True)
    ]
    return str(opreg.infer_op(op, dict(zip(names, specs, strict=True)), attrs)[0].shape)


@pytest.fixture(params=["eager", "traced", "reference"])
def run(request):
    with opreg.use_kernels(label="reference" if request.param == "reference" else None):
        yield lambda f, *args: (opreg.function(f) if request.param == "traced" else f)(*args)


@pytest.mark.parametrize(
    "op, inputs, output",
    [
        ("GatherNd", "[vocab,64]; [batch,1]", "[batch,64]"),
        ("GatherNd", "[h,w,3]; [n,?,2]", "[n,?,3]"),
        ("GatherNd", "[h,w]; [0,2]", "[0]"),
        ("GatherNd", "[h,w]; [n,0]", "[n,h,w]"),
        ("GatherNd", "[h,w]; [n,?]", "?"),
        ("BatchGather", "[b,n,d]; [i,j]", "[b,i,j,d]"),
        ("BatchGather", "[b,n]; []", "[b]"),
        ("Gather", "[n,d]; ?", "?"),
    ],
)
def test_shapes(op, inputs, output):
    assert infer(op, inputs) == output


@pytest.mark.parametrize(
    "indices, rank, outputs",
    [
        ("[]", 1, "[gathered_rows + 1] [gathered_values,d]"),
        ("[b]", 2, "[b + 1] [gathered_rows + 1] [gathered_values,d]"),
        ("[b,k]", 3, "[b + 1] [b*k + 1] [gathered_rows + 1] [gathered_values,d]"),
    ],
)
def test_ragged_gather_shapes(indices, rank, outputs):
    inputs = {
        "params_nested_splits": [opreg.TensorSpec("[r + 1]", "int64"), opreg.TensorSpec("[s + 1]", "int64")],
        "params_dense_values": opreg.TensorSpec("[n,d]", "float32"),
        "indices": opreg.TensorSpec(indices, "int32"),
    }
    assert (
        " ".join(str(s.shape) for s in opreg.infer_op("RaggedGather", inputs, {"OUTPUT_RAGGED_RANK": rank})) == outputs
    )


def test_batch_gather_by_hand_keeps_its_dims():
    with opreg.Graph() as g:
        params, indices = opreg.placeholder("float32", "[batch,n,d]"), opreg.placeholder("int32", "[batch,k]")
        shape = raw_ops.Shape(params)
        offsets = raw_ops.Reshape(raw_ops.Mul(raw_ops.Range(0, shape[0], 1), shape[1]), raw_ops.Pack([shape[0], 1]))
        flat_indices = raw_ops.Reshape(raw_ops.AddV2(indices, offsets), [-1])
        rows = raw_ops.Reshape(params, raw_ops.ConcatV2([[raw_ops.Prod(shape[:2], [0])], shape[2:]], 0))
        result = raw_ops.Reshape(
            raw_ops.Gather(rows, flat_indices), raw_ops.ConcatV2([raw_ops.Shape(indices), shape[2:]], 0)
        )
    assert str(result.shape) == "[batch,k,d]" and opreg.check(g) == []
    x, i = np.arange(24, dtype="f").reshape(2, 4, 3), [[3, 0], [1, 1]]
    assert g.run(result, {params: x, indices: i}).tolist() == opreg.batch_gather(x, i).tolist()


@pytest.mark.parametrize("batch_dims, shape", [(-2, (4, 5, 6)), (-3, (4, 4, 5, 6))])
def test_negative_batch_dims_count_from_the_rank_of_indices(run, batch_dims, shape):
    result = run(
        lambda x, i: opreg.gather(x, i, axis=1, batch_dims=batch_dims), np.ones((4, 7)), np.zeros((4, 5, 6), "i")
    )
    assert result.shape == shape


@pytest.mark.parametrize(
    "function, indices, message",
    [
        (opreg.gather, [[0], [-1]], r"indices\[1,0\] = -1 is not in \[0, 2\)"),
        (opreg.batch_gather, [[3], [0]], r"indices\[0,0\] = 3 is not in \[0, 3\)"),
        (opreg.gather_nd, [[0, 0], [0, 3]], r"indices\[1\] = \[0, 3\] is not in \[0, 2\) x \[0, 3\)"),
        (lambda x, i: raw_ops.BatchGather(x, i), [2**40], r"INDICES\[0\] = 1099511627776"),
        (lambda x, i: opreg.gather(x[:, :0], i), [2], r"indices\[0\] = 2"),
        (lambda x, i: opreg.math.unsorted_segment_sum(x, i, 2), [-1, 2], r"segment_ids\[1\] = 2 is not in \[0, 2\)"),
    ],
)
def test_bad_indices_are_named(run, function, indices, message):
    with pytest.raises(errors.OutOfRangeError, match=message):
        run(function, np.ones((2, 3)), np.array(indices))


def test_strings_keep_trailing_nuls():
    assert opreg.gather([b"k\0", b"\0\0", b"k"], [1, 0]).tolist() == [b"\0\0", b"k\0"]


def test_an_empty_batch_has_a_zero_gradient():
    gather = opreg.value_and_grad(lambda x, i: opreg.gather(x, i, axis=1, batch_dims=1))
    value, grad = gather(np.ones((2, 3)), np.zeros((2, 0), "i"))
    assert value.shape == (2, 0) and grad.tolist() == [[0] * 3] * 2


def test_batch_gather_emits_one_gradient_op_that_adds_repeats():
    with opreg.Graph() as g:
        data = opreg.placeholder("float32", "[b,3]")
        (grad,) = opreg.gradients(raw_ops.BatchGather(data, [2, 0, 2]), [data])
    assert grad.op.type == "BatchGatherGradient" and g.run(grad, {data: [[0, 0, 0]]}).tolist() == [[1, 0, 2]]


@pytest.mark.parametrize("label", [None, "reference"])
def test_offsets_never_wrap(label):
    def gather(dtype):
        splits, values = np.array([0, 2**20], dtype), np.zeros((2**20, 0), "f")
        return raw_ops.RaggedGather([splits], values, np.zeros(2048, "i"), OUTPUT_RAGGED_RANK=1)

    with opreg.use_kernels(label=label):
        assert gather("int64").output_nested_splits[0][-1] == 2**31
        with pytest.raises(errors.OpError, match="int64"):
            gather("int32")


def test_the_last_write_wins_and_alone_gets_a_gradient():
    def weighted(x, u):
        return opreg.tensor_scatter_nd_update(x, [[1], [1]], u) * [1.0, 2.0, 3.0]

    value, grads = opreg.value_and_grad(weighted, (0, 1))([0.0, 0.0, 0.0], [5.0, 7.0])
    assert value.tolist() == [0, 14, 0] and [grad.tolist() for grad in grads] == [[1, 0, 3], [0, 2]]


@pytest.mark.parametrize("kind, sign", [("max", 1), ("min", -1)])
@pytest.mark.parametrize(
    "data, expected",
    [([np.nan, 1, 3], np.nan), ([1, np.nan, 3], np.nan), ([3, 1, np.nan], np.nan), ([-np.inf] * 3, -np.inf)],
)
def test_the_starting_value_never_leaks(run, kind, sign, data, expected):
    for name, extra in ((f"unsorted_segment_{kind}", [1]), (f"segment_{kind}", [])):
        result = run(getattr(opreg.math, name), sign * np.array(data, "f"), np.zeros(3, "i"), *extra)
        np.testing.assert_array_equal(result, [sign * expected])


def test_segment_means_and_lookups():
    data = np.array([[3.0, 4.0], [0.0, 0.0], [1.0, 2.0]])
    assert opreg.math.unsorted_segment_mean(data, [2, -1, 2], 3).tolist() == [[0, 0], [0, 0], [2, 3]]
    assert opreg.sparse.segment_mean(data, [0, 2, 0], [0, 0, 2], num_segments=4).tolist() == [
        [2, 3],
        [0, 0],
        [3, 4],
        [0, 0],
    ]
    np.testing.assert_allclose(opreg.nn.embedding_lookup(data, [0, 1], max_norm=1.0), [[0.6, 0.8], [0, 0]])
