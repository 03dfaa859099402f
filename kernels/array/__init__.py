"""Reference kernels of the ops that move and pick elements. Importing a module registers its contents."""

from opreg.kernels.array import (  # noqa: F401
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
