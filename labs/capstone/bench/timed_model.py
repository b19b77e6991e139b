"""What both benchmarks start from: SmolLM2 with random weights, on the device at hand."""

from typing import Any

import torch
from transformers import LlamaConfig, LlamaForCausalLM

from labs.capstone.sizes import SMOL


def device_and_dtype() -> tuple[str, torch.dtype]:
    if not torch.cuda.is_available():
        return "cpu", torch.float32
    return "cuda", torch.bfloat16 if torch.cuda.get_device_capability()[0] >= 8 else torch.float16


def random_smol() -> Any:
    """The same weights every time. A kernel's time does not depend on their values."""
    device, dtype = device_and_dtype()
    torch.manual_seed(0)
    with torch.device(device):
        model: Any = LlamaForCausalLM(LlamaConfig(**SMOL))
    return model.to(dtype)
