"""Totals of what the emulator saw. A site is one load or store in the source, on one array."""

from typing import Any

import numpy as np

from labs.kit.exercise import Case, Seen

Site = dict[str, Any]


def shape(case: Case) -> tuple[int, int, int]:
    """m, n and k of a matmul's case."""
    (m, k), n = case.inputs["a"].shape, case.inputs["b"].shape[1]
    return m, n, k


def sites(seen: Seen, **wanted: Any) -> list[Site]:
    return [site for site in seen["sites"] if wanted.items() <= site.items()]


def total(seen: Seen, field: str, **wanted: Any) -> int:
    return sum(site[field] for site in sites(seen, **wanted))


def elements_loaded(seen: Seen) -> int:
    return sum(int(loads.sum()) for loads in seen["loads"].values())


def shared_bytes_loaded(seen: Seen) -> int:
    return sum(site["lanes"] * site["bytes"] for site in sites(seen, shared=True, store=False))


def describe(site: Site) -> str:
    return f"{'store to' if site['store'] else 'load of'} `{site['array']}`"


def summary(case: Case, seen: Seen) -> dict[str, str]:
    """What `check()` prints. A kernel is not told about hardware that it does not use."""
    numbers = {
        "elements loaded": elements_loaded(seen),
        "global requests": total(seen, "requests", shared=False),
        "sectors": total(seen, "cost", shared=False),
    }
    if seen["shared_bytes"]:
        numbers |= {
            "passes through the banks": total(seen, "cost", shared=True),
            "of which conflicts": total(seen, "conflicts"),
            "barriers": seen["barriers"],
        }
    if seen["tensor_core_calls"]:
        numbers["`mma_sync` calls"] = seen["tensor_core_calls"]
    return {name: f"{value:,}" for name, value in numbers.items()}


def recount(case: Case, seen: Seen) -> str:
    """What `debug()` prints: the output, and what each load and store cost."""
    [(name, output)] = seen["outputs"].items()
    with np.printoptions(precision=3, threshold=40, edgeitems=3, suppress=True):
        lines = [f"{name} = {output.dtype}{list(output.shape)}", str(output)]
    if np.isnan(output).any():
        lines.append("An entry that is never stored stays nan.")
    lines.append("")
    for site in seen["sites"]:
        unit = "passes" if site["shared"] else "sectors"
        lines.append(
            f"{describe(site)}, {site['bytes']} bytes a lane: requests = {site['requests']:,}; "
            f"{unit} = {site['cost']:,}; most in one request = {site['worst_cost']}"
        )
    return "\n".join([*lines, f"barriers = {seen['barriers']:,}"])
