"""A program's op or kernel gets from a trait all that a built-in one does, and nothing without it."""

import numpy as np
import pytest

import opreg
from opreg import errors, raw_ops

X = np.arange(6.0).reshape(2, 3)


@pytest.fixture(autouse=True)
def scope():
    with opreg.registry_scope():
        yield


def declare(kernel, *, pure=False, elementwise=False, **traits):
    opreg.register_op("Mine", ["x: double"], ["y: double"], shape="[...] -> [...]", pure=pure, elementwise=elementwise)
    opreg.kernel("Mine", **traits)(kernel)
    return raw_ops.Mine


@pytest.mark.parametrize(("pure", "replaceable", "runs"), [(True, True, 1), (True, False, 2), (False, True, 2)])
def test_equal_nodes_merge_if_the_op_is_pure_and_the_kernel_replaceable(pure, replaceable, runs):
    calls = []
    mine = declare(lambda x: calls.append(x) or x + 1, pure=pure, replaceable=replaceable)
    assert opreg.function(lambda x: mine(x) * mine(x))(X).tolist() == ((X + 1) ** 2).tolist()
    assert len(calls) == runs


def test_a_replaceable_reference_kernel_gives_constants_their_values():
    mine = declare(lambda x: x + 1, pure=True, replaceable=True, label="reference")
    with opreg.Graph():
        assert opreg.get_static_value(mine(X)).tolist() == (X + 1).tolist()


def test_only_a_checked_kernel_is_held_to_the_shape():
    with pytest.raises(errors.KernelError):
        declare(lambda x: x[0])(X)
    assert declare(lambda x: x[0], checked=False)(X).shape == (3,)


@pytest.mark.parametrize("fresh", [True, False])
def test_only_a_fresh_result_is_overwritten(fresh):
    results = []
    mine = declare(lambda x: results.append(x + 1) or results[-1], fresh=fresh, checked=False)
    y = opreg.function(lambda x: -mine(x))(X)
    assert y.tolist() == (-X - 1).tolist() and np.shares_memory(y, results[0]) == fresh


def test_a_kernel_that_takes_out_gets_a_dead_input_but_never_a_feed():
    offered = []

    def add_one(x, *, out=None):
        offered.append(out is x)
        return np.add(x, 1, out=out)

    mine = declare(add_one, fresh=True, takes_out=True, checked=False)
    assert opreg.function(lambda x: mine(mine(x)))(X).tolist() == (X + 2).tolist()
    assert offered == [False, True] and X[0, 0] == 0


@pytest.mark.parametrize(("silent", "setting"), [(True, "warn"), (False, "ignore")])
def test_warnings_are_turned_off_unless_a_kernel_is_silent(silent, setting):
    seen = []
    mine = declare(lambda x: seen.append(np.geterr()["divide"]) or x + 1, silent=silent, checked=False)
    opreg.function(mine)(X)
    assert seen == [setting]


@pytest.mark.parametrize(("elementwise", "seen"), [(True, (1, 2, 3)), (False, (1, 3, 2))])
def test_a_transpose_moves_past_an_elementwise_op(elementwise, seen):
    shapes = []
    mine = declare(lambda x: shapes.append(x.shape) or x + 1, pure=True, elementwise=elementwise, replaceable=True)
    assert opreg.function(lambda x: mine(opreg.transpose(x, [0, 2, 1])))(X[None]).tolist() == [(X.T + 1).tolist()]
    assert shapes == [seen]
