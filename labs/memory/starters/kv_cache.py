def sequences_that_fit(config: dict, length: int, memory: int, weights: int) -> int:
    """How many whole sequences have room for their 16-bit cache. Sizes are in bytes."""
    layers, heads = config["num_hidden_layers"], config["num_attention_heads"]
    kv_heads, head_size = config["num_key_value_heads"], config["hidden_size"] // heads
    # TODO: work out the bytes for one token, and how many sequences fit, if any (two lines).
    token_bytes = layers * head_size
    return memory // (length * token_bytes)
