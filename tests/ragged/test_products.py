"""Ragged products against NumPy's, one item of the batch at a time."""

import numpy as np
import pytest

import opreg
from opreg import errors
from opreg.ragged import constant

# Sizes by label, for each item of the batch `b`. A label with one size is a uniform axis.
SIZES = {"i": [3, 1, 7], "j": [2, 9, 1], "k": [4, 2, 3], "h": 2, "d": 5, "e": 3}
EQUATIONS = """
    bid,bjd->bij bij,bjd->bid bij,bjk->bik bji,bjk->bik bji,bkj->bik bik,bjk->bij bid,de->bie bid,bde->bie
    bid,bd->bi bd,bid->bi bi,bid->bd bid,bie->bde bid,bie->de bid,bid->b bid,bid->bid bi,bj->bij bid->bd bij->bji
    bihd,bjhd->bhij bhij,bjhd->bihd bihd,hde->bihe bid,de,bje->bij bid,d-> bid,hde->bhie
    bihd,bjhd->bijh bijh,bjhd->bihd bihd,bjhd->bjih bihde,bjhde->bijhe bihd,bhd->bih bih,bihd->bhd bihd,bihd->bih
    bid,dhe->bihe bihe,hed->bid bihd,bjh->bijdh bih,bjh->bijh bihd,bie->bhde bihd,bh->bhid
"""


def operand(labels, random, dtype):
    """Each item of the batch, and the tensor of them all."""

    def item(b):
        shape = [np.broadcast_to(SIZES[label], 3)[b] for label in labels.removeprefix("b")]
        return random.integers(-4, 5, shape).astype(dtype)

    if not labels.startswith("b"):
        return [whole := item(0)] * 3, whole
    items = [item(b) for b in range(3)]
    ragged_rank = max(map(labels.find, "ijk"))
    if ragged_rank < 0:
        return items, np.stack(items)
    return items, constant([x.tolist() for x in items], dtype, ragged_rank=ragged_rank)


def listed(x):
    return x.to_list() if isinstance(x, opreg.RaggedTensor) else x.tolist()


@pytest.mark.parametrize("traced, dtype", [(False, "float32"), (True, "float32"), (False, "int64")])
@pytest.mark.parametrize("equation", EQUATIONS.split())
def test_einsum(equation, traced, dtype):
    random, (terms, output) = np.random.default_rng(0), equation.split("->")
    items, tensors = zip(*(operand(labels, random, dtype) for labels in terms.split(",")), strict=True)
    expected = [np.einsum(equation.replace("b", ""), *each) for each in zip(*items, strict=True)]
    call = opreg.function(opreg.einsum) if traced else opreg.einsum
    assert listed(call(equation, *tensors)) == (
        [x.tolist() for x in expected] if "b" in output else sum(expected).tolist()
    )


def test_an_ellipsis_and_an_implied_result():
    x = constant([[[1.0, 2.0]], [], [[3.0, 4.0], [0.0, 1.0]]], ragged_rank=1)
    assert opreg.einsum("...d,...d", x, x).to_list() == [[5], [], [25, 1]]
    with pytest.raises(errors.InvalidArgumentError, match="diagonals"):
        opreg.einsum("bii->b", x)


def test_short_rows_of_a_matrix_end_in_zeros():
    a, b = constant([[[1, 10]], []], ragged_rank=2), constant([[[1, 2], [3]], [[5]]])
    assert opreg.matmul(a, b).to_list() == [[[31, 2]], []]
    assert opreg.matmul(b, b, transpose_a=True).to_list() == [[[10, 2], [2, 4]], [[25]]]


@pytest.mark.parametrize("transpose_a, transpose_b", [(False, False), (False, True), (True, False), (True, True)])
def test_depths_must_agree_in_each_matrix(transpose_a, transpose_b):
    """The totals agree, so only a check of each matrix finds it."""
    a, b = (constant([np.ones((n, n)).tolist() for n in sizes]) for sizes in ([1, 2], [2, 1]))
    with pytest.raises(errors.OpError, match="row lengths"):
        opreg.matmul(a, b, transpose_a, transpose_b)


@pytest.mark.parametrize("transpose_a, transpose_b", [(False, False), (False, True), (True, False), (True, True)])
def test_the_native_kernel_on_matrices_of_several_tiles(transpose_a, transpose_b):
    random = np.random.default_rng(1)
    m, k, n = np.array([(1, 1, 1), (200, 300, 17), (5, 0, 4), (0, 3, 2), (7, 33, 530), (97, 2, 16), (2, 5, 0)]).T
    inputs = [random.integers(-3, 4, (x * y).sum()).astype("f") for x, y in ((m, k), (k, n))] + [m, k, n]
    found = opreg.raw_ops.RaggedMatMul(*inputs, transpose_a=transpose_a, transpose_b=transpose_b)
    with opreg.use_kernels(label="reference"):
        expected = opreg.raw_ops.RaggedMatMul(*inputs, transpose_a=transpose_a, transpose_b=transpose_b)
    np.testing.assert_array_equal(found, expected)


def test_no_step_holds_more_than_the_operands_or_the_result():
    lengths = np.array([300] + [1] * 500)
    x = opreg.RaggedTensor.from_row_lengths(np.ones((800, 32), "f"), lengths)

    def attend(x):
        return opreg.math.cumprod(opreg.nn.softmax(opreg.einsum("bid,bjd->bij", x, x)) @ x, 1)

    assert max(row.bytes for row in opreg.profile(attend, x)) <= 8 * (lengths**2).sum()


@pytest.mark.parametrize("transpose_a", [False, True])
def test_a_batch_of_one_stretches_in_a_traced_function(transpose_a):
    ones = np.arange(9.0).reshape(1, 3, 3), opreg.RaggedTensor.from_row_lengths(np.arange(9.0).reshape(3, 3), [3])
    many = opreg.RaggedTensor.from_row_lengths(np.arange(18.0).reshape(6, 3), [3, 3])
    for a, b in [(many, ones[0]), (ones[0], many), (many, ones[1]), (ones[1], many), (ones[1], ones[1])]:
        dense = [x.to_tensor() if isinstance(x, opreg.RaggedTensor) else x for x in (a, b)]
        assert listed(opreg.function(opreg.matmul)(a, b, transpose_a)) == opreg.matmul(*dense, transpose_a).tolist()
