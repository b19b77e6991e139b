"""Inputs and outputs as people write them: arrays inside dicts, lists, tuples and dataclasses."""

import copy
import dataclasses
from collections import deque
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any, TypeVar

T = TypeVar("T")


def leaves(nested: Any) -> list[Any]:
    """Everything in it that is not a container, in order."""
    if isinstance(nested, Mapping):
        parts = list(nested.values())
    elif isinstance(nested, tuple | list | deque):
        parts = list(nested)
    elif isinstance(nested, SimpleNamespace):
        parts = list(vars(nested).values())
    elif dataclasses.is_dataclass(type(nested)):
        parts = [getattr(nested, field.name, None) for field in dataclasses.fields(nested)]
    else:
        return [nested]
    return [leaf for part in parts for leaf in leaves(part)]


def replaced(nested: T, old: list[Any], new: list[Any]) -> T:
    """New containers, with each leaf in `old` swapped for its match in `new`."""
    # deepcopy takes whatever is in its memo as already copied, so the other leaves are shared.
    memo = {id(leaf): leaf for leaf in leaves(nested)}
    memo |= {id(leaf): match for leaf, match in zip(old, new, strict=True)}
    return copy.deepcopy(nested, memo)
