"""If every rank sends before it receives, nobody's send ever ends."""

from numpy.random import Generator

from labs.kit.child.rank_events import Ranks
from labs.kit.exercise import Call, Case, Exercise, WrongAnswer
from labs.kit.judging.inputs import normal
from labs.kit.judging.rank_checks import compare, count_messages, require_only_messages
from labs.kit.quantities import TIME
from labs.kit.questions import Derivable, Draw
from labs.ring_allreduce.exercises.shared import explain_ring, float64, ranks_label
from labs.ring_allreduce.observed import Array


def message_time(draw: Draw) -> Derivable:
    kilobytes = draw(200, 100, 400, 600)
    latency = draw(3, 2, 5)
    bandwidth = draw(100, 50)
    moving = kilobytes / bandwidth
    return Derivable(
        f"A link has a latency of {latency} µs and a bandwidth of {bandwidth} GB/s. Four ranks "
        f"each send {kilobytes} kB to the next, all at the same moment. How long does that take?",
        TIME,
        (latency + moving) / 1e6,
        f"Each message has a link to itself, so four take as long as one: {latency} µs + "
        f"{kilobytes} kB / {bandwidth} GB/s = {latency + moving:g} µs.",
        mistakes=[
            (4 * (latency + moving) / 1e6, "The four links work at the same time."),
            (moving / 1e6, "That is the bytes alone. Add the latency."),
        ],
    )


def cases(rng: Generator) -> list[Case]:
    return [Case(ranks_label(ranks), {"arrays": normal(rng, ranks, 6)}) for ranks in (3, 2, 4)]


def judge(case: Case, run: Ranks[Array]) -> None:
    require_only_messages(run)
    arrays = float64(case, "arrays")
    for rank, result in enumerate(run["ranks"]):
        wrong_outputs = {
            "Each rank returns its own array.": arrays[rank],
            "The ring runs backwards. Send to `rank + 1`.": arrays[(rank + 1) % len(arrays)],
        }
        compare("the result", result["x"], arrays[rank - 1], wrong_outputs, rank)


EXERCISE = Exercise(
    name="pass_along",
    position=1,
    title="Break the deadlock",
    question=message_time,
    cases=cases,
    harness=Call("returning", function="pass_along"),
    judge=judge,
    explain=explain_ring,
    counts=count_messages,
    hints=(
        "Somebody has to reach a receive before their send has finished.",
        "Describe the send and the receive with a `dist.P2POp` each. Start both with "
        "`dist.batch_isend_irecv`, and then wait for each request that it returns.",
        "`send = dist.P2POp(dist.isend, outgoing, (rank + 1) % ranks)`, the same with "
        "`dist.irecv`, and `for request in dist.batch_isend_irecv([send, receive]):`",
    ),
    example=WrongAnswer(
        "This answer starts the send as a batch of its own, and waits for it straight away.",
        "    for request in dist.batch_isend_irecv([send, receive]):\n        request.wait()",
        "    for each in (send, receive):\n        dist.batch_isend_irecv([each])[0].wait()",
    ),
)
