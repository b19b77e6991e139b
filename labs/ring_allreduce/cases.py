"""What each answer is tried on. Every rank holds different values, so that no mix-up can hide."""

import numpy as np
from numpy.random import Generator

from labs.kit.exercise import Case
from labs.ring_allreduce.costs import ring_cost

CHUNK = 36  # more than ranks², so that a chunk's ingredients can be worked out from its values


def _normal(rng: Generator, *shape: int) -> np.ndarray:
    return rng.standard_normal(shape).astype(np.float32)


def _on(ranks: int) -> str:
    return f"{ranks} rank{'s' * (ranks > 1)}"


def pass_along(rng: Generator) -> list[Case]:
    return [Case(_on(ranks), {"arrays": _normal(rng, ranks, 6)}) for ranks in (3, 2, 4)]


def chunked(rng: Generator) -> list[Case]:
    return [Case(_on(n), {"arrays": _normal(rng, n, n, CHUNK)}) for n in (3, 1, 2, 5, 4)]


def all_reduce(rng: Generator) -> list[Case]:
    sizes = [(3, [10]), (1, [5]), (2, [6]), (4, [2]), (4, [9]), (5, [3, 7, 4])]
    return [
        Case(f"{_on(ranks)}, shape {shape}", {"arrays": _normal(rng, ranks, *shape)})
        for ranks, shape in sizes
    ]


def doubling(rng: Generator) -> list[Case]:
    return [Case(_on(ranks), {"arrays": _normal(rng, ranks, 12)}) for ranks in (4, 1, 2, 8)]


def fit(rng: Generator) -> list[Case]:
    """Made-up times: the model's, with the sizes in pairs that are a little fast and slow."""
    cases, sizes = [], 4.0 ** np.arange(4, 16).repeat(2)
    for ranks, noise in ((4, 0), (8, 0), (2, 0.03), (16, 0.03)):
        latency_us, bandwidth_gbs = rng.uniform(2, 6), rng.uniform(20, 60)
        exact = [ring_cost(size, ranks, latency_us, bandwidth_gbs).time_us / 1e6 for size in sizes]
        wobble = np.tile([noise, -noise], len(sizes) // 2) * rng.uniform(0.5, 1, len(sizes))
        wobble[-2:] = noise  # the largest size has a bad day
        inputs = {"sizes": sizes, "seconds": np.array(exact) * (1 + wobble), "ranks": ranks}
        label = f"{_on(ranks)}, {'noisy' if noise else 'exact'} times"
        cases.append(Case(label, inputs, expected=(latency_us / 1e6, bandwidth_gbs * 1e9)))
    return cases


def _batches(rng: Generator, ranks: int, inner: int, outer: int) -> dict[str, np.ndarray]:
    return {"xs": _normal(rng, ranks, 5, inner), "d_outs": _normal(rng, ranks, 5, outer)}


def overlap(rng: Generator) -> list[Case]:
    return [
        Case(
            f"{_on(ranks)}, {layers} layers",
            {"weights": _normal(rng, layers, 6, 6) / 2} | _batches(rng, ranks, 6, 6),
        )
        for ranks, layers in ((2, 3), (3, 4))
    ]


def sharded(rng: Generator) -> list[Case]:
    return [
        Case(_on(ranks), {"shards": _normal(rng, ranks, 3, 7)} | _batches(rng, ranks, 3 * ranks, 7))
        for ranks in (2, 3, 4)
    ]
