"""The chapter's five masks, and what a mask looks like to a tiled kernel."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np

PATTERNS = ("all-true", "random", "documents", "window", "padding")
EMPTY = 0
PARTIAL = 1
FULL = 2
TILE = 128  # of `labs.kernels.attention`
WINDOW = 256  # keys, with the query's own
MEAN_DOCUMENT = 256


def document_ids(rng: np.random.Generator, length: int, mean: int = MEAN_DOCUMENT) -> np.ndarray:
    """Each token starts a new document with a chance of one in `mean`."""
    return (rng.random(length) < 1 / mean).cumsum()


def unpadded_length(rng: np.random.Generator, length: int) -> int:
    return int(rng.integers(max(length // 4, 1), max(length, 2)))


def benchmark_batch(batch: int, length: int) -> tuple[np.ndarray, list[int]]:
    """Each sequence's document ids, and its length without padding. They never change."""
    import numpy as np

    rng = np.random.default_rng(0)
    ids = np.stack([document_ids(rng, length) for _ in range(batch)])
    return ids, [unpadded_length(rng, length) for _ in range(batch)]


def example(pattern: str, rng: np.random.Generator, length: int, reach: int = WINDOW) -> np.ndarray:
    """One [length, length] mask. `reach` is the window, and the mean length of a document."""
    import numpy as np

    key = np.arange(length)
    behind = key[:, None] - key
    match pattern:
        case "all-true":
            return np.ones((length, length), bool)
        case "random":
            return rng.random((length, length)) < 0.5
        case "documents":
            ids = document_ids(rng, length, reach)
            return (ids[:, None] == ids) & (behind >= 0)
        case "window":
            return (behind >= 0) & (behind < reach)
        case "padding":
            return np.tile(key < unpadded_length(rng, length), (length, 1))
    raise ValueError(f"The pattern is one of {', '.join(PATTERNS)}, not {pattern!r}.")


def sort_tiles(mask: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """EMPTY, PARTIAL or FULL for each tile. One at an edge is judged by the part that exists."""
    import numpy as np

    tops = range(0, mask.shape[0], rows)
    lefts = range(0, mask.shape[1], columns)
    tiles = [[mask[top : top + rows, left : left + columns] for left in lefts] for top in tops]
    return np.array([[int(tile.any()) + int(tile.all()) for tile in band] for band in tiles])


def spans(rule: str, length: int, argument: Any) -> tuple[np.ndarray, np.ndarray]:
    """`argument` is a window's size, the documents' sizes, or the number of real keys."""
    import numpy as np

    query = np.arange(length)
    if rule == "padding":
        return query * 0, query * 0 + argument
    if rule == "window":
        return np.maximum(query - argument + 1, 0), query + 1
    return np.repeat(np.cumsum(argument) - argument, argument), query + 1


def from_spans(first: np.ndarray, stop: np.ndarray, keys: int) -> np.ndarray:
    import numpy as np

    key = np.arange(keys)
    return (first[:, None] <= key) & (key < stop[:, None])
