"""Calls the learner's functions. They are plain Python, so no framework is loaded."""

import weakref
from collections.abc import Callable
from types import ModuleType
from typing import Any

from labs.kit.child.outcome import Stop
from labs.kit.child.worker import as_number, defined

Seen = dict[str, Any]
Call = tuple[str, int, int]  # forward or backward, the layer, and the activations alive


def _calling(function: str) -> Callable[..., Seen]:
    def call(answer: ModuleType, **inputs: Any) -> Seen:
        return {"value": as_number(defined(answer, function)(*inputs.values()), function)}

    return call


weights = _calling("weights_gib")
llama_parameters = _calling("count")
kv_cache = _calling("sequences_that_fit")
peak = _calling("peak_bytes")
zero = _calling("state_bytes")
shards = _calling("parameters_on_rank")


def _chain(
    shifts: list[float], first: float, log: list[Call]
) -> tuple[list[Any], Callable[[], Any]]:
    """The layers, and what makes their first input. Neither holds anything that is counted."""
    alive: dict[int, tuple[float, int]] = {}  # by an activation's id: its value, and its layer

    class Activation:
        """Python frees an object when its last name goes, just as PyTorch frees a tensor."""

        def __repr__(self) -> str:
            known = id(self) in alive
            return f"<the input of layer {alive[id(self)][1]}>" if known else "<no layer's input>"

        def __copy__(self) -> "Activation":
            return activation(*alive[id(self)])

        def __deepcopy__(self, memo: Any) -> "Activation":
            return self.__copy__()

    def activation(value: float, for_layer: int) -> Activation:
        x = Activation()
        alive[id(x)] = value, for_layer
        weakref.finalize(x, alive.pop, id(x))
        return x

    def layer(number: int, shift: float) -> Any:
        def own_input(x: Activation, call: str) -> float:
            if id(x) not in alive or alive[id(x)][1] != number:
                raise Stop(f"Layer {number}'s `{call}` needs its own input, and got {x!r:.60}.")
            return alive[id(x)][0]

        class Layer:
            """y = x / (1 + x²) + shift. Its slope depends on its input, so that must be at hand."""

            def forward(self, x: Activation) -> Activation:
                value = own_input(x, "forward")
                y = activation(value / (1 + value**2) + shift, number + 1)
                log.append(("forward", number, len(alive)))
                return y

            def backward(self, x: Activation, grad: float) -> float:
                value = own_input(x, "backward")
                log.append(("backward", number, len(alive)))
                return grad * (1 - value**2) / (1 + value**2) ** 2

        return Layer()

    layers = [layer(number, shift) for number, shift in enumerate(shifts)]
    return layers, lambda: activation(first, 0)


def recompute(answer: ModuleType, shifts: list[float], x: float, every: int) -> Seen:
    log: list[Call] = []
    layers, first_input = _chain(shifts, x, log)
    slope = defined(answer, "gradient")(layers, first_input(), every)
    return {"value": as_number(slope, "gradient"), "calls": log}
