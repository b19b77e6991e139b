import numpy as np


def fit_link(sizes: np.ndarray, seconds: np.ndarray, ranks: int) -> tuple[float, float]:
    """From the times of a ring all-reduce at several sizes, in bytes: the latency of one message
    in seconds, and the bandwidth of one link in bytes a second.
    """
    slope, intercept = np.polyfit(sizes, seconds, 1)  # TODO: only the largest sizes have a say.
    return intercept, 1 / slope  # TODO: these describe a whole all-reduce, and not one message.
