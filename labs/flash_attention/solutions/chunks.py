import torch


def attention(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, chunk: int) -> torch.Tensor:
    """q is [queries, dim], and k and v are [keys, dim]. Score at most `chunk` queries at a time."""
    scale = q.shape[1] ** -0.5
    out = torch.zeros_like(q)
    for top in range(0, len(q), chunk):
        scores = q[top : top + chunk] @ k.T * scale
        out[top : top + chunk] = scores.softmax(dim=1) @ v
    return out
