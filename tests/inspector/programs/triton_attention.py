"""Causal FlashAttention in base 2, with block pointers."""

import torch
import triton
import triton.language as tl


@triton.jit
def block_of(base, length, top, ROWS: tl.constexpr, DIM: tl.constexpr):
    return tl.make_block_ptr(base, (length, DIM), (DIM, 1), (top, 0), (ROWS, DIM), (1, 0))


@triton.jit
def attend(Q, K, V, Out, length, scale, DIM: tl.constexpr, BLOCK: tl.constexpr):
    head = tl.program_id(1).to(tl.int64) * length * DIM
    top = tl.program_id(0) * BLOCK
    q = tl.load(block_of(Q + head, length, top, BLOCK, DIM))
    keys = block_of(K + head, length, 0, BLOCK, DIM)
    values = block_of(V + head, length, 0, BLOCK, DIM)
    peak = tl.full([BLOCK], -float("inf"), tl.float32)
    total = tl.zeros([BLOCK], tl.float32)
    sums = tl.zeros([BLOCK, DIM], tl.float32)
    for start in range(0, top + BLOCK, BLOCK):
        scores = tl.dot(q, tl.trans(tl.load(keys))) * scale * 1.44269504
        sees = top + tl.arange(0, BLOCK)[:, None] >= start + tl.arange(0, BLOCK)[None, :]
        scores += tl.where(sees, 0, -1e6)
        higher = tl.maximum(peak, tl.max(scores, 1))
        weights = tl.math.exp2(scores - higher[:, None])
        shrink = tl.math.exp2(peak - higher)
        total = total * shrink + tl.sum(weights, 1)
        sums = tl.dot(weights.to(q.dtype), tl.load(values), sums * shrink[:, None])
        peak = higher
        keys = tl.advance(keys, (BLOCK, 0))
        values = tl.advance(values, (BLOCK, 0))
    tl.store(block_of(Out + head, length, top, BLOCK, DIM), (sums / total[:, None]).to(q.dtype))


q, k, v = torch.randn(3, 2, 4, 256, 64, device="cuda", dtype=torch.bfloat16)
out = torch.empty_like(q)
attend[256 // 64, 8](q, k, v, out, 256, 64**-0.5, DIM=64, BLOCK=64)
expected = torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)
torch.testing.assert_close(out, expected, atol=0.02, rtol=0.02)
print("right")
