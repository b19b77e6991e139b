"""How a quantised matrix is stored, and which of a model's matrices are."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from labs.memory.architecture import Architecture

HEAD = "lm_head"
WHOLE = 2**62  # a group that takes in all of a matrix's side


@dataclass(frozen=True)
class Format:
    """Each weight is rounded to `bits`, and each group of them shares a scale."""

    bits: int
    group_bytes: float  # the scale, and the zero point if there is one
    group_inputs: int = WHOLE
    group_outputs: int = 1
    index_bytes: int = 0  # for each input, to say which group it is in

    def nbytes(self, inputs: int, outputs: int) -> float:
        groups = math.ceil(inputs / self.group_inputs) * math.ceil(outputs / self.group_outputs)
        extras = groups * self.group_bytes + inputs * self.index_bytes
        return inputs * outputs * self.bits / 8 + extras


@dataclass(frozen=True)
class Quantization:
    method: str
    format_of: Callable[[str], Format | None]  # by a matrix's name; None if it is left as it was
    cache_bytes: float | None = None  # if the cache is quantised too


def matrices(model: Architecture, layer: int) -> dict[str, tuple[int, int]]:
    """A layer's inputs and outputs, under a checkpoint's names. The router is left out."""
    queries = model.heads * model.head_size
    keys = model.kv_heads * model.head_size
    up = (model.width, model.mlp_width)
    down = (model.mlp_width, model.width)
    shapes = {
        "self_attn.q_proj": (model.width, queries),
        "self_attn.k_proj": (model.width, keys),
        "self_attn.v_proj": (model.width, keys),
        "self_attn.o_proj": (queries, model.width),
    }
    if not model.experts:
        shapes |= {"mlp.gate_proj": up, "mlp.up_proj": up, "mlp.down_proj": down}
    for number in range(model.experts):
        expert = f"block_sparse_moe.experts.{number}"
        shapes |= {f"{expert}.w1": up, f"{expert}.w3": up, f"{expert}.w2": down}
    return {f"model.layers.{layer}.{name}": shape for name, shape in shapes.items()}
