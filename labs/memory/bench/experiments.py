"""Weigh real training steps: how many bytes PyTorch's allocator has handed out, at each moment."""

import gc
import json
import tempfile
import time
from pathlib import Path
from typing import Any

import torch
from torch.profiler import profile, record_function

from labs.kit.measure.backend import Backend, backend_for
from labs.kit.measure.benchmarking import Run, progress
from labs.kit.measure.records import Series
from labs.memory import architecture
from labs.memory.architecture import Config
from labs.memory.bench.small_gpt import SmallGPT

PHASES = ("forward", "backward", "update")
HOW = "the second of two steps with fused Adam in fp32, under the profiler"
# GPT-2's smallest, which at these batches still fits a T4.
GPT2: Config = {
    "model_type": "gpt2",
    "n_layer": 12,
    "n_embd": 768,
    "n_head": 12,
    "vocab_size": 50257,
    "n_positions": 1024,
}
TOY: Config = {
    "model_type": "gpt2",
    "n_layer": 8,
    "n_embd": 256,
    "n_head": 4,
    "vocab_size": 4096,
    "n_positions": 256,
}


def run(quick: bool) -> Run:
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    config = TOY if device.type == "cpu" else GPT2
    length = config["n_positions"]
    result = Run(backend_for((torch.empty(0, device=device),)))
    batches = (1,) if quick else (1, 2, 4)
    steps = [(batch, recompute) for recompute in (False, True) for batch in batches]
    for batch, recompute in progress(steps, "steps"):
        settings = {"config": config, "batch": batch, "length": length, "recompute": recompute}
        seconds, trace = _two_steps(result.backend, device, **settings)
        settings |= _memory_in(trace, device)
        result.series.append(Series("step", "SmallGPT", "stopwatch", HOW, [seconds], settings))
    return result


def _two_steps(
    backend: Backend, device: torch.device, config: Any, batch: Any, length: Any, recompute: Any
) -> tuple[float, list[dict[str, Any]]]:
    """The first step makes the gradients and Adam's state, so it is the second that is typical."""
    with profile(profile_memory=True, acc_events=True) as profiler:
        with device:  # on a CPU, the profiler counts only what is allocated while it watches
            model = SmallGPT(architecture.read(config), recompute)
            tokens = torch.randint(config["vocab_size"], (batch, length))
        optimiser = torch.optim.Adam(model.parameters(), fused=True)
        for _ in range(2):
            start = time.perf_counter()
            _step(model, optimiser, tokens)
            backend.wait(tokens)
            seconds = time.perf_counter() - start
        del model, optimiser, tokens
        gc.collect()
    with tempfile.TemporaryDirectory() as folder:
        profiler.export_chrome_trace(f"{folder}/trace.json")
        return seconds, json.loads(Path(folder, "trace.json").read_bytes())["traceEvents"]


def _step(model: SmallGPT, optimiser: torch.optim.Optimizer, tokens: torch.Tensor) -> None:
    with record_function("forward"):
        loss = model(tokens)
    with record_function("backward"):
        loss.backward()
    with record_function("update"):
        optimiser.step()
        optimiser.zero_grad(set_to_none=False)


def _memory_in(trace: list[dict[str, Any]], device: torch.device) -> dict[str, Any]:
    """The allocator's total after each allocation or release in the last step, by phase."""
    in_order = sorted((event for event in trace if "ts" in event), key=lambda event: event["ts"])
    spans = {e["name"]: e for e in in_order if e.get("cat") == "user_annotation"}
    totals = [
        (event["ts"], event["args"]["Total Allocated"])
        for event in in_order
        if event["name"] == "[memory]" and event["args"]["Device Type"] == (device.type == "cuda")
    ]
    allocated = {
        phase: [size for at, size in totals if 0 <= at - spans[phase]["ts"] <= spans[phase]["dur"]]
        for phase in PHASES
    }
    return {
        "peak_bytes": max(max(sizes, default=0) for sizes in allocated.values()),
        "allocated": allocated,
    }
