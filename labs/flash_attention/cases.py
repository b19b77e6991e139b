"""The inputs that each answer is tried on. Queries and keys differ in number, to show a swap."""

from typing import Any

import numpy as np
from numpy.random import Generator

from labs.flash_attention.attention_checks import random_qkv
from labs.flash_attention.reference import scores_of, softmax
from labs.kit.exercise import Case

TILE = {"BLOCK_Q": 16, "BLOCK_K": 32}


def _case(rng: Generator, queries: int, keys: int, dim: int, note: str = "", **more: Any) -> Case:
    label = ", ".join(filter(None, [f"{queries} queries, {keys} keys, dim {dim}", note]))
    return Case(label, random_qkv(rng, queries, keys, dim, more.pop("dtype", np.float16)) | more)


def _far_from_zero(rng: Generator, sign: int, **more: Any) -> Case:
    """All the scores are near ±144, where e to that power is out of fp32's range."""
    case = _case(rng, 20, 45, 16, f"scores near {144 * sign}", **more)
    case.inputs["q"][:, 0], case.inputs["k"][:, 0] = 24, 24 * sign
    return case


def chunks(rng: Generator) -> list[Case]:
    return [
        _case(rng, queries, keys, 4, f"chunks of {chunk}", chunk=chunk, dtype=np.float32)
        for queries, keys, chunk in ((12, 20, 4), (30, 30, 8), (100, 70, 16))
    ]


def stable_softmax(rng: Generator) -> list[Case]:
    offsets = {
        "small scores": [0, 0, 0, 0],
        "scores near 1000": [1000] * 4,
        "scores near −1000": [-1000] * 4,
        "rows far apart": [-1000, 0, 300, 1000],
    }
    cases = {label: rng.normal(np.c_[each], 2, (4, 4)) for label, each in offsets.items()}
    cases["one row's scores far apart"] = rng.normal([-900, 0, 400, 401, 399, -20, 5], 1, (3, 7))
    return [Case(label, {"scores": each.astype(np.float32)}) for label, each in cases.items()]


def online_softmax(rng: Generator) -> list[Case]:
    def case(label: str, trend: list[int], block: int) -> Case:
        scores = rng.normal(np.repeat(trend, block)[:-1], 1, (3, len(trend) * block - 1))
        v = rng.standard_normal((scores.shape[1], 3))
        arrays = {"scores": scores.astype(np.float32), "v": v.astype(np.float32)}
        return Case(label, arrays | {"block": block})

    return [
        case("two blocks, the second larger", [0, 3], 4),
        case("scores that fall by 200", [200, 0, 199], 4),
        case("scores that rise by 200", [-400, -200, 0, 200], 4),
        case("six blocks", [0, 2, 1, 4, 0, 5], 8),
    ]


def tiled_forward(rng: Generator) -> list[Case]:
    return [
        _case(rng, 16, 32, 16, "one block", tile=TILE),
        _case(rng, 32, 96, 16, "three blocks of keys", tile=TILE),
        _case(rng, 16, 40, 16, "a ragged block of keys", tile=TILE),
        _far_from_zero(rng, 1, tile=TILE),
        _far_from_zero(rng, -1, tile=TILE),
        _case(rng, 75, 110, 32, tile=TILE),
    ]


def traffic(rng: Generator) -> list[Case]:
    return [
        _case(rng, queries, keys, dim, f"room for {room:,}", room=room)
        for queries, keys, dim, room in (
            (70, 50, 16, 1024),
            (70, 40, 64, 2000),
            (150, 60, 32, 4000),
            (250, 200, 16, 5000),
        )
    ]


def grouped_heads(rng: Generator) -> list[Case]:
    def case(batch: int, heads: int, kv_heads: int) -> Case:
        shapes = {"q": (20, heads), "k": (35, kv_heads), "v": (35, kv_heads)}
        arrays = {
            name: rng.standard_normal((batch, *shape, 16)).astype(np.float16)
            for name, shape in shapes.items()
        }
        return Case(f"batch {batch}, {heads} heads sharing {kv_heads}", arrays | {"tile": TILE})

    return [case(1, 4, 2), case(1, 3, 1), case(1, 2, 2), case(2, 6, 2)]


def log_sum_exp(rng: Generator) -> list[Case]:
    return [
        _case(rng, 16, 64, 16, tile=TILE),
        _far_from_zero(rng, 1, tile=TILE),
        _case(rng, 41, 75, 32, tile=TILE),
    ]


def backward(rng: Generator) -> list[Case]:
    cases = [
        _case(rng, 16, 32, 16, "one block", tile=TILE),
        _case(rng, 32, 96, 16, "three blocks of keys", tile=TILE),
        _far_from_zero(rng, -1, tile=TILE),
        _case(rng, 41, 75, 32, tile=TILE),
    ]
    for case in cases:
        q, k, v = (case.inputs[name].astype(np.float64) for name in "qkv")
        scores = scores_of(q, k)
        case.inputs["out"] = (softmax(scores) @ v).astype(np.float16)
        case.inputs["lse"] = np.logaddexp.reduce(scores, 1).astype(np.float32)
        case.inputs["d_out"] = rng.standard_normal(q.shape).astype(np.float16)
    return cases
