"""Does it fit? For a Hugging Face config.json, a count of parameters, or the chapter's own case."""

import json
import textwrap
from dataclasses import replace
from pathlib import Path
from typing import Annotated, NamedTuple

import typer
from typer import Option

from labs.kit import quantities
from labs.kit.errors import UsageError, run_command
from labs.kit.files import read_text
from labs.memory import architecture, assumptions, footprint, parameters, precision
from labs.memory.footprint import GIB, Parts, Plan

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


def main(
    config: Annotated[Path | None, typer.Argument(help="A config.json, or its folder.")] = None,
    count: Annotated[str | None, Option("--parameters", help="In place of a config: 70B.")] = None,
    memory: Annotated[str, Option(help="What one device has.")] = "80 GiB",
    reserve: Annotated[str | None, Option(help="Room for anything else: 4GiB.")] = None,
    batch: Annotated[int | None, Option(min=1, help="Sequences at once. By default, 1.")] = None,
    length: Annotated[int | None, Option(min=1, help="Tokens in each. By default, 2048.")] = None,
    weight_bytes: Annotated[
        float | None,
        Option("--bytes", min=0.125, max=4, help="In a weight, for the config's dtype."),
    ] = None,
    cache_bytes: Annotated[
        float | None, Option(min=0.125, max=4, help="In a value of the KV cache.")
    ] = None,
    tensor: Annotated[
        int | None, Option("--tensor", "--ranks", min=1, help="Ranks that share each layer.")
    ] = None,
    pipeline: Annotated[int, Option(min=1, help="Stages that share out the layers.")] = 1,
    train: Annotated[bool, Option("--train", help="With Adam. By default, serve.")] = False,
    data: Annotated[int, Option(min=1, help="The ranks that ZeRO shards over.")] = 1,
    zero: Annotated[int, Option(min=0, max=3, help="ZeRO's stage.")] = 0,
    recompute: Annotated[bool, Option("--recompute", help="Keep layers' inputs only.")] = False,
) -> None:
    """Add up the bytes on the fullest rank, and say whether they fit.

    With neither a config nor --parameters, it works the chapter's first question.
    """
    if config and count is not None:
        raise UsageError("Give a config or --parameters, and not both.")
    if config is None:
        why = "a bare count has no layers to size a cache or activations by. Give a config.json."
        _refuse(why, batch=batch, length=length, cache_bytes=cache_bytes, recompute=recompute)
    if train:
        _refuse("training keeps no KV cache.", cache_bytes=cache_bytes)
    else:
        _refuse("it is a way to train. Add --train.", zero=zero, recompute=recompute, data=data > 1)
    if data == 1:
        _refuse("there is only one rank to shard over. Add --data.", zero=zero)

    is_worked_case = config is None and count is None
    device = quantities.read(memory, quantities.BYTES)
    spare = quantities.read(reserve or ("12 GiB" if is_worked_case else "0"), quantities.BYTES)
    plan = Plan(
        batch=batch or 1,
        tensor=tensor or (4 if is_worked_case else 1),
        pipeline=pipeline,
        data=data,
        zero=zero,
        recompute=recompute,
        cache_bytes=cache_bytes,
    )
    if config:
        estimate = _from_a_config(config, plan, train, length, weight_bytes)
    else:
        estimate = _from_a_count(count, plan, train, weight_bytes)
    _report(estimate, spare, device, is_whole=config is not None or spare > 0)


def _refuse(why: str, **flags: object) -> None:
    for name, value in flags.items():
        if value:
            raise UsageError(f"--{name.replace('_', '-')} cannot count here: {why}")


def _from_a_config(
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


def _from_a_count(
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


def _report(estimate: Estimate, spare: float, device: float, is_whole: bool) -> None:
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


if __name__ == "__main__":
    run_command(main)
