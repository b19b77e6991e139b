"""Seven ways to count bytes."""

from labs.kit.exercise import Case, Exercise, Seen, WrongAnswer
from labs.kit.formulas import shown
from labs.memory import cases, judges, questions
from labs.memory.figures import drawings


def _returned(case: Case, seen: Seen) -> dict[str, str]:
    return {"returned": shown(seen["value"])}


EXERCISES = (
    Exercise(
        name="weights",
        title="Weigh the weights",
        question=questions.weights_on_a_rank,
        cases=cases.weights,
        judge=judges.number,
        counts=_returned,
        hints=(
            "Which parameters must be in memory when a token arrives? And which unit was asked "
            "for?",
            "One mistake is the first name on the line, and the other is the last number.",
            "Use `total`, and divide by `2**30`.",
        ),
        example=WrongAnswer(
            "This answer counts every parameter, but divides by 10⁹.", "2**30", "1e9"
        ),
    ),
    Exercise(
        name="llama_parameters",
        title="Count a Llama",
        question=questions.attention_parameters,
        cases=cases.llama_parameters,
        judge=judges.number,
        counts=_returned,
        hints=(
            "A matrix has inputs × outputs parameters. Go through the table, one matrix at a time.",
            "Two of attention's four matrices have only `kv_heads * head_size` outputs. The "
            "MLP has one more matrix, and `ends` may have one more table.",
            "`attention = 2 * width * width + 2 * width * kv_heads * head_size`, and "
            "`mlp = 3 * width * mlp_width`.",
        ),
        example=WrongAnswer("This answer forgets the MLP's gate.", "3 * width", "2 * width"),
    ),
    Exercise(
        name="kv_cache",
        title="Fill the rest with cache",
        question=questions.cache_for_a_sequence,
        cases=cases.kv_cache,
        judge=judges.number,
        counts=_returned,
        hints=(
            "The cache gets what the weights leave, which may be nothing.",
            "`token_bytes` lacks three factors, and the last line must subtract before it divides.",
            "`token_bytes = 2 * layers * kv_heads * head_size * 2`, and the room is "
            "`max(memory - weights, 0)`.",
        ),
        example=WrongAnswer(
            "This answer caches every query head.", "layers * kv_heads", "layers * heads"
        ),
    ),
    Exercise(
        name="peak",
        title="Find the peak",
        question=questions.saved_activations,
        cases=cases.peak,
        judge=judges.number,
        counts=_returned,
        picture=drawings.learners_peak,
        hints=(
            "Act as the allocator. Remember each live tensor's size, so that you can free it "
            "by name.",
            "In the loop there are three things to do, and their order matters: make, note the "
            "total, and free.",
            '`alive[step["makes"]] = step["bytes"]`, then `most = max(most, sum(alive.values()))`, '
            "and then `del alive[name]` for each name in `frees`.",
        ),
        example=WrongAnswer(
            "This answer frees a step's inputs before it notes the total.",
            """        most = max(most, sum(alive.values()))
        for name in step["frees"]:
            del alive[name]
""",
            """        for name in step["frees"]:
            del alive[name]
        most = max(most, sum(alive.values()))
""",
        ),
    ),
    Exercise(
        name="recompute",
        title="Forget, and work it out again",
        question=questions.activations_held,
        cases=cases.recompute,
        judge=judges.gradient,
        budget=judges.little_memory,
        counts=lambda case, seen: {
            "most activations alive": str(judges.most_alive(seen)),
            "forward calls": str(judges.forward_calls(seen)),
        },
        picture=drawings.learners_activations,
        hints=(
            "`backward_through` already recomputes whatever layers you hand it. Hand it a few at a "
            "time, each time with their input.",
            "Write two loops over the groups. The first goes forward and appends `x` to a list "
            "before each group. The second goes in reverse.",
            "The second loop's body is `grad = backward_through(group, checkpoints.pop(), grad)`.",
        ),
        example=WrongAnswer(
            "This answer starts each group's backward pass from 1.0.",
            "checkpoints.pop(), grad)",
            "checkpoints.pop(), 1.0)",
        ),
    ),
    Exercise(
        name="zero",
        title="Shard the state",
        question=questions.state_on_a_rank,
        cases=cases.zero,
        judge=judges.state_bytes,
        counts=_returned,
        hints=(
            "Each stage shards one more of the three, starting with the largest.",
            "The optimiser has three fp32 numbers for each parameter. Then come three `if`s.",
            "`if stage >= 1: optimiser /= ranks`, and the same for gradients at 2 and weights "
            "at 3.",
        ),
        example=WrongAnswer("This answer counts only Adam's two averages.", "12.0", "8.0"),
    ),
    Exercise(
        name="shards",
        title="Find what one rank holds",
        question=questions.first_stage,
        cases=cases.shards,
        judge=judges.number,
        counts=_returned,
        hints=(
            "The pipeline decides which pieces a rank has, and the tensor split how much of each.",
            "Count this stage's layers first. Then add what the first stage has, and what the last "
            "has: with one stage, that is both.",
            "`own_layers = layers // pipeline + (stage < layers % pipeline)`, and each has "
            "`matrices // tensor + 2 * norm`.",
        ),
        example=WrongAnswer(
            "This answer takes the layers to divide evenly.",
            " + (1 if stage < layers % pipeline else 0)",
            "",
        ),
    ),
)
