"""A plan skips the shape function of a built-in op where inference had all it needed, so inference must skip no check.

Each sample gets a symbol for every dim and for every size or axis that it holds, and then each in turn is fed wrong.
"""

import numpy as np
import pytest
from op_samples import SAMPLES

import opreg
from opreg.testing.cases import Case
from opreg.testing.fuzzing.trial import Trial, examine
from opreg.testing.variants import resize_axis
from opreg.transforms.decomposition import has_decomposition

OFFSET = 6  # An element is a dim less this, so that it can be negative.


def symbolic_trial(case, hides_dims, hides_values):
    feeds, inputs, elements = {}, [], []

    def fed(array):
        feeds[tensor := opreg.placeholder(array.dtype, [None] * array.ndim if hides_dims else array.shape)] = array
        return tensor

    def from_dim(number):
        feeds[tensor := opreg.placeholder("bool", [None])] = np.zeros(number + OFFSET, bool)
        elements.append(tensor)
        return tensor.shape[0] - OFFSET

    with opreg.Graph() as g:
        for x, decides in zip(case.arrays, case.decides_shapes, strict=True):
            if not decides:
                inputs.append(fed(x))
            elif not hides_values or x.dtype.kind != "i" or not x.size or x.min() < -OFFSET:
                inputs.append(opreg.constant(x))
            else:
                dims = np.frompyfunc(from_dim, 1, 1)(x)
                inputs.append(opreg.convert_to_tensor(dims.tolist() if x.ndim else dims, x.dtype))
        node = g.add_node(case.op_def, case.nest(inputs), case.attrs)
    return Trial(g, [node], feeds), elements


def other_feeds(trial, elements):
    for tensor, array in trial.feeds.items():
        for axis, old in enumerate(array.shape):
            sizes = {0, 4, 5, 6, 7, 8, 12} if tensor in elements else {0, 1}
            for size in sizes | {old + 1} if not tensor.shape.is_fully_defined() else ():
                yield trial.feeds | {tensor: resize_axis(array, axis, size)}


def op_params():
    for op in sorted(SAMPLES.keys() - {"Placeholder"}):
        # A decomposed op is expanded and planned afresh for each wrong size, which takes seconds.
        yield pytest.param(op, marks=[pytest.mark.heavy] if has_decomposition(opreg.get_op(op)) else [])


@pytest.mark.parametrize("op", list(op_params()))
def test_wrong_sizes_are_refused(op):
    for sample in SAMPLES[op]:
        case = Case.of_sample(opreg.get_op(op), sample)
        for hides in [(True, False)] + [(False, True), (True, True)] * any(case.decides_shapes):
            trial, elements = symbolic_trial(case, *hides)
            for feeds in other_feeds(trial, elements):
                with np.errstate(all="ignore"):
                    examine(trial._replace(feeds=feeds), is_thorough=False)
