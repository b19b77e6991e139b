"""Give a script the process groups that it asks NCCL for. gloo carries them."""

import functools
import inspect
import os
import traceback
from contextlib import ExitStack
from typing import Any

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

from labs.inspector.script.patching import replace
from labs.inspector.script.pytorch import internals, placement
from labs.kit.child import c10d, messages, stalls
from labs.kit.child.c10d import Call

LIBRARIES = {  # by the start of a module's name
    "torch.nn.parallel.distributed": "DDP",
    "torch.distributed.fsdp": "FSDP",
    "torch.distributed.pipelining": "pipelining",
    "torch.distributed.tensor": "DTensor",
}


class Journal(messages.Journal):
    """It also notes which of PyTorch's libraries made each call, and on which GPU."""

    def details(self, call: Call) -> dict[str, Any]:
        devices = map(placement.device_of, call.inputs + call.outputs)
        gpu = next((each.index for each in devices if each and placement.is_gpu(each)), None)
        return super().details(call) | {"library": _library(), "gpu": gpu}


def _library() -> str | None:
    for frame, _ in traceback.walk_stack(None):
        module = frame.f_globals.get("__name__", "")
        if module == "__main__":
            break
        for start, library in LIBRARIES.items():
            if module.startswith(start):
                return library
    is_the_reducer = internals.backward_pass() is not None and c10d.is_between_gradients()
    return "DDP" if is_the_reducer else None


def install(stack: ExitStack, store: dist.Store) -> None:
    real_init = dist.init_process_group
    real_new_group = dist.new_group

    def init_process_group(*args: Any, **kwargs: Any) -> None:
        torch.set_num_threads(1)
        rank = int(os.environ["RANK"])
        size = int(os.environ["WORLD_SIZE"])
        with placement.unwatched():
            real_init("gloo", store=store, timeout=stalls.NEVER, rank=rank, world_size=size)

    def new_group(*args: Any, **kwargs: Any) -> Any:
        given = inspect.signature(real_new_group).bind(*args, **kwargs).arguments
        for name in ("backend", "pg_options", "device_id"):
            given.pop(name, None)
        with placement.unwatched():
            return real_new_group(**given)

    for module in (dist, dist.distributed_c10d, dist.device_mesh):
        replace(stack, module, init_process_group=init_process_group, new_group=new_group)
    replace(stack, dist, is_nccl_available=lambda: True, barrier=_on_no_device(dist.barrier))
    _keep_ddp_off_the_driver(stack)


def _on_no_device(real_barrier: Any) -> Any:
    def barrier(group: Any = None, async_op: bool = False, *args: Any, **kwargs: Any) -> Any:
        with placement.unwatched():
            return real_barrier(group, async_op)

    return barrier


def _keep_ddp_off_the_driver(stack: ExitStack) -> None:
    """With `device_ids` it would open streams to move its inputs, so we move them."""
    real_init = DistributedDataParallel.__init__

    @functools.wraps(real_init)
    def init(
        self: Any, module: Any, device_ids: Any = None, output_device: Any = None, **options: Any
    ) -> None:
        real_init(self, module, **options)
        if device_ids:
            device = placement.resolve(device_ids[0])
            self.register_forward_pre_hook(
                lambda _, args: tuple(x.to(device) if torch.is_tensor(x) else x for x in args)
            )

    replace(stack, DistributedDataParallel, __init__=init)
