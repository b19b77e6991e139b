import torch


def attention(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, chunk: int) -> torch.Tensor:
    """q is [queries, dim], and k and v are [keys, dim]. Score at most `chunk` queries at a time."""
    scale = q.shape[1] ** -0.5
    out = torch.zeros_like(q)
    # TODO: put these two lines in a loop that fills `chunk` rows of `out` at a time.
    scores = q @ k.T * scale
    out[:] = scores.softmax(dim=1) @ v
    return out
