"""Random valid calls of each function of the C extension, with results from plain NumPy.

`CASES[name](draw)` gives `(arguments, expected)`. Data is small whole numbers, so that sums are exact in any order.
"""

import math
import platform

import numpy as np

COPY_DTYPES = ["bool", "uint8", "int16", "float16", "int32", "float32", "int64", "float64", "complex128"]
NUMBER_DTYPES = ["float32", "float64", "int32", "int64"]
UFUNCS = {"sum": np.add, "prod": np.multiply, "min": np.minimum, "max": np.maximum}
INNER_SHAPES = [(), (), (), (1,), (2,), (3,), (4,), (6,), (2, 4), (5, 3), (16,), (32,), (64,), (67,), (300,)]
INNER_SHAPES += [(17,), (48,), (50,), (90,), (100,), (128,)]


class Draw:
    """Draws the parts of a case. A `large` one has enough rows for the thread pool."""

    def __init__(self, seed, large=False):
        self.rng, self.large = np.random.default_rng(seed), large

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def number(self, low, high):
        return int(self.rng.integers(low, high, endpoint=True))

    def dims(self, low_rank, high_rank):
        return tuple(self.number(1, 3) for _ in range(self.number(low_rank, high_rank)))

    def inner(self):
        return self.pick(*INNER_SHAPES)

    def count(self, *other_dims):
        """A number of rows that each have `other_dims`."""
        return self.number(1, 2) * 150_000 // (math.prod(other_dims) + 8) + 1 if self.large else self.number(1, 12)

    def index_dtype(self):
        return self.pick(np.int32, np.int64)

    def layout(self, array):
        """The same values, read-only, laid out in one of the ways that NumPy allows."""
        kind = self.number(0, 8) if array.ndim else 0
        if kind == 1:
            array = np.asfortranarray(array)
        elif kind == 2:
            array = array[::-1].copy()[::-1]
        elif kind == 3:
            array = np.repeat(array, 2, axis=-1)[..., ::2]
        elif kind == 4:
            array = np.repeat(array, 2, axis=0)[::2]
        elif kind == 5 and array.size:
            array = np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)
        array.flags.writeable = False
        return array

    def data(self, shape, dtypes=COPY_DTYPES):
        return self.layout(np.asarray(self.rng.integers(-99, 99, shape)).astype(self.pick(*dtypes)))

    def terms(self, shape, reduction):
        data = self.rng.choice([-1, 1] if reduction == "prod" else np.arange(-9, 10), shape)
        data = np.asarray(data).astype(self.pick(*NUMBER_DTYPES[: 2 if reduction == "mean" else 4]))
        if data.dtype.kind == "f" and reduction in ("min", "max"):
            data[self.rng.random(shape) < self.pick(0.0, 0.05, 0.9)] = self.pick(np.nan, np.inf, -np.inf)
        return self.layout(data)

    def indices(self, shape, limit, low=0):
        skewed = self.rng.random(shape) ** self.pick(1, 4)
        return self.layout(np.asarray(low + np.floor(skewed * (np.asarray(limit) - low))).astype(self.index_dtype()))

    def splits(self, rows, mean_length, dtype=None):
        lengths = self.rng.geometric(1 / (mean_length + 1), rows) - 1
        return self.layout(np.concatenate([[0], np.cumsum(lengths)]).astype(dtype or self.index_dtype()))


def _gather_parts(draw):
    """The shape of params, indices, axis and batch_dims, and the flat position in params of each result."""
    batch, extra, inner = draw.pick((), draw.dims(1, 2)), draw.dims(0, 1), draw.inner()
    outer = draw.pick((), draw.dims(1, 2), (draw.number(16, 200),))
    picks = extra + (draw.count(*batch, *outer, *extra, *inner),) if draw.number(0, 5) else ()
    limit = draw.pick(draw.number(1, 9), draw.count(*batch, *outer, *inner))
    shape, axis = batch + outer + (limit,) + inner, len(batch + outer)
    indices = draw.indices(batch + picks, limit)
    places = np.arange(math.prod(shape)).reshape(shape)
    picked = np.array([places[b].take(indices[b], len(outer)) for b in np.ndindex(batch)])
    batch_dims = len(batch) - (indices.ndim if picks and draw.number(0, 1) else 0)
    return shape, indices, draw.pick(axis, axis - len(shape)), batch_dims, picked.reshape(batch + outer + picks + inner)


def _gather_nd_parts(draw, least_depth):
    outer, extra, inner = draw.dims(least_depth, 3), draw.dims(0, 1), draw.inner()
    picks = extra + (draw.count(*extra, *inner),)
    indices = draw.indices(picks + (len(outer),), outer)
    places = np.arange(math.prod(outer + inner)).reshape(outer + inner)
    return outer + inner, indices, np.broadcast_to(places[tuple(np.moveaxis(indices, -1, 0))], picks + inner)


def _added_up(places, terms, shape):
    return np.bincount(places.ravel(), terms.ravel(), math.prod(shape)).astype(terms.dtype).reshape(shape)


def _reduced(terms, ids, count, reduction):
    if reduction == "mean":
        sizes = np.bincount(ids, minlength=count).astype(terms.dtype)
        with np.errstate(invalid="ignore"):
            return (_reduced(terms, ids, count, "sum").T / sizes).T
    limits = np.finfo(terms.dtype) if terms.dtype.kind == "f" else np.iinfo(terms.dtype)
    empty = {"sum": 0, "prod": 1, "min": limits.max, "max": limits.min}[reduction]
    out = np.full((count, *terms.shape[1:]), empty, terms.dtype)
    if reduction in ("min", "max"):
        out[ids] = terms
    with np.errstate(invalid="ignore"):
        UFUNCS[reduction].at(out, ids, terms)
    return out


def _row_ids(splits):
    return np.repeat(np.arange(len(splits) - 1), np.diff(splits))


def _columns(splits):
    return np.arange(splits[-1]) - splits[_row_ids(splits)]


def gather(draw):
    shape, indices, axis, batch_dims, places = _gather_parts(draw)
    params = draw.data(shape)
    return (params, indices, np.array(axis), batch_dims), params.ravel()[places]


def gather_gradient(draw):
    shape, indices, axis, batch_dims, places = _gather_parts(draw)
    grad = draw.terms(places.shape, "sum")
    return (np.array(shape), indices, np.array(axis), grad, batch_dims), _added_up(places, grad, shape)


def gather_nd(draw):
    shape, indices, places = _gather_nd_parts(draw, 0)
    params = draw.data(shape)
    return (params, indices), params.ravel()[places]


def scatter_nd(draw):
    shape, indices, places = _gather_nd_parts(draw, 1)
    updates = draw.terms(places.shape, "sum")
    return (indices, updates, np.array(shape, indices.dtype)), _added_up(places, updates, shape)


def scatter_reduce(draw):
    inner, extra, reduction = draw.inner(), draw.dims(0, 1), draw.pick(*UFUNCS)
    count = draw.pick(draw.number(1, 9), draw.count(*inner))
    ids = draw.indices(extra + (draw.count(*extra, *inner),), count, low=draw.pick(0, -2))
    data = draw.terms(ids.shape + inner, reduction)
    return (data, ids, np.array(count), reduction), _reduced(data[ids >= 0], ids[ids >= 0], count, reduction)


def reduce_rows(draw):
    inner, length, reduction = draw.inner(), draw.pick(1, 5, 70), draw.pick(*UFUNCS, "mean")
    splits = draw.splits(draw.count(length, *inner), length)
    if draw.number(0, 1):
        indices, data = None, draw.terms((splits[-1], *inner), reduction)
    else:
        indices, data = draw.indices(splits[-1], 50), draw.terms((50, *inner), reduction).copy()[:: draw.pick(1, -1)]
    terms = data if indices is None else data[indices]
    expected, empty_is_zero = _reduced(terms, _row_ids(splits), len(splits) - 1, reduction), draw.pick(False, True)
    expected[(np.diff(splits) == 0) & empty_is_zero] = 0
    return (data, indices, splits, reduction, empty_is_zero), expected


def ragged_gather(draw):
    inner, dtype = draw.inner(), draw.index_dtype()
    lengths = [draw.pick(1, 3) for _ in range(draw.number(0, 2))] + [draw.pick(1, 12)]
    nested, rows = [], draw.number(1, 30)
    for length in lengths:
        nested.append(draw.splits(nested[-1][-1] if nested else rows, length, dtype))
    values = draw.data((nested[-1][-1], *inner))
    indices = draw.indices(draw.count(*lengths, *inner) - 1, rows)
    picked, out_splits = indices, []
    for splits in nested:
        out_splits.append(np.concatenate([[0], np.cumsum(np.diff(splits)[picked])]).astype(dtype))
        picked = splits[picked][_row_ids(out_splits[-1])] + _columns(out_splits[-1])
    return (nested, values, indices), (out_splits, values[picked])


def ragged_to_dense(draw):
    inner, length = draw.inner(), draw.pick(1, 4, 20)
    splits = draw.splits(draw.count(length, *inner), length)
    values, longest = draw.data((splits[-1], *inner)), int(np.diff(splits).max())
    fill = draw.data(inner[draw.number(0, len(inner)) :], [values.dtype])
    width = draw.pick(-1, draw.number(0, 3 * length))
    padded = np.broadcast_to(fill, (len(splits) - 1, max(width, longest), *inner)).copy()
    padded[_row_ids(splits), _columns(splits)] = values
    return (values, splits, width, fill), padded if width < 0 else padded[:, :width]


def dense_to_ragged(draw):
    inner, length = draw.inner(), draw.pick(1, 4, 20)
    splits = draw.splits(draw.count(length, *inner), length)
    padded = draw.data((len(splits) - 1, np.diff(splits).max() + draw.number(0, 2), *inner))
    return (padded, splits), padded[_row_ids(splits), _columns(splits)]


def combine(draw):
    inner = (*draw.dims(0, 2), *draw.inner())
    shape = draw.pick(inner, (draw.count(*inner), *inner), (draw.count(*inner), *inner), (0, *inner))
    first = draw.number(0, len(shape))
    last = draw.number(first, len(shape))
    block = (1,) * draw.number(0, first) + shape[first:last] + (1,) * (len(shape) - last)
    dtype, reduction = draw.pick(*NUMBER_DTYPES), draw.pick("sum", "prod")
    large, little = (np.asarray(draw.rng.integers(-99, 99, dims)).astype(dtype) for dims in (shape, block))
    expected = np.asarray(UFUNCS[reduction](large, little))
    return (*draw.pick((large, little), (little, large)), reduction, None), expected


def ragged_range(draw):
    rows, dtype, splits_dtype = draw.count(4), draw.index_dtype(), draw.index_dtype()
    shapes = [draw.pick((), (rows,), (rows,)) for _ in range(3)]
    starts, limits = (draw.layout(np.asarray(draw.rng.integers(-20, 20, shape), dtype)) for shape in shapes[:2])
    deltas = draw.layout(np.asarray(draw.rng.choice([1, 1, -1, 3, -7], shapes[2]), dtype))
    ranges = [range(*row) for row in np.broadcast(starts, limits, deltas)]
    splits = np.cumsum([0, *map(len, ranges)], dtype=splits_dtype)
    values = np.array([value for row in ranges for value in row], dtype)
    return (starts, limits, deltas, splits_dtype is np.int64), (splits, values)


def splits_to_ids(draw):
    splits, dtype = draw.splits(draw.count() - 1, draw.pick(1, 20)), draw.index_dtype()
    return (splits, dtype is np.int64), _row_ids(splits).astype(dtype)


def ids_to_splits(draw):
    ids = draw.layout(np.sort(draw.indices(draw.count(), draw.count())))
    rows = draw.pick(None, np.array(ids[-1] + draw.number(1, 3)))
    return (ids, rows), np.searchsorted(ids, np.arange((rows or ids[-1] + 1) + 1)).astype(np.int64)


def block_matmul(draw):
    sizes = draw.rng.choice([0, 1, 2, 7, 16, 33, 100, 270], (3, draw.number(1, 9 if draw.large else 3)))
    flip_a, flip_b = draw.pick(False, True), draw.pick(False, True)
    pairs = [[draw.rng.integers(-9, 9, shape).astype("f") for shape in ((m, k), (k, n))] for m, k, n in sizes.T]
    a = np.concatenate([(x.T if flip_a else x).ravel() for x, _ in pairs])
    b = np.concatenate([(y.T if flip_b else y).ravel() for _, y in pairs])
    engine = "neon" if platform.machine().lower() in ("aarch64", "arm64") else "baseline"
    return (engine, a, b, *sizes, flip_a, flip_b), np.concatenate([(x @ y).ravel() for x, y in pairs])


CASES = {
    case.__name__: case
    for case in [
        *(gather, gather_nd, gather_gradient, scatter_nd, scatter_reduce, reduce_rows, combine, block_matmul),
        *(ragged_gather, ragged_to_dense, dense_to_ragged, ragged_range, splits_to_ids, ids_to_splits),
    ]
}


def leaves(nest):
    return [leaf for item in nest for leaf in leaves(item)] if isinstance(nest, list | tuple) else [nest]


def assert_same(got, expected):
    for a, b in zip(leaves(got), leaves(expected), strict=True):
        np.testing.assert_array_equal(a, b, strict=True)


def spoil(draw, argument, far=2**63):
    """The argument with one fault, such as an extreme index, a decreasing split or a missing row."""
    if isinstance(argument, list):
        at = draw.number(0, len(argument) - 1)
        return argument[:at] + [spoil(draw, argument[at], far)] + argument[at + 1 :]
    if not isinstance(argument, np.ndarray) or not argument.size:
        return argument
    if argument.dtype.kind != "i" or (argument.ndim and not draw.number(0, 5)):
        return argument[draw.pick(np.s_[1:], np.s_[..., :-1], np.s_[:0], None)] if argument.ndim else argument[None]
    spoilt, limits = argument.copy(), np.iinfo(argument.dtype)
    at = draw.number(0, spoilt.size - 1)
    near = [int(spoilt.flat[at]) + step for step in (-2, -1, 1, 2)] + [int(spoilt.max()) + 1, -1, 0]
    spoilt.flat[at] = min(max(draw.pick(*near, *near, -far, far), limits.min), limits.max)
    return spoilt
