"""`vmap` of every op sample agrees with a loop, whichever of its inputs are mapped."""

import numpy as np
import pytest
from op_samples import SAMPLES

import opreg
from opreg.graph.composite import leaves_of
from opreg.runtime.dispatch import apply
from opreg.testing.cases import Case
from opreg.transforms.decomposition import has_decomposition


def variants(x):
    """Three examples that the op is likely to accept: floats are scaled, and integers reordered."""
    if x.dtype.kind in "fc":
        return [x, x * x.dtype.type(0.5), x * x.dtype.type(0.75)]
    return [x, np.flip(x, 0) if x.ndim else x, x]


def results_of(case, arrays):
    found = leaves_of(apply(case.op_def, case.nest(arrays), case.attrs))
    return [x for x in found if x is not None and not isinstance(x, opreg.Node)]


def looped(case, stacks):
    """What a loop gives, or None if the examples are refused or cannot be stacked."""
    try:
        rounds = [
            results_of(case, [stacks[i][k, ...] if i in stacks else x for i, x in enumerate(case.arrays)])
            for k in range(3)
        ]
    except opreg.errors.OpError:
        return None
    columns = list(zip(*rounds, strict=True))
    return [np.stack(column) for column in columns] if all(len({x.shape for x in c}) == 1 for c in columns) else None


def compare(case, positions, with_empty):
    stacks = {i: np.stack(variants(case.arrays[i])) for i in positions}
    if (expected := looped(case, stacks)) is None:
        stacks = {i: np.stack([case.arrays[i]] * 3) for i in positions}
        expected = looped(case, stacks)

    def call(given):
        return results_of(case, [given.get(i, x) for i, x in enumerate(case.arrays)])

    found = opreg.vmap(call, axis_size=3)(stacks)
    assert [(x.shape, x.dtype) for x in found] == [(x.shape, x.dtype) for x in expected]
    for actual, wanted in zip(found, expected, strict=True):
        if case.op_def.stateful and not case.op_def.pure and "Check" not in case.op_def.name:
            continue
        if wanted.dtype.kind in "fc":
            np.testing.assert_allclose(actual, wanted, rtol=2e-2 if wanted.itemsize < 4 else 1e-4, atol=1e-5)
        else:
            np.testing.assert_array_equal(actual, wanted)
    if with_empty:
        found = opreg.vmap(call, axis_size=0)({i: x[:0] for i, x in stacks.items()})
        assert [(len(x), x.dtype) for x in found] == [(0, x.dtype) for x in expected]


def cases_of(op):
    return [Case.of_sample(opreg.get_op(op), sample) for sample in SAMPLES[op]]


def data_positions(case):
    floats = [i for i, x in enumerate(case.arrays) if x.dtype.kind in "fcO"]
    return floats or list(range(len(case.arrays)))[:1]


OPS = [op for op in SAMPLES if "Placeholder" not in op and "TensorList" not in op]


@pytest.mark.parametrize("op", [op for op in OPS if not has_decomposition(opreg.get_op(op))])
def test_the_first_sample_with_its_data_mapped(op):
    case = cases_of(op)[0]
    compare(case, data_positions(case), with_empty=False)


@pytest.mark.heavy
@pytest.mark.parametrize("op", OPS)
def test_every_sample_with_each_input_mapped(op):
    for case in cases_of(op):
        everything, data = tuple(range(len(case.arrays))), tuple(data_positions(case))
        alone = [] if has_decomposition(case.op_def) else [(i,) for i in everything]
        for positions in dict.fromkeys([data, everything, *alone]):
            compare(case, positions, with_empty=positions == data)
