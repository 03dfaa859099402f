"""The symbolic shapes and values that the array and math ops infer."""

import itertools

import numpy as np
import pytest

import opreg as tf
from opreg.errors import OpError, ShapeError
from opreg.shapes import evaluate


def build(inputs, expression):
    """`expression` on float placeholders x, y and z, with the shapes in `inputs`."""
    shapes = [None if text.strip() == "?" else text.strip() for text in inputs.split(";")]
    tensors = {name: tf.placeholder("float32", shape, name) for name, shape in zip("xyz", shapes, strict=False)}
    return eval(expression, {"tf": tf, "np": np, **tensors}), tensors


SHAPES = [
    ("[b,s,64]", "tf.reshape(x, [-1, 64])", "[b*s,64]"),
    ("[b,s,64]", "tf.reshape(x, [tf.shape(x)[0], -1, 8])", "[b,8*s,8]"),
    ("[b,s]", "tf.reshape(x, x.shape[::-1])", "[s,b]"),
    ("[b,s]", "tf.reshape(x, [tf.reduce_prod(tf.shape(x))])", "[b*s]"),
    ("[b,s]", "tf.expand_dims(x, -2)", "[b,1,s]"),
    ("[b,1,s]", "tf.squeeze(x, -2)", "[b,s]"),
    ("[b,1]", "tf.squeeze(x)", "?"),  # b may be 1 too.
    ("[a,b,c]", "tf.transpose(x)", "[c,b,a]"),
    ("[a,b,c]", "tf.linalg.matrix_transpose(x)", "[a,c,b]"),
    ("[s,1]; [b,s,4]", "tf.broadcast_to(x, tf.shape(y))", "[b,s,4]"),
    ("[a,3]; [b,3]", "tf.concat([x, y, x], -2)", "[2*a + b,3]"),
    ("[a,3]; [a,3]", "tf.stack([x, y], -1)", "[a,3,2]"),
    ("[a,3]", "tf.unstack(x, axis=-1)[2]", "[a]"),
    ("[a,6*h]", "tf.split(x, 3, -1)[1]", "[a,2*h]"),
    ("[n + 2]", "tf.split(x, [2, -1])[1]", "[n]"),
    ("[a,3]; [k]", "tf.tile(x, [2, tf.size(y)])", "[2*a,3*k]"),
    ("[a,3]", "tf.repeat(x, 2, axis=0)", "[2*a,3]"),
    ("[a,3]", "tf.repeat(x, [1, 0, 4], axis=-1)", "[a,5]"),
    ("[a,3]", "tf.pad(x, [[1, 2], [0, 0]])", "[a + 3,3]"),
    ("[n]", "tf.pad(x, [[0, -tf.size(x) % 8]])[::8]", "[(n + 7)//8]"),
    ("[n]", "x[1:]", "[max(n - 1, 0)]"),
    ("[n]", "x[:4]", "[min(n, 4)]"),
    ("[n,m]", "x[::-2, None, ..., :]", "[(n + 1)//2,1,m]"),
    ("[n + 1,m]", "x[-1]", "[m]"),
    ("[n,m]", "tf.roll(tf.reverse(x, [-1]), 1, 0)", "[n,m]"),
    ("[n,m]", "tf.range(tf.shape(x)[1], dtype=tf.float32)", "[m]"),
    ("[n,m]", "tf.eye(x.shape[0], x.shape[1])", "[n,m]"),
    ("[n,m]", "tf.linspace(0.0, 1.0, tf.shape(x)[0])", "[n]"),
    ("[n]; [m]", "tf.meshgrid(x, y)[0]", "[m,n]"),
    ("[n,m + 1]", "tf.one_hot(tf.argmax(x, -1), tf.shape(x)[1])", "[n,m + 1]"),
    ("[n]; [m]", "tf.sequence_mask(x, tf.size(y))", "[n,m]"),
    ("[n,m]", "tf.where(x > 0)", "[where_n,2]"),
    ("[n,m,3]", "tf.boolean_mask(x, x[..., 0] > 0)", "[where_n,3]"),
    ("[n]", "tf.unique(x).y", "[unique_n]"),
    ("[n]", "tf.unique(x).idx", "[n]"),
    ("[n,m + 2]", "tf.math.top_k(x, 2).indices", "[n,2]"),
    ("[n,m]", "tf.argsort(x, axis=0)", "[n,m]"),
    ("[b,n]; [b,m]", "tf.searchsorted(x, y)", "[b,m]"),
    ("[b,n]", "tf.math.bincount(tf.cast(x, tf.int32), minlength=5, maxlength=5, axis=-1)", "[b,5]"),
    ("[b,1]; [s]", "x + y", "[b,s]"),
    ("[n,1]; [4]", "x * y", "[n,4]"),
    ("[a,b,c]", "tf.reduce_sum(x, [-1, 0])", "[b]"),
    ("[a,b,c]", "tf.reduce_logsumexp(x, -2, keepdims=True)", "[a,1,c]"),
    ("?", "tf.reduce_max(x)", "[]"),
    ("[b,m,k]; [n,k]", "tf.matmul(x, y, transpose_b=True)", "[b,m,n]"),
    ("[b,h,q,d]; [b,h,k,d]", "tf.einsum('...qd,...kd->...qk', x, y)", "[b,h,q,k]"),
    ("[a,k]; [k,b,c]", "tf.tensordot(x, y, 1)", "[a,b,c]"),
    ("[b,m,n]", "tf.linalg.diag_part(x)", "[b,min(m, n)]"),
    ("[b,n]", "tf.nn.dropout(x, 0.5, noise_shape=[None, 1])", "[b,n]"),
    ("[b,n]", "tf.random.normal(tf.shape(x)[::-1])", "[n,b]"),
    ("[b,n]", "tf.random.shuffle(x)", "[b,n]"),
]


@pytest.mark.parametrize(("inputs", "expression", "shape"), SHAPES)
def test_shape(inputs, expression, shape):
    with tf.Graph() as graph:
        result, tensors = build(inputs, expression)
    assert str(result.shape) == shape
    if any(x.ndim is None for x in tensors.values()) or result.ndim is None:
        return
    symbols = sorted({symbol for x in tensors.values() for symbol in x.shape.symbols}, key=str)
    for choice in [(0,), (1,), (2, 3), (3, 0), (0, 2), (5, 1, 4)]:
        sizes = dict(zip(symbols, itertools.cycle(choice)))
        feeds = {x: np.ones([evaluate(dim, sizes) for dim in x.shape], "float32") for x in tensors.values()}
        for dim, size in zip(result.shape, graph.run(result, feeds).shape, strict=True):
            if isinstance(dim, int) or dim.symbols <= sizes.keys():
                assert evaluate(dim, sizes) == size, sizes


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("tf.shape(x)[1:] * 2 - 1", "[2*s - 1, 15]"),
        ("tf.concat([tf.shape(x)[:1], [-1]], 0)", "[b, -1]"),
        ("tf.stack([tf.size(x) // 8, tf.rank(x)])", "[b*s, 3]"),
        ("tf.cast(tf.reverse(tf.shape(x), [0]), tf.int64)", "[8, s, b]"),
        ("tf.minimum(tf.shape(x), 4)", "[min(b, 4), min(s, 4), 4]"),
        ("tf.reduce_sum(tf.shape(x), keepdims=True)", "[b + s + 8]"),
        ("tf.broadcast_dynamic_shape(tf.shape(x), [1, 8])", "[b, s, 8]"),
    ],
)
def test_value(expression, value):
    with tf.Graph():
        assert str(build("[b,s,8]", expression)[0].spec.value.tolist()) == value


@pytest.mark.parametrize(
    ("inputs", "expression", "message"),
    [
        ("[2,3]", "tf.reshape(x, [4, -1])", "cannot reshape"),
        ("[n]", "tf.reshape(x, [-1, -1])", "only one size"),
        ("[n,2]", "tf.squeeze(x, 1)", "must have size 1"),
        ("[n,2]", "tf.transpose(x, [0, -2])", "twice"),
        ("[n,2]", "tf.broadcast_to(x, [3, 1])", "cannot broadcast"),
        ("[n,2]; [n,3]", "tf.concat([x, y], 0)", "axis 1"),
        ("[2*n + 1]", "tf.split(x, 2)", "equal parts"),
        ("[n]; [n + 1]", "tf.stack([x, y])", "must be equal"),
        ("[n,2]", "tf.slice(x, [0, 1], [-1, 2])", "does not lie inside"),
        ("[n,2]", "x[0, 0, 0]", "too many indices"),
        ("[n,2]", "tf.pad(x, [[0, 0], [2, 0]], 'REFLECT')", "too small"),
        ("[n,2]", "tf.reduce_sum(x, [1, -1])", "twice"),
        ("[n,0]", "tf.argmax(x, 1)", "must not be empty"),
        ("[n,2]", "tf.math.top_k(x, 3)", "at least k = 3"),
        ("[n,2]", "tf.unique(x)", "rank 1"),
        ("[m,k]; [k + 1,n]", "x @ y", "inner sizes"),
        ("[2,3]", "tf.linalg.inv(x)", "rows and columns"),
        ("[n,1]; [n]", "tf.nn.sigmoid_cross_entropy_with_logits(x, y)", "must be"),
        ("[n]; [n + 1]", "tf.debugging.assert_shapes([(x, ['N']), (y, ['N'])])", "tensor 1"),
    ],
)
def test_error_without_data(inputs, expression, message):
    with tf.Graph(), pytest.raises(ShapeError, match=message):
        build(inputs, expression)


def test_batch_gather_from_primitives():
    with tf.Graph() as graph:
        params, indices = tf.placeholder("float32", "[batch,n,d]"), tf.placeholder("int32", "[batch,k]")
        raw, sizes = tf.raw_ops, tf.raw_ops.Shape(params)
        starts = raw.Reshape(raw.Mul(raw.Range(0, sizes[0], 1), sizes[1]), raw.Pack([sizes[0], 1]))
        rows = raw.Reshape(params, raw.ConcatV2([raw.Prod(sizes[:2], [0], keep_dims=True), sizes[2:]], 0))
        flat = raw.Gather(rows, raw.Reshape(raw.AddV2(indices, starts), [-1]))
        result = raw.Reshape(flat, raw.ConcatV2([raw.Shape(indices), sizes[2:]], 0))
    assert (str(flat.shape), str(result.shape)) == ("[batch*k,d]", "[batch,k,d]")
    x, picks = np.arange(24, dtype="float32").reshape(2, 3, 4), np.array([[2, 0], [1, 1]], "int32")
    np.testing.assert_array_equal(graph.run(result, {params: x, indices: picks}), tf.batch_gather(x, picks))


def test_broadcasting_teaches_nothing_about_its_inputs():
    with tf.Graph() as graph:
        total, inputs = build("[n]; [m]", "x + y")
    assert [str(x.shape) for x in inputs.values()] == ["[n]", "[m]"]
    for n, m, size in [(1, 3, 3), (3, 1, 3), (0, 1, 0)]:
        assert graph.run(total, {"x": np.ones(n, "f"), "y": np.ones(m, "f")}).shape == (size,)
    with pytest.raises(OpError, match="broadcast"):
        graph.run(total, {"x": np.ones(2, "f"), "y": np.ones(3, "f")})


def test_split_along_an_unknown_axis_may_cut_any():
    """TensorFlow's inference tries only the last axis, and so refuses this."""
    with tf.Graph() as graph:
        x, axis = tf.placeholder("float32", [2, None, 2]), tf.placeholder("int32", [])
        parts = tf.split(x, [0, 1, 0], axis)
    shapes = [part.shape for part in graph.run(parts, {x: np.ones((2, 1, 2), "f"), axis: 1})]
    assert shapes == [(2, 0, 2), (2, 1, 2), (2, 0, 2)]
