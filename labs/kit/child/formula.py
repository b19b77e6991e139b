"""Run an answer that works out one number. No framework is loaded, so judges import this too."""

from types import ModuleType
from typing import Any, TypedDict

from labs.kit.child.worker import as_number, defined


class Returned(TypedDict):
    value: float


def formula(answer: ModuleType, function: str, **inputs: Any) -> Returned:
    """The inputs are passed in order and not by name, so a learner may rename the arguments."""
    value = defined(answer, function)(*inputs.values())
    return {"value": as_number(value, function)}
