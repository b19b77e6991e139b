"""A compiler fuses only within a graph, which ends wherever Python needs a tensor's values."""

import numpy as np
from numpy.random import Generator

from labs.fusion.exercises import shared
from labs.fusion.observed import Compiled
from labs.kit.exercise import Call, Case, Exercise, Mistake, WrongAnswer
from labs.kit.judging.advice import advice_for
from labs.kit.judging.inputs import normal
from labs.kit.quantities import COUNT
from labs.kit.questions import Derivable, Draw

TOLERANCE = 1e-4
# By part of Dynamo's own reason.
REASONS = {
    "generic_jump": "Python has to know a tensor's value, to choose a branch.",
    "Data-dependent branching": "Python has to know a tensor's value, to choose a branch.",
    "Tensor.item()": "A tensor is turned into a Python number.",
    "Dynamic shape operator": "The shape of a result depends on a tensor's values.",
}


def passes_with_breaks(draw: Draw) -> Derivable:
    operators = draw(12, 10, 14, 16)
    breaks = draw(3, 2, 4, 5, 6)
    return Derivable(
        f"A function applies {operators} elementwise operators to one tensor, each to the result "
        f"of the last. At {breaks} separate places between them, it calls `print` on a message. "
        "How many passes over memory does it make under `torch.compile`?",
        COUNT,
        2 * (breaks + 1),
        f"{breaks} graph breaks leave {breaks + 1} graphs. Each becomes one kernel, which reads "
        f"the tensor and writes it: {2 * (breaks + 1)} passes, where one graph would make 2.",
        mistakes=[
            (2, "That is with one graph. What does Dynamo do when it meets `print`?"),
            (2 * operators, "That is eager mode. Between the prints, the operators still fuse."),
            (2 * breaks, "Count the pieces, and not the cuts."),
            (breaks + 1, "That counts the kernels. Each both reads and writes."),
        ],
    )


def cases(rng: Generator) -> list[Case]:
    """All have one shape and one limit, so that only the first has to be compiled."""

    def case(
        label: str, scale: float, padded: int, outlier: float = 0, is_in_padding: bool = False
    ) -> Case:
        gate = normal(rng, 7, 12, scale=scale)
        up = normal(rng, 7, 12, scale=scale)
        is_real = rng.permutation(7) >= padded
        if outlier:
            row = rng.choice(np.flatnonzero(~is_real if is_in_padding else is_real))
            gate[row, 3] = abs(outlier)
            up[row, 3] = outlier
        return Case(label, {"gate": gate, "up": up, "is_real": is_real, "limit": 30.0})

    return [
        case("under the limit", 1, 0),
        case("over the limit", 1, 0, outlier=9),
        case("under the limit, with padding", 1, 3),
        case("over the limit and negative, with padding", 1, 2, outlier=-9),
        case("over the limit only in the padding", 1, 2, outlier=9, is_in_padding=True),
        case("all zeros", 0, 1),
    ]


def judge(case: Case, run: Compiled) -> None:
    gate, up = shared.wide(case, "gate", "up")
    is_real = case.inputs["is_real"]
    limit = case.inputs["limit"]
    plain = gate / (1 + np.exp(-gate)) * up
    largest = np.abs(plain).max()
    got = run["results"]
    if not largest and np.isnan(got["hidden"]).any():
        raise Mistake(
            "`hidden` has NaN in it. With `largest` at 0, `limit / largest` is ∞, and 0 × ∞ is "
            "NaN. Choose with `torch.where`, and not by multiplying."
        )
    hidden = plain * limit / max(largest, limit)
    wrong_hidden = {
        "`hidden` is not scaled down, though an entry is further from 0 than `limit`.": plain,
        "`hidden` is scaled even when it is under the limit.": plain * limit / (largest or 1),
        "Each entry is clamped. The whole tensor should be scaled.": plain.clip(-limit, limit),
    }
    shared.compare("hidden", got["hidden"], hidden, wrong_hidden, TOLERANCE)

    squares = (hidden[is_real] ** 2).sum()
    wrong_squares = {
        "`size` is taken before `hidden` is scaled down.": np.mean(plain[is_real] ** 2),
        "`size` includes the padding.": np.mean(hidden**2),
        "`size` leaves the padding out of the sum, but not out of the count.": (
            squares / hidden.size
        ),
        "`size` divides by the real tokens, but each has a whole row of entries.": (
            squares / is_real.sum()
        ),
    }
    wrong_sizes = {text: np.sqrt(each) for text, each in wrong_squares.items()}
    size = np.sqrt(squares / hidden[is_real].size)
    wrong_sizes["`size` is the mean square. Take its root."] = size**2
    shared.compare("size", got["size"], size, wrong_sizes, TOLERANCE)


def budget(case: Case, run: Compiled) -> str:
    if run["breaks"]:
        first, *others = run["breaks"]
        why = advice_for(first["reason"], REASONS) or f"Dynamo says: {first['reason'].strip('.')}."
        more = f" Dynamo met {len(run['breaks'])} in all." if others else ""
        raise Mistake(f"There is a graph break here. {why}{more}", first["line"])
    if run["graphs"] != 1:
        raise Mistake(f"That runs as {run['graphs']} graphs, and the budget is exactly one.")
    if not run["is_all_traced"]:
        raise Mistake("One of the results is made outside the graph. Both should be its tensors.")
    return "One graph, from the inputs to both results."


EXERCISE = Exercise(
    name="graph_breaks",
    position=8,
    title="Keep the graph whole",
    question=passes_with_breaks,
    cases=cases,
    harness=Call("compiled"),
    judge=judge,
    budget=budget,
    counts=lambda case, run: {"graphs": str(run["graphs"]), "breaks": str(len(run["breaks"]))},
    hints=(
        "Python must never need to know a value, and no shape may depend on one.",
        "There are three breaks: the `if`, the indexing by a mask, and `.item()`. Choose the scale "
        "with `torch.where`. Put 0 in place of the padding, and divide by the count of the rest.",
        "`mean_squares = torch.where(is_real, hidden.square().mean(1), 0.0)`",
    ),
    example=WrongAnswer(
        "This answer has no `if`, but still asks Python for a number.",
        "is_real.sum())",
        "is_real.sum().item())",
    ),
)
