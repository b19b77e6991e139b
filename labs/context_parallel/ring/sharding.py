"""Cut a tensor into the ranks' shards, and put it together again."""

from collections.abc import Sequence

import torch
from torch import Tensor

from labs.context_parallel.orders import Layout, deal, holding, require_ints


def shard(x: Tensor, rank: int, ranks: int, order: str = "plain", dim: int = 1) -> Tensor:
    """A copy of the tokens of `x` that `rank` holds. `dim` is the axis of the sequence."""
    layout = deal(order, _tokens("x", x, dim), ranks)
    require_ints(rank=rank)
    if not 0 <= rank < ranks:
        raise ValueError(f"rank must be from 0 to {ranks - 1}, not {rank}")
    return x.index_select(dim, positions(layout, rank, x.device))


def unshard(shards: Sequence[Tensor], order: str = "plain", dim: int = 1) -> Tensor:
    """The whole sequence, from every rank's shard in order of rank."""
    if not isinstance(shards, Sequence):
        raise TypeError(f"shards must be a list of tensors, not {type(shards).__name__}")
    if not shards:
        raise ValueError("shards is empty, but needs a tensor from each rank")
    lengths = [_tokens(f"shards[{rank}]", each, dim) for rank, each in enumerate(shards)]
    layout = holding(order, lengths)
    _require_alike(shards, dim)
    held = [positions(layout, rank, shards[0].device) for rank in range(layout.ranks)]
    return torch.cat(list(shards), dim).index_select(dim, torch.cat(held).argsort())


def positions(layout: Layout, rank: int, device: torch.device) -> Tensor:
    runs = layout.runs[rank]
    return torch.cat([torch.arange(run.start, run.stop, run.step, device=device) for run in runs])


def _tokens(name: str, x: Tensor, dim: int) -> int:
    if not isinstance(x, Tensor):
        raise TypeError(f"{name} must be a torch.Tensor, not {type(x).__name__}")
    require_ints(dim=dim)
    if not -x.ndim <= dim < x.ndim:
        raise ValueError(
            f"{name} is {list(x.shape)}, which has no axis {dim}: `dim` is that of the sequence"
        )
    return x.size(dim)


def _require_alike(shards: Sequence[Tensor], dim: int) -> None:
    def describe(x: Tensor) -> str:
        sizes = list(map(str, x.shape))
        sizes[dim] = "tokens"
        return f"[{', '.join(sizes)}] of {x.dtype} on {x.device}"

    first = describe(shards[0])
    for rank, each in enumerate(shards):
        if describe(each) != first:
            raise ValueError(f"shards[0] is {first}, but shards[{rank}] is {describe(each)}")
