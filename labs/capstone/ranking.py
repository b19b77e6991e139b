"""Every plan for a job, quickest first. The last exercise is judged against these."""

import itertools
from dataclasses import replace

from labs.capstone.detailed.plans import DetailedPlan
from labs.capstone.planning import Job, Plan, memory_bytes, obstacle, step_seconds


def possible(
    job: Job, sequence_parallel: bool = False, context_parallel: bool = False
) -> list[Plan]:
    """Sequence parallelism costs no time, so if it is allowed, every plan that can use it does."""
    sizes = [size for size in range(1, job.gpus + 1) if job.gpus % size == 0]
    tensor_sizes = [size for size in sizes if size <= job.model.heads]
    pipeline_sizes = [size for size in sizes if size <= job.model.layers]
    context_sizes = sizes if context_parallel else [1]
    expert_sizes = [size for size in sizes if size <= max(job.model.experts, 1)]
    choices = itertools.product(
        context_sizes, expert_sizes, tensor_sizes, pipeline_sizes, (False, True)
    )
    plans = []
    for context, expert, tensor, pipeline, recompute in choices:
        data, left_over = divmod(job.gpus, context * tensor * pipeline)
        if not left_over:
            plans.append(Plan(data, tensor, pipeline, recompute, context=context, expert=expert))
    if sequence_parallel:
        plans = [_with_sequence_parallelism(job, plan) for plan in plans]
    allowed = [plan for plan in plans if obstacle(job, plan) is None]
    return sorted(allowed, key=lambda plan: step_seconds(job, plan))


def fitting(job: Job, sequence_parallel: bool = False) -> list[Plan]:
    plans = possible(job, sequence_parallel)
    return [plan for plan in plans if memory_bytes(job, plan) <= job.memory]


def named(plan: Plan) -> str:
    choices = {
        f"{plan.data} × {plan.tensor} × {plan.pipeline}": True,
        f"context {plan.context}": plan.context > 1,
        f"expert {plan.expert}": plan.expert > 1,
        "checkpointing": plan.recompute,
        "sequence parallel": plan.sequence_parallel,
    }
    if isinstance(plan, DetailedPlan):
        choices |= {
            f"{plan.chunks} chunks": plan.chunks > 1,
            f"microbatch {plan.microbatch}": plan.microbatch > 1,
            f"ZeRO-{plan.zero}": plan.zero > 1,
            f"recompute {plan.selective}": plan.selective is not None,
            "deduplicated": plan.deduplicate,
        }
    return ", ".join(text for text, applies in choices.items() if applies)


def _with_sequence_parallelism(job: Job, plan: Plan) -> Plan:
    shared = replace(plan, sequence_parallel=True)
    return shared if plan.tensor > 1 and obstacle(job, shared) is None else plan
