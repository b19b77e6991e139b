"""Seven steps, from weighing a real model to planning the training of a large one."""

import math

from labs.capstone import attention_judges, cases, parallel_judges, questions, ranking
from labs.capstone.attention_judges import explain_attend, kernel_calls, masks_made
from labs.capstone.figures import drawings
from labs.capstone.planning import memory_bytes, step_seconds
from labs.kit import formulas
from labs.kit.exercise import Case, Exercise, Seen, WrongAnswer
from labs.kit.quantities import BYTES, TIME, show
from labs.kit.rank_checks import collectives


def _number(case: Case, seen: Seen) -> None:
    formulas.require(seen["value"], case.expected)


def _floor(case: Case, seen: Seen) -> None:
    """The one row that is looked up may be counted or not."""
    config, size = case.inputs["config"], 4 if case.inputs["dtype"] == "float32" else 2
    with_the_row = case.expected.value + config["hidden_size"] * size / case.inputs["bandwidth"]
    if not math.isclose(seen["value"], with_the_row):
        _number(case, seen)


def _calls(case: Case, seen: Seen) -> dict[str, str]:
    last = kernel_calls(seen)[-1]
    shapes = {"the last one's q": str(last["q"]), "its k": str(last["k"])}
    return {"kernel calls": str(len(kernel_calls(seen)))} | shapes


def _masks(case: Case, seen: Seen) -> dict[str, str]:
    return {"kernel calls": str(len(kernel_calls(seen))), "masks made": str(len(masks_made(seen)))}


def _shares(case: Case, seen: Seen) -> dict[str, str]:
    own = seen["ranks"][0]
    return {
        "weights in a rank's layers": f"{parallel_judges.weights_held(own):,}",
        "all-reduces for a token": str(len(collectives(own)) // case.inputs["steps"]),
    }


def _plan(case: Case, seen: Seen) -> dict[str, str]:
    job, plan = parallel_judges.chosen(case, seen)
    return {
        "data × tensor × pipeline": ranking.named(plan),
        "modelled step": show(step_seconds(job, plan), TIME),
        "fullest GPU": show(memory_bytes(job, plan), BYTES),
    }


EXERCISES = (
    Exercise(
        name="weigh",
        title="Weigh the model",
        question=questions.memory_held,
        cases=cases.weigh,
        judge=_number,
        counts=lambda case, seen: {"bytes held": f"{seen['value']:,.0f}"},
        hints=(
            "`state_dict` has an entry for each name, and a tied table has two names.",
            "`model.parameters()` gives each tensor once. For the cache, `config` has "
            "`num_hidden_layers`, `num_key_value_heads` and `head_dim`.",
            "`cached = 2 * config.num_hidden_layers * config.num_key_value_heads * "
            "config.head_dim`",
        ),
        example=WrongAnswer(
            "This answer adds up the `state_dict`.",
            "model.parameters()",
            "model.state_dict().values()",
        ),
    ),
    Exercise(
        name="floor",
        title="The floor for a token",
        question=questions.floor_for_a_token,
        cases=cases.floor,
        judge=_floor,
        counts=lambda case, seen: {
            "bytes read": f"{seen['value'] * case.inputs['bandwidth']:,.0f}"
        },
        hints=(
            "One table is looked up, and the other is multiplied.",
            "The output layer is `model.lm_head`. And attention reads something that is no weight.",
            "Add `model.lm_head.weight.nbytes + cache_bytes`.",
        ),
        example=WrongAnswer(
            "This answer takes all of the model's parameters.",
            "layers + model.model.norm.weight.nbytes + model.lm_head.weight.nbytes",
            "sum(each.nbytes for each in model.parameters())",
        ),
    ),
    Exercise(
        name="plug_in",
        libraries=("labs.kernels",),
        title="Plug in the kernel",
        question=questions.numbers_in_key,
        cases=cases.plug_in,
        judge=attention_judges.plug_in,
        budget=attention_judges.no_copies,
        explain=explain_attend,
        counts=_calls,
        hints=(
            "The three inputs need their axes swapped. The output does not.",
            "Use `.transpose(1, 2)`. Then give the kernel the mask and the scale. With no mask, "
            "tell it to be causal, and leave out any keys past the end of a prompt.",
            "`if attention_mask is None and queries > 1:` keep `k[:, :queries]` and "
            "`v[:, :queries]`. Then `attention(q, k, v, attention_mask, causal=attention_mask is "
            "None, scale=scaling)`.",
        ),
        example=WrongAnswer(
            "This answer swaps the output's axes back again, as would seem only tidy.",
            "return out, None",
            "return out.transpose(1, 2), None",
        ),
    ),
    Exercise(
        name="pack",
        title="Pack a row",
        question=questions.guesses_scored,
        cases=cases.pack,
        judge=attention_judges.pack,
        explain=attention_judges.explain_pack,
        counts=lambda case, seen: {"guesses scored": str((seen["labels"][1:] >= 0).sum())},
        hints=(
            "Give each document the positions that it would have by itself. Then a 0 marks each "
            "start.",
            "Join one `torch.arange` for each document. The labels are a copy of `input_ids`, with "
            "`IGNORED` at the starts.",
            "`labels = input_ids.masked_fill(position_ids == 0, IGNORED)`",
        ),
        example=WrongAnswer(
            "This answer ignores the last label of each document.",
            "position_ids == 0",
            "position_ids.roll(-1) == 0",
        ),
    ),
    Exercise(
        name="documents",
        libraries=("labs.kernels",),
        title="Keep the documents apart",
        question=questions.tiles_visited,
        cases=cases.documents,
        judge=attention_judges.documents,
        budget=attention_judges.one_small_mask,
        explain=attention_judges.explain_documents,
        counts=_masks,
        hints=(
            "A token's document is the number of starts up to and including it.",
            "The starts are where `position_ids` is 0, and `cumsum` counts them along each row.",
            '`ids = (batch["position_ids"] == 0).cumsum(1)`, and then `document_mask(ids)`.',
        ),
        example=WrongAnswer(
            "This answer hands the positions themselves to `document_mask`.",
            '(batch["position_ids"] == 0).cumsum(1)',
            'batch["position_ids"]',
        ),
    ),
    Exercise(
        name="split",
        libraries=("labs.capstone.layers",),
        title="Split it three ways",
        question=questions.bytes_round_the_ring,
        cases=cases.split,
        judge=parallel_judges.split,
        budget=parallel_judges.a_third_each,
        explain=parallel_judges.explain_split,
        counts=_shares,
        hints=(
            "In each block, the matrices that read x are cut into columns. The one that writes the "
            "result is cut into rows.",
            "`o_proj` and `down_proj` take `Rows`. If the ranks divide the key/value heads, they "
            "divide the query heads too.",
            "`attention.o_proj = Rows(attention.o_proj, all_reduce)`, and `if kv_heads % ranks:` "
            "raise.",
        ),
        example=WrongAnswer(
            "This answer checks only that the ranks divide the width.",
            "if kv_heads % ranks",
            "if model.config.hidden_size % ranks",
        ),
    ),
    Exercise(
        name="plan",
        libraries=("labs.capstone.planning",),
        title="Plan the run",
        question=questions.idle_share,
        cases=cases.plan,
        judge=parallel_judges.fits,
        budget=parallel_judges.near_the_best,
        explain=parallel_judges.explain_plan,
        counts=_plan,
        picture=drawings.learners_plan,
        hints=(
            "There are few enough plans to try them all.",
            "Loop over `tensor`, `pipeline` and `recompute`, and give `data` the GPUs that are "
            "left. `obstacle` throws out what does not divide. Keep the plans that fit.",
            "`min(fitting, key=lambda plan: step_seconds(job, plan))`",
        ),
        example=WrongAnswer(
            "This answer follows a rule of thumb, and always has 8 tensor ranks.",
            "range(1, job.model.heads + 1)",
            "[8]",
        ),
    ),
)
