"""Tile sizes for the portable kernels, and their launches."""

from typing import NamedTuple

import torch

from labs.kernels.flash.call import Call, Gradients, count_bands
from labs.kernels.flash.portable.backward import key_kernel, query_kernel
from labs.kernels.flash.portable.forward import forward_kernel
from labs.kernels.flash.rows import strided_rows
from labs.kernels.flash.walk import Walk
from labs.kernels.gpus import Gpu
from labs.kernels.launching import launch


class Tile(NamedTuple):
    band: int
    step: int
    stages: int = 2


def choose_tile(q: torch.Tensor, gpu: Gpu | None, backward: bool) -> Tile:
    """Each fits the least shared memory among its GPUs."""
    dim = q.shape[3]
    if gpu is None:
        return Tile(128, 128)  # the interpreter's time goes by steps, whatever their size
    if q.dtype == torch.float32 or gpu.capability < 80:  # no tensor cores, so a dot is unrolled
        return Tile(32 if dim <= 128 else 8, 32 if dim <= 64 else 16, stages=1)
    if dim <= 128:
        return Tile(64, 32 if backward and dim > 64 else 64)
    return Tile(32 if backward else 64, 32)


def forward(call: Call, gpu: Gpu | None) -> None:
    tile = choose_tile(call.q, gpu, backward=False)
    launch(
        forward_kernel,
        count_bands(call.q, tile.band),
        *map(strided_rows, (call.q, call.k, call.v, call.out)),
        *(call.lse, call.by_query, call.scale, *call.heads, *call.lengths),
        *(call.q.shape[3], Walk(tile.band, tile.step, call.causal, by_key=False)),
        num_stages=tile.stages,
    )


def backward(call: Call, grads: Gradients, gpu: Gpu | None) -> None:
    tile = choose_tile(call.q, gpu, backward=True)
    launch(
        query_kernel,
        count_bands(call.q, tile.band),
        *map(strided_rows, (call.q, call.k, call.v, call.out, grads.d_out, grads.d_q)),
        *(call.lse, grads.delta, call.by_query, call.scale, *call.heads, *call.lengths),
        *(call.q.shape[3], Walk(tile.band, tile.step, call.causal, by_key=False)),
        num_stages=tile.stages,
    )
    launch(
        key_kernel,
        count_bands(grads.d_k, tile.band),
        *map(strided_rows, (call.q, call.k, call.v, grads.d_out, grads.d_k, grads.d_v)),
        *(call.lse, grads.delta, grads.by_key, call.scale, *call.heads, grads.team, *call.lengths),
        *(call.q.shape[3], Walk(tile.band, tile.step, call.causal, by_key=True)),
        num_stages=tile.stages,
    )
