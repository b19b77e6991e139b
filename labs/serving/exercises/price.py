"""A prompt's tokens share a step with each other. An output's can share only with other users."""

from dataclasses import asdict

from numpy.random import Generator

from labs.kit.exercise import Call, Case, Exercise, WrongAnswer
from labs.kit.judging.formulas import Expected, judge_number
from labs.kit.quantities import SHARE, TIME, show
from labs.kit.questions import Derivable, Draw
from labs.serving.clock import LLAMA_ON_H100, Clock
from labs.serving.exercises.shared import THE_CLOCK


def share_of_prefill(draw: Draw) -> Derivable:
    prompt = draw(2000, 1000, 3000, 4000)
    steps = draw(100, 50, 200)
    prefill = prompt * 0.016
    decode = steps * 4.8
    share = prefill / (prefill + decode)
    return Derivable(
        f"A request has the GPU to itself. Its prompt has {prompt:,} tokens, and {steps} decode "
        "steps follow. Leaving out the keys, what share of its time goes on the prefill?",
        SHARE,
        share,
        f"The prefill takes {prompt:,} × 16 µs = {prefill:g} ms, and decoding takes {steps} × 4.8 "
        f"= {decode:g} ms. So it is {prefill:g} / {prefill + decode:g} = {show(share, SHARE)}.",
        mistakes=[
            (
                prompt / (prompt + steps),
                "That is its share of the tokens. A decode step reads all the weights for one.",
            ),
            (1 / (steps + 1), "That is its share of the steps. So long a prompt takes longer."),
        ],
        given=THE_CLOCK,
    )


def _expected(prompt: int, output: int, batch: int, clock: Clock) -> Expected:
    step = clock.step_seconds
    prefill = step(prompt, prompt)
    caches = range(prompt + 1, prompt + output)
    decode = sum(step(batch, batch * keys) for keys in caches) / batch
    one_more = step(batch, batch * (prompt + output)) / batch
    one_fewer_key = (output - 1) * clock.key
    mistakes = {
        "Each new token after the first needs a step of its own.": step(output, prompt + output),
        "The prefill gives the first new token, so there are `output - 1` decode steps.": (
            decode + one_more
        ),
        "A decode step also reads the key of the token that it feeds in.": decode - one_fewer_key,
        "The cache grows by a token in every step.": (
            (output - 1) * step(batch, batch * prompt) / batch
        ),
        "That is all of each decode step. This request pays for one part in `batch`.": (
            decode * batch
        ),
        "The batch shares the weights, but each of its requests has keys of its own.": (
            sum(step(batch, keys) for keys in caches) / batch
        ),
        "That decodes alone. A step has a token from each of `batch` requests.": (
            sum(step(1, keys) for keys in caches)
        ),
    }
    return Expected(
        prefill + decode,
        [(prefill + seconds, text) for text, seconds in mistakes.items()],
        "How many steps do you price, and with how many tokens and keys in each?",
    )


def cases(rng: Generator) -> list[Case]:
    def case(prompt: int, output: int, batch: int, clock: Clock) -> Case:
        inputs = {"prompt": prompt, "output": output, "batch": batch, "clock": asdict(clock)}
        which = "the chapter's clock" if clock is LLAMA_ON_H100 else "a clock with slow keys"
        label = f"prompt={prompt}, output={output}, batch={batch}, {which}"
        return Case(label, inputs, _expected(prompt, output, batch, clock))

    # With keys so slow, a miscounted one shows in the first few figures.
    slow_keys = Clock(*(rng.uniform(0.8, 1.2, 3) * [5e-3, 20e-6, 10e-6]).tolist())
    return [
        case(100, 4, 1, slow_keys),
        case(100, 4, 8, slow_keys),
        case(7, 1, 3, slow_keys),
        case(30, 50, 600, slow_keys),
        case(2000, 101, 64, LLAMA_ON_H100),
    ]


EXERCISE = Exercise(
    name="price",
    position=1,
    title="Price a request",
    question=share_of_prefill,
    cases=cases,
    harness=Call("price"),
    judge=judge_number,
    counts=lambda case, returned: {"modelled GPU time": show(returned["value"], TIME)},
    hints=(
        "A token cannot be fed in until the step before has made it. So loop over the steps.",
        "With `produced` tokens made so far, a request reads `prompt + produced` keys. A step has "
        "`batch` such requests, and this one pays its share.",
        "`seconds += step_seconds(batch, batch * keys) / batch`, for `produced` from 1 to "
        "`output - 1`.",
    ),
    example=WrongAnswer(
        "This answer lets the batch share its keys, as it shares the weights.",
        "batch * keys",
        "keys",
    ),
)
