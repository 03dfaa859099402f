"""The onnx package's node test cases, run through `opreg.load` and `Graph.run`. As a script, lists the failures."""

import re
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pytest

import opreg
from opreg.formats.onnx import unwrap, wrap

onnx = pytest.importorskip("onnx")

EXCUSED = re.compile(
    "bernoulli|training_dropout(_default)?(_mask)?$"  # These expect particular random draws.
    "|(small_log_probability|causal_fp16).*expanded"  # They expect more precision than their own nodes can give.
    "|large_count_include_pad_is_1_ceil_mode_is_True"  # ONNX Runtime gives what opreg does.
)


def node_cases():
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        return collect_testcases(None)


def plain(value):
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, onnx.TensorProto):
        value = onnx.numpy_helper.to_array(value)
    return value if value is None else opreg.schema.arrays.as_array(np.asarray(value))


def assert_same(actual, expected, case):
    if not isinstance(expected, np.ndarray):
        assert type(actual) is type(expected)
        for pair in zip(actual or (), expected or (), strict=True):
            assert_same(*pair, case)
        return
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if expected.dtype.kind in "Oiub":
        np.testing.assert_array_equal(actual, expected)
    else:
        wide = complex if expected.dtype.kind == "c" else float
        rtol = max(case.rtol, 2**-6 * (expected.dtype.name == "bfloat16"))  # As onnx's own runner has it.
        np.testing.assert_allclose(actual.astype(wide), expected.astype(wide), rtol=rtol, atol=case.atol)


def outcome(case, path):
    """None for a pass; otherwise the `OpError`, or the `AssertionError` for a wrong result."""
    onnx.save(case.model, path)
    try:
        graph = opreg.load(path)
        for inputs, outputs in case.data_sets:
            pairs = zip(graph.inputs, plain(list(inputs)), strict=False)
            feeds = {t: wrap(x) if t.dtype == opreg.as_dtype("variant") else x for t, x in pairs}
            assert_same(list(map(unwrap, graph.run(graph.outputs, feeds))), plain(list(outputs)), case)
    except (opreg.errors.OpError, AssertionError) as error:
        return error
    return None


def run_all(folder):
    cases = node_cases()
    failures = {case.name: error for case in cases if (error := outcome(case, folder / "case.onnx"))}
    return failures, len(cases)


@pytest.mark.heavy
def test_node_cases_pass_or_fail_loudly(tmp_path):
    failures, total = run_all(tmp_path)
    wrong = [name for name, error in failures.items() if isinstance(error, AssertionError)]
    assert [name for name in wrong if not EXCUSED.search(name)] == []
    assert len(failures) <= 0.02 * total, sorted(failures)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        failures, total = run_all(Path(folder))
    for name, error in failures.items():
        print(name, type(error).__name__, " ".join(str(error).split())[:220])
    print(f"{total - len(failures)} of {total} pass")
