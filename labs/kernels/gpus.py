"""What a launcher needs to know about a device."""

from functools import cache
from typing import NamedTuple

import torch


class Gpu(NamedTuple):
    capability: int  # 90 for sm_90
    sms: int  # multiprocessors


@cache
def gpu_at(index: int) -> Gpu:
    gpu = torch.cuda.get_device_properties(index)
    capability = 10 * gpu.major + gpu.minor
    if torch.version.hip or capability < 75:
        raise ValueError(f"the kernels need an NVIDIA GPU of sm_75 (a T4) or newer, not {gpu.name}")
    return Gpu(capability, gpu.multi_processor_count)
