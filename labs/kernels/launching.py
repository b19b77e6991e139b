"""Work a call out once, and replay it for any tensors that are laid out alike.

`kernel[grid](...)` inspects every argument to find the compiled kernel, and then packs them all
for the driver. That takes longer than many kernels run. Yet from one call to the next, only the
tensors' addresses change. So `replay` runs a function once on stand-ins, notes what it allocates
and launches, and keeps the packed arguments. A later call allocates, writes the new addresses
among them, and calls the driver.
"""

import threading
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from labs.kernels.gpus import Gpu, gpu_at
from labs.kernels.torch_internals import current_device, current_stream, empty_on_gpu
from labs.kernels.triton_internals import IS_TESTED_TRITON, Launch, PackedLaunch, Place

_MAX_RECORDINGS = 1024
_ALIGNMENT = 32  # the most that a kernel, or the choice of one, asks of an address

Tensors = Sequence[Tensor | None]


class ThreadState(threading.local):
    has_context = False
    noted: list[Launch] | None = None  # while tracing


_this_thread = ThreadState()
_recordings: dict[Hashable, "Recording"] = {}


def launch(kernel: Any, programs: int, *arguments: Any, **options: Any) -> None:
    """`kernel[(programs,)](*arguments, **options)`, in a form that `replay` can note down."""
    asked = Launch(kernel, programs, arguments, options)
    if _this_thread.noted is None:
        asked.run()
    else:
        _this_thread.noted.append(asked)


def replay(function: Callable[..., Any], tensors: Tensors, *settings: Hashable) -> Sequence[Tensor]:
    """`function(gpu, *tensors, *settings)`, on the current stream of the first tensor's GPU.

    The function may read layouts, take views, call `new_empty` and `launch`, and return a
    sequence of tensors that it made. It must not compute with torch: that would not be replayed.
    """
    assert tensors[0] is not None
    device = tensors[0].get_device()
    if not _this_thread.has_context or device != current_device():
        with torch.cuda.device(device):
            torch.cuda.set_device(device)  # a new thread has no CUDA context until this
            _this_thread.has_context = True
            return replay(function, tensors, *settings)
    if not IS_TESTED_TRITON:
        return function(gpu_at(device), *tensors, *settings)

    layouts = [function, settings, device]
    addresses = []
    for tensor in tensors:
        if tensor is None:
            addresses.append(0)
            layouts.append(None)
        else:
            addresses.append(address := tensor.data_ptr())
            layouts += tensor.shape, tensor.stride(), tensor.dtype, address % _ALIGNMENT
    key = tuple(layouts)
    recording = _recordings.get(key)
    if recording is None:
        if len(_recordings) >= _MAX_RECORDINGS:
            _recordings.clear()
        recording = Recording(trace(function, gpu_at(device), tensors, *settings))
        _recordings[key] = recording
    return recording.run(addresses, current_stream(device))


class Trace(NamedTuple):
    inputs: Tensors
    launches: list[Launch]
    results: Sequence[Tensor]


def trace(function: Callable[..., Any], gpu: Gpu, tensors: Tensors, *settings: Hashable) -> Trace:
    """Run the function on tensors that have a layout and no memory, and launch nothing."""
    inputs = [None if tensor is None else _stand_in(tensor) for tensor in tensors]
    launches: list[Launch] = []
    _this_thread.noted = launches
    try:
        return Trace(inputs, launches, function(gpu, *inputs, *settings))
    finally:
        _this_thread.noted = None


def _stand_in(tensor: Tensor) -> Tensor:
    offset = tensor.data_ptr() % _ALIGNMENT // tensor.element_size()
    memory = torch.empty(2**50, dtype=tensor.dtype, device="meta")
    return memory.as_strided(tensor.shape, tensor.stride(), offset)


class Recording:
    """What one function allocates and launches, for one layout of its inputs."""

    def __init__(self, traced: Trace) -> None:
        self._lock = threading.Lock()  # every call writes into the same packed arguments
        self._buffers = [*traced.inputs, *traced.results]
        self._result_count = len(traced.results)
        packed = [PackedLaunch(each, self._place_of) for each in traced.launches]
        self._launches = [each for each in packed if each.programs > 0]
        made = filter(torch.is_tensor, self._buffers[len(traced.inputs) :])
        self._allocations = [(tuple(each.shape), each.stride(), each.dtype) for each in made]

    def _place_of(self, tensor: Tensor) -> Place:
        storage = tensor.untyped_storage()
        for index, buffer in enumerate(self._buffers):
            if buffer is not None and buffer.untyped_storage() is storage:
                return Place(index, tensor.data_ptr() - buffer.data_ptr())
        # It is neither an input nor a result, so it lies in a buffer that lasts for one call.
        size = storage.nbytes() // tensor.element_size()
        self._buffers.append(tensor.as_strided((size,), (1,), 0))
        return self._place_of(tensor)

    def run(self, addresses: list[int], stream: int) -> list[Tensor]:
        made = []
        for layout in self._allocations:
            made.append(tensor := empty_on_gpu(*layout))
            addresses.append(tensor.data_ptr())
        with self._lock:
            for packed in self._launches:
                packed.run(addresses, stream)
        return made[: self._result_count]
