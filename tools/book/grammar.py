"""The words, units and patterns with which the labs read a prediction, as JavaScript.

So a word or a unit that is added to the labs reaches the page by itself. This is the one file
that uses those modules' private tables.
"""

import json
import re
from collections.abc import Mapping

from labs.kit import comparisons, phrases, quantities
from labs.kit.questions import MORE_FIGURES, ONE_FIGURE


def script() -> str:
    patterns = {
        "part": re.compile(phrases._PART),
        "token": phrases._TOKEN,
        "noOneValue": phrases._NO_ONE_VALUE,
        "theSame": comparisons._THE_SAME,
        "smallB": quantities._SMALL_B,
        "bits": quantities._BITS,
    }
    rewrites = [
        f"[{_regexp(old, 'gi')}, {json.dumps(_replacement(new))}]"
        for old, new in phrases._REWRITES.items()
    ]
    symbols = {
        chr(old): chr(new) if isinstance(new, int) else new for old, new in phrases._SYMBOLS.items()
    }
    fields = {
        "patterns": _object({name: _compiled(pattern) for name, pattern in patterns.items()}),
        "rewrites": f"[{', '.join(rewrites)}]",
        "symbols": _map(symbols),
        "small": _map(phrases._SMALL),
        "round": _map(phrases._ROUND),
        "parts": _map(phrases._PARTS),
        "large": json.dumps(phrases._LARGE),
        "faster": json.dumps(sorted(comparisons.FASTER)),
        "slower": json.dumps(sorted(comparisons.SLOWER)),
        "eitherWay": json.dumps(sorted(comparisons._EITHER_WAY)),
        "filler": json.dumps(sorted(comparisons._FILLER)),
        "units": _map({unit.name: _unit(unit) for unit in quantities._ASKED}),
        "suffixes": _map(quantities._SUFFIXES),
        "percent": json.dumps(list(quantities._PERCENT)),
        "decimal": json.dumps(list(quantities._DECIMAL)),
        "decimalBytes": json.dumps(list(quantities._DECIMAL_BYTES)),
        "largest": json.dumps(quantities.LARGEST),
        "longest": json.dumps(quantities.LONGEST),
        "moreFigures": json.dumps(MORE_FIGURES),
        "oneFigure": json.dumps(ONE_FIGURE),
    }
    return f"const ptmGrammar = {_object(fields)};\n"


def _unit(unit: quantities.Unit) -> dict[str, object]:
    powers = dict(zip(("bytes", "seconds"), unit.dimension, strict=True))
    return {"name": unit.name, "example": unit.example, "suffixes": unit.suffixes, **powers}


def _compiled(pattern: re.Pattern[str]) -> str:
    source = pattern.pattern
    if pattern.flags & re.VERBOSE:
        source = re.sub(r"(?<!\\)\s", "", source).replace("\\ ", " ")
    return _regexp(source, "i" if pattern.flags & re.IGNORECASE else "")


def _regexp(source: str, flags: str) -> str:
    return f"new RegExp({json.dumps(source.replace('(?P<', '(?<'))}, {json.dumps(flags)})"


def _replacement(template: str) -> str:
    return re.sub(r"\\(\d)", r"$\1", template)


def _map(table: Mapping[str, object]) -> str:
    """Not an object, in which a reader's word "constructor" would be found."""
    return f"new Map({json.dumps(list(table.items()))})"


def _object(fields: dict[str, str]) -> str:
    return "{\n" + "".join(f"  {name}: {value},\n" for name, value in fields.items()) + "}"
