"""The built-in ops that are decompositions keep their values and slopes at the edges, at unknown ranks too."""

import numpy as np
import pytest

import opreg

INF, NAN = np.inf, np.nan
SCALE, DEPTH = 1.0507009873554805, 1.7580993408473766


@pytest.mark.parametrize(
    ("op", "inputs", "value", "slopes"),
    [
        ("Xlogy", (0, 0), 0, (0, 0)),
        ("Xlogy", (0, np.e), 0, (1, 0)),
        ("Xlogy", (0, NAN), 0, None),
        ("Xlogy", (0, -1), 0, None),
        ("Xlogy", (2, 0), -INF, (-INF, INF)),
        ("Xdivy", (0, 0), 0, (0, 0)),
        ("Xdivy", (0, -4), 0, (-0.25, 0)),
        ("Xdivy", (0, NAN), 0, None),
        ("Xdivy", (1e-40, 1e-40), 1, None),
        ("Selu", (1000,), 1000 * SCALE, (SCALE,)),
        ("Selu", (0,), 0, (SCALE,)),
        ("Selu", (-INF,), -DEPTH, (0,)),
        ("Selu", (NAN,), NAN, None),
        ("Softsign", (1e6,), 1, (1e-12,)),
        ("SoftsignGrad", (8, -1), 2, (0.25, 2)),
        ("EluGrad", (2, -0.75), 0.5, (0.25, 2)),
        ("SeluGrad", (2, 1), 2 * SCALE, (SCALE, 0)),
    ],
)
def test_values_and_slopes(op, inputs, value, slopes):
    function, arrays = getattr(opreg.raw_ops, op), [np.full(2, x, "float32") for x in inputs]
    np.testing.assert_allclose(function(*arrays), [value] * 2, rtol=1e-5)
    with opreg.Graph() as graph:
        xs = [opreg.placeholder("float32") for _ in inputs]
        y = function(*xs)
        grads = opreg.gradients(y, xs)
    found, found_slopes = graph.run((y, grads), dict(zip(xs, arrays, strict=True)))
    np.testing.assert_allclose(found, [value] * 2, rtol=1e-5)
    if slopes is not None:
        np.testing.assert_allclose(np.array(found_slopes)[:, 0], slopes, rtol=1e-5)


def test_a_sum_of_halves_does_not_overflow_before_its_division():
    found = opreg.sparse.segment_sqrt_n(np.array([1000], "float16"), [0] * 100, [1] * 100, num_segments=3)
    assert (found.dtype, found.tolist()) == ("float16", [0, 10000, 0])


def test_an_error_names_the_op_that_was_called():
    with pytest.raises(opreg.errors.OutOfRangeError, match=r"SparseSegmentSqrtN: indices\[1\] = 2"):
        opreg.sparse.segment_sqrt_n([1.0, 2.0], [0, 2], [0, 0])
    with pytest.raises(opreg.errors.ShapeError, match=r"^Xlogy.*broadcast"):
        opreg.math.xlogy(np.ones(2), np.ones(3))


def test_a_class_with_no_weight_may_be_impossible():
    loss, backprop = opreg.raw_ops.SoftmaxCrossEntropyWithLogits([[0, 0, -INF]], [[1.0, 0, 0], [0, 1, 0]], T="float64")
    np.testing.assert_allclose(loss, [np.log(2)] * 2)
    np.testing.assert_allclose(backprop, [[-0.5, 0.5, 0], [0.5, -0.5, 0]])
