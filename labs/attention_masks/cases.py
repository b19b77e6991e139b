"""The masks that each answer is tried on. A seed changes their entries, but not their tiles."""

from typing import Any

import numpy as np
from numpy.random import Generator

from labs.attention_masks import tiles
from labs.flash_attention.attention_checks import random_qkv
from labs.kit.exercise import Case

TILE = {"BLOCK_Q": 16, "BLOCK_K": 32}
OWN_LENGTH, OWN_SIDE = 120, 16


def _attention(rng: Generator, label: str, mask: np.ndarray, /, **given: Any) -> Case:
    """`expected` is the mask as a matrix, in whatever form the kernel is given it."""
    queries, keys = mask.shape
    inputs = random_qkv(rng, queries, keys, 16) | (given or {"mask": mask}) | {"tile": TILE}
    return Case(f"{label}, {queries}×{keys}", inputs, expected=mask)


def _patchwork(rng: Generator, rows: list[str], height: int, width: int) -> np.ndarray:
    """A tile for each letter: empty, full, partial, or partial by one hidden or visible score."""

    def tile(letter: str) -> np.ndarray:
        entries = rng.random((height, width)) < {"P": 0.5, "F": 1, "H": 1}.get(letter, 0)
        entries[1, 1] ^= letter in "HV"
        if letter == "P":
            entries[0, :2] = True, False
        return entries

    return np.block([[tile(letter) for letter in row] for row in rows])


def broadcast(rng: Generator) -> list[Case]:
    def case(label: str, shape: tuple[int, ...], **more: Any) -> Case:
        scores = rng.standard_normal((2, 3, 4, 7)).astype(np.float32)
        inputs = {"scores": scores, "mask": rng.random(shape) < 0.5} | more
        return Case(f"{label}, {list(shape)}", inputs)

    return [
        case("a whole mask", (2, 3, 4, 7)),
        case("a transposed mask", (2, 3, 4, 7), strides=[84, 28, 1, 4]),
        case("one mask for all heads", (2, 1, 4, 7)),
        case("one mask for everything", (4, 7)),
        case("padded queries", (2, 1, 4, 1)),
        case("padded keys", (2, 1, 1, 7)),
    ]


def causal(rng: Generator) -> list[Case]:
    def case(queries: int, keys: int, others: int = 0) -> Case:
        sizes = rng.integers(1, 40, (others, 2)).tolist()
        label = f"{queries} queries and {keys} keys" + ", then other sizes" * bool(others)
        return Case(label, {"queries": queries, "keys": keys, "others": sizes})

    return [case(4, 4), case(2, 5), case(1, 6), case(5, 3), case(4, 10, others=8)]


def empty_rows(rng: Generator) -> list[Case]:
    late, empty = _patchwork(rng, ["EP"], 16, 32), _patchwork(rng, ["PP"], 16, 32)
    empty[5] = False
    left_padded = np.tri(45, dtype=bool) & (np.arange(45) >= 35)
    low = _attention(rng, "scores near −90,000", _patchwork(rng, ["PP"], 16, 32))
    low.inputs["q"][:, 0], low.inputs["k"][:, 0] = 600, -600
    low.inputs["q"][:, 1:] = 0  # fp32 could not hold the rest of such a score
    return [
        _attention(rng, "every row sees keys in every block", _patchwork(rng, ["FP"], 16, 32)),
        _attention(rng, "the first block is hidden", late),
        _attention(rng, "row 5 sees nothing", empty),
        low,
        _attention(rng, "causal, padded on the left", left_padded),
    ]


def sort_tiles(rng: Generator) -> list[Case]:
    masks = {
        "one tile of each kind": _patchwork(rng, ["EFP", "PPE"], 4, 4),
        "tiles that differ by one entry": _patchwork(rng, ["HV", "FE"], 4, 4),
        "ragged edges": _patchwork(rng, ["PEF", "EFP", "FEF"], 4, 4)[:-1, :-2],
    }
    cases = [Case(label, {"mask": mask, "side": 4}) for label, mask in masks.items()]
    return [*cases, Case("your own mask", {"length": OWN_LENGTH, "side": OWN_SIDE})]


def skip_tiles(rng: Generator) -> list[Case]:
    ids, causal = np.repeat([0, 1, 2], [70, 25, 55]), np.tri(150, dtype=bool)
    masks = {
        "two bands": _patchwork(rng, ["FEP", "EPE"], 16, 32),
        "a band that sees nothing": _patchwork(rng, ["PFE", "EEE", "VHF"], 16, 32)[:-3, :-9],
        "three causal documents": (ids[:, None] == ids) & causal,
    }
    return [
        _attention(rng, label, mask, mask=mask, states=tiles.sort_tiles(mask, *TILE.values()))
        for label, mask in masks.items()
    ]


def spans(rng: Generator) -> list[Case]:
    def case(label: str, rule: str, length: int, argument: Any) -> Case:
        inputs = {"rule": rule, "length": length, "argument": argument}
        return Case(label, inputs, expected=tiles.spans(rule, length, argument))

    cuts = np.sort(rng.choice(np.arange(1, 64), 4, replace=False))
    return [
        case("window(8, 3)", "window", 8, 3),
        case("documents([3, 1, 4])", "documents", 8, np.array([3, 1, 4])),
        case("padding(8, 5)", "padding", 8, 5),
        case("window(5, 9)", "window", 5, 9),
        case("padding(6, 0)", "padding", 6, 0),
        case("a window over 300 tokens", "window", 300, int(rng.integers(20, 99))),
        case("padding to 300 tokens", "padding", 300, int(rng.integers(20, 299))),
        case("five documents in 64 tokens", "documents", 64, np.diff([0, *cuts, 64])),
    ]


def loop_bounds(rng: Generator) -> list[Case]:
    def case(label: str, first: np.ndarray, stop: np.ndarray, keys: int) -> Case:
        ends = {"first": first.astype(np.int32), "stop": stop.astype(np.int32)}
        return _attention(rng, label, tiles.from_spans(first, stop, keys), **ends)

    first, stop = tiles.spans("window", 160, 20)
    unseeing = np.arange(160) % 7 == 3
    return [
        case("a window of 40", *tiles.spans("window", 96, 40), 96),
        case("a window that runs backwards", first[:95:-1] - 40, stop[:95:-1] - 40, 120),
        case("rows that see nothing", first * ~unseeing, stop * ~unseeing, 160),
        case("three documents", *tiles.spans("documents", 150, np.array([70, 25, 55])), 150),
    ]


def bits(rng: Generator) -> list[Case]:
    return [
        _attention(rng, "a random half", rng.random(shape) < 0.5)
        for shape in ((16, 32), (16, 96), (41, 75))
    ]
