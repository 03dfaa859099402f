"""Each program gives one value eagerly, traced and from a file, and has the gradients of finite differences."""

import pickle

import numpy as np
import pytest
from control_programs import PROGRAMS

import opreg


def programs(*quick):
    """All of them, of which `make test` runs those that are named."""
    rows = [pytest.param(name, marks=[] if name in quick else [pytest.mark.heavy]) for name in PROGRAMS]
    return pytest.mark.parametrize("name", rows)


def derivative_along(function, args, directions, step=1e-6):
    ahead, behind = ([x + sign * step * d for x, d in zip(args, directions, strict=True)] for sign in (1, -1))
    return (function(*map(np.asarray, ahead)) - function(*map(np.asarray, behind))) / (2 * step)


def dot(grads, directions):
    return opreg.add_n([opreg.reduce_sum(g * d) for g, d in zip(grads, directions, strict=True) if g is not None])


@programs("rnn", "no round", "growing", "nested", "swapping", "ragged rows", "lookups", "changing rank")
def test_values_and_gradients(name, tmp_path):
    program, reference, *args = PROGRAMS[name]
    expected = reference(*args)
    np.testing.assert_allclose(program(*args), expected, strict=True)
    random = np.random.default_rng(1)
    directions = [random.normal(size=x.shape) for x in args]

    def everything(*xs):
        value = program(*xs)
        return value, dot(opreg.gradients(opreg.sin(value), list(xs)), directions)

    traced = opreg.function(everything)
    slope = derivative_along(lambda *xs: np.sum(np.sin(reference(*xs))), args, directions)
    graph = traced.get_graph(*args)
    graph.save(tmp_path / "graph.opg")
    results = [traced(*args)]
    for copy in (opreg.load(tmp_path / "graph.opg"), pickle.loads(pickle.dumps(graph))):
        results.append(copy.run(copy.outputs, dict(zip(copy.inputs, args, strict=True)), rewrite=False))
    for value, found in results:
        np.testing.assert_allclose(value, expected, strict=True)
        np.testing.assert_allclose(found, slope, rtol=1e-5, atol=1e-8)
    assert [finding for finding in opreg.check(graph) if finding.condition is None] == []


@programs("rnn", "nested")
def test_second_order(name):
    program, _, *args = PROGRAMS[name]
    random, positions = np.random.default_rng(2), tuple(range(len(args)))
    first, second = ([random.normal(size=x.shape) for x in args] for _ in range(2))
    grad = opreg.grad(lambda *xs: opreg.sin(program(*xs)), positions)

    def slope(*xs):
        return dot(grad(*xs), first)

    found = dot(opreg.grad(slope, positions)(*args), second)
    np.testing.assert_allclose(found, derivative_along(slope, args, second), rtol=1e-5, atol=1e-8)
