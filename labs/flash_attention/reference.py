"""Attention as it is defined, in NumPy, for judges to compare with."""

import numpy as np


def scores_of(q: np.ndarray, k: np.ndarray) -> np.ndarray:
    return q @ k.swapaxes(-1, -2) / q.shape[-1] ** 0.5


def softmax(scores: np.ndarray, visible: np.ndarray | bool = True) -> np.ndarray:
    """A row that sees nothing gets zeros."""
    scores = np.where(visible, scores, -np.inf)
    weights = np.exp(scores - scores.max(-1, keepdims=True, initial=-1e300))
    return weights / np.maximum(weights.sum(-1, keepdims=True), 1)
