"""The convolution and pooling primitives against loops over every place and tap."""

import itertools
import tracemalloc

import numpy as np
import pytest

import opreg
from opreg import errors, raw_ops
from opreg.kernels.nn import convolution


def random_window(rng):
    rank = rng.integers(1, 4)
    taps, strides, dilations = rng.integers(1, 4, (3, rank)).tolist()
    padding = str(rng.choice(["EXPLICIT", "EXPLICIT", "SAME", "SAME_LOWER"]))
    pads = rng.integers(0, 4, 2 * rank).tolist() if padding == "EXPLICIT" else []
    least = [
        (k - 1) * d + 1 - sum(pads[2 * i : 2 * i + 2]) for i, (k, d) in enumerate(zip(taps, dilations, strict=True))
    ]
    space = [max(n if pads else 1, 1) + int(rng.integers(4)) for n in least]
    return space, taps, {"strides": strides, "dilations": dilations, "padding": padding, "pads": pads}


def reads(space, taps, strides, dilations, padding, pads):
    """The output's spatial shape, and (place, tap, element) wherever a tap meets the input."""
    counts, axes = [], []
    for i, (size, k, stride, dilation) in enumerate(zip(space, taps, strides, dilations, strict=True)):
        reach = (k - 1) * dilation + 1
        count = (size + sum(pads[2 * i : 2 * i + 2]) - reach) // stride + 1 if pads else -(-size // stride)
        before = pads[2 * i] if pads else (max((count - 1) * stride + reach - size, 0) + (padding != "SAME")) // 2
        triples = [(p, t, p * stride + t * dilation - before) for p in range(count) for t in range(k)]
        counts.append(count)
        axes.append([triple for triple in triples if 0 <= triple[2] < size])
    return counts, [tuple(zip(*parts, strict=True)) for parts in itertools.product(*axes)]


@pytest.mark.parametrize("seed", range(40))
def test_convolution_and_its_gradients(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(convolution, "_BLOCK_SIZE", int(rng.choice([1, 100, 10**6])))
    (space, taps, attrs), (batch, groups, inner, outer) = random_window(rng), rng.integers(1, 4, 4)
    counts, triples = reads(space, taps, **attrs)
    dtype = rng.choice(["float16", "float32", "float64", "int32"])
    shapes = (batch, *space, groups * inner), (*taps, inner, groups * outer), (batch, *counts, groups * outer)
    x, w, g = (rng.integers(-3, 4, shape).astype(dtype) for shape in shapes)
    d_x, d_w, y = (np.zeros(shape) for shape in shapes)
    for (place, tap, element), group in itertools.product(triples, range(groups)):
        own_x = (slice(None), *element, slice(group * inner, (group + 1) * inner))
        filters = slice(group * outer, (group + 1) * outer)
        own_w, own_y = (*tap, slice(None), filters), (slice(None), *place, filters)
        y[own_y] += x[own_x] @ w[own_w]
        d_x[own_x] += g[own_y] @ w[own_w].T
        d_w[own_w] += x[own_x].T @ g[own_y]
    np.testing.assert_array_equal(raw_ops.Convolution(x, w, **attrs), y.astype(dtype), strict=True)
    np.testing.assert_array_equal(raw_ops.ConvolutionInputGrad(x.shape, w, g, **attrs), d_x.astype(dtype), strict=True)
    np.testing.assert_array_equal(raw_ops.ConvolutionFilterGrad(x, w.shape, g, **attrs), d_w.astype(dtype), strict=True)


@pytest.mark.parametrize("seed", range(30))
def test_pooling_and_its_gradients(seed):
    rng = np.random.default_rng(seed)
    space, taps, attrs = random_window(rng)
    counts, triples = reads(space, taps, **attrs)
    x, g = (rng.integers(-3, 4, (2, *sizes, 2)).astype(float) for sizes in (space, counts))  # With many ties.
    peaks, positions, sums, sizes = np.full(g.shape, -np.inf), np.full(g.shape, -1), 0 * g, 0 * g
    for place, _, element in triples:
        at, values = (slice(None), *place), x[(slice(None), *element)]
        positions[at] = np.where(values > peaks[at], np.ravel_multi_index(element, space), positions[at])
        peaks[at] = np.maximum(peaks[at], values)
        sums[at] += values
        sizes[at] += 1
    attrs["window"] = taps
    np.testing.assert_array_equal(raw_ops.MaxPooling(x, **attrs), peaks)
    np.testing.assert_array_equal(raw_ops.ArgMaxPooling(x, **attrs), positions)
    d_x = np.zeros((2, np.prod(space) + 1, 2))
    for key in np.ndindex(g.shape):
        d_x[key[0], positions[key], key[-1]] += g[key]
    np.testing.assert_array_equal(raw_ops.MaxPoolingGrad(x, g, **attrs), d_x[:, :-1].reshape(x.shape))
    for count_padding, divisor in ((False, np.maximum(sizes, 1)), (True, np.prod(taps))):
        np.testing.assert_allclose(raw_ops.AvgPooling(x, count_padding=count_padding, **attrs), sums / divisor)
        d_x = raw_ops.AvgPoolingGrad(x.shape, g, count_padding=count_padding, **attrs)
        np.testing.assert_allclose((d_x * x).sum(), (g * sums / divisor).sum(), atol=1e-9)


def test_nan_wins_a_window_wherever_it_stands():
    x = np.array([np.nan, 1, 3, 1, np.nan, np.nan, -np.inf, -np.inf, -np.inf]).reshape(1, 9, 1)
    np.testing.assert_array_equal(raw_ops.MaxPooling(x, window=[3], strides=[3]).ravel(), [np.nan, np.nan, -np.inf])
    assert raw_ops.ArgMaxPooling(x, window=[3], strides=[3]).ravel().tolist() == [0, 4, 6]


def test_float16_sums_do_not_stall():
    ones = np.ones((1, 3000, 1), "float16")
    assert raw_ops.Convolution(ones, ones.reshape(3000, 1, 1)).item() == 3000
    assert raw_ops.AvgPooling(ones, window=[3000]).item() == 1


def test_a_huge_window_costs_no_more_than_its_input():
    x, huge = np.arange(3.0).reshape(1, 3, 1), 2**40
    assert raw_ops.MaxPooling(x, window=[huge], padding="SAME").ravel().tolist() == [2, 2, 2]
    assert raw_ops.AvgPooling(x, window=[huge], strides=[huge], pads=[huge - 1, huge - 1]).ravel().tolist() == [0, 1.5]


def test_patches_are_never_copied_whole():
    x, w = np.ones((1, 256, 256, 4), "f"), np.ones((9, 9, 4, 1), "f")
    with opreg.use_kernels(label="reference"):
        tracemalloc.start()
        raw_ops.Convolution(x, w)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 8 * x.nbytes


@pytest.mark.parametrize(
    ("x", "w", "attrs", "result"),
    [
        ("[n,h,w,6]", "[3,3,2,9]", {"strides": [2, 1]}, "[n,(h + 1)//2 - 1,w - 2,9]"),
        ("[n,t,c]", "[5,c,d]", {"strides": [2], "padding": "SAME"}, "[n,(t + 1)//2,d]"),
        ("?", "[3,4,8]", {}, "[?,?,8]"),
    ],
)
def test_convolution_shape(x, w, attrs, result):
    with opreg.Graph():
        y = raw_ops.Convolution(opreg.placeholder("float32", x), opreg.placeholder("float32", w), **attrs)
    assert str(y.shape) == result


@pytest.mark.parametrize(
    ("x", "w", "attrs", "message"),
    [
        ((1, 5, 3), (2, 2, 4), {}, "has 3 channels, but the filters take 2"),
        ((1, 5, 4), (2, 2, 3), {}, "3 filters do not split into 2 groups"),
        ((1, 5, 1), (3, 1, 1), {"dilations": [3]}, "padded size 5 is less than the window of 7"),
        ((1, 5, 1), (3, 0, 1), {}, "must take a channel"),
        ((1, 5, 0), (3, 1, 1), {}, "must have a channel"),
        ((1, 5, 1), (3, 1, 1), {"strides": [0]}, "strides must have 1 entries of at least 1"),
        ((1, 5, 1), (3, 1, 1), {"pads": [1, 1], "padding": "SAME"}, "pads cannot be given"),
    ],
)
def test_a_bad_convolution_is_refused(x, w, attrs, message):
    with pytest.raises(errors.OpError, match=message):
        raw_ops.Convolution(np.ones(x), np.ones(w), **attrs)
