"""`labs.kernels.attention` against its peers, on five masks and two head sizes."""

import gc
import itertools
import os
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from labs import kernels
from labs.attention_masks.bench import peers
from labs.attention_masks.bench.patterns import STRUCTURED, Pattern
from labs.attention_masks.bench.turns import Turn, in_turns
from labs.attention_masks.tiles import PATTERNS, TILE
from labs.flash_attention.bench.contenders import (
    Attention,
    Contender,
    Problem,
    check_and_time,
    sdpa,
)
from labs.kit.measure.backend import Backend, backend_for
from labs.kit.measure.benchmarking import Run, progress
from labs.kit.measure.methods import Samples
from labs.kit.measure.records import Series

CALLS = 5  # in each round
HOST_CALLS = 20  # in each round, back to back
ROW_BYTES = 7e9  # what a row of the full race is allowed on the GPU, if all are there at once


def run(quick: bool) -> Run:
    if not torch.cuda.is_available():
        return Run(backend_for((torch.empty(0),)))
    generation = torch.cuda.get_device_capability()[0]
    full = generation >= 9 and not quick
    base = Problem(16 if full else 4 if generation >= 8 else 1, 2048, 28, 4, dim=128)
    result = Run(backend_for(replace(base, batch=1).inputs()), extras={"failed": {}, "visited": {}})
    flash = peers.find_flash_attn(base)
    result.versions = {} if isinstance(flash, str) else flash.versions
    result.extras["flash_attn_absent"] = flash if isinstance(flash, str) else None

    rows = [
        partial(_row, name, replace(base, dim=dim), full)
        for name, dim in itertools.product(PATTERNS, [128, 64] if full else [64])
    ]
    if len(rows) <= min(os.cpu_count() or 1, torch.cuda.mem_get_info()[0] / ROW_BYTES):
        outcomes = in_turns(rows)
    else:
        outcomes = [row(nullcontext) for row in progress(rows, "peers")]
    for series, extras in outcomes:
        result.series += series
        for key, found in extras.items():
            result.extras[key] |= found
    return result


def _row(
    name: str, problem: Problem, full: bool, turn: Turn
) -> tuple[list[Series], dict[str, dict[str, Any]]]:
    """One mask at one head size, in both passes."""
    pattern = Pattern(name, problem)
    failed = {}
    prepared = _ours(pattern) | _theirs(pattern, peers.find_flash_attn(problem), full)
    passes = {False: prepared | _unprepared(pattern), True: dict(prepared)}

    def try_out(*families: str) -> None:
        """This compiles them. A peer that fails is left out, and ours is judged by `race`."""
        # Rules go first. By then, rows that have none have left the other kernels in the cache.
        for has_rule, (backward, contenders) in itertools.product((True, False), passes.items()):
            chosen = [each for each in contenders if each.startswith(families)]
            for who in [each for each in chosen if each.endswith("rule") == has_rule]:
                refusal = peers.refusal(contenders[who], problem, backward)
                if refusal and not who.startswith("ours"):
                    where = f"{name}, dim {problem.dim}, {'backward' if backward else 'forward'}"
                    failed[f"{who} on {where}"] = refusal
                    del contenders[who]
                torch.cuda.empty_cache()

    try_out("ours", "Flex", "flash-attn")
    series: list[Series] = []
    with turn():
        # It compiles nothing, and its mask alone is twice the size of the others'.
        passes[False]["SDPA"] = passes[True]["SDPA"] = _sdpa(pattern)
        try_out("SDPA")
        for backward, contenders in passes.items():
            rounds = 8 if full else 3
            series += check_and_time(
                "peers", contenders, problem, rounds, CALLS, backward, HOST_CALLS, pattern=name
            )
        if problem.dim == 64:  # preparing a mask is the same work at any head size
            series += _preparation(pattern, backend_for((pattern.dense,)))
        visited = round(pattern.visited_share(TILE), 4)
        for contenders in passes.values():  # the next row needs the memory
            contenders.clear()
        gc.collect()
        torch.cuda.empty_cache()
    return series, {"failed": failed, "visited": {name: visited}}


def _ours(pattern: Pattern) -> dict[str, Contender]:
    masks = {"ours": kernels.compile_mask(pattern.dense)}
    masks |= {"ours, rule": pattern.from_rule()} if pattern.name in STRUCTURED else {}
    entries = {
        name: Contender(partial(kernels.attention, mask=mask), pattern.dense)
        for name, mask in masks.items()
    }
    return entries | (
        {"ours, no mask": Contender(kernels.attention)} if pattern.name == "all-true" else {}
    )


def _theirs(pattern: Pattern, flash: peers.FlashAttn | str, full: bool) -> dict[str, Contender]:
    """Every peer gets its mask prepared beforehand. A rule is a mask in the peer's best form."""
    problem = pattern.problem
    blocks = peers.dense_block_mask(pattern.dense)
    flex_on_flash = full and not isinstance(flash, str) and flash.package == "flash-attn-4"
    entries: dict[str, Attention] = {
        "Flex": peers.flex(blocks),
    }
    if flex_on_flash:
        entries["Flex on flash-attn"] = peers.flex(blocks, on_flash_attn=True)
    if pattern.name in STRUCTURED and full:
        batch = None if pattern.name == "window" else problem.batch
        blocks = peers.block_mask(pattern.rule(), batch, None, problem.length)
        entries["Flex, rule"] = peers.flex(blocks)
        if flex_on_flash:
            entries["Flex on flash-attn, rule"] = peers.flex(blocks, on_flash_attn=True)
    if pattern.name in STRUCTURED and not isinstance(flash, str):
        entries["flash-attn, rule"] = flash.structured(pattern)
    if pattern.name == "all-true":
        entries["SDPA, no mask"] = sdpa
        entries |= {} if isinstance(flash, str) else {"flash-attn, no mask": flash.plain()}
    return {name: Contender(attend, pattern.dense) for name, attend in entries.items()}


def _sdpa(pattern: Pattern) -> Contender:
    bias = peers.additive(pattern.dense, pattern.problem.dtype)
    return Contender(partial(sdpa, mask=bias), pattern.dense)


def _unprepared(pattern: Pattern) -> dict[str, Contender]:
    """From the bool tensor to the output, in every call."""
    mask = pattern.dense
    entries: dict[str, Attention] = {
        "ours, unprepared": partial(kernels.attention, mask=mask),
        "Flex, unprepared": lambda q, k, v: peers.flex(peers.dense_block_mask(mask))(q, k, v),
        "SDPA, unprepared": partial(sdpa, mask=mask),
    }
    return {name: Contender(attend, mask) for name, attend in entries.items()}


def _preparation(pattern: Pattern, backend: Backend) -> Iterator[Series]:
    """These results have been checked above, by the attention that they led to."""
    steps = {
        "compile_mask": kernels.compile_mask,
        "create_block_mask": peers.dense_block_mask,
        "one read": lambda mask: mask.view(torch.int64).sum(),
    }
    for name, step in steps.items():
        step(pattern.dense)
        seconds = backend.device_seconds(step, [(pattern.dense,)], 20)
        samples = Samples("device clock", backend.device_clock_how, seconds)
        yield samples.series("preparation", name, pattern=pattern.name, bytes=pattern.dense.nbytes)
