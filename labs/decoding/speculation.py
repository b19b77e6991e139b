"""The rule for one guess, for an answer that builds on it and should not give it away."""

import numpy as np

from labs.decoding.enumeration import Chance


def settle(guess: int, draft: np.ndarray, target: np.ndarray, chance: Chance) -> int:
    """`guess` was drawn from `draft`. The result is distributed as `target`."""
    if chance.flip(target[guess] / draft[guess]):
        return guess
    return chance.pick(np.maximum(target - draft, 0))
