"""What one training step costs on a cluster, by the cost models of the chapters before."""

from dataclasses import dataclass, field

from labs.capstone.sizes import LLAMA_70B
from labs.kit.errors import UsageError, require_amounts, require_counts
from labs.kit.quantities import GIB
from labs.memory import architecture, footprint, parameters
from labs.memory.architecture import Architecture
from labs.pipeline.costs import pipeline_cost
from labs.ring_allreduce.costs import ring_cost

VALUE_BYTES = 2
LATENCY_US = 5.0


@dataclass(frozen=True)
class Job:
    """A model to train, and the cluster to train it on."""

    gpus: int = 512
    batch: int = 512  # sequences in one step, over the whole cluster
    length: int = 8192
    memory: float = 72 * GIB  # what tensors may take on a GPU, after a margin
    peak: float = 700e12  # operations a second that a large matmul really gets
    gpus_in_a_machine: int = 8
    inside_gbs: float = 450  # a GPU's link to those in its machine
    between_gbs: float = 50  # and to all the others
    model: Architecture = field(default=architecture.read(LLAMA_70B), repr=False)

    def __post_init__(self) -> None:
        require_counts(gpus=self.gpus, batch=self.batch, length=self.length)
        require_counts(gpus_in_a_machine=self.gpus_in_a_machine)
        require_amounts(memory=self.memory, peak=self.peak, zero=False)
        require_amounts(inside_gbs=self.inside_gbs, between_gbs=self.between_gbs, zero=False)


@dataclass(frozen=True)
class Plan:
    data: int
    tensor: int
    pipeline: int
    recompute: bool = False


def obstacle(job: Job, plan: Plan) -> str | None:
    """Why this plan cannot be set up at all, or None if it can. It may still not fit."""
    try:
        require_counts(data=plan.data, tensor=plan.tensor, pipeline=plan.pipeline)
        parameters.on_rank(job.model, plan.tensor, plan.pipeline)
    except UsageError as error:
        return str(error)
    used = plan.data * plan.tensor * plan.pipeline
    if used != job.gpus:
        sizes = f"{plan.data} × {plan.tensor} × {plan.pipeline}"
        return f"{sizes} is {used:,} GPUs, and the cluster has {job.gpus:,}."
    if job.batch % plan.data:
        return f"{plan.data} data ranks cannot share {job.batch} sequences evenly."
    return None


def memory_bytes(job: Job, plan: Plan) -> float:
    """On the fullest GPU, with ZeRO stage 1, and microbatches of one sequence under 1F1B."""
    _require_possible(job, plan)
    layout = footprint.Plan(
        1, job.length, VALUE_BYTES, plan.tensor, plan.pipeline, plan.data, 1, plan.recompute
    )
    return sum(footprint.fullest_rank(job.model, layout, train=True).values())


def step_seconds(job: Job, plan: Plan) -> float:
    return sum(step_parts(job, plan).values())


def step_parts(job: Job, plan: Plan) -> dict[str, float]:
    """The seconds of one step on the slowest stage, by what they go on. Nothing overlaps."""
    _require_possible(job, plan)
    microbatches = job.batch // plan.data
    # The first stage may have an extra layer, and the last has the output layer.
    first = _slot(job, plan, stage=0)
    last = _slot(job, plan, stage=plan.pipeline - 1)
    compute, all_reduces = max(first, last, key=sum)
    pipe = pipeline_cost(plan.pipeline, microbatches, 1000 * (compute + all_reduces))
    gradients = VALUE_BYTES * parameters.on_rank(job.model, plan.tensor, plan.pipeline)
    return {
        "compute": microbatches * compute,
        "tensor all-reduces": microbatches * all_reduces,
        "bubble": pipe.total_ms / 1000 * (1 - pipe.utilization),
        "gradient all-reduce": _all_reduce(job, gradients, plan.data, spread_over=job.gpus),
    }


def _slot(job: Job, plan: Plan, stage: int) -> tuple[float, float]:
    """One microbatch on one stage, both ways: the seconds of computing, and of all-reducing."""
    part = parameters.tensor_slice(job.model, plan.tensor)
    layers = parameters.layers_in_stage(job.model, plan.pipeline, stage)
    heads = part.heads * part.head_size
    matrices = part.width * (2 * heads + 2 * part.kv_heads * part.head_size + 3 * part.mlp_width)
    forward = layers * (2 * matrices + 2 * job.length * heads)  # for a token, with a causal mask
    operations = (4 if plan.recompute else 3) * forward
    if stage == plan.pipeline - 1:
        operations += 6 * part.vocabulary * part.width
    all_reduces = layers * (6 if plan.recompute else 4)
    size = job.length * part.width * VALUE_BYTES
    each = _all_reduce(job, size, plan.tensor, spread_over=plan.tensor)
    return job.length * operations / job.peak, all_reduces * each


def _all_reduce(job: Job, size: float, ranks: int, spread_over: int) -> float:
    """A ring goes at the pace of its slowest link."""
    in_one_machine = job.gpus_in_a_machine % spread_over == 0
    bandwidth = job.inside_gbs if in_one_machine else min(job.inside_gbs, job.between_gbs)
    return ring_cost(size, ranks, LATENCY_US, bandwidth).time_us / 1e6


def _require_possible(job: Job, plan: Plan) -> None:
    if why := obstacle(job, plan):
        raise UsageError(why)
