"""The equation of an einsum, such as `...ij,jk->...ik`, taken apart."""

from __future__ import annotations

import string
from collections.abc import Sequence

ELLIPSIS = "..."


def split_equation(equation: str) -> tuple[list[str], str]:
    """The labels of each operand and of the result. Without `->`, the result has those used once, in order."""
    inputs, arrow, output = equation.replace(" ", "").partition("->")
    if not arrow:
        once = "".join(sorted(label for label in inputs if label.isalpha() and inputs.count(label) == 1))
        output = ELLIPSIS + once if ELLIPSIS in inputs else once
    return inputs.split(","), output


def join_equation(terms: Sequence[str], output: str) -> str:
    return f"{','.join(terms)}->{output}"


def unused_letters(labels: str) -> str:
    return "".join(letter for letter in string.ascii_letters if letter not in labels)


def spell_out(equation: str, ranks: Sequence[int]) -> tuple[list[str], str]:
    """`split_equation` with a letter for each axis under an ellipsis, counted from the last as broadcasting does."""
    terms, output = split_equation(equation)
    spare = unused_letters(equation)
    spans = [
        rank - len(term) + len(ELLIPSIS) if ELLIPSIS in term else 0 for term, rank in zip(terms, ranks, strict=True)
    ]
    labels = [term.replace(ELLIPSIS, spare[:span][::-1]) for term, span in zip(terms, spans, strict=True)]
    return labels, output.replace(ELLIPSIS, spare[: max(spans)][::-1])
