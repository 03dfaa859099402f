"""Every native kernel against its reference, on valid and on spoilt inputs."""

import numpy as np
import pytest
from native import native_cases as cases
from native.native_cases import Draw, assert_same, leaves, spoil

import opreg

pytest.importorskip("opreg.kernels.native._native", reason="the C extension is not built")

# Each function below draws `(inputs, attrs)` for an op.


def gather(draw):
    rows = draw.number(1, 9)
    return [draw.data((rows, *draw.inner())), draw.indices(draw.dims(0, 2), rows)], {}


def gather_v2(draw):
    *inputs, batch_dims = cases.gather(draw)[0]
    return inputs, {"batch_dims": batch_dims}


def gather_v2_gradient(draw):
    *inputs, batch_dims = cases.gather_gradient(draw)[0]
    return inputs, {"batch_dims": batch_dims}


def batch_gather(draw):
    data = draw.terms(draw.dims(2, 4), "sum")
    return [data, draw.indices(draw.dims(0, 2), data.shape[1])], {}


def batch_gather_gradient(draw):
    data, indices = batch_gather(draw)[0]
    return [data, indices, draw.layout(data.take(indices, 1))], {}


def ragged_gather(draw):
    nested, values, _ = cases.ragged_gather(draw)[0]
    indices = draw.indices(draw.dims(0, 3), len(nested[0]) - 1)
    return [nested, values, indices], {"OUTPUT_RAGGED_RANK": len(nested) + indices.ndim - 1}


def ragged_range(draw):
    *inputs, int64 = cases.ragged_range(draw)[0]
    return inputs, {"Tsplits": "int64" if int64 else "int32"}


def ragged_tensor_to_tensor(draw):
    nested, values, _ = cases.ragged_gather(draw)[0]
    inner = values.shape[1:]
    default = draw.data(tuple(draw.pick(1, dim) for dim in inner[draw.number(0, len(inner)) :]), [values.dtype])
    widths = [draw.pick(-1, draw.number(4, 9)) for _ in nested]
    shape = draw.pick(-1, [draw.pick(-1, len(nested[0]) - 1), *widths, *(draw.pick(-1, dim) for dim in inner)])
    return [np.array(shape), values, default, nested], {"row_partition_types": ["ROW_SPLITS"] * len(nested)}


def ragged_reduce(draw):
    data, indices, splits, reduction, _ = cases.reduce_rows(draw)[0]
    return [data if indices is None else data[indices], splits], {"reduction": reduction}


def gather_reduce(draw):
    (values, splits), attrs = ragged_reduce(draw)
    return [draw.layout(values), draw.indices(len(values), len(values)), splits], attrs


def row_splits_to_segment_ids(draw):
    splits, int64 = cases.splits_to_ids(draw)[0]
    return [splits], {"out_type": "int64" if int64 else "int32"}


def segment_ids_to_row_splits(draw):
    ids, _ = cases.ids_to_splits(draw)[0]
    return [ids, np.array(ids[-1] + draw.number(1, 3), "int64")], {"out_type": "int64"}


def segments(op):
    kind = next(kind for kind in ("sum", "prod", "min", "max", "mean") if kind in op.lower())

    def case(draw):
        count, rows = draw.number(1, 9), draw.number(1, 30)
        data, ids = draw.terms((rows, *draw.inner()), kind), draw.indices(rows, count)
        if kind == "sum" and "Sparse" not in op and not draw.number(0, 4):
            data = (data * (1 + 2j)).astype(draw.pick("complex64", "complex128"))
        inputs = [data, draw.indices(rows, rows)] if "Sparse" in op else [data]
        inputs.append(ids - draw.number(0, 1) if "Unsorted" in op else np.sort(ids))
        return inputs + [np.array(count)] * ("Unsorted" in op or "NumSegments" in op), {}

    return case


def broadcast_pair(draw):
    shape, dtype = draw.dims(0, 4), draw.pick(*cases.NUMBER_DTYPES)
    shapes = [tuple(draw.pick(1, dim, dim) for dim in shape[draw.pick(0, draw.number(0, 4)) :]) for _ in range(2)]
    return [draw.data(dims, [dtype]) for dims in shapes], {}


def bias_add(draw):
    value, data_format = draw.data(draw.dims(2, 4), cases.NUMBER_DTYPES), draw.pick("NHWC", "NCHW")
    return [value, draw.data(value.shape[-1 if data_format == "NHWC" else 1], [value.dtype])], {
        "data_format": data_format
    }


NATIVE_OPS = [op for op in opreg.list_ops() if any(kernel.is_native for kernel in opreg.list_kernels(op))]
OP_CASES = {op: segments(op) for op in NATIVE_OPS if "Segment" in op and "Ids" not in op} | {
    **dict.fromkeys(["Add", "AddV2", "Mul"], broadcast_pair),
    "BiasAdd": bias_add,
    "Gather": gather,
    "GatherV2": gather_v2,
    "GatherV2Gradient": gather_v2_gradient,
    "BatchGather": batch_gather,
    "BatchGatherGradient": batch_gather_gradient,
    "GatherNd": lambda draw: (cases.gather_nd(draw)[0], {}),
    "ScatterNd": lambda draw: (cases.scatter_nd(draw)[0], {}),
    "RaggedGather": ragged_gather,
    "RaggedRange": ragged_range,
    "RaggedTensorToTensor": ragged_tensor_to_tensor,
    "TensorToRagged": lambda draw: (cases.dense_to_ragged(draw)[0], {}),
    "RaggedReduce": ragged_reduce,
    "GatherReduce": gather_reduce,
    "RowSplitsToSegmentIds": row_splits_to_segment_ids,
    "SegmentIdsToRowSplits": segment_ids_to_row_splits,
}


def outcome(op, label, inputs, attrs):
    with opreg.use_kernels(label=label):
        try:
            return getattr(opreg.raw_ops, op)(*inputs, **attrs)
        except opreg.errors.OpError as error:
            return error


def assert_kernels_agree(op, inputs, attrs):
    got, expected = outcome(op, "native", inputs, attrs), outcome(op, "reference", inputs, attrs)
    if isinstance(expected, Exception):
        assert (type(got), got.args) == (type(expected), expected.args)
        return
    assert_same(got, expected)
    for array in leaves(got):
        assert array.flags.writeable and not any(np.may_share_memory(array, x) for x in leaves(inputs))


def test_every_native_kernel_has_cases():
    elsewhere = {"Erf", "Erfc", "RaggedMatMul"}  # In test_functions.py, and in ragged/test_products.py.
    assert set(NATIVE_OPS) == {*OP_CASES, *elsewhere}


@pytest.mark.parametrize("op", OP_CASES)
def test_valid_inputs_run_in_c(op, monkeypatch):
    for seed in range(30):
        inputs, attrs = OP_CASES[op](Draw(seed))
        expected = outcome(op, "reference", inputs, attrs)
        assert not isinstance(expected, Exception), expected
        with monkeypatch.context() as patch:
            patch.delattr(opreg.kernels.native.common, "_reference")
            assert_same(outcome(op, "native", inputs, attrs), expected)


@pytest.mark.parametrize("op", OP_CASES)
def test_spoilt_inputs(op):
    for seed in range(40):
        draw = Draw(seed)
        inputs, attrs = OP_CASES[op](draw)
        for _ in range(3):
            # An extreme index is an error, but an extreme size may be a request for gigabytes.
            assert_kernels_agree(op, spoil(draw, list(inputs), far=5000), attrs)


@pytest.mark.parametrize(
    "op, inputs",
    [
        ("Gather", [np.array([b"a", b"bc"], object), np.array([1, 1, 0])]),
        ("Gather", [np.zeros((3, 0)), np.array([3])]),
        ("Gather", [np.arange(3), np.array([2**63 - 1])]),
        ("Gather", [np.arange(3), np.array([-(2**31)], "int32")]),
        ("GatherV2", [np.arange(3), np.array(1, "int16"), np.array(0)]),
        ("GatherNd", [np.array([b"a"], object), np.zeros(0, "int64")]),
        ("UnsortedSegmentSum", [np.full(2, 6e4, "float16"), np.array([0, 0]), np.array(1)]),
        ("UnsortedSegmentSum", [np.full(2, 2**31 - 1, "int32"), np.array([0, 0]), np.array(1)]),
        ("SegmentMean", [np.zeros((0, 2)), np.zeros(0, "int64")]),
    ],
)
def test_edges(op, inputs):
    assert_kernels_agree(op, inputs, {})


def test_splits_that_outgrow_int32():
    values, indices = np.zeros((2**20, 0)), np.zeros(2048, "int64")
    (splits,), _ = opreg.raw_ops.RaggedGather([np.array([0, 2**20])], values, indices, OUTPUT_RAGGED_RANK=1)
    assert splits[-1] == 2**31
    with pytest.raises(opreg.errors.OpError, match="int64"):
        opreg.raw_ops.RaggedGather([np.array([0, 2**20], "int32")], values, indices, OUTPUT_RAGGED_RANK=1)


@pytest.mark.parametrize("shape", ["[n,3]", "[3]", "[n,1]", "[]"])
@pytest.mark.parametrize("rows", [0, 2, 200_000])
def test_sums_and_products_in_place(shape, rows):
    with opreg.Graph() as g:
        x, y = opreg.placeholder("float64", "[n,3]"), opreg.placeholder("float64", shape)
        doubled = x + x
        result = y * (doubled * doubled + y)
    assert opreg.explain(g, result).count("in place") == 3
    a, b = (np.random.default_rng(0).random([rows if d is None else d for d in t.shape.as_list()]) for t in (x, y))
    for layout in (np.asarray, lambda array: np.array(array, order="F")):
        assert_same(g.run(result, {x: layout(a), y: layout(b)}), b * ((a + a) * (a + a) + b))


def test_combine_declines_an_output_that_it_would_spoil():
    combine, x = opreg.kernels.native._native.combine, np.ones((2, 2))
    assert combine(x, x[0], "sum", x) is None and combine(x, row := np.ones(2), "sum", row) is None
    assert (x == 1).all() and (row == 1).all()
