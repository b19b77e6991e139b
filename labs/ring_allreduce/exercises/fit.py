"""A straight line through a ring's times gives the link's latency and bandwidth."""

import math

import numpy as np
from numpy.random import Generator

from labs.kit.exercise import Call, Case, Exercise, Mistake, WrongAnswer
from labs.kit.judging.wrong_outputs import diagnose
from labs.kit.quantities import SHARE, TIME, show
from labs.kit.questions import Derivable, Draw
from labs.ring_allreduce import costs
from labs.ring_allreduce.exercises.shared import (
    explain_ring,
    ranks_label,
)
from labs.ring_allreduce.observed import Link

TOLERANCE = 0.08


def link_used(draw: Draw) -> Derivable:
    ranks = draw(8, 4, 16)
    milliseconds = draw(5, 6, 8, 10)
    algorithm = 1000 / milliseconds
    factor = costs.bus_factor("all_reduce", ranks)
    return Derivable(
        f"{ranks} GPUs all-reduce 1 GB in {milliseconds} ms. Their links are rated at 450 GB/s. "
        "What share of that is the bus bandwidth?",
        SHARE,
        algorithm * factor / 450,
        f"The algorithm bandwidth is 1 GB / {milliseconds} ms = {algorithm:.0f} GB/s. Times "
        f"2 × {ranks - 1} / {ranks}, that is {algorithm * factor:.0f} GB/s, or "
        f"{show(algorithm * factor / 450, SHARE)} of 450.",
        mistakes=[
            (
                algorithm / 450,
                "That is the algorithm bandwidth. A link carries more than the array.",
            ),
            (algorithm * factor / 900, "That factor is for a reduce-scatter alone."),
        ],
    )


def cases(rng: Generator) -> list[Case]:
    return [_case(rng, ranks, noise) for ranks, noise in ((4, 0), (8, 0), (2, 0.03), (16, 0.03))]


def _case(rng: Generator, ranks: int, noise: float) -> Case:
    """Made-up times: the model's, with the sizes in pairs that are a little fast and slow."""
    sizes = 4.0 ** np.arange(4, 16).repeat(2)
    latency_us = rng.uniform(2, 6)
    bandwidth_gbs = rng.uniform(20, 60)
    modelled = [costs.ring_cost(size, ranks, latency_us, bandwidth_gbs) for size in sizes]
    exact = np.array([cost.time_us / 1e6 for cost in modelled])
    errors = np.tile([noise, -noise], len(sizes) // 2) * rng.uniform(0.5, 1, len(sizes))
    errors[-2:] = noise  # both runs of the largest size are slow
    inputs = {"sizes": sizes, "seconds": exact * (1 + errors), "ranks": ranks}
    label = f"{ranks_label(ranks)}, {'noisy' if noise else 'exact'} times"
    return Case(label, inputs, Link(latency=latency_us / 1e6, bandwidth=bandwidth_gbs * 1e9))


def judge(case: Case, link: Link) -> None:
    if _is_near(link["latency"], case.expected["bandwidth"]):
        raise Mistake("Return the latency first, and the bandwidth second.")
    _judge_latency(case, link["latency"])
    _judge_bandwidth(case, link["bandwidth"])


def _judge_latency(case: Case, got: float) -> None:
    latency = case.expected["latency"]
    if _is_near(got, latency):
        return
    steps = 2 * (case.inputs["ranks"] - 1)
    wrong_outputs = {
        f"That is the latency of all {steps} messages together.": steps * latency,
        "The ring goes round twice, so it has 2(n − 1) messages.": 2 * latency,
    }
    why = diagnose(wrong_outputs, lambda output: _is_near(got, output)) or ""
    if not why and any(math.isclose(got, each / steps, rel_tol=1e-3) for each in _swamped(case)):
        why = (
            "A small error in the largest time outweighs all the small sizes. Weight each "
            "point by one over its time."
        )
    said = show(got, TIME) if math.isfinite(got) else got
    raise Mistake(f"The latency is {show(latency, TIME)}, and you have {said}. {why}".strip())


def _swamped(case: Case) -> list[float]:
    """The intercepts of fits whose weights do too little, nothing, or the opposite."""
    sizes = case.inputs["sizes"]
    seconds = case.inputs["seconds"]
    return [np.polyfit(sizes, seconds, 1, w=seconds**power)[1] for power in (-0.5, 0, 1)]


def _judge_bandwidth(case: Case, got: float) -> None:
    bandwidth = case.expected["bandwidth"]
    if _is_near(got, bandwidth):
        return
    ranks = case.inputs["ranks"]
    steps = 2 * (ranks - 1)
    wrong_outputs = {
        "That is the algorithm bandwidth. The link carries 2(n − 1)/n times the array.": (
            bandwidth * ranks / steps
        ),
        "Each message is only a chunk, which is 1/n of the array.": bandwidth * ranks,
        "Multiply by 2(n − 1)/n. You have divided.": bandwidth * (ranks / steps) ** 2,
    }
    why = diagnose(wrong_outputs, lambda output: _is_near(got, output)) or ""
    said = f"The bandwidth is {bandwidth / 1e9:.3g} GB/s, and you have {got / 1e9:.3g}."
    raise Mistake(f"{said} {why}".strip())


def _is_near(got: float, want: float) -> bool:
    return math.isclose(got, want, rel_tol=TOLERANCE)


def counts(case: Case, link: Link) -> dict[str, str]:
    return {
        "latency": show(link["latency"], TIME),
        "bandwidth": f"{link['bandwidth'] / 1e9:.3g} GB/s",
    }


EXERCISE = Exercise(
    name="fit",
    position=6,
    title="Find the link's two numbers",
    question=link_used,
    cases=cases,
    harness=Call("fit"),
    judge=judge,
    explain=explain_ring,
    counts=counts,
    hints=(
        "Set the fitted line beside the ring's formula, term by term.",
        "The intercept is 2(n − 1) latencies, and the slope is 2(n − 1)/n over the bandwidth. "
        "`np.polyfit` multiplies each error by its `w` before it squares it.",
        "`np.polyfit(sizes, seconds, 1, w=1 / seconds)`",
    ),
    example=WrongAnswer(
        "This answer has the right formulas and an unweighted fit.", ", w=1 / seconds", ""
    ),
)
