"""With a mask against without one, over a grid of sizes."""

import gc
import itertools
from argparse import Namespace
from dataclasses import replace
from functools import partial

import psutil
import torch

from labs import kernels
from labs.attention_masks.bench import peers
from labs.attention_masks.bench.patterns import Pattern
from labs.flash_attention.bench.contenders import Contender, Problem, check_and_time, sdpa
from labs.kit.measure.backend import backend_for
from labs.kit.measure.benchmarking import Run, progress

FULL_BATCH = 128
FULL_LENGTHS = [512, 1024, 1280, 1536, 2048]
FULL_GRID_BYTES = 70e9  # the mask alone is 15 GB
CALLS = 3  # in each round


def run(quick: bool, options: Namespace) -> Run:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    problems = _problems(quick, options, device)
    result = Run(backend_for((torch.empty(0, device=device),)))
    flash = peers.find_flash_attn(problems[0])
    result.versions = {} if isinstance(flash, str) else flash.versions
    result.extras = {
        # The interpreter's speed says nothing about a kernel.
        "timed": "labs.kernels.attention" if device == "cuda" else "PyTorch's SDPA",
        "pattern": options.pattern,
        "flash_attn_absent": flash if isinstance(flash, str) else None,
        "rows": [],
    }
    budget = _free_bytes(device) / 3e9 if options.max_mask_gb is None else options.max_mask_gb
    rounds = options.repeats or (3 if quick else 10)
    passes = [False] if options.no_backward else [False, True]
    for problem, backward in progress(list(itertools.product(problems, passes)), "sweep"):
        gigabytes = problem.batch * problem.heads * problem.length**2 / 1e9
        note = ""
        if gigabytes > budget:
            note = f"skipped: a mask of {gigabytes:.3g} GB is over the budget of {budget:.3g} GB"
        else:
            try:
                contenders, note = _contenders(problem, options.pattern, flash, backward)
                result.series += list(
                    check_and_time("sweep", contenders, problem, rounds, CALLS, backward)
                )
            except (torch.OutOfMemoryError, MemoryError):
                note = "skipped: out of memory"
            contenders = {}
            gc.collect()
        result.extras["rows"].append(problem.settings() | {"backward": backward, "note": note})
    return result


def _free_bytes(device: str) -> int:
    return torch.cuda.mem_get_info()[0] if device == "cuda" else psutil.virtual_memory().available


def _problems(quick: bool, options: Namespace, device: str) -> list[Problem]:
    if device == "cpu":
        batch = 1
        lengths = [128, 256]
    elif torch.cuda.get_device_capability()[0] < 8:  # Triton uses no tensor cores there
        batch = 1
        lengths = [512, 1024]
    else:
        batch = FULL_BATCH if _free_bytes(device) > FULL_GRID_BYTES else 8
        lengths = FULL_LENGTHS
    if quick:
        batch = min(batch, 8)
        lengths = lengths[:2]
    sizes = list(itertools.chain(*options.sizes or [])) or list(
        itertools.product(options.batch or [batch], options.seqlen or lengths)
    )
    dtype = options.dtype or ("float16" if device == "cuda" else "float32")
    causals = [False, True] if options.causal is None else [options.causal]
    heads = options.nheads_q, options.num_heads_kv
    grid = itertools.product(options.headdim, causals, sizes)
    problems = [Problem(b, s, *heads, dim, dtype, causal, device) for dim, causal, (b, s) in grid]
    return list(dict.fromkeys(problems))


def _contenders(
    problem: Problem, pattern: str, flash: peers.FlashAttn | str, backward: bool
) -> tuple[dict[str, Contender], str]:
    """Those that can run this problem, and a note on any that cannot."""
    if problem.device == "cpu":
        return _on_a_cpu(problem, pattern), ""
    dense = Pattern(pattern, problem).dense
    ours = partial(kernels.attention, causal=problem.causal)
    contenders = {
        "unmasked": Contender(ours),
        "masked": Contender(partial(ours, mask=kernels.compile_mask(dense)), dense),
    }
    if isinstance(flash, str):
        return contenders, ""
    peer = Contender(flash.plain(causal=problem.causal))
    if refusal := peers.refusal(peer, replace(problem, batch=1), backward):
        return contenders, f"flash-attn failed: {refusal}"
    return contenders | {"flash-attn": peer}, ""


def _on_a_cpu(problem: Problem, pattern: str) -> dict[str, Contender]:
    # A CPU's allocator does not refuse: the system ends the process, and the whole run is lost.
    rows = problem.batch * problem.heads * problem.length
    if rows * (8 * problem.length + 64 * problem.dim) > _free_bytes("cpu"):
        raise MemoryError
    dense = Pattern(pattern, problem).dense
    bias = peers.additive(dense.tril() if problem.causal else dense, problem.dtype)
    return {
        "unmasked": Contender(partial(sdpa, causal=problem.causal)),
        "masked": Contender(partial(sdpa, mask=bias), dense),
    }
