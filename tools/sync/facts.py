"""Measured numbers in prose. Each lab works its own out from the book's records."""

import importlib
import re
from functools import cache

from labs.kit.errors import unknown
from labs.kit.figures.chart import provenance
from labs.kit.lab import Lab, find_lab
from labs.kit.measure import records
from tools.sync.errors import Location

# In a chapter's source. Code and maths have braces of their own, so they are matched and skipped.
PLACEHOLDER = re.compile(
    r"(?s)(?P<ticks>`+).+?(?P=ticks)|\$\$.+?\$\$|\$[^$\s][^$\n]*(?<!\s)\$(?!\d)"
    r"|\{\{(?P<name>[^{}\n]*)\}\}|(?P<unclosed>\{\{)"
)
# In a notebook or a page, where the value has to be there for GitHub to show it.
SPAN = re.compile(r'<span data-fact="([^"]*)">[^<]*</span>')


@cache
def facts_of(lab: Lab) -> dict[str, str]:
    return importlib.import_module(f"{lab.package}.figures.facts").facts()


@cache
def _taken(lab: Lab) -> str:
    """Where and when its records were taken."""
    runs = map(records.load, sorted((lab.folder / "records").glob("*.json")))
    return " ".join(dict.fromkeys(provenance([run]) for run in runs))


def span(full_name: str) -> str:
    lab_name, _, name = full_name.partition(".")
    lab = find_lab(lab_name)
    known = facts_of(lab) | {"taken": _taken(lab)}
    if name not in known:
        raise unknown("fact", name, known)
    value = known[name]
    if not value.endswith("."):  # a number stays on a line with its unit, but a sentence may wrap
        value = value.replace(" ", "\u00a0")
    return f'<span data-fact="{full_name}">{value}</span>'


def fill_placeholders(text: str, lab: Lab, start: Location) -> str:
    """`{{NAME}}` is a fact of this lab, and `{{LAB.NAME}}` is one of any."""

    def fill(match: re.Match[str]) -> str:
        where = start.after(text[: match.start()])
        if match["unclosed"]:
            raise where.error("A fact is written {{NAME}} or {{LAB.NAME}}, on one line.")
        if match["name"] is None:
            return match[0]
        name = match["name"].strip()
        with where.blamed():
            return span(name if "." in name else f"{lab.name}.{name}")

    return PLACEHOLDER.sub(fill, text)


def refresh_spans(text: str, start: Location) -> str:
    def refresh(match: re.Match[str]) -> str:
        with start.after(text[: match.start()]).blamed():
            return span(match[1])

    return SPAN.sub(refresh, text)
