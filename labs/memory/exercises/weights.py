"""Weights take their count times their size, and idle experts take room too."""

from numpy.random import Generator

from labs.kit.exercise import Call, Case, Exercise, WrongAnswer
from labs.kit.judging.formulas import Expected, count_returned, judge_number
from labs.kit.quantities import BYTES, GIB
from labs.kit.questions import Derivable, Draw
from labs.memory.exercises.shared import between


def weights_on_a_rank(draw: Draw) -> Derivable:
    total = draw(64, 48, 72, 96, 120)
    active = draw(8, 6, 10)
    ranks = draw(4, 8, 16)
    size = total * 1e9 * 2 / ranks
    return Derivable(
        f"A mixture of experts has {total} billion parameters, of which each token uses {active} "
        f"billion. They take 2 bytes each, and {ranks} ranks share them evenly. How much memory "
        "do the weights take on one rank?",
        BYTES,
        size,
        f"All {total} billion must be there: {total} × 10⁹ × 2 / {ranks} = {size / 1e9:g} GB, "
        f"which is {size / GIB:.2f} GiB.",
        mistakes=[
            (size * active / total, "That is the active parameters. The idle ones take room too."),
            (size * ranks, "That is the whole model, and not one rank's share."),
            (size / 2, "Each parameter takes 2 bytes."),
        ],
    )


def cases(rng: Generator) -> list[Case]:
    return [
        _case(rng, "a dense model on one rank", active_share=1, bytes_each=2, ranks=1),
        _case(rng, "a mixture of experts on 4 ranks", active_share=0.125, bytes_each=2, ranks=4),
        _case(rng, "4-bit weights on 3 ranks", active_share=0.25, bytes_each=0.5, ranks=3),
    ]


def _case(rng: Generator, label: str, active_share: float, bytes_each: float, ranks: int) -> Case:
    total = between(rng, 7e9, 90e9)
    active = int(active_share * total)
    right = total * bytes_each / ranks / GIB
    mistakes = [
        (right * GIB / 1e9, "That is in GB. A GiB is 2³⁰ bytes, which is 7% more than 10⁹."),
        (right * active_share, "That is the active parameters. The next token may use any expert."),
        (right * ranks, "That is the whole model. The ranks share it."),
        (right * 1024, "That is in MiB, or 2²⁰ bytes."),
        (right * 2 / bytes_each, "A parameter is not always 2 bytes: use `bytes_each`."),
        (int(right), "Do not round down: use `/`, and not `//`."),
    ]
    inputs = {"total": total, "active": active, "bytes_each": bytes_each, "ranks": ranks}
    return Case(label, inputs, Expected(right, mistakes))


EXERCISE = Exercise(
    name="weights",
    position=1,
    title="Weigh the weights",
    question=weights_on_a_rank,
    cases=cases,
    harness=Call("formula", function="weights_gib"),
    judge=judge_number,
    counts=count_returned,
    hints=(
        "Which parameters must be in memory when a token arrives? And which unit was asked for?",
        "One mistake is the first name on the line, and the other is the last number.",
        "Use `total`, and divide by `2**30`.",
    ),
    example=WrongAnswer("This answer counts every parameter, but divides by 10⁹.", "2**30", "1e9"),
)
