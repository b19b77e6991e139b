"""Both passes. The backward one adds into shared partial sums, under a lock."""

import torch
import triton
import triton.language as tl


@triton.jit
def forward_kernel(X, Y, W, Mean, Rstd, N, eps, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    at = tl.arange(0, BLOCK)
    x = tl.load(X + row * N + at, at < N, other=0.0).to(tl.float32)
    mean = tl.sum(x) / N
    centred = tl.where(at < N, x - mean, 0.0)
    rstd = 1 / tl.sqrt(tl.sum(centred * centred) / N + eps)
    tl.store(Mean + row, mean)
    tl.store(Rstd + row, rstd)
    tl.store(Y + row * N + at, centred * rstd * tl.load(W + at, at < N), at < N)


@triton.jit
def backward_kernel(DX, DY, DW, X, W, Mean, Rstd, Lock, N, GROUPS: tl.constexpr, B: tl.constexpr):
    row = tl.program_id(0)
    at = tl.arange(0, B)
    inside = at < N
    rstd = tl.load(Rstd + row)
    dy = tl.load(DY + row * N + at, inside, other=0.0)
    normed = tl.where(inside, (tl.load(X + row * N + at, inside) - tl.load(Mean + row)) * rstd, 0.0)
    weighted = tl.load(W + at, inside, other=0.0) * dy
    common = normed * tl.sum(normed * weighted) / N + tl.sum(weighted) / N
    tl.store(DX + row * N + at, (weighted - common) * rstd, inside)
    group = row % GROUPS
    while tl.atomic_cas(Lock + group, 0, 1) == 1:
        pass
    sums = DW + group * N + at
    tl.store(sums, tl.load(sums, inside) + dy * normed, inside)
    tl.debug_barrier()
    tl.atomic_xchg(Lock + group, 0)


class LayerNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, weight):
        y = torch.empty_like(x)
        mean, rstd = torch.empty(2, len(x), device=x.device)
        forward_kernel[(len(x),)](x, y, weight, mean, rstd, x.shape[1], 1e-5, BLOCK=256)
        ctx.save_for_backward(x, weight, mean, rstd)
        return y

    @staticmethod
    def backward(ctx, dy):
        x, weight, mean, rstd = ctx.saved_tensors
        dx = torch.empty_like(x)
        dw = torch.zeros(8, x.shape[1], device=x.device)
        locks = torch.zeros(8, dtype=torch.int32, device=x.device)
        backward_kernel[(len(x),)](dx, dy, dw, x, weight, mean, rstd, locks, x.shape[1], 8, 256)
        return dx, dw.sum(0)


x = torch.randn(100, 200, device="cuda", requires_grad=True)
weight = torch.rand(200, device="cuda", requires_grad=True)
dy = torch.randn_like(x)
ours = torch.autograd.grad(LayerNorm.apply(x, weight), (x, weight), dy)
theirs = torch.autograd.grad(torch.nn.functional.layer_norm(x, [200], weight), (x, weight), dy)
torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)
print("right")
