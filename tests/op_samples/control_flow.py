import numpy as np

import opreg

X = np.arange(1.0, 7.0).reshape(2, 3)


def body(function):
    with opreg.Graph() as graph:
        graph.outputs = [function(opreg.placeholder("float64", None))]
    return graph


SQUARE, NEGATE = body(opreg.square), body(opreg.negative)

SAMPLES = {
    "If": [{"cond": True, "input": [X], "Tout": ["float64"], "then_branch": SQUARE, "else_branch": NEGATE}],
    "Case": [{"branch_index": 5, "input": [X], "Tout": ["float64"], "branches": [NEGATE, SQUARE]}],
    "While": [{"input": [X], "cond": body(lambda x: opreg.reduce_any(x > 2)), "body": body(lambda x: opreg.tanh(x))}],
    "PreventGradient": [{"input": X}],
}
