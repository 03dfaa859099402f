"""`to_torch`: an op as a `torch.library` op. Its backward is a second such op, so that a compiler can trace both."""

from __future__ import annotations

import functools
import math
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from opreg.errors import InvalidArgumentError
from opreg.extras import import_extra
from opreg.interop.calls import Call, exportable_op, layout_of, spread
from opreg.registry.binding import flatten_args
from opreg.runtime.op_functions import python_name
from opreg.schema.arguments import AttrDef
from opreg.schema.dtypes import DType, as_dtype
from opreg.schema.op_def import OpDef
from opreg.shapes import Dim, DimLike, TensorSpec, atoms
from opreg.shapes.forms import FormLike, terms_of

# PyTorch is optional, so its types are not imported.
TorchTensor: TypeAlias = Any
TorchSize: TypeAlias = Any
Context: TypeAlias = Any
Operands: TypeAlias = list[TorchTensor]

_ATTR_TYPES = {"int": "int", "float": "float", "bool": "bool", "string": "str", "type": "ScalarType"}


def to_torch(op: object) -> Callable[..., Any]:
    """The op as `torch.ops.opreg.<name>`: its fake kernel is the shape function, and its backward the gradient.

    `op` is a name or an op's function. Inputs are tensors, and attrs are keyword-only. The kernel runs on the CPU.
    """
    return _registered(exportable_op(op)).forward


def _attr_schema(op_def: OpDef, attr: AttrDef) -> str | None:
    """None stands for the op's own default, which spares spelling it in PyTorch's syntax."""
    kind = "int[]" if attr.kind == "shape" else _ATTR_TYPES.get(attr.item_kind)
    if attr.name in op_def.inferred_attrs or (kind is None and attr.has_default):
        return None
    if kind is None:
        raise InvalidArgumentError(f"PyTorch has no type for the attr {attr.name} of {op_def.name}, a {attr.kind}")
    kind += "[]" * attr.is_list
    return f"{kind}? {python_name(attr.name)}=None" if attr.has_default else f"{kind} {python_name(attr.name)}"


def _input_schemas(op_def: OpDef) -> list[str]:
    last_required = max((i for i, arg in enumerate(op_def.inputs) if not arg.is_optional), default=-1)
    return [
        f"Tensor{'[]' if arg.is_list else '?' * arg.is_optional} {arg.name}{'=None' * (i > last_required)}"
        for i, arg in enumerate(op_def.inputs)
    ]


class _TorchOp:
    def __init__(self, op_def: OpDef) -> None:
        self._op_def, self._torch = op_def, import_extra("torch")
        name = "opreg::" + re.sub(r"\W+", "_", op_def.name)
        attrs = [schema for attr in op_def.attrs if (schema := _attr_schema(op_def, attr))]
        keywords = ["*", *attrs] if attrs else []
        results = "Tensor[]" if op_def.outputs[0].is_list else ", ".join(["Tensor"] * len(op_def.outputs))
        results = f"({results})" if len(op_def.outputs) > 1 else results
        self.forward = self._define(name, [*_input_schemas(op_def), *keywords], results, self._forward_call)
        parameters = ["Tensor[] _operands", "int[] _layout", "int[] _orders", *keywords]
        self._backward = self._define(f"{name}_backward", parameters, "Tensor[]", self._backward_call)

    def _define(
        self, name: str, parameters: Sequence[str], results: str, read: Callable[..., tuple[Call, Operands]]
    ) -> Callable[..., Any]:
        def implementation(compute: Callable[[Call, Operands], Operands]) -> Callable[..., object]:
            def function(*inputs: object, **attrs: object) -> object:
                call, operands = read(*inputs, **attrs)
                found = compute(call, operands)
                return found if call.orders else call.as_result(found)

            return function

        def save(ctx: Context, inputs: Sequence[object], output: object, keyword_only_inputs: Any = None) -> None:
            ctx.attrs = keyword_only_inputs or {}
            ctx.call, operands = read(*inputs, **ctx.attrs)
            ctx.are_floats = list(map(_is_float, output if isinstance(output, list | tuple) else [output]))
            ctx.save_for_backward(*operands)

        schema = f"({', '.join(parameters)}) -> {results}"
        defined = self._torch.library.custom_op(name, implementation(self._run), mutates_args=(), schema=schema)
        defined.register_fake(implementation(self._fake))
        defined.register_autograd(self._gradients, setup_context=save)
        return defined  # type: ignore[no-any-return]

    def _forward_call(self, /, *inputs: object, **attrs: object) -> tuple[Call, Operands]:
        inputs += (None,) * (len(self._op_def.inputs) - len(inputs))
        return Call(self._op_def, layout_of(self._op_def, inputs), self._attrs(attrs)), flatten_args(inputs)

    def _backward_call(
        self, operands: Operands, layout: list[int], orders: list[int], /, **attrs: object
    ) -> tuple[Call, Operands]:
        return Call(self._op_def, tuple(layout), self._attrs(attrs), tuple(orders)), operands

    def _attrs(self, attrs: Mapping[str, object]) -> dict[str, object]:
        given = {name: attrs.get(python_name(name)) for name in self._op_def.attr_defs}
        return {
            name: _dtype_of(value) if isinstance(value, self._torch.dtype) else value
            for name, value in given.items()
            if value is not None
        }

    def _run(self, call: Call, operands: Operands) -> Operands:
        results = call.run([x.numpy(force=True) for x in operands])
        return [self._torch.from_numpy(y).to(_device_of(operands)) for y in results]

    def _fake(self, call: Call, operands: Operands) -> Operands:
        sizes, device = _Sizes(self._torch), _device_of(operands)
        specs = [TensorSpec(list(map(sizes.as_dim, x.shape)), _dtype_of(x.dtype)) for x in operands]
        return [
            self._torch.empty(list(map(sizes.of, y.shape)), dtype=getattr(self._torch, str(y.dtype)), device=device)
            for y in call.infer(specs)
        ]

    def _gradients(self, ctx: Context, *grads: object) -> tuple[object, ...]:
        operands = ctx.saved_tensors
        call = ctx.call.gradient(len(operands))
        seeds = [grad for grad, is_float in zip(flatten_args(grads), ctx.are_floats, strict=True) if is_float]
        found = self._backward([*operands, *seeds], list(call.layout), list(call.orders), **ctx.attrs)
        flat = spread(found, list(map(_is_float, operands)))
        if ctx.call.orders:
            return flat, None, None
        return tuple(call.nest(flat))[: len(ctx.needs_input_grad)]  # PyTorch drops trailing inputs that are absent.


_registered = functools.cache(_TorchOp)


class _Sizes:
    """Translates between PyTorch's symbolic sizes and opreg's, without asking PyTorch for any value."""

    def __init__(self, torch: Any) -> None:
        self._torch = torch
        self._dims: dict[str, Dim] = {}
        self._sizes: dict[atoms.Atom, TorchSize] = {}
        self._functions = {"//": operator.floordiv, "%": operator.mod, "min": torch.sym_min}
        self._functions |= {"max": torch.sym_max, "broadcast": torch.sym_max}

    def as_dim(self, size: TorchSize) -> DimLike:
        if isinstance(size, int):
            return size
        dim = self._dims.setdefault(str(size), Dim.symbol(f"_size{len(self._dims)}"))
        self._sizes.update(dict.fromkeys(dim.symbols, size))
        return dim

    def of(self, dim: FormLike) -> TorchSize:
        return sum(math.prod(map(self._of_atom, factors), start=number) for factors, number in terms_of(dim))

    def _of_atom(self, atom: atoms.Atom) -> TorchSize:
        if isinstance(atom, atoms.Call):
            return functools.reduce(self._functions[atom.function], map(self.of, atom.args))
        if atom not in self._sizes:  # The data decides.
            self._sizes[atom] = self._torch.library.get_ctx().new_dynamic_size()
        return self._sizes[atom]


def _device_of(operands: Operands) -> object:
    return operands[0].device if operands else "cpu"


def _is_float(tensor: TorchTensor) -> bool:
    return bool(tensor.is_floating_point() or tensor.is_complex())


def _dtype_of(torch_dtype: object) -> DType:
    return as_dtype(str(torch_dtype).removeprefix("torch."))
