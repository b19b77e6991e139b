"""What several exercises use."""

import numpy as np
from numpy.random import Generator

from labs.experts.matching import best, clear_rows, is_clear
from labs.experts.observed import Wait
from labs.kit.child.rank_events import Ranks, Result
from labs.kit.exercise import Mistake
from labs.kit.judging.inputs import normal
from labs.kit.judging.rank_checks import collectives, events
from labs.kit.judging.replay import bytes_sent


def softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits.astype(np.float64) - logits.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def through_softmax(probabilities: np.ndarray, d_probabilities: np.ndarray) -> np.ndarray:
    """The gradient of the logits."""
    mean = (probabilities * d_probabilities).sum(-1, keepdims=True)
    return probabilities * (d_probabilities - mean)


def random_logits(rng: Generator, tokens: int, experts: int, top_k: int) -> np.ndarray:
    """Some experts are more popular than others."""
    popularity = normal(rng, experts)
    return clear_rows(
        lambda count: normal(rng, count, experts) + popularity,
        lambda logits: is_clear(logits, top_k),
        tokens,
    )


def random_choices(rng: Generator, tokens: int, experts: int, top_k: int) -> np.ndarray:
    return best(random_logits(rng, tokens, experts, top_k), top_k)


def require_no_wait(waits: list[Wait]) -> None:
    if waits:
        raise Mistake(f"On a GPU, the host would wait here: {waits[0]['why']}.", waits[0]["line"])


def sent_by_all(run: Ranks[Result]) -> float:
    calls = [call for each in run["ranks"] for call in collectives(each) + events(each, "send")]
    return sum(map(bytes_sent, calls))
