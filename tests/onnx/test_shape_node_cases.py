"""The onnx package's node test cases, inferred without running. As a script, prints the shares that the docs give."""

import tempfile
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import opreg
from opreg.analysis.checking import analyse
from opreg.shapes import evaluate

onnx = pytest.importorskip("onnx")
MODES = ["as written", "sizes constant", "dims symbolic"]


def tensor_cases():
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        cases = collect_testcases(None)
    graphs = ((case, case.model.graph) for case in cases if case.name != "test_scan_sum")  # That is of opset 8.
    return [case for case, g in graphs if all(v.type.HasField("tensor_type") for v in [*g.input, *g.output])]


def as_array(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)


def prepared(case, mode):
    """The model without its outputs' shapes, and the sizes of the symbols that it was given."""
    model, sizes = onnx.load_from_string(case.model.SerializeToString()), {}
    del model.graph.value_info[:]
    for output in model.graph.output:
        output.ClearField("type")
    for value, array in zip(list(model.graph.input), map(as_array, case.data_sets[0][0]), strict=True):
        holds_sizes = array.dtype.kind in "ib" or value.name in ("scales", "start", "limit", "delta", "depth")
        if mode != "as written" and array.ndim <= 1 and holds_sizes:
            model.graph.input.remove(value)
            model.graph.initializer.append(onnx.numpy_helper.from_array(array, value.name))
        elif mode == "dims symbolic":
            for dim, size in zip(value.type.tensor_type.shape.dim, array.shape, strict=True):
                dim.dim_param = f"d{len(sizes)}"
                sizes[dim.dim_param] = size
    return model, sizes


def grade(case, mode, path):
    """Gives "exact" or "vague", or says what is contradicted."""
    model, sizes = prepared(case, mode)
    onnx.save(model, path)
    graph, verdict = opreg.load(path), "exact"
    errors = [finding for finding in analyse(graph).findings if finding.severity == "error"]
    # What only empty inputs can meet is an error by definition.
    if errors := [error for error in errors if error.condition is None or 0 not in sizes.values()]:
        return f"wrong: {errors[0]}"

    def is_bound(thing):
        return all(symbol.name in sizes for symbol in getattr(thing, "symbols", ()))

    if broken := [r for r in graph.requirements if is_bound(r.condition) and not r.condition.holds(sizes)]:
        return "vague" if broken[0].is_assumption and 0 in sizes.values() else f"wrong: {broken[0]} at {sizes}"
    for tensor, array in zip(graph.outputs, map(as_array, case.data_sets[0][1]), strict=True):
        dtype, dims = np.dtype(object) if array.dtype.kind == "U" else array.dtype, tensor.shape.dims
        found = [evaluate(dim, sizes) if is_bound(dim) else None for dim in dims or ()]
        fits = dims is None or (len(dims) == array.ndim and all(map(lambda a, b: a in (None, b), found, array.shape)))
        if not fits or (tensor.dtype is not None and tensor.dtype != dtype):
            return f"wrong: {tensor.spec} at {sizes}, for {dtype}{list(array.shape)}"
        if dims is None or None in found or tensor.dtype is None:
            verdict = "vague"
    return verdict


@pytest.fixture(scope="module")
def cases():
    return tensor_cases()


@pytest.mark.heavy
@pytest.mark.parametrize("mode, least_exact", list(zip(MODES, [0.8, 0.96, 0.9], strict=True)))
def test_no_node_case_is_contradicted(cases, mode, least_exact, tmp_path):
    verdicts = {case.name: grade(case, mode, tmp_path / "case.onnx") for case in cases}
    assert {name: verdict for name, verdict in verdicts.items() if verdict.startswith("wrong")} == {}
    assert Counter(verdicts.values())["exact"] >= least_exact * len(cases)


if __name__ == "__main__":
    all_cases = tensor_cases()
    with tempfile.TemporaryDirectory() as folder:
        for mode in MODES:
            verdicts = {case.name: grade(case, mode, Path(folder, "case.onnx")) for case in all_cases}
            print(*(f"{name}: {v}" for name, v in verdicts.items() if v.startswith("wrong")), sep="\n")
            print(mode, dict(Counter(verdict.partition(":")[0] for verdict in verdicts.values())), "of", len(verdicts))
