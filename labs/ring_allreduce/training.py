"""The time of a data-parallel training step in 16 bits, leaving out latency."""

from dataclasses import dataclass

from labs.ring_allreduce.costs import bus_factor
from labs.roofline.chips import DATASHEETS

VALUE_BYTES = 2


@dataclass(frozen=True)
class Chip:
    operations: float  # a second, at its bf16 peak
    bandwidth: float  # bytes a second out of it, in one direction


# The links and the TPU are from "How to Scale Your Model" (jax-ml/scaling-book).
CHIPS = {
    "H100, NVLink": Chip(DATASHEETS["H100"].peak, 450e9),
    "H100, one InfiniBand link": Chip(DATASHEETS["H100"].peak, 50e9),
    "TPU v5p, one ICI ring": Chip(459e12, 2 * 90e9),  # a link each way round
}


def step_seconds(
    parameters: float, tokens: float, ranks: int, chip: Chip, sharded: bool, overlap: bool
) -> float:
    """`tokens` are one rank's. With `sharded`, it is FSDP."""
    forward = 2 * parameters * tokens / chip.operations
    half = bus_factor("all_gather", ranks) * VALUE_BYTES * parameters / chip.bandwidth
    backward = 2 * forward
    forward_messages = half if sharded else 0
    backward_messages = 2 * half
    if overlap:
        return max(forward, forward_messages) + max(backward, backward_messages)
    return forward + forward_messages + backward + backward_messages


def critical_tokens(ranks: int, chip: Chip) -> float:
    """With fewer on each rank, the gradients take longer to sum than to work out."""
    return bus_factor("all_reduce", ranks) * VALUE_BYTES / chip.bandwidth * chip.operations / 4
