"""Tile sizes for the Hopper kernels, and their launches."""

from typing import NamedTuple

import torch

from labs.kernels.flash.call import Call, Gradients, count_bands
from labs.kernels.flash.hopper.backward import key_kernel, query_kernel
from labs.kernels.flash.hopper.dialect import TensorDescriptor, gl
from labs.kernels.flash.hopper.forward import forward_kernel
from labs.kernels.flash.hopper.rings import BAND, ROWS
from labs.kernels.flash.walk import Walk

_SWIZZLED = gl.NVMMASharedLayout(swizzle_byte_width=128, element_bitwidth=16, rank=4)


class Plan(NamedTuple):
    step: int  # columns at a time: as many as a worker's registers can hold the scores of
    slots: int  # steps in shared memory at once
    band_slots: int  # with two, the next band arrives while this one is worked on
    registers: int  # for each thread of a worker; the loader gets what is left


# For the forward pass, the gradient of q, and those of k and v. The key is the padded head size.
PLANS = {
    64: (Plan(128, 4, 2, 232), Plan(128, 4, 2, 240), Plan(128, 4, 2, 240)),
    128: (Plan(128, 2, 2, 232), Plan(64, 4, 1, 232), Plan(64, 2, 2, 240)),
}


def forward(call: Call, sms: int) -> None:
    plan = PLANS[_padded_dim(call.q)][0]
    q, k, v = map(_addressable, (call.q, call.k, call.v))
    jobs = count_bands(q, BAND.value)
    forward_kernel[(min(jobs, sms),)](
        *(_blocks(q), _blocks(k, plan.step), _blocks(v, plan.step), _blocks(call.out), call.lse),
        *(call.by_query, _counter(q), call.scale, jobs, *call.heads, *call.lengths),
        WALK=Walk(BAND.value, plan.step, call.causal, by_key=False),
        PLAN=plan,
    )


def backward(call: Call, grads: Gradients, sms: int) -> None:
    _, plan, key_plan = PLANS[_padded_dim(call.q)]
    q, k, v, out, d_out = map(_addressable, (call.q, call.k, call.v, call.out, grads.d_out))
    jobs = count_bands(q, BAND.value)
    query_kernel[(min(jobs, sms),)](
        *(_blocks(q), _blocks(k, plan.step), _blocks(v, plan.step), _blocks(out, plan.step)),
        *(_blocks(d_out), _blocks(grads.d_q), call.lse, grads.delta),
        *(call.by_query, _counter(q), call.scale, jobs, *call.heads, *call.lengths),
        WALK=Walk(BAND.value, plan.step, call.causal, by_key=False),
        PLAN=plan,
    )
    jobs = count_bands(grads.d_k, BAND.value)
    key_kernel[(min(jobs, sms),)](
        *(_blocks(q, key_plan.step), _blocks(k), _blocks(v), _blocks(d_out, key_plan.step)),
        *(_blocks(grads.d_k), _blocks(grads.d_v), call.lse, grads.delta),
        *(call.by_key, _counter(q), call.scale, jobs, *call.heads, grads.team, *call.lengths),
        WALK=Walk(BAND.value, key_plan.step, call.causal, by_key=True),
        PLAN=key_plan,
    )


def _padded_dim(tensor: torch.Tensor) -> int:
    return 64 if tensor.shape[3] <= 64 else 128


def _counter(like: torch.Tensor) -> torch.Tensor:
    """How many jobs have been taken. A mask makes them unequal, so none is dealt in advance."""
    return like.new_zeros(1, dtype=torch.int32)


def _addressable(tensor: torch.Tensor) -> torch.Tensor:
    """The copy engine needs rows that are contiguous, and that start on multiples of 16 bytes."""
    steps = _strides(tensor)[:3]
    aligned = tensor.data_ptr() % 16 == 0 and all(step > 0 and step % 8 == 0 for step in steps)
    if aligned and tensor.stride(3) == 1:
        return tensor
    return tensor.clone(memory_format=torch.contiguous_format)


def _strides(tensor: torch.Tensor) -> list[int]:
    """An axis of size 1 may have any stride, but a descriptor insists on a valid one."""
    axes = zip(tensor.shape, tensor.stride(), strict=True)
    return [stride if size > 1 else 8 for size, stride in axes]


def _blocks(tensor: torch.Tensor, rows: int = ROWS.value) -> TensorDescriptor:
    """Seen as [batch, heads, seq, dim]. Beyond an edge, loads give zeros and stores are dropped."""
    batch, length, heads, dim = tensor.shape
    by_batch, by_row, by_head, _ = _strides(tensor)
    shape, strides = [batch, heads, length, dim], [by_batch, by_head, by_row, 1]
    return TensorDescriptor(tensor, shape, strides, [1, 1, rows, _padded_dim(tensor)], _SWIZZLED)
