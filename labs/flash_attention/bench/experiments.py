"""The benchmark itself. Every batch has the same number of tokens, whatever their length."""

from dataclasses import replace

import torch
from torch import Tensor

from labs import kernels
from labs.flash_attention.bench.contenders import (
    Attention,
    Contender,
    Problem,
    check_and_time,
    sdpa,
    small_tile,
)
from labs.flash_attention.solutions import grouped_heads
from labs.kit.measure.backend import backend_for
from labs.kit.measure.benchmarking import Run, progress

FULL_BYTES = 60e9  # the naive version holds 30 GB at the longest length
HOPPER_TILES = [(16, 64, 2), (32, 64, 2), (64, 64, 4), (128, 32, 8), (128, 64, 8), (128, 128, 8)]


def naive(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """With care: no copy of k or v for each head, and no pass over the scores to scale them."""
    rows = (q * q.shape[3] ** -0.5).transpose(1, 2).reshape(len(q), k.shape[2], -1, q.shape[3])
    scores = rows @ k.permute(0, 2, 3, 1)
    out = scores.softmax(dim=-1) @ v.transpose(1, 2)
    return out.view(len(q), q.shape[2], *q.shape[1::2]).transpose(1, 2)


def plain(tile: dict[str, int]) -> Attention:
    def attend(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        out = torch.empty_like(q)
        grouped_heads.attention(q, k, v, out, tile)
        return out

    return attend


def _tile(rows: int, columns: int, warps: int) -> dict[str, int]:
    return {"BLOCK_Q": rows, "BLOCK_K": columns, "num_warps": warps}


def run(quick: bool) -> Run:
    if not torch.cuda.is_available():
        return _cpu_only(quick)
    hopper = torch.cuda.get_device_capability()[0] == 9
    full = hopper and not quick and torch.cuda.mem_get_info()[0] > FULL_BYTES
    tokens, heads, kv_heads = (16384, 32, 8) if full else (4096, 8, 2)
    tile = _tile(128, 128, 8) if hopper else small_tile()
    fused = {"tuned": Contender(kernels.attention), "SDPA": Contender(sdpa)}
    everyone = {"naive": Contender(naive), "plain": Contender(plain(tile))} | fused
    result = Run(backend_for((torch.empty(0, device="cuda"),)))
    rounds = 10 if full else 3
    lengths = [length for length in (512, 1024, 2048, 4096, 8192, 16384) if length <= tokens]
    for length in progress(lengths, "lengths"):
        problem = Problem(tokens // length, length, heads, kv_heads, dim=128)
        for series in check_and_time("lengths", everyone, problem, rounds, 3, backward=False):
            taken = _peak_bytes(everyone[series.name].attend, problem)
            result.series.append(replace(series, settings=series.settings | {"bytes": taken}))
        if length == 4096:
            for backward in (False, True):
                result.series += check_and_time(
                    "fused", fused, problem, rounds, 3, backward, host_calls=20
                )
        if length == 4096 and full:
            tiles = {"{}×{}".format(*each): Contender(plain(_tile(*each))) for each in HOPPER_TILES}
            result.series += check_and_time("tiles", tiles, problem, rounds, 3, backward=False)
    result.extras["tile"] = tile
    return result


def _peak_bytes(attend: Attention, problem: Problem) -> int:
    """Beyond the inputs, and with the output."""
    inputs = problem.inputs()
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    attend(*inputs)
    return torch.cuda.max_memory_allocated() - before


def _cpu_only(quick: bool) -> Run:
    """The interpreter's speed says nothing about a kernel. But SDPA is tiled on a CPU, too."""
    print("No GPU here, so no Triton kernel is timed: only PyTorch on this CPU.", flush=True)
    result = Run(backend_for((torch.empty(0),)))
    contenders = {"naive": Contender(naive), "SDPA": Contender(sdpa)}
    lengths = [256, 512] if quick else [256, 512, 1024, 2048, 4096]
    for length in progress(lengths, "lengths"):
        problem = Problem(lengths[-1] // length, length, 2, 1, 128, "float32", device="cpu")
        result.series += check_and_time("lengths", contenders, problem, 3, 1, backward=False)
    return result
