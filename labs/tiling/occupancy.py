"""How many blocks share one SM of an H100. The limits are from NVIDIA's Hopper tuning guide."""

from labs.kit.quantities import KIB
from labs.tiling.launches import cdiv

WARPS = 64
BLOCKS = 32
REGISTERS = 65536
SHARED_BYTES = 228 * KIB


def blocks_that_fit(threads: int, registers: int, shared_bytes: int) -> dict[str, int]:
    """By each limit alone. The hardware also rounds each demand up a little, which this ignores."""
    warps = cdiv(threads, 32)
    return {
        "warps": min(WARPS // warps, BLOCKS),
        "registers": REGISTERS // (32 * warps * registers),
        "shared memory": SHARED_BYTES // shared_bytes if shared_bytes else BLOCKS,
    }


def share(threads: int, registers: int, shared_bytes: int) -> float:
    blocks = min(blocks_that_fit(threads, registers, shared_bytes).values())
    return blocks * cdiv(threads, 32) / WARPS
