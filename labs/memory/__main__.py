"""Does it fit? For a Hugging Face config.json, or without one for the chapter's worked case."""

import json
import math
from pathlib import Path
from typing import Annotated

import typer

from labs.kit import quantities
from labs.kit.errors import UsageError, run_command
from labs.kit.files import read_text
from labs.memory import architecture, footprint, parameters
from labs.memory.footprint import GIB, Parts, Plan


def main(
    config: Annotated[Path | None, typer.Argument(help="A config.json, or its folder.")] = None,
    memory: Annotated[str, typer.Option(help="What one device has.")] = "80 GiB",
    train: Annotated[bool, typer.Option("--train", help="With Adam. By default, serve.")] = False,
    batch: Annotated[int, typer.Option(min=1, help="Sequences at once, on one rank.")] = 1,
    length: Annotated[int, typer.Option(min=1, help="Tokens in each.")] = 2048,
    value_bytes: Annotated[float, typer.Option("--bytes", min=0.125, max=4)] = 2,
    ranks: Annotated[int | None, typer.Option("--tensor", "--ranks", min=1)] = None,
    pipeline: Annotated[int, typer.Option(min=1)] = 1,
    data: Annotated[int, typer.Option(min=1, help="The ranks that ZeRO shards over.")] = 1,
    zero: Annotated[int, typer.Option(min=0, max=3)] = 0,
    recompute: Annotated[
        bool, typer.Option("--recompute", help="Keep layers' inputs only.")
    ] = False,
    count: Annotated[
        float | None, typer.Option("--parameters", min=1, help="In place of a config: 64e9.")
    ] = None,
    reserve: Annotated[
        str | None, typer.Option(help="Room for anything else. Without a config: 12 GiB.")
    ] = None,
) -> None:
    """Add up the bytes on the fullest rank, and say whether they fit."""
    device = quantities.read(memory, quantities.BYTES)
    spare = quantities.read(reserve or ("0" if config else "12 GiB"), quantities.BYTES)
    tensor = ranks or (1 if config else 4)
    plan = Plan(batch, length, value_bytes, tensor, pipeline, data, zero, recompute)
    if not train and (zero or recompute):
        raise UsageError("--zero and --recompute are ways to train. Add --train.")
    if config and count:
        raise UsageError("Give a config or --parameters, and not both.")
    if not math.isfinite((count or 1) * value_bytes):
        raise UsageError("--parameters and --bytes must be finite numbers.")
    parts = _from_config(config, plan, train) if config else _from_a_count(count, plan, train)
    parts |= {"reserved" if config else "cache and workspace": spare} if spare else {}

    total = sum(parts.values())
    for name, size in (parts | {"total": total}).items():
        print(f"{name:<20}{size / GIB:>10,.2f} GiB{size / 1e9:>10,.2f} GB")
    verdict = (
        "It fits in {}, with {} to spare." if total <= device else "It does not fit in {}: {} over."
    )
    print(verdict.format(*(f"{size / GIB:,.2f} GiB" for size in (device, abs(device - total)))))


def _from_config(path: Path, plan: Plan, train: bool) -> Parts:
    path = path / "config.json" if path.is_dir() else path
    try:
        model = architecture.read(json.loads(read_text(path)))
    except (OSError, json.JSONDecodeError) as error:
        raise UsageError(f"Cannot read {path}: {getattr(error, 'strerror', error)}.") from None
    parts = footprint.fullest_rank(model, plan, train)
    used = f", of which a token uses {parameters.active(model):,}" if model.experts else ""
    print(f"{parameters.on_rank(model):,} parameters{used}. Modelled, on the fullest rank:")
    return parts


def _from_a_count(count: float | None, plan: Plan, train: bool) -> Parts:
    ranks = plan.tensor * plan.pipeline
    what = f"{count:,.0f} parameters" if count else "64B parameters, 8B of them active,"
    print(f"{what} at {plan.value_bytes:g} bytes each. Modelled, on each of {ranks} ranks:")
    share = (count or 64e9) / ranks
    return footprint.training_state(share, plan) if train else {"weights": share * plan.value_bytes}


if __name__ == "__main__":
    run_command(main)
