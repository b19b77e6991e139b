from transformers import LlamaForCausalLM


def floor_seconds(model: LlamaForCausalLM, cache_bytes: int, bandwidth: float) -> float:
    """The least time for one more token of one sequence. `bandwidth` is in bytes a second."""
    layers = sum(each.nbytes for each in model.model.layers.parameters())
    read = layers + model.model.norm.weight.nbytes  # TODO: and what else is read in full?
    return read / bandwidth
