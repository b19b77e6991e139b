"""Work out the bytes on the fullest rank, from a config or a bare count, and print the verdict."""

import json
import textwrap
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from labs.kit import quantities
from labs.kit.errors import UsageError
from labs.kit.files import read_text
from labs.kit.quantities import GIB
from labs.memory import any_model, architecture, footprint, parameters
from labs.memory.any_model import sizing
from labs.memory.architecture import Config
from labs.memory.calculator import assumptions, checkpoints, precision
from labs.memory.footprint import Parts, Plan

PARAMETERS = quantities.Unit(
    "a count of parameters",
    "70B",
    {"k": 1e3, "m": 1e6, "b": 1e9, "bn": 1e9, "t": 1e12}
    | {"thousand": 1e3, "million": 1e6, "billion": 1e9, "trillion": 1e12},
)


class Estimate(NamedTuple):
    heading: str
    parts: Parts
    assumed: list[str]
    uncounted: str = ""  # which part is missing, and why


def read_config(path: Path) -> Config:
    path = path / "config.json" if path.is_dir() else path
    try:
        return json.loads(read_text(path))
    except (OSError, json.JSONDecodeError) as error:
        raise UsageError(f"Cannot read {path}: {getattr(error, 'strerror', error)}.") from None


def from_a_config(
    config: Config, plan: Plan, train: bool, length: int | None, weight_bytes: float | None
) -> Estimate:
    if any_model.needs_transformers(config):
        return _of_a_built_model(config, plan, train, length, weight_bytes)
    model = architecture.read(config)
    plan = _with_length(plan, length, model.positions)
    plan = precision.as_configured(plan, config, model, weight_bytes)
    used = f", of which a token uses {parameters.active(model):,}" if model.experts else ""
    return Estimate(
        f"{parameters.on_rank(model):,} parameters{used}",
        footprint.fullest_rank(model, plan, train),
        assumptions.of_a_config(model, plan, train, _dtype_source(config, weight_bytes)),
    )


def _of_a_built_model(
    config: Config, plan: Plan, train: bool, length: int | None, weight_bytes: float | None
) -> Estimate:
    model = any_model.read(config)
    model, config = checkpoints.with_the_same_names(model, config)
    plan = _with_length(plan, length, model.positions)
    plan = precision.as_configured(plan, config, model, weight_bytes)
    heading = f"{model.count:,} parameters"
    if model.experts and model.active_experts:
        heading += f", of which a token uses {model.active:,}"
    elif model.experts:
        heading += ", and the config does not fix how many of them a token uses"
    return Estimate(
        heading,
        sizing.fullest_rank(model, plan, train),
        assumptions.of_a_built_model(model, plan, train, _dtype_source(config, weight_bytes)),
        sizing.uncounted(model, train),
    )


def _with_length(plan: Plan, length: int | None, positions: int) -> Plan:
    if length and 0 < positions < length:
        raise UsageError(f"This model has {positions:,} positions, so --length is too long.")
    return replace(plan, length=length or min(plan.length, positions or plan.length))


def _dtype_source(config: Config, weight_bytes: float | None) -> str:
    if weight_bytes:
        return "--bytes"
    dtype = precision.dtype_of(config)
    return f"the config's {dtype}" if dtype else "the config names no dtype"


def from_a_count(
    typed: str | None, plan: Plan, train: bool, weight_bytes: float | None
) -> Estimate:
    if typed is None:
        count = 64e9
        heading = "The chapter's worked case: 64B parameters, 8B of them active"
    else:
        count = quantities.read(typed, PARAMETERS)
        heading = f"{count:,.0f} parameters"
    if count < 10_000:
        raise UsageError(f"{typed} parameters are hardly a model. Write it in full, or like 70B.")
    plan = precision.with_weights_of(plan, weight_bytes or 2)
    share = count / (plan.tensor * plan.pipeline)
    served = {"weights": share * plan.bytes_in_a_weight}
    return Estimate(
        heading,
        footprint.training_state(share, plan) if train else served,
        assumptions.of_a_count(plan, train, "--bytes" if weight_bytes else "the default"),
    )


def report(estimate: Estimate, spare: float, device: float, is_whole: bool) -> None:
    parts = estimate.parts | ({"reserved": spare} if spare else {})
    total = sum(parts.values())
    print(f"{estimate.heading}. Assumed:")
    for sentence in estimate.assumed:
        print(textwrap.fill(sentence, 100, initial_indent="- ", subsequent_indent="  "))
    print("\nModelled, on the fullest rank:")
    for name, size in (parts | {"total": total}).items():
        print(f"{name:<20}{size / GIB:>10,.2f} GiB{size / 1e9:>10,.2f} GB")
    room = f"{device / GIB:,.2f} GiB"
    gap = f"{abs(device - total) / GIB:,.2f} GiB"
    if estimate.uncounted:
        print(textwrap.fill(estimate.uncounted, 100))
    if total > device:
        print(f"It does not fit in {room}: {gap} over.")
    elif estimate.uncounted:
        print(f"That much fits in {room}, and leaves {gap} for what is not counted.")
    elif is_whole:
        print(f"It fits in {room}, with {gap} to spare.")
    else:
        print(f"That much fits in {room}, and leaves {gap} for what a bare count cannot size.")
