"""Where the first release kept its functions. Its pickles name them by these modules."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Mapping
from functools import partial
from types import ModuleType

_FAMILIES = {
    "array": "basic gather generating joining partitioning scatter selecting shaping slicing sorting",
    "control": "debugging",
    "math": "derived elementwise linalg matrices random reduction segment",
}
_MOVED_MODULES = {
    "graph.gradients": "transforms.gradients",
    **{f"ops.{name}": f"ops.{family}.{name}" for family, names in _FAMILIES.items() for name in names.split()},
}
# These modules are still there, without the functions named.
_MOVED_FUNCTIONS = {
    "graph": {"gradients": "transforms.gradients"},
    "registry.ops": {"register_op": "registry.declaring"},
    "registry.store": {"registry_scope": "registry.plugins"},
}
_NN_FUNCTIONS = (
    "batch_normalization", "bias_add", "elu", "gelu", "l2_loss", "leaky_relu", "log_sigmoid", "log_softmax", "moments",
    "relu", "relu6", "selu", "sigmoid_cross_entropy_with_logits", "silu", "softmax",
    "softmax_cross_entropy_with_logits", "softplus", "softsign", "sparse_softmax_cross_entropy_with_logits",
    "weighted_cross_entropy_with_logits",
)  # fmt: skip


def _find(home: str, name: str) -> object:
    if name.startswith("_"):  # Tools that walk `sys.modules` should import nothing.
        raise AttributeError(name)
    return getattr(importlib.import_module(f"opreg.{home}"), name)


def _find_among(module: str, homes: Mapping[str, str], name: str) -> object:
    if name not in homes:
        raise AttributeError(f"module 'opreg.{module}' has no attribute {name!r}")
    return _find(homes[name], name)


# `opreg.ops.nn` is now a package that loads late, so it takes this as its `__getattr__` itself.
find_nn_function = partial(_find_among, "ops.nn", dict.fromkeys(_NN_FUNCTIONS, "ops.nn.activations"))


def install() -> None:
    for former, home in _MOVED_MODULES.items():
        module = sys.modules[f"opreg.{former}"] = ModuleType(f"opreg.{former}")
        vars(module)["__getattr__"] = partial(_find, home)
    for former, homes in _MOVED_FUNCTIONS.items():
        vars(sys.modules[f"opreg.{former}"])["__getattr__"] = partial(_find_among, former, homes)
