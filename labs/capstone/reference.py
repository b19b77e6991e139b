"""The small Llama in NumPy and float64. The tests hold it to transformers' own."""

import numpy as np

from labs.capstone import small_llama
from labs.capstone.small_llama import CONFIG, HEAD_SIZE, ROPE_THETA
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
    for layer in range(CONFIG["num_hidden_layers"]):
        q, k, v, out, gate, up, down = (
            w[f"layers.{layer}.{name}"].T for name in small_llama.PROJECTIONS
        )
        normed = _norm(x) * w[f"layers.{layer}.input_layernorm"]
        q, k, v = (
            (normed @ each).reshape(len(x), -1, HEAD_SIZE).swapaxes(0, 1) for each in (q, k, v)
        )
        q, k = _rotated(q, places), _rotated(k, places)
        if reshaped:
            q, k, v = (each.reshape(len(x), -1, HEAD_SIZE).swapaxes(0, 1) for each in (q, k, v))
        k, v = (each.repeat(len(q) // len(each), 0) for each in (k, v))
        scores = q @ k.swapaxes(1, 2) * scale
        mixed = softmax(scores, sees) @ v
        x = x + (mixed if heads_first else mixed.swapaxes(0, 1)).reshape(len(x), -1) @ out
        normed = _norm(x) * w[f"layers.{layer}.post_attention_layernorm"]
        gates = normed @ gate
        x = x + (gates / (1 + np.exp(-gates)) * (normed @ up)) @ down
    return _norm(x) * w["norm"] @ w["embed_tokens"].T


def _norm(x: np.ndarray) -> np.ndarray:
    return x / np.sqrt((x**2).mean(1, keepdims=True) + CONFIG["rms_norm_eps"])


def _rotated(x: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Rotary positions: each pair of a head's numbers turns further with every token."""
    rates = ROPE_THETA ** -(np.arange(0, HEAD_SIZE, 2) / HEAD_SIZE)
    first, second = np.split(x, 2, -1)
    turned = (first + 1j * second) * np.exp(1j * np.outer(places, rates))
    return np.concatenate([turned.real, turned.imag], -1)
