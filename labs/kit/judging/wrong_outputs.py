"""Recognise a mistake by the output that it gives."""

from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

import numpy as np

Output = TypeVar("Output")
WrongOutputs = Mapping[str, np.ndarray]  # a diagnosis, and the output that this mistake gives


def diagnose(
    wrong_outputs: Mapping[str, Output] | Iterable[tuple[Output, str]],
    matches: Callable[[Output], bool | np.bool_],
) -> str | None:
    """The diagnosis of the first wrong output that `matches` takes for the learner's.

    Give `{diagnosis: output}`, or else `(output, diagnosis)` pairs, as in a question's `mistakes`.
    Pairs can share a diagnosis, and a generator of them is run only as far as the match.
    """
    if isinstance(wrong_outputs, Mapping):
        wrong_outputs = zip(wrong_outputs.values(), wrong_outputs.keys(), strict=True)
    for output, diagnosis in wrong_outputs:
        if matches(output):
            return diagnosis
    return None
