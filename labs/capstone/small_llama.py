"""The model that answers are checked on: SmolLM2's architecture and heads, small and random.

Its weights come from a seed, so that the harness and the judges can each make their own copy.
"""

from typing import Any

import numpy as np

from labs.capstone.sizes import SMOL

CONFIG: dict[str, Any] = SMOL | {
    "num_hidden_layers": 2,
    "hidden_size": 72,
    "intermediate_size": 48,
    "vocab_size": 50,
    "rms_norm_eps": 1e-5,
    "bos_token_id": None,
    "eos_token_id": None,  # so that it never stops writing early
}
LAYERS = CONFIG["num_hidden_layers"]
HEADS = CONFIG["num_attention_heads"]
KV_HEADS = CONFIG["num_key_value_heads"]
# What transformers makes of that config:
HEAD_SIZE = 8
ROPE_THETA = 10_000
PROJECTIONS = {  # as nn.Linear stores them: [outputs, inputs]
    "self_attn.q_proj": (72, 72),
    "self_attn.k_proj": (24, 72),
    "self_attn.v_proj": (24, 72),
    "self_attn.o_proj": (72, 72),
    "mlp.gate_proj": (48, 72),
    "mlp.up_proj": (48, 72),
    "mlp.down_proj": (72, 48),
}


def weights(seed: int) -> dict[str, np.ndarray]:
    """By transformers' names. They are large enough that attention makes a clear difference."""
    rng = np.random.default_rng(seed)
    width = CONFIG["hidden_size"]
    shapes: dict[str, tuple[int, ...]] = {"embed_tokens": (CONFIG["vocab_size"], width)}
    in_a_layer = PROJECTIONS | {"input_layernorm": (width,), "post_attention_layernorm": (width,)}
    for layer in range(LAYERS):
        shapes |= {f"layers.{layer}.{name}": shape for name, shape in in_a_layer.items()}
    shapes["norm"] = (width,)
    arrays = {}
    for name, shape in shapes.items():
        mean = 1 if len(shape) == 1 else 0  # a norm's weights are near 1
        arrays[name] = (mean + rng.standard_normal(shape) / width**0.5).astype(np.float32)
    return arrays
