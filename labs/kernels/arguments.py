"""What every kernel asks of its tensors."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from labs.kernels.torch_internals import is_in_forward_mode

_DTYPES = (torch.bfloat16, torch.float16, torch.float32)


def check_floats(function: str, tensors: Mapping[str, Tensor]) -> None:
    """They must be dense, of a type that the kernels take, and on one device."""
    device = None
    for name, tensor in tensors.items():
        if not isinstance(tensor, Tensor):
            raise TypeError(f"{name} must be a torch.Tensor, not {type(tensor).__name__}")
        if tensor.layout != torch.strided or tensor.is_nested:
            raise TypeError(f"{name} must be a dense tensor, not a sparse or nested one")
        if tensor.dtype not in _DTYPES:
            raise TypeError(f"{name} must be bfloat16, float16 or float32, not {tensor.dtype}")
        if device is None:
            device = tensor.device
        elif tensor.device != device:
            raise ValueError(
                f"devices must match, but {next(iter(tensors))} is on {device} "
                f"and {name} is on {tensor.device}"
            )
    check_device(tensor)
    if is_in_forward_mode() and any(map(_has_tangent, tensors.values())):
        raise NotImplementedError(f"{function} has no forward-mode derivative; use backward()")


def _has_tangent(tensor: Tensor) -> bool:
    """A kernel would drop it silently."""
    return forward_ad.unpack_dual(tensor).tangent is not None


def check_device(tensor: Tensor) -> None:
    if not (tensor.is_cuda or tensor.is_cpu):
        raise ValueError(f"tensors must be on an NVIDIA GPU or the CPU, not on {tensor.device}")


def autocast(*tensors: Any) -> tuple[Any, ...]:
    """As `torch.autocast` hands them to a matmul. Any but the first may be None."""
    device_type = "cuda" if tensors[0].is_cuda else "cpu"
    if not torch.is_autocast_enabled(device_type):
        return tensors
    dtype = torch.get_autocast_dtype(device_type)
    return tuple(None if tensor is None else tensor.to(dtype) for tensor in tensors)
