"""Holds each kernel to the declaration, to the shape function and to the reference kernel."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from opreg.errors import OpError
from opreg.passes import PLAIN_PASSES, PLAN_PASSES
from opreg.registry.binding import flatten_args, freeze
from opreg.registry.kernels import Kernel, kernels_of
from opreg.registry.store import Cache
from opreg.runtime.bodies import BodyBinder
from opreg.runtime.calls import Nesting, decomposition_as_kernel
from opreg.runtime.planner import Planner
from opreg.schema.arrays import Array, as_array, box
from opreg.schema.dtypes import dtype_name
from opreg.shapes.shape import Shape
from opreg.shapes.spec import TensorSpec
from opreg.testing import fixes
from opreg.testing.cases import Case, tensor_names
from opreg.testing.comparing import difference, is_identical
from opreg.testing.faults import Fault, describe_error

_PADDING = 4096
_REFUSALS = (ValueError, IndexError, ZeroDivisionError, AssertionError)


class Result(NamedTuple):
    """`outputs` has one entry per declared output, and `arrays` and `names` one per tensor."""

    outputs: list[Any]
    arrays: list[Array]
    names: list[str]


def serving_kernels(case: Case) -> list[Kernel]:
    """The reference comes first: the kernel with that label, else the decomposition, else the plainest CPU kernel."""
    kernels = [k for k in kernels_of(case.op_def)[::-1] if k.serves(case.op_def, case.binding.attrs)]
    if (decomposed := _decomposed(case)) is not None:
        kernels.insert(0, decomposed)
    return sorted(kernels, key=lambda k: (k.label != "reference", k.device != "CPU", bool(k.types)))


_decompositions: Cache[Kernel | None] = Cache()


def _decomposed(case: Case) -> Kernel | None:
    key = case.op_def, freeze(list(case.attrs.items()))
    if key not in _decompositions:
        _decompositions.put(key, decomposition_as_kernel(case.op_def, case.attrs, Nesting(PLAIN_PASSES, Planner)))
    return _decompositions[key]


class BoundKernel:
    """A kernel with a case's attrs, whose results are held to the case's specs."""

    def __init__(self, kernel: Kernel, case: Case, function: Callable[..., Any] | None = None) -> None:
        self.kernel, self.case = kernel, case
        self.title = f"the kernel {kernel}" + (", once specialised," if function else "")
        attrs = case.binding.attrs
        if case.op_def.graph_attrs:
            attrs = attrs | BodyBinder(attrs, (), PLAN_PASSES, Planner)()
        if kernel.label == "decomposition":
            function = kernel.function
        self.function = function or kernel.with_attrs(case.op_def, attrs)

    def __call__(self, arrays: Sequence[Array], **keywords: Array) -> Result:
        found, declared = self.function(*self.case.nest(arrays), **keywords), self.case.op_def.outputs
        values = [found] if len(declared) == 1 else () if found is None else found
        if not isinstance(values, list | tuple) or len(values) != len(declared):
            raise self._miscount(f"{len(declared)} outputs", found)
        outputs: list[Any] = []
        for arg, value, spec in zip(declared, values, self.case.specs, strict=True):
            if type(spec) is not list:
                is_absent = spec is None or (value is None and arg.is_optional)
                outputs.append(None if is_absent else self._verify(arg.name, value, spec))
            elif isinstance(value, list | tuple) and len(value) == len(spec):
                outputs.append([self._verify(f"{arg.name}[{i}]", value[i], spec[i]) for i in range(len(spec))])
            else:
                raise self._miscount(f"a list of {len(spec)} arrays for {arg.name}", value)
        return Result(outputs, flatten_args(outputs), tensor_names(declared, outputs))

    def _miscount(self, wanted: str, value: Any) -> Fault:
        found = f"{len(value)} values" if isinstance(value, list | tuple) else "None" if value is None else "one value"
        return Fault("count", f"{self.title} must return {wanted}, but returned {found}", fixes.OUTPUT_COUNT)

    def _verify(self, name: str, value: Any, spec: TensorSpec) -> Array:
        if value is None or isinstance(value, tuple):
            raise self._miscount(f"one array for {name}", value)
        try:
            is_plain = isinstance(value, int | float | list)
            array = as_array(value if self.kernel.checked else box(value), spec.dtype if is_plain else None)
        except (TypeError, ValueError) as error:
            problem = f"{self.title} returned a bad value for {name}: {error}"
            raise Fault("dtype", problem, fixes.NOT_AN_ARRAY) from None
        if spec.dtype is not None and array.dtype != spec.dtype:
            found, wanted = dtype_name(array.dtype), dtype_name(spec.dtype)
            problem = f"{self.title} returned {found} for {name}, whose declared dtype is {wanted}"
            raise Fault("dtype", problem, fixes.DTYPE)
        if spec.shape.dims != array.shape and not spec.shape.is_compatible_with(Shape.of(array.shape)):
            problem = f"{self.title} returned the shape {Shape(array.shape)} for {name}"
            raise Fault("shape", f"{problem}, but the shape function gives {spec.shape}", fixes.SHAPE)
        return array


def _spaced(array: Array, step: int) -> Array:
    """A view with gaps. It lies inside a larger buffer, so that a kernel that ignores strides stays in bounds."""
    filler = b"gap" if array.dtype.hasobject else 0 if array.dtype.kind in "iu" else 77
    buffer = np.full((3, 2 * array.size), filler).astype(array.dtype)
    view = buffer[1, ::step].reshape(array.shape)
    view[...] = array
    return view


def _read_only(array: Array) -> Array:
    copy = array.copy()
    copy.flags.writeable = False
    return copy


_LAYOUTS: dict[str, Callable[[Array], Array]] = {
    "have gaps": lambda x: _spaced(x, 2),
    "are in Fortran order": lambda x: x.copy("F"),
    "have negative strides": lambda x: _spaced(x, -2),
    "are read-only": _read_only,
}


def first_difference(found: Result, expected: Result, operands: Sequence[Array] | None) -> str | None:
    if found.names != expected.names:
        return f"the outputs are {found.names}, not {expected.names}"
    pairs = zip(found.names, found.arrays, expected.arrays, strict=True)
    return next(filter(None, (difference(name, a, b, operands) for name, a, b in pairs)), None)


def _soil_free_memory(result: Result) -> None:
    """Leaves rubbish where the next call's `np.empty` is likely to land."""
    for array in result.arrays:
        blocks = [np.full(array.nbytes, 0x5A, np.uint8) for _ in range(3)]
        del blocks


def _check_alone(bound: BoundKernel, tries_layouts: bool) -> Result:
    case, title = bound.case, bound.title
    inputs = [x.copy() for x in case.arrays]
    first = bound(inputs)
    for name, after, before in zip(case.names, inputs, case.arrays, strict=True):
        if not is_identical(after, before):
            raise Fault("writes", f"{title} writes to its input {name}", fixes.WRITES)
    if bound.kernel.fresh and any(np.shares_memory(y, x) for y in first.arrays for x in inputs):
        raise Fault("aliases", f"{title} returns a view of an input", fixes.NOT_FRESH)
    if case.op_def.stateful:
        return first
    expected = first._replace(arrays=[y.copy() for y in first.arrays])
    _soil_free_memory(first)
    second = bound(inputs)
    if problem := first_difference(second, expected, None):
        raise Fault("varies", f"{title} varies between calls on the same inputs: {problem}", fixes.VARIES)
    for name, a, b in zip(first.names, first.arrays, second.arrays, strict=True):
        if a.flags.writeable and np.shares_memory(a, b) and not any(np.shares_memory(a, x) for x in inputs):
            problem = f"{title} returns the same writable memory for {name} from every call"
            raise Fault("aliases", problem, fixes.REUSED_RESULT)
    if bound.kernel.takes_out and len(expected.arrays) == 1:
        _check_out(bound, expected)
    for layout, arrange in _LAYOUTS.items() if tries_layouts and inputs else ():
        try:
            problem = first_difference(bound([arrange(x) for x in case.arrays]), expected, case.arrays)
        except Exception as error:
            problem = str(error) if isinstance(error, Fault) else f"it raises {describe_error(error)}"
        if problem and arrange is _read_only:
            raise Fault("read-only", f"{title} writes to an input, or needs to be able to: {problem}", fixes.WRITES)
        if problem:
            raise Fault("strides", f"{title} depends on strides. When the inputs {layout}, {problem}", fixes.STRIDES)
    return expected


def _check_out(bound: BoundKernel, expected: Result) -> None:
    """A plan may pass as `out` any input that has the result's dtype and shape."""
    case, (y, *_) = bound.case, expected.arrays
    for position, x in enumerate(case.arrays):
        if (x.dtype, x.shape) == (y.dtype, y.shape):
            inputs = [x.copy() for x in case.arrays]
            try:
                problem = first_difference(bound(inputs, out=inputs[position]), expected, case.arrays)
            except Exception as error:
                problem = f"it raises {describe_error(error)}"
            if problem:
                raise Fault("out", f"{bound.title} goes wrong with out={case.names[position]}: {problem}", fixes.OUT)


def rivals(case: Case, kernels: Sequence[Kernel]) -> list[BoundKernel]:
    """Every other way in which a run may compute the case."""
    found = [BoundKernel(kernel, case) for kernel in kernels[1:]]
    for kernel in (kernel for kernel in kernels if kernel.specialise):
        specs = case.nest([TensorSpec.of_array(x) for x in case.arrays])
        if kernel.specialise and (function := kernel.specialise(case.binding.attrs, specs)):
            found.append(BoundKernel(kernel, case, function))
    return found


def _padded(array: Array) -> Array:
    """A copy inside a larger buffer, so that a kernel that trusts a bad index stays in bounds."""
    padding = _PADDING + 2 * array.size
    buffer = np.full(2 * padding + array.size, b"" if array.dtype.hasobject else 0, array.dtype)
    view = buffer[padding : padding + array.size].reshape(array.shape)
    view[...] = array
    return view


def _is_deliberate(refusal: Exception, case: Case) -> bool:
    """NumPy code that was not written for empty arrays or NaN fails on them by chance."""
    if isinstance(refusal, OpError):
        return isinstance(refusal, _REFUSALS)
    if isinstance(refusal, np.linalg.LinAlgError):
        return all(np.isfinite(x).all() for x in case.arrays if x.dtype.kind in "fc")
    return isinstance(refusal, _REFUSALS) and all(x.size for x in case.arrays)


def check_refusal(
    case: Case, kernels: Sequence[Kernel], refusal: Exception, run: Callable[[BoundKernel, list[Array]], Result] | None
) -> None:
    """The other kernels must refuse what the reference does. Without `run`, a user's is spared the bad data."""
    for rival in rivals(case, kernels):
        is_trusted = rival.kernel.fresh and not rival.kernel.checked
        is_tried = run and rival.kernel.label != "decomposition" and _is_deliberate(refusal, case)
        if not is_trusted and not is_tried:
            continue
        try:
            (run or BoundKernel.__call__)(rival, [_padded(x) for x in case.arrays])
        except Exception:
            continue
        problem = f"{rival.title} accepts what the reference refuses: {describe_error(refusal)}"
        raise Fault("accepts", problem, fixes.ACCEPTS) from None


def check_kernels(case: Case, tries_layouts: bool = True, tries_refusals: bool = False) -> Result:
    """Checks each kernel on its own, and against the reference."""
    return compare_kernels(case, lambda bound: _check_alone(bound, tries_layouts), tries_refusals)


def compare_kernels(case: Case, run: Callable[[BoundKernel], Result], tries_refusals: bool = False) -> Result:
    """The reference kernel's result. An error other than a `Fault` is the reference refusing the case."""
    kernels = serving_kernels(case)
    try:
        expected = run(BoundKernel(kernels[0], case))
    except Fault:
        raise
    except Exception as refusal:
        check_refusal(case, kernels, refusal, BoundKernel.__call__ if tries_refusals else None)
        raise
    for rival in rivals(case, kernels):
        try:
            found = run(rival)
        except Fault:
            raise
        except Exception as error:
            problem = f"{rival.title} raises {describe_error(error)}, where the reference gives a result"
            raise Fault("disagrees", problem, fixes.DISAGREES) from error
        if not case.op_def.stateful and (mismatch := first_difference(found, expected, case.arrays)):
            problem = f"{rival.title} disagrees with the reference, {kernels[0]}: {mismatch}"
            raise Fault("disagrees", problem, fixes.DISAGREES)
    return expected
