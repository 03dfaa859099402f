"""Batching rules, costs and decompositions that disagree with their op."""

import numpy as np

import opreg
from mutants.common import Mutant, V, X, declare

PRODUCT = {"x": X, "y": X.T[:, :2]}


def batching(signature, function, sample, wrong, right):
    def plant(rule):
        op = declare(signature, function, sample)
        opreg.batching(op)(rule)
        return op

    return Mutant(plant, sample, wrong, right)


def cost(wrong, right, has_decomposition=True):
    def plant(rule):
        op = declare("[n,k],[k,m] -> [n,m]", lambda x, y: x @ y, PRODUCT)
        if has_decomposition:
            opreg.decomposition(op)(lambda node: opreg.matmul(*node.inputs))
        opreg.cost(op)(lambda node: rule(*node.inputs[0].shape, node.inputs[1].shape[1]))
        return op

    return Mutant(plant, PRODUCT, wrong, right)


def plant_running_sum(is_elementwise):
    opreg.register_op(
        "Planted", ["x: double"], ["y: double"], shape="[n,*rest] -> [n,*rest]", elementwise=is_elementwise
    )
    opreg.kernel("Planted")(lambda x: np.cumsum(x, 0))
    return "Planted"


def plant_part(part_decomposition):
    """A run takes the part's kernel, and an export its decomposition."""
    part = opreg.custom_op("[...] -> [...]", name="Part")(lambda x: np.maximum(x, 0))
    opreg.decomposition(part)(lambda node: part_decomposition(*node.inputs))
    opreg.register_op("Planted", ["x: float"], ["y: float"])
    opreg.decomposition("Planted")(lambda node: 2 * part(*node.inputs))
    opreg.not_differentiable("Planted")
    return "Planted"


def centred(x):
    return x - x.sum(0) / max(len(x), 1)


def count(x, axis):
    return opreg.cast(opreg.maximum(opreg.shape(x)[axis], 1), x.dtype)


def scaled_rows(op):
    x, y = map(op.mapped, op.inputs)
    return x * y[:, :, None]


MUTANTS = {
    "batching reduces over the examples": batching(
        "[n] -> [n]",
        centred,
        {"x": V},
        lambda op: (x := op.inputs[0]) - opreg.reduce_sum(x, 0, keepdims=True) / count(x, 0),
        lambda op: (x := op.inputs[0]) - opreg.reduce_sum(x, 1, keepdims=True) / count(x, 1),
    ),
    "batching takes every input as mapped": batching(
        "[n,k],[n] -> [n,k]",
        lambda x, y: x * y[:, None],
        {"x": X, "y": V},
        lambda op: op.inputs[0] * op.inputs[1][:, :, None],
        scaled_rows,
    ),
    "batching joins examples that interact": batching(
        "[n] -> [n]",
        np.sort,
        {"x": V},
        lambda op: opreg.reshape(op.call(opreg.reshape(op.inputs[0], [-1])), opreg.shape(op.inputs[0])),
        lambda op: opreg.sort(op.inputs[0]),
    ),
    "batching squeezes a batch of one": batching(
        "[n] -> []",
        lambda x: x.sum(),
        {"x": V},
        lambda op: opreg.squeeze(opreg.reduce_sum(op.inputs[0], 1, keepdims=True)),
        lambda op: opreg.reduce_sum(op.inputs[0], 1),
    ),
    "declared elementwise, but is not": Mutant(plant_running_sum, {"x": X}, True, False),
    "a cost without the inner size": cost(lambda n, k, m: n * m, lambda n, k, m: n * k * m),
    "a cost in flops": cost(lambda n, k, m: 2 * n * k * m, lambda n, k, m: m * k * n),
    "a cost that guesses a symbolic size": cost(
        lambda n, k, m: (n if isinstance(n, int) else 1) * k * m, lambda n, k, m: n * k * m, has_decomposition=False
    ),
    "a cost with nothing to compare with": cost(lambda n, k, m: n * m, lambda n, k, m: n * k * m, False),
    "a part that exports as another function": Mutant(plant_part, {"x": X.astype("f")}, abs, opreg.nn.relu),
}
