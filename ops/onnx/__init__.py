"""`onnx::` ops, declared from the onnx package's schemas when each is first asked for."""

from __future__ import annotations

from importlib import import_module

from opreg.extras import import_extra
from opreg.registry.ops import add_provider


def provide(name: str) -> None:
    """Declares every version of one op, and attaches its shape function and kernels."""
    import_extra("onnx", "onnx")
    from opreg.ops.onnx.declarations import declare, is_known

    if is_known(name):
        # By name, since the three folders otherwise meet only in the registry.
        import_module("opreg.shape_fns.onnx")
        import_module("opreg.shape_fns.onnx.fallback").attach(name)
        import_module("opreg.kernels.onnx").attach(name)
        declare(name)


for _domain in ("onnx", "ai.onnx.ml", "ai.onnx.preview", "ai.onnx.preview.training"):
    add_provider(_domain, provide)
