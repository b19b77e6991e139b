import numpy as np

from labs.decoding.speculation import settle


def verify(guesses: list[int], drafts: np.ndarray, targets: np.ndarray, chance) -> list[int]:
    """Return the step's new tokens. drafts is [n, vocabulary] and targets is [n + 1, vocabulary].
    Row i of each is that model's distribution after the first i guesses."""
    tokens = []
    # TODO: this settles every guess as if it stood alone, and never uses the last of `targets`.
    for i, guess in enumerate(guesses):
        token = settle(guess, drafts[i], targets[i], chance)
        tokens.append(token)
    return tokens
