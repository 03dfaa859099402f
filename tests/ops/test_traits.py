"""What the declarations and the op reference say of the built-in ops is borne out by their samples."""

import numpy as np
import pytest
from op_samples import SAMPLES

import opreg
from tools.generate import gradient_text


@pytest.mark.parametrize("op", [op for op in SAMPLES if opreg.get_op(op).elementwise])
def test_an_elementwise_op_acts_on_each_element_alone(op):
    """Some elements of the broadcast inputs, picked out as a vector, give the same elements of the output."""
    function, sample = getattr(opreg.raw_ops, op), SAMPLES[op][0]
    whole = function(**sample)
    places = np.arange(whole.size)[::-2]

    def pick(x):
        return np.broadcast_to(x, whole.shape).ravel()[places] if np.ndim(x) else x

    inputs = opreg.get_op(op).inputs
    picked = {arg.name: list(map(pick, sample[arg.name])) if arg.is_list else pick(sample[arg.name]) for arg in inputs}
    found, expected = function(**sample | picked), whole.ravel()[places]
    assert found.tolist() == (pytest.approx(expected.tolist()) if whole.dtype.kind in "fc" else expected.tolist())


@pytest.mark.parametrize(
    ("op", "text"),
    [
        ("Exp", "Differentiable"),
        ("Floor", "Not differentiable"),
        ("PreventGradient", "Asking for its gradient is an error"),
        ("Real", "Asking for its gradient is an error"),
        ("Xlogy", "Its gradient is that of the ops that define it"),
    ],
)
def test_what_the_reference_says_of_gradients(op, text):
    assert gradient_text(opreg.get_op(op)) == text
