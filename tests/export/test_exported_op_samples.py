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
            with suppress(OpError), np.errstate(all="ignore"):
                if case.op_def.name in NEED_SORTED_ROWS:
                    case = case.with_arrays([np.sort(case.arrays[0]), case.arrays[1]])
                if case.output_size < 100_000:
                    yield case, call(case, case.arrays)
                break


def assert_exported(op, exports, vary):
    is_marked = export_text(opreg.get_op(op)) == "Cannot be exported to ONNX"
    for sample in SAMPLES[op]:
        for case, expected in accepted(vary(Case.of_sample(opreg.get_op(op), sample))):
            if is_marked or any(np.iscomplexobj(x) for x in (*case.arrays, *expected)):
                with pytest.raises(FormatError, match=f"{op}|complex"):
                    Exports(feeds_sizes=True).problem(case, expected)
            else:
                assert exports.problem(case, expected) is None, case


@pytest.mark.parametrize(
    "op", [pytest.param(op, marks=[pytest.mark.heavy] * has_decomposition(opreg.get_op(op))) for op in OPS]
)
def test_samples_agree_at_other_sizes_too(op):
    assert_exported(op, Exports(), lambda case: chain([case], variants.size_variants(case)))


@pytest.mark.heavy
@pytest.mark.parametrize("op", [op for op in OPS if not has_decomposition(opreg.get_op(op))])
def test_primitives_agree_on_other_values_and_dtypes(op):
    def vary(case):
        return chain(variants.value_variants(case), (retyped for retyped, _ in variants.dtype_variants(case)))

    assert_exported(op, Exports(), vary)
