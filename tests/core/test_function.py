import pickle
import sys

import numpy as np
import pytest

import opreg
from opreg import errors, raw_ops


@opreg.function
def double(x):
    return x + x


def test_one_trace_per_dtypes_ranks_and_python_arguments():
    f = opreg.function(lambda x, by=1: {"y": x * by, "n": x.shape[0], "by": by})
    for size in (1, 0, 5):
        result = f(np.ones(size))
        assert result["y"].shape == (size,) and result["n"] == size and result["by"] == 1
    assert f.trace_count == 1
    f(np.ones(2, "f")), f(np.ones((2, 2))), f(np.ones(2), by=2), f(np.ones(7), by=2), f(np.ones(7), by=2.0)
    assert f.trace_count == 5


@pytest.mark.parametrize(
    "python, traces",
    [
        (lambda x: x * int(x.shape[0]), 4),
        (lambda x: x * len(x) ** 0.5, 4),
        (lambda x: x if x.shape[0] > 3 else -x, 2),
        (lambda x: x if x.shape[0] == 3 else -x, 2),
        (lambda x: x if x.shape == (3,) else -x, 2),
        (lambda x: x if x.shape[0] % 2 else -x, 2),
        (lambda x: x * max(x.shape[0], 3), 2),
        (lambda x: x / x.shape[0], 1),
    ],
)
def test_forcing_a_dim_specialises(python, traces):
    f = opreg.function(python)
    for size in (2, 3, 4, 5, 3, 2):
        np.testing.assert_allclose(f(np.ones(size)), python(np.ones(size)))
    assert f.trace_count == traces


@pytest.mark.parametrize(
    "python", [lambda x: x if x[0] > 0 else -x, lambda x: x if opreg.where(x > 0).shape[0] == 1 else -x]
)
def test_data_cannot_steer_python(python):
    with pytest.raises(errors.OpError, match="until"):
        opreg.function(python)(np.ones(1))


def test_input_signature():
    spec = opreg.TensorSpec
    f = opreg.function(lambda x, w: x @ w, input_signature=[spec("[n,k]", "float32"), spec("[k,1]", "float32")])
    assert str(f.get_graph().outputs[0].shape) == "[n,1]"
    assert f([[1, 2]], w=[[3], [4]]).tolist() == [[11]] and f.trace_count == 1
    with pytest.raises(errors.ShapeError, match="k = 2"):
        f([[1, 2]], [[3]])


def test_stateful_nodes_always_run_in_order():
    log = []
    with opreg.registry_scope():
        opreg.register_op("Record", ["x: int32"], stateful=True)
        opreg.kernel("Record")(lambda x: log.append(int(x)))
        f = opreg.function(lambda x: [raw_ops.Record(x), raw_ops.Record(1), raw_ops.Record(1), x][-1])
        f(np.int32(5)), f(np.int32(6))
    assert log == [5, 1, 1, 6, 1, 1]


def test_closed_over_arrays_are_copied():
    weights = np.ones(2)
    f = opreg.function(lambda x: x * weights)
    f(np.ones(2))
    weights[:] = 5
    assert f(np.ones(2)).tolist() == [1, 1]


def test_cached_calls_do_no_shape_work():
    calls = []
    with opreg.registry_scope():
        opreg.register_op("Counted", ["x: T"], ["y: T"], ["T: type"])
        opreg.kernel("Counted")(lambda x: x + 1)
        opreg.shape_fn("Counted")(lambda c: (calls.append(1), c.input("x"))[1])
        for call in (raw_ops.Counted, opreg.function(raw_ops.Counted)):
            call(np.ones(3))
            before = len(calls)
            call(np.zeros(3))
            assert len(calls) == before


def test_functions_pickle(monkeypatch):
    assert pickle.loads(pickle.dumps(double))(np.ones(2)).tolist() == [2, 2]
    monkeypatch.setitem(sys.modules, "cloudpickle", None)
    f = opreg.function(lambda x: x * 3)
    f(np.ones(1))
    copy = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(f))))  # The copy of a copy still has the traces.
    assert copy(np.ones(2)).tolist() == [3, 3]
    with pytest.raises(errors.NotFoundError, match="without its code"):
        copy(np.ones((2, 2)))


def test_methods_and_nested_functions():
    class Model:
        @opreg.function
        def call(self, x):
            return double(double(x))

    assert Model().call(np.ones(1)).tolist() == [4]


def test_profile_gives_time_and_bytes_per_node():
    rows = opreg.profile(lambda x: opreg.tanh(x + x), np.ones(10))
    assert [(row.op, row.bytes) for row in rows] == [("AddV2", 80), ("Tanh", 80)]
    assert all(row.seconds > 0 for row in rows) and "Tanh" in str(rows)


def test_repeated_calls_tell_composites_from_their_parts():
    count = opreg.function(lambda *args: opreg.constant(len(args)) + opreg.reduce_sum(args[0]))
    values, splits = np.array([1, 2], "int32"), np.array([0, 2])
    rows = opreg.RaggedTensor.from_row_splits(values, splits)
    swapped = opreg.RaggedTensor.from_row_splits(values.astype(">i4"), splits)
    for _ in range(2):
        assert [count(rows), count(values, splits), count(rows * 2), count(swapped), count(rows, 7)] == [4, 5, 7, 4, 5]
