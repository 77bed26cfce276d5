"""Helpers for interleaved rounds, which spread machine noise across both sides of a ratio."""

import time
from collections.abc import Iterator, Sequence
from statistics import median

MIN_ROUNDS = 5
QUICK_TIMEOUT_SECONDS = 20


def iter_rounds(max_rounds: int, *, quick: bool) -> Iterator[int]:
    """Yield round indexes. With `quick`, stop after `QUICK_TIMEOUT_SECONDS` once `MIN_ROUNDS` have run."""
    deadline = time.monotonic() + QUICK_TIMEOUT_SECONDS
    for number in range(max_rounds):
        if quick and number >= MIN_ROUNDS and time.monotonic() > deadline:
            return
        yield number


def compute_median_ratio(numerators: Sequence[float], denominators: Sequence[float]) -> float:
    """The median of the rounds' ratios."""
    return median(a / b for a, b in zip(numerators, denominators, strict=True))
