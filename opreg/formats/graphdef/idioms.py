"""Groups of nodes that TensorFlow writes for one function, put as opreg has that function."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from attrs import evolve

from opreg.formats.graphdef.records import Record, Source

GRADIENT_OVERRIDE = "_gradient_op_type"
_KEY_OF_SEED = "StatelessRandomGetKeyCounter"
_TAKING_KEYS = {
    f"Stateless{name}V2": f"Stateless{name}"
    for name in ("RandomNormal", "RandomUniform", "RandomUniformInt", "TruncatedNormal")
}


def read_idioms(records: Sequence[Record]) -> list[Record]:
    by_name = {record.name: record for record in records}
    plain = [_seeded(_with_known_gradient(record, by_name), by_name) for record in records]
    read = {name for record in plain for name in record.reads()}
    return [record for record in plain if record.op != _KEY_OF_SEED or record.name in read]


def _operands(source: Source, op: str, by_name: Mapping[str, Record]) -> list[Source]:
    """The inputs of the node that computes `source`, if that is an `op`."""
    record = by_name.get(source.node)
    return record.inputs if record is not None and record.op == op else []


def _with_known_gradient(record: Record, by_name: Mapping[str, Record]) -> Record:
    """`tf.nn.silu` marks `x * sigmoid(beta * x)` with a custom gradient that only saves memory."""
    if record.op != "IdentityN" or GRADIENT_OVERRIDE not in record.attrs or len(record.inputs) < 2:
        return record
    factors, x = _operands(record.inputs[0], "Mul", by_name), record.inputs[1]
    gated = _operands(factors[1], "Sigmoid", by_name) if len(factors) == 2 and factors[0] == x else []
    if len(gated) != 1 or x not in (gated[0], *_operands(gated[0], "Mul", by_name)):
        return record
    return evolve(record, attrs={name: value for name, value in record.attrs.items() if name != GRADIENT_OVERRIDE})


def _seeded(record: Record, by_name: Mapping[str, Record]) -> Record:
    """A stateless draw takes the seed itself, rather than a key and a counter that were made from it."""
    if record.op not in _TAKING_KEYS or len(record.inputs) < 4:
        return record
    shape, key, counter, _, *bounds = record.inputs
    seeds = _operands(key, _KEY_OF_SEED, by_name)
    if len(seeds) != 1 or counter.node != key.node:
        return record
    attrs = {name: value for name, value in record.attrs.items() if name != "Tshape"}
    controls = [*record.controls, *by_name[key.node].controls]
    return Record(record.name, _TAKING_KEYS[record.op], [shape, *seeds, *bounds], controls, attrs)
