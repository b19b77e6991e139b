"""Totals of what the emulator counted. `wanted` picks sites by their fields: `shared=True`."""

from typing import Literal

from labs.kit.child.cuda.report import Report, Site

Field = Literal["requests", "cost", "conflicts"]


def sites(report: Report, **wanted: int) -> list[Site]:
    return [site for site in report["sites"] if wanted.items() <= site.items()]


def total(report: Report, field: Field, **wanted: int) -> int:
    return sum(site[field] for site in sites(report, **wanted))


def elements_loaded(report: Report) -> int:
    return sum(int(loads.sum()) for loads in report["loads"].values())


def shared_bytes_loaded(report: Report) -> int:
    return sum(site["lanes"] * site["bytes"] for site in sites(report, shared=True, store=False))


def describe(site: Site) -> str:
    return f"{'store to' if site['store'] else 'load of'} `{site['array']}`"
