"""The types in the signatures of ops' functions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

from numpy.typing import ArrayLike

from opreg.graph.composite import Composite
from opreg.graph.node import Tensor, TensorComparison
from opreg.schema.arrays import Array
from opreg.shapes import Dim, Shape

# What an op gives: a `Tensor` inside a graph, and an array outside one.
TensorOrArray: TypeAlias = Tensor | Array
# What an op takes.
TensorLike: TypeAlias = Tensor | TensorComparison | Composite | Dim | Shape | ArrayLike | Sequence["TensorLike"]
