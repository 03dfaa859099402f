"""Each ragged operation against a few lines on nested lists. Set RAGGED_SEEDS for a longer search."""

import itertools
import math
import os

import numpy as np
import pytest
from ragged.lists import Draw, as_lists, assert_close, at_depth, check, flatten

import opreg

SEEDS = range(int(os.environ.get("RAGGED_SEEDS", "4")))
LARGEST = np.finfo(np.float64).max


def seeded(body):
    def test():
        for seed in SEEDS:
            try:
                body(Draw(f"{body.__name__} {seed}"))
            except Exception as error:
                error.add_note(f"with the seed {seed}")
                raise

    return test


def numbered(nested, rank):
    """Each scalar with its coordinates."""
    if rank == 0:
        return [((), nested)]
    return [((i, *at), x) for i, item in enumerate(nested) for at, x in numbered(item, rank - 1)]


def replace(nested, rank, function, at=()):
    """`function(coordinates)` in place of each scalar."""
    if len(at) == rank:
        return function(at)
    return [replace(item, rank, function, (*at, i)) for i, item in enumerate(nested)]


def line(nested, rank, axis, at):
    """The scalars that differ from the one `at` only along `axis`, by their place along it."""
    others = at[:axis] + at[axis + 1 :]
    return {where[axis]: x for where, x in numbered(nested, rank) if where[:axis] + where[axis + 1 :] == others}


def overlay(items, dims, axes, function):
    """Reduces `items`, which each have the shape `dims`, and along the `axes` of each too."""
    if not dims:
        return function(items)
    rest = [axis - 1 for axis in axes if axis]
    if 0 in axes:
        return overlay(flatten(items, 1), dims[1:], rest, function)
    width = max(map(len, items), default=0) if dims[0] is None else dims[0]
    return [overlay([item[i] for item in items if i < len(item)], dims[1:], rest, function) for i in range(width)]


def mean(xs):
    return sum(xs) / len(xs) if xs else math.nan


@seeded
def test_accessors(draw):
    x, rows, dims = draw.ragged()
    axis, lengths = draw.randrange(1, len(dims)), [len(row) for row in rows]
    bounds = [max(map(len, flatten([rows], a)), default=0) if dim is None else dim for a, dim in enumerate(dims)]
    ids = [i for i, row in enumerate(rows) for _ in row]
    splits = [0, *itertools.accumulate(lengths)]
    check(
        lambda x: [x.nrows(), x.row_starts(), x.row_limits(), x.value_rowids(), x.values, x.bounding_shape()],
        [x],
        [len(rows), splits[:-1], splits[1:], ids, flatten(rows, 1), bounds],
    )
    check(lambda x: x.row_lengths(axis), [x], at_depth(axis, len, rows))
    check(lambda x: [opreg.size(x), opreg.rank(x)], [x], [len(numbered(rows, len(dims))), len(dims)])


@seeded
def test_factories_invert_accessors(draw):
    x, rows, _ = draw.ragged()
    make = opreg.RaggedTensor

    def rebuild(x):
        return [
            make.from_row_splits(x.values, x.row_splits),
            make.from_row_lengths(x.values, x.row_lengths()),
            make.from_row_starts(x.values, x.row_starts()),
            make.from_row_limits(x.values, x.row_limits()),
            make.from_value_rowids(x.values, x.value_rowids(), x.nrows()),
            make.from_nested_row_splits(x.flat_values, x.nested_row_splits),
            make.from_nested_row_lengths(x.flat_values, x.nested_row_lengths()),
            x.with_row_splits_dtype("int32"),
        ]

    check(rebuild, [x], [rows] * 8)


@seeded
def test_padding_and_back(draw):
    x, rows, dims = draw.ragged()
    padded = np.full(x.bounding_shape(), 9.0)
    for at, value in numbered(rows, len(dims)):
        padded[at] = value
    check(lambda x: x.to_tensor(9.0), [x], padded.tolist())
    check(lambda x: opreg.RaggedTensor.from_tensor(x.to_tensor(), list(x.nested_row_lengths())), [x], rows)
    x, rows, dims = draw.ragged([draw.size(), None, *[2] * draw.randint(0, 1)])
    check(lambda x: opreg.RaggedTensor.from_tensor(x.to_tensor(9.0), padding=9.0), [x], rows)


@seeded
def test_merge_dims(draw):
    x, rows, dims = draw.ragged()
    first, last = sorted(draw.randrange(len(dims)) for _ in range(2))
    check(lambda x: x.merge_dims(first, last), [x], at_depth(first, lambda item: flatten(item, last - first), rows))


@seeded
def test_expand_dims_and_squeeze(draw):
    x, rows, dims = draw.ragged()
    axis = draw.randint(0, len(dims))
    expanded = at_depth(axis, lambda item: [item], rows)
    check(lambda x: opreg.expand_dims(x, axis - len(dims) - 1), [x], expanded)
    one = 1 if axis == 0 else draw.choice([1, None])
    check(lambda x: opreg.squeeze(x, axis), [draw.tensor(expanded, [*dims[:axis], one, *dims[axis:]])], rows)


def index_list(nested, keys):
    if not keys:
        return nested
    key, *rest = keys
    if key is None:
        return [index_list(nested, rest)]
    return [index_list(item, rest) for item in nested[key]] if isinstance(key, slice) else index_list(nested[key], rest)


@seeded
def test_indexing(draw):
    x, rows, dims = draw.ragged()
    keys, row = [], rows  # `row` is the one list that is left for as long as the keys are integers.
    for dim in dims[: draw.randint(1, len(dims))]:
        if draw.random() < 0.15:
            keys.append(None)
        size = dim if row is None else len(row)
        if size and draw.random() < 0.35:
            keys.append(draw.randrange(-size, size))
            row = None if row is None else row[keys[-1]]
        else:
            start, stop = (draw.choice([None, draw.randint(-4, 4)]) for _ in range(2))
            keys.append(slice(start, stop, draw.choice([None, None, 1, 2, -1, -2])))
            row = None
    check(lambda x: x[tuple(keys)], [x], index_list(rows, keys))


@seeded
def test_slicing_by_tensors(draw):
    x, rows, dims = draw.ragged()
    axis, bounds = draw.randrange(len(dims)), [draw.randint(-4, 4), draw.randint(-4, 4), draw.choice([1, 2, -1, -2])]
    expected = at_depth(axis, lambda row: row[slice(*bounds)], rows)
    check(lambda x, *bounds: x[(*[slice(None)] * axis, slice(*bounds))], [x, *map(np.array, bounds)], expected)
    if rows:
        row = draw.randrange(-len(rows), len(rows))
        check(lambda x, row: x[row], [x, np.array(row, np.int32)], rows[row])


@seeded
def test_reverse_and_tile(draw):
    x, rows, dims = draw.ragged()
    axes = [axis for axis in range(len(dims)) if draw.random() < 0.5]
    keys = [slice(None, None, -1 if axis in axes else 1) for axis in range(len(dims))]
    check(lambda x: opreg.reverse(x, axes), [x], index_list(rows, keys))
    multiples = [draw.choice([0, 1, 1, 1, 2, 2]) for _ in dims]
    for axis, multiple in enumerate(multiples):
        rows = at_depth(axis, lambda row, multiple=multiple: row * multiple, rows)
    check(opreg.tile, [x, np.array(multiples)], rows)


def stretch(nested, dims, like):
    """`nested` broadcast to the shape of `like`."""
    if not dims:
        return nested
    items = nested * len(like) if dims[0] == 1 else nested
    return [stretch(item, dims[1:], other) for item, other in zip(items, like, strict=True)]


@seeded
def test_broadcasting(draw):
    """Each axis of an operand is that of the result, or 1. Once an operand stretches, the rows under it repeat."""
    dims = draw.dims()
    owners = [draw.choice(["a", "b", "ab", "ab"]) for _ in dims]
    lengths = {}

    def length(at):
        if dims[len(at)] is not None:
            return dims[len(at)]
        seen_by = [set(owners[len(at)]) <= set(owner) for owner in owners]
        return lengths.setdefault(tuple(i * seen for i, seen in zip(at, seen_by, strict=False)), draw.size())

    def make(name, at=()):
        if len(at) == len(dims):
            return float(draw.randint(-9, 9))
        return [make(name, (*at, i)) for i in range(length(at) if name in owners[len(at)] or not name else 1)]

    result, tensors, stretched = make(""), [], []
    for name in "ab":
        nested, own = make(name), [dim if name in owner else 1 for dim, owner in zip(dims, owners, strict=True)]
        stretched.append(stretch(nested, own, result))
        while own and own[0] == 1 and own[1:2] != [None] and draw.random() < 0.7:
            nested, own = nested[0], own[1:]
        tensors.append(draw.tensor(nested, own))
    if max(x.ndim for x in tensors) < len(dims):
        stretched = [flatten(nested, len(dims) - max(x.ndim for x in tensors)) for nested in stretched]
    rank = max(x.ndim for x in tensors)
    check(lambda a, b: a - b, tensors, at_depth(rank, lambda a, b: a - b, *stretched))
    check(
        lambda a, b: opreg.where(a > 0, b, 0.5), tensors, at_depth(rank, lambda a, b: b if a > 0 else 0.5, *stretched)
    )


@seeded
def test_gather(draw):
    dims = draw.dims()
    axis = draw.randrange(len(dims))
    batch_dims = draw.randint(0, axis)
    # Rows along the axis are not empty, so that there is something to pick.
    dims[axis] = 2 if dims[axis] == 0 else dims[axis]
    rows = at_depth(axis, lambda row: row or [draw.fill(dims[axis + 1 :])], draw.fill(dims))
    picks = [draw.choice([None, draw.size()]) for _ in range(draw.randint(0, 2))]
    if picks and not batch_dims:
        picks[0] = draw.size()

    def choose(batch):
        shortest = min(map(len, flatten([batch], axis - batch_dims)), default=1)
        return draw.fill(picks, lambda: draw.randrange(shortest))

    def pick(batch, indices):
        return at_depth(axis - batch_dims, lambda row: at_depth(len(picks), row.__getitem__, indices), batch)

    indices = at_depth(batch_dims, choose, rows)
    args = [draw.tensor(rows, dims), draw.tensor(indices, dims[:batch_dims] + picks, draw.choice(["int32", "int64"]))]
    expected = at_depth(batch_dims, pick, rows, indices)
    check(lambda x, i: opreg.gather(x, i, axis=axis - len(dims), batch_dims=batch_dims), args, expected)
    if len(picks) == 1 and axis == batch_dims:
        check(opreg.batch_gather, args, expected)


@seeded
def test_gather_nd(draw):
    x, rows, dims = draw.ragged()
    batch_dims = draw.randrange(len(dims))
    depth = draw.randint(0, len(dims) - batch_dims)
    index_dims = [*dims[:batch_dims], *([None] if batch_dims else [2, None]), depth]

    def choose(batch):
        places = [list(at) for at, _ in numbered(batch, depth)]
        return draw.choices(places, k=draw.size()) if places else []

    def pick(batch, tuples):
        return at_depth(len(index_dims) - batch_dims - 1, lambda at: index_list(batch, at), tuples)

    tuples = at_depth(batch_dims, choose, rows) if batch_dims else [choose(rows), choose(rows)]
    args = [x, draw.tensor(tuples, index_dims, "int32")]
    check(lambda x, i: opreg.gather_nd(x, i, batch_dims), args, at_depth(batch_dims, pick, rows, tuples), known=(-1,))


@seeded
def test_concat_and_stack(draw):
    x, rows, dims = draw.ragged()
    axis = draw.randrange(len(dims))
    other_dims = [*dims[:axis], dims[axis] and draw.randint(1, 3), *dims[axis + 1 :]]
    other = at_depth(axis, lambda _: draw.fill(other_dims[axis:]), rows)
    expected = at_depth(axis, lambda a, b: a + b + a, rows, other)
    check(lambda x, y: opreg.concat([x, y, x], axis), [x, draw.tensor(other, other_dims)], expected)
    axis = draw.randint(0, len(dims))
    other = at_depth(axis, lambda _: draw.fill(dims[axis:]), rows)
    expected = at_depth(axis, lambda a, b: [a, b], rows, other)
    check(lambda x, y: opreg.stack([x, y], axis), [x, draw.tensor(other, dims)], expected)


@seeded
def test_joining_with_dense_tensors(draw):
    x, rows, dims = draw.ragged()
    sizes = [draw.size() if dim is None else dim for dim in dims]
    dense, other = draw.fill(sizes), draw.fill(other_sizes := [draw.size() for _ in dims])
    check(lambda x, y: opreg.concat([y, x], 0), [x, draw.tensor(dense, sizes)], dense + rows)
    args = [draw.tensor(dense, sizes), draw.tensor(other, other_sizes)]
    check(lambda x, y: opreg.ragged.stack([x, y]), args, [dense, other])


@seeded
def test_split(draw):
    x, rows, dims = draw.ragged()
    axis = draw.choice([axis for axis, dim in enumerate(dims) if dim is not None])
    size = draw.randint(0, dims[axis])
    expected = [at_depth(axis, lambda row, part=part: row[part], rows) for part in (slice(size), slice(size, None))]
    check(lambda x: opreg.split(x, [size, -1], axis), [x], expected)


@seeded
def test_masks(draw):
    x, rows, dims = draw.ragged()
    rank = draw.randint(1, len(dims))
    flags = at_depth(rank, lambda _: draw.random() < 0.6, rows)
    kept = at_depth(rank - 1, lambda row, mask: list(itertools.compress(row, mask)), rows, flags)
    args = [x, draw.tensor(flags, dims[:rank], bool)]
    check(opreg.ragged.boolean_mask, args, kept)
    check(opreg.boolean_mask, args, flatten(kept, rank - 1))
    check(lambda x: opreg.where(x > 0), [x], [list(at) for at, value in numbered(rows, len(dims)) if value > 0])


@pytest.mark.parametrize(
    "function, on_list",
    [
        (opreg.reduce_sum, sum),
        (opreg.reduce_prod, math.prod),
        (opreg.reduce_mean, mean),
        (opreg.reduce_max, lambda xs: max(xs, default=-LARGEST)),
        (opreg.reduce_min, lambda xs: min(xs, default=LARGEST)),
        (lambda x, *how: opreg.reduce_all(x > 0, *how), lambda xs: all(x > 0 for x in xs)),
        (lambda x, *how: opreg.reduce_any(x > 0, *how), lambda xs: any(x > 0 for x in xs)),
        (opreg.math.count_nonzero, lambda xs: sum(x != 0 for x in xs)),
        (opreg.math.reduce_std, lambda xs: math.sqrt(mean([(x - mean(xs)) ** 2 for x in xs]))),
        (opreg.math.reduce_euclidean_norm, lambda xs: math.hypot(*xs)),
        (opreg.math.reduce_logsumexp, lambda xs: math.log(sum(map(math.exp, xs))) if xs else -math.inf),
    ],
)
def test_reductions(function, on_list, request):
    def body(draw):
        x, rows, dims = draw.ragged()
        axes, keepdims = sorted(draw.sample(range(len(dims)), draw.randint(1, len(dims)))), draw.random() < 0.3
        expected = overlay([rows], dims, axes, on_list)
        for axis in axes if keepdims else ():
            expected = at_depth(axis, lambda item: [item], expected)
        check(lambda x: function(x, [axis - len(dims) for axis in axes], keepdims), [x], expected)

    for seed in SEEDS[::2]:
        body(Draw(f"{request.node.name} {seed}"))


@seeded
def test_along_an_axis(draw):
    x, rows, dims = draw.ragged()
    rank, axis, exclusive, reverse = len(dims), draw.randrange(len(dims)), draw.random() < 0.5, draw.random() < 0.5

    def expect(function):
        return replace(rows, rank, lambda at: function(line(rows, rank, axis, at), at[axis]))

    def before(xs, own):
        return [x for i, x in xs.items() if (i > own if reverse else i < own) or (i == own and not exclusive)]

    def softmax(xs, own):
        return math.exp(xs[own]) / sum(map(math.exp, xs.values()))

    check(
        lambda x: [
            opreg.cumsum(x, axis, exclusive, reverse),
            opreg.math.cumprod(x, axis, exclusive, reverse),
            opreg.nn.softmax(x, axis),
            opreg.nn.log_softmax(x, axis),
            opreg.math.l2_normalize(x, axis),
        ],
        [x],
        [
            expect(lambda *at: sum(before(*at))),
            expect(lambda *at: math.prod(before(*at))),
            expect(softmax),
            expect(lambda *at: math.log(softmax(*at))),
            expect(lambda xs, own: xs[own] / (math.hypot(*xs.values()) or 1)),
        ],
    )


@seeded
def test_sorting(draw):
    dims = draw.dims()
    axis, rank = max(axis for axis, dim in enumerate(dims) if dim is None), len(dims)
    rows = at_depth(axis, lambda row: row or [draw.fill(dims[axis + 1 :])], draw.fill(dims))
    x = opreg.ragged.constant(rows, "float64", axis, dims[axis + 1 :])
    ragged_dims = [dims[0], *[None] * axis, *dims[axis + 1 :]]

    def order(at):
        xs = line(rows, rank, axis, at)
        return sorted(xs, key=lambda i: -xs[i])[at[axis]]

    check(
        lambda x: [opreg.argsort(x, axis, "DESCENDING"), opreg.sort(x, axis), opreg.argmin(x, axis)],
        [x],
        [
            replace(rows, rank, order),
            replace(rows, rank, lambda at: sorted(line(rows, rank, axis, at).values())[at[axis]]),
            overlay([rows], ragged_dims, [axis], lambda xs: xs.index(min(xs))),
        ],
    )
    k = draw.randint(0, dims[-1] or 3)
    largest = at_depth(rank - 1, lambda row: sorted(row, reverse=True)[:k], rows)
    places = at_depth(rank - 1, lambda row: sorted(range(len(row)), key=lambda i: -row[i])[:k], rows)
    check(lambda x, k: opreg.math.top_k(x, k), [x, np.array(k, np.int32)], [largest, places])


@seeded
def test_segments_and_partitions(draw):
    x, rows, dims = draw.ragged()
    rank = draw.randint(1, len(dims))
    ids = at_depth(rank, lambda _: draw.randint(-1, 2), rows)
    pairs = list(zip(flatten(ids, rank - 1), flatten(rows, rank - 1), strict=True))
    groups = {wanted: [item for i, item in pairs if i == wanted] for wanted in range(-1, 4)}
    args = [x, draw.tensor(ids, dims[:rank], "int32")]
    for function, on_list in ((opreg.math.unsorted_segment_sum, sum), (opreg.math.unsorted_segment_prod, math.prod)):
        expected = [overlay(groups[i], dims[rank:], [], on_list) for i in range(4)]
        check(lambda x, ids, function=function: function(x, ids, 4), args, expected)
    check(lambda x, ids: opreg.ragged.stack_dynamic_partitions(x, ids + 1, 5), args, list(groups.values()))
    check(lambda x, ids: opreg.dynamic_partition(x, ids + 1, 5), args, list(groups.values()))


@seeded
def test_counting(draw):
    dims = draw.dims()
    rows = draw.fill(dims, lambda: draw.randrange(5))
    x, rank = draw.tensor(rows, dims, "int32"), len(dims)
    counts = at_depth(rank - 1, lambda row: [row.count(i) for i in range(4)], rows)
    check(lambda x: opreg.math.bincount(x, minlength=4, maxlength=4, axis=-1), [x], counts)
    check(lambda x: opreg.math.bincount(x, minlength=5), [x], [flatten(rows, rank - 1).count(i) for i in range(5)])
    check(lambda x: opreg.one_hot(x, 3), [x], at_depth(rank, lambda hot: [float(hot == i) for i in range(3)], rows))


@seeded
def test_range(draw):
    rows = [[draw.randint(-4, 4), draw.randint(-4, 4), draw.choice([1, 2, -1, -3])] for _ in range(draw.size())]
    check(opreg.ragged.range, list(np.array(rows, np.int64).reshape(-1, 3).T), [list(range(*row)) for row in rows])


@seeded
def test_matmul(draw):
    batch, width = draw.size(), draw.randint(1, 3)
    (a, a_rows, _), (b, b_rows, _) = (draw.ragged([batch, None, width]) for _ in range(2))
    dots = [[[float(np.dot(u, v)) for v in b_row] for u in a_row] for a_row, b_row in zip(a_rows, b_rows, strict=True)]
    check(lambda a, b: opreg.matmul(a, b, transpose_b=True), [a, b], dots)
    matrices = [np.reshape(row, (len(row), width)) for row in a_rows]
    check(lambda a: opreg.matmul(a, a, transpose_a=True), [a], [(m.T @ m).tolist() for m in matrices])
    dense = np.array(draw.fill([batch + 1, width, 2]))
    check(lambda a, b: a @ b, [a, dense[0]], [(m @ dense[0]).tolist() for m in matrices])
    check(lambda a, b: a @ b, [a, dense[1:]], [(m @ d).tolist() for m, d in zip(matrices, dense[1:], strict=True)])


@seeded
def test_equal_rows_agree_with_the_dense_form(draw):
    sizes = [draw.randint(1, 3) for _ in range(draw.randint(2, 4))]
    rows = draw.fill(sizes)
    dense, axis = np.array(rows), draw.randrange(len(sizes))
    x = opreg.ragged.constant(rows, "float64", ragged_rank=draw.randrange(1, len(sizes)))
    batch_dims = draw.randint(0, axis)
    indices = np.array(draw.fill([*sizes[:batch_dims], 2], lambda: draw.randrange(sizes[axis])))
    for function in (
        lambda x: opreg.gather(x, indices, axis=axis, batch_dims=batch_dims),
        lambda x: opreg.gather_nd(x, [[0] * (axis + 1), [size - 1 for size in sizes[: axis + 1]]]),
        lambda x: opreg.reduce_mean(x, axis, keepdims=True),
        lambda x: opreg.math.reduce_variance(x, [0, -1]),
        lambda x: opreg.reduce_max(x),
        lambda x: opreg.nn.softmax(x, axis),
        lambda x: opreg.cumsum(x, axis, reverse=True),
        lambda x: opreg.concat([x, dense], axis),
        lambda x: opreg.stack([dense, x], axis),
        lambda x: opreg.tile(x, [2] * len(sizes)),
        lambda x: opreg.add_n([x, dense, x]),
        lambda x: dense * x[:1] - dense[0],
        lambda x: x[::-1, None, 1:],
    ):
        assert_close(as_lists(function(x)), function(dense).tolist())
