"""A training step on packed documents, with each of three attentions, beside its prediction."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from labs.capstone import prediction
from labs.capstone.bench.timed_model import device_and_dtype, random_smol
from labs.capstone.solutions import documents, pack
from labs.kit.measure import methods
from labs.kit.measure.backend import MisleadingBenchmark, backend_for
from labs.kit.measure.benchmarking import Run, progress
from labs.kit.measure.records import Series
from labs.roofline.chips import Chip

PEERS = {"SDPA": "sdpa", "FlexAttention": "flex_attention"}  # as transformers names them
ALLOWED_ERROR = 0.1  # 30 layers of 16-bit rounding stay well under it, and a wrong mask is far over
LOSS_SCALE = 256  # keeps fp16 gradients from underflowing


class Trainer:
    def __init__(self, attention: str, compiled: bool = False) -> None:
        self.model = random_smol()
        if attention == "ours":
            documents.plug_in(self.model)
            self._forward: Callable[..., Any] = partial(documents.run, self.model)
        else:
            self.model.set_attn_implementation(PEERS[attention])
            # transformers finds the documents in `position_ids`, but only if it keeps no cache.
            self._forward = lambda batch: self.model(**batch, use_cache=False)
        if compiled:  # the layers are alike, so this compiles one, where `model.compile()` does 30
            for module in (*self.model.model.layers, self.model.model.norm):
                module.compile(dynamic=False)
            self.model.loss_function = torch.compile(self.model.loss_function, dynamic=False)
        # A rate of 0 does all the work, and leaves every contender with the same weights.
        self._adam = torch.optim.AdamW(self.model.parameters(), lr=0, eps=1e-4, fused=True)

    def step(self, positions: Tensor, tokens: Tensor) -> Tensor:
        labels = tokens.masked_fill(positions == 0, pack.IGNORED)
        self._adam.zero_grad()
        loss = self._forward(
            {"input_ids": tokens, "position_ids": positions, "labels": labels}
        ).loss
        (LOSS_SCALE * loss).backward()
        self._adam.step()
        return loss.detach()

    def deepest_gradient(self, positions: Tensor, tokens: Tensor) -> Tensor:
        """The first layer's attention has had every other layer's backward pass before it."""
        self.step(positions, tokens)
        weights = self.model.model.layers[0].self_attn.parameters()
        return torch.cat([each.grad.flatten() for each in weights]).float()


def run(quick: bool) -> Run:
    (device, dtype), (tokens, lengths) = device_and_dtype(), _sizes(quick)
    backend = backend_for((torch.empty(0, device=device),))
    result = Run(backend, extras={"dtype": str(dtype), "failed": {}})
    if device == "cpu":  # our kernel would be interpreted, and FlexAttention has no backward pass
        print("The training step needs a GPU, so it is not timed here.")
        return result
    chip, result.series = ceilings(device, dtype, side=4096)
    trainers = {name: Trainer(name) for name in ("ours", *PEERS)}
    for length in progress(lengths, "training"):
        torch.compiler.reset()  # or FlexAttention would compile a slower kernel, for any length
        positions = prediction.packed_positions(tokens // length, length)
        result.series += check_and_time(
            trainers, positions, chip, 3 if quick else 10, result.extras["failed"]
        )
    if _is_large() and not quick:
        compiled = {name: Trainer(name, compiled=True) for name in ("ours", "FlexAttention")}
        result.series += time_compiled(compiled, trainers["SDPA"], positions, rounds=10)
    result.extras["profile"] = profile(trainers["ours"], positions)
    return result


def _is_large() -> bool:
    return torch.cuda.is_available() and torch.cuda.get_device_properties(0).total_memory > 70e9


def _sizes(quick: bool) -> tuple[int, tuple[int, ...]]:
    """The tokens in a step, and the lengths of row that they are cut into."""
    return (3 * 8192, (2048, 8192)) if _is_large() and not quick else (2048, (2048,))


def profile(trainer: Trainer, places: np.ndarray) -> dict[str, float]:
    """The seconds for which each operator's kernels ran on the GPU in one step, longest first."""
    positions = torch.tensor(places, device=trainer.model.device)
    tokens = torch.randint_like(positions, trainer.model.config.vocab_size)
    with torch.profiler.profile(acc_events=True) as profiler:
        trainer.step(positions, tokens).item()
    # Each kernel is listed twice: by itself, and under the operator on the CPU that launched it.
    operators = [each for each in profiler.key_averages() if each.device_type.name == "CPU"]
    operators.sort(key=lambda each: -each.self_device_time_total)
    seconds = {each.key: round(each.self_device_time_total / 1e6, 9) for each in operators}
    return {name: time for name, time in seconds.items() if time}


def ceilings(device: str, dtype: torch.dtype, side: int) -> tuple[Chip, list[Series]]:
    def pair(*shape: int) -> methods.MakeInputs:
        return lambda: tuple(torch.randn(2, *shape, device=device, dtype=dtype))

    flops = 2 * side**3
    moved = 2 * 8 * side**2 * dtype.itemsize
    matmul = methods.device_clock(torch.matmul, pair(side, side), 20)
    copy = methods.device_clock(torch.Tensor.copy_, pair(8 * side**2), 20)
    series = [
        matmul.series("ceiling", "matmul", flops=flops),
        copy.series("ceiling", "copy", moved=moved),
    ]
    return Chip(flops / matmul.median, moved / copy.median), series


def check_and_time(
    trainers: dict[str, Trainer],
    places: np.ndarray,
    chip: Chip,
    rounds: int,
    failed: dict[str, str],
) -> list[Series]:
    """A peer that cannot run here is noted in `failed`, and the race goes on without it."""
    model = trainers["SDPA"].model
    positions = torch.tensor(places, device=model.device)

    def make_inputs() -> tuple[Tensor]:
        return (torch.randint_like(positions, model.config.vocab_size),)

    (tokens,), gradients = make_inputs(), {}
    for name, trainer in trainers.items():
        try:
            gradients[name] = trainer.deepest_gradient(positions, tokens)
        except Exception as failure:
            if name != "FlexAttention":
                raise
            why = str(failure).strip().partition("\n")[0][:120]
            failed[f"{name} at length {places.shape[1]}"] = f"{type(failure).__name__}: {why}"
    errors = {name: _error(name, got, gradients["SDPA"]) for name, got in gradients.items()}

    steps = {name: partial(trainers[name].step, positions) for name in errors}
    return [
        samples.series(
            "step",
            name,
            rows=places.shape[0],
            length=places.shape[1],
            error=errors[name],
            predicted=prediction.step_parts(places, chip, name != "SDPA", model.dtype),
        )
        for name, samples in methods.alternating(steps, make_inputs, rounds, calls=3).items()
    ]


def time_compiled(
    trainers: dict[str, Trainer], reference: Trainer, places: np.ndarray, rounds: int
) -> list[Series]:
    """The step as an expert would run it, with the small operations fused by `torch.compile`."""
    positions = torch.tensor(places, device=reference.model.device)

    def make_inputs() -> tuple[Tensor]:
        return (torch.randint_like(positions, reference.model.config.vocab_size),)

    (tokens,) = make_inputs()
    want = reference.deepest_gradient(positions, tokens)
    errors = {
        name: _error(name, trainer.deepest_gradient(positions, tokens), want)
        for name, trainer in trainers.items()
    }
    steps = {name: partial(trainer.step, positions) for name, trainer in trainers.items()}
    rows, length = places.shape
    return [
        samples.series("compiled step", name, rows=rows, length=length, error=errors[name])
        for name, samples in methods.alternating(steps, make_inputs, rounds, calls=3).items()
    ]


def _error(name: str, got: Tensor, want: Tensor) -> float:
    error = ((got - want).norm() / want.norm()).item()
    if not error < ALLOWED_ERROR:
        raise MisleadingBenchmark(f"The gradients of {name} and SDPA differ by {error:.2g}.")
    return float(f"{error:.2g}")
