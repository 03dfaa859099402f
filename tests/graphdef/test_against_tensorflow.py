"""Functions that TensorFlow itself traces and freezes, in each form that it writes."""

import numpy as np
import pytest

import opreg

pytestmark = pytest.mark.heavy

RANDOM = np.random.default_rng(0)
X, IDS = RANDOM.normal(size=(3, 4)).astype("f"), np.array([[1, 2, 3], [4, 0, 9]], "i")


@pytest.fixture(scope="module")
def tf():
    return pytest.importorskip("tensorflow")


def cases(tf):
    """Each function with its arguments."""
    table, w = (tf.Variable(RANDOM.normal(size=shape).astype("f")) for shape in ((10, 4), (4, 3)))
    rows, deep = tf.ragged.constant([[3, 1, 4], [], [5, 9]]), tf.ragged.constant([[[1, 2], [3]], [], [[4], [], [5, 6]]])
    reals, inner = tf.cast(rows, "float32"), tf.function(lambda x: (tf.split(x, 2, 1), tf.math.top_k(x, 2)))

    def gradient(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = tf.reduce_mean(tf.nn.gelu(tf.concat([x, x * x], 0) @ w)) + tf.reduce_prod(x[1:])
        return tape.gradient(y, x)

    def diagonals(x):
        for k, align in zip([(-2, 1), (1, 3), (-2, -1), (-1, 2), 2], ["RIGHT_LEFT", "LEFT_RIGHT"] * 3, strict=False):
            part = tf.linalg.diag_part(x, k=k, padding_value=9, align=align)
            yield part, tf.linalg.set_diag(x, -part, k=k, align=align), tf.linalg.diag(part, k=k, align=align)
        yield tf.linalg.diag(x[0], k=-1, num_cols=6, padding_value=2)

    def branch_in_loop(x):
        def step(i, y):
            return i + 1, tf.cond(i % 2 == 0, lambda: tf.tanh(y) + x, lambda: tf.map_fn(tf.cumsum, y))

        return tf.while_loop(lambda i, _: i < 3, step, (0, x))

    yield lambda ids: tf.nn.softmax(tf.reduce_mean(tf.nn.embedding_lookup(table, ids), 1) @ w), IDS
    yield lambda x: (inner(x), inner(x * 2), tf.nn.moments(x, [1]), tf.argsort(x)), X
    yield lambda ids: (tf.sequence_mask(ids[0]), tf.repeat(ids[0], ids[0]), tf.math.bincount(ids)), IDS
    yield gradient, X
    yield branch_in_loop, X
    yield lambda x: tf.cond(tf.reduce_sum(x) > 0, lambda: x @ w, lambda: -x[:, :3]), X
    yield lambda x: tf.switch_case(tf.shape(x)[0] - 2, [lambda: x, lambda: x + 1, lambda: x * 3]), X
    yield lambda x: tf.while_loop(lambda y: tf.size(y) < 40, lambda y: [tf.concat([y, -y], 0)], [x]), X
    yield lambda r, picks: tf.gather(r, picks), rows, np.array([2, 0])
    yield lambda r: tf.reduce_sum(tf.gather(table, r), axis=1), rows
    yield lambda r: (tf.reduce_mean(r * 2 + 1, axis=1), tf.reduce_max(r, axis=1)), reals
    yield lambda r: (r.to_tensor(-1), r[:, :2], r[1:], r.value_rowids(), r.bounding_shape()), rows
    yield lambda a, b: (tf.concat([a, b], 1), tf.concat([a, b], 0), a + b), rows, rows
    yield lambda r: (tf.ragged.boolean_mask(r, r > 2), tf.tile(r, [2, 2]), tf.reverse(r, [1])), rows
    yield lambda r: (tf.reduce_sum(r, axis=1), r.merge_dims(1, 2), tf.gather_nd(r, [[0, 1], [2, 2]])), deep
    yield lambda values, ids: tf.RaggedTensor.from_value_rowids(values, ids), X, np.array([0, 0, 2])
    yield lambda ids: (tf.RaggedTensor.from_tensor(ids, padding=9), tf.ragged.range(ids[0])), IDS
    yield lambda x: (tf.linalg.diag(x), tf.linalg.trace(x), tf.linalg.set_diag(x, x[0, :3]), tf.eye(tf.shape(x)[0])), X
    yield lambda x: list(diagonals(tf.ensure_shape(x, X.shape))), X
    yield lambda x: (tf.nn.l2_loss(x), tf.math.reduce_euclidean_norm(x, 1), tf.math.xlog1py(x, x * x)), X
    yield (
        lambda ids: (tf.unravel_index(ids[0], [2, 3]), tf.random.stateless_uniform([2], ids[0, :2], 4, 5, "int32")),
        IDS,
    )
    yield lambda r, x: r + x, reals, X[:, :1]


def freeze(function, **options):
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    return convert_variables_to_constants_v2(function, **options)


@pytest.mark.parametrize("is_lowered", [False, True])
def test_frozen_functions_agree(tf, tmp_path, is_lowered):
    def spec(x):
        if isinstance(x, tf.RaggedTensor):
            return tf.RaggedTensorSpec([None] * x.shape.rank, x.dtype)
        return tf.TensorSpec([None, *x.shape[1:]], x.dtype)

    def flat(values):
        return [np.asarray(x) for x in tf.nest.flatten(values, expand_composites=True)]

    for number, (function, *args) in enumerate(cases(tf)):
        traced = tf.function(function, autograph=False).get_concrete_function(*map(spec, args))
        frozen = freeze(traced, lower_control_flow=is_lowered)
        feeds = dict(zip([tensor.name for tensor in frozen.inputs], flat(args), strict=True))
        for as_text in (False, True):
            graph = opreg.load(tf.io.write_graph(frozen.graph, str(tmp_path), "graph", as_text=as_text))
            assert [finding for finding in opreg.check(graph) if finding.condition is None] == [], number
            results = graph.run([tensor.name for tensor in frozen.outputs], feeds)
            for actual, expected in zip(results, flat(traced(*args)), strict=True):
                np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5, strict=True, err_msg=str(number))


def test_a_saved_model_as_the_docs_freeze_it(tf, tmp_path):
    model = tf.Module()
    model.w = tf.Variable(X.T)
    model.score = tf.function(lambda x: tf.tanh(x @ model.w), input_signature=[tf.TensorSpec([None, 4], name="x")])
    tf.saved_model.save(model, str(tmp_path), signatures=model.score)
    for path in (tmp_path, tmp_path / "saved_model.pb"):
        with pytest.raises(opreg.errors.FormatError, match="SavedModel"):
            opreg.load(path)
    saved = tf.saved_model.load(str(tmp_path))
    frozen = freeze(saved.signatures["serving_default"])
    graph = opreg.load(tf.io.write_graph(frozen.graph, str(tmp_path), "frozen.pb", as_text=False))
    with tf.GradientTape() as tape:
        tape.watch(x := tf.constant(X))
        y = model.score(x)
    (grad,) = opreg.gradients(graph.outputs, graph.inputs)
    for actual, expected in zip(graph.run([*graph.outputs, grad], {"x": X}), [y, tape.gradient(y, x)], strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5)
