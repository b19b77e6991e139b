import torch
from torch import Tensor

# Each function returns `first` and `stop`, both [length]: query i sees first[i] <= key < stop[i].
# Both lie between 0 and `length`.


def window(length: int, size: int) -> tuple[Tensor, Tensor]:
    """Each query sees `size` keys, if there are that many: its own, and those just before it."""
    query = torch.arange(length)
    return (query - size + 1).clamp(min=0), query + 1


def documents(sizes: Tensor) -> tuple[Tensor, Tensor]:
    """Documents of these sizes lie end to end. A query sees its own document, up to itself."""
    query = torch.arange(int(sizes.sum()))
    starts = sizes.cumsum(0) - sizes
    return starts.repeat_interleave(sizes), query + 1


def padding(length: int, real: int) -> tuple[Tensor, Tensor]:
    """Every query sees the first `real` keys, whether they are before it or after."""
    query = torch.arange(length)
    return torch.zeros_like(query), torch.full_like(query, real)
