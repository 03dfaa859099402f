"""An op's declaration: the one home of its names, dtypes, defaults and docs."""

from __future__ import annotations

import importlib
import re
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from opreg.errors import FormatError, did_you_mean
from opreg.schema.arguments import ArgDef, AttrDef
from opreg.schema.spec_parser import parse_arg, parse_attr

T = TypeVar("T")

_OP_NAME = re.compile(r"([\w.\-]+::)?[A-Za-z_][\w>]*")
NUM_OUTPUTS = "num_outputs"
_IMPLICIT_MINIMUM = 1  # As in TensorFlow, a list argument holds at least one tensor unless its attr says otherwise.


class OpDef:
    """A parsed declaration. `inferred_attrs` are those that the inputs determine.

    An op with bodies may be both `stateful` and `pure`: it has effects only where a node in a body has.
    """

    def __init__(
        self,
        name: str,
        inputs: Sequence[ArgDef],
        outputs: Sequence[ArgDef],
        attrs: Sequence[AttrDef],
        *,
        doc: str = "",
        stateful: bool = False,
        pure: bool = False,
        elementwise: bool = False,
        version: int = 1,
        inherit_onnx: str | None = None,
        is_opaque: bool = False,
    ) -> None:
        self.name, self.inputs, self.outputs, self.attrs = name, tuple(inputs), tuple(outputs), tuple(attrs)
        self.stateful, self.version, self.inherit_onnx, self.is_opaque = stateful, version, inherit_onnx, is_opaque
        self.pure, self.elementwise = pure, elementwise
        self._doc = doc
        self.attr_defs = {attr.name: attr for attr in self.attrs}
        self.input_index = {arg.name: index for index, arg in enumerate(self.inputs)}
        self.inferred_attrs = frozenset(
            name for arg in self.inputs for name in (arg.type_attr, arg.number_attr, arg.type_list_attr) if name
        )
        self.graph_attrs = tuple(attr.name for attr in self.attrs if attr.item_kind == "func")

    @classmethod
    def parse(
        cls,
        name: str,
        inputs: Sequence[str] = (),
        outputs: Sequence[str] = (),
        attrs: Sequence[str] = (),
        *,
        doc: str = "",
        stateful: bool = False,
        pure: bool = False,
        elementwise: bool = False,
        version: int = 1,
        inherit_onnx: str | None = None,
    ) -> OpDef:
        """Parses spec strings without registering the op."""
        if not isinstance(name, str) or not _OP_NAME.fullmatch(name):
            raise FormatError(f"{name!r} is not an op name: use letters, digits and underscores, such as 'MyOp'")
        try:
            for part, specs in (("inputs", inputs), ("outputs", outputs), ("attrs", attrs)):
                if isinstance(specs, str) or not all(isinstance(spec, str) for spec in specs):
                    raise FormatError(f"{part} must be a list of spec strings, got {specs!r}")
            attr_defs = [parse_attr(spec) for spec in attrs]
            kinds = tuple([(attr.name, attr.kind) for attr in attr_defs])
            ins, outs = ([parse_arg(spec, kinds) for spec in specs] for specs in (inputs, outputs))
            _check_unique([*ins, *attr_defs])
            _check_unique(outs)
        except FormatError as error:
            error.op = name
            raise
        lengths = {arg.number_attr or arg.type_list_attr for arg in ins + outs}
        attr_defs = [
            attr._replace(minimum=_IMPLICIT_MINIMUM) if attr.name in lengths and attr.minimum is None else attr
            for attr in attr_defs
        ]
        return cls(
            name,
            ins,
            outs,
            attr_defs,
            doc=doc,
            stateful=stateful,
            pure=pure,
            elementwise=elementwise,
            version=version,
            inherit_onnx=inherit_onnx,
        )

    @classmethod
    def opaque(cls, name: str, version: int = 1) -> OpDef:
        """Stands for an op that a file uses and nobody declared: any `inputs`, any attrs, `num_outputs` outputs."""
        like = cls.parse(
            "Opaque", ["inputs: N * any"], ["outputs: num_outputs * any"], ["N: int >= 0", "num_outputs: int >= 0 = 1"]
        )
        return cls(name, like.inputs, like.outputs, like.attrs, version=version, is_opaque=True)

    def visible_attrs(self, attrs: Mapping[str, T]) -> Mapping[str, T]:
        """`attrs` as rules and kernels read them. A file's own `N` is kept as `N_`, but wins over an opaque op's."""
        if not self.is_opaque:
            return attrs
        return {**attrs, **{name: attrs[f"{name}_"] for name in self.attr_defs if f"{name}_" in attrs}}

    @property
    def doc(self) -> str:
        """The op's own doc, or else that of its ONNX counterpart."""
        if self._doc or not self.inherit_onnx:
            return self._doc
        return str(getattr(self._onnx_schema(), "doc", "")).strip()

    def arg_doc(self, arg: ArgDef) -> str:
        """The doc of an input or output, or else that of the ONNX counterpart's argument in the same position."""
        if arg.doc or not self.inherit_onnx:
            return arg.doc
        part = "inputs" if arg in self.inputs else "outputs"
        position, theirs = getattr(self, part).index(arg), getattr(self._onnx_schema(), part, ())
        return str(theirs[position].description) if position < len(theirs) else ""

    @property
    def borrows_docs(self) -> bool:
        """Whether reading the docs would import the onnx package."""
        return bool(self.inherit_onnx) and not all([self._doc, *(arg.doc for arg in (*self.inputs, *self.outputs))])

    def _onnx_schema(self) -> Any:
        try:
            defs = importlib.import_module("onnx.defs")
        except ImportError:
            return None
        return defs.get_schema(self.inherit_onnx) if defs.has(self.inherit_onnx) else None

    def unknown_name(self, name: str, what: str = "input or attr") -> str:
        """The message for a misspelt input or attr."""
        known = [*self.input_index, *self.attr_defs]
        return f"there is no {what} {name!r}" + (did_you_mean(name, known) or f"; it has {', '.join(known) or 'none'}")

    def __str__(self) -> str:
        inputs, outputs, attrs = (", ".join(map(str, part)) for part in (self.inputs, self.outputs, self.attrs))
        return f"{self.name}({inputs}; {attrs}) -> ({outputs})" if attrs else f"{self.name}({inputs}) -> ({outputs})"

    def __repr__(self) -> str:
        return f"<OpDef {self}>"


def _check_unique(items: Sequence[ArgDef | AttrDef]) -> None:
    seen = set()
    for item in items:
        if item.name in seen:
            raise FormatError(f"the name {item.name!r} is declared twice")
        seen.add(item.name)
