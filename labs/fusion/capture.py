"""CUDA graphs on a CPU. A capture records operators with their tensors, and a replay runs them.

So whatever a real graph would freeze is frozen here: addresses, Python's numbers and its branches.
It watches the dispatcher, through a class that torch documents but keeps private.
"""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any
from unittest.mock import MagicMock, patch

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

from labs.kit.child.outcome import Stop
from labs.kit.child.torch_placement import GPU, HOST, Devices, TorchCall
from labs.kit.child.torch_trees import tensors_in, tree_map_only
from labs.kit.child.triton.operators import ALLOCATIONS, PRODUCTS, address_of

WAITS = ("_local_scalar_dense", "nonzero", "masked_select", "equal", "_unique2")
READS = ("tolist", "numpy", "__repr__", "__format__")
TAKE_HOST_TENSORS = ("copy_", "_foreach_copy_", "index", "index_put_")
NO_WAITING = (
    "makes the host wait for the GPU, which a capture does not allow: its kernels are only "
    "recorded, so there is no value to wait for."
)
NO_COPYING = (
    "This copies from the host's memory during the capture, which CUDA does not allow. Do it "
    "before each replay."
)
TWO_DEVICES = (
    "With a GPU, this would mix a tensor on the host with one on the device. Make yours with "
    "`device=weight.device`, or with `weight.new_zeros`."
)
NO_WARM_UP = (
    "This is the first matmul of the process, and cuBLAS cannot set itself up during a capture. "
    "Run the step once beforehand."
)


@dataclass
class Recorded:
    operator: Callable[..., Any]
    arguments: Any
    options: dict[str, Any]
    results: list[Tensor]


@dataclass
class Gpu:
    """What the imitation knows, and what it has counted."""

    devices: Devices
    captures: int = 0
    replays: int = 0
    launches: list[str] = field(default_factory=list)  # outside any graph
    recording: list[Recorded] | None = None
    overwritten: list[tuple[Tensor, Tensor]] = field(default_factory=list)  # and its old values
    is_warm: bool = False
    written: set[int] = field(default_factory=set)  # the addresses of tensors changed in place

    def is_on_host(self, tensor: Tensor) -> bool:
        return self.devices.of(tensor) == HOST

    def refuse_in_capture(self, message: str) -> None:
        if self.recording is not None:
            raise Stop(message)


class _Placement(TorchFunctionMode):
    """Refuses a copy to or from the host, which on a CPU may run no operator."""

    def __init__(self, gpu: Gpu) -> None:
        super().__init__()
        self._gpu = gpu

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        gpu = self._gpu
        devices = gpu.devices
        if getattr(func, "__self__", None) is Tensor.device:
            return devices.of(args[0])
        call = TorchCall(getattr(func, "__name__", ""), args, kwargs or {})
        if call.name in READS and devices.any_on_gpu(args[0]):
            gpu.refuse_in_capture(f"Reading a tensor in Python {NO_WAITING}")
        lands_in_pinned_memory = call.name == "to" and call.kwargs.get("non_blocking")
        if devices.copies_to_the_host(call) and not lands_in_pinned_memory:
            gpu.refuse_in_capture(f"Copying a tensor to the CPU {NO_WAITING}")
        if devices.copies_to_the_gpu(call):
            gpu.refuse_in_capture(NO_COPYING)
        # Under its second name, the CPU would get a copy of a tensor that is there already.
        args, kwargs = tree_map_only(torch.device, _real_device, (args, call.kwargs))
        return devices.placed(call, func(*args, **kwargs))


def _real_device(device: torch.device) -> torch.device:
    return HOST if device == GPU else device


class _Operators(TorchDispatchMode):
    def __init__(self, gpu: Gpu) -> None:
        super().__init__()
        self._gpu = gpu

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        gpu = self._gpu
        name = func.overloadpacket.__name__
        kwargs = kwargs or {}
        operands = tensors_in([args, kwargs])
        is_hosts_work = operands and all(map(gpu.is_on_host, operands))
        if is_hosts_work or func.is_view or name.startswith((*ALLOCATIONS, "lift_fresh")):
            return func(*args, **kwargs)
        # A tensor with no axes is passed as a number, so it may be anywhere.
        if name not in TAKE_HOST_TENSORS and any(x.ndim and gpu.is_on_host(x) for x in operands):
            raise Stop(TWO_DEVICES)
        if func._schema.is_mutable:
            gpu.written |= set(map(address_of, tensors_in([args[0], kwargs.get("out")])))
        if gpu.recording is None:
            gpu.is_warm = gpu.is_warm or bool(PRODUCTS.search(name))
            gpu.launches.append(name)
            return func(*args, **kwargs)

        self._require_capturable(name, operands)
        if func._schema.is_mutable:
            gpu.overwritten += [(x.detach(), x.clone()) for x in operands]
        arguments, options = tree_map_only(Tensor, self._frozen, (args, kwargs))
        result = func(*args, **kwargs)
        results = [x.detach() for x in tensors_in(result)]
        gpu.recording.append(Recorded(func, arguments, options, results))
        return result

    def _frozen(self, tensor: Tensor) -> Tensor:
        """A number on the host travels with the launch, so the graph keeps its present value."""
        return tensor.clone() if self._gpu.is_on_host(tensor) else tensor.detach()

    def _require_capturable(self, name: str, operands: list[Tensor]) -> None:
        by_mask = name == "index" and any(x.dtype == torch.bool for x in operands[1:])
        if name == "_local_scalar_dense":
            raise Stop(
                f"Turning a tensor into a Python number {NO_WAITING} `.item()`, `float()` and `if` "
                "all do that, and so does passing a tensor for a number such as `alpha`."
            )
        if name in WAITS or by_mask:
            raise Stop(f"PyTorch's `{name}` {NO_WAITING}")
        if name == "copy_" and self._gpu.is_on_host(operands[1]):
            raise Stop(NO_COPYING)
        if PRODUCTS.search(name) and not self._gpu.is_warm:
            raise Stop(NO_WARM_UP)


class _Graph:
    """Stands in for `torch.cuda.CUDAGraph`."""

    def __init__(self, gpu: Gpu) -> None:
        self._gpu = gpu
        self._recorded: list[Recorded] | None = None

    def capture_begin(self, *args: Any, **kwargs: Any) -> None:
        self._gpu.captures += 1
        self._gpu.recording = self._recorded = []

    def capture_end(self) -> None:
        """Nothing would really have run, so undo what did."""
        self._gpu.recording = None
        with _disable_current_modes(), torch.no_grad():
            for each in self._recorded or []:
                known = set(map(address_of, tensors_in([each.arguments, each.options])))
                for result in each.results:
                    if address_of(result) not in known and result.is_floating_point():
                        self._gpu.overwritten.insert(0, (result, torch.tensor(torch.nan)))
            while self._gpu.overwritten:
                tensor, before = self._gpu.overwritten.pop()
                tensor.data.copy_(before)

    def replay(self) -> None:
        if self._recorded is None:
            raise Stop("This graph is replayed before anything has been captured in it.")
        self._gpu.replays += 1
        with _disable_current_modes(), torch.no_grad():
            for each in self._recorded:
                fresh = tensors_in(each.operator(*each.arguments, **each.options))
                for kept, values in zip(each.results, fresh, strict=True):
                    kept.data.copy_(values)


@contextlib.contextmanager
def _capturing(graph: _Graph, *args: Any, **kwargs: Any) -> Iterator[None]:
    graph.capture_begin()
    yield
    graph.capture_end()


@contextlib.contextmanager
def imitating(gpu: Gpu) -> Iterator[None]:
    """Inside this block, `torch.cuda` has graphs. There is only one stream, whatever is asked."""

    def synchronize(device: Any = None) -> None:
        gpu.refuse_in_capture(f"`synchronize` {NO_WAITING}")

    stand_ins: dict[str, Any] = {
        "CUDAGraph": lambda: _Graph(gpu),
        "graph": _capturing,
        "graph_pool_handle": MagicMock(),
        "synchronize": synchronize,
        "stream": lambda stream: contextlib.nullcontext(),
        "Stream": MagicMock(),
        "current_stream": MagicMock(),
    }
    with patch.multiple(torch.cuda, **stand_ins), _Placement(gpu), _Operators(gpu):
        yield
