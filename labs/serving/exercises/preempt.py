"""Pre-emption: let in more than is sure to fit, and take back the newest's pages if it does not."""

from numpy.random import Generator, default_rng

from labs.kit.exercise import Call, Case, Exercise, Mistake, WrongAnswer
from labs.kit.quantities import TIME
from labs.kit.questions import Derivable, Draw
from labs.serving import workloads
from labs.serving.engine import policy
from labs.serving.exercises import shared
from labs.serving.observed import Decisions
from labs.serving.simulation import Server, simulate

ALLOWED = 1.15  # times what the engine's own policy needs


def time_to_rebuild(draw: Draw) -> Derivable:
    prompt = draw(1000, 500, 1500, 2000)
    produced = draw(500, 250, 750)
    tokens = prompt + produced
    return Derivable(
        f"A request with a prompt of {prompt:,} tokens has produced {produced} more, when it loses "
        "all its pages. Later it has the GPU to itself. Leaving out the keys, how long does it "
        "take to get back to where it was?",
        TIME,
        tokens * 16e-6,
        f"All {tokens:,} tokens are known now, so they make one prefill: {tokens:,} × 16 µs = "
        f"{tokens * 0.016:g} ms. The first time, it took {produced} steps.",
        mistakes=[
            (
                prompt * 16e-6 + produced * 4.8e-3,
                "It need not decode them again. It knows what they are.",
            ),
            (prompt * 16e-6, "The tokens that it produced need their keys and values too."),
        ],
        given=shared.THE_CLOCK,
    )


def cases(rng: Generator) -> list[Case]:
    def case(
        label: str, rows: list[tuple[float, int, int]], pages: int, most: int, places: int = 64
    ) -> Case:
        server = Server(
            pages, page_size=4, max_batch_tokens=4096, max_running=places, share_prefixes=False
        )
        arrivals = shared.requests(rng, rows, most)
        return shared.serving_case(f"{label}, {pages} pages of 4", arrivals, server, len(rows) > 9)

    # A seed changes the crowd's tokens alone. Other lengths can move a policy's counts by more
    # than the budget's margin, and a grade must not depend on that.
    shape = default_rng(17)
    prompts = workloads.lengths(shape, 60, mean=16, most=48)
    outputs = workloads.lengths(shape, 60, mean=32, most=128)
    crowd = [(0.0, prompt, output) for prompt, output in zip(prompts, outputs, strict=True)]
    return [
        case("two requests", [(0, 6, 8), (0, 6, 8)], 4, most=8),
        case("the newest needs the page", [(0, 5, 6), (0, 8, 6)], 4, most=8),
        case("four need a page at once", [(0, 4, 9)] * 4, 4, most=12),
        case("one needs the whole pool", [(0, 2, 5), (0, 9, 16), (6, 1, 7), (9, 3, 3)], 6, most=16),
        case("a prompt that fills the pool", [(0, 3, 2), (0, 14, 2)], 4, most=2),
        case("three requests, two places", [(0, 3, 4)] * 3, 8, most=4, places=2),
        case("60 requests", crowd, 100, most=128),
    ]


def budget(case: Case, seen: Decisions) -> str:
    if not case.expected:
        return ""
    steps = shared.steps_of(case, seen)
    by_the_rule = list(simulate(policy.schedule, case.inputs["arrivals"], shared.server_of(case)))
    most_steps = int(ALLOWED * len(by_the_rule))
    tokens = sum(step.tokens for step in steps)
    most_tokens = int(ALLOWED * sum(step.tokens for step in by_the_rule))
    preemptions = sum(len(step.preempted) for step in steps)
    if tokens > most_tokens:
        raise Mistake(
            f"You compute {tokens:,} tokens, and the budget is {most_tokens:,}. Your "
            f"{preemptions:,} pre-emptions throw too much work away."
        )
    if len(steps) > most_steps:
        gains = sum(work.gains for step in steps for work in step.work)
        raise Mistake(
            f"You take {len(steps):,} steps, and the budget is {most_steps:,}. On average, only "
            f"{gains / len(steps):.1f} requests get a token in a step."
        )
    return (
        f"{len(steps):,} steps of the {most_steps:,} allowed, and {tokens:,} tokens of "
        f"{most_tokens:,}, with {preemptions} pre-emptions."
    )


EXERCISE = Exercise(
    name="preempt",
    position=8,
    title="Take pages back",
    question=time_to_rebuild,
    cases=cases,
    harness=Call("serve"),
    libraries=shared.LIBRARIES,
    judge=shared.judge_policy,
    budget=budget,
    counts=shared.count_policy,
    picture=shared.draw_policy,
    recount=shared.recount_policy,
    hints=(
        "When a request does not fit, pre-empt the last of `batch.running`. That may be the "
        "request itself.",
        "The `for` goes through the list as it was at the start, so it will come to requests that "
        "you have since pre-empted. Look at `request.is_running` before you do anything for one.",
        "`while request.is_running and not batch.fits(request, 1): "
        "batch.preempt(batch.running[-1])`",
    ),
    example=WrongAnswer(
        "This answer pre-empts the oldest request, which is likely to free the most pages.",
        "batch.running[-1]",
        "batch.running[0]",
    ),
)
