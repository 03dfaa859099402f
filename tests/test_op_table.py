"""Every built-in op is complete, and passes `check_op` on each of its samples."""

import pytest
from op_samples import SAMPLES

import opreg
from opreg.registry.ops import OPS
from opreg.registry.rules import GRADIENT_RULES, SHAPE_RULES, find_rule
from opreg.transforms.decomposition import has_decomposition

BUILT_IN = [
    name
    for name in opreg.list_ops()
    if "::" not in name and all(entry.origin.is_default for entry in OPS.entries(name).values())
]
FED_NOT_COMPUTED = {"Placeholder"}


def missing_parts(name):
    op_def = opreg.get_op(name)
    parts = {
        "a doc": op_def.doc.strip(),
        "a shape function": find_rule(SHAPE_RULES, op_def),
        "a reference kernel": name in FED_NOT_COMPUTED or any(k.label == "reference" for k in opreg.list_kernels(name)),
        "a sample in tests/op_samples": SAMPLES.get(name),
        "a gradient maker or not_differentiable": find_rule(GRADIENT_RULES, op_def),
    }
    if has_decomposition(op_def):  # It stands for the shape function, the kernel and the gradient.
        parts = {part: parts[part] for part in ("a doc", "a sample in tests/op_samples")}
    return [part for part, found in parts.items() if not found]


def test_every_op_is_complete():
    assert {name: missing for name in BUILT_IN if (missing := missing_parts(name))} == {}


def test_a_bare_op_lacks_every_part():
    with opreg.registry_scope():
        opreg.register_op("Bare", ["x: float"], ["y: float"])
        assert len(missing_parts("Bare")) == 5


def sample_params():
    for op, samples in SAMPLES.items():
        # Each variant of a decomposed op's sample is planned afresh, which takes seconds in all.
        marks = [pytest.mark.heavy] if has_decomposition(opreg.get_op(op)) else []
        yield from (pytest.param(op, sample, id=f"{op}-{i}", marks=marks) for i, sample in enumerate(samples))


@pytest.mark.parametrize(("op", "sample"), list(sample_params()))
def test_sample_passes(op, sample):
    assert opreg.testing.check_op(op, **sample).cases or op in FED_NOT_COMPUTED
