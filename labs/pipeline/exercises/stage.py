"""Activations go forward from rank to rank, and their gradients come back."""

from numpy.random import Generator

from labs.kit.child.outcome import Failure
from labs.kit.child.rank_events import Ranks
from labs.kit.exercise import Call, Case, Exercise, Mistake, WrongAnswer
from labs.kit.judging.rank_checks import (
    compare,
    explain_ranks,
    remark_on_nccl,
    require_only_messages,
)
from labs.kit.quantities import SHARE, show
from labs.kit.questions import Derivable, Draw
from labs.pipeline.exercises.shared import counted, gradients, random_model, traffic
from labs.pipeline.observed import Usage


def busy_share(draw: Draw) -> Derivable:
    stages = draw(4, 3, 5, 8, 10)
    return Derivable(
        f"A model is cut into {stages} equal stages, and one batch goes through them and back. For "
        "what share of the step is any one rank at work?",
        SHARE,
        1 / stages,
        f"There is one batch, and it is on one rank at a time: 1 / {stages} = "
        f"{show(1 / stages, SHARE)}.",
        mistakes=[(1 - 1 / stages, "That is the share for which it is idle.")],
    )


def cases(rng: Generator) -> list[Case]:
    return [Case(counted(ranks, "rank", "ranks"), random_model(rng, ranks)) for ranks in (2, 1, 4)]


def judge(case: Case, run: Ranks[Usage]) -> None:
    require_only_messages(run)
    want = gradients(case)
    for rank in reversed(range(len(want))):  # as the gradients flow, to find where they go wrong
        grads = run["ranks"][rank]["grads"]
        if grads is None:
            raise Mistake(
                f"Rank {rank}'s layers have no gradient. It never went back through them."
            )
        if not grads.any():
            raise Mistake(f"Rank {rank}'s gradient is all zeros. Is `d_y` used before it arrives?")
        try:
            compare("grad", grads[0], want[rank], {}, rank)
        except Mistake as mistake:
            if rank == len(want) - 1:
                raise
            raise Mistake(
                f"{mistake} The later ranks are right, so look at what reaches this one. It needs "
                "the gradient of the next rank's input, in a buffer of its own, with `y` untouched."
            ) from None


def explain(case: Case, failure: Failure) -> str | None:
    if "no_rank" in failure.facts:
        return f"{failure.message} The first rank has none before it, and the last none after."
    return explain_ranks(case, failure)


def counts(case: Case, run: Ranks[Usage]) -> dict[str, str]:
    return {"messages": traffic(run["ranks"])} | remark_on_nccl(run)


EXERCISE = Exercise(
    name="stage",
    position=1,
    title="There and back",
    question=busy_share,
    cases=cases,
    harness=Call("stage"),
    judge=judge,
    explain=explain,
    counts=counts,
    hints=(
        "This rank's y is the next rank's x. So the gradient of its y is that rank's `x.grad`.",
        "Receive into a tensor shaped like `y`, and hand it to `y.backward`. Every rank but "
        "the first then sends `x.grad` on.",
        "`dist.recv(d_y, rank + 1)`, then `y.backward(d_y)`.",
    ),
    example=WrongAnswer(
        "This answer sends `x` back, where it should send its gradient.",
        "dist.send(x.grad,",
        "dist.send(x.detach(),",
    ),
)
