"""Reach into a call's nested lists, tuples and dicts. Only this file uses torch's `_pytree`."""

from typing import Any

from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

__all__ = ["tensors_in", "tree_map_only"]


def tensors_in(nested: Any) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(nested) if isinstance(leaf, Tensor)]
