import torch
from torch import Tensor


def causal_mask(queries: int, keys: int) -> Tensor:
    """[queries, keys], True where a query may attend. The last query is the last token."""
    query, key = torch.arange(queries)[:, None], torch.arange(keys)[None, :]
    own_key = query  # TODO: true only when there are as many queries as keys.
    return key <= own_key
