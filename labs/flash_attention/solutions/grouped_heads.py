import triton
import triton.language as tl
from torch import Tensor


@triton.jit
def kernel(
    q_ptr, k_ptr, v_ptr, out_ptr, queries, keys, heads, kv_heads, scale,
    DIM: tl.constexpr, BLOCK_Q: tl.constexpr, BLOCK_K: tl.constexpr,
):
    batch, head = tl.program_id(2), tl.program_id(1)
    kv_head = head // (heads // kv_heads)
    rows = tl.program_id(0) * BLOCK_Q + tl.arange(0, BLOCK_Q)[:, None]
    dims = tl.arange(0, DIM)[None, :]
    q_offsets = ((batch * queries + rows) * heads + head) * DIM + dims
    q = tl.load(q_ptr + q_offsets, rows < queries, other=0.0)
    peak = tl.full((BLOCK_Q,), float("-inf"), tl.float32)
    total = tl.zeros((BLOCK_Q,), tl.float32)
    sums = tl.zeros((BLOCK_Q, DIM), tl.float32)
    for start in range(0, keys, BLOCK_K):
        cols = start + tl.arange(0, BLOCK_K)
        kv_offsets = ((batch * keys + cols[:, None]) * kv_heads + kv_head) * DIM + dims
        k = tl.load(k_ptr + kv_offsets, cols[:, None] < keys, other=0.0)
        v = tl.load(v_ptr + kv_offsets, cols[:, None] < keys, other=0.0)
        scores = tl.dot(q, k.T) * scale
        scores = tl.where(cols[None, :] < keys, scores, float("-inf"))
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        shrink = tl.exp(peak - new_peak)
        weights = tl.exp(scores - new_peak[:, None])
        total = total * shrink + tl.sum(weights, 1)
        sums = sums * shrink[:, None] + tl.dot(weights.to(tl.float16), v)
        peak = new_peak
    out = sums / total[:, None]
    tl.store(out_ptr + q_offsets, out.to(tl.float16), rows < queries)


def attention(q: Tensor, k: Tensor, v: Tensor, out: Tensor, tile: dict) -> None:
    """q and out are [batch, queries, heads, dim], and k and v are [batch, keys, kv_heads, dim]."""
    (batch, queries, heads, dim), (_, keys, kv_heads, _) = q.shape, k.shape
    grid = (triton.cdiv(queries, tile["BLOCK_Q"]), heads, batch)
    kernel[grid](q, k, v, out, queries, keys, heads, kv_heads, dim**-0.5, dim, **tile)
