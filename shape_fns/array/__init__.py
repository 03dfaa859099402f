"""Shape functions of the ops that move and pick elements. Importing a module registers its contents."""

from opreg.shape_fns.array import (  # noqa: F401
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
