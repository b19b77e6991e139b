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
from labs.memory import architecture, footprint, parameters
from labs.memory.calculator import assumptions, precision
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


def from_a_config(
    path: Path, plan: Plan, train: bool, length: int | None, weight_bytes: float | None
) -> Estimate:
    path = path / "config.json" if path.is_dir() else path
    try:
        config = json.loads(read_text(path))
    except (OSError, json.JSONDecodeError) as error:
        raise UsageError(f"Cannot read {path}: {getattr(error, 'strerror', error)}.") from None
    model = architecture.read(config)
    if length and 0 < model.positions < length:
        raise UsageError(f"This model has {model.positions:,} positions, so --length is too long.")
    plan = replace(plan, length=length or min(plan.length, model.positions or plan.length))
    plan = precision.as_configured(plan, config, model, weight_bytes)

    dtype = precision.dtype_of(config)
    source = f"the config's {dtype}" if dtype else "the config names no dtype"
    used = f", of which a token uses {parameters.active(model):,}" if model.experts else ""
    return Estimate(
        f"{parameters.on_rank(model):,} parameters{used}",
        footprint.fullest_rank(model, plan, train),
        assumptions.of_a_config(model, plan, train, "--bytes" if weight_bytes else source),
    )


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
    if total > device:
        print(f"It does not fit in {room}: {gap} over.")
    elif is_whole:
        print(f"It fits in {room}, with {gap} to spare.")
    else:
        print(f"That much fits in {room}, and leaves {gap} for what a bare count cannot size.")
