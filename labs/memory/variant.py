"""A model of another family whose layers are a Llama's or a GPT's, but for small differences."""

from dataclasses import dataclass

from labs.memory.architecture import Architecture


@dataclass(frozen=True)
class Variant(Architecture):
    """Its biases and norms are counted from the built model, and not worked out from flags."""

    norms: int = 2  # in a layer, of the model's width
    more_in_a_layer: int = 0  # parameters, beyond the matrices and two plain norms
    more_at_the_end: int = 0
    caps_logits: bool = False  # with a tanh, which saves its result
