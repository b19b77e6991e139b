"""The launcher of tuned.cu: which sizes it is compiled with, and its gradient."""

from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any

import torch

from labs.tiling.launches import Launch, cdiv
from labs.tiling.tensors import CudaKernel, multiply

SOURCE = Path(__file__).with_suffix(".cu")


@dataclass(frozen=True)
class Sizes:
    """Each is the macro of that name."""

    rows: int
    cols: int
    step: int
    own_rows: int
    own_cols: int
    blocks_per_sm: int

    @property
    def macros(self) -> tuple[str, ...]:
        return tuple(f"{name.upper()}={value}" for name, value in asdict(self).items())

    @property
    def launch(self) -> Launch:
        threads = self.rows // self.own_rows * self.cols // self.own_cols
        return Launch((threads,), self.rows, self.cols, self.step)


# What an entry of c costs in each, from tools/tune_cuda_matmul.py on Hopper. Small tiles load more.
CHOICES = {
    Sizes(256, 128, 8, 8, 16, 1): 1.0,
    Sizes(128, 128, 8, 8, 8, 2): 1.06,
    Sizes(64, 64, 8, 4, 8, 4): 1.22,
}


def choose(m: int, n: int, sms: int) -> Sizes:
    """Whichever gives the busiest SM the least to do."""

    def busiest(sizes: Sizes) -> float:
        return cdiv(sizes.launch.blocks(m, n), sms) * sizes.rows * sizes.cols * CHOICES[sizes]

    return min(CHOICES, key=busiest)


@cache
def _kernel(sizes: Sizes) -> CudaKernel:
    return CudaKernel(SOURCE, "matmul", "c", sizes.macros)


def multiply_with(sizes: Sizes, a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    return multiply(_kernel(sizes), sizes.launch, a, b, pad_to=4)


class Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        ctx.save_for_backward(a, b)
        sms = torch.cuda.get_device_properties(a.device).multi_processor_count if a.is_cuda else 1
        return multiply_with(choose(a.shape[0], b.shape[1], sms), a, b)

    @staticmethod
    def backward(ctx: Any, grad: torch.Tensor) -> tuple[torch.Tensor | None, torch.Tensor | None]:
        (a, b), (needs_a, needs_b) = ctx.saved_tensors, ctx.needs_input_grad
        return (
            Product.apply(grad, b.T) if needs_a else None,
            Product.apply(a.T, grad) if needs_b else None,
        )
