"""Sequences that share a prompt can share its loads, as the heads of a group do."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from labs.decoding import costs, reference
from labs.decoding.exercises.shared.inputs import filled_pool, shuffled_table
from labs.decoding.project.observed import Step
from labs.kit.exercise import Call, Case
from labs.kit.judging import bills
from labs.kit.judging.inputs import normal_fp16
from labs.kit.project import Cost, Project

TOLERANCE = 0.01
COUNTED_PREFIX = 4096


@dataclass(frozen=True)
class Expected:
    out: np.ndarray
    least_bytes: int
    least_flops: int


def _result(q: np.ndarray, k: np.ndarray, v: np.ndarray) -> np.ndarray:
    """For one sequence, whose keys and values are [tokens, kv_heads, dim]."""
    groups = q.reshape(k.shape[1], -1, q.shape[1])
    return reference.attend(groups, k.swapaxes(0, 1), v.swapaxes(0, 1)).reshape(q.shape)


def cases(rng: np.random.Generator) -> list[Case]:
    def case(
        shared: int,
        own: list[int],
        page_size: int = 16,
        sizes: tuple[int, int, int] = (6, 2, 16),
        is_extreme: bool = False,
        first_page: int = 1,
    ) -> Case:
        heads, kv_heads, dim = sizes
        lengths = [shared + each for each in own]
        pieces = shuffled_table(rng, [shared, *own], page_size, first_page)
        page_shape = page_size, kv_heads, dim
        k, v = (filled_pool(rng, pieces, [shared, *own], page_shape, np.inf) for _ in "kv")
        prefix = np.tile(pieces[0, : shared // page_size], (len(own), 1))
        table = np.hstack([prefix, pieces[1:, : -(-max(own) // page_size)]])
        q = 2 * normal_fp16(rng, len(own), heads, dim)
        if is_extreme:
            q[..., 0] = rng.choice([-400, 400], q.shape[:2])
            k[..., 0] = 1
            # So a sequence's scores jump from one extreme to the other, and perhaps back.
            k[pieces[1:, 0][np.array(own) > 0], ..., 0] = -1

        out = [
            _result(query, *(reference.tokens_of(pool, row, length) for pool in (k, v)))
            for query, row, length in zip(q, table, lengths, strict=True)
        ]
        least_bytes = costs.cache_bytes(shared + sum(own), kv_heads, dim) + 2 * q.nbytes
        listed = f"{own}" if len(own) < 6 else f"up to {max(own)}"
        label = f"q {list(q.shape)}, {shared} tokens shared and {listed} more, pages of {page_size}"
        inputs = {"q": q, "k_pages": k, "v_pages": v, "page_table": table}
        return Case(
            f"{label}, scores near ±100" if is_extreme else label,
            inputs | {"lengths": np.array(lengths, np.int32), "shared": shared},
            Expected(np.array(out), least_bytes, 4 * sum(lengths) * heads * dim),
        )

    return [
        case(48, [5, 40, 17]),
        case(0, [70, 0, 3]),
        case(5, [3], page_size=1, sizes=(1, 1, 32), first_page=0),
        case(606, [0, 300], page_size=6),
        case(32, [9, 0, 150], is_extreme=True),
        # A page that is larger than a block, and groups that straddle the edges of tiles.
        case(272, [130] + [each % 3 for each in range(18)], page_size=272, sizes=(14, 2, 16)),
        # More rows than one tile can hold, with a block of 64 keys.
        case(16, [each % 4 for each in range(33)], sizes=(16, 1, 32)),
        case(COUNTED_PREFIX, [250, 3, 120, 64, 17, 201, 90, 55], sizes=(4, 1, 64)),
    ]


def judge(case: Case, step: Step) -> None:
    want = case.expected.out
    typical = np.sqrt(np.mean(want**2))
    bills.require_close("out", step["out"], want, TOLERANCE * (np.abs(want) + typical))
    bills.require_products(step, case.expected.least_flops)


def count(case: Case, step: Step) -> dict[str, float]:
    if case.inputs["shared"] != COUNTED_PREFIX:
        return {}
    least = case.expected.least_bytes
    return {"bytes": bills.bytes_moved(step) / least, "longest": sum(step["longest"]) / least}


def _longest_programs(case: Case, step: Step) -> str:
    sizes = ", ".join(f"{size:,}" for size in step["longest"][:6])
    more = ", and so on" if len(step["longest"]) > 6 else ""
    return (
        f"Launch by launch, the bytes of the longest program are {sizes}{more}. The least for the "
        f"whole step is {case.expected.least_bytes:,}."
    )


PROJECT = Project(
    name="shared_prefix",
    title="One prompt, many answers",
    signature=(
        "def attention(\n"
        "    q: Tensor, k_pages: Tensor, v_pages: Tensor, page_table: Tensor, lengths: Tensor,\n"
        "    shared: int,\n"
        ") -> Tensor: ..."
    ),
    specification=Path(__file__).with_suffix(".md"),
    cases=cases,
    harness=Call("decode_step"),
    judge=judge,
    costs=(
        Cost(
            "bytes",
            "Loaded and stored, over the least: to read `q` and each distinct key and value once, "
            "and write the result.",
            bronze=32,
            silver=9,
            gold=1.5,
        ),
        Cost(
            "longest",
            "The bytes that the longest program of a launch loads and stores, added up over your "
            "launches, over the same least.",
            silver=0.2,
            gold=0.2,
            detail=_longest_programs,
        ),
    ),
    count=count,
    by_line=bills.line_costs,
    has_kernel=True,
)
