"""A user's program, for `mypy --strict`. That fails on a `type: ignore` whose line is not rejected."""

from typing import assert_type

import numpy as np
from numpy.typing import NDArray

import opreg
from opreg import RaggedTensor, Tensor
from opreg.graph import Dense, TensorLike

Floats = NDArray[np.float32]


def layer(x: TensorLike, weights: Floats) -> Dense:
    """Serves eager calls and graphs alike."""
    return opreg.nn.relu(opreg.matmul(x, weights) + 1)


def eager(table: Floats) -> Floats:
    rows = assert_type(opreg.gather(table, [2, 0]), Dense)
    best = opreg.math.top_k(rows, k=2)
    assert best.indices.tolist() == [[0, 1], [0, 1]] and rows.shape == (2, 3)
    first, _ = opreg.split(rows, 2)
    loss = opreg.reduce_mean(opreg.square(layer(first, table[:3]) - 1.0))
    if loss > 0:
        np.testing.assert_allclose(float(loss), np.asarray(loss))
    assert_type(opreg.stack([rows, rows]), Dense)
    assert_type(opreg.where(table > 0, table, 0.0), Dense)
    assert_type(opreg.unique([1, 1, 2]).idx, Dense)
    assert_type(opreg.raw_ops.RaggedRange(0, [1, 2], 1).rt_dense_values, Dense)
    return opreg.concat([rows, table], axis=0)


def in_a_graph(table: Floats) -> Tensor:
    with opreg.Graph() as graph:
        x = assert_type(opreg.placeholder("float32", "[batch,3]", "x"), Tensor)
        for result in (x + 1, 2 * x, -x, x[:, None, ...], x < 0, table[:3, :1] + x):
            assert_type(result, Tensor)
        hidden = opreg.zeros([x.shape[0], 3], x.dtype)
        for _ in range(2):
            hidden = opreg.tanh(layer(x, table[:3]) + hidden)
        x = opreg.where(hidden > 0, hidden, opreg.cast(0, x.dtype))
        x = opreg.reshape(x, [opreg.shape(x)[0], -1])
    assert graph.run(x, {"x": table[:3]}).shape == (3, 3) and hidden.op.type == "Tanh"
    return x


def ragged(table: Floats) -> list[float]:
    docs = assert_type(opreg.ragged.constant([[3, 1], [], [2]]), RaggedTensor)
    assert_type(opreg.gather(docs, [2, 0]), RaggedTensor)
    assert_type(opreg.gather(docs, np.array([2, 0], np.int32)), RaggedTensor)
    words = assert_type(opreg.gather(table, docs), RaggedTensor)
    for result in (docs * 2, table[:3, :1, None] * words, opreg.exp(words), opreg.maximum(0, docs), docs == 1):
        assert_type(result, RaggedTensor)
    assert_type(opreg.concat([docs, docs], axis=1), RaggedTensor)
    assert opreg.concat([[[7], [7], [7]], docs], axis=1).to_list()[1] == [7]
    assert_type(opreg.math.top_k(docs, 1).values, RaggedTensor)
    assert_type(RaggedTensor.from_row_lengths(docs.flat_values, [1, 2]).to_tensor(shape=[None, 2]), Dense)
    assert_type(opreg.reduce_sum(docs), Dense)
    with opreg.Graph():
        ids = assert_type(opreg.ragged.placeholder("int32", "[batch,(words)]"), RaggedTensor)
        assert_type(opreg.placeholder("int32", []) + ids, RaggedTensor)
    # Whether these are ragged depends on ranks, so they pass for either.
    assert opreg.nn.softmax(opreg.reduce_sum(words, axis=2)).to_list()[1] == docs[1].tolist()
    totals = opreg.sqrt(opreg.reduce_sum(words, axis=[1, 2]))
    assert_type(totals.row_splits if totals.ndim > 1 else opreg.size(totals), Dense)
    return list(totals.tolist())


def custom(table: Floats) -> None:
    @opreg.custom_op("[n,k] -> [n,k]")
    def scaled(x: Floats, *, factor: float = 2.0) -> Floats:
        return x * np.float32(factor)

    @opreg.custom_op("[n,k] -> [],[]")
    def bounds(x: Floats) -> tuple[Floats, Floats]:
        return np.asarray(x.min()), np.asarray(x.max())

    assert_type(scaled(table, factor=3), Floats)
    assert_type(bounds(table), tuple[Floats, Floats])
    with opreg.Graph():
        assert_type(scaled(opreg.placeholder("float32", "[n,3]"), factor=3), Tensor)

    def rejected() -> None:
        scaled(table, factr=3)  # type: ignore[call-overload]
        scaled(table, factor="3")  # type: ignore[call-overload]


def numpy_code(table: Floats) -> None:
    @opreg.shaped("[n,k] -> [k]")
    def centre(x: Dense, scale: float = 1.0) -> Dense:
        return x.T.reshape(x.shape[1], -1).mean(axis=1) * scale

    assert_type(centre(opreg.identity(table)), Dense)
    assert_type(opreg.check(centre), list[opreg.Finding])
    assert_type(opreg.identity(table).size, int)
    with opreg.Graph():
        x = opreg.placeholder("float32", "[n,3]")
        assert_type(x[[0, -1]].T.astype("float64").sum(0, keepdims=True), Tensor)

    def rejected() -> None:
        centre(opreg.identity(table), scal=2)  # type: ignore[call-arg]
        x.sum(axis="rows")  # type: ignore[arg-type]


def rejected(x: Tensor, docs: RaggedTensor) -> None:
    opreg.gather(x)  # type: ignore[call-overload]
    opreg.gather(x, [0], axes=1)  # type: ignore[call-overload]
    opreg.exp({"x": x})  # type: ignore[call-overload]
    opreg.transpose(docs)  # type: ignore[arg-type]
    opreg.raw_ops.MatMul(x, x, transpose_a="yes")  # type: ignore[arg-type]
    opreg.gather(x, [0]).to_list()  # type: ignore[attr-defined]
    opreg.gather(docs, [0]).tolist()  # type: ignore[attr-defined]
    (x + 1).tolist()  # type: ignore[attr-defined]
    x + None  # type: ignore[arg-type]


def main() -> None:
    table = np.ones((4, 3), np.float32)
    eager(table)
    in_a_graph(table)
    ragged(table)
    custom(table)
    numpy_code(table)
