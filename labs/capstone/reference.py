"""The small Llama in NumPy and float64. The tests hold it to transformers' own."""

import numpy as np

from labs.capstone import small_llama
from labs.capstone.small_llama import CONFIG, HEAD_SIZE, LAYERS, ROPE_THETA
from labs.flash_attention.reference import softmax


def logits(
    seed: int,
    tokens: np.ndarray,
    sees: np.ndarray,
    scale: float = HEAD_SIZE**-0.5,
    heads_first: bool = False,
    positions: np.ndarray | None = None,
    reshaped: bool = False,
) -> np.ndarray:
    """For one row. `sees` is its whole mask. `heads_first` and `reshaped` imitate mistakes."""
    w = {name: each.astype(np.float64) for name, each in small_llama.weights(seed).items()}
    x = w["embed_tokens"][tokens]
    places = np.arange(len(tokens)) if positions is None else positions
    for layer in range(LAYERS):
        wq, wk, wv, out, gate, up, down = (
            w[f"layers.{layer}.{name}"].T for name in small_llama.PROJECTIONS
        )
        normed = _norm(x) * w[f"layers.{layer}.input_layernorm"]
        q = _rotated(_by_head(normed @ wq, len(x)), places)
        k = _rotated(_by_head(normed @ wk, len(x)), places)
        v = _by_head(normed @ wv, len(x))
        if reshaped:
            q, k, v = (_by_head(each, len(x)) for each in (q, k, v))
        group = len(q) // len(k)  # query heads for each key/value head
        k = k.repeat(group, 0)
        v = v.repeat(group, 0)
        scores = q @ k.swapaxes(1, 2) * scale
        mixed = softmax(scores, sees) @ v
        if not heads_first:
            mixed = mixed.swapaxes(0, 1)
        x = x + mixed.reshape(len(x), -1) @ out
        normed = _norm(x) * w[f"layers.{layer}.post_attention_layernorm"]
        gates = normed @ gate
        silu = gates / (1 + np.exp(-gates))
        x = x + (silu * (normed @ up)) @ down
    return _norm(x) * w["norm"] @ w["embed_tokens"].T


def _by_head(x: np.ndarray, tokens: int) -> np.ndarray:
    """[head, token, dim]"""
    return x.reshape(tokens, -1, HEAD_SIZE).swapaxes(0, 1)


def _norm(x: np.ndarray) -> np.ndarray:
    return x / np.sqrt((x**2).mean(1, keepdims=True) + CONFIG["rms_norm_eps"])


def _rotated(x: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Rotary positions: each pair of a head's numbers turns further with every token."""
    rates = ROPE_THETA ** -(np.arange(0, HEAD_SIZE, 2) / HEAD_SIZE)
    first, second = np.split(x, 2, -1)
    turned = (first + 1j * second) * np.exp(1j * np.outer(places, rates))
    return np.concatenate([turned.real, turned.imag], -1)
