"""Catch every torch.distributed call at the dispatcher, and say what it moves to and from whom.

The Python functions, DDP's C++ reducer and the functional collectives all end in the operators
of the `c10d` namespace. Those, and the rest of what this file reaches into, are private to torch.
"""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from labs.kit.child.torch_trees import tensors_in

KINDS = {
    "send": "send",
    "recv_": "recv",
    "recv_any_source_": "recv",
    "allreduce_": "all_reduce",
    "allreduce_coalesced_": "all_reduce",
    "allgather_": "all_gather",
    "_allgather_base_": "all_gather",
    "allgather_coalesced_": "all_gather",
    "allgather_into_tensor_coalesced_": "all_gather",
    "reduce_scatter_": "reduce_scatter",
    "_reduce_scatter_base_": "reduce_scatter",
    "reduce_scatter_tensor_coalesced_": "reduce_scatter",
    "alltoall_": "all_to_all",
    "alltoall_base_": "all_to_all",
    "broadcast_": "broadcast",
    "reduce_": "reduce",
    "gather_": "gather",
    "scatter_": "scatter",
    "barrier": "barrier",
    "monitored_barrier_": "barrier",
}
REDUCTIONS = {op.value: name for name, op in dist.ReduceOp.RedOpType.__members__.items()}
Pieces = list[list[Tensor]]  # for each rank of the group, in the group's order

_thread = threading.local()


@dataclass
class Call:
    kind: str
    group: dist.ProcessGroup
    natively: Callable[[], Any]  # hands the call to the group's own backend, and gives its Work
    on_stand_ins: Callable[[Callable[[Tensor], Tensor]], Any]  # the same, with each tensor replaced
    outgoing: Pieces = field(default_factory=list)
    incoming: Pieces = field(default_factory=list)  # with a reduction, all land in the same place
    inputs: list[Tensor] = field(default_factory=list)  # as the caller gave them
    outputs: list[Tensor] = field(default_factory=list)
    unpacked: list[Tensor] = field(default_factory=list)  # NCCL uses these where they lie
    peer: int | None = None  # of a message, or the root of a collective, by its rank in the group
    tag: int = 0
    reduction: str | None = None


def intercept(handle: Callable[[Call], dist.Work | None]) -> torch.library.Library:
    """`handle` gets each call, and returns None to leave it to torch. Keep what this returns."""
    library = torch.library.Library("c10d", "IMPL")
    for name in KINDS:
        kernel = functools.partial(_kernel, name, handle)
        library.impl(name, kernel, "BackendSelect", with_keyset=True)
    return library


@contextlib.contextmanager
def unwatched() -> Iterator[None]:
    """What the instrument itself does is hidden from autograd, from tracers and from `handle`."""
    before = getattr(_thread, "unwatched", False)
    _thread.unwatched = True
    try:
        with (
            torch._C.DisableTorchFunction(),
            torch._C._DisableTorchDispatch(),
            torch.inference_mode(),
        ):
            yield
    finally:
        _thread.unwatched = before


def _kernel(name: str, handle: Callable[[Call], Any], keys: Any, *args: Any) -> Any:
    operator = getattr(torch.ops.c10d, name).default

    def redispatch() -> Any:
        return operator.redispatch(keys.remove(torch._C.DispatchKey.BackendSelect), *args)

    def natively() -> Any:
        return _work_in(redispatch())

    def on_stand_ins(stand_in: Callable[[Tensor], Tensor]) -> Any:
        replaced = {key: _replaced(value, stand_in) for key, value in given.items()}
        if "async_op" in replaced:
            replaced["async_op"] = True  # or else NCCL gives no Work to wait for
        return _work_in(operator(**replaced))

    if getattr(_thread, "unwatched", False) or keys.has(torch._C.DispatchKey.Meta):
        return redispatch()
    names = [argument.name for argument in operator._schema.arguments]
    given = dict(zip(names, args, strict=False))
    group = dist.ProcessGroup.unbox(given["process_group"])
    call = Call(KINDS[name], group, natively, on_stand_ins)
    with unwatched():
        _describe(call, name, given, first=args[0], second=args[1])
    work = handle(call)
    if work is None:
        return redispatch()
    match len(operator._schema.returns):
        case 0:
            work.wait()
            return None
        case 1:
            return work.boxed()
    return args[0], work.boxed()


def _work_in(result: Any) -> dist.Work | None:
    work = result[-1] if isinstance(result, tuple) else result
    return None if work is None else dist.Work.unbox(work)


def _replaced(argument: Any, stand_in: Callable[[Tensor], Tensor]) -> Any:
    if isinstance(argument, list):
        return [_replaced(each, stand_in) for each in argument]
    return stand_in(argument) if isinstance(argument, Tensor) else argument


def _describe(call: Call, name: str, given: dict[str, Any], first: Any, second: Any) -> None:
    """An operator takes its output first and its input second, or one list that is both."""
    size = call.group.size()
    call.tag = given.get("tag", 0)
    call.peer = next((given[key] for key in ("dst", "src", "root_rank") if key in given), None)
    if "reduce_op" in given:
        call.reduction = REDUCTIONS[given["reduce_op"].op()]
    is_root = call.peer == call.group.rank()

    def only_peer(tensors: list[Tensor]) -> Pieces:
        return [tensors if rank == call.peer else [] for rank in range(size)]

    def one_each(tensors: Sequence[Tensor]) -> Pieces:
        if len(tensors) != size:
            raise ValueError(
                f"This {call.kind} needs a list with a tensor for each of the {size} ranks, and "
                f"the list has {len(tensors)}"
            )
        return [[tensor] for tensor in tensors]

    nothing: Pieces = [[] for _ in range(size)]
    outgoing = incoming = nothing
    inputs = tensors_in(second)
    outputs = tensors_in(first)
    unpacked = inputs + outputs
    match name:
        case "send":
            inputs = outputs
            outputs = []
            outgoing = only_peer(inputs)
        case "recv_" | "recv_any_source_":
            incoming = only_peer(outputs)
        case "allreduce_" | "allreduce_coalesced_":
            inputs = outputs
            outgoing = incoming = [outputs] * size
        case "broadcast_":
            inputs = outputs if is_root else []
            outgoing = [inputs] * size
            incoming = only_peer(outputs)
        case "reduce_":
            inputs = outputs
            outputs = inputs if is_root else []
            outgoing = only_peer(inputs)
            incoming = [outputs] * size
        case "allgather_":
            outgoing = [inputs] * size
            incoming = one_each(outputs)
            unpacked = inputs
        case "allgather_coalesced_":
            outgoing = [inputs] * size
            incoming = first
        case "_allgather_base_" | "allgather_into_tensor_coalesced_":
            outgoing = [inputs] * size
            incoming = _even_pieces(outputs, size)
        case "reduce_scatter_":
            outgoing = one_each(inputs)
            incoming = [outputs] * size
            unpacked = outputs
        case "_reduce_scatter_base_" | "reduce_scatter_tensor_coalesced_":
            outgoing = _even_pieces(inputs, size)
            incoming = [outputs] * size
        case "alltoall_":
            outgoing = one_each(inputs)
            incoming = one_each(outputs)
        case "alltoall_base_":
            outgoing = one_each(_rows(second, given["input_split_sizes"], size))
            incoming = one_each(_rows(first, given["output_split_sizes"], size))
        case "gather_":
            outgoing = only_peer(inputs)
            incoming = one_each(outputs) if is_root else nothing
            unpacked = []
        case "scatter_":
            outgoing = one_each(inputs) if is_root else nothing
            incoming = only_peer(outputs)
            unpacked = []
        case _:  # a barrier's tensor only names a device
            outputs = unpacked = []
    call.outgoing = outgoing
    call.incoming = incoming
    call.inputs = inputs
    call.outputs = outputs
    call.unpacked = unpacked


def _even_pieces(tensors: list[Tensor], size: int) -> Pieces:
    """Views, so that what lands in a piece lands in its tensor."""
    for tensor in tensors:
        if tensor.numel() % size:
            raise ValueError(f"{size} ranks cannot share {tensor.numel()} entries equally")
    flat = [each.data.view(-1) if each.is_contiguous() else each.data for each in tensors]
    cut = [tensor.tensor_split(size) for tensor in flat]
    return [[pieces[rank] for pieces in cut] for rank in range(size)]


def _rows(tensor: Tensor, counts: list[int], size: int) -> Sequence[Tensor]:
    if not counts and len(tensor) % size:
        raise ValueError(f"{size} ranks cannot share {len(tensor)} rows equally")
    return tensor.data.split(counts) if counts else tensor.data.tensor_split(size)


def source_of(work: Any) -> int:
    """The sender of a finished receive, by its rank in the group."""
    return work._source_rank()


def after_backward(callback: Callable[[], None]) -> None:
    """Inside a backward pass, calls it once the last gradient is done. Elsewhere, never."""
    if torch._C._current_graph_task_id() == -1:
        return
    if torch._C._current_autograd_node() is None:  # that moment has come
        callback()
    else:
        torch.autograd.Variable._execution_engine.queue_callback(callback)


def is_between_gradients() -> bool:
    """Whether autograd is storing a gradient or has finished, which is when DDP's reducer runs."""
    node = torch._C._current_autograd_node()
    return node is None or node.name().endswith("AccumulateGrad")


def drive_futures(advance: Callable[[Any, bool], bool]) -> None:
    """While a future is not done, `advance(future, may_block)` runs until it returns False."""
    future_class: Any = torch._C.Future  # `then` and `collect_all` return no subclass
    real_done = future_class.done
    real_wait = future_class.wait

    def done(future: Any) -> bool:
        while not real_done(future) and advance(future, False):
            pass
        return real_done(future)

    def wait(future: Any) -> Any:
        while not real_done(future) and advance(future, True):
            pass
        return real_wait(future)

    future_class.done = done
    future_class.wait = wait
