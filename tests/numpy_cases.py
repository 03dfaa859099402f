"""Expressions that must give on tensors what they give on arrays, and the harness that compares the two.

In each, `a` is [b,n,4], `m` and `w` are [n,4], `v` is [4] and `s` is [n,n], all of the dtype under test. `i` holds
int64 indices into n, some negative, as [k]; `j` is [n,2] and indexes 4; `mask` is bool [n,4]; `f` is float32 [n,4].
"""

import re

import numpy as np

import opreg
from opreg.graph.composite import leaves_of

SHAPES = {"a": "b,n,4", "m": "n,4", "w": "n,4", "v": "4", "s": "n,n", "i": "k", "j": "n,2", "mask": "n,4", "f": "n,4"}
SIZES = [{"b": 2, "n": 3, "k": 5}, {"b": 3, "n": 5, "k": 2}]

METHODS = """
a.sum(); a.sum(1); a.sum(axis=(0, -1), keepdims=True); a.sum(()); a.sum(dtype="float64"); a.prod(-1); a.mean()
a.mean(axis=0); a.var(1); a.std(-1, ddof=1, keepdims=True); a.max(); a.min(axis=(0, 1)); a.all(1); a.any(); a.argmax()
a.argmin(1, keepdims=True); a.argmax(keepdims=True); a.cumsum(); a.cumsum(1); m.cumprod(-1); a.T; a.mT; v.T; a.real
a.imag; a.size; a.astype("int16"); a.astype(float); a.astype(bool); a.copy(); a.reshape(-1, 4); a.reshape((-1,))
a.reshape(a.shape[0], -1); a.reshape(*a.shape[:2], 2, 2); a.reshape(a.shape[::-1], order="F"); a.ravel(); a.flatten("F")
a.transpose(); a.transpose(1, -1, 0); a.transpose((2, 0, 1)); a.swapaxes(0, -1); a[:1].squeeze(0); v[None].squeeze()
a.repeat(2, 1); v.repeat([0, 1, 2, 1]); m.take(i, 0); m.compress([True, False, True], 1); m.nonzero(); m.clip(1, 2)
m.argsort(kind="stable"); m.clip(max=1.5); m.round(); m.round(1); m.conj(); m.dot(v); s.diagonal(); s.trace(1); +m
(m == w).mean(); (m > w).sum(0); (m != w).astype("float32"); m[m > w]; (m == w)[i]; j << 2; j >> 1; 1 << abs(j)
"""
PRODUCTS = """
np.matmul(m, v); np.matmul(v, a.mT); np.matmul(v, v); np.matmul(a, f.T); np.dot(a, v); np.dot(a, m.T); np.dot(2, m)
np.dot(m, a.mT); np.inner(a, m); np.vdot(m, w); np.outer(v, i); np.kron(m, v); np.tensordot(a, m); np.vecdot(a, m)
np.tensordot(a, m, ([1], [0])); np.einsum("bnd,md->bnm", a, m); np.einsum("ii", s); np.einsum("...d, d", a, v)
np.einsum(m, [0, 1], f, [2, 1], [2, 0]); np.einsum("nd,nd,d->n", m, w, v, optimize=True); np.cross(m[:, :3], w[:, 1:])
np.linalg.multi_dot([m, m.T, s]); np.linalg.norm(a); np.linalg.norm(a, axis=-1, keepdims=True); np.linalg.norm(v, 1)
np.linalg.norm(m, np.inf); np.linalg.norm(m, -1); np.linalg.norm(m, 3, 0); np.linalg.norm(v, 0)
np.linalg.norm(m, "fro"); np.linalg.vector_norm(a, axis=(0, 2), ord=np.inf); np.linalg.matrix_norm(a)
np.linalg.matrix_power(s, 3); np.linalg.matrix_power(s, 0); np.linalg.inv(np.add(s, 20 * np.eye(len(s))))
np.linalg.det(np.add(s, np.eye(len(s)) * 9)); np.linalg.solve(np.add(s, 20 * np.eye(len(s))), m)
np.linalg.solve(np.add(s, 20 * np.eye(len(s))), m[:, 0]); np.linalg.cholesky(np.add(s.real, 40 * np.eye(len(s))))
np.linalg.cholesky(np.add(s.real, 40 * np.eye(len(s))), upper=True); np.linalg.trace(a); np.linalg.diagonal(a, offset=1)
np.convolve(i, v); np.convolve(i, v, "same"); np.convolve(v, i, "valid"); np.fft.fft(a)
np.fft.ifft(m, axis=0, norm="ortho"); np.fft.rfft(m, 6); np.fft.rfft(m, axis=0); np.fft.irfft(m)
np.fft.irfft(m, 5, 0, "forward")
"""
REDUCTIONS = """
np.sum(m, 0, where=mask); np.sum(m, initial=1); np.prod(m, where=mask); np.max(m, 1, initial=1, where=mask)
np.amin(a, -1); np.ptp(a, 1); np.all(m, where=mask); np.any(a, (0, 2), keepdims=True); np.count_nonzero(a, 1)
np.mean(m, where=mask); np.mean(a, dtype="float64"); np.var(a, ddof=1); np.std(m, where=mask)
np.var(a, 0, correction=1); np.average(a, 1); np.average(m, 1, [1, 2, 3, 4]); np.average(m, weights=abs(f) + 1)
np.argmax(m, -1); np.cumsum(a, -1, "float64"); np.nansum(np.where(mask, m, np.nan), 0)
np.nanmean(np.where(mask, m, np.nan)); np.nanmax(np.where(mask, m, np.nan), 1); np.nanmin(m)
np.nanstd(np.where(mask, m, np.nan), ddof=1); np.diff(a); np.diff(m, 2, 0); np.diff(m, prepend=0, append=w)
np.trapezoid(m); np.trapezoid(a, f[0]); np.trace(a, 0, 1, 2); np.cov(m); np.cov(v); np.cov(m, w, rowvar=False)
np.median(a); np.median(a, 1, keepdims=True); np.quantile(a, 0.3, 1); np.percentile(a, [10, 50], (0, 2), keepdims=True)
np.allclose(m, w); np.allclose(m, m); np.array_equal(m, m); np.array_equal(m, m[:1]); np.add.reduce(a)
np.maximum.reduce(a, 1); np.add.accumulate(m); np.multiply.outer(v, m); np.logical_or.reduce(a, None)
"""
SHAPING = """
np.reshape(a, -1); np.reshape(m, (np.prod(m.shape), 1)); np.permute_dims(a, (1, 0, 2)); np.moveaxis(a, (0, 1), (-1, 0))
np.expand_dims(m, (0, -1)); np.squeeze(a[:, :1], 1); np.atleast_1d(v[0]); np.atleast_2d(v, m); np.atleast_3d(v, m)
np.broadcast_to(v, a.shape); np.broadcast_arrays(a, v, 1); np.flip(a); np.flip(a, 1); np.fliplr(m); np.flipud(m)
np.rot90(a); np.rot90(a, 2, (1, 2)); np.rot90(m, -1); np.roll(a, 5); np.roll(a, (1, -2), (0, 1)); np.roll(m, 1, (0, 1))
np.concatenate([m, w]); np.concatenate((m, f, [[1, 2, 3, 4]])); np.concat([a, v], None); np.concatenate(s)
np.append(v, 1); np.stack([m, w], -1); np.stack([v, [1.0, 2, 3, 4]]); np.vstack([m, v]); np.hstack([m, s])
np.hstack([v, 1]); np.dstack([m, w]); np.column_stack([m, s[0]]); np.split(a, 2, -1); np.split(m, [1, 9])
np.array_split(m, 2); np.hsplit(m, 4); np.vsplit(m, [2]); np.dsplit(a, [-1]); np.tile(m, 2); np.tile(v, (m.shape[0], 2))
np.repeat(m, abs(j[:, 0]), 0); np.pad(m, 1); np.pad(m, ((0, 2), (1, 0)), constant_values=1)
np.pad(m, (1, 2), constant_values=((1, 2), (3, 0))); np.pad(m, (2, 0), "edge"); np.pad(m, 7, "reflect")
np.pad(m, 7, "symmetric"); np.pad(m, [[0, 0], [5, 1]], "wrap"); np.pad(m, ((0, -m.shape[0] % 4), (0, 0)))
np.lib.stride_tricks.sliding_window_view(m, (2, 3)); np.shape(m)[1]; np.ndim(a); np.size(a, 1); np.zeros_like(a)
np.ones_like(m, "int8"); np.full_like(m, 2.5); np.zeros_like(m, shape=(2, m.shape[0])); np.zeros(m.shape, like=m)
np.ones((m.shape[0], 2), "int32", like=m); np.full(m.shape, v, like=m); np.eye(m.shape[0], k=1, like=m)
np.arange(m.shape[0], like=m); np.arange(m.shape[0], 4, like=m); np.arange(2, m.shape[0], -0.5, like=m)
np.tri(m.shape[0], 2, like=m); np.asarray([v[0], 2.0], like=m); np.linspace(v[0], v[1], 5)
np.linspace(v, 9, 3, endpoint=False, axis=1); np.meshgrid(v, i); np.meshgrid(v, i, v, sparse=True)
np.meshgrid(v, i, indexing="ij"); np.tril(a); np.triu(m, 1); np.tril(v, -1); np.diag(v); np.diag(v, -2); np.diag(m, 1)
np.diagonal(a, -1, 2, 0); m.astype(np.result_type(m, 1.0))
"""
SELECTING = """
np.delete(m, 0, 1); np.delete(m, i, 0); np.delete(m, slice(1, None, 2)); np.delete(m, mask[0], -1); np.corrcoef(m, f)
np.triu_indices_from(m, 1); np.tril_indices_from(m); s[np.diag_indices_from(s)]; divmod(m, 2)
np.where(mask, m, 0); np.where(mask, m, -np.inf); np.where(m, f, w); np.where(mask, 1, 0); np.where(mask, 1.0, 2)
np.where(m); np.select([mask, m == w], [m, f], 7); np.clip(m, w, 3); np.clip(m, None, 300); np.clip(m, 0.5, None)
np.round(m, -1); np.fix(m); np.isclose(m, w); np.nan_to_num(np.where(mask, m, np.inf)); np.sinc(m); np.angle(m)
np.isneginf(m); np.polyval(v, f); np.take(a, i); np.take(m, j, 1); np.take(v, i * 3, mode="wrap")
np.take(v, i * 3, mode="clip"); np.take(m, -1, 0); opreg.constant(np.arange(9.0))[i]; np.take_along_axis(m, j, 1)
np.take_along_axis(a, j[None], -1); np.take_along_axis(m, i[:, None], 0); np.argwhere(m); np.flatnonzero(m)
np.extract(mask, m); np.sort(a); np.sort(m, 0); np.sort(m, None); np.argsort(m, 0, stable=True)
np.partition(m, 2)[:, 2]; np.searchsorted(np.sort(v), m); np.searchsorted([0, 1, 2], m, "right")
np.digitize(m, [0, 1, 2]); np.digitize(m, [2, 1, 0], True); np.isin(m, v); np.isin(m, [1, 2], invert=True); np.unique(m)
np.unique(m, True, True, True); np.bincount(abs(i)); np.bincount(abs(j[:, 0]), m[:, 0], 6)
np.interp(m, [0, 1, 3], [5, 2, 4], left=-1)
"""
SIZES_AS_NUMBERS = """
np.multiply(m, m.shape[0]); np.divide(m, np.sqrt(m.shape[0])); m[np.arange(m.shape[0]), j[:, 0]]
np.add(m, np.sin(np.arange(m.shape[0])[:, None] / 100 ** (np.arange(4) / m.shape[1])))
np.where(np.tri(s.shape[0]), s, 0)
"""


def expressions(*tables):
    return [text.strip() for table in tables for text in re.split("[;\n]", table) if text.strip()]


def arguments(names, dtype, sizes, rng):
    def draw(name):
        shape = [sizes.get(dim) or int(dim) for dim in SHAPES[name].split(",")]
        if name in "ij":
            limit = sizes["n"] if name == "i" else 4
            return rng.integers(-limit, limit, shape)
        if name == "mask":
            return rng.permuted(np.resize([True, False], shape), axis=-1)
        own = np.dtype("float32" if name == "f" else dtype)
        values = rng.integers(0 if own.kind in "ub" else -8, 9, shape) / (2 if own.kind in "fc" else 2.5)
        return (values + 1j * rng.integers(-2, 3, shape) if own.kind == "c" else values).astype(own)

    return [draw(name) for name in names]


def assert_same(actual, expected, text):
    assert type(actual) is type(expected) or not isinstance(expected, list | tuple), text
    for got, wanted in zip(leaves_of(actual), leaves_of(expected), strict=True):
        if isinstance(wanted, int):  # A size, which has no dtype.
            assert got == wanted, text
            continue
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), text
        tolerance = 30 * np.finfo(wanted.dtype).resolution if wanted.dtype.kind in "fc" else 0
        np.testing.assert_allclose(got, wanted, rtol=tolerance, atol=tolerance, err_msg=text)


def compare(text, dtype, mode):
    """Whether NumPy takes the expression at this dtype. If so, tensors must agree with it.

    In the mode "static" all sizes are numbers. Else one graph serves two sets of sizes: "symbolic" names them, and
    "function" leaves them to `opreg.function`.
    """
    names = [name for name in SHAPES if re.search(rf"(?<![.\w\"]){name}\b(?!\")", text)]
    function, rng = (
        eval(f"lambda {', '.join(names)}: {text}", {"np": np, "opreg": opreg}),
        np.random.default_rng(len(text)),
    )
    traced = None
    for sizes in SIZES[: 1 if mode == "static" else 2]:
        arrays = arguments(names, dtype, sizes, rng)
        try:
            with np.errstate(all="ignore"):
                expected = function(*arrays)
        except TypeError:
            return False
        shapes = [x.shape if mode == "static" else f"[{SHAPES[name]}]" for name, x in zip(names, arrays, strict=True)]
        specs = [opreg.TensorSpec(shape, x.dtype) for shape, x in zip(shapes, arrays, strict=True)]
        traced = traced or opreg.function(function, input_signature=None if mode == "function" else specs)
        assert_same(traced(*arrays), expected, f"{text} of {dtype}, {mode}")
    return True
