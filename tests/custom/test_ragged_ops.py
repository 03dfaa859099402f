"""Custom ops that take and give ragged tensors."""

from typing import Annotated, NamedTuple

import numpy as np
import pytest
from numpy.typing import NDArray

import opreg
from opreg import RaggedTensor, errors

RaggedFloats = Annotated[RaggedTensor, np.floating]
Floats = NDArray[np.floating]
ROWS = [[1.0, -2.0], [], [3.0, 4.0, -5.0], []]


class Kept(NamedTuple):
    kept: RaggedFloats
    counts: NDArray[np.int64]


@pytest.fixture(autouse=True)
def scope():
    with opreg.registry_scope():
        yield


def ragged(rows=ROWS, **options):
    return opreg.ragged.constant(rows, "float64", **options)


@pytest.fixture(params=[False, True], ids=["gradient from ops", "gradient on arrays"])
def weighted_sum(request):
    @opreg.custom_op("[b,(w)],[b,(w)] -> [b]")
    def weighted_sum(x: RaggedFloats, weights: RaggedFloats | None = None, *, scale: float = 1.0) -> Floats:
        return scale * opreg.reduce_sum(x if weights is None else x * weights, axis=1)

    @weighted_sum.gradient(numpy=request.param)
    def _(grad, x, weights, *, scale):
        each = x.with_flat_values(scale * opreg.gather(grad, x.value_rowids()))
        return (each, None) if weights is None else (each * weights, (each * x).flat_values)

    return weighted_sum


@pytest.fixture
def positives():
    @opreg.custom_op("[b,(w)] -> [b,(k)],[b]")
    def positives(x: RaggedFloats) -> Kept:
        kept = opreg.ragged.boolean_mask(x, x > 0)
        return Kept(kept, kept.row_lengths())

    @positives.gradient(numpy=True)
    def _(grad, grad_counts, x):
        flat = np.zeros_like(x.flat_values)
        flat[x.flat_values > 0] = grad.flat_values
        return flat

    return positives


@pytest.mark.parametrize(
    ("x", "sums"),
    [
        (ROWS, [-1, 0, 2, 0]),
        (ragged(row_splits_dtype="int32"), [-1, 0, 2, 0]),
        (np.arange(6.0).reshape(2, 3), [3, 12]),
        (ragged()[:0], []),
    ],
    ids=["lists", "int32 splits", "dense", "no rows"],
)
def test_what_may_stand_for_a_ragged_input(weighted_sum, x, sums):
    assert weighted_sum(x).tolist() == opreg.function(weighted_sum)(x).tolist() == sums


def test_in_a_graph_and_its_file(weighted_sum, tmp_path):
    with opreg.Graph() as g:
        x = opreg.ragged.placeholder("float64", "[batch,(words)]", name="x")
        g.outputs = [y := weighted_sum(x, weights=x, scale=2.0, name="y")]
    assert str(y.shape) == "[batch]"
    g.save(tmp_path / "g.opg")
    assert opreg.load(tmp_path / "g.opg").run("y", {"x": ragged()}).tolist() == [10, 0, 100, 0]


def test_gradients_are_ragged_and_pass_check_op(weighted_sum):
    grad = opreg.grad(lambda x: weighted_sum(x, x))(ragged())
    assert grad.to_list() == (2 * ragged()).to_list()
    assert opreg.testing.check_op(weighted_sum, x=ragged(), weights=ragged() + 1).gradient_order >= 1


def test_inputs_that_share_a_name_must_share_rows(weighted_sum):
    other = ragged([[1.0], [2.0], [3.0, 4.0, 5.0], []])
    with pytest.raises(errors.ShapeError, match=r"weighted_sum: weights must share the rows \(w\).*row 0"):
        weighted_sum(ragged(), other)
    with pytest.raises(errors.OpError, match="row"):
        opreg.function(weighted_sum)(ragged(), other)


def test_a_result_with_new_rows(positives):
    for kept, counts in (positives(ragged()), opreg.function(positives)(ragged())):
        assert (kept.to_list(), counts.tolist()) == ([[1], [], [3, 4], []], [1, 0, 2, 0])
    assert opreg.grad(lambda x: positives(x).kept)(ragged()).to_list() == [[1, 0], [], [1, 1, 0], []]
    assert opreg.testing.check_op(positives, x=ragged()).gradient_order == 1


def test_a_result_keeps_the_rows_of_nested_inputs_and_lists():
    @opreg.custom_op("[b,(s),(w),d],[b,(s),(w),d] -> [b,(s),d]")
    def pool(x: RaggedTensor, more: list[RaggedTensor] | None = None) -> RaggedTensor:
        return opreg.reduce_sum(sum(more or [], x), axis=2)

    x = ragged([[[[1, 2], [3, 4]], []], []], ragged_rank=2)
    assert pool(x).to_list() == [[[4, 6], [0, 0]], []] and pool(x, [x]).to_list() == [[[8, 12], [0, 0]], []]
    opreg.testing.check_op(pool, x=x)
    with opreg.Graph():
        assert str(pool(opreg.ragged.placeholder("float32", "[n,(lines),(words),8]")).shape) == "[n,(lines),8]"


def test_dense_inputs_give_a_ragged_result():
    @opreg.custom_op("[b] -> [b,(n)]")
    def count_up(limits: NDArray[np.int64]) -> RaggedTensor:
        return opreg.ragged.range(limits)

    assert count_up(np.array([2, 0, 1])).to_list() == [[0, 1], [], [0]]


def test_check_op_finds_the_bug_of_reduceat_at_empty_rows():
    @opreg.custom_op("[b,(w)] -> [b]")
    def row_sum(x: RaggedFloats) -> Floats:
        return np.add.reduceat(np.append(x.flat_values, x.dtype.type(0)), x.row_starts())

    row_sum.gradient(lambda grad, x: opreg.gather(grad, x.value_rowids()))
    with pytest.raises(AssertionError, match="w_splits"):
        opreg.testing.check_op(row_sum, x=ragged([[1.0, 2.0], [3.0], [4.0, 5.0]]))


@pytest.mark.parametrize(
    ("body", "message"),
    [(lambda x: x.flat_values, "gave a ndarray"), (lambda x: x[::-1], r"other row lengths than \(w\)")],
)
def test_a_result_that_breaks_the_signature(body, message):
    with pytest.raises(errors.KernelError, match=message):
        opreg.custom_op("[b,(w)] -> [b,(w)]", name="Broken")(body)(ragged())


@pytest.mark.parametrize("x", [np.ones(3), ragged([[[1.0], []]])])
def test_an_input_with_other_ragged_dims(weighted_sum, x):
    with pytest.raises(errors.ShapeError, match=r"x must have the ragged dims of \[b,\(w\)\]"):
        weighted_sum(x)


@pytest.mark.parametrize(
    ("signature", "message"),
    [
        ("[n],[n] -> [n]", "needs a ragged dim"),
        ("[b,3,(w)],[] -> [b]", "must follow a plain first dim"),
        ("[...,(w)],[] -> [...]", "must follow a plain first dim"),
        ("[a,(w)],[b,(w)] -> [b]", "a rows in one place, and b in another"),
        ("[b,(w)],[b,(v)] -> [b]", r"only optional inputs have the rows \(v\)"),
    ],
)
def test_a_bad_declaration(signature, message):
    def op(x: RaggedTensor, y=None):
        return x

    with pytest.raises(errors.OpError, match=message):
        opreg.custom_op(signature)(op)
