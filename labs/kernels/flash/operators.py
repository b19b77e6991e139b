"""The kernels as torch operators, which autograd and `torch.compile` treat as single steps."""

import math
from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import cache
from types import ModuleType
from typing import Any

import torch
import triton
from torch import Tensor

from labs.kernels.flash import packing
from labs.kernels.flash.call import Call, Gradients, count_bands
from labs.kernels.flash.portable import launch as portable
from labs.kernels.flash.rows import strided
from labs.kernels.flash.walk import Mask
from labs.kernels.interpreter import interpreting

# Gluon changes from one release to the next, so the Hopper kernels run only where they are tested.
GLUON_RELEASES = ("3.6", "3.7")
_JOBS_FOR_EACH_SM = 4  # with fewer, the last ones leave much of the GPU idle


def check_device(device: torch.device) -> None:
    if device.type not in ("cuda", "cpu"):
        raise ValueError(f"tensors must be on an NVIDIA GPU or the CPU, not on {device}")


@torch.library.custom_op("predict_then_measure::pack_mask", mutates_args=())
def pack_mask(mask: Tensor) -> list[Tensor]:
    with _running_on(mask.device):
        return packing.pack(mask)


pack_mask.register_fake(packing.empty_results)


@torch.library.custom_op("predict_then_measure::attention", mutates_args=())
def attend(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    query_spans: Tensor | None,
    query_bits: Tensor | None,
    query_lists: Tensor | None,
    key_spans: Tensor | None,
    key_bits: Tensor | None,
    key_lists: Tensor | None,
    causal: bool,
    scale: float,
) -> tuple[Tensor, Tensor]:
    """The output and the log-sum-exp. An operator takes only tensors, so a mask comes in parts."""
    mask = query_spans, query_bits, query_lists, key_spans, key_bits, key_lists
    out, lse = _empty_outputs(q)
    if q.numel() == 0 or k.numel() == 0:
        return out.zero_(), lse.fill_(math.inf)
    with _running_on(q.device):
        path, device = _choose_path(q)
        path.forward(_call(q, k, v, out, lse, mask, causal, scale), device)
    return out, lse


@attend.register_fake
def _empty_outputs(q: Tensor, *_: Any) -> tuple[Tensor, Tensor]:
    batch, queries, heads, _dim = q.shape
    return q.new_empty(q.shape), q.new_empty((batch, heads, queries), dtype=torch.float32)


@torch.library.custom_op("predict_then_measure::attention_backward", mutates_args=())
def attend_backward(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    out: Tensor,
    lse: Tensor,
    d_out: Tensor,
    query_spans: Tensor | None,
    query_bits: Tensor | None,
    query_lists: Tensor | None,
    key_spans: Tensor | None,
    key_bits: Tensor | None,
    key_lists: Tensor | None,
    causal: bool,
    scale: float,
) -> tuple[Tensor, Tensor, Tensor]:
    if q.numel() == 0 or k.numel() == 0:
        return q.new_zeros(q.shape), k.new_zeros(k.shape), v.new_zeros(v.shape)
    mask = query_spans, query_bits, query_lists, key_spans, key_bits, key_lists
    call = _call(q, k, v, out, lse, mask, causal, scale)
    (heads, group), team = call.heads, _choose_team(q, k)
    d_k, d_v = (k.new_empty((*k.shape[:2], heads // team, k.shape[3])) for _ in range(2))
    grads = Gradients(d_out, q.new_empty(q.shape), d_k, d_v, torch.empty_like(lse), team)
    with _running_on(q.device):
        path, device = _choose_path(q)
        path.backward(call, grads, device)
    if team < group:
        d_k, d_v = (each.unflatten(2, (-1, group // team)).sum(3) for each in (d_k, d_v))
    return grads.d_q, d_k, d_v


@attend_backward.register_fake
def _empty_gradients(q: Tensor, k: Tensor, v: Tensor, *_: Any) -> tuple[Tensor, Tensor, Tensor]:
    return q.new_empty(q.shape), k.new_empty(k.shape), v.new_empty(v.shape)


def _remember(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    q, k, v, *mask, ctx.causal, ctx.scale = inputs
    # A mask may have been made under inference mode, as in a validation pass, and then kept.
    mask = [part.clone() if part is not None and part.is_inference() else part for part in mask]
    ctx.save_for_backward(q, k, v, *output, *mask)
    ctx.mark_non_differentiable(output[1])


def _differentiate(ctx: Any, d_out: Tensor, _d_lse: Tensor) -> tuple[Any, ...]:
    q, k, v, out, lse, *mask = ctx.saved_tensors
    gradients = attend_backward(q, k, v, out, lse, d_out, *mask, ctx.causal, ctx.scale)
    return *gradients, *[None] * len(mask), None, None


def _refuse_second_derivative(*_: Any) -> None:
    raise NotImplementedError("attention has no second derivative")


attend.register_autograd(_differentiate, setup_context=_remember)
attend_backward.register_autograd(_refuse_second_derivative)


def _call(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    out: Tensor,
    lse: Tensor,
    mask: Sequence[Tensor | None],
    causal: bool,
    scale: float,
) -> Call:
    parts = [None if part is None else strided(part.contiguous()) for part in mask]
    views = Mask(*parts[:3]), Mask(*parts[3:])
    return Call(q, k, v, out, lse.contiguous(), *views, causal, scale * math.log2(math.e))


def _running_on(device: torch.device) -> AbstractContextManager[Any]:
    if device.type == "cpu":
        return interpreting()
    _capability_and_sms(device)  # refuses a GPU that is too old
    return torch.cuda.device(device)


def _choose_path(q: Tensor) -> tuple[ModuleType, int | None]:
    """A launcher, and what it needs to know about the device."""
    if q.is_cpu:
        return portable, None
    capability, sms = _capability_and_sms(q.device)
    suits_hopper = q.dtype != torch.float32 and q.shape[3] <= 128 and q.shape[3] % 8 == 0
    release = ".".join(triton.__version__.split(".")[:2])
    if capability == 90 and suits_hopper and release in GLUON_RELEASES:
        from labs.kernels.flash.hopper import launch as hopper

        return hopper, sms
    return portable, capability


def _choose_team(q: Tensor, k: Tensor) -> int:
    """A program sums over all the query heads of its keys, unless that leaves too few programs."""
    group = q.shape[2] // k.shape[2]
    wanted = 0 if q.is_cpu else _JOBS_FOR_EACH_SM * _capability_and_sms(q.device)[1]
    teams = (team for team in range(group, 0, -1) if group % team == 0)
    return next((team for team in teams if count_bands(k, 128) * (group // team) >= wanted), 1)


@cache
def _capability_and_sms(device: torch.device) -> tuple[int, int]:
    gpu = torch.cuda.get_device_properties(device)
    capability = 10 * gpu.major + gpu.minor
    if torch.version.hip or capability < 75:
        raise ValueError(f"attention needs an NVIDIA GPU of sm_75 (a T4) or newer, not {gpu.name}")
    return capability, gpu.multi_processor_count
