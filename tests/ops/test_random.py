"""Random ops: their distributions, their seeds, and that plans leave them alone."""

import subprocess
import sys

import numpy as np
import pytest

import opreg as tf
from opreg.errors import InvalidArgumentError

DRAWS = {
    "uniform": lambda f, **seed: f([50], **seed),
    "normal": lambda f, **seed: f([50], **seed),
    "truncated_normal": lambda f, **seed: f([50], **seed),
    "categorical": lambda f, **seed: f(np.zeros((1, 9)), 50, **seed),
    "shuffle": lambda f, **seed: f(np.arange(50), **seed),
    "dropout": lambda f, **seed: f(np.ones(50), 0.5, **seed),
}


def draw(name, prefix="", **seed):
    return DRAWS[name](getattr(tf.nn if name == "dropout" else tf.random, prefix + name), **seed)


@pytest.fixture(autouse=True)
def seeded():
    tf.random.set_seed(0)
    yield
    tf.random.set_seed(None)


@pytest.mark.parametrize("name", DRAWS)
@pytest.mark.parametrize("seed", [None, 0])
def test_constant_inputs_do_not_make_an_op_constant(name, seed):
    with tf.Graph() as graph:
        difference = draw(name, seed=seed) - draw(name, seed=seed)
    first, second = graph.run(difference), graph.run(difference)
    assert first.any() and (first != second).any()


@pytest.mark.parametrize("name", DRAWS)
@pytest.mark.parametrize("seed", [None, 7])
def test_set_seed_repeats_a_sequence(name, seed):
    traced = tf.function(lambda: draw(name, seed=seed))
    runs = []
    for global_seed, call in [(1, traced), (1, traced), (1, lambda: draw(name, seed=seed)), (2, traced)]:
        tf.random.set_seed(global_seed)
        runs.append([call().tolist(), call().tolist()])
    assert runs[0] == runs[1] == runs[2] != runs[3]
    assert runs[0][0] != runs[0][1]


@pytest.mark.parametrize("name", DRAWS)
def test_stateless_forms_depend_on_their_seed_alone(name):
    first = draw(name, "stateless_", seed=[1, 2]).tolist()
    tf.random.set_seed(5)
    assert tf.function(lambda seed: draw(name, "stateless_", seed=seed))(np.int32([1, 2])).tolist() == first
    others = [draw(name, "stateless_", seed=seed).tolist() for seed in ([2, 1], [1, -2], *tf.random.split([1, 2]))]
    assert len({str(result) for result in [first, *others]}) == 5


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
def test_forked_workers_draw_different_numbers():
    script = """
import os, opreg
opreg.random.uniform([])
if os.fork():
    os.wait()
print(opreg.random.uniform([4]))
"""
    lines = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert len(set(lines.splitlines())) == 2


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_distributions(dtype):
    uniform = tf.random.uniform([40_000], dtype=dtype)
    assert uniform.dtype == dtype and uniform.min() >= 0 and uniform.max() < 1
    for values, mean, deviation in [
        (tf.random.uniform([40_000], -1, 3, dtype), 1, 4 / 12**0.5),
        (tf.random.normal([40_000], 1, 2, dtype), 1, 2),
        (tf.random.truncated_normal([40_000], 1, 2, dtype), 1, 2 * 0.8796),
        (tf.nn.dropout(np.ones(40_000, dtype), 0.2), 1, 0.5),
    ]:
        assert values.dtype == dtype
        assert (values.mean(dtype=float), values.std(dtype=float)) == pytest.approx((mean, deviation), abs=0.04)
    assert abs(tf.random.truncated_normal([40_000], dtype=dtype)).max() <= 2


def test_integers_and_classes():
    assert set(tf.random.uniform([200], -2, 2, tf.int64).tolist()) == {-2, -1, 0, 1}
    classes = tf.random.categorical([[-np.inf, 1000, 1000 + np.log(3), -np.inf]], 20_000)
    assert np.bincount(classes[0]) / 20_000 == pytest.approx([0, 0.25, 0.75], abs=0.02)


def test_dropout_shares_choices_and_masks_its_gradient():
    rows = tf.nn.dropout(np.ones((40, 3)), 0.5, noise_shape=[None, 1])
    assert {tuple(row) for row in rows.tolist()} == {(0, 0, 0), (2, 2, 2)}
    value, grad = tf.value_and_grad(lambda x: tf.nn.dropout(x, 0.5))(np.ones(40))
    assert value.tolist() == grad.tolist()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tf.random.uniform([1], dtype=tf.int32), "need a maxval"),
        (lambda: tf.random.uniform([1], 3, 3, tf.int32), "below maxval"),
        (lambda: tf.random.normal([-1]), "negative size"),
        (lambda: tf.random.stateless_normal([1], seed=3), "shape of seed"),
        (lambda: tf.random.categorical([[0.0], [-np.inf]], 1), r"logits\[1\]"),
        (lambda: tf.nn.dropout([1.0], 1), r"\[0, 1\)"),
        (lambda: tf.function(lambda rate: tf.nn.dropout([1.0], rate))(np.array(-0.5)), r"\[0, 1\): got -0.5"),
        (lambda: tf.nn.dropout([1.0], 0.5, noise_shape=[3]), "cannot broadcast"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InvalidArgumentError, match=message):
        call()
