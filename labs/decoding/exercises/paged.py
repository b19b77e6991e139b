"""The kernel follows the page table itself, so that nothing is gathered first."""

from typing import Any

import numpy as np
from numpy.random import Generator

from labs.decoding import costs, reference
from labs.decoding.exercises.shared.inputs import (
    WITH_LARGE_SCORES,
    enlarge_scores,
    filled_pool,
    poisoned,
    shuffled_table,
)
from labs.decoding.exercises.shared.kernels import require_in_place, slack
from labs.decoding.observed import Traced
from labs.flash_attention.exercises.shared.checks import (
    compare,
    explain_attention,
    kernels_output,
    traffic,
)
from labs.kit.child.outcome import Failure
from labs.kit.exercise import Call, Case, Exercise, Mistake, WrongAnswer
from labs.kit.judging.inputs import normal_fp16
from labs.kit.judging.kernel_traces import accesses, recount
from labs.kit.quantities import BYTES, show
from labs.kit.questions import Derivable, Draw


def gathered_bytes(draw: Draw) -> Derivable:
    batch = draw(16, 8, 24, 40)
    keys = draw(4096, 2048, 8192)
    size = batch * costs.cache_bytes(keys, 8, 128)
    return Derivable(
        f"{batch} sequences have {keys:,} tokens each, with 8 KV heads of size 128, in 16 bits. "
        "One kernel gathers a layer's keys and values into a copy, and a second attends over the "
        "copy. How many bytes of keys and values do the two move, to and from memory?",
        BYTES,
        3 * size,
        f"The cache is {batch} × {keys:,} × 2 × 8 × 128 × 2 bytes = {show(size, BYTES)}. It is "
        f"read, written, and read again: {show(3 * size, BYTES)}. The gather costs twice as much "
        "as the attention.",
        mistakes=[
            (size, "That is one pass over the cache."),
            (2 * size, "The gather both reads and writes, and then attention reads."),
            (1.5 * size, "There is a key and a value, at 2 bytes for each number."),
        ],
    )


def _through(inputs: dict[str, Any], table: np.ndarray) -> np.ndarray:
    pools = inputs["k_pages"], inputs["v_pages"]
    results = []
    for q, row, length in zip(inputs["q"], table % len(pools[0]), inputs["lengths"], strict=True):
        k, v = (reference.tokens_of(pool, row, length) for pool in pools)
        results.append(reference.attend(q, k, v))
    return np.array(results)


def cases(rng: Generator) -> list[Case]:
    def case(
        lengths: list[int],
        page_size: int,
        shared_pages: int = 0,
        dim: int = 16,
        first_page: int = 1,
        has_large_scores: bool = False,
    ) -> Case:
        table = shuffled_table(rng, lengths, page_size, first_page)
        k, v = (filled_pool(rng, table, lengths, (page_size, dim)) for _ in "kv")
        table[:, :shared_pages] = table[0, :shared_pages]
        q = 2 * normal_fp16(rng, len(lengths), 16, dim)
        label = f"lengths {lengths} in pages of {page_size}"
        if shared_pages:
            label += f", sharing the first {shared_pages}"
        if first_page == 0:
            label += ", with page 0 in use"
        if has_large_scores:
            enlarge_scores(q, k, k[table[0, 0], 0], dim**-0.5)
            label += WITH_LARGE_SCORES
        inputs = {
            "q": q,
            "k_pages": k,
            "v_pages": v,
            "page_table": table,
            "lengths": np.array(lengths, np.int32),
            "outputs": {"out": poisoned(*q.shape)},
        }
        return Case(label, inputs, _through(inputs, table))

    return [
        case([64, 64], 4),
        case([21, 0, 1, 38], 4),
        case([50, 101], 48, first_page=0),
        case([70], 16, has_large_scores=True),
        case([45, 30, 70], 12, shared_pages=2, dim=32),
    ]


def judge(case: Case, trace: Traced) -> None:
    got = kernels_output(trace)
    table = case.inputs["page_table"]
    if np.isnan(got[case.inputs["lengths"] == 0]).any():
        raise Mistake("A sequence with no tokens gets NaN, from 0 / 0. It must get zeros.")
    # Large scores can make NaN by themselves, with every page and mask right.
    if np.isnan(got).any() and not case.label.endswith(WITH_LARGE_SCORES):
        raise Mistake(
            "`out` has NaN in it. So has every slot that is not in use, and a weight of 0 does not "
            "cancel one. Is each token's page and slot right? Does every load of keys and values "
            "have a mask and an `other=0.0`?"
        )

    first_row = _through(case.inputs, np.broadcast_to(table[0], table.shape))
    wrong_outputs = {"Every sequence reads the first row of the table.": first_row}
    compare("out", got, case.expected, slack(case.inputs["v_pages"]), wrong_outputs)


def budget(case: Case, trace: Traced) -> str:
    require_in_place(trace, "k_pages", "v_pages")
    if not accesses(trace, "load", "page_table"):
        raise Mistake("PyTorch reads the page table for you. The kernel must look the pages up.")
    return "The kernel reads the table, and the pages where they lie."


def explain(case: Case, failure: Failure) -> str | None:
    if failure.facts.get("tensor") == "page_table":
        said = (
            f"{failure.message} A row has `most_pages` entries: one for each page, not each token."
        )
        if failure.facts["is_masked"]:
            return said
        return f"{said} A block can run past the last of them, so mask the lookup too."
    if failure.facts.get("tensor") == "scratch":
        return f"{failure.message} Does the launcher still hand the kernel a copy of the pages?"
    return explain_attention(case, failure)


EXERCISE = Exercise(
    name="paged",
    position=6,
    title="Attend through the page table",
    question=gathered_bytes,
    cases=cases,
    harness=Call("trace_kernel", function="attention"),
    judge=judge,
    budget=budget,
    counts=traffic,
    explain=explain,
    recount=recount,
    hints=(
        "`tl.load` takes a block of any addresses. So look up a page for every token of the step, "
        "all at once.",
        "It is the arithmetic of the last exercise, on the vector `tokens`. The lookup needs a "
        "mask, as the other loads do. Then delete the copy.",
        "`places = pages * page_size + tokens % page_size`",
    ),
    example=WrongAnswer(
        "This answer looks up one page for each step, as if a block never crossed into another.",
        "most_pages + tokens // page_size, is_real, other=0)",
        "most_pages + start // page_size)",
    ),
)
