"""The errors opreg raises. Each is an `OpError` and also the built-in that a Python user would catch."""

from __future__ import annotations

from collections.abc import Iterable

from opreg.printable import with_broadcasts_named

__all__ = [
    "AlreadyExistsError",
    "DTypeError",
    "FormatError",
    "InvalidArgumentError",
    "KernelError",
    "MissingExtraError",
    "NotFoundError",
    "OpError",
    "OutOfRangeError",
    "ResourceExhaustedError",
    "ShapeError",
]


class OpError(Exception):
    """`message` states the fact; `op`, `node`, `inputs` and `location` say where, once that is known."""

    op: str | None = None
    node: str | None = None
    inputs: str | None = None
    location: str | None = None

    @property
    def message(self) -> str:
        return with_broadcasts_named(str(self.args[0])) if self.args else ""

    def __str__(self) -> str:
        subject = " ".join(filter(None, [self.op, self.node and repr(self.node)]))
        lines = [f"{subject}: {self.message}" if subject else self.message, self.inputs]
        return "\n  ".join(filter(None, [*lines, self.location and f"at {self.location}"]))


class InvalidArgumentError(OpError, ValueError):
    """An input or attr has a value that the op does not accept."""


class ShapeError(InvalidArgumentError):
    """Shapes do not fit together."""


class NotKnownError(ShapeError):
    """Python code needs a rank, a size or a value that only a run will tell. `tensor` has the value, if it is one."""

    tensor: object = None


class OutOfRangeError(InvalidArgumentError, IndexError):
    """An index points outside its tensor."""


class DTypeError(OpError, TypeError):
    """A value has the wrong dtype or Python type."""


class NotTraceableError(DTypeError):
    """Code that may work on arrays does something that has no meaning, or no op, in a graph."""


class NotFoundError(OpError, LookupError):
    """No such op, kernel, gradient or tensor."""


class AlreadyExistsError(OpError):
    """Two registrations or names clash."""


class FormatError(OpError, ValueError):
    """A file, spec string or shape string cannot be read."""


class KernelError(OpError, RuntimeError):
    """A kernel, shape function or gradient maker broke its op's contract."""


# MemoryError comes first, or its `__new__` would refuse this class, as Dask unpickles it.
class ResourceExhaustedError(MemoryError, OpError):
    """A result does not fit in memory."""


class MissingExtraError(OpError, ImportError):
    """A feature needs a package that is not installed."""


_WRAPPERS: dict[type[BaseException], type[OpError]] = {
    ValueError: InvalidArgumentError,
    OverflowError: InvalidArgumentError,
    IndexError: OutOfRangeError,
    TypeError: DTypeError,
}


def locate(error: Exception, op: str, node: str | None, inputs: str, location: str | None) -> Exception:
    """The one boundary that says where `error` arose. Returns the exception to raise in its place."""
    if isinstance(error, OpError):
        located = error
    else:
        wrapper = ResourceExhaustedError if isinstance(error, MemoryError) else _WRAPPERS.get(type(error))
        located = (wrapper or OpError)(str(error)).with_traceback(error.__traceback__)
        located.__cause__ = error
    if located.op is None:
        located.op, located.node, located.inputs, located.location = op, node, inputs, location
    if type(located) is OpError and located is not error:
        # A user's own exception class stays catchable as itself.
        error.add_note(str(located))
        return error
    return located


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A suffix for a message about an unknown `name`; empty when nothing is close."""
    import difflib

    by_lower = {candidate.lower(): candidate for candidate in known}
    close = difflib.get_close_matches(str(name).lower(), by_lower, n=1)
    return f"; did you mean {by_lower[close[0]]!r}?" if close else ""
