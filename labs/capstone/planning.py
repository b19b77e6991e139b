"""What one training step costs on a cluster, by the cost models of the other chapters."""

from dataclasses import replace
from typing import NamedTuple

from labs.capstone import links, mixtures
from labs.capstone.jobs import VALUE_BYTES as VALUE_BYTES
from labs.capstone.jobs import Job as Job
from labs.capstone.jobs import Plan as Plan
from labs.capstone.links import LATENCY_US as LATENCY_US
from labs.capstone.links import ring_gbs as ring_gbs
from labs.kit.errors import UsageError, require_counts
from labs.memory import footprint, parameters
from labs.pipeline.costs import pipeline_cost


class Slot(NamedTuple):
    """The seconds of one microbatch on one stage, both ways."""

    compute: float
    all_reduces: float
    ring: float  # what attention does not hide of passing the keys and values round
    all_to_alls: float


def obstacle(job: Job, plan: Plan) -> str | None:
    """Why this plan cannot be set up at all, or None if it can. It may still not fit."""
    try:
        require_counts(data=plan.data, tensor=plan.tensor, pipeline=plan.pipeline)
        require_counts(context=plan.context, expert=plan.expert)
        parameters.on_rank(job.model, plan.tensor, plan.pipeline)
    except UsageError as error:
        return str(error)
    used = plan.gpus_in_a_stage * plan.pipeline
    if used != job.gpus:
        sizes = f"{plan.data} × {plan.tensor} × {plan.pipeline}"
        sizes += f" × {plan.context}" * (plan.context > 1)
        return f"{sizes} is {used:,} GPUs, and the cluster has {job.gpus:,}."
    if job.batch % plan.data:
        return f"{plan.data} data ranks cannot share {job.batch} sequences evenly."
    if plan.context > 1 and job.length % (2 * plan.context):
        return f"{plan.context} context ranks cannot take two even chunks of {job.length:,} tokens."
    tokens = job.length // plan.context
    if plan.sequence_parallel and tokens % plan.tensor:
        return f"{plan.tensor} tensor ranks cannot share {tokens:,} tokens evenly."
    return mixtures.obstacle(job, plan)


def memory_bytes(job: Job, plan: Plan) -> float:
    """On the fullest GPU, with ZeRO stage 1, and microbatches of one sequence under 1F1B."""
    _require_possible(job, plan)
    return max(_stage_bytes(job, plan, stage) for stage in range(plan.pipeline))


def _stage_bytes(job: Job, plan: Plan, stage: int) -> float:
    layout = footprint.Plan(
        length=job.length // plan.context,
        value_bytes=VALUE_BYTES,
        tensor=plan.tensor,
        pipeline=plan.pipeline,
        data=plan.data * plan.context,  # context ranks have the same weights, as data ranks do
        zero=1,
        recompute=plan.recompute,
        sequence_parallel=plan.sequence_parallel,
    )
    parts = footprint.training(job.model, layout, stage)
    if not job.model.experts:
        return sum(parts.values())
    shared, in_experts = weights_held(job, plan, stage)
    parts |= footprint.training_state(shared, layout)
    experts = footprint.training_state(in_experts, replace(layout, data=mixtures.copies(plan)))
    layers = parameters.layers_in_stage(job.model, plan.pipeline, stage)
    kept = 1 if plan.recompute else layers * (plan.pipeline - stage)
    routed = 2 * kept * mixtures.routed_bytes(job, plan)  # the experts' inputs, and their outputs
    return sum(parts.values()) + sum(experts.values()) + routed


def weights_held(job: Job, plan: Plan, stage: int) -> tuple[int, int]:
    """On one GPU: those that every token uses, and those of its experts."""
    count = parameters.on_rank(job.model, plan.tensor, plan.pipeline, stage)
    layers = parameters.layers_in_stage(job.model, plan.pipeline, stage)
    # That count has a slice of every expert, and this GPU has some of them whole.
    slices = layers * job.model.experts * mixtures.mlp_weights(job.model) // plan.tensor
    return count - slices, layers * mixtures.weights_held(job, plan)


def step_seconds(job: Job, plan: Plan) -> float:
    return sum(step_parts(job, plan).values())


def step_parts(job: Job, plan: Plan) -> dict[str, float]:
    """The seconds of one step on the slowest stage, by what they go on.

    Sequence parallelism cuts each all-reduce into its two halves, so it changes no time here.
    """
    _require_possible(job, plan)
    microbatches = job.batch // plan.data
    # The first stage may have an extra layer, and the last has the LM head. Any other can
    # be the slowest only if it has fewer sliding windows.
    stages = range(plan.pipeline) if job.model.sliding_layers else (0, plan.pipeline - 1)
    slot = max((_slot(job, plan, stage) for stage in stages), key=sum)
    pipe = pipeline_cost(plan.pipeline, microbatches, 1000 * sum(slot))
    parts = {
        "compute": microbatches * slot.compute,
        "tensor all-reduces": microbatches * slot.all_reduces,
        "bubble": pipe.total_ms / 1000 * (1 - pipe.utilization),
        "gradient all-reduce": _gradients_seconds(job, plan),
    }
    if plan.context > 1:
        parts["context ring"] = microbatches * slot.ring
    if plan.expert > 1:
        parts["expert all-to-alls"] = microbatches * slot.all_to_alls
    return parts


def _gradients_seconds(job: Job, plan: Plan) -> float:
    shared, in_experts = weights_held(job, plan, stage=0)
    seconds = links.all_reduce(job, VALUE_BYTES * shared, plan.data * plan.context, plan.tensor)
    if in_experts:
        seconds += links.all_reduce(
            job, VALUE_BYTES * in_experts, mixtures.copies(plan), plan.expert
        )
    return seconds


def _slot(job: Job, plan: Plan, stage: int) -> Slot:
    part = parameters.tensor_slice(job.model, plan.tensor)
    layers = parameters.stage_layers(job.model.layers, plan.pipeline, stage)
    tokens = job.length // plan.context
    per_weight = 2 * tokens / job.peak  # seconds, in a forward pass
    projections = per_weight * 2 * part.width * (part.heads + part.kv_heads) * part.head_size
    mlp = per_weight * mixtures.mlp_weights(part)
    if part.experts:
        mlp = mixtures.forward_seconds(job, plan)
    # In the zigzag order, context ranks have even shares of attention.
    per_key = per_weight * 2 * part.heads * part.head_size
    attention = [per_key * keys_seen(job, layer) for layer in layers]
    compute = plan.passes * (len(layers) * (projections + mlp) + sum(attention))
    if stage == plan.pipeline - 1:
        compute += 3 * per_weight * part.vocabulary * part.width

    all_reduces = len(layers) * plan.crossings * (1 if part.experts else 2)
    all_reduce = links.all_reduce(job, tokens * part.width * VALUE_BYTES, plan.tensor, stride=1)

    block = 2 * tokens * part.kv_heads * part.head_size * VALUE_BYTES  # of keys and values
    send = links.pass_along(job, block, plan.context, stride=plan.tensor)
    exposed = sum(max(send - seconds / plan.context, 0) for seconds in attention)
    # The backward pass sends the blocks' gradients too: twice the bytes, for twice the arithmetic.
    ring = plan.passes * (plan.context - 1) * exposed

    all_to_alls = len(layers) * mixtures.all_to_all_seconds(job, plan)
    return Slot(compute, all_reduces * all_reduce, ring, all_to_alls)


def keys_seen(job: Job, layer: int) -> float:
    """By the average query. Under a causal mask that is half of them, and a window cuts it more."""
    is_sliding = layer in job.model.sliding_layers
    window = min(job.model.window, job.length) if is_sliding else job.length
    return window - window**2 / (2 * job.length)


def _require_possible(job: Job, plan: Plan) -> None:
    if why := obstacle(job, plan):
        raise UsageError(why)
