"""Carry out any call that NCCL can, over gloo and on private copies.

gloo lacks some collectives, reductions and dtypes, and which ones depends on its release. But
every collective is an all-to-all of bytes, perhaps with a reduction afterwards.
"""

import functools
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import torch.distributed as dist
from torch import Tensor

from labs.kit.child.c10d import Call

COMBINE: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "SUM": torch.add,
    "AVG": torch.add,
    "PRODUCT": torch.mul,
    "MIN": torch.minimum,
    "MAX": torch.maximum,
    "BAND": torch.bitwise_and,
    "BOR": torch.bitwise_or,
    "BXOR": torch.bitwise_xor,
}

# A ring of one rank sends to itself, which NCCL allows in a batch, and gloo does not.
_to_itself: dict[int, Tensor] = {}
_sent_to_itself = itertools.count()
_received_from_itself = itertools.count()


class Started(NamedTuple):
    work: Any  # gloo's, if it has anything to do
    deliver: Callable[[], None]  # once that has finished, writes the call's outputs


def start(call: Call) -> Started:
    if call.kind == "send":
        return _send(call)
    if call.kind == "recv":
        return _receive(call)
    # These two would need a copy of the whole array for each rank.
    if call.kind == "broadcast":
        return _broadcast(call)
    if call.kind == "all_reduce" and call.outputs[0].is_floating_point():
        return _all_reduce(call)
    return _all_to_all(call)


def size_of(tensors: list[Tensor]) -> int:
    return sum(tensor.nbytes for tensor in tensors)


def as_bytes(tensor: Tensor) -> Tensor:
    return tensor.clone(memory_format=torch.contiguous_format).view(-1).view(torch.uint8)


def _send(call: Call) -> Started:
    assert call.peer is not None
    buffer = _packed(call.inputs)
    if call.peer == call.group.rank():
        _to_itself[next(_sent_to_itself)] = buffer
        return Started(None, lambda: None)
    return Started(call.group.send([buffer], call.peer, call.tag), lambda: None)


def _receive(call: Call) -> Started:
    if call.peer == call.group.rank():
        turn = next(_received_from_itself)
        return Started(None, lambda: _unpack(_to_itself.pop(turn), call.outputs))
    buffer = _buffer(size_of(call.outputs))
    if call.peer is None:
        work = call.group.recv_anysource([buffer], call.tag)
    else:
        work = call.group.recv([buffer], call.peer, call.tag)
    return Started(work, lambda: _unpack(buffer, call.outputs))


def _broadcast(call: Call) -> Started:
    buffer = _packed(call.outputs)
    work = dist.broadcast(buffer, group=call.group, group_src=call.peer, async_op=True)
    return Started(work, lambda: _unpack(buffer, call.outputs))


def _all_reduce(call: Call) -> Started:
    buffer = _packed(call.inputs).view(call.inputs[0].dtype)
    op = getattr(dist.ReduceOp, str(call.reduction).replace("AVG", "SUM"))
    work = dist.all_reduce(buffer, op, call.group, async_op=True)
    return Started(work, lambda: _unpack(_averaged(buffer, call), call.outputs))


def _all_to_all(call: Call) -> Started:
    sizes_out = [size_of(tensors) for tensors in call.outgoing]
    sizes_in = [size_of(tensors) for tensors in call.incoming]
    outgoing = _packed([tensor for tensors in call.outgoing for tensor in tensors])
    incoming = _buffer(sum(sizes_in))
    work = dist.all_to_all_single(incoming, outgoing, sizes_in, sizes_out, call.group, True)

    def deliver() -> None:
        parts = incoming.split(sizes_in)
        if call.reduction is None:
            for part, tensors in zip(parts, call.incoming, strict=True):
                _unpack(part, tensors)
        elif size_of(call.outputs):
            values = [part.view(call.outputs[0].dtype) for part in parts]
            total = functools.reduce(COMBINE[call.reduction], values)
            _unpack(_averaged(total, call), call.outputs)

    return Started(work, deliver)


def _averaged(total: Tensor, call: Call) -> Tensor:
    if call.reduction != "AVG":
        return total
    rounding = None if total.is_floating_point() else "trunc"
    return total.div_(call.group.size(), rounding_mode=rounding)


def _buffer(size: int) -> Tensor:
    return torch.empty(size, dtype=torch.uint8, device="cpu")


def _packed(tensors: list[Tensor]) -> Tensor:
    return torch.cat([_buffer(0), *map(as_bytes, tensors)])


def _unpack(buffer: Tensor, tensors: list[Tensor]) -> None:
    parts = buffer.view(torch.uint8).split([tensor.nbytes for tensor in tensors]) if tensors else []
    for part, tensor in zip(parts, tensors, strict=True):
        if tensor.numel():
            # Through `data`, since a real transfer does not tell autograd that it wrote.
            tensor.data.copy_(part.clone().view(tensor.dtype).view(tensor.shape))
