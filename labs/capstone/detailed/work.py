"""What one layer does with one microbatch on one GPU, kernel by kernel and message by message."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from labs.capstone import links, planning
from labs.capstone.detailed import plans
from labs.capstone.detailed.plans import ELEMENTWISE, GRADIENT_BYTES, LAYER, MLP, DetailedPlan
from labs.capstone.jobs import VALUE_BYTES, Job
from labs.memory import parameters
from labs.memory.architecture import Architecture

# Attention's speed over a matmul's 700 TFLOP/s, from the context parallelism chapter's record of
# one device. The backward pass is counted as twice the forward pass's FLOPs.
ATTENTION_FORWARD = 617 / 700
ATTENTION_BACKWARD = 386 / 700


class Passes(NamedTuple):
    forward: int
    backward: int


FUSED = {  # as the fusion chapter counts them
    "norms": Passes(4, 4),
    "SwiGLU": Passes(3, 6),
    "RoPE": Passes(2, 2),
    "loss": Passes(3, 0),
}
HEAD_NORMS = Passes(2, 3)  # a norm with no residual to add
SORT_AND_UNSORT = Passes(4, 4)  # each reads the rows and writes them


class Work(NamedTuple):
    part: str  # of the step's time
    forward: float
    backward: float
    recomputed_from: int = LAYER  # the least checkpointing that does the forward pass again


def layer_seconds(job: Job, plan: DetailedPlan, layer: int) -> dict[str, float]:
    """Both ways, by what they go on."""
    part = parameters.tensor_slice(job.model, plan.tensor)
    mlp = _experts(job, plan) if part.experts else _dense_mlp(job, plan, part)
    seconds: dict[str, float] = {}
    for work in (*_attention(job, plan, part, layer), *mlp):
        forwards = 2 if plan.recomputed >= work.recomputed_from else 1
        seconds[work.part] = seconds.get(work.part, 0) + forwards * work.forward + work.backward
    # Launching and running overlap, so a layer takes the longer of the two.
    launching = job.host_ms / 1000 * plan.passes / 3
    return seconds | {"waiting for the host": max(launching - sum(seconds.values()), 0)}


def head_seconds(job: Job, plan: DetailedPlan) -> dict[str, float]:
    """The LM head and the loss."""
    part = parameters.tensor_slice(job.model, plan.tensor)
    tokens = plans.tokens(job, plan)
    head = _matmul(job, tokens, part.width, part.vocabulary)
    loss = _passes(job, FUSED["loss"], tokens * part.vocabulary)
    return {work.part: work.forward + work.backward for work in (head, loss)}


def _attention(job: Job, plan: DetailedPlan, part: Architecture, layer: int) -> Iterator[Work]:
    """With both of the layer's norms."""
    tokens = plans.tokens(job, plan)
    queries = part.heads * part.head_size
    keys = part.kv_heads * part.head_size
    yield _passes(job, FUSED["norms"], 2 * tokens * part.width / plan.token_ranks, ELEMENTWISE)
    yield _matmul(job, tokens, part.width, queries + 2 * keys)
    if part.head_norms:
        yield _passes(job, HEAD_NORMS, tokens * (queries + keys))
    if not part.positions:
        yield _passes(job, FUSED["RoPE"], tokens * (queries + keys))

    at_peak = 4 * tokens * queries * planning.keys_seen(job, layer) / job.peak
    attention = Work("compute", at_peak / ATTENTION_FORWARD, 2 * at_peak / ATTENTION_BACKWARD)
    yield attention
    block = 2 * tokens * keys * VALUE_BYTES

    def exposed(size: float, seconds: float) -> float:
        send = links.pass_along(job, size, plan.context, stride=plan.tensor)
        return (plan.context - 1) * max(send - seconds / plan.context, 0)

    forward = exposed(block, attention.forward)
    yield Work("context ring", forward, exposed(2 * block, attention.backward))
    yield _matmul(job, tokens, queries, part.width)
    yield _all_reduce(job, plan, LAYER)


def _dense_mlp(job: Job, plan: DetailedPlan, part: Architecture) -> Iterator[Work]:
    yield from _mlp(job, part, plans.tokens(job, plan), matrices=1)
    yield _all_reduce(job, plan, MLP)


def _experts(job: Job, plan: DetailedPlan) -> Iterator[Work]:
    model = job.model
    tokens = plans.tokens(job, plan) / plan.tensor
    rows = tokens * model.active_experts
    yield _matmul(job, tokens, model.width, model.experts, recomputed_from=MLP)
    # A plain all-to-all is sorted for, and what arrives must then be regrouped.
    sorts = 2 if plan.expert > 1 and not plan.deduplicate else 1
    yield _passes(job, SORT_AND_UNSORT, sorts * rows * model.width, MLP)
    yield from _mlp(job, model, rows, matrices=model.experts // plan.expert)
    out_and_back = 2 * _dispatch(job, plan, tokens * model.width * VALUE_BYTES)
    yield Work("expert all-to-alls", out_and_back, out_and_back, MLP)


def _dispatch(job: Job, plan: DetailedPlan, size: float) -> float:
    """The seconds to send `size` bytes of tokens to experts that they choose at random."""
    if plan.expert == 1 or not plan.deduplicate:
        return links.all_to_all(job, size * job.model.active_experts, plan.expert)
    near = links.in_a_machine(job, plan.expert)
    machines = plan.expert // near
    between = (machines - 1) * chance_of_visit(job.model, machines) / job.between_gbs
    # The GPU at which a token enters a machine passes it on to the others there that need it.
    inside = machines * (near - 1) * chance_of_visit(job.model, plan.expert) / job.inside_gbs
    return links.LATENCY_US / 1e6 + size * max(inside, between) / 1e9


def chance_of_visit(model: Architecture, groups: int) -> float:
    """That a token chooses any expert of one of so many equal groups."""
    elsewhere = math.comb(model.experts - model.experts // groups, model.active_experts)
    return 1 - elsewhere / math.comb(model.experts, model.active_experts)


def _mlp(job: Job, model: Architecture, rows: float, matrices: int) -> Iterator[Work]:
    inward = (2 if model.gated else 1) * model.mlp_width
    activation = FUSED["SwiGLU"] if model.gated else Passes(2, 3)
    yield _matmul(job, rows, model.width, inward, matrices, MLP)
    yield _passes(job, activation, rows * model.mlp_width, ELEMENTWISE)
    yield _matmul(job, rows, model.mlp_width, model.width, matrices, MLP)


def _matmul(
    job: Job,
    rows: float,
    inputs: int,
    outputs: int,
    matrices: int = 1,
    recomputed_from: int = LAYER,
) -> Work:
    """Three rooflines. The one for the weights' gradient reads the sum so far, and writes it."""

    def roofline(bytes_for_a_weight: int) -> float:
        moved = rows * (inputs + outputs) * VALUE_BYTES
        moved += matrices * inputs * outputs * bytes_for_a_weight
        return max(2 * rows * inputs * outputs / job.peak, moved / (job.memory_gbs * 1e9))

    forward = roofline(VALUE_BYTES)
    return Work("compute", forward, forward + roofline(2 * GRADIENT_BYTES), recomputed_from)


def _passes(job: Job, passes: Passes, values: float, recomputed_from: int = LAYER) -> Work:
    one = values * VALUE_BYTES / (job.memory_gbs * 1e9)
    return Work(
        "memory-bound kernels", passes.forward * one, passes.backward * one, recomputed_from
    )


def _all_reduce(job: Job, plan: DetailedPlan, recomputed_from: int) -> Work:
    size = plans.tokens(job, plan) * job.model.width * VALUE_BYTES
    seconds = links.all_reduce(job, size, plan.tensor, stride=1)
    return Work("tensor all-reduces", seconds, seconds, recomputed_from)
