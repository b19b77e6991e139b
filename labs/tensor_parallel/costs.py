"""A split MLP by hand, in plain Python, and what splitting a real one costs."""

from labs.kit.errors import UsageError, require_counts
from labs.ring_allreduce import ring_cost

Matrix = list[list[float]]
VALUE_BYTES = 2
X: Matrix = [[1, 2]]


def worked_weights(hidden: int = 2) -> tuple[Matrix, Matrix]:
    """The chapter's W1 and W2. With more hidden units, their pattern goes on."""
    w1: Matrix = [[3 + row + 2 * unit for unit in range(hidden)] for row in range(2)]
    return w1, [[1 + 2 * unit, 2 + 2 * unit] for unit in range(hidden)]


def matmul(a: Matrix, b: Matrix) -> Matrix:
    columns = list(zip(*b, strict=True))
    return [[sum(x * y for x, y in zip(row, each, strict=True)) for each in columns] for row in a]


def partial_sums(x: Matrix, w1: Matrix, w2: Matrix, ranks: int) -> list[Matrix]:
    """What each rank has, just before the all-reduce."""
    require_counts(ranks=ranks)
    if len(w2) % ranks:
        raise UsageError(f"{ranks} ranks cannot share {len(w2)} hidden units evenly.")
    size = len(w2) // ranks
    partials = []
    for start in range(0, len(w2), size):
        hidden = matmul(x, [row[start : start + size] for row in w1])
        hidden = [[max(value, 0) for value in row] for row in hidden]
        partials.append(matmul(hidden, w2[start : start + size]))
    return partials


def all_reduced(partials: list[Matrix]) -> Matrix:
    return [list(map(sum, zip(*rows, strict=True))) for rows in zip(*partials, strict=True)]


def forward_us(
    tokens: int, width: int, hidden: int, ranks: int, teraflops: float, bandwidth_gbs: float
) -> tuple[float, float]:
    """One rank's two matrix products, and then the all-reduce, in 16 bits."""
    compute = 4 * tokens * width * hidden / ranks / teraflops / 1e6
    return compute, ring_cost(tokens * width * VALUE_BYTES, ranks, 3.0, bandwidth_gbs).time_us
