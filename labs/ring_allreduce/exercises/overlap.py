"""One layer's gradient is summed while the next one's is being worked out."""

import numpy as np
from numpy.random import Generator

from labs.kit.child.rank_events import Ranks
from labs.kit.exercise import Call, Case, Exercise, Mistake, WrongAnswer
from labs.kit.judging.inputs import normal
from labs.kit.judging.rank_checks import collectives, compare, events, require_calls_within
from labs.kit.measure.records import Record
from labs.kit.quantities import RATIO
from labs.kit.questions import Draw, Empirical
from labs.ring_allreduce.exercises.shared import batches, explain_ring, float64, ranks_label
from labs.ring_allreduce.observed import Gradients


def overlap_gain(draw: Draw) -> Empirical:
    return Empirical(
        "The all-reduces of a training step take about as long as its backward pass, "
        "and twice as long as its forward pass. How many "
        "times as fast does the whole step become when you overlap them with it?",
        RATIO,
        5 / 3,
        "If the forward pass takes 1, the backward pass takes 2, and so do the all-reduces. "
        "Perfect overlap brings the step from 5 to 3, which is 1.67×.",
        "ranks",
        gain_from_overlap,
    )


def balanced_batch(record: Record) -> int:
    """Of those measured, the one whose backward pass is nearest in time to its all-reduces."""
    all_reduces = record.one("training", name="all-reduces alone").median
    steps = record.select("training", name="no communication")
    nearest = min(steps, key=lambda step: abs(2 / 3 * step.median - all_reduces))
    return nearest.settings["tokens"]


def gain_from_overlap(record: Record) -> float:
    tokens = balanced_batch(record)
    afterwards = record.one("training", name="afterwards", tokens=tokens)
    overlapped = record.one("training", name="overlapped", tokens=tokens)
    return afterwards.median / overlapped.median


def cases(rng: Generator) -> list[Case]:
    return [
        Case(
            f"{ranks_label(ranks)}, {layers} layers",
            {"weights": normal(rng, layers, 6, 6) / 2} | batches(rng, ranks, 6, 6),
        )
        for ranks, layers in ((2, 3), (3, 4))
    ]


def judge(case: Case, run: Ranks[Gradients]) -> None:
    weights = float64(case, "weights")
    each_batch = zip(float64(case, "xs"), float64(case, "d_outs"), strict=True)
    local = np.stack([_gradients(weights, x, d_out) for x, d_out in each_batch])
    ranks = len(local)
    for rank, result in enumerate(run["ranks"]):
        wrong_outputs = {
            "That is the sum. Divide it by the number of ranks.": local.sum(0),
            "`layer.grad` is this rank's own, divided. The sum must land in it, with a "
            "`wait()`, before you read it.": local[rank] / ranks,
            "The gradients were divided twice.": local.mean(0) / ranks,
        }
        compare("grad", result["grads"], local.mean(0), wrong_outputs, rank)


def _gradients(weights: np.ndarray, x: np.ndarray, d_out: np.ndarray) -> np.ndarray:
    inputs = []
    for w in weights:
        inputs.append(x)
        x = x @ w
    grads = np.empty_like(weights)
    for layer in reversed(range(len(weights))):
        grads[layer] = inputs[layer].T @ d_out
        d_out = d_out @ weights[layer].T
    return grads


def budget(case: Case, run: Ranks[Gradients]) -> str:
    for result in run["ranks"]:
        _require_overlap(result)
    weights = case.inputs["weights"]
    layers = len(weights)
    allowed = [("all_reduce", weights[0].nbytes)] * layers
    require_calls_within(run, allowed, "One all-reduce for each layer is enough.")
    return f"{layers - 1} of the {layers} all-reduces have a layer's work to hide behind."


def _require_overlap(result: Gradients) -> None:
    computed = [event["id"] for event in events(result, "compute")]
    for wait in events(result, "wait"):
        later = [moment for moment in computed if moment > wait["of"]]
        if later and wait["id"] < later[0] and not wait.get("on_a_side_stream"):
            raise Mistake(
                "This waits for the link while there are still layers to work on. Start the "
                "all-reduce here, and wait after the loop.",
                wait["line"],
            )
    for done, moment in enumerate(computed):
        begun = sum(call["id"] < moment for call in collectives(result))
        if begun < done:
            raise Mistake(
                f"When {done} of the gradients were ready, {begun} had been sent off. Start "
                "each all-reduce before the next layer's backward pass."
            )


def counts(case: Case, run: Ranks[Gradients]) -> dict[str, str]:
    names = {"compute": "backward", "all_reduce": "start"}
    in_order = run["ranks"][0]["events"]
    kinds = [event["kind"] for event in in_order if not event.get("on_a_side_stream")]
    return {"in order": " ".join(names.get(kind, kind) for kind in kinds)}


EXERCISE = Exercise(
    name="overlap",
    position=7,
    title="Send while you work",
    question=overlap_gain,
    cases=cases,
    harness=Call("overlap"),
    judge=judge,
    budget=budget,
    explain=explain_ring,
    counts=counts,
    hints=(
        "A layer's gradient is finished as soon as its own `backward` returns.",
        "Move the all-reduce into the first loop, with `async_op=True`, and keep the requests "
        "in a list. Wait for them all before you divide.",
        "`requests.append(dist.all_reduce(layer.grad, async_op=True))`",
    ),
    example=WrongAnswer(
        "This answer divides each gradient as soon as its all-reduce has been started.",
        "async_op=True))\n",
        "async_op=True))\n        layer.grad /= dist.get_world_size()\n",
    ),
)
