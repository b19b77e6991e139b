"""Several products in one launch, which finds its matrices through a table of addresses."""

import torch
import triton
import triton.language as tl


@triton.jit
def grouped_kernel(addresses, sizes, BLOCK: tl.constexpr):
    group = tl.program_id(0)
    size = tl.load(sizes + group)
    a = tl.load(addresses + 3 * group).to(tl.pointer_type(tl.float16))
    b = tl.load(addresses + 3 * group + 1).to(tl.pointer_type(tl.float16))
    c = tl.load(addresses + 3 * group + 2).to(tl.pointer_type(tl.float16))
    at = tl.arange(0, BLOCK)
    for top in range(0, size, BLOCK):
        for left in range(0, size, BLOCK):
            acc = tl.zeros((BLOCK, BLOCK), tl.float32)
            for start in range(0, size, BLOCK):
                x = tl.load(a + (top + at[:, None]) * size + start + at[None, :])
                y = tl.load(b + (start + at[:, None]) * size + left + at[None, :])
                acc += tl.dot(x, y)
            tl.store(c + (top + at[:, None]) * size + left + at[None, :], acc.to(tl.float16))


sizes = [32, 128, 64]
groups = [[torch.rand(n, n, device="cuda").half() for _ in "abc"] for n in sizes]
addresses = torch.tensor([x.data_ptr() for group in groups for x in group], device="cuda")
grouped_kernel[(3,)](addresses, torch.tensor(sizes, dtype=torch.int32, device="cuda"), BLOCK=32)
for a, b, c in groups:
    torch.testing.assert_close(c, a @ b)
print("right")
