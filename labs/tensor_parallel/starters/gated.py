import torch
import torch.distributed as dist
from torch import Tensor


def shard(gate_up: Tensor, down: Tensor, rank: int, ranks: int) -> tuple[Tensor, Tensor]:
    """`gate_up` is [width, 2 × hidden]: all the gate's columns, and then all of up's."""
    mine = gate_up.chunk(ranks, dim=1)[rank]  # TODO: whose gates does this rank get?
    return mine, down.chunk(ranks)[rank]


def forward(x: Tensor, gate_up: Tensor, down: Tensor) -> Tensor:
    gate, up = (x @ gate_up).chunk(2, dim=1)
    y = (torch.nn.functional.silu(gate) * up) @ down
    dist.all_reduce(y)
    return y
