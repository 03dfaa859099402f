"""Ops of neural networks. Importing a module registers its contents."""

from opreg.ops import former_paths


def __getattr__(name: str) -> object:
    if name not in former_paths.NN_FUNCTIONS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return former_paths.find("nn.activations", name)
