"""One decoding step through a Llama's layers, with random weights, to be timed.

It leaves out the embedding, the output layer and the rotary positions, and the cache does not grow.
"""

from dataclasses import dataclass

import torch
from torch.nn import functional


@dataclass(frozen=True)
class Sizes:
    name: str
    layers: int
    heads: int
    kv_heads: int
    dim: int
    mlp_width: int


LLAMA_8B = Sizes("Llama 3 8B", 32, 32, 8, 128, 14336)
LLAMA_1B = Sizes("Llama 3.2 1B", 16, 32, 8, 64, 8192)
TOY = Sizes("a toy model", 4, 8, 2, 64, 2048)


class Decoder:
    def __init__(self, sizes: Sizes, batch: int, context: int, like: torch.Tensor) -> None:
        """It has room for up to `batch` sequences of `context` tokens, on the device of `like`."""
        self.sizes, self.width = sizes, sizes.heads * sizes.dim
        shapes = [
            (self.width + 2 * sizes.kv_heads * sizes.dim, self.width),  # queries, keys and values
            (self.width, self.width),
            (2 * sizes.mlp_width, self.width),  # gate and up
            (self.width, sizes.mlp_width),
        ]
        self.weights = [
            [like.new_empty(shape).normal_(std=shape[1] ** -0.5) for shape in shapes]
            for _ in range(sizes.layers)
        ]
        cache = (2, batch, sizes.kv_heads, context, sizes.dim)
        self.caches = [like.new_empty(cache).normal_() for _ in range(sizes.layers)]
        self.parameters = sum(matrix.numel() for layer in self.weights for matrix in layer)
        self.cache_bytes = sum(each.nbytes for each in self.caches) // batch

    def __call__(self, x: torch.Tensor) -> torch.Tensor:
        batch = len(x)
        for (qkv, out, up, down), cache in zip(self.weights, self.caches, strict=True):
            q = functional.linear(functional.rms_norm(x, [self.width]), qkv)[:, : self.width]
            # The query heads that share a key head go in as its queries, so it is read only once.
            q = q.view(batch, self.sizes.kv_heads, -1, self.sizes.dim)
            attended = functional.scaled_dot_product_attention(q, *cache[:, :batch])
            x = x + functional.linear(attended.reshape(batch, -1), out)
            gate, value = functional.linear(functional.rms_norm(x, [self.width]), up).chunk(2, 1)
            x = x + functional.linear(functional.silu(gate) * value, down)
        return x
