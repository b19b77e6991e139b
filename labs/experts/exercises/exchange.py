"""An uneven all-to-all needs its counts first, and its gradient is the same exchange in reverse."""

import numpy as np
from numpy.random import Generator

from labs.experts import costs
from labs.experts.exercises.shared import sent_by_all
from labs.experts.matching import by_rank
from labs.experts.observed import Exchanged
from labs.kit.child.outcome import Failure
from labs.kit.child.rank_events import Ranks
from labs.kit.exercise import Call, Case, Exercise, Mistake, WrongAnswer
from labs.kit.judging.inputs import normal
from labs.kit.judging.rank_checks import compare, count_calls, explain_ranks
from labs.kit.quantities import BYTES, show
from labs.kit.questions import Derivable, Draw

WIDTH = 64


def sent_in_a_dispatch(draw: Draw) -> Derivable:
    tokens = draw(4096, 1024, 2048, 8192)
    ranks = draw(4, 2, 8)
    rows = tokens * 8 * 2048 * 2
    sent = costs.exchange_bytes(costs.QWEN3, tokens, ranks)
    return Derivable(
        f"{ranks} ranks share 128 experts. Each rank has {tokens:,} tokens of width 2,048, in "
        "bf16, and each token chooses 8 experts. The load is even. How much does one rank send to "
        "the others in the dispatch, if it sends a row for each choice?",
        BYTES,
        sent,
        f"Its rows take {tokens:,} × 8 × 2,048 × 2 = {show(rows, BYTES)}. One in {ranks} is for "
        f"its own experts, so it sends {show(sent, BYTES)}.",
        mistakes=[
            (rows, "The rows for its own experts do not leave."),
            (sent / 8, "A token is sent once for each of its choices."),
        ],
    )


def cases(rng: Generator) -> list[Case]:
    def case(label: str, counts: list[list[int]]) -> Case:
        table = np.array(counts)
        rows = [normal(rng, total, WIDTH) for total in table.sum(1)]
        d_arrived = [normal(rng, total, WIDTH) for total in table.sum(0)]
        return Case(label, {"counts": table, "rows": rows, "d_arrived": d_arrived})

    return [
        case("2 ranks swap 2 rows each", [[1, 2], [2, 3]]),
        case("2 ranks, uneven", [[1, 3], [2, 4]]),
        case("3 ranks send everything to rank 1", [[0, 4, 0], [0, 2, 0], [0, 7, 0]]),
        case("3 ranks, and one has no rows", [[2, 9, 1], [0, 0, 0], [5, 0, 3]]),
    ]


def _exchanged(held: list[np.ndarray], counts: np.ndarray) -> list[np.ndarray]:
    pieces = [by_rank(rows, own) for rows, own in zip(held, counts, strict=True)]
    return [np.concatenate(arriving) for arriving in zip(*pieces, strict=True)]


def judge(case: Case, run: Ranks[Exchanged]) -> None:
    counts, rows, d_arrived = case.inputs.values()
    for rank, want in enumerate(_exchanged(rows, counts)):
        wrong_outputs = {f"Rank {rank} returns its own rows. Nothing was exchanged.": rows[rank]}
        compare("arrived", run["ranks"][rank]["arrived"], want, wrong_outputs, rank)
    for rank, want in enumerate(_exchanged(d_arrived, counts.T)):
        got = run["ranks"][rank]["d_rows"]
        if got is None and want.size:
            raise Mistake(
                "The rows arrive, but no gradient comes back. Autograd does not see a collective, "
                "so it must be inside an `autograd.Function`."
            )
        wrong_outputs = {
            f"Rank {rank} keeps the gradients of the rows that it received. They must go back to "
            "the ranks that sent those rows.": d_arrived[rank]
        }
        if got is not None:
            compare("d_rows", got, want, wrong_outputs, rank)


def budget(case: Case, run: Ranks[Exchanged]) -> str:
    counts = case.inputs["counts"]
    needed = 2 * (counts.sum() - counts.trace()) * WIDTH * 4
    if sent_by_all(run) > needed + 2 * len(counts) * counts.nbytes:
        raise Mistake(
            f"The ranks send {sent_by_all(run):,.0f} bytes. The rows that must move, and their "
            f"gradients, take only {needed:,}."
        )
    return "Apart from counts, only the rows that must move are sent, and their gradients."


def explain(case: Case, failure: Failure) -> str | None:
    if "all_to_all" in failure.message and "bytes" in failure.message:
        return f"{failure.message} What one rank sends to another is what that one must receive."
    if "split_sizes to sum exactly" in failure.message:
        return (
            f"{failure.message} An all-to-all's sizes must add up to its tensors' rows. On the way "
            "back, the rows to send are those that arrived."
        )
    return explain_ranks(case, failure)


EXERCISE = Exercise(
    name="exchange",
    position=9,
    title="Exchange uneven pieces, both ways",
    question=sent_in_a_dispatch,
    cases=cases,
    harness=Call("exchange"),
    judge=judge,
    budget=budget,
    explain=explain,
    counts=count_calls,
    hints=(
        "The counts are themselves an all-to-all, and an even one: one number for each rank.",
        "With no sizes given, `all_to_all_single` cuts its tensors evenly. On the way back, what "
        "was received is sent, and what was sent is received.",
        "`dist.all_to_all_single(arriving, counts)` into a new tensor, and "
        "`all_to_all(d_arrived, ctx.receive, ctx.send)`.",
    ),
    example=WrongAnswer(
        "This answer uses the forward pass's sizes again on the way back.",
        "d_arrived, ctx.receive, ctx.send",
        "d_arrived, ctx.send, ctx.receive",
    ),
    has_kernel=False,
)
