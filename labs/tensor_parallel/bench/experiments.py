"""The benchmark itself. Every rank runs this, and the result is checked before it is timed."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import torch
import torch.distributed as dist
from torch import Tensor

from labs.kit.measure.cluster import require_close, tell, time_on_ranks
from labs.kit.measure.records import Series
from labs.tensor_parallel.solutions import backward

WIDTH = 1024


def _plain(x: Tensor, w1: Tensor, w2: Tensor) -> Tensor:
    return (x @ w1).relu() @ w2


def _both_passes(mlp: Callable[..., Tensor], x: Tensor, w1: Tensor, w2: Tensor) -> Tensor:
    """The gradient of x, which needs both all-reduces to be right."""
    y = mlp(x, w1, w2)
    return torch.autograd.grad(y, (x, w1, w2), y.detach())[0]


def _two_all_reduces(zeros: Tensor) -> None:
    backward.summed(zeros)
    backward.summed(zeros)


def run(quick: bool, device: torch.device) -> Iterator[Series]:
    rank = dist.get_rank()
    ranks = dist.get_world_size()
    if quick:
        tokens = 32
        sizes = [256, 1024]
    else:
        tokens = 256 if device.type == "cpu" else 4096
        sizes = [256, 512, 1024, 2048, 4096, 8192, 16384]
    for wanted in sizes:
        hidden = math.ceil(wanted / ranks) * ranks
        same_on_all_ranks = torch.Generator().manual_seed(0)
        tell(f"An MLP with {hidden:,} hidden units")
        # Small whole numbers, so that no rounding can put a unit on the other side of the ReLU.
        shapes = (tokens, WIDTH), (WIDTH, hidden), (hidden, WIDTH)
        x, w1, w2 = (
            torch.randint(-2, 3, each, generator=same_on_all_ranks).float().to(device)
            for each in shapes
        )
        own = [x, w1.chunk(ranks, 1)[rank].clone(), w2.chunk(ranks)[rank].clone()]
        for each in (*own, w1, w2):
            each.requires_grad_()
        # The other ranks rest meanwhile, and leave rank 0 the machine's whole memory bandwidth.
        unsplit: Callable[[], Tensor] = (
            partial(_both_passes, _plain, x, w1, w2) if rank == 0 else x.detach
        )
        split = partial(_both_passes, backward.mlp, *own)
        got = split()
        if rank == 0:
            require_close("The split MLP", got, unsplit())
        contenders: dict[str, Callable[[], object]] = {
            "unsplit": unsplit,
            "split": split,
            "a shard alone": partial(_both_passes, _plain, *own),
            "all-reduces alone": partial(_two_all_reduces, torch.zeros_like(x)),
        }
        for name, times in time_on_ranks(contenders, device, 2 if quick else 7).items():
            yield times.series("mlp", name, hidden=hidden, width=WIDTH, tokens=tokens)
