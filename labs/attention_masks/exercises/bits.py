"""A mask with no structure can still be packed, 32 keys to a word."""

import numpy as np
from numpy.random import Generator

from labs.attention_masks.exercises.shared import judge_masked, masked_case
from labs.attention_masks.observed import TraceAndWords
from labs.flash_attention.exercises.shared.checks import explain_attention
from labs.kit.exercise import Call, Case, Exercise, Mistake, WrongAnswer
from labs.kit.judging.kernel_traces import accesses, recount
from labs.kit.quantities import TIME, show
from labs.kit.questions import Derivable, Draw

BIT = np.arange(32)


def time_to_read(draw: Draw) -> Derivable:
    batch = draw(16, 4, 8, 32, 64)
    heads = draw(28, 16, 40)
    size = batch * heads * 2048**2
    return Derivable(
        f"A mask has shape [{batch}, {heads}, 2048, 2048], and every tile is partial. Packed to "
        "bits, how long does it take to read at 3 TB/s?",
        TIME,
        size / 8 / 3e12,
        f"{batch} × {heads} × 2,048² / 8 = {size / 8e6:.0f} MB, which takes "
        f"{show(size / 8 / 3e12, TIME)}. As bools it takes {show(size / 3e12, TIME)}.",
        mistakes=[
            (size / 3e12, "That is a byte for each score."),
            (size / 32 / 3e12, "32 keys share a word, and a word is 4 bytes."),
        ],
    )


def cases(rng: Generator) -> list[Case]:
    return [
        masked_case(rng, "a random half", rng.random(shape) < 0.5)
        for shape in ((16, 32), (16, 96), (41, 75))
    ]


def judge(case: Case, trace: TraceAndWords) -> None:
    mask = case.expected
    words = trace["words"]
    queries, keys = mask.shape
    runs = np.pad(mask, [(0, 0), (0, -keys % 32)]).reshape(queries, -1, 32)
    shifted = words[:, :, None] >> BIT
    got = (shifted & 1) == 1
    if not np.array_equal(got, runs):
        row, word, _ = np.argwhere(got != runs)[0]
        why = _packing_mistake(got, runs, words, keys)
        want = int(runs[row, word] @ (1 << BIT))
        raise Mistake(
            f"Word {word} of row {row} should be {want:#010x}, and `pack` made "
            f"{int(words[row, word]) % 2**32:#010x}. {why}".strip()
        )
    if not accesses(trace, "load", "words"):
        raise Mistake("Your kernel never loaded from `words`.")
    first_word_only = runs.copy()
    first_word_only[:, 1:] = words[:, 1:, None] < 0  # a shift past 31 leaves only the sign
    misread = {
        "The kernel reads each word from its top bit down. Key 0 is the lowest.": runs[:, :, ::-1],
        "Only key 0 of each word can be seen. `word & (1 << bit)` is that bit's value, and not "
        "1.": runs & (BIT == 0),
        "Key 31 of each word is never seen. Its bit is the sign, so test `!= 0`, and not "
        "`> 0`.": runs & (BIT < 31),
        "A key is seen if any later one in its word is. After the shift, keep the lowest bit "
        "alone, with `& 1`.": shifted != 0,
        "Only the first word of each row works. A key's bit is its place in the word, from 0 to "
        "31, and not `cols`.": first_word_only,
    }
    wrong_masks = {text: bits.reshape(queries, -1)[:, :keys] for text, bits in misread.items()}
    judge_masked(case, trace, wrong_masks)


def _packing_mistake(got: np.ndarray, runs: np.ndarray, words: np.ndarray, keys: int) -> str:
    if np.array_equal(words, runs.sum(2)):
        return "That counts the keys. Key j is worth 2 to the power j."
    if np.array_equal(got, runs[:, :, ::-1]):
        return "The bits are in reverse order. Key 0 is the lowest."
    if not (got != runs).reshape(len(runs), -1)[:, :keys].any():
        return "Keys past the end must be 0, or the kernel will give them weight."
    if np.array_equal(got[:, :, 16:], runs[:, :, 16:]):
        return "The low bits were lost. An fp32 number has only 24, so keep to integers."
    return ""


def counts(case: Case, trace: TraceAndWords) -> dict[str, str]:
    loaded = sum(access["bytes"] for access in accesses(trace, "load", "words"))
    return {"bytes of mask loaded": f"{loaded:,}", "as bools": f"{case.expected.size:,}"}


EXERCISE = Exercise(
    name="bits",
    position=8,
    title="One bit for each score",
    question=time_to_read,
    cases=cases,
    harness=Call("pack_and_trace"),
    judge=judge,
    counts=counts,
    explain=explain_attention,
    recount=recount,
    hints=(
        "`1 << j` has only bit j set, and `word >> j` brings bit j down to the bottom.",
        "In `pack`, shift `runs` left by 0 to 31 along its last axis, and then add. In the "
        "kernel, shift `word` right by a row of 0 to 31, and keep the lowest bit.",
        "`seen = ((word >> tl.arange(0, 32)[None, :]) & 1) == 1`",
    ),
    example=WrongAnswer(
        "This answer shifts each key's bit down, and forgets the bits above it.",
        "((word >> tl.arange(0, 32)[None, :]) & 1) == 1",
        "(word >> tl.arange(0, 32)[None, :]) != 0",
    ),
)
