"""Runs the learner's code: Triton in the emulator, and a random rule along all of its branches."""

from collections.abc import Callable
from functools import partial
from itertools import product
from numbers import Integral
from types import ModuleType
from typing import Any

import numpy as np
import torch

from labs.decoding import speculation as speculation  # for `verify` to import
from labs.decoding.enumeration import CannotEnumerate, Chance, outcomes
from labs.decoding.observed import Branch, Enumerated, Merged, Traced
from labs.kit.child.formula import formula as formula
from labs.kit.child.outcome import Stop
from labs.kit.child.torch_trace import as_array
from labs.kit.child.triton.trace import prepare as prepare
from labs.kit.child.triton.trace import trace_launcher
from labs.kit.child.worker import defined


def merge_splits(answer: ModuleType, partials: np.ndarray, lse: np.ndarray) -> Merged:
    out = defined(answer, "merge")(torch.tensor(partials), torch.tensor(lse))
    return {"out": as_array(out, "The result", partials.shape[1:])}


def trace_kernel(
    answer: ModuleType, function: str, outputs: dict[str, np.ndarray], **inputs: Any
) -> Traced:
    """Calls `function` with the arrays among `inputs`, then `outputs`, and then the rest."""
    trace, tensors = trace_launcher(defined(answer, function), inputs, outputs)
    left = {name: tensors[name].numpy() for name in outputs}
    return {"launches": trace["launches"], "outputs": left}


def enumerate_one(answer: ModuleType, draft: np.ndarray, target: np.ndarray) -> Enumerated:
    def run(guesses: list[int], chance: Chance) -> list[Any]:
        return [defined(answer, "settle")(guesses[0], draft.copy(), target.copy(), chance)]

    possible = [[int(token)] for token in np.flatnonzero(draft)]
    return {"branches": _branches(run, possible, len(draft))}


def enumerate_several(
    answer: ModuleType, draft: np.ndarray, target: np.ndarray, count: int
) -> Enumerated:
    """Row `i` of a model is its distribution after token `i`. The text so far ends in token 0."""

    def run(guesses: list[int], chance: Chance) -> list[Any]:
        before = [0, *guesses]
        tokens = defined(answer, "verify")(
            list(guesses), draft[before[:-1]], target[before], chance
        )
        if not isinstance(tokens, list | tuple | np.ndarray):
            raise Stop(f"`verify` must return a list of tokens, and it returned {tokens!r:.60}.")
        return list(tokens)

    every = map(list, product(range(len(draft)), repeat=count))
    possible = [guesses for guesses in every if draft[[0, *guesses[:-1]], guesses].all()]
    return {"branches": _branches(run, possible, len(draft))}


def _branches(
    run: Callable[[list[int], Chance], list[Any]], possible: list[list[int]], vocabulary: int
) -> list[Branch]:
    def tokens_from(guesses: list[int], chance: Chance) -> tuple[int, ...]:
        return tuple(_as_token(value, vocabulary) for value in run(guesses, chance))

    branches = []
    for guesses in possible:
        try:
            found, *repeats = (outcomes(partial(tokens_from, guesses)) for _ in range(8))
        except CannotEnumerate as error:
            raise Stop(str(error)) from None
        if any(repeat != found for repeat in repeats):
            raise Stop(
                "The same choices gave different results. Take all your randomness from `chance`: "
                "the check cannot follow any other."
            )
        branches += [
            Branch(guesses=guesses, returned=list(tokens), probability=probability)
            for tokens, probability in found.items()
        ]
    return branches


def _as_token(value: Any, vocabulary: int) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not 0 <= int(value) < vocabulary
    ):
        raise Stop(
            f"A token is an integer from 0 to {vocabulary - 1}, and you returned {value!r:.60}."
        )
    return int(value)


def on_device(answer: ModuleType, exercise: str) -> dict[str, str]:
    from labs.decoding.bench.on_device import summary  # a graded run has no use for it

    return {"summary": summary(answer, exercise)}
