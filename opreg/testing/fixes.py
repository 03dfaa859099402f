"""The likely fix for each kind of fault. The tests follow every one, and see the op pass."""

SAMPLE = "correct the sample, or else the shape function or kernel that raised this"

OUTPUT_COUNT = "return one array per declared output, as a tuple if there are several, and a list for a list output"
NOT_AN_ARRAY = "return an array"
DTYPE = "convert the result with `.astype`, or change the declared dtypes"
WRITES = "work on a copy: write `x = x + 1`, not `x += 1`, and `np.sort(x)`, not `x.sort()`"
STRIDES = (
    "start with `x = x.copy()`, which is in C order. np.ascontiguousarray is not enough: it keeps the stride of an "
    "axis of size 1"
)
VARIES = "set every element of the result and keep no state, or declare the op with stateful=True"
REUSED_RESULT = "return a new array, or a read-only one if it never changes"
NOT_FRESH = "copy it, or do not declare it `fresh`"
OUT = "read all that you need of an input before writing to `out`, and return `out`; or do not declare `takes_out`"

DISAGREES = "make it compute what the reference does, or narrow the `types` that it is registered for"
ACCEPTS = "check the inputs as the reference does, and raise. NumPy wraps negative indices, and divides integers by 0"
OVERFLOW = "keep intermediate results in range: subtract the maximum before `exp`, and use np.logaddexp or np.hypot"
CANCELLATION = "do not subtract or add what swamps the answer: centre the data first, and use np.log1p or np.expm1"
NAN = "pass NaN on where the reference does, and only there: comparisons with NaN are false, and np.maximum keeps it"
INFINITY = "select with np.where rather than multiply by a mask, since 0 * inf is NaN; start a maximum at -inf"
EMPTY_ROWS = "the start of an empty last row is past the end of the values: index the rows that are not empty alone"
INTEGER_LIMITS = "compute in the inputs' own dtype, not in floats or a narrower one, and compare rather than subtract"

SHAPE_COUNT = "give one shape per declared output"
SHAPE = "correct the shape function or the kernel; a size that depends on data is `c.new_dim(...)`"
SOUNDNESS = (
    "a dim may be a symbol of any size, 0 and 1 included, and a rank or a value may be unknown. Compute with dims "
    "as they come, state demands with `c.with_rank`, `c.merge` and `c.require`, and leave unknown what is unknown"
)

GRADIENT_FROM_OPS = "build it from registered ops, not from NumPy functions"
GRADIENT_SHAPE = "give each input a gradient of its own shape and dtype; sum over the axes that were broadcast"
GRADIENT_RAISES = "handle empty and broadcast inputs, empty rows, and sizes of 1"
GRADIENT_MISSING = "return a gradient for {name}, on which the result depends"
GRADIENT_SIGN = "its sign is wrong"
GRADIENT_FORMULA = "check the formula: it multiplies by the incoming gradient, and adds up what repeats or is broadcast"
GRADIENT_PIECES = "give each piece of the function its own slope, with `opreg.where`; where it is clipped, that is 0"
GRADIENT_NOT_FINITE = (
    "keep every intermediate result finite, in an unused branch too: bound what goes into `exp` or `/`"
)
GRADIENT_ROWS = "a row may be empty, in the kernel as in the gradient; np.add.reduceat gives such a row an element"
SECOND_ORDER = "build the gradient from ops that have right gradients, and from `op.inputs` rather than from constants"

BATCHING = (
    "mapped inputs have the examples on axis 0, and the others do not: shift each axis by 1, keep the examples "
    "apart, and call `op.mapped(x)` for an input that must have that axis"
)
NOT_ELEMENTWISE = "do not declare the op `elementwise`"
COST = "count one multiply-add for each term of a matrix product or convolution, computing with dims as they come"
BY_PARTS = "this comes from the ops in its decomposition, so run check_op on each custom op that it calls"
