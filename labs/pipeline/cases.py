"""The pipelines that each answer is tried on. Most batches do not divide evenly."""

import numpy as np
from numpy.random import Generator

from labs.kit.exercise import Case

WIDTH, ROWS = 5, 19


def _model(rng: Generator, layers: int, rows: int = ROWS) -> dict[str, np.ndarray]:
    shapes = {"weights": (layers, WIDTH, WIDTH), "batch": (rows, WIDTH), "target": (rows, WIDTH)}
    return {name: rng.normal(0, 0.5, shape).astype(np.float32) for name, shape in shapes.items()}


def _counted(number: int, one: str, many: str) -> str:
    return f"{number} {one if number == 1 else many}"


def stage(rng: Generator) -> list[Case]:
    return [Case(_counted(ranks, "rank", "ranks"), _model(rng, ranks)) for ranks in (2, 1, 4)]


def accumulate(rng: Generator) -> list[Case]:
    return [
        Case(f"{rows} rows in {count} microbatches", _model(rng, 2, rows) | {"count": count})
        for rows, count in ((12, 3), (5, 2), (19, 4))
    ]


def _pipelines(rng: Generator, *all_sizes: list[int]) -> list[Case]:
    cases = []
    for sizes in all_sizes:
        stages, microbatches, chunks = [*sizes, 1][:3]
        parts = [_counted(stages, "stage", "stages")]
        parts += [_counted(microbatches, "microbatch", "microbatches")]
        parts += [f"{chunks} chunks"] * (chunks > 1)
        cases.append(Case(", ".join(parts), {"sizes": sizes} | _model(rng, stages * chunks)))
    return cases


def plain(rng: Generator) -> list[Case]:
    return _pipelines(rng, [3, 4], [1, 2], [4, 2], [4, 8])


def interleaved(rng: Generator) -> list[Case]:
    return _pipelines(rng, [2, 4, 2], [3, 6, 3], [4, 8, 2])


def balance(rng: Generator) -> list[Case]:
    """The seed scales the times, so that the best cut is always the same."""
    layouts = {
        "a heavy output layer": ([2, 2, 2, 2, 2, 6], 2),
        "one stage": ([3, 1, 2], 1),
        "a layer for each stage": ([1, 9, 1], 3),
        "a heavy first layer": ([6, 2, 2], 3),
        "the best cut is not the most even": ([1, 6, 3, 3], 3),
        "one heavy layer": ([1, 5, 2, 3], 3),
        "uneven layers": ([4, 4, 1, 7, 1, 1, 6, 5, 2, 9], 4),
        "a light first layer and a heavy last one": ([2, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 11], 4),
    }
    return [
        Case(label, {"times": [each * scale for each in times], "stages": stages})
        for (label, (times, stages)), scale in zip(
            layouts.items(), [1, *rng.integers(1, 9, len(layouts) - 2).tolist(), 1], strict=True
        )
    ]
