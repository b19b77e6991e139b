import torch
from torch import Tensor

# Each function returns `first` and `stop`, both [length]: query i sees first[i] <= key < stop[i].
# Both lie between 0 and `length`.


def window(length: int, size: int) -> tuple[Tensor, Tensor]:
    """Each query sees `size` keys, if there are that many: its own, and those just before it."""
    query = torch.arange(length)
    return torch.zeros_like(query), query + 1  # TODO: this is plain causal.


def documents(sizes: Tensor) -> tuple[Tensor, Tensor]:
    """Documents of these sizes lie end to end. A query sees its own document, up to itself."""
    query = torch.arange(int(sizes.sum()))
    return torch.zeros_like(query), query + 1  # TODO: so is this.


def padding(length: int, real: int) -> tuple[Tensor, Tensor]:
    """Every query sees the first `real` keys, whether they are before it or after."""
    query = torch.arange(length)
    return torch.zeros_like(query), query + 1  # TODO: and this.
