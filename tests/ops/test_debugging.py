"""Assertions: eager, traced, and as control dependencies."""

import numpy as np
import pytest

import opreg as tf
from opreg import debugging
from opreg.errors import DTypeError, InvalidArgumentError, ShapeError

CASES = [
    (
        lambda x: debugging.assert_equal(x, 1, "sizes"),
        [1, 1],
        [1, 2],
        r"sizes: x == y .* got 2 and 1 at \[1\] \(1 of 2",
    ),
    (lambda x: debugging.assert_equal(x, b"a"), [b"a"], [b"b"], "got b'b' and b'a'"),
    (lambda x: debugging.assert_none_equal(x, [[1], [2]]), [0], [2], r"at \[1,0\]"),
    (lambda x: debugging.assert_less(x, 1), 0.0, np.nan, "x < y does not hold: got nan and 1.0"),
    (lambda x: debugging.assert_less_equal(x, 1), 1, 2, "x <= y"),
    (lambda x: debugging.assert_greater(x, 1), 2, 1, "x > y"),
    (lambda x: debugging.assert_greater_equal(x, 1), 1, 0, "x >= y"),
    (debugging.assert_positive, [], [0.0], "x > 0"),
    (debugging.assert_negative, -1, 0, "x < 0"),
    (debugging.assert_non_positive, 0, 1, "x <= 0"),
    (debugging.assert_non_negative, 0, -1, "x >= 0"),
    (lambda x: debugging.assert_near(x, 1, atol=0.1), 1.05, 1.2, "atol"),
    (lambda x: debugging.assert_near(1, x), 1.0, np.inf, "atol"),
    (lambda x: debugging.check_numerics(x, "loss"), [1.0], [1, np.inf], r"loss: .* got inf at \[1\]"),
    (lambda x: tf.Assert(x[0] > 0, ["x is", x]), [1], [0, 1, 2, 3], r"x is \[0 1 2 \.\.\.\]"),
    (lambda x: debugging.assert_rank(x, 1), [1], 1, r"rank\(x\) == 1"),
    (lambda x: debugging.assert_rank_at_least(x, 1), [[1]], 1, r"rank\(x\) >= 1"),
    (lambda x: debugging.assert_rank_in(x, [0, 2]), [[1]], [1], r"in \[0, 2\]"),
    (lambda x: debugging.assert_shapes([(x, ("N", "N"))]), [[1]], [[1, 2]], "must be"),
    (lambda x: debugging.assert_shapes([(x, (..., 2))]), [[1, 2]], [[1], [2]], "must be"),
]


@pytest.mark.parametrize(("check", "good", "bad", "message"), CASES)
def test_assertion(check, good, bad, message):
    @tf.function
    def traced(x):
        check(x)  # Nothing reads it.
        return x

    for call in (check, traced):
        call(np.array(good))
        with pytest.raises(InvalidArgumentError, match=message):
            call(np.array(bad))


def test_in_a_graph_an_assertion_binds_what_depends_on_it():
    with tf.Graph() as graph:
        x = tf.placeholder("int32", [])
        check = tf.assert_equal(x, 1)
        with tf.control_dependencies([check]):
            guarded = [tf.identity(x), tf.constant(5), tf.size(x)]
        free, grouped = x + 1, tf.group(check)
    assert graph.run(free, {x: 2}) == 3 and graph.run(guarded, {x: 1}) == [1, 5, 1]
    for fetch in (*guarded, grouped, tf.group(check), tf.group({"after the block": guarded})):
        with pytest.raises(InvalidArgumentError, match="x == y"):
            graph.run(fetch, {x: 2})


def test_what_is_known_fails_while_building():
    with tf.Graph():
        x = tf.placeholder("float32", "[n,3]")
        with pytest.raises(InvalidArgumentError, match="got 3 and 4"):
            tf.assert_equal(tf.shape(x)[1], 4)
        with pytest.raises(ShapeError, match=r"\[n,3\]"):
            debugging.assert_scalar(x)
        debugging.assert_type(x, tf.float32)
        for check in (debugging.assert_integer, lambda x: debugging.assert_type(x, tf.float64)):
            with pytest.raises(DTypeError, match="got float32"):
                check(x)


def test_check_numerics_watches_the_gradient():
    with pytest.raises(InvalidArgumentError, match="the gradient of x"):
        tf.grad(lambda x: tf.sqrt(debugging.check_numerics(x, "x")))(np.zeros(1))
