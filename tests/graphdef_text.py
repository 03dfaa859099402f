"""Writes GraphDefs in text form, for tests."""

import opreg


def _attr(key, value):
    if isinstance(value, bool | int | float):
        value = {bool: "b", int: "i", float: "f"}[type(value)] + f": {str(value).lower()}"
    elif value.startswith("DT_"):
        value = f"type: {value}"
    return f'attr {{ key: "{key}" value {{ {value} }} }}'


def node(name, op, *inputs, **attrs):
    parts = [f'input: "{source}"' for source in inputs] + [_attr(*item) for item in attrs.items()]
    return f'node {{ name: "{name}" op: "{op}" {" ".join(parts)} }}\n'


def dims(*sizes):
    return " ".join(f"dim {{ size: {size} }}" for size in sizes)


def placeholder(name, *sizes, dtype="DT_FLOAT"):
    return node(name, "Placeholder", dtype=dtype, shape=f"shape {{ {dims(*sizes)} }}")


def const(name, dtype, sizes, data, *controls):
    value = f"tensor {{ dtype: {dtype} tensor_shape {{ {dims(*sizes)} }} {data} }}"
    return node(name, "Const", *controls, dtype=dtype, value=value)


def func(name):
    return f'func {{ name: "{name}" }}'


def types(*names):
    return f"list {{ {' '.join(f'type: {name}' for name in names)} }}"


def function(name, parameters, nodes, results, effects=()):
    signature = [f'input_arg {{ name: "{x}" }}' for x in parameters]
    signature += [f'output_arg {{ name: "out{i}" }}' for i in range(len(results))]
    body = ["node_def" + text.removeprefix("node") for text in nodes]
    body += [f'ret {{ key: "out{i}" value: "{source}" }}' for i, source in enumerate(results)]
    body += [f'control_ret {{ key: "{x}" value: "{x}" }}' for x in effects]
    return f'function {{ signature {{ name: "{name}" {" ".join(signature)} }} {" ".join(body)} }}\n'


def text(*parts, producer=2000):
    functions = "".join(part for part in parts if part.startswith("function"))
    nodes = "".join(part for part in parts if not part.startswith("function"))
    return f"{nodes}library {{ {functions} }}\nversions {{ producer: {producer} }}\n"


def message(*parts, **options):
    from google.protobuf import text_format

    from opreg.formats.graphdef.messages import graphdef_class

    return text_format.Parse(text(*parts, **options), graphdef_class()())


def load(folder, *parts, **options):
    (path := folder / "graph.pb").write_bytes(message(*parts, **options).SerializeToString())
    return opreg.load(path)


# `y = 3 * x if p else -x`, and `x` doubled `n` times, as `tf.cond` and `tf.while_loop` lower them.
LOWERED_BRANCH = [
    placeholder("p", dtype="DT_BOOL"),
    placeholder("x", -1, 2),
    node("pivot", "Switch", "p", "p"),
    node("pivot_t", "Identity", "pivot:1"),
    node("p_id", "Identity", "p"),
    node("switch", "Switch", "x", "p_id"),
    const("three", "DT_FLOAT", [], "float_val: 3", "^pivot_t"),
    node("tripled", "Mul", "switch:1", "three"),
    node("negated", "Neg", "switch"),
    node("y", "Merge", "negated", "tripled", T="DT_FLOAT", N=2),
]
LOWERED_LOOP = [
    placeholder("n", dtype="DT_INT32"),
    placeholder("x", -1, 2),
    const("zero", "DT_INT32", [], ""),
    node("n_in", "Enter", "n", frame_name='s: "f"', is_constant=True),
    *(
        part
        for v, first in (("i", "zero"), ("v", "x"))
        for part in (
            node(f"{v}_in", "Enter", first, frame_name='s: "f"', is_constant=False),
            node(f"{v}_merge", "Merge", f"{v}_in", f"{v}_next"),
            node(f"{v}_switch", "Switch", f"{v}_merge", "test"),
            node(v, "Identity", f"{v}_switch:1"),
            node(f"{v}_next", "NextIteration", f"{v}_new"),
            node(f"{v}_out", "Exit", f"{v}_switch"),
        )
    ),
    node("less", "Less", "i_merge", "n_in"),
    node("test", "LoopCond", "less"),
    const("one", "DT_INT32", [], "int_val: 1", "^i"),
    node("i_new", "AddV2", "i", "one"),
    node("v_new", "AddV2", "v", "v"),
]
