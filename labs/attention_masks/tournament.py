"""`labs.kernels.attention` against its peers, on five masks and two head sizes."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import torch

from labs import kernels
from labs.attention_masks import peers
from labs.attention_masks.patterns import STRUCTURED, Pattern
from labs.attention_masks.tiles import PATTERNS, TILE
from labs.kit.measure.attention import Attention, Contender, Problem, race, sdpa
from labs.kit.measure.backend import Backend, backend_for
from labs.kit.measure.benchmarking import Run, progress
from labs.kit.measure.methods import Samples
from labs.kit.measure.records import Series

CALLS = 5  # in each round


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

    for name in progress(PATTERNS, "peers"):
        pattern = Pattern(name, base)
        result.extras["visited"][name] = round(pattern.visited_share(TILE), 4)
        ours, theirs = _ours(pattern), _theirs(pattern, flash, full)
        for dim, backward in itertools.product([128, 64] if full else [64], (False, True)):
            problem = replace(base, dim=dim)
            contenders = ours | theirs | ({} if backward else _unprepared(pattern))
            for peer in [each for each in contenders if not each.startswith("ours")]:
                if refusal := peers.refusal(contenders[peer], problem, backward):
                    where = f"{name}, dim {dim}, {'backward' if backward else 'forward'}"
                    result.extras["failed"][f"{peer} on {where}"] = refusal
                    del contenders[peer]
            rounds = 10 if full else 3
            result.series += race(
                "peers", contenders, problem, rounds, CALLS, backward, pattern=name
            )
        result.series += _preparation(pattern, result.backend)
    return result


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
    problem, blocks = pattern.problem, peers.dense_block_mask(pattern.dense)
    flex_on_flash = full and not isinstance(flash, str) and flash.package == "flash-attn-4"
    entries: dict[str, Attention] = {
        "Flex": peers.flex(blocks),
        "SDPA": partial(sdpa, mask=peers.additive(pattern.dense, problem.dtype)),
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
