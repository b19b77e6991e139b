"""The verdicts on the Triton exercises: right values first, and then the work that they took."""

import numpy as np

from labs.attention_masks.cases import TILE
from labs.attention_masks.tiles import EMPTY, PARTIAL
from labs.flash_attention.attention_checks import (
    compare_attention,
    explain_attention,
    kernels_output,
    qkv,
)
from labs.flash_attention.reference import scores_of, softmax
from labs.kit.child.outcome import Failure
from labs.kit.exercise import Case, Mistake, Seen
from labs.kit.judging.kernel_traces import accesses, line_of

ROWS, COLUMNS = TILE["BLOCK_Q"], TILE["BLOCK_K"]


def broadcast(case: Case, seen: Seen) -> None:
    got, scores, mask = kernels_output(seen), case.inputs["scores"], case.inputs["mask"]
    if np.array_equal(got, want := np.where(mask, scores, -np.inf)):
        return
    if np.array_equal(got, np.where(mask, -np.inf, scores)):
        raise Mistake("The mask is inverted. True means attend.")
    if not np.isinf(got).any():
        raise Mistake("No score became −∞. Any finite score gets some weight.")
    place = [int(index) for index in np.argwhere(got != want)[0]]
    why = "Multiply each of the four indices by its own stride."
    if "strides" in case.inputs:
        why = f"This mask's strides are {case.inputs['strides']}. Use all four, even the last."
    state = "hidden" if np.isinf(want[tuple(place)]) else "kept"
    raise Mistake(f"The score at {place} should be {state}. {why}", line_of(seen, "load", "mask"))


def mask_not_copied(case: Case, seen: Seen) -> str:
    own, whole = case.inputs["mask"].size, case.inputs["scores"].size
    if own < whole and (not accesses(seen, "load", "mask") or accesses(seen, "load", "scratch")):
        raise Mistake(
            f"The kernel reads a copy of the mask, such as `.contiguous()` makes. The caller's has "
            f"{own} bytes, and written out it has {whole}."
        )
    return f"The kernel reads the caller's {own} bytes where they are."


def explain_strides(case: Case, failure: Failure) -> str | None:
    if failure.facts.get("tensor") == "mask":
        return (
            f"{failure.message} Keep the `expand`, and use the four strides that it "
            "gives: along an axis that repeats, the stride is 0."
        )
    return explain_attention(case, failure)


def _under(case: Case, mask: np.ndarray | bool) -> np.ndarray:
    q, k, v = qkv(case)
    return softmax(scores_of(q, k), mask) @ v


def _masked(case: Case, seen: Seen, suspects: dict[str, np.ndarray]) -> None:
    """Each suspect is the mask that a mistake applies in place of the right one."""
    outputs = {text: _under(case, mask) for text, mask in suspects.items()}
    usual = {
        "The mask had no effect.": _under(case, True),
        "The mask is inverted. True means attend.": _under(case, ~case.expected),
    }
    compare_attention(case, kernels_output(seen), case.expected, usual | outputs)


def empty_rows(case: Case, seen: Seen) -> None:
    got, sees = kernels_output(seen), case.expected.any(1)
    broken, blank = ~np.isfinite(got).all(1), ~got.any(1)
    if "scores near" in case.label and (broken | blank).any():
        raise Mistake(
            "Real scores can be lower than your starting peak, and then all their weights vanish. "
            "Start it near the lowest number that fp32 has."
        )
    if (broken & sees).any():
        raise Mistake(
            f"Row {(broken & sees).argmax()} has keys to see, and is NaN. While it has seen none "
            "its peak is −∞, and −∞ − (−∞) is NaN. Start the peak at a finite number: in fp32, "
            "anything much below −3.4e38 rounds to −∞."
        )
    if (blank & sees).any():
        raise Mistake(
            f"Row {(blank & sees).argmax()} has keys to see, and got zeros. Replacing NaN at the "
            "end also wipes out a row whose first block was hidden."
        )
    if broken.any():
        raise Mistake(f"Row {broken.argmax()} sees nothing, so its total is 0, and 0/0 is NaN.")
    if (~blank & ~sees).any():
        raise Mistake(
            f"Row {(~blank & ~sees).argmax()} sees nothing, and got a mix of the hidden values. If "
            "hidden scores are finite, they are all equal, and share the weight. Keep them at −∞."
        )
    _masked(case, seen, {})


def _spread(case: Case, of_tiles: np.ndarray) -> np.ndarray:
    queries, keys = case.expected.shape
    return of_tiles.repeat(ROWS, 0).repeat(COLUMNS, 1)[:queries, :keys]


def skip_tiles(case: Case, seen: Seen) -> None:
    states, mask = case.inputs["states"], case.expected
    partial, first_band = _spread(case, states == PARTIAL), _spread(case, states[[0] * len(states)])
    suspects = {
        "PARTIAL tiles were skipped. They hold scores that count.": mask & ~partial,
        "FULL tiles were skipped. Only their mask can be.": mask & partial,
        "PARTIAL tiles were treated as FULL, so hidden scores count.": mask | partial,
        "Every program reads the first row of `states`. Its own starts at `tl.program_id(0) * "
        "tiles_across`.": np.where(first_band == PARTIAL, mask, first_band != EMPTY),
    }
    _masked(case, seen, suspects)


def explain_states(case: Case, failure: Failure) -> str | None:
    if failure.facts.get("tensor") == "states":
        why = "`states` counts tiles, where `rows` counts queries and `start` counts keys."
        return f"{failure.message} {why}"
    if "A branch needs one true or false" in failure.message:
        return (
            "An `if` can test only one number, and this is a block. To load one state, find this "
            "program's row from `tl.program_id(0)`, since `rows` is a block."
        )
    return explain_attention(case, failure)


def only_needed_tiles(case: Case, seen: Seen) -> str:
    states = case.inputs["states"]
    visits, reads = accesses(seen, "load", "k"), accesses(seen, "load", "mask")
    needed, partial = int((states != EMPTY).sum()), int((states == PARTIAL).sum())
    for loads in (visits, accesses(seen, "load", "v")):
        if len(loads) > needed:
            raise Mistake(
                f"The kernel loads `{loads[0]['tensor']}` for {len(loads)} tiles, and only "
                f"{needed} are not EMPTY. Test the state before any load.",
                loads[0]["line"],
            )
    if len(reads) > partial:
        raise Mistake(
            f"The kernel reads the mask of {len(reads)} tiles, and only {partial} are PARTIAL.",
            reads[0]["line"],
        )
    if accesses(seen, "load", "scratch"):
        raise Mistake("The kernel reads a copy. Give it the tensors that the launcher is given.")
    return f"{len(visits)} of {states.size} tiles visited, and the masks of {len(reads)} read."


def _keys_visited(case: Case, seen: Seen) -> np.ndarray:
    visited = np.zeros_like(case.expected)
    for access in accesses(seen, "load", "k"):
        visited[access["program"][0] * ROWS :][:ROWS, slice(*access["box"][0])] = True
    return visited


def loop_bounds(case: Case, seen: Seen) -> None:
    kernels_output(seen)
    visited = _keys_visited(case, seen)
    if (missed := case.expected & ~visited).any():
        query, key = np.argwhere(missed)[0]
        why = "Its program's loop never ran."
        if visited[query, key:].any():
            why = "The loop starts too late: it must start at the least `first` of all its rows."
        elif visited[query].any():
            why = "The loop ends too soon: it must reach the greatest `stop` of all its rows."
        raise Mistake(f"Query {query} should see key {key}, which was never loaded. {why}")
    _masked(case, seen, {})


def no_idle_steps(case: Case, seen: Seen) -> str:
    """A loop may start on a multiple of BLOCK_K, as a tuned kernel's does."""
    steps, allowed = accesses(seen, "load", "k"), 0
    for program, top in enumerate(range(0, len(case.expected), ROWS)):
        band = case.expected[top : top + ROWS]
        (needed,) = band.any(0).nonzero()
        enough = needed[-1] // COLUMNS - needed[0] // COLUMNS + 1 if needed.size else 0
        own = [each["box"][0] for each in steps if each["program"][0] == program]
        allowed += enough
        if len(own) <= enough:
            continue
        why = "Its loop ends too late: `stop` is already one past the last key that is seen."
        if own[0][0] < needed[0] // COLUMNS * COLUMNS:
            why = "Does it still start at 0?"
            if len(band) < ROWS or not band.any(1).all():
                why = "A row that sees nothing, or lies past the end, must have no say in `begin`."
        raise Mistake(
            f"Program {program} walks keys {own[0][0]} to {own[-1][1] - 1}, and its rows see only "
            f"{needed[0]} to {needed[-1]}. {why}"
        )
    return f"{len(steps)} steps taken, of {allowed} allowed."


def bits(case: Case, seen: Seen) -> None:
    mask, words = case.expected, seen["words"]
    queries, keys = mask.shape
    runs = np.pad(mask, [(0, 0), (0, -keys % 32)]).reshape(queries, -1, 32)
    got = (words[:, :, None] >> np.arange(32)) & 1 == 1
    if not np.array_equal(got, runs):
        row, word, _ = np.argwhere(got != runs)[0]
        why = _packing_mistake(got, runs, words, keys)
        want = int(runs[row, word] @ (1 << np.arange(32)))
        raise Mistake(
            f"Word {word} of row {row} should be {want:#010x}, and `pack` made "
            f"{int(words[row, word]) % 2**32:#010x}. {why}".strip()
        )
    if not accesses(seen, "load", "words"):
        raise Mistake("Your kernel never loaded from `words`.")
    shifted = words[:, :, None] >> np.arange(32)
    misread = {
        "The kernel reads each word from its top bit down. Key 0 is the lowest.": runs[:, :, ::-1],
        "Only key 0 of each word can be seen. `word & (1 << bit)` is that bit's value, and not "
        "1.": runs & (np.arange(32) == 0),
        "Key 31 of each word is never seen. Its bit is the sign, so test `!= 0`, and not "
        "`> 0`.": runs & (np.arange(32) < 31),
        "A key is seen if any later one in its word is. After the shift, keep the lowest bit "
        "alone, with `& 1`.": shifted != 0,
        "Only the first word of each row works. A key's bit is its place in the word, from 0 to "
        "31, and not `cols`.": np.where(
            np.arange(runs.shape[1])[:, None], words[:, :, None] < 0, runs
        ),
    }
    _masked(case, seen, {k: each.reshape(queries, -1)[:, :keys] for k, each in misread.items()})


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
