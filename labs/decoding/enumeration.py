"""Find exactly what a random function returns, by running it once for every way that chance can go.

Sampling it a million times would give each probability to about three places, and miss a small
bias. Its random choices make a tree, so we walk the tree, and multiply along each branch.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

import numpy as np

Result = TypeVar("Result", bound=Hashable)
MOST_CHOICES = 16  # on one branch


class CannotEnumerate(ValueError):
    """The function's choices do not make a finite tree, or one of them makes no sense."""


class Chance:
    """It follows a script of choices. Past the script's end, it takes the first option of each
    choice, and notes down the scripts that take the others."""

    def __init__(self, script: list[int]) -> None:
        self._script = script
        self._taken: list[int] = []
        self.probability = 1.0
        self.other_scripts: list[list[int]] = []

    def flip(self, probability: float) -> bool:
        """True with this probability, as `random() < probability` is."""
        if np.ndim(probability) != 0:
            raise TypeError("`flip` takes one probability, and it was given an array of them.")
        if math.isnan(probability):
            raise CannotEnumerate("`flip` was given NaN, which comes from 0 / 0.")
        probability = min(max(float(probability), 0), 1)
        return self.pick([1 - probability, probability]) == 1

    def pick(self, weights: Iterable[float]) -> int:
        """An index, in proportion to its weight. The weights need not add up to 1."""
        try:
            weights = [float(weight) for weight in weights]
        except TypeError:
            raise TypeError(
                f"`pick` takes a flat list or array of weights, and it was given {weights!r:.60}."
            ) from None
        if not 0 < sum(weights) < math.inf or min(weights) < 0:
            raise CannotEnumerate(
                "`pick` needs finite weights, none negative and not all 0. It was given "
                f"{[round(weight, 4) for weight in weights]}."
            )
        if len(self._taken) == MOST_CHOICES:
            raise CannotEnumerate(
                f"One run made over {MOST_CHOICES} random choices. It may be right, but a loop "
                "that tries until it succeeds has no end of branches. Make each draw only once."
            )
        options = [index for index, weight in enumerate(weights) if weight > 0]
        if len(self._taken) < len(self._script):
            choice = self._script[len(self._taken)]
            if choice not in options:
                raise CannotEnumerate(
                    "The same choices led to different options. Take all your randomness from "
                    "`chance`: no other can be followed."
                )
        else:
            choice = options[0]
            self.other_scripts += [[*self._taken, other] for other in options[1:]]
        self._taken.append(choice)
        self.probability *= weights[choice] / sum(weights)
        return choice


def outcomes(function: Callable[[Chance], Result]) -> dict[Result, float]:
    """Everything that the function can return, and how likely each is."""
    found: dict[Result, float] = defaultdict(float)
    scripts: list[list[int]] = [[]]
    while scripts:
        chance = Chance(scripts.pop())
        result = function(chance)
        found[result] += chance.probability
        scripts += chance.other_scripts
    return dict(found)
