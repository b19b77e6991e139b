"""Chunked prefill: every decode goes in every step, and prompts fill the rest of its budget."""

from numpy.random import Generator

from labs.kit.exercise import Call, Case, Exercise, Mistake, WrongAnswer
from labs.kit.quantities import COUNT
from labs.kit.questions import Derivable, Draw
from labs.serving import workloads
from labs.serving.exercises import shared
from labs.serving.observed import Decisions
from labs.serving.simulation import Arrival, Server


def largest_chunk(draw: Draw) -> Derivable:
    decoding = draw(60, 40, 80, 120)
    promise = draw(10, 14, 18)
    tokens = (promise - 2) * 1000 // 16
    return Derivable(
        f"{decoding} requests are decoding, and you have promised them a token every {promise} ms. "
        "Reading all the keys takes 2 ms of each step. How many tokens of a new prompt can join a "
        "step?",
        COUNT,
        tokens - decoding,
        f"The linear layers may take {promise} − 2 = {promise - 2} ms, which at 16 µs each is "
        f"{tokens:,} tokens. The decodes are {decoding} of those, which leaves "
        f"{tokens - decoding}.",
        mistakes=[
            (tokens, "That is the step's whole budget. Each decode takes a token of it."),
            (promise * 1000 // 16 - decoding, "The keys take some of the time."),
            (
                tokens - 300,
                "The arithmetic and the reading of the weights overlap: take the longer.",
            ),
        ],
        given=shared.THE_CLOCK,
    )


def cases(rng: Generator) -> list[Case]:
    def case(label: str, rows: list[tuple[float, int, int]], tokens: int) -> Case:
        server = Server(pages=4096, max_batch_tokens=tokens)
        label = f"{label}, {tokens} tokens a step"
        return shared.serving_case(label, shared.requests(rng, rows, 64), server)

    times = [1000 * seconds for seconds in workloads.poisson_times(rng, 16, rate=80)]
    prompts = workloads.lengths(rng, 16, mean=700, most=3000)
    outputs = workloads.lengths(rng, 16, mean=16, most=64)
    system = workloads.text(rng, 40)
    alike = [Arrival(ms / 1000, system + workloads.text(rng, 5), 3, 64) for ms in (0, 15, 60)]
    return [
        case("one prompt of 20", [(0, 20, 2)], 8),
        case("a long prompt joins a decode", [(0, 3, 8), (6, 24, 2)], 8),
        case("four short prompts", [(0, 3, 3), (0, 1, 2), (0, 2, 4), (0, 5, 2)], 8),
        case("a short prompt behind a long one", [(0, 30, 3), (0, 2, 9), (11, 9, 1)], 8),
        case("more requests than tokens", [(0, 2, 6)] * 6, 4),
        case("prompts of one token join the decodes", [(0.0, 1, 6)] * 3 + [(6.0, 1, 2)] * 3, 4),
        shared.serving_case(
            "a shared prefix, 24 tokens a step", alike, Server(4096, max_batch_tokens=24)
        ),
        case("16 requests", list(zip(times, prompts, outputs, strict=True)), 512),
    ]


def budget(case: Case, seen: Decisions) -> str:
    steps = shared.steps_of(case, seen)
    allowed = shared.server_of(case).max_batch_tokens
    shared.require_no_preemption(steps)
    decoding: set[int] = set()
    for number, step in enumerate(steps):
        if stalled := decoding.intersection(step.left_out):
            raise Mistake(
                f"Request {min(stalled)} is decoding, and stalls in step {number}. Put the decodes "
                "in first."
            )
        unfilled = f"Step {number} uses {step.tokens} of its {allowed} tokens"
        cut_short = [work.request for work in step.work if not work.gains]
        if step.tokens < allowed and cut_short:
            raise Mistake(f"{unfilled}, and request {cut_short[0]} has more of its prompt to go.")
        if step.tokens < allowed and step.left_out:
            raise Mistake(f"{unfilled}, and leaves out request {step.left_out[0]}.")
        decoding.update(work.request for work in step.work if work.gains)
    return "No decode ever stalls, and a step is full whenever there is work to fill it."


EXERCISE = Exercise(
    name="chunked",
    position=7,
    title="Cut the prompts into chunks",
    question=largest_chunk,
    cases=cases,
    harness=Call("serve"),
    libraries=shared.LIBRARIES,
    judge=shared.judge_policy,
    budget=budget,
    counts=shared.count_policy,
    picture=shared.draw_policy,
    recount=shared.recount_policy,
    hints=(
        "A request can take as many tokens as it has pending, or as the step has left.",
        "A running request may be in mid-prompt, so it can have more than one pending. Go through "
        "those that are decoding, then those in mid-prompt, and then the waiting.",
        "`chunk = min(batch.pending(request), batch.tokens_left)`, and add it unless it is 0.",
    ),
    example=WrongAnswer(
        "This answer serves the prompts first, to shorten the time to first token.",
        "decoding + prefilling + batch.waiting",
        "prefilling + batch.waiting + decoding",
    ),
)
