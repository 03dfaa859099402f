"""Running sums of numbers that are held as logarithms."""

from opreg.registry import shape_fn
from opreg.shape_fns.math.reduction import scan_shape

shape_fn("CumulativeLogsumexp")(scan_shape)
