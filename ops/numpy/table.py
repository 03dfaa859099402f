"""Which of NumPy's functions trace, and what to use in place of the others."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from opreg.errors import NotTraceableError

F = TypeVar("F", bound=Callable[..., object])

# By the name under `np`, such as "sum" or "linalg.norm".
FUNCTIONS: dict[str, Callable[..., object]] = {}

_REWRITE = "tensors never change, so make a new one with np.where or opreg.tensor_scatter_nd_update"
_INSTEAD = {
    "add.at": "use opreg.tensor_scatter_nd_add",
    "subtract.at": "use opreg.tensor_scatter_nd_sub",
    "add.reduceat": "use opreg.math.segment_sum",
    "apply_along_axis": "use opreg.vmap or opreg.map_fn",
    "array_str": "print the result after the run",
    "block": "use np.concatenate",
    "choose": "use np.select or np.take_along_axis",
    "copyto": _REWRITE,
    "fill_diagonal": "use opreg.linalg.set_diag",
    "gradient": "use np.diff, or opreg.grad for a function's derivative",
    "histogram": "use np.digitize and np.bincount",
    "insert": "join slices with np.concatenate",
    "linalg.lstsq": "use np.linalg.solve on the normal equations",
    "linalg.slogdet": "use np.linalg.det, or the diagonal of np.linalg.cholesky",
    "piecewise": "use np.select or np.where",
    "place": _REWRITE,
    "put": _REWRITE,
    "put_along_axis": _REWRITE,
    "putmask": _REWRITE,
    "resize": "use np.reshape or np.tile",
}
CUSTOM_OP = "wrap it in @opreg.custom_op, or call it outside the traced function"


def implements(*names: str) -> Callable[[F], F]:
    """The function takes NumPy's parameters, in NumPy's order. One called `out` is refused before it is called."""

    def register(function: F) -> F:
        FUNCTIONS.update(dict.fromkeys(names, function))
        return function

    return register


def unsupported_function(name: str) -> NotTraceableError:
    return NotTraceableError(f"np.{name} does not work on a traced tensor; {_INSTEAD.get(name, CUSTOM_OP)}")


def unsupported(what: str, instead: str = CUSTOM_OP) -> NotTraceableError:
    """For a keyword or a value of one. The caller's name is added where the error is located."""
    return NotTraceableError(f"{what} is not supported on a traced tensor; {instead}")
