"""Calls the learner's functions. They are plain Python, so no framework is loaded."""

import weakref
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

from labs.kit.child.formula import formula
from labs.kit.child.outcome import Stop
from labs.kit.child.worker import as_number, defined
from labs.memory.observed import BackwardPass, LayerCall

__all__ = ["backward_pass", "formula"]  # what an exercise's `Call` may name


def backward_pass(answer: ModuleType, shifts: list[float], x: float, every: int) -> BackwardPass:
    """Hands the learner a chain of layers that note each call, and what is alive at the time."""
    calls: list[LayerCall] = []
    layers, first_input = _chain(shifts, x, calls)
    slope = defined(answer, "gradient")(layers, first_input(), every)
    return {"value": as_number(slope, "gradient"), "calls": calls}


class _Contents(NamedTuple):
    value: float
    layer: int  # whose input it is


def _chain(
    shifts: list[float], first: float, calls: list[LayerCall]
) -> tuple[list[Any], Callable[[], Any]]:
    """The layers, and what makes their first input. Neither holds anything that is counted."""
    alive: dict[int, _Contents] = {}  # by an activation's id

    class Activation:
        """Python frees an object when its last name goes, just as PyTorch frees a tensor."""

        def __repr__(self) -> str:
            if id(self) not in alive:
                return "<no layer's input>"
            return f"<the input of layer {alive[id(self)].layer}>"

        def __copy__(self) -> "Activation":
            return activation(*alive[id(self)])

        def __deepcopy__(self, memo: Any) -> "Activation":
            return self.__copy__()

    def activation(value: float, for_layer: int) -> Activation:
        x = Activation()
        alive[id(x)] = _Contents(value, for_layer)
        weakref.finalize(x, alive.pop, id(x))
        return x

    def layer(number: int, shift: float) -> Any:
        def own_input(x: Activation, call: str) -> float:
            if id(x) not in alive or alive[id(x)].layer != number:
                raise Stop(f"Layer {number}'s `{call}` needs its own input, and got {x!r:.60}.")
            return alive[id(x)].value

        class Layer:
            """y = x / (1 + x²) + shift. Its slope depends on its input, so that must be at hand."""

            def forward(self, x: Activation) -> Activation:
                value = own_input(x, "forward")
                y = activation(value / (1 + value**2) + shift, number + 1)
                calls.append(("forward", number, len(alive)))
                return y

            def backward(self, x: Activation, grad: float) -> float:
                value = own_input(x, "backward")
                calls.append(("backward", number, len(alive)))
                return grad * (1 - value**2) / (1 + value**2) ** 2

        return Layer()

    layers = [layer(number, shift) for number, shift in enumerate(shifts)]
    return layers, lambda: activation(first, 0)
