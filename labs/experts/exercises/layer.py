"""Rows arrive in order of sender, and the grouped matmul wants them in order of expert."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.random import Generator

from labs.experts import costs, matching
from labs.experts.exercises.shared import sent_by_all
from labs.experts.matching import best, by_rank, clear_rows, is_clear
from labs.experts.observed import BothPasses, LayerRun
from labs.kit.child.rank_events import Ranks
from labs.kit.exercise import Call, Case, Exercise, Mistake, WrongAnswer
from labs.kit.judging.inputs import normal
from labs.kit.judging.rank_checks import collectives, explain_ranks, remark_on_nccl
from labs.kit.quantities import BYTES, TIME, show
from labs.kit.questions import Derivable, Draw

WIDTH = 32
HIDDEN = 12
LABEL_BYTES = 16  # what may go with each row: its expert's number and its gate, say


def time_on_the_links(draw: Draw) -> Derivable:
    mebibytes = draw(112, 56, 96, 192, 224)
    layers = draw(48, 24, 32)
    once = mebibytes * 2**20 / 450e9
    seconds = costs.EXCHANGES * layers * once
    return Derivable(
        f"In one layer's dispatch, a rank sends {mebibytes} MiB, at 450 GB/s. The model has "
        f"{layers} such layers. For how long is the rank sending rows, or their gradients, in a "
        "training step?",
        TIME,
        seconds,
        f"The dispatch takes {show(once, TIME)}. The combine sends as much, and each has a "
        f"backward pass: 4 × {layers} × {show(once, TIME)} = {show(seconds, TIME)}.",
        mistakes=[
            (seconds / 4, "That is the dispatches alone. The results must come back."),
            (seconds / 2, "That is one pass. Each exchange happens again on the way back."),
        ],
    )


def cases(rng: Generator) -> list[Case]:
    def case(
        model: str,
        tokens: Sequence[int],
        experts: int,
        top_k: int,
        only: Sequence[int] = (),
        label: str = "",
    ) -> Case:
        """With `only`, the router chooses among those experts."""
        weights = matching.random_weights(rng, experts, WIDTH, HIDDEN)
        if only:
            weights["router"][:, 0] = np.isin(range(experts), only)

        def draw(count: int) -> np.ndarray:
            x = normal(rng, count, WIDTH)
            x[:, 0] = 2 if only else x[:, 0]
            return x

        def is_fit(x: np.ndarray) -> np.ndarray:
            logits = x @ weights["router"].T
            is_allowed = np.isin(best(logits, top_k), only or range(experts)).all(1)
            return is_clear(logits, top_k) & is_allowed

        x = clear_rows(draw, is_fit, sum(tokens))
        inputs = {
            "x": by_rank(x, tokens),
            "d_y": by_rank(normal(rng, *x.shape), tokens),
            "weights": weights,
            "top_k": top_k,
            "renormalise": model == "Mixtral",
        }
        return Case(
            f"{model}, top {top_k} of {experts} on {len(tokens)} ranks{label}",
            inputs,
            cache(partial(_by_transformers, model, inputs)),
        )

    return [
        case("Mixtral", (9, 7), 8, 2),
        case("Qwen3-MoE", (4, 6), 4, 1, only=[2], label=", all to one expert"),
        case("Mixtral", (5, 1, 6), 9, 2, only=[0, 2, 7], label=", six of them empty"),
        case("Qwen3-MoE", (11, 8, 13), 12, 4),
    ]


def _by_transformers(model: str, inputs: dict[str, Any]) -> BothPasses:
    from labs.experts import blocks  # torch and transformers, which a question does not need

    weights = inputs["weights"]
    block = blocks.build(model, weights["down"].shape, inputs["top_k"])
    x = np.concatenate(inputs["x"])
    return blocks.both_passes(block, x, np.concatenate(inputs["d_y"]), weights)


def _chosen(case: Case, x: np.ndarray) -> np.ndarray:
    return best(x @ case.inputs["weights"]["router"].T, case.inputs["top_k"])


def judge(case: Case, run: Ranks[LayerRun]) -> None:
    try:
        matching.require_outputs(case, run["ranks"], case.expected())
    except Mistake as mistake:
        if _is_given_the_right_rows(case, run):
            raise Mistake(
                f"Every expert gets the right rows, so look at what follows, and at the gates. "
                f"{mistake}"
            ) from None
        raise
    matching.require_gradients(case, run["ranks"], case.expected())


def _is_given_the_right_rows(case: Case, run: Ranks[LayerRun]) -> bool:
    """False if the first grouped matmul is not of tokens at all. A stray token is a Mistake."""
    x = np.concatenate(case.inputs["x"])
    chosen = _chosen(case, x)
    token_of = {row.tobytes(): token for token, row in enumerate(x)}
    pairs = []
    for rank, result in enumerate(run["ranks"]):
        for call in result["calls"][:1]:
            ends = call["ends"]
            for own, rows in enumerate(np.split(call["rows"], ends)[:-1]):
                pairs += [(token_of.get(row.tobytes()), rank * len(ends) + own) for row in rows]
    for token, expert in pairs:
        if token is not None and expert not in chosen[token]:
            raise Mistake(
                f"Expert {expert} is given a token that chose {chosen[token].tolist()}. The rows "
                "arrive in order of sender, and only within each sender's in order of expert."
            )
    return len({pair for pair in pairs if pair[0] is not None}) == chosen.size


def _rows_that_move(case: Case) -> int:
    own = len(case.inputs["weights"]["down"]) // len(case.inputs["x"])
    ranks = enumerate(case.inputs["x"])
    return sum(int((_chosen(case, x) // own != rank).sum()) for rank, x in ranks)


def budget(case: Case, run: Ranks[LayerRun]) -> str:
    for result in run["ranks"]:
        calls = result["calls"]
        if len(calls) not in (2, 3) and any(len(call["rows"]) for call in calls):
            raise Mistake(
                f"A rank calls `grouped_matmul` {len(calls)} times. One call for each of "
                "an expert's matrices should serve all its experts."
            )
    if not any(result["calls"] for result in run["ranks"]):
        raise Mistake("`grouped_matmul` is never called.")
    rows = costs.EXCHANGES * _rows_that_move(case)
    counts = 8 * len(case.inputs["weights"]["down"]) * len(run["ranks"]) ** 2
    if sent_by_all(run) > rows * (WIDTH * 4 + LABEL_BYTES) + counts:
        raise Mistake(
            f"The ranks send {sent_by_all(run):,.0f} bytes. The rows whose expert is on another "
            f"rank take {rows * WIDTH * 4:,}, in all four exchanges."
        )
    return "Only rows whose expert is on another rank are sent, and the experts run together."


def traffic(case: Case, run: Ranks[LayerRun]) -> dict[str, str]:
    return {
        "collectives on each rank": str(len(collectives(run["ranks"][0]))),
        "sent by all the ranks": show(sent_by_all(run), BYTES),
    } | remark_on_nccl(run)


EXERCISE = Exercise(
    name="layer",
    position=10,
    title="Match Mixtral and Qwen3 on real ranks",
    question=time_on_the_links,
    cases=cases,
    harness=Call("layer"),
    judge=judge,
    budget=budget,
    explain=explain_ranks,
    counts=traffic,
    hints=(
        "It is exercise 3 again: label each row with its expert, sort, and afterwards unsort.",
        "With two ranks and three experts on each, the pieces that arrive are for experts 0, 1, 2, "
        "0, 1, 2. `arriving.flatten()` has their lengths, and `repeat_interleave` takes those.",
        "`labels = torch.arange(len(down), device=x.device).repeat(ranks)`, and then "
        "`labels.repeat_interleave(arriving.flatten()).argsort()`.",
    ),
    example=WrongAnswer(
        "This answer regroups the rows, and sends the results back as they are.",
        "    results = results[regroup.argsort()]\n",
        "",
    ),
    has_kernel=False,
)
