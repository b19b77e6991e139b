"""Attention's arithmetic, counted as its benchmarks usually count it."""

from labs.kit.measure.records import Series


def operations(
    batch: int, length: int, heads: int, dim: int, causal: bool = False, backward: bool = False
) -> float:
    """Two products of 2·length²·dim for each head. The backward pass is counted as five."""
    return 4 * batch * heads * length**2 * dim * (0.5 if causal else 1) * (2.5 if backward else 1)


def teraflops(series: Series) -> float:
    """The usual count, which takes no account of what a mask hides."""
    names = "batch", "length", "heads", "dim", "causal", "backward"
    return operations(*(series.settings[name] for name in names)) / series.median / 1e12
