"""Eight steps from one message to a training step whose messages cost nothing."""

from functools import partial

from labs.kit.exercise import Case, Exercise, Seen, WrongAnswer
from labs.kit.quantities import TIME, show
from labs.kit.rank_checks import calls_made, messages_sent
from labs.ring_allreduce import cases, judges, questions, training_judges
from labs.ring_allreduce.figures import drawings


def _fitted(case: Case, seen: Seen) -> dict[str, str]:
    return {
        "latency": show(seen["latency"], TIME),
        "bandwidth": f"{seen['bandwidth'] / 1e9:.3g} GB/s",
    }


def _order(case: Case, seen: Seen) -> dict[str, str]:
    names = {"compute": "backward", "all_reduce": "start", "wait": "wait"}
    kinds = [event["kind"] for event in seen["ranks"][0]["events"]]
    return {"in order": " ".join(names.get(kind, kind) for kind in kinds)}


_exercise = partial(Exercise, counts=messages_sent, explain=judges.explain)

EXERCISES = (
    _exercise(
        name="pass_along",
        title="Break the deadlock",
        question=questions.message_time,
        cases=cases.pass_along,
        judge=judges.pass_along,
        hints=(
            "Somebody has to reach a receive before their send has finished.",
            "`dist.isend` starts a send and returns at once. Keep what it returns, receive, and "
            "then wait.",
            "`sending = dist.isend(outgoing, (rank + 1) % ranks)`, and `sending.wait()` after the "
            "receive.",
        ),
        example=WrongAnswer(
            "This answer uses `isend`, and waits for it straight away.",
            "(rank + 1) % ranks)\n",
            "(rank + 1) % ranks)\n    sending.wait()\n",
        ),
    ),
    _exercise(
        name="reduce_scatter",
        title="Sum round the ring",
        question=questions.chunk_sent,
        cases=cases.chunked,
        judge=judges.reduce_scatter,
        budget=judges.half_a_ring,
        picture=drawings.learners_ring,
        hints=(
            "What you receive in one step is what you send in the next.",
            "In step 0 you send chunk `rank - 1`. Your neighbour follows the same rule, so what "
            "arrives is one further back. Each step moves both back by one, modulo `ranks`.",
            "`swap(chunks[(rank - step - 1) % ranks], incoming)`, and then add `incoming` to the "
            "chunk before that.",
        ),
        example=WrongAnswer(
            "This answer adds what arrives to the chunk that it has just sent.",
            "step - 2",
            "step - 1",
        ),
    ),
    _exercise(
        name="all_gather",
        title="Hand the sums round",
        question=questions.bytes_sent,
        cases=cases.chunked,
        judge=judges.all_gather,
        budget=judges.half_a_ring,
        picture=drawings.learners_ring,
        hints=(
            "At first you have one chunk that is worth sending. After a step you have another.",
            "Send chunk `rank` first. Nothing is added, so `swap` can receive straight into the "
            "chunk before it.",
            "`swap(chunks[(rank - step) % ranks], chunks[(rank - step - 1) % ranks])`",
        ),
        example=WrongAnswer(
            "This answer keeps the indices of the reduce-scatter.",
            "chunks[(rank - step) % ranks], chunks[(rank - step - 1) % ranks]",
            "chunks[(rank - step - 1) % ranks], chunks[(rank - step - 2) % ranks]",
        ),
    ),
    _exercise(
        name="all_reduce",
        title="Any length on any ring",
        question=questions.ring_time,
        cases=cases.all_reduce,
        judge=judges.all_reduce,
        budget=judges.a_whole_ring,
        explain=judges.explain_chunks,
        hints=(
            "The chunks need not be equal, so long as all ranks cut them alike.",
            "`flat.tensor_split(ranks)` always gives `ranks` views, which differ in size by one "
            "at most. Then `incoming` must follow the size of `target`.",
            "`incoming = torch.empty_like(target)`",
        ),
        example=WrongAnswer(
            "This answer cuts the chunks well, and receives them all into a buffer of one size.",
            "torch.empty_like(target)",
            "torch.empty_like(chunks[0])",
        ),
    ),
    _exercise(
        name="doubling",
        title="Fewer, larger messages",
        question=questions.crossover,
        cases=cases.doubling,
        judge=judges.doubling,
        budget=judges.few_messages,
        picture=drawings.learners_messages,
        hints=(
            "Send everything that you know so far, and not just your own array.",
            "Loop over the distances 1, 2, 4 and so on. `rank ^ distance` flips one bit, so your "
            "partner's partner is you.",
            "`swap(x, incoming, rank ^ distance, rank ^ distance)`, and then `x += incoming`.",
        ),
        example=WrongAnswer(
            "This answer adds 1 to the distance, where it should double it.",
            "distance *= 2",
            "distance += 1",
        ),
    ),
    _exercise(
        name="fit",
        title="Find the link's two numbers",
        question=questions.link_used,
        cases=cases.fit,
        judge=training_judges.fit,
        counts=_fitted,
        hints=(
            "Set the fitted line beside the ring's formula, term by term.",
            "The intercept is 2(n − 1) latencies, and the slope is 2(n − 1)/n over the bandwidth. "
            "`np.polyfit` multiplies each error by its `w` before it squares it.",
            "`np.polyfit(sizes, seconds, 1, w=1 / seconds)`",
        ),
        example=WrongAnswer(
            "This answer has the right formulas and an unweighted fit.", ", w=1 / seconds", ""
        ),
    ),
    _exercise(
        name="overlap",
        title="Send while you work",
        question=questions.overlap_gain,
        cases=cases.overlap,
        judge=training_judges.overlap,
        budget=training_judges.hidden_behind_compute,
        counts=_order,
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
    ),
    _exercise(
        name="sharded",
        title="Keep only your shard",
        question=questions.critical_batch,
        cases=cases.sharded,
        judge=training_judges.sharded,
        budget=training_judges.three_halves,
        counts=calls_made,
        hints=(
            "These are the two halves of the ring, used apart.",
            "Both calls take the output first. The side that has a piece for every rank is a "
            "list, and `d_whole.chunk(ranks)` gives the blocks of rows.",
            "`dist.reduce_scatter(d_shard, list(d_whole.chunk(ranks)))`",
        ),
        example=WrongAnswer(
            "This answer all-reduces the whole gradient, and keeps its own block.",
            "dist.reduce_scatter(d_shard, list(d_whole.chunk(ranks)))",
            "dist.all_reduce(d_whole)\n    d_shard = d_whole.chunk(ranks)[dist.get_rank()]",
        ),
    ),
)
