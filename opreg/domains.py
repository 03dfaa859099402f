"""opreg's own domains: the one place where `ops`, `shape_fns` and `kernels` meet. Each loads on first use."""

from __future__ import annotations

from importlib.util import find_spec

from opreg.extras import import_extra
from opreg.registry import add_domain
from opreg.registry.first_release import was_unknown
from opreg.registry.kernels import add_label
from opreg.registry.rules import FORMS_DOMAIN, NUMPY_DOMAIN


def _load_own(_: str) -> None:
    from opreg.kernels import families as kernels  # noqa: F401
    from opreg.ops import costs  # noqa: F401
    from opreg.ops import families as ops  # noqa: F401
    from opreg.shape_fns import families as shape_fns  # noqa: F401


def _load_onnx(name: str) -> None:
    import_extra("onnx", "onnx")
    from opreg.ops.onnx import declarations
    from opreg.shape_fns import onnx as shape_fns

    if declarations.is_known(name):
        shape_fns.attach(name)
        declarations.declare(name)
    elif was_unknown(name):
        _load_onnx_runtime(name)


def _load_onnx_runs(name: str) -> None:
    from opreg.kernels import onnx as kernels  # noqa: F401
    from opreg.ops.onnx import decompositions  # noqa: F401

    if was_unknown(name):
        _load_onnx_runtime_runs(name)


def _load_ml(name: str) -> None:
    _load_onnx(name)
    from opreg.ops.onnx.ml.declarations import HELPERS
    from opreg.shape_fns.onnx import ml  # noqa: F401

    if name in HELPERS:
        HELPERS[name](name)


def _load_ml_runs(_: str) -> None:
    from opreg.kernels.onnx import ml  # noqa: F401
    from opreg.ops.onnx.ml import models, preprocessing  # noqa: F401


def runtime_op_names() -> list[str]:
    """ONNX Runtime's ops. Without the onnx package there are none, and a program may still declare its own."""
    from opreg.ops.onnx.microsoft import DECLARATIONS

    return list(DECLARATIONS) if find_spec("onnx") else []


def _load_onnx_runtime(name: str) -> None:
    if name in runtime_op_names():
        from opreg.ops.onnx.microsoft import DECLARATIONS
        from opreg.shape_fns.onnx import microsoft  # noqa: F401

        DECLARATIONS[name]()


def _load_onnx_runtime_runs(name: str) -> None:
    if name in runtime_op_names():
        from opreg.ops.onnx.microsoft import decompositions  # noqa: F401


def _load_onnx_forms(_: str) -> None:
    from opreg.ops import export  # noqa: F401


def _load_numpy(_: str) -> None:
    # Not at the top: `opreg.graph` registers ops, which it must not do before the domains are added.
    from opreg.graph.array_methods import implement_with
    from opreg.ops.numpy import protocols

    implement_with(protocols)


add_label("native")
add_domain(NUMPY_DOMAIN, _load_numpy, package="opreg")
add_domain(FORMS_DOMAIN, _load_onnx_forms, package="opreg")
add_domain("", _load_own, package="opreg")
for _domain in ("onnx", "ai.onnx.preview", "ai.onnx.preview.training"):
    add_domain(_domain, _load_onnx, package="opreg", load_runs=_load_onnx_runs)
add_domain("ai.onnx.ml", _load_ml, package="opreg", load_runs=_load_ml_runs)
add_domain("com.microsoft", _load_onnx_runtime, package="opreg", load_runs=_load_onnx_runtime_runs)
