"""One small mask, made once, keeps a packed row's documents from seeing each other."""

import numpy as np
from numpy.random import Generator

from labs.capstone import reference
from labs.capstone.exercises.shared import (
    IGNORED,
    explain_attend,
    kernel_calls,
    position_ids,
    random_seed,
    random_tokens,
    require_the_kernel,
    row_label,
)
from labs.capstone.observed import ModelRun
from labs.capstone.small_llama import LAYERS
from labs.kit.child.outcome import Failure
from labs.kit.exercise import Call, Case, Exercise, Mistake, WrongAnswer
from labs.kit.judging.advice import advice_for
from labs.kit.judging.rank_checks import compare
from labs.kit.quantities import SHARE, show
from labs.kit.questions import Derivable, Draw

ADVICE = {
    "mask must be bool": "The kernel got numbers in place of a mask. Make one with "
    "`document_mask(ids)`.",
    "ids must be a tensor of integers, not of torch.bool": "`document_mask` got booleans, and it "
    "needs a number for each document. Count the starts so far along each row.",
}


def tiles_visited(draw: Draw) -> Derivable:
    length = draw(8192, 4096, 16384)
    document = draw(512, 256, 1024)
    side = document // 128
    across = length // 128
    each = side * (side + 1) // 2
    count = length // document
    return Derivable(
        f"A row of {length:,} tokens packs documents of exactly {document:,}. Attention is causal, "
        "with tiles of 128 × 128. What share of all the row's tiles does the kernel visit?",
        SHARE,
        count * each / across**2,
        f"A document is {side} tiles on a side, and {each} of those lie on or under the diagonal. "
        f"{count} documents have {count * each} of the {across}² tiles, which is "
        f"{show(count * each / across**2, SHARE)}.",
        mistakes=[
            (1 / count, "Within a document, the tiles above the diagonal are empty too."),
            (1 / count / 2, "A tile on the diagonal is half hidden, but must still be visited."),
        ],
    )


def cases(rng: Generator) -> list[Case]:
    return [_case(rng, [(4, 3)]), _case(rng, [(2, 1, 1, 7), (8, 3)])]


def _case(rng: Generator, rows: list[tuple[int, ...]]) -> Case:
    """Each row is given by the lengths of its documents."""
    positions = np.stack([position_ids(lengths) for lengths in rows])
    tokens = random_tokens(rng, *positions.shape)
    inputs = {
        "seed": random_seed(rng),
        "input_ids": tokens,
        "position_ids": positions,
        "labels": np.where(positions == 0, IGNORED, tokens),
    }
    return Case(", and a row of ".join(map(row_label, rows)), inputs)


def judge(case: Case, run: ModelRun) -> None:
    require_the_kernel(run)
    positions = case.inputs["position_ids"]
    starts = positions == 0
    ids = starts.cumsum(1)
    wrong_ids = {
        "Tokens see the documents before their own. No mask keeps them apart.": 0 * ids,
        "Each token sees only itself. `document_mask` takes a run of equal ids for a document, "
        "and neither the positions nor the tokens come in runs.": positions,
        "A document's first token is cut off from the rest of it. Count the starts so far along "
        "each row, which is axis 1, and not just where they are.": starts,
        "Every row has the first row's documents.": ids[[0] * len(ids)],
    }
    wrong_outputs = {why: _logits(case, wrong) for why, wrong in wrong_ids.items()}
    compare("logits", run["logits"], _logits(case, ids), wrong_outputs, rank=None)


def _logits(case: Case, ids: np.ndarray) -> np.ndarray:
    """What the model gives under `document_mask(ids)`."""
    rows = []
    for row, tokens in enumerate(case.inputs["input_ids"]):
        positions = case.inputs["position_ids"][row]
        sees = _mask(ids[row])
        rows.append(reference.logits(case.inputs["seed"], tokens, sees, positions=positions))
    return np.stack(rows)


def _mask(ids: np.ndarray) -> np.ndarray:
    changes = np.diff(ids.astype(int), prepend=0) != 0
    document = np.cumsum(changes)
    return np.tril(document[:, None] == document)


def budget(case: Case, run: ModelRun) -> str:
    for call in run["calls"]:
        if call["name"] == "compile_mask" or call.get("dense"):
            raise Mistake(
                "This mask was a matrix, with an entry for every pair of tokens. `document_mask` "
                "needs only an id for each token.",
                call["line"],
            )
    made = [call for call in run["calls"] if call["name"] == "document_mask"]
    if len(made) > 1:
        raise Mistake(
            f"The mask is made {len(made)} times. It is the same in every layer, so make it once, "
            "in `run`.",
            made[0]["line"],
        )
    if len(kernel_calls(run)) > LAYERS:
        raise Mistake(
            f"The kernel is called {len(kernel_calls(run))} times for {LAYERS} layers. One call "
            "can do all the documents."
        )
    return "One mask for all the layers, and no matrix."


def explain(case: Case, failure: Failure) -> str | None:
    return advice_for(failure.message, ADVICE) or explain_attend(case, failure)


def counts(case: Case, run: ModelRun) -> dict[str, str]:
    masks = [call for call in run["calls"] if call["name"] != "attention"]
    return {"kernel calls": str(len(kernel_calls(run))), "masks made": str(len(masks))}


EXERCISE = Exercise(
    name="documents",
    position=5,
    title="Keep the documents apart",
    question=tiles_visited,
    cases=cases,
    harness=Call("documents"),
    libraries=("labs.kernels",),
    judge=judge,
    budget=budget,
    explain=explain,
    counts=counts,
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
)
