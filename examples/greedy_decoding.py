"""Greedy decoding in one graph: a `while_loop` whose cache of keys and values grows by one position per token.

The decoder is one attention layer with random weights, so its tokens mean nothing. They are checked against a Python
loop that has no cache, and reads the whole text again for each token.
"""

from __future__ import annotations

import numpy as np

import opreg

VOCABULARY, WIDTH, POSITIONS, END = 50, 16, 64, 0
_random = np.random.default_rng(0)
TOKENS, PLACES = (_random.normal(size=(rows, WIDTH)) for rows in (VOCABULARY, POSITIONS))
QUERY, KEY, VALUE = _random.normal(0, WIDTH**-0.5, (3, WIDTH, WIDTH))
OUTPUT = _random.normal(size=(WIDTH, VOCABULARY))


def next_token(new: np.ndarray, keys: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The likeliest token after the `new` ones, and the cache with those in it."""
    past = opreg.shape(keys)[0]
    x = opreg.gather(TOKENS, new) + opreg.gather(PLACES, past + opreg.range(opreg.size(new)))
    keys, values = opreg.concat([keys, x @ KEY], 0), opreg.concat([values, x @ VALUE], 0)
    attention = opreg.nn.softmax(opreg.matmul(x[-1:] @ QUERY, keys, transpose_b=True) * WIDTH**-0.5)
    return opreg.argmax((x[-1:] + attention @ values) @ OUTPUT, 1), keys, values


@opreg.function
def decode(prompt: np.ndarray, most: np.ndarray) -> np.ndarray:
    def step(text: np.ndarray, new: np.ndarray, keys: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, ...]:
        token, keys, values = next_token(new, keys, values)
        return opreg.concat([text, token], 0), token, keys, values

    empty = np.zeros((0, WIDTH))
    state = prompt, prompt, empty, empty
    return opreg.while_loop(lambda text, *_: text[-1] != END, step, state, maximum_iterations=most)[0]


def decode_without_a_cache(text: np.ndarray, most: int) -> np.ndarray:
    empty = np.zeros((0, WIDTH))
    for _ in range(most):
        if text[-1] != END:
            text = np.concatenate([text, next_token(text, empty, empty)[0]])
    return text


def main() -> list[bool]:
    agreements = []
    for prompt, most in (([7, 3, 9], 20), ([41, 5], 40), ([12, 30, 8, 8, 2], 10)):
        text = decode(np.array(prompt), np.array(most))
        agreements.append(np.array_equal(text, decode_without_a_cache(np.array(prompt), most)))
        print(prompt, "->", text[len(prompt) :].tolist())
    print(f"{decode.trace_count} trace; the same as without a cache: {all(agreements)}")
    return agreements


if __name__ == "__main__":
    main()
