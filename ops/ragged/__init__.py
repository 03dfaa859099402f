"""`RaggedTensor`, and the ragged forms of the functions on tensors. Importing a module registers its forms."""

from opreg.ops.ragged import gathering, reducing  # noqa: F401
from opreg.ops.ragged.inputs import placeholder
from opreg.ops.ragged.literals import constant
from opreg.ops.ragged.tensor import RaggedTensor

__all__ = ["RaggedTensor", "constant", "placeholder"]
