"""Read a number as people type it, and write one as people read it."""

import re
import unicodedata
from dataclasses import dataclass
from numbers import Real

from labs.kit.errors import UsageError

KIB = 2**10
MIB = 2**20
GIB = 2**30

LARGEST = 1e300  # anything more is as good as infinite, and would overflow a chart


@dataclass(frozen=True, eq=False)
class Unit:
    """What a question asks for. `suffixes` gives the worth of each in the base unit."""

    name: str
    example: str
    suffixes: dict[str, float]


_DECIMAL = {"kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12}
_BINARY = {"kib": KIB, "mib": MIB, "gib": GIB, "tib": 1024 * GIB}
_SECONDS = {"": 1.0, "m": 1e-3, "u": 1e-6, "n": 1e-9, "milli": 1e-3, "micro": 1e-6, "nano": 1e-9}
_PERCENT = {"%": 0.01, "percent": 0.01}

BYTES = Unit("a size", "12 MiB", {"b": 1, "byte": 1, "bytes": 1} | _DECIMAL | _BINARY)
TIME = Unit(
    "a time",
    "144 µs",
    {
        prefix + word: worth
        for prefix, worth in _SECONDS.items()
        for word in ("s", "sec", "second", "seconds")
    },
)
COUNT = Unit("a count", "96", {"k": 1e3, "thousand": 1e3, "m": 1e6, "million": 1e6, "billion": 1e9})
SHARE = Unit("a share", "80%", _PERCENT)
RATIO = Unit("a ratio", "1.5x", {"x": 1, "times": 1} | _PERCENT)

# Digits with any separators, then an exponent as 1.2e7 or 1.2 x 10^7.
_NUMBER = r"[-+]?[.,]?\d(?:[\d.,_']|\ (?=\d{3}))*(?:[eE][-+]?\d+|\ ?[x*]\ ?10\^[-+]?\d+)?"
_TYPED = re.compile(rf"(?:~|≈|about)?\s*({_NUMBER})(?:\s*(?:/|in|out of)\s*({_NUMBER}))?\s*(\D*)")


def read(typed: object, unit: Unit) -> float:
    """The value in base units: bytes, seconds, or a plain number. Asks back if it is unclear."""
    if isinstance(typed, bool) or not isinstance(typed, str | Real):
        raise _unreadable(typed, unit)
    text = re.sub(r"10(?=[⁰¹²³⁴⁵⁶⁷⁸⁹⁻])", "10^", str(typed))
    text = unicodedata.normalize("NFKC", text).strip()
    text = text.translate(str.maketrans({"μ": "u", "×": "x", "−": "-", "⁄": "/", "’": "'"}))  # noqa: RUF001
    match = _TYPED.fullmatch(text)
    if match is None:
        raise _unreadable(typed, unit)
    top, bottom, suffix = match.groups()
    try:
        # Whole things have no fractions, so there "1,024" can only be a thousand and 24.
        whole = unit in (COUNT, BYTES) and unit.suffixes.get(suffix.lower(), 1) == 1
        number = _number(top, commas_group=whole)
        number /= _number(bottom, commas_group=True) if bottom else 1
    except UsageError:
        raise
    except (ValueError, ZeroDivisionError):
        raise _unreadable(typed, unit) from None
    value = number * _worth(typed, number, suffix, unit)
    if not 0 <= value < LARGEST:
        raise UsageError(f"{typed!r} cannot be {unit.name}: it must be finite and not negative.")
    return value


def _number(text: str, commas_group: bool) -> float:
    text = re.sub(r" ?[x*] ?10\^", "e", text)
    text = re.sub(r"[ _']", "", text)
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text) and not commas_group:
        thousands = text.replace(",", "")
        decimal = text.replace(",", ".")
        raise UsageError(f"Does {text} mean {thousands} or {decimal}? Write it without the comma.")
    if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+(\.\d*)?", text):
        return float(text.replace(",", ""))
    if re.fullmatch(r"[1-9]\d{0,2}(\.\d{3}){2,}", text):
        return float(text.replace(".", ""))
    return float(text.replace(",", "."))


def _worth(typed: object, number: float, suffix: str, unit: Unit) -> float:
    if unit is BYTES and re.fullmatch(r"[KMGT]b|[kKmMgGtT]", suffix):
        letter = suffix[0].upper()
        raise UsageError(f"Is {typed!r} in {letter}B or in {letter}iB? Write the unit in full.")
    word, _, rest = suffix.lower().partition(" ")
    # Words may follow, as in "2 million elements" or "2x faster". "50% faster" is unclear.
    if word in unit.suffixes and (not rest or (unit in (COUNT, RATIO) and word not in _PERCENT)):
        return unit.suffixes[word]
    if unit is COUNT and re.fullmatch(r"[a-z]{3,}s", word) and word not in TIME.suffixes:
        return 1  # "54 tiles"
    if suffix:
        raise _unreadable(typed, unit)
    if number > 0 and unit is TIME:
        raise UsageError(f"Is that {typed} s, {typed} ms or {typed} µs? Add the unit.")
    if 0 < number < 1000 and unit is BYTES:
        raise UsageError(f"Is that {typed} B, {typed} KiB or {typed} MiB? Add the unit.")
    if number > 1 and unit is SHARE:
        raise UsageError(f"A share is at most 1. Did you mean {typed}%?")
    return 1


def _unreadable(typed: object, unit: Unit) -> UsageError:
    return UsageError(f"Cannot read {typed!r} as {unit.name}. Write it like {unit.example!r}.")


def show(value: float, unit: Unit) -> str:
    """Three significant figures in a fitting unit; counts in full."""
    if unit is COUNT:
        return f"{value:,.0f}" if value == round(value) else figures(value)
    if unit is SHARE:
        return f"{figures(100 * value)}%"
    if unit is RATIO:
        return f"{figures(value)}×"
    scales: dict[Unit, list[tuple[str, float]]] = {
        BYTES: [("GiB", GIB), ("MiB", MIB), ("KiB", KIB), ("B", 1)],
        TIME: [("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)],
    }
    fitting = [(name, scale) for name, scale in scales[unit] if abs(value) >= scale]
    name, scale = fitting[0] if fitting else scales[unit][-1]
    return f"{figures(value / scale)} {name}"


def echo(typed: str, value: float, unit: Unit) -> str:
    """A prediction as it was understood. A size typed in GB stays in GB, with its GiB beside it."""
    suffix = typed.strip()[-2:].lower()
    if unit is not BYTES or suffix not in _DECIMAL:
        return show(value, unit)
    name = suffix.upper().replace("K", "k")
    return f"{figures(value / _DECIMAL[suffix])} {name} ({show(value, unit)})"


def figures(value: float, digits: int = 3) -> str:
    """Rounded to significant figures, and never in scientific notation when it is large."""
    rounded = float(f"{value:.{digits}g}")
    return f"{rounded:.0f}" if abs(rounded) >= 1000 else f"{rounded:g}"
