import torch
import triton
import triton.language as tl
from triton.language.extra import libdevice
from triton.tools.tensor_descriptor import TensorDescriptor


@triton.jit
def kernel(a, b, c, K, BLOCK: tl.constexpr):
    top = tl.program_id(0) * BLOCK
    left = tl.program_id(1) * BLOCK
    acc = tl.zeros((BLOCK, BLOCK), tl.float32)
    for start in range(0, K, BLOCK):
        acc = tl.dot(a.load([top, start]), b.load([left, start]).T, acc)
    c.store([top, left], libdevice.tanh(acc / 16).to(tl.float16))


assert torch.cuda.get_device_capability()[0] >= 9
a, b = torch.randn(2, 128, 192, device="cuda").to(torch.float8_e4m3fn)
c = torch.empty(128, 128, device="cuda", dtype=torch.float16)
kernel[2, 2](*(TensorDescriptor.from_tensor(x, [64, 64]) for x in (a, b, c)), 192, BLOCK=64)
torch.testing.assert_close(c, torch.tanh(a.float() @ b.float().T / 16).half(), atol=0.01, rtol=0)
print("right")
