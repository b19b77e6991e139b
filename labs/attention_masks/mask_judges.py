"""The verdicts on the exercises that make a mask, or sort one."""

import numpy as np

from labs.attention_masks import tiles
from labs.attention_masks.tiles import EMPTY, FULL, PARTIAL
from labs.kit.child.outcome import Failure
from labs.kit.exercise import Case, Mistake, Seen

NAMES = {EMPTY: "EMPTY", PARTIAL: "PARTIAL", FULL: "FULL"}
NUMBERS_FOR_A_TOKEN = 8  # generous: the point is that it does not grow with the length


def causal(case: Case, seen: Seen) -> None:
    for got in seen["masks"]:
        queries, keys = got.shape
        shift = keys - queries
        if np.array_equal(got, want := np.tri(queries, keys, shift, bool)):
            continue
        if_tall = " With more queries than keys, let the shift be negative." if shift < 0 else ""
        diagonals = {
            "The diagonal starts at the top left. It must end at the bottom right: the last query "
            f"is the newest token, and sees every key.{if_tall}": 0,
            "A query cannot see its own key, and it should.": shift - 1,
            "Each query sees one key from its future.": shift + 1,
            "With more queries than keys, the first ones see nothing. Let the shift be "
            "negative.": abs(shift),
            "The diagonal has moved the wrong way. The extra keys come before the queries.": -shift,
        }
        if np.array_equal(got, ~want):
            raise Mistake("The mask is inverted. True means that a query may attend.")
        for diagnosis, diagonal in diagonals.items():
            if np.array_equal(got, np.tri(queries, keys, diagonal, bool)):
                raise Mistake(diagnosis)
        query, key = np.argwhere(got != want)[0]
        raise Mistake(
            f"With {queries} queries and {keys} keys, query {query} should "
            f"{'see' if want[query, key] else 'not see'} key {key}."
        )


def sort_tiles(case: Case, seen: Seen) -> None:
    mask, got, side = seen["mask"], seen["states"], case.inputs["side"]
    want = tiles.sort_tiles(mask, side, side)
    if np.array_equal(got, want):
        return
    if np.array_equal(got, FULL - want):
        raise Mistake("EMPTY and FULL are swapped. True means attend, so all True is FULL.")
    row, column = np.argwhere(got != want)[0]
    tile = mask[row * side :, column * side :][:side, :side]
    called, truly = got[row, column], want[row, column]
    if truly == FULL and tile.size < side**2:
        why = "It overhangs the edge, and only the part that exists counts."
    elif truly != PARTIAL:
        why = "That is safe, but the kernel would do work that it could have skipped."
    elif called == FULL:
        why = "A FULL tile's mask is never read, so one hidden score is too many."
    else:
        why = "An EMPTY tile is never visited, so one visible score is too many."
    raise Mistake(
        f"Tile [{row}, {column}] has {tile.sum()} of its {tile.size} entries True, so it is "
        f"{NAMES[truly]}, and you have {NAMES.get(called, called)}. {why}"
    )


def spans(case: Case, seen: Seen) -> None:
    rule, length, argument = (case.inputs[name] for name in ("rule", "length", "argument"))
    (first, stop), (want_first, want_stop) = (seen["first"], seen["stop"]), case.expected
    if first.dtype.kind != "i" or stop.dtype.kind != "i":
        raise Mistake(f"`{rule}` must return integers, since a kernel counts keys with them.")
    if first.min() < 0:
        raise Mistake(f"`first` goes down to {first.min()}, and a kernel would load from there.")
    wrong = ((first != want_first) | (stop != want_stop)) & (
        (first < stop) | (want_first < want_stop)
    )
    if not wrong.any():
        return
    query, why = wrong.argmax(), ""
    if np.array_equal(stop, want_stop - 1):
        why = "`stop` is one past the last key, as in a slice."
    elif rule == "window" and (stop - first).max() == argument + 1:
        why = "The query's own key is one of the `size`."
    elif rule == "documents" and np.array_equal(first, np.repeat(argument.cumsum(), argument)):
        why = "A running sum of the sizes gives where each document ends, not where it starts."
    elif rule == "documents" and not first.any():
        why = "It can read the documents before its own."
    elif rule == "padding" and (stop < want_stop).any() and stop.max() <= length:
        why = "Padding alone is not causal: it hides the same keys from every query."
    raise Mistake(
        f"In `{rule}`, query {query} should have first = {want_first[query]} and stop = "
        f"{want_stop[query]}, and has {first[query]} and {stop[query]}. {why}".strip()
    )


def explain_spans(case: Case, failure: Failure) -> str | None:
    if "Boolean value of Tensor" in failure.message:
        return (
            f"{failure.message} Python's `max` and `if` make one choice for a whole tensor. "
            "`x.clamp(min=0)` works entry by entry."
        )
    if "should be a tensor, and it is of type" in failure.message:
        return f"{failure.message} Every query needs an entry, even if all are the same."
    return None


def no_matrix(case: Case, seen: Seen) -> str:
    largest, allowed = seen["largest"], NUMBERS_FOR_A_TOKEN * case.inputs["length"]
    if largest["elements"] > allowed:
        raise Mistake(
            f"This makes a tensor of {largest['elements']:,} numbers for {case.inputs['length']} "
            "tokens. Spans are meant to spare us the matrix.",
            largest["line"],
        )
    return f"The largest tensor has {largest['elements']:,} numbers, of {allowed:,} allowed."
