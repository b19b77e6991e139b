"""What torch_trace.py reports. It imports no framework, so judges can use it."""

from typing import TypedDict


class LargestTensor(TypedDict):
    elements: int  # of the memory behind it
    shape: list[int]
    line: int | None  # of the learner's file
