"""The layers that each answer is tried on. Values are signed, so that a misplaced ReLU shows."""

import numpy as np
from numpy.random import Generator

from labs.kit.exercise import Case

TOKENS, WIDTH, DIM = 12, 6, 4


def _normal(rng: Generator, *shape: int) -> np.ndarray:
    return (rng.standard_normal(shape) / 2).astype(np.float32)


def _mlp(rng: Generator, ranks: int, hidden: int, **more: tuple[int, ...]) -> Case:
    shapes = {"x": (TOKENS, WIDTH), "w1": (WIDTH, hidden), "w2": (hidden, WIDTH)} | more
    inputs = {name: _normal(rng, *shape) for name, shape in shapes.items()}
    label = f"{ranks} rank{'s' * (ranks > 1)}, {hidden} hidden units"
    return Case(label, inputs | {"count": ranks})


def split(rng: Generator) -> list[Case]:
    cases = [_mlp(rng, *sizes) for sizes in ((2, 6), (1, 5), (4, 10), (3, 12))]
    for case in cases:
        del case.inputs["x"]
    return cases


def mlp(rng: Generator) -> list[Case]:
    return [_mlp(rng, 2, 12), _mlp(rng, 4, 20)]


def bias(rng: Generator) -> list[Case]:
    return [_mlp(rng, ranks, 15, b1=(15,), b2=(WIDTH,)) for ranks in (3, 5)]


def gated(rng: Generator) -> list[Case]:
    return [_mlp(rng, ranks, 12, w1=(WIDTH, 24)) for ranks in (2, 3)]


def heads(rng: Generator) -> list[Case]:
    def case(ranks: int, heads: int, kv_heads: int) -> Case:
        weights = [_normal(rng, WIDTH, count * DIM) for count in (heads, kv_heads, kv_heads)]
        weights.append(_normal(rng, heads * DIM, WIDTH))
        inputs = {"x": _normal(rng, TOKENS, WIDTH), "weights": weights, "dim": DIM, "count": ranks}
        return Case(f"{ranks} ranks, {heads} query heads sharing {kv_heads}", inputs)

    return [case(2, 4, 2), case(2, 8, 4), case(2, 6, 1), case(4, 8, 2)]


def backward(rng: Generator) -> list[Case]:
    return [_mlp(rng, ranks, 12, d_y=(TOKENS, WIDTH)) for ranks in (2, 3)]


def sequence(rng: Generator) -> list[Case]:
    return [_mlp(rng, ranks, 12) for ranks in (2, 4)]
