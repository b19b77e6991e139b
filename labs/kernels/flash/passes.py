"""The two passes as plain functions of tensors: the choice of path, and what each allocates."""

import math
from collections.abc import Callable, Hashable, Sequence
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from labs.kernels.flash import packing
from labs.kernels.flash.call import Call, Gradients, count_bands
from labs.kernels.flash.copies import add_up_teams
from labs.kernels.flash.portable import launch as portable
from labs.kernels.flash.rows import strided
from labs.kernels.flash.walk import Mask
from labs.kernels.gpus import Gpu
from labs.kernels.interpreter import interpreting
from labs.kernels.launching import Tensors, replay
from labs.kernels.triton_internals import IS_TESTED_TRITON

_JOBS_FOR_EACH_SM = 4  # with fewer, the last ones leave much of the GPU idle


def pack(mask: Tensor) -> list[Tensor]:
    return list(_run(packing.pack, (mask,)))


def forward(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensors, causal: bool, scale: float
) -> Sequence[Tensor]:
    """The output and the log-sum-exp. `mask` is the three parts of each of its two views."""
    if q.numel() == 0 or k.numel() == 0:
        out, lse = empty_outputs(q)
        return out.zero_(), lse.fill_(math.inf)
    return _run(launch_forward, (q, k, v, *mask[:3]), causal, scale)


def backward(saved: Sequence[Any], d_out: Tensor, causal: bool, scale: float) -> Sequence[Tensor]:
    """The gradients of q, k and v. `saved` is those three, both outputs, and the mask's parts."""
    q, k, v = saved[:3]
    if q.numel() == 0 or k.numel() == 0:
        return q.new_zeros(q.shape), k.new_zeros(k.shape), v.new_zeros(v.shape)
    return _run(launch_backward, (d_out, *saved), causal, scale)


def _run(
    function: Callable[..., Any], tensors: Sequence[Any], *settings: Hashable
) -> Sequence[Tensor]:
    if tensors[0].is_cuda:
        return replay(function, tensors, *settings)
    with interpreting():
        return function(None, *tensors, *settings)


def empty_outputs(q: Tensor, *_: Any) -> tuple[Tensor, Tensor]:
    batch, queries, heads, _dim = q.shape
    return q.new_empty(q.shape), q.new_empty((batch, heads, queries), dtype=torch.float32)


def launch_forward(
    gpu: Gpu | None, q: Tensor, k: Tensor, v: Tensor, *rest: Any
) -> Sequence[Tensor]:
    *mask, causal, scale = rest
    out, lse = empty_outputs(q)
    call = Call(q, k, v, out, lse, _view(mask), causal, scale * math.log2(math.e))
    _choose_path(q, gpu).forward(call, gpu)
    return out, lse


def launch_backward(gpu: Gpu | None, d_out: Tensor, *rest: Any) -> Sequence[Tensor]:
    q, k, v, out, lse, *mask, causal, scale = rest
    call = Call(q, k, v, out, lse, _view(mask[:3]), causal, scale * math.log2(math.e))
    team = _choose_team(q, k, gpu)
    d_q = q.new_empty(q.shape)
    d_k, d_v = (k.new_empty((*k.shape[:2], q.shape[2] // team, k.shape[3])) for _ in range(2))
    grads = Gradients(d_out, d_q, d_k, d_v, lse.new_empty(lse.shape), _view(mask[3:]), team)
    _choose_path(q, gpu).backward(call, grads, gpu)
    return d_q, *add_up_teams(d_k, d_v, k.shape)


def _view(parts: Tensors) -> Mask:
    return Mask(*(None if part is None else strided(part) for part in parts))


def _choose_path(q: Tensor, gpu: Gpu | None) -> ModuleType:
    suits_hopper = q.dtype != torch.float32 and q.shape[3] <= 128 and q.shape[3] % 8 == 0
    if gpu is not None and gpu.capability == 90 and suits_hopper and IS_TESTED_TRITON:
        # Gluon changes from one release to the next, so it is imported only where it is tested.
        from labs.kernels.flash.hopper import launch as hopper

        return hopper
    return portable


def _choose_team(q: Tensor, k: Tensor, gpu: Gpu | None) -> int:
    """A program sums over all the query heads of its keys, unless that leaves too few programs."""
    group = q.shape[2] // k.shape[2]
    wanted = 0 if gpu is None else _JOBS_FOR_EACH_SM * gpu.sms
    teams = (team for team in range(group, 0, -1) if group % team == 0)
    return next((team for team in teams if count_bands(k, 128) * (group // team) >= wanted), 1)
