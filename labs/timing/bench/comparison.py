"""The chapter's two contenders. Both compute y = 2x + 1."""

import torch


def two_kernels(x: torch.Tensor) -> torch.Tensor:
    return x * 2 + 1


def one_kernel(x: torch.Tensor) -> torch.Tensor:
    return torch.add(1, x, alpha=2)
