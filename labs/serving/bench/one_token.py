"""The time of a token at batch 1: the engine, transformers, and one read of the weights."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import torch

from labs.kit.measure import methods
from labs.kit.measure.backend import backend_for
from labs.kit.measure.benchmarking import Run
from labs.kit.measure.records import Series
from labs.serving.bench import models, profiles, servers
from labs.serving.bench.traffic import Workload
from labs.serving.engine.api import Engine

PROMPT = 128
FEW = 4  # new tokens
CONTEXT = 256  # of each request in a step that is profiled


def run(quick: bool) -> Run:
    model = models.random_llama()
    has_gpu = model.device.type == "cuda"
    crowd = 256 if models.is_large_gpu() else 32
    make_engine = partial(Engine, model, pages=crowd * 2 * CONTEXT // 16, max_running=crowd)
    engines = {"ours": make_engine()}
    if has_gpu:  # a CPU keeps the rounded weights at full width
        engines["int4"] = make_engine(quantize="int4")
    result = Run(backend_for((model.lm_head.weight,)), extras=models.describe(model))
    result.series += race(model, engines, extra=64 if has_gpu else 8, rounds=2 if quick else 7)
    result.series.append(one_read(result.extras["weight_bytes"], model.device))
    if has_gpu:  # last, since a profiler slows the launches that follow it
        result.extras["steps"] = profiles.decode_steps(engines, (1, crowd), CONTEXT)
    return result


def race(model: Any, engines: Mapping[str, Engine], extra: int, rounds: int) -> Iterator[Series]:
    """The difference between a long and a short reply leaves the prefill out."""
    short = Workload(1, (PROMPT, PROMPT), (FEW, FEW))
    long = short._replace(outputs=(FEW + extra, FEW + extra))
    contenders: dict[str, servers.Serve] = {
        **{name: partial(servers.ours, engine) for name, engine in engines.items()},
        "static cache": servers.static_cache(model, PROMPT + FEW + extra),
        "generate": partial(servers.padded_batch, model),
    }
    for name, serve in contenders.items():
        asked = long.draw()
        reference = models.rounded_to_int4(model) if name == "int4" else model
        models.check(name, reference, asked, serve(asked))
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    for turn in range(rounds):
        for name in list(contenders)[:: 1 if turn % 2 else -1]:
            if name != "generate" or turn < 2:  # it is slow, and only there for scale
                longer = servers.timed(contenders[name], long.draw())
                shorter = servers.timed(contenders[name], short.draw())
                seconds[name].append((longer - shorter) / extra)
    how = f"(T({FEW + extra} new tokens) − T({FEW})) / {extra} by the host clock, taking turns"
    for name, samples in seconds.items():
        yield methods.Samples("host clock", how, samples).series("token", name, prompt=PROMPT)


def one_read(weight_bytes: int, device: torch.device) -> Series:
    """A sum of as many bytes, which reads each once and writes almost nothing."""
    samples = methods.device_clock(
        torch.sum, lambda: (torch.rand(weight_bytes // 4, device=device),), repeats=10
    )
    return samples.series("token", "one read")
