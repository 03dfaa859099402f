"""Each kind of fault that users meet in tensor libraries, tried on every op that could have it."""

import numpy as np
import pytest

import opreg as tf
from opreg.errors import DTypeError, InvalidArgumentError, OpError, OutOfRangeError

X = np.random.default_rng(0).uniform(0.5, 2, (2, 3, 4))
NAN, INF = np.nan, np.inf


def same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=isinstance(expected, np.ndarray))


def with_gradient(function, x, declared):
    with tf.Graph() as graph:
        source = tf.placeholder(x.dtype, declared)
        y = function(source)
        (grad,) = tf.gradients(y * y if y.dtype.kind == "f" else y, source)
        return graph.run([y, tf.zeros_like(source) if grad is None else tf.convert_to_tensor(grad)], {source: x})


REDUCTIONS = {
    tf.reduce_sum: np.sum,
    tf.reduce_prod: np.prod,
    tf.reduce_mean: np.mean,
    tf.reduce_max: np.max,
    tf.reduce_min: np.min,
    tf.reduce_logsumexp: lambda x, axis: np.log(np.exp(x).sum(axis)),
    tf.math.reduce_std: np.std,
    tf.math.reduce_euclidean_norm: lambda x, axis: np.sqrt((x * x).sum(axis)),
    tf.math.count_nonzero: np.count_nonzero,
}
# A function of a tensor and an axis, and the same in NumPy.
ALONG_AN_AXIS = {
    **{function.__name__: (function, reference) for function, reference in REDUCTIONS.items()},
    "argmax": (tf.argmax, np.argmax),
    "argmin": (tf.argmin, np.argmin),
    "cumsum": (tf.cumsum, np.cumsum),
    "cumprod": (tf.math.cumprod, np.cumprod),
    "sort": (tf.sort, np.sort),
    "argsort": (tf.argsort, np.argsort),
    "softmax": (tf.nn.softmax, lambda x, a: np.exp(x) / np.exp(x).sum(a, keepdims=True)),
    "log_softmax": (tf.nn.log_softmax, lambda x, a: x - np.log(np.exp(x).sum(a, keepdims=True))),
    "l2_normalize": (tf.math.l2_normalize, lambda x, a: x / np.linalg.norm(x, axis=a, keepdims=True)),
    "norm": (lambda x, a: tf.norm(x, 1, a), lambda x, a: np.abs(x).sum(a)),
    "concat": (lambda x, a: tf.concat([x, x], a), lambda x, a: np.concatenate([x, x], a)),
    "split": (lambda x, a: tf.split(x, [0, -1], a)[1], lambda x, a: np.split(x, [0], a)[1]),
    "repeat": (lambda x, a: tf.repeat(x, 2, a), lambda x, a: np.repeat(x, 2, a)),
    "reverse": (lambda x, a: tf.reverse(x, [a]), np.flip),
    "roll": (lambda x, a: tf.roll(x, 1, a), lambda x, a: np.roll(x, 1, a)),
}


@pytest.mark.parametrize("name", ALONG_AN_AXIS)
def test_negative_axes(name):
    function, reference = ALONG_AN_AXIS[name]
    for axis in range(3):
        np.testing.assert_allclose(function(X, axis - 3), reference(X, axis))
        back, front = (with_gradient(lambda x, a=a: function(x, a), X, [None] * 3) for a in (axis - 3, axis))
        np.testing.assert_allclose(back[0], reference(X, axis))
        np.testing.assert_allclose(back[1], front[1], atol=1e-12)
    for axis in (3, -4):
        with pytest.raises(OpError, match="not in"):
            function(X, axis)


def test_negative_axes_that_count_in_the_result():
    for axis in range(-4, 4):
        same(tf.expand_dims(X, axis), np.expand_dims(X, axis))
        same(tf.unstack(tf.stack([X, -X], axis), axis=axis)[1], -X)
        same(tf.squeeze(np.expand_dims(X, axis), axis), X)


@pytest.mark.parametrize("function", REDUCTIONS)
def test_negative_axes_are_resolved_before_any_is_removed(function):
    np.testing.assert_allclose(function(X, [-1, -2]), REDUCTIONS[function](X, (1, 2)))


MOVERS = {
    "reshape": (lambda x: tf.reshape(x, [-1]), np.ravel),
    "transpose": (tf.transpose, np.transpose),
    "broadcast_to": (lambda x: tf.broadcast_to(x[None], tf.concat([[2], tf.shape(x)], 0)), lambda x: np.stack([x, x])),
    "stack": (lambda x: tf.stack([x, x], -1), lambda x: np.stack([x, x], -1)),
    "tile": (lambda x: tf.tile(x, [2, 1, 3]), lambda x: np.tile(x, [2, 1, 3])),
    "slice": (lambda x: tf.slice(x, [0, 0, 0], [-1, -1, 0]), lambda x: x[..., :0]),
    "strided_slice": (lambda x: tf.strided_slice(x, [9], [-9], [-2]), lambda x: x[::-2]),
    "pad": (lambda x: tf.pad(x, [[1, 0], [0, 0], [0, 2]])[1:, :, :-2], lambda x: x),
    "where": (lambda x: tf.where(tf.equal(x, x), x, tf.zeros_like(x)), lambda x: x),
    "boolean_mask": (lambda x: tf.boolean_mask(x, tf.equal(x, x)), np.ravel),
    "band_part": (lambda x: tf.linalg.band_part(x, -1, -1), lambda x: x),
    "diag": (lambda x: tf.linalg.diag_part(tf.linalg.diag(x)), lambda x: x),
    "partition": (lambda x: tf.dynamic_partition(x, tf.ones(tf.shape(x), tf.int32), 2)[1], np.ravel),
    "stitch": (lambda x: tf.dynamic_stitch([tf.range(tf.shape(x)[0])[::-1]], [x]), lambda x: x[::-1]),
    "unique": (lambda x: tf.gather(*tf.unique(tf.reshape(x, [-1]))), np.ravel),
    "reverse_sequence": (
        lambda x: tf.reverse_sequence(x, tf.fill(tf.shape(x)[:1], tf.shape(x)[2]), -1, 0),
        lambda x: x[..., ::-1],
    ),
    **{
        name: tuple(lambda x, f=f: f(x, -2) for f in ALONG_AN_AXIS[name])
        for name in ("concat", "split", "repeat", "reverse", "roll")
    },
}
DTYPES = [
    "bool",
    "int8",
    "int16",
    "int32",
    "int64",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "float16",
    "float32",
    "float64",
    "complex64",
    "complex128",
]
STRINGS = np.resize(np.array([b"k\0", b"\0\0", b"k", b"", b"\xff"], object), X.shape)


@pytest.mark.parametrize("name", MOVERS)
def test_every_dtype_moves(name):
    function, reference = MOVERS[name]
    for x in [STRINGS, *((X * 3).astype(dtype) for dtype in DTYPES)]:
        same(function(x), reference(x))
    same(tf.function(lambda x: function(x))(STRINGS), reference(STRINGS))


def test_trailing_nuls_survive_scalars_and_lists():
    assert tf.fill([1], b"a\0").tolist() == [b"a\0"]
    assert tf.pad([b"a"], [[0, 1]], constant_values=b"\0").tolist() == [b"a", b"\0"]
    assert tf.one_hot([0], 2, b"y\0", b"\0").tolist() == [[b"y\0", b"\0"]]
    assert tf.where([True, False], b"a\0", b"\0").tolist() == [b"a\0", b"\0"]
    assert tf.stack([b"a\0", b"a"]).tolist() == [b"a\0", b"a"]
    assert [x.item() for x in tf.unstack([b"a\0", b"a"])] == [b"a\0", b"a"]
    assert tf.equal([b"a\0", b"a"], b"a").tolist() == [False, True]
    assert tf.add(b"a\0", b"\0").item() == b"a\0\0"
    assert tf.sort([b"a\0", b"a"]).tolist() == tf.unique([b"a", b"a\0", b"a"]).y.tolist() == [b"a", b"a\0"]


ON_EMPTY = {
    **{name: function for name, (function, _) in MOVERS.items()},
    **{name: lambda x, f=f: f(x, -2) for name, (f, _) in ALONG_AN_AXIS.items() if not name.startswith("argm")},
    "matmul": lambda x: tf.matmul(x, x, transpose_b=True),
    "einsum": lambda x: tf.einsum("bij,bkj->ik", x, x),
    "softmax_last": tf.nn.softmax,
    "cross_entropy": lambda x: tf.nn.softmax_cross_entropy_with_logits(x, x),
    "top_k": lambda x: tf.math.top_k(x, 0).values,
    "bincount": lambda x: tf.math.bincount(tf.cast(x, tf.int32), x, axis=-1),
    "dropout": lambda x: tf.nn.dropout(x, 0.5),
    "clip_by_norm": lambda x: tf.clip_by_norm(x, 1.0),
    "trace": tf.linalg.trace,
}


@pytest.mark.parametrize("name", ON_EMPTY)
def test_empty_tensors(name):
    for shape in [(0, 3, 2), (2, 0, 3), (2, 3, 0)]:
        x = np.ones(shape)
        for declared in (shape, [None] * 3):
            y, grad = with_gradient(ON_EMPTY[name], x, declared)
            assert y.shape == ON_EMPTY[name](x).shape
            same(grad, x)


def test_reductions_of_nothing():
    empty = np.zeros(0, "float32")
    functions = (tf.reduce_sum, tf.reduce_prod, tf.reduce_mean, tf.reduce_max, tf.reduce_min, tf.reduce_logsumexp)
    same([function(empty) for function in functions], [0, 1, NAN, -INF, INF, -INF])
    assert tf.reduce_max(empty.astype("int8")) == -128
    assert tf.reduce_all(empty > 0) and not tf.reduce_any(empty > 0)


@pytest.mark.parametrize("position", range(3))
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_nan_wins_wherever_it_stands(position, dtype):
    x = np.insert([1.0, 3.0], position, NAN).astype(dtype)
    for function in (tf.reduce_max, tf.reduce_min, tf.reduce_logsumexp, lambda x: tf.norm(x, INF)):
        assert np.isnan(function(x))
    for function in (tf.nn.relu, tf.nn.relu6, lambda x: tf.maximum(2, x), lambda x: tf.clip_by_value(x, 0, 2)):
        assert np.isnan(function(x)[position]) and np.isnan(tf.function(lambda x, f=function: f(x))(x)[position])
    assert tf.argmax(x) == tf.argmin(x) == tf.math.top_k(x).indices[0] == tf.argsort(x)[-1] == position


def test_infinities_do_not_become_finite_or_nan():
    assert tf.reduce_max([-INF, -INF]) == tf.reduce_logsumexp([-INF, -INF]) == -INF
    assert tf.reduce_min([INF]) == tf.reduce_logsumexp([INF, 1]) == INF
    assert tf.nn.softmax([[-INF, 1000.0]]).tolist() == [[0, 1]]
    assert tf.nn.softmax_cross_entropy_with_logits([0, 1], [-INF, 2.0]) == 0
    same(tf.grad(tf.reduce_max)(np.array([-INF, -INF])), [0.5, 0.5])


def test_half_precision_totals_keep_growing():
    ones = np.ones((5000, 2), "float16")
    assert tf.reduce_sum(ones, 0)[0] == tf.cumsum(ones)[-1, 0] == 5000
    assert tf.reduce_mean(ones * 100) == 100
    assert tf.math.bincount(np.zeros(5000, int), ones[:, 0]) == 5000


@pytest.mark.parametrize("op", ["FloorDiv", "FloorMod", "Div", "TruncateDiv", "Mod", "TruncateMod"])
def test_integer_division(op):
    divide = getattr(tf.raw_ops, op)
    for call in (divide, tf.function(lambda x, y: divide(x, y))):
        with pytest.raises(InvalidArgumentError, match=r"division by zero: y\[1\] = 0"):
            call(np.int32([4, 4]), np.int32([2, 0]))
        assert call(np.int64([-(2**63)]), np.int64([-1])) == (0 if "Mod" in op else -(2**63))
    with pytest.raises(InvalidArgumentError, match="division by zero"):
        tf.function(lambda x: divide(x, 0))(np.int32([4]))


def test_data_wraps_around():
    big = np.int32([2**31 - 1, 1])
    same(tf.add(big, 1), np.int32([-(2**31), 2]))
    assert tf.reduce_sum(big) == tf.cumsum(big)[1] == tf.function(lambda: tf.reduce_sum(big))() == -(2**31)
    assert tf.reduce_mean(big) == 2**30
    assert tf.reduce_mean(np.int64([2**63 - 1, 2**63 - 3])) == 2**63 - 2
    assert tf.reduce_mean(np.int64([-(2**63), -(2**63), 5])) == -((2**64 - 5) // 3)
    same(tf.range(np.int64(2**63 - 3), 2**63 - 1), np.int64([2**63 - 3, 2**63 - 2]))


HUGE = np.broadcast_to(False, (2**16, 2**16))


@pytest.mark.parametrize(
    "call",
    [
        lambda: tf.size(HUGE),
        lambda: tf.function(lambda x: tf.size(x))(HUGE),
        lambda: tf.shape(np.zeros((2**31, 0))),
        lambda: tf.one_hot([0], np.int64(2**32 + 2)),
        lambda: tf.repeat([1, 2, 3], np.int64([2**63 - 1, 2**63 - 1, 3])),
        lambda: tf.tile([1, 2, 3, 4], np.int64([2**62])),
        lambda: tf.pad([1], np.int64([[2**63 - 1, 2**63 - 1]])),
        lambda: tf.math.top_k(np.arange(2**15 + 1), index_type=tf.int16),
        lambda: tf.add(np.int8([1]), 300),
        lambda: tf.pow([2], [-1]),
    ],
)
def test_sizes_and_positions_never_wrap(call):
    with pytest.raises(OpError):
        call()


@pytest.mark.parametrize("bad", [-1, 3])
@pytest.mark.parametrize(
    "call",
    [
        lambda i: tf.nn.sparse_softmax_cross_entropy_with_logits([0, i], np.ones((2, 3))),
        lambda i: tf.dynamic_partition([1, 2], [0, i], 3),
        lambda i: tf.math.invert_permutation([0, i, 1]),
        lambda i: tf.math.in_top_k([0, i], np.ones((2, 3)), 1),
        lambda i: tf.math.confusion_matrix([0, i], [0, 0], 3),
    ],
)
def test_indices_out_of_range(call, bad):
    with pytest.raises(OutOfRangeError, match=rf"\[1.*{bad}"):
        call(bad)


def test_arrays_are_never_cast_silently():
    for function in (tf.add, tf.maximum, tf.divide, tf.matmul, lambda x, y: tf.concat([x, y], 0)):
        with pytest.raises(DTypeError):
            function(np.ones((1, 1), "float32"), np.ones((1, 1), "float64"))
