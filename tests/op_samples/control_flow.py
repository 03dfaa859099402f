import numpy as np

import opreg

X = np.arange(1.0, 7.0).reshape(2, 3)


def body(function, count=1):
    with opreg.Graph() as graph:
        results = function(*(opreg.placeholder("float64", None) for _ in range(count)))
        graph.outputs = list(results) if isinstance(results, tuple) else [results]
    return graph


SQUARE, NEGATE = body(opreg.square), body(opreg.negative)

SAMPLES = {
    "If": [{"cond": True, "input": [X], "Tout": ["float64"], "then_branch": SQUARE, "else_branch": NEGATE}],
    "Case": [{"branch_index": 5, "input": [X], "Tout": ["float64"], "branches": [NEGATE, SQUARE]}],
    "While": [{"input": [X], "cond": body(lambda x: opreg.reduce_any(x > 2)), "body": body(lambda x: opreg.tanh(x))}],
    "Loop": [
        {"limit": 2, "go": True, "state": [X], "num_collected": 1}
        | {"body": body(lambda x: (opreg.reduce_any(x < 9), opreg.sin(x), x * x))}
    ],
    "Scan": [
        {"state": [], "rows": [], "pieces": [X], "lengths": [np.array([2, 0])], "num_collected": 1, "joined": [0]}
        | {"body": SQUARE, "reverse": True},
        {"state": [X[0]], "rows": [X], "pieces": [], "lengths": [], "body": body(lambda a, x: opreg.sin(a + x), 2)},
    ],
    # Its gradient is by design not that of its value.
    "CustomGradient": [{"results": [X.astype("int32")], "arguments": [X], "others": [], "backward": NEGATE}],
    "PreventGradient": [{"input": X}],
}
