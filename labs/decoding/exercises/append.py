"""A token's place in a paged cache: its page from the table, and its slot from the remainder."""

import numpy as np
from numpy.random import Generator

from labs.decoding.exercises.shared.inputs import UNUSED_ENTRY, filled_pool, shuffled_table
from labs.decoding.observed import Traced
from labs.flash_attention.exercises.shared.checks import traffic
from labs.kit.child.outcome import Failure
from labs.kit.exercise import Call, Case, Exercise, Mistake, WrongAnswer
from labs.kit.judging import kernel_traces
from labs.kit.quantities import COUNT
from labs.kit.questions import Derivable, Draw


def place_in_the_pool(draw: Draw) -> Derivable:
    table = draw((7, 2, 9, 4), (5, 8, 3, 6), (3, 9, 6, 1), (8, 4, 7, 5))
    token = draw(37, 21, 43, 58)
    entry, slot = divmod(token, 16)
    place = table[entry] * 16 + slot
    return Derivable(
        f"Pages have 16 slots, and a sequence's page table is {list(table)}. Number the slots of "
        f"the whole pool in order. Counting everything from 0, which holds token {token}?",
        COUNT,
        place,
        f"{token} = {entry} × 16 + {slot}. Entry {entry} of the table is page {table[entry]}, and "
        f"{table[entry]} × 16 + {slot} = {place}.",
        mistakes=[
            (slot, "That is its slot within the page. How many slots come before that page?"),
            (table[entry] * 16 + token, "Only the remainder counts within the page."),
            (table[entry - 1] * 16 + slot, "The table's entries are counted from 0 too."),
        ],
    )


def cases(rng: Generator) -> list[Case]:
    def case(lengths: list[int], count: int, page_size: int, dim: int = 16) -> Case:
        table = shuffled_table(rng, lengths, page_size)
        after = filled_pool(rng, table, lengths, (page_size, dim))
        places = _places(table, np.array(lengths), count, page_size)
        before = after.copy()
        before[places] = np.nan
        inputs = {
            "new": after[places],
            "page_table": table,
            "lengths": np.array(lengths, np.int32),
            "outputs": {"pool": before},
        }
        label = f"lengths {lengths}, of which {count} new, in pages of {page_size}"
        return Case(label, inputs, after)

    return [case([7], 1, 4), case([10, 3, 12], 3, 4), case([19, 40, 8, 25], 8, 6, dim=32)]


def _places(
    table: np.ndarray, lengths: np.ndarray, count: int, page_size: int
) -> tuple[np.ndarray, np.ndarray]:
    """The page and the slot of each new token, both as [batch, count]."""
    tokens = lengths[:, None] - count + np.arange(count)
    return np.take_along_axis(table, tokens // page_size, 1), tokens % page_size


def judge(case: Case, trace: Traced) -> None:
    kernel_traces.require_a_launch(trace)
    kernel_traces.require_no_race(trace)
    kernel_traces.require_left_alone(trace, "pool")
    got = trace["launches"][-1]["output"]
    new, table, lengths = (case.inputs[name] for name in ("new", "page_table", "lengths"))
    count = new.shape[1]
    pages, slots = _places(table, lengths, count, got.shape[1])
    line = kernel_traces.line_of(trace, "store", "pool")
    for (sequence, index), page in np.ndenumerate(pages):
        slot = int(slots[sequence, index])
        vector = new[sequence, index]
        if not np.array_equal(got[page, slot], vector):
            raise Mistake(
                f"`new[{sequence}, {index}]` is token {lengths[sequence] - count + index} of its "
                f"sequence, and belongs in slot {slot} of page {page}. "
                f"{_where_it_is(got, vector, page, slot, count)}",
                line,
            )
    if not np.array_equal(got, case.expected, equal_nan=True):
        raise Mistake("The new tokens are in place, but you also changed other slots.", line)
    if kernel_traces.elements(trace, "store", "pool") < new.size:
        raise Mistake("PyTorch writes some of the new tokens. Your kernel must store them all.")


def _where_it_is(pool: np.ndarray, vector: np.ndarray, page: int, slot: int, count: int) -> str:
    found = np.argwhere((pool == vector).all(-1))
    if not len(found):
        return "It is nowhere in the pool."
    its_page, its_slot = found[0]
    said = f"You put it in slot {its_slot} of page {its_page}."
    if (its_page, its_slot) == (page, slot + count):
        return f"{said} `lengths` counts the new tokens already."
    return said


def explain(case: Case, failure: Failure) -> str | None:
    if failure.facts.get("tensor") == "page_table":
        return (
            f"{failure.message} A row has `most_pages` entries. Is the token's number from 0 to "
            "`length - 1`? And do you take one entry for each page, and not for each token?"
        )
    if failure.facts.get("tensor") == "pool" or "far from any tensor" in failure.message:
        return (
            f"{failure.message} Did the page come from an entry of the table that is not in use? "
            f"Those hold {UNUSED_ENTRY:,}."
        )
    return kernel_traces.explain_language(failure)


EXERCISE = Exercise(
    name="append",
    position=5,
    title="Write into the pages",
    question=place_in_the_pool,
    cases=cases,
    harness=Call("trace_kernel", function="append"),
    judge=judge,
    counts=traffic,
    explain=explain,
    recount=kernel_traces.recount,
    hints=(
        "First find which token of its sequence this is. The new ones are the last `count`.",
        "Divide that number by `page_size`. The quotient is a column of the table, and the "
        "remainder is the slot.",
        "`token = length - count + index`",
    ),
    example=WrongAnswer(
        "This answer looks up the first new token's page, and uses it for them all.",
        "token // page_size",
        "(length - count) // page_size",
    ),
)
