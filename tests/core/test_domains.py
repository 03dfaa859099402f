"""Domains load on first use, and what a program registers lies over them."""

import importlib
import itertools

import numpy as np
import pytest

import opreg
from opreg import errors, raw_ops

X = np.array([-1.0, 2.0], "f")
SOURCE = """
import opreg

loaded = []

def load(name):
    loaded.append(("declaration", name))
    if name.endswith("::Double"):
        opreg.register_op(name, ["x: float"], ["y: float"], shape="[...] -> [...]")

def load_runs(name):
    loaded.append(("runs", name))
    opreg.decomposition(name)(lambda op: op.inputs[0] * 2.0)

opreg.add_domain(__name__, load, package=__name__, load_runs=load_runs)
"""
_numbers = itertools.count()


@pytest.fixture(autouse=True)
def scope():
    with opreg.registry_scope():
        yield


@pytest.fixture
def domain(tmp_path, monkeypatch):
    """A package with a domain of its name. Domains are for good, so each test gets a new one."""
    name = f"test_domain_{next(_numbers)}"
    (tmp_path / f"{name}.py").write_text(SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    return importlib.import_module(name)


def test_an_op_loads_once_and_its_run_only_for_a_run(domain):
    name = f"{domain.__name__}::Double"
    assert domain.loaded == []
    assert str(opreg.infer_op(name, {"x": opreg.TensorSpec("[n]", "float32")})[0]) == "float32[n]"
    assert domain.loaded == [("declaration", name)]
    double = getattr(raw_ops, name)
    assert double(X).tolist() == [-2, 4] and opreg.grad(double)(X).tolist() == [2, 2]
    assert domain.loaded == [("declaration", name), ("runs", name)]


def test_an_op_that_the_domain_lacks_is_not_found(domain):
    with pytest.raises(errors.NotFoundError, match="no op named"):
        opreg.get_op(f"{domain.__name__}::Triple")


def test_a_programs_rule_wins_for_its_scope_and_the_domain_outlives_that(domain):
    name = f"{domain.__name__}::Double"
    with opreg.registry_scope():
        opreg.decomposition(name)(lambda op: op.inputs[0] * 3.0)
        assert getattr(raw_ops, name)(X).tolist() == [-3, 6]
    assert getattr(raw_ops, name)(X).tolist() == [-2, 4]


def test_a_program_keeps_a_name_that_opreg_took_later():
    opreg.register_op("L2Loss", ["x: float", "y: float"], ["z: float"], shape="[n],[n] -> [n]")
    opreg.kernel("L2Loss")(lambda x, y: (x - y) ** 2)
    assert raw_ops.L2Loss(X, -X).tolist() == [4, 16] and opreg.nn.l2_loss(X) == 2.5
    with pytest.raises(errors.NotFoundError, match="L2Loss has no gradient"):  # It inherits none of opreg's rules.
        opreg.grad(raw_ops.L2Loss)(X, X)


def test_a_rewrite_does_not_take_a_programs_op_for_opregs():
    opreg.register_op("Convolution", ["x: float"], ["y: float"], shape="[n] -> [n]")
    opreg.kernel("Convolution")(lambda x: 3 * x)
    assert opreg.function(lambda x: raw_ops.Convolution(x) * 2 + 1)(X).tolist() == [-5, 13]


def test_opregs_own_code_still_means_its_own_op():
    opreg.register_op("WrapIndices", ["x: float"], ["y: float"])
    assert opreg.function(lambda x, t: x[t])(X, np.array(-1)) == 2


def test_a_rule_of_the_first_release_is_replaced_only_on_purpose():
    def straight_through(op, grad):
        return grad

    with pytest.raises(errors.AlreadyExistsError, match="replace=True"):
        opreg.gradient("Relu")(straight_through)
    with opreg.registry_scope():
        opreg.gradient("Relu", replace=True)(straight_through)
        assert opreg.grad(opreg.nn.relu)(X).tolist() == [1, 1]
    assert opreg.grad(opreg.nn.relu)(X).tolist() == [0, 1]


def test_a_programs_kernel_is_not_folded_or_fused_away():
    opreg.kernel("Neg")(lambda x: x + 10)
    assert opreg.function(lambda x: opreg.abs(-x) + -opreg.constant(1.0))(X).tolist() == [20, 23]
