from typing import Any


def bytes_held(model: Any, tokens: int) -> int:
    """A Llama's weights, and the KV cache of one sequence of `tokens`, in its own dtype."""
    config, number_bytes = model.config, model.dtype.itemsize
    weights = sum(each.nbytes for each in model.state_dict().values())  # TODO: each only once
    cached = 0  # TODO: the numbers that one token adds to the cache
    return weights + tokens * cached * number_bytes
