"""Dates as trackers and spreadsheets write them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from enum import StrEnum

from tasks.core.text import one_line

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*")
_TIME = re.compile(
    r"""(?x) t?(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)?
    \s*(?P<half>[ap]m)? \s*(?P<utc>z|utc|gmt)? \s*(?P<offset>[+-]\d\d(?::?\d\d)?)?
    \s*(?:\(.*\))?$"""
)
_FOREIGN = re.compile(r"\d\d?\W{1,2}[^\W\d]{3,12}\W{1,2}\d\d")
_NUMBERS_FIRST = re.compile(r"^\D*\d\d?\W+\d")  # Only such a date has an order to show.
_LONGEST = 100


class DateOrder(StrEnum):
    DMY = "dmy"
    MDY = "mdy"


class AmbiguousDate(Exception):
    """A date's day or its month may come first."""


def parse_date(
    text: str, order: DateOrder | None, zone: tzinfo | None, *, is_deadline: bool = False
) -> datetime | None:
    """Return the moment in UTC, or None for year 1, which Go programs write for no date.

    A deadline with no time of day lasts until the end of its day.

    Raises ValueError with the end of a sentence that says why `text` cannot be read, or
    AmbiguousDate if it needs an order.
    """
    try:
        moment = _moment(one_line(text[:_LONGEST]).lower(), order)
        if moment.year == 1:
            return None
        if is_deadline and ":" not in text:
            moment = moment.replace(hour=23, minute=59, second=59)
        return moment.replace(tzinfo=moment.tzinfo or zone).astimezone(UTC)
    except (ValueError, OverflowError):
        raise ValueError("is not a date such as 2026-03-01 09:00") from None


def is_past_date(text: str, now: datetime) -> bool:
    """Return whether the text is a past date, in either order. A foreign date counts as past."""
    if not (readings := _readings(text).values()):
        return _FOREIGN.match(text) is not None
    return any(moment and moment <= now for moment in readings)


def order_shown_by(texts: Iterable[str]) -> DateOrder | None:
    """Return the order of day and month that these dates show, unless they show none or both."""
    shown = set[DateOrder]()
    for text in filter(_NUMBERS_FIRST.match, set(texts)):
        if len(orders := _readings(text)) == 1:
            shown.update(orders)
    return shown.pop() if len(shown) == 1 else None


def _readings(text: str) -> dict[DateOrder, datetime | None]:
    readings = {}
    for order in DateOrder:
        with suppress(ValueError):
            readings[order] = parse_date(text, order, None)
    return readings


def _moment(text: str, order: DateOrder | None) -> datetime:
    with suppress(ValueError):
        return datetime.fromisoformat(text.upper())
    time = _TIME.search(text)
    year, month, day = _day(_WEEKDAY.sub("", text[: time.start()] if time else text), order)
    return datetime.fromisoformat(f"{year:04}-{month:02}-{day:02}{_iso_time(time) if time else ''}")


def _iso_time(time: re.Match[str]) -> str:
    hour = int(time["hour"])
    if time["half"]:
        hour = hour % 12 + (12 if time["half"] == "pm" else 0)
    offset = time["offset"] or ("Z" if time["utc"] else "")
    return f"T{hour:02}:{time['minute']}:{time['second'] or '00'}{offset}"


def _day(text: str, order: DateOrder | None) -> tuple[int, int, int]:
    parts = re.findall(r"\d+|[a-z]{3,}", text)
    first, second, last = parts
    if first.isalpha():
        first, second = second, first
    if len(first) == 4:
        first, last, order = last, first, DateOrder.DMY
    if len(last) not in (2, 4):
        raise ValueError
    year = int(last) + (2000 if len(last) == 2 else 0)
    if second.isalpha():
        return year, _MONTHS.index(second[:3]) + 1, int(first)
    left, right = int(first), int(second)
    if not order and left != right and max(left, right) <= 12:
        raise AmbiguousDate
    day_first = order == DateOrder.DMY if order else left > 12
    return (year, right, left) if day_first else (year, left, right)
