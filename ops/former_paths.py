"""Where the first release kept its functions. Its pickles name them by these modules."""

from __future__ import annotations

import importlib
import sys
from types import ModuleType

_FAMILIES = {
    "array": "basic gather generating joining partitioning scatter selecting shaping slicing sorting",
    "control": "debugging",
    "math": "derived elementwise linalg matrices random reduction segment",
}
# `opreg.ops.nn` is now a package, which answers for these itself.
NN_FUNCTIONS = (
    "batch_normalization", "bias_add", "elu", "gelu", "l2_loss", "leaky_relu", "log_sigmoid", "log_softmax", "moments",
    "relu", "relu6", "selu", "sigmoid_cross_entropy_with_logits", "silu", "softmax",
    "softmax_cross_entropy_with_logits", "softplus", "softsign", "sparse_softmax_cross_entropy_with_logits",
    "weighted_cross_entropy_with_logits",
)  # fmt: skip


def find(home: str, name: str) -> object:
    """The function `name` of the module that is now `opreg.ops.<home>`."""
    if name.startswith("_"):  # Tools that walk `sys.modules` should import nothing.
        raise AttributeError(name)
    return getattr(importlib.import_module(f"opreg.ops.{home}"), name)


class _Former(ModuleType):
    def __init__(self, family: str, module: str) -> None:
        super().__init__(f"opreg.ops.{module}")
        self._home = f"{family}.{module}"

    def __getattr__(self, name: str) -> object:
        return find(self._home, name)


def install() -> None:
    for family, modules in _FAMILIES.items():
        for module in modules.split():
            sys.modules[f"opreg.ops.{module}"] = _Former(family, module)
