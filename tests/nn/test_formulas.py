"""Normalisation and attention against NumPy."""

import numpy as np
import pytest

import opreg
from opreg import errors, nn

RNG = np.random.default_rng(0)


def test_layer_and_rms_normalization():
    x, scale, offset = RNG.standard_normal((3, 2, 3, 4))
    centred = x - x.mean((1, 2), keepdims=True)
    expected = centred / np.sqrt(x.var((1, 2), keepdims=True) + 0.1) * scale + offset
    np.testing.assert_allclose(nn.layer_normalization(x, scale, offset, [1, 2], 0.1), expected)
    np.testing.assert_allclose(nn.rms_normalization(x, scale), x / np.sqrt((x**2).mean(-1)[..., None] + 1e-5) * scale)


@pytest.mark.parametrize("normalize", [nn.layer_normalization, nn.rms_normalization])
def test_float16_squares_do_not_overflow(normalize):
    np.testing.assert_array_equal(normalize(np.float16([-300, 300])), np.float16([-1, 1]), strict=True)


@pytest.mark.parametrize("key_heads", [1, 2, 4])
@pytest.mark.parametrize("mask_shape", [(3, 5), (4, 1, 5), (2, 1, 3, 5)])
def test_attention(key_heads, mask_shape):
    q, (k, v) = RNG.standard_normal((2, 4, 3, 6)), RNG.standard_normal((2, 2, key_heads, 5, 6))
    mask = RNG.random(mask_shape) < 0.6
    scores = 2 * np.tanh(q @ k.repeat(4 // key_heads, 1).swapaxes(2, 3) / np.sqrt(6) / 2)
    weights = np.exp(scores) * mask * np.tri(3, 5)
    expected = weights / np.maximum(weights.sum(-1, keepdims=True), 1e-30) @ v.repeat(4 // key_heads, 1)

    def attention(q, k, v):
        return nn.scaled_dot_product_attention(q, k, v, mask, is_causal=True, softcap=2.0)

    np.testing.assert_allclose(attention(q, k, v), expected, atol=1e-12)
    with opreg.Graph() as g:
        inputs = [opreg.placeholder("float64", shape) for shape in ("[b,h,t,d]", "[b,g,s,d]", "[b,g,s,e]")]
        y = attention(*inputs)
    np.testing.assert_allclose(g.run(y, dict(zip(inputs, (q, k, v), strict=True))), expected, atol=1e-12)


def test_a_query_with_no_key_gives_zeros_and_no_nan_gradient():
    x, mask = RNG.standard_normal((2, 3)), np.array([[False, False], [True, False]])
    np.testing.assert_allclose(nn.scaled_dot_product_attention(x, x, x, mask), [[0, 0, 0], x[0]])
    slope = opreg.grad(lambda x: nn.scaled_dot_product_attention(x, x, x, mask))(x)
    assert slope.tolist() == [[1, 1, 1], [0, 0, 0]]


def test_heads_must_share_evenly():
    with pytest.raises(errors.ShapeError, match="3 query heads do not share 2 key heads"):
        nn.scaled_dot_product_attention(np.ones((3, 1, 1)), np.ones((2, 1, 1)), np.ones((2, 1, 1)))
