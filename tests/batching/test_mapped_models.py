"""`vmap` over programs that branch and loop, and over models that are imported or exported."""

import numpy as np
import pytest
from control_programs import PROGRAMS

import opreg
from opreg.transforms import trace_body

X = np.random.default_rng(0).normal(size=(3, 2, 4)).astype("float32")


@pytest.mark.heavy
@pytest.mark.parametrize("name", PROGRAMS)
def test_control_flow_with_gradients_inside_and_outside(name):
    program, _, first, *others = PROGRAMS[name]
    stack = np.stack([first, -0.7 * first])

    def loss(x, *rest):
        return opreg.reduce_sum(opreg.sin(program(x, *rest)))

    positions, in_axes = tuple(range(1 + len(others))), (0, *[None] * len(others))
    one = opreg.value_and_grad(loss, positions)
    rounds = [one(np.asarray(x), *others) for x in stack]
    expected = [np.stack(list(map(np.asarray, column))) for column in zip(*(g for _, g in rounds), strict=True)]
    values, inside = opreg.vmap(one, in_axes)(stack, *others)
    outside = opreg.grad(opreg.vmap(loss, in_axes), positions)(stack, *others)
    np.testing.assert_allclose(values, [value for value, _ in rounds])
    for position, wanted in enumerate(expected):
        np.testing.assert_allclose(inside[position], wanted, atol=1e-12)
        np.testing.assert_allclose(outside[position], wanted.sum(0) if position else wanted, atol=1e-12)


def test_each_example_takes_its_own_case():
    def choose(x, index):
        branches = [trace_body(lambda k=k: [k * x]) for k in (1, 2, 3)]
        return opreg.raw_ops.Case(index, [], Tout=[x.dtype], branches=branches)[0]

    found = opreg.vectorized_map(lambda pair: choose(*pair), (X, np.int32([1, -1, 0])), fallback_to_while_loop=False)
    np.testing.assert_array_equal(found, X * np.float32([2, 3, 1])[:, None, None])


def test_an_imported_model_is_batched_part_by_part():
    parser = pytest.importorskip("onnx.parser")
    model = opreg.load(
        parser.parse_model("""
            <ir_version: 8, opset_import: ["" : 17]>
            model (float[n,4] x) => (float[n,n] y) <float[4] scale = {1, 2, 3, 4}> {
                normal = LayerNormalization(x, scale)
                sizes = Shape(x)
                same = Reshape(normal, sizes)
                scores = Gemm<transB = 1>(same, x)
                y = Softmax(scores)
            }""")
    )
    found = opreg.vectorized_map(lambda x: model.call({"x": x})[0], X, fallback_to_while_loop=False)
    np.testing.assert_allclose(found, [model.call({"x": x})[0] for x in X], atol=1e-5)


def test_a_mapped_function_is_exported(tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    mapped = opreg.function(opreg.vmap(lambda x: opreg.cond(x[0, 0] > 0, lambda: x[x[:, 0].argmax()], lambda: -x[0])))
    graph = mapped.get_graph(opreg.TensorSpec("[batch,2,4]"))
    graph.save(tmp_path / "mapped.onnx")
    (found,) = runtime.InferenceSession(tmp_path / "mapped.onnx").run(None, {"x": X})
    np.testing.assert_array_equal(found, mapped(X))
    assert opreg.check(graph) == []
