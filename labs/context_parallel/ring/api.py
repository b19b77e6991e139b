"""`ring_attention` itself: what it accepts, how it says no, and what autograd sees."""

from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch.autograd.function import once_differentiable

from labs.context_parallel import orders
from labs.context_parallel.ring import passes
from labs.context_parallel.ring.documents import numbered
from labs.context_parallel.ring.links import Link
from labs.kernels.arguments import autocast
from labs.kernels.flash.api import _check_match, _check_tensors, _checked_scale
from labs.kernels.flash.masks import _check_integers

DTYPES = (torch.bfloat16, torch.float16, torch.float32)
LEAST_SCALE = 1e-30  # fp32 may round less to 0, and a hidden score would be −∞ × 0


def ring_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    causal: bool = False,
    *,
    order: str = "plain",
    documents: Tensor | None = None,
    scale: float | None = None,
    group: dist.ProcessGroup | None = None,
    length: int | None = None,
) -> Tensor:
    """This rank's rows of attention over a sequence that the ranks of `group` share.

    Every rank calls it with its own tokens, as `shard` deals them in this `order`. `q` is
    [batch, tokens, heads, dim], and so is the result. `k` and `v` are [batch, tokens, kv_heads,
    dim]. `documents` has an id for every position of the whole sequence, and a token sees only its
    own run of equal ids. The ranks first compare their shapes, which makes the host wait for the
    GPU. Give the whole sequence's `length` to do without that.
    """
    if torch.compiler.is_compiling():  # as a decorator, `disable` would load the compiler for all
        untraced = torch.compiler.disable(ring_attention)
        return untraced(
            q,
            k,
            v,
            causal,
            order=order,
            documents=documents,
            scale=scale,
            group=group,
            length=length,
        )
    _check_tensors(q, k, v)
    q, k, v = autocast(q, k, v)
    _check_match(q, k, v)
    _check_call(q, k, causal, order, group)
    scale = _checked_scale(scale, q.shape[3])
    if scale < LEAST_SCALE:
        raise ValueError(f"scale must be at least {LEAST_SCALE}, not {scale}")

    rank = dist.get_rank(group)
    if length is None:
        layout = orders.holding(order, _agreed_lengths(k, causal, order, group))
    else:
        layout = orders.deal(order, length, dist.get_world_size(group))
    if layout.tokens(rank) != q.shape[1]:
        raise ValueError(
            f"rank {rank} has {q.shape[1]} tokens, but of {length} the {order} order gives it "
            f"{layout.tokens(rank)}: `length` is that of the whole sequence"
        )
    if documents is not None:
        _check_documents(documents, q, sum(layout.lengths))
        documents = numbered(documents)
    link = Link(group, layout)
    plan = passes.Plan(layout, rank, causal, scale, link.pass_on, link.pass_on, documents)
    if q.is_cpu:  # the interpreter gets bf16 wrong and is slow at fp16, and widening is exact
        return RingAttention.apply(q.float(), k.float(), v.float(), plan).to(q.dtype)
    return RingAttention.apply(q, k, v, plan)


class RingAttention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, q: Tensor, k: Tensor, v: Tensor, plan: passes.Plan) -> Tensor:
        out, lse = passes.forward(q, k, v, plan)
        ctx.plan = plan
        ctx.save_for_backward(q, k, v, out, lse)  # nothing of another rank's
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        return *passes.backward(ctx.saved_tensors, d_out, ctx.plan), None


def _check_call(
    q: Tensor, k: Tensor, causal: bool, order: str, group: dist.ProcessGroup | None
) -> None:
    if q.shape[1] != k.shape[1]:
        raise ValueError(
            f"q has {q.shape[1]} tokens and k has {k.shape[1]}, but both must be this rank's shard"
        )
    if q.shape[0] == 0 or q.shape[2] == 0:
        raise ValueError(f"q is {list(q.shape)}, but it needs a sequence and a head")
    if not isinstance(causal, bool):
        raise TypeError(f"causal must be True or False, not {causal!r}")
    orders.require_order(order)
    if not isinstance(group, dist.ProcessGroup | int | None):  # `new_group` gives outsiders an int
        raise TypeError(
            f"group must be a process group, as from `dist.new_group`, not {type(group).__name__}"
        )
    if not dist.is_initialized():
        raise RuntimeError(
            "ring_attention needs a process group: call it inside `run_ranks`, or after "
            "`dist.init_process_group`. On one device, use `labs.kernels.attention`."
        )
    if dist.get_rank(group) < 0:
        raise ValueError(f"rank {dist.get_rank()} is not in this group")


def _agreed_lengths(
    k: Tensor, causal: bool, order: str, group: dist.ProcessGroup | None
) -> list[int]:
    """Each rank's tokens. NCCL would meet messages of two sizes with a hang, or with garbage."""
    batch, tokens, kv_heads, dim = k.shape
    settings = {
        "batch": batch,
        "kv_heads": kv_heads,
        "dim": dim,
        "dtype": DTYPES.index(k.dtype),
        "causal": causal,
        "order": orders.ORDERS.index(order),
    }
    ours = torch.tensor([tokens, *settings.values()], device=k.device)
    everyone = [torch.empty_like(ours) for _ in range(dist.get_world_size(group))]
    dist.all_gather(everyone, ours, group)
    lengths, *columns = torch.stack(everyone, 1).tolist()
    for name, column in zip(settings, columns, strict=True):
        if differing := [rank for rank, value in enumerate(column) if value != column[0]]:
            raise ValueError(f"ranks 0 and {differing[0]} differ in {name}, but all must agree")
    return lengths


def _check_documents(documents: Tensor, q: Tensor, length: int) -> None:
    _check_integers("documents", documents, "[batch, length] or [length]", (1, 2))
    if documents.shape not in ((length,), (1, length), (len(q), length)):
        raise ValueError(
            f"documents is {list(documents.shape)}, but must be [{len(q)}, {length}] or "
            f"[{length}]: the ids of the whole sequence, and not of this rank's shard"
        )
    if documents.device != q.device:
        raise ValueError(f"q is on {q.device}, but documents is on {documents.device}")
