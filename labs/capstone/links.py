"""How long messages take on a cluster, in seconds, by which GPUs they go between."""

import math

from labs.capstone.jobs import Job
from labs.ring_allreduce.costs import ring_cost

LATENCY_US = 5.0


def all_reduce(job: Job, size: float, ranks: int, stride: int) -> float:
    return ring_cost(size, ranks, LATENCY_US, ring_gbs(job, ranks, stride)).time_us / 1e6


def ring_gbs(job: Job, ranks: int, stride: int) -> float:
    """The bandwidth of a ring whose ranks are `stride` GPUs apart.

    A ring that leaves a machine has the links of all its ranks in that machine, and no others.
    """
    span = ranks * stride
    if _is_in_one_machine(job, span):
        return job.inside_gbs
    # Some ring has as few GPUs as this in one of its machines, and the step waits for that ring.
    links = max(math.gcd(span, job.gpus_in_a_machine) // stride, 1)
    return min(job.inside_gbs, links * job.between_gbs)


def pass_along(job: Job, size: float, ranks: int, stride: int) -> float:
    """Each rank sends to the next. Unlike a collective, a send has only its own GPU's link."""
    gbs = job.inside_gbs if _is_in_one_machine(job, ranks * stride) else job.between_gbs
    return LATENCY_US / 1e6 + size / (gbs * 1e9)


def all_to_all(job: Job, size: float, ranks: int) -> float:
    """Neighbouring ranks each deal `size` bytes out evenly, over both kinds of link at once."""
    if ranks == 1:
        return 0
    near = in_a_machine(job, ranks)
    inside = (near - 1) / job.inside_gbs
    between = (ranks - near) / job.between_gbs
    return LATENCY_US / 1e6 + size / ranks * max(inside, between) / 1e9


def in_a_machine(job: Job, ranks: int) -> int:
    """How many of a group of neighbouring ranks can count on sharing a machine."""
    return ranks if _is_in_one_machine(job, ranks) else math.gcd(ranks, job.gpus_in_a_machine)


def _is_in_one_machine(job: Job, span: int) -> bool:
    """Whether every run of `span` neighbouring GPUs is."""
    return job.gpus <= job.gpus_in_a_machine or job.gpus_in_a_machine % span == 0
