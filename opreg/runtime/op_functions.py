"""Makes the Python function of an op, with a real signature and docstring."""

from __future__ import annotations

import inspect
import keyword
from collections import namedtuple
from collections.abc import Callable
from functools import partial
from typing import Any

from opreg.errors import InvalidArgumentError, NotFoundError, locate
from opreg.graph.node import user_location
from opreg.registry.store import Cache
from opreg.runtime.dispatch import apply
from opreg.schema.op_def import OpDef


class UnknownOpError(NotFoundError, AttributeError):
    """Also an AttributeError, so that `hasattr(raw_ops, name)` works."""


class BadCallError(InvalidArgumentError, TypeError):
    """Also a TypeError, as for any Python function that gets the wrong keywords."""


class _WithLateDoc(partial[Any]):
    # Docs taken from ONNX cost a second to import, so only their reader pays for them.
    __doc__: Any = property(lambda self: op_docstring(self.op_def))

    def __reduce__(self) -> Any:
        return vars(self)["__name__"]


_functions: Cache[Callable[..., Any]] = Cache(4096)


def op_function(name: str, find: Callable[[str], OpDef], namespace: dict[str, object]) -> Callable[..., Any]:
    """The function for the op that `find` gives. It stays in `namespace` until the registry changes."""
    if name.startswith("__"):
        raise AttributeError(name)
    try:
        op_def = find(name)
    except NotFoundError as error:
        raise UnknownOpError(error.message) from None
    function = namespace[name] = function_of(op_def)
    _functions.on_clear.append(lambda: namespace.pop(name, None))
    return function


def function_of(op_def: OpDef) -> Callable[..., Any]:
    return _functions.get(op_def) or _functions.put(op_def, _make_function(op_def))


def python_name(name: str) -> str:
    return f"{name}_" if keyword.iskeyword(name) else name


def op_signature(op_def: OpDef) -> inspect.Signature:
    """Inputs, then keyword-only attrs. An attr that the inputs determine defaults to None."""
    parameter, empty = inspect.Parameter, inspect.Parameter.empty
    last_required = max((i for i, arg in enumerate(op_def.inputs) if not arg.is_optional), default=-1)
    parameters = [
        parameter(python_name(arg.name), parameter.POSITIONAL_OR_KEYWORD, default=empty if i <= last_required else None)
        for i, arg in enumerate(op_def.inputs)
    ]
    for attr in op_def.attrs:
        default = None if attr.name in op_def.inferred_attrs else attr.default if attr.has_default else empty
        parameters.append(parameter(python_name(attr.name), parameter.KEYWORD_ONLY, default=default))
    if all(p.name != "name" for p in parameters):
        parameters.append(parameter("name", parameter.KEYWORD_ONLY, default=None))
    return inspect.Signature(parameters)


def op_docstring(op_def: OpDef) -> str:
    sections = {
        "Inputs": [(str(arg), op_def.arg_doc(arg)) for arg in op_def.inputs],
        "Attrs": [(str(a), a.doc or "Inferred." * (a.name in op_def.inferred_attrs)) for a in op_def.attrs],
        "Outputs": [(str(arg), op_def.arg_doc(arg)) for arg in op_def.outputs],
    }
    blocks = [inspect.cleandoc(op_def.doc) or op_def.name]
    for title, rows in sections.items():
        if rows:
            blocks.append("\n".join([f"{title}:", *(f"    {spec}  {doc}".rstrip() for spec, doc in rows)]))
    return "\n\n".join(blocks)


def result_type(op_def: OpDef) -> Any:
    """The named tuple of an op with several outputs."""
    make: Any = namedtuple
    result = make("Outputs", [arg.name for arg in op_def.outputs], rename=True)
    result.__reduce__ = lambda self: (tuple, (tuple(self),))  # The class has no name to be found by.
    return result


def _make_function(op_def: OpDef) -> Callable[..., Any]:
    inputs = [python_name(arg.name) for arg in op_def.inputs]
    spellings = {python_name(attr.name): attr.name for attr in op_def.attrs}
    takes_name = "name" not in (*inputs, *spellings)
    known = frozenset(op_def.attr_defs)
    result = result_type(op_def) if len(op_def.outputs) > 1 else None

    def fail(message: str) -> Exception:
        return locate(BadCallError(message), op_def.name, None, "", user_location())

    def call(*args: Any, **attrs: Any) -> Any:
        if len(args) != len(inputs):
            if len(args) > len(inputs):
                raise fail(f"expected {len(inputs)} inputs, got {len(args)}; attrs are keyword-only")
            args += tuple([attrs.pop(name, None) for name in inputs[len(args) :]])
        name = None
        if attrs:
            name = attrs.pop("name", None) if takes_name else None
            if not known.issuperset(attrs):
                attrs = {spellings.get(key, key): value for key, value in attrs.items()}
                for key in attrs.keys() - known:
                    raise fail(f"the input {key} is given twice" if key in inputs else op_def.unknown_name(key))
        outputs = apply(op_def, args, attrs, name)
        return tuple.__new__(result, outputs) if result else outputs if op_def.outputs or outputs != () else None

    function: Any = _WithLateDoc(call) if op_def.borrows_docs else call
    function.__name__ = function.__qualname__ = op_def.name
    function.__module__ = "opreg.raw_ops"
    function.__dict__.update(__signature__=op_signature(op_def), op_def=op_def)
    if function is call:
        function.__doc__ = op_docstring(op_def)
    return function  # type: ignore[no-any-return]
