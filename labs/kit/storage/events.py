"""The entries of a journal. Whatever file one comes from, it is read here and is not trusted."""

import contextlib
import hashlib
import json
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from typing import Any

from labs.kit.quantities import LARGEST
from labs.kit.storage.identity import MAX_LENGTH

Event = dict[str, Any]
LONG_AGO = datetime(1970, 1, 1, tzinfo=UTC).isoformat()


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")


def just_after(time: str) -> str:
    return (datetime.fromisoformat(time) + timedelta(microseconds=1)).isoformat()


def time_of(value: object) -> str:
    """In UTC, so that times sort as text."""
    with contextlib.suppress(ValueError, OverflowError, OSError):
        time = datetime.fromisoformat(str(value)).astimezone(UTC)
        if 1970 <= time.year < 9999:
            return time.isoformat()
    return LONG_AGO


def digest(source: str) -> str:
    return hashlib.sha256(source.encode()).hexdigest()


def text_of(value: object) -> str | None:
    text = str(value or "").encode(errors="replace").decode()
    return text.strip()[:MAX_LENGTH] or None


def points_of(value: object) -> int | None:
    return value if type(value) is int and abs(value) < 10**6 else None


def _amount(value: object) -> float | None:
    return float(value) if isinstance(value, int | float) and 0 <= value < LARGEST else None


def _weights(value: object) -> dict[str, float]:
    weights = value.items() if isinstance(value, dict) else ()
    return {str(name): _amount(weight) or 0.0 for name, weight in weights}


_WHOSE = {"student": text_of, "course": text_of}
_FIELDS: dict[str, dict[str, Callable[[Any], Any]]] = {
    "start": {**_WHOSE, "assigned": _weights, "whole_folder": bool},
    "predict": {
        **_WHOSE,
        "exercise": text_of,
        "question": text_of,
        "typed": text_of,
        "value": _amount,
        "right": bool,
        "edition": text_of,
    },
    "submit": {},
    "hint": {"exercise": text_of},
    "check": {
        "exercise": text_of,
        "sha256": text_of,
        "points": points_of,
        "code_points": points_of,
        "edition": text_of,
    },
}
_REQUIRED = {"exercise", "typed", "value", "sha256"}


def clean(entry: object) -> Event | None:
    """The fields that we know, each of the right type. None if the entry is of no use."""
    if not isinstance(entry, dict) or str(entry.get("kind")) not in _FIELDS:
        return None
    fields = {"lab": text_of} | _FIELDS[entry["kind"]]
    event = {name: read(entry[name]) for name, read in fields.items() if name in entry}
    if any(event.get(name) is None for name in _REQUIRED & fields.keys()):
        return None
    return {"kind": entry["kind"], "time": time_of(entry.get("time")), **event}


def cleaned(entries: Iterable[object]) -> list[Event]:
    return [event for event in map(clean, entries) if event is not None]


def in_journal(text: str) -> list[Event]:
    """A blank or torn line must not cost the learner the rest."""
    entries = []
    for line in text.split("\n"):
        with contextlib.suppress(ValueError, RecursionError):
            entries.append(json.loads(line))
    return cleaned(entries)


def in_order(events: Iterable[Event]) -> list[Event]:
    """Oldest first, and once each, though many receipts repeat an event."""
    once = {json.dumps(event, sort_keys=True): event for event in events}
    return sorted(once.values(), key=lambda event: event["time"])
