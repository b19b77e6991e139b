"""What a script is told when it asks about its GPU. The figures are the makers' nominal ones."""

from typing import NamedTuple

from labs.kit.quantities import KIB, MIB


class Gpu(NamedTuple):
    name: str
    capability: tuple[int, int]
    memory: int
    multiprocessors: int
    threads_per_multiprocessor: int
    shared_bytes: int  # on each multiprocessor
    l2_bytes: int


H100 = Gpu("NVIDIA H100 (emulated)", (9, 0), 80 * KIB * MIB, 132, 2048, 228 * KIB, 50 * MIB)
