"""What several exercises use. Values are signed, so that a misplaced ReLU shows."""

import numpy as np
from numpy.random import Generator

from labs.kit.child.rank_events import Ranks, Result
from labs.kit.exercise import Case
from labs.kit.judging.inputs import normal
from labs.kit.judging.rank_checks import compare, require_calls_within
from labs.kit.judging.wrong_outputs import WrongOutputs

TOKENS = 12
WIDTH = 6


def mlp_case(rng: Generator, ranks: int, hidden: int, **more: tuple[int, ...]) -> Case:
    """`more` gives the shapes of further inputs, or another shape for one of these."""
    shapes = {"x": (TOKENS, WIDTH), "w1": (WIDTH, hidden), "w2": (hidden, WIDTH)} | more
    inputs = {name: normal(rng, *shape, scale=0.5) for name, shape in shapes.items()}
    label = f"{ranks} rank{'s' * (ranks > 1)}, {hidden} hidden units"
    return Case(label, inputs | {"count": ranks})


def float64(case: Case, *names: str) -> list[np.ndarray]:
    return [case.inputs[name].astype(np.float64) for name in names]


def relu(x: np.ndarray) -> np.ndarray:
    return np.maximum(x, 0)


def partial_sums(hidden: np.ndarray, w2: np.ndarray, ranks: int) -> np.ndarray:
    """[rank, token, width]: each rank's part of `hidden @ w2`."""
    return np.stack(np.split(hidden, ranks, 1)) @ np.stack(np.split(w2, ranks))


def column_indices(piece: np.ndarray, whole: np.ndarray) -> list[int]:
    """Which of the whole's columns each of the piece's is, or −1."""
    if len(piece) != len(whole):
        return [-1] * piece.shape[1]
    same = (piece[:, :, None] == whole[:, None, :]).all(0)
    return np.where(same.any(1), same.argmax(1), -1).tolist()


def require_the_sum(
    outputs: list[np.ndarray], partials: np.ndarray, wrong_outputs: WrongOutputs
) -> None:
    """Every rank's output must be the sum of all the partial sums."""
    for rank, y in enumerate(outputs):
        usual = {
            f"Rank {rank} returns its own partial sum. Add everyone's.": partials[rank],
            "That is the average of the partial sums. Each is a part of the answer, so add "
            "them.": partials.mean(0),
            "The result is all zeros.": 0 * partials[0],
        }
        compare("y", y, partials.sum(0), {**wrong_outputs, **usual}, rank)


def one_all_reduce(case: Case, run: Ranks[Result]) -> str:
    allowed = [("all_reduce", case.inputs["x"].nbytes)]
    return require_calls_within(run, allowed, "One all-reduce of the output is enough.")
