"""The time of a step, from its layers, its schedule and its ZeRO stage."""

from collections import Counter, defaultdict

from labs.capstone import links, mixtures
from labs.capstone.detailed import plans, work
from labs.capstone.detailed.plans import GRADIENT_BYTES, DetailedPlan
from labs.capstone.jobs import VALUE_BYTES, Job
from labs.pipeline.costs import bubble_over_ideal

# The bytes of a weight that go round the data ranks with every microbatch, by ZeRO stage. Stage 2
# cannot keep its gradients, and stage 3 also gathers the weights for each pass.
EVERY_MICROBATCH = {1: 0, 2: GRADIENT_BYTES, 3: GRADIENT_BYTES + 2 * VALUE_BYTES}


def step_seconds(job: Job, plan: DetailedPlan) -> float:
    return sum(step_parts(job, plan).values())


def step_parts(job: Job, plan: DetailedPlan) -> dict[str, float]:
    """The seconds of one step on the slowest stage, by what they go on."""
    plans.require_possible(job, plan)
    stages = range(plan.pipeline) if job.model.sliding_layers else plans.telling_stages(plan)
    slots = {stage: _slot(job, plan, stage) for stage in stages}
    slowest = max(slots, key=lambda stage: sum(slots[stage].values()))
    slot = sum(slots[slowest].values())
    microbatches = plans.microbatches(job, plan)

    parts = {part: microbatches * seconds for part, seconds in slots[slowest].items()}
    bubble = bubble_over_ideal(plan.pipeline, microbatches, plan.chunks)
    parts["bubble"] = bubble * microbatches * slot

    def exposed(bytes_for_a_weight: int) -> float:
        """What one microbatch's passes do not hide."""
        return max(_round_data_ranks(job, plan, slowest, bytes_for_a_weight) - slot, 0)

    each = EVERY_MICROBATCH[plan.zero]
    last = max(each, GRADIENT_BYTES + VALUE_BYTES)  # at any stage, the new weights go out once
    parts["gradients and weights"] = (microbatches - 1) * exposed(each) + exposed(last)
    return {part: seconds for part, seconds in parts.items() if seconds}


def _slot(job: Job, plan: DetailedPlan, stage: int) -> dict[str, float]:
    """The seconds of one microbatch on one stage, both ways."""
    seconds: dict[str, float] = defaultdict(float)
    layers = plans.stage_layers(job, plan, stage)
    # Layers differ only in whether they have a window, so one of each kind is priced.
    example = {layer in job.model.sliding_layers: layer for layer in layers}
    for kind, count in Counter(layer in job.model.sliding_layers for layer in layers).items():
        for part, each in work.layer_seconds(job, plan, example[kind]).items():
            seconds[part] += count * each
    if stage == plan.pipeline - 1:
        for part, each in work.head_seconds(job, plan).items():
            seconds[part] += each
    if plan.pipeline > 1:
        size = plans.tokens(job, plan) * job.model.width * VALUE_BYTES / plan.token_ranks
        send = links.pass_along(job, size, plan.pipeline, stride=plan.gpus_in_a_stage)
        seconds["pipeline sends"] = 2 * plan.chunks * send
    return seconds


def _round_data_ranks(job: Job, plan: DetailedPlan, stage: int, bytes_for_a_weight: int) -> float:
    """A reduce-scatter or an all-gather, which is half of an all-reduce."""
    if not bytes_for_a_weight:
        return 0
    shared, in_experts = plans.weights_held(job, plan, stage)
    ranks = plan.data * plan.context
    seconds = links.all_reduce(job, bytes_for_a_weight * shared, ranks, plan.tensor)
    if in_experts:
        size = bytes_for_a_weight * in_experts
        seconds += links.all_reduce(job, size, mixtures.copies(plan), plan.expert)
    return seconds / 2
