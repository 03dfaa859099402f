import numpy as np
import pytest

import opreg
from opreg import errors, raw_ops

X = np.array([1.0, 2.0, 3.0])


def test_sparse_gradients_stay_sparse_and_add_to_dense_ones():
    sparse = opreg.grad(lambda x: opreg.reduce_sum(opreg.gather(x, [2, 2])) + opreg.gather(x, np.int64(0)))(X)
    assert isinstance(sparse, opreg.IndexedSlices) and opreg.convert_to_tensor(sparse).tolist() == [1, 0, 2]
    mixed = opreg.grad(lambda x: opreg.reduce_sum(opreg.gather(x, [2, 2, 0])) + opreg.reduce_sum(x * x))
    assert mixed(X).tolist() == [3, 4, 8]


def test_add_to_touches_only_its_rows():
    table = np.array([[1.0], [np.nan], [-0.0], [5.0]])
    slices = opreg.IndexedSlices(np.array([[1.0], [2.0], [4.0]]), [3, 0, 3], [4, 1])
    slices.add_to(table, -2)
    assert str(table.ravel().tolist()) == "[-3.0, nan, -0.0, -5.0]"
    with pytest.raises(errors.OutOfRangeError, match=r"indices\[0\] = -1"):
        opreg.IndexedSlices([[1.0]], [-1], [4, 1]).add_to(table)
    with pytest.raises(errors.ShapeError):
        slices.add_to(np.zeros((5, 1)))


def test_any_order_and_any_structure():
    assert opreg.grad(opreg.grad(opreg.grad(lambda x: x * x * x * x)))(2.0) == 48
    value, (params, scale) = opreg.value_and_grad(lambda p, s: opreg.reduce_sum(p["w"] * s), (0, 1))(
        {"w": X, "b": X}, np.float64(2)
    )
    assert (value, scale) == (12, 6) and params["w"].tolist() == [2] * 3 and params["b"].tolist() == [0] * 3


def test_two_unknown_dims_may_still_broadcast():
    with opreg.Graph() as g:
        a, b = opreg.placeholder("float32", [None]), opreg.placeholder("float32", [None])
        grads = opreg.gradients(a * b, [a, b])
    assert [grad.tolist() for grad in g.run(grads, {a: [2.0], b: [1.0, 2.0, 3.0]})] == [[6], [2, 2, 2]]


def test_grad_ys_must_have_the_shape_of_ys():
    with opreg.Graph() as g:
        x = opreg.placeholder("float32", "[n]")
        grads = [opreg.gradients(x * 2, [x], seed)[0] for seed in ([1, 2, 3], [[1, 2, 3]], [5])]
    assert [grad.tolist() for grad in g.run(grads[:2], {x: [0, 0, 0]})] == [[2, 4, 6]] * 2
    with pytest.raises(errors.ShapeError):
        g.run(grads[2], {x: [0, 0, 0]})


def test_an_op_needs_a_word_on_its_gradient():
    with opreg.registry_scope(), opreg.Graph():
        opreg.register_op("Odd", ["x: float"], ["y: float"])
        x = opreg.placeholder("float32", [2])
        y = raw_ops.Odd(x)
        with pytest.raises(errors.NotFoundError, match=r'@opreg.gradient\("Odd"\)'):
            opreg.gradients(y, [x])
        opreg.not_differentiable("Odd")
        assert opreg.gradients(y, [x]) == [None]
        opreg.gradient("Odd", replace=True)(lambda op, grad: opreg.zeros([3]))
        with pytest.raises(errors.KernelError, match=r"float32\[3\] for x"):
            opreg.gradients(y, [x])
