"""opreg's own domains: the one place where `ops`, `shape_fns` and `kernels` meet. Each loads on first use."""

from __future__ import annotations

from opreg.extras import import_extra
from opreg.registry import add_domain
from opreg.registry.kernels import add_label


def _load_own(_: str) -> None:
    from opreg.kernels import families as kernels  # noqa: F401
    from opreg.ops import families as ops  # noqa: F401
    from opreg.shape_fns import families as shape_fns  # noqa: F401


def _load_onnx(name: str) -> None:
    import_extra("onnx", "onnx")
    from opreg.ops.onnx import declarations
    from opreg.shape_fns import onnx as shape_fns

    if declarations.is_known(name):
        shape_fns.attach(name)
        declarations.declare(name)


def _load_onnx_runs(name: str) -> None:
    from opreg.kernels import onnx as kernels
    from opreg.ops.onnx import decompositions  # noqa: F401

    kernels.attach(name)


add_label("native")
add_domain("", _load_own, package="opreg")
for _domain in ("onnx", "ai.onnx.ml", "ai.onnx.preview", "ai.onnx.preview.training"):
    add_domain(_domain, _load_onnx, package="opreg", load_runs=_load_onnx_runs)
