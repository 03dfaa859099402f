"""Seeded random programs of the ops that are fused, at sizes that cross the engine's tiles, strips and panels."""

import warnings

import numpy as np

import opreg as tf
from opreg import raw_ops as raw

SIZES = (1, 2, 3, 5, 7, 8, 16, 17, 33, 64, 70, 130, 300)
OTHER_SIZES = (0, 1, 2, 3, 4, 6, 9, 18, 35, 66)
LARGEST = 60_000
UNARY = (
    *(tf.negative, tf.abs, tf.tanh, tf.sigmoid, tf.math.erf, tf.math.erfc, tf.sin, tf.cos, tf.square),
    *(tf.nn.relu, tf.nn.relu6, tf.nn.elu, tf.nn.softplus, tf.nn.leaky_relu, tf.nn.gelu, tf.nn.softsign),
    lambda x: tf.exp(tf.tanh(x)),
    lambda x: tf.math.expm1(-tf.abs(x)),
    lambda x: tf.math.log1p(x * x),
    lambda x: tf.math.rsqrt(x**2 + 1) + tf.math.log(x * x + 2) - (x * x + 1) ** 0.5,
    lambda x: tf.clip_by_value(x, -0.5, 0.75),
)
BINARY = (tf.add, tf.subtract, tf.multiply, tf.maximum, tf.minimum, lambda x, y: x / (y * y + 1))


class Program:
    """`fed` holds each placeholder's data. The same seed builds the same program in any float dtype."""

    def __init__(self, seed, dtype, fixed=0.3):
        self.random, self.dtype, self.fixed = np.random.default_rng(seed), dtype, fixed
        self.fed, self.shapes, self.graph = {}, {}, tf.Graph()
        with self.graph:
            self.live = [self.new(self.some_shape())]
            for _ in range(self.random.integers(1, 14)):
                x = self.live[-1] if self.chance(0.7) else self.pick(self.live)
                if (y := self.pick(MOVES)(self, x)) is not None and np.prod(self.shape(y)) <= LARGEST:
                    self.live.append(y)
            self.fetches = [x for x in self.live[:-1] if self.chance(0.15)] + self.live[-1:]
            if self.chance(0.4):
                floats = [x for x in self.fed if x.dtype.kind == "f"]
                grads = tf.gradients(self.live[-1], floats, self.new(self.shape(self.live[-1])))
                self.fetches += [tf.convert_to_tensor(grad) for grad in grads if grad is not None]

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, items):
        return items[self.random.integers(len(items))]

    def some_shape(self):
        while np.prod(shape := [self.pick(SIZES) for _ in range(self.random.integers(1, 5))]) > LARGEST:
            pass
        return shape

    def shape(self, x):
        return [dim if isinstance(dim, int) else dim.evaluate(self.shapes) for dim in x.shape]

    def feed(self, array):
        if self.chance(self.fixed):
            return tf.constant(array)
        self.shapes |= {f"n{size}": size for size in array.shape}
        dims = [size if size == 1 or self.chance(self.fixed) else f"n{size}" for size in array.shape]
        self.fed[x := tf.placeholder(array.dtype, dims)] = array.T.copy().T if self.chance(0.1) else array
        return x

    def resized(self):
        """Feeds in which some of the named sizes differ. The program may well refuse them."""
        sizes = {name: self.pick(OTHER_SIZES) if self.chance(0.4) else size for name, size in self.shapes.items()}
        shapes = {x: [dim if isinstance(dim, int) else dim.evaluate(sizes) for dim in x.shape] for x in self.fed}
        if max(map(np.prod, shapes.values()), default=0) > LARGEST:
            return self.fed
        return {x: np.resize(self.fed[x], shape) for x, shape in shapes.items()}

    def viewed(self, array):
        """A tensor of the array's shape and range, which is now and then a view with odd strides."""
        if array.ndim == 0 or self.chance(0.8):
            return self.feed(array)
        axis = int(self.random.integers(array.ndim))
        before, order = (slice(None),) * axis, self.random.permutation(array.ndim)
        views = (
            lambda: tf.reverse(self.viewed(array), [axis]),
            lambda: tf.transpose(self.viewed(array.transpose(order)), np.argsort(order)),
            lambda: self.feed(np.stack([array, array], axis + 1))[(*before, slice(None), 1)],
            lambda: tf.broadcast_to(self.viewed(array[(*before, slice(1))]), array.shape),
        )
        return self.pick(views)()

    def new(self, shape, scale=1.0):
        return self.viewed(np.asarray(self.random.standard_normal(shape) * scale, "f").astype(self.dtype))

    def partner(self, x):
        """A tensor that broadcasts with `x`."""
        shape = self.shape(x)
        earlier = [y for y in self.live if len(s := self.shape(y)) <= len(shape) and fits(s, shape)]
        if self.chance(0.5):
            return self.pick(earlier)
        return self.new([1 if self.chance(0.3) else size for size in shape[self.random.integers(len(shape) + 1) :]])

    def axis(self, x):
        return int(self.random.integers(-x.ndim, x.ndim))


def fits(small, large):
    return all(a in (1, b) for a, b in zip(small[::-1], large[::-1], strict=False))


def unary(p, x):
    return p.pick(UNARY)(x)


def binary(p, x):
    return p.pick(BINARY)(*[x, p.partner(x)][:: p.pick([1, -1])])


def select(p, x):
    mask = p.new(p.shape(x)[-1:]) > 0 if p.chance(0.5) else p.viewed(p.random.random(p.shape(x)) > 0.5)
    return tf.where(mask, x, p.partner(x)) if p.chance(0.7) else x * tf.cast(~mask, p.dtype)


def reduce(p, x):
    axes = [axis for axis in range(x.ndim) if p.chance(0.6 if axis == x.ndim - 1 else 0.35)]
    if p.chance(0.25):  # Of fed data, which has no ties for a gradient to split in another way.
        return x + p.pick([tf.reduce_max, tf.reduce_min])(p.new(p.shape(x)), axes, keepdims=True)
    return p.pick([tf.reduce_sum, tf.reduce_mean])(x, axes, keepdims=p.chance(0.6))


def normalise(p, x):
    if x.ndim == 0:
        return None
    if p.chance(0.6):
        return p.pick([tf.nn.softmax, tf.nn.log_softmax])(x, p.pick([-1, -1, 0]))
    centred = x - tf.reduce_mean(x, -1, keepdims=True)
    return centred * tf.math.rsqrt(tf.reduce_mean(centred * centred, -1, keepdims=True) + 0.5)


def rearrange(p, x):
    shape = p.shape(x)
    if x.ndim < 2 or p.chance(0.2):
        return tf.expand_dims(x, int(p.random.integers(x.ndim + 1))) if x.ndim < 5 else None
    if p.chance(0.5):
        return tf.transpose(x, p.random.permutation(x.ndim))
    axis = int(p.random.integers(x.ndim - 1))
    if shape[axis] % 2 == 0 and x.ndim < 5 and p.chance(0.5):
        return tf.reshape(x, [*x.shape[:axis], 2, shape[axis] // 2, *x.shape[axis + 1 :]])
    return tf.reshape(x, [*x.shape[:axis], x.shape[axis] * x.shape[axis + 1], *x.shape[axis + 2 :]])


def cut(p, x):
    def key(size):
        first = int(p.random.integers(-size, size))
        return p.pick([slice(None), first, slice(first, None), slice(first, None, -2), slice(-999, None, 3)])

    return x[tuple(map(key, p.shape(x)))]


def join(p, x):
    if x.ndim == 0:
        return tf.stack([x, x * 2])
    shape, axis = p.shape(x), p.axis(x)
    if p.chance(0.3):
        return tf.pad(x, p.random.integers(0, 3, (x.ndim, 2)), constant_values=p.pick([0, 1.5]))
    if shape[axis] > 2 and p.chance(0.3):
        return tf.split(x, [1, shape[axis] - 2, 1], axis)[1]
    shape[axis] = p.pick(SIZES[:7])
    return tf.concat([x, p.new(shape), tf.tanh(x)][: p.pick([2, 3])], axis)


def rejoin(p, x):
    """With an earlier tensor, whose pass may have run long before."""
    if x.ndim == 0:
        return None
    shape = p.shape(x)
    other = p.pick([y for y in p.live if y.ndim == x.ndim and p.shape(y)[1:] == shape[1:]])
    return tf.concat([x, other[p.pick([0, 0, 2, 6]) :]][:: p.pick([1, -1])], 0)


def interrupt(p, x):
    """By ops that are not fused."""
    if x.ndim and p.chance(0.3):
        return x + tf.cast(tf.range(x.shape[-1]) % 3, p.dtype)
    return tf.atan(x) if p.chance(0.7) else x * tf.atan(tf.reduce_mean(p.pick(p.live)))


def product(p, x):
    if x.ndim < 2:
        return None
    *batch, rows, depth = p.shape(x)
    flip_a, flip_b, columns = p.chance(0.2), p.chance(0.4), p.pick(SIZES)
    depth = rows if flip_a else depth
    batch = p.pick([[], batch, [size if p.chance(0.5) else 1 for size in batch]])
    if np.prod(batch) * depth * columns > LARGEST:
        return None
    other = p.new([*batch, *((columns, depth) if flip_b else (depth, columns))], depth**-0.5)
    return tf.matmul(x, other, transpose_a=flip_a, transpose_b=flip_b)


def attend(p, x):
    if x.ndim < 3 or np.prod(shape := p.shape(x)) > LARGEST // 16:
        return None
    keys, values = (p.new([*shape[:-2], length, shape[-1]]) for length in [p.pick(SIZES[:10])] * 2)
    scores = tf.matmul(x, keys, transpose_b=True) * shape[-1] ** -0.5
    return tf.nn.softmax(scores + p.new(p.shape(scores)[-1:])) @ values


def contract(p, x):
    if not 1 <= x.ndim <= 4:
        return None
    labels, sizes = "abcd"[: x.ndim], dict(zip("abcdz", p.shape(x), strict=False), z=p.pick(SIZES[:7]))
    other = "".join(p.random.permutation([label for label in labels + "z" if p.chance(0.6)]))
    output = [
        label for label in sorted({*labels, *other}) if label not in labels or label not in other or p.chance(0.3)
    ]
    equation = f"{labels},{other}->{''.join(p.random.permutation(output))}"
    return tf.einsum(equation, x, p.new([sizes[label] for label in other], 0.3))


def message(p, x):
    if x.ndim == 0 or np.prod(p.shape(x)[1:]) > 300:
        return None
    count, dtype = p.pick(SIZES), p.pick(["int32", "int64"])
    rows = tf.gather(x, p.viewed(p.random.integers(p.shape(x)[0], size=count, dtype=dtype)))
    if p.chance(0.3):
        return rows
    segments = p.pick(SIZES)
    ids = p.random.integers(-1, segments, count, dtype=dtype)
    weighted = rows * p.new([count] + [1] * (x.ndim - 1))
    return tf.math.unsorted_segment_sum(weighted, p.viewed(np.sort(ids) if p.chance(0.5) else ids), segments)


def window(p, x):
    if x.ndim not in (3, 4) or np.prod(shape := p.shape(x)) > LARGEST // 4:
        return None
    space, channels = range(x.ndim - 2), shape[-1]
    taps = [min(p.pick([1, 2, 3]), size) for size in shape[1:-1]]
    padding = p.pick([{"padding": "SAME"}, {}, {"pads": [int(p.random.integers(t)) for t in taps for _ in "ab"]}])
    settings = {"strides": [p.pick([1, 1, 2]) for _ in space], **padding}
    if p.chance(0.3):
        if p.chance(0.5):
            return raw.AvgPooling(x, window=taps, count_padding=True, **settings)
        return raw.MaxPooling(x + p.new(shape), window=taps, **settings)
    if "padding" in padding and p.chance(0.5):
        settings["dilations"] = [p.pick([1, 2]) for _ in space]
    groups = p.pick([1, 1, channels, 2 - channels % 2])
    filters = (
        channels if groups == channels and p.chance(0.8) else groups * p.pick(SIZES[:4] if groups > 2 else SIZES[:11])
    )
    y = raw.Convolution(x, p.new([*taps, channels // groups, filters], (channels // groups) ** -0.5), **settings)
    if p.chance(0.5):  # As a model with its channels first has it, with a batch normalisation.
        y, per_channel = tf.transpose(y, [0, y.ndim - 1, *range(1, y.ndim - 1)]), [filters] + [1] * len(space)
        y = (y - p.new(per_channel)) * p.new(per_channel) + p.new(per_channel)
    return y


def wide_window(p, x):
    """With enough channels and places for Winograd's method, or for the loop of nine depthwise taps."""
    channels, sides = p.pick([32, 40, 176]), p.random.integers(11, 16, 2)
    image = p.new([p.pick([1, 2]), *map(int, sides), channels]) + tf.reduce_mean(x)
    shape = p.pick([[3, 3, channels, p.pick([32, 45])], [3, 3, 1, channels]])
    filters = tf.constant(np.asarray(p.random.standard_normal(shape) / 16, "f").astype(p.dtype))
    return raw.Convolution(image, filters, **p.pick([{"padding": "SAME"}, {}, {"pads": [2, 0, 1, 2]}]))


MOVES = (
    *[unary, binary] * 2,
    select,
    reduce,
    normalise,
    rearrange,
    cut,
    join,
    rejoin,
    interrupt,
    product,
    attend,
    contract,
    message,
    window,
    wide_window,
)


def outcome(program, fed, **options):
    try:
        return program.graph.run(program.fetches, fed, **options)
    except (tf.errors.InvalidArgumentError, tf.errors.OutOfRangeError) as error:
        return error


def difference(program, wide, fed):
    """How the fused program differs from the plain one beyond rounding, or from itself on more threads; else None."""
    widened = {y: fed[x].astype(y.dtype) for x, y in zip(program.fed, wide.fed, strict=True)}
    with tf.use_kernels(label="reference"):
        plain, exact = outcome(program, fed, rewrite=False), outcome(wide, widened, rewrite=False)
    threads, results = tf.get_num_threads(), []
    try:
        for count in (1, 3):
            tf.set_num_threads(count)
            results.append(outcome(program, fed))
    finally:
        tf.set_num_threads(threads)
    if errors := [found for found in (plain, *results) if isinstance(found, Exception)]:
        return None if len(errors) == 3 else f"only {'plain' if errors[0] is plain else 'fused'} runs say {errors[0]}"
    for tensor, found, again, rounded, wanted in zip(program.fetches, *results, plain, exact, strict=True):
        if found.tobytes() != again.tobytes():
            return f"{tensor.name} depends on the number of threads"
        if found.shape != wanted.shape:
            return f"{tensor.name} has the shape {found.shape}, not {wanted.shape}"
        finite = np.isfinite(wanted)  # The mean and the maximum of nothing are not.
        if not np.array_equal(found[~finite], wanted[~finite], equal_nan=True):
            return f"{tensor.name} differs where it is not finite"
        found, rounded, wanted = found[finite], rounded[finite], wanted[finite]
        allowed = 1e-4 * (1 + np.abs(wanted).max(initial=0)) + 20 * np.abs(rounded - wanted).max(initial=0)
        # A gradient jumps at a kink, on which rounding may put a few elements on either side.
        if np.sum(~(np.abs(found - wanted) <= allowed)) > 0.001 * wanted.size * tensor.name.startswith("gradients"):
            return f"{tensor.name} is off by {np.abs(found - wanted).max()}, beyond {allowed}"
    return None


def mismatch(seed):
    """The first difference in a program. Every other one has few fixed sizes, and goes on to run at other sizes."""
    program, wide = (Program(seed, dtype, fixed=0.05 if seed % 2 else 0.3) for dtype in ("float32", "float64"))
    for fed in [program.fed, *(program.resized() for _ in range(seed % 2 * 2))]:
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            if found := difference(program, wide, fed):
                return f"seed {seed} at {[array.shape for array in fed.values()]}: {found}"
    return None
