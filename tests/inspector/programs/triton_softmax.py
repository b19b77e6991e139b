"""A persistent softmax, which sizes its grid from the compiled kernel's registers."""

import torch
import triton
import triton.language as tl
from triton.runtime import driver


@triton.jit
def softmax_kernel(out_ptr, x_ptr, stride, rows, columns, BLOCK: tl.constexpr):
    for row in tl.range(tl.program_id(0), rows, tl.num_programs(0), num_stages=2):
        at = tl.arange(0, BLOCK)
        x = tl.load(x_ptr + row * stride + at, at < columns, other=-float("inf"))
        terms = tl.exp(x - tl.max(x, axis=0))
        tl.store(out_ptr + row * stride + at, terms / tl.sum(terms, axis=0), at < columns)


x = torch.randn(1500, 700, device="cuda")
out = torch.empty_like(x)
block = triton.next_power_of_2(x.shape[1])
gpu = driver.active.utils.get_device_properties(0)
kernel = softmax_kernel.warmup(out, x, x.stride(0), *x.shape, BLOCK=block, num_warps=8, grid=(1,))
kernel._init_handles()
resident = gpu["max_num_regs"] // (kernel.n_regs * gpu["warpSize"] * 8)
programs = min(gpu["multiprocessor_count"] * resident, len(x))
kernel[programs, 1, 1](out, x, x.stride(0), *x.shape, block)
torch.testing.assert_close(out, x.softmax(1))
print("right")
