"""A plan with the settings that a real trainer has, and the layers that it gives each stage."""

from dataclasses import dataclass, replace

from labs.capstone import planning
from labs.capstone.jobs import Job, Plan
from labs.kit.errors import UsageError, require_counts
from labs.memory import parameters

GRADIENT_BYTES = 4  # they are added up over the microbatches in fp32
# What the backward pass may recompute. Each takes in those before it.
NOTHING, ELEMENTWISE, MLP, LAYER = range(4)
SELECTIVE = {None: NOTHING, "elementwise": ELEMENTWISE, "mlp": MLP}


@dataclass(frozen=True)
class DetailedPlan(Plan):
    microbatch: int = 1  # sequences
    chunks: int = 1  # on each stage. With more than one, the schedule is interleaved.
    zero: int = 1
    selective: str | None = None  # recompute the norms and the activation, or all of the MLP too
    deduplicate: bool = False  # send a token once to a machine or a GPU, not once to each expert

    @property
    def recomputed(self) -> int:
        return LAYER if self.recompute else SELECTIVE[self.selective]

    @property
    def token_ranks(self) -> int:
        """How many tensor ranks share what is as wide as the model."""
        return self.tensor if self.sequence_parallel else 1


def obstacle(job: Job, plan: DetailedPlan) -> str | None:
    """Why this plan cannot be set up at all, or None if it can. It may still not fit."""
    return planning.obstacle(job, plan) or settings_obstacle(job, plan)


def settings_obstacle(job: Job, plan: DetailedPlan) -> str | None:
    try:
        require_counts(microbatch=plan.microbatch, chunks=plan.chunks)
    except UsageError as error:
        return str(error)
    if plan.zero not in (1, 2, 3):
        return f"The ZeRO stage is 1, 2 or 3, not {plan.zero!r}."
    if plan.selective not in SELECTIVE:
        return f"`selective` is None, 'elementwise' or 'mlp', not {plan.selective!r}."
    if job.batch % (plan.data * plan.microbatch):
        return f"{job.batch // plan.data} sequences make no microbatches of {plan.microbatch}."
    if plan.chunks == 1:
        return None
    if plan.pipeline == 1:
        return "It takes two stages or more to interleave."
    if microbatches(job, plan) % plan.pipeline:
        return f"The interleaved schedule takes microbatches {plan.pipeline} at a time."
    if job.model.layers % (plan.pipeline * plan.chunks) and not _has_light_ends(job, plan):
        return f"{job.model.layers} layers do not make {plan.pipeline * plan.chunks} even chunks."
    return None


def require_possible(job: Job, plan: DetailedPlan) -> None:
    if why := obstacle(job, plan):
        raise UsageError(why)


def microbatches(job: Job, plan: DetailedPlan) -> int:
    return job.batch // (plan.data * plan.microbatch)


def tokens(job: Job, plan: DetailedPlan) -> int:
    """Of a microbatch, on one context rank."""
    return plan.microbatch * job.length // plan.context


def stage_layers(job: Job, plan: DetailedPlan, stage: int) -> list[int]:
    """The chunks are dealt out to the stages like cards."""
    chunks = plan.pipeline * plan.chunks
    ends = int(_has_light_ends(job, plan))
    layers = [
        place - ends
        for chunk in range(stage, chunks, plan.pipeline)
        for place in parameters.stage_layers(job.model.layers + 2 * ends, chunks, chunk)
    ]
    return [layer for layer in layers if 0 <= layer < job.model.layers]


def telling_stages(plan: DetailedPlan) -> set[int]:
    """The two ends, and the second stage, which has as many layers as any between them."""
    return {0, min(1, plan.pipeline - 1), plan.pipeline - 1}


def weights_held(job: Job, plan: DetailedPlan, stage: int) -> tuple[int, int]:
    """On one GPU: those that every token uses, and those of its experts."""
    layers = len(stage_layers(job, plan, stage))
    with_even_stages = replace(job.model, layers=layers * plan.pipeline)
    return planning.weights_held(replace(job, model=with_even_stages), plan, stage)


def _has_light_ends(job: Job, plan: DetailedPlan) -> bool:
    """If it makes the chunks even, the embedding and the LM head each take a layer's place."""
    chunks = plan.pipeline * plan.chunks
    return chunks > 2 and (job.model.layers + 2) % chunks == 0
