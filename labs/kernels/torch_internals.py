"""What the kernels ask of PyTorch's private API, because the public way is slow or missing."""

import torch
from torch import Tensor
from torch.autograd import forward_ad

_PLAIN = (Tensor, torch.nn.Parameter)


def current_device() -> int:
    return torch._C._cuda_getDevice()


def current_stream(device: int) -> int:
    """`torch.cuda.current_stream(device).cuda_stream`, without making a `Stream`."""
    return torch._C._cuda_getCurrentRawStream(device)


# `torch.empty_strided(shape, strides, dtype)` on the current GPU, as Inductor's code calls it.
empty_on_gpu = torch._C._dynamo.guards._empty_strided_cuda  # type: ignore[attr-defined]


def is_in_forward_mode() -> bool:
    """Outside it, no tensor has a tangent."""
    return forward_ad._current_level >= 0


def needs_operator(*tensors: Tensor | None) -> bool:
    """Whether something is tracing or intercepting torch's operations.

    It cannot see a kernel that is launched directly, so the call must go through a registered
    operator. An ordinary call does not, since that takes longer than the launch.
    """
    if torch.compiler.is_compiling():
        return True
    for tensor in tensors:
        # A kernel sees only memory, and torch can hold a negation as a flag on a view.
        if tensor is not None and (type(tensor) not in _PLAIN or tensor.is_neg()):
            return True
    return (
        torch._C._len_torch_dispatch_stack() > 0
        or torch._C._are_functorch_transforms_active()
        or torch._C._is_tracing()
    )
