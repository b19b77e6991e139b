"""The bytes on the fullest GPU, with fused kernels and fp32 gradients."""

from labs.capstone import mixtures
from labs.capstone.detailed import plans
from labs.capstone.detailed.plans import (
    ELEMENTWISE,
    GRADIENT_BYTES,
    LAYER,
    MLP,
    NOTHING,
    DetailedPlan,
)
from labs.capstone.jobs import VALUE_BYTES, Job
from labs.memory import footprint, parameters
from labs.memory.architecture import Architecture
from labs.memory.variant import Variant

OPTIMISER_BYTES = 12


def memory_bytes(job: Job, plan: DetailedPlan) -> float:
    plans.require_possible(job, plan)
    return max(
        _state_bytes(job, plan, stage) + _activation_bytes(job, plan, stage)
        for stage in plans.telling_stages(plan)
    )


def chunks_in_flight(job: Job, plan: DetailedPlan, stage: int) -> int:
    """The forward passes of the schedule's warm-up, and one more."""
    later = plan.pipeline - 1 - stage
    warmup = later if plan.chunks == 1 else (plan.chunks - 1) * plan.pipeline + 2 * later
    return min(warmup + 1, plans.microbatches(job, plan) * plan.chunks)


def _state_bytes(job: Job, plan: DetailedPlan, stage: int) -> float:
    shared, in_experts = plans.weights_held(job, plan, stage)
    whole = shared + in_experts
    shard = shared / (plan.data * plan.context) + in_experts / mixtures.copies(plan)
    # Of what is sharded, the layer in use and the one on the links are whole.
    two_layers = 2 * whole / len(plans.stage_layers(job, plan, stage))
    sharded = min(shard + two_layers, whole)
    return (
        OPTIMISER_BYTES * shard
        + GRADIENT_BYTES * (sharded if plan.zero >= 2 else whole)
        + VALUE_BYTES * (sharded if plan.zero >= 3 else whole)
    )


def _activation_bytes(job: Job, plan: DetailedPlan, stage: int) -> float:
    part = parameters.tensor_slice(job.model, plan.tensor)
    saved = _saved_values(part, plan)
    layers_in_a_chunk = len(plans.stage_layers(job, plan, stage)) / plan.chunks
    kept = chunks_in_flight(job, plan, stage) * layers_in_a_chunk * saved[plan.recomputed]
    # One layer's backward pass has what it recomputes, and the gradients that pass through it.
    workspace = saved[NOTHING] - saved[plan.recomputed] + part.mlp_width + part.width
    if stage == plan.pipeline - 1:
        workspace += part.vocabulary  # a fused loss writes the gradient over the logits
    return plans.tokens(job, plan) * (kept + workspace) * VALUE_BYTES


def _saved_values(part: Architecture, plan: DetailedPlan) -> dict[int, float]:
    """What a layer keeps of a token, by how much is recomputed."""
    stream = part.width / plan.token_ranks
    normed = stream * min(part.norms if isinstance(part, Variant) else 2, 2)
    hidden = part.mlp_width * max(part.active_experts, 1)
    # The experts' inputs. Their outputs are not needed, if the gates go in with the activation.
    routed = part.active_experts * stream
    everything = footprint.saved_values(part, plan.token_ranks) + routed
    if part.gated:
        everything -= hidden  # a fused SwiGLU does not keep its SiLU
    costly = everything - normed - hidden
    inside_the_mlp = routed + (2 if part.gated else 1) * hidden
    return {NOTHING: everything, ELEMENTWISE: costly, MLP: costly - inside_the_mlp, LAYER: stream}
