"""What a model holds, as plain data: its weights, and what each layer caches."""

from dataclasses import dataclass
from typing import Literal

# Before the layers, in one, after them, or in a vision or audio encoder beside them.
Place = Literal["start", "layer", "end", "tower"]
# A vector is a bias or a few scales. Whatever else is not a linear layer's matrix is unknown.
Kind = Literal["matrix", "embedding", "router", "norm", "vector", "unknown"]


@dataclass(frozen=True)
class Weight:
    module: str  # its name in a checkpoint, such as model.layers.0.mlp.down_proj
    kind: Kind
    count: int  # of parameters, in all the experts together
    place: Place
    layer: int = 0
    inputs: int = 0  # of a matrix, or of one expert's
    outputs: int = 0
    is_bias: bool = False
    experts: int = 0  # how many the router chooses among, if this belongs to them

    @property
    def name(self) -> str:
        return self.module.rpartition(".")[2]

    @property
    def is_positions(self) -> bool:
        return self.kind == "embedding" and ("pos" in self.name or self.name == "wpe")


@dataclass(frozen=True)
class LayerCache:
    """For one sequence, in values. A layer that reads another's cache has nothing in its own."""

    heads: int = 0
    key_size: int = 0
    value_size: int = 0
    is_latent: bool = False  # the "key" is the latent vector, and the "value" its rotary part
    index_size: int = 0  # sparse attention keeps a small key as well, to choose tokens by
    window: int = 0  # the most tokens that it keeps, or 0 for all
    is_chunked: bool = False  # the window starts again at each chunk
    state: int = 0  # a state-space or linear layer's, whatever the length
    fp32_state: int = 0

    @property
    def for_a_token(self) -> int:
        return self.heads * (self.key_size + self.value_size) + self.index_size

    @property
    def has_state(self) -> bool:
        return self.state + self.fp32_state > 0


@dataclass(frozen=True)
class Inventory:
    weights: tuple[Weight, ...]  # a tied matrix is listed once, as the embedding
    layers: int
    heads: int  # of queries, or 0 if the config names none
    tied: bool
    positions: int  # the longest sequence, if positions are learned, or else 0
    active_experts: int  # 0 if there are none, or if the config does not fix their number
    norms: tuple[str, ...]  # the first layer's, by name, with or without weights
    caps_logits: bool
    shares_layers: bool  # some weights serve more than one layer
    notes: tuple[str, ...]  # what was assumed in building it
    caches: tuple[LayerCache, ...] = ()
    why_no_cache: str = ""  # if it could not be sized

    @property
    def count(self) -> int:
        return sum(weight.count for weight in self.weights)

    @property
    def experts(self) -> int:
        return max(weight.experts for weight in self.weights)

    @property
    def active(self) -> int:
        """All of the language model but the experts that the router passes over."""
        return sum(
            weight.count * self.active_experts // weight.experts if weight.experts else weight.count
            for weight in self.weights
            if weight.place != "tower"
        )

    def in_layer(self, layer: int) -> list[Weight]:
        return [each for each in self.weights if each.place == "layer" and each.layer == layer]
