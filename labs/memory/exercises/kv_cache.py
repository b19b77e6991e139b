"""The KV cache gets the room that the weights leave, and that sets the largest batch."""

from numpy.random import Generator

from labs.kit.exercise import Call, Case, Exercise, WrongAnswer
from labs.kit.judging.formulas import Expected, count_returned, judge_number
from labs.kit.quantities import BYTES, GIB, show
from labs.kit.questions import Derivable, Draw
from labs.memory import architecture, footprint
from labs.memory.exercises.shared import between, random_llama
from labs.memory.footprint import Plan


def cache_for_a_sequence(draw: Draw) -> Derivable:
    layers = draw(32, 24, 40, 48, 80)
    length = draw(8192, 2048, 4096, 32768)
    size = 2 * layers * 8 * 128 * 2 * length
    return Derivable(
        f"A model has {layers} layers, 32 query heads and 8 key/value heads of size 128. In 16 "
        f"bits, how large is the KV cache of one sequence of {length:,} tokens?",
        BYTES,
        size,
        f"A token takes 2 × {layers} × 8 × 128 × 2 bytes = {show(size / length, BYTES)}. Times "
        f"{length:,} tokens, that is {show(size, BYTES)}.",
        mistakes=[
            (size / 2, "There are two factors of 2: a key and a value, and 2 bytes a number."),
            (size * 4, "Only the 8 key/value heads are cached."),
            (size / layers, "Every layer has a cache of its own."),
        ],
    )


def cases(rng: Generator) -> list[Case]:
    return [
        _case(rng, "a key head for each query head", group=1, memory=80 * GIB),
        _case(rng, "4 query heads to a key head", group=4, memory=40 * GIB),
        _case(rng, "weights that do not fit", group=4, memory=12 * GIB),
    ]


def _case(rng: Generator, label: str, group: int, memory: int) -> Case:
    config = random_llama(rng, group)
    length = between(rng, 1000, 3000)
    weights = between(rng, 13 * GIB, 16 * GIB)
    free = memory - weights
    each = footprint.serving(architecture.read(config), Plan(length=length))["KV cache"]
    right = max(free // each, 0)
    mistakes = [
        (2 * free // each, "That is twice too many: a key and a value, at 2 bytes a number."),
        (4 * free // each, "A token has a key and a value, and each number takes 2 bytes."),
        (free // (each * group), "Only `kv_heads` heads are cached. Queries are not kept."),
        (memory // each, "The weights take their room first."),
        (free / each, "Part of a sequence is no use. Round down."),
        (free // each + 1, "That is one too many: the last does not fit. Round down."),
        (free // each, "If the weights do not fit, the answer is 0, and not less."),
    ]
    otherwise = "A token takes 2 × layers × kv_heads × head_size × 2 bytes."
    inputs = {"config": config, "length": length, "memory": memory, "weights": weights}
    return Case(label, inputs, Expected(right, mistakes, otherwise))


EXERCISE = Exercise(
    name="kv_cache",
    position=3,
    title="Fill the rest with cache",
    question=cache_for_a_sequence,
    cases=cases,
    harness=Call("formula", function="sequences_that_fit"),
    judge=judge_number,
    counts=count_returned,
    hints=(
        "The cache gets what the weights leave, which may be nothing.",
        "`token_bytes` lacks three factors, and the last line must subtract before it divides.",
        "`token_bytes = 2 * layers * kv_heads * head_size * 2`, and the room is "
        "`max(memory - weights, 0)`.",
    ),
    example=WrongAnswer(
        "This answer caches every query head.", "layers * kv_heads", "layers * heads"
    ),
)
