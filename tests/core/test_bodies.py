"""A program's own op with a body: its captures, effects, shapes and gradients."""

import numpy as np
import pytest

import opreg
from opreg import errors, raw_ops
from opreg.transforms import call_body, trace_body

X, W = np.array([1.0, 2.0]), np.array([3.0, -1.0])


@pytest.fixture(autouse=True)
def scope():
    with opreg.registry_scope():
        opreg.register_op("Twice", ["x: T"], ["y: T"], ["T: type", "body: func"], pure=True)

        @opreg.decomposition("Twice")
        def twice(op):
            body = op.attr("body")
            once = call_body(body, op.inputs, op.captures_of(body))
            return call_body(body, once, op.captures_of(body))

        yield


def twice(function, x):
    return raw_ops.Twice(x, body=trace_body(lambda x: [function(x)], [x.spec]))


def test_captures_are_operands_and_get_gradients():
    with opreg.Graph() as g:
        x, w = opreg.placeholder("float64", "[n]"), opreg.placeholder("float64", "[n]")
        y = twice(lambda x: x * w * w, x)
        grads = opreg.gradients(y, [x, w])
    assert list(y.op.captures) == [w] and list(y.op.flat_inputs) == [x, w] and str(y.shape) == "[n]"
    found = g.run([y, *grads], {x: X, w: W})
    np.testing.assert_allclose(found, [X * W**4, W**4, 4 * X * W**3])


def test_a_capture_reaches_through_two_bodies():
    def nested(x, w):
        return twice(lambda x: twice(lambda x: x * w, x), x)

    np.testing.assert_allclose(opreg.grad(nested, 1)(X, W), 4 * X * W**3)


def test_effects_come_from_the_nodes_of_the_body():
    def checked(x):
        opreg.debugging.assert_positive(x)
        return x - 1.5

    with opreg.Graph():
        x = opreg.placeholder("float64", "[n]")
        assert [twice(body, x).op.has_effects for body in (opreg.exp, checked)] == [False, True]
    unused = opreg.function(lambda x: [twice(checked, x), x][1])
    assert unused(X + 1).tolist() == [2, 3]
    with pytest.raises(errors.InvalidArgumentError):
        unused(X)


def test_a_gradient_maker_must_answer_for_the_captures():
    opreg.gradient("Twice")(lambda op, grad: grad)
    with pytest.raises(errors.KernelError, match=r"op\.captures"):
        opreg.grad(lambda x, w: twice(lambda x: x * w, x), 1)(X, W)


def test_a_body_needs_a_graph():
    with pytest.raises(errors.InvalidArgumentError, match="needs a graph"):
        trace_body(lambda: [1.0])
