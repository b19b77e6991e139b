"""Random inputs for a case."""

from functools import partial

import numpy as np
from numpy.random import Generator


def normal(rng: Generator, *shape: int, scale: float = 1, dtype: type = np.float32) -> np.ndarray:
    return (scale * rng.standard_normal(shape)).astype(dtype)


normal_fp16 = partial(normal, dtype=np.float16)
