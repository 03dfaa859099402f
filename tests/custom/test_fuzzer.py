"""The fuzzer finds nothing in opreg, and finds a planted fault of each kind."""

import re
import textwrap

import attrs
import numpy as np
import pytest
from op_samples import SAMPLES

import opreg
from opreg.testing import fuzz

X = np.array([[0.5, -1.25, 2.0], [1.5, 0.75, -3.0]])


def test_built_in_ops_agree():
    report = fuzz(SAMPLES, graphs=200)
    assert report.runs["ran"] > 300 and report.runs["refused"] > 30
    assert len(report.ops) > len(SAMPLES) / 2
    assert {"RaggedGather", "RaggedReduce", "SumToShape"} <= report.ops.keys()


def test_a_seed_gives_the_same_graph():
    first, second, other = (fuzz(SAMPLES, graphs=5, seed=seed) for seed in (7, 7, 12))
    assert first == second != other


def declare(shape=lambda c: c.input("x"), kernel=np.negative):
    opreg.register_op("Planted", ["x: T"], ["y: T"], ["T: {float, double}"])
    opreg.shape_fn("Planted")(shape)
    opreg.kernel("Planted", label="reference")(kernel)
    return {"Planted": [{"x": X}], "Exp": SAMPLES["Exp"]}


def forgets_empty_inputs():
    def shape(c):
        x = c.with_rank(c.input("x"), 2)
        return [opreg.shapes.dim_min(x[0], 1) if c.is_run else 1, x[1]]

    return declare(shape, lambda x: x[:1])


def refuses_symbols():
    def shape(c):
        c.require(c.input("x").is_fully_defined(), "no symbols")
        return c.input("x")

    return declare(shape)


def has_a_wrong_second_kernel():
    samples = declare()
    opreg.kernel("Planted", priority=1)(lambda x: x if x.size == 1 else -x)
    return samples


def has_a_wrong_rewrite():
    opreg.rewrite("Square")(lambda op: op.inputs[0].op.inputs[0] if op.inputs[0].op.type == "Neg" else None)
    return {op: SAMPLES[op] for op in ("Square", "Neg", "Exp")}


def has_a_rewrite_that_loses_an_error():
    opreg.rewrite("InvertPermutation")(
        lambda op: opreg.argsort(op.inputs[0]) if op.inputs[0].dtype == "int32" else None
    )
    return {"InvertPermutation": SAMPLES["InvertPermutation"]}


def has_a_gradient_for_equal_shapes_only():
    opreg.gradient("Mul", replace=True)(lambda op, grad: (grad * op.inputs[1], grad * op.inputs[0]))
    return {"Mul": [{"x": X, "y": X[:1]}]}


def has_a_wrong_batching_rule():
    samples = declare()
    opreg.batching("Planted")(lambda op: opreg.reverse(op.call(*op.inputs), [0]))
    return samples


@pytest.mark.parametrize(
    ("plant", "kind", "op", "most_nodes"),
    [
        (forgets_empty_inputs, "unsound inference in Planted", "Planted", 1),
        (refuses_symbols, "the graph refuses Planted", "Planted", 99),
        (has_a_wrong_second_kernel, "disagrees in Planted", "Planted", 1),
        (has_a_wrong_rewrite, "pass rewrite differs", "Square", 2),
        (has_a_rewrite_that_loses_an_error, "pass rewrite loses an error", "InvertPermutation", 1),
        (has_a_gradient_for_equal_shapes_only, "a gradient", "Mul", 99),
        (has_a_wrong_batching_rule, "vmap differs", "Planted", 1),
    ],
)
def test_planted_fault_is_found_and_shrunk(plant, kind, op, most_nodes):
    samples = plant()
    with pytest.raises(AssertionError, match=rf"seed \d+: {kind}") as caught:
        fuzz(samples, graphs=500)
    message = str(caught.value)
    assert op in message and len(re.findall(r"= [A-Z]\w+\(", message)) <= most_nodes, message
    with pytest.raises(AssertionError) as again:
        fuzz(samples, graphs=1, seed=int(message.split()[1].rstrip(":")))
    assert str(again.value) == message


def test_a_wrong_native_kernel_is_found(monkeypatch):
    native = [k for k in opreg.list_kernels("GatherV2") if k.label == "native"]
    if not native:
        pytest.skip("the C kernels are not built")
    entries = opreg.registry.kernels.KERNELS.defaults["GatherV2"]
    for key, entry in list(entries.items()):
        if entry.value.label == "native":

            def clamping(params, indices, axis, *, batch_dims, right=entry.value.function):
                most = params.shape[int(axis)] - 1
                return right(params, indices.clip(0, max(most, 0)), axis, batch_dims=batch_dims)

            monkeypatch.setitem(
                entries, key, attrs.evolve(entry, value=attrs.evolve(entry.value, function=clamping, specialise=None))
            )
    with pytest.raises(AssertionError, match="accepts what the reference refuses"):
        fuzz({"GatherV2": SAMPLES["GatherV2"]}, graphs=500)


def test_a_failure_is_a_graph_that_loads(tmp_path):
    failures = []
    report = fuzz(has_a_wrong_rewrite(), graphs=40, on_failure=failures.append)
    assert report.failures == len(failures) > 0 and report.graphs == 40
    (tmp_path / "failure.opg").write_text(textwrap.dedent(failures[0].partition("\n")[2]))
    assert "Square" in [node.type for node in opreg.load(tmp_path / "failure.opg").nodes]
