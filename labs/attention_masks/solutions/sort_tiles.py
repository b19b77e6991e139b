import torch
from torch import Tensor

EMPTY, PARTIAL, FULL = 0, 1, 2


def sort_tiles(mask: Tensor, side: int) -> Tensor:
    """The state of each side × side tile. One at an edge is judged by the part that exists."""
    tops, lefts = range(0, mask.shape[0], side), range(0, mask.shape[1], side)
    states = torch.full((len(tops), len(lefts)), PARTIAL)
    for row, top in enumerate(tops):
        for column, left in enumerate(lefts):
            tile = mask[top : top + side, left : left + side]
            if tile.all():
                states[row, column] = FULL
            elif not tile.any():
                states[row, column] = EMPTY
    return states


def my_mask(query: Tensor, key: Tensor) -> Tensor:
    """Any rule that you like: the check draws it. `query` is a column and `key` is a row."""
    return (key <= query) & ((query - key < 40) | (key < 4))
