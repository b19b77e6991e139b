"""Random sizes for the exercises' cases."""

from typing import Any

from numpy.random import Generator


def between(rng: Generator, low: float, high: float) -> int:
    return int(rng.integers(int(low), int(high)))


def random_llama(rng: Generator, group: int, tied: bool = False) -> dict[str, Any]:
    """A config.json with `group` query heads to each key/value head."""
    kv_heads = between(rng, 3, 9)
    return {
        "model_type": "llama",
        "num_hidden_layers": between(rng, 11, 40),
        "hidden_size": kv_heads * group * 64,
        "num_attention_heads": kv_heads * group,
        "num_key_value_heads": kv_heads,
        "intermediate_size": between(rng, 3000, 9000),
        "vocab_size": between(rng, 30_000, 130_000),
        "tie_word_embeddings": tied,
    }
