"""Sort the choices by expert, so that each expert's rows lie together, and then sort them back."""

import numpy as np
from numpy.random import Generator

from labs.experts.exercises.shared import random_choices, require_no_wait
from labs.experts.observed import ExpertCall, Sorted
from labs.kit.exercise import Call, Case, Exercise, Mistake, WrongAnswer
from labs.kit.judging.inputs import normal
from labs.kit.judging.rank_checks import compare, is_close
from labs.kit.quantities import BYTES, show
from labs.kit.questions import Derivable, Draw

WIDTH = 6


def size_of_the_rows(draw: Draw) -> Derivable:
    tokens = draw(8192, 2048, 4096, 16384)
    top_k = draw(8, 4, 6)
    size = tokens * top_k * 2048 * 2
    return Derivable(
        f"{tokens:,} tokens of width 2,048 each choose {top_k} of 128 experts. How large is the "
        "matrix of sorted rows, in bf16?",
        BYTES,
        size,
        f"There is a row for each choice: {tokens:,} × {top_k} × 2,048 × 2 = {show(size, BYTES)}, "
        f"which is {top_k} times the size of x.",
        mistakes=[
            (size / top_k, "That is x. Each token is copied once for each of its choices."),
            (size / top_k * 128, "A token is copied only for the experts that it chose."),
        ],
    )


def cases(rng: Generator) -> list[Case]:
    def case(label: str, chosen: np.ndarray, experts: int) -> Case:
        inputs = {
            "x": normal(rng, len(chosen), WIDTH),
            "gates": rng.uniform(0.1, 1, chosen.shape).astype(np.float32),
            "chosen": chosen,
            "weights": normal(rng, experts, WIDTH, WIDTH, scale=0.4),
        }
        return Case(label, inputs)

    return [
        case("7 tokens, top 2 of 4", random_choices(rng, 7, 4, 2), 4),
        case("the first and the last expert are empty", random_choices(rng, 5, 5, 3) + 1, 7),
        case("every token goes to one expert", np.full((6, 1), 2), 4),
        case("37 tokens, top 4 of 16", random_choices(rng, 37, 16, 4), 16),
    ]


def judge(case: Case, run: Sorted) -> None:
    x, gates, chosen, weights = case.inputs.values()
    if not run["calls"]:
        raise Mistake("`run_experts` is never called.")
    results = np.tanh(np.einsum("ti,tkio->tko", x.astype(np.float64), weights[chosen]))
    want = (gates[:, :, None] * results).sum(1)
    if is_close(run["y"], want):
        return
    if len(run["calls"]) == 1:
        _require_sorted(case, run["calls"][0])
    order = np.argsort(chosen.ravel(), stable=True)
    in_order = results.reshape(-1, WIDTH)[order]

    def summed(rows: np.ndarray) -> np.ndarray:
        return (gates[:, :, None] * rows.reshape(results.shape)).sum(1)

    last = np.arange(len(x)), chosen.argmax(1)
    wrong_outputs = {
        "The results are still in order of expert when they are added up.": summed(in_order),
        "That applies `order` a second time. To undo it, use its inverse.": summed(in_order[order]),
        "The results are added up without their gates.": results.sum(1),
        "That is the mean of the gated results. The gates have weighed them already, so add "
        "them.": want / chosen.shape[1],
        "Each token keeps only one of its results. If an index repeats, `y[index] += rows` adds "
        "just one of those rows. `index_add` adds them all.": gates[last][:, None] * results[last],
    }
    compare("y", run["y"], want, wrong_outputs, None)


def _require_sorted(case: Case, call: ExpertCall) -> None:
    x, _, chosen, weights = case.inputs.values()
    ends = np.bincount(chosen.ravel(), minlength=len(weights)).cumsum()
    if len(call["rows"]) != chosen.size:
        return
    if (call["ends"] != ends).any():
        raise Mistake(
            f"`ends` is {call['ends'].tolist()}, and it should be {ends.tolist()}: one past each "
            "expert's last row."
        )
    for expert, rows in enumerate(np.split(call["rows"], ends[:-1])):
        own = x[(chosen == expert).any(1)]
        if sorted(rows.tolist()) != sorted(own.tolist()):
            raise Mistake(f"Expert {expert}'s rows are not those of the tokens that chose it.")


def budget(case: Case, run: Sorted) -> str:
    choices = case.inputs["chosen"].size
    rows = [len(call["rows"]) for call in run["calls"]]
    if rows != [choices]:
        raise Mistake(
            f"`run_experts` gets {sum(rows)} rows, in {len(rows)} call{'s' * (len(rows) > 1)}. One "
            f"call with a row for each of the {choices} choices is enough."
        )
    require_no_wait(run["waits"])
    return "The experts are called once, with a row for each choice, and the host never waits."


EXERCISE = Exercise(
    name="sort",
    position=3,
    title="Sort and unsort",
    question=size_of_the_rows,
    cases=cases,
    harness=Call("sort"),
    judge=judge,
    budget=budget,
    counts=lambda case, run: {
        "rows": str(sum(len(call["rows"]) for call in run["calls"])),
        "waits": str(len(run["waits"])),
    },
    hints=(
        "`order[i]` is the choice that lands in row i. Choice number c is token `c // top_k`'s.",
        "The inverse of a permutation is its `argsort`. An expert's end is the number of choices "
        "in `in_order` that are no greater than its own number.",
        "`x[order // top_k]`, `results[order.argsort()]`, and "
        "`torch.searchsorted(in_order, numbers, right=True)`.",
    ),
    example=WrongAnswer(
        "This answer has the right values, but counts with `bincount`.",
        "torch.searchsorted(in_order, numbers, right=True)",
        "in_order.bincount(minlength=experts).cumsum(0)",
    ),
    has_kernel=False,
)
