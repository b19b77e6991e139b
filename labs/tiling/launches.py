"""How each kernel is launched. The emulator and the GPU both go by this."""

from dataclasses import dataclass


def cdiv(count: int, each: int) -> int:
    return -(-count // each)


@dataclass(frozen=True)
class Launch:
    """One block of `threads` for each tile of `rows` by `cols`, with the grid's x going across."""

    threads: tuple[int, ...]
    rows: int
    cols: int
    step: int = 1  # how much of k goes through shared memory at a time; 1 if none does
    dtype: str = "float32"

    def grid(self, m: int, n: int) -> tuple[int, int]:
        return cdiv(n, self.cols), cdiv(m, self.rows)

    def blocks(self, m: int, n: int) -> int:
        return cdiv(n, self.cols) * cdiv(m, self.rows)

    def loads(self, m: int, n: int, k: int) -> int:
        """Elements loaded from global memory, counting a tile that overhangs as if it were full."""
        if self.step == 1:
            return 2 * m * n * k
        return self.blocks(m, n) * (self.rows + self.cols) * cdiv(k, self.step) * self.step

    def flops_per_byte(self, m: int, n: int, k: int) -> float:
        element_bytes = 4 if self.dtype == "float32" else 2
        return 2 * m * n * k / self.loads(m, n, k) / element_bytes


UNTILED = Launch((32, 32), 32, 32)
SMALL_TILES = Launch((16, 16), 16, 16, step=16)
LARGE_TILES = Launch((256,), 128, 128, step=8)
HALF_TILES = Launch((16, 16), 16, 16, step=16, dtype="float16")
FRAGMENT_TILES = Launch((256,), 128, 128, step=32, dtype="float16")
TRANSPOSE = Launch((32, 32), 32, 32)
SUM_THREADS = 256

# The matmuls that are timed on a GPU. An exercise can be checked without being one of them.
RUNGS = {
    "naive": UNTILED,
    "coalesced": UNTILED,
    "shared_tiles": SMALL_TILES,
    "register_tiles": LARGE_TILES,
    "vector_loads": LARGE_TILES,
    "warp_tiles": LARGE_TILES,
    "half_tiles": HALF_TILES,
    "tensor_cores": FRAGMENT_TILES,
}
