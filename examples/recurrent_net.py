"""A recurrent net learns to recall: it is shown symbols, and must say at each step the one from two steps before.

`scan` traces the net once, for sequences of every length. It trains on short ones, and is tested on long ones.
"""

from __future__ import annotations

import numpy as np

import opreg

SYMBOLS, WIDTH, DELAY = 5, 32, 2
STEPS, BATCH, LEARNING_RATE = 200, 32, 1.0


def predict(params: dict[str, np.ndarray], symbols: np.ndarray) -> np.ndarray:
    """The logits `[time,batch,SYMBOLS]` for the symbols `[time,batch]`."""

    def step(state: np.ndarray, embedded: np.ndarray) -> np.ndarray:
        return opreg.tanh(embedded + state @ params["recurrent"])

    embedded = opreg.gather(params["table"], symbols)
    states = opreg.scan(step, embedded, initializer=opreg.zeros(embedded.shape[1:]))
    return states @ params["output"]


def loss(params: dict[str, np.ndarray], symbols: np.ndarray) -> np.ndarray:
    logits = predict(params, symbols)[DELAY:]
    return opreg.reduce_mean(opreg.nn.sparse_softmax_cross_entropy_with_logits(symbols[:-DELAY], logits))


def main() -> float:
    random = np.random.default_rng(0)
    shapes = {"table": (SYMBOLS, WIDTH), "recurrent": (WIDTH, WIDTH), "output": (WIDTH, SYMBOLS)}
    params = {name: random.normal(0, 0.15, shape).astype("float32") for name, shape in shapes.items()}
    loss_and_grads = opreg.function(opreg.value_and_grad(loss))
    for step in range(STEPS):
        value, grads = loss_and_grads(params, random.integers(SYMBOLS, size=(random.integers(6, 16), BATCH)))
        for name, grad in grads.items():
            params[name] -= LEARNING_RATE * opreg.convert_to_tensor(grad)
        if step % 50 == 0:
            print(f"step {step}: loss {value:.3f}")
    symbols = random.integers(SYMBOLS, size=(500, 8))
    guesses = opreg.function(predict)(params, symbols).argmax(-1)
    accuracy = float(np.mean(guesses[DELAY:] == symbols[:-DELAY]))
    print(f"{accuracy:.1%} right on sequences of {len(symbols)}, after {loss_and_grads.trace_count} trace")
    return accuracy


if __name__ == "__main__":
    main()
