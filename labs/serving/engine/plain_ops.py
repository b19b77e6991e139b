"""The model's operations in plain PyTorch, for a CPU. They say what each kernel computes."""

import torch
import torch.nn.functional as F
from torch import Tensor


def rms_norm(
    x: Tensor, weight: Tensor, eps: float, residual: Tensor | None = None
) -> Tensor | tuple[Tensor, Tensor]:
    if residual is None:
        return F.rms_norm(x, weight.shape, weight, eps)
    total = x + residual
    return F.rms_norm(total, weight.shape, weight, eps), total


def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    return F.silu(gate) * up


def rope(q: Tensor, k: Tensor, cos: Tensor, sin: Tensor) -> tuple[Tensor, Tensor]:
    def rotate(x: Tensor) -> Tensor:
        first, second = x.chunk(2, dim=-1)
        return x * cos[:, :, None] + torch.cat([-second, first], dim=-1) * sin[:, :, None]

    return rotate(q), rotate(k)


def store(k: Tensor, v: Tensor, k_pages: Tensor, v_pages: Tensor, slots: Tensor) -> None:
    k_pages.flatten(0, 1)[slots] = k
    v_pages.flatten(0, 1)[slots] = v


def decode_attention(
    q: Tensor, k_pages: Tensor, v_pages: Tensor, page_table: Tensor, lengths: Tensor
) -> Tensor:
    out = q.new_zeros(q.shape)
    for row, length in enumerate(lengths.tolist()):
        if length == 0:
            continue
        pages = page_table[row, : -(-length // k_pages.shape[1])]
        k = k_pages.index_select(0, pages).flatten(0, 1)[:length]
        v = v_pages.index_select(0, pages).flatten(0, 1)[:length]
        queries = min(q.shape[1], length)  # any others would lie before the first key
        visible = q.new_ones(queries, length, dtype=torch.bool).tril(length - queries)
        own, k, v = (each.transpose(0, 1)[None] for each in (q[row, -queries:], k, v))
        attended = F.scaled_dot_product_attention(own, k, v, visible, enable_gqa=True)
        out[row, -queries:] = attended[0].transpose(0, 1)
    return out


def uniform(seeds: list[int], count: int, device: torch.device) -> Tensor:
    """A row of random numbers in [0, 1) for each seed."""
    # In 16 bits no number would be near enough to 1 for a rare token ever to win.
    out = torch.empty(len(seeds), count, dtype=torch.float32, device="cpu")
    for row, seed in zip(out, seeds, strict=True):
        row.uniform_(generator=torch.Generator().manual_seed(seed))
    return out.to(device)
