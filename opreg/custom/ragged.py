"""Custom ops on ragged tensors. The op itself takes and gives flat values, and row splits for each named partition."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from opreg.custom.annotations import Declaration
from opreg.custom.gradients import check_parameters, per_input
from opreg.errors import InvalidArgumentError, KernelError, OpError, ShapeError
from opreg.graph.scopes import eagerly
from opreg.ops.ragged.assembly import fold, nest
from opreg.ops.ragged.levels import AnyTensor, as_tensor, flat_of, is_ragged, partitions_of, peel
from opreg.ops.ragged.literals import constant
from opreg.ops.ragged.partitions import SPLITS_SUFFIX, Partition, Splits, merge
from opreg.ops.ragged.sizes import INT64
from opreg.ops.ragged.tensor import RaggedTensor
from opreg.ops.types import Operand
from opreg.runtime.op_functions import result_type
from opreg.schema.op_def import OpDef
from opreg.shapes.signature import Pattern, Signature

Names = tuple[str, ...]  # The partitions of one input or output, outermost first. A dense one has none.
Partitions = dict[str, Partition]
UserFunction = Callable[..., Any]


class RaggedForm:
    """Converts between the arguments that a user's functions see and those of the flat op.

    In `flat_signature`, the name of a partition stands for the number of items under it.
    """

    def __init__(self, op: str, declaration: Declaration, signature: Signature) -> None:
        self._written = OpDef.parse(op, declaration.inputs, declaration.outputs, declaration.attrs)
        signature.check_counts(self._written)
        self._signature, self._result_type = signature, result_type(self._written)
        self._rows: dict[str, str] = {}  # For each partition, the dim that counts its rows.
        self._inputs = list(map(self._read, signature.inputs))
        self._given = list(self._rows)
        self._outputs = list(map(self._read, signature.outputs))
        self._made = list(self._rows)[len(self._given) :]
        self.output_count = len(self._outputs)

        optional = {i for i, arg in enumerate(self._written.inputs) if arg.is_optional} | {*declaration.optional_lists}
        for name in self._given:
            if not any(name in names for i, names in enumerate(self._inputs) if i not in optional):
                raise InvalidArgumentError(f"only optional inputs have the rows ({name}); a required one must too")
        self.declaration = attrs.evolve(
            declaration,
            inputs=[*declaration.inputs, *(f"{name}{SPLITS_SUFFIX}: int64" for name in self._given)],
            outputs=[*declaration.outputs, *(f"{name}{SPLITS_SUFFIX}: int64" for name in self._made)],
        )
        inputs = self._flat_patterns(signature.inputs, self._given)
        outputs = self._flat_patterns(signature.outputs, self._made)
        self.flat_signature = f"{inputs} -> {outputs}" + (f" if {signature.condition}" if signature.condition else "")

    # The declaration.

    def _read(self, pattern: Pattern) -> Names:
        axes = pattern or []
        names = tuple(axis.partition for axis in axes if axis.partition)
        if not names:
            return ()
        if axes[0].run or axes[0].limit or sum(bool(a.partition) for a in axes[1 : 1 + len(names)]) < len(names):
            raise self._signature.error("ragged dims must follow a plain first dim directly, as in [b,(s),(w),d]")
        for name, rows in zip(names, [axes[0].text, *names], strict=False):
            if self._rows.setdefault(name, rows) != rows:
                raise self._signature.error(f"({name}) has {self._rows[name]} rows in one place, and {rows} in another")
        return names

    def _flat_patterns(self, patterns: Sequence[Pattern], partitions: Sequence[str]) -> str:
        def flat(pattern: Pattern) -> str:
            if pattern is None:
                return "?"
            depth = sum(axis.partition is not None for axis in pattern)
            return f"[{','.join(axis.partition or str(axis) for axis in pattern[depth:])}]"

        rows = [self._rows[name] for name in partitions]
        return ",".join([*map(flat, patterns), *("[?]" if dim == "?" else f"[{dim}+1]" for dim in rows)])

    # Calls.

    def is_flat(self, named: Mapping[str, object]) -> bool:
        return any(name + SPLITS_SUFFIX in named for name in self._given)

    def split_arguments(
        self, inputs: Sequence[object], named: Mapping[str, object]
    ) -> tuple[dict[str, object], Partitions]:
        """The flat op's arguments by name, and the partitions of the ragged ones."""
        declared, partitions = self._written.inputs, Partitions()
        arguments = dict(zip((arg.name for arg in declared), inputs, strict=False))
        if len(inputs) > len(declared):
            raise InvalidArgumentError(f"expected {len(declared)} inputs, got {len(inputs)}; attrs are keyword-only")
        for name in arguments.keys() & named.keys():
            raise InvalidArgumentError(f"the input {name} is given twice")
        arguments |= named
        for arg, names in zip(declared, self._inputs, strict=True):
            if names:
                split = functools.partial(self._split_input, arg.name, names, partitions)
                arguments[arg.name] = _each(split, arguments.get(arg.name), arg.is_list)
        splits = {name + SPLITS_SUFFIX: partition.astype(INT64).splits() for name, partition in partitions.items()}
        return {**arguments, **splits}, partitions

    def _split_input(self, subject: str, names: Names, partitions: Partitions, value: Operand) -> AnyTensor:
        x = constant(value, ragged_rank=len(names)) if isinstance(value, list | tuple) else as_tensor(value)
        x = fold(x, keep=len(names))
        if len(partitions_of(x)) > len(names) or (x.ndim is not None and x.ndim <= len(names)):
            wanted = ",".join([self._rows[names[0]], *(f"({name})" for name in names)])
            raise ShapeError(f"{subject} must have the ragged dims of [{wanted}], but its shape is {x.shape}")
        nested, flat = peel(x, len(names), INT64)
        for name, partition in zip(names, nested, strict=True):
            try:
                partitions[name] = merge(partitions[name], partition) if name in partitions else partition
            except OpError as error:
                raise ShapeError(f"{subject} must share the rows ({name}): {error.message}") from None
        return flat

    def join_results(self, results: Any, partitions: Partitions) -> object:
        count = self.output_count
        flat = list(results) if count + len(self._made) > 1 else [results][:count]
        partitions = {**partitions, **dict(zip(self._made, map(Splits, flat[count:]), strict=True))}
        outputs = [_join(partitions, names, y) for names, y in zip(self._outputs, flat, strict=False)]
        return self._result_type(*outputs) if count > 1 else outputs[0] if count else results

    # The user's functions.

    def _ragged_inputs(self, flat: Sequence[Any], join: Callable[..., object]) -> tuple[list[object], Partitions]:
        partitions: Partitions = dict(zip(self._given, map(Splits, flat[len(self._inputs) :]), strict=True))
        triples = zip(self._written.inputs, self._inputs, flat, strict=False)
        inputs = [_each(functools.partial(join, partitions, names), x, arg.is_list) for arg, names, x in triples]
        return inputs, partitions

    def flat_kernel(self, function: UserFunction) -> UserFunction:
        @eagerly
        def kernel(*flat: object, **named: object) -> object:
            inputs, partitions = self._ragged_inputs(flat, _join_checked)
            answer, count = function(*inputs, **named), self.output_count
            results = list(answer) if count != 1 and isinstance(answer, tuple | list) else [answer][:count]
            if len(results) != count:
                raise KernelError(f"the function must give {count} results, got {len(results)}")
            triples = zip(self._written.outputs, self._outputs, results, strict=True)
            values = [_split_result(arg.name, names, partitions, y) for arg, names, y in triples]
            values += [partitions[name].astype(INT64).splits() for name in self._made]
            return values[0] if len(values) == 1 else tuple(values) or None

        parameters = inspect.signature(function).parameters.values()
        return _with_keywords(kernel, function, [p.name for p in parameters if p.kind is p.KEYWORD_ONLY])

    def flat_gradient(self, function: UserFunction, is_numpy: bool) -> UserFunction:
        keywords = check_parameters(self._written, function)
        made = [name + SPLITS_SUFFIX for name in self._made]
        names_of = {arg.name: names for arg, names in zip(self._written.outputs, self._outputs, strict=True)}

        def gradient(*flat: Any, **named: Any) -> tuple[object, ...]:
            inputs, partitions = self._ragged_inputs(flat[self.output_count + len(made) :], _join)
            partitions |= {name: Splits(named[key]) for name, key in zip(self._made, made, strict=True)}
            grads = [_join(partitions, names, grad) for names, grad in zip(self._outputs, flat, strict=False)]
            wanted = {
                key: named[key] if key in self._written.attr_defs else _join(partitions, names_of[key], named[key])
                for key in keywords
            }
            answers = per_input(self._written, function(*grads, *inputs, **wanted))
            values = [
                _each(functools.partial(_split_gradient, arg.name, names), grad, arg.is_list)
                for arg, names, grad in zip(self._written.inputs, self._inputs, answers, strict=True)
            ]
            return (*values, *[None] * len(self._given))

        return _with_keywords(eagerly(gradient) if is_numpy else gradient, function, [*keywords, *made])


def _each(function: Callable[[Any], object], value: Any, is_list: bool) -> object:
    if value is None:
        return None
    return list(map(function, value)) if is_list else function(value)


def _join(partitions: Partitions, names: Names, values: AnyTensor | None) -> AnyTensor | None:
    return None if values is None else nest([partitions[name] for name in names], values)


def _join_checked(partitions: Partitions, names: Names, values: Operand) -> Operand:
    """The flat op can be called by itself, with any splits."""
    if not names:
        return values
    return RaggedTensor.from_nested_row_splits(values, [partitions[name].tensor for name in names])


def _split_result(subject: str, names: Names, partitions: Partitions, value: AnyTensor) -> AnyTensor:
    """The flat values. Rows that the signature says are known must be those rows."""
    if len(nested := partitions_of(value)) != len(names):
        found = f"one with {len(nested)}" if nested else f"a {type(value).__name__}"
        raise KernelError(f"the signature gives {subject} a ragged_rank of {len(names)}, but the function gave {found}")
    for name, partition in zip(names, nested, strict=True):
        if not np.array_equal(
            np.asarray(partitions.setdefault(name, partition).splits()), np.asarray(partition.splits())
        ):
            raise KernelError(f"{subject} has other row lengths than ({name}); new rows need a name of their own")
    return flat_of(value)


def _split_gradient(subject: str, names: Names, grad: AnyTensor) -> AnyTensor:
    """A gradient is ragged like its input, or is that of the flat values."""
    if is_ragged(grad) and grad.ragged_rank != len(names):
        raise KernelError(f"the gradient for {subject} has a ragged_rank of {grad.ragged_rank}, but needs {len(names)}")
    return flat_of(grad)


def _with_keywords(wrapper: UserFunction, function: UserFunction, keywords: Sequence[str]) -> UserFunction:
    """`wrapper`, under the name of `function`. The registry reads from its signature which keywords to pass."""
    named = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY) for name in keywords]
    signature = inspect.Signature([inspect.Parameter("_flat", inspect.Parameter.VAR_POSITIONAL), *named])
    functools.update_wrapper(wrapper, function).__dict__["__signature__"] = signature
    return wrapper
