"""Verdicts on a number, and on the calls that a backward pass made."""

import math

from labs.kit import formulas
from labs.kit.exercise import Case, Mistake, Seen


def number(case: Case, seen: Seen) -> None:
    formulas.require(seen["value"], case.expected)


def state_bytes(case: Case, seen: Seen) -> None:
    """Rounding each part to whole bytes is right too."""
    if not abs(seen["value"] - case.expected.value) <= 16:
        number(case, seen)


def gradient(case: Case, seen: Seen) -> None:
    order = [layer for call, layer, _ in seen["calls"] if call == "backward"]
    wanted = list(reversed(range(len(case.inputs["shifts"]))))
    if missed := sorted(set(wanted) - set(order)):
        raise Mistake(
            f"Layer {missed[0]}'s `backward` is never called. The last group may be short."
        )
    if order != wanted:
        raise Mistake(
            f"The backward pass must go once from the last layer to the first: {order[:8]}."
        )
    number(case, seen)


def most_alive(seen: Seen) -> int:
    return max((alive for _, _, alive in seen["calls"]), default=0)


def forward_calls(seen: Seen) -> int:
    return sum(call == "forward" for call, _, _ in seen["calls"])


def little_memory(case: Case, seen: Seen) -> str:
    layers, every = len(case.inputs["shifts"]), case.inputs["every"]
    allowed = math.ceil(layers / every) + every + 2
    if most_alive(seen) > allowed:
        raise Mistake(
            f"{most_alive(seen)} activations are alive at once, and the budget is {allowed}: the "
            "groups' inputs, one group, and two to spare. Whatever is still in a list is alive."
        )
    if forward_calls(seen) > 2 * layers:
        raise Mistake(
            f"You call `forward` {forward_calls(seen)} times, and the budget is {2 * layers}. "
            "Start again from the nearest checkpoint, and not from the first layer."
        )
    calls = f"{forward_calls(seen)} of {2 * layers} forward calls"
    return f"At most {most_alive(seen)} of {allowed} activations, and {calls}."
