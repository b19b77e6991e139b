import torch
import triton
import triton.language as tl

CONFIGS = [
    triton.Config({"BM": bm, "BN": bn, "BK": 32, "GROUP": 8}, num_stages=3, num_warps=4)
    for bm, bn in ((64, 64), (128, 64), (32, 128))
]


@triton.autotune(CONFIGS, key=["M", "N", "K"])
@triton.heuristics({"EVEN_K": lambda args: args["K"] % args["BK"] == 0})
@triton.jit
def matmul_kernel(
    a, b, c, M, N, K,
    BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, GROUP: tl.constexpr, EVEN_K: tl.constexpr,
):  # fmt: skip
    across = tl.cdiv(N, BN)
    pid = tl.program_id(0)
    i, j = tl.swizzle2d(pid // across, pid % across, tl.cdiv(M, BM), across, GROUP)
    rows = i * BM + tl.arange(0, BM)[:, None]
    cols = j * BN + tl.arange(0, BN)[None, :]
    tl.static_assert(EVEN_K)
    acc = tl.zeros((BM, BN), tl.float32)
    for start in range(0, K, BK):
        depth = start + tl.arange(0, BK)
        left = tl.load(a + rows % M * K + depth[None, :])
        right = tl.load(b + depth[:, None] * N + cols % N)
        acc = tl.dot(left, right, acc)
    tl.store(c + rows * N + cols, acc.to(c.dtype.element_ty), (rows < M) & (cols < N))


a = torch.randn(256, 256, device="cuda", dtype=torch.bfloat16)
b = torch.randn(256, 256, device="cuda", dtype=torch.bfloat16)
c = torch.empty_like(a)


def grid(meta):
    return (triton.cdiv(256, meta["BM"]) * triton.cdiv(256, meta["BN"]),)


matmul_kernel[grid](a, b, c, 256, 256, 256)
torch.testing.assert_close(c, a @ b, atol=0.1, rtol=0.02)
print("right")
