"""Random ragged tensors beside the nested lists that they stand for, and a way to run a function in every mode."""

import itertools
import random

import numpy as np

import opreg
from opreg import RaggedTensor


def at_depth(depth, function, *lists):
    """`function` of the items that lie `depth` levels down."""
    if depth == 0:
        return function(*lists)
    return [at_depth(depth - 1, function, *items) for items in zip(*lists, strict=True)]


def flatten(nested, times):
    for _ in range(times):
        nested = list(itertools.chain.from_iterable(nested))
    return nested


def build(nested, dims, depth, dtype, splits_dtype="int64"):
    """The tensor for `nested`, with `depth` partitions. `dims` has None for a ragged axis."""
    result = np.array(flatten(nested, depth), dtype).reshape(len(flatten(nested, depth)), *dims[depth + 1 :])
    for axis in range(depth, 0, -1):
        rows = flatten(nested, axis - 1)
        if dims[axis] is None:
            result = RaggedTensor.from_row_lengths(result, np.array([len(row) for row in rows], splits_dtype))
        else:
            result = RaggedTensor.from_uniform_row_length(result, np.array(dims[axis], splits_dtype), len(rows))
    return result


class Draw(random.Random):
    def size(self):
        return self.choice([0, 1, 1, 2, 2, 3, 3])

    def dims(self):
        """Up to three partitions, of which some may be uniform, and up to one dense axis."""
        outer = [self.choice([None, None, None, self.size()]) for _ in range(self.randint(0, 2))]
        return [self.choice([0, 1, 2, 3, 3, 4]), *outer, None, *[self.randint(1, 3)] * self.randint(0, 1)]

    def fill(self, dims, leaf=None):
        if not dims:
            return leaf() if leaf else float(self.randint(-4, 4))
        return [self.fill(dims[1:], leaf) for _ in range(self.size() if dims[0] is None else dims[0])]

    def tensor(self, nested, dims, dtype="float64"):
        """Dense unless an axis is ragged. Now and then a uniform axis under the ragged ones gets a partition too."""
        depth = max((axis for axis, dim in enumerate(dims) if dim is None), default=0)
        if not dims:
            return np.array(nested, dtype)
        depth += 0 < depth < len(dims) - 1 and self.random() < 0.25
        return build(nested, dims, depth, dtype, self.choice(["int32", "int64"]))

    def ragged(self, dims=None):
        dims = dims or self.dims()
        nested = self.fill(dims)
        return self.tensor(nested, dims), nested, dims


def as_lists(value):
    if isinstance(value, list | tuple):
        return [as_lists(item) for item in value]
    return value.to_list() if isinstance(value, RaggedTensor) else value.tolist()


def assert_close(found, expected):
    def same(a, b):
        if isinstance(a, list) or isinstance(b, list):
            return type(a) is type(b) and len(a) == len(b) and all(map(same, a, b))
        return a == b or (a != a and b != b) or abs(a - b) <= 1e-9 * max(1, abs(b))

    assert same(found, expected), f"{found} != {expected}"


def declare(value, name, known=()):
    """A placeholder for `value` with a symbol for every axis but the `known` ones."""
    sizes = opreg.Shape(value.shape).as_list()
    dims = [f"({name}{axis})" if size is None else f"{name}{axis}" for axis, size in enumerate(sizes)]
    for axis in known:
        dims[axis] = sizes[axis]
    return opreg.placeholder(value.dtype, dims, name)


def assert_shape_holds(shape, value, sizes):
    """Every static dim that the inputs' sizes decide is the length of all the rows along its axis."""
    rows = [as_lists(value)]
    assert shape.rank == value.ndim
    for dim in shape:
        if isinstance(dim, int) or (not dim.is_ragged and all(symbol.name in sizes for symbol in dim.symbols)):
            assert {len(row) for row in rows} <= {dim if isinstance(dim, int) else dim.evaluate(sizes)}, shape
        rows = flatten(rows, 1)


def check(function, args, expected, known=()):
    """Eagerly, in a graph with symbolic shapes, and traced. `known` are static axes of the last argument."""
    eager = function(*args)
    assert_close(as_lists(eager), expected)
    names = "abcd"[: len(args)]
    with opreg.Graph() as graph:
        result = function(*(declare(x, name, known * (x is args[-1])) for x, name in zip(args, names, strict=True)))
    found = graph.run(result, dict(zip(names, args, strict=True)))
    assert_close(as_lists(found), expected)
    if not isinstance(result, list | tuple):
        shapes = {name: opreg.Shape(x.shape).as_list() for name, x in zip(names, args, strict=True)}
        sizes = {f"{name}{axis}": size for name in names for axis, size in enumerate(shapes[name])}
        assert_shape_holds(result.shape, found, sizes)
        assert_shape_holds(opreg.Shape(eager.shape), eager, {})
        assert result.dtype == found.dtype
    assert_close(as_lists(opreg.function(function)(*args)), expected)
