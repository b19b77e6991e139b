"""Every plan for a job, quickest first. The last exercise is judged against these."""

import itertools

from labs.capstone.planning import Job, Plan, memory_bytes, obstacle, step_seconds


def possible(job: Job) -> list[Plan]:
    tensor_sizes = range(1, job.model.heads + 1)
    pipeline_sizes = range(1, job.model.layers + 1)
    choices = itertools.product(tensor_sizes, pipeline_sizes, (False, True))
    plans = (
        Plan(job.gpus // (tensor * pipeline), tensor, pipeline, recompute)
        for tensor, pipeline, recompute in choices
        if job.gpus % (tensor * pipeline) == 0
    )
    allowed = [plan for plan in plans if obstacle(job, plan) is None]
    return sorted(allowed, key=lambda plan: step_seconds(job, plan))


def fitting(job: Job) -> list[Plan]:
    return [plan for plan in possible(job) if memory_bytes(job, plan) <= job.memory]


def named(plan: Plan) -> str:
    sizes = f"{plan.data} × {plan.tensor} × {plan.pipeline}"
    return f"{sizes}, recomputing" if plan.recompute else sizes
