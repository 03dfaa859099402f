"""Every op sample is exported with its sizes left open, and ONNX Runtime agrees with the kernel."""

from contextlib import suppress
from itertools import chain

import numpy as np
import pytest
from exported_cases import Exports, call
from op_samples import SAMPLES

import opreg
from opreg.errors import FormatError, OpError
from opreg.testing import variants
from opreg.testing.cases import Case
from opreg.transforms.decomposition import has_decomposition
from tools.generate import export_text

pytest.importorskip("onnxruntime")

# Lists are no inputs or outputs of a model, so whole graphs test them.
OPS = [op for op in SAMPLES if opreg.get_op(op).outputs and op != "Placeholder" and not op.startswith("TensorList")]
NEED_SORTED_ROWS = ("LowerBound", "UpperBound")


def accepted(cases):
    """With the kernel's results. Of several ways to make one change, the first that the op accepts is enough."""
    for ways in cases:
        for case in [ways] if isinstance(ways, Case) else ways:
            with suppress(OpError):
                if case.op_def.name in NEED_SORTED_ROWS:
                    case = case.with_arrays([np.sort(case.arrays[0]), case.arrays[1]])
                if case.output_size < 100_000:
                    yield case, call(case, case.arrays)
                break


@np.errstate(all="ignore")
def assert_exported(op, cases):
    is_marked, exports = export_text(opreg.get_op(op)) == "Cannot be exported to ONNX", Exports()
    for case, expected in accepted(cases):
        if is_marked or any(np.iscomplexobj(x) for x in (*case.arrays, *expected)):
            with pytest.raises(FormatError, match=f"{op}|complex"):
                Exports(feeds_sizes=True).problem(case, expected)
        else:
            assert exports.problem(case, expected) is None, case


def sample_params():
    """The first sample of each primitive is in the quick suite."""
    for op in OPS:
        for number, sample in enumerate(SAMPLES[op]):
            marks = [pytest.mark.heavy] if number or has_decomposition(opreg.get_op(op)) else []
            yield pytest.param(op, sample, id=f"{op}-{number}", marks=marks)


@pytest.mark.parametrize(("op", "sample"), list(sample_params()))
def test_a_sample_agrees_at_other_sizes_too(op, sample):
    case = Case.of_sample(opreg.get_op(op), sample)
    assert_exported(op, chain([case], variants.size_variants(case)))


@pytest.mark.heavy
@pytest.mark.parametrize("op", [op for op in OPS if not has_decomposition(opreg.get_op(op))])
def test_a_primitive_agrees_on_other_values_and_dtypes(op):
    case = Case.of_sample(opreg.get_op(op), SAMPLES[op][0])
    assert_exported(op, chain(variants.value_variants(case), (other for other, _ in variants.dtype_variants(case))))
