"""The bytes in use as a program makes tensors and frees them."""

from typing import TypedDict


class Step(TypedDict):
    makes: str  # a tensor's name
    bytes: int  # its size
    frees: list[str]  # the tensors that are freed once it is made


def bytes_freed(steps: list[Step]) -> list[int]:
    """At the end of each step."""
    sizes = {step["makes"]: step["bytes"] for step in steps}
    return [sum(sizes[name] for name in step["frees"]) for step in steps]


def bytes_in_use(steps: list[Step]) -> list[int]:
    """During each step, while its inputs and its output are all alive."""
    totals = []
    total = 0
    for step, freed in zip(steps, bytes_freed(steps), strict=True):
        total += step["bytes"]
        totals.append(total)
        total -= freed
    return totals
