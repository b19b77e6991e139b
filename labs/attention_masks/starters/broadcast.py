import triton
import triton.language as tl
from torch import Tensor


@triton.jit
def kernel(
    scores_ptr, mask_ptr, out_ptr, heads, queries, keys,
    by_batch, by_head, by_query, by_key, BLOCK: tl.constexpr,
):
    query, head, batch = tl.program_id(0), tl.program_id(1), tl.program_id(2)
    key = tl.arange(0, BLOCK)
    offsets = ((batch * heads + head) * queries + query) * keys + key
    mask_offsets = offsets  # TODO: follow the mask's own strides.
    scores = tl.load(scores_ptr + offsets, key < keys)
    seen = tl.load(mask_ptr + mask_offsets, key < keys)
    tl.store(out_ptr + offsets, tl.where(seen, scores, float("-inf")), key < keys)


def hide(scores: Tensor, mask: Tensor, out: Tensor) -> None:
    """`scores` and `out` are [batch, heads, queries, keys], and `mask` broadcasts to that."""
    batch, heads, queries, keys = scores.shape
    mask = mask.expand(scores.shape).contiguous()  # TODO: this writes out every repeat.
    block = triton.next_power_of_2(keys)
    kernel[(queries, heads, batch)](scores, mask, out, heads, queries, keys, *mask.stride(), block)
