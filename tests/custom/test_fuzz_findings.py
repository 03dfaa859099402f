"""Faults that the graph fuzzer found, each as the smallest graph that shows it."""

import numpy as np
import pytest

import opreg
from opreg import raw_ops
from opreg.errors import DTypeError, ShapeError
from opreg.schema.variants import wrap


@pytest.mark.parametrize(("size", "message"), [(2, r"not in \[-2, 2\)"), (1, "name an axis twice")])
@pytest.mark.parametrize("op", ["Sum", "ExclusiveCumprod"])
def test_axes_computed_from_dims_are_checked(op, size, message):
    with opreg.Graph() as g:
        x = opreg.placeholder("float32", "[n]")
        y = getattr(raw_ops, op)(np.ones((2, 3)), [x.shape[0], -1])
    assert g.run(y, {x: []}).sum() == 6
    with pytest.raises(ShapeError, match=message):
        g.run(y, {x: np.ones(size, "f")})


def test_scattered_slices_are_checked_when_the_tuples_have_a_symbolic_length():
    with opreg.Graph() as g:
        indices, updates = opreg.placeholder("int32", "[1,depth]"), opreg.placeholder("float64", "[1,width]")
        y = raw_ops.TensorScatterAdd(np.zeros((1, 2)), indices, updates)
    assert g.run(y, {indices: [[0]], updates: [[1, 2]]}).tolist() == [[1, 2]]
    with pytest.raises(ShapeError, match="width == 2"):
        g.run(y, {indices: [[0]], updates: [[1]]})


@pytest.mark.parametrize(("size", "message"), [(1, "must be equal"), (2, "not an axis")])
def test_a_gathers_gradient_is_checked_when_its_axis_is_computed_from_a_dim(size, message):
    with opreg.Graph() as g:
        x = opreg.placeholder("float32", "[n]")
        y = raw_ops.GatherV2Gradient([2, 3], [1], x.shape[0], np.ones((1, 3)))
    assert g.run(y, {x: []}).tolist() == [[0, 0, 0], [1, 1, 1]]
    with pytest.raises(ShapeError, match=message):
        g.run(y, {x: np.ones(size, "f")})


@pytest.mark.parametrize("count", [0, 1, 3])
def test_drawing_classes_for_no_rows_and_no_classes(count):
    assert opreg.random.categorical(np.zeros((0, 0)), count).shape == (0, count)
    assert opreg.random.stateless_categorical(np.zeros((0, 0)), count, [1, 2]).shape == (0, count)


def test_a_map_has_no_zero():
    with pytest.raises(DTypeError, match="has no zero"):
        raw_ops.ZerosLike(wrap({1: np.ones(2)}))
