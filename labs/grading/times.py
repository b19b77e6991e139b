"""Times as people and services write them. One that can be read two ways is refused."""

import re
from datetime import UTC, datetime, time, timedelta, timezone, tzinfo

from dateutil import parser

from labs.kit.errors import UsageError

END_OF_DAY = time(23, 59, 59)
_LIKE = "Write it like 2027-02-12 17:00, or 2027-02-12 17:00 -05:00."


def read(text: str, zone: tzinfo | None, date_alone: bool = False) -> datetime:
    """`zone` is for a time with no offset. A date alone, if allowed, means the end of that day."""
    # dateutil follows POSIX, for which "UTC-5" is five hours east.
    text = re.sub(r"(?i)\b(UTC|GMT)(?=[+-]\d)", "", text.strip())
    # What the text leaves out is taken from the default, so two defaults show what is missing.
    early = _parse(text, datetime(2000, 1, 1), day_first=False)
    late = _parse(text, datetime(2004, 3, 3, 23), day_first=not re.match(r"\d{4}", text))
    if early.date() != late.date():
        raise UsageError(f"{text!r} could be more than one date. {_LIKE}")
    if early.hour != late.hour:
        if not date_alone:
            raise UsageError(f"{text!r} has no time of day. {_LIKE}")
        early = datetime.combine(early, END_OF_DAY)
    if early.tzinfo is None and zone is None:
        raise UsageError(f"{text!r} has no time zone, and neither has the assignment. {_LIKE}")
    return early if early.tzinfo else early.replace(tzinfo=zone)


def _parse(text: str, default: datetime, day_first: bool) -> datetime:
    try:
        return parser.parse(text, default=default, dayfirst=day_first, tzinfos=_offset)
    except (ValueError, OverflowError):
        raise UsageError(f"{text!r} cannot be read as a time. {_LIKE}") from None


def _offset(name: str | None, seconds: int | None) -> tzinfo | None:
    if name and seconds is None:  # CST is Chicago's and China's
        raise ValueError(name)
    return None if seconds is None else timezone(timedelta(seconds=seconds))


def show(moment: datetime, zone: tzinfo | None) -> str:
    local = moment.astimezone(zone or UTC)
    return f"{local:%Y-%m-%d %H:%M} {timezone(local.utcoffset() or timedelta())}"


def days(count: float) -> str:
    return f"{count:g} day" + ("" if count == 1 else "s")
