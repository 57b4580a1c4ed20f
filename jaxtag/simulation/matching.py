"""Angles and pairs between two lists of objects from the same events."""

import numpy as np
from jaxtyping import Float, Int


def azimuth_between(
    a: Float[np.ndarray, " n"], b: Float[np.ndarray, " n"]
) -> Float[np.ndarray, " n"]:
    return np.abs((a - b + np.pi) % (2 * np.pi) - np.pi)


def distance(a: Float[np.ndarray, "3 n"], b: Float[np.ndarray, "3 n"]) -> Float[np.ndarray, " n"]:
    """ΔR between two sets of axes."""
    return np.hypot(a[1] - b[1], azimuth_between(a[2], b[2]))


def same_event(
    a: Int[np.ndarray, " a"], b: Int[np.ndarray, " b"]
) -> tuple[Int[np.ndarray, " pairs"], Int[np.ndarray, " pairs"]]:
    """The indices of all pairs from one event, given each item's event. Those of ``b`` are in order."""
    start = np.searchsorted(b, a)
    size = np.searchsorted(b, a, side="right") - start
    rows = np.repeat(start - (np.cumsum(size) - size), size) + np.arange(size.sum())
    return np.repeat(np.arange(len(a)), size), rows
