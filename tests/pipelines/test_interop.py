import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import opreg
from opreg import RaggedTensor, errors
from opreg.ragged import constant

ROWS = [[1, 2], [], [3], [4, 5, 6], []]
TENSORS = {
    "plain": lambda: constant(ROWS),
    "int32 splits": lambda: constant(ROWS, "float16", row_splits_dtype="int32"),
    "nested": lambda: constant([[[1.5], []], [], [[2.0, 3.0]]]),
    "inner dims": lambda: RaggedTensor.from_row_lengths(np.arange(12).reshape(2, 3, 2), [0, 2]),
    "empty inner dim": lambda: RaggedTensor.from_row_lengths(np.zeros((3, 0)), [1, 2]),
    "uniform": lambda: RaggedTensor.from_uniform_row_length(constant(ROWS[:4]), 2),
    "only uniform": lambda: RaggedTensor.from_uniform_row_length(np.arange(6), 3),
    "strided": lambda: RaggedTensor.from_row_splits(np.arange(8)[::-2], np.array([0, 9, 1, 9, 4])[::2]),
    "no rows": lambda: RaggedTensor.from_row_splits(np.zeros(0, "uint8"), [0]),
    "bools": lambda: constant([[True], [False, True]]),
    "strings": lambda: constant([[b"k\0", b""], [], [b"\xff"]]),
    "no strings": lambda: constant([[], []], "string"),
}


def assert_same(a, b):
    assert (a.to_list(), a.dtype, a.shape.as_list()) == (b.to_list(), b.dtype, b.shape.as_list())


@pytest.fixture
def ak():
    return pytest.importorskip("awkward")


@pytest.mark.parametrize("name", TENSORS)
def test_arrow_round_trip(name):
    x = TENSORS[name]()
    array = pa.array(x)  # Through the PyCapsule interface.
    array.validate(full=True)
    assert array.to_pylist() == x.to_list()
    assert_same(RaggedTensor.from_arrow(array), x)
    assert_same(RaggedTensor.from_arrow(x), x)


@pytest.mark.parametrize("name", TENSORS)
def test_awkward_round_trip(name, ak):
    x = TENSORS[name]()
    array = x.to_awkward()
    assert ak.is_valid(array) and array.to_list() == x.to_list()
    assert_same(RaggedTensor.from_awkward(array), x)


@pytest.mark.parametrize("library", ["arrow", "awkward"])
@pytest.mark.parametrize("splits_dtype", ["int32", "int64"])
def test_memory_is_shared(library, splits_dtype, ak):
    x = constant(ROWS, row_splits_dtype=splits_dtype)
    theirs, read = getattr(x, f"to_{library}")(), getattr(RaggedTensor, f"from_{library}")
    assert np.shares_memory(read(theirs).flat_values, x.flat_values)
    assert np.shares_memory(read(theirs[2:]).flat_values, x.flat_values)
    assert np.shares_memory(read(theirs).row_splits, x.row_splits)


@pytest.mark.parametrize("kind", [pa.list_, pa.large_list, pa.list_view, pa.large_list_view])
def test_sliced_and_chunked_arrow(kind):
    rows = [[[1], [2, 3]], [], [[]], [[4], [5]], [[6, 7, 8]]]
    array = pa.array([None, [[None]], *rows, [None]], kind(kind(pa.int16())))[2:-1]
    for start in range(6):
        for stop in range(start, 6):
            chunked = pa.chunked_array([array[start:stop], array[:0], array[stop:]])
            assert RaggedTensor.from_arrow(array[start:stop]).to_list() == rows[start:stop]
            assert RaggedTensor.from_arrow(chunked).to_list() == rows[start:]
    assert RaggedTensor.from_arrow(pa.chunked_array([], array.type)).shape.as_list() == [0, None, None]


def test_sliced_and_chunked_fixed_size_lists():
    array = pa.array([[[1, 2]], [[3, 4], [5, 6]], []], pa.list_(pa.list_(pa.int8(), 2)))
    x = RaggedTensor.from_arrow(pa.chunked_array([array[1:], array[:1]]))
    assert (x.to_list(), x.flat_values.shape) == ([[[3, 4], [5, 6]], [], [[1, 2]]], (3, 2))


def test_chunks_that_outgrow_int32_splits():
    inner = pa.Array.from_buffers(pa.list_(pa.int8(), 0), 2**30, [None], children=[pa.array([], pa.int8())])
    chunk = pa.ListArray.from_arrays([0, 2**30], inner)
    assert RaggedTensor.from_arrow(pa.chunked_array([chunk] * 3)).row_splits.tolist() == [0, 2**30, 2**31, 3 * 2**30]


def test_reordered_awkward_rows(ak):
    array = ak.Array([[[1], None], [[2, 3], []], None, [[4]]])[[3, 1, 3]][:, ::-1]
    assert RaggedTensor.from_awkward(array).to_list() == [[[4]], [[], [2, 3]], [[4]]]
    assert RaggedTensor.from_awkward(ak.Array([["é"], []])).to_list() == [["é".encode()], []]
    assert RaggedTensor.from_awkward(ak.Array(np.ones((2, 1, 3)))).shape.as_list() == [2, 1, 3]


@pytest.mark.parametrize(
    "rows, message",
    [
        ([[1], [], None], "row 2 is null"),
        ([[], [1, 2], [], [None, 3]], "row 3 holds a null"),
        ([[[1]], [], [[], None]], "row 2 holds a null"),
        ([[["a"]], [[], ["b", None]]], "row 1 holds a null"),
        ([[], [None]], "row 1 holds a null"),
    ],
)
def test_nulls_name_their_row(rows, message, ak):
    array = pa.array(rows[-1:] + rows)[1:]
    for column in (array, pa.chunked_array([array[:1], array[1:]])):
        with pytest.raises(errors.InvalidArgumentError, match=message):
            RaggedTensor.from_arrow(column)
    for theirs in (ak.Array(rows), ak.from_arrow(pa.array(rows))):
        with pytest.raises(errors.InvalidArgumentError, match=message):
            RaggedTensor.from_awkward(theirs)


def test_parquet_and_polars_columns(tmp_path):
    pl = pytest.importorskip("polars")
    words = [["a", "é"], [], ["a"], ["b"], []]
    pq.write_table(pa.table({"ids": ROWS, "words": words}), tmp_path / "rows.parquet", row_group_size=2)
    frame = pl.read_parquet(tmp_path / "rows.parquet")
    for table in (pq.read_table(tmp_path / "rows.parquet"), frame, frame.cast({"words": pl.List(pl.Categorical)})):
        assert RaggedTensor.from_arrow(table["ids"]).to_list() == ROWS
        assert RaggedTensor.from_arrow(table["words"]).to_list() == [[w.encode() for w in row] for row in words]
    assert pl.Series(constant(ROWS)).to_list() == ROWS
    for column in (pl.Series([1, 2, None]), pa.array([1, 2, None]), pa.chunked_array([[1.0], [2.0, None]])):
        with pytest.raises(errors.InvalidArgumentError, match="row 2 is null"):
            opreg.gather(column, [0])


@pytest.mark.parametrize(
    "column, message",
    [
        (ROWS, "PyCapsule"),
        (pa.array([1, 2]), "column of lists"),
        (pa.table({"a": ROWS}), "pass one column"),
        (pa.array([[1]], pa.list_(pa.timestamp("s"))), "timestamp"),
    ],
)
def test_what_is_not_a_list_column(column, message):
    with pytest.raises(errors.DTypeError, match=message):
        RaggedTensor.from_arrow(column)


def test_bad_splits_and_graph_tensors_are_not_exported():
    with pytest.raises(errors.InvalidArgumentError, match="splits"):
        RaggedTensor.from_row_splits([1, 2], [0, 9, 2], validate=False).to_arrow()
    with opreg.Graph() as graph:
        x = RaggedTensor.from_arrow(pa.array(ROWS))
        with pytest.raises(errors.DTypeError, match="until its graph runs"):
            x.to_arrow()
    assert graph.run(x).to_list() == ROWS


_HIDDEN_NULL = pa.DictionaryArray.from_arrays([0, 1], [5, None])


@pytest.mark.parametrize(
    "make",
    [
        lambda: _HIDDEN_NULL,
        lambda: pa.chunked_array([_HIDDEN_NULL]),
        lambda: pa.RunEndEncodedArray.from_arrays([1, 2], [5, None]),
        lambda: pa.table({"a": [1, 2], "b": _HIDDEN_NULL}),
        lambda: pa.record_batch({"a": [5, None]}),
        lambda: [pa.array([5, None])],
        lambda: pytest.importorskip("polars").DataFrame({"a": [5, None]}),
        lambda: pytest.importorskip("polars").Series([{"a": 5}, {"a": None}]),
        lambda: pytest.importorskip("polars").Series([1, 2, 3, None]).reshape((2, 2)),
    ],
)
def test_no_null_becomes_nan(make):
    with pytest.raises(errors.InvalidArgumentError, match="row 1 is null"):
        opreg.identity(make())


def test_nan_is_no_null():
    unused_null = pa.DictionaryArray.from_arrays([0, 0], [np.nan, None])
    for value in (pa.table({"a": [np.nan]}), [pa.array([np.nan])], unused_null):
        assert np.isnan(opreg.identity(value)).all()


@pytest.mark.heavy
def test_torch():
    torch = pytest.importorskip("torch")
    for name in ("plain", "int32 splits", "inner dims", "only uniform", "strided", "bools"):
        x = TENSORS[name]()
        assert [row.tolist() for row in x.to_torch().unbind()] == x.to_list()
        assert RaggedTensor.from_torch(x.to_torch()).to_list() == x.to_list()
    x = constant(ROWS)
    assert np.shares_memory(RaggedTensor.from_torch(x.to_torch()).flat_values, x.flat_values)
    read_only = RaggedTensor.from_arrow(pa.array(ROWS))
    read_only.to_torch().values().zero_()
    assert read_only.to_list() == ROWS

    values = torch.arange(6.0, requires_grad=True)
    jagged = torch.nested.nested_tensor_from_jagged
    assert RaggedTensor.from_torch(jagged(values, torch.tensor([1, 3, 4]))).to_list() == [[1, 2], [3]]
    gaps = jagged(values, torch.tensor([0, 3, 6]), torch.tensor([1, 2]))
    assert RaggedTensor.from_torch(gaps).to_list() == [[0], [3, 4]]
    for offsets, lengths in ((torch.int32, torch.int64), (torch.int64, torch.int32), (torch.int32, torch.int32)):
        mixed = jagged(values, torch.tensor([0, 3, 6], dtype=offsets), torch.tensor([1, 2], dtype=lengths))
        assert RaggedTensor.from_torch(mixed).to_list() == [[0], [3, 4]]
    assert x.to_torch().to_padded_tensor(0).tolist() == x.to_tensor().tolist()
    assert TENSORS["no rows"]().to_torch().shape[0] == 0
    with pytest.raises(errors.ShapeError, match="transpose"):
        RaggedTensor.from_torch(TENSORS["inner dims"]().to_torch().transpose(1, 2))
    with pytest.raises(errors.ShapeError, match="one ragged dim"):
        TENSORS["nested"]().to_torch()
    dense = torch.arange(3)
    assert np.shares_memory(opreg.convert_to_tensor(dense), dense.numpy())
