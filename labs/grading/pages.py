"""Pages of HTML from templates/. Whatever is put into one is escaped, and none may run a script."""

import re
from functools import cache
from urllib.parse import quote

import jinja2
from markupsafe import Markup

from labs.grading.tables import number
from labs.kit.report import markup, summary
from labs.kit.results import Result
from labs.kit.storage.events import digest


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


def filename(student: str) -> str:
    """An id may hold anything. If it had to be changed, a hash keeps it apart from the others."""
    safe = re.sub(r"[^\w@.-]+", "_", student).lstrip(".")[:50]
    if safe != student:
        safe += f"-{digest(student)[:6]}"
    return f"{safe}.html"


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("labs.grading"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "number": number,
        "percent": "{:.0%}".format,
        "page": lambda student: quote(filename(student)),
        "inline": lambda text: Markup(markup.inline(text)),
        "diagnosis": _diagnosis,
    }
    return environment


def _diagnosis(result: Result) -> Markup:
    """As `check()` shows it, and escaped there."""
    return Markup(summary.result_html(result, in_cell=False, with_picture=False))
