"""Importing this declares opreg's own ops."""

# ruff: noqa: F401
from opreg.ops import functions
from opreg.ops.array import (
    accumulating,
    basic,
    gather,
    generating,
    joining,
    lexical,
    partitioning,
    scatter,
    selecting,
    shaping,
    slicing,
    sorting,
    wrapping,
)
from opreg.ops.control import branch_gradients, debugging, flow, graphdef_helpers, loop_gradients, tensor_lists
from opreg.ops.math import (
    broadcasting,
    composites,
    derived,
    elementwise,
    elementwise_gradients,
    formulas,
    fourier,
    linalg,
    log_scan,
    matrices,
    random,
    reduction,
    segment,
)
from opreg.ops.nn import (
    activations,
    blocks,
    boxes,
    convolution,
    folding,
    normalisation,
    pooling,
    quantised,
    resize,
    windows,
)
from opreg.ops.nn import formulas as nn_formulas
from opreg.ops.ragged import row_gather, row_partitions, row_products, rows
