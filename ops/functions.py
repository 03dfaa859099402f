"""The functions and namespaces that the package offers, each family's as listed in its `__all__`."""

# ruff: noqa: F403
from opreg.ops.array.basic import *
from opreg.ops.array.gather import *
from opreg.ops.array.generating import *
from opreg.ops.array.joining import *
from opreg.ops.array.partitioning import *
from opreg.ops.array.scatter import *
from opreg.ops.array.selecting import *
from opreg.ops.array.shaping import *
from opreg.ops.array.slicing import *
from opreg.ops.array.sorting import *
from opreg.ops.control.branches import *
from opreg.ops.control.custom_gradients import *
from opreg.ops.control.debugging import *
from opreg.ops.control.loops import *
from opreg.ops.control.scans import *
from opreg.ops.math import sparse_gradients as _sparse_gradients  # noqa: F401
from opreg.ops.math.derived import *
from opreg.ops.math.elementwise import *
from opreg.ops.math.linalg import *
from opreg.ops.math.reduction import *
from opreg.ops.namespaces import bitwise as bitwise
from opreg.ops.namespaces import debugging as debugging
from opreg.ops.namespaces import dtypes as dtypes
from opreg.ops.namespaces import image as image
from opreg.ops.namespaces import linalg as linalg
from opreg.ops.namespaces import math as math
from opreg.ops.namespaces import nn as nn
from opreg.ops.namespaces import ragged as ragged
from opreg.ops.namespaces import random as random
from opreg.ops.namespaces import sparse as sparse
from opreg.ops.namespaces.dtypes import *
from opreg.ops.ragged import RaggedTensor as RaggedTensor
from opreg.ops.ragged.inputs import RaggedTensorSpec as RaggedTensorSpec
