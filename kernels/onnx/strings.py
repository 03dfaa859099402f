"""Ops on text, which is UTF-8."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from opreg.errors import InvalidArgumentError, NotFoundError, ShapeError
from opreg.kernels.common import reference
from opreg.schema.arrays import Array

# What Python's engine would accept, but read in another way than RE2: a named class such as [[:alpha:]], and a
# count with no minimum. It also ignores case only within ASCII.
_READ_OTHERWISE = re.compile(r"\[:\^?[a-z]+:\]|\{,\d*\}")
_IGNORES_CASE = re.compile(r"\(\?[a-zA-Z]*i")


def _decoded(strings: Array) -> list[str]:
    return [text.decode("utf-8", "surrogateescape") for text in strings.flat]


def _encoded(texts: Sequence[str], shape: Sequence[int]) -> Array:
    return np.array([text.encode("utf-8", "surrogateescape") for text in texts], object).reshape(shape)


def _by_letter(change: Callable[[str], str], text: str) -> str:
    """Each letter changes alone, and only into one other, so "ß" stays."""
    return "".join(new if len(new := change(letter)) == 1 else letter for letter in text)


@reference("onnx::StringNormalizer")
def string_normalizer(
    X: Array, *, case_change_action: str, is_case_sensitive: int, stopwords: list[str] | None
) -> Array:
    """Case follows Unicode, whatever the locale. Where no word is left, the result holds one empty string."""
    changes: dict[str, Callable[[str], str]] = {"NONE": str, "LOWER": str.lower, "UPPER": str.upper}
    if case_change_action not in changes:
        raise InvalidArgumentError(f"case_change_action must be one of {list(changes)}, got {case_change_action!r}")
    if X.shape[:-1] not in ((), (1,)) or not X.ndim:
        raise ShapeError(f"X must have the shape [C] or [1,C], got {list(X.shape)}")

    def key(word: str) -> str:
        return word if is_case_sensitive else _by_letter(str.lower, word)

    dropped = set(map(key, stopwords or ()))
    words = [_by_letter(changes[case_change_action], word) for word in _decoded(X) if key(word) not in dropped]
    return _encoded(words or [""], [*X.shape[:-1], -1])


@reference("onnx::StringSplit")
def string_split(X: Array, *, delimiter: str | None, maxsplit: int | None) -> tuple[Array, Array]:
    """With no delimiter, runs of spaces split. An empty string has no parts."""
    separator = delimiter.encode("utf-8", "surrogateescape") if delimiter else None
    limit = -1 if maxsplit is None else maxsplit
    texts: list[bytes] = [text if separator else text.strip() for text in X.flat]
    rows = [text.split(separator, limit) if text else [] for text in texts]
    counts = np.array(list(map(len, rows)), np.int64)
    parts = np.full((len(rows), counts.max(initial=0)), b"", object)
    for padded, row in zip(parts, rows, strict=True):
        padded[: len(row)] = row
    return parts.reshape(*X.shape, parts.shape[1]), counts.reshape(X.shape)


@reference("onnx::RegexFullMatch")
def regex_full_match(X: Array, *, pattern: str | None) -> Array:
    pattern = pattern or ""
    if _READ_OTHERWISE.search(pattern) or (_IGNORES_CASE.search(pattern) and not pattern.isascii()):
        raise NotFoundError(f"the pattern {pattern!r:.200} has syntax that only RE2 reads rightly")
    try:
        compiled = re.compile(pattern, re.ASCII)  # In RE2, \d, \s and \w are ASCII.
    except (re.error, RecursionError, OverflowError) as error:
        raise InvalidArgumentError(f"the pattern {pattern!r:.200} is wrong, or only RE2 reads it: {error}") from None
    return np.array([compiled.fullmatch(text) is not None for text in _decoded(X)], bool).reshape(X.shape)


def _ngrams(pool: Sequence[object], starts: list[int]) -> list[tuple[object, ...]]:
    """Those of length `n` begin at `starts[n - 1]` in the pool."""
    grams = []
    for n, (start, end) in enumerate(itertools.pairwise([*starts, len(pool)]), 1):
        if not 0 <= start <= end <= len(pool) or (end - start) % n:
            raise InvalidArgumentError(f"ngram_counts {starts} does not divide a pool of {len(pool)} into n-grams")
        grams += [tuple(pool[i : i + n]) for i in range(start, end, n)]
    return grams


def _occurrences(row: list[object], lengths: range, max_skip: int) -> Counter[tuple[object, ...]]:
    counts: Counter[tuple[object, ...]] = Counter()
    for n in lengths:
        for gap in range(1, min(max_skip + 1, len(row)) + 1) if n > 1 else [1]:
            counts.update(zip(*(row[i * gap :] for i in range(n)), strict=False))
    return counts


@reference("onnx::TfIdfVectorizer")
def tf_idf_vectorizer(
    X: Array,
    *,
    mode: str,
    min_gram_length: int,
    max_gram_length: int,
    max_skip_count: int,
    ngram_counts: list[int],
    ngram_indexes: list[int],
    pool_int64s: list[int] | None,
    pool_strings: list[str] | None,
    weights: list[float] | None,
) -> Array:
    if mode not in ("TF", "IDF", "TFIDF"):
        raise InvalidArgumentError(f"mode must be 'TF', 'IDF' or 'TFIDF', got {mode!r}")
    if X.ndim not in (1, 2):
        raise ShapeError(f"X must have the shape [C] or [N,C], got {list(X.shape)}")
    pool = list(_encoded(pool_strings or [], [-1])) if X.dtype.hasobject else pool_int64s or []
    grams = _ngrams(pool, ngram_counts)
    scales = weights if weights and mode != "TF" else [1.0] * len(grams)
    if min(len(ngram_indexes), len(scales)) < len(grams) or min(ngram_indexes, default=-1) < 0:
        raise InvalidArgumentError(f"each of {len(grams)} n-grams needs a column, from 0 on, and a weight if any has")
    entries = dict(zip(grams, zip(ngram_indexes, scales, strict=False), strict=False))
    lengths = range(max(min_gram_length, 1), min(max_gram_length, len(ngram_counts)) + 1)
    rows = np.atleast_2d(X).tolist()
    result = np.zeros((len(rows), max(ngram_indexes) + 1), np.float32)
    for row, scores in zip(rows, result, strict=True):
        for gram, count in _occurrences(row, lengths, max_skip_count).items():
            if gram in entries:
                column, scale = entries[gram]
                scores[column] = scale if mode == "IDF" else scores[column] + scale * count
    return result if X.ndim == 2 else result[0]
