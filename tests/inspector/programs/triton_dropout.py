import torch
import triton
import triton.language as tl


@triton.jit
def dropout_kernel(x_ptr, out_ptr, n, p, seed, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(x_ptr + at, at < n)
    tl.store(out_ptr + at, tl.where(tl.rand(seed, at) > p, x / (1 - p), 0.0), at < n)


def dropout(x, p, seed):
    out = torch.empty_like(x)
    dropout_kernel[(triton.cdiv(len(x), 1024),)](x, out, len(x), p, seed, BLOCK=1024)
    return out


x = torch.ones(20_000).cuda()
first, again, other = (dropout(x, 0.25, seed) for seed in (3, 3, 4))
assert torch.equal(first, again) and not torch.equal(first, other)
assert abs((first == 0).float().mean().item() - 0.25) < 0.02
print("right")
