"""For one way to share out the GPUs, the best of a trainer's other settings."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

from labs.capstone.detailed import plans
from labs.capstone.detailed.memory import memory_bytes
from labs.capstone.detailed.plans import DetailedPlan
from labs.capstone.detailed.step import step_seconds
from labs.capstone.jobs import Job, Plan

MICROBATCHES = (1, 2, 4, 8)
CHUNKS = range(1, 17)


def tuned(job: Job, layout: Plan) -> DetailedPlan:
    """The quickest that fits, or if none does, the smallest. A tie goes to the plainest."""
    sizes = {}
    fitting = []
    for schedule in _schedules(job, layout):
        # Recomputing more only costs time, so stop at the first that fits.
        for plan in _by_recomputation(schedule):
            sizes[plan] = memory_bytes(job, plan)
            if sizes[plan] <= job.memory:
                fitting.append(plan)
                break
    if not fitting:
        return min(sizes, key=sizes.__getitem__)
    return min(fitting, key=lambda plan: step_seconds(job, plan))


def _schedules(job: Job, layout: Plan) -> Iterator[DetailedPlan]:
    plain = DetailedPlan(**vars(layout), deduplicate=layout.expert > 1)
    zeros = (1, 2, 3) if layout.pipeline == 1 else (1, 2)
    for microbatch, chunks in itertools.product(MICROBATCHES, CHUNKS):
        plan = replace(plain, microbatch=microbatch, chunks=chunks)
        if plans.settings_obstacle(job, plan) is None:
            yield from (replace(plan, zero=zero) for zero in zeros)


def _by_recomputation(plan: DetailedPlan) -> Iterator[DetailedPlan]:
    yield from (replace(plan, selective=selective) for selective in plans.SELECTIVE)
    yield replace(plan, recompute=True)
