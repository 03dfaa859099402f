"""The activation that a FusedGemm or a FusedConv names in its attrs."""

from __future__ import annotations

from typing import Any

from opreg.formats.onnx.ml_tables import Attrs, choice, demand

# With the names of their parameters, in order.
_ACTIVATIONS = {
    **dict.fromkeys(("Relu", "Sigmoid", "Tanh", "Softplus", "Softsign", "HardSwish"), ()),
    **dict.fromkeys(("LeakyRelu", "Elu", "ThresholdedRelu"), ("alpha",)),
    **dict.fromkeys(("HardSigmoid", "ScaledTanh", "ParametricSoftplus"), ("alpha", "beta")),
    "Selu": ("alpha", "gamma"),
    "Clip": ("min", "max"),
}


def fused_activation(given: Attrs) -> tuple[str, dict[str, float]]:
    """Its name, which is empty if there is none, and its parameters."""
    if not given.get("activation"):
        return "", {}
    name = choice(given, "activation", tuple(_ACTIVATIONS))
    keys = _ACTIVATIONS[name]
    values: list[Any] = given.get("activation_params") or [given.get(f"activation_{key}") for key in keys]
    demand(len(values) >= len(keys) and None not in values, f"the activation {name} needs its {' and '.join(keys)}")
    return name, dict(zip(keys, values, strict=False))
