from typing import Any


def bytes_held(model: Any, tokens: int) -> int:
    """A Llama's weights, and the KV cache of one sequence of `tokens`, in its own dtype."""
    config, number_bytes = model.config, model.dtype.itemsize
    weights = sum(each.nbytes for each in model.parameters())
    cached = 2 * config.num_hidden_layers * config.num_key_value_heads * config.head_dim
    return weights + tokens * cached * number_bytes
