"""Running sums of numbers that are held as logarithms."""

from functools import partial

import numpy as np

from opreg.kernels.common import reference
from opreg.kernels.math.reduction import running_total

reference("CumulativeLogsumexp")(partial(running_total, np.logaddexp))
