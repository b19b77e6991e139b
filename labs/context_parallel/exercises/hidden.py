"""A step's work grows with the square of a shard, and its send only with the shard."""

from numpy.random import Generator

from labs.context_parallel import costs
from labs.kit.exercise import Call, Case, Exercise, WrongAnswer
from labs.kit.judging.formulas import Expected, count_returned, judge_number
from labs.kit.quantities import COUNT
from labs.kit.questions import Derivable, Draw


def tokens_that_hide_a_send(draw: Draw) -> Derivable:
    teraflops = draw(600, 400, 800)
    gigabytes = draw(50, 25, 100)
    heads = draw(32, 64, 128)
    ratio = teraflops * 1000 // gigabytes
    tokens = ratio * 8 // heads
    return Derivable(
        f"Attention runs at {teraflops} TFLOP/s, and a link carries {gigabytes} GB/s. A layer has "
        f"{heads} query heads and 8 key/value heads, in bf16, with no mask. With how many tokens "
        "on each rank does a step take just as long as its send?",
        COUNT,
        tokens,
        f"Set 4T² × {heads}d / C equal to 4T × 8d / β. Then T = (C / β) × 8 / {heads} = "
        f"{ratio:,} × 8 / {heads} = {tokens:,}.",
        mistakes=[
            (ratio, "All the query heads compute, and only the key/value heads are sent."),
            (tokens / 2, "Both keys and values are sent, at 2 bytes a number."),
            (tokens * 2, "A score costs two products, of 2d FLOPs each."),
        ],
    )


def cases(rng: Generator) -> list[Case]:
    def case(heads: int, kv_heads: int, dim: int, element_bytes: int) -> Case:
        model = costs.Heads(heads, kv_heads, dim, element_bytes)
        peak = float(rng.integers(200, 1000) * 1e12)
        bandwidth = float(rng.integers(20, 500) * 1e9)
        tokens = costs.least_tokens(peak, bandwidth, model)
        group = heads / kv_heads
        mistakes = [
            (tokens * group, "Only the key/value heads are sent, and all the heads compute."),
            (tokens * group**2, "The two numbers of heads are the wrong way round."),
            (tokens * 2 / element_bytes, f"Here `element_bytes` is {element_bytes}, and not 2."),
            (tokens / 2, "That is half. Are both k and v sent, at `element_bytes` a number?"),
            (tokens * 2, "That is double. Is a score two products, of 2 × dim FLOPs each?"),
        ]
        return Case(
            f"heads={heads}, kv_heads={kv_heads}, dim={dim}, element_bytes={element_bytes}",
            model._asdict() | {"peak": peak, "bandwidth": bandwidth},
            Expected(tokens, mistakes),
        )

    return [case(24, 8, 128, 2), case(12, 12, 64, 4), case(40, 1, 96, 1)]


EXERCISE = Exercise(
    name="hidden",
    position=4,
    title="Find the shard that hides its send",
    question=tokens_that_hide_a_send,
    cases=cases,
    harness=Call("formula", function="least_tokens"),
    judge=judge_number,
    counts=count_returned,
    hints=(
        "Write the two times, set them equal, and cancel one factor of the tokens.",
        "For T tokens, a step is `4 * heads * dim` × T² FLOPs, and its message is "
        "`2 * kv_heads * dim * element_bytes` × T bytes.",
        "`peak / bandwidth * kv_heads / heads * element_bytes / 2`",
    ),
    example=WrongAnswer(
        "This answer sends a copy of the keys for every query head.", "2 * kv_heads", "2 * heads"
    ),
)
