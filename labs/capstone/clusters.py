"""The GPUs that the planner knows by name, in the machines that they usually come in."""

from dataclasses import dataclass

from labs.capstone.jobs import HOST_MS
from labs.kit.errors import UsageError, unknown
from labs.kit.quantities import GIB
from labs.roofline.chips import DATASHEETS

# Both are guesses, taken from the chapter's H100: 700 of its 989 TFLOP/s, and 72 of its 80 GiB.
REACHED = 700 / 989
USABLE = 72 / 80


@dataclass(frozen=True)
class Gpu:
    memory: float  # the bytes that tensors may take
    peak: float  # operations a second that a large matmul really gets
    inside_gbs: float  # its link to those in its machine, in one direction
    between_gbs: float  # and its own link, or its share of one, to the other machines
    gpus_in_a_machine: int = 8
    memory_gbs: float = 3350  # an H100's
    host_ms: float = HOST_MS  # for its host to launch a layer's two passes


def _typical(name: str, gib: float, inside_gbs: float, between_gbs: float, gpus: int = 8) -> Gpu:
    peak = round(REACHED * DATASHEETS[name].peak, -12)
    memory_gbs = DATASHEETS[name].bandwidth / 1e9
    return Gpu(USABLE * gib * GIB, peak, inside_gbs, between_gbs, gpus, memory_gbs)


GPUS = {
    # PCIe inside, and one link of 100 Gb/s for the whole machine.
    "T4": _typical("T4", 15, inside_gbs=16, between_gbs=12.5 / 4, gpus=4),
    "L4": _typical("L4", 22.5, inside_gbs=32, between_gbs=12.5 / 8),
    # NVLink inside, and an InfiniBand link for each GPU.
    "A100": _typical("A100", 80, inside_gbs=300, between_gbs=25),
    "H100": _typical("H100", 80, inside_gbs=450, between_gbs=50),
    "H200": _typical("H200", 140, inside_gbs=450, between_gbs=50),
}


def find_gpu(name: str) -> Gpu:
    if str(name).upper() in GPUS:
        return GPUS[name.upper()]
    if "TPU" in str(name).upper():
        raise UsageError(
            "The planner cannot price TPUs: they are wired in a torus, and it knows only machines "
            "of GPUs on a switch."
        )
    raise UsageError(f"{unknown('chip', name, GPUS)} Or give your own chip's figures.")
