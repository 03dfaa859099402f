"""`Mutant`, and the ways to plant one."""

import itertools
from collections.abc import Callable

import attrs
import numpy as np
from numpy.typing import NDArray

import opreg

Floats, Ints = NDArray[np.floating], NDArray[np.int64]
X, Y = np.random.default_rng(0).standard_normal((2, 3, 4))
X32, Y32 = X.astype("f"), Y.astype("f")
V, W = np.array([0.3, -0.8, 0.55]), np.array([0.1, -0.4, 0.9])
VALUES, SPLITS = np.random.default_rng(1).random(7), np.array([0, 2, 3, 7])


@attrs.frozen
class Mutant:
    """`plant` registers an op with the `wrong` part or the `right` one, and gives the op."""

    plant: Callable
    sample: dict
    wrong: object
    right: object

    def check(self, part):
        with opreg.registry_scope():
            return opreg.testing.check_op(self.plant(part), **self.sample)


def kernel(op, sample, wrong, right, **traits):
    """A user's kernel for a built-in op, at the dtype of the first input."""
    attr, dtype = opreg.get_op(op).inputs[0].type_attr, next(iter(sample.values())).dtype

    def plant(function):
        opreg.kernel(op, types={attr: dtype}, **traits)(function)
        return op

    return Mutant(plant, sample, wrong, right)


def declare(signature, function, sample):
    """Float inputs share a dtype, which is float32 or float64, and the others are int64."""
    inputs = [f"{name}: {'T' if x.dtype.kind == 'f' else 'int64'}" for name, x in sample.items()]
    opreg.register_op("Planted", inputs, ["output: T"], ["T: {float, double}"], shape=signature)
    opreg.kernel("Planted", label="reference")(function)
    return "Planted"


def custom(signature, sample, wrong, right, *, gradient=None, decomposition=None):
    """A custom op whose own function has the bug."""

    def plant(function):
        op = declare(signature, function, sample)
        if gradient:
            opreg.gradient(op)(lambda node, grad: gradient(grad, *node.inputs))
        if decomposition:
            opreg.decomposition(op)(lambda node: decomposition(*node.inputs))
        return op

    return Mutant(plant, sample, wrong, right)


def gradient(signature, function, sample, wrong, right):
    def plant(rule):
        op = declare(signature, function, sample)
        opreg.gradient(op)(lambda node, grad: rule(grad, *node.inputs))
        return op

    return Mutant(plant, sample, wrong, right)


def rival(signature, reference, sample, wrong, right):
    """A faster kernel for a custom op."""

    def plant(function):
        op = declare(signature, reference, sample)
        opreg.kernel(op, priority=1)(function)
        return op

    return Mutant(plant, sample, wrong, right)


def shape(function, sample, wrong, right):
    def plant(rule):
        op = declare(None, function, sample)
        opreg.shape_fn(op)(rule)
        return op

    return Mutant(plant, sample, wrong, right)


def row_ids(splits):
    return opreg.ragged.row_splits_to_segment_ids(splits)


def by_row(reduce, v, splits):
    opreg.RaggedTensor.from_row_splits(v, splits)
    return np.array([reduce(v[a:b]) for a, b in itertools.pairwise(splits)], v.dtype)
