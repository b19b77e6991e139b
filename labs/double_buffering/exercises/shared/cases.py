"""The kernels' inputs. The interpreter takes most of a second for each case, so they are few."""

import numpy as np
from numpy.random import Generator

from labs.kit.exercise import Case


def random_rows(rng: Generator, height: int) -> np.ndarray:
    return rng.standard_normal((height, 128), np.float32)


def tiled_case(rng: Generator, tiles: int, rows: int, **more: int) -> Case:
    label = f"{tiles} tile{'s' * (tiles > 1)} of {rows} rows"
    label += "".join(f", {count} {name}" for name, count in more.items())
    return Case(label, {"x": random_rows(rng, tiles * rows), "rows": rows} | more)


def tiled_cases(rng: Generator) -> list[Case]:
    """Three tiles come first, since that is when a slot is first reused."""
    return [tiled_case(rng, 3, 8), tiled_case(rng, 1, 8), tiled_case(rng, 6, 16)]
