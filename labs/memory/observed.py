"""What the harness returns. The child and the judges both import this."""

from typing import TypedDict

LayerCall = tuple[str, int, int]  # forward or backward, the layer, and the activations alive


class BackwardPass(TypedDict):
    value: float  # the gradient that the learner's function returned
    calls: list[LayerCall]
